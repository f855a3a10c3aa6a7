"""What triage keeps between runs saves work, and changes no verdict or unit."""

import shutil

import pytest

from morningwatch.intake.triage import model, precedents
from tests.support.commands import Operator
from tests.test_triage_maths import THINGS, house_style


@pytest.fixture
def taught(mw):
    mw.add_reports(*({"title": text.title, "label": kind} for text, kind in house_style("shop")))
    return mw


@pytest.fixture
def fits(monkeypatch):
    """How many lessons each fitting had."""
    sizes, fit = [], model.fit
    monkeypatch.setattr(model, "fit", lambda lessons: sizes.append(len(lessons)) or fit(lessons))
    return sizes


def judge(mw, title):
    mw.add_reports({"id": title, "title": title})
    (verdict,) = mw.json("triage")
    return verdict["verdict"]


def label(mw, numbers):
    mw.add_reports(*({"title": f"Printer {number} jams", "label": "bug"} for number in numbers))


def test_the_model_is_fitted_again_once_a_twentieth_of_the_labels_are_new(taught, fits):
    assert judge(taught, "wanted green ledger tabs") == "improvement"
    label(taught, range(9))
    assert judge(taught, "wanted blue ledger rulers") == "improvement"
    assert fits == [180]
    label(taught, [9])
    judge(taught, "wanted pink ledger covers")
    assert fits == [180, 190]


def test_a_label_that_waits_decides_its_near_copies(taught, fits):
    assert judge(taught, "Invoice page crashes") == "fix"
    taught.add_reports({"title": "Invoice totals are rounded to whole euros", "label": "question"})
    assert judge(taught, "The invoice total is rounded to whole euros again") == "user_error"
    assert fits == [180]


def test_a_correction_is_learned_at_once(taught, fits):
    judge(taught, "wanted green ledger tabs")
    taught("correct", "wanted green ledger tabs", "fix")
    judge(taught, "wanted blue ledger rulers")
    assert fits == [180, 181]


def test_scoring_neither_uses_nor_replaces_the_kept_model(taught, fits):
    judge(taught, "wanted green ledger tabs")
    taught("eval", taught.write("../rows.jsonl", '{"title": "wanted red A", "label": "feature"}'))
    judge(taught, "wanted blue ledger rulers")
    assert fits == [180, 179]


@pytest.mark.parametrize("damage", [None, lambda kept: kept[:-9] + bytes(9), lambda kept: b""])
def test_a_morning_is_the_same_with_what_was_kept_and_without(taught, tmp_path, monkeypatch, damage):
    taught.add_reports(*({"title": f"Saving a {thing} ledger crashes"} for thing in THINGS))
    taught("brief")
    taught.add_reports({"title": "wanted green ledger tabs"}, {"title": "Saving red B ledgers crashes"})
    afresh = Operator(shutil.copytree(taught.home, tmp_path / "afresh"))
    shutil.rmtree(afresh.home / "cache/triage")
    afresh("brief")
    kept = sorted((taught.home / "cache/triage").iterdir())
    assert [path.name for path in kept] == ["features", "gists", "studies", "terms", "titled"]
    for path in kept if damage else ():
        path.write_bytes(damage(path.read_bytes()))
    studied, read = [], precedents.read
    monkeypatch.setattr(precedents, "read", lambda *text: studied.append(text) or read(*text))
    taught("brief")
    assert len(studied) == (182 if damage else 2)
    for command, fields in (("verdicts", ("finding", "verdict", "similar")), ("units", ("id", "evidence"))):
        ours, theirs = (
            [[row[name] for name in fields] for row in mw.json(command)] for mw in (taught, afresh)
        )
        assert ours == theirs
