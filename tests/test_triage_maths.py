"""Judgement without a model. The sentences here are model-written and model-labelled."""

import gzip
import json
import subprocess
import sys
from collections import Counter

import pytest

from morningwatch.findings.urgency import urgent_reason
from morningwatch.intake.triage import learned, rules, similarity
from morningwatch.intake.triage.grouping import group_alike
from morningwatch.intake.triage.lessons import Text
from morningwatch.intake.triage.similarity import nearest_earlier


def mail(sentence):
    return "Hello", f"Hi team,\n\nI run a small bakery. {sentence}\n\nBest regards,\nAna Ruiz\nRuiz Bread Ltd"


def issue(title):
    return f"[Bug]: {title}", "### Steps to reproduce\n1. Open the dashboard\n### Version\n2.3.1 on Windows"


def titled(*titles):
    return [(title, "") for title in titles]


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Checkout crashes on Safari", "fix"),
        ("Add to cart button does nothing", "fix"),
        ("Why does the app crash every time I open a photo?", "fix"),
        ("Dates are shown in UTC instead of my time zone", "fix"),
        ("导出的文件是空的", "fix"),
        ("Please add dark mode", "improvement"),
        ("Add retry when a webhook fails", "improvement"),
        ("Would it be possible to add a Slack integration?", "improvement"),
        ("How do I retry a failed payment?", "user_error"),
        ("I can't find where to change my address", "user_error"),
        ("it doesn't work", "needs_info"),
        ("help", "needs_info"),
        ("", "needs_info"),
        ("Best invoicing tool, never had a crash", "needs_info"),
    ],
)
def test_rules_read_a_sentence_as_title_body_or_mail(sentence, kind):
    polite = f"Hi team,\n\n{sentence}\n\nCould you please help?\n\nThanks,\nAna Ruiz"
    assert (
        rules.classify(sentence, "") == rules.classify("", sentence) == rules.classify("Hi", polite) == kind
    )


def test_rules_ignore_a_templates_questions():
    body = "<!-- How do I ask? Any questions? -->\n### How do you run it?\nThe totals are off by a cent"
    assert rules.classify("Totals", body) == "fix"


THINGS = [
    f"{colour} {thing}" for colour in ("red", "blue", "green", "grey", "pink") for thing in "ABCDEFGHIJKL"
]


def house_style(product):
    """A team that files wishes as "wanted", which the rules take for faults."""
    styles = {"fix": "{} crashes", "improvement": "wanted {}", "user_error": "How do I print {}?"}
    return [
        (Text(product, style.format(thing), ""), kind) for thing in THINGS for kind, style in styles.items()
    ]


def test_history_teaches_what_rules_do_not_know():
    report = Text("shop", "wanted green ledger tabs", "")
    assert learned.classify([], [report]) == ["fix"]
    assert learned.classify(house_style("shop"), [report]) == ["improvement"]


def test_kinds_that_history_lacks_are_left_to_rules():
    reports = [Text("shop", title, "") for title in ("help", "How do I pay?", "Ledger crashes")]
    for kinds in ({"improvement"}, {"fix", "improvement"}):
        history = [example for example in house_style("shop") if example[1] in kinds]
        assert learned.classify(history, reports) == ["needs_info", "user_error", "fix"]


def test_the_latest_correction_decides_near_copies_in_its_product_only():
    wrong = Text("shop", "Invoice totals are rounded to whole euros", "")
    near_copy = wrong._replace(title="The invoice total is rounded to whole euros again")
    reports = [near_copy, near_copy._replace(product="blog"), wrong._replace(title="Invoice page crashes")]
    history = [(wrong, "user_error"), (wrong, "improvement")]
    assert learned.classify(history, reports) == ["improvement", "fix", "fix"]


