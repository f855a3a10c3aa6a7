"""`index.db`: a SQLite copy of `findings.ndjson` that can be deleted at any time.

Every query first catches up from the last offset. A replaced, shortened or edited journal, or a damaged
index, causes a rebuild. In a home that cannot be written, a temporary copy stands in.
"""

import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from morningwatch.findings.record import Finding
from morningwatch.findings.stand_in import stand_in_for
from morningwatch.home.errors import MorningwatchError
from morningwatch.home.files import locked
from morningwatch.home.folder import Home
from morningwatch.home.journal import BadLine, Journal, Position
from morningwatch.home.progress import working

COLUMNS = ("id", "at", "source", "product", "kind", "subject", "severity", "title", "body", "url", "data")
FACETS = ("severity", "product", "source")

_SCHEMA_VERSION = 3
_BATCH = 5_000
_TAIL_BYTES = 64 * 1024
# A larger journal that has only grown is checked at its old end, not read again from the start.
_WHOLE_CHECK_BYTES = 32 * 1024 * 1024
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_MENDED_BY_REBUILDING = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}

# `opened_seq` is where the subject last became open, so that a thread is read from there, not from birth.
# A subject that was carried stays so until it is resolved, since a unit may rest on it.
_FOLLOW_SUBJECTS = """
    INSERT INTO subjects (source, product, subject, opened_seq, last_seq, is_open, is_carried)
    SELECT source, product, subject, seq, seq, holds_open, is_carried FROM findings WHERE seq > ? ORDER BY seq
    ON CONFLICT DO UPDATE SET
        opened_seq = iif(excluded.is_open AND NOT is_open, excluded.last_seq, opened_seq),
        last_seq = excluded.last_seq,
        is_open = excluded.is_open,
        is_carried = excluded.is_open AND (is_carried OR excluded.is_carried)
"""


class _FileState(NamedTuple):
    inode: int = 0
    size: int = 0
    modified: int = 0


class _Progress(msgspec.Struct):
    file: _FileState = _FileState()
    position: Position = Position()
    checksum: int = 0
    tail_checksum: int = 0


