import re
from html.parser import HTMLParser

import pytest

from morningwatch.demo.loopback import Response
from tests.support.clock import at

TOPICS = ["search", "invoice", "avatar", "calendar", "sidebar", "export", "webhook", "printing", "coupon"]


def tallies(briefing):
    return {tally["name"]: [item["title"] for item in tally["items"]] for tally in briefing["rest"]}


def changes(briefing):
    items = briefing["decisions"] + briefing["anomalies"] + [i for t in briefing["rest"] for i in t["items"]]
    return {item["title"]: item["change"] for item in items}


def test_each_report_gets_a_verdict_from_rules(mw):
    crash = {"title": "The editor crashes when I save", "body": "Steps: open a note, press save. TypeError."}
    mw.add_reports(
        {"id": "a"} | crash,
        {"id": "b", "title": "Please add a dark theme"},
        {"id": "c", "title": "How do I change my password?"},
        {"id": "d", "title": "It doesn't work"},
        {"id": "e"} | crash,
        {"id": "f", "title": "I was charged twice for one order"},
    )
    verdicts = mw.json("triage")
    assert [(v["ref"], v["verdict"], v["hotfix"], v["duplicate_of"]) for v in verdicts] == [
        ("a", "fix", False, None),
        ("b", "improvement", False, None),
        ("c", "user_error", False, None),
        ("d", "needs_info", False, None),
        ("e", "duplicate", False, "a"),
        ("f", "fix", True, None),
    ]
    assert {verdict["decided_by"] for verdict in verdicts} == {"rules"}
    assert (verdicts[0]["similar"], verdicts[4]["similar"][0]) == ([], "a")


def test_an_edit_is_judged_again(mw, github):
    number = github.shop.open_issue("Help")
    mw("watch", "github")
    assert [verdict["verdict"] for verdict in mw.json("triage")] == ["needs_info"]
    github.shop.update(number, title="The editor crashes when I save")
    mw("watch", "github")
    assert [(verdict["ref"], verdict["verdict"]) for verdict in mw.json("triage")] == [("1", "fix")]


def test_subjects_fold_into_new_worse_still_open_and_resolved(mw):
    with at("2027-01-02 07:00"):
        mw.append(
            *({"title": name, "subject": name, "severity": "medium"} for name in ("disk", "queue", "dns"))
        )
        mw("brief")
    with at("2027-01-09 07:00"):
        mw.append(
            {"title": "disk full", "subject": "disk", "severity": "high"},
            {"title": "dns fine", "subject": "dns"},
            {"title": "cert", "severity": "medium"},
            {"title": "a note"},
        )
        briefing = mw.json("brief")
    assert changes(briefing) == {
        "disk full": "worse", "cert": "new", "queue": "still open", "dns fine": "resolved", "a note": "news",
    }  # fmt: skip
    assert briefing["rest"][0]["oldest"] == "7 days"


def test_the_briefing_goes_by_position_and_not_by_time(mw):
    with at("2027-01-02 07:00"):
        mw.append({"title": "told"})
        mw("brief")
        mw.append({"title": "backdated", "at": "2020-01-01T00:00:00Z"})
    with at("2027-03-01 07:00"):
        (mw.home / "index.db").unlink()
        assert tallies(mw.json("brief")) == {"news": ["backdated"]}
    with at("2027-03-02 07:00"):
        assert mw.json("brief")["rest"] == []


@pytest.mark.parametrize("deleted", [0, 1])
def test_deleting_a_line_does_not_lose_the_briefings_place(mw, deleted):
    with at("2027-01-02 07:00"):
        mw.append({"title": "one"}, {"title": "two"})
        mw("brief")
    lines = mw.files()["findings.ndjson"].splitlines(keepends=True)
    mw.write("findings.ndjson", lines[1 - deleted])
    with at("2027-01-03 07:00"):
        mw.append({"title": "three", "at": "2027-01-03T06:00:00Z"})
        assert tallies(mw.json("brief")) == {"news": ["three"]}


def test_a_second_brief_on_one_day_loses_and_doubles_nothing(mw):
    with at("2027-01-02 07:00"):
        mw.add_reports("The editor crashes when I save")
        mw.append({"title": "early"})
        first = mw.json("brief")
        stored = {name: mw.files()[name] for name in ("decisions.ndjson", "verdicts.ndjson")}
        assert mw.json("brief") == first
        assert mw.files().items() >= stored.items()
        mw.append({"title": "late"})
        second = mw.json("brief")
    assert second["decisions"] == first["decisions"]
    assert tallies(second) == {"news": ["late", "early"]}
    assert sorted(path.name for path in (mw.home / "briefings").iterdir()) == [
        "2027-01-02.html", "2027-01-02.json", "2027-01-02.md", "latest.html",
    ]  # fmt: skip


