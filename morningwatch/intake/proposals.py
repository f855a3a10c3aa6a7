"""Keeps the ledger in step with the open problems: proposes, revises, brings back and withdraws."""

from collections.abc import Sequence
from datetime import timedelta

from morningwatch.audit.trail import Trail
from morningwatch.findings.record import level
from morningwatch.findings.store import Findings, Mark
from morningwatch.home import clock
from morningwatch.home.errors import UsageError
from morningwatch.home.files import replace_file
from morningwatch.home.folder import Home
from morningwatch.intake.drafts import Cause, unit_id_for
from morningwatch.intake.problems import LAPSES_AFTER_DAYS, Problem, causes_of
from morningwatch.intake.triage.verdicts import standing_verdicts
from morningwatch.intake.units.decisions import RESTING_ON_APPROVAL, Action, CauseRef, decision
from morningwatch.intake.units.files import FrontMatter, revision_of, unit_text
from morningwatch.intake.units.gate import operator_name
from morningwatch.intake.units.ledger import MASTER, Ledger, Unit

MOST_WAITING = 200
"""Problems that rank below this many undecided ones are counted, and get a unit when they rise."""
NEWS_FOR_DAYS = 7
_EVIDENCE_IN_FILE = 30
_DAYS_TO_MEND_AN_EMERGENCY = 7
_WORSE = "it has become more serious"
_AGAIN = "it has happened again"
_LAPSED = "It lapsed, with no news for a month and a full queue ahead of it."


