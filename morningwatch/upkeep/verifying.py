"""`verify`: checks the home's files against each other, and changes none."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from morningwatch.audit.messages import messages_of_day
from morningwatch.audit.trail import journal_of_day
from morningwatch.findings.history import history_journal
from morningwatch.findings.store import Findings
from morningwatch.home.errors import MorningwatchError
from morningwatch.home.folder import Home
from morningwatch.home.journal import OWN_TORN_LINE, BadLine, Journal, Position
from morningwatch.intake.triage.verdicts import verdicts_journal
from morningwatch.intake.units.decisions import decisions_journal
from morningwatch.intake.units.ledger import Ledger
from morningwatch.master import shelf
from morningwatch.models.spend import Reservation, Settlement, spend_journal
from morningwatch.upkeep.skimming import skim_finding

T = TypeVar("T")

_FROM_A_BACKUP = "Put the missing line back from a backup."


class Flaw(msgspec.Struct):
    file: str
    problem: str
    remedy: str


class Verifier:
    """What refers to a record is read before the record's own file, so a run under way is no flaw."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.flaws: list[Flaw] = []
        self._cited: dict[str, str] = {}

    def verify(self) -> list[Flaw]:
        self._briefings()
        self._units()
        self._verdicts()
        self._money()
        self._findings()
        return self.flaws

    def _briefings(self) -> None:
        for day in shelf.days(self._home):
            name = f"briefings/{day}.json"
            try:
                briefing = shelf.read(self._home, day)
            except MorningwatchError as error:
                self._flaw(name, str(error), "")
                continue
            if briefing is None:
                self._flaw(name, "It cannot be read.", "Delete it: the next briefing covers its day too.")
                continue
            items = (
                *briefing.decisions,
                *briefing.anomalies,
                *(item for tally in briefing.rest for item in tally.items),
            )
            self._cite(name, (evidence.finding for item in items for evidence in item.evidence))

    def _units(self) -> None:
        for made in self._read(decisions_journal(self._home)):
            self._cite("decisions.ndjson", (ref.finding for ref in made.causes or []))
        with self._home.to_read(decisions_journal(self._home).lock()):
            ledger = Ledger(self._home)
            unit_ids = set(ledger.ids())
            # Most of an old home's units are still the master's draft, which is readable and needs nothing.
            units = [ledger.unit(unit_id) for unit_id in sorted(unit_ids) if not _is_draft(ledger, unit_id)]
        for unit_id in ledger.histories.keys() - unit_ids:
            self._flaw(
                f"units/{unit_id}.md",
                "It has decisions, and no file.",
                "`brief` writes it again if its problem is open; else restore it.",
            )
        for unit in units:
            name = f"units/{unit.id}.md"
            if unit.unreadable:
                self._flaw(name, unit.reason or "", "")
            for needed in set(unit.depends_on) - unit_ids:
                self._flaw(name, f"It depends on {needed}, which is no unit.", "Edit its `depends_on`.")
            if unit.state == "ready" and not (self._home.root / "patches" / f"{unit.id}.patch").exists():
                self._flaw(
                    name, "It is ready, and its patch is gone.", "Undo its promotion and promote it again."
                )

    def _verdicts(self) -> None:
        for verdict in self._read(verdicts_journal(self._home)):
            self._cite("verdicts.ndjson", filter(None, (verdict.finding, verdict.original)))

    def _money(self) -> None:
        """Every call in the audit trail must be counted against the ceiling, at the same cost."""
        costs: dict[str, tuple[str, float | None]] = {}
        for path in sorted(self._home.root.glob("audit/*.ndjson")):
            name, prompts = f"audit/{path.name}", set[str]()
            for record in self._read(journal_of_day(self._home, path.stem)):
                if record["event"] in ("model.call", "model.reply") and "call" in record:
                    cost = record.get("cost") if record["event"] == "model.reply" else None
                    costs[record["call"]] = (name, cost)
                    prompts.update(record.get("prompt", []))
            messages = messages_of_day(self._home, path.stem)
            if lost := prompts - {message.hash for message in self._read(messages)}:
                self._flaw(name, f"{len(lost)} of its prompts' messages are gone.", _FROM_A_BACKUP)
        entries = list(self._read(spend_journal(self._home)))
        reserved = {entry.call for entry in entries if isinstance(entry, Reservation)}
        settled = {entry.call: float(entry.amount) for entry in entries if isinstance(entry, Settlement)}
        for call in (costs.keys() | settled.keys()) - reserved:
            self._flaw(
                "spend.ndjson",
                f"Call {call} has no reservation, so the ceiling does not count it.",
                _FROM_A_BACKUP,
            )
        for call, (name, cost) in costs.items():
            if call in settled and cost not in (None, settled[call]):
                self._flaw(
                    "spend.ndjson",
                    f"Call {call} cost {settled[call]}, and {name} says {cost}.",
                    "Mend the one that was edited.",
                )

    def _findings(self) -> None:
        store = Findings(self._home)
        indexed, unindexed = store.indexed_ids(), set[str]()
        unseen = indexed.copy()
        for finding in self._read(self._home.journal("findings", skim_finding)):
            self._cited.pop(finding.id, None)
            unseen.discard(finding.id)
            if finding.id not in indexed:
                unindexed.add(finding.id)
        # A run may have added some since the index was first asked.
        if unseen or len(store.by_ids(unindexed)) < len(unindexed) or not store.is_index_sound():
            self._flaw(
                "index.db", "It does not agree with findings.ndjson.", "Delete it; that loses nothing."
            )
        for report in self._read(history_journal(self._home)):
            self._cited.pop(report.id, None)
        for missing, name in self._cited.items():
            self._flaw(name, f"It cites finding {missing}, which is not in findings.ndjson.", _FROM_A_BACKUP)

    def _read(self, journal: Journal[T]) -> Iterator[T]:
        name, end = Path(journal.path).relative_to(self._home.root).as_posix(), Position()
        bad_lines = []
        for entry, end in journal.scan():  # noqa: B007
            if isinstance(entry, BadLine):
                bad_lines.append(entry)
            else:
                yield entry
        for bad in (*bad_lines, *journal.unfinished_line(end)):
            if bad.reason != OWN_TORN_LINE:
                self._flaw(
                    name, f"Line {bad.number} cannot be read: {bad.reason}.", "Mend or delete that line."
                )

    def _cite(self, name: str, findings: Iterable[str]) -> None:
        self._cited |= dict.fromkeys(findings, name)

    def _flaw(self, name: str, problem: str, remedy: str) -> None:
        self.flaws.append(Flaw(name, problem, remedy))


def _is_draft(ledger: Ledger, unit_id: str) -> bool:
    history = ledger.histories.get(unit_id)
    if history is None or history.last("finish"):
        return False
    return history.was_drafted_as(ledger.revision_on_disk(unit_id) or "")
