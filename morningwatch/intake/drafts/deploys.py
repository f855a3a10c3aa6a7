"""Units for failed deploys: one for each environment, however often it has failed."""

from collections.abc import Sequence

from morningwatch.home.text import counted, one_line
from morningwatch.intake.drafts import Cause, Draft, faults, group_by

is_work = faults.is_work


def group(groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]) -> list[int]:
    return group_by(_environment, groups, causes)


def _environment(cause: Cause) -> str:
    return str(cause.finding.data.get("environment", "production"))


def draft(causes: Sequence[Cause]) -> Draft:
    failures = [finding for cause in causes for finding in cause.thread.findings][::-1]
    reason = one_line(str(failures[0].data.get("reason") or ""))
    why = f"nothing new is being shipped, after {counted(len(failures), 'failed deploy')}"
    return Draft(
        title=one_line(failures[0].title, 120),
        acceptance=["The production build succeeds", "No check is skipped, removed or loosened to get there"],
        task="Find why the build fails, and mend it.",
        evidence=failures[:5],
        why=f"{why}. The log says: {reason}" if reason and reason[:60] not in failures[0].title else why,
        weight=2,
    )
