"""Times one morning's `run` as a real process, from saved copies of two homes in turn."""

import os
import shutil
import statistics
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Cost, once
from benchmarks.year.commands import as_process, at


class Eve(NamedTuple):
    """A home as it was just before a morning's `run`."""

    home: Path
    morning: datetime
    must_fit: bool = False
    """Triage's kept model is taken away, as on a morning when enough labels are new."""


def mornings_side_by_side(eves: Sequence[Eve], rounds: int) -> list[Cost]:
    """The medians for each, after one round to warm up. Their services must be running."""
    runs = [[_morning(eve) for eve in eves] for _ in range(rounds + 1)][1:]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


def _morning(eve: Eve) -> Cost:
    copy = shutil.copytree(eve.home, eve.home.with_name("timed"))
    try:
        if eve.must_fit:
            (copy / "cache/triage/titled").unlink()
        # A copied journal is checked against its index once, which no real morning has to do.
        once(as_process(copy, eve.morning, "findings", "--limit", "1"))
        os.sync()  # Or the run's first `fsync` would wait for the whole copy.
        with at(eve.morning):  # The services tell the time too.
            return once(as_process(copy, eve.morning, "run"))
    finally:
        shutil.rmtree(copy)
