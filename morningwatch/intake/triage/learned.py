"""A report's kind, learned from the home's labelled history as far as that history can be trusted.

A near copy of a labelled report takes its label. Otherwise a linear model votes beside the rules, with
a voice that grows with the history behind it. Where history has nothing to say, the rules decide.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from morningwatch.intake.triage.lessons import MIN_EXAMPLES, Lesson, Text, taught_kinds, worth_fitting
from morningwatch.intake.triage.precedents import Precedents, study_of
from morningwatch.intake.triage.rules import Kind, Reading, read

_EXAMPLES_FOR_FULL_TRUST = 150
_WORTH_OF_OTHER_PRODUCTS = 0.05
_MAX_TRUST_IN_OTHER_PRODUCTS = 0.5
_TRACKER_MARKUP = ("`", "## ", "<!--", "</", "](", "**")


def classify(
    labelled: Sequence[tuple[Text, Kind]], reports: Sequence[Text], *, keeps_model: bool = True
) -> list[Kind]:
    """One kind for each report. `labelled` is oldest first: of two labels for one text, the later holds."""
    history = [Lesson(text, kind, study_of(text.title, text.body)) for text, kind in labelled]
    voted: dict[Text, Kind] = {}
    # Untitled reviews read nothing like a tracker's issues, even of the same product.
    for name, is_titled in (("titled", True), ("untitled", False)):
        if alike := [report for report in reports if report.is_titled == is_titled]:
            own = [lesson for lesson in history if lesson.text.is_titled == is_titled]
            voted.update(zip(alike, _vote(own, alike, name if keeps_model else None), strict=True))
    precedents = {report.product: Precedents() for report in reports}
    for text, kind, study in history:
        if text.product in precedents:
            precedents[text.product].add(study, kind)
    return [
        precedents[report.product].kind_of(study_of(report.title, report.body)) or voted[report]
        for report in reports
    ]


def _vote(history: list[Lesson], reports: list[Text], kept_as: str | None) -> list[Kind]:
    readings = [read(report.title, report.body) for report in reports]
    if not (lessons := worth_fitting(history)):
        return [reading.kind for reading in readings]
    # Imported here, so that a home without history loads no numerical library.
    from morningwatch.intake.triage.model import fit, kept_or_fitted

    model = kept_or_fitted(kept_as, lessons, history) if kept_as else fit(lessons)
    counts: defaultdict[str, Counter[Kind]] = defaultdict(Counter)
    for lesson in lessons:
        counts[lesson.text.product][lesson.kind] += 1
    pooled = Counter(lesson.kind for lesson in lessons)
    kinds = []
    for report, reading, (odds, familiarity) in zip(reports, readings, model.opinions(reports), strict=True):
        own = counts[report.product].total()
        borrowed = (len(lessons) - own) * _WORTH_OF_OTHER_PRODUCTS / _EXAMPLES_FOR_FULL_TRUST
        trust = min(1, own / _EXAMPLES_FOR_FULL_TRUST + min(borrowed, _MAX_TRUST_IN_OTHER_PRODUCTS))
        # A tracker's habits carry over to an unusual issue, but not to a customer's plain mail.
        if not any(mark in reading.body for mark in _TRACKER_MARKUP):
            trust *= familiarity
        taught = taught_kinds(counts[report.product] if own >= MIN_EXAMPLES else pooled)
        kinds.append(_blend(reading, {kind: odds[kind] for kind in sorted(taught)}, trust))
    return kinds


def _blend(reading: Reading, odds: dict[Kind, float], trust: float) -> Kind:
    if reading.kind not in odds:
        # A model cannot argue against a kind that it has never been shown.
        return reading.kind
    evidence: dict[str, float] = {intent: math.sqrt(weight) for intent, weight in reading.evidence.items()}
    # The rules' own verdict wins a tie; needs_info has no cues, so it gets the weight of a strong one.
    evidence[reading.kind] = evidence.get(reading.kind, 2) + 0.3
    return max(odds, key=lambda kind: trust * odds[kind] + (1 - trust) * evidence.get(kind, 0))
