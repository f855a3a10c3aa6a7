"""Plays the days: the night's events, the morning's `run`, and the operator's decisions."""

import time
from collections import Counter
from contextlib import ExitStack
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from pathlib import Path
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

from benchmarks.year.commands import at, call
from benchmarks.year.incidents import ENDED_BY_THE_NEXT_MERGE, KINDS, Planted, plant
from benchmarks.year.person import Operator
from benchmarks.year.product import Product
from benchmarks.year.services import ZONE, Services

# Chances in a day.
_INCIDENT = 0.25
_SLEEP = 0.03
_OUTAGE = 0.025
_EXPIRY = 0.015
_CLOCK_SET_BACK = 0.01


class Morning(NamedTuple):
    day: int
    seconds: float
    findings: int
    decisions: int
    tallies: dict[str, tuple[int, str]]
    """The count, and the age of the oldest."""
    has_fitted: bool


class Simulation:
    def __init__(self, home: Path, stack: ExitStack, days: int, products: int = 10, seed: int = 1) -> None:
        """The last of `days` is yesterday, so that the home can be used afterwards."""
        self.home, self.services, self.dice = home, Services(stack), Random(seed)
        self.mornings: list[Morning] = []
        self.planted: list[Planted] = []
        self.mishaps: Counter[str] = Counter()
        self.unnoticed_gaps = 0
        self._eve: date = datetime.now(ZoneInfo(ZONE)).date() - timedelta(days=days + 1)
        self._asleep_until = 0
        self._refusing: dict[str, tuple[int, int]] = {}
        names = [f"app{number:02}" for number in range(products)]
        self.services.write_settings(home, names)
        with at(self.morning_of(0)):
            self.products = {
                name: Product(name, self.services, home, Random(f"{seed} {name}")) for name in names
            }
        self.operator = Operator(home, self.products, Random(f"{seed} operator"))

    def morning_of(self, day: int) -> datetime:
        return datetime.combine(self._eve + timedelta(days=day), time_of_day(7, 5), ZoneInfo(ZONE))

    def play(self, day: int, *, is_calm: bool = False) -> None:
        """On a calm day nothing new goes wrong with the laptop or the services."""
        self.night(day)
        if self.dice.random() < _INCIDENT and day > 1:
            self.plant(day, self.dice.choice(list(KINDS)))
        if is_calm:
            self._asleep_until, self._refusing = 0, {}
        else:
            self._roll_for_mishaps(day)
        if day < self._asleep_until:
            self.mishaps["mornings asleep"] += 1
            return
        self.morning(day)
        if not is_calm and self.dice.random() < _CLOCK_SET_BACK:
            self.mishaps["clocks set back"] += 1
            with at(self.morning_of(day) - timedelta(hours=self.dice.choice((1, 3)))):
                call(self.home, "run", may_fail=True)

    def night(self, day: int, seed: str | None = None) -> None:
        """With a seed, it rolls the same dice whichever day it is."""
        with at(self.morning_of(day)):
            self.services.forget_the_old()
            for product in self.products.values():
                if seed:
                    product.dice.seed(f"{seed} {product.name}")
                product.live(day)

    def plant(self, day: int, kind: str) -> None:
        with at(self.morning_of(day)):
            self.planted.append(plant(self.dice.choice(list(self.products.values())), kind))

    def morning(self, day: int) -> dict:
        down = {source: status for source, (status, until) in self._refusing.items() if day < until}
        self.services.refuse(down)
        model = self._kept_model()
        with at(self.morning_of(day)):
            started = time.perf_counter()
            outcome = call(self.home, "run", may_fail=bool(down))
            seconds, briefing = time.perf_counter() - started, outcome["briefing"]
            self.unnoticed_gaps += len(down.keys() - {gap["source"] for gap in briefing["coverage"]["gaps"]})
            for planted in self.planted:
                if not planted.place and down.keys().isdisjoint(planted.needs):
                    planted.place = self._place_of(planted, briefing, day)
            self.operator.read(briefing, day)
        found = sum(poll["new_findings"] for poll in outcome["polls"])
        tallies = {tally["name"]: (tally["count"], tally["oldest"]) for tally in briefing["rest"]}
        self.mornings.append(
            Morning(day, seconds, found, len(briefing["decisions"]), tallies, self._kept_model() != model)
        )
        return briefing

    def _kept_model(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self.home.glob("cache/triage/titled")]

    def _place_of(self, planted: Planted, briefing: dict, day: int) -> str:
        if day > planted.day and planted.kind in ENDED_BY_THE_NEXT_MERGE:
            return "over before it could be seen"
        for place, section in (("top five", "decisions"), ("anomalies", "anomalies")):
            if any(planted.matter in self.operator.matters_in(item) for item in briefing[section]):
                return place
        planted.product.later(planted.matter.mend, 1, 3)
        return "missed"

    def _roll_for_mishaps(self, day: int) -> None:
        dice = self.dice
        if dice.random() < _SLEEP:
            self._asleep_until = day + dice.choice((1, 1, 2, 2, 3, 9))
        if dice.random() < _OUTAGE:
            self.mishaps["outages"] += 1
            self._refusing[dice.choice(list(self.services.by_source))] = (503, day + 1)
        if dice.random() < _EXPIRY:
            self.mishaps["expired tokens"] += 1
            source = dice.choice(("github", "vercel", "stripe", "sentry"))
            self._refusing[source] = (401, day + dice.randint(1, 4))
