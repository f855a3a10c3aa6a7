"""`forget`: the only rewrite of the journals. Ids stay, so that all that refers to a report still holds."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from morningwatch.audit.trail import Trail
from morningwatch.findings import forgotten
from morningwatch.findings.record import decode_finding
from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.home.drafts import clear_abandoned
from morningwatch.home.errors import UsageError, warn
from morningwatch.home.files import Busy, replace_file
from morningwatch.home.folder import Home
from morningwatch.intake.units.files import parse_unit, unit_text
from morningwatch.intake.units.gate import operator_name
from morningwatch.intake.units.ledger import Ledger
from morningwatch.master import shelf
from morningwatch.master.briefing import Briefing
from morningwatch.specialists.feedback.removing import MARK
from morningwatch.upkeep import discarding
from morningwatch.upkeep.inbox import without_their_reports
from morningwatch.upkeep.people import Person
from morningwatch.upkeep.scrubber import Scrubber, is_phrase
from morningwatch.upkeep.skimming import skim_finding
from morningwatch.yard.order import worktrees_of
from morningwatch.yard.worktree import remove

# All else in the cache is worked out from the reports.
_DOWNLOADS = ("advisories", "clones")
_WORDLESS_EVENT = re.compile(rb'"event":"(request|run\.started|saw|judged)"')

Json = dict[str, Any]

_OUTPUTS: dict[str, Json] = {
    "build": dict.fromkeys(("proof", "review", "patch", "fetch")),
    "card": {"evidence": ""},
}


class Erased(NamedTuple):
    files: list[str]
    builds: list[str]
    """The units whose changes were discarded."""
    left: list[str]
    """What may still hold their words, each with what to do about it."""


def forget(home: Home, person: Person) -> Erased:
    """The findings go last, so that after a crash the person can be found again."""
    with home.lock("rewrite"), _idle_yard(home), home.lock("master"), home.lock("triage"):
        forgotten.remember(home, person.findings, operator_name())
        eraser = _Eraser(home, person)
        eraser.erase()
    Trail(home, "operator").record(
        "forget", by=operator_name(), erased=sorted(eraser.ids), files=len(eraser.changed)
    )
    return Erased(eraser.changed, eraser.builds, eraser.left)


@contextmanager
def _idle_yard(home: Home) -> Iterator[None]:
    """A build under way would write their words again."""
    with ExitStack() as stack:
        try:
            stack.enter_context(home.lock("yard", wait=False))
        except Busy:
            warn("Waiting for the builds under way to end. `morningwatch stop` ends them now.")
            stack.enter_context(home.lock("yard"))
        yield


def _scrubbed_file(content: bytes, scrubber: Scrubber, mark: str) -> bytes:
    text = content.decode(errors="surrogateescape")
    scrub = scrubber.json_text if text.lstrip("\ufeff \r\n\t").startswith(("{", "[")) else scrubber.text
    return scrub(text, mark).encode(errors="surrogateescape")


class _Eraser:
    def __init__(self, home: Home, person: Person) -> None:
        self._home, self._person = home, person
        self.ids = {found.id for found in person.findings}
        self.changed: list[str] = []
        self.builds: list[str] = []
        self.left: list[str] = []
        self._keys = {SubjectKey.of(found) for found in person.findings}
        self._origins = {(key.source, key.product) for key in self._keys}
        self._scrubber = Scrubber(person.names, person.texts, person.renamed)
        self._names = Scrubber(person.names, [], person.renamed)
        # Where nothing says that a record is theirs, a title such as "Bug" may be anyone's word.
        self._phrases = Scrubber(person.names, filter(is_phrase, person.texts), person.renamed)
        self._units: set[str] = set()
        self._calls: set[str] = set()
        self._messages: set[str] = set()

    def erase(self) -> None:
        home = self._home
        with Ledger.editing(home) as ledger:
            self._units = {
                unit_id
                for unit_id, history in ledger.histories.items()
                if any(ref.key in self._keys for made in history.decisions for ref in made.causes or [])
            }
            self._erase_builds(ledger)
            for unit_id in ledger.ids():
                self._erase_unit(ledger.path_of(unit_id), self._scrubber_for(unit_id))
        self._rewrite("decisions", self._decision)
        self._rewrite("verdicts", self._verdict)
        self._rewrite("mutes", self._scrubbed)
        with home.lock("notify"):
            self._rewrite("notices", self._scrubber.value)
        self._erase_exports()
        for path in sorted(home.root.glob("audit/*.ndjson")):
            self._rewrite(f"audit/{path.stem}", self._audit_record, skip=_WORDLESS_EVENT.search)
            self._rewrite(f"audit/messages/{path.stem}", self._message)
        self._erase_briefings()
        self._erase_state()
        self._erase_own_files()
        self._erase_derived()
        for name in ("history", "findings"):
            self._rewrite_lines(name, self._finding_line)
        Findings(home).drop_index()

    def _scrubber_for(self, unit_id: object) -> Scrubber:
        """In someone else's unit, the same four words are someone else's."""
        return self._scrubber if unit_id in self._units else self._names

    def _scrubbed(self, record: Any, if_not_theirs: Scrubber | None = None) -> Any:
        """A record is theirs if it names a finding, a subject or a unit of theirs."""
        if (scrubbed := self._scrubber.value(record)) == record:
            return record
        written = msgspec.json.encode(record)
        names = (*self.ids, *self._units, *(key.subject for key in self._keys))
        is_theirs = any(msgspec.json.encode(name) in written for name in names)
        return scrubbed if is_theirs else (if_not_theirs or self._phrases).value(record)

    def _item_by_item(self, part: Any, key: str = "") -> Any:
        """Of a briefing, whose items each say what they rest on."""
        if isinstance(part, list):
            return [self._item_by_item(item, key) for item in part]
        if isinstance(part, dict) and "evidence" not in part:
            return {name: self._item_by_item(value, name) for name, value in part.items()}
        is_item = isinstance(part, dict) and "title" in part
        return self._scrubbed({key: part}, self._names if is_item else None)[key]

    def _erase_builds(self, ledger: Ledger) -> None:
        self.builds = discarding.builds_to_discard(ledger, self._units, self._names)
        self.left += filter(None, (discarding.what_is_out(ledger, unit_id) for unit_id in self.builds))
        changed = discarding.discard(ledger, self.builds, operator_name())
        self.changed += (path.relative_to(self._home.root).as_posix() for path in changed)

    def _erase_unit(self, path: Path, scrubber: Scrubber) -> None:
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        if scrubber.text(text) == text:
            return
        try:
            front, blueprint = parse_unit(text, path)
        except UsageError:
            self._replace(path, scrubber.text(text).encode())
        else:
            front.title, front.acceptance = scrubber.text(front.title), scrubber.value(front.acceptance)
            self._replace(path, unit_text(front, scrubber.text(blueprint)).encode())

    def _decision(self, made: Json) -> Json:
        return self._without_output(self._scrubber_for(made.get("unit")).value(made))

    def _without_output(self, record: Json) -> Json:
        """Of a decision, an audit record or a briefing's item: what a discarded change printed goes too."""
        if record.get("unit") not in self.builds:
            return record
        blanks: Json = {"output": forgotten.FORGOTTEN} if "output" in record else {}
        for name, blank in _OUTPUTS.items():
            if isinstance(record.get(name), dict):
                blanks[name] = record[name] | blank
        return record | blanks

    def _verdict(self, verdict: Json) -> Json:
        if verdict.get("finding") in self.ids:
            verdict = verdict | {"reason": forgotten.FORGOTTEN, "acceptance": [], "reply": None}
        return dict(self._names.value(verdict))

    def _audit_record(self, record: Json) -> Json:
        """A model's reply may put their words another way, so all of one that was about them goes."""
        if record.get("event") == "model.call" and (
            record.get("about") in self.ids or record.get("unit") in self._units
        ):
            self._calls.add(record.get("call", ""))
            self._messages.update(record.get("prompt", [])[1:])
        if record.get("event") == "model.reply" and record.get("call") in self._calls:
            return record | {"response": forgotten.FORGOTTEN}
        return self._without_output(self._scrubbed(record))

    def _message(self, stored: Json) -> Json:
        if stored.get("hash") in self._messages:
            return stored | {"message": {"role": "erased", "content": forgotten.FORGOTTEN}}
        return dict(self._scrubber.value(stored))

    def _erase_briefings(self) -> None:
        """A page is drawn again from its data. One that has none, or whose data is damaged, is edited."""
        home, drawn = self._home, set()
        for number, day in enumerate(shelf.days(home)):
            if briefing := shelf.read(home, day):
                drawn.add(str(day))
                before = msgspec.json.decode(msgspec.json.encode(briefing))
                after = self._item_by_item(before)
                for items in (after["decisions"], after["yard"]["waiting"]):
                    items[:] = map(self._without_output, items)
                if after != before:
                    shelf.put(home, msgspec.convert(after, Briefing), is_latest=number == 0)
                    self.changed.append(f"briefings/{day}.*")
        if strays := [path for path in home.briefings.glob("[12]*") if path.stem not in drawn]:
            for path in (*sorted(strays), shelf.latest_page(home)):
                self._scrub_file(path, self._scrubber, forgotten.FORGOTTEN)

    def _erase_state(self) -> None:
        home = self._home
        for path in home.state.glob("cursors/*.json"):
            # An edit to another source's baseline would read as a change.
            scrubber = self._scrubber if path.stem.partition(".")[::2] in self._origins else self._names
            with home.lock(path.stem):
                try:
                    cursor = msgspec.json.decode(path.read_bytes())
                except (ValueError, RecursionError, msgspec.DecodeError):
                    self._scrub_file(path, self._scrubber, forgotten.FORGOTTEN)
                else:
                    self._replace(path, msgspec.json.encode(scrubber.value(cursor)))
        self._scrub_file(home.state / "schedule.log", self._scrubber, forgotten.FORGOTTEN)

    def _erase_derived(self) -> None:
        """What can be made again, and what a crash left half written."""
        home = self._home
        for path in (worktrees_of(home.root), *home.cache.glob("*")):
            if path.name not in _DOWNLOADS:
                remove(path)
        for pattern in ("*/", "state/*/", "exports/**/"):
            for folder in home.root.glob(pattern):
                clear_abandoned(folder)

    def _erase_exports(self) -> None:
        root = self._home.root
        with self._home.lock("export"):
            for path in sorted(filter(Path.is_file, root.glob("exports/**/*"))):
                before = path.read_bytes()
                is_theirs = any(unit.encode() in before for unit in self._units)
                self._scrub_file(path, self._scrubber if is_theirs else self._names, forgotten.FORGOTTEN)
                # A task's file is named after its title.
                task, _, title = path.stem.partition(" - ")
                if title and (is_theirs or path.read_bytes() != before):
                    path.rename(path.with_stem(f"{task} - Forgotten"))

    def _erase_own_files(self) -> None:
        root = self._home.root
        for path in (root / "context.md", *root.glob("notes/*.md")):
            self._scrub_file(path, self._names, forgotten.FORGOTTEN)
        for path in sorted(filter(Path.is_file, self._home.inbox.rglob("*"))):
            self._erase_inbox_file(path)
            if path.exists() and self._names.is_named_in(f"{path.name} {re.sub('[-_.]', ' ', path.name)}"):
                self.left.append(f"{path} is named after them. Delete it: its reports are imported.")

    def _erase_inbox_file(self, path: Path) -> None:
        try:
            left = without_their_reports(self._home, self._person, path, path.read_bytes())
        except UsageError:
            self._scrub_file(path, self._phrases, MARK)
            self.left.append(f"{path} cannot be read as reports. Search it yourself, or delete it.")
            return
        if left is None:
            path.unlink()
            self.changed.append(path.relative_to(self._home.root).as_posix())
        else:
            self._replace(path, _scrubbed_file(left, self._names, MARK))

    def _scrub_file(self, path: Path, scrubber: Scrubber, mark: str) -> None:
        if path.is_file():
            self._replace(path, _scrubbed_file(path.read_bytes(), scrubber, mark))

    def _finding_line(self, line: bytes) -> bytes:
        try:
            found = skim_finding(line)
            if (found.source, found.product) not in self._origins and not self._names.may_be_named_in(line):
                return line
            found = decode_finding(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return self._raw(line)
        if SubjectKey.of(found) in self._keys:
            return msgspec.json.encode(forgotten.blanked(found)) + b"\n"
        # Another program's line is stored as it was written, and may hold an address that reading masks.
        written = line.decode(errors="replace")
        if "\\u" in written:  # Many programs escape each letter that is not ASCII.
            written += msgspec.json.encode(found).decode()
        if self._names.is_named_in(written) or self._names.json_text(written, "") != written:
            return msgspec.json.encode(self._names.value(msgspec.to_builtins(found))) + b"\n"
        return line

    def _rewrite(
        self, name: str, change: Callable[[Json], Json], skip: Callable[[bytes], object] = lambda line: False
    ) -> None:
        def change_line(line: bytes) -> bytes:
            if skip(line):
                return line
            try:
                record = msgspec.json.decode(line, type=Json)
            except (ValueError, RecursionError, msgspec.DecodeError):
                return self._raw(line)
            return line if (changed := change(record)) == record else msgspec.json.encode(changed) + b"\n"

        self._rewrite_lines(name, change_line)

    def _rewrite_lines(self, name: str, change: Callable[[bytes], bytes]) -> None:
        if self._home.journal(name, bytes).rewrite(change):
            self.changed.append(f"{name}.ndjson")

    def _raw(self, line: bytes) -> bytes:
        text = line.decode(errors="surrogateescape")
        return self._scrubber.json_text(text, forgotten.FORGOTTEN).encode(errors="surrogateescape")

    def _replace(self, path: Path, content: bytes) -> None:
        if content != path.read_bytes():
            replace_file(path, content)
            self.changed.append(path.relative_to(self._home.root).as_posix())
