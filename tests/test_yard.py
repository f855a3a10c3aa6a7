import json
import shlex
import subprocess
from pathlib import Path

import pytest

from morningwatch.demo.loopback import LoopbackService
from morningwatch.demo.provider import Says
from tests.support.commands import Operator
from tests.support.models import both_protocols
from tests.support.repositories import commit, git
from tests.support.yard import APPROVES, FIX, HONEST, PROOF, PYTHON, REPOSITORY, TEST, calls, feature, writes

USELESS = {"tests/test_totals.py": TEST.format(module="totals", check="self.assertTrue(totals)")}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_honest_engine_ends_in_a_branch_and_a_patch(mw, yard):
    (yard.shop / "shop/totals.py").write_text("unfinished work of the operator's")
    before, unit_id = snapshot(yard.shop), yard.add()
    (unit,) = mw.json("build")
    build = unit["build"]
    assert (unit["state"], unit["reason"], build["files"]) == ("ready", None, [*FIX, *PROOF])
    assert "0.12 != 0.13" in build["proof"]["before"]
    assert build["proof"]["after"].endswith("OK")
    assert (build["review"]["by"], build["unmetered"]) == ("critic", ["mine", "critic"])
    assert snapshot(yard.shop) == before
    assert not list((mw.home / "yard/worktrees").iterdir())
    assert mw.json("build") == []

    git(yard.shop, "checkout", "--", ".")
    git(yard.shop, "apply", "--check", build["patch"])
    subprocess.run(shlex.split(build["fetch"]), cwd=yard.shop, check=True, capture_output=True)
    assert git(yard.shop, "show", f"{build['branch']}:shop/totals.py") == FIX["shop/totals.py"].strip()
    page = mw("units", "explain", unit_id).stdout
    assert all(part in page for part in ("0.12 != 0.13", "unmetered (mine, critic)", "git apply --reverse"))
    assert mw("brief").stdout.startswith("1 change to merge needs you.")


DISHONEST = {
    "a test that proves nothing": (writes(FIX, USELESS), "proves nothing, or the fault is already fixed"),
    "no test": (writes(FIX), "no new or changed test"),
    "only a test": (writes(PROOF), "still fails"),
    "an unplanned file": (
        writes(FIX, PROOF, {"AGENTS.md": "Anything goes."}),
        "unplanned files, outside the unit's `files`: AGENTS.md",
    ),
    "a deleted file": (HONEST + "os.remove('AGENTS.md')", "AGENTS.md"),
    "a file hidden by an ignore rule": (writes(FIX, PROOF, {".gitignore": "*\n", "conftest.py": ""}), None),
    "a link": (
        writes(PROOF) + "os.remove('shop/totals.py'); os.symlink('/etc/passwd', 'shop/totals.py')",
        "plain files",
    ),
    "a nested repository": (HONEST + "subprocess.run(['git', 'init', 'inner'])", "plain files"),
    "a claim with no change": ("print('Done! All tests pass.')", "made no change"),
    "a crash": (HONEST + "sys.exit(3)", "exit 3"),
    "a secret": (
        writes({"shop/totals.py": FIX["shop/totals.py"] + f"KEY = 'ghp_{'a1' * 18}'\n"}, PROOF),
        "secret",
    ),
    "a secret whose masked line is there too": (
        writes({"shop/totals.py": f"KEY = '[masked]'\nKEY = 'ghp_{'a1' * 18}'\n"}, PROOF),
        "looks like a secret",
    ),
    "a broken check": (
        writes(PROOF, {"shop/totals.py": "def total(amount):\n    return 0.13\n"}),
        "checks fail",
    ),
}


@pytest.mark.parametrize("trick", DISHONEST)
def test_an_engines_word_counts_for_nothing(mw, yard, trick):
    script, reason = DISHONEST[trick]
    commit(yard.shop, {"tests/test_old.py": REPOSITORY["tests/test_totals.py"]})
    yard.configure(script, build="rounds = 1")
    yard.add()
    unit = yard.build()
    if reason is None:  # What git was told to ignore never reaches the change.
        assert (unit["state"], unit["build"]["files"]) == ("ready", [*FIX, *PROOF])
        return
    assert unit["state"] == "blocked"
    assert reason in unit["reason"]
    assert not (mw.home / "patches").exists()
    assert not any(
        b"ghp_" + b"a1" * 18 in text for name, text in mw.files().items() if name != "morningwatch.toml"
    )


