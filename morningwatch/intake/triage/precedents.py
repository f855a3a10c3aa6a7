"""Labelled reports that a later report all but repeats."""

from collections import defaultdict
from typing import NamedTuple
from zlib import crc32

from morningwatch.intake.triage.memory import remembered
from morningwatch.intake.triage.rules import Kind, read
from morningwatch.intake.triage.words import stems

_MIN_OVERLAP = 0.6


class Study(NamedTuple):
    kind: Kind
    """By the rules."""
    words: frozenset[int]
    title_words: frozenset[int]


@remembered("studies", Study)
def study_of(title: str, body: str) -> Study:
    reading = read(title, body)
    return Study(reading.kind, _hashed(f"{reading.title} {reading.prose}"), _hashed(reading.title))


def _hashed(text: str) -> frozenset[int]:
    return frozenset(crc32(word.encode()) for word in stems(text))


class Precedents:
    """One product's labels, oldest first. A single one is enough to decide a near copy."""

    def __init__(self) -> None:
        self._labelled: list[tuple[Study, Kind]] = []
        self._holding: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, study: Study, kind: Kind) -> None:
        for word in study.words:
            self._holding[word].append(len(self._labelled))
        self._labelled.append((study, kind))

    def kind_of(self, study: Study) -> Kind | None:
        words = study.words
        # A near copy cannot lack all of the rarest words, so only their holders need a look.
        by_rarity = sorted(words, key=lambda word: len(self._holding.get(word, ())))
        rarest = by_rarity[: int(len(words) * (1 - _MIN_OVERLAP)) + 1]
        matches = []
        for index in {index for word in rarest for index in self._holding.get(word, ())}:
            earlier, kind = self._labelled[index]
            # "How do I export?" and "Cannot export" share every stem; the rules tell them apart.
            if earlier.kind != study.kind or (overlap := _overlap(words, earlier.words)) < _MIN_OVERLAP:
                continue
            if _titles_agree(study.title_words, earlier.title_words):
                matches.append((overlap, index, kind))
        return max(matches)[2] if matches else None


def _overlap(first: frozenset[int], second: frozenset[int]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)


def _titles_agree(first: frozenset[int], second: frozenset[int]) -> bool:
    """Bodies can be alike through boilerplate alone."""
    return not first or not second or _overlap(first, second) >= 0.5
