"""`history.ndjson`: old reports that teach triage but are not news, and so are not findings."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, get_args

import msgspec

from morningwatch.findings.forgotten import without_forgotten
from morningwatch.findings.record import Finding
from morningwatch.home.folder import Home
from morningwatch.home.journal import Journal, Record

VerdictName = Literal["fix", "improvement", "user_error", "duplicate", "needs_info"]
VERDICT_NAMES: tuple[VerdictName, ...] = get_args(VerdictName)

_LABEL_WORDS: dict[VerdictName, str] = {
    "duplicate": "duplicate|dupe?",
    "fix": "fix|bug|defect|regression|crash|bug report|confirmed bug",
    "improvement": "improvement|feature|enhancement|feature request|new feature|suggestion|idea",
    "user_error": "user error|question|support|how to|not a bug|works as intended",
    "needs_info": "needs? (more )?info(rmation)?|(more )?info needed|needs repro(duction)?",
}
# Projects dress their labels up: `type: bug`, `kind/feature`, `🐛 Bug`, `C-enhancement`.
_LABEL_PATTERNS = {
    verdict: re.compile(rf"((type|kind|category|issue|status|resolution|[a-z]) )?({words})")
    for verdict, words in _LABEL_WORDS.items()
}


class _Named(Record):
    """Each poll that brings a label asks which ids are known, and needs no more of a line."""

    id: str | int | None = None
    source: str = ""
    product: str = ""
    subject: str | int | None = None


def verdict_of_labels(labels: Iterable[str]) -> VerdictName | None:
    """What a report's labels say it is, unless they say nothing or disagree."""
    return _verdict_of(tuple(labels))


@lru_cache(maxsize=1000)
def _verdict_of(labels: tuple[str, ...]) -> VerdictName | None:
    plain = [" ".join(re.findall("[a-z]+", label.lower())) for label in labels]
    said = [verdict for verdict, pattern in _LABEL_PATTERNS.items() if any(map(pattern.fullmatch, plain))]
    return said[0] if len(said) == 1 or "duplicate" in said else None


def read_history(home: Home) -> list[Finding]:
    return history_journal(home).records()


def add_history(home: Home, reports: Sequence[Finding]) -> list[Finding]:
    """Appends and returns those that are not their subject's newest, so a label can be changed back."""
    if not reports:
        return []
    journal = history_journal(home)
    with journal.lock():
        reports = without_forgotten(home, reports)
        stored = home.journal("history", msgspec.json.Decoder(_Named).decode).records()
        standing = {(line.source, line.product, line.subject): line.id for line in stored}
        newest = {(report.source, report.product, report.subject): report for report in reports}
        fresh = [report for key, report in newest.items() if standing.get(key) != report.id]
        journal.write(fresh)
    return fresh


def history_journal(home: Home) -> Journal[Finding]:
    """Only we write it, so its lines are whole and masked already."""
    return home.journal("history", msgspec.json.Decoder(Finding).decode)
