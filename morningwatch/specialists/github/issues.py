"""New, edited, reopened, closed and vanished issues."""

from datetime import timedelta
from itertools import islice

import msgspec

from morningwatch.findings.history import verdict_of_labels
from morningwatch.findings.record import Finding, digest
from morningwatch.findings.urgency import urgent_reason
from morningwatch.home import clock
from morningwatch.home.text import counted
from morningwatch.specialists.github import vanished
from morningwatch.specialists.github.client import PAGE_SIZE, GitHubClient, PageTags
from morningwatch.specialists.github.rows import Issue, Repository
from morningwatch.specialists.protocol import Watch

_FEW_THAT_MATTER = 8
_MOST_URGENT = 50
_RECENT = timedelta(days=7)
# GitHub's replicas can show an update a little late.
_OVERLAP = timedelta(minutes=5)
# With no token GitHub allows 60 requests an hour, and a baseline that cannot finish would never start.
_BASELINE_PAGES = {True: 200, False: 20}
_HISTORY_BODY = 4_000


class Known(msgspec.Struct, array_like=True):
    text: str
    """A digest of the title, the body and whether they are urgent."""
    is_open: bool
    state_reason: str | None
    closed_at: clock.Stamp | None
    label: str | None
    changes: int = 0


class Cursor(msgspec.Struct):
    started: bool = False
    newest_update: clock.Stamp = ""
    tags: PageTags = {}
    known: dict[int, Known] = {}
    unread_up_to: int = 0
    """Where the baseline was cut short, an unknown issue up to this number is old, not new."""
    comparison: vanished.Cursor = msgspec.field(default_factory=vanished.Cursor)


def observe(watch: Watch, github: GitHubClient, repository: Repository, cursor: Cursor) -> list[Finding]:
    reader = _Reader(watch, github, repository, cursor)
    before = cursor.newest_update
    findings = reader.changes() if cursor.started else reader.baseline()
    if cursor.newest_update != before:
        # `since` has moved, and with it the URL. Asking now gets the ETag that makes the next poll free.
        findings += reader.changes()
    watch.commit([], history=reader.history)
    return findings


def reconcile(watch: Watch, github: GitHubClient, repository: Repository, cursor: Cursor) -> list[Finding]:
    """Resolves the issues that have vanished, and reopens any that was only hidden for a time."""
    reader = _Reader(watch, github, repository, cursor)
    findings = reader.vanished_and_returned()
    watch.commit([], history=reader.history)
    return findings


