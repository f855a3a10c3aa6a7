"""Feeds, and the manners and guards of fetching."""

import json
import re
import socket
from unittest.mock import Mock

import httpx
import pytest

from morningwatch.demo.loopback import Response
from morningwatch.demo.website import Website, pricing_page, rss_feed
from tests.support.sources import change_settings, values

PAGE = pricing_page({"Pro": ["$29", "Audit log"]})


def rss(posts, ids=True, link="https://rival.example/{}"):
    items = "".join(
        f"<item><title>Post {n}</title><link>{link.format(n)}</link>"
        f"<description>&lt;p&gt;Text {n}</description>"
        f"<pubDate>Mon, 0{n} Jan 2001 00:00:00 GMT</pubDate>{f'<guid>rss-{n}</guid>' * ids}</item>"
        for n in posts
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>Rival</title>{items}</channel></rss>'


def atom(posts):
    entry = (
        '<entry><id>tag:{0}</id><title>Post {0}</title><link href="/{0}"/><summary>Text {0}</summary></entry>'
    )
    entries = "".join(map(entry.format, posts))
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Rival</title>{entries}</feed>'


def json_feed(posts):
    items = [
        {"id": n, "url": f"https://rival.example/{n}/?utm_source=x", "title": f"Post {n}"} for n in posts
    ]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "title": "Rival", "items": items})


@pytest.fixture
def shown(rival, poll):
    """Serves a feed, and gives the titles of what was new in it."""

    def show(feed, status=0):
        rival.pages["/watched"] = feed
        return [title.removeprefix("Rival: ") for title in values(poll("competitors", status), "title")]

    return show


@pytest.mark.parametrize(
    "write",
    [rss, atom, json_feed, lambda posts: rss(posts, ids=False), lambda posts: rss(posts, False, "/changelog"),
     lambda posts: rss_feed("Rival", *(f"Post {n}" for n in posts))],
)  # fmt: skip
def test_each_unseen_entry_is_one_finding_whatever_its_date(shown, write):
    assert shown(write([5])) == []
    assert shown(write([6, 5, 1])) == ["Post 1", "Post 6"]
    assert shown(write([7])) == ["Post 7"]
    assert shown(write([1, 5, 6, 7])) == []


def test_a_change_of_format_or_an_edit_repeats_nothing(shown):
    shown(rss([2, 1]))
    assert shown(rss([2, 1]).replace("Post 2", "Post two")) == []
    assert shown(rss([2, 1]).replace("rss-", "moved-")) == []
    assert shown(atom([3, 2, 1])) == ["Post 3"]
    assert shown(json_feed([4, 3, 2, 1])) == ["Post 4"]
    assert shown(rss([4, 3, 2, 1], ids=False).replace("Post 2", "Post 2, mended")) == []


def test_entries_that_read_the_same_are_told_apart_by_their_ids(shown):
    def releases(*posts):
        return re.sub(r"(Post|Text) \d", "Bug fixes", rss(posts, link="/changelog"))

    shown(releases(1))
    assert shown(releases(2, 1)) == ["Bug fixes"]


SWOLLEN = f'<!DOCTYPE r [\n<!ENTITY a "{"a" * 9999}">\n]>\n' + rss_feed("Rival", "X").replace(
    "X", "&a;" * 99_999
)
MALFORMED = rss_feed("Rival", "X").replace("X", "& &#99999999;")


@pytest.mark.parametrize(
    "broken",
    [rss([2, 1])[:-30], rss([]), PAGE, json_feed([2])[:-5], '{"error": 1}', SWOLLEN, MALFORMED],
    ids=["cut off", "empty", "a page", "cut-off JSON", "other JSON", "swollen", "malformed"],
)
def test_a_broken_feed_loses_nothing(shown, broken):
    shown(rss([1]))
    assert shown(broken, status=1) == []
    assert shown(rss([2, 1])) == ["Post 2"]


