import csv
import io
import json
import stat
import subprocess
import sys
import threading
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest

from morningwatch.findings.record import new_finding
from morningwatch.findings.store import Findings
from morningwatch.home.folder import Home
from morningwatch.intake.triage.desk import triage
from morningwatch.models.door import Door
from tests.support.clock import at
from tests.support.commands import Operator
from tests.support.models import FAULTS, FIX
from tests.support.repositories import git
from tests.support.yard import FIX as CHANGE
from tests.support.yard import PROOF, feature, writes


def restored(mw, tmp_path, name="copy"):
    mw("backup", archive := tmp_path / f"{name}.zip")
    copy = Operator(tmp_path / name)
    copy("restore", archive)
    return copy


def test_a_restored_home_is_the_same_but_for_its_credentials(mw, provider, tmp_path):
    mw.credentials('[github]\ntoken = "the-planted-token"')
    mw.add_reports(*FAULTS[:3])
    mw("brief")
    mw("promote", mw.json("units")[0]["id"])
    before, copy = mw.files(), restored(mw, tmp_path)
    del before["credentials.toml"]
    assert copy.files() == before
    assert (copy.json("spend"), copy.json("units")[0]["state"], copy.json("verify")) == (
        mw.json("spend"),
        "approved",
        [],
    )
    assert stat.S_IMODE((tmp_path / "copy.zip").stat().st_mode) == 0o600
    assert "not empty" in mw("restore", tmp_path / "copy.zip", status=2).stderr


def test_a_backup_taken_while_runs_go_on_is_consistent(mw, tmp_path):
    home, done, progress = Home(mw.home), threading.Event(), threading.Event()

    def keep_busy():
        for number in range(100_000):
            Findings(home).add(
                [new_finding("feedback", "shop", "feedback.received", str(number), 0, f"Fault {number}")]
            )
            progress.set()
            triage(Door(home))
            if done.is_set():
                return

    def copy_after_progress(number):
        progress.clear()
        assert progress.wait(60)
        return restored(mw, tmp_path, f"copy-{number}")

    mw.add_reports(FAULTS[0])
    mw("triage")
    (busy := threading.Thread(target=keep_busy)).start()
    try:
        copies = [copy_after_progress(number) for number in range(12)]
    finally:
        done.set()
        busy.join()
    assert [copy.json("verify") for copy in copies] == [[]] * 12
    assert len(copies[-1].json("findings")) > len(copies[0].json("findings"))


def test_a_ready_unit_still_ships_after_a_restore(mw, yard, tmp_path):
    yard.add()
    git(yard.shop, "am", "--quiet", yard.build()["build"]["patch"])
    yard.mw = restored(mw, tmp_path)
    assert yard.build()["state"] == "shipped"


@pytest.mark.parametrize("harm", ["cut", "flipped", "escaping", "foreign"])
def test_a_bad_backup_restores_nothing(mw, tmp_path, harm):
    mw.add_reports(*FAULTS)
    mw("backup", archive := tmp_path / "backup.zip")
    content = archive.read_bytes()
    if harm in ("cut", "flipped"):
        archive.write_bytes(content[:-200] if harm == "cut" else content[:300] + bytes(40) + content[340:])
    else:
        with zipfile.ZipFile(archive, "a" if harm == "escaping" else "w") as changed:
            changed.writestr("../escaped", "x")
    copy = Operator(tmp_path / "copy")
    copy("restore", archive, status=2)
    assert (copy.files(), (tmp_path / "escaped").exists()) == ({}, False)


THEIRS = (
    "Zebrafish_invoice <export> crashes",
    'Whenever Quillon Sample exports "marmalade" orders,\nthe xylophone page throws an error.',
)
THEIR_WORDS = (b"zebrafish", b"quillon", b"marmalade", b"xylophone", b"paraphrase")


