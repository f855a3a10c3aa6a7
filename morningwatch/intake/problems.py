"""Gathers open subjects into problems, and ranks the problems across all products."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from morningwatch.findings.record import Severity, level
from morningwatch.findings.store import SubjectKey, Thread
from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.intake.aftermath import has_come_back, shipped_likes, shipping_of
from morningwatch.intake.drafts import INDIVISIBLE, Cause, Draft, Drafter, drafter_for, unit_id_for
from morningwatch.intake.incidents.joining import join_incidents
from morningwatch.intake.triage.memory import remembering
from morningwatch.intake.triage.verdicts import Verdict
from morningwatch.intake.units.decisions import History, has_woken
from morningwatch.intake.units.ledger import Ledger

_POINTS: dict[Severity, int] = {"info": 1, "low": 10, "medium": 30, "high": 100, "critical": 300}
_NEWS_COUNTS_FOR = 1.5
LAPSES_AFTER_DAYS = 30
_NEVER_LAPSING = 100
_REMEMBERED_FOR_DAYS = 90


@dataclass
class Problem:
    unit_id: str
    causes: list[Cause]
    incident: Draft | None = None
    """Its wording, if it spans sources."""
    regression_of: str | None = None
    has_lapsed: bool = False

    @property
    def product(self) -> str:
        return self.causes[0].finding.product

    @property
    def severity(self) -> Severity:
        least: Severity = "high" if self.incident else "info"
        return max([least, *(cause.severity for cause in self.causes)], key=level)

    @cached_property
    def draft(self) -> Draft:
        drafter = drafter_for(self.causes[0].finding)
        return self.incident or drafter.draft([c for c in self.causes if drafter_for(c.finding) is drafter])


def rank(home: Home, product: str, severity: Severity, weight: float = 1) -> tuple[bool, float]:
    """Higher comes first. Nothing outranks what is critical, whatever the weights."""
    settings = home.settings.products.get(product)
    return severity == "critical", _POINTS[severity] * weight * (settings.weight if settings else 1)


def causes_of(threads: Iterable[Thread], verdicts: Mapping[SubjectKey, Verdict]) -> list[Cause]:
    by_finding = {verdict.finding: verdict for verdict in verdicts.values()}
    causes = []
    for thread in threads:
        if thread.latest.holds_open:
            verdict = verdicts.get(thread.key) if thread.latest.is_report else None
            causes.append(Cause(thread, verdict, _kind(verdict, by_finding) if verdict else None))
    return causes


def _kind(verdict: Verdict, by_finding: Mapping[str, Verdict]) -> str | None:
    followed = {verdict.finding}
    while verdict.verdict == "duplicate":
        original = by_finding.get(verdict.original or "")
        if original is None or original.finding in followed:
            return "fix"  # What it repeats was never judged, and a fault must not be filed away.
        followed.add(original.finding)
        verdict = original
    return verdict.verdict


def gather(ledger: Ledger, causes: Sequence[Cause]) -> list[Problem]:
    """Most important first. A subject stays with the unit that it joined, so a split is never undone."""
    unit_of = _units_by_subject(ledger, causes)
    known: dict[tuple[str, Drafter], dict[str, list[Cause]]] = defaultdict(lambda: defaultdict(list))
    fresh: dict[tuple[str, Drafter], list[Cause]] = defaultdict(list)
    for cause in _remembered(ledger, causes, unit_of):
        drafter = drafter_for(cause.finding)
        family, unit_id = (cause.finding.product, drafter), unit_of.get(cause.thread.key)
        if cause.verdict and cause.verdict.duplicate_of in ledger.histories:
            unit_id = unit_id or cause.verdict.duplicate_of
        # A fault that has eased is not gone, but a report that is no longer judged to be work is.
        if unit_id and (cause.verdict is None or drafter.is_work(cause)):
            known[family][unit_id].append(cause)
        elif drafter.is_work(cause):
            fresh[family].append(cause)
    for (_, drafter), groups in known.items():
        if all(members[0].finding.source in INDIVISIBLE for members in groups.values()):
            _rejoin(groups, [unit_id for unit_id in reversed(ledger.histories) if unit_id in groups], drafter)
    with remembering(ledger.home):
        for family, newcomers in fresh.items():
            groups = known[family]
            ids = dict(enumerate(groups))
            for cause, number in zip(
                newcomers, family[1].group(list(groups.values()), newcomers), strict=True
            ):
                groups[ids.setdefault(number, unit_id_for(cause))].append(cause)
    units: dict[str, list[Cause]] = defaultdict(list)
    for groups in known.values():
        for unit_id, members in groups.items():
            units[unit_id] += members
    regressions = _reopen(ledger, units)
    incidents = join_incidents(ledger, units, causes)
    problems = [
        Problem(unit_id, members, incidents.get(unit_id), regressions.get(unit_id))
        for unit_id, members in units.items()
    ]
    problems.sort(key=lambda problem: _rank_of(ledger, problem), reverse=True)
    _mark_lapses(ledger, problems)
    return problems


def _remembered(ledger: Ledger, causes: Sequence[Cause], unit_of: Mapping[SubjectKey, str]) -> list[Cause]:
    """Without the reports that lapsed long ago, which would otherwise be grouped again every morning."""
    long_ago = clock.ago(days=_REMEMBERED_FOR_DAYS)

    def is_dormant(cause: Cause) -> bool:
        is_old = (
            cause.verdict and not cause.thread.recent and max(cause.verdict.at, cause.finding.at) < long_ago
        )
        if not is_old or cause.severity == "critical":
            return False
        history = ledger.histories.get(unit_of.get(cause.thread.key, ""))
        return history is None or _is_withdrawn(history)

    awake = {unit_of.get(cause.thread.key) or cause.thread.key for cause in causes if not is_dormant(cause)}
    return [cause for cause in causes if (unit_of.get(cause.thread.key) or cause.thread.key) in awake]


def _mark_lapses(ledger: Ledger, ranked: Sequence[Problem]) -> None:
    """More may arrive each day than a person decides, and nothing closes a help desk's row."""
    lately = clock.ago(days=LAPSES_AFTER_DAYS)

    def is_queued(problem: Problem) -> bool:
        made = ledger.histories.get(problem.unit_id, History()).in_force
        if made and made.action == "snooze":
            return (made.until or "") < lately[:10]
        return made is None or made.action in ("propose", "withdraw")

    for problem in list(filter(is_queued, ranked))[_NEVER_LAPSING:]:
        has_news = any(cause.thread.recent or cause.finding.at > lately for cause in problem.causes)
        problem.has_lapsed = not has_news and level(problem.severity) < level("high")


