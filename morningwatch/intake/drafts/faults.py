"""Units for serious faults that a source reports itself, such as failing CI. One subject is one problem."""

from collections.abc import Sequence

from morningwatch.findings.record import level
from morningwatch.home.text import counted, one_line
from morningwatch.intake.drafts import Cause, Draft


def is_work(cause: Cause) -> bool:
    return level(cause.severity) >= level("high")


def group(groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]) -> list[int]:
    return list(range(len(groups), len(groups) + len(causes)))


def draft(causes: Sequence[Cause]) -> Draft:
    thread, finding = causes[0].thread, causes[0].finding
    times = len(thread.findings)
    evidence = thread.findings[::-1][:5]
    if finding.kind == "ci.failed":
        check = one_line(str(finding.data.get("check", "CI")), 100)
        return Draft(
            title=one_line(finding.title, 120),
            acceptance=[f"{check} passes", "No test or check is skipped, removed or loosened to get there"],
            task="Find what broke the default branch, and mend it.",
            evidence=evidence,
            why=f"the default branch is broken, {counted(times, 'failed run')}",
            weight=1.5,
        )
    source = one_line(finding.source, 40)
    return Draft(
        title=one_line(finding.title, 120),
        acceptance=[f'{source} no longer reports "{one_line(finding.title, 160)}"'],
        task="Find the cause of what is reported below, and mend it.",
        evidence=evidence,
        why=f"{source} rates it {finding.severity}" + (f", seen {times} times" if times > 1 else ""),
    )