@pytest.mark.parametrize("who", ["Quillon Sample", "QS@customer.example", "id"])
def test_forget_erases_a_persons_text_from_every_file(mw, provider, who):
    provider.answers["triage"] = lambda asked: (
        FIX
        | {
            "reason": "A paraphrase."
            if "xylophone" in asked.text.rpartition("report to judge")[2]
            else "Broken."
        }
    )
    quoted = THEIRS[1].replace('"', '""')
    rows = f'id,subject,message,email\n1,{THEIRS[0]},"{quoted}",qs@customer.example\n'
    rows += "2,The export throws an exception,,\n"
    mw.write("inbox/shop/export.csv", rows)
    with at("2027-01-02 07:00"):
        mw("run")
    with at("2027-01-03 07:00"):
        mw("run")
        theirs, other = mw.json("findings")
        kept = next(unit for unit in mw.json("units") if unit["evidence"] == [other["id"]])
        mw("promote", kept["id"])
        who = theirs["id"] if who == "id" else who
        before = mw.files()
        assert "add --yes" in mw("forget", who, status=2).stderr
        assert mw.files() == before

        mw("forget", who, "--yes")
        mw("feedback", "add", "-", "--product", "shop", stdin=rows.replace("\n1,", "\n77,"))
        mw("watch")
        briefing = mw.json("brief")
        assert [record["erased"] for record in mw.json("audit", "today") if record["event"] == "forget"] == [
            [theirs["id"]]
        ]
    stored = {path: path.read_bytes().lower() for path in mw.home.rglob("*") if path.is_file()}
    assert [
        (path.name, word) for path, content in stored.items() for word in THEIR_WORDS if word in content
    ] == []
    assert [(finding["id"], finding["title"]) for finding in mw.json("findings")] == [
        (theirs["id"], "[forgotten]"),
        (other["id"], other["title"]),
    ]
    assert sorted(unit["state"] for unit in mw.json("units")) == ["approved", "withdrawn"]
    assert (briefing["decisions"], briefing["coverage"]["gaps"], mw.json("verify")) == ([], [], [])


