"""Jobs: what runs on a schedule, when it last worked, and whether it is due."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from morningwatch.findings.record import digest
from morningwatch.home import clock
from morningwatch.home.cron import Cron
from morningwatch.home.errors import UsageError, suggest
from morningwatch.home.files import read_state, write_state
from morningwatch.home.folder import Home
from morningwatch.specialists.table import sources_of


class Health(msgspec.Struct):
    last_success: clock.Stamp | None = None
    last_attempt: clock.Stamp | None = None
    problem: str | None = None
    """Why the last attempt fell short, with the remedy."""
    retry_at: clock.Stamp | None = None
    """The service asked not to be called before this."""
    credential: str | None = None
    """What is known about the credential's access."""
    notes: list[str] = []
    """Parts of the source that are not there to be watched."""
    found: int = 0
    """How many findings its polls have added, in all."""
    target: str = ""
    firings: dict[str, clock.Stamp] = {}
    """The next, under what it follows from. Loading the scheduler would be a quarter of an idle run."""


@dataclass(frozen=True)
class Job:
    home: Home
    agent: str
    product: str | None
    schedule: str
    target: str = ""
    """A digest of the setting that says what to watch. Having seen one repository says nothing of another."""

    @property
    def name(self) -> str:
        return f"{self.agent}.{self.product}" if self.product else self.agent

    @property
    def _health_path(self) -> Path:
        return self.home.state / "jobs" / f"{self.name}.json"

    def lock(self, *, wait: bool) -> AbstractContextManager[None]:
        return self.home.lock(self.name, wait=wait)

    def health(self) -> Health:
        health = read_state(self._health_path, Health)
        return health if health and health.target == self.target else Health()

    def save_health(self, health: Health) -> None:
        health.target = self.target
        health.firings = {self._basis(health): clock.stamp(self.due_at(health))}
        write_state(self._health_path, health)

    def due_at(self, health: Health) -> datetime:
        """The first firing after the last success, so that any length of sleep costs one run."""
        if health.last_success is None or clock.was_set_back_since(health.last_success):
            return clock.now()
        if firing := health.firings.get(self._basis(health)):
            return clock.instant(firing)
        return Cron(self.schedule).next_after(clock.instant(health.last_success), self.home.zone)

    def _basis(self, health: Health) -> str:
        # The offset tells two zones apart where the system gives them no name.
        offset = clock.now().astimezone(self.home.zone).utcoffset()
        return f"{self.schedule} {health.last_success} {self.home.zone} {offset}"

    def is_due(self) -> bool:
        health = self.health()
        if health.retry_at and (health.last_attempt or "") <= clock.stamp() < health.retry_at:
            return False
        return health.problem is not None or self.due_at(health) <= clock.now()


def watch_jobs(home: Home, source: str | None = None, product: str | None = None) -> list[Job]:
    """One job for each source of each product, or only those named."""
    sources, settings = sources_of(home), home.settings.sources
    if source is not None and source not in sources:
        raise UsageError(f"There is no source `{source}`. {suggest(source, sources)}")
    if product is not None:
        home.product(product)
    products = [name for name in home.settings.products if product in (None, name)]
    jobs = []
    for name, row in sources.items():
        if source not in (None, name):
            continue
        schedule = (settings.custom.get(name) or getattr(settings, name)).schedule or row.schedule
        polled = dict.fromkeys(row.polled_as(home, one) for one in products if row.watches(home, one))
        jobs += [Job(home, name, one, schedule, digest(row.watches(home, one))) for one in polled]
    return jobs


def retired_jobs(home: Home) -> set[tuple[str, str]]:
    """The sources and products that were once polled, and that the settings no longer name."""
    polled = (path.stem.partition(".")[::2] for path in (home.state / "jobs").glob("*.*.json"))
    current = {(job.agent, job.product) for job in watch_jobs(home)}
    # Reports that were read from a file stand for as long as their product does.
    return {
        (source, product)
        for source, product in polled
        if (source, product) not in current
        and (source != "feedback" or product not in home.settings.products)
    }
