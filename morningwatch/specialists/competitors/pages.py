"""What a reader would say has changed between two sights of a page."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from morningwatch.home.text import counted, one_line
from morningwatch.specialists.competitors.noise import PRICE, words_of
from morningwatch.specialists.competitors.reading import Line

_MOST_REWORDINGS = 20
_SHORT_PAGE = 800
_OBSTACLE = re.compile(
    r"(enable|turn on|requires?|needs?) (\w+ )?javascript|javascript (is )?(required|disabled|must)"
    r"|just a moment|checking (your browser|if the site)|verify(ing)? (that )?you('re| are) (a )?human"
    r"|are you a (robot|human)|access (is )?denied|attention required|unusual traffic"
    r"|(been|was|request) blocked|(complete|solve) (the|this) \w*captcha|too many requests"
    r"|(down for|under|undergoing) (\w+ )?maintenance|(temporarily|service) unavailable"
    r"|page not found|^(403 )?forbidden|^(404 )?not found|something went wrong|internal server error"
    r"|bad gateway|(sign|log) in to continue|^loading\W*$|^please wait",
    re.IGNORECASE | re.MULTILINE,
)


class Change(NamedTuple):
    added: list[Line]
    removed: list[Line]

    @property
    def is_of_price(self) -> bool:
        """A sentence that is reworded round the same figure is no change of price."""
        after, before = ([PRICE.findall(line.text) for line in _priced(side)] for side in self)
        return before != after or any(line.name for line in _priced(self.added))

    def summary(self) -> str:
        added, removed = (_priced(self.added), _priced(self.removed)) if self.is_of_price else self
        old = {(line.heading, line.name): line for line in reversed(removed)}
        said = []
        for line in added[:3]:
            was = old.pop((line.heading, line.name), None)
            if was and (line.name or len(added) == len(removed)):
                said.append(f"{one_line(shown(was), 80)} → {one_line(line.text, 60)}")
            else:
                said.append(one_line(shown(line), 80))
        if not said:
            return f"removed {one_line(shown(removed[0]), 120)}"
        more = len(self.added) - len(said)
        return "; ".join(said) + (f"; and {counted(more, 'more line')}" if more else "")


def shown(line: Line) -> str:
    return f"{line.name}: {line.text}" if line.name else line.text


def compare(before: Sequence[Line], after: Sequence[Line]) -> Change | None:
    before, after = ([line for line in lines if _key(line.text)] for lines in (before, after))
    added, removed = _surplus(after, before, _text_key), _surplus(before, after, _text_key)
    if _joined(before) == _joined(after) and (added or removed):
        return None  # The same words in the same order, divided among other tags.
    if _joined(added) == _joined(removed):
        added, removed = [], []
    added, removed = _without_respellings(added, removed)
    arrived, left = _moves(before, after, added, removed)
    return Change(added + arrived, removed + left) if added or removed or arrived else None


def obstacle(lines: Sequence[Line], baseline: Sequence[Line], has_scripts: bool) -> str | None:
    """Why this is not the page itself, if it is not."""
    text = "\n".join(line.text for line in lines)
    if not text:
        return "is drawn by scripts, and has no text without them" if has_scripts else "is empty"
    if len(text) > _SHORT_PAGE or PRICE.search(text) or (baseline and share_kept(baseline, lines) >= 0.5):
        return None
    if said := _OBSTACLE.search(text):
        return f'shows a notice ("{said[0]}") in place of its content'
    if has_scripts and len(text) < 30:
        return "is drawn by scripts, and has almost no text without them"
    return None


def share_kept(before: Sequence[Line], after: Sequence[Line]) -> float:
    return 1 - len(_surplus(before, after, _text_key)) / len(before)


@lru_cache(maxsize=50_000)
def _key(text: str) -> str:
    return " ".join(words_of(text))


def _text_key(line: Line) -> str:
    return _unspaced(_key(line.text))


@lru_cache(maxsize=50_000)
def _unspaced(key: str) -> str:
    # Tags inside a word or a price leave spaces in one version and none in the other.
    return re.sub(r"(?<!\d) | (?!\d)", "", key)


def _place(line: Line) -> tuple[str, str]:
    return _key(PRICE.sub("", line.heading)), _key(line.name)


def _placed_key(line: Line) -> Hashable:
    return _text_key(line), _place(line)


def _joined(lines: Sequence[Line]) -> str:
    return "".join(map(_text_key, lines))


def _priced(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if PRICE.search(line.text)]


def _surplus(lines: Sequence[Line], others: Sequence[Line], key: Callable[[Line], Hashable]) -> list[Line]:
    """The lines that `others` has none or fewer of. Of equal lines, one in a new place is the extra."""
    extra = Counter(map(key, lines)) - Counter(map(key, others))
    in_place = Counter(map(_placed_key, others))
    surplus = []
    for line in lines:
        if not extra[key(line)]:
            continue
        if in_place[_placed_key(line)]:
            in_place[_placed_key(line)] -= 1
        else:
            extra[key(line)] -= 1
            surplus.append(line)
    return surplus


def _moves(
    before: Sequence[Line], after: Sequence[Line], added: Sequence[Line], removed: Sequence[Line]
) -> tuple[list[Line], list[Line]]:
    """Values, and features of plans, that now stand under another name that was there all along."""
    lasting = {_place(line) for line in before} & {_place(line) for line in after}
    plans = {_place(line)[0] for line in _priced([*before, *after]) if line.name and line.heading}
    told = set(map(id, [*added, *removed]))

    def moved(lines: Sequence[Line], others: Sequence[Line]) -> list[Line]:
        return [
            line
            for line in _surplus(lines, others, _placed_key)
            if id(line) not in told and _place(line) in lasting and (line.name or _place(line)[0] in plans)
        ]

    def named(lines: Sequence[Line], partners: Sequence[Line]) -> list[Line]:
        texts = set(map(_text_key, partners))
        return [
            Line(line.text, line.heading, line.name or line.heading)
            for line in lines
            if _text_key(line) in texts
        ]

    arrived, left = moved(after, before), moved(before, after)
    return named(arrived, left), named(left, arrived)


def _without_respellings(added: list[Line], removed: list[Line]) -> tuple[list[Line], list[Line]]:
    if max(len(added), len(removed)) > _MOST_REWORDINGS:
        return added, removed
    added, really_removed = list(added), []
    for old in removed:
        if new := next((new for new in added if _is_respelling(old.text, new.text)), None):
            added.remove(new)
        else:
            really_removed.append(old)
    return added, really_removed


def _is_respelling(old: str, new: str) -> bool:
    """One word of a sentence with a letter or two mended, or a row of labels in another order."""
    before, after = _key(old).split(), _key(new).split()
    if sorted(before) == sorted(after) and sum(word[0].isdigit() for word in before) < 2:
        return not PRICE.search(old)
    changed = [pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]]
    if len(before) != len(after) or len(before) < 3 or len(changed) != 1:
        return False
    one, other = changed[0]
    is_word = one.isalpha() and other.isalpha() and min(len(one), len(other)) >= 5
    return is_word and one[:2] == other[:2] and SequenceMatcher(None, one, other).ratio() >= 0.85