@pytest.mark.parametrize(
    ("inside", "refusal"),
    [
        ("<item>" + "<a>" * 1000 + "</a>" * 1000 + "</item>", "1,000 levels. Watch a shorter feed"),
        ("<item><![CDATA[<title>Post 1</title></item>", "no entry can be read"),
    ],
    ids=["deep", "swallowed"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_feed_that_cannot_be_read_is_no_baseline(mw, rival, inside, refusal, encoding):
    rival.pages["/watched"] = f"<rss><channel>{inside}</channel></rss>".encode(encoding)
    assert refusal in mw("watch", "competitors", status=1).stderr


def test_tags_that_are_left_open_in_many_entries_are_no_nesting(shown):
    stray = "<br>" * 400 + "<![CDATA[" + "<li>" * 1001 + "]]>" + "<img/>" * 1001
    items = [f"<item><title>Post {n}</title><description>{stray}</description></item>" for n in range(4)]
    shown(f"<rss><channel>{items.pop()}</channel></rss>")
    assert len(shown(f"<rss><channel>{''.join(items)}</channel></rss>")) == 3


def test_every_entry_of_the_corpus_feeds_is_found_once(mw, rival, poll, corpus):
    for name, expected in json.loads((corpus / "feeds/expected.json").read_text()).items():
        (mw.home / "state/cursors/competitors.shop.json").unlink(missing_ok=True)
        content = (corpus / "feeds" / name).read_bytes()
        polls = []
        for feed in (rss_feed("Empty"), content, content + b"\n"):
            rival.pages["/watched"] = feed
            polls.append(poll("competitors"))
        assert list(map(len, polls)) == [0, expected["entries"], 0], name
        assert (expected["first_title"] or "")[:80] in polls[1][-1]["title"]


def test_robots_txt_is_obeyed_also_after_a_redirect(mw, rival):
    rival.pages = {
        "/robots.txt": "User-agent: morningwatch\nDisallow: /watched\nDisallow: /private",
        "/private": PAGE,
    }
    assert "robots.txt forbids /watched" in mw("watch", "competitors", status=1).stderr
    change_settings(mw, "/watched", "/moved")
    rival.interfere = lambda r: (
        Response(status=301, headers={"Location": "/private"}) if r.path == "/moved" else None
    )
    assert "robots.txt forbids /private" in mw("watch", "competitors", status=1).stderr
    assert {request.path for request in rival.requests} == {"/robots.txt", "/moved"}


def test_one_site_that_is_down_holds_up_no_other(mw, rival, poll, pauses):
    with Website() as down:
        down.interfere = lambda request: Response(status=429)
        change_settings(mw, "competitors = [", f'competitors = ["{down.url}/a", ')
        for price in ("$29", "$35"):
            rival.pages["/watched"] = PAGE.replace("$29", price)
            found = poll("competitors", status=1)
    assert values(found, "kind") == ["page.changed"]


@pytest.mark.parametrize(
    ("target", "is_followed"),
    [("inside.example", False), ("10.0.0.5", False), ("127.0.0.1", False), ("[::ffff:10.0.0.5]", False),
     ("both.example", False), ("www.rival.example", True)],
)  # fmt: skip
def test_no_redirect_leads_from_a_public_address_to_a_private_one(mw, monkeypatch, target, is_followed):
    """The resolver and the sending are both stood in for, so nothing is connected to."""
    public, asked = "8.8.8.8", []
    names = {"inside.example": ["10.0.0.5"], "both.example": [public, "10.0.0.5"]}

    def resolve(host, *_, **__):
        addresses = names.get(host) or [public if host.endswith("rival.example") else host]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in addresses]

    def send(_, request):
        asked.append(request.url.host)
        if request.url == "https://rival.example/pricing":
            return httpx.Response(302, headers={"Location": f"http://{target}/pricing"})
        return httpx.Response(200, text=PAGE)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
    mw.configure('[products.shop]\ncompetitors = ["https://rival.example/pricing"]')
    result = mw("watch", "competitors", status=0 if is_followed else 1)
    assert (set(asked) != {"rival.example"}, "private address" not in result.stderr) == (
        is_followed,
        is_followed,
    )


@pytest.mark.parametrize(
    "url", ["rival.example/pricing", "file:///etc/hostname", "https://a:b@rival.example"]
)
def test_an_address_that_is_not_a_plain_web_one_is_refused(mw, url):
    mw.configure(f'[products.shop]\ncompetitors = ["{url}"]')
    assert "starts with https://" in mw("watch", status=2).stderr


@pytest.mark.parametrize("looks_private", [None, "rival.example"])
def test_a_name_that_resolves_otherwise_when_used_is_sent_nothing(mw, monkeypatch, looks_private):
    """The resolver and the sockets are both stood in for, so nothing is connected to."""
    public, private, sent_to = "8.8.8.8", "10.0.0.5", set()

    def resolve(host, *_, **__):
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 6, "", (private if host == looks_private else public, 0))
        ]

    def connect(address, *_, **__):
        peer, asked = public if address[0] == "rival.example" else private, []

        def send(data):
            sent_to.add(peer)
            asked.append(data)
            return len(data)

        def receive(_):
            status = "404 No" if b"robots" in asked[0] else "302 Go\r\nLocation: http://shifty.example/"
            return f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n".encode()

        return Mock(getpeername=lambda: (peer, 80), send=send, recv=receive)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "create_connection", connect)
    monkeypatch.setenv("no_proxy", "*")
    mw.configure('[products.shop]\ncompetitors = ["http://rival.example/pricing"]')
    assert "shifty.example, a private address" in mw("watch", "competitors", status=1).stderr
    assert sent_to == {public}