def test_thin_history_does_not_import_scikit_learn():
    script = (
        "import sys; from morningwatch.intake.triage import grouping, learned, similarity\n"
        "text = learned.Text('shop', 'Search crashes', ''); learned.classify([(text, 'fix')], [text])\n"
        "sys.exit('sklearn' in sys.modules or 'numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_nearest_are_earlier_share_a_word_and_come_best_first():
    texts = titled(
        "CSV export is empty", "Login loops", "PDF export is slow", "Empty CSV exports", "CSV export"
    )
    assert nearest_earlier(texts, [3, 0, 1]) == [[0, 2], [], []]
    assert nearest_earlier(texts, [3], limit=1) == [[0]]
    assert nearest_earlier(titled("", "the", ""), [1, 2]) == [[], []]


def test_nearest_do_not_depend_on_block_size(monkeypatch):
    texts = titled(*THINGS)
    whole = nearest_earlier(texts, range(len(texts)))
    monkeypatch.setattr(similarity, "_SCORES_PER_BLOCK", 7 * len(texts))
    assert nearest_earlier(texts, range(len(texts))) == whole


@pytest.mark.parametrize("scores", [1, 1000])
def test_nearest_look_only_so_far_back(monkeypatch, scores):
    monkeypatch.setattr(similarity, "_LOOK_BACK", 2)
    monkeypatch.setattr(similarity, "_SCORES_PER_BLOCK", scores)
    assert nearest_earlier(titled(*["CSV export"] * 5), [4, 1, 3]) == [[3, 2], [0], [2, 1]]


EMPTY_EXPORT = [
    "When I download my orders as CSV the file has no rows",
    "CSV export gives an empty file",
    "Exported CSV is blank",
    "export to csv is empty since Tuesday",
    "Empty CSV after export",
    "The CSV I exported contains nothing",
    "csv export produces 0 byte file",
    "CSV export is broken, the file is empty",
    "Blank spreadsheet when exporting to CSV",
    "Why is my CSV export empty?",
]
DIFFERENT_FAULTS = [
    "Export to CSV fails with an error",
    "Password reset fails with an error",
    "Password reset email never arrives",
    "Invoice export to PDF is slow",
    "Invoice export to PDF is empty",
    "Invoice export to XML is empty",
    "Der Export funktioniert seit gestern nicht mehr",
    "Der Kalender funktioniert seit gestern nicht mehr",
]
FORMS = pytest.mark.parametrize("form", [lambda text: (text, ""), lambda text: ("", text), mail, issue])


@FORMS
def test_one_fault_in_ten_wordings_is_one_group(form):
    assert group_alike([], [form(text) for text in EMPTY_EXPORT]) == [0] * 10


@FORMS
def test_different_faults_in_one_frame_stay_apart(form):
    assert group_alike([], [form(text) for text in DIFFERENT_FAULTS]) == list(range(len(DIFFERENT_FAULTS)))


def test_new_groups_are_numbered_after_existing_ones_in_order():
    groups = [titled("Search is slow"), [], titled("Exported CSV is blank")]
    texts = titled("Calendar sync duplicates events", "Empty CSV export", "Can't log in", "Unable to sign in")
    assert group_alike(groups, texts) == [3, 2, 4, 4]


def test_reports_that_say_nothing_never_merge():
    assert group_alike([titled("help")], titled("", "", "it is the", "it is the", "help")) == [1, 2, 3, 4, 5]


def test_text_without_spaces_is_grouped():
    assert group_alike([], titled("导出的文件是空的", "登录页面打不开", "导出的文件是空的啊")) == [0, 1, 0]


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("Not happy, you charged me twice", "payments fail"),
        ("Checkout is failing for customers", "payments fail"),
        ("None of our users can sign in", "nobody can sign in"),
        ("The site is down", "outage"),
        ("App crashes at launch for everyone", "outage"),
        ("I can see another customer's invoices", "security"),
        ("Someone else's data in my dashboard", "security"),
        ("Another customer's orders are visible to us", "security"),
        ("Please add a way to put another user's notes in my folder", None),
        ("Sync deleted all my files", "data loss"),
        ("The import overwrote two days of my notes", "data loss"),
        ("I overwrote my notes by mistake", None),
        ("The link opened a stranger's account", "security"),
        ("No data loss, just a wrong label", None),
        ("The site is not down, only slow", None),
        ("URGENT!!! change the button colour", None),
        ("Please add an option to prevent data loss", None),
        ("How do I avoid being charged twice?", None),
        ("git checkout fails in CI", None),
        ("I can't log in", None),
    ],
)
def test_urgency_needs_harm_that_has_happened(sentence, reason):
    assert urgent_reason(sentence, "") == urgent_reason(*mail(sentence)) == reason


