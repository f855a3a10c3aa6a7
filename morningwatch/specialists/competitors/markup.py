"""Parses HTML, and checks XML, that anyone may have written."""

import re
from collections import Counter, defaultdict

from selectolax.lexbor import LexborHTMLParser

from morningwatch.specialists.protocol import SourceError

_DEEPEST = 1000
_MOST_TAGS = 200_000
_MOST_ATTRIBUTES = 5000
_MOST_OPTIONS = 20_000
_MOST_REOPENED = 10_000_000
_ORDINARY_SPAN = 100
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_NEED_NO_END = re.compile(
    "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|p|li|d[td]|t[rdh]|option|a"
    "|path|circle|rect|line|polyline|polygon|ellipse|use|stop",
    re.IGNORECASE,
)
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_WHOLE_TAG = re.compile(
    rf"<(?P<end>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?:{_ATTRIBUTE}){{0,{_MOST_ATTRIBUTES}}}+(?P<more>{_ATTRIBUTE})?"
)
_SKIPPED = re.compile(
    r"<!(?=--).*?(?:--!?>|\Z)"
    rf"|(?P<kept><(?:(?P<raw>script|style)(?=[\s/>])|[a-z][^\s/>]*+)(?:{_ATTRIBUTE})*+[\s/]*+>?)"
    r"(?(raw)(?:(?<=/>)|.*?(?=</(?P=raw)[\s/>]|\Z)))",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_FORMATTING = re.compile("a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u")
_XML_TAG = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(?P<end>/?)(?P<name>[^\s<>/!?]++)(?P<rest>[^<>]*+)",
    re.DOTALL,
)


def parse_html(html: str | bytes) -> LexborHTMLParser:
    """Bytes are decoded as the page itself says."""
    depth = 0
    text = html if isinstance(html, str) else html.decode("latin-1")
    # A script's `a<b` is no tag. What the checks pass over, the parser is not given either.
    text = _SKIPPED.sub(lambda found: found["kept"] or "<!---->", text)
    # Parsing takes time with the square of the depth.
    for number, tag in enumerate(_TAG.finditer(text)):
        if not _NEED_NO_END.fullmatch(tag[2]):
            depth = max(0, depth + (-1 if tag[1] else 1))
        _check(number, depth, "Watch a smaller page.")
    if excess := _excess(text):
        raise SourceError(f"It passes the limit of {excess}. Watch another page.")
    return (
        LexborHTMLParser(text)
        if isinstance(html, str)
        else LexborHTMLParser(text.encode("latin-1"), encoding=True)
    )


def _excess(text: str) -> str | None:
    """The other things that cost the parser time or memory with their square."""
    options = reopened = number = 0
    unclosed: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for number, tag in enumerate(_WHOLE_TAG.finditer(text)):
        if tag["more"]:
            return f"{_MOST_ATTRIBUTES:,} attributes in a tag"
        if (name := tag["name"].lower()) == "option":
            options += not tag["end"]
        elif not tag["end"] and _FORMATTING.fullmatch(name):
            unclosed[name].append((tag[0], number))
        elif tag["end"] and unclosed.get(name):
            written, start = unclosed[name].pop()
            reopened += len(written) * max(0, number - start - _ORDINARY_SPAN)
    # HTML copies an open <b> into each later paragraph. Of equal tags it keeps only three, and one link.
    del unclosed["a"][:-1]
    starts = dict(tag for tags in unclosed.values() for tag in reversed(tags))
    reopened += sum(len(written) * (number - start) for written, start in starts.items())
    if reopened > _MOST_REOPENED:
        return f"{_MOST_REOPENED:,} characters of formatting tags that are left open and so repeated"
    return f"{_MOST_OPTIONS:,} options" if options > _MOST_OPTIONS else None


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


def renamed_tags(content: bytes, names: re.Pattern[bytes]) -> bytes:
    """The same XML, with these elements under a name that means nothing."""

    def rename(tag: re.Match[bytes]) -> bytes:
        is_named = tag["name"] and names.fullmatch(tag["name"])
        return b"<%sunread%s" % (tag["end"], tag["rest"]) if is_named else tag[0]

    return _XML_TAG.sub(rename, content)


def _check(tags: int, depth: int, remedy: str) -> None:
    if depth > _DEEPEST or tags > _MOST_TAGS:
        raise SourceError(f"It passes the limit of {_MOST_TAGS:,} tags or {_DEEPEST:,} levels. {remedy}")
