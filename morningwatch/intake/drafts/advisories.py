"""Units for security advisories: one for each package, however many advisories it has."""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from morningwatch.home.text import counted, markdown_block, markdown_text, one_line
from morningwatch.intake.drafts import Cause, Draft, group_by
from morningwatch.specialists.advisories.exposures import Exposure, current_upgrades
from morningwatch.specialists.advisories.upgrades import Upgrade
from morningwatch.specialists.advisories.wording import brought_by, some, upgrade_in_words

# By the rank's tier. An upgrade for a grave flaw that nobody is known to use weighs about as much as one
# report of a fault, so that a first scan does not push the customers off the page.
_TIER_WEIGHTS = (10, 1, 0.4, 0.001)
# Too small to outweigh a tenth of a point of risk.
_DISCOUNT_IF_TRANSITIVE = 0.001
_DISCOUNT_IF_DEVELOPMENT = 0.0003
# What a package manager also rewrites when it upgrades a direct dependency.
_CHANGES_TOO = {
    **dict.fromkeys(("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"), "package.json"),
    "npm-shrinkwrap.json": "package.json",
    "go.mod": "go.sum",
}


def is_work(cause: Cause) -> bool:
    return Exposure.of_finding(cause.finding) is not None


def group(groups: Sequence[Sequence[Cause]], causes: Sequence[Cause]) -> list[int]:
    return group_by(_package, groups, causes)


def _package(cause: Cause) -> str:
    return f"{cause.finding.data.get('ecosystem')} {cause.finding.data.get('package')}"


def draft(causes: Sequence[Cause]) -> Draft:
    ranked = [(exposure, cause) for cause in causes if (exposure := Exposure.of_finding(cause.finding))]
    if not ranked:  # Another program has appended to these subjects.
        from morningwatch.intake.drafts import faults

        return faults.draft(causes)
    ranked.sort(key=lambda pair: (pair[0].worst_rank, pair[0].id))
    exposures = [exposure for exposure, _ in ranked]
    worst, upgrades = exposures[0], current_upgrades(exposures)
    lockfiles = sorted({place.lockfile for exposure in exposures for place in exposure.places})
    paths = (f"./{path}" if path.startswith("-") else path for path in lockfiles)
    # Where an upgrade clears only some advisories, the criterion must still be one that it can meet.
    plans = upgrades.values()
    is_partial = any(plan.to for plan in plans) and any(plan.remaining for plan in plans)
    options = ["--fixable"] if is_partial else []
    command = shlex.join(["morningwatch", "scan", *options, f"--package={worst.package}", *paths])
    tier, minus_risk, indirectness, development = worst.worst_rank
    discount = indirectness * _DISCOUNT_IF_TRANSITIVE + development * _DISCOUNT_IF_DEVELOPMENT
    return Draft(
        title=one_line(_title(worst, upgrades), 120),
        acceptance=[f"`{command}` exits 0", "The product's own checks still pass"],
        task="\n\n".join(
            [
                *_steps(exposures, upgrades),
                f"To check, run this in the product's folder:\n\n{markdown_block(command)}",
            ]
        ),
        evidence=[cause.finding for _, cause in ranked],
        why=_why(exposures, [exposure for exposure, cause in ranked if not cause.thread.earlier]),
        weight=_TIER_WEIGHTS[tier] * (-minus_risk / 10 - discount + (1 if tier < 2 else 0)),
        files=_files(lockfiles, exposures),
    )


def _files(lockfiles: list[str], exposures: list[Exposure]) -> list[str]:
    included = sorted(path for one in exposures for place in one.places for path in place.held_in)
    paths = [path for lockfile in lockfiles for path in _with_manifest(lockfile)] + included
    # A build may change nothing outside the product's folder.
    return [path for path in dict.fromkeys(paths) if not path.startswith(("../", "/"))]


def _with_manifest(lockfile: str) -> list[str]:
    path = PurePosixPath(lockfile)
    manifest = _CHANGES_TOO.get(path.name)
    return [lockfile, str(path.with_name(manifest))] if manifest else [lockfile]


def _title(worst: Exposure, upgrades: dict[str, Upgrade]) -> str:
    targets = list(dict.fromkeys(upgrade.to for upgrade in upgrades.values() if upgrade.to))
    if targets:
        major = " (major)" if any(upgrade.crosses_major for upgrade in upgrades.values()) else ""
        return f"Upgrade {worst.package} from {some(list(upgrades), 3)} to {some(targets, 3)}{major}"
    if worst.malicious:
        return f"Remove the malicious package {worst.package}"
    return f"Replace {worst.package} {some(list(upgrades), 3)}, or accept the risk: no fix is known"


def _steps(exposures: list[Exposure], upgrades: dict[str, Upgrade]) -> list[str]:
    worst = exposures[0]
    places = sorted(
        {place for one in exposures for place in one.places}, key=lambda p: (p.lockfile, p.version)
    )
    lines = []
    for place in places:
        use = f" ({words})" if (words := brought_by(place.role, most=10)) else ""
        use += f", pinned in {some(place.held_in, 5)}" if place.held_in else ""
        plan = upgrade_in_words(upgrades[place.version], worst.malicious)
        lines.append(f"- In {markdown_text(f'{place.lockfile}, {place.version}{use}: {plan}.', 1000)}")
    count = counted(len(exposures), "advisory", "advisories")
    steps = [f"Clear {count} in {markdown_text(f'{worst.package} ({worst.ecosystem})')}.", "\n".join(lines)]
    if any(upgrade.to for upgrade in upgrades.values()):
        steps.append(
            "The version named is the lowest that will do. Let the package manager write the lockfile, and "
            "where another dependency holds the old version, upgrade that one."
        )
    if not worst.malicious and any(upgrade.remaining for upgrade in upgrades.values()):
        steps.append(
            "What has no fix is cleared only by replacing the package. Accepting the risk instead is the "
            "operator's decision, made by an entry in osv-scanner.toml."
        )
    return steps


def _why(exposures: list[Exposure], new: list[Exposure]) -> str:
    """Leads with the gravest advisory that is new, since the operator has seen the others."""
    lead, *others = new or exposures
    why = f"{lead.name} ({lead.danger}): {one_line(lead.summary, 120).rstrip('.')}"
    why += f"; also {some([one.name for one in others], 2)}" if others else ""
    if new and (older := len(exposures) - len(new)):
        why += f"; {counted(older, 'older advisory', 'older advisories')} still open"
    return why
