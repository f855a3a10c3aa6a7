"""Which reports describe one problem, and so share one proposed unit of work.

A wrong merge hides a problem and a missed one costs a click, so doubt keeps reports apart. Word rarity is
not used: among ten reports of one fault, the words that matter are the commonest.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from morningwatch.intake.triage.gist import Gist, gist
from morningwatch.intake.triage.words import stem

_MEMBERS_COMPARED = 8
_GROUPS_COMPARED = 20
_GROUPS_PER_WORD = 200
_LONGEST_SWAP = 3
# Mostly these are a letter's small talk, but set against another noun they are a product's own.
_VAGUE_OR_A_THING = frozenset(map(stem, ("call", "contact", "message", "question", "test")))


def group_alike(groups: Sequence[Sequence[tuple[str, str]]], texts: Sequence[tuple[str, str]]) -> list[int]:
    """The group that each text joins; new groups are numbered from `len(groups)` as they first appear."""
    if not texts:
        return []
    known = _Groups()
    for group in groups:
        known.found([gist(*text) for text in group[:_MEMBERS_COMPARED]])
    gists = [gist(*text) for text in texts]
    # Terse reports go first: two wordy ones may each match a terse one and not match each other.
    tersest_first = sorted(range(len(texts)), key=lambda place: len(gists[place].subject))
    joined = {place: known.place(gists[place]) for place in tersest_first}
    numbers = {number: number for number in range(len(groups))}
    return [numbers.setdefault(joined[place], len(numbers)) for place in range(len(texts))]


class _Groups:
    def __init__(self) -> None:
        self._members: list[list[Gist]] = []
        self._about: defaultdict[str, list[int]] = defaultdict(list)

    def found(self, members: list[Gist]) -> int:
        number = len(self._members)
        self._members.append(members)
        for word in {word for member in members for word in member.subject}:
            self._about[word].append(number)
        return number

    def place(self, report: Gist) -> int:
        shared_words = Counter(
            number for word in sorted(report.subject) for number in self._about[word][-_GROUPS_PER_WORD:]
        )
        fits = {
            number: _fit(report, self._members[number])
            for number, _ in shared_words.most_common(_GROUPS_COMPARED)
        }
        if not any(fits.values()):
            return self.found([report])
        best = max(fits, key=fits.__getitem__)
        if len(self._members[best]) < _MEMBERS_COMPARED:
            self._members[best].append(report)
        return best


def _fit(report: Gist, members: list[Gist]) -> float:
    """Zero unless the report is like the first member or like most, so a group cannot drift by chaining."""
    likeness = [_likeness(report, member) for member in members]
    if not likeness[0] and 2 * sum(map(bool, likeness)) <= len(members):
        return 0
    return 0 if any(_conflict(report, member) for member in members) else max(likeness)


def _likeness(first: Gist, second: Gist) -> float:
    """The share of each subject that the other report echoes, or zero if that is too little to go on."""
    if first.subject.isdisjoint(second.subject):
        return 0
    if first.subject == second.subject:
        return 1
    if first.is_guess or second.is_guess:
        return 0
    first_echoed, second_echoed = first.subject & second.context, second.subject & first.context
    score = math.sqrt(len(first_echoed) / len(first.subject) * len(second_echoed) / len(second.subject))
    echoed = min(len(first_echoed), len(second_echoed))
    one_within_other = first_echoed == first.subject or second_echoed == second.subject
    if first.symptoms & second.symptoms:
        is_enough = echoed > 2 or (echoed == 2 and one_within_other)
        needed = 0.55 if one_within_other and echoed > 2 else 0.65
    else:
        # Two words name a feature, and a feature can have many faults.
        same_feature = first.subject - first.symptoms == second.subject - second.symptoms
        same_wish = one_within_other and first.kind == second.kind == "improvement"
        is_enough = echoed > 2 or (echoed == 2 and (same_feature or same_wish))
        needed = 0.7 if same_wish else 0.75
    return score if is_enough and score >= needed else 0


def _conflict(first: Gist, second: Gist) -> bool:
    if first.symptoms and second.symptoms and not first.symptoms & second.symptoms:
        return True
    pairs = ((first, second), (second, first))
    if all(one.headline and one.headline.isdisjoint(other.context) for one, other in pairs):
        return True
    if {first.kind, second.kind} == {"fix", "improvement"}:
        return True
    return _one_thing_swapped(first, second) or _name_two_things(first, second)


def _name_two_things(first: Gist, second: Gist) -> bool:
    """However they are put: "wrong dates in the order list", "the draft list shows wrong dates"."""
    neighbours = []
    for one, other in ((first, second), (second, first)):
        own = (one.headline | _VAGUE_OR_A_THING) - other.context - one.symptoms
        shared = (one.headline & other.headline) - one.symptoms
        pairs = list(pairwise(map(stem, one.wording)))
        neighbours.append(
            {("", after) for before, after in pairs if before in own and after in shared}
            | {(before, "") for before, after in pairs if after in own and before in shared}
        )
        if len(one.headline - other.headline) > 1:
            return False
    return not neighbours[0].isdisjoint(neighbours[1])


def _one_thing_swapped(first: Gist, second: Gist) -> bool:
    """One sentence about two things: "export to CSV is empty", "export to PDF is empty"."""
    start = _common_start(first.wording, second.wording)
    end = _common_start(first.wording[start:][::-1], second.wording[start:][::-1])
    for one, other in ((first, second), (second, first)):
        swapped = one.wording[start : len(one.wording) - end]
        things = (one.subject | _VAGUE_OR_A_THING) - other.context
        if len(swapped) > _LONGEST_SWAP or things.isdisjoint(map(stem, swapped)):
            return False
    return True


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    differences = (place for place, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))
