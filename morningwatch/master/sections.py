"""Sorts the morning into a few decisions, a few anomalies, and counts of everything else."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from morningwatch.findings.record import level
from morningwatch.findings.store import Thread
from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.home.text import counted, one_line
from morningwatch.intake.drafts import Cause
from morningwatch.intake.mutes import hiding, standing_mutes
from morningwatch.intake.problems import Problem, rank
from morningwatch.intake.proposals import NEWS_FOR_DAYS
from morningwatch.intake.units.decisions import LIVE, UNDER_APPROVAL, History
from morningwatch.intake.units.ledger import Ledger, Unit
from morningwatch.master.advisories import advisories_of, overtaking, told_once
from morningwatch.master.briefing import Item, Tally
from morningwatch.master.fold import change_of, change_of_all, evidence_of
from morningwatch.master.payments import payments_together

_MOST_DECISIONS = 5
_MOST_ANOMALIES = 5
_ITEMS_IN_A_TALLY = 25

# In the order shown. Name: singular, plural.
_TALLIES = {
    "anomalies": ("more anomaly", "more anomalies"),
    "proposed": ("more proposed unit", "more proposed units"),
    "unproposed": ("lesser problem with no unit yet", "lesser problems with no unit yet"),
    "replies": ("report wants a reply", "reports want a reply"),
    "revenue": ("revenue figure", "revenue figures"),
    "new": ("other new item", "other new items"),
    "still open": ("item still open", "items still open"),
    "building": ("unit being built", "units being built"),
    "approved": ("approved unit", "approved units"),
    "snoozed": ("snoozed unit", "snoozed units"),
    "resolved": ("resolved", "resolved"),
    "news": ("piece of news", "pieces of news"),
    "lapsed": ("old problem has lapsed", "old problems have lapsed"),
    "muted": ("muted item", "muted items"),
}


class Sections(NamedTuple):
    decisions: list[Item]
    anomalies: list[Item]
    rest: list[Tally]


def units_to_tell(ledger: Ledger, problems: Sequence[Problem]) -> list[Unit]:
    """Most of an old home's units were withdrawn or rejected, and are read only if something names them."""
    units = {unit.id: unit for unit in ledger.units((*LIVE, "shipped"))}
    named = {problem.unit_id for problem in problems if not problem.has_lapsed}
    named.update(needed for unit in units.values() for needed in unit.depends_on)
    return [units.get(name) or ledger.unit(name) for name in ledger.ids() if name in units or name in named]


def arrange(
    home: Home,
    threads: Sequence[Thread],
    causes: Sequence[Cause],
    problems: Sequence[Problem],
    units: Sequence[Unit],
) -> Sections:
    piles: dict[str, list[Item]] = defaultdict(list)
    unplaced_units = {unit.id: unit for unit in units}
    mutes = standing_mutes(home)
    for problem in problems:
        unit = unplaced_units.pop(problem.unit_id, None)
        item = _problem_item(problem, unit)
        state: str = unit.state if unit else "unproposed"
        if problem.has_lapsed:
            state = "lapsed"
        is_muted = hiding(mutes, [cause.finding for cause in problem.causes], problem.severity)
        piles["muted" if is_muted and state in ("proposed", "unproposed") else state].append(item)
        # An approval must not hide that a fault has since become serious, or that an emergency goes on.
        if unit and unit.state in UNDER_APPROVAL and _has_grave_news(problem, unit):
            piles["overtaking"].append(msgspec.structs.replace(item, unit=None))
        piles["overtaking"] += (_subject_item(cause.thread, cause) for cause in overtaking(problem, unit))
    for unit in unplaced_units.values():
        piles[unit.state].append(unit_item(unit))
    piles["proposed"] = _with_seats_for_grave_news(told_once(piles["proposed"]))
    decisions, waiting = piles["proposed"][:_MOST_DECISIONS], piles["proposed"][_MOST_DECISIONS:]
    # A sixth emergency is still an emergency, and must not shrink to a count.
    piles["anomalies"] = [item for item in waiting if item.hotfix] + piles["overtaking"]
    piles["proposed"] = [item for item in waiting if not item.hotfix]

    in_a_problem = {cause.thread.key for problem in problems for cause in problem.causes}
    loose = [cause for cause in causes if cause.thread.key not in in_a_problem]
    for cause in sorted(
        loose, key=lambda cause: rank(home, cause.finding.product, cause.severity), reverse=True
    ):
        if pile := _pile_for(cause):
            is_muted = hiding(mutes, cause.thread.recent or [cause.finding], cause.severity)
            piles["muted" if is_muted else pile].append(_subject_item(cause.thread, cause))
    for thread in reversed(threads):
        if not thread.latest.holds_open:
            pile = "revenue" if thread.latest.kind == "revenue.mrr" else change_of(thread)
            piles["muted" if hiding(mutes, [thread.latest], "info") else pile].append(_subject_item(thread))
    piles.update({name: payments_together(piles[name], loose) for name in ("anomalies", "new")})

    piles.update({name: told_once(pile) for name, pile in piles.items()})
    anomalies, piles["anomalies"] = piles["anomalies"][:_MOST_ANOMALIES], piles["anomalies"][_MOST_ANOMALIES:]
    return Sections(decisions, anomalies, [tally_of(name, piles[name]) for name in _TALLIES if piles[name]])


