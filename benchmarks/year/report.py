"""What a simulation came to, in words."""

import statistics
from collections import Counter
from pathlib import Path

from benchmarks.year.commands import at, call
from benchmarks.year.simulation import Morning, Simulation

_WAITING = ("proposed", "unproposed")
_CARRIED = ("still open", "approved", "snoozed", "lapsed")


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6


def report(simulation: Simulation) -> str:
    mornings, operator = simulation.mornings, simulation.operator
    last = mornings[-1].day
    with at(simulation.morning_of(last)):
        states = Counter(unit["state"] for unit in call(simulation.home, "units"))
        reports = len(call(simulation.home, "verdicts"))
    places = Counter((planted.kind, planted.place) for planted in simulation.planted)
    sizes = sorted(((megabytes(path), path.name) for path in simulation.home.iterdir()), reverse=True)
    shown = [m for m in mornings if m.day == last or m is _first_from(mornings, m.day // 60 * 60 or 7)]
    return "\n".join(
        [
            f"{len(simulation.products)} products, {last} days, {len(mornings)} briefings by rules",
            f"Mishaps: {_counts(simulation.mishaps)}; sources down and not called unknown: "
            f"{simulation.unnoticed_gaps}",
            f"Findings: {sum(m.findings for m in mornings):,}, a median of "
            f"{statistics.median(m.findings for m in mornings):g} a morning; reports: {reports:,}",
            f"Planted incidents: {_counts(Counter(planted.place for planted in simulation.planted))}",
            *(f"  {kind}, {place}: {count}" for (kind, place), count in sorted(places.items())),
            *(
                f"  Day {planted.day}, {planted.product.name}, {planted.place}: {planted.matter.name}"
                for planted in simulation.planted
                if planted.place in ("missed", "anomalies")
            ),
            f"Most decisions on a morning: {max(m.decisions for m in mornings)}; made: "
            f"{_counts(operator.actions)}",
            f"Came back with a reason: {_counts(operator.returns)}",
            f"Repeats of what was decided: {len(operator.repeats)}",
            *(f"  {repeat}" for repeat in operator.repeats),
            "Waiting unshown, and carried, with the oldest of each:",
            *(f"  Day {m.day}: {_tallies(m, _WAITING)} | {_tallies(m, _CARRIED)}" for m in shown),
            f"Triage was fitted anew on {sum(m.has_fitted for m in mornings[-30:])} of the last 30 mornings",
            f"Units: {_counts(states)}",
            f"Home: {megabytes(simulation.home):.0f} MB",
            *(f"  {name}: {size:.0f}" for size, name in sizes[:6]),
        ]
    )


def _first_from(mornings: list[Morning], day: int) -> Morning | None:
    return next((morning for morning in mornings if morning.day >= day), None)


def _tallies(morning: Morning, names: tuple[str, ...]) -> str:
    return ", ".join(
        f"{name} {count:,} ({oldest})" for name, (count, oldest) in morning.tallies.items() if name in names
    )


def _counts(counter: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counter.most_common()) or "none"
