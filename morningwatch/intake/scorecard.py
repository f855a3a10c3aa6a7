"""What each source, engine and model has led to, and at what cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from statistics import median

import msgspec

from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.intake.aftermath import shipping_of
from morningwatch.intake.units.builds import BuildRecord
from morningwatch.intake.units.decisions import History
from morningwatch.intake.units.ledger import Ledger
from morningwatch.models.spend import Charge, Spend, by_unit, total


class Row(msgspec.Struct):
    name: str
    proposed: int
    promoted: int
    built: int
    first_pass_rate: float | None
    """Of those built, the share that was verified and approved in its first round."""
    merged: int
    held: int
    came_back: int
    cost: Decimal
    cost_per_shipped: Decimal | None
    unmetered: bool
    """Some of its work was done by an engine whose cost is not known."""
    seconds: dict[str, float]
    """The median for each stage."""


class Scorecard(msgspec.Struct):
    sources: list[Row]
    engines: list[Row]
    models: list[Row]


def scorecard(home: Home) -> Scorecard:
    return score(Ledger(home), Spend(home).charges())


def score(ledger: Ledger, every_charge: Iterable[Charge]) -> Scorecard:
    """From the units' histories alone, since an old home has thousands of files."""
    charges = defaultdict(list, by_unit(every_charge))
    histories = {unit: ledger.histories.get(unit, History()) for unit in ledger.ids()}

    def cost(members: Sequence[str], model: str | None) -> Decimal:
        calls = (charge for unit in members for charge in charges[unit])
        return total(charge for charge in calls if model in (None, charge.reservation.model))

    def rows(names_of: Callable[[str], Iterable[str]], *, own_calls_only: bool = False) -> list[Row]:
        groups = defaultdict(list)
        for unit in histories:
            for name in set(names_of(unit)):
                groups[name].append(unit)
        return [
            _row(name, [histories[unit] for unit in members], cost(members, name if own_calls_only else None))
            for name, members in sorted(groups.items())
        ]

    return Scorecard(
        sources=rows(lambda unit: [ref.source for ref in histories[unit].causes] or ["by hand"]),
        engines=rows(lambda unit: [attempt.engine for attempt in _build(histories[unit]).attempts]),
        models=rows(lambda unit: [charge.reservation.model for charge in charges[unit]], own_calls_only=True),
    )


def _build(history: History) -> BuildRecord:
    return history.newest("build") or BuildRecord()


def _row(name: str, histories: Sequence[History], cost: Decimal) -> Row:
    builds = [build for build in map(_build, histories) if build.attempts]
    first_passes = sum(build.attempts[0].fault is None and build.branch is not None for build in builds)
    shipped = sum(shipping_of(history) is not None for history in histories)
    outcomes = Counter(history.newest("outcome") for history in histories)
    times = defaultdict(list)
    for history in histories:
        for stage, seconds in _stages(history).items():
            times[stage].append(seconds)
    return Row(
        name=name,
        proposed=len(histories),
        promoted=sum(any(made.action == "promote" for made in history.standing) for history in histories),
        built=len(builds),
        first_pass_rate=first_passes / len(builds) if builds else None,
        merged=shipped,
        held=outcomes["held"],
        came_back=outcomes["came back"],
        cost=cost,
        cost_per_shipped=round(cost / shipped, 4) if shipped else None,
        unmetered=any(build.unmetered for build in builds),
        seconds={stage: round(median(values), 1) for stage, values in times.items()},
    )


def _stages(history: History) -> dict[str, float]:
    first = {made.action: clock.instant(made.at) for made in reversed(history.decisions)}

    def between(stage: str, start: str, end: str) -> dict[str, float]:
        return {stage: (first[end] - first[start]).total_seconds()} if start in first and end in first else {}

    return (
        between("decide", "propose", "promote")
        | between("queue", "promote", "start")
        | _build(history).seconds
        | between("merge", "finish", "ship")
    )
