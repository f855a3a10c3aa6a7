"""A report as a file gives it, and the names that help desks and spreadsheets use for its parts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from morningwatch.home.errors import UsageError

_LONGEST_REPORT = 1_000_000

# In order of preference, where a file has more than one.
_COLUMN_NAMES = {
    "title": "title, subject, summary, headline, ticket subject, ticket name, issue title, review title",
    "body": (
        "body, description, message, text, feedback, content, details, comment, comments, review, "
        "review text, ticket description, message body, body text, first message, conversation, question, "
        "issue, problem, request, note, notes, response, answer, reason, preview"
    ),
    "id": (
        "id, issue key, ticket id, ticket number, ticket no, conversation id, case number, case id, "
        "review id, feedback id, response id, issue id, number, ticket, ref, reference, key"
    ),
    "created": (
        "created, created at, created on, created time, created date, date created, create date, date, "
        "date time, timestamp, submitted, submitted at, submitted on, received, received at, "
        "requested, opened, opened at, date opened, sent, sent at, review submit date and time, time"
    ),
    "label": "label",
    "sender": (
        "email, email address, requester email, customer email, contact email, user email, reporter email, "
        "from, sender, requester, reporter, customer, contact, user, author"
    ),
    "url": "url, link, ticket url, conversation url, review link, permalink",
}
_COLUMNS = {
    name.replace(" ", ""): (part, rank)
    for part, names in _COLUMN_NAMES.items()
    for rank, name in enumerate(names.split(", "))
}
TEXT_COLUMNS = "title, subject, body, description or message"


@dataclass
class Row:
    line: int
    title: str = ""
    body: str = ""
    id: str = ""
    created: str = ""
    label: str = ""
    url: str = ""
    sender: str = ""
    """Any text that holds the reporter's address. Only a hash of the address is kept."""

    def __post_init__(self) -> None:
        if len(self.title) + len(self.body) > _LONGEST_REPORT:
            raise UsageError(
                f"the report on line {self.line} is over the limit of {_LONGEST_REPORT:,} characters. "
                "Shorten it."
            )
        # So that a file which was saved again, by a spreadsheet or on a Mac, holds the same reports.
        self.title, self.body = (
            normalize("NFC", text).replace("\xa0", " ") for text in (self.title, self.body)
        )
        self.id = re.sub(r"^(\d+)\.0$", r"\1", self.id)


def parts_of(names: Iterable[str]) -> dict[str, list[str]]:
    """For each part of a report, the columns that may hold it. Case, spaces and `(UTC)` do not matter."""
    parts: dict[str, list[str]] = {}
    for (part, _), name in sorted(
        (_COLUMNS[key], name) for name in names if (key := _plain(name)) in _COLUMNS
    ):
        parts.setdefault(part, []).append(name)
    return parts


def row_from(line: int, cells: Mapping[str, str], parts: Mapping[str, Sequence[str]]) -> Row:
    def first_filled(names: Sequence[str]) -> str:
        return next(filter(None, (cells.get(name, "").strip() for name in names)), "")

    return Row(line, **{part: first_filled(names) for part, names in parts.items()})


def _plain(name: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", name[:100].lower())
