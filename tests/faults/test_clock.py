"""A clock that is set back in the course of a morning."""

import itertools
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from morningwatch.home import clock
from tests.faults.conftest import needs_bubblewrap
from tests.faults.morning import COMMANDS, differences
from tests.support.sources import change_settings

# The true hour of the operator's day, and the hours that the machine is ahead before the jump and after it.
JUMPS = {
    "put right": (12, 3, 0),
    "put right across midnight": (21, 5, 0),
    "put wrong": (12, 0, -3),
    "put wrong across midnight": (1, 0, -5),
}


class Clock:
    """Goes back at a chosen reading, so that the jump can fall inside a command."""

    def __init__(self):
        self.set(0)

    def set(self, hours, then=0, at_reading=None):
        self._hours, self._then, self._at_reading = hours, then, at_reading
        self._numbers, self.readings = itertools.count(), 0

    def now(self):
        self.readings = number = next(self._numbers)
        has_jumped = self._at_reading is not None and number >= self._at_reading
        return datetime.now(UTC) + timedelta(hours=self._then if has_jumped else self._hours)


def live(morning, machine, commands, hours=(0, 0), jump=(None, None)):
    """How it stands after a rerun and again the next morning, and how often each command read the clock."""
    mw, (ahead, then), readings, endings = morning.mw, hours, {}, {}
    morning.wind_back_to("watch")
    for command in commands:
        machine.set(ahead, then, jump[1] if command == jump[0] else None)
        mw(*morning.words(command))
        readings[command], ahead = machine.readings, then if command == jump[0] else ahead
    for ticket in morning.repository.tickets.values():
        if "pull_request" in ticket:  # GitHub's own time is part of a finding's id, and must not vary.
            ticket["created_at"] = ticket["updated_at"] = morning.repository.tickets[1]["updated_at"]
    for when, ahead in (("rerun", then), ("next morning", 24)):
        machine.set(ahead)
        for command in commands:
            if command != "promote":
                mw(command)
        # A jump across midnight leaves a briefing for each of two days, so only the last is compared.
        briefing = mw.json("brief")
        ending = morning.outcome() | {
            "decisions": [entry["unit"] for entry in briefing["decisions"]],
            "gaps": briefing["coverage"]["gaps"],
            "faults": json.loads(mw.unchecked("verify", "--json").stdout),
        }
        endings |= {f"{when}: {key}": value for key, value in ending.items()}
    return endings, readings


def failures_of(morning, monkeypatch, name, commands, places):
    """`places` gives, for a command and its number of readings, those at which to jump."""
    hour, *hours = JUMPS[name]
    east = (hour - datetime.now(UTC).hour + 12) % 24 - 12
    change_settings(morning.mw, '"UTC"', f'"Etc/GMT{-east:+d}"')
    morning.play(["watch"])
    monkeypatch.setattr(clock, "now", (machine := Clock()).now)
    expected, readings = live(morning, machine, commands)
    assert len(expected["rerun: units"]) > 1 and expected["rerun: faults"] == []
    assert len(expected["rerun: pulls"]) == ("build" in commands)
    return [
        f"at reading {reading} of {command}: {wrong}"
        for command in commands
        for reading in places(command, readings[command])
        if (wrong := differences(live(morning, machine, commands, hours, (command, reading))[0], expected))
    ]


def test_a_clock_set_back_across_midnight_within_a_briefing(morning, monkeypatch):
    def midway(command, readings):
        return [readings // 2] if command == "brief" else []

    assert failures_of(morning, monkeypatch, "put right across midnight", COMMANDS[:2], midway) == []


@needs_bubblewrap
@pytest.mark.long
@pytest.mark.parametrize("name", JUMPS)
def test_a_clock_set_back_at_any_point_ends_as_an_undisturbed_morning(morning, monkeypatch, seed, name):
    chance = random.Random(f"{seed} {name}")

    def before_and_in_each_half(_, readings):
        return [0, *(1 + int((half + chance.random()) / 2 * readings) for half in range(2))]

    failures = failures_of(morning, monkeypatch, name, COMMANDS, before_and_in_each_half)
    assert not failures, "\n".join(failures)
