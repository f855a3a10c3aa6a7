import json
import shutil
import threading
from contextlib import contextmanager

import pytest

from morningwatch.demo.loopback import LoopbackService, Response
from morningwatch.demo.provider import Says
from tests.support.clock import at
from tests.support.models import HOTFIX
from tests.support.repositories import commit, git
from tests.support.yard import FIX, HONEST, PROOF, TEST, calls, feature, writes

# Builds whichever feature its unit plans.
ANY_FEATURE = f"""
name = re.search(r'- shop/(\\w+)\\.py', brief)[1]
write(json.loads({json.dumps(feature("NAME"))!r}.replace('NAME', name)))
"""
WRITES = Says(calls=[("write_file", {"path": path, "content": text}) for path, text in (FIX | PROOF).items()])


def merge(yard, unit_id):
    git(yard.shop, "am", "--quiet", yard.unit(unit_id)["build"]["patch"])


def started(mw):
    return [r["unit"] for r in mw.json("audit", "today", "--agent", "yard") if r.get("action") == "start"]


@contextmanager
def checkpoint(yard, on_arrival, script=ANY_FEATURE, **settings):
    """An engine that calls in with its unit's id, and goes on once it is answered."""
    with LoopbackService() as service:
        service.interfere = lambda request: on_arrival(request.path[1:]) and None
        call = calls(service.url, "'/' + re.search(r'Unit (\\S+)', brief)[1]") + "\n"
        yard.configure(call + script, options="network = true", **settings)
        yield


def test_hotfixes_go_first_and_a_dependant_waits_for_shipping(mw, yard):
    yard.configure(ANY_FEATURE, more="[yard]\nslots = 1")
    plain, first = yard.add("Plain", feature("a")), yard.add("First", feature("b"))
    second = yard.add("Second", feature("c"), depends_on=[first])
    mw.add_reports(HOTFIX)
    hotfix = mw.json("brief")["decisions"][0]["unit"]
    yard.give_files(hotfix, feature("d"))
    mw("promote", hotfix)
    assert f"{second} waits for {first} (ready) to ship" in mw("build").stderr
    assert (started(mw), yard.unit(second)["state"]) == ([hotfix, first, plain], "approved")
    merge(yard, first)
    mw("run")
    assert yard.states() == ["ready", "shipped", "ready", "ready"]
    assert {unit["build"]["base"] for unit in mw.json("units", "--state", "ready")} == {
        git(yard.shop, "rev-parse", "HEAD")
    }


def test_a_cycle_is_named_and_holds_up_nothing_else(mw, yard):
    one = yard.add("One", promote=False)
    two, _ = yard.add("Two", depends_on=[one]), yard.add()
    mw.write(
        f"units/{one}.md",
        mw.files()[f"units/{one}.md"].replace(b"product:", f"depends_on: [{two}]\nproduct:".encode()),
    )
    mw("promote", one)
    error = mw("build", status=1).stderr
    assert f"cycle: {one} → {two} → {one}" in error or f"cycle: {two} → {one} → {two}" in error
    assert yard.states() == ["approved", "approved", "ready"]


def test_slots_run_together_but_units_that_share_a_file_do_not(mw, yard):
    together, seen = threading.Barrier(2, timeout=20), []

    def arrive(unit_id):
        seen.append(
            {
                unit["id"]
                for unit in json.loads(mw.spawn("units", "--state", "building", "--json").communicate()[0])
            }
        )
        return unit_id == clashing or together.wait()

    with checkpoint(yard, arrive, more="[yard]\nslots = 3"):
        first = yard.add("A", feature("a"))
        clashing, other = yard.add("A again", feature("a")), yard.add("B", feature("b"))
        mw("build")
    assert yard.states() == ["ready"] * 3
    assert seen[0] == {first, other}
    assert not any({first, clashing} <= building for building in seen)


@pytest.mark.parametrize("how", ["merged", "squashed with other work", "picked, then changed"])
def test_the_change_reaching_the_default_branch_ships_it(mw, yard, how):
    unit_id = yard.add()
    build = yard.build()["build"]
    if how == "merged":
        git(yard.shop, "pull", "--quiet", mw.home / "yard/shop.git", build["branch"])
    elif how == "squashed with other work":
        commit(yard.shop, FIX | PROOF | feature("other"))
    else:
        commit(yard.shop, feature("other"))
        merge(yard, unit_id)
        commit(yard.shop, {"shop/totals.py": FIX["shop/totals.py"].replace("1e-9", "1e-10")})
    assert yard.build()["state"] == "shipped"