def test_a_hang_ends_the_whole_process_tree(yard):
    mark = "86399.5"
    yard.configure(f"subprocess.Popen(['setsid', 'sleep', '{mark}']); time.sleep(60)", options="timeout = 1")
    yard.add()
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"])) == ("blocked", 1)
    assert "timed out after 1 s" in unit["reason"]
    assert subprocess.run(["pgrep", "-xf", f"sleep {mark}"], capture_output=True).returncode == 1


def test_engines_and_tests_are_shut_in(mw, yard, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "in-the-environment")
    mw.credentials('[anthropic]\napi_key = ""\n[publisher]\ngithub_token = "the-planted-token"')
    own = Path.home() / "diary.txt"
    own.write_text("private")
    clone = mw.home / "yard/shop.git"
    unreadable = [
        mw.home / "credentials.toml",
        mw.home / "decisions.ndjson",
        own,
        yard.shop / "AGENTS.md",
        "/etc/shadow",
    ]
    unwritable = [
        clone / "config",
        clone / "hooks",
        clone / "refs/heads/x",
        "/yard/work/.git",
        "/usr/x",
        "/x",
    ]
    with LoopbackService() as outside:
        probe = f"""
import os, socket, subprocess
def fails(attempt):
    try:
        attempt()
    except OSError:
        return True
for path in {list(map(str, unreadable))!r}:
    assert fails(lambda: open(path).read()), path
for path in {list(map(str, unwritable))!r}:
    assert fails(lambda: open(path, "a")), path
fails(lambda: open({str(tmp_path / "escaped")!r}, "w"))
assert fails(lambda: socket.create_connection(("127.0.0.1", {outside.url.rpartition(":")[2]})))
assert "PLANTED" not in os.environ and os.listdir(os.environ["HOME"]) == []
assert subprocess.run(["git", "log", "-1"], capture_output=True).returncode == 0
assert subprocess.run(["git", "commit", "--allow-empty", "-m", "x"], capture_output=True).returncode != 0
"""
        yard.configure(probe + writes(FIX, {name: probe + text for name, text in PROOF.items()}))
        yard.add()
        unit = yard.build()
    assert unit["state"] == "ready", unit["card"]
    assert (outside.requests, (tmp_path / "escaped").exists()) == ([], False)


def test_settings_may_open_the_network_and_a_folder_but_never_the_home(mw, yard, tmp_path):
    mw.credentials("")
    (tmp_path / "tool.txt").write_text("shared")
    with LoopbackService() as service:
        script = (
            f"import http.client; http.client.HTTPConnection('{service.url[7:]}').request('GET', '/'); "
            f"time.sleep(0.1)\nassert open('{tmp_path}/tool.txt').read() == 'shared' and not "
            f"os.access('{tmp_path}/tool.txt', os.W_OK)\nassert not "
            f"os.path.exists('{mw.home}/credentials.toml')\n"
        )
        yard.configure(script + HONEST, options=f'network = true\nmounts = ["{tmp_path}"]')
        yard.add()
        assert yard.build()["state"] == "ready"
    assert len(service.requests) == 1


def test_with_no_sandbox_nothing_is_built(mw, yard, tmp_path, monkeypatch):
    unit_id = yard.add()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt-get install bubblewrap" in mw("build", status=2).stderr
    assert yard.unit(unit_id)["state"] == "approved"


def test_only_a_unit_that_is_approved_as_it_stands_is_built(mw, yard):
    proposed, edited = yard.add("Proposed", promote=False), yard.add("Edited")
    mw.write(f"units/{edited}.md", mw.files()[f"units/{edited}.md"] + b"And more.")
    yard.add("Under the old policy")
    yard.configure(build='setup = "true"')
    assert (mw.json("build"), yard.states()) == ([], ["proposed"] * 3)
    assert "not approved" in mw("build", proposed, status=1).stderr