def _with_seats_for_grave_news(ranked: list[Item]) -> list[Item]:
    """A long queue of lesser work must not hide it. A flood, such as a first scan, gets one seat only."""
    top, waiting = ranked[:_MOST_DECISIONS], ranked[_MOST_DECISIONS:]
    grave, lately = list(filter(_is_grave, waiting)), clock.ago(days=NEWS_FOR_DAYS)
    new = [item for item in grave if item.change != "still open"]
    # What found no seat on its own morning may have one when those before it are decided.
    claims = new or [item for item in grave if item.since > lately]
    if not 0 < len(new) < _MOST_DECISIONS:
        claims = claims[:1] if claims and not _is_grave(top[-1]) else []
    seated = set(map(id, top))
    for lesser, claim in zip((item for item in reversed(top) if not _is_grave(item)), claims, strict=False):
        seated ^= {id(lesser), id(claim)}
    return sorted(ranked, key=lambda item: id(item) not in seated)


def _is_grave(item: Item) -> bool:
    return level(item.severity) >= level("high")


def _has_grave_news(problem: Problem, unit: Unit) -> bool:
    approval = max(at for at, made in enumerate(unit.decisions) if made.action == "promote")
    weighed = History(unit.decisions[:approval]).causes
    then = max((level(ref.severity) for ref in weighed), default=0)
    known = {ref.key for ref in weighed}

    def is_grave(cause: Cause) -> bool:
        is_another_emergency = cause.severity == "critical" and cause.thread.key not in known
        return level(cause.severity) > max(then, level("medium")) or (
            is_another_emergency and not cause.thread.earlier
        )

    # Advisories are told one by one.
    return any(
        cause.thread.recent and cause.finding.source != "advisories" and is_grave(cause)
        for cause in problem.causes
    )


def _pile_for(cause: Cause) -> str | None:
    is_fresh = change_of(cause.thread) != "still open"
    if cause.verdict and cause.verdict.verdict is None:
        return "anomalies" if is_fresh else "still open"
    if cause.verdict and is_fresh:
        return "replies"
    if cause.verdict:
        # Nothing ever closes a row from a file, so a question there is told once and not carried for ever.
        return None if cause.finding.source == "feedback" else "still open"
    if not is_fresh:
        return None if cause.finding.is_one_off else "still open"
    return "anomalies" if level(cause.severity) >= level("medium") else "new"


def tally_of(name: str, items: Sequence[Item]) -> Tally:
    oldest = clock.age(min(item.since for item in items), clock.stamp())
    count = sum(1 + len(item.also) for item in items)
    return Tally(name, counted(count, *_TALLIES[name]), count, oldest, list(items[:_ITEMS_IN_A_TALLY]))


def _problem_item(problem: Problem, unit: Unit | None) -> Item:
    return Item(
        title=one_line(unit.title if unit else problem.draft.title),
        product=problem.product,
        change=change_of_all([cause.thread for cause in problem.causes]),
        severity=problem.severity,
        since=min(cause.began for cause in problem.causes),
        why=_sentences([problem.draft.why, unit.reason if unit else None]),
        unit=unit.id if unit else None,
        hotfix=problem.severity == "critical",
        acceptance=unit.acceptance if unit else [],
        card=unit.card if unit else None,
        evidence=evidence_of([cause.finding for cause in problem.causes]),
        evidence_count=len(problem.causes),
        timeline=problem.draft.timeline,
        advisories=advisories_of(cause.finding for cause in problem.causes),
    )


def unit_item(unit: Unit) -> Item:
    """For a unit with no open cause: one written by hand, or approved before its cause went."""
    has_lost_cause = any(made.causes for made in unit.decisions)
    return Item(
        title=one_line(unit.title),
        product=unit.product,
        change="still open",
        severity="low",
        since=unit.decisions[0].at if unit.decisions else clock.stamp(),
        why=_sentences(["its cause has gone" if has_lost_cause else "written by hand", unit.reason]),
        unit=unit.id,
        acceptance=unit.acceptance,
        card=unit.card,
    )


def _subject_item(thread: Thread, cause: Cause | None = None) -> Item:
    told = thread.findings if cause else thread.recent
    lead = thread.latest
    if cause and lead.is_one_off:
        told = thread.recent or told
        lead = max(reversed(told), key=lambda finding: level(finding.severity))
    verdict = cause.verdict if cause else None
    if verdict and verdict.verdict:
        cited = verdict.contradicted_by
        why = f"{verdict.verdict.replace('_', ' ')}: {verdict.reason.rstrip('.')}"
        why += f". The docs say otherwise, in {cited.file}: {cited.quote}" if cited else ""
    elif verdict:
        why = (
            f"left for you to judge, with `morningwatch correct {verdict.finding} VERDICT`: {verdict.reason}"
        )
    elif cause and not lead.is_one_off and lead.source != "stripe":
        times = f", seen {len(told)} times" if len(told) > 1 else ""
        why = f"rated {cause.severity} by {cause.finding.source}{times}"
    else:
        why = ""
    return Item(
        title=one_line(lead.title),
        product=thread.latest.product,
        change=change_of(thread),
        severity=cause.severity if cause else "info",
        since=told[0].happened,
        why=_sentences([why]),
        reply=verdict.reply if verdict else None,
        evidence=evidence_of(told[::-1]),
        evidence_count=len(told),
        advisories=advisories_of([thread.latest]),
    )


def _sentences(phrases: Iterable[str | None]) -> str:
    lines = (one_line(phrase or "", 400) for phrase in phrases)
    return " ".join(f"{line[0].upper()}{line[1:].rstrip('.')}." for line in lines if line)
