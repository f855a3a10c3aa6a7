import json
from email.message import EmailMessage

import pytest

from morningwatch.specialists.feedback import importer


def add(mw, name, content, *options, status=0):
    return mw(
        "feedback", "add", mw.write(f"../{name}", content), "--product", "shop", *options, status=status
    )


def reports(mw):
    return [(f["title"], f["body"]) for f in mw.json("findings", "--source", "feedback")]


TWO = [("Export fails", "It stops; café, 2 rows."), ("Add tags", "Please.")]
FILES = {
    "a.jsonl": '{"title": "Export fails", "body": "It stops; café, 2 rows."}\n\n'
    '{"Subject": "Add tags", "Message": "Please."}',
    "b.json": json.dumps([{"title": title, "body": body, "id": None} for title, body in TWO], indent=2),
    "c.json": json.dumps({"count": 2, "tickets": [{"subject": t, "description": b} for t, b in TWO]}),
    "d.csv": 'title,body\nExport fails,"It stops; café, 2 rows."\nAdd tags,Please.\n',
    "e.CSV": "\ufeffsep=;\r\n SUBJECT ;Status;Description\r\n"
    'Export fails;open;"It stops; café, 2 rows."\r\n;;\r\nAdd tags;new;Please.',
    "f.csv": "Feedback\nExported today,\n\nTicket Subject,Message\n"
    'Export fails, "It stops; café, 2 rows."\nAdd tags,Please.,\n',
    "g.txt": "Summary\tComment\nExport fails\tIt stops; café, 2 rows.\nAdd tags\tPlease.\n",
    "mac.csv": 'title,body\rExport\xa0fails,"It stops; cafe\u0301, 2 rows."\rAdd tags,Please.\r',
    "h.md": "# From the forum\n\n## Export fails\nIt stops; café, 2 rows.\n\n## Add tags\n\nPlease.\n",
    "i.txt": "Export fails\nIt stops; café, 2 rows.\n\n---\n\nAdd tags\nPlease.\n",
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_they_come_give_the_same_reports_once(mw, name):
    assert "Added 2 reports" in add(mw, name, FILES[name]).stdout
    assert reports(mw) == TWO
    assert "Added 0 reports" in add(mw, "renamed-" + name, FILES[name]).stdout
    assert "Added 0 reports" in mw("feedback", "add", "-", "--product", "shop", stdin=FILES[name]).stdout
    assert "Added 0 reports" in add(mw, "d.csv", FILES["d.csv"]).stdout


def test_an_issue_template_is_one_report(mw):
    body = "## Steps to reproduce\nClick.\n```\n# no heading\n---\n# nor this\n```\n## Expected\nNo crash."
    add(mw, "bug.md", f"# Crash on save\n{body}")
    assert reports(mw) == [("Crash on save", body)]


@pytest.mark.parametrize(
    ("kind", "content"),
    [("plain", "Le café est vide."), ("html", "<style>p {}</style><p>Le caf&eacute; est <b>vide</b>.</p>")],
)
def test_an_email_gives_its_subject_and_text_and_no_address(mw, kind, content):
    message = EmailMessage()
    message["From"], message["Subject"] = "someone@customer.example", "Problème"
    message["Date"], message["Message-ID"] = "Thu, 03 Jun 2027 10:00:00 +0200", "<1@customer.example>"
    message.set_content(content, subtype=kind, charset="latin-1", cte="quoted-printable")
    message.add_attachment(b"\x00", maintype="image", subtype="png", filename="shot.png")
    add(mw, "mail.eml", bytes(message))
    assert reports(mw) == [("Problème", "Le café est vide.")]
    assert mw.json("findings")[0]["data"]["created"] == "2027-06-03T08:00:00Z"
    assert b"customer.example" not in mw.files()["findings.ndjson"]


@pytest.mark.parametrize(
    "written",
    ["2027-06-23 14:30", "2027-06-23T13:30:00Z", "23/06/2027 14:30", "6/23/2027 2:30 PM", "23.06.27 14:30",
     "23 June 2027, 14:30", "23/Jun/27 2:30 PM", "2027/06/23 3:30:00 PM GMT+2", "Jun 23, 2027 09:30 EDT",
     "1813757400", "1813757400000", "46561.604166667"],
)  # fmt: skip
def test_dates_in_any_spelling_are_in_the_operators_zone(mw, written):
    mw.configure("[products.shop]", timezone="Europe/London")
    add(mw, "a.csv", f'Date (local),Subject\n"{written}",Hello\n')
    assert mw.json("findings")[0]["data"]["created"] == "2027-06-23T13:30:00Z"


def test_day_or_month_first_is_never_guessed(mw):
    unclear = "date,subject\n03/06/2027,One\n"
    assert "`03/06/2027` on line 2" in add(mw, "a.csv", unclear, status=2).stderr
    assert reports(mw) == []
    add(mw, "a.csv", unclear, "--dates", "month-first")
    add(mw, "b.csv", "date,subject\n03/06/2027,Two\n25/06/2027,Three\n")
    assert [f["data"]["created"][:10] for f in mw.json("findings")] == [
        "2027-03-06",
        "2027-06-03",
        "2027-06-25",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "name,plan\nx,pro\n", "Name a column title"),
        ("a.csv", 'title,body\nOne,fine\nTwo,"never closed\nThree,lost\n', "starts on line 3"),
        ("a.csv", "title,body\nOne,has, a comma\n", "line 2 has more cells"),
        ("a.csv", "title,date\nOne,last week\n", "not a whole date"),
        ("a.csv", "title\ncafé".encode("cp1252"), "Save it again as UTF-8"),
        ("a.csv", "title\nplain".encode("utf-16-le"), "Save it again as UTF-8"),
        ("a.jsonl", '{"title": "One"}\n{"title": oops}\n', "line 2 is not JSON"),
        ("a.jsonl", '{"title": "One"}\n{"name": "x"}\n', "line 2 has no report text"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", b"PK", "export it as CSV"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_file_that_cannot_be_read_names_the_cause_and_adds_nothing(mw, name, content, cause):
    error = add(mw, name, content, status=2).stderr
    assert name in error
    assert cause in error
    assert reports(mw) == []


def test_a_file_past_the_limit_is_refused(mw, monkeypatch):
    monkeypatch.setattr(importer, "LARGEST_FILE", 100)
    assert "limit of 100 bytes" in add(mw, "a.txt", "x" * 101, status=2).stderr


def test_no_report_is_lost_to_a_shared_id_or_shared_words(mw):
    mw.add_reports({"id": 1, "title": "From one desk"}, "Same words", "Same words")
    mw.add_reports({"id": 1, "title": "From another"})
    assert len({finding["subject"] for finding in mw.json("findings")}) == 4


def test_labelled_rows_are_history_and_are_not_triaged(mw):
    rows = [
        {"id": n, "title": f"Export row {n}", "label": label}
        for n, label in enumerate(["Bug", "needs_info", "billing", ""])
    ]
    assert "2 labelled rows kept as history" in mw.add_reports(*rows).stdout
    verdicts = mw.json("triage")
    assert [verdict["ref"] for verdict in verdicts] == ["2", "3"]
    assert set(verdicts[0]["similar"]) == {"0", "1"}
    assert mw.json("triage") == []


def test_a_label_can_be_changed_back(mw):
    for label in ("bug", "feature", "bug"):
        mw.add_reports({"id": 1, "title": "Menu widget alignment", "label": label})
    mw.add_reports({"id": 2, "title": "Menu widget alignment"})
    assert mw.json("triage")[0]["verdict"] == "fix"


def test_an_unknown_product_names_the_nearest(mw):
    assert (
        "Did you mean `shop`?" in mw("feedback", "add", "-", "--product", "shpo", stdin="x", status=2).stderr
    )


def test_the_inbox_is_read_and_left_as_it_is(mw):
    export = mw.write("inbox/shop/export.csv", FILES["d.csv"])
    mw.write("inbox/shop/.DS_Store", b"\xff")
    broken = mw.write("inbox/shop/broken.jsonl", "{")
    assert "broken.jsonl" in mw("watch", "feedback", status=1).stderr
    assert reports(mw) == TWO
    broken.unlink()
    export.write_text(FILES["d.csv"] + "Third,row\n")
    assert mw.json("watch", "feedback")[0]["new_findings"] == 1
    assert export.exists()


def test_no_text_is_dropped(mw):
    add(mw, "a.md", "# Billed twice\n\nOn Monday.\n\n## Browser\nFirefox\n\n## Device\nPixel")
    add(mw, "b.csv", "Subject,Description,Message\nCart,,It empties itself")
    add(mw, "c.jsonl", '{"subject": "Invoice", "body": {"text": "VAT is doubled"}}')
    assert reports(mw) == [
        ("Billed twice", "On Monday.\n\n## Browser\nFirefox\n\n## Device\nPixel"),
        ("Cart", "It empties itself"),
        ("Invoice", "VAT is doubled"),
    ]


def test_a_retitled_ticket_is_still_one_report(mw):
    for title in ("Help", "Export crashes"):
        mw.add_reports({"id": 101, "title": title, "body": "The export stops with an error."})
    assert len(mw.json("triage")) == 1
