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
from benchmarks.year.timing import compare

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
        folder.mkdir(parents=True, exist_ok=not options.keep)
        with ExitStack() as playing:
            # Both only slow the days that are not timed. The timed ones are processes of their own.
            gc.disable()
            playing.enter_context(mock.patch("os.fsync", lambda descriptor: None))
            started = time.perf_counter()
            late = play(folder / "late", playing, options.days, options.products, options.seed)
            print(report(late), f"Played in {time.perf_counter() - started:.0f} s", sep="\n", flush=True)
            early = play(folder / "early", playing, _EARLY_DAY, options.products, options.seed)
            print(
                *(
                    f"Day {one.mornings[-1].day}: {one.mornings[-1].findings} findings"
                    for one in (early, late)
                ),
                sep="\n",
            )
        if options.rounds:
            compare(folder, options.rounds)


if __name__ == "__main__":
    main()
