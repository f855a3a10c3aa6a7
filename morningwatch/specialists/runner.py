"""Polls sources concurrently, each under its own lock, and records how each poll went."""

import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Literal, cast

import msgspec

from morningwatch.audit.trail import audited_run
from morningwatch.home import clock
from morningwatch.home.cron import Cron
from morningwatch.home.errors import MorningwatchError
from morningwatch.home.files import Busy
from morningwatch.home.masking import mask
from morningwatch.home.text import one_line
from morningwatch.specialists.jobs import Health, Job
from morningwatch.specialists.protocol import SourceDown, Specialist, Watch
from morningwatch.specialists.table import sources_of

# Each source has a pool of its own, so a service that hangs holds up no other.
_POLLS_PER_SOURCE = 16


class Poll(msgspec.Struct):
    source: str
    product: str
    status: Literal["ok", "unknown", "skipped"]
    """`skipped`: another process is doing this job, or has just done it."""
    new_findings: int = 0
    problem: str | None = None
    credential: str | None = None


@contextmanager
def polling(jobs: Sequence[Job], *, only_if_due: bool) -> Iterator[list[Future[Poll]]]:
    """Starts the polls, and waits for them on leaving."""
    with ExitStack() as stack:
        pools = {
            source: stack.enter_context(ThreadPoolExecutor(_POLLS_PER_SOURCE))
            for source in {job.agent for job in jobs}
        }
        # Imported before any thread starts: threads that import one package together can deadlock.
        modules = {job.agent: sources_of(job.home)[job.agent].module for job in jobs}
        if jobs:
            Cron(jobs[0].schedule).check()  # Which loads the scheduler.
        specialists = {source: cast(Specialist, import_module(name)) for source, name in modules.items()}
        yield [pools[job.agent].submit(_poll, job, specialists[job.agent], only_if_due) for job in jobs]


def watch_now(jobs: Sequence[Job]) -> list[Poll]:
    with polling(jobs, only_if_due=False) as polls:
        return [poll.result() for poll in polls]


def _poll(job: Job, specialist: Specialist, only_if_due: bool) -> Poll:
    product = cast(str, job.product)
    try:
        with job.lock(wait=False):
            if not only_if_due or job.is_due():
                return _observe(job, product, specialist)
    except Busy:
        pass
    return Poll(job.agent, product, "skipped")


def _observe(job: Job, product: str, specialist: Specialist) -> Poll:
    started = clock.stamp()
    before = job.health()
    health = Health(before.last_success, started)
    with audited_run(job.home, job.agent, product=product) as run:
        watch = Watch(run, product)
        try:
            specialist.observe(watch)
        except MorningwatchError as error:
            watch.gaps.append(str(error))
            health.retry_at = error.retry_at if isinstance(error, SourceDown) else None
        except OSError as error:
            watch.gaps.append(f"{error}. Check the disk's free space and the file's permissions.")
        except Exception as error:  # A fault in one specialist must not stop the others.
            run.record("fault", traceback=traceback.format_exc())
            watch.gaps.append(
                f"Morningwatch's own code failed with {error!r}. Please report this, with the traceback "
                "from `morningwatch audit --json`."
            )
        if watch.gaps:
            health.problem = one_line(mask(" ".join(dict.fromkeys(watch.gaps))), 1500)
            run.result |= {"outcome": "unknown", "problem": health.problem}
            if before.problem and sources_of(job.home)[job.agent].is_rationed:
                scheduled = Cron(job.schedule).next_after(clock.now(), job.home.zone)
                health.retry_at = health.retry_at or clock.stamp(scheduled)
        else:
            health.last_success = started
        health.credential, health.notes = watch.credential, watch.notes
        health.found = before.found + len(watch.added)
        run.result["new_findings"] = len(watch.added)
        job.save_health(health)
    status: Literal["ok", "unknown"] = "unknown" if watch.gaps else "ok"
    return Poll(job.agent, product, status, len(watch.added), health.problem, watch.credential)
