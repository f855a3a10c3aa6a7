"""A few days of the year's generator, and what the whole year showed a queue to need."""

from contextlib import ExitStack

import pytest

from benchmarks.year.incidents import KINDS
from benchmarks.year.report import report
from benchmarks.year.simulation import Simulation
from tests.support.clock import at
from tests.test_incidents import DEPLOY, ERROR, MERGE, REPORTS

FAULTS = [
    "The calendar crashes",
    "Printing is very slow",
    "Avatars are garbled",
    "Webhooks fail with an error",
]


def lived(folder, days):
    with ExitStack() as stack:
        simulation = Simulation(folder, stack, days, products=2, seed=3)
        for day, kind in enumerate([None, *KINDS][:days], 1):
            simulation.night(day)
            if kind:
                simulation.plant(day, kind)
            simulation.morning(day)
        return simulation, report(simulation)


def test_the_generator_plays_a_few_days_through_the_commands(tmp_path):
    simulation, told = lived(tmp_path / "one", 1 + len(KINDS))
    assert {planted.kind: planted.place for planted in simulation.planted} == dict.fromkeys(KINDS, "top five")
    assert "Repeats of what was decided: 0" in told
    assert simulation.operator.actions.total() > 10
    again, _ = lived(tmp_path / "two", 2)
    assert [m.findings for m in again.mornings] == [m.findings for m in simulation.mornings[:2]]


def states(mw):
    return {unit["title"]: unit["state"] for unit in mw.json("units")}


def counts(briefing):
    return {tally["name"]: tally["count"] for tally in briefing["rest"]}


@pytest.fixture
def long_queue(mw, monkeypatch):
    monkeypatch.setattr("morningwatch.intake.problems._NEVER_LAPSING", 2)
    with at("2027-01-02 07:00"):
        mw.add_reports(*({"title": title} for title in FAULTS))
        mw("brief")


def test_the_tail_of_a_long_queue_lapses_and_comes_back_with_news(mw, long_queue):
    with at("2027-01-30 07:00"):
        assert len(mw.json("brief")["decisions"]) == 4
    with at("2027-02-03 07:00"):
        assert counts(mw.json("brief")) == {"lapsed": 2}
        assert [states(mw)[title] for title in FAULTS] == ["proposed"] * 2 + ["withdrawn"] * 2
    with at("2027-02-04 07:00"):
        mw.add_reports({"id": "again", "title": FAULTS[3]})
        first = mw.json("brief")["decisions"][0]
        assert (first["title"], first["evidence_count"]) == (FAULTS[3], 2)


def test_what_lapsed_long_ago_is_dropped_and_can_still_be_promoted(mw, long_queue):
    with at("2027-02-03 07:00"):
        mw("brief")
    with at("2027-04-10 07:00"):
        briefing = mw.json("brief")
        assert ([item["title"] for item in briefing["decisions"]], counts(briefing)) == (FAULTS[:2], {})
        mw("promote", mw.json("units", "--state", "withdrawn")[0]["id"])
        assert counts(mw.json("brief")) == {"approved": 1}


def test_a_snooze_that_has_ended_ranks_with_the_news(mw):
    with at("2027-01-02 07:00"):
        mw.add_reports({"title": FAULTS[0]})
        mw("snooze", mw.json("brief")["decisions"][0]["unit"], "--until", "tomorrow")
    with at("2027-01-03 07:00"):
        mw.add_reports({"title": FAULTS[1]})
        assert mw.json("brief")["decisions"][0]["title"] == FAULTS[0]


def test_an_approval_that_no_yard_will_build_ends_a_month_after_its_cause_went(mw):
    with at("2027-01-02 07:00"):
        mw.append({"title": "Disk is full", "subject": "disk", "severity": "high"})
        mw("promote", mw.json("brief")["decisions"][0]["unit"])
        mw.append({"title": "Disk has room", "subject": "disk"})
    for day, state in (("01-20", "approved"), ("02-03", "withdrawn")):
        with at(f"2027-{day} 07:00"):
            mw("brief")
            assert states(mw) == {"Disk is full": state}


