"""Finds the open subjects of one product that belong together, by time, commit and wording."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from operator import attrgetter

from morningwatch.findings.record import Finding
from morningwatch.findings.store import SubjectKey
from morningwatch.home import clock
from morningwatch.intake.drafts import Cause
from morningwatch.intake.incidents import signs
from morningwatch.intake.incidents.signs import Role, role_of, share_a_commit, topics_of

# Machines notice at once, and people write in later.
_MACHINES_WITHIN = timedelta(hours=2)
_PEOPLE_WITHIN = timedelta(hours=12)
_PROMPTLY = timedelta(hours=4)
_SAME_COMMIT_WITHIN = timedelta(hours=24)
_WITHOUT_A_DEPLOY_FROM = timedelta(minutes=30)
_BURST = 3

_when, _began = attrgetter("happened"), attrgetter("began")


@dataclass
class Incident:
    causes: list[Cause]
    changes: list[Finding] = field(default_factory=list)
    """The merge and the deploy that came before it, where they are known."""


class Night:
    """`changes` are the product's merges and deploys."""

    def __init__(self, causes: Iterable[Cause], changes: Iterable[Finding]) -> None:
        changes = sorted(changes, key=_when)
        self._releases = list(filter(signs.is_release, changes))
        self._merges = list(filter(signs.is_merge, changes))
        self._by_role: dict[Role | None, list[Cause]] = defaultdict(list)
        for cause in sorted(causes, key=_began):
            self._by_role[role_of(cause)].append(cause)
        self._taken: set[SubjectKey] = set()

    def incidents(self) -> Iterator[Incident]:
        alarms = sorted([*self._by_role["error"], *self._by_role["outage"]], key=_began)
        after: dict[str, list[Cause]] = defaultdict(list)
        for alarm in alarms:
            if release := next(filter(None, map(self._release_before, alarm.thread.findings)), None):
                after[release.id].append(alarm)
        # A deploy that set off alarms has the first claim on what else went wrong.
        for release in sorted(self._releases, key=lambda release: release.id not in after):
            yield from self._kept(self._after_release(release, after.get(release.id, [])))
        for failure in self._by_role["failed deploy"]:
            yield from self._kept(self._around_failure(failure, alarms))
        for alarm in self._free(filter(signs.is_grave, alarms)):
            yield from self._kept(self._around_alarm(alarm, alarms))

    def changes_before(self, causes: Sequence[Cause]) -> list[Finding]:
        first = min(causes, key=_began).thread.first
        release = self._release_before(first)
        return [*self._merge_of(release), release] if release else []

    def _kept(self, incident: Incident | None) -> Iterator[Incident]:
        if incident:
            incident.causes.sort(key=_began)
            self._taken |= {cause.thread.key for cause in incident.causes}
            yield incident

    def _after_release(self, release: Finding, alarms: list[Cause]) -> Incident | None:
        start = release.happened
        if not (
            alarms
            or self._within(self._by_role["payment"], start, _MACHINES_WITHIN)
            or self._within(self._by_role["report"], start, _PEOPLE_WITHIN)
        ):
            return None
        changes = [*self._merge_of(release), release]
        changed = _topics(changes)
        core = [alarm for alarm in alarms if signs.is_grave(alarm) or changed & topics_of(alarm.finding)]
        # A lesser error is let in on time alone only where it is the one error that there is.
        core = core or (alarms if len(alarms) == 1 else [])
        topics = changed | _topics(cause.finding for cause in core)
        if core:
            core = [
                alarm
                for alarm in alarms
                if alarm is core[0] or signs.is_grave(alarm) or topics & topics_of(alarm.finding)
            ]
        causes = core + self._effects(start, core, topics)
        is_alarming = any(map(signs.is_grave, core)) or len(set(map(role_of, causes))) > 1
        is_about_the_change = len(causes) > 1 and all(changed & topics_of(cause.finding) for cause in causes)
        if not (is_alarming or is_about_the_change):
            return None
        return Incident(causes + self._checks_of(release), changes)

    def _around_failure(self, failure: Cause, alarms: Sequence[Cause]) -> Incident | None:
        """A deploy that failed served nobody, so time alone joins things to it only when much went wrong."""
        first, start = failure.thread.first, failure.began
        changes = self._merge_of(first)
        near = self._within(alarms, start, _MACHINES_WITHIN)
        topics = _topics([*changes, first])
        core = [a for a in near if share_a_commit(first, a.finding) or topics & topics_of(a.finding)]
        grave = [alarm for alarm in near if alarm in core or signs.is_grave(alarm)]
        effects = self._effects(start, grave, topics | _topics(cause.finding for cause in grave))
        others = grave + effects if len(set(map(role_of, grave + effects))) > 1 else core
        others += [check for finding in failure.thread.findings for check in self._checks_of(finding)]
        unique = {cause.thread.key: cause for cause in others}
        return Incident([failure, *unique.values()], changes) if others else None

    def _around_alarm(self, alarm: Cause, alarms: Sequence[Cause]) -> Incident | None:
        start, topics = alarm.began, topics_of(alarm.finding)
        effects = self._effects(_later(start, -_WITHOUT_A_DEPLOY_FROM), [alarm], topics)
        # Asked first, so that a flood of one kind of alarm is not compared pair by pair.
        others = self._by_role["outage" if role_of(alarm) == "error" else "error"]
        partners = self._within(others, start, _WITHOUT_A_DEPLOY_FROM)
        if not (effects or any(topics & topics_of(other.finding) for other in partners)):
            return None
        near = self._within(alarms, start, _WITHOUT_A_DEPLOY_FROM)
        core = [other for other in near if other is alarm or topics & topics_of(other.finding)]
        return Incident(core + effects) if len(set(map(role_of, core + effects))) > 1 else None

    def _effects(self, start: clock.Stamp, alarms: Sequence[Cause], topics: frozenset[str]) -> list[Cause]:
        """Cards are declined and bugs reported every day, so each needs more than its time to join."""
        payments = self._within(self._by_role["payment"], start, _MACHINES_WITHIN)
        is_burst = len(payments) >= _BURST or any(map(signs.is_grave, payments))
        if not ((is_burst and alarms) or (signs.PAYING in topics and (alarms or is_burst))):
            payments = []
        topics = topics | {signs.PAYING} if payments else topics
        prompt_until = _later(start, _PROMPTLY)
        reports = [
            report
            for report in self._within(self._by_role["report"], start, _PEOPLE_WITHIN)
            if _is_about(report.finding, topics, bool(alarms), report.began <= prompt_until)
        ]
        return payments + reports

    def _release_before(self, alarm: Finding) -> Finding | None:
        end = bisect_right(self._releases, alarm.happened, key=_when)
        start = bisect_left(self._releases, _later(alarm.happened, -_SAME_COMMIT_WITHIN), key=_when)
        earlier = self._releases[start:end][::-1]
        if named := next((release for release in earlier if share_a_commit(release, alarm)), None):
            return named
        is_soon = earlier and alarm.happened <= _later(earlier[0].happened, _MACHINES_WITHIN)
        return earlier[0] if is_soon and share_a_commit(earlier[0], alarm) is None else None

    def _merge_of(self, deploy: Finding) -> list[Finding]:
        start = bisect_left(self._merges, _later(deploy.happened, -_SAME_COMMIT_WITHIN), key=_when)
        earlier = self._merges[start : bisect_right(self._merges, deploy.happened, key=_when)]
        soon_before = _later(deploy.happened, -_MACHINES_WITHIN)
        unnamed = [m for m in earlier if m.happened >= soon_before and share_a_commit(m, deploy) is None]
        return ([merge for merge in earlier if share_a_commit(merge, deploy)] or unnamed)[-1:]

    def _checks_of(self, deploy: Finding) -> list[Cause]:
        return [
            c for c in self._free(self._by_role["failed check"]) if share_a_commit(c.thread.first, deploy)
        ]

    def _within(self, causes: Sequence[Cause], start: clock.Stamp, span: timedelta) -> list[Cause]:
        if (first := bisect_left(causes, start, key=_began)) == len(causes):
            return []
        last = bisect_right(causes, _later(start, span), key=_began)
        return list(self._free(causes[first:last]))

    def _free(self, causes: Iterable[Cause]) -> Iterator[Cause]:
        return (cause for cause in causes if cause.thread.key not in self._taken)


def _is_about(report: Finding, topics: frozenset[str], has_alarms: bool, is_prompt: bool) -> bool:
    """Two shared words will do. One will only in the title of a report that came promptly."""
    shared = topics & topics_of(report)
    is_hinted = bool(shared & signs.topics_in(report.title)) or (
        has_alarms and signs.tells_of_an_outage(report)
    )
    return len(shared) > 1 or (is_prompt and is_hinted)


def _topics(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(word for finding in findings for word in topics_of(finding))


def _later(at: clock.Stamp, span: timedelta) -> clock.Stamp:
    return clock.stamp(clock.instant(at) + span)