def update_proposals(ledger: Ledger, problems: Sequence[Problem], trail: Trail) -> None:
    waiting = grave_waiting = 0
    for problem in problems:
        history = ledger.histories.get(problem.unit_id)
        # The briefing keeps a seat for grave news however it ranks, and only a unit can take that.
        is_grave = _is_grave_news(problem)
        if problem.has_lapsed:
            if history and _is_undecided(ledger, problem.unit_id):
                _withdraw(ledger, problem.unit_id, _LAPSED, trail)
        elif history or waiting < MOST_WAITING or (is_grave and grave_waiting < MOST_WAITING // 4):
            _update(ledger, problem, trail, MASTER)
            standing = ledger.histories[problem.unit_id].in_force
            if standing and standing.action == "propose":
                waiting, grave_waiting = waiting + 1, grave_waiting + is_grave
    still_open = {problem.unit_id for problem in problems}
    for unit_id, history in list(ledger.histories.items()):
        if unit_id in still_open or not history.is_drafted:
            continue
        if _is_undecided(ledger, unit_id):
            _withdraw(ledger, unit_id, "Its cause has gone.", trail)
        elif _is_left_to_the_operator(ledger, unit_id, LAPSES_AFTER_DAYS):
            _withdraw(ledger, unit_id, "Its cause has gone, and it was not built within a month.", trail)


def _is_grave_news(problem: Problem) -> bool:
    return level(problem.severity) >= level("high") and any(
        cause.thread.recent or cause.finding.at > clock.ago(days=NEWS_FOR_DAYS) for cause in problem.causes
    )


def _is_left_to_the_operator(ledger: Ledger, unit_id: str, for_days: int) -> bool:
    """Only the yard ships a unit, so one that was exported or done by hand stays approved."""
    history = ledger.histories[unit_id]
    made = history.in_force
    is_old = made and made.action == "promote" and made.at < clock.ago(days=for_days)
    if not (is_old and history.causes) or history.last("start"):
        return False
    product = ledger.home.settings.products.get(history.causes[0].product)
    return not (product and product.build)


def _withdraw(ledger: Ledger, unit_id: str, reason: str, trail: Trail) -> None:
    ledger.record([decision(unit_id, "withdraw", MASTER, reason=reason)])
    trail.record("decision", action="withdraw", unit=unit_id)


def _is_undecided(ledger: Ledger, unit_id: str) -> bool:
    standing = ledger.histories[unit_id].in_force
    if standing and standing.action in RESTING_ON_APPROVAL:
        return ledger.path_of(unit_id).exists() and ledger.unit(unit_id).state == "proposed"
    return standing is None or standing.action in ("propose", "snooze")


def _update(
    ledger: Ledger, problem: Problem, trail: Trail, by: str, *, leaving: Sequence[Cause] = ()
) -> None:
    history, path = ledger.histories[problem.unit_id], ledger.path_of(problem.unit_id)
    left = {cause.thread.key for cause in leaving}
    causes, change = _merged([ref for ref in history.causes if ref.key not in left], problem)
    action, reason = _next_action(ledger, problem, change)
    is_settled = (made := history.in_force) and made.action not in ("propose", "snooze")
    if is_settled and action == "revise" and causes == history.causes and path.exists():
        return  # Most of an old home's units, whose files need not be read.
    # Only the master's own text is rewritten, and only while nobody has approved or rejected it.
    is_open_to_change = action == "propose" or _is_undecided(ledger, problem.unit_id)
    on_disk = ledger.revision_on_disk(problem.unit_id)
    text = _text(problem) if is_open_to_change or on_disk is None else ""
    rewrite = on_disk is None or (
        is_open_to_change and on_disk != revision_of(text) and history.was_drafted_as(on_disk)
    )
    is_recorded = causes == history.causes and (not rewrite or history.was_drafted_as(revision_of(text)))
    if action == "propose" or not is_recorded:
        revision = revision_of(text) if rewrite else None
        made = decision(
            problem.unit_id,
            action,
            by,
            reason=reason,
            revision=revision,
            causes=causes,
            regression_of=problem.regression_of,
        )
        ledger.record([made])
        trail.record("decision", sync=False, action=action, unit=problem.unit_id, reason=reason)
    # The file comes second: after a crash in between, the next run finds it missing and writes it.
    if rewrite:
        replace_file(path, text.encode())


def _next_action(ledger: Ledger, problem: Problem, change: str | None) -> tuple[Action, str | None]:
    standing, first = ledger.histories[problem.unit_id].in_force, problem.regression_of
    match standing and standing.action:
        case None:
            return "propose", first and f"A regression: {first} shipped a fix for this, and it has come back."
        case "withdraw" if standing and standing.reason == _LAPSED:
            return "propose", "It had lapsed, and now has news or a place."
        case "withdraw":
            return "propose", "Its cause has come back."
        case "promote" | "wait" | "block" if change == _AGAIN:
            return "propose", "You approved this for an earlier occasion, but it has happened again."
        case "promote" if change and _has_outlasted_its_fix(ledger, problem):
            return "propose", "You approved this emergency over a week ago, and it has been reported again."
        case "reject" if standing and change:
            return "propose", f"You rejected this ({standing.reason}), but {change}."
        case "snooze" if change in (_WORSE, _AGAIN):
            return "propose", f"You snoozed this, but {change}."
    return "revise", None


def _has_outlasted_its_fix(ledger: Ledger, problem: Problem) -> bool:
    history = ledger.histories[problem.unit_id]
    known, approved = {ref.key for ref in history.causes}, history.standing[-1].at
    mended = clock.stamp(clock.instant(approved) + timedelta(days=_DAYS_TO_MEND_AN_EMERGENCY))
    return _is_left_to_the_operator(ledger, problem.unit_id, _DAYS_TO_MEND_AN_EMERGENCY) and any(
        cause.verdict and cause.verdict.hotfix and cause.finding.happened > mended
        for cause in problem.causes
        if cause.thread.key not in known
    )


def _merged(before: Sequence[CauseRef], problem: Problem) -> tuple[list[CauseRef], str | None]:
    """The unit's causes brought up to date, and how the evidence changed. More of the same is no change."""
    refs = {ref.key: ref for ref in before}
    change = None
    for cause in problem.causes:
        old, severity = refs.get(cause.thread.key), cause.severity
        if old is None:
            change = change or "there is new evidence"
        elif old.opened != cause.thread.first.id:
            change = _AGAIN
        elif cause.verdict is None:
            severity = max(severity, old.severity, key=level)  # So that easing and returning is not news.
        refs[cause.thread.key] = CauseRef(
            *cause.thread.key, cause.thread.first.id, severity, cause.finding.id
        )
    # An incident outranks its parts, which is no change unless one has just joined.
    gravest = problem.severity if change else max((cause.severity for cause in problem.causes), key=level)
    if change != _AGAIN and before and level(gravest) > max(level(ref.severity) for ref in before):
        change = _WORSE
    return list(refs.values()), change


def _text(problem: Problem) -> str:
    draft = problem.draft
    front = FrontMatter(
        title=draft.title or "Untitled",
        product=problem.product,
        files=draft.files,
        acceptance=draft.acceptance,
        evidence=[cause.finding.id for cause in problem.causes[:_EVIDENCE_IN_FILE]],
    )
    return unit_text(front, draft.blueprint)


def split(home: Home, unit_id: str, chosen: Sequence[str]) -> list[Unit]:
    """Moves the chosen reports, by finding id or ref, to one new unit; with none, gives each its own."""
    threads, _ = Findings(home).threads(Mark())
    open_causes = {cause.thread.key: cause for cause in causes_of(threads, standing_verdicts(home))}
    with Ledger.editing(home) as ledger:
        unit = ledger.find(unit_id)
        refs = ledger.histories[unit.id].causes
        causes = [open_causes[ref.key] for ref in refs if ref.key in open_causes]
        parts = [_chosen(causes, chosen, unit.id)] if chosen else [[cause] for cause in causes[1:]]
        leaving = [cause for part in parts for cause in part]
        staying = [cause for cause in causes if cause not in leaving]
        if not leaving or not staying:
            raise UsageError(
                f"That would leave nothing to split: {unit.id} must keep one open report and lose one."
            )
        trail, by = Trail(home, "operator", product=unit.product), operator_name()
        # The old unit lets go first, so a crash cannot leave one report in two units.
        _update(ledger, Problem(unit.id, staying), trail, by, leaving=leaving)
        made = [Problem(unit_id_for(part[0], unit.id, len(unit.decisions)), part) for part in parts]
        for problem in made:
            _update(ledger, problem, trail, by)
        return [ledger.unit(made_id) for made_id in (unit.id, *(problem.unit_id for problem in made))]


def _chosen(causes: Sequence[Cause], names: Sequence[str], unit_id: str) -> list[Cause]:
    def is_called(cause: Cause, name: str) -> bool:
        return any(name.lstrip("#") in (finding.id, finding.ref) for finding in cause.thread.findings)

    for name in names:
        if not any(is_called(cause, name) for cause in causes):
            raise UsageError(
                f"`{name}` is no open report of {unit_id}. See `morningwatch units show {unit_id}`."
            )
    return [cause for cause in causes if any(is_called(cause, name) for name in names)]
