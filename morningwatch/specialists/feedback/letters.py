"""Reports from Markdown, plain text and email."""

import email.policy
import re
from collections import Counter
from collections.abc import Iterator
from email.message import EmailMessage
from email.parser import BytesParser
from functools import lru_cache
from itertools import count
from typing import Any

from morningwatch.findings.record import digest
from morningwatch.home.errors import UsageError
from morningwatch.specialists.feedback.rows import Row
from morningwatch.specialists.protocol import SourceError

_LONGEST_HEADER = 4000
_MOST_PIECES = 2000
HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
RULE = re.compile(r"\s*(-{3,}|={3,}|\*{3,})\s*")
# Headings that are parts of one report, as issue templates write them.
_SECTION = re.compile(
    r"((steps|how) to reproduce|(to )?reproduc\w+|steps|(expected|actual|current)( \w+)?|environment|"
    r"description|summary|details|(additional )?context|logs?|screenshots?|versions?|notes|"
    r"describe the \w+|what happened)\W*",
    re.IGNORECASE,
)


def read_text(text: str) -> Iterator[Row]:
    """One report, or several with a line of `---` between them. The first line is the title."""
    lines = text.split("\n")
    rules = [number for number in _outside_code(lines) if RULE.fullmatch(lines[number])]
    # A rule straight under the first line underlines a title.
    rules = [number for number in rules if number != 1 or not lines[0].strip() or len(rules) > 1]
    for start, end in zip([-1, *rules], [*rules, len(lines)], strict=True):
        yield _report(start + 2, lines[start + 1 : end])


def read_markdown(text: str) -> Iterator[Row]:
    """A report under each heading of the highest level that repeats; with no such level, as plain text."""
    lines = text.split("\n")
    headings = [
        (number, len(heading[1]))
        for number in _outside_code(lines)
        if (heading := HEADING.fullmatch(lines[number])) and not _SECTION.fullmatch(heading[2])
    ]
    repeated = [depth for depth, count in Counter(depth for _, depth in headings).items() if count > 1]
    starts = [number for number, depth in headings if repeated and depth <= min(repeated)]
    is_titled = bool(starts) and headings[0][1] < min(repeated)
    starts = starts[is_titled:]
    # A file may be called "Notes", as a part of a report is.
    has_title = is_titled or (1 not in repeated and text.lstrip().startswith("# "))
    # Words above the repeating headings make those the sections of one report.
    if not starts or sum(bool(line.strip()) for line in lines[: starts[0]]) > has_title:
        yield from read_text(text)
        return
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield _report(start + 1, lines[start:end])


def _outside_code(lines: list[str]) -> Iterator[int]:
    in_code = False
    for number, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code:
            yield number


def _report(line: int, lines: list[str]) -> Row:
    text = "\n".join(line.rstrip() for line in lines).strip()
    first, _, rest = text.partition("\n")
    if heading := HEADING.fullmatch(first):
        return Row(line, heading[2].rstrip("# "), rest.strip().removesuffix("---").strip())
    return Row(line, first, rest.strip()) if len(first) <= 120 else Row(line, body=text)


def read_email(content: bytes) -> Iterator[Row]:
    """The subject and the text. Addresses, other headers and attachments are not kept."""
    try:
        parser = BytesParser(policy=_bounded_policy())
        message = parser.parsebytes(content.removeprefix(b"\xef\xbb\xbf"))
        part = message.get_body(("plain", "html"))
        body = str(part.get_content()) if part else ""
        if part and part.get_content_subtype() == "html":
            body = _visible_text(body)
        subject, sent, message_id, sender = (
            str(message.get(name, "")) for name in ("subject", "date", "message-id", "from")
        )
    # The library meets some malformed headers with the last two.
    except (LookupError, ValueError, RecursionError, AttributeError, TypeError) as error:
        raise UsageError(f"this email cannot be read ({error}). Paste its text into a .txt file.") from None
    body = body.replace("\r\n", "\n").strip()
    yield Row(
        1, subject.strip(), body, id=digest(message_id)[:8] if message_id else "", created=sent, sender=sender
    )


def _bounded_policy() -> "email.policy.EmailPolicy[Any]":
    """For one message. The library goes through a part's headers again for each part inside it."""
    pieces = count(1)

    def count_piece() -> None:
        if next(pieces) > _MOST_PIECES:
            raise ValueError(f"it is over the limit of {_MOST_PIECES:,} parts and headers")

    def new_part(policy: Any) -> EmailMessage:
        count_piece()
        return EmailMessage(policy)

    class Policy(email.policy.EmailPolicy):
        def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
            count_piece()
            return super().header_source_parse(sourcelines)

        def header_fetch_parse(self, name: str, value: str) -> Any:
            return _parsed_header(name, value)

    return Policy(message_factory=new_part)


@lru_cache(maxsize=16)
def _parsed_header(name: str, value: str) -> Any:
    # Parsing takes time with the square of the length.
    if len(value) > _LONGEST_HEADER:
        raise ValueError(f"its {name} header is over the limit of {_LONGEST_HEADER:,} characters")
    return email.policy.default.header_fetch_parse(name, value)


def _visible_text(html: str) -> str:
    from morningwatch.specialists.competitors.markup import parse_html

    try:
        page = parse_html(html)
    except SourceError:
        raise ValueError("its HTML is over the limit on tags or on depth") from None
    page.strip_tags(["script", "style", "title"])
    for block in page.css("br, p, div, li, tr, h1, h2, h3"):
        block.insert_before("\n")
    lines = (" ".join(line.split()) for line in (page.root.text() if page.root else "").split("\n"))
    return "\n".join(filter(None, lines))