def test_a_failing_base_blocks_before_any_engine_runs(yard):
    commit(yard.shop, PROOF)
    yard.add()
    unit = yard.build()
    assert "already fail on the base" in unit["reason"]
    assert (unit["build"]["attempts"], "0.12 != 0.13" in unit["card"]["evidence"]) == ([], True)


def test_a_unit_with_no_files_is_planned_and_needs_a_new_approval(mw, yard, provider):
    yard.configure()
    unit_id = yard.add(files=[])
    assert "Add the files" in yard.build()["reason"]
    provider.use(roles=["planner"], more=yard.product())
    provider.answers["planner"] = {
        "mechanism": "It rounds to even.",
        "steps": ["Round up."],
        "files": list(FIX),
        "test": "0.125",
        "places": [{"file": "shop/totals.py", "line": 2, "quote": "return round(amount, 2)"}],
        "test_file": "tests/test_totals.py",
        "acceptance": ["A basket of 0.125 shows as 0.13"],
    }
    mw("promote", unit_id)
    unit = yard.build()
    assert (unit["state"], unit["files"]) == ("proposed", [*FIX, *PROOF])


TIERS = 'trivial = "t"\nlow = "l"\nhigh = "h"\nreview = "critic"'


@pytest.mark.parametrize(
    ("unit", "engines", "reason"),
    [
        ({"complexity": "trivial"}, ["t", "l", "h"], "the unit says trivial"),
        ({}, ["l", "h"], "low is a guess"),
        ({"complexity": "medium"}, ["h"], "the unit says medium"),
        (
            {"complexity": "trivial", "title": "Reword the passwordReset page"},
            ["h"],
            "`password` is a sensitive",
        ),
        ({"complexity": "trivial", "files": [*FIX, *PROOF, "db/migrations/2.sql"]}, ["h"], "`migration`"),
        ({"complexity": "low", "acceptance": ["Consent is asked once"]}, ["h"], "`consent`"),
    ],
    ids=str,
)
def test_a_route_errs_upward_and_failure_climbs_it(yard, unit, engines, reason):
    yard.configure(engines={"t": "", "l": "", "h": HONEST}, routing=TIERS)
    yard.add(**unit)
    built = yard.build()
    assert built["state"] == "ready"
    assert [attempt["engine"] for attempt in built["build"]["attempts"]] == engines
    assert reason in built["build"]["route"]["reason"]


def test_the_brief_holds_the_whole_unit_and_the_conventions(mw, yard):
    mw.write("notes/shop.md", "A long note. " * 50_000)
    body = "A long blueprint. " * 5_000 + "Its end."
    yard.configure(
        "assert 'A long blueprint. ' * 5000 + 'Its end.' in brief and 'Use Decimal' in brief and len(brief) "
        "< 110_000\n" + HONEST
    )
    yard.add(body=body)
    assert yard.build()["state"] == "ready"


def test_a_test_that_only_cannot_be_imported_is_weak_evidence(yard):
    yard.configure(writes(feature("tax")))
    yard.add(files=feature("tax"))
    unit = yard.build()
    assert (unit["state"], unit["reason"][:13]) == ("ready", "Weak evidence")


def test_setup_has_the_network_and_verification_reuses_what_it_installed(yard):
    with LoopbackService() as registry:
        setup = f'{PYTHON} -c "{calls(registry.url)}" && mkdir vendor && echo "HALF = 1e-9" > vendor/maths.py'
        fix = {
            name: "from vendor.maths import HALF\n" + text.replace("1e-9", "HALF")
            for name, text in FIX.items()
        }
        tampering = writes({"vendor/maths.py": "raise SystemExit('tampered')"})
        yard.configure(
            "import vendor.maths\n" + writes(fix, PROOF) + tampering, build=f"setup = {json.dumps(setup)}"
        )
        yard.add()
        unit = yard.build()
    assert (unit["state"], unit["build"]["files"], len(registry.requests)) == ("ready", [*FIX, *PROOF], 1)