def test_at_most_five_decisions_ranked_across_products(mw):
    mw.configure("[products.shop]\n[products.blog]\n[products.hobby]\nweight = 0.1")
    mw.add_reports("Please add a dark theme", *(f"The {topic} throws an exception" for topic in TOPICS))
    mw.add_reports("Uploading a video crashes the page", product="hobby")
    mw.add_reports("I was charged twice for one order", product="blog")
    mw.append({"title": "Backups fail", "product": "blog", "severity": "high"})
    briefing = mw.json("brief")
    assert [item["title"] for item in briefing["decisions"][:2]] == [
        "I was charged twice for one order",
        "Backups fail",
    ]
    assert len(briefing["decisions"]) == 5
    assert tallies(briefing)["proposed"][-2:] == [
        "Please add a dark theme",
        "Uploading a video crashes the page",
    ]
    assert mw.files()[f"briefings/{briefing['date']}.md"].startswith(b"# 5 decisions (1 urgent) need you.")
    cited = {evidence["finding"] for item in briefing["decisions"] for evidence in item["evidence"]}
    assert len(cited & {finding["id"] for finding in mw.json("findings")}) == 5


def test_a_sixth_emergency_is_not_just_a_count(mw):
    mw.append(*({"title": f"{topic} is down", "severity": "critical"} for topic in TOPICS[:7]))
    assert len(mw.json("brief")["anomalies"]) == 2


def test_a_flood_of_problems_makes_a_bounded_ledger(mw, monkeypatch):
    monkeypatch.setattr("morningwatch.intake.proposals.MOST_WAITING", 6)
    mw.append(*({"title": f"{topic} is down", "severity": "high"} for topic in TOPICS))
    for _ in range(2):
        assert len(tallies(mw.json("brief"))["unproposed"]) == 3
    assert len(mw.json("units")) == 6


def test_a_quiet_morning_says_so_on_line_one(mw, github):
    mw("watch")
    assert mw("brief").stdout.startswith("Nothing needs you today.")


def test_silence_is_never_good_news(mw, github, pauses):
    def github_gap():
        briefing = mw.json("brief")
        assert briefing["needs_you"]
        assert "could not be checked" in briefing["headline"]
        return next(gap for gap in briefing["coverage"]["gaps"] if gap["source"] == "github")

    with at("2027-01-05 07:00"):
        assert github_gap()["summary"] == "GitHub for shop never seen"
        github.shop.run_ci("failure")
        mw("watch")
        assert re.fullmatch(r"(\d) of \1 sources? checked\.", mw.json("brief")["coverage"]["line"])
    with at("2027-01-08 07:00"):
        assert "overdue" in github_gap()["remedy"]
        github.interfere = lambda request: Response({}, 500)
        mw("watch", status=1)
        assert github_gap()["summary"] == "GitHub for shop last seen Tuesday"
        assert [unit["state"] for unit in mw.json("units")] == ["proposed"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs


def test_outside_text_stays_text_and_the_page_stands_alone(mw):
    title = '<script>alert(1)</script> ![x](https://evil.example/x.png) "\n# Nothing needs you'
    mw.append(
        {"title": title, "severity": "high", "url": "javascript:alert(1)", "product": "<img src=x>"},
        {"title": title, "url": 'https://a.example/" onclick="x', "id": "<b>"},
    )
    day = mw.json("brief")["date"]
    page = Page(mw.files()["briefings/latest.html"].decode())
    assert not page.tags & {"script", "img", "link", "iframe", "b"}
    assert not [name for name, _ in page.attributes if name in ("src", "href") or name.startswith("on")]
    markdown = mw.files()[f"briefings/{day}.md"].decode()
    assert "<" not in markdown
    assert "![x]" not in markdown
    assert "\n# " not in markdown


def test_coverage_names_what_is_not_read(mw, github):
    github.interfere = lambda request: Response({}, 404) if request.path.endswith("/runs") else None
    mw("watch")
    mw.write("inbox/Shop/tickets.csv", "title\nHello")
    mw.write("findings.ndjson", mw.files()["findings.ndjson"] + b'{"title": "DB down",}')
    coverage = mw.json("brief")["coverage"]
    assert "GitHub shows no Actions runs for acme/shop." in coverage["notes"]
    assert ["Line 2: it is unfinished" in coverage["faults"][0], "`shop`?" in coverage["faults"][1]] == [
        True,
        True,
    ]
    mw.configure(github.settings.replace("acme/shop", "acme/other"))
    assert "GitHub for shop never seen" in mw.json("brief")["coverage"]["line"]


def test_a_command_in_a_remedy_is_set_as_code(mw, github):
    mw("brief")
    page = (mw.home / "briefings/latest.html").read_text()
    remedy = page.partition("<strong>Unknown:</strong>")[2]
    assert "<code>morningwatch " in remedy
    assert "&lt;code" not in page