def test_a_conflict_that_git_does_not_see_is_caught_when_the_branch_moves(mw, yard):
    yard.add()
    yard.build()
    commit(yard.shop, {"README.md": "Moved."})
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"])) == ("ready", 1)
    commit(
        yard.shop,
        {
            "tests/test_even.py": TEST.format(
                module="totals", check="self.assertEqual(totals.total(0.625), 0.62)"
            )
        },
    )
    unit = yard.build()
    assert (unit["state"], "checks fail" in unit["reason"]) == ("blocked", True)


def test_a_conflict_that_git_sees_is_built_again(yard):
    yard.add()
    yard.build()
    commit(yard.shop, {"shop/totals.py": "def total(amount):\n    return round(float(amount), 2)\n"})
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"])) == ("ready", 2)


@pytest.mark.parametrize("interruption", ["kill", "stop", "reject", "undo"])
def test_a_build_that_is_cut_short(mw, yard, interruption):
    arrived, release = threading.Event(), threading.Event()
    with checkpoint(yard, lambda unit_id: arrived.set() or release.wait(30), HONEST):
        unit_id = yard.add()
        foreman = mw.spawn("build")
        assert arrived.wait(30)
        assert yard.states() == ["building"]
        words = {"stop": ["stop"], "reject": ["reject", unit_id, "--reason", "No"], "undo": ["undo", unit_id]}
        mw(*words[interruption]) if interruption in words else foreman.kill()
        foreman.communicate(timeout=20)
        release.set()
        if interruption == "stop":
            assert (yard.states(), "morningwatch resume" in mw("build", status=1).stderr) == (
                ["approved"],
                True,
            )
            assert mw.json("run")["briefing"]["headline"].startswith("Builds and model calls are stopped.")
            mw("resume")
        mw("run")
    assert yard.states() == [{"reject": "rejected", "undo": "proposed"}.get(interruption, "ready")]
    assert not list((mw.home / "yard").glob("worktrees/*"))


def test_stop_halts_model_calls_too(mw, provider):
    mw("stop")
    mw.add_reports(HOTFIX)
    assert "morningwatch resume" in mw("triage", status=1).stderr
    assert provider.requests == []


def test_failures_in_a_row_pause_only_their_product(mw, yard):
    yard.configure(
        f"if 'Good' in brief:\n    {HONEST}", more="[yard]\nslots = 1\n" + yard.product(name="blog")
    )
    for number in range(4):
        yard.add(f"Bad {number}")
    yard.add("Good", product="blog")
    assert "shop is paused" in mw("build", status=1).stderr
    assert yard.states() == ["blocked"] * 3 + ["approved", "ready"]
    assert mw("brief").stdout.startswith(
        "Builds for shop are paused. 3 blocked builds and 1 change to merge need you."
    )
    mw("resume", "shop")
    mw("build", status=1)
    assert (yard.states()[3], mw.json("brief")["yard"]["halts"]) == ("blocked", [])
    mw("pause", "blog")
    yard.add("Good too", product="blog")
    assert mw.json("build") == []


def test_a_card_widens_the_files_and_resumes_from_the_work_that_stands(mw, yard):
    yard.configure(writes(FIX, PROOF, {"NEWS.md": "Totals round up."}), build="rounds = 1")
    unit_id = yard.add()
    options = yard.build()["card"]["options"]
    assert [(option["letter"], option["text"].split()[0]) for option in options] == list(
        zip("ABCD", ["Widen", "Retry", "Amend", "Drop"], strict=True)
    )
    assert [option["recommended"] for option in options] == [True, False, False, False]
    answered = mw.json("resolve", unit_id, "A")
    assert (answered["state"], answered["files"][-1], "## Decided" in answered["blueprint"]) == (
        "approved",
        "NEWS.md",
        True,
    )
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"]), len(unit["build"]["files"])) == ("ready", 1, 3)


@pytest.mark.parametrize(
    ("letter", "state", "engines"),
    [("A", "ready", ["mine", "strong"]), ("C", "proposed", None), ("D", "rejected", None)],
)
def test_a_card_climbs_amends_or_drops(mw, yard, letter, state, engines):
    routing = 'low = "mine"\nmedium = "strong"\nreview = "critic"'
    yard.configure(
        "",
        engines={"strong": "assert 'made no change' in brief\n" + HONEST},
        routing=routing,
        build="rounds = 1",
    )
    unit_id = yard.add()
    yard.build()
    mw("resolve", unit_id, letter)
    mw("build")
    unit = yard.unit(unit_id)
    assert unit["state"] == state
    assert engines is None or [attempt["engine"] for attempt in unit["build"]["attempts"]] == engines


