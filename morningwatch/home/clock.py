"""Time. Records hold UTC stamps, which sort as text; days are always the operator's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from morningwatch.home.errors import UsageError
from morningwatch.home.text import counted, one_line

Stamp = str
"""An instant in RFC 3339, in UTC and to the second: `2027-01-02T07:00:00Z`."""

LONGEST_DATE = 100

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}

# Small corrections of the clock are not a clock that was set back.
_SLACK = timedelta(minutes=1)
_behind = timedelta()


def now() -> datetime:
    return datetime.now(UTC) - _behind


@contextmanager
def turned_back(span: timedelta) -> Iterator[None]:
    """For the demo, which lives through its past. Every thread of the process goes with it."""
    global _behind
    _behind = span
    try:
        yield
    finally:
        _behind = timedelta()


def stamp(moment: datetime | None = None) -> Stamp:
    return (moment or now()).astimezone(UTC).isoformat(timespec="seconds").removesuffix("+00:00") + "Z"


def ago(**span: float) -> Stamp:
    return stamp(now() - timedelta(**span))


def is_still_before(until: Stamp, longest: timedelta) -> bool:
    """Whether a wait of at most `longest` goes on. One that ends later was set by a clock that ran ahead."""
    return stamp() < until <= stamp(now() + longest)


def was_set_back_since(at: Stamp) -> bool:
    return instant(at) > now() + _SLACK


def from_epoch(seconds: float) -> Stamp:
    """A time out of all reason becomes the nearest that can be written."""
    return stamp(datetime.fromtimestamp(min(max(seconds, 0), 2**37), UTC))


def instant(text: str) -> datetime:
    """Reads ISO 8601, taking a time with no offset as UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text.strip().upper())
    if not 1 < moment.year < 9999:  # Moving these between zones overflows.
        raise ValueError(f"year {moment.year} is out of range")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def normal_stamp(text: str) -> Stamp:
    """Any ISO 8601 time as a stamp. Raises ValueError."""
    moment = instant(text)
    return text if len(text) == 20 and text[10::9] == "TZ" and text[16] == ":" else stamp(moment)


def today(zone: tzinfo) -> date:
    return now().astimezone(zone).date()


def day_of(at: Stamp, zone: tzinfo) -> date:
    return instant(at).astimezone(zone).date()


def day_bounds(day: date, zone: tzinfo) -> tuple[Stamp, Stamp]:
    """The day's first instant and the next day's: 23 or 25 hours apart when the clocks change."""
    start = datetime.combine(day, time(), zone)
    return stamp(start), stamp(start + timedelta(days=1))


def parse_day(text: str, today: date, *, ahead: bool = False) -> date:
    """A day as people type it. `June 3` and `Friday` mean the last one, or with `ahead` the next."""
    words = " ".join(text.lower().split())
    if len(words) > LONGEST_DATE:
        raise UsageError(f"That is not a day: the limit is {LONGEST_DATE} characters. Write it like {today}.")
    direction = 1 if ahead else -1
    if words in _NEAR_DAYS:
        return today + timedelta(days=_NEAR_DAYS[words])
    if span := re.fullmatch(r"(?:in )?(\d{1,4}) ?(d|days?|w|weeks?)( ago)?", words):
        days = int(span[1]) * (7 if span[2].startswith("w") else 1)
        return today + timedelta(days=-days if span[3] else direction * days)
    for number, weekday in enumerate(_WEEKDAYS):
        if words in (weekday, weekday[:3]):
            days = (direction * (number - today.weekday())) % 7
            return today + timedelta(days=(days or 7) if ahead else -days)
    try:
        day = _calendar_day(words, today, direction)
    except (ValueError, ArithmeticError):
        day = None
    if day is None or not 1900 < day.year < 9999:
        raise UsageError(
            f"`{one_line(text, 40)}` is not a day. Write it like {today}, today, yesterday or 'June 3'."
        )
    return day


def _calendar_day(words: str, today: date, direction: int) -> date | None:
    if iso := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", words):
        return date(*map(int, iso.groups()))

    from dateutil import parser

    def read(year: int, month: int = 1, day: int = 1, *, dayfirst: bool = False) -> date:
        return parser.parse(words, default=datetime(year, month, day, tzinfo=UTC), dayfirst=dayfirst).date()

    # Two different leap-year defaults show which parts the text really gave.
    day, other = read(2000), read(2004, 3, 2)
    if (day.month, day.day) != (other.month, other.day):
        return None
    if (swapped := read(2000, dayfirst=True)) != day:
        raise UsageError(
            f"`{words}` could be {day:%B} {day.day} or {swapped:%B} {swapped.day}. Write the month's name."
        )
    if day.year == other.year:
        return day
    days = (today + timedelta(days=direction * offset) for offset in range(direction > 0, 8 * 366))
    return next(near for near in days if (near.month, near.day) == (day.month, day.day))


def age(since: Stamp, until: Stamp) -> str:
    minutes = max(0, int((instant(until) - instant(since)).total_seconds()) // 60)
    if minutes < 60:
        return counted(minutes, "minute") if minutes else "under a minute"
    return counted(minutes // 60, "hour") if minutes < 48 * 60 else counted(minutes // (24 * 60), "day")


def spoken(at: Stamp, zone: tzinfo) -> str:
    """A past or coming instant as one would say it: `today at 06:30`, `Tuesday`, `3 June 2026`."""
    moment = instant(at).astimezone(zone)
    days_away = (moment.date() - today(zone)).days
    for word, days in _NEAR_DAYS.items():
        if days == days_away:
            return f"{word} at {moment:%H:%M}"
    return f"{moment:%A}" if -7 < days_away < 0 else f"{moment.day} {moment:%B %Y}"
