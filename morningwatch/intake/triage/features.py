"""Reports as sparse rows for a linear model, made without scikit-learn, which is slow to import."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse

from morningwatch.intake.triage.memory import remembered
from morningwatch.intake.triage.rules import Reading, read

_VIEW_WIDTH = 2**20
_CELL = np.dtype([("column", "<i4"), ("count", "<u2")])
_TOKEN = re.compile(r"\w+|[^\w\s]")


def _with_pairs(tokens: list[str]) -> list[str]:
    return tokens + [f"{first} {second}" for first, second in pairwise(tokens)]


def _title(reading: Reading) -> list[str]:
    return _with_pairs(["^", *_TOKEN.findall(reading.title.lower()), "$"])


def _title_spelling(reading: Reading) -> list[str]:
    title = f"^{reading.title}$"
    return [title[start : start + size] for size in (3, 4) for start in range(len(title) - size + 1)]


def _body(reading: Reading) -> list[str]:
    return _with_pairs(_TOKEN.findall(reading.body.lower()))


def _opening(reading: Reading) -> list[str]:
    return _with_pairs(["^", *_TOKEN.findall(reading.body[:200].lower())]) if reading.body else []


def _line_starts(reading: Reading) -> list[str]:
    """Which template was used, and which of its boxes were ticked."""
    return [line.strip()[:40] for line in reading.body.splitlines() if line.strip()]


def _own_words(reading: Reading) -> list[str]:
    return _with_pairs(reading.prose.split()) if reading.body else []


def _cues(reading: Reading) -> list[str]:
    return reading.cues


# Each view is normalised by itself and given a fixed share, so a long log cannot drown a short title.
_VIEWS = {
    _title: 0.1,
    _title_spelling: 0.1,
    _body: 0.3,
    _opening: 0.14,
    _line_starts: 0.06,
    _own_words: 0.2,
    _cues: 0.1,
}


@remembered("features", bytes)
def cells(title: str, body: str) -> bytes:
    """The text's columns, in order, and how often it has each."""
    tokens = [view(read(title, body)) for view in _VIEWS]
    hashes = np.fromiter(map(crc32, map(str.encode, chain.from_iterable(tokens))), np.int64)
    views = np.repeat(np.arange(len(tokens)), [len(some) for some in tokens])
    columns, counts = np.unique(views * _VIEW_WIDTH + hashes % _VIEW_WIDTH, return_counts=True)
    found = np.empty(len(columns), _CELL)
    found["column"], found["count"] = columns, counts
    return found.tobytes()


def vocabulary_of(texts: Sequence[bytes]) -> tuple[Any, Any]:
    """The columns that more than one text has, and the rarity of each."""
    columns, uses = np.unique(np.frombuffer(b"".join(texts), _CELL)["column"], return_counts=True)
    return columns[uses > 1], np.sqrt(1 + np.log(len(texts) / uses[uses > 1]))


def rows(texts: Sequence[bytes], vocabulary: Any, rarity: Any) -> Any:
    found = np.frombuffer(b"".join(texts), _CELL)
    ends = np.cumsum([0, *map(len, texts)]) // _CELL.itemsize
    matrix = among(vocabulary, found["column"], 1 + np.log(found["count"]), ends)
    matrix.data *= rarity[matrix.indices]
    views = (vocabulary // _VIEW_WIDTH)[matrix.indices]
    parts = np.repeat(np.arange(len(texts)) * len(_VIEWS), np.diff(matrix.indptr)) + views
    matrix.data *= np.sqrt(np.array(list(_VIEWS.values()))[views] / np.bincount(parts, matrix.data**2)[parts])
    return matrix


def among(known: Any, columns: Any, values: Any, ends: Any) -> Any:
    """Rows of the cells whose columns are known, numbered by their places in `known`, which is sorted."""
    places = np.searchsorted(known, columns).astype(np.int32)
    kept = np.flatnonzero(np.append(known, np.iinfo(known.dtype).max)[places] == columns)
    starts = np.searchsorted(kept, ends).astype(np.int32)
    return sparse.csr_array((values[kept], places[kept], starts), (len(ends) - 1, len(known)))
