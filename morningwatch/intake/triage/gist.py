"""The few words that say which problem a report is about."""

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from morningwatch.intake.triage.cues import CUES, phrases
from morningwatch.intake.triage.memory import remembered
from morningwatch.intake.triage.prose import spaced
from morningwatch.intake.triage.rules import Kind, read
from morningwatch.intake.triage.words import STOP_WORDS, VAGUE_WORDS, stem, word_set, words

# The many ways to name one symptom or one everyday thing. Earlier rows win.
_SYMPTOMS = {
    "empty": r"blank|empty|(?:no|zero|0|without|without any|not (?:contain|have) any) (?:rows?|data|contents?"
    r"|bytes?|kb|records)|nothing in(?:side)?|(?:contains?|has) nothing|(?:white|black) screen",
    "crash": r"crash\w*|force clos\w+|(?:closes|quits) (?:itself|unexpectedly|immediately)|shuts down",
    "freeze": r"freez\w+|frozen?|hangs?|hanging|stuck|unresponsive|spins|spinning",
    "slow": r"slow\w*|sluggish|lag|lags|laggy"
    r"|takes? (?:forever|ages|too long|(?:\w+ ){0,3}(?:minutes?|seconds))(?: to (?:load|open))?",
    "twice": r"twice|doubled?|duplicated?|duplicates|two times",
    "wrong": r"(?<!something )(?<!went )wrong|incorrect\w*|inaccurate",
    "absent": r"missing|disappear\w*|vanish\w*|gone|lost"
    r"|(?:not|never) (?:\w+ )?(?:arriv\w+|receiv\w+|deliver\w+|came|comes?|coming|get|getting|got|sent)",
}
_SYNONYMS = {
    "login": r"(?:log|logs|logging|logged|sign|signs|signing|signed) (?:in|on|into)|logins?|signin|logon",
    "logout": r"(?:log|logs|logging|logged|sign|signs|signing|signed) (?:me |us )?(?:out|off)",
    "signup": r"sign(?:ing)? up|regist(?:er|ering|ration)",
    "checkout": r"check(?:ing)? out",
    "email": r"e mails?|mails?",
    "export": r"download\w*",
    "image": r"photos?|pictures?|pics?",
    "charge": r"billed",
    "pay": r"payments?|paid",
    "delete": r"remov(?:e|es|ed|ing)",
    "launch": r"start ?up|(?:on|at) start|(?:open|opening|start|starting) the app",
    "dark": r"night(?= mode| theme)",
    "mode": r"(?<=dark )theme",
}
_SPELLINGS = [(f" {name}", phrases(pattern)) for name, pattern in (_SYMPTOMS | _SYNONYMS).items()]
_SYMPTOM_STEMS = frozenset(map(stem, _SYMPTOMS))
_FILLER = frozenset(
    map(
        stem,
        word_set(
            """able actually add ago already anyone appear attempt back break button came cause click come
            complete completely constantly contain currently customer day die der das de el en end enough
            est et feature file find first friday generate give good great hit hour ist immediately instead
            la last latest le les like look love make many mine monday month need new next nice nicht notice
            open option page pas plan possible press produce put que report request result return saturday
            say screen see seen show soon start sunday take tap tell think throw thursday totally tuesday
            turn unfortunately user via want way wednesday week wish without yet"""
        ),
    )
)
# A version, host or identifier is one word: its parts would make any two of them look alike.
_DOTTED_NAME = re.compile(r"\b[^\W_]{1,40}(?:[._][^\W_]{1,40}){1,8}")
_FORM_FIELD = re.compile(r" \. (?:\w+ ){1,4}: (?:\.|(?:\w+ ){0,2}v?\d)")
_ENOUGH_WORDS = 3
_CONTEXT_WORDS = 20
_SENTENCES = 6


class Gist(NamedTuple):
    subject: frozenset[str]
    context: frozenset[str]
    """The subject, and the opening of the body."""
    symptoms: frozenset[str]
    headline: frozenset[str]
    """The part of the subject that the title gave."""
    wording: tuple[str, ...]
    """Every word of the title, or of the sentences that stand in for it, in order."""
    kind: Kind | None
    is_guess: bool
    """No sentence stood out, so the subject may be mostly boilerplate."""


@remembered("gists", Gist)
@lru_cache(maxsize=20_000)
def gist(title: str, body: str) -> Gist:
    reading = read(title, body)
    heading = spaced(_DOTTED_NAME.sub(lambda name: re.sub(r"[._]", "x", name[0]), reading.title))
    sentences = _sentences(reading.prose)
    headline, is_guess = _wording(heading), False
    filling: list[str] = []
    if not _says_enough(heading):
        points = [sentence for sentence in sentences if _makes_a_point(sentence)][:2]
        if not points and len(set(_telling(headline))) < 2:
            points, is_guess = sentences, len(sentences) > 1
        filling = _wording("".join(points))
    subject = _telling(headline + filling)
    opening = _telling(_wording("".join(sentences)))[:_CONTEXT_WORDS]
    return Gist(
        subject=frozenset(subject),
        context=frozenset(subject + opening),
        symptoms=_SYMPTOM_STEMS.intersection(subject),
        headline=frozenset(_telling(headline)),
        wording=tuple(headline if _telling(headline) else filling),
        kind=reading.kind if max(reading.evidence.values()) >= 1 else None,
        is_guess=is_guess,
    )


def _sentences(prose: str) -> list[str]:
    parts = (f" . {part} . " for part in prose.replace(" ? ", " ? . ").split(" . "))
    kept = (part for part in parts if not _FORM_FIELD.match(part) and _telling(_wording(part)))
    return list(islice(kept, _SENTENCES))


def _says_enough(heading: str) -> bool:
    telling = set(_telling(_wording(heading)))
    if " cannot " in heading:
        return bool(telling)
    return len(telling) + bool(telling & _SYMPTOM_STEMS) >= _ENOUGH_WORDS


def _makes_a_point(sentence: str) -> bool:
    """A complaint, a wish or a question, as opposed to small talk."""
    return not _SYMPTOM_STEMS.isdisjoint(_telling(_wording(sentence))) or any(
        cue.in_body >= 0.5 and cue.pattern.search(sentence) for cue in CUES.values()
    )


def _wording(text: str) -> list[str]:
    text = text[:1000]
    for name, pattern in _SPELLINGS:
        text = pattern.sub(name, text)
    return words(text)


def _telling(wording: list[str]) -> list[str]:
    kept = (word for word in wording if word in _SYMPTOMS or not _is_noise(word))
    return [stem(word) for word in kept]


def _is_noise(word: str) -> bool:
    is_number = word.isdigit() and not (len(word) == 3 and word[0] in "45")  # an HTTP status does tell
    return is_number or word in STOP_WORDS or word in VAGUE_WORDS or stem(word) in _FILLER
