"""Reads RSS, Atom and JSON feeds, and tells which entries have not been seen before."""

import calendar
import io
import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin

import msgspec

from morningwatch.findings.record import digest
from morningwatch.home import clock
from morningwatch.specialists.competitors.markup import check_xml, parse_html, renamed_tags
from morningwatch.specialists.protocol import SourceError

_ROOT = re.compile(r"<(?![?!])(?:[\w.-]+:)?([\w-]+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TRACKING = re.compile(r"(?<=[?&])(utm_\w+|ref|source|fbclid|gclid|mc_\w+)=[^&#]*&?")
_ENTITY = re.compile(rb"""<!ENTITY[^"'>]{0,200}("[^"]*|'[^']*)""")
# These are not read, and feedparser compares each with every one before it.
_LABELS = re.compile(rb"(?:[\w.-]+:)?(?:category|keywords|subject|tags)", re.IGNORECASE)
_LARGEST_EXPANSION = 20_000_000
_MOST_ENTRIES = 20_000
_MOST_KEYS = 50_000
_TEXT_IN_KEY = 200


class Entry(NamedTuple):
    id: str
    link: str
    title: str
    text: str
    published: clock.Stamp | None


class Feed(NamedTuple):
    format: str
    title: str
    entries: list[Entry]


class Keys(NamedTuple):
    """The ways to know an entry again. One that is empty, or shared within the feed, says nothing."""

    id: str
    link: str
    title: str
    words: str
    dated_title: str
    whole: str


class Memory(msgspec.Struct):
    format: str
    keys: list[str] = []
    """Most recently seen first."""


def read_feed(content: bytes, content_type: str, url: str) -> Feed | None:
    """None if it is no feed. The content decides, since servers label feeds carelessly."""
    start = content[:20_000].replace(b"\0", b"").decode("ascii", errors="ignore").lstrip()
    if start.startswith("{"):
        return _json_feed(content, url)
    root = _ROOT.search(_COMMENT.sub("", start)) if start.startswith("<") else None
    if not root or root[1].lower() not in ("rss", "feed", "rdf"):
        return None
    if not re.search(rb"</([\w.-]+:)?(rss|feed|rdf)\s*>", content[-5000:].replace(b"\0", b""), re.IGNORECASE):
        raise SourceError("The feed is cut off. The next run tries again.")
    plain = content.replace(b"\0", b"")
    if max(map(len, _ENTITY.findall(plain)), default=0) * plain.count(b"&") > _LARGEST_EXPANSION:
        raise SourceError("The feed declares entities that would swell it past the limit. Check the address.")
    check_xml(plain)
    try:
        return _xml_feed(content, content_type, url)
    except (ValueError, OverflowError, RecursionError) as error:
        raise SourceError(f"The feed is malformed ({error}). If this lasts, watch a page instead.") from None


def _xml_feed(content: bytes, content_type: str, url: str) -> Feed:
    from xml.sax import SAXException

    import feedparser

    # As a stream: given bytes, feedparser first tries them as a file's name.
    parsed = feedparser.parse(
        io.BytesIO(renamed_tags(content, _LABELS)),
        response_headers={"content-type": content_type if "charset" in content_type else "application/xml"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    _check_length(len(parsed.entries))
    entries = []
    for row in parsed.entries:
        moment = row.get("published_parsed") or dict.get(row, "updated_parsed")
        body = row["content"][0].get("value") if row.get("content") else row.get("summary")
        is_marked_up = "html" in row.get("title_detail", {}).get("type", "")
        entries.append(
            Entry(
                row.get("id", "").strip(),
                _absolute(url, row.get("link", "")),
                _text(row.get("title")) if is_marked_up else row.get("title", ""),
                _text(body),
                clock.from_epoch(calendar.timegm(moment)) if moment else None,
            )
        )
    # The parser forgives anything, so what it could make nothing of would pass for a feed with no news.
    is_broken = isinstance(parsed.get("bozo_exception"), SAXException)
    if is_broken and not any(map(any, entries)):
        raise ValueError("no entry can be read")
    return Feed(parsed.get("version") or "xml", _text(parsed.feed.get("title")), entries)


def _json_feed(content: bytes, url: str) -> Feed:
    try:
        feed = msgspec.json.decode(content.decode("utf-8-sig", errors="replace"), type=dict[str, Any])
        items = msgspec.convert(feed.get("items"), list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError):
        raise SourceError("It sent JSON that is cut off, or is no JSON Feed. Check the address.") from None
    _check_length(len(items))
    entries = []
    for item in items:
        said = {key: str(value) for key, value in item.items() if isinstance(value, str | int | float)}
        published = None
        with suppress(KeyError, ValueError):
            published = clock.normal_stamp(said["date_published"])
        text = _text(said.get("content_html")) or said.get("content_text") or said.get("summary", "")
        link = _absolute(url, said.get("url") or said.get("external_url", ""))
        entries.append(Entry(said.get("id", ""), link, said.get("title", ""), text, published))
    return Feed("json", str(feed.get("title") or ""), entries)


def _check_length(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise SourceError(f"It has more than the limit of {_MOST_ENTRIES:,} entries. Watch a shorter feed.")


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link.strip()) if link else ""
    except ValueError:
        return ""


def _text(html: str | None) -> str:
    if not html or not re.search("[<&]", html):
        return " ".join((html or "").split())
    tree = parse_html(html)
    tree.strip_tags(["script", "style"])
    return " ".join(tree.text(separator=" ").split())


def unseen(feed: Feed, memory: Memory) -> list[tuple[Entry, str]]:
    """Each new entry with a key of its own, oldest first. The memory is brought up to date."""
    known = set(memory.keys)
    every = {_keys(entry): entry for entry in feed.entries}
    shared = {key for key, times in Counter(key for keys in every for key in keys).items() if times > 1}
    telling = {
        keys: Keys._make("" if key in shared else key for key in keys)._replace(whole=keys.whole)
        for keys in every
    }
    has_moved = feed.format != memory.format
    ids_hold = any(keys.id in known for keys in telling.values())
    links_hold = any(keys.link in known for keys in telling.values())

    def is_known(keys: Keys) -> bool:
        if keys.id in known or (keys.link in known and keys.words in known):
            return True
        if keys.id and ids_hold and not has_moved:
            return False
        if keys.link and links_hold and not has_moved:
            # In a feed of one entry, there is no telling whether every entry has this link.
            is_own_link = not keys.id and len(every) > 1
            return keys.link in known and (is_own_link or keys.title in known)
        loose = (keys.link, keys.title) if has_moved else ()
        return not known.isdisjoint((keys.whole, keys.words, keys.dated_title, *loose))

    fresh = [(every[keys], told.id or keys.whole) for keys, told in telling.items() if not is_known(told)]
    current = [key for keys in every for key in keys if key]
    memory.format = feed.format
    memory.keys = list(dict.fromkeys(current + memory.keys))[: max(_MOST_KEYS, len(current))]
    return fresh[::-1]


def first_sight(feed: Feed) -> Memory:
    unseen(feed, memory := Memory(feed.format))
    return memory


def _keys(entry: Entry) -> Keys:
    link = re.sub(r"^https?://(www\.)?|/?[?&]?$", "", _TRACKING.sub("", entry.link))
    title, text = (re.sub(r"\W+", "", words.casefold()) for words in (entry.title, entry.text))
    parts: dict[str, list[str | None]] = {
        "id": [entry.id],
        "link": [link],
        "title": [title],
        "words": [title + text[:_TEXT_IN_KEY]],
        "dated_title": [title, entry.published],
        "whole": [f"{link} {title} {text}"],
    }
    return Keys(**{name: digest(name, *values) if all(values) else "" for name, values in parts.items()})
