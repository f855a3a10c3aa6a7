"""pip's requirements files, with their includes, constraints and pip-compile's `# via` notes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from morningwatch.specialists.advisories.lockfiles.protocol import Lockfile
from morningwatch.specialists.advisories.lockfiles.table import is_for_development
from morningwatch.specialists.advisories.packages import Dependencies, Pin, Unchecked, is_archive, normal_name
from morningwatch.specialists.advisories.trees import Unreadable

_MOST_FILES = 100
_MOST_LINES = 200_000
_LONGEST_LINE = 2_000
_TOO_LONG = f"past the limit of {_LONGEST_LINE:,} characters"
_MOST_BAD_LINES = 3
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[ \t=]*(.+)")
_OPTION = re.compile(r"-[if]|--[a-z]")
_ADDRESS = re.compile(r"[\w+]+://|(git|hg|svn|bzr)\+")
_LOCAL_PATH = re.compile(r"[./~$]|file:|[A-Za-z]:\\|[\w.-]+[/\\]")
_NAMED_ADDRESS = re.compile(r"(\w[\w.-]*) *(?:\[[\w., -]*\])? *@ *(?=[\w+]+:|[./$])(.+)")
_IN_THE_PROJECT = re.compile(r"(file:)?\.|file:(?!/)|(file:/*)?(\$|%24)(\{|%7B)PROJECT_ROOT")
# Wider than today's standard, which refuses old versions such as pytz's 2012j.
_PLAIN_PIN = re.compile(r"(\w[\w.-]*) *(?:\[[\w., -]*\])? *== *(\d[\w.!+-]*) *(?:;.*)?", re.ASCII)


@dataclass
class _Entry:
    name: str
    version: str | None
    development: bool
    path: str = ""
    marker: str = ""
    notes: list[str] = field(default_factory=list)
    """The comments on its line and under it."""

    @property
    def via(self) -> list[str]:
        """The packages that need it. A file or the project that asks for it is the empty name."""
        words = ",".join(self.notes)
        sources = words.removeprefix("via").split(",") if re.match(r"via\b", words) else []
        sources = [source.strip() for source in sources if source.strip() and "-c " not in source]
        return ["" if " " in source else normal_name("PyPI", source) for source in sources]


def read(file: Lockfile) -> Dependencies:
    reading = _Reading(file)
    found = reading.found
    needs = defaultdict(list)
    for entry in reading.entries:
        for source in entry.via:
            needs[source].append(entry.name)
    # With no notes at all, a list written by hand cannot be told from `pip freeze`.
    has_notes = bool(needs)
    pinned, constrained = _pins_by_name(reading.entries), _pins_by_name(reading.constraints)
    markers = defaultdict(set)
    for name in {entry.name for entry in reading.entries}:
        for pin in pinned[name] + constrained[name]:
            markers[name].add(pin.marker)
            if pin.version and pin.path != file.path:
                found.held_in[Pin("PyPI", name, pin.version)].add(pin.path)
    for entry in reading.entries:
        versions: list[str | None] = [entry.version] if entry.version else []
        if not versions and not pinned[entry.name]:
            versions = [pin.version for pin in constrained[entry.name]]
        for version in versions:
            found.add(entry.name, version, needs=needs[entry.name], development=entry.development)
        # A pin under another marker leaves this line's own environment open.
        if not entry.version and markers[entry.name].isdisjoint(("", entry.marker)):
            found.add(entry.name, None, needs=needs[entry.name], development=entry.development)
        if has_notes and "" in (entry.via or [""]):
            found.declare([entry.name], development=entry.development)
    return found


def read_rye(file: Lockfile) -> Dependencies:
    # Helm 2 gave the same name to its list of charts.
    is_helm = re.search(r"(?m)^digest: sha256:", file.text())
    return Dependencies("PyPI") if is_helm else read(file)


def _pins_by_name(entries: list[_Entry]) -> defaultdict[str, list[_Entry]]:
    distinct = {(one.name, one.version, one.marker, one.path): one for one in entries if one.version}
    pins = defaultdict(list)
    for entry in distinct.values():
        pins[entry.name].append(entry)
    return pins


class _Reading:
    def __init__(self, file: Lockfile) -> None:
        self.found = Dependencies("PyPI")
        self.entries: list[_Entry] = []
        self.constraints: list[_Entry] = []
        self._seen = {(file.path, False)}
        self._lines = 0
        self._take(file, self.entries, "")

    def _take(self, file: Lockfile, entries: list[_Entry], place: str) -> None:
        development = is_for_development(file.path)
        bad_lines = []
        last: _Entry | None = None
        for number, line, comment in _logical_lines(self._lines_of(file)):
            if include := _INCLUDE.fullmatch(line):
                self._include(file, include, entries, f"{place}line {number}")
            elif line:
                try:
                    last = self._entry(line, development, f"{place}line {number}")
                except (ValueError, RecursionError):
                    last = None
                    bad_lines.append((number, len(line) > _LONGEST_LINE))
                if last:
                    last.path = file.path
                    last.marker = re.sub(r"""\s--.*|[\s"']""", "", line.partition(";")[2])
                    entries.append(last)
            if last and comment:
                last.notes.append(comment)
        self.found.gaps += [
            f"{place}line {number} is {_TOO_LONG if is_long else 'not a requirement'}. "
            "Write it like `name==1.2.3`, or start it with #."
            for number, is_long in bad_lines[:_MOST_BAD_LINES]
        ]

    def _lines_of(self, file: Lockfile) -> list[str]:
        text = file.text()
        # Counted before they are made, since each takes far more memory than its bytes.
        self._lines += sum(map(text.count, _LINE_ENDS))
        if self._lines > _MOST_LINES:
            raise Unreadable(f"the limit is {_MOST_LINES:,} lines, with included files. Split the project.")
        return text.splitlines()

    def _include(self, file: Lockfile, include: re.Match[str], entries: list[_Entry], place: str) -> None:
        target = include[2].strip("\"'").replace("\\", "/")
        other = file.beside(target)
        is_constraint = include[1] in ("-c", "--constraint")
        if (other.path, is_constraint) in self._seen:
            return
        self._seen.add((other.path, is_constraint))
        included: list[_Entry] = []
        try:
            if len(self._seen) > _MOST_FILES:
                raise Unreadable(f"the limit is {_MOST_FILES} included files. Merge some.")
            if "://" in target or not re.search(r"\.(txt|in|pip|lock)$", target) or "\0" in target:
                raise Unreadable(
                    "only the project's own .txt, .in, .pip and .lock files are. Copy it to one."
                )
            # Any list of words reads as requirements, and its words must not be shown as packages.
            if not re.search("req|constraint", other.path) and not re.search(r"[=<>]=|(^|\n)-", other.text()):
                raise Unreadable("it pins nothing. Pin its versions, or put `requirements` in its name.")
            self._take(other, included, f"{other.path}, ")
        except Unreadable as error:
            self.found.gaps.append(f"{place} includes a file that was not read: {error}")
        if is_constraint:
            self.constraints += included
        else:
            entries += included

    def _entry(self, line: str, development: bool, place: str) -> _Entry | None:
        line, is_editable = re.subn(r"^(-e|--editable)[ \t=]*", "", line)
        if _OPTION.match(line):
            return None
        if len(line := re.split(r"\s--?[a-zA-Z]", line, maxsplit=1)[0]) > _LONGEST_LINE:
            raise ValueError("the line is too long")
        if plain := _PLAIN_PIN.fullmatch(line):
            return _Entry(normal_name("PyPI", plain[1]), plain[2], development)
        named = _NAMED_ADDRESS.fullmatch(line)
        source = named[2] if named else line
        if named or is_archive(line) or _ADDRESS.match(line):
            # For what conda installed, `pip freeze` gives the folder that it was built in.
            is_own = _IN_THE_PROJECT.match(source) or (is_editable and source.startswith(("file:", "/")))
            if is_own and not is_archive(source):
                return None
            if name := named or re.search(r"[#&]egg=([\w.-]+)", line):
                return _Entry(normal_name("PyPI", name[1]), None, development)
            # The address itself may hold a login.
            self.found.unchecked.add(Unchecked("PyPI", f"the address on {place}"))
            return None
        if _LOCAL_PATH.match(line):
            return None
        from packaging.requirements import Requirement

        requirement = Requirement(line.strip())
        exact = [one.version for one in requirement.specifier if one.operator in ("==", "===")]
        version = next((version for version in exact if "*" not in version), None)
        return _Entry(normal_name("PyPI", requirement.name), version, development)


def _logical_lines(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """The number, content and comment of each line, with continued lines joined."""
    pieces: list[str] = []
    for number, physical in enumerate([*lines, ""], 1):
        content, *comment = re.split(r"(?:^|\s)#", physical, maxsplit=1)
        is_continued = content.rstrip().endswith("\\")
        pieces.append(content.rstrip()[:-1] if is_continued else content)
        if not is_continued:
            yield number - len(pieces) + 1, "".join(pieces).strip(), "".join(comment).strip()
            pieces = []