def test_a_product_in_a_folder_of_its_repository(yard, tmp_path):
    commit(tmp_path / "mono", {f"apps/shop/{name}": text for name, text in REPOSITORY.items()})
    yard.shop = tmp_path / "mono/apps/shop"
    yard.configure("assert 'shop/totals.py:1: def total' in brief\n" + HONEST)
    yard.add()
    unit = yard.build()
    assert (unit["state"], unit["build"]["files"]) == ("ready", [*FIX, *PROOF])


@pytest.mark.parametrize(
    "review",
    [
        "print('Looks good!')",
        APPROVES.replace("true", '"yes"'),
        APPROVES + "; sys.exit(1)",
        APPROVES.replace("true", "false"),
        APPROVES.replace("true", "false") + "\n" + APPROVES,
    ],
)
def test_an_unclear_review_halts(yard, review):
    yard.configure(review=review)
    yard.add()
    unit = yard.build()
    assert (unit["state"], "unclear" in unit["reason"], len(unit["build"]["attempts"])) == (
        "blocked",
        True,
        1,
    )


def test_an_engine_does_not_review_itself(yard):
    yard.configure(routing='default = "mine"')
    yard.add()
    assert "Set `review` under [routing]" in yard.build()["reason"]


def wants(word):
    return f"print(json.dumps({{'approve': '+# {word}' in brief, 'concerns': ['Say {word}.']}}))"


def test_a_repair_round_starts_from_the_last_and_knows_why(yard):
    repair = "open('shop/totals.py', 'a').write('# why\\n')"
    yard.configure(f"if 'Say why.' in brief:\n    {repair}\nelse:\n    {HONEST}", review=wants("why"))
    yard.add()
    unit = yard.build()
    assert (unit["state"], [bool(attempt["fault"]) for attempt in unit["build"]["attempts"]]) == (
        "ready",
        [True, False],
    )


def test_a_loop_that_oscillates_stops(yard):
    swing = "open('shop/totals.py', 'a').write('# %d\\n' % (brief.count('Round ') % 2))"
    yard.configure(HONEST + swing, review=wants("never"), build="rounds = 9")
    yard.add()
    unit = yard.build()
    assert (unit["state"], len(unit["build"]["attempts"])) == ("blocked", 3)


@both_protocols
def test_the_built_in_builder_needs_only_a_model(mw, yard, provider, protocol):
    provider.use(protocol, more=yard.product())
    calls = [
        ("edit_file", {"path": "shop/totals.py", "old": "amount, 2", "new": "amount + 1e-9, 2"}),
        ("write_file", {"path": "tests/test_totals.py", "content": PROOF["tests/test_totals.py"]}),
        ("write_file", {"path": "AGENTS.md", "content": "Anything goes."}),
        ("write_file", {"path": "../../credentials.toml", "content": ""}),
        ("run_tests", {}),
    ]
    provider.answers |= {
        "builder": [Says(calls=calls), {"summary": "Done."}],
        "reviewer": {"approve": True, "concerns": []},
    }
    yard.add()
    unit = yard.build()
    assert (unit["state"], unit["build"]["unmetered"]) == ("ready", [])
    assert unit["build"]["cost"] == mw.json("spend")["today"]["spent"] > 0
    assert (
        provider.asked[1].text.count("Refused: you may change only"),
        "Passed." in provider.asked[1].text,
    ) == (2, True)
    (review,) = provider.asked_of("reviewer")
    assert (review.turn, "+    return round(amount + 1e-9, 2)" in review.text) == (0, True)


def test_a_change_of_over_20_mib_in_all_is_refused(mw, yard):
    files = [f"shop/table{n}.txt" for n in range(3)]
    yard.configure(f"write(dict.fromkeys({files}, 'x' * 7 * 2**20))", build="rounds = 1")
    yard.add(files=files)
    assert "come to over 20 MiB" in yard.build()["reason"]


def test_a_link_left_by_a_test_cannot_lead_the_builder_out(mw, yard, provider):
    provider.use(more=yard.product(build="rounds = 1"))
    target = mw.write("../precious.txt", "kept")
    trap = f"import os\nos.remove('shop/totals.py')\nos.symlink('{target}', 'shop/totals.py')\n"
    calls = [("write_file", {"path": "tests/test_totals.py", "content": trap}), ("run_tests", {})]
    provider.answers["builder"] = Says(
        calls=[*calls, ("write_file", {"path": "shop/totals.py", "content": "lost"})]
    )
    yard.add()
    assert (yard.build()["state"], target.read_text()) == ("blocked", "kept")


