"""Issues that are deleted or transferred, and so never appear among the changes."""

from datetime import timedelta

import pytest

from morningwatch.demo.loopback import Response
from morningwatch.home import clock
from tests.test_github import FAULTS

FAULT = "Saving a note throws an error"


@pytest.fixture
def on_day(github, poll, pauses):
    """Polls so many days from now, and gives the news as kind, number and reason."""

    def run(day, status=0):
        github.requests.clear()
        with clock.turned_back(timedelta(days=-day)):
            return [(f["kind"], *map(f["data"].get, ("number", "reason"))) for f in poll("github", status)]

    run(0)
    return run


def asked_for(github):
    return [int(request.path.rpartition("/")[2]) for request in github.requests if "/issues/" in request.path]


def test_deleted_and_transferred_issues_are_resolved_within_a_day(mw, github, on_day):
    for title in (FAULT, "Search shows a blank page", "The export crashes"):
        github.shop.open_issue(title)
    on_day(0)
    assert len(mw.json("brief")["decisions"]) == 3
    github.shop.delete(1)
    github.shop.transfer(2, github.repository("acme/other"))
    assert on_day(0) == []
    assert on_day(1) == [("issue.closed", 1, "deleted"), ("issue.closed", 2, "transferred")]
    assert asked_for(github) == [1, 2]
    assert not any("other" in request.path for request in github.requests)
    assert len(mw.json("brief")["decisions"]) == 1
    assert (on_day(2), asked_for(github)) == ([], [])


def test_a_quiet_day_costs_one_more_conditional_request(github, on_day):
    github.shop.open_issue(FAULT)
    on_day(0)
    on_day(1)
    costs = []
    for day in (1.5, 2, 2.5):
        on_day(day)
        costs.append([request.answered for request in github.requests])
    assert costs == [[304] * 6, [304] * 7, [304] * 6]


NO_ANSWERS = {name: response for name, (response, _) in FAULTS.items() if name != "404"} | {
    "a proxy's 404": Response("<html>Not found</html>", 404),
    "a redirect to a sign-in page": Response(status=302, headers={"Location": "/login"}),
}


@pytest.mark.parametrize("fault", NO_ANSWERS)
@pytest.mark.parametrize("failing", ["list", "issue"])
def test_a_request_that_fails_resolves_nothing_and_holds_up_no_news(github, on_day, fault, failing):
    def interfere(request):
        is_hit = request.query.get("state") == "open" if failing == "list" else "/issues/" in request.path
        return NO_ANSWERS[fault] if is_hit else None

    github.shop.open_issue(FAULT)
    on_day(0)
    github.shop.delete(1)
    github.shop.open_issue("Search shows a blank page")
    github.interfere = interfere
    assert on_day(1, status=1) == [("issue.opened", 2, None)]
    github.interfere = lambda request: None
    assert on_day(1) == [("issue.closed", 1, "deleted")]


@pytest.mark.parametrize("change", ["nothing", "renamed", "hidden"])
def test_an_issue_that_the_list_leaves_out_stays_open(github, on_day, change):
    def interfere(request):
        if request.query.get("state") != "open":
            return None
        if change == "renamed":
            github.shop.rename("acme/store")
        elif change == "hidden":
            github.repositories.clear()
        return Response([])

    github.shop.open_issue(FAULT)
    on_day(0)
    github.interfere = interfere
    assert (on_day(1, status=int(change != "nothing")), asked_for(github)) == ([], [1])


def test_issues_beyond_the_last_page_take_turns(github, on_day):
    for number in range(305):
        github.shop.open_issue(f"Issue {number}")
    on_day(0)
    github.shop.delete(4)
    assert (on_day(1), asked_for(github)) == ([], [1, 2, 3])
    assert [request.query.get("state") for request in github.requests].count("open") == 3
    assert (on_day(2), asked_for(github)) == ([("issue.closed", 4, "deleted")], [4, 5, 1])


def test_a_purge_is_worked_off_over_the_next_polls(github, on_day):
    numbers = [github.shop.open_issue(f"Spam {n}") for n in range(7)]
    on_day(0)
    for number in numbers:
        github.shop.delete(number)
    assert [len(on_day(1)) for _ in range(4)] == [3, 3, 1, 0]


def test_an_issue_that_was_only_hidden_comes_back(github, on_day):
    github.shop.open_issue(FAULT, at=clock.ago(hours=1))
    github.shop.open_issue("A later one, which moves `since` past the first")
    on_day(0)
    for day in (1, 3):
        hidden = github.shop.tickets.pop(1)
        assert on_day(day) == [("issue.closed", 1, "deleted")]
        github.shop.tickets[1] = hidden
        assert on_day(day + 1) == [("issue.reopened", 1, None)]
