"""The shortcuts that make `forget` quick must never pass over a copy."""

import html
import json
import random
import re
from contextlib import suppress

import msgspec

from morningwatch.findings.record import decode_finding, new_finding
from morningwatch.upkeep.scrubber import Scrubber
from morningwatch.upkeep.skimming import skim_finding

# Letters whose cases are not one to one, scripts without spaces, and what JSON and HTML escape.
LETTERS = "abiIksS\u0130\u0131\u017f\u212a\u00df\u1e9e\u03c3\u03c2\u03a3\u00b5\u03bc\u0345ëЖж請求書ขอ𐐀𐐨"
SIGNS = " \"'/\\&<@._-\u0307"
CASES = (str, str.upper, str.lower, str.casefold, str.title, str.swapcase)
ENCODINGS = (
    msgspec.json.encode,
    lambda text: json.dumps(text).encode(),
    lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/").encode(),
    lambda text: (
        b'"%s"' % re.sub(b"(?s)..", lambda two: b"\\u" + two[0].hex().encode(), text.encode("utf-16-be"))
    ),
)


def test_a_name_is_found_wherever_a_plain_search_finds_it():
    chance, found = random.Random(1), 0
    for _ in range(2000):
        name = "".join(chance.choices(LETTERS + SIGNS, k=chance.randint(1, 5)))
        scrubber = Scrubber([name], [], {})
        plain = re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", re.IGNORECASE)
        for _ in range(5):
            copy = "".join(chance.choice(CASES)(letter) for letter in name)
            copy = re.sub("(?i)i", chance.choice("iI\u0130\u0131"), copy)
            text = chance.choice(LETTERS + SIGNS + "\n") + copy + chance.choice(LETTERS + SIGNS)
            assert scrubber.value([text]) == [plain.sub("[forgotten]", text)]
            if plain.search(text):
                found += 1
                assert all(scrubber.may_be_named_in(encode(text)) for encode in ENCODINGS), (name, text)
    assert found > 3000


def test_four_words_in_a_row_go_however_they_were_copied():
    chance = random.Random(2)
    for _ in range(1000):
        words = ["".join(chance.choices("abksßλëЖ請求書ขอ𐐀", k=chance.randint(1, 4))) for _ in range(7)]
        scrubber = Scrubber([], [" ".join(words)], {})
        start = chance.randrange(4)
        copy = "".join(
            chance.choice(CASES)(word) + chance.choice([" ", ", ", "\r\n", "\t", " <", '" ', "/", " & "])
            for word in words[start : start + 4]
        )
        for text in (copy, html.escape(copy)):
            line = chance.choice(ENCODINGS)(f"0 {text} 9").decode()
            for left in (
                scrubber.value(json.loads(line)),
                json.loads(scrubber.json_text(line, "[forgotten]")),
            ):
                assert re.findall(r"\w+", html.unescape(left).replace("forgotten", "")) == ["0", "9"], line


def test_skimming_and_reading_agree_on_what_a_line_is():
    def origin(read, line):
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            found = read(line)
            return found.v, found.id, found.source, found.product

    whole = msgspec.to_builtins(new_finding("crm", "shop", "note", "a", 0, "A call"))
    values = ("", "x", "HIGH", 2, None, {}, "0001-01-01T00:00:00Z", "2027-01-02 07:00+01:00", "me@a.example")
    lines = [msgspec.json.encode(whole | {key: value}) for key in whole for value in values]
    lines += [msgspec.json.encode({name: whole[name] for name in whole.keys() - {key}}) for key in whole]
    lines.append(msgspec.json.encode(whole).replace(b"{}", b'{"a":' + b"[" * 700 + b"]" * 700 + b"}"))
    assert [origin(skim_finding, line) for line in lines] == [origin(decode_finding, line) for line in lines]
