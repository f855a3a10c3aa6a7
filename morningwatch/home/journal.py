"""The one append-only file format: a JSON record a line, and only `\\n` ends a line."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, TypeVar

import msgspec

from morningwatch.home.clock import instant
from morningwatch.home.errors import MorningwatchError, warn
from morningwatch.home.files import locked
from morningwatch.home.text import counted

T = TypeVar("T")

FORMAT = 1
LONGEST_LINE = 8 * 1024 * 1024

# Closes a line that a crash cut short, so that it can be told from a damaged record.
_TORN = b" [torn]\n"
_OWN_START = b'{"v":%d,' % FORMAT
OWN_TORN_LINE = "a crash cut it short"
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
_WARNINGS_SHOWN = 5
_COSTLY_WORK = "model calls or builds"


class Record(msgspec.Struct, kw_only=True):
    """What every stored record starts with."""

    v: int = FORMAT


class BadLine(NamedTuple):
    number: int
    reason: str
    torn: bool = False
    """Its writer died before finishing it, so nothing was ever done on the strength of it."""


class Position(NamedTuple):
    offset: int = 0
    lines: int = 0


class Journal(Generic[T]):
    def __init__(self, path: Path, lock_path: Path, decode: Callable[[bytes], T]) -> None:
        self.path = path
        self._lock_path = lock_path
        self._decode = decode

    def lock(self) -> AbstractContextManager[None]:
        """For a writer that must read before it calls `write`."""
        return locked(self._lock_path)

    def append(self, records: Sequence[T], *, sync: bool = True) -> None:
        with self.lock():
            self.write(records, sync=sync)

    def write(self, records: Sequence[T], *, sync: bool = True) -> None:
        """Appends the batch in one write. The caller holds the lock."""
        if not records:
            return
        batch = msgspec.json.Encoder().encode_lines(records)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            is_new = file.tell() == 0
            file.write(_ending_for_last_line(file) + batch)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if is_new:
            _sync_folder(self.path.parent)

    def rewrite(self, change: Callable[[bytes], bytes]) -> bool:
        """Passes each line through `change`, and swaps the file at once if any came out different."""
        if not self.path.exists():
            return False
        draft, has_changed = self.path.with_name(f".{self.path.name}.tmp"), False
        try:
            with self.lock(), self.path.open("rb") as old, draft.open("wb") as new:
                for line in old:
                    new.write(changed := change(line))
                    has_changed |= changed != line
                if has_changed:
                    new.flush()
                    os.fsync(new.fileno())
                    draft.replace(self.path)
                    # Another program takes no lock, and may have appended in that last moment.
                    with self.path.open("ab") as late:
                        late.write(old.read())
        finally:
            draft.unlink(missing_ok=True)
        return has_changed

    def scan(self, start: Position = Position()) -> Iterator[tuple[T | BadLine, Position]]:  # noqa: B008
        """Each record or bad line after `start`, with the position that follows it."""
        if not self.path.exists():
            return
        offset, lines = start
        with self.path.open("rb") as file:
            file.seek(offset)
            while line := file.readline(LONGEST_LINE):
                ending, size = line, len(line)
                while len(ending) == LONGEST_LINE and not ending.endswith(b"\n"):
                    ending = file.readline(LONGEST_LINE)
                    size += len(ending)
                finished = ending.endswith(b"\n")
                if not finished and not _is_json(line):
                    return  # Still being written, or torn: the next append closes it.
                number = lines + 1
                offset += size
                lines += finished
                if size > LONGEST_LINE:
                    yield BadLine(number, f"it is over {LONGEST_LINE:,} bytes long"), Position(offset, lines)
                elif not line.isspace():
                    for entry in self._entries(line, number):
                        yield entry, Position(offset, lines)

    def unfinished_line(self, end: Position) -> list[BadLine]:
        """What lies past the place where a scan ended: a line with no end, if there is one."""
        if not self.path.exists():
            return []
        with self.path.open("rb") as file:
            file.seek(end.offset)
            rest = file.readline(LONGEST_LINE)
        return [_torn(end.lines + 1, rest)] if rest.strip() and not rest.endswith(b"\n") else []

    def read(self) -> tuple[list[T], list[BadLine]]:
        with suppress(FileNotFoundError, *_UNREADABLE):
            return self._read_whole(), []
        records: list[T] = []
        bad_lines: list[BadLine] = []
        for entry, _ in self.scan():
            if isinstance(entry, BadLine):
                bad_lines.append(entry)
            else:
                records.append(entry)
        return records, bad_lines

    def _read_whole(self) -> list[T]:
        """Raises at the first flaw. Most files have none, and keeping positions doubles the time."""
        records = []
        with self.path.open("rb") as file:
            while line := file.readline(LONGEST_LINE):
                if not line.endswith(b"\n"):
                    raise ValueError("the line is unfinished or too long")
                records.append(self._record(line))
        return records

    def records(self) -> list[T]:
        """Every readable record. The other lines are reported and skipped."""
        records, bad_lines = self.read()
        self.report(bad_lines)
        return records

    def report(self, bad_lines: Sequence[BadLine]) -> None:
        for bad in bad_lines[:_WARNINGS_SHOWN]:
            warn(f"{self.path} line {bad.number} was skipped: {bad.reason}. Mend or delete that line.")
        if (more := len(bad_lines) - _WARNINGS_SHOWN) > 0:
            warn(f"{self.path}: {counted(more, 'more line')} skipped.")

    def require_intact(self, stopped: str = _COSTLY_WORK) -> None:
        self.refuse_damage(self.read()[1], stopped)

    def refuse_damage(self, bad_lines: Sequence[BadLine], stopped: str = _COSTLY_WORK) -> None:
        """For a journal where a skipped line could hide money spent or a decision made."""
        for bad in bad_lines:
            if not bad.torn:
                raise MorningwatchError(
                    f"{self.path} line {bad.number} cannot be read: {bad.reason}. "
                    f"Mend that line; until then there are no {stopped}."
                )

    def _entries(self, line: bytes, number: int) -> Sequence[T | BadLine]:
        try:
            return (self._record(line.removeprefix(b"\xef\xbb\xbf")),)
        except _UNREADABLE as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if line.endswith(_TORN):
            return (_torn(number, line.removesuffix(_TORN)),)
        if _is_json(line):
            return (BadLine(number, _newer_format(line) or reason),)
        # A program that appends without looking joins its record to a torn line.
        for start in islice(_object_starts(line), 20):
            try:
                return (BadLine(number, _torn(number, line).reason), self._record(line[start:]))
            except _UNREADABLE:
                continue
        return (BadLine(number, reason),)

    def _record(self, line: bytes) -> T:
        record = self._decode(line)
        if (record["v"] if isinstance(record, dict) else getattr(record, "v", FORMAT)) > FORMAT:
            raise ValueError("it has a newer format")
        for name in ("at", "until"):
            if (moment := getattr(record, name, None)) is not None:
                try:
                    _check_time(moment)
                except ValueError:
                    raise ValueError(f"`{name}` must be a time like 2027-01-02T07:00:00Z") from None
        return record


@lru_cache(maxsize=4096)  # Neighbouring records mostly share their second.
def _check_time(moment: str) -> None:
    instant(moment)


def _torn(number: int, line: bytes) -> BadLine:
    is_ours = line[: len(_OWN_START)] == _OWN_START[: len(line)]
    return BadLine(number, OWN_TORN_LINE if is_ours else "it is unfinished, or is not JSON", torn=True)


def _newer_format(line: bytes) -> str | None:
    try:
        version = msgspec.json.decode(line, type=Record, strict=False).v
    except _UNREADABLE:
        return None
    if version <= FORMAT:
        return None
    return (
        f"it has format version {version}, newer than version {FORMAT}, "
        "which this Morningwatch reads (upgrade Morningwatch to read it)"
    )


def _object_starts(line: bytes) -> Iterator[int]:
    start = len(line)
    while (start := line.rfind(b"{", 1, start)) > 0:
        yield start


def _is_json(line: bytes) -> bool:
    try:
        return isinstance(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf")), dict)
    except _UNREADABLE:
        return False


def _ending_for_last_line(file: BinaryIO) -> bytes:
    """What must be written before the next record so that it starts a line of its own."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 1))
    if file.read(1) in (b"", b"\n"):
        return b""
    file.seek(max(0, size - LONGEST_LINE))
    last_line = file.read().rpartition(b"\n")[2]
    return b"\n" if last_line.isspace() or _is_json(last_line) else _TORN


def _sync_folder(folder: Path) -> None:
    """A new file's name survives a power cut only once its folder is synced."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
