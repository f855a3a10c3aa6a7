import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morningwatch.demo.website import pricing_page
from morningwatch.specialists.competitors.pages import compare
from morningwatch.specialists.competitors.reading import read_html
from tests.support.clock import at
from tests.support.sources import tallies, values

PLANS = {
    "Starter": ["$9", "5 projects", "Email support"],
    "Pro": ["$29", "50 projects", "Single sign-on", "Audit log"],
    "Team": ["$99", "Unlimited projects", "Email support"],
}
PAGE = pricing_page(PLANS)
LAYOUTS = {
    "cards": ("{}", "<div><h3>{}</h3><div><span>$</span><span>{}</span><span>/mo</span></div></div>"),
    "flat": ("{}", "<h2>{}</h2><p>For everyone</p><p>${} per month</p>"),
    "no headings": ("<h1>Plans</h1><div>{}</div>", "<div><div>{}</div><p>For everyone</p><b>${}</b></div>"),
    "flat, no headings": ("<h1>Plans</h1>{}", "<div>{}</div><div>${}</div>"),
    "price first": ("{}", "<section><h2>${1}</h2><h3>{0}</h3></section>"),
    "rows": ("<table><tr><th>Plan<th>Price</tr>{}</table>", "<tr><td>{}<td>${}</tr>"),
    "sentences": ("<ul>{}</ul>", "<li>{} costs ${} a month</li>"),
}


def change_between(before, after):
    return compare(read_html(before), read_html(after))


@pytest.mark.parametrize(
    "unread",
    [
        "<script>function f(a,b){return a<b ? -1 : 1}" + "var x = g(y, z);" * 300 + "</script>",
        "<SCRIPT type=module>for(i=0;i<n;i++){};D=" + json.dumps([{"id": "A plan"}] * 3000) + "</script >",
        "<style>" + "<div>" * 2000 + "</style>",
        "<!-- <script> " + "<div>" * 2000 + "-->",
        '<meta content="<script>"><svg><style/></svg>',
    ],
    ids=["less than", "data", "style", "comment", "no script"],
)
def test_what_a_script_or_comment_holds_counts_towards_no_limit(unread):
    page = "<main>" + "".join(f"<p>Release {n} <span>is out</span></p>" for n in range(1500))
    assert read_html(f"{unread}{page}".encode()) == read_html(page) != []


