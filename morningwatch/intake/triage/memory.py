"""`cache/triage/`: what was worked out before, since history grows and each text is slow to read.

A file is used only with the code that wrote it, and any may be deleted.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from morningwatch.home.files import replace_file
from morningwatch.home.folder import Home
from morningwatch.intake.triage.prose import BODY_LIMIT, TITLE_LIMIT

T = TypeVar("T")

_WORTH_KEEPING = 50
# Working a few texts out again is quicker than writing a large file again.
_SHARE_WORTH_KEEPING = 0.02
_SEAL_BYTES = 4


class _Results(Generic[T]):
    def __init__(self, name: str, shape: type[T]) -> None:
        self._name, self._decode = name, msgspec.msgpack.Decoder(shape).decode
        stored = recall(name)
        self._kept = msgspec.msgpack.decode(stored, type=dict[bytes, msgspec.Raw]) if stored else {}
        self._new: dict[bytes, T] = {}

    def of(self, work: Callable[[str, str], T], title: str, body: str) -> T:
        if (key := key_of(title, body)) in self._kept:
            return self._decode(self._kept[key])
        if key not in self._new:
            self._new[key] = work(title, body)
        return self._new[key]

    def save(self) -> None:
        if len(self._new) >= max(_WORTH_KEEPING, len(self._kept) * _SHARE_WORTH_KEEPING):
            keep(self._name, msgspec.msgpack.encode(self._kept | self._new))


_in_use: ContextVar[tuple[Path, dict[str, _Results[object]]] | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(home: Home) -> Iterator[None]:
    """Outside this, nothing is recalled or kept."""
    results: dict[str, _Results[object]] = {}
    token = _in_use.set((home.cache / "triage", results))
    try:
        yield
        for some in results.values():
            some.save()
    finally:
        _in_use.reset(token)


def remembered(name: str, shape: type[T]) -> Callable[[Callable[[str, str], T]], Callable[[str, str], T]]:
    """For a function of a report's title and body, and of nothing else."""

    def decorate(work: Callable[[str, str], T]) -> Callable[[str, str], T]:
        @wraps(work)
        def recalled(title: str, body: str) -> T:
            if (in_use := _in_use.get()) is None:
                return work(title, body)
            if name not in (results := in_use[1]):
                results[name] = _Results(name, shape)
            return results[name].of(work, title, body)  # type: ignore[return-value]

        return recalled

    return decorate


def key_of(title: str, body: str) -> bytes:
    """Covers as much of each as triage reads."""
    title = title[:TITLE_LIMIT]
    return sha256(f"{len(title)} {title}{body[:BODY_LIMIT]}".encode(errors="surrogatepass")).digest()[:10]


def recall(name: str) -> memoryview | None:
    if in_use := _in_use.get():
        with suppress(OSError):
            stored = memoryview((in_use[0] / name).read_bytes())
            if stored[:_SEAL_BYTES] == _seal(content := stored[_SEAL_BYTES:]):
                return content
    return None


def keep(name: str, content: bytes) -> None:
    if in_use := _in_use.get():
        with suppress(OSError):
            replace_file(in_use[0] / name, _seal(content) + content)


def _seal(content: bytes | memoryview) -> bytes:
    """Broken by damage to the file, and by any change to triage's code."""
    return zlib.crc32(content, _checksum_of_code()).to_bytes(_SEAL_BYTES)


@cache
def _checksum_of_code() -> int:
    return zlib.crc32(b"".join(module.read_bytes() for module in sorted(Path(__file__).parent.glob("*.py"))))
