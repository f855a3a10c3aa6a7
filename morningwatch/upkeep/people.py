"""Works out whose reports `forget` is to erase."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from morningwatch.findings import forgotten
from morningwatch.findings.history import read_history
from morningwatch.findings.record import Finding, decode_finding
from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.home.errors import UsageError
from morningwatch.home.folder import Home
from morningwatch.home.masking import person_key
from morningwatch.upkeep.scrubber import Scrubber
from morningwatch.upkeep.skimming import skim_finding

_SHORTEST_NAME = 3


class Person(NamedTuple):
    names: list[str]
    findings: list[Finding]
    """Every finding and history row of each subject that is theirs."""

    @property
    def texts(self) -> list[str]:
        return [text for found in self.findings for text in (_own_title(found), found.body)]

    @property
    def renamed(self) -> dict[str, str]:
        """What becomes of each subject. Another program's may be the report's own title."""
        return {found.subject: forgotten.blanked(found).subject for found in self.findings}


def recogniser_of(who: str) -> Callable[[Finding], bool]:
    """Whether a finding is by that person, or names them."""
    key, name = person_key(who), Scrubber([who], [], {})

    def is_theirs(found: Finding) -> bool:
        author, people = found.data.get("author"), found.data.get("people")
        is_author = (isinstance(author, str) and who.lower() == author.lower()) or (
            isinstance(people, list) and key in people
        )
        return found.id == who or is_author or name.is_named_in(f"{found.title}\n{found.body}")

    return is_theirs


def find_person(home: Home, who: str) -> Person:
    """By email address, GitHub login, a finding's id, or words in a report, such as a name."""
    who = who.strip().removeprefix("@")
    if len(who) < _SHORTEST_NAME or who.lower() in map(str.lower, home.settings.products):
        raise UsageError(
            f"`{who}` would match too much. Give an address, a login, a full name or a finding's id."
        )
    if len(named := Findings(home).named(who)) > 1:
        raise UsageError(f"Several findings have the id `{who}`. Give a name, or words from the report.")
    history, name_or_key = read_history(home), Scrubber([who, person_key(who)], [], {})

    def everything(wanted: Callable[[bytes], bool]) -> Iterator[Finding]:
        journal = home.journal("findings", lambda line: decode_finding(line) if wanted(line) else None)
        yield from (entry for entry, _ in journal.scan() if isinstance(entry, Finding))
        yield from history

    # The index knows the id of a line that was written with none.
    mentions = (*named, *filter(recogniser_of(who), everything(name_or_key.may_be_named_in)))
    subjects = set(map(SubjectKey.of, mentions))
    origins = {(subject.source, subject.product) for subject in subjects}
    again = everything(lambda line: ((found := skim_finding(line)).source, found.product) in origins)
    theirs = [found for found in again if SubjectKey.of(found) in subjects and found.kind != forgotten.KIND]
    return Person([] if any(found.id == who for found in theirs) else [who], theirs)


def _own_title(found: Finding) -> str:
    """Without the words that we put before it, such as "Pull request #2 merged: "."""
    return found.title.partition(": ")[2] if found.kind.startswith(("pull.", "issue.closed")) else found.title