@pytest.mark.parametrize(
    ("day", "settings", "section", "state"),
    [
        ("01-03", "", "anomalies", "approved"),
        ("01-10", "", "decisions", "proposed"),
        ("01-10", '[products.shop.build]\nchecks = ["true"]', "anomalies", "approved"),
    ],
)
def test_an_approved_emergency_that_is_reported_again_is_shown_once(mw, day, settings, section, state):
    def shown():
        briefing = mw.json("brief")
        return [name for name in ("decisions", "anomalies") for _ in briefing[name]]

    mw.configure(f"[products.shop]\n{settings}")
    with at("2027-01-02 07:00"):
        mw.add_reports({"id": 1, "title": "All my invoices were deleted"})
        mw("promote", unit := mw.json("brief")["decisions"][0]["unit"])
        assert shown() == []
    with at(f"2027-{day} 07:00"):
        mw.add_reports({"id": 2, "title": "All my invoices were deleted"})
        assert shown() == [section]
        assert list(states(mw).values()) == [state]
        mw("promote", unit)
        assert shown() == ([] if section == "decisions" else [section])
    with at("2027-01-20 07:00"):
        assert shown() == []


def test_a_report_from_before_an_approval_does_not_revoke_it(mw):
    with at("2027-01-02 07:00"):
        mw.add_reports({"id": 1, "title": "All my invoices were deleted"})
        mw("promote", mw.json("brief")["decisions"][0]["unit"])
    with at("2027-01-12 07:00"):
        mw.add_reports({"id": 2, "title": "All my invoices were deleted", "created": "2027-01-01"})
        assert mw.json("brief")["decisions"] == []


@pytest.mark.parametrize(("grave", "seats"), [(1, 1), (4, 4), (5, 1)])
def test_lesser_work_never_takes_every_seat_from_grave_news_nor_loses_them_to_a_flood(mw, grave, seats):
    mw.configure("[products.shop]\n[products.blog]\nweight = 0.1\n")
    mw.add_reports(*({"title": title} for title in [*FAULTS, "Coupons show the wrong date"]))
    mw.append(*({"title": f"{n} is full", "severity": "high", "product": "blog"} for n in "ABCDE"[:grave]))
    severities = [item["severity"] for item in mw.json("brief")["decisions"]]
    assert severities == ["medium"] * (5 - seats) + ["high"] * seats


def test_grave_news_gets_its_seat_past_a_full_queue_and_hands_it_on(mw, monkeypatch):
    def fifth():
        return mw.json("brief")["decisions"][4]

    monkeypatch.setattr("morningwatch.intake.proposals.MOST_WAITING", 5)
    mw.configure("[products.shop]\n[products.blog]\nweight = 0.1\n")
    with at("2027-01-02 07:00"):
        mw.add_reports(*({"title": title} for title in [*FAULTS, "Coupons show the wrong date"]))
        mw.append(*({"title": f"{n} is full", "severity": "high", "product": "blog"} for n in "ABC"))
        first = fifth()
        mw("promote", first["unit"])
    with at("2027-01-03 07:00"):
        assert [first["title"], fifth()["title"]] == ["A is full", "B is full"]
    with at("2027-01-10 07:00"):
        assert fifth()["severity"] == "medium"


def test_a_rejected_incident_of_lesser_parts_stays_rejected(mw):
    with at("2027-01-02 07:00"):
        mw.append(MERGE, DEPLOY, ERROR | {"severity": "medium"}, *REPORTS)
        (incident,) = mw.json("brief")["decisions"]
        assert incident["timeline"]
        mw("reject", incident["unit"], "--reason", "Rolled back.")
    with at("2027-01-03 07:00"):
        assert mw.json("brief")["decisions"] == []