class _Reader:
    def __init__(self, watch: Watch, github: GitHubClient, repository: Repository, cursor: Cursor) -> None:
        self.watch, self.github, self.repository, self.cursor = watch, github, repository, cursor
        self.history: list[Finding] = []

    def baseline(self) -> list[Finding]:
        most_pages = _BASELINE_PAGES[self.github.has_token]
        issues, pages = self._fetch(most_pages)
        self.cursor.comparison.put_off()
        if pages == most_pages:
            self.cursor.unread_up_to = max((issue.number for issue in issues), default=0)
        for issue in issues:
            self._remember(issue, 0)
            self._keep_as_history(issue)
        recently = clock.stamp(clock.now() - _RECENT)
        still_open = [issue for issue in issues if issue.is_open]
        still_open.sort(key=lambda issue: _weight(issue, recently), reverse=True)
        most = min(_MOST_URGENT, max(_FEW_THAT_MATTER, sum(map(_is_urgent, still_open))))
        findings = [
            self._first_sight(issue, recently)
            for issue in sorted(still_open[:most], key=lambda issue: issue.number)
            if self._subject(issue) not in self.watch.open_subjects
        ]
        # If the cursor was lost, issues may have closed unseen since the last poll.
        findings += [
            self._closed(issue)
            for issue in issues
            if not issue.is_open and self._subject(issue) in self.watch.open_subjects
        ]
        scope = "the most recently updated " if self.cursor.unread_up_to else ""
        count = self.watch.finding(
            "repository.baseline",
            self.repository.subject("issues"),
            0,
            f"First look at {self.repository.full_name}: {scope}{counted(len(issues), 'issue')}, "
            f"{len(still_open):,} open",
            url=self.repository.html_url,
            data={"issues": len(issues), "open": len(still_open)},
        )
        return [count, *findings]

    def _first_sight(self, issue: Issue, recently: clock.Stamp) -> Finding:
        if issue.state_reason == "reopened":  # Its opening may be on record already, and resolved.
            return self._report("issue.reopened", issue, issue.updated_at)
        return self._report("issue.opened" if issue.created_at >= recently else "issue.standing", issue, 0)

    def changes(self) -> list[Finding]:
        return [finding for issue in self._fetch()[0] for finding in self._changes_of(issue)]

    def vanished_and_returned(self) -> list[Finding]:
        known, prefix = self.cursor.known, self.repository.subject("issues", "")
        held_open = {
            int(number): last
            for subject, last in self.watch.open_subjects.items()
            if subject.startswith(prefix) and (number := subject.removeprefix(prefix)).isdecimal()
        }
        expected = [number for number in held_open if number not in known or known[number].is_open]
        fates, listed = vanished.compare(self.github, self.repository, self.cursor.comparison, expected)
        returned = [
            one for one in listed if (was := known.get(one.number)) and was.state_reason in vanished.FATES
        ]
        return [
            *(self._vanished(number, fate, held_open[number]) for number, fate in fates.items()),
            *(finding for issue in returned for finding in self._changes_of(issue)),
        ]

    def _vanished(self, number: int, fate: str, last: Finding) -> Finding:
        was = self.cursor.known.setdefault(number, Known("", False, None, None, None))
        was.is_open, was.state_reason = False, fate
        return self.watch.finding(
            "issue.closed",
            last.subject,
            last.id,
            f"Issue #{number} {vanished.FATES[fate]}: {last.title}",
            url=last.url,
            data={"number": number, "reason": fate},
        )

    def _fetch(self, most_pages: int | None = None) -> tuple[list[Issue], int]:
        # Newest first: a row that is updated during paging then repeats another, where it would hide one.
        query = {"state": "all", "sort": "updated", "direction": "desc", "per_page": PAGE_SIZE}
        if self.cursor.newest_update:
            query["since"] = clock.stamp(clock.instant(self.cursor.newest_update) - _OVERLAP)
        path = f"{self.repository.path}/issues"
        pages = list(islice(self.github.pages(path, query, list[Issue], self.cursor.tags), most_pages))
        rows = sorted((row for page in pages for row in page or []), key=lambda row: row.updated_at)
        if rows:
            self.cursor.newest_update = max(self.cursor.newest_update, rows[-1].updated_at)
        newest_of_each = {row.number: row for row in rows if row.pull_request is None}
        return sorted(newest_of_each.values(), key=lambda issue: issue.number), len(pages)

    def _changes_of(self, issue: Issue) -> list[Finding]:
        was = self.cursor.known.get(issue.number)
        now = self._remember(issue, was.changes if was else 0)
        is_old = was is None and issue.number <= self.cursor.unread_up_to
        if is_old or (now.label and now.label != (was and was.label)):
            self._keep_as_history(issue)
        if is_old:
            return []
        if was is None:
            opened = self._report("issue.opened", issue, 0)
            return [opened] if issue.is_open else [opened, self._closed(issue)]
        if not issue.is_open:
            return [self._closed(issue)] if was.is_open or was.closed_at != now.closed_at else []
        # `state_reason` gives away an issue that was closed and reopened between two polls.
        is_reopened = not was.is_open or (now.state_reason == "reopened" and was.state_reason != "reopened")
        if not is_reopened and was.text == now.text:
            return []
        now.changes += 1
        return [
            self._report("issue.reopened" if is_reopened else "issue.edited", issue, [now.changes, now.text])
        ]

    def _remember(self, issue: Issue, changes: int) -> Known:
        text = digest(issue.title, issue.body or "", _is_urgent(issue))
        label = verdict_of_labels(issue.label_names)
        known = Known(text, issue.is_open, issue.state_reason, issue.closed_at, label, changes)
        self.cursor.known[issue.number] = known
        return known

    def _keep_as_history(self, issue: Issue) -> None:
        report = self._report("issue.history", issue, verdict_of_labels(issue.label_names))
        report.body = report.body[:_HISTORY_BODY]
        self.history.append(report)

    def _report(self, kind: str, issue: Issue, event: object) -> Finding:
        return self.watch.finding(
            kind,
            self._subject(issue),
            event,
            issue.title.strip() or f"Issue {issue.number}",
            severity="high" if _is_urgent(issue) else "low",
            body=issue.body or "",
            url=issue.html_url,
            data={
                "number": issue.number,
                "repository": self.repository.id,
                "created": issue.created_at,
                "author": issue.author,
                "labels": issue.label_names,
                "interest": _interest(issue),
                "reason": issue.state_reason,
            },
        )

    def _closed(self, issue: Issue) -> Finding:
        return self.watch.finding(
            "issue.closed",
            self._subject(issue),
            [issue.closed_at, self.cursor.known[issue.number].changes],
            f"Issue #{issue.number} closed: {issue.title}",
            url=issue.html_url,
            data={"number": issue.number, "reason": issue.state_reason, "created": issue.closed_at},
        )

    def _subject(self, issue: Issue) -> str:
        return self.repository.subject("issues", issue.number)


def _is_urgent(issue: Issue) -> bool:
    return issue.is_open and urgent_reason(issue.title, issue.body or "", issue.label_names) is not None


def _interest(issue: Issue) -> int:
    return issue.comments + (issue.reactions.total_count if issue.reactions else 0)


def _weight(issue: Issue, recently: clock.Stamp) -> tuple[bool, bool, bool, int, int]:
    is_bug = verdict_of_labels(issue.label_names) == "fix"
    return _is_urgent(issue), issue.created_at >= recently, is_bug, _interest(issue), issue.number
