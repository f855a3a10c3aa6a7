"""Parses HTML, and checks XML, that anyone may have written."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from morningwatch.specialists.protocol import SourceError

_DEEPEST = 1000
_MOST_TAGS = 200_000
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_NEED_NO_END = re.compile(
    "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|p|li|d[td]|t[rdh]|option|a"
    "|path|circle|rect|line|polyline|polygon|ellipse|use|stop",
    re.IGNORECASE,
)
_XML_TAG = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(?P<end>/?)(?P<name>[^\s<>/!?]++)(?P<rest>[^<>]*+)",
    re.DOTALL,
)


def parse_html(html: str | bytes) -> LexborHTMLParser:
    """Bytes are decoded as the page itself says."""
    depth = 0
    text = html if isinstance(html, str) else html.decode("latin-1")
    # Parsing takes time with the square of the depth.
    for number, tag in enumerate(_TAG.finditer(text)):
        if not _NEED_NO_END.fullmatch(tag[2]):
            depth = max(0, depth + (-1 if tag[1] else 1))
        _check(number, depth, "Watch a smaller page.")
    return LexborHTMLParser(html, encoding=isinstance(html, bytes))


def check_xml(content: bytes) -> None:
    """An end tag also ends what was left open inside it, as the stray HTML of a careless feed is."""
    stack: list[bytes] = []
    still_open = Counter[bytes]()
    for number, tag in enumerate(_XML_TAG.finditer(content)):
        name = tag["name"]
        if tag["end"]:
            while still_open[name]:
                still_open[ended := stack.pop()] -= 1
                if ended == name:
                    break
        elif name and not tag["rest"].endswith(b"/"):
            stack.append(name)
            still_open[name] += 1
        _check(number, len(stack), "Watch a shorter feed, or a page instead.")


def _check(tags: int, depth: int, remedy: str) -> None:
    if depth > _DEEPEST or tags > _MOST_TAGS:
        raise SourceError(f"It passes the limit of {_MOST_TAGS:,} tags or {_DEEPEST:,} levels. {remedy}")
