"""GitHub's REST API through PyGithub, with every request sent by the read-only transport."""

import re
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Self, TypeVar
from urllib.parse import urlencode

import httpx
import msgspec
from github import Auth, Github

from morningwatch.home.network import USER_AGENT
from morningwatch.specialists.github.rows import Issue
from morningwatch.specialists.protocol import SourceDown, SourceError, Watch
from morningwatch.specialists.replies import (
    UNVERIFIED,
    Absent,
    PageGuard,
    answer_in_words,
    decode_reply,
)
from morningwatch.specialists.transport import Allow, ReadOnlyClient

T = TypeVar("T")

PAGE_SIZE = 100

_REPOSITORY = r"/(repos/[^/]+/[^/]+|repositories/\d+)"
_READABLE = r"(/issues|/pulls|/releases|/actions/runs|/actions/runs/\d+(/jobs)?|/actions/jobs/\d+/logs)?"
_FILES = r"/git/(trees|blobs)/[^/]+"
_ONE_ISSUE = r"/issues/\d+"
_ONE_PULL = r"/(pulls/\d+(/reviews)?|commits/\w+/(status|check-runs))"
_DEPLOYS = r"/(commits|deployments|deployments/\d+/statuses)"
_LOG_HOSTS = r"https://[\w.-]+\.(githubusercontent\.com|blob\.core\.windows\.net)"
_LOOPBACK = r"http://(127\.0\.0\.1|localhost)(:\d+)?"
_READ_ONLY_SCOPE = re.compile(r"read:.+|user:email")
TOKEN_STEPS = (
    "Make a fine-grained token at https://github.com/settings/personal-access-tokens/new, choose your "
    "repositories, grant Read-only on Metadata, Contents, Issues, Pull requests, Actions and Deployments, "
    "and put it under [github] in credentials.toml."
)


class Gone(Absent):
    """404 or 410, in the API's own words and not a proxy's."""


class Transferred(SourceError):
    """The issue's address leads to another issue."""


class PageTag(msgspec.Struct, array_like=True):
    etag: str
    next_url: str | None


PageTags = dict[str, PageTag]
"""By URL: what lets the next poll ask "has this page changed?" for free."""


class _Connection:
    """Stands where PyGithub's own connection would, which would retry, sleep and follow links unguarded."""

    def __init__(
        self,
        http: ReadOnlyClient,
        base_url: str,
        on_redirect: Callable[[httpx.URL, httpx.URL], None] | None = None,
    ) -> None:
        self._http = http
        self._on_redirect = on_redirect
        self._origin = str(httpx.URL(base_url).copy_with(raw_path=b"/")).rstrip("/")

    def request(self, verb: str, target: str, body: None, headers: dict[str, str], stream: bool) -> None:
        self._reply = self._http.request(
            verb, self._origin + target, headers=headers, on_redirect=self._on_redirect
        )

    def getresponse(self) -> SimpleNamespace:
        reply = self._reply
        return SimpleNamespace(
            status=reply.status,
            getheaders=reply.headers.items,
            read=lambda: reply.content.decode(errors="replace"),
        )


