"""A clock that is set back, and commands that overlap."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest

from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.home.journal import Journal
from morningwatch.models.spend import LimitReached, Purpose, Spend
from morningwatch.specialists.jobs import watch_jobs
from morningwatch.specialists.runner import watch_now
from tests.faults import victim
from tests.faults.conftest import needs_bubblewrap
from tests.faults.morning import differences

_MORE_JUMPS = [pytest.param(*days, marks=pytest.mark.long) for days in ((0.1, 0), (3, 0), (0, -3), (0, -400))]


@pytest.mark.parametrize(("first", "then"), [(400, 0), *_MORE_JUMPS])
def test_a_clock_that_is_set_back_misses_nothing(morning, first, then):
    """Each is how many days this machine is ahead of the services."""

    def news():
        return sorted((found["source"], found["kind"], found["subject"]) for found in mw.json("findings"))

    mw, snapshot = morning.mw, morning.mw.files()
    with clock.turned_back(timedelta(days=-first)):
        mw("watch")  # Whether a jump of hours makes a daily source due depends on the time of day.
        mw("run")
    before = news()
    morning.make_news()
    with clock.turned_back(timedelta(days=-then)):
        mw("run")
    after_the_jump = set(news()) - set(before)
    ids = [json.loads(line)["id"] for line in mw.files()["findings.ndjson"].splitlines()]
    assert (len(set(ids)), mw.json("verify")) == (len(ids), [])
    for name in mw.files().keys() - snapshot.keys():
        if not name.startswith("inbox"):
            (mw.home / name).unlink()
    for name, content in snapshot.items():
        mw.write(name, content)
    before = news()
    mw("watch")
    undisturbed = set(news()) - set(before)
    assert len({source for source, _, _ in undisturbed}) == 7
    assert undisturbed - after_the_jump == set()


@needs_bubblewrap
def test_a_wait_that_began_on_a_clock_that_was_ahead_ends(mw, yard, provider):
    yard.configure(
        more=f'[budget]\ndaily = 0\n[providers.local]\nbase_url = "{provider.url}/v1"\n'
        'price = {input = 1, output = 1}\n[engines.paid]\nmodel = "local:scripted"',
        routing='default = "paid"\nreview = "critic"',
    )
    yard.add()
    with clock.turned_back(timedelta(days=-400)):
        mw("build", status=3)
    yard.configure()
    mw("run")
    assert yard.states() == ["ready"]


@needs_bubblewrap
@pytest.mark.long
def test_runs_at_once_end_as_one_does(morning):
    mw = morning.mw
    morning.play()
    endings = []
    for at_once in (1, *[2] * 8, 4, 4):
        morning.wind_back_to("watch")
        mw("promote", morning.unit)
        for health in (mw.home / "state" / "jobs").iterdir():
            health.unlink()  # So that every source is due.
        with ThreadPoolExecutor(at_once) as pool:
            statuses = [
                status for status, _ in pool.map(victim.run, [mw.home] * at_once, [["run"]] * at_once)
            ]
        assert statuses == [0] * at_once
        endings.append(morning.outcome())
        assert differences(endings[-1], endings[0]) == {}
    assert len(endings[0]["pulls"]) == 1


def test_two_reservations_at_once_cannot_share_the_last_dollar(mw, monkeypatch):
    mw.configure("[budget]\ndaily = 1")
    both_have_looked, write = threading.Barrier(2), Journal.write

    def write_late(journal, records, **options):
        # Under the lock the other never gets this far, and the wait runs out.
        with suppress(threading.BrokenBarrierError):
            both_have_looked.wait(0.3)
        write(journal, records, **options)

    def spend_a_dollar(_):
        spend = Spend(Home(mw.home))
        with suppress(LimitReached):
            spend.settle(spend.reserve(Decimal(1), "local:any", Purpose("master", "master")), None, sent=True)

    monkeypatch.setattr(Journal, "write", write_late)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(spend_a_dollar, range(2)))
    assert mw.json("spend")["today"]["spent"] == 1


def test_a_briefing_waits_for_a_poll_that_another_run_has_in_hand(mw, github, monkeypatch):
    has_asked, may_answer = threading.Event(), threading.Event()
    github.shop.run_ci("failure")

    def hold(request):
        if request.path.endswith("/runs"):
            has_asked.set()
            may_answer.wait(20)

    github.interfere = hold
    mw.configure(github.settings.replace("timeout = 2", "timeout = 60"))
    monkeypatch.setattr("morningwatch.schedule.due.sleep", lambda seconds: may_answer.set())
    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch_now, watch_jobs(Home(mw.home), "github"))
        assert has_asked.wait(20)
        briefing = mw.json("run")["briefing"]
        may_answer.set()
    assert (briefing["coverage"]["gaps"], len(briefing["decisions"])) == ([], 1)