def with_line(html):
    return PAGE.replace("</main>", f"<section><h2>Notes</h2>{html}</section></main>")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<p>Updated 3 January 2027 at 10:15 UTC</p>", "<p>Updated 14 February 2027 at 9:02 UTC</p>"),
        ("<p>As of Mon, Jan 4th, 2027</p>", "<p>As of Tue, Feb 2nd, 2027</p>"),
        ("<p>Built 2027-01-02T10:00:00Z</p>", "<p>Built 2027-01-03T11:30:09Z</p>"),
        ("<p>Posted 2 hours ago</p>", "<p>Posted yesterday</p>"),
        ("<p>Request ID: 8f3a-x1</p>", "<p>Request ID: 77zz-q9</p>"),
        (
            "<p>Served by 3f9a1c0de2b4 for xK9f2LmQ7pR4sT8vW1</p>",
            "<p>Served by 99ab00c1d2e3 for b7Hq3Zt5Nw8Yc2Ld6P</p>",
        ),
        (
            "<input type=hidden value=1><script>n=1</script>",
            "<input type=hidden value=2><script>n=2</script>",
        ),
        ("<nav><a>Blog</a></nav><footer>Jobs 3</footer>", "<nav><a>News</a></nav><footer>Jobs 4</footer>"),
        ("<div class='cookie-banner'>We use 3</div>", "<div class='cookie-banner'>We use 4</div>"),
        ("<p>Fast <b>and</b> safe</p><p>Try it</p>", "<div>FAST and <i>Safe</i>!<span>Try it</span></div>"),
        ("<p>token a8Xk29dLq0 Qz-wXe_rTy9uIo-pAs</p>", "<p>token Zp93kdL1xx mNb-vCx_zLk4jHg-fDs</p>"),
        ("<header><a>Log in</a><a>Blog</a></header>", "<header><a>Sign in</a><a>Blog</a></header>"),
        ("<p><span>API</span><span>Logs</span></p>", "<p><span>Logs</span><span>API</span></p>"),
        ("<p>You will recieve a receipt</p>", "<p>You will receive a receipt</p>"),
        ("<p>1,000 calls for $5.00</p>", "<p>1000 calls for $5</p>"),
    ],
)
def test_noise_is_no_change(before, after):
    assert change_between(with_line(before), with_line(after)) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("14 day trial", "30 day trial"),
        ("Up to 2025 seats", "Up to 2026 seats"),
        ("Version 4.0.8", "Version 4.0.9"),
        ("Costs $1.50", "Costs $15.0"),
        ("Costs $10", "Costs €10"),
        ("Costs $10 a month", "Costs $10 a year"),
        ("Exports come with a watermark", "Exports come without a watermark"),
        ("You get unlimited exports", "You get limited exports"),
        ("Teams may 10x their output", "Teams may 20x their output"),
        ("10000000 tokens", "20000000 tokens"),
        ("每月 100 次", "每月 200 次"),
    ],
)
def test_what_a_reader_would_notice_is_a_change(before, after):
    change = change_between(with_line(f"<p>{before}</p>"), with_line(f"<p>{after}</p>"))
    assert ([line.text for line in change.removed], [line.text for line in change.added]) == (
        [before],
        [after],
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_swapped_prices_count_and_reordered_plans_do_not(layout):
    outer, inner = LAYOUTS[layout]

    def page(*plans):
        return outer.format("".join(inner.format(*plan) for plan in plans))

    before = page(("Starter", 10), ("Pro", 20))
    assert change_between(before, page(("Pro", 20), ("Starter", 10))) is None
    swap = change_between(before, page(("Starter", 20), ("Pro", 10)))
    assert (len(swap.added), len(swap.removed), swap.is_of_price) == (2, 2, True)


def test_a_tables_cells_belong_to_their_row_and_column():
    def table(plans, marks):
        head, cells = "".join(f"<th>{p}" for p in plans), "".join(f"<td>{m}" for m in marks)
        return f"<table><tr><td>{head}<tr><td>Exports{cells}</table>"

    before = table(["Free", "Pro"], ["—", "✓"])
    assert change_between(before, table(["Pro", "Free"], ["✓", "—"])) is None
    assert change_between(before, table(["Free", "Pro"], ["✓", "—"])).added[0].name == "Free, Exports"


@pytest.mark.parametrize("wrapper", ["<div class=sidebar-layout>", "<div hidden>", "<div><pre>"])
def test_content_is_not_taken_for_furniture(wrapper):
    change = change_between(*(f"{wrapper}<h2>Notes</h2>\n<p>Version {number}</p>" for number in (1, 2)))
    assert [line.text for line in change.added] == ["Version 2"]


def test_a_feature_that_moves_to_another_plan_counts():
    moved = PLANS | {"Starter": [*PLANS["Starter"], "Audit log"], "Pro": PLANS["Pro"][:-1]}
    assert [(line.name, line.text) for line in change_between(PAGE, pricing_page(moved)).added] == [
        ("Starter", "Audit log")
    ]


@given(st.randoms(use_true_random=False), st.integers(100, 999))
def test_no_order_is_a_change_and_no_order_hides_one(random, price):
    names = random.sample(list(PLANS), 3)
    plans = {name: [PLANS[name][0], *random.sample(PLANS[name][1:], len(PLANS[name]) - 1)] for name in names}
    assert change_between(PAGE, pricing_page(plans)) is None
    plans["Pro"][0] = f"${price}"
    assert change_between(PAGE, pricing_page(plans)).summary() == f"Pro: $29 → ${price}"


def test_each_change_is_one_finding_that_is_told_once(mw, rival, poll):
    with at("2027-01-02 06:00") as clock:
        rival.pages["/watched"] = PAGE
        assert poll("competitors") + poll("competitors") == []
        assert rival.requests[-1].answered == 304
        for old, new in (("$29", "$35"), ("$35", "$29"), ("$29", "$35")):
            rival.pages["/watched"] = PAGE.replace("$29", new)
            (found,) = poll("competitors")
            assert (found["kind"], found["data"]["removed"], found["data"]["added"]) == (
                "page.changed",
                [f"Pro: {old}"],
                [f"Pro: {new}"],
            )
            assert values(mw.json("brief")["anomalies"], "title", "change") == [(found["title"], "new")]
            clock.tick(86_400)
        briefing = mw.json("brief")
        assert (briefing["anomalies"], tallies(briefing)) == ([], {})


@pytest.mark.parametrize(
    "broken",
    [
        "",
        "<html><div id=root></div><script src=app.js></script><noscript>Turn it on</noscript></html>",
        "<html><h1>rival.example</h1><p>Verifying you are human. This may take a moment.</p></html>",
        "<html><body><p>Back soon</p></body></html>",
        PAGE[: len(PAGE) // 2],
        b"%PDF-1.7\0\0",
        "<div>" * 50_000,
        "x" * 6_000_000,
    ],
    ids=["empty", "scripts", "challenge", "shrunk", "cut off", "binary", "deep", "huge"],
)
def test_a_broken_page_is_the_watchers_fault_and_keeps_the_baseline(rival, poll, broken):
    for page, status in ((PAGE, 0), (broken, 1), (broken, 1), (PAGE, 0)):
        rival.pages["/watched"] = page
        assert poll("competitors", status) == []


def test_a_page_in_an_old_encoding(rival, poll):
    for price in ("9", "12"):
        rival.pages["/watched"] = f"<meta charset=windows-1252><h2>Équipe</h2><p>{price} €</p>".encode(
            "cp1252"
        )
        found = poll("competitors")
    assert found[0]["data"]["added"] == ["Équipe: 12 €"]


def test_the_corpus_pairs(mw, rival, poll, corpus):
    missed, false_alarms = [], []
    for pair in sorted((corpus / "pages").iterdir()):
        label = json.loads((pair / "label.json").read_text())
        (mw.home / "state/cursors/competitors.shop.json").unlink(missing_ok=True)
        for name in ("before.html", "after.html"):
            rival.pages["/watched"] = (pair / name).read_bytes()
            found = poll("competitors")
        added = " ".join(text for finding in found for text in finding["data"]["added"])
        if not label["meaningful"]:
            false_alarms += values(found, "title")
        elif not found or not all(text in added for text in label["added_text_includes"]):
            missed.append(pair.name)
    print(f"missed: {missed}; false alarms: {false_alarms}")
    assert missed == []
    assert len(false_alarms) <= 1