class GitHubClient:
    def __init__(self, watch: Watch) -> None:
        settings = watch.home.settings.sources.github
        base_url = settings.api_url
        token = watch.home.credentials.get("github", "token")
        self.has_token = token is not None
        self._watch = watch
        self._requester = Github(
            auth=Auth.Token(token) if token else None,
            base_url=base_url,
            user_agent=USER_AGENT,
            api_version="2022-11-28",
            retry=None,
            seconds_between_requests=None,
        ).requester
        api = Allow.under(base_url, _REPOSITORY + _READABLE)
        files = Allow.under(base_url, _REPOSITORY + _FILES)
        pulls = Allow.under(base_url, _REPOSITORY + _ONE_PULL)
        deploys = Allow.under(base_url, _REPOSITORY + _DEPLOYS)
        self._issue_rule = Allow.under(base_url, _REPOSITORY + _ONE_ISSUE)
        self._http = ReadOnlyClient(watch.trail, [api, files, pulls, deploys], settings.timeout)
        self._issue = _Connection(self._http.allowing([self._issue_rule]), base_url, self._stop_at_transfer)
        self._api = _Connection(self._http, base_url)
        # Only the download of a log may be sent on to another host.
        own_host = _LOOPBACK if re.match(_LOOPBACK + "(/|$)", base_url) else api.origin
        log_rules = [api, Allow("GET", f"{_LOG_HOSTS}|{own_host}", "/.*")]
        self._logs = _Connection(self._http.allowing(log_rules), base_url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str, shape: type[T]) -> T:
        return decode_reply("GitHub", self._fetch(self._api, path)[2], shape, path)

    def issue(self, path: str) -> Issue:
        return decode_reply("GitHub", self._fetch(self._issue, path)[2], Issue, path)

    def _stop_at_transfer(self, source: httpx.URL, target: httpx.URL) -> None:
        """The other repository is not ours to read, and the token may not cover it."""
        if target.path != source.path and self._issue_rule.permits(httpx.Request("GET", target)):
            raise Transferred(f"{source.path} has moved to {target.path}.")

    def log(self, path: str) -> str:
        return self._fetch(self._logs, path)[2]

    def pages(
        self, path: str, query: Mapping[str, object], shape: type[T], tags: PageTags
    ) -> Iterator[T | None]:
        """Each page in turn, or None for one that has not changed. `tags` is brought up to date."""
        known = dict(tags)
        tags.clear()
        url: str | None = f"{path}?{urlencode(query)}" if query else path
        guard = PageGuard("GitHub", path)
        while url:
            guard.visit(url)
            status, headers, text = self._fetch(self._api, url, known.get(url))
            if status == 304 and url in known:
                tags[url] = tag = known[url]
                yield None
            else:
                tag = PageTag(headers.get("etag", ""), _next_url(headers))
                if tag.etag:
                    tags[url] = tag
                yield decode_reply("GitHub", text, shape, path)
            url = tag.next_url

    def _fetch(
        self, through: _Connection, url: str, tag: PageTag | None = None
    ) -> tuple[int, dict[str, str], str]:
        asking = {"Accept": "application/vnd.github+json"} | ({"If-None-Match": tag.etag} if tag else {})
        # PyGithub keeps only the path of a full URL, so a link can never lead the token to another host.
        status, headers, text = self._requester.requestJson("GET", url, headers=asking, cnx=through)  # type: ignore[arg-type]
        self._watch.expires = headers.get("github-authentication-token-expiration")
        self._check_scopes(headers.get("x-oauth-scopes"))
        if status >= 400:
            raise self._failure(status, url.partition("?")[0], text)
        return status, headers, text

    def _check_scopes(self, header: str | None) -> None:
        """Only classic tokens tell their scopes; GitHub has no way to read a fine-grained token's."""
        if not self.has_token:
            self._watch.credential = "none"
        elif header is None:
            self._watch.credential = self._watch.credential or UNVERIFIED
        elif writes := [s for s in header.replace(",", " ").split() if not _READ_ONLY_SCOPE.fullmatch(s)]:
            self._watch.credential = "too broad"
            raise SourceDown(
                f"The GitHub token is refused because it can write (scopes: {', '.join(writes)}), and "
                f"Morningwatch takes only a read-only one. {TOKEN_STEPS}"
            )
        else:
            self._watch.credential = "read-only"

    def _failure(self, status: int, path: str, text: str) -> SourceError:
        answer = answer_in_words("GitHub", status, path, text)
        if status == 401 and not self.has_token:
            return Absent(f"{answer} It needs a token. {TOKEN_STEPS}")
        if status == 401:
            return SourceDown(f"{answer} The token is wrong or expired. {TOKEN_STEPS}")
        if status == 403:
            return SourceError(f"{answer} The token lacks a permission. {TOKEN_STEPS}")
        if status in (404, 409, 410):
            access = "the token covers it" if self.has_token else "it is public, or add a token"
            kind = Gone if status != 409 and re.match(r'\s*\{.*"message"', text, re.DOTALL) else Absent
            return kind(f"{answer} Check the product's `github` setting, and that {access}.")
        return SourceError(f"{answer} The next run tries again; if this lasts, check `base_url`.")


def _next_url(headers: Mapping[str, str]) -> str | None:
    link = re.search(r'<([^>]+)>;\s*rel="next"', headers.get("link", ""))
    return link[1] if link else None
