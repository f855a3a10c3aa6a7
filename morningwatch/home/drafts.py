"""Temporary files and folders that do not pile up, however often their makers are killed.

Each is locked by its maker, and the system lets go when that dies. So one that can be locked was abandoned.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

_NAME = re.compile(r"\.morningwatch-[0-9a-f]{8}\.tmp")
_SLOW_LISTING = 0.001

_cleared_until: dict[Path, float] = {}


@contextmanager
def draft_in(folder: Path, *, is_folder: bool = False) -> Iterator[Path]:
    """A new empty file, or a private folder, which is removed on leaving unless it has been renamed."""
    _clear_now_and_then(folder)
    while True:
        path = folder / f".morningwatch-{os.urandom(4).hex()}.tmp"
        if is_folder:
            path.mkdir(mode=0o700)
        else:
            path.touch(exist_ok=False)
        with _claim(path) as is_ours:
            # Until it is locked, another process may take it for abandoned.
            if is_ours is not False and path.exists():
                try:
                    yield path
                finally:
                    _remove(path)
                return


def _clear_now_and_then(folder: Path) -> None:
    """Listing a large folder for each file written to it would take the square of its size."""
    if (started := monotonic()) >= _cleared_until.get(folder, started):
        clear_abandoned(folder)
        if (took := monotonic() - started) > _SLOW_LISTING:
            _cleared_until[folder] = started + took * 100


def clear_abandoned(folder: Path) -> None:
    # A folder may let files be made and not be listed, and may hold another user's drafts.
    with suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(folder)):  # noqa: PTH208
            with suppress(OSError), _claim(folder / name) as is_ours:
                if is_ours:
                    _remove(folder / name)


@contextmanager
def _claim(path: Path) -> Iterator[bool | None]:
    """False if another holds it, and None if it cannot be locked at all."""
    descriptor, is_ours = None, None
    if sys.platform != "win32":
        import fcntl

        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except OSError as error:
            is_ours = False if isinstance(error, BlockingIOError) else None
    try:
        yield is_ours
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