@pytest.fixture
def builder(yard, provider):
    """The built-in builder, at $0.08 a call. Gives a function that sets the budget."""
    WRITES.usage = (1, 8000)
    provider.answers |= {
        "builder": lambda asked: Says({}, usage=(1, 8000)) if asked.turn else WRITES,
        "reviewer": {"approve": True, "concerns": []},
    }
    return lambda budget="": provider.use(
        roles=["builder", "reviewer"], price=(0, 10), more=f"[budget]\n{budget}\n{yard.product()}"
    )


def test_a_passing_fault_is_retried_a_bounded_number_of_times(mw, yard, provider, builder):
    builder()
    script, provider.answers["builder"] = provider.answers["builder"], Response({}, 503)
    unit_id = yard.add()
    unit = yard.build()
    assert (unit["state"], "answered 503" in unit["reason"], len(provider.asked)) == ("approved", True, 9)
    assert mw.json("run")["builds"] == []
    assert "It was tried 4 times" in yard.build()["reason"]
    provider.answers["builder"] = script
    mw("resolve", unit_id, "A")
    assert yard.build()["state"] == "ready"


def test_a_build_waits_out_the_hourly_limit_and_keeps_its_work(mw, yard, provider, builder):
    builder("hourly = 0.1")
    with at("2027-01-02 22:00"):
        yard.add()
        (unit,) = mw.json("build", status=3)
        assert (unit["state"], "`hourly` ceiling" in unit["reason"]) == ("approved", True)
    with at("2027-01-02 23:01"):
        assert [unit["state"] for unit in mw.json("run")["builds"]] == ["ready"]
    assert len(provider.asked_of("builder")) == 1


def test_builds_leave_the_masters_share(mw, yard, provider, builder):
    builder("daily = 0.09")
    yard.add()
    assert "`warn_at`" in mw("build", status=3).stderr
    assert provider.requests == []


def test_a_units_budget_is_a_question(mw, yard, builder):
    builder("per_unit = 0.05")
    unit_id = yard.add()
    assert yard.build()["card"]["options"][0]["text"] == "Raise this unit's budget to $1.05"
    mw("resolve", unit_id, "A")
    assert yard.build()["state"] == "ready"


def test_a_subscription_is_capped_by_runs_and_never_called_free(mw, yard, tmp_path):
    yard.configure(
        ANY_FEATURE,
        options=f'subscription = true\nruns_per_day = 1\nnetwork = true\nmounts = ["{yard.shop}"]',
        more="[yard]\nslots = 1",
    )
    first, second = yard.add("A", feature("a")), yard.add("B", feature("b"))
    mw("build")
    assert yard.states() == ["ready", "approved"]
    assert "has had its 1 runs" in yard.unit(second)["reason"]
    assert "Cost: unmetered" in mw("units", "explain", first).stdout


def test_watching_goes_on_while_a_run_builds(mw, yard, monkeypatch):
    monkeypatch.setattr("morningwatch.schedule.due._SECONDS_BETWEEN_LOOKS", 0.05)

    def drop_feedback_and_wait_for_it(unit_id):
        mw.write("inbox/shop/note.txt", "Saving crashes the editor")
        for _ in range(200):
            if b"Saving crashes" in mw.files().get("findings.ndjson", b""):
                read.set()
            read.wait(0.05)

    read = threading.Event()
    with checkpoint(yard, drop_feedback_and_wait_for_it, HONEST):
        yard.add()
        mw("run")
    assert (read.is_set(), yard.states()) == (True, ["ready"])


def ship(mw, yard):
    """Takes the briefing's first proposal all the way."""
    unit_id = mw.json("brief")["decisions"][0]["unit"]
    yard.give_files(unit_id)
    mw("promote", unit_id)
    yard.build()
    merge(yard, unit_id)
    assert yard.build()["state"] == "shipped"
    return unit_id


DOWN = {"title": "Totals are wrong", "subject": "totals", "severity": "high", "at": "2027-01-02T06:00:00Z"}
UP = {"title": "Totals are right", "subject": "totals", "at": "2027-01-03T06:00:00Z"}


