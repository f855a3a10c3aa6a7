"""Plays a generated year, one `run` a morning, and times its last day beside its seventh."""

import argparse
import gc
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from benchmarks.year.report import report
from benchmarks.year.simulation import Simulation
from benchmarks.year.timing import Eve, mornings_side_by_side

_EARLY_DAY = 7


def play(folder: Path, stack: ExitStack, days: int, products: int, seed: int) -> Simulation:
    """Leaves `home`, `eve` (the home just before its last `run`) and `services` in the folder."""
    simulation = Simulation(folder / "home", stack, days, products, seed)
    for day in range(1, days):
        # The timed morning has one day to catch up on, like any other.
        simulation.play(day, is_calm=day < _EARLY_DAY or day == days - 1)
        if day % 10 == 0:
            gc.collect()
        if day % 30 == 0:
            missed = sum(planted.place == "missed" for planted in simulation.planted)
            print(f"Day {day}: {missed} missed, {len(simulation.operator.repeats)} repeats", file=sys.stderr)
    simulation.services.refuse({})
    simulation.night(days, seed=f"{seed} timed")
    shutil.copytree(simulation.home, folder / "eve")
    simulation.services.save(folder / "services")
    simulation.morning(days)
    return simulation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--products", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="A new folder in which to leave the homes.")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = (options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        # Both only slow the days that are not timed. The timed ones are processes of their own.
        gc.disable()
        stack.enter_context(mock.patch("os.fsync", lambda descriptor: None))
        folder.mkdir(parents=True, exist_ok=not options.keep)
        started, worked = time.perf_counter(), time.process_time()
        late = play(folder / "late", stack, options.days, options.products, options.seed)
        took = f"{time.perf_counter() - started:.0f} s, {time.process_time() - worked:.0f} s of processor"
        print(report(late), f"Played in {took}", sep="\n", flush=True)
        early = play(folder / "early", stack, _EARLY_DAY, options.products, options.seed)
        compare(early, late, options.rounds)


def compare(early: Simulation, late: Simulation, rounds: int) -> None:
    timed = [(early, False), (late, False), (late, True)]
    eves = [Eve(one.home.with_name("eve"), one.morning_of(one.mornings[-1].day), fit) for one, fit in timed]
    costs = mornings_side_by_side(eves, rounds)
    for (one, must_fit), cost in zip(timed, costs, strict=True):
        day, _, findings, *_ = one.mornings[-1]
        print(
            f"Day {day}{', fitting triage anew' * must_fit}, {findings} findings: {cost.seconds:.2f} s "
            f"({cost.seconds / costs[0].seconds:.2f}x), {cost.processor:.2f} s of processor "
            f"({cost.processor / costs[0].processor:.2f}x)"
        )


if __name__ == "__main__":
    main()
