"""GitHub's REST API on loopback: paging, ETags, renames, scopes and the redirect to a job's log."""

import itertools
import json
import re
from base64 import encodebytes
from dataclasses import dataclass, field
from hashlib import sha1
from urllib.parse import urlencode

from morningwatch.demo.loopback import Json, LoopbackService, Request, Response
from morningwatch.home import clock

_NOT_FOUND = Response({"message": "Not Found"}, 404)
_ids = itertools.count(1000)


@dataclass
class Repository:
    """Its methods play what people do on GitHub. `at` is when, and defaults to now."""

    name: str
    id: int = field(default_factory=_ids.__next__)
    private: bool = True
    former_names: list[str] = field(default_factory=list)
    tickets: dict[int, Json] = field(default_factory=dict)
    """Issues and pull requests, which share their numbers."""
    gone: dict[int, str | None] = field(default_factory=dict)
    """Deleted issues, and transferred ones with their new paths."""
    runs: list[Json] = field(default_factory=list)
    logs: dict[int, str] = field(default_factory=dict)
    releases: list[Json] = field(default_factory=list)
    commits: list[Json] = field(default_factory=list)
    deployments: list[Json] = field(default_factory=list)
    statuses: dict[int, list[Json]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The default branch: path and content."""

    def open_issue(self, title: str, body: str | None = None, *labels: str, at: str | None = None) -> int:
        number, at = len(self.tickets) + len(self.gone) + 1, at or clock.stamp()
        self.tickets[number] = {
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "state_reason": None,
            "labels": [{"name": label} for label in labels],
            "user": {"login": "sample-user"},
            "comments": 0,
            "created_at": at,
            "updated_at": at,
            "closed_at": None,
            "html_url": f"https://github.example/{self.name}/issues/{number}",
        }
        return number

    def open_pull(self, title: str, *, draft: bool = False, at: str | None = None) -> int:
        number = self.open_issue(title, at=at)
        url = f"https://github.example/{self.name}/pull/{number}"
        self.tickets[number] |= {"pull_request": {}, "draft": draft, "merged_at": None, "html_url": url}
        return number

    def update(self, number: int, at: str | None = None, **fields: object) -> None:
        self.tickets[number] |= fields | {"updated_at": at or clock.stamp()}

    def close(self, number: int, at: str | None = None) -> None:
        self.update(number, at, state="closed", state_reason="completed", closed_at=at or clock.stamp())

    def reopen(self, number: int) -> None:
        self.update(number, state="open", state_reason="reopened", closed_at=None)

    def delete(self, number: int) -> None:
        del self.tickets[number]
        self.gone[number] = None

    def transfer(self, number: int, to: "Repository") -> None:
        issue = self.tickets.pop(number)
        self.gone[number] = f"/repos/{to.name}/issues/{to.open_issue(issue['title'], issue['body'])}"

    def merge(self, number: int, at: str | None = None) -> None:
        self.close(number, at)
        self.update(number, at, merged_at=at or clock.stamp(), merge_commit_sha=f"{number:040x}")

    def run_ci(self, conclusion: str | None, log: str = "", at: str | None = None, **fields: object) -> Json:
        run_id = next(_ids)
        run = {
            "id": run_id,
            "workflow_id": 1,
            "name": "CI",
            "run_attempt": 1,
            "event": "push",
            "head_branch": "main",
            "head_sha": f"{run_id:040x}",
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "updated_at": at or clock.stamp(),
            "html_url": f"https://github.example/{self.name}/actions/runs/{run_id}",
        } | fields
        self.runs.insert(0, run)
        self.logs[run_id] = log
        return run

    def release(self, tag: str, at: str | None = None) -> None:
        url = f"https://github.example/{self.name}/releases/tag/{tag}"
        self.releases.insert(
            0, {"id": next(_ids), "tag_name": tag, "published_at": at or clock.stamp(), "html_url": url}
        )

    def push(self, sha: str, at: str | None = None) -> None:
        self.commits.insert(0, {"sha": sha, "commit": {"committer": {"date": at or clock.stamp()}}})

    def deploy(self, state: str, at: str | None = None, **fields: object) -> int:
        number = next(_ids)
        usual = {"id": number, "sha": f"{number:040x}", "ref": "main", "environment": "production"}
        self.deployments.insert(0, usual | {"created_at": at or clock.stamp()} | fields)
        self.report(number, state, at)
        return number

    def report(self, deployment: int, state: str, at: str | None = None, **fields: object) -> None:
        status = {"id": next(_ids), "state": state, "created_at": at or clock.stamp()}
        self.statuses.setdefault(deployment, []).insert(0, status | fields)

    def rename(self, name: str) -> None:
        self.former_names.append(self.name)
        self.name = name


class GitHub(LoopbackService):
    def __init__(self) -> None:
        super().__init__()
        self.repositories: list[Repository] = []
        self.scopes: dict[str, str | None] = {}
        """The tokens that it accepts. A classic one has scopes; a fine-grained one has None."""
        self.log_host = self.url

    def repository(self, name: str) -> Repository:
        self.repositories.append(Repository(name))
        return self.repositories[-1]

    def answer(self, request: Request) -> Response:
        token = request.bearer
        if token and token not in self.scopes:
            return Response({"message": "Bad credentials"}, 401)
        response = self._route(request)
        if (scopes := self.scopes.get(token)) is not None:
            response = Response(response.body, response.status, response.headers | {"X-OAuth-Scopes": scopes})
        return response.conditional(request) if response.status == 200 else response

    def _route(self, request: Request) -> Response:
        if signed := re.fullmatch(r"/signed-logs/(\d+)", request.path):
            return Response("".join(repo.logs.get(int(signed[1]), "") for repo in self.repositories))
        if route := re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", request.path):
            name, repo_id, rest = route.groups()
            for repo in self.repositories:
                if repo_id == str(repo.id) or (name or "").lower() == repo.name.lower():
                    return self._within(repo, rest, request)
                if name in repo.former_names:
                    moved = f"{self.url}/repositories/{repo.id}{rest}?{urlencode(request.query)}".rstrip("?")
                    return Response({"message": "Moved Permanently"}, 301, {"Location": moved})
        return _NOT_FOUND

    def _within(self, repo: Repository, rest: str, request: Request) -> Response:
        query = request.query
        link = f"{self.url}/repositories/{repo.id}{rest}"
        match rest.split("/")[1:]:
            case []:
                url = f"https://github.example/{repo.name}"
                return Response(
                    {
                        "id": repo.id,
                        "full_name": repo.name,
                        "default_branch": "main",
                        "private": repo.private,
                        "html_url": url,
                    }
                )
            case ["pulls"] if request.method == "POST":
                asked = json.loads(request.body)
                pull = repo.tickets[repo.open_pull(asked["title"], draft=asked["draft"])]
                pull |= {
                    "body": asked["body"],
                    "head": {"ref": asked["head"]},
                    "base": {"ref": asked["base"]},
                }
                return Response(pull, 201)
            case ["issues" | "pulls" as kind]:
                rows = [
                    ticket
                    for ticket in repo.tickets.values()
                    if query.get("state", "open") in ("all", ticket["state"])
                    and ticket["updated_at"] >= query.get("since", "")
                    and (kind == "issues" or "pull_request" in ticket)
                ]
                order = f"{query.get('sort', 'created')}_at"
                rows.sort(
                    key=lambda row: (row[order], row["number"]), reverse=query.get("direction") != "asc"
                )
                return _page(rows, query, link)
            case ["issues", number] if int(number) in repo.tickets:
                return Response(repo.tickets[int(number)])
            case ["issues", number] if int(number) in repo.gone:
                if moved := repo.gone[int(number)]:
                    return Response({"message": "Moved Permanently"}, 301, {"Location": self.url + moved})
                return Response({"message": "This issue was deleted"}, 410)
            case ["git", "trees", _] if repo.files:
                entries = [
                    {"path": path, "type": "blob", "mode": "100644", "sha": _sha(text), "size": len(text)}
                    for path, text in repo.files.items()
                ]
                return Response({"tree": entries, "truncated": False})
            case ["git", "blobs", sha] if texts := [t for t in repo.files.values() if _sha(t) == sha]:
                return Response({"encoding": "base64", "content": encodebytes(texts[0].encode()).decode()})
            case ["pulls", number, *rest_of_path] if int(number) in repo.tickets:
                pull = repo.tickets[int(number)]
                if request.method == "PATCH":
                    pull |= json.loads(request.body)
                return Response(pull.get("reviews", []) if rest_of_path else pull)
            case ["releases"]:
                return _page(repo.releases, query, link)
            case ["commits"]:
                return _page(repo.commits, query, link)
            case ["deployments"]:
                return _page(repo.deployments, query, link)
            case ["deployments", number, "statuses"]:
                return _page(repo.statuses[int(number)], query, link)
            case ["actions", "runs"]:
                runs = [run for run in repo.runs if query.get("branch") in (None, run["head_branch"])]
                page = _page(runs, query, link)
                return Response({"total_count": len(runs), "workflow_runs": page.body}, 200, page.headers)
            case ["actions", "runs", run_id]:
                return next((Response(run) for run in repo.runs if run["id"] == int(run_id)), _NOT_FOUND)
            case ["actions", "runs", run_id, "jobs"]:
                step = {"name": "Run the tests", "conclusion": "failure"}
                passed = {"id": 0, "name": "lint", "conclusion": "success"}
                failed = {"id": int(run_id), "name": "test", "conclusion": "failure", "steps": [step]}
                return Response({"total_count": 2, "jobs": [passed, failed]})
            case ["actions", "jobs", job_id, "logs"]:
                return Response(
                    status=302, headers={"Location": f"{self.log_host}/signed-logs/{job_id}?sig=one-minute"}
                )
        return _NOT_FOUND


def _sha(text: str) -> str:
    return sha1(text.encode()).hexdigest()


def _page(rows: list[Json], query: dict[str, str], link: str) -> Response:
    size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    onward = f'<{link}?{urlencode(query | {"page": str(number + 1)})}>; rel="next"'
    return Response(
        rows[(number - 1) * size : number * size], 200, {"Link": onward} if number * size < len(rows) else {}
    )
