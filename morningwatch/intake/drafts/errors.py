"""Units for errors in Sentry. Sentry has grouped the events already, so one issue is one problem."""

import math
from collections.abc import Sequence

from morningwatch.findings.record import level
from morningwatch.home.text import counted, one_line
from morningwatch.intake.drafts import Cause, Draft, faults

group = faults.group


def is_work(cause: Cause) -> bool:
    return level(cause.severity) >= level("medium")


def draft(causes: Sequence[Cause]) -> Draft:
    finding = causes[0].finding
    error, users = finding.data.get("error"), finding.data.get("users")
    if not isinstance(error, str) or not isinstance(users, int) or users < 0:  # Another program's line.
        return faults.draft(causes)
    return Draft(
        title=one_line(f"Fix {error}", 120),
        acceptance=[
            f'"{one_line(error, 160)}" is no longer raised, and is not merely caught and hidden',
            "A test reproduces it: failing before the change, passing after",
        ],
        task="Start from the top frames below, and mend the cause.",
        evidence=[finding],
        why=f"{finding.title.partition(':')[0]}, {counted(users, 'user')} affected",
        weight=0.5 + math.log10(1 + users),
    )
