"""The foreman: looks at what is out, then keeps the slots busy until no unit can advance."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from queue import Empty, Queue
from threading import Thread
from time import monotonic

from morningwatch.audit.trail import Trail
from morningwatch.home import clock, controls
from morningwatch.home.errors import MorningwatchError, UsageError, with_remedy
from morningwatch.home.folder import Home
from morningwatch.home.text import counted
from morningwatch.intake.aftermath import shipping_of
from morningwatch.intake.units.decisions import LIVE, UNDER_APPROVAL, decision
from morningwatch.intake.units.ledger import Ledger, Unit
from morningwatch.models.spend import Spend
from morningwatch.repos.git import GitError
from morningwatch.yard import job, queue, tracking
from morningwatch.yard.clone import Base, Clone
from morningwatch.yard.order import worktrees_of
from morningwatch.yard.room import NoRoom, require_room
from morningwatch.yard.sandbox import require_sandbox
from morningwatch.yard.worktree import remove

_LOOK_EVERY = 0.2
# A back-off this short is waited for; a longer one is left to the next run.
_LONGEST_WAIT = 15
# Long enough for a sandbox to be killed and its unit written down; a call to a model is not waited for.
_GRACE_AFTER_STOP = 2


@dataclass
class Shift:
    """What one turn of the foreman did."""

    worked: list[Unit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why a unit that is approved did not start."""
    troubles: list[MorningwatchError] = field(default_factory=list)


