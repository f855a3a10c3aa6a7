"""The briefing as data. The Markdown and the page show this and nothing else."""

from typing import Literal

import msgspec

from morningwatch.findings.record import Severity
from morningwatch.findings.store import Mark
from morningwatch.home import clock
from morningwatch.home.journal import Record
from morningwatch.intake.drafts import Moment
from morningwatch.intake.units.cards import Card

Change = Literal["new", "worse", "still open", "resolved", "news"]


class Evidence(msgspec.Struct):
    finding: str
    source: str
    title: str
    url: str | None


class Also(msgspec.Struct):
    """Another product, or another package, that the same advisory hits."""

    product: str
    title: str
    unit: str | None
    why: str
    """Empty if it is the same."""


class Item(msgspec.Struct, kw_only=True):
    title: str
    product: str
    change: Change
    severity: Severity
    since: clock.Stamp
    why: str = ""
    """Why it is here, and why it ranks where it does."""
    unit: str | None = None
    state: str | None = None
    url: str | None = None
    hotfix: bool = False
    acceptance: list[str] = []
    card: Card | None = None
    reply: str | None = None
    evidence: list[Evidence] = []
    """The first few. `evidence_count` counts it all."""
    evidence_count: int = 0
    timeline: list[Moment] = []
    """Of an incident."""
    advisories: list[str] = []
    """Every name of the security advisories that it is about."""
    also: list[Also] = []

    @property
    def products(self) -> list[str]:
        return list(dict.fromkeys([self.product, *(other.product for other in self.also)]))

    def standing(self, age: str) -> str:
        lasting = self.state or ("open" if self.change == "still open" else None)
        return f"{lasting} for {age}" if lasting else self.change


class Line(msgspec.Struct):
    text: str
    evidence: list[Evidence]


class Summary(msgspec.Struct):
    """A model's opening."""

    lines: list[Line]
    dropped: int
    """Sentences left out, because a citation or a figure in them did not hold."""
    basis: str
    """A hash of what the model was given: the same again needs no new call."""


class Yard(msgspec.Struct):
    halts: list[str] = []
    blocked: int = 0
    ready: int = 0
    waiting: list[Item] = []
    """Blocked builds, then changes to merge; the oldest first."""
    news: list[Item] = []
    """What has shipped, and whether earlier fixes held."""


class Tally(msgspec.Struct):
    name: str
    label: str
    count: int
    oldest: str
    """The age of the oldest, when the briefing was written."""
    items: list[Item]
    """The first few."""

    @property
    def unshown(self) -> int:
        return self.count - sum(1 + len(item.also) for item in self.items)

    @property
    def is_over(self) -> bool:
        """Nothing in it waits, so its age says nothing."""
        return self.name in ("resolved", "news", "revenue")


class Gap(msgspec.Struct):
    source: str
    product: str
    last_success: clock.Stamp | None
    summary: str
    remedy: str
    status: Literal["unknown"]
    found: int
    """The source's count of findings, by which a later poll that answered only in part is noticed."""


class Coverage(msgspec.Struct):
    checked: int
    total: int
    line: str
    gaps: list[Gap]
    faults: list[str]
    """What could not be read in the home's own files."""
    notes: list[str]


class Briefing(Record, kw_only=True):
    headline: str
    needs_you: bool
    date: str
    written: clock.Stamp
    timezone: str
    summary: Summary | None = None
    yard: Yard = msgspec.field(default_factory=Yard)
    decisions: list[Item]
    anomalies: list[Item]
    rest: list[Tally]
    coverage: Coverage
    written_by: str
    method: str
    """Who judged and wrote, and why, in a sentence."""
    after: Mark
    through: Mark
    """The briefing covers the findings after `after`, up to and including `through`."""
