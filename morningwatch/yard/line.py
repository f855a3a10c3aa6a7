"""One build, from top to bottom: an order in, and a verified commit with its evidence out."""

from collections.abc import Iterator
from contextlib import suppress

from morningwatch.intake.units.builds import Attempt
from morningwatch.yard import engines
from morningwatch.yard.brief import brief
from morningwatch.yard.faults import REPAIRABLE, Fault
from morningwatch.yard.order import Workshop
from morningwatch.yard.pull_text import commit_message
from morningwatch.yard.review import review
from morningwatch.yard.route import reviewer_for, route
from morningwatch.yard.verify import check_for_secrets, prepare, verify


def build(shop: Workshop) -> None:
    """Fills `shop.record`. Raises the last Fault unless the change is verified and approved."""
    order, record = shop.order, shop.record
    record.route = route(shop.home, order)
    shop.trail.record("routed", engines=record.route.engines, reason=record.route.reason)
    for name in record.route.engines:
        engines.check(shop.home, name)
        reviewer_for(shop.home, name)
    with shop.stage("prepare"):
        prepare(shop)
    lessons = [order.lesson] if order.lesson else []
    lead = ""
    try:
        if _carry_over(shop) and order.judge_first:
            _judge(shop, record.attempts[-1].engine if record.attempts else record.route.engines[0])
            return
    except Fault as fault:
        lessons.append(_lesson(fault))
        lead = f"{fault} Then: " if fault.kind == "conflict" else ""
    for name, is_last in _rounds(shop, record.route.engines):
        attempt = Attempt(name, engines.model_of(shop.home, name, "builder"))
        try:
            _work(shop, attempt, lessons)
            _judge(shop, name)
            return
        except Fault as fault:
            attempt.fault = str(fault)
            shop.trail.record("fault", engine=name, kind=fault.kind, cause=str(fault))
            # With no stronger engine to turn to, a hang or a change that was seen before will only come
            # again.
            is_stuck = fault.kind == "timeout" or _is_going_round(shop, attempt)
            if is_last or (is_stuck and name == record.route.engines[-1]):
                raise Fault(fault.kind, f"{lead}{fault}", fault.evidence, fault.files) from None
            lessons.append(_lesson(fault))


def _rounds(shop: Workshop, ladder: list[str]) -> Iterator[tuple[str, bool]]:
    count = 1 if shop.order.exposures else shop.order.policy.rounds
    return ((ladder[min(number, len(ladder) - 1)], number == count - 1) for number in range(count))


def _lesson(fault: Fault) -> str:
    if fault.kind not in REPAIRABLE:
        raise fault
    return f"{fault}\n{fault.evidence}".strip()


def _is_going_round(shop: Workshop, attempt: Attempt) -> bool:
    first = len(shop.order.earlier.attempts) if shop.order.earlier else 0
    this_build = shop.record.attempts[first:-1]
    return any((other.engine, other.change) == (attempt.engine, attempt.change) for other in this_build)


def _carry_over(shop: Workshop) -> bool:
    """Puts the work of an earlier build on the present base."""
    earlier, shop.record.commit = shop.order.earlier, None
    if not (earlier and earlier.commit and shop.clone.has(earlier.commit)):
        return False
    _lay_out(shop, None)
    if not shop.worktree.apply(shop.clone.patch(earlier.commit)):
        raise Fault("conflict", "The earlier change conflicts with the default branch, so it starts afresh.")
    return _take_change(shop)


def _lay_out(shop: Workshop, commit: str | None) -> None:
    """The engine's worktree: the base, with only the planned files of any earlier work."""
    is_new = not shop.worktree.folder.exists()
    shop.worktree.reset(shop.order.base.commit)
    if is_new:
        shop.worktree.install_from(shop.bench)
    if commit:
        changed = shop.clone.changed_paths(commit)
        if planned := [path for path in changed if path in shop.order.planned]:
            shop.worktree.overlay(commit, planned)


def _work(shop: Workshop, attempt: Attempt, lessons: list[str]) -> None:
    record = shop.record
    earlier = None if shop.order.exposures else record.commit
    _lay_out(shop, earlier)
    text = "" if shop.order.exposures else brief(shop, lessons, has_earlier_work=earlier is not None)
    record.attempts.append(attempt)
    record.proof = None
    try:
        with shop.stage("engine"):
            engines.load(shop.home, attempt.engine).build(shop, attempt.engine, text)
    except Exception:
        # What was paid for is kept for the next round, or for when a limit has passed.
        with suppress(Fault):
            _take_change(shop)
        raise
    if not _take_change(shop):
        raise Fault("no change", f"{attempt.engine} made no change, whatever it said.")
    attempt.change = record.change


def _take_change(shop: Workshop) -> bool:
    order, record = shop.order, shop.record
    record.commit = record.change = record.digest = None
    approved_at = next(made.at for made in reversed(order.unit.decisions) if made.action == "promote")
    commit = shop.worktree.commit(order.base.commit, order.planned, commit_message(order), approved_at)
    if commit is None:
        return False
    check_for_secrets(shop, commit)
    shop.clone.keep(f"refs/morningwatch/work/{order.unit.id}", commit)
    record.commit, record.digest = commit, shop.clone.digest(commit)
    record.change = shop.clone.change_of(commit)
    return True


def _judge(shop: Workshop, builder: str) -> None:
    record = shop.record
    assert record.commit
    record.proof = None
    record.proof = verify(shop, record.commit)
    # The same change on a newer base needs verifying again, and not another review.
    if not (record.review and record.review.approve and record.review.change == record.change):
        record.review = review(shop, record.commit, record.proof, reviewer_for(shop.home, builder))
        record.review.change = record.change
    if not record.review.approve:
        concerns = record.review.concerns
        raise Fault(
            "review",
            f"The review by {record.review.by} did not approve: {' '.join(concerns)}",
            "\n".join(concerns),
        )
