"""`decisions.ndjson`: what happened to each unit, and which of its decisions still stand."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import msgspec

from morningwatch.findings.record import Severity
from morningwatch.findings.store import SubjectKey
from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.home.journal import Journal, Record
from morningwatch.intake.units.builds import BuildRecord, Outcome
from morningwatch.intake.units.cards import Card, Effect

State = Literal[
    "proposed", "approved", "rejected", "snoozed", "withdrawn", "building", "blocked", "ready", "shipped"
]
OperatorAction = Literal["promote", "reject", "snooze", "undo", "answer"]
MasterAction = Literal["propose", "revise", "withdraw", "plan", "ask", "outcome"]
YardAction = Literal["start", "wait", "verified", "publish", "block", "finish", "ship", "pause"]
Action = Literal[OperatorAction, MasterAction, YardAction]

UNDOABLE = ("promote", "reject", "snooze")
STATE_AFTER: dict[Action, State] = {
    "propose": "proposed",
    "withdraw": "withdrawn",
    "promote": "approved",
    "reject": "rejected",
    "snooze": "snoozed",
    "start": "building",
    "wait": "approved",
    "block": "blocked",
    "finish": "ready",
    "ship": "shipped",
}
UNDER_APPROVAL: tuple[State, ...] = ("approved", "building", "blocked", "ready")
"""The states that last only while the unit and its policy are as they were approved."""
RESTING_ON_APPROVAL = tuple(action for action, state in STATE_AFTER.items() if state in UNDER_APPROVAL)
"""The actions that lead to those states."""
LIVE: tuple[State, ...] = ("proposed", "snoozed", *UNDER_APPROVAL)
"""The states in which something is still to be done."""


class CauseRef(msgspec.Struct):
    """A subject that a unit answers, as it was when last looked at."""

    source: str
    product: str
    subject: str
    opened: str
    """The finding that opened it. A recurrence has another."""
    severity: Severity
    finding: str

    @property
    def key(self) -> SubjectKey:
        return SubjectKey(self.source, self.product, self.subject)


class Decision(Record, kw_only=True, omit_defaults=True):
    v: int
    at: clock.Stamp
    by: str
    unit: str
    action: Action
    reason: str | None = None
    revision: str | None = None
    """A hash of the unit's text: as the master wrote it, or as the operator approved it."""
    policy: str | None = None
    until: str | None = None
    causes: list[CauseRef] | None = None
    card: Card | None = None
    effect: Effect | None = None
    limit: Decimal | None = None
    """What this unit may now spend, in place of `per_unit`."""
    build: BuildRecord | None = None
    regression_of: str | None = None
    outcome: Outcome | None = None

    def __post_init__(self) -> None:
        if "/" in self.unit or "\0" in self.unit or not 0 < len(self.unit) < 253:
            raise ValueError("`unit` must be the name of a file in units/, without .md")


def decision(unit: str, action: Action, by: str, **details: object) -> Decision:
    return Decision(v=Record().v, at=clock.stamp(), by=by, unit=unit, action=action, **details)  # type: ignore[arg-type]


@dataclass
class History:
    """One unit's decisions, oldest first."""

    decisions: list[Decision] = field(default_factory=list)

    @property
    def standing(self) -> list[Decision]:
        """Those that set its state and have not been taken back."""
        standing: list[Decision] = []
        for made in self.decisions:
            if made.action in STATE_AFTER:
                standing.append(made)
            elif made.action == "undo":
                # What the yard did on the strength of a decision goes with it.
                while standing and standing.pop().action not in UNDOABLE:
                    pass
        return standing

    @property
    def in_force(self) -> Decision | None:
        for made in reversed(self.decisions):
            if made.action in STATE_AFTER:
                return made
            if made.action == "undo":
                return next(reversed(self.standing), None)
        return None

    def newest(self, name: str) -> Any:
        """The last value given to a field of a decision."""
        return next((value for made in reversed(self.decisions) if (value := getattr(made, name))), None)

    @property
    def causes(self) -> list[CauseRef]:
        return next((made.causes for made in reversed(self.decisions) if made.causes is not None), [])

    @property
    def is_drafted(self) -> bool:
        """Whether it was proposed for a cause, and not written by hand."""
        return bool(self.decisions and self.decisions[0].causes)

    @property
    def is_wanted_again(self) -> bool:
        """Whether its pull request was closed, and the operator has promoted it since."""
        last = self.last("finish", "reject")
        return last is not None and last.action == "reject"

    def last(self, *actions: Action) -> Decision | None:
        return next((made for made in reversed(self.decisions) if made.action in actions), None)

    def was_drafted_as(self, revision: str) -> bool:
        """Whether this text is the master's own, which it may rewrite."""
        return any(made.revision == revision and made.causes is not None for made in self.decisions)


def has_woken(snooze: Decision, today: date) -> bool:
    return (snooze.until or "") <= today.isoformat()


def decisions_journal(home: Home) -> Journal[Decision]:
    return home.journal("decisions", msgspec.json.Decoder(Decision).decode)
