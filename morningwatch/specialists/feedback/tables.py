"""Reports from CSV and JSON Lines."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from morningwatch.home.errors import UsageError
from morningwatch.home.text import one_line
from morningwatch.specialists.feedback.rows import TEXT_COLUMNS, Row, parts_of, row_from

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_START_OF_A_VALUE = re.compile(r"[^\s,]")


class Header(NamedTuple):
    separator: str
    rows_above: int
    names: list[str]


def read_json_lines(text: str) -> Iterator[Row]:
    """One object a line. An array of objects, bare or under a key as APIs export it, is read too."""
    for line, value in ((line, row) for line, _, _, rows in _json_values(text) for row in rows):
        if not isinstance(value, dict):
            raise UsageError(f'line {line} is not an object. Write each report like {{"title": "..."}}.')
        cells = {name: _as_text(cell) for name, cell in value.items() if _as_text(cell)}
        parts = parts_of(cells)
        if cells and not {"title", "body"} & parts_of(value).keys():
            raise UsageError(f"line {line} has no report text. Give it a key named {TEXT_COLUMNS}.")
        yield row_from(line, cells, parts)


def without_json_rows(text: str, places: Collection[int]) -> str:
    """An empty object stands for each, so that a list of them is still a list of reports."""
    pieces: list[str] = []
    end = first = 0
    for _, span, value, rows in _json_values(text):
        if going := [place for place in range(len(rows)) if first + place in places]:
            is_one_row = rows[0] is value
            for place in going:
                rows[place] = {}
            indent = 2 if "\n" in text[span] else None
            pieces += (
                text[end : span.start],
                json.dumps({} if is_one_row else value, indent=indent, ensure_ascii=False),
            )
            end = span.stop
        first += len(rows)
    return "".join([*pieces, text[end:]])


def _json_values(text: str) -> Iterator[tuple[int, slice, object, list[object]]]:
    """Each with its line, its place in the text, and the rows that it holds."""
    decoder = json.JSONDecoder(strict=False)
    position, line = 0, 1
    while found := _START_OF_A_VALUE.search(text, position):
        start = found.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "it is nested too deeply or holds a huge number")
            at = getattr(error, "lineno", line)
            raise UsageError(f"line {at} is not JSON ({reason}). Mend or delete that line.") from None
        held = value
        if isinstance(value, dict) and not {"title", "body"} & parts_of(_without_lists(value)).keys():
            held = next((rows for rows in value.values() if rows and isinstance(rows, list)), value)
        yield line, slice(start, position), value, held if isinstance(held, list) else [held]
        line += text.count("\n", start, position)


def _without_lists(value: dict[str, object]) -> list[str]:
    return [name for name, cell in value.items() if not isinstance(cell, list)]


def _as_text(cell: object) -> str:
    if isinstance(cell, dict):  # Such as "body": {"text": "..."}.
        inner = {name: text for name, text in cell.items() if isinstance(text, str)}
        cell = row_from(0, inner, parts_of(inner)).body
    if isinstance(cell, list):
        cell = "\n".join(text for text in cell if isinstance(text, str))
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    # An exporter that cuts text through an emoji leaves half of it, which UTF-8 cannot hold.
    return str(cell).encode(errors="replace").decode() if isinstance(cell, str | int | float) else ""


def read_csv(text: str) -> Iterator[Row]:
    if not text.strip():
        return
    header = find_header(text)
    if header is None:
        first_line = one_line(text.lstrip().partition("\n")[0], 120)
        raise UsageError(
            f"no column holds the reports' text; the first line is `{first_line}`. "
            f"Name a column {TEXT_COLUMNS}."
        )
    separator, skipped, names = header
    parts = parts_of(names)
    reader = _reader(text, separator, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader):
            if number > skipped and cells != names:
                if any(cell.strip() for cell in cells[len(names) :]):
                    raise UsageError(
                        f"line {line} has more cells than the header has names. Put quotes round any text "
                        f"that holds {separator!r}."
                    )
                # Reversed, so that of two columns with one name the first is read.
                yield row_from(line, dict(reversed(list(zip(names, cells, strict=False)))), parts)
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f'the row that starts on line {line} has a stray or unclosed quote ({error}). Write a " inside '
            'quoted text as "".'
        ) from None


def find_header(text: str) -> Header | None:
    """The row with most known names."""
    candidates = []
    for separator in _SEPARATORS:
        for number, names in enumerate(islice(_reader(text[:200_000], separator), _ROWS_ABOVE_HEADER)):
            if {"title", "body"} & (parts := parts_of(names)).keys():
                filled = sum(map(bool, names))
                candidates.append(
                    ((len(parts), filled > 1, -number, filled), Header(separator, number, names))
                )
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _reader(text: str, separator: str, *, strict: bool = False) -> "Reader":
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    # StringIO would copy the text, at four bytes a character.
    lines = (line[0] for line in LINE.finditer(text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
