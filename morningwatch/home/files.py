"""Reading, replacing and locking files so that a crash or a second process does no harm."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar

import msgspec

from morningwatch.home.drafts import draft_in
from morningwatch.home.errors import MorningwatchError, UsageError, warn

T = TypeVar("T")

_turns: dict[Path, threading.Lock] = {}


class Busy(MorningwatchError):
    """Another process or thread holds the lock."""


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Holds a lock that the system lets go of when the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, blocking=wait, poll_interval=0.002, fallback_to_soft=False)
    # A file lock is polled for, and sixty threads that poll starve the one that holds it. So they queue.
    with _turns.setdefault(path, threading.Lock()) if wait else nullcontext():
        try:
            lock.acquire()
        except Timeout:
            raise Busy(f"{path.stem} is already running. Wait for it to finish.") from None
        try:
            yield
        finally:
            lock.release()


def decode_text(content: bytes, name: object) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name} is not UTF-8 text (line {line}). Save it again as UTF-8.") from None


def read_text(path: Path, limit: int) -> str:
    """A file that a person wrote, of at most `limit` bytes."""
    if not S_ISREG((status := path.stat()).st_mode):  # A pipe or a device would never end.
        raise UsageError(f"{path} is not a plain file. Move it away, or put a file in its place.")
    if (size := status.st_size) > limit:
        raise UsageError(f"{path} has {size:,} bytes, and the limit is {limit:,}. Make it smaller.")
    return decode_text(path.read_bytes(), path)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_in(path.parent) as draft:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read_state(path: Path, shape: type[T]) -> T | None:
    """Working state, which can be made again: a missing or damaged file reads as None."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        warn(f"{path} is damaged, and is treated as absent.")
        return None


def write_state(path: Path, state: object) -> None:
    replace_file(path, msgspec.json.encode(state))
