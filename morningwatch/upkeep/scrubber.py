"""Finds a person's words wherever they were copied: escaped, cut short, or joined into one line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from morningwatch.findings.forgotten import FORGOTTEN
from morningwatch.intake.triage.words import word_set

# A word, or one character of a script that has no spaces. What escaping adds is matched only to be passed
# over.
_TOKEN = re.compile(
    r"&\w+;|&#\d+;|\\n|([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+)"
)
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_RUN = 4
_SHORT = 1000
# These hold ids and fixed words, which a report that says only "fix" must not take with it.
_STRUCTURE = word_set(
    """at id finding findings original opened unit revision policy call hash source product agent event
    action verdict verdicts kind state severity change effect letter outcome status role name model standing
    tags since written date timezone last_id until commit base digest prompt"""
)


class Scrubber:
    def __init__(self, names: Sequence[str], texts: Iterable[str], subjects: Mapping[str, str]) -> None:
        """`names` go wherever they stand. Of `texts`, any four words in a row go, or all of a shorter one."""
        self._names = re.compile(
            "|".join(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])" for name in names) or "(?!)",
            re.IGNORECASE,
        )
        # A plain search for one word of each name is far quicker than the pattern, and JSON leaves it alone.
        self._clues = [_fold(max(re.findall(r"\w+", name), key=len, default="")) for name in names]
        # Briefings and records repeat the same few thousand strings.
        self._remembered = lru_cache(maxsize=20_000)(self.text)
        self._subjects = subjects
        self._runs: set[tuple[str, ...]] = set()
        for words in map(_words, texts):
            self._runs |= {
                tuple(words[start : start + _RUN]) for start in range(max(1, len(words) - _RUN + 1))
            }
        self._runs.discard(())
        self._lengths = {len(run) for run in self._runs}
        self._starts = {run[0] for run in self._runs}

    def is_named_in(self, text: str) -> bool:
        return self._has_clue(text) and self._names.search(text) is not None

    def may_be_named_in(self, line: bytes) -> bool:
        """False only if no string of this JSON holds a name."""
        return b"\\u" in line or self._has_clue(line.decode(errors="replace"))

    def _has_clue(self, text: str) -> bool:
        return bool(self._clues) and any(map(_fold(text).__contains__, self._clues))

    def text(self, text: str, mark: str = FORGOTTEN) -> str:
        text = self._without_runs(text, mark) if self._runs else text
        return self._names.sub(mark, text) if self._has_clue(text) else text

    def json_text(self, text: str, mark: str) -> str:
        """Another program's JSON, which may escape any letter. The rest stays as it was written."""

        def scrubbed(string: re.Match[str]) -> str:
            with suppress(ValueError, msgspec.DecodeError):
                before = msgspec.json.decode(string[0]) if "\\" in string[0] else ""
                if (after := self.text(before, mark)) != before:
                    return msgspec.json.encode(after).decode()
            return string[0]

        return self.text(_JSON_STRING.sub(scrubbed, text), mark)

    def _without_runs(self, text: str, mark: str) -> str:
        """Word by word, so that quotes, commas and fences stay where they are."""
        words = _words(text)
        if self._starts.isdisjoint(words):
            return text
        going = {
            start + offset
            for start, word in enumerate(words)
            if word in self._starts
            for length in self._lengths
            if start + length <= len(words) and tuple(words[start : start + length]) in self._runs
            for offset in range(length)
        }
        if not going:
            return text
        tokens = [token for token in _TOKEN.finditer(text) if token[1]]
        # What stands before an ellipsis is the start of their next word.
        going |= {n + 1 for n in going if n + 1 < len(tokens) and text.startswith("…", tokens[n + 1].end())}
        pieces, end = [], 0
        for number in sorted(going):
            between = text[end : tokens[number].start()]
            pieces += [] if number - 1 in going and between in ("", " ") else [between, mark]
            end = tokens[number].end()
        return "".join([*pieces, text[end:]])

    def value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            if key == "subject":
                return self._subjects.get(value, value)
            return self._remembered(value) if len(value) < _SHORT else self.text(value)
        if isinstance(value, dict):
            return {
                name: self.value(item, name) if item and name not in _STRUCTURE else item
                for name, item in value.items()
            }
        return [self.value(item, key) for item in value] if isinstance(value, list) else value


def is_phrase(text: str) -> bool:
    return len(_words(text)) >= _RUN


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _TOKEN.findall(text) if word]


def _fold(text: str) -> str:
    """Joins all that `re.IGNORECASE` does, which takes the Turkish dotted and dotless letters for `i`."""
    return text.casefold().replace("\u0131", "i").replace("\u0307", "")