class Index:
    def __init__(self, home: Home, journal: Journal[Finding]) -> None:
        self.path = home.root / "index.db"
        self._home = home
        self._lock: Callable[[], AbstractContextManager[None]] = partial(home.lock, "index")
        self._journal = journal
        self._has_appended = False

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            try:
                return self._query_or_rebuild(sql, parameters)
            except (sqlite3.DatabaseError, OSError):
                if self._home.is_writable or self.path.parent != self._home.root:
                    raise
            self.path = stand_in_for(self.path)
            self._lock = partial(locked, self.path.with_suffix(".lock"))
            return self._query_or_rebuild(sql, parameters)
        except sqlite3.DatabaseError as error:
            raise MorningwatchError(
                f"{self.path} cannot be used: {error}. Check that the disk has room and that the folder is "
                "writable. Deleting that file loses nothing."
            ) from error

    def drop(self) -> None:
        with self._lock():
            self._delete()

    def take_in_own_append(self) -> None:
        """For a writer that has held the journal's lock since its last query, so the old lines stand."""
        self._has_appended = True
        try:
            self.position()
        finally:
            self._has_appended = False

    def position(self) -> Position:
        return msgspec.json.decode(self.query("SELECT state FROM progress")[0][0], type=_Progress).position

    def _query_or_rebuild(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        try:
            return self._query(sql, parameters)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
        self.drop()
        return self._query(sql, parameters)

    def _query(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        # Only a finished index is opened without the lock. SQLite, given an empty file that another has just
        # replaced, deletes the rollback journal from under that other.
        if self._is_sealed(file := self._file_state()):
            with closing(self._connect()) as db:
                if (progress := self._sealed_progress(db)) and progress.file == file:
                    return db.execute(sql, parameters).fetchall()
        with self._lock():
            self._catch_up()
            with closing(self._connect()) as db:
                return db.execute(sql, parameters).fetchall()

    def _connect(self) -> sqlite3.Connection:
        sqlite3.register_converter("object", _decode_object)
        return sqlite3.connect(self.path, timeout=600, detect_types=sqlite3.PARSE_COLNAMES)

    def _seal(self, file: _FileState) -> None:
        """SQLite keeps no checksums. So the index takes the journal's date, and any other write shows."""
        with suppress(PermissionError):  # Another user's file, which the next query makes anew.
            os.utime(self.path, ns=(file.modified, file.modified))

    def _is_sealed(self, file: _FileState) -> bool:
        try:
            return self.path.stat().st_mtime_ns == file.modified
        except FileNotFoundError:
            return False

    def _sealed_progress(self, db: sqlite3.Connection) -> _Progress | None:
        progress = _progress(db)
        return progress if progress and self._is_sealed(progress.file) else None

    def _delete(self) -> None:
        self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def _file_state(self) -> _FileState:
        try:
            status = self._journal.path.stat()
        except FileNotFoundError:
            return _FileState()
        return _FileState(status.st_ino, status.st_size, status.st_mtime_ns)

    def _catch_up(self) -> None:
        file = self._file_state()
        with closing(self._connect()) as db:
            progress = self._sealed_progress(db)
        if progress is None or not self._is_continued(progress, file):
            self._delete()
            progress = None
        with closing(self._connect()) as db, nullcontext() if progress else working("Indexing findings"):
            db.execute("PRAGMA cache_size = -32000")
            if progress is None:
                _create_tables(db)
            with db:
                self._take_in(db, progress or _Progress(), file)
            if progress is None:
                # Indexes built after the rows cost a fraction of those kept up row by row.
                _create_indexes(db)
                db.execute(f"PRAGMA user_version = {_SCHEMA_VERSION}")
        self._seal(file)

    def _is_continued(self, progress: _Progress, file: _FileState) -> bool:
        """Whether the journal still starts with the bytes that were indexed."""
        end = progress.position.offset
        if file.size < end:
            return False
        has_grown = file.inode == progress.file.inode and file.size > progress.file.size
        if file == progress.file or (has_grown and (self._has_appended or end > _WHOLE_CHECK_BYTES)):
            return self._checksum(end - _TAIL_BYTES, end) == progress.tail_checksum
        return self._checksum(0, end) == progress.checksum

    def _checksum(self, start: int, end: int, checksum: int = 0) -> int:
        if end > 0:
            with self._journal.path.open("rb") as file:
                file.seek(max(0, start), os.SEEK_SET)
                while chunk := file.read(min(1 << 20, end - file.tell())):
                    checksum = zlib.crc32(chunk, checksum)
        return checksum

    def _take_in(self, db: sqlite3.Connection, progress: _Progress, file: _FileState) -> None:
        (last_seq,) = db.execute("SELECT coalesce(max(seq), 0) FROM findings").fetchone()
        position = progress.position
        entries = self._journal.scan(position)
        while batch := list(islice(entries, _BATCH)):
            db.executemany(
                f"INSERT OR IGNORE INTO findings ({', '.join(COLUMNS)}, holds_open, is_carried) "
                f"VALUES (?{', ?' * 12})",
                [_row(entry) for entry, _ in batch if isinstance(entry, Finding)],
            )
            db.executemany(
                "INSERT INTO bad_lines VALUES (?, ?, ?)",
                [entry for entry, _ in batch if isinstance(entry, BadLine)],
            )
            position = batch[-1][1]
        db.execute(_FOLLOW_SUBJECTS, [last_seq])
        db.execute(
            "INSERT INTO findings_fts (rowid, title, body) "
            "SELECT seq, title, body FROM findings WHERE seq > ?",
            [last_seq],
        )
        reached = _Progress(
            file,
            position,
            self._checksum(progress.position.offset, position.offset, progress.checksum),
            self._checksum(position.offset - _TAIL_BYTES, position.offset),
        )
        db.execute("REPLACE INTO progress VALUES (1, ?)", [msgspec.json.encode(reached)])


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    # An error with no code comes from Python, which found bytes that are not text.
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _MENDED_BY_REBUILDING


def _decode_object(text: bytes) -> dict[str, Any]:
    try:
        return _OBJECT.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise sqlite3.DatabaseError(f"a row is damaged ({error})") from None


def _progress(db: sqlite3.Connection) -> _Progress | None:
    if db.execute("PRAGMA user_version").fetchone() != (_SCHEMA_VERSION,):
        return None
    try:
        return msgspec.json.decode(db.execute("SELECT state FROM progress").fetchone()[0], type=_Progress)
    except (TypeError, msgspec.DecodeError):
        return None


def _row(finding: Finding) -> tuple[object, ...]:
    *fields, data = msgspec.structs.astuple(finding)[1:]
    return (*fields, msgspec.json.encode(data).decode(), finding.holds_open, finding.is_carried)


def _create_tables(connection: sqlite3.Connection) -> None:
    # Imported here because it takes longer to load than a look-up takes to answer.
    from sqlite_utils import Database

    db = Database(connection, execute_plugins=False)
    findings = db.create_table(
        "findings",
        {"seq": int, **dict.fromkeys(COLUMNS, str), "holds_open": bool, "is_carried": bool},
        pk="seq",
    )
    # Two outside programs may both number their findings from 1.
    findings.create_index(["id", "source", "product"], unique=True)
    findings.enable_fts(["title", "body"], tokenize="porter unicode61")
    subject = {"source": str, "product": str, "subject": str}
    db.create_table(
        "subjects",
        {**subject, "opened_seq": int, "last_seq": int, "is_open": bool, "is_carried": bool},
        pk=tuple(subject),
    )
    db.create_table("bad_lines", {"number": int, "reason": str, "torn": bool})
    db.create_table("progress", {"id": int, "state": bytes}, pk="id")


def _create_indexes(connection: sqlite3.Connection) -> None:
    from sqlite_utils import Database

    db = Database(connection, execute_plugins=False)
    for columns in (["at"], ["kind", "at"], ["subject", "source", "product"]):
        db.table("findings").create_index(columns)
    # Each holds the other two, so that any mix of filters is answered without reading a row.
    for first in FACETS:
        db.table("findings").create_index([first, "at", *(other for other in FACETS if other != first)])
    for columns in (["last_seq"], ["is_carried", "source", "product"]):
        db.table("subjects").create_index(columns)
