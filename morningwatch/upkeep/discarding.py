"""Builds that may hold a person's words. A commit cannot be edited and stay the one that was verified."""

from collections.abc import Collection
from email import message_from_string, policy
from pathlib import Path

import msgspec

from morningwatch.intake.units.decisions import RESTING_ON_APPROVAL, Action, decision
from morningwatch.intake.units.ledger import Ledger
from morningwatch.repos.git import git
from morningwatch.repos.origins import clear_stale_locks
from morningwatch.upkeep.scrubber import Scrubber

_PLACES = ("heads/morningwatch", "morningwatch/work")
_REASON = "Its change was discarded, since it may have held words that were forgotten."


def builds_to_discard(ledger: Ledger, their_units: Collection[str], names: Scrubber) -> list[str]:
    """Any that names them, and all that were made for their reports, since code may quote a single word."""
    return [
        unit_id
        for unit_id, history in ledger.histories.items()
        if history.last("start")
        and (unit_id in their_units or names.is_named_in(_own_text(_patch(ledger, unit_id))))
    ]


def what_is_out(ledger: Ledger, unit_id: str) -> str | None:
    """Where the change has gone beyond the home, and what to do there."""
    history, branch = ledger.histories[unit_id], f"morningwatch/{unit_id}"
    build = history.newest("build")
    advice = []
    if history.last("publish"):
        advice.append(f"Its branch was pushed: run `git push origin --delete {branch}`.")
    if build and build.pull_request:
        advice.append(
            f"Edit and close {build.pull_request.url}, and ask GitHub Support to purge its commits."
        )
    if history.last("ship"):
        advice.append(
            "It was merged: if it quotes them, rewrite the repository's history, then delete the home's "
            "yard and cache/clones folders."
        )
    elif history.last("verified"):
        advice.append(f"If you fetched it, run `git branch -D {branch}` in your checkout.")
    return " ".join([f"The change for {unit_id} may live on.", *advice]) if advice else None


def discard(ledger: Ledger, unit_ids: Collection[str], by: str) -> list[Path]:
    """What was changed or deleted. The patches go last, so that after a crash they are found again."""
    for unit_id in unit_ids:
        history = ledger.histories[unit_id]
        if (build := history.newest("build")) and build.commit:
            is_approved = history.in_force and history.in_force.action in RESTING_ON_APPROVAL
            action: Action = "propose" if is_approved else "revise"
            emptied = msgspec.structs.replace(build, commit=None, digest=None)
            ledger.record([decision(unit_id, action, by, reason=_REASON, build=emptied)])
    refs = {f"refs/{place}/{one}" for one in unit_ids for place in _PLACES}
    # Every clone, since a unit's product may have been edited after it was built.
    clones = sorted(path.parent for path in ledger.home.root.glob("yard/*.git/HEAD")) if refs else []
    changed = [clone for clone in clones if _drop_commits(clone, refs)]
    for unit_id in unit_ids:
        for path in filter(Path.exists, (_patch(ledger, unit_id, "bundle"), _patch(ledger, unit_id))):
            path.unlink()
            changed.append(path)
    return changed


def _drop_commits(clone: Path, refs: set[str]) -> bool:
    clear_stale_locks(clone)
    held = refs.intersection(git(clone, "for-each-ref", "--format=%(refname)").decode().splitlines())
    git(clone, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in held).encode())
    # Even with no ref: a refused attempt leaves objects too, and so does a `forget` that was killed here.
    git(clone, "gc", "--quiet", "--prune=now")
    return bool(held)


def _patch(ledger: Ledger, unit_id: str, ending: str = "patch") -> Path:
    return ledger.home.root / "patches" / f"{unit_id}.{ending}"


def _own_text(patch: Path) -> str:
    """The message and the added lines. The other lines are the repository's."""
    if not patch.is_file():
        return ""
    message, _, diff = patch.read_bytes().decode(errors="replace").partition("\n---\n")
    subject = message_from_string(message, policy=policy.default).get("Subject", "")
    return "\n".join([subject, *(line for line in diff.split("\n") if line.startswith("+"))])
