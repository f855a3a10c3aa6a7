"""One poll of one repository. Each part has its own cursor, so one that fails loses nothing."""

from copy import deepcopy

import msgspec
from msgspec import field

from morningwatch.specialists.github import checks, deployments, issues, pulls, releases
from morningwatch.specialists.github.client import GitHubClient, PageTags
from morningwatch.specialists.github.rows import Repository
from morningwatch.specialists.protocol import Watch
from morningwatch.specialists.replies import Absent


class Cursor(msgspec.Struct):
    setting: str
    """The name in the settings, which a rename leaves behind."""
    repository: Repository
    tags: PageTags
    issue_state: issues.Cursor = field(default_factory=issues.Cursor)
    pull_state: pulls.Cursor = field(default_factory=pulls.Cursor)
    check_state: checks.Cursor = field(default_factory=checks.Cursor)
    release_state: releases.Cursor = field(default_factory=releases.Cursor)
    deployment_state: deployments.Cursor = field(default_factory=deployments.Cursor)


_PARTS = {
    "issue_state": issues,
    "pull_state": pulls,
    "check_state": checks,
    "release_state": releases,
    "deployment_state": deployments,
}


def observe(watch: Watch) -> None:
    with GitHubClient(watch) as github:
        cursor = _find_repository(watch, github)
        for name, part in _PARTS.items():
            with watch.part():
                state = deepcopy(getattr(cursor, name))
                try:
                    findings = part.observe(watch, github, cursor.repository, state)
                except Absent:
                    # Actions or releases may be switched off, but they do not vanish by chance.
                    if part is issues or state.started:
                        raise
                    what = name.replace("_state", "s").replace("checks", "Actions runs")
                    watch.notes.append(f"GitHub shows no {what} for {cursor.repository.full_name}.")
                    continue
                state.started = True
                if findings or state != getattr(cursor, name):
                    setattr(cursor, name, state)
                    watch.commit(findings, cursor)
        # Last, so that its requests and its failures never hold up the news.
        if cursor.issue_state.started and cursor.issue_state.comparison.is_due():
            watch.commit(issues.reconcile(watch, github, cursor.repository, cursor.issue_state), cursor)


def _find_repository(watch: Watch, github: GitHubClient) -> Cursor:
    setting = watch.home.product(watch.product).github or ""
    cursor = watch.cursor(Cursor)
    same_setting = cursor if cursor and cursor.setting == setting else None
    tags = dict(same_setting.tags) if same_setting else {}
    path = same_setting.repository.path if same_setting else f"/repos/{setting}"
    repository = next(github.pages(path, {}, Repository, tags))
    if repository is None:
        assert cursor, "only a known page can be unchanged"
        return cursor
    if cursor is None or cursor.repository.id != repository.id:
        cursor = Cursor(setting, repository, tags)
        news = [
            watch.drop(subject, last)
            for subject, last in watch.open_subjects.items()
            if last.data.get("repository", repository.id) != repository.id
        ]
    else:
        old_name, new_name = cursor.repository.full_name, repository.full_name
        cursor = msgspec.structs.replace(cursor, setting=setting, repository=repository, tags=tags)
        title = f"{old_name} is now {new_name}. Update the product's `github` setting."
        renamed = watch.finding("repository.renamed", repository.subject(), [old_name, new_name], title)
        news = [renamed] if new_name.lower() not in (old_name.lower(), setting.lower()) else []
    watch.commit(news, cursor)
    return cursor
