import threading
import time
from datetime import timedelta

import pytest

from morningwatch.demo.loopback import Response
from morningwatch.specialists.jobs import Job
from tests.support.clock import at


def ran(mw, status=0):
    """What one `run` did, leaving out any source that these tests do not set up."""
    outcome = mw.json("run", status=status)
    polled = [poll["source"] for poll in outcome["polls"] if poll["source"] in ("github", "feedback")]
    return polled + (["master"] if outcome["briefing"] else [])


def test_run_does_only_what_is_due(mw, github):
    with at("2027-01-04 06:05") as clock:
        assert ran(mw) == ["github", "master"]
        assert mw("run").output == ""
        clock.move_to("2027-01-04 06:30")
        assert ran(mw) == ["github"]
        clock.move_to("2027-01-04 06:59:59")
        assert ran(mw) == []
        clock.move_to("2027-01-04 07:00")
        assert ran(mw) == ["github", "master"]


def test_three_days_asleep_cause_one_catch_up(mw, github):
    with at("2027-01-04 08:00") as clock:
        ran(mw)
        clock.move_to("2027-01-07 11:10")
        assert [ran(mw), ran(mw)] == [["github", "master"], []]


def briefing_times(mw, schedule, start, hours, step):
    mw.configure(f'[master]\nschedule = "{schedule}"\n[products.shop]', timezone="Europe/London")
    times = []
    with at(start) as clock:
        ran(mw)
        for _ in range(hours * 60 // step):
            clock.tick(timedelta(minutes=step))
            if ran(mw):
                times.append(f"{clock():%a %H:%M}")
    return times


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("0 7 * * *", "2027-03-27 00:00", ["Sat 07:00", "Sun 06:00"]),
        ("0 7 * * *", "2027-10-30 00:00", ["Sat 06:00", "Sun 07:00"]),
        ("30 1 * * *", "2027-03-27 00:00", ["Sat 01:30", "Sun 01:30"]),
        ("30 1 * * *", "2027-10-30 00:00", ["Sat 00:30", "Sun 00:30"]),
    ],
    ids=["forward", "back", "a time that is skipped", "a time that comes twice"],
)
def test_a_daily_job_runs_once_a_day_when_the_clocks_change(mw, schedule, start, expected):
    assert briefing_times(mw, schedule, start, hours=36, step=30) == expected


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("0 0 * * 1-5", "Mon Tue Wed Thu Fri"), ("0 0 * * 0", "Sun"), ("0 0 * * 6,7", "Sun Sat"),
     ("0 0 * * fri-sun", "Sun Fri Sat"), ("0 0 5 * 4", "Tue Thu")],
)  # fmt: skip
def test_weekdays_are_crons(mw, schedule, expected):
    times = briefing_times(mw, schedule, "2027-01-02 01:00", hours=7 * 24, step=24 * 60)
    assert " ".join(time[:3] for time in times) == expected


def test_a_clock_set_back_does_not_stop_the_watching(mw, github):
    with at("2028-01-04 08:00") as clock:
        ran(mw)
        clock.move_to("2027-01-04 08:00")
        assert ran(mw) == ["github", "master"]


def test_a_briefing_written_offline_is_rewritten_when_the_source_answers(mw, github, pauses):
    with at("2027-01-04 07:00") as clock:
        github.shop.open_issue("The editor crashes when I save")
        github.interfere = lambda request: Response({}, 503)
        assert ran(mw, status=1) == ["github", "master"]
        assert b"could not be checked" in mw.files()["briefings/latest.html"]
        clock.tick(300)
        assert ran(mw, status=1) == ["github"]
        github.interfere = lambda request: None
        clock.tick(300)
        assert [ran(mw), ran(mw)] == [["github", "master"], []]
    assert mw.files()["briefings/2027-01-04.md"].startswith(b"# 1 decision needs you.\n")


def test_run_stays_away_for_as_long_as_a_rate_limit_asks(mw, github):
    with at("2027-01-04 07:00") as clock:
        github.interfere = lambda request: Response({}, 429, {"Retry-After": "3600"})
        ran(mw, status=1)
        github.interfere = lambda request: None
        clock.tick(3599)
        assert ran(mw) == []
        clock.tick(1)
        assert "github" in ran(mw)