def test_forget_reaches_notices_exports_and_escaped_names(mw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mw.configure('notify = ["true"]\n[products.shop]')
    mw.add_reports({"title": "Customers are charged twice for marmalade", "body": "From Zoë Quillon"})
    mw("promote", mw.json("brief")["decisions"][0]["unit"])
    mw("export", "backlog")
    line = {"at": "2027-01-02T06:00:00Z", "source": "crm", "product": "shop", "title": "A call"}
    with (mw.home / "findings.ndjson").open("a") as file:
        file.write(json.dumps(line | {"data": {"people": 3, "with": "Zoë Quillon"}}) + "\n")
    (mw.home / "units" / "folder.md").mkdir()
    assert b"marmalade" in mw.files()["notices.ndjson"]
    mw("forget", "Zoë Quillon", "--yes")
    stored = {name: (name.encode() + content).lower() for name, content in mw.files().items()}
    assert [name for name, content in stored.items() if any(word in content for word in THEIR_WORDS)] == []
    assert "exports/backlog/tasks/task-1 - Forgotten.md" in stored


def holding_their_words(mw):
    """Every file and name in the home, and every object in a clone, reachable or not."""
    stored = {path.name: str(path).encode() + path.read_bytes() for path in mw.home.glob("index.db*")}
    stored |= {name: name.encode() + content for name, content in mw.files().items()}
    del stored["morningwatch.toml"]  # It holds the scripted engine.
    for clone in mw.home.glob("yard/*.git"):
        stored[clone.name] = subprocess.check_output(
            ["git", "-C", clone, "cat-file", "--batch-all-objects", "--batch"]
        )
    return sorted(name for name, content in stored.items() if any(w in content.lower() for w in THEIR_WORDS))


QUOTING = {name: f"{text}print('Quillon', 'marmalade')\n" for name, text in PROOF.items()}


def build_their_report(mw, yard):
    mw.add_reports({"title": THEIRS[0], "body": THEIRS[1]})
    unit_id = mw.json("brief")["decisions"][0]["unit"]
    yard.give_files(unit_id)
    mw("promote", unit_id)
    return yard.build()


@pytest.mark.parametrize("ending", ["ready", "blocked"])
def test_forget_discards_what_was_built_for_their_report(mw, yard, ending):
    yard.configure(writes(feature("other")))
    other = yard.add("Add another thing", feature("other"))
    patch = Path(yard.build()["build"]["patch"]).read_bytes()
    yard.configure(writes(CHANGE if ending == "ready" else {}, QUOTING) + "print('A paraphrase.')")
    unit = build_their_report(mw, yard)
    mw("brief")
    assert (unit["state"], "shop.git" in holding_their_words(mw)) == (ending, True)
    for litter in ("yard/worktrees/u-1/work/a.py", "cache/triage/a", "units/.morningwatch-0123abcd.tmp"):
        mw.write(litter, THEIRS[1])
    mw.write("state/schedule.log", f"Hotfix: {THEIRS[0]}\n")

    said = mw("forget", "Quillon Sample", "--yes").stdout
    assert (holding_their_words(mw), mw.json("verify")) == ([], [])
    assert (f"git branch -D morningwatch/{unit['id']}" in said) == (ending == "ready")
    assert [path.stem for path in mw.home.glob("patches/*")] == [other] * 2
    assert (yard.unit(other)["state"], (mw.home / f"patches/{other}.patch").read_bytes()) == ("ready", patch)
    git(mw.home / "yard/shop.git", "fsck", f"morningwatch/{other}")

    yard.configure()
    mw("promote", unit["id"])
    assert yard.build()["state"] == "ready"


def test_forget_discards_another_units_change_that_names_them(mw, yard):
    mw.add_reports({"title": THEIRS[0], "body": THEIRS[1]})
    yard.configure(writes(CHANGE, QUOTING))
    unit_id = yard.add()
    assert yard.build()["state"] == "ready"
    assert mw.json("forget", "Quillon", "--yes")["builds"] == [unit_id]
    assert (holding_their_words(mw), yard.states(), mw.json("verify")) == ([], ["proposed"], [])


def test_forget_says_what_to_do_about_a_pushed_branch(mw, yard, github, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", yard.shop, tmp_path / "remote.git")
    git(yard.shop, "remote", "add", "origin", tmp_path / "remote.git")
    mw.credentials('[publisher]\ngithub_token = "the-write-token"')
    github.scopes["the-write-token"] = None
    source = f'[sources.github]\nbase_url = "{github.url}"'
    yard.configure(more=source, product='github = "acme/shop"', build="publish = true")
    unit = build_their_report(mw, yard)
    said = mw("forget", "Quillon Sample", "--yes").stdout
    assert f"git push origin --delete morningwatch/{unit['id']}" in said
    assert unit["build"]["pull_request"]["url"] in said
    mw("build")
    assert holding_their_words(mw) == []


def test_forget_reaches_escaped_json_and_damaged_files(mw):
    body = "Grüße,\r\nmarmalade\t請求書 <xylophone> error.\nQuillon"
    rows = [{"id": 1, "title": "Müsli zebrafish crashes", "body": body}, {"id": 2, "title": "Voilà an error"}]
    mw.write("inbox/shop/desk.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    mw.append({"title": "A call", "data": {"note": "Regards,\nQuillon"}})
    mw("run")
    with (mw.home / "findings.ndjson").open("a") as file:
        file.write(json.dumps(mw.json("findings")[0] | {"at": "never", "title": rows[0]["title"]}))
        file.write("\n")
    (briefing,) = mw.home.glob("briefings/*.json")
    briefing.write_bytes(briefing.read_bytes()[:-5])
    mw("forget", "Quillon", "--yes")
    theirs, other = (mw.home / "inbox/shop/desk.jsonl").read_text().splitlines()
    assert (theirs, other) == ("{}", json.dumps(rows[1]))
    assert holding_their_words(mw) == []


def test_forget_tells_of_an_inbox_file_that_is_named_after_them(mw):
    mw.write("inbox/shop/quillon_sample.txt", THEIRS[1])
    mw("watch")
    assert "quillon_sample.txt is named after them" in mw("forget", "Quillon Sample", "--yes").stdout


def test_forget_waits_for_a_build_under_way(mw):
    mw.add_reports({"title": THEIRS[0], "body": THEIRS[1]})
    command = [sys.executable, "-c", "from morningwatch.cli import main; main()", "--home", mw.home]
    with Home(mw.home).lock("yard"):
        forgetting = subprocess.Popen([*command, "forget", "Quillon", "--yes"], stderr=subprocess.PIPE)
        assert b"Waiting for the builds" in forgetting.stderr.readline()
        mw.write("yard/worktrees/u-1/work/a.py", THEIRS[1])
    forgetting.communicate()
    assert (forgetting.returncode, holding_their_words(mw)) == (0, [])


def test_forget_takes_no_bystander(mw):
    mw.append(*({"id": "1001", "source": source, "title": "A call"} for source in ("crm", "phone")))
    assert "Several findings" in mw("forget", "1001", "--yes", status=2).stderr
    mw("forget", "None", "--yes", status=1)
    assert [finding["title"] for finding in mw.json("findings")] == ["A call"] * 2


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=";")
    writer.writeheader()
    writer.writerows(rows)
    return {"rows.csv": "\ufeffTickets\r\n" + text.getvalue()}


def as_mail(row):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = row["email"], row["title"]
    mail.set_content(row["feedback"], cte="base64")
    return bytes(mail)


INBOXES = {
    "csv": as_csv,
    "lines": lambda rows: {"rows.jsonl": "".join(json.dumps(row) + "\n" for row in rows)},
    "array": lambda rows: {"rows.json": json.dumps({"count": 3, "tickets": rows})},
    "mail": lambda rows: {f"{row['id']}.eml": as_mail(row) for row in rows},
    "headings": lambda rows: {
        "rows.md": "# Notes\n\n" + "".join(f"## {row['title']}\n{row['feedback']}\n" for row in rows)
    },
    "rules": lambda rows: {"rows.txt": "\n---\n".join(f"{row['title']}\n{row['feedback']}" for row in rows)},
}


@pytest.mark.parametrize("kind", INBOXES)
@pytest.mark.parametrize(("title", "place"), [("Feedback", 0), ("404", 1), ("The café page crashes", 2)])
def test_forget_takes_their_whole_report_from_the_inbox_and_no_other(mw, kind, title, place):
    ending = "\nIt happens when I click the button.\nSent from my phone"
    theirs = f"Zebrafish orders crash. Or write to quillon@home.example.{' Marmalade' * 2500}{ending}"
    texts = [
        ("The café page crashes", f"A 404 error at login.{ending}"),
        ("Printing is slow", f"Feedback.{ending}"),
    ]
    texts.insert(place, (title, theirs))
    rows = [
        {"id": 404 + n, "email": f"user{n}@customer.example", "title": heading, "feedback": body}
        for n, (heading, body) in enumerate(texts)
    ]
    for name, content in INBOXES[kind](rows).items():
        mw.write(f"inbox/shop/{name}", content)
    mw("run")
    others = mw.json("findings")
    mw("forget", others.pop(place)["id"], "--yes")
    mw("watch")
    assert [finding for finding in mw.json("findings") if finding["kind"] != "forgotten"] == others
    assert holding_their_words(mw) == []
    assert len(list(mw.home.glob("inbox/shop/*"))) == (2 if kind == "mail" else 1)


def test_forget_leaves_the_same_words_where_they_are_someone_elses(mw):
    mw.add_reports(
        {"title": "Pricing", "body": "Zebrafish seats crash. It says that the disk is nearly full."}
    )
    mw.append(
        {"title": "Pricing: the disk is nearly full", "severity": "high"},
        {"title": "Slow", "severity": "low"},
    )
    baseline = mw.write(
        "state/cursors/competitors.shop.json", '{"lines":["Pricing: the disk is nearly full"]}'
    )
    mw("mute", mw.json("findings")[2]["id"], "--reason", "Pricing can wait")
    mw("brief")
    mw("forget", mw.json("findings")[0]["id"], "--yes")
    (stored,) = mw.home.glob("briefings/*.json")
    titles = [item["title"] for item in json.loads(stored.read_text())["decisions"]]
    assert titles == ["Pricing: the disk is nearly full", "[forgotten]"]
    assert (mw.json("mutes")[0]["reason"], "nearly full" in baseline.read_text()) == (
        "Pricing can wait",
        True,
    )


def test_forget_tells_of_an_inbox_file_that_it_cannot_read(mw):
    mw.add_reports({"title": THEIRS[0], "body": THEIRS[1]})
    mw.write("inbox/shop/rows.csv", f"a,b\n{THEIRS[0]},Quillon")
    assert "rows.csv cannot be read as reports" in mw("forget", "Quillon", "--yes").stdout
    assert holding_their_words(mw) == []


def test_replay_refuses_an_unknown_model_on_a_quiet_day(mw):
    mw("brief")
    assert "names no provider" in mw("replay", "today", "--model", "mistyped:model", status=2).stderr


def test_forget_by_login_covers_issues_history_mail_and_outside_lines(mw, github):
    number = github.shop.open_issue(*THEIRS)
    github.shop.update(number, user={"login": "Quillon"})
    github.shop.update(github.shop.open_pull("Mend the xylophone"), user={"login": "Quillon"})
    mail = EmailMessage()
    mail["Subject"] = "From Quillon"
    mail.set_content("My marmalade is gone, and that is an error.", cte="base64")
    mw.write("inbox/shop/mail.eml", bytes(mail))
    mw.append({"title": "Quillon saw a zebrafish", "severity": "high"})
    mw("run")
    ids = [finding["id"] for finding in mw.json("findings")]
    mw("forget", "@quillon", "--yes")
    github.shop.close(number)
    mw("watch")
    mw("brief")
    assert [
        name for name, content in mw.files().items() if any(word in content.lower() for word in THEIR_WORDS)
    ] == []
    assert ([finding["id"] for finding in mw.json("findings")], list(mw.home.glob("inbox/*/*"))) == (ids, [])


@pytest.mark.parametrize(
    ("name", "harm", "said"),
    [
        ("findings.ndjson", lambda lines: lines[1:], "which is not in findings.ndjson"),
        ("verdicts.ndjson", lambda lines: [b"junk\n", *lines], "Line 1 cannot be read"),
        ("spend.ndjson", lambda lines: lines[2:], "the ceiling does not count it"),
        (
            "spend.ndjson",
            lambda lines: [lines[0], lines[1].replace(b'"amount":"0.', b'"amount":"1.'), *lines[2:]],
            "was edited",
        ),
        ("audit/messages/", lambda lines: lines[1:], "messages are gone"),
        ("units/", lambda lines: lines[1:], "no front matter"),
    ],
)
def test_verify_finds_files_that_disagree(mw, provider, name, harm, said):
    mw.add_reports(*FAULTS[:2])
    mw("brief")
    assert "agree with each other" in mw("verify").stdout
    name, content = next(file for file in mw.files().items() if file[0].startswith(name))
    mw.write(name, b"".join(harm(content.splitlines(keepends=True))))
    assert said in mw("verify", status=1).stdout


def test_replay_sends_the_recorded_input_and_changes_nothing(mw, provider):
    with at("2027-01-02 07:00"):
        mw.write("notes/shop.md", "The note of that day.")
        mw.add_reports(*FAULTS[:2])
        mw("brief")
    mw.write("notes/shop.md", "A later note.")
    recorded = [asked.body["messages"] for asked in provider.asked]
    provider.asked.clear()
    cited = mw.json("findings")[0]["id"]
    provider.answers = {
        "triage": [FIX, {"verdict": "needs_info", "reply": "Which page?"}],
        "master": {"lines": [{"text": "Search is broken.", "cites": [cited]}]},
    }
    before = mw.files()
    with at("2027-01-09 07:00"):
        result = mw.json("replay", "Jan 2", "--model", "local:other")
        assert mw.json("spend")["by_agent"]["replay"] == result["cost"] > 0
    assert [asked.body["messages"] for asked in provider.asked] == recorded
    assert {asked.body["model"] for asked in provider.asked} == {"other"}
    assert [(one["then"], one["now"], one["differs"]) for one in result["verdicts"]] == [
        ("fix", "fix", False),
        ("fix", "needs_info", True),
    ]
    assert result["opening_now"] == ["Search is broken."]
    assert {
        name
        for name, content in mw.files().items()
        if before.get(name) != content and not name.startswith("audit")
    } == {"spend.ndjson"}


def test_replay_is_under_the_ceiling(mw, provider):
    mw.configure("[products.shop]")
    mw.add_reports(FAULTS[0])
    mw("brief")
    provider.use(more="[budget]\ndaily = 0\n[products.shop]")
    result = mw("replay", "today", "--model", provider.model, "--json", status=3)
    assert (json.loads(result.stdout)["verdicts"], provider.requests) == ([], [])
