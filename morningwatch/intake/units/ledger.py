"""The ledger of units. A unit's state is worked out from its decisions and its file."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import msgspec

from morningwatch.findings.record import digest
from morningwatch.home import clock
from morningwatch.home.errors import UsageError, suggest
from morningwatch.home.files import read_text, replace_file
from morningwatch.home.folder import Home
from morningwatch.home.masking import mask_keys
from morningwatch.intake.units.builds import BuildRecord, Outcome
from morningwatch.intake.units.cards import Card
from morningwatch.intake.units.decisions import (
    LIVE,
    STATE_AFTER,
    UNDER_APPROVAL,
    Decision,
    History,
    State,
    decisions_journal,
    has_woken,
)
from morningwatch.intake.units.files import (
    LARGEST_FILE,
    Complexity,
    FrontMatter,
    parse_unit,
    revision_of,
    unit_text,
)

MASTER = "master"


class Unit(msgspec.Struct, kw_only=True):
    id: str
    title: str
    product: str
    state: State
    reason: str | None = None
    """Why it is in this state."""
    until: str | None = None
    card: Card | None = None
    """A question that waits for the operator."""
    hotfix: bool = False
    complexity: Complexity | None = None
    depends_on: list[str] = []
    files: list[str] = []
    acceptance: list[str] = []
    evidence: list[str] = []
    blueprint: str = ""
    revision: str = ""
    unreadable: bool = False
    since: clock.Stamp | None = None
    """When it came into this state."""
    build: BuildRecord | None = None
    regression_of: str | None = None
    outcome: Outcome | None = None
    path: str
    decisions: list[Decision] = []

    @property
    def origins(self) -> set[tuple[str, str]]:
        """The source and product of each cause, which tell its evidence from others with the same ids."""
        return {(ref.source, ref.product) for ref in History(self.decisions).causes}


class Ledger:
    """The ledger as it was when this was made. Change it inside `Ledger.editing`."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.journal = decisions_journal(home)
        self.histories: dict[str, History] = defaultdict(History)
        for made in self.journal.records():
            self.histories[made.unit].decisions.append(made)

    @classmethod
    @contextmanager
    def editing(cls, home: Home) -> Iterator["Ledger"]:
        with decisions_journal(home).lock():
            yield cls(home)

    def record(self, decisions: Sequence[Decision]) -> None:
        self.journal.write(decisions)
        for made in decisions:
            self.histories[made.unit].decisions.append(made)

    def amend(self, unit: Unit, section: str, **front: object) -> Unit:
        """Adds a section to the unit's file, and sets fields of its front matter."""
        path = self.path_of(unit.id)
        fields, blueprint = parse_unit(read_text(path, LARGEST_FILE), path)
        replace_file(
            path, unit_text(msgspec.structs.replace(fields, **front), f"{blueprint}\n\n{section}").encode()
        )
        return self.unit(unit.id)

    def path_of(self, unit_id: str) -> Path:
        return self.home.units / f"{unit_id}.md"

    def ids(self) -> list[str]:
        """Oldest first. A file that was put in the folder by hand is a proposed unit too."""
        # Making a Path of each name costs more than listing them.
        names = os.listdir(self.home.units) if self.home.units.is_dir() else []  # noqa: PTH208
        on_disk = {name[:-3] for name in names if name.endswith(".md") and re.match(r"\w", name)}
        recorded = [unit_id for unit_id in self.histories if unit_id in on_disk]
        return recorded + sorted(on_disk - self.histories.keys())

    def units(
        self, states: Collection[State] = get_args(State), where: Callable[[History], object] = bool
    ) -> list[Unit]:
        """Most units of an old home are settled, so a file is read only if its history allows a match."""
        histories = ((unit_id, self.histories.get(unit_id, History())) for unit_id in self.ids())
        wanted = (unit_id for unit_id, history in histories if where(history) and _may_be(history, states))
        return [unit for unit in map(self.unit, wanted) if unit.state in states]

    def with_dependencies(self, unit_ids: Iterable[str]) -> dict[str, Unit]:
        """Those units and all that they wait for, however indirectly."""
        units, unread, wanted = {}, set(self.ids()), list(unit_ids)
        for unit_id in wanted:
            if unit_id in unread:
                unread.remove(unit_id)
                units[unit_id] = self.unit(unit_id)
                wanted += units[unit_id].depends_on
        return units

    def revision_on_disk(self, unit_id: str) -> str | None:
        """None if it has no file."""
        try:
            return revision_of(read_text(self.path_of(unit_id), LARGEST_FILE))
        except FileNotFoundError:
            return None
        except UsageError:
            return ""

    def find(self, typed: str) -> Unit:
        """By id, or by a start of one that no other shares."""
        ids, start = self.ids(), typed.lower().removeprefix("u-")
        matches = (
            [typed] if typed in ids else [i for i in ids if len(start) > 2 and i.startswith(f"u-{start}")]
        )
        if len(matches) != 1:
            advice = suggest(typed, matches) if matches else "`morningwatch units` lists them."
            raise UsageError(f"{'More than one' if matches else 'No'} unit matches `{typed}`. {advice}")
        return self.unit(matches[0])

    def unit(self, unit_id: str) -> Unit:
        path, history = self.path_of(unit_id), self.histories.get(unit_id, History())
        try:
            text = read_text(path, LARGEST_FILE)
            front, blueprint = parse_unit(mask_keys(text), path)
            revision, fault = revision_of(text), None
        except UsageError as error:
            product = history.causes[0].product if history.causes else ""
            front, blueprint = FrontMatter(title=f"Unreadable: {path.name}", product=product), ""
            revision, fault = "", str(error)
        unit = Unit(
            id=unit_id,
            **msgspec.structs.asdict(front),
            state="proposed",
            blueprint=blueprint,
            revision=revision,
            unreadable=fault is not None,
            path=str(path),
            decisions=history.decisions,
            hotfix=any(cause.severity == "critical" for cause in history.causes),
        )
        # What joined after an edit or an approval is in the ledger only.
        unit.evidence = [cause.finding for cause in history.causes] or unit.evidence
        unit.state, unit.reason = self._state(history.in_force, unit)
        if unit.state == "proposed" and not unit.files and (planned := history.last("plan", "ask", "answer")):
            unit.card = planned.card
            unit.reason = unit.reason or (planned.reason if planned.action == "plan" else None)
        unit.reason = fault or unit.reason
        unit.build, unit.regression_of, unit.outcome = map(
            history.newest, ("build", "regression_of", "outcome")
        )
        if made := history.in_force:
            unit.since = made.at
            if unit.state == "blocked":
                unit.card = made.card
            elif unit.state == "snoozed":
                unit.until = made.until
        return unit

    def _state(self, made: Decision | None, unit: Unit) -> tuple[State, str | None]:
        if made is None:
            return "proposed", None
        needs_approval = STATE_AFTER[made.action] in UNDER_APPROVAL
        if needs_approval and made.revision != unit.revision:
            return "proposed", "Edited since it was approved."
        if needs_approval and made.policy != policy_of(self.home, unit.product):
            return "proposed", "The product's build policy has changed since it was approved."
        if made.action == "snooze" and has_woken(made, self.home.today()):
            return "proposed", f"Snoozed until {made.until}."
        return STATE_AFTER[made.action], made.reason


def _may_be(history: History, states: Collection[State]) -> bool:
    state = STATE_AFTER[made.action] if (made := history.in_force) else "proposed"
    return state in states or ("proposed" in states and state in LIVE)


def policy_of(home: Home, product: str) -> str:
    """A hash of what an approval allows beyond the unit's text: which repository, built how."""
    settings = home.settings.products.get(product)
    return digest(settings and (settings.path, settings.branch, settings.github, settings.build))
