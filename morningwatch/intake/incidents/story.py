"""An incident in words: its timeline, what it cost, a guess at its cause, and its one proposal."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo

from morningwatch.findings.record import Finding, level
from morningwatch.home import clock
from morningwatch.home.text import counted, markdown_text, one_line
from morningwatch.intake.drafts import Cause, Draft, Moment
from morningwatch.intake.incidents.detection import Incident
from morningwatch.intake.incidents.signs import Role, commit_of, is_merge, role_of
from morningwatch.specialists.stripe.money import totals

_MOST_MOMENTS = 12
_WEIGHT = 3
# In the order in which one of them names the incident.
_ROLES: tuple[Role, ...] = ("error", "outage", "failed deploy", "report", "failed check", "payment")
_CRITERIA: dict[Role, str] = {
    "error": "A test reproduces the error: failing before the change, passing after",
    "outage": "The check that reported the outage passes",
    "failed deploy": "The production build succeeds",
    "report": "Doing what the reports describe no longer goes wrong",
    "failed check": "CI passes on the default branch, with no check skipped or loosened",
    "payment": "A payment can be completed",
}


def tell(incident: Incident, zone: tzinfo) -> Draft:
    by_role: dict[Role | None, list[Cause]] = defaultdict(list)
    for cause in incident.causes:
        by_role[role_of(cause)].append(cause)
    roles = [role for role in _ROLES if by_role[role]]
    # Of payments, a unit gets only the count and the total.
    told = [cause for cause in incident.causes if cause.finding.source != "stripe"]
    told.sort(key=lambda cause: (cause not in by_role[roles[0]] if roles else False, -level(cause.severity)))
    timeline = _timeline(incident.changes, told, by_role["payment"], zone)
    toll, guess = _toll(by_role), _guess(incident.changes)
    lead = told[0].finding if told else None
    name = str(lead.data.get("error") or lead.title) if lead else "payments are failing"
    blueprint = [
        "These began together. Find their common cause, and mend or revert it.",
        markdown_text(f"{toll} {guess}", 800),
        "## Timeline",
        "\n".join(f"- {moment.time}: {markdown_text(moment.text)}" for moment in timeline),
    ]
    return Draft(
        title=one_line(f"Incident: {name}", 120),
        acceptance=[_CRITERIA[role] for role in roles] or [_CRITERIA["error"]],
        task="\n\n".join(blueprint),
        evidence=[*(cause.finding for cause in told), *incident.changes],
        why=f"{toll} {guess}",
        weight=_WEIGHT,
        timeline=timeline,
    )


def _timeline(
    changes: Sequence[Finding], told: Sequence[Cause], payments: Sequence[Cause], zone: tzinfo
) -> list[Moment]:
    events = [(change.happened, change.title, [change.id]) for change in changes]
    for cause in told[:_MOST_MOMENTS]:
        first, latest = cause.thread.first, cause.finding
        text = f"Reported: {latest.title}" if latest.is_report else latest.title
        events.append((first.happened, text, [latest.id]))
    if payments:
        events.append(
            (payments[0].thread.first.happened, payments_in_words(payments), [c.finding.id for c in payments])
        )
    moments, last_day = [], None
    for at, text, findings in sorted(events, key=lambda event: event[0]):
        local = clock.instant(at).astimezone(zone)
        day = "" if local.date() == last_day else f" on {local.day} {local:%B}"
        moments.append(Moment(at, f"{local:%H:%M}{day}", one_line(text), findings))
        last_day = local.date()
    return moments


def payments_in_words(causes: Sequence[Cause]) -> str:
    each = [cause.finding for cause in causes if cause.finding.kind != "payments.failing"]
    if not each:
        return "Far more payments failed than usual"
    amounts = [
        (amount, currency)
        for finding in each
        if isinstance(amount := finding.data.get("amount"), int)
        and isinstance(currency := finding.data.get("currency"), str)
        and len(currency) == 3
    ]
    worth = f", worth {'' if len(amounts) == len(each) else 'at least '}{totals(amounts)}" if amounts else ""
    return counted(len(each), "failed payment") + worth


def _toll(by_role: dict[Role | None, list[Cause]]) -> str:
    # One user may meet several errors, so the counts cannot be added.
    counts = (
        c.finding.data.get(key) for c in by_role["error"] for key in ("users", "userCount", "user_count")
    )
    users = max((count for count in counts if isinstance(count, int)), default=0)
    parts = []
    if users:
        parts.append(f"{'at least ' if len(by_role['error']) > 1 else ''}{counted(users, 'user')} affected")
    parts += (counted(len(by_role[role]), role) for role in _ROLES[:-1] if by_role[role])
    parts += [payments_in_words(by_role["payment"])] if by_role["payment"] else []
    said = "; ".join(parts)
    return f"{said[:1].upper()}{said[1:]}." if said else ""


def _guess(changes: Sequence[Finding]) -> str:
    if not changes:
        return "No merge or deploy came just before, so there is no guess at the cause."
    change = changes[0]
    commit = f" ({sha[:7]})" if (sha := commit_of(change)) else ""
    number = change.data.get("number")
    if isinstance(number, int):
        name = f"pull request #{number}"
    else:
        name = "the merge" if is_merge(change) else "the deploy"
    return f"The cause is a guess, from what came just before: {name}{commit}."
