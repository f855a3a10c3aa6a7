"""Which open subjects are work, which of them are one problem, and how its unit is worded.

A source with needs of its own gets a module that fits `Drafter`, and a row in `_DRAFTERS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Protocol, cast

import msgspec

from morningwatch.findings.record import Finding, Severity, digest, level
from morningwatch.findings.store import Thread
from morningwatch.home import clock
from morningwatch.intake.drafts.evidence import evidence_section
from morningwatch.intake.triage.verdicts import Verdict

_DRAFTERS = {
    "advisories": "advisories",
    "sentry": "errors",
    "stripe": "payments",
    "competitors": "competitors",
    "deploy.failed": "deploys",
}
"""Kind or source: module. Reports, whatever their source, go to `reports`, and all else to `faults`."""
INDIVISIBLE = frozenset({"advisories"})
"""For these sources, two units that `group` takes for one problem become the newer of them."""


@dataclass
class Cause:
    """An open subject, with its verdict if it is a report."""

    thread: Thread
    verdict: Verdict | None = None
    kind: str | None = None
    """The verdict's name or, for a duplicate, that of the report which it repeats."""

    @property
    def finding(self) -> Finding:
        return self.thread.latest

    @cached_property
    def began(self) -> clock.Stamp:
        return self.thread.first.happened

    @property
    def severity(self) -> Severity:
        if self.finding.is_one_off and self.thread.recent:  # A later, lesser event must not hide it.
            return max((finding.severity for finding in self.thread.recent), key=level)
        if self.verdict is None:
            return self.finding.severity
        if self.verdict.hotfix:
            return "critical"
        return "medium" if self.kind == "fix" else "low"


class Moment(msgspec.Struct):
    """A line of an incident's timeline."""

    at: clock.Stamp
    time: str
    """In the operator's zone."""
    text: str
    findings: list[str]


@dataclass
class Draft:
    title: str
    acceptance: list[str]
    task: str
    """Markdown, with outside text already escaped or fenced."""
    evidence: Sequence[Finding]
    why: str
    """One phrase of ours that says why this ranks where it does."""
    weight: float = 1
    """Multiplies the rank that its severity gives it."""
    files: list[str] = field(default_factory=list)
    timeline: list[Moment] = field(default_factory=list)

    @property
    def blueprint(self) -> str:
        return f"{self.task}\n\n{evidence_section(self.evidence)}"


class Drafter(Protocol):
    """Each function is given the causes of one product."""

    def is_work(self, cause: Cause) -> bool: ...

    def group(self, groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]) -> list[int]:
        """For each cause, the group that it joins. Numbers from `len(groups)` up start new ones."""

    def draft(self, causes: Sequence[Cause]) -> Draft: ...


def drafter_for(finding: Finding) -> Drafter:
    if finding.is_report:
        name = "reports"
    else:
        name = _DRAFTERS.get(finding.kind) or _DRAFTERS.get(finding.source, "faults")
    return cast(Drafter, import_module(f"{__name__}.{name}"))


def group_by(
    key: Callable[[Cause], str], groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]
) -> list[int]:
    """`Drafter.group`, where causes with the same key are one problem."""
    numbers = {key(members[0]): number for number, members in enumerate(groups)}
    return [numbers.setdefault(key(cause), len(groups) + len(numbers)) for cause in causes]


def unit_id_for(cause: Cause, *distinction: object) -> str:
    """From the finding that opened the problem, so that a rerun names the same unit."""
    return f"u-{digest(cause.thread.key, cause.thread.first.id, *distinction)[:10]}"
