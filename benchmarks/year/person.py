"""The generated operator, who reads the five decisions and nothing else, and notices being asked twice."""

from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.year.commands import call
from benchmarks.year.product import Matter, Product


class _Decided(NamedTuple):
    reports: int
    cited: int
    """A report that was written during an outage is cited only afterwards."""
    until: int | None


class Operator:
    def __init__(self, home: Path, products: dict[str, Product], dice: Random) -> None:
        self.actions: Counter[str] = Counter()
        self.returns: Counter[str] = Counter()
        """Why a matter that was decided came before the operator again."""
        self.repeats: list[str] = []
        self._home, self._products, self._dice = home, products, dice
        self._decided: dict[Matter, _Decided] = {}

    def matters_in(self, item: dict) -> Counter[Matter]:
        """With how often each is cited."""
        known = self._products[item["product"]].matters
        marks = [*item["advisories"], *(cited["url"] or cited["title"] for cited in item["evidence"])]
        return Counter(known[mark] for mark in marks if mark in known)

    def read(self, briefing: dict, day: int) -> None:
        for item in briefing["decisions"]:
            self._notice_a_return(item, day)
        for item in briefing["decisions"]:
            # One in ten is left for another day.
            if item["severity"] in ("high", "critical") or self._dice.random() < 0.9:
                self._decide(item, day)

    def _notice_a_return(self, item: dict, day: int) -> None:
        matters = self.matters_in(item)
        if not matters or not all(matter in self._decided for matter in matters):
            return
        before = {matter: self._decided.pop(matter) for matter in matters}
        if any(made.until and made.until <= day for made in before.values()):
            self.returns["its snooze ended"] += 1
        elif any(one.reports > made.reports or matters[one] > made.cited for one, made in before.items()):
            self.returns["it was reported again"] += 1
        else:
            self.repeats.append(
                f"day {day}, {item['product']}, {item['unit']}: {item['title']}. {item['why']}"
            )

    def _decide(self, item: dict, day: int) -> None:
        matters, until = self.matters_in(item), None
        is_serious, is_wish = item["severity"] in ("high", "critical"), any(m.is_wish for m in matters)
        odds = (85, 5, 10) if is_serious else (25, 55, 20) if is_wish else (65, 20, 15)
        (action,) = self._dice.choices(("promote", "reject", "snooze"), odds)
        if action == "promote":
            call(self._home, "promote", item["unit"])
            for matter in matters:
                self._products[item["product"]].later(matter.mend, 1, 2 if is_serious else 7)
        elif action == "reject":
            call(self._home, "reject", item["unit"], "--reason", "Not worth the time.")
        else:
            until = day + (days := self._dice.choice((7, 14, 30)))
            call(self._home, "snooze", item["unit"], "--until", f"{days} days")
        self.actions[action] += 1
        self._decided |= {matter: _Decided(matter.reports, cited, until) for matter, cited in matters.items()}
