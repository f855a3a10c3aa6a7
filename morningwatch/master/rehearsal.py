"""`brief --dry-run`: what a briefing would send, and the most it could cost. It sends and records nothing."""

from contextlib import suppress
from decimal import Decimal
from itertools import islice

import msgspec

from morningwatch.findings.store import Findings
from morningwatch.intake.planner import office
from morningwatch.intake.problems import Problem, causes_of, gather
from morningwatch.intake.triage import desk
from morningwatch.intake.triage.archive import Archive
from morningwatch.intake.units.ledger import Ledger, Unit
from morningwatch.master import prose, shelf
from morningwatch.master.sections import arrange, units_to_tell
from morningwatch.models.door import Door, Rehearsal
from morningwatch.repos.git import GitError


class DryRun(msgspec.Struct):
    calls: list[Rehearsal]
    """Rules' verdicts stand in for the model's, so the blueprints and the opening may differ on the day."""
    max_cost: Decimal
    left_under_ceiling: Decimal


def rehearse(door: Door) -> DryRun:
    home = door.home
    archive, ledger = Archive(home), Ledger(home)
    by_rules = desk.first_opinions(archive, None, door.is_open("triage"))
    chosen = desk.for_the_model(door, archive, by_rules)
    calls = [door.rehearse(hearing.question) for hearing in desk.hearings(archive, chosen, None)]
    most = sum((call.max_cost for call in calls), Decimal(0))

    threads, _ = Findings(home).threads(shelf.reached_before(home, home.today()))
    causes = causes_of(
        threads, archive.verdicts | {judged.verdict.key: judged.verdict for judged in by_rules}
    )
    problems = gather(ledger, causes)
    units = {
        problem.unit_id: _as_if_proposed(problem)
        for problem in problems
        if problem.unit_id not in ledger.histories
    }
    units |= {unit.id: unit for unit in units_to_tell(ledger, problems)}
    if door.is_open("planner"):
        planned = list(
            islice(office.worth_planning(ledger, problems), left := office.blueprints_left_today(door))
        )
        # The model may find work in any report that it hears.
        most += min(left, len(planned) + len(chosen)) * home.settings.budget.per_blueprint
        for problem in planned:
            with suppress(GitError, KeyError):
                calls.append(door.rehearse(office.question_for(door, units[problem.unit_id], None)[0]))
    opening = prose.question_for(home, arrange(home, threads, causes, problems, list(units.values())))
    if opening and door.is_open("master"):
        calls.append(door.rehearse(opening))
        most += calls[-1].max_cost
    room = max(Decimal(0), min(window.ceiling - window.spent for window in door.spend.windows()))
    return DryRun(calls, min(most, room), room)


def _as_if_proposed(problem: Problem) -> Unit:
    draft = problem.draft
    return Unit(
        id=problem.unit_id,
        title=draft.title,
        product=problem.product,
        state="proposed",
        acceptance=draft.acceptance,
        evidence=[cause.finding.id for cause in problem.causes],
        blueprint=draft.blueprint,
        path="",
    )
