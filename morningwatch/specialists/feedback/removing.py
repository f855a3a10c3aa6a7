"""Takes some reports out of a file, so that each of the others still reads as the same report."""

from collections.abc import Collection, Sequence

from morningwatch.specialists.feedback.letters import HEADING, RULE
from morningwatch.specialists.feedback.rows import Row
from morningwatch.specialists.feedback.tables import LINE, without_json_rows

MARK = "█"
"""It has no letters, and so is not read again as a report."""
_BYTE_ORDER_MARK = "\ufeff"


def without_rows(content: bytes, form: str, rows: Sequence[Row], places: Collection[int]) -> bytes:
    whole = content.decode()
    text = whole.removeprefix(_BYTE_ORDER_MARK)
    left = without_json_rows(text, places) if form == "jsonl" else _without_lines(text, form, rows, places)
    # Only JSON can hold half of an emoji, and this is how JSON writes it.
    return (whole[: len(whole) - len(text)] + left).encode(errors="backslashreplace")


def _without_lines(text: str, form: str, rows: Sequence[Row], places: Collection[int]) -> str:
    lines: list[str] = LINE.findall(text)
    starts = [*(row.line - 1 for row in rows), len(lines)]
    for place in sorted(places, reverse=True):
        span = slice(starts[place], starts[place + 1])
        lines[span] = [] if form == "csv" else _frame_of(lines[span])
    return "".join(lines)


def _frame_of(lines: Sequence[str]) -> list[str]:
    """Its heading and its closing rule stay, since they are what tells the other reports apart."""
    heading = HEADING.match(lines[0])
    opening = f"{heading[1]} {MARK}\n\n" if heading else f"{MARK}\n\n"
    return [opening, *(line for line in lines[1:][-1:] if RULE.fullmatch(line))]
