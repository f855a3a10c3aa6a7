"""Labelled reports, and which of them are worth fitting a model to."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from morningwatch.findings.record import digest
from morningwatch.intake.triage.memory import key_of
from morningwatch.intake.triage.precedents import Study
from morningwatch.intake.triage.rules import Kind

MIN_EXAMPLES = 30
_MIN_EXAMPLES_OF_KIND = 5
_MAX_EXAMPLES_PER_PRODUCT = 3000


class Text(NamedTuple):
    product: str
    title: str
    body: str
    is_corrected: bool = False
    """By the operator, who expects that to be heeded at once."""

    @property
    def is_titled(self) -> bool:
        return bool(self.title.strip())


class Lesson(NamedTuple):
    text: Text
    kind: Kind
    study: Study

    @property
    def key(self) -> str:
        return digest(self.text.product, self.kind, key_of(self.text.title, self.text.body))


def worth_fitting(history: Sequence[Lesson]) -> list[Lesson]:
    """None, if they are too few or too one-sided."""
    by_product: defaultdict[str, list[Lesson]] = defaultdict(list)
    for lesson in history:
        by_product[lesson.text.product].append(lesson)
    recent = [
        lesson
        for own in by_product.values()
        if not _only_corrections(own)
        for lesson in own[-_MAX_EXAMPLES_PER_PRODUCT:]
    ]
    taught = taught_kinds(Counter(lesson.kind for lesson in recent))
    lessons = [lesson for lesson in recent if lesson.kind in taught]
    return lessons if len(taught) > 1 and len(lessons) >= MIN_EXAMPLES else []


def taught_kinds(counts: Counter[Kind]) -> set[Kind]:
    return {kind for kind, count in counts.items() if count >= _MIN_EXAMPLES_OF_KIND}


def _only_corrections(lessons: Sequence[Lesson]) -> bool:
    """Labels given only where the rules erred would teach that the rules always err."""
    return sum(lesson.study.kind == lesson.kind for lesson in lessons) < 0.15 * len(lessons)
