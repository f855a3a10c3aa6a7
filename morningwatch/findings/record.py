"""The finding: the contract between the specialists and the master.

Findings about one subject form a thread, and the newest decides its state. A report, or anything above
`info`, holds the subject open; an `info` finding resolves it.
"""

from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, get_args

import msgspec

from morningwatch.home import clock
from morningwatch.home.journal import FORMAT, Record
from morningwatch.home.masking import is_plainly_clean, mask, mask_values
from morningwatch.home.text import shorten

Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

REPORT_KINDS = frozenset(
    {"issue.opened", "issue.edited", "issue.reopened", "issue.standing", "feedback.received"}
)
"""Findings that hold a person's words about the product, and so get a verdict."""

_ONE_OFF_KINDS = frozenset({"page.changed", "feed.entry", "revenue.mrr"})

LONGEST_TITLE = 300
LONGEST_BODY = 20_000
_FEW_BRACKETS = 30

_SEVERITY_WORDS: dict[str, Severity] = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("", "ok"), "info"),
    **dict.fromkeys(("warn", "warning", "moderate"), "medium"),
    "error": "high",
    "fatal": "critical",
}


class Finding(Record, kw_only=True):
    id: str
    at: clock.Stamp
    source: str
    product: str
    kind: str
    subject: str
    severity: Severity
    title: str
    body: str
    url: str | None
    data: dict[str, Any]

    @property
    def is_report(self) -> bool:
        return self.kind in REPORT_KINDS

    @property
    def holds_open(self) -> bool:
        return self.severity != "info" or self.is_report

    @property
    def is_one_off(self) -> bool:
        """An event, which nothing will ever resolve. It is told once and not carried."""
        return self.kind in _ONE_OFF_KINDS or self.data.get("one_off") is True

    @property
    def is_carried(self) -> bool:
        """Whether later briefings need it. Of one-off findings, only those that a proposal may rest on."""
        if not self.is_one_off or self.is_report or self.source in ("sentry", "advisories"):
            return self.holds_open
        if self.source in ("stripe", "competitors"):
            return self.holds_open and self.kind.startswith("payment")
        return level(self.severity) >= level("high")

    @property
    def ref(self) -> str:
        """What a person calls this report: the issue's number, or the row's own id."""
        return str(self.data.get("number", self.data.get("ref", self.id)))

    @property
    def words(self) -> tuple[str, str]:
        """A report's own title and body, without the title that we give to one that has none."""
        return "" if self.data.get("untitled") else self.title, self.body

    @property
    def labels(self) -> list[str]:
        labels = self.data.get("labels")
        return [str(label) for label in labels] if isinstance(labels, list) else []

    @property
    def happened(self) -> clock.Stamp:
        """When the source says that it happened, or else when it was seen."""
        try:
            return _normal_stamp(str(self.data["created"]))
        except (KeyError, ValueError):
            return self.at


# Incidents are found by sorting and bisecting on `happened`.
_normal_stamp = lru_cache(maxsize=50_000)(clock.normal_stamp)


def level(severity: Severity) -> int:
    return SEVERITIES.index(severity)


def digest(*parts: object) -> str:
    return sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def new_finding(
    source: str,
    product: str,
    kind: str,
    subject: str,
    event: object,
    title: str,
    *,
    severity: Severity = "info",
    body: str = "",
    url: str | None = None,
    data: dict[str, Any] | None = None,
    at: clock.Stamp | None = None,
) -> Finding:
    """`event` is the source's own id for what happened, or a count of the subject's changes.

    It is never the time of looking, so a rerun makes the same id. Text is masked before it is cut, so
    that no half of a key is left.
    """
    return Finding(
        id=digest(source, product, kind, subject, event),
        at=at or clock.stamp(),
        source=source,
        product=product,
        kind=kind,
        subject=_masked_subject(subject),
        severity=severity,
        title=shorten(mask(title), LONGEST_TITLE),
        body=shorten(mask(body), LONGEST_BODY) if body else "",
        url=mask(url) if url else None,
        data=mask_values(data) if data else {},
    )


def _masked_subject(subject: str) -> str:
    """Two subjects that differ only in what is masked stay two."""
    masked = mask(subject)
    return subject if masked == subject else f"{masked} {digest(subject)}"


class _Line(msgspec.Struct):
    """What any program may append."""

    at: str
    source: str
    product: str
    title: str
    v: int = FORMAT
    id: str | int | None = None
    kind: str | None = None
    subject: str | int | None = None
    severity: str | None = None
    body: str | None = None
    url: str | None = None
    data: dict[str, Any] | None = None


_decode_line = msgspec.json.Decoder(_Line).decode


def is_shallow(line: bytes) -> bool:
    return line.count(b"{") + line.count(b"[") < _FEW_BRACKETS


def decode_finding(text: bytes) -> Finding:
    line = _decode_line(text)
    if not (line.source and line.product and line.title):
        raise ValueError("`source`, `product` and `title` must not be empty")
    severity = _SEVERITY_WORDS.get((line.severity or "").strip().lower())
    if severity is None:
        raise ValueError(f"`severity` must be one of {', '.join(SEVERITIES)}")
    try:
        at = clock.normal_stamp(line.at)
    except ValueError:
        raise ValueError("`at` must be a time like 2027-01-02T07:00:00Z") from None
    # Most of our own lines. Masking is also what refuses data that is nested too deeply.
    if line.id and line.kind and line.subject and is_shallow(text) and is_plainly_clean(text):
        return Finding(
            v=line.v,
            id=str(line.id),
            at=at,
            source=line.source,
            product=line.product,
            kind=line.kind,
            subject=str(line.subject),
            severity=severity,
            title=shorten(line.title, LONGEST_TITLE),
            body=shorten(line.body or "", LONGEST_BODY),
            url=line.url or None,
            data=line.data or {},
        )
    finding = new_finding(
        line.source,
        line.product,
        line.kind or ("feedback.received" if line.source == "feedback" else "note"),
        line.title if line.subject in (None, "") else str(line.subject),
        # With no id of its own, only its time and content tell a recurrence from a repeat.
        None if line.id else (line.at, line.title, severity, line.body, line.url, line.data),
        line.title,
        severity=severity,
        body=line.body or "",
        url=line.url,
        data=line.data,
        at=at,
    )
    finding.v = line.v
    if line.id:
        finding.id = str(line.id)
    return finding