@pytest.mark.parametrize(
    ("later", "outcome"),
    [([UP], "held"), ([], "cannot tell"), ([UP, DOWN | {"at": "2027-01-04T06:00:00Z"}], "came back")],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_did_it_work(mw, yard, later, outcome):
    with at("2027-01-02 07:00"):
        mw.append(DOWN)
        first = ship(mw, yard)
        assert (mw.json("brief")["decisions"], yard.unit(first)["outcome"]) == ([], None)
    with at("2027-01-10 07:00"):
        mw.append(*later)
        for _ in range(2):
            assert f"The fix: {outcome}." in mw("brief").stdout
    assert [unit["regression_of"] for unit in mw.json("units")] == [None, first][
        : 1 + (outcome == "came back")
    ]
    (row,) = mw.json("scorecard")["engines"]
    assert (row["name"], row["first_pass_rate"], row["merged"], row["held"], row["unmetered"]) == (
        "mine",
        1,
        1,
        outcome == "held",
        True,
    )
    assert "uptime" in mw("scorecard").stdout


def test_a_like_report_after_shipping_is_a_regression_and_an_older_one_is_not(mw, yard):
    with at("2027-01-02 07:00"):
        mw.add_reports("CSV export gives an empty file")
        first = ship(mw, yard)
    with at("2027-01-05 07:00"):
        mw.add_reports({"title": "The CSV export file is empty", "created": "2027-01-01"})
        assert mw.json("brief")["decisions"] == []
        mw.add_reports("My CSV export is an empty file")
        assert f"A regression: {first}" in mw.json("brief")["decisions"][0]["why"]
    assert [(unit["state"], unit["outcome"]) for unit in mw.json("units")] == [
        ("shipped", "came back"),
        ("proposed", None),
    ]


def test_a_change_of_white_space_alone_is_reviewed_again(yard):
    indent = "if 'checks fail' in brief:\n    " + writes(
        {name: text.replace("    ", "\t") for name, text in FIX.items()}
    )
    yard.configure(
        HONEST + indent, review="print(json.dumps({'approve': '\\t' not in brief, 'concerns': ['No tabs.']}))"
    )
    yard.add()
    assert yard.build()["state"] == "ready"
    check = "self.assertNotIn('    return round(amount + ', open('shop/totals.py').read())"
    commit(yard.shop, {"tests/test_style.py": TEST.format(module="totals", check=check)})
    assert "No tabs." in yard.build()["reason"]


def test_a_unit_goes_on_by_itself_once_a_broken_default_branch_is_mended(yard):
    yard.add()
    yard.build()
    commit(yard.shop, {"tests/test_broken.py": "raise SystemExit(1)"})
    assert yard.build()["state"] == "blocked"
    git(yard.shop, "revert", "--no-edit", "HEAD")
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"])) == ("ready", 1)


def test_a_fault_of_the_yards_own_blocks_and_never_loops(mw, yard):
    yard.add(files=[*FIX, *PROOF, "x" * 300])
    assert "The yard failed with OSError" in yard.build()["reason"]
    yard.add("Another")
    for day in (mw.home / "audit").glob("*.ndjson"):
        day.unlink()
        day.mkdir()
    assert "Check the path" in mw("build", status=1).stderr


def test_a_criterion_added_after_the_build_is_not_passed_off_as_shipped(mw, yard):
    unit_id = yard.add()
    yard.build()
    mw.write(
        name := f"units/{unit_id}.md", mw.files()[name].replace(b'0.13"', b'0.13", "Tax is rounded too"')
    )
    merge(yard, unit_id)
    assert yard.build()["reason"].endswith("give it a unit of its own: Tax is rounded too")
    assert "has shipped" in mw("reject", unit_id, "--reason", "No", status=2).stderr


def test_the_briefing_names_a_dependency_that_will_never_ship(mw, yard):
    first = yard.add("First", promote=False)
    yard.add("Second", depends_on=[first])
    mw("reject", first, "--reason", "No")
    assert f"It waits for {first}, which is rejected" in mw("brief").stdout


def test_a_run_that_found_the_yard_idle_still_sees_the_next_approval(mw, yard):
    yard.configure(HONEST)
    mw.write("decisions.ndjson", "")
    mw("run")
    assert "cache/yard-idle.json" in mw.files()
    yard.add()
    mw("run")
    assert yard.states() == ["ready"]


@pytest.mark.parametrize("letter", ["A", "B"])
def test_a_blocked_unit_starts_afresh_once_the_yards_clone_is_deleted(mw, yard, letter):
    yard.configure(review='print(\'{"approve": false, "concerns": ["Too terse"]}\')')
    unit_id = yard.add()
    assert yard.build()["state"] == "blocked"
    shutil.rmtree(mw.home / "yard")
    yard.configure()
    mw("resolve", unit_id, letter)
    mw("promote", unit_id)
    assert yard.build()["state"] == "ready"
