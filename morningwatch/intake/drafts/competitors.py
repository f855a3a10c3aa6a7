"""Units for what a competitor offers and the product's docs lack. A change by itself is only news."""

from collections.abc import Sequence

from morningwatch.home.text import markdown_text, one_line
from morningwatch.intake.drafts import Cause, Draft, faults

GAP = "competitor.gap"

group = faults.group


def is_work(cause: Cause) -> bool:
    return cause.finding.kind == GAP


def draft(causes: Sequence[Cause]) -> Draft:
    finding = causes[0].finding
    judge = one_line(str(finding.data.get("decided_by", "a model")), 80)
    return Draft(
        title=one_line(finding.title, 120),
        acceptance=[
            one_line(str(finding.data.get("criterion") or finding.title), 300),
            "A test covers the new behaviour",
        ],
        task=(
            f"An improvement: a competitor now offers this, and {markdown_text(judge)} found nothing like "
            f"it in the docs. Build it only if it suits the product."
        ),
        evidence=[finding],
        why=f"improvement: a competitor has added this and your docs lack it, in the judgement of {judge}",
    )
