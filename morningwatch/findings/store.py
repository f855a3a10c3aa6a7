"""Adding findings and looking them up."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from morningwatch.findings.filters import Filter
from morningwatch.findings.forgotten import without_forgotten
from morningwatch.findings.index import COLUMNS, Index
from morningwatch.findings.record import REPORT_KINDS, Finding, decode_finding
from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.home.journal import BadLine

_FIELDS = ", ".join('f.data AS "data [object]"' if name == "data" else f"f.{name}" for name in COLUMNS)
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_FEW_ROWS = 20_000


class SubjectKey(NamedTuple):
    source: str
    product: str
    subject: str

    @classmethod
    def of(cls, finding: Finding) -> "SubjectKey":
        return cls(finding.source, finding.product, finding.subject)


class Thread(NamedTuple):
    """One subject's findings since it last became open, split at a position in the file."""

    earlier: list[Finding]
    recent: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        return self.earlier + self.recent

    @property
    def first(self) -> Finding:
        return (self.earlier or self.recent)[0]

    @property
    def latest(self) -> Finding:
        return (self.recent or self.earlier)[-1]

    @property
    def key(self) -> SubjectKey:
        return SubjectKey.of(self.latest)


class Mark(msgspec.Struct, frozen=True):
    """A position in the file that can be found again after the file has been edited."""

    count: int = 0
    last_id: str = ""
    at: clock.Stamp = ""


