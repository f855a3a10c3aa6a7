"""The home's records, kept in memory between pages and read again when their files change."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.home.folder import Home
from morningwatch.intake.scorecard import Scorecard, score
from morningwatch.intake.triage.verdicts import Verdict, standing_verdicts
from morningwatch.intake.units.ledger import Ledger, Unit
from morningwatch.models.spend import Charge, Spend, by_unit

T = TypeVar("T")

_REVISIONS_REMEMBERED = 1000


class Records:
    def __init__(self, home: Home) -> None:
        self._root = home.root
        self._lock = threading.RLock()
        self._kept: dict[str, tuple[object, Any]] = {}
        self._units: dict[str, tuple[object, Unit]] = {}
        self._shown: OrderedDict[str, Unit] = OrderedDict()

    def warm(self) -> None:
        Findings(self.home()).bad_lines()
        self.units()
        self.scorecard()
        self.verdicts()

    def home(self) -> Home:
        return self._keep(
            "home", self._state("morningwatch.toml", "credentials.toml"), lambda: Home(self._root)
        )

    def verdicts(self) -> dict[SubjectKey, Verdict]:
        return self._keep("verdicts", self._state("verdicts.ndjson"), lambda: standing_verdicts(self.home()))

    def charges(self) -> list[Charge]:
        return self._keep("charges", self._state("spend.ndjson"), lambda: Spend(self.home()).charges())

    def charges_by_unit(self) -> dict[str | None, list[Charge]]:
        return self._keep("charges by unit", self._state("spend.ndjson"), lambda: by_unit(self.charges()))

    def scorecard(self) -> Scorecard:
        ledger = self.ledger()
        return self._keep(
            "scorecard", (ledger, self._state("spend.ndjson", "units")), lambda: score(ledger, self.charges())
        )

    def ledger(self) -> Ledger:
        home = self.home()
        return self._keep("ledger", (home, self._state("decisions.ndjson")), lambda: Ledger(home))

    def units(self) -> dict[str, Unit]:
        """Oldest first. Reading a unit's file costs a hundred times more than asking if it has changed."""
        ledger, files = self.ledger(), {}
        with suppress(FileNotFoundError), os.scandir(ledger.home.units) as entries:
            files = {entry.name: _state_of(entry) for entry in entries}
        basis = (ledger.home, ledger.home.today())

        def read() -> dict[str, Unit]:
            known, self._units = self._units, {}
            for name in ledger.ids():
                history = ledger.histories.get(name)
                state = (basis, files.get(f"{name}.md"), history and history.decisions)
                kept = known.get(name)
                self._units[name] = kept if kept and kept[0] == state else (state, ledger.unit(name))
            return {name: unit for name, (_, unit) in self._units.items()}

        return self._keep("units", (ledger, basis, files), read)

    def showing(self, unit: Unit) -> str:
        """The unit's revision, for a form. It is remembered, so that a later change can be shown."""
        with self._lock:
            self._shown[unit.revision] = unit
            self._shown.move_to_end(unit.revision)
            if len(self._shown) > _REVISIONS_REMEMBERED:
                self._shown.popitem(last=False)
        return unit.revision

    def as_shown(self, revision: str) -> Unit | None:
        return self._shown.get(revision)

    def _keep(self, name: str, state: object, read: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._kept or self._kept[name][0] != state:
                self._kept[name] = (state, read())
            return cast(T, self._kept[name][1])

    def _state(self, *names: str) -> list[object]:
        return [_state_of(self._root / name) for name in names]


def _state_of(file: Path | os.DirEntry[str]) -> object:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
