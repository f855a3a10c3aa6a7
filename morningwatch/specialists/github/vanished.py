"""Finds the issues that were deleted or transferred, of which the list of changes says nothing."""

from collections.abc import Collection
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import msgspec

from morningwatch.home import clock
from morningwatch.specialists.github.client import PAGE_SIZE, GitHubClient, Gone, PageTags, Transferred
from morningwatch.specialists.github.rows import Issue, Repository
from morningwatch.specialists.protocol import SourceError

# Under a day, so that a laptop which wakes each morning compares each morning.
_EVERY = timedelta(hours=20)
# Of pages, and again of single issues. With no token GitHub allows 60 requests an hour.
_MOST_REQUESTS = {True: 10, False: 3}

FATES = {"deleted": "was deleted, or moved out of sight", "transferred": "was transferred"}


class Cursor(msgspec.Struct):
    due: clock.Stamp = ""
    tags: PageTags = {}
    pages: list[list[int]] = []
    """The numbers on each page of open issues, for when the page has not changed."""
    last_asked: int = 0

    def is_due(self) -> bool:
        return not clock.is_still_before(self.due, _EVERY)

    def put_off(self) -> None:
        self.due = clock.stamp(clock.now() + _EVERY)


class Comparison(NamedTuple):
    fates: dict[int, str]
    listed: list[Issue]
    """The open issues on the pages that have changed."""


def compare(
    github: GitHubClient, repository: Repository, cursor: Cursor, expected: Collection[int]
) -> Comparison:
    """A row can slip between two pages, so the list only raises a doubt. The issue's own reply settles it."""
    most = _MOST_REQUESTS[github.has_token]
    listed = _list_open(github, repository, cursor, most)
    # In rotation, since those beyond the last page are in doubt every time.
    doubtful = sorted(set(expected).difference(*cursor.pages), key=lambda n: (n <= cursor.last_asked, n))
    fates = {}
    for number in doubtful[:most]:
        cursor.last_asked = number
        if fate := _fate(github, f"{repository.path}/issues/{number}"):
            fates[number] = fate
    # A repository that has just been renamed or hidden answers for every issue as if that had gone.
    if fates and github.get(repository.path, Repository).full_name != repository.full_name:
        raise SourceError(f"{repository.full_name} was renamed while it was read. The next run tries again.")
    if not fates or len(doubtful) <= most:
        cursor.put_off()
    return Comparison(fates, listed)


def _list_open(github: GitHubClient, repository: Repository, cursor: Cursor, most: int) -> list[Issue]:
    query = {"state": "open", "per_page": PAGE_SIZE}
    pages = list(islice(github.pages(f"{repository.path}/issues", query, list[Issue], cursor.tags), most))
    cursor.pages = [
        cursor.pages[place] if page is None else [row.number for row in page]
        for place, page in enumerate(pages)
    ]
    return [row for page in pages for row in page or [] if row.pull_request is None]


def _fate(github: GitHubClient, path: str) -> str | None:
    try:
        github.issue(path)
    except Gone:
        return "deleted"
    except Transferred:
        return "transferred"
    return None
