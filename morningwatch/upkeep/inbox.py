"""Which of an inbox file's reports are a person's. It is read as the importer reads it, and not as text."""

from io import BytesIO
from pathlib import Path

from morningwatch.home.folder import Home
from morningwatch.specialists.feedback.importer import read_rows
from morningwatch.specialists.feedback.removing import without_rows
from morningwatch.upkeep.people import Person, recogniser_of


def without_their_reports(home: Home, person: Person, path: Path, content: bytes) -> bytes | None:
    """None if the file is one mail of theirs. Raises UsageError if it cannot be read as reports."""
    product = path.relative_to(home.inbox).parts[0]
    form, rows, reports = read_rows(home, product, BytesIO(content), path.name)
    # A report that has not been imported yet is known by name alone.
    subjects, recognisers = (
        {found.subject for found in person.findings},
        list(map(recogniser_of, person.names)),
    )
    theirs = {
        place
        for place, report in reports.items()
        if report.subject in subjects or any(is_theirs(report) for is_theirs in recognisers)
    }
    if not theirs:
        return content
    return None if form == "eml" else without_rows(content, form, rows, theirs)
