"""The master's day, from top to bottom."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from morningwatch.audit.trail import Run, audited_run
from morningwatch.findings.store import Findings, Thread
from morningwatch.home import clock
from morningwatch.home.masking import mask
from morningwatch.home.text import counted
from morningwatch.intake.aftermath import judge_shipped
from morningwatch.intake.drafts import Cause
from morningwatch.intake.problems import Problem, causes_of, gather
from morningwatch.intake.proposals import update_proposals
from morningwatch.intake.triage.desk import triage
from morningwatch.intake.triage.verdicts import standing_verdicts
from morningwatch.intake.units.ledger import Ledger
from morningwatch.master import shelf
from morningwatch.master.briefing import Briefing, Summary
from morningwatch.master.builds import yard_report
from morningwatch.master.coverage import check_coverage
from morningwatch.master.headline import headline_of
from morningwatch.master.sections import Sections, arrange, units_to_tell
from morningwatch.models.choice import RULES
from morningwatch.models.door import Door
from morningwatch.specialists.jobs import Health, Job, retired_jobs


def write_briefing(job: Job, door: Door) -> Briefing:
    """The caller holds the job's lock. Whatever becomes of the models, there is a briefing."""
    home, started, today = job.home, clock.stamp(), job.home.today()
    with audited_run(home, "master") as run:
        # Coverage comes first, so a source that answers meanwhile is at worst called unknown.
        coverage = check_coverage(home)
        # Starting from an earlier day's briefing is what lets today's be written twice.
        after = shelf.reached_before(home, today)
        threads, through = Findings(home).threads(after)
        retired = retired_jobs(home)
        threads = [thread for thread in threads if thread.key[:2] not in retired]
        if door.is_open("triage") or door.is_open("planner"):
            # Hotfixes are judged and planned before anything else, so that the last cent goes to them.
            triage(door, hotfixes_only=True)
            with _proposing(run, threads) as (_, _, problems):
                urgent = [problem for problem in problems if problem.severity == "critical"]
            _plan(door, urgent)
        triage(door)
        threads += _competitor_gaps(door, threads, run)
        with _proposing(run, threads) as (ledger, causes, problems):
            judge_shipped(ledger, problems, {(gap.source, gap.product) for gap in coverage.gaps}, run)
        if door.name_for("planner"):
            _plan(door, problems)
            ledger = Ledger(home)
        units = units_to_tell(ledger, problems)
        sections = arrange(home, threads, causes, problems, units)
        yard = yard_report(home, units, shelf.written_before(home, today))
        summary = _summarise(door, sections, run)
        briefing = Briefing(
            headline=headline_of(sections, coverage, yard),
            needs_you=bool(
                sections.decisions
                or sections.anomalies
                or coverage.gaps
                or coverage.faults
                or yard.halts
                or yard.waiting
            ),
            date=today.isoformat(),
            written=started,
            timezone=str(home.zone),
            **sections._asdict(),
            coverage=coverage,
            summary=summary,
            yard=yard,
            written_by=(door.name_for("master") if summary and summary.lines else None) or RULES,
            method=_method(door, causes, summary),
            after=after,
            through=through,
        )
        shelf.put(home, briefing)
        job.save_health(Health(started, started))
        run.result |= {"briefing": briefing.date, "headline": briefing.headline}
    return briefing


@contextmanager
def _proposing(run: Run, threads: Sequence[Thread]) -> Iterator[tuple[Ledger, list[Cause], list[Problem]]]:
    causes = causes_of(threads, standing_verdicts(run.home))
    with Ledger.editing(run.home) as ledger:
        problems = gather(ledger, causes)
        update_proposals(ledger, problems, run)
        yield ledger, causes, problems


def _competitor_gaps(door: Door, threads: Sequence[Thread], run: Run) -> list[Thread]:
    if not door.is_open("triage"):
        return []
    from morningwatch.intake.competitor_gaps import find_gaps

    return find_gaps(door, threads, run)


def _plan(door: Door, problems: Sequence[Problem]) -> None:
    if door.name_for("planner"):
        from morningwatch.intake.planner.office import plan_the_top

        plan_the_top(door, problems)


def _summarise(door: Door, sections: Sections, run: Run) -> Summary | None:
    if door.name_for("master") is None:
        return None
    from morningwatch.master.prose import summarise

    return summarise(door, sections, shelf.read(run.home, run.home.today()), run)


def _method(door: Door, causes: Sequence[Cause], summary: Summary | None) -> str:
    if not (door.name_for("triage") or door.name_for("master") or door.trouble):
        return "Judged and written by rules, with no model."
    judges = Counter(
        cause.verdict.decided_by if cause.verdict.verdict else "nobody yet"
        for cause in causes
        if cause.verdict and cause.thread.recent
    )
    judged = ", ".join(f"{count:,} by {judge}" for judge, count in judges.most_common())
    sentences = [f"Reports judged: {judged}."] if judged else []
    if summary and summary.lines:
        sentences.append(
            f"The opening is by {door.name_for('master')}, checked by code; the rest is by rules."
        )
    else:
        sentences.append("Written by rules.")
    if summary and summary.dropped:
        sentences.append(
            f"Left out: {counted(summary.dropped, 'sentence')} that the findings did not bear out."
        )
    if door.trouble:
        sentences.append(f"Rules stood in for a model. {mask(str(door.trouble))}")
    return " ".join(sentences)
