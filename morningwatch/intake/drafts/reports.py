"""Units for what people report. Alike reports share one."""

import math
from collections.abc import Sequence

from morningwatch.findings.record import level
from morningwatch.home.text import counted, markdown_text, one_line
from morningwatch.intake.criteria import plain_criterion
from morningwatch.intake.drafts import Cause, Draft


def is_work(cause: Cause) -> bool:
    return cause.kind in ("fix", "improvement") or cause.severity == "critical"


def group(groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]) -> list[int]:
    from morningwatch.intake.triage.grouping import group_alike

    joined = group_alike(
        [[cause.finding.words for cause in members] for members in groups],
        [cause.finding.words for cause in causes],
    )
    # A duplicate goes with the report that it repeats, however differently it is worded.
    members = [(cause, number) for number, causes_of in enumerate(groups) for cause in causes_of]
    members += zip(causes, joined, strict=True)
    group_of = {finding.id: number for cause, number in members for finding in cause.thread.findings}
    return [
        group_of.get((cause.verdict and cause.verdict.original) or "", number)
        for cause, number in zip(causes, joined, strict=True)
    ]


def _claim_to_lead(cause: Cause) -> tuple[int, bool]:
    """The gravest, and of those an original before its duplicates."""
    assert cause.verdict
    return level(cause.severity), cause.kind == cause.verdict.verdict


def draft(causes: Sequence[Cause]) -> Draft:
    lead = max(causes, key=_claim_to_lead)
    assert lead.verdict
    title = one_line(lead.finding.title, 120)
    if lead.kind == "improvement" and not lead.verdict.hotfix:
        task, what = "Build what is asked for below.", "request"
    else:
        task, what = "Reproduce what is reported below, and mend its cause.", "report"
    if cited := lead.verdict.contradicted_by:
        task += f"\n\nThe docs say otherwise, in {markdown_text(cited.file)}: {markdown_text(cited.quote)}"
    interest = sum(
        n for cause in causes if isinstance(n := cause.finding.data.get("interest"), int) and n > 0
    )
    why = [f"hotfix: {lead.verdict.reason}"] if lead.verdict.hotfix else []
    why.append(counted(len(causes), what) + (" of a fault" if what == "report" and not why else ""))
    why += [counted(interest, "comment or reaction", "comments and reactions")] if interest else []
    why += [f"a regression of {lead.verdict.regression_of}"] if lead.verdict.regression_of else []
    findings = [lead.finding, *(cause.finding for cause in causes if cause is not lead)]
    return Draft(
        title=title,
        acceptance=lead.verdict.acceptance or [plain_criterion(title, lead.kind)],
        task=task,
        evidence=findings,
        why=", ".join(why),
        weight=1 + math.log2(len(causes) + interest / 5),
    )
