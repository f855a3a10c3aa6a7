"""Verdicts with no model: from labels, from the home's own history, and from rules."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from morningwatch.findings.history import VerdictName, verdict_of_labels
from morningwatch.findings.record import Finding, level
from morningwatch.findings.urgency import urgent_reason
from morningwatch.intake.criteria import plain_criterion
from morningwatch.intake.triage import learned
from morningwatch.intake.triage.archive import Archive
from morningwatch.intake.triage.lessons import Text
from morningwatch.intake.triage.memory import remembering
from morningwatch.intake.triage.similarity import nearest_earlier
from morningwatch.intake.triage.verdicts import Verdict, verdict_on

_SAID_DUPLICATE = re.compile(r"^\s*duplicate of #(\d+)\.?\s*$", re.IGNORECASE | re.MULTILINE)
_READS_AS = {
    "fix": "reads as a fault",
    "improvement": "reads as a request",
    "user_error": "reads as a question",
    "needs_info": "says too little to act on",
}
_REPLIES = {
    "user_error": "Thank you for asking. [Say here how to do it.] Tell me if that does not help.",
    "needs_info": (
        "Thank you for writing. So that I can look into this, could you tell me what you did, what you "
        "expected, and what happened instead?"
    ),
}


class Judged(NamedTuple):
    report: Finding
    verdict: Verdict
    similar: list[Finding]


def judge_by_rules(archive: Archive, reports: Sequence[Finding]) -> list[Judged]:
    if not reports:
        return []
    lessons = [
        (Text(report.product, *report.words, is_corrected), label)
        for report, label, is_corrected in archive.lessons()
        if label and label != "duplicate"
    ]
    texts = [Text(report.product, *report.words) for report in reports]
    with remembering(archive.home):
        kinds = learned.classify(lessons, texts, keeps_model=not archive.is_scoring)
        similar, originals = _look_back(archive, reports)
    judged = []
    for report, kind in zip(reports, kinds, strict=True):
        verdict = _verdict(archive, report, kind, originals.get(report.id))
        verdict.similar = [earlier.ref for earlier in similar[report.id]]
        judged.append(Judged(report, verdict, similar[report.id]))
    return judged


def urgency_of(report: Finding) -> str | None:
    """Why the report is a hotfix, if it is."""
    marked = f"marked {report.severity} by its source" if level(report.severity) >= level("high") else None
    return urgent_reason(*report.words, report.labels) or marked


def _verdict(archive: Archive, report: Finding, kind: VerdictName, original: Finding | None) -> Verdict:
    label, urgent = verdict_of_labels(report.labels), urgency_of(report)
    if original and kind != "needs_info":
        verdict = verdict_on(report, "duplicate", f"repeats report {original.ref}")
        archive.link_duplicate(verdict, original)
    elif urgent:
        verdict = verdict_on(report, "fix", urgent)
    elif label and label != "duplicate":
        verdict = verdict_on(report, label, "has a label that says so")
    else:
        verdict = verdict_on(report, kind, _READS_AS[kind])
    verdict.hotfix = urgent is not None
    if verdict.verdict in ("fix", "improvement"):
        verdict.acceptance = verdict.acceptance or [plain_criterion(report.title, verdict.verdict)]
    verdict.reply = _REPLIES.get(verdict.verdict or "")
    return verdict


def _look_back(
    archive: Archive, reports: Sequence[Finding]
) -> tuple[dict[str, list[Finding]], dict[str, Finding]]:
    """By finding id: the most similar earlier reports, and the one that it plainly repeats.

    Likeness alone never makes a duplicate, since "Release 1.1.0" is much like "Release 1.1.1".
    """
    similar, originals = {}, {}
    wanted = {report.id for report in reports}
    for product in {report.product for report in reports}:
        ordered = archive.in_time_order(product)
        places = [place for place, report in enumerate(ordered) if report.id in wanted]
        nearest = nearest_earlier([report.words for report in ordered], places)
        for place, earlier in zip(places, nearest, strict=True):
            similar[ordered[place].id] = [ordered[other] for other in earlier]
        first_with: dict[object, Finding] = {}
        for report in ordered:
            wording = " ".join(" ".join(report.words).casefold().split())
            if report.id in wanted:
                said = _SAID_DUPLICATE.search(report.body[:2000])
                if original := first_with.get((report.source, said[1]) if said else wording):
                    originals[report.id] = original
            # Repeating a report from the history may be a regression, which must not be filed away.
            if report.is_report:
                first_with.setdefault(wording, report)
                first_with.setdefault((report.source, report.ref), report)
    return similar, originals
