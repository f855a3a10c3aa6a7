"""Runs the real commands on generated input just under each limit, in ordinary and in awkward shapes.

Give words to run only the cases whose names have one of them.
"""

import gzip
import json
import random
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from benchmarks.measure import MORNINGWATCH, once
from morningwatch.demo.github import GitHub
from morningwatch.demo.osv import record
from morningwatch.demo.provider import Says
from morningwatch.demo.sentry import Sentry
from morningwatch.demo.website import Website
from tests.support.advisories import Project
from tests.support.commands import Operator
from tests.support.models import FIX, Scripted
from tests.support.repositories import commit
from tests.support.sources import change_settings, watch_also
from tests.support.yard import HONEST, Yard
from tests.test_gate import CLIENT

MIB = 1024 * 1024
_PATIENCE = "ulimit -t 120"
_SHOP = '[products.shop]\npath = "../shop"'
_dice = random.Random(1)
_WORDS = ["".join(_dice.choices("etaoinshrdlucmfw", k=_dice.randint(2, 9))) for _ in range(5000)]


def prose(size):
    return " ".join(_dice.choices(_WORDS, k=size // 5 + 1))[:size]


def fill(size, item, around="%s", most=None):
    """As many items as fit, less a little."""
    items, left = [], size - len(around) - 200
    for number in count():
        if number == most or (left := left - len(text := item(number))) < 0:
            break
        items.append(text)
    return around.replace("%s", "".join(items))


def repeat(times, item):
    return "".join(map(item, range(times)))


# Each of these prepares a home, and yields the commands to run. The dearest of them is reported.
def file(name, content, *words):
    def case(mw, _):
        path = mw.write(name, content())
        yield [path if word == "FILE" else word for word in words]

    return case


def unit(front, body=str):
    def content():
        return f"---\ntitle: Round totals\nproduct: shop\n{front()}\n---\n{body()}"

    return file("a.md", content, "units", "add", "FILE")


def journal(fields):
    def case(mw, _):
        mw.append({"title": "Down", "severity": "high"} | fields())
        yield from (["findings"], ["brief"])

    return case


def feedback(ending, content):
    return file(f"a.{ending}", content, "feedback", "add", "FILE", "--product", "shop")


def site(content, path="/watched"):
    """The second look finds everything changed."""

    def case(mw, stack):
        rival = stack.enter_context(Website())
        watch_also(mw, "competitors", rival, f'["{rival.url}/watched"]')
        for _ in range(2):
            rival.pages = {"/watched": "<p>Plans and prices</p>", path: content()}
            yield ["watch", "competitors"]

    return case


def feed(item, start=""):
    return site(lambda: f'{start}<rss version="2.0"><channel>{item()}</channel></rss>')


def github(issues, size):
    """With no issues, a failed job whose log has lines of this size."""

    def case(mw, stack):
        shop = (service := stack.enter_context(GitHub())).repository("acme/shop")
        watch_also(mw, "github", service, '"acme/shop"')
        yield ["watch", "github"]
        for _ in range(issues):
            shop.open_issue(prose(30), prose(size))
        if not issues:
            shop.run_ci("failure", fill(32 * MIB, lambda _: prose(size) + "\n"))
        yield ["watch", "github"]

    return case


def sentry(mw, stack):
    service = stack.enter_context(Sentry())
    watch_also(mw, "sentry", service, '"acme/shop"', f'token = "{service.TOKEN}"')
    yield ["watch", "sentry"]
    for _ in range(1999):
        service.raise_error("shop", prose(40), ("shop/totals.py", 2, "total"))
    yield ["watch", "sentry"]


def custom(line):
    def case(mw, _):
        mw.write("output", fill(5 * MIB, lambda n: json.dumps(line(n)) + "\n"))
        mw.configure('[products.shop]\n[sources.custom.own]\ncommand = ["cat", "output"]')
        yield ["watch", "own"]

    return case


def lockfile(name, item, around="%s", most=99_999):
    """The first 200 packages have an advisory each."""

    def case(mw, _):
        project = Project(mw)
        project.publish(
            *(record(f"A-{n}", f"p{n}", "2.0.0", of) for n in range(200) for of in ("npm", "PyPI"))
        )
        project.write(name, fill(32 * MIB, item, around, most))
        yield ["watch", "advisories"]

    return case


def database(name, write):
    def case(mw, _):
        project = Project(mw)
        project.publish(record("CVE-2027-1000", "p0", "2.0.0"))
        project.write("requirements.txt", "p0==1.0.0")
        write(project.database / name)
        yield ["watch", "advisories"]

    return case


def export(records, versions):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            for n in range(records):
                one = record(f"A-{n}", f"p{n}", "2.0.0")
                one["affected"][0]["versions"] = [f"1.{minor}" for minor in range(versions)]
                archive.writestr(f"{n}.json", json.dumps(one))

    return database("PyPI/all.zip", write)


def restore(mw, _):
    mw.write("inbox/shop/a.txt", repeat(2**15, lambda _: prose(12) + " " * 8000))
    mw("backup", copy := mw.home.with_name("copy.zip"))
    mw.home = mw.home.with_name("new")
    yield ["restore", copy]


def model(name="context.md", content=str, readme=str, reason=20):
    def case(mw, stack):
        (provider := stack.enter_context(Scripted(mw))).use(roles=["triage", "master"], more=_SHOP)
        provider.answers["triage"] = Says(FIX | {"reason": prose(reason)}, usage=(100, 100))
        commit(mw.home.with_name("shop"), {"AGENTS.md": "Be brief.", "README.md": readme()})
        mw.write(name, content())
        mw.add_reports("Saving a note throws an error")
        yield ["brief"]

    return case


def build(engine, files=0, **settings):
    def case(mw, _):
        yard = Yard(mw, mw.home.with_name("shop"))
        yard.configure(HONEST + engine, **settings)
        yard.add(files=["shop/totals.py", "tests/test_totals.py", *(f"shop/{n}.bin" for n in range(files))])
        yield ["build"]
        if yard.states() != ["ready"]:
            sys.exit("The build did not end ready.")

    return case


def gate(messages):
    def case(mw, stack):
        (provider := stack.enter_context(Scripted(mw))).use(roles=["builder"], price=(0.001, 0.001), more="")
        provider.answers["builder"] = "Done."
        models = (mw.home / "morningwatch.toml").read_text().partition("\n")[2]
        engine = CLIENT.replace('[{"role": "user", "content": "You build"}]', messages)
        for words in build(f"{engine}assert ask()[0] == 200", more=models)(mw, stack):
            change_settings(mw, "[engines.mine]", f'[engines.mine]\nmodel = "{provider.model}"')
            yield words

    return case


def _hash():
    return _dice.randbytes(44).hex()


def _item(n, size=0):
    return f"<item><title>{prose(20)} {n}</title><description>{prose(size)}</description></item>"


def _npm(n, more=""):
    return f'"node_modules/p{n}":{{"version":"1.0.0"{more}}},'


_NPM = '{"lockfileVersion":3,"packages":{%s"":{}}}'
_MAIL = "From: a@b.example\nSubject: Slow\nContent-Type: "
_ENTITY = f'<?xml version="1.0"?>\n<!DOCTYPE rss [\n<!ENTITY a "{prose(10_000)}">\n]>\n'

CASES = {
    "settings: products": file(
        "morningwatch.toml", lambda: fill(MIB, lambda n: f"[products.p{n}]\n"), "brief"
    ),
    "settings: one comment": file("morningwatch.toml", lambda: "#" + prose(MIB - 9), "brief"),
    "context: one line": model("context.md", lambda: prose(MIB - 9)),
    "notes: dated lines": model("notes/shop.md", lambda: fill(MIB, lambda n: f"2027-01-01 {prose(9)}\n")),
    "unit: prose": unit(str, lambda: fill(MIB - 2000, lambda n: prose(300) + "\n\n")),
    "unit: one line": unit(str, lambda: prose(MIB - 2000)),
    "unit: tiny items": unit(lambda: fill(MIB - 2000, lambda n: f"- a{n}\n", "acceptance:\n%s")),
    "journal: one body": journal(lambda: {"body": prose(8 * MIB - 200)}),
    "journal: tiny items": journal(lambda: {"data": {"key": ["a"] * (8 * MIB // 5 - 50)}}),
    "feedback: rows": feedback(
        "csv",
        lambda: (
            "title,body,date\n"
            + repeat(99_999, lambda n: f"{prose(40)},{prose(460)},{n % 28 + 1} March 2026\n")
        ),
    ),
    "feedback: huge reports": feedback("txt", lambda: repeat(52, lambda n: f"😀{prose(999_000)}\n---\n")),
    "feedback: headings": feedback("md", lambda: repeat(99_999, lambda n: f"# a{n}\n" + "ab\n" * 13)),
    "feedback: columns": feedback(
        "csv", lambda: ("title" + ",ab" * 49_900 + "\n") + ("Slow" + ",ab" * 49_900 + "\n") * 99
    ),
    "feedback: objects": feedback("json", lambda: json.dumps({"title": "Slow", "a": [{"a": 1}] * 1_499_000})),
    "email: HTML": feedback(
        "eml", lambda: f"{_MAIL}text/html\n\n" + repeat(199_000, lambda n: f"<p>{n % 99}")
    ),
    "email: parts": feedback("eml", lambda: f"{_MAIL}multipart/mixed; boundary=b\n\n" + "--b\n\na\n" * 1990),
    "email: attachment": feedback(
        "eml",
        lambda: fill(
            50 * MIB,
            lambda n: "QUJD" * 19 + "\n",
            f"{_MAIL}multipart/mixed; boundary=b\n\n--b\n\nSlow\n--b\nContent-Type: image/png\n\n%s--b--\n",
        ),
    ),
    "reply: 100 issues": github(100, 32 * MIB // 100 - 500),
    "reply: one issue": github(1, 32 * MIB - 999),
    "reply: log": github(0, 80),
    "reply: log of tiny lines": github(0, 2),
    "reply: log of one line": github(0, 32 * MIB - 999),
    "list: 999 pages": github(99_900, 200),
    "list: Sentry": sentry,
    "page: paragraphs": site(lambda: repeat(19_900, lambda n: f"<p>{prose(250)}</p>")),
    "page: one paragraph": site(lambda: f"<p>{prose(5 * MIB - 9)}"),
    "page: tiny tags": site(lambda: "<p>" + repeat(99_900, lambda n: f"<b>{prose(9)}</b> ")),
    "page: deep": site(
        lambda: '<div class="menu">' * 250 + repeat(19_900, lambda n: f"<p>${n} {prose(240)}")
    ),
    "page: attributes": site(lambda: fill(5 * MIB, lambda n: f"<p{repeat(4990, ' a{}'.format)}>{prose(9)}")),
    "page: open tags": site(
        lambda: "<p>" + repeat(55, "<b id={}>".format) + repeat(19_900, lambda n: f"<p>{prose(9)}")
    ),
    "page: table": site(lambda: "<table>" + repeat(99, lambda n: "<tr>" + f"<td>{prose(200)}" * 199)),
    "feed: posts": feed(lambda: fill(5 * MIB, lambda n: _item(n, 5000))),
    "feed: tiny entries": feed(lambda: repeat(19_999, _item)),
    "feed: one entry": feed(lambda: _item(0, 5 * MIB - 200)),
    "feed: deep": feed(lambda: repeat(99, lambda n: f"<item>{'<b>' * 990}{prose(9)}{'</b>' * 990}</item>")),
    "feed: categories": feed(lambda: repeat(99_000, lambda n: f"<category>{n}</category>") + _item(0)),
    "feed: entities": feed(lambda: f"<item><title>{prose(9)}{'&a;' * 1990}</title></item>", _ENTITY),
    "feed: JSON": site(lambda: json.dumps({"items": [{"title": prose(240)} for _ in range(19_999)]})),
    "robots: rules": site(
        lambda: fill(MIB // 2, lambda n: f"Disallow: /*{n}\n", "User-agent: *\n%s"), "/robots.txt"
    ),
    "robots: one rule": site(lambda: "User-agent: *\nDisallow: /" + "*a" * (MIB // 4 - 20), "/robots.txt"),
    "custom: tiny lines": custom(lambda n: {"title": f"a{n}", "severity": "low"}),
    "custom: one line": custom(lambda n: {"title": "Down", "body": prose(5 * MIB - 300)}),
    "lockfile: npm": lockfile(
        "package-lock.json",
        lambda n: _npm(n, f',"integrity":"{_hash() * 3}","dependencies":{{"p{n // 2}":"1","p{n // 3}":"1"}}'),
        _NPM,
    ),
    "lockfile: npm, tiny items": lockfile("package-lock.json", _npm, _NPM),
    "lockfile: npm, one item": lockfile(
        "package-lock.json",
        lambda n: f'"p{n}":"1",',
        _NPM % '"node_modules/p0":{"version":"1.0.0","dependencies":{%s"a":"1"}},',
        999_000,
    ),
    "lockfile: pnpm": lockfile(
        "pnpm-lock.yaml",
        lambda n: f"  p{n}@1.0.0:\n    resolution: {{integrity: {_hash()}}}\n",
        "lockfileVersion: '9.0'\npackages:\n%s",
    ),
    "lockfile: uv": lockfile(
        "uv.lock",
        lambda n: (
            f'[[package]]\nname = "p{n}"\nversion = "1.0.0"\nwheels = [\n'
            + f'{{ url = "https://files.example/{_hash()}", hash = "{_hash()}" }},\n' * 9
            + "]\n"
        ),
        "version = 1\n%s",
    ),
    "lockfile: requirements, tiny items": lockfile("requirements.txt", lambda n: f"p{n}==1\n"),
    "lockfile: requirements, one name": lockfile("requirements.txt", lambda n: f"a==1.{n}\n"),
    "export: records": export(999_000, 0),
    "export: one record": export(1, 2_600_000),
    "KEV": database(
        "kev.json",
        lambda path: path.write_text(
            fill(32 * MIB, lambda n: f'{{"cveID":"CVE-2027-{n}"}},', '{"vulnerabilities":[%s{"cveID":"a"}]}')
        ),
    ),
    "EPSS": database(
        "epss.csv.gz",
        lambda path: path.write_bytes(
            gzip.compress(
                fill(64 * MIB, lambda n: f"CVE-2027-{n},0.00042,0.05\n", "cve,epss,percentile\n%s").encode(),
                1,
            )
        ),
    ),
    "backup": restore,
    "model: README": model(readme=lambda: fill(MIB, lambda n: f"# {prose(9)}\n\n{prose(5)}\n\n")),
    "model: reply": model(reason=16 * MIB - 2000),
    "build: output": build("for _ in range(199): print('a\\n' * 2**19)"),
    "build: 500 files": build("write({f'shop/{n}.bin': 'a' for n in range(498)})", 498),
    "gate: one message": gate('[{"role": "user", "content": "You build " + "ab cd " * 5_500_000}]'),
    "gate: tiny messages": gate('[{"role": "user", "content": "You build"}] * 780_000'),
}


def dearest(case, launcher):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (mw := Operator(Path(folder, "home"))).configure("[products.shop]")
        start = ["sh", "-c", f'{_PATIENCE}; exec "$@"', "sh", MORNINGWATCH, "--home"]
        costs = [launcher.submit(once, [*start, mw.home, *words]).result() for words in case(mw, stack)]
    return f"{max(cost.processor for cost in costs):.1f} | {max(cost.megabytes for cost in costs):,.0f}"


def main():
    # A child's peak memory counts from its parent's, so the parent is one that never holds the input.
    with ProcessPoolExecutor(1) as launcher:
        launcher.submit(int).result()
        print("| Case | Processor, s | Memory, MiB |\n|---|--:|--:|")
        for name, case in CASES.items():
            if any(word in name for word in sys.argv[1:] or [""]):
                print(f"| {name} | {dearest(case, launcher)} |", flush=True)


if __name__ == "__main__":
    main()
