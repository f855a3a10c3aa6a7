"""Turns a file of reports into findings, and its labelled rows into history."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import PurePath
from typing import BinaryIO

import msgspec

from morningwatch.findings.history import add_history, verdict_of_labels
from morningwatch.findings.record import Finding, digest, new_finding
from morningwatch.findings.urgency import urgent_reason
from morningwatch.home.errors import UsageError
from morningwatch.home.files import decode_text
from morningwatch.home.folder import Home
from morningwatch.home.masking import mask, people_in
from morningwatch.home.settings import DateOrder
from morningwatch.home.text import one_line
from morningwatch.specialists.feedback import letters, tables
from morningwatch.specialists.feedback.dates import read_dates
from morningwatch.specialists.feedback.rows import Row
from morningwatch.specialists.protocol import Watch

LARGEST_FILE = 50 * 1024 * 1024
MOST_ROWS = 100_000
# Each of these becomes an object in memory, far larger than its byte in the file.
_MOST_MARKS = {"lines, objects and lists": (b"\n\r{[", 1_500_000), "separators": (b",;\t|", 5_000_000)}

_TEXT_READERS: dict[str, Callable[[str], Iterable[Row]]] = {
    "jsonl": tables.read_json_lines,
    "csv": tables.read_csv,
    "md": letters.read_markdown,
    "txt": letters.read_text,
}
FORMATS = (*_TEXT_READERS, "eml")
# `forget` leaves a block in place of a report in prose.
_HAS_WORDS = re.compile(r"^[^█]+$|[^\W_]")
_OTHER_ENDINGS = {"ndjson": "jsonl", "json": "jsonl", "tsv": "csv", "markdown": "md"}
_NOT_TEXT = ("xlsx", "xls", "ods", "numbers", "docx", "doc", "pdf", "msg", "zip", "gz", "png", "jpg")


class Imported(msgspec.Struct):
    added: int
    history: int
    """Labelled rows, which teach triage and are not triaged."""
    already_there: int
    empty: int


def import_reports(
    watch: Watch, file: BinaryIO, name: str, *, form: str | None = None, dates: DateOrder | None = None
) -> Imported:
    """All of the file or, if any of it cannot be read, none."""
    _, rows, reports = read_rows(watch.home, watch.product, file, name, form=form, dates=dates)
    learnt = len(add_history(watch.home, [report for report in reports.values() if not report.is_report]))
    before = len(watch.added)
    watch.commit([report for report in reports.values() if report.is_report])
    added = len(watch.added) - before
    return Imported(added, learnt, len(reports) - added - learnt, len(rows) - len(reports))


def read_rows(
    home: Home,
    product: str,
    file: BinaryIO,
    name: str,
    *,
    form: str | None = None,
    dates: DateOrder | None = None,
) -> tuple[str, list[Row], dict[int, Finding]]:
    """The file's format, its rows, and by their places what those with any text become."""
    content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise UsageError(f"{name} is over the limit of {LARGEST_FILE:,} bytes. Split it into smaller files.")
    for what, (marks, most) in _MOST_MARKS.items():
        if sum(map(content.count, marks)) > most:
            raise UsageError(f"{name} is over the limit of {most:,} {what}. Split it into smaller files.")
    form = form or _format_of(name, content)
    text = "" if form == "eml" else decode_text(content, name)
    try:
        if "\0" in text[:4] or text.count("\0") > len(text) // 4:
            raise UsageError("this is not UTF-8 text. Save it again as UTF-8.")
        read = letters.read_email(content) if form == "eml" else _TEXT_READERS[form](text)
        if len(rows := list(islice(read, MOST_ROWS + 1))) > MOST_ROWS:
            raise UsageError(f"it is over the limit of {MOST_ROWS:,} reports. Split it into smaller files.")
        filled = {place: row for place, row in enumerate(rows) if _HAS_WORDS.search(row.title + row.body)}
        created = read_dates([*filled.values()], home.zone, dates or home.settings.sources.feedback.dates)
    except UsageError as error:
        raise UsageError(f"{name}: {error} Nothing from this file was added.") from None

    reports, seen = {}, Counter[str]()
    for (place, row), at in zip(filled.items(), created, strict=True):
        # Rows with no id are known by their words and day. Ten people may write the same line, so a repeat
        # within one file is another report.
        identity = digest(*f"{row.title} {row.body}".split(), at and at[:10])
        seen[identity] += 1
        reports[place] = _finding(product, row, at, row.id or digest(identity, seen[identity])[:10])
    return form, rows, reports


def _format_of(name: str, content: bytes) -> str:
    ending = PurePath(name).suffix.lower().lstrip(".")
    if ending in _NOT_TEXT:
        raise UsageError(f"{name} is not a text file. Save or export it as CSV, text or .eml, and add that.")
    if (form := _OTHER_ENDINGS.get(ending, ending)) in FORMATS and form != "txt":
        return form
    start = content[:200_000].decode("utf-8-sig", "replace").lstrip()
    if re.match(r'(\[\s*)?\{\s*"', start):
        return "jsonl"
    mail_headers = start.replace("\r", "").partition("\n\n")[0]
    if re.match(r"[\w-]+: ", start) and len(re.findall(r"(?im)^(from|subject|date|to): ", mail_headers)) > 1:
        return "eml"
    # A spreadsheet saved as text starts with its header; a letter that happens to say "Feedback" does not.
    header = tables.find_header(start)
    names = header.names if header else []
    if len(names) > 1 and names[1] and all(len(name.split()) < 4 for name in names):
        return "csv"
    return "txt" if ending == "txt" else "md"


def _finding(product: str, row: Row, created: str | None, ref: str) -> Finding:
    labels = [row.label] if row.label else []
    verdict = verdict_of_labels(labels)
    words = (row.title.split(), row.body.split())
    return new_finding(
        "feedback",
        product,
        "feedback.history" if verdict else "feedback.received",
        # Two exports may both number their rows from 1, so the id alone is not the report. Help desks let
        # a title be changed, and seldom the first message.
        f"report/{ref}/{digest(words[1] or words[0])[:6]}",
        digest(words, verdict),
        row.title or one_line(mask(row.body), 100),
        severity="high" if not verdict and urgent_reason(row.title, row.body, labels) else "low",
        body=row.body,
        url=row.url,
        data={
            "ref": ref,
            "created": created,
            "labels": labels,
            "untitled": not row.title,
            "people": people_in(f"{row.sender} {row.title} {row.body}"),
        },
    )
