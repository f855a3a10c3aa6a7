"""A full disk, a home that cannot be written, and a damaged index."""

import errno
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.conftest import needs_bubblewrap, rounds
from tests.faults.morning import differences

ROOT = Path(__file__).parents[2]


def within(*options, module, arguments):
    """Runs Python in a mount namespace of its own."""
    command = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", *options, sys.executable, "-m", module]
    return subprocess.run([*map(str, (*command, *arguments))], cwd=ROOT, capture_output=True, text=True)


@needs_bubblewrap
@rounds(quick=1, long=25)
def test_a_full_disk_loses_nothing(tmp_path, seed, count):
    (disk := tmp_path / "disk").mkdir()
    mount = ("--size", 16 * 1024 * 1024, "--tmpfs", disk)
    done = within(*mount, module="tests.faults.small_disk", arguments=(tmp_path, seed, count))
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert "ran out of room in 0" not in done.stdout


def test_a_build_on_a_full_disk_uses_up_no_try(mw, yard, monkeypatch):
    unit = yard.add()
    monkeypatch.setattr("morningwatch.yard.room.LEAST_ROOM", 2**62)
    assert "Free some room on the disk" in mw("build", status=1).stderr
    assert [made["action"] for made in yard.unit(unit)["decisions"]] == ["propose", "promote"]


def test_a_hand_over_that_runs_out_of_room_is_finished_later(mw, yard, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    yard.add()
    with monkeypatch.context() as patch:
        patch.setattr("morningwatch.yard.job.BACK_OFF", (300,))
        patch.setattr("morningwatch.yard.handover.replace_file", no_room)
        assert "Free some room" in mw("build", status=1).output
    assert [unit["state"] for unit in mw.json("build")] == ["ready"]


def on_a_read_only_mount(mw, *words):
    return within("--ro-bind", mw.home, mw.home, module="morningwatch", arguments=("--home", mw.home, *words))


def with_no_permission(mw, *words):
    subprocess.run(["chmod", "-R", "a-w", mw.home], check=True)
    try:
        # With no capabilities, root too is held to a file's mode.
        return within("--cap-drop", "ALL", module="morningwatch", arguments=("--home", mw.home, *words))
    finally:
        subprocess.run(["chmod", "-R", "u+w", mw.home], check=True)


@needs_bubblewrap
@pytest.mark.parametrize(
    ("run", "index"),
    [(on_a_read_only_mount, "missing"), (with_no_permission, "behind"), (on_a_read_only_mount, "damaged")],
)
def test_findings_are_read_from_a_home_that_cannot_be_written(mw, tmp_path, monkeypatch, run, index):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    mw.append({"title": "first"})
    if index == "behind":
        mw("findings")
    elif index == "damaged":
        mw.write("index.db", b"not a database" * 100)
    mw.append({"title": "second"})
    done = run(mw, "findings", "--json")
    assert done.returncode == 0, done.stderr
    assert [finding["title"] for finding in json.loads(done.stdout)] == ["first", "second"]
    assert list(scratch.iterdir()) == []


@needs_bubblewrap
@pytest.mark.long
@pytest.mark.parametrize("run", [on_a_read_only_mount, with_no_permission])
def test_on_a_read_only_home_reports_work_and_the_rest_says_what_to_do(morning, tmp_path, run):
    expected, mw, unit = morning.play(), morning.mw, morning.unit
    morning.wind_back_to("promote")
    (mw.home / "index.db").unlink()
    before, failures = mw.files(), []
    reports = ["findings", "audit today", "spend", "units", f"units show {unit}", "verdicts", "mutes"]
    reports += ["scorecard", "verify", "brief --dry-run", "export beads", f"backup {tmp_path / 'copy.zip'}"]
    for words in reports:
        done = run(mw, *words.split())
        if done.returncode:
            failures.append(f"{words}: {done.stderr}")
    writers = ["watch", "brief", "triage", f"promote {unit}", f"reject {unit} --reason No", "build", "stop"]
    # A request is never sent without its audit record.
    for words in (*writers, f"scan {morning.yard.shop}"):
        done = run(mw, *words.split())
        if done.returncode != 1 or "writable" not in done.stderr or "Traceback" in done.stderr:
            failures.append(f"{words}: {done.returncode} {done.stderr}")
    assert not failures, "\n".join(failures)
    assert mw.files() == before
    assert [morning.finish("promote"), morning.finish("build")] == [expected["promote"], expected["build"]]
    for command in expected:
        morning.wind_back_to(command)
        assert run(mw, *morning.words(command)).returncode == 1
        assert differences(morning.finish(command), expected[command]) == {}, command


def test_a_row_that_rots_in_place_is_rebuilt(mw):
    mw.append({"title": "The site is down", "data": {"status": 503}})
    expected, index = mw.json("findings"), mw.home / "index.db"
    status = index.stat()
    whole = index.read_bytes()
    assert b'{"status"' in whole
    index.write_bytes(whole.replace(b'{"status"', bytes(9)))
    os.utime(index, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert mw.json("findings") == expected


def test_verify_finds_rot_that_a_look_up_cannot_see(mw):
    mw.append({"title": "The site is down", "source": "uptime"})
    mw("findings")
    status = (index := mw.home / "index.db").stat()
    index.write_bytes(index.read_bytes().replace(b"uptime", b"uptimf", 1))
    os.utime(index, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "index.db" in mw("verify", status=1).stdout


def write_over(mw, whole, chance):
    """Damages a stretch of the index, or cuts it short. Gives the place."""
    start = chance.randrange(len(whole) // 512) * 512
    size = chance.choice([512, 4096, len(whole)])
    filling = chance.choice([bytes(size), chance.randbytes(size), whole[-size:]])
    damaged = whole[:start] + filling + whole[start + size :]
    mw.write("index.db", damaged[: chance.choice([start, len(whole)])])
    return start, size


@rounds(quick=10, long=600)
def test_an_index_that_was_written_over_never_changes_an_answer(mw, seed, count):
    mw.append(*({"title": f"finding {n}", "body": "slow " * n, "data": {"n": n}} for n in range(0, 2000, 50)))
    questions = (["findings"], ["findings", "--search", "slow"], ["findings", "--source", "uptime"])
    expected, chance = [mw.json(*words) for words in questions], random.Random(seed)
    whole = (mw.home / "index.db").read_bytes()
    for _ in range(count):
        place = write_over(mw, whole, chance)
        assert [mw.json(*words) for words in questions] == expected, place


@needs_bubblewrap
@pytest.mark.long
def test_a_morning_on_an_index_that_was_written_over_ends_as_an_undisturbed_one(morning, seed):
    expected, mw, chance = morning.play(), morning.mw, random.Random(seed)
    assert len(expected["build"]["pulls"]) == 1
    for command in [*expected] * 5:
        morning.wind_back_to(command)
        place = write_over(mw, (mw.home / "index.db").read_bytes(), chance)
        assert differences(morning.finish(command), expected[command]) == {}, (command, place)
