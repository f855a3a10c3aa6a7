"""Cron expressions as crontab(5) reads them, on APScheduler's triggers."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Any

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_DAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class Cron:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._fields = tuple(_SHORTHANDS.get(expression.strip(), expression).lower().split())

    def check(self) -> None:
        """Raises ValueError for an expression that is malformed or never fires."""
        try:
            self.next_after(datetime(2000, 1, 1, tzinfo=UTC), UTC)
        except ValueError:
            raise ValueError(
                f"`schedule` {self._expression!r} is not a cron expression that ever fires. Write five "
                "fields (minute, hour, day, month, weekday), like '0 7 * * *' for 07:00 each day."
            ) from None

    def next_after(self, moment: datetime, zone: tzinfo) -> datetime:
        """The first firing later than `moment`, in UTC."""
        if self._fields[1:] and self._fields[1].startswith("*"):
            return self._first_after(moment, zone)
        # A set hour is read off the wall clock, so it comes once even on a night that repeats or skips it.
        wall = moment.astimezone(zone).replace(tzinfo=UTC)
        while True:
            wall = self._first_after(wall, UTC)
            if (firing := wall.replace(tzinfo=zone, fold=0).astimezone(UTC)) > moment:
                return firing

    def _first_after(self, moment: datetime, zone: tzinfo) -> datetime:
        start = (moment.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)).astimezone(zone)
        firings = [trigger.get_next_fire_time(None, start) for trigger in _triggers(self._fields, zone)]
        first: datetime = min(firing.astimezone(UTC) for firing in firings if firing)
        return first


@cache  # Hundreds of jobs share a few schedules.
def _triggers(fields: tuple[str, ...], zone: tzinfo) -> list[Any]:
    from apscheduler.triggers.cron import CronTrigger

    minute, hour, day, month, weekday = fields
    # With both a day and a weekday, cron fires on either; APScheduler would want both.
    either = not day.startswith("*") and not weekday.startswith("*")
    days = [(day, "*"), ("*", _named(weekday))] if either else [(day, _named(weekday))]
    return [
        CronTrigger(minute=minute, hour=hour, day=day, month=month, day_of_week=weekday, timezone=zone)
        for day, weekday in days
    ]


def _named(weekdays: str) -> str:
    """Cron counts from Sunday and APScheduler from Monday; they agree on names."""
    for number, name in enumerate(_DAY_NAMES):
        weekdays = weekdays.replace(name, str(number))
    names: list[str] = []
    for part in weekdays.replace("*", "0-6").split(","):
        if not (span := re.fullmatch(r"([0-7])(?:-([0-7]))?(?:/([1-7]))?", part)):
            raise ValueError(part)
        first, last = int(span[1]), int(span[2] or span[1])
        last += 7 if last < first else 0
        names += (_DAY_NAMES[number % 7] for number in range(first, last + 1, int(span[3] or 1)))
    return ",".join(names)
