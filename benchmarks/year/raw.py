"""How much one agent would read, were it handed the services' replies as they are.

The loopback services send only the fields that Morningwatch uses. So where the corpus has recorded objects
of a kind, each object counts as their median size. All else counts as the loopback service sent it.
"""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.year.services import Services
from morningwatch.demo.loopback import Request, Response

# By the last part of a request's path.
_GITHUB = {
    "issues": "issues",
    "pulls": "pulls",
    "runs": "workflow-runs",
    "jobs": "jobs-and-log-redirect",
    "releases": "releases-paged",
}


class RawReplies:
    def __init__(self, services: Services, corpus: Path) -> None:
        self.sizes = _recorded_sizes(corpus / "services")
        self.whole = 0
        self.changed = 0
        """The bytes of only those objects that were never sent before."""
        self._seen: set[str] = set()
        for source, service in services.by_source.items():

            def answer(request: Request, source=source, answer=service.answer) -> Response:
                self._count(source, request, response := answer(request))
                return response

            service.answer = answer

    def _count(self, source: str, request: Request, response: Response) -> None:
        # The list of open issues is our own check for deleted ones, which that agent would not make.
        is_our_check = request.path.endswith("/issues") and request.query.get("state") == "open"
        for row in [] if response.status == 304 or is_our_check else _objects(response.body):
            text = row if isinstance(row, str) else _compact(row)
            kind = row.get("type") if source == "stripe" else None
            size = self.sizes.get(f"{source} {kind or request.path.rpartition('/')[2]}", len(text))
            self.whole += size
            self.changed += size * (text not in self._seen)
            self._seen.add(text)


def _objects(body: object) -> list:
    if isinstance(body, dict):
        lists = (body[key] for key in ("workflow_runs", "jobs", "data", "deployments") if key in body)
        return next(lists, [body])
    return body if isinstance(body, list) else [body.decode() if isinstance(body, bytes) else body]


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _recorded_sizes(folder: Path) -> dict[str, int]:
    def recorded(name: str) -> Iterator[int]:
        for exchange in json.loads((folder / "github" / "recorded-lgpl" / f"{name}.json").read_text()):
            if exchange["body"]:
                yield from (len(_compact(row)) for row in _objects(exchange["body"]))

    sizes = {f"github {kind}": statistics.median_low(recorded(name)) for kind, name in _GITHUB.items()}
    events = (json.loads(path.read_text()) for path in (folder / "stripe" / "events-old-version").iterdir())
    sizes |= {f"stripe {event['type']}": len(_compact(event)) for event in events}
    samples = json.loads((folder / "stripe" / "fixtures3.json").read_text())["resources"]
    return sizes | {"stripe subscriptions": len(_compact(samples["subscription"]))}
