"""Times the early and the late morning of a played year, as real processes, in turn."""

import argparse
import json
import os
import shutil
import statistics
from contextlib import ExitStack
from datetime import datetime
from itertools import product
from pathlib import Path

from benchmarks.measure import Cost, once
from benchmarks.year.commands import as_process, at
from benchmarks.year.services import Services

_TIMES = ("early", "late")
_MODEL = "cache/triage/titled"


def compare(folder: Path, rounds: int) -> None:
    """Triage is fitted anew on a few mornings, by the luck of the labels, so each is timed both ways."""
    cases = list(product((False, True), _TIMES))
    with ExitStack() as stack:
        for name in _TIMES:
            Services(stack, folder / name / "services")
        # The first round only warms up.
        runs = [[_morning(folder / name, must_fit) for must_fit, name in cases] for _ in range(rounds + 1)][
            1:
        ]
    medians = [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]
    for heading, (early, late) in {
        "With triage's kept model": medians[:2],
        "Fitting anew": medians[2:],
    }.items():
        print(
            f"{heading}: {early.seconds:.2f} s, then {late.seconds:.2f} s "
            f"({late.seconds / early.seconds:.2f}x); of processor, {early.processor:.2f} s, then "
            f"{late.processor:.2f} s"
        )


def _morning(played: Path, must_fit: bool) -> Cost:
    briefing = json.loads(max(played.glob("home/briefings/*.json")).read_bytes())
    moment = datetime.fromisoformat(briefing["written"])
    copy = shutil.copytree(played / "eve", played / "timed")
    try:
        if must_fit:
            (copy / _MODEL).unlink()
        else:
            shutil.copy(played / "home" / _MODEL, copy / _MODEL)
        # A copied journal is checked against its index once, which no real morning has to do.
        once(as_process(copy, moment, "findings", "--limit", "1"))
        os.sync()  # Or the run's first `fsync` would wait for the whole copy.
        with at(moment):  # The services tell the time too.
            return once(as_process(copy, moment, "run"))
    finally:
        shutil.rmtree(copy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("year", type=Path, help="The folder that `benchmarks.year --keep` left.")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    compare(options.year.absolute(), options.rounds)