@pytest.fixture
def held(github):
    """Holds the request for issues until `held.release` is set."""
    arrived = threading.Event()
    arrived.release = threading.Event()

    def hold(request):
        if request.path.endswith("/issues"):
            arrived.set()
            arrived.release.wait(20)

    github.interfere = hold
    yield arrived
    arrived.release.set()


def test_a_slow_job_blocks_no_other_and_a_crash_leaves_no_lock(mw, github, held, monkeypatch):
    monkeypatch.setattr("morningwatch.schedule.due._SECONDS_TO_WAIT_FOR_POLLS", 2)
    mw.configure(github.settings.replace("timeout = 2", "timeout = 60"))
    slow = mw.spawn("watch", "github")
    assert held.wait(20)
    mw.write("inbox/shop/note.txt", "The editor crashes when I save")
    outcome = mw.json("run")
    assert {poll["source"]: poll["status"] for poll in outcome["polls"]}.items() >= {
        "github": "skipped",
        "feedback": "ok",
    }.items()
    assert len(outcome["briefing"]["decisions"]) == 1
    slow.kill()
    slow.communicate()
    held.release.set()
    assert ran(mw) == ["github", "master"]


def test_the_briefing_does_not_wait_long_for_a_slow_source(mw, github, held, monkeypatch):
    from morningwatch.master import shelf

    mw.configure(github.settings.replace("timeout = 2", "timeout = 60"))
    monkeypatch.setattr("morningwatch.schedule.due._SECONDS_TO_WAIT_FOR_POLLS", 0.01)
    unknown, put = [], shelf.put

    def note_and_release(home, briefing):
        unknown.append("github" in [gap.source for gap in briefing.coverage.gaps])
        put(home, briefing)
        held.release.set()

    monkeypatch.setattr(shelf, "put", note_and_release)
    mw("run")
    assert unknown == [True, False]


def test_the_briefing_waits_while_polls_keep_finishing(mw, monkeypatch):
    mw.configure("".join(f"[products.app{n}]\n" for n in range(30)))
    for n in range(30):
        mw.write(f"inbox/app{n}/note.txt", "The editor crashes when I save")
    turn, save = threading.Lock(), Job.save_health

    def one_at_a_time(job, health):
        with turn:
            time.sleep(0.1)
            save(job, health)

    monkeypatch.setattr(Job, "save_health", one_at_a_time)
    monkeypatch.setattr("morningwatch.schedule.due._SECONDS_TO_WAIT_FOR_POLLS", 1)
    monkeypatch.setattr("morningwatch.schedule.due._SHARE_BETWEEN_POLLS", 2)
    assert mw.json("run")["briefing"]["coverage"]["gaps"] == []
    records = mw.json("audit", "today")
    assert sum((record["agent"], record["event"]) == ("master", "run.started") for record in records) == 1


@pytest.mark.parametrize(("schedule", "zone"), [("0 9 * * *", "UTC"), ("0 7 * * *", "Atlantic/Cape_Verde")])
def test_a_new_schedule_or_zone_counts_from_the_last_run(mw, schedule, zone):
    with at("2027-01-02 07:30"):
        assert ran(mw) == ["master"]
    with at("2027-01-02 09:30"):
        assert ran(mw) == []
        mw.configure(f'[master]\nschedule = "{schedule}"\n[products.shop]', timezone=zone)
        assert ran(mw) == ["master"]


def test_overlapping_runs_do_each_job_once(mw, github):
    mw.configure(github.settings.replace("timeout = 2", 'schedule = "0 0 1 1 *"'))
    github.shop.run_ci("failure")
    runs = [mw.spawn("run") for _ in range(3)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 3
    assert sum(request.path.endswith("/releases") for request in github.requests) == 1
    mw("run")
    assert len(mw.json("units")) == 1


def test_an_offline_briefing_is_rewritten_when_the_source_answers_in_part(mw, github, pauses):
    github.shop.open_issue("The editor crashes when I save")
    github.interfere = lambda request: Response({}, 503)
    ran(mw, status=1)
    github.interfere = lambda request: Response({}, 403) if request.path.endswith("/runs") else None
    assert [ran(mw, status=1), ran(mw, status=1)] == [["github", "master"], ["github"]]
    assert b"The editor crashes" in mw.files()["briefings/latest.html"]