def test_urgent_labels():
    for label in ("P0", "priority: critical", "Security", "hot-fix"):
        assert urgent_reason("Typo", "", ["bug", label]) == "labelled urgent"
    assert urgent_reason("Typo", "", ["P2", "not critical", "security-docs"]) is None


@pytest.mark.parametrize("unit", ["<!--", "```", "*", "a.", " ", "not ", "all my ", "hi ", "\ud83d", "\x00"])
def test_hostile_text_is_judged_like_any_other(unit):
    text = unit * 200_000
    assert learned.classify([(Text("shop", text, text), "fix")], [Text("blog", text, text)]) == [
        rules.classify(text, text)
    ]
    assert group_alike([], [(text, text), ("Search crashes", "")]) == [0, 1]
    assert nearest_earlier([(text, text), ("Search crashes", "")], [1]) == [[]]
    assert urgent_reason(text, text, [text]) is None


def rows_of(corpus, name):
    with gzip.open(corpus / "reports" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def test_real_issues_with_and_without_history(corpus, mw):
    rows = rows_of(corpus, "classify_nlbse24")
    unseen = mw.write("../unseen.jsonl", "".join(json.dumps(row) + "\n" for row in rows[::3]))
    assert mw.json("eval", unseen)["macro_f1"] >= 0.60
    mw.add_reports(*(row for n, row in enumerate(rows) if n % 3))
    assert mw.json("eval", unseen)["macro_f1"] >= 0.77


def test_a_real_tracker(corpus):
    rows = rows_of(corpus, "duplicates_seamonkey")
    texts = [(row["title"], row["body"]) for row in rows]
    parents = {row["id"]: row["duplicate_of"] for row in rows}

    def group(name):
        return group(parents[name]) if parents.get(name) else name

    queries = [n for n, row in enumerate(rows) if row["duplicate_of"]]
    found = zip(queries, nearest_earlier(texts, queries), strict=True)
    hits = sum(any(group(rows[n]["id"]) == group(rows[query]["id"]) for n in near) for query, near in found)
    assert hits >= 0.90 * len(queries)
    sizes = Counter(group_alike([], texts))
    assert len(sizes) > 0.95 * len(rows)
    assert max(sizes.values()) < 10
    assert sum(urgent_reason(*text) is not None for text in texts) < 0.03 * len(rows)


@pytest.mark.parametrize("thing", ["contact", "message", "invoice"])
def test_the_same_wish_for_another_thing_is_another_problem(thing):
    titles = (f"Please add a dark theme to the {name} editor" for name in ("timeline", thing))
    assert group_alike([], titled(*titles)) == [0, 1]


@pytest.mark.parametrize(
    ("title", "group"),
    [
        ("The draft list shows the wrong date", 1),
        ("The survey import shows the wrong date", 1),
        ("The contact list shows the wrong date", 1),
        ("The survey list shows the wrong date", 0),
    ],
)
def test_one_fault_in_two_things_is_two_problems_however_it_is_put(title, group):
    assert group_alike([titled("Wrong dates in the survey list")], titled(title)) == [group]


@pytest.mark.parametrize("wait", ["a minute to load", "over 30 seconds", "ages to open"])
def test_a_long_wait_is_slowness(wait):
    assert group_alike([], titled("The budget history is very slow", f"Budget history takes {wait}")) == [
        0,
        0,
    ]


@pytest.mark.parametrize("says_broken", ["breaks", "has broken", "is breaking"])
def test_any_way_to_say_broken_groups_alike(says_broken):
    titles = ["Accents are garbled in the invoice list", f"The invoice list {says_broken} accented letters"]
    assert group_alike([], [(title, "It began on Friday.") for title in titles]) == [0, 0]
