"""`run`: does whatever is due. Any number of these may overlap."""

from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import msgspec

from morningwatch.home.files import Busy
from morningwatch.home.folder import Home
from morningwatch.master import shelf
from morningwatch.master.briefing import Briefing
from morningwatch.models.door import Door
from morningwatch.schedule.builds import Building, building
from morningwatch.specialists.jobs import Job, watch_jobs
from morningwatch.specialists.runner import Poll, polling

_BRIEFING_TIME = "0 7 * * *"
# After this the briefing goes ahead without a slow source, and is written again once that answers.
_SECONDS_TO_WAIT_FOR_POLLS = 10
_SHARE_BETWEEN_POLLS = 0.2
_LONGEST_EXTRA_WAIT = 110
_SECONDS_BETWEEN_LOOKS = 60
_PAUSE = 0.05


class Outcome(msgspec.Struct):
    polls: list[Poll]
    briefing: Briefing | None
    builds: list[Any] = []
    """The units that the yard worked."""
    troubles: list[Any] = []
    """The yard's errors."""


def master_job(home: Home) -> Job:
    return Job(home, "master", None, home.settings.master.schedule or _BRIEFING_TIME)


def run_due(door: Door) -> Outcome:
    with building(door.home) as yard:
        outcome = _watch_and_brief(door, yard)
        if yard is None:
            return outcome
        from morningwatch.schedule.notices import send_notices

        send_notices(door.home)  # A hotfix must not wait for a build to end.
        # Only now, so that the briefing has had first call on the budget.
        yard.may_start.set()
        # systemd and launchd start no second run while this one lasts, so it goes on doing what falls due.
        while wait([yard.shift], _SECONDS_BETWEEN_LOOKS).not_done:
            later = _watch_and_brief(Door(door.home), None)
            send_notices(door.home)
            outcome = Outcome(outcome.polls + later.polls, later.briefing or outcome.briefing)
        if shift := yard.shift.result():
            outcome.builds, outcome.troubles = shift.worked, shift.troubles
        return outcome


def _watch_and_brief(door: Door, yard: Building | None) -> Outcome:
    jobs = [job for job in watch_jobs(door.home) if job.is_due()]
    with polling(jobs, only_if_due=True) as polls:
        deadline = monotonic() + _SECONDS_TO_WAIT_FOR_POLLS
        unfinished = _wait_for_polls(polls, deadline)
        if jobs and master_job(door.home).is_due():
            _wait_for_other_runs(jobs, deadline)
        if yard:
            yard.has_looked.wait(_SECONDS_TO_WAIT_FOR_POLLS)
        briefing = _brief_if_due(door)
    if unfinished:
        briefing = _brief_if_due(door) or briefing
    return Outcome([poll.result() for poll in polls], briefing)


def _wait_for_polls(polls: Iterable[Future[Poll]], deadline: float) -> set[Future[Poll]]:
    """Those that are unfinished. Hundreds of quick polls outlast the deadline too, with none of them slow."""
    unfinished, patience = set(polls), _SECONDS_TO_WAIT_FOR_POLLS * _SHARE_BETWEEN_POLLS
    while unfinished and monotonic() < deadline + _LONGEST_EXTRA_WAIT:
        done, unfinished = wait(unfinished, max(deadline - monotonic(), patience), FIRST_COMPLETED)
        if not done:
            break
    return unfinished


def _wait_for_other_runs(jobs: Sequence[Job], deadline: float) -> None:
    """A poll that another run has in hand would otherwise be left for tomorrow's briefing."""
    for job in jobs:
        # Its health is read and its lock is not tried, since holding that would turn a third run away.
        while job.is_due() and not job.health().problem and monotonic() < deadline:
            sleep(_PAUSE)


def _brief_if_due(door: Door) -> Briefing | None:
    job = master_job(home := door.home)
    with suppress(Busy), job.lock(wait=False):
        if job.is_due() or _a_gap_has_closed(home):
            from morningwatch.master.morning import write_briefing

            return write_briefing(job, door)
    return None


def _a_gap_has_closed(home: Home) -> bool:
    """Whether a source that today's briefing could not see has answered since, in full or in part."""
    briefing = shelf.read(home, home.today())
    if not (briefing and briefing.coverage.gaps):
        return False
    gaps = {(gap.source, gap.product): gap for gap in briefing.coverage.gaps}
    for job in watch_jobs(home):
        if gap := gaps.get((job.agent, job.product or "")):
            health = job.health()
            if (health.last_success, health.found) != (gap.last_success, gap.found):
                return True
    return False