def _reopen(ledger: Ledger, units: dict[str, list[Cause]]) -> dict[str, str]:
    """Moves what has come back from a shipped unit to a new one. Returns each regression's first unit."""
    regressions = shipped_likes(
        ledger, {key: members for key, members in units.items() if key not in ledger.histories}
    )
    for unit_id in [key for key in units if shipping_of(ledger.histories.get(key))]:
        history, members = ledger.histories[unit_id], units.pop(unit_id)
        known = {ref.subject for ref in history.causes}
        # A new advisory for the same package is new work, and no failure of the old fix.
        others = [c for c in members if c.finding.source in INDIVISIBLE and c.finding.subject not in known]
        back = [c for c in members if c not in others and has_come_back(c, history)]
        if moving := back + others:
            units[new_id := unit_id_for(moving[0], unit_id)] += moving
            regressions |= {new_id: unit_id} if back else {}
        if staying := [cause for cause in members if cause not in moving]:
            units[unit_id] = staying
    return regressions


def _rejoin(groups: dict[str, list[Cause]], newest_first: list[str], drafter: Drafter) -> None:
    """An old advisory that comes back must not revive its unit beside the package's present one."""
    keepers: dict[int, str] = {}
    numbers = drafter.group([], [groups[unit_id][0] for unit_id in newest_first])
    for unit_id, number in zip(newest_first, numbers, strict=True):
        if (keeper := keepers.setdefault(number, unit_id)) != unit_id:
            groups[keeper] += groups.pop(unit_id)


def _units_by_subject(ledger: Ledger, causes: Sequence[Cause]) -> dict[SubjectKey, str]:
    faults = {cause.thread.key: cause.thread.first.id for cause in causes if cause.verdict is None}
    unit_of = {}
    # A unit that an incident took in was withdrawn, and so yields to it.
    for unit_id, history in sorted(ledger.histories.items(), key=lambda pair: not _is_withdrawn(pair[1])):
        spans_sources = len({ref.source for ref in history.causes}) > 1
        for ref in history.causes:
            # Next month's failed deploy is no part of this month's incident.
            if not spans_sources or faults.get(ref.key, ref.opened) == ref.opened:
                unit_of[ref.key] = unit_id
    return unit_of


def _is_withdrawn(history: History) -> bool:
    return history.in_force is not None and history.in_force.action == "withdraw"


def _rank_of(ledger: Ledger, problem: Problem) -> tuple[bool, float]:
    home, made = ledger.home, ledger.histories.get(problem.unit_id, History()).in_force
    # Without this, each day's arrivals would outrank what the operator asked to see again.
    is_back = made is not None and made.action == "snooze" and has_woken(made, home.today())
    has_news = is_back or any(cause.thread.recent for cause in problem.causes)
    weight = problem.draft.weight * (_NEWS_COUNTS_FOR if has_news else 1)
    return rank(home, problem.product, problem.severity, weight)
