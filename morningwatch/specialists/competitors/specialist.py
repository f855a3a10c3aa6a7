"""One look at each of a product's competitors. The first sight of an address is a silent baseline."""

import codecs
import re
from datetime import timedelta

import httpx
import msgspec

from morningwatch.findings.record import Finding, digest
from morningwatch.home import clock
from morningwatch.home.text import one_line, shorten, web_url
from morningwatch.specialists.competitors import feeds, pages
from morningwatch.specialists.competitors.fetching import Fetcher, validators_of
from morningwatch.specialists.competitors.reading import Line, read_html, read_plain_text
from morningwatch.specialists.protocol import SourceError, Watch
from morningwatch.specialists.transport import Reply, shown_url

_MOST_LINES_TOLD = 300
_ENTRY_TEXT = 4000
# A page that has lost nearly everything is taken to be broken, until it has stayed so for this long.
_SHRUNK_TO = 0.25
_SHRUNK_FOR = timedelta(days=3)


class Sight(msgspec.Struct):
    validators: dict[str, str] = {}
    feed: feeds.Memory | None = None
    lines: list[Line] = []
    was_whole: bool = False
    """Whether the page ended with </html>."""
    changes: int = 0
    shrunk_since: clock.Stamp | None = None


def observe(watch: Watch) -> None:
    urls = dict.fromkeys(watch.home.product(watch.product).competitors)
    saved, wanted = watch.cursor(dict[str, Sight]) or {}, set(map(digest, urls))
    sights = {key: sight for key, sight in saved.items() if key in wanted}
    fetcher = Fetcher(watch)
    with fetcher.http:
        for url in urls:
            sight, findings = sights.setdefault(digest(url), Sight()), []
            try:
                reply = fetcher.fetch(url, sight.validators)
                if reply.status == 304:
                    continue
                findings = _look(watch, url, reply, sight)
                sight.validators = validators_of(reply)
            except SourceError as error:  # One site that is down says nothing about the next.
                watch.gaps.append(f"{shown_url(httpx.URL(url))}: {error}")
            watch.commit(findings, sights)


def _look(watch: Watch, url: str, reply: Reply, sight: Sight) -> list[Finding]:
    """The sight is changed only if all goes well, so a fault keeps the baseline."""
    feed = feeds.read_feed(reply.content, reply.headers.get("content-type", ""), str(reply.url))
    if feed is None and sight.feed:
        raise SourceError(
            "It was a feed, and now sends something else. If the feed has moved, change the address."
        )
    if feed is None:
        return _page_changes(watch, url, reply, sight)
    if sight.feed is None:
        sight.feed, sight.lines = feeds.first_sight(feed), []
        return []
    if sight.feed.keys and not feed.entries:
        raise SourceError("The feed is empty, though it had entries. If this lasts, check the address.")
    publisher, subject = one_line(feed.title, 60) or _name(url), _subject(url)
    return [
        watch.finding(
            "feed.entry",
            f"{subject} {key}",
            None,
            f"{publisher}: {entry.title or shorten(entry.text, 120) or 'a new entry'}",
            body=shorten(entry.text, _ENTRY_TEXT),
            url=web_url(entry.link) or subject,
            data={"feed": subject, "published": entry.published},
        )
        for entry, key in feeds.unseen(feed, sight.feed)
    ]


def _page_changes(watch: Watch, url: str, reply: Reply, sight: Sight) -> list[Finding]:
    lines, baseline = _lines(reply), sight.lines
    if reason := pages.obstacle(lines, baseline, b"<script" in reply.content.lower()):
        raise SourceError(f"The page {reason}. If this lasts, watch the site's feed or another page instead.")
    is_whole = b"</html" in reply.content[-20_000:].lower()
    change = pages.compare(baseline, lines) if baseline else None
    is_cut_off = change and sight.was_whole and not is_whole and len(lines) < len(baseline)
    if is_cut_off or len(lines) < len(baseline) * _SHRUNK_TO:
        sight.shrunk_since = min(sight.shrunk_since or clock.stamp(), clock.stamp())
        if clock.now() < clock.instant(sight.shrunk_since) + _SHRUNK_FOR:
            raise SourceError(
                f"The page has lost much of its text, and may be broken or cut off. If it stays so for "
                f"{_SHRUNK_FOR.days} days, that is told as a change."
            )
    sight.lines, sight.was_whole, sight.shrunk_since = lines, is_whole, None
    if change is None:
        return []
    sight.changes += 1
    is_of_price = change.is_of_price
    added, removed = ([pages.shown(line) for line in side[:_MOST_LINES_TOLD]] for side in change)
    return [
        watch.finding(
            "page.changed",
            _subject(url),
            [sight.changes, added, removed],
            f"{'Prices changed' if is_of_price else 'Changed'} at {_name(url)}: {change.summary()}",
            severity="medium" if is_of_price else "low",
            body="\n".join([*(f"+ {text}" for text in added), *(f"- {text}" for text in removed)]),
            url=_subject(url),
            data={"added": added, "removed": removed, "price": is_of_price},
        )
    ]


def _lines(reply: Reply) -> list[Line]:
    content: str | bytes = reply.content
    said = re.search(r"charset=[\"']?([\w-]+)", reply.headers.get("content-type", ""), re.IGNORECASE)
    try:
        text = reply.content.decode(said[1] if said and content[:3] != codecs.BOM_UTF8 else "utf-8-sig")
        content = text
    except (LookupError, ValueError):  # The page's own <meta> may know better.
        text = reply.content.decode(errors="replace")
    if "\0" in text[:2000] or text.startswith("%PDF"):
        raise SourceError("It is neither a page nor a feed. Check the address.")
    is_html = text.lstrip().startswith("<") or re.search(r"<(html|body)\b", text[:5000], re.IGNORECASE)
    return read_html(content) if is_html else read_plain_text(text)


def _subject(url: str) -> str:
    """A private feed's address holds its key, which is not for the record."""
    shown = shown_url(httpx.URL(url))
    return shown.removesuffix("?…") if "…" in shown else url


def _name(url: str) -> str:
    address = httpx.URL(url)
    return address.host.removeprefix("www.") + address.path.rstrip("/")
