"""Which unit may start next."""

from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from morningwatch.intake.units.ledger import Ledger, Unit
from morningwatch.yard.faults import REPAIRABLE

_FAILURES = (*REPAIRABLE, "secret", "unclear review")


def in_order(startable: Sequence[Unit], waiting: Sequence[Unit]) -> list[Unit]:
    """Hotfixes first, with what they wait for; then those that others wait for; then the oldest approval."""
    needs = {unit.id: unit.depends_on for unit in waiting}
    urgent = [unit.id for unit in (*startable, *waiting) if unit.hotfix]
    for unit_id in urgent:
        urgent += [needed for needed in needs.get(unit_id, []) if needed not in urgent]
    awaited = {needed for listed in needs.values() for needed in listed}
    return sorted(
        startable, key=lambda unit: (unit.id not in urgent, unit.id not in awaited, unit.since or "")
    )


def clashes(unit: Unit, running: Collection[Unit]) -> bool:
    files = {path.removeprefix("./") for path in unit.files}
    return any(
        other.product == unit.product
        and not files.isdisjoint(path.removeprefix("./") for path in other.files)
        for other in running
    )


def cycles(units: Sequence[Unit]) -> Iterator[list[str]]:
    """Each names its first unit again at its end."""
    needs = {unit.id: set(unit.depends_on) for unit in units if unit.state != "shipped"}
    while True:
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1][::-1]
            yield cycle
            needs[cycle[0]].discard(cycle[1])
        else:
            return


def failed_in_a_row(ledger: Ledger, product: str) -> list[str]:
    """Since the product's last good build, or its last pause, which a `resume` has answered."""
    built = ledger.units(where=lambda history: history.last("finish", "pause", "block"))
    ours = {unit.id for unit in built if unit.product == product}
    failed: dict[str, None] = {}
    for made in ledger.journal.records():
        if made.unit in ours and made.action in ("finish", "pause"):
            failed.clear()
        elif made.unit in ours and made.action == "block" and made.build and made.build.fault in _FAILURES:
            failed[made.unit] = None
    return list(failed)