class Foreman:
    """The caller holds the yard's lock, so a unit that is `building` belongs to a foreman that died."""

    def __init__(self, home: Home, *, only: str | None = None, unattended: bool = False) -> None:
        self._home, self._only, self._unattended = home, only, unattended
        self._trail = Trail(home, job.YARD)
        self._bases: dict[str, Base | MorningwatchError] = {}
        self._running: dict[str, Unit] = {}
        self._ended: Queue[tuple[str, BaseException | None]] = Queue()
        self._worked: dict[str, int] = {}
        """How often each unit had been promoted when it was worked."""
        self._broken: set[str] = set()
        self._shift = Shift()

    def look(self) -> None:
        """Clears up after a crash, and finds out what has become of finished work."""
        home = self._home
        controls.refuse_if_stopped(home)
        Ledger(home).journal.require_intact()
        Spend(home).refuse_damage()
        remove(worktrees_of(home.root))
        self._look_at_what_is_out()

    def work(self) -> Shift:
        home = self._home
        while True:
            startable, is_worth_waiting = self._startable()
            for unit in startable:
                has_slot = len(self._running) < home.settings.yard.slots
                if has_slot and not queue.clashes(unit, self._running.values()):
                    self._start(unit)
            if not (self._running or is_worth_waiting) or not self._await_an_end():
                return self._report()

    def _ours(self, units: Iterable[Unit]) -> list[Unit]:
        products = self._home.settings.products
        return [
            unit
            for unit in units
            if self._only in (None, unit.id)
            and (not self._unattended or (unit.product in products and products[unit.product].build))
        ]

    def _base(self, product: str) -> Base | MorningwatchError:
        if product not in self._bases:
            try:
                self._bases[product] = Clone(self._home, product).update(self._trail)
            except MorningwatchError as error:
                # A folder that cannot be read will not mend itself, as a network may.
                settings = self._home.settings.products.get(product)
                is_remote = isinstance(error, GitError) and settings and settings.github and not settings.path
                self._bases[product] = error if is_remote else UsageError(str(error))
        return self._bases[product]

    def _look_at_what_is_out(self) -> None:
        # Every unit, even when only one is to be built: it may wait for another.
        built = Ledger(self._home).units(LIVE, where=lambda history: history.newest("build"))
        for unit in filter(tracking.is_handed_over, built):
            try:
                tracking.track(self._trail, unit, self._base(unit.product))
            except MorningwatchError as error:
                self._shift.troubles.append(
                    MorningwatchError(f"What became of {unit.id} is unknown. {error}")
                )
            if Ledger(self._home).unit(unit.id).state != unit.state:
                self._worked[unit.id] = _promotions(unit)

    def _startable(self) -> tuple[list[Unit], bool]:
        """The units that may start now, in order, and whether another will be able to shortly."""
        ledger, paused, now = Ledger(self._home), controls.pauses(self._home), clock.now()
        units, startable, is_worth_waiting = self._ours(ledger.units(UNDER_APPROVAL)), [], False
        for unit in units:
            if (
                unit.id in self._running.keys() | self._broken
                or unit.product in paused
                or not self._wants_work(unit)
                or self._awaited(ledger, unit)
            ):
                continue
            last = ledger.histories[unit.id].in_force
            delay = (clock.instant(last.until) - now).total_seconds() if last and last.until else 0
            if last and clock.was_set_back_since(last.at):
                delay = 0
            is_backing_off = bool(unit.build and unit.build.fault) and unit.state == "approved"
            if unit.id not in self._worked:
                # Someone who types `build` means now.
                if delay <= 0 or not self._unattended:
                    startable.append(unit)
            elif is_backing_off and last and last.action == "wait" and delay <= _LONGEST_WAIT:
                if delay <= 0:
                    startable.append(unit)
                is_worth_waiting = True
            elif _promotions(unit) > self._worked[unit.id]:  # Its question was answered meanwhile.
                startable.append(unit)
        approved = [unit for unit in units if unit.state == "approved"]
        return queue.in_order(startable, approved), is_worth_waiting

    def _wants_work(self, unit: Unit) -> bool:
        if unit.build and (unit.state == "ready" or (unit.state == "blocked" and unit.build.fault == "base")):
            base = self._base(unit.product)
            return isinstance(base, Base) and base.commit != unit.build.base
        return unit.state in ("approved", "building")

    def _awaited(self, ledger: Ledger, unit: Unit) -> list[str]:
        return [needed for needed in unit.depends_on if not shipping_of(ledger.histories.get(needed))]

    def _start(self, unit: Unit) -> None:
        try:
            require_room(self._home)
        except NoRoom as error:  # It is not started, so however long this lasts, it uses up no try.
            self._broken.add(unit.id)
            self._shift.troubles.append(error)
            return
        if not self._running:
            require_sandbox()
        base = self._base(unit.product) if unit.files else UsageError("It has no files.")

        def run() -> None:
            try:
                self._ended.put((unit.id, job.work_on(self._home, unit, base)))
            except BaseException as error:
                self._ended.put((unit.id, error))

        self._running[unit.id], self._worked[unit.id] = unit, _promotions(unit)
        # A daemon, so that `stop` need not wait for a model to answer.
        Thread(target=run, daemon=True).start()

    def _await_an_end(self) -> bool:
        """False once `stop` has been given."""
        stopped_at = None
        while stopped_at is None or (self._running and monotonic() - stopped_at < _GRACE_AFTER_STOP):
            if stopped_at is None and controls.is_stopped(self._home):
                stopped_at = monotonic()
            try:
                self._take_end(*self._ended.get(timeout=_LOOK_EVERY))
            except Empty:
                if self._running:
                    continue
            if stopped_at is None and not controls.is_stopped(self._home):
                return True
        self._shift.troubles.append(controls.Stopped())
        return False

    def _take_end(self, unit_id: str, error: BaseException | None) -> None:
        product = self._running.pop(unit_id).product
        if isinstance(error, MorningwatchError):
            self._shift.troubles.append(error)
        elif isinstance(error, OSError):
            self._broken.add(unit_id)
            self._shift.troubles.append(MorningwatchError(f"Building {unit_id} failed: {with_remedy(error)}"))
        elif error:
            self._broken.add(unit_id)
            self._shift.troubles.append(
                MorningwatchError(
                    f"Building {unit_id} failed with {error!r}. Check the disk, or report this."
                )
            )
        if not isinstance(self._bases.get(product), Base | UsageError):
            self._bases.pop(product, None)
        self._pause_if_failing(product)

    def _pause_if_failing(self, product: str) -> None:
        home = self._home
        failed = queue.failed_in_a_row(Ledger(home), product)
        if len(failed) >= home.settings.yard.pause_after and product not in controls.pauses(home):
            reason = f"{counted(len(failed), 'unit')} failed in a row: {', '.join(failed)}."
            controls.hold(home, product, reason)
            with Ledger.editing(home) as ledger:
                ledger.record([decision(failed[-1], "pause", job.YARD, reason=reason)])
            self._trail.record("decision", action="pause", product=product, reason=reason)

    def _report(self) -> Shift:
        ledger, shift, paused = Ledger(self._home), self._shift, controls.pauses(self._home)
        in_hand = ledger.units(UNDER_APPROVAL)
        units = ledger.with_dependencies([*(unit.id for unit in in_hand), *self._worked])
        shift.worked = [units[unit_id] for unit_id in self._worked if unit_id in units]
        waiting = [unit for unit in self._ours(in_hand) if unit.state == "approved"]
        for unit in waiting:
            if unit.product in paused:
                shift.notes.append(
                    f"{unit.id} waits: {unit.product} is paused. Run `morningwatch resume {unit.product}`."
                )
            elif awaited := self._awaited(ledger, unit):
                states = (
                    f"{needed} ({units[needed].state if needed in units else 'no such unit'})"
                    for needed in awaited
                )
                shift.notes.append(f"{unit.id} waits for {', '.join(states)} to ship.")
        shift.troubles += (
            MorningwatchError(
                f"These units wait for each other in a cycle: {' → '.join(cycle)}. Edit one's `depends_on`."
            )
            for cycle in queue.cycles(list(units.values()))
            if any(units[member].state in UNDER_APPROVAL for member in cycle)
        )
        return shift


def _promotions(unit: Unit) -> int:
    return sum(made.action == "promote" for made in unit.decisions)
