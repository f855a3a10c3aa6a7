"""Makes one problem, with one unit, of the problems that are one incident."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from morningwatch.findings.record import Finding
from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.home import clock
from morningwatch.intake.drafts import Cause, Draft, drafter_for, unit_id_for
from morningwatch.intake.incidents.detection import Incident, Night
from morningwatch.intake.incidents.signs import role_of
from morningwatch.intake.incidents.story import tell
from morningwatch.intake.units.ledger import MASTER, Ledger

_ALARMS = ("error", "outage", "failed deploy")
_REPORTS_MATTER_FOR_DAYS = 14
# A day from a merge to its deploy, and another to the trouble.
_LONGEST_LEAD = timedelta(days=2)


def join_incidents(
    ledger: Ledger, units: dict[str, list[Cause]], causes: Sequence[Cause]
) -> dict[str, Draft]:
    """Regroups `units`, the causes by unit id, and words those that are incidents."""
    unit_of = {cause.thread.key: unit_id for unit_id, members in units.items() for cause in members}
    by_product: dict[str, list[Cause]] = defaultdict(list)
    for cause in causes:
        by_product[cause.finding.product].append(cause)
    changes_of: dict[str, list[Finding]] = defaultdict(list)
    for change in Findings(ledger.home).merges_and_deploys(_horizon(causes)):
        changes_of[change.product].append(change)
    nights = {product: Night(members, changes_of[product]) for product, members in by_product.items()}

    incidents: dict[str, Incident] = {}
    for incident in (incident for night in nights.values() for incident in night.incidents()):
        if unit_id := _absorb(ledger, incident, units, unit_of):
            incidents.setdefault(unit_id, incident)

    drafts = {}
    for unit_id, members in list(units.items()):
        known = incidents.get(unit_id)
        # Its error may be resolved while its reports are open. Failed payments alone are not work.
        if not members or (not known and all(cause.finding.source == "stripe" for cause in members)):
            del units[unit_id]
        elif known or len({drafter_for(cause.finding) for cause in members}) > 1:
            members.sort(key=lambda cause: (cause.finding.source == "stripe", cause.began))
            changes = known.changes if known else nights[members[0].finding.product].changes_before(members)
            drafts[unit_id] = tell(Incident(members, changes), ledger.home.zone)
    return drafts


def _horizon(causes: Sequence[Cause]) -> clock.Stamp:
    """How far back a deploy can matter. Old reports alone start no incident, and some stay open for years."""
    lately = clock.ago(days=_REPORTS_MATTER_FOR_DAYS)
    starts = (
        cause.began
        for cause in causes
        if cause.thread.recent or cause.finding.at > lately or role_of(cause) in _ALARMS
    )
    return clock.stamp(clock.instant(min(starts, default=lately)) - _LONGEST_LEAD)


def _absorb(
    ledger: Ledger, incident: Incident, units: dict[str, list[Cause]], unit_of: dict[SubjectKey, str]
) -> str | None:
    """Moves the incident's causes into one unit: the first that any of them had, so that its id lasts."""
    start = min(
        finding.happened for finding in [*incident.changes, *(c.thread.first for c in incident.causes)]
    )

    def is_older_trouble(unit_id: str) -> bool:
        """More reports of a known bug are no part of tonight."""
        members = units[unit_id]
        return all(c.verdict for c in members) and any(c.began < start for c in members)

    touched = dict.fromkeys(unit_of[c.thread.key] for c in incident.causes if c.thread.key in unit_of)
    candidates = [unit_id for unit_id in touched if not is_older_trouble(unit_id)]
    recorded = [unit_id for unit_id in ledger.histories if unit_id in candidates]
    # What a person has decided on, or split off, stays as they left it.
    settled = [unit_id for unit_id in recorded if not _is_the_masters(ledger, unit_id)]
    hosts = [u for u in recorded if u not in settled or _is_decided_fault(ledger, u, units[u])]
    hosts.sort(key=lambda unit_id: unit_id not in settled)
    free = [unit_id for unit_id in candidates if unit_id not in settled]
    host = next(iter(hosts + free), unit_id_for(incident.causes[0]))
    members = [cause for unit_id in dict.fromkeys([host, *free]) for cause in units.get(unit_id, [])]
    members += (cause for cause in incident.causes if cause.thread.key not in unit_of)
    if len(members) < min(2, len(incident.causes)):
        return None
    for unit_id in free:
        units[unit_id] = []
    units[host] = members
    unit_of |= dict.fromkeys((cause.thread.key for cause in members), host)
    return host


def _is_the_masters(ledger: Ledger, unit_id: str) -> bool:
    standing = ledger.histories[unit_id].in_force
    return standing is None or (standing.by == MASTER and standing.action in ("propose", "withdraw"))


def _is_decided_fault(ledger: Ledger, unit_id: str, members: Sequence[Cause]) -> bool:
    """An incident that was approved or rejected still gathers what joins it later."""
    standing = ledger.histories[unit_id].in_force
    return standing is not None and standing.action != "propose" and any(c.verdict is None for c in members)
