"""Times every command and page on a new home, on the generated year's, and on one ten times that size.

Commands are given in seconds of processor time, and pages in seconds on the clock.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx

from benchmarks.measure import MORNINGWATCH, once, side_by_side
from benchmarks.year.report import megabytes
from benchmarks.year.script import lay_out_code, reply
from benchmarks.year.services import Services
from benchmarks.year.tenfold import multiply
from morningwatch.demo.provider import Asked, Provider, Says

HOMES = ("new", "year", "tenfold")
PRODUCT = "app00"
VAGUE = "Make the list better"
QUICK_ROUNDS = 15
_PAGES = ("units", "findings", "findings?search=crash", "sources", "scorecard", "mutes", "archive")


def ask(home: Path, *words: object) -> Any:
    done = subprocess.run([MORNINGWATCH, "--home", home, *words, "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)


def everyday(home: Path, scratch: Path, turn: int) -> dict[str, list[object]]:
    """In an order in which each has something to do."""
    unit = ask(home, "units", "--state", "proposed", "--product", PRODUCT)[-1]["id"]
    report = ask(home, "verdicts", "--product", PRODUCT)[-1]["finding"]
    rows, labelled, by_hand = (scratch / name for name in ("rows.jsonl", "labelled.jsonl", "unit.md"))
    rows.write_text(json.dumps({"title": f"Printing page {turn} crashes", "body": "It did not before."}))
    labelled.write_text(json.dumps({"title": "Saving crashes", "label": "bug"}))
    by_hand.write_text(f"---\ntitle: Tidy part {turn}\nproduct: {PRODUCT}\n---\nTidy it.\n")
    plain = (
        "watch, triage, brief, brief --dry-run, verdicts, units, units --state proposed, findings, "
        "findings --date yesterday, findings --search crash, audit today, spend, scorecard, mutes, stop, "
        "resume, doctor, schedule show, schedule install --dry-run, completion bash"
    )
    return {
        "feedback add": ["feedback", "add", rows, "--product", PRODUCT],
        **{line: line.split() for line in plain.split(", ")},
        "eval": ["eval", labelled, "--product", PRODUCT],
        "correct": ["correct", report, ("fix", "improvement")[turn % 2]],
        "units show": ["units", "show", unit],
        "units explain": ["units", "explain", unit],
        "units add": ["units", "add", by_hand],
        "promote": ["promote", unit],
        "export ralph": ["export", "ralph", "--product", PRODUCT, "--to", scratch / f"export{turn}"],
        "undo": ["undo", unit],
        "snooze": ["snooze", unit, "--until", "2 weeks"],
        "reject": ["reject", unit, "--reason", "Not now."],
        "mute": ["mute", report, "--until", f"{turn + 1} weeks"],
        "pause": ["pause", PRODUCT],
        "resume PRODUCT": ["resume", PRODUCT],
    }


def with_a_model(home: Path, scratch: Path, provider: Provider) -> Iterator[tuple[str, list[object]]]:
    """On a product of its own that has code. The model is a script, and answers at once."""
    lay_out_code(scratch / "code/planned", "")
    yield "init", ["init", scratch / "code"]
    with (home / "morningwatch.toml").open("a") as settings:
        settings.write(f'[providers.anthropic]\nbase_url = "{provider.url}"\n')
    with (home / "credentials.toml").open("a") as credentials:
        credentials.write('[anthropic]\napi_key = "sample-provider-key"\n')
    (scratch / "vague.md").write_text(f"---\ntitle: {VAGUE}\nproduct: planned\n---\nDo it.\n")
    unit = ask(home, "units", "add", scratch / "vague.md")["id"]
    yield "plan", ["plan", unit]
    yield "resolve", ["resolve", unit, "A"]
    rows = (json.dumps({"id": n, "title": "Saving a draft crashes", "body": f"Try {n}."}) for n in (1, 2))
    (scratch / "twins.jsonl").write_text("\n".join(rows))
    ask(home, "feedback", "add", scratch / "twins.jsonl", "--product", "planned")
    yield "triage, by a model", ["triage"]
    yield "brief, by a model", ["brief"]
    yield "replay", ["replay", "today", "--model", "anthropic:claude-haiku-5-5"]
    twins = [unit for unit in ask(home, "units", "--state", "proposed") if len(unit["evidence"]) > 1]
    yield "units split", ["units", "split", twins[-1]["id"]]


def script(asked: Asked) -> Says:
    if "read_file" in asked.tools and VAGUE in asked.text:
        return Says({"question": "Which list?", "options": ["The first", "The second"]})
    return reply(asked)[1]


def rare(home: Path, scratch: Path) -> dict[str, list[object]]:
    report = ask(home, "verdicts", "--product", PRODUCT)[0]["finding"]
    here = ["--home", home]
    return {
        "unmute": [*here, "unmute", ask(home, "mutes")[0]["id"]],
        "verify": [*here, "verify"],
        "backup": [*here, "backup", scratch / "copy.zip"],
        "restore": ["--home", scratch / "restored", "restore", scratch / "copy.zip"],
        "forget": [*here, "forget", report, "--yes"],
        "findings, after forget": [*here, "findings"],
        "demo": ["demo"],
    }


def pages(home: Path) -> dict[str, float]:
    """The first load of one page of each kind. `pages.py` goes into each filter, on a home of its own."""
    unit, (finding,) = ask(home, "units", "--state", "proposed")[-1], ask(home, "findings", "--limit", "1")
    day = max(home.glob("briefings/*.json")).stem
    paths = {f"/{name}": f"/{name}" for name in ("", *_PAGES)} | {
        "/units/ID": f"/units/{unit['id']}",
        "/findings/ID": f"/findings/{finding['id']}",
        "/archive/DAY": f"/archive/{day}",
        "/audit/DAY": f"/audit/{day}",
    }
    started = time.perf_counter()
    serving = [MORNINGWATCH, "--home", home, "serve", "--port", "0"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            with httpx.Client(base_url=url.partition("/?")[0], timeout=600, trust_env=False) as http:
                http.get(url, follow_redirects=True).raise_for_status()
                return {"serve, to its first page": time.perf_counter() - started} | {
                    name: http.get(path).raise_for_status().elapsed.total_seconds()
                    for name, path in paths.items()
                }
        finally:
            server.terminate()


def idle(home: Path) -> dict[str, float]:
    """With a build table for each product. That revokes every approval, so nothing is built."""
    with (home / "morningwatch.toml").open("a") as settings:
        for folder in (home / "inbox").iterdir():
            settings.write(f'[products.{folder.name}.build]\ntest = "true {{tests}}"\nchecks = ["true"]\n')
    here = [MORNINGWATCH, "--home", home]
    once([*here, "run"])
    quick = {"--help": [*here, "--help"], "run, nothing due": [*here, "run"]}
    times = side_by_side(quick, QUICK_ROUNDS) | {"build, nothing approved": once([*here, "build"])}
    waited = {f"{name}, on the clock": times[name].seconds for name in quick}
    return waited | {name: cost.processor for name, cost in times.items()}


def time_all(home: Path, rounds: int) -> dict[str, float]:
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        for turn in range(rounds):
            for name, words in everyday(home, Path(scratch), turn).items():
                # `doctor` and `schedule show` find that no schedule is installed.
                is_check = name.startswith(("doctor", "schedule"))
                runs[name].append(once([MORNINGWATCH, "--home", home, *words], None, is_check).processor)
        shown = pages(home)
        quick = idle(home)
        for name, words in rare(home, Path(scratch)).items():
            runs[name].append(once([MORNINGWATCH, *words]).processor)
        with Provider(script) as provider:
            for name, words in with_a_model(home, Path(scratch), provider):
                runs[name].append(once([MORNINGWATCH, "--home", home, *words]).processor)
    return quick | {name: statistics.median(seconds) for name, seconds in runs.items()} | shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("year", type=Path, help="The folder that `benchmarks.year --keep` left.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--homes", nargs="+", choices=HOMES, default=HOMES)
    options = parser.parse_args()
    year = options.year / "late"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # With only git in reach, `doctor` and `schedule show` leave this machine's own scheduler alone.
        (folder / "git").symlink_to(shutil.which("git") or "git")
        os.environ.update(PATH=str(folder), HOME=str(folder))
        services = Services(stack, year / "services")
        columns = {}
        for name in options.homes:
            home = folder / name
            if name == "new":
                services.write_settings(home, sorted(path.name for path in (year / "home/inbox").iterdir()))
            else:
                (multiply if name == "tenfold" else shutil.copytree)(year / "home", home)
            once([MORNINGWATCH, "--home", home, "run"])
            heading = f"{name}, {megabytes(home):,.0f} MB"
            columns[heading] = time_all(home, options.rounds)
    print("| Command |", " | ".join(columns), "|")
    for name in columns[heading]:
        print(f"| `{name}` |", " | ".join(f"{column[name]:.2f}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