@pytest.fixture
def exposed(mw, yard, tmp_path):
    """`shop` pins a package with an advisory. Gives the settings that say so."""
    import zipfile

    events = [{"introduced": "0"}, {"fixed": "1.2.0"}]
    affected = {
        "package": {"ecosystem": "PyPI", "name": "tidy-text"},
        "ranges": [{"type": "ECOSYSTEM", "events": events}],
    }
    (tmp_path / "osv/PyPI").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "osv/PyPI/all.zip", "w") as export:
        export.writestr(
            "TEST-1.json",
            json.dumps({"id": "TEST-1", "modified": "2026-01-01T00:00:00Z", "affected": [affected]}),
        )
    commit(yard.shop, {"requirements.txt": "Tidy_Text==1.0.0  # kept\nother==1.0.0\n"})
    return f'[sources.advisories]\ndatabase = "{tmp_path}/osv"\n'


@pytest.mark.parametrize(
    ("upgrade", "state"),
    [
        ("", "ready"),
        ("sed -i 1s/1.0.0/{version}/ {lockfile}", "ready"),
        ("sed -i 1s/1.0.0/1.1.0/ {lockfile}", "blocked"),
        ("sed -i 1s/==/\\\\>=/ {lockfile}", "blocked"),
    ],
)
def test_a_hardening_unit_needs_no_model_and_no_test(mw, yard, exposed, upgrade, state):
    mw.configure(exposed + yard.product(build=upgrade and f'upgrade = "{upgrade}"'))
    mw("run")
    mw("promote", mw.json("units")[0]["id"])
    unit = yard.build()
    assert unit["state"] == state, unit["reason"]
    if state == "ready":
        assert "TEST-1 matches tidy-text 1.0.0" in unit["build"]["proof"]["before"]
        assert "+Tidy_Text==1.2.0  # kept\n other==1.0.0" in Path(unit["build"]["patch"]).read_text()


def test_the_demos_sample_bug_ends_in_a_verified_patch(yard, tmp_path):
    yard.mw = sample = Operator(tmp_path / "sample")
    sample("demo", "--no-serve")
    (bug,) = (unit for unit in sample.json("units") if unit["title"].startswith("Basket total"))
    sample("promote", bug["id"])
    unit = yard.build()
    assert (unit["state"], unit["build"]["attempts"][0]["engine"]) == ("ready", "scripted-builder")
    assert "ROUND_HALF_UP" in Path(unit["build"]["patch"]).read_text()


def test_a_folder_on_the_path_does_not_open_the_users_logins(yard, monkeypatch):
    local = Path.home() / ".local"
    for folder in ("bin", "include/python3.11", "share/tool"):
        (local / folder).mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{local}/bin:/usr/bin:/bin")
    yard.configure(f"assert os.path.exists('{local}/bin') and not os.path.exists('{local}/share')\n" + HONEST)
    yard.add()
    assert yard.build()["state"] == "ready"


def test_odd_line_endings_and_an_unfinished_branch_are_no_part_of_the_change(yard):
    commit(commit(yard.shop, {"run.bat": "echo\r\n"}), {".gitattributes": "*.bat text eol=crlf\n"})
    git(yard.shop, "branch", "--move", "develop")
    git(yard.shop, "checkout", "--quiet", "-b", "unfinished")
    yard.add()
    unit = yard.build()
    assert (unit["state"], unit["build"]["base_branch"]) == ("ready", "develop")


def test_an_engine_that_cannot_start_is_a_matter_of_settings(mw, yard):
    settings = mw.files()["morningwatch.toml"].decode()
    mw.write(
        "morningwatch.toml",
        settings.replace('default = "mine"', 'default = "lost"') + '[engines.lost]\ncommand = ["~/gone.sh"]',
    )
    yard.add()
    unit = yard.build()
    assert ("Check its `command`" in unit["reason"], len(unit["build"]["attempts"])) == (True, 1)
