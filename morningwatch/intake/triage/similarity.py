"""The earlier reports most like a given one."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, starmap
from struct import Struct
from typing import Any
from zlib import crc32

from morningwatch.intake.triage.memory import remembered
from morningwatch.intake.triage.prose import BODY_LIMIT, TITLE_LIMIT
from morningwatch.intake.triage.words import STOP_WORDS, stems, words

_VERSION = re.compile(r"(?<![\d.])\d{1,4}(?:\.\d{1,4}){1,3}")
_CELL = Struct("<If")
_TITLE_REPEATS = 3
_SPELLING_SHARE = 0.3
# Duplicates come in bursts. The decay is slow: a report 1,000 back keeps 40% of its score.
_RECENCY_OFFSET = 10
_RECENCY_DECAY = 0.2
# Without an end to it, a large import would take the square of its size.
_LOOK_BACK = 10_000
_SCORES_PER_BLOCK = 2_000_000


def nearest_earlier(
    texts: Sequence[tuple[str, str]], queries: Sequence[int], limit: int = 10
) -> list[list[int]]:
    """For each query, the earlier texts that share a word with it, most alike first."""
    if not any(queries) or limit <= 0:
        return [[] for _ in queries]
    import numpy as np

    wording, spelling = map(_unit_rows, zip(*starmap(_cells, texts), strict=True))
    recency = (np.arange(_LOOK_BACK, 0, -1) + _RECENCY_OFFSET) ** -_RECENCY_DECAY
    block_size = max(1, _SCORES_PER_BLOCK // min(len(texts), _LOOK_BACK))
    nearest = {}
    for _, neighbours in groupby(sorted(queries), lambda query: query // block_size):
        block = list(neighbours)
        start, end = max(0, block[0] - _LOOK_BACK), block[-1]
        scores = (wording[block] @ wording[start:end].T).toarray()
        scores += _SPELLING_SHARE * (spelling[block] @ spelling[start:end].T).toarray() * (scores > 0)
        for query, row in zip(block, scores, strict=True):
            first = max(0, query - _LOOK_BACK)
            earlier = row[first - start : query - start] * recency[_LOOK_BACK - (query - first) :]
            nearest[query] = [first + place for place in _highest(earlier, limit)]
    return [nearest[query] for query in queries]


@remembered("terms", tuple[bytes, bytes])
def _cells(title: str, body: str) -> tuple[bytes, bytes]:
    """The text's words, and its title's runs of four letters, which survive typos and words run together."""
    title = title[:TITLE_LIMIT]
    wording = {term: 1 + math.log(times) for term, times in Counter(_terms(body[:BODY_LIMIT])).items()}
    for term in dict.fromkeys(_terms(title)):
        wording[term] = wording.get(term, 0) + _TITLE_REPEATS
    padded = [f" {word} " for word in words(title) if word not in STOP_WORDS]
    spelling = {word[start : start + 4]: 1.0 for word in padded for start in range(len(word) - 3)}
    return _packed(wording), _packed(spelling)


def _terms(text: str) -> list[str]:
    return stems(text) + _VERSION.findall(text)


def _packed(weights: dict[str, float]) -> bytes:
    return b"".join(map(_CELL.pack, map(crc32, map(str.encode, weights)), weights.values()))


def _unit_rows(texts: Sequence[bytes]) -> Any:
    """TF-IDF rows of length one, built here because scikit-learn takes four times as long to import."""
    import numpy as np
    from scipy import sparse

    cells = np.frombuffer(b"".join(texts), [("term", "<u4"), ("weight", "<f4")])
    ends = np.cumsum([0, *map(len, texts)]) // _CELL.size
    _, columns, uses = np.unique(cells["term"], return_inverse=True, return_counts=True)
    weights = cells["weight"] * np.log(len(ends) / (uses + 0.5))[columns]
    rows = sparse.csr_array((weights, columns, ends), shape=(len(texts), len(uses) + 1))
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(ends))
    return rows


def _highest(scores: Any, limit: int) -> list[int]:
    found = scores.nonzero()[0]
    if len(found) > limit:
        found = found[scores[found].argpartition(-limit)[-limit:]]
    return sorted(found.tolist(), key=lambda index: (-scores[index], -index))