class Findings:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.journal = home.journal("findings", decode_finding)
        self._index = Index(home, self.journal)

    def add(self, findings: Sequence[Finding]) -> list[Finding]:
        """Appends those that are not there yet, and returns them."""
        if not findings:
            return []
        with self.journal.lock():
            findings = without_forgotten(self._home, findings)
            rows = self._index.query(f"SELECT id FROM findings WHERE id {_IN_LIST}", [_ids(findings)])
            known = {known_id for (known_id,) in rows}
            fresh = list({finding.id: finding for finding in findings if finding.id not in known}.values())
            self.journal.write(fresh)
            # Indexing now keeps the next look-up quick.
            self._index.take_in_own_append()
        return fresh

    def search(
        self,
        *,
        day: date | None = None,
        source: str | None = None,
        product: str | None = None,
        subject: str | None = None,
        text: str | None = None,
        newest: int | None = None,
    ) -> list[Finding]:
        """In file order. `text` is words that must all appear, never query syntax."""
        wanted = Filter(day, source, product, None, subject, text)
        return self._matching(wanted, "f.seq DESC", newest or -1, 0)[::-1]

    def page(self, wanted: Filter, size: int, skip: int = 0) -> list[Finding]:
        """Newest first."""
        return self._matching(wanted, "f.at DESC", size, skip)

    def of_kinds(self, kinds: Iterable[str], since: clock.Stamp = "") -> list[Finding]:
        return self._select(
            f"WHERE f.kind {_IN_LIST} AND f.at >= ? ORDER BY +f.seq", [_as_json(kinds), since]
        )

    def open_and_critical(self, since: clock.Stamp) -> list[Finding]:
        """The newest finding of each subject that it holds open."""
        return self._select(
            "CROSS JOIN subjects s ON s.last_seq = f.seq WHERE f.severity = 'critical' AND f.at >= ?", [since]
        )

    def opening_of(self, key: SubjectKey) -> str:
        """The id of the finding with which the subject last became open."""
        rows = self._index.query(
            "SELECT f.id FROM subjects s JOIN findings f ON f.seq = s.opened_seq "
            "WHERE s.source = ? AND s.product = ? AND s.subject = ?",
            key,
        )
        return str(rows[0][0])

    def with_ids(self, ids: Iterable[str]) -> list[Finding]:
        """Another program's id is unique only for its source and product, so one id may give several."""
        return self._select(f"WHERE f.id {_IN_LIST} ORDER BY f.seq", [_as_json(ids)])

    def by_ids(self, ids: Iterable[str], origins: Collection[tuple[str, str]] = ()) -> dict[str, Finding]:
        """Of findings that share an id, one whose source and product are among `origins` is preferred."""
        found = sorted(self.with_ids(ids), key=lambda finding: (finding.source, finding.product) in origins)
        return {finding.id: finding for finding in found}

    def named(self, finding_id: str, source: str | None = None, product: str | None = None) -> list[Finding]:
        found = self.with_ids([finding_id])
        return [one for one in found if source in (None, one.source) and product in (None, one.product)]

    def reports(self) -> list[Finding]:
        return self.of_kinds(REPORT_KINDS)

    def merges_and_deploys(self, since: clock.Stamp = "") -> list[Finding]:
        """Whatever may be one, also where another program gave it no kind."""
        return self._select(
            "WHERE f.at >= ? AND (f.source = 'vercel' OR f.kind LIKE 'deploy%' OR f.kind LIKE '%merge%' "
            "OR (f.source = 'github' AND f.kind = 'note')) ORDER BY +f.seq",
            [since],
        )

    def open_subjects(self, source: str, product: str) -> dict[str, Finding]:
        """The newest finding of each subject that is open."""
        found = self._select(
            "JOIN subjects s ON s.last_seq = f.seq WHERE s.is_carried = 1 AND s.source = ? AND s.product = ?",
            [source, product],
        )
        return {finding.subject: finding for finding in found}

    def dropped_subjects(self, source: str, product: str) -> dict[str, Finding]:
        """The subjects whose newest finding says that they are no longer watched."""
        found = self._select(
            "CROSS JOIN subjects s ON s.last_seq = f.seq "
            "WHERE f.kind = 'subject.dropped' AND +f.source = ? AND +f.product = ?",
            [source, product],
        )
        return {finding.subject: finding for finding in found}

    def threads(self, after: Mark) -> tuple[list[Thread], Mark]:
        """Every subject that is carried or has news after the mark, and the mark that they reach."""
        start = self._seq_of(after)
        rows = self._index.query(
            f"""SELECT s.opened_seq, f.seq, {_FIELDS}
            FROM (
                SELECT * FROM subjects WHERE is_carried = 1 UNION SELECT * FROM subjects WHERE last_seq > ?
            ) s
            CROSS JOIN findings f USING (subject, source, product)
            WHERE f.seq >= s.opened_seq AND (s.is_carried OR NOT s.is_open OR f.seq > ?)
            ORDER BY s.opened_seq, f.seq""",
            [start, start],
        )
        threads = []
        for _, thread_rows in groupby(rows, key=lambda row: row[0]):
            threads.append(thread := Thread([], []))
            for _, seq, *fields in thread_rows:
                (thread.recent if seq > start else thread.earlier).append(_finding(fields))
        # Taken from the same read, so that a finding which arrives meanwhile is left for next time.
        _, seq, last_id, *_ = max(rows, key=lambda row: row[1], default=(0, 0, ""))
        return threads, Mark(seq, last_id, clock.stamp()) if seq > start else after

    def names(self, column: str) -> list[str]:
        """The sources or the products that have findings."""
        # From each name straight to the next, where DISTINCT would read the whole index.
        rows = self._index.query(
            f"""WITH RECURSIVE names(name) AS (
                SELECT min({column}) FROM findings UNION ALL
                SELECT (SELECT min({column}) FROM findings WHERE {column} > name)
                FROM names WHERE name NOTNULL
            ) SELECT name FROM names WHERE name NOTNULL"""
        )
        return [name for (name,) in rows]

    def indexed_ids(self) -> set[str]:
        return {finding_id for (finding_id,) in self._index.query("SELECT id FROM findings")}

    def is_index_sound(self) -> bool:
        return self._index.query("PRAGMA integrity_check(1)") == [("ok",)]

    def drop_index(self) -> None:
        self._index.drop()

    def bad_lines(self) -> list[BadLine]:
        rows = self._index.query("SELECT number, reason, torn FROM bad_lines")
        finished = [BadLine(number, reason, bool(torn)) for number, reason, torn in rows]
        return finished + self.journal.unfinished_line(self._index.position())

    def report_bad_lines(self) -> None:
        self.journal.report(self.bad_lines())

    def _seq_of(self, mark: Mark) -> int:
        if not mark.count:
            return 0
        rows = self._index.query(
            "SELECT seq FROM findings WHERE id = ? ORDER BY abs(seq - ?) LIMIT 1", [mark.last_id, mark.count]
        )
        if not rows:
            # That line was deleted. Time is the best guide left, and errs towards showing a thing twice.
            rows = self._index.query(
                "SELECT coalesce((SELECT min(seq) - 1 FROM findings WHERE at >= ?), max(seq), 0) "
                "FROM findings",
                [mark.at],
            )
        return int(rows[0][0])

    def _matching(self, wanted: Filter, order: str, limit: int, skip: int) -> list[Finding]:
        where, values = wanted.on_columns(self._home.zone)
        rows = f"SELECT f.seq FROM findings f WHERE {where}"
        if words := wanted.full_text():
            # Words are followed from the newest back. A row is read only if the filters may let it through.
            is_narrow = values and not self._index.query(f"{rows} LIMIT 1 OFFSET {_FEW_ROWS}", values)
            rows = (
                "SELECT f.seq FROM findings_fts t CROSS JOIN findings f ON f.seq = t.rowid "
                f"WHERE findings_fts MATCH ? AND {f'+t.rowid IN ({rows})' if is_narrow else where}"
            )
            values, order = [words, *values], "t.rowid DESC"
        symbols, more = wanted.on_symbols()
        return self._select(
            f"WHERE f.seq IN ({rows} AND {symbols} ORDER BY {order} LIMIT ? OFFSET ?) ORDER BY f.seq DESC",
            [*values, *more, limit, skip],
        )

    def _select(self, clauses: str, values: Sequence[object]) -> list[Finding]:
        return [
            _finding(row) for row in self._index.query(f"SELECT {_FIELDS} FROM findings f {clauses}", values)
        ]


def _as_json(values: Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()


def _ids(findings: Iterable[Finding]) -> str:
    return _as_json(finding.id for finding in findings)


def _finding(row: Sequence[Any]) -> Finding:
    return Finding(**dict(zip(COLUMNS, row, strict=True)))
