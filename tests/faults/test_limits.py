"""Input far past a limit is refused within a cap on memory and on processor time."""

import gzip
import json
import resource
import subprocess
import sys
import zipfile
import zlib

import pytest

from morningwatch.demo.loopback import Response
from tests.support.advisories import Project

MIB = 1024 * 1024
_MEMORY = 512 * MIB
_PROCESSOR_SECONDS = 10
DEEP = 100_000
long = pytest.mark.long


def capped(mw, *words):
    """What the command said, having ended by its own choice."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (_PROCESSOR_SECONDS, _PROCESSOR_SECONDS))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [sys.executable, "-m", "morningwatch", "--home", mw.home, *words]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.2f} s: {done.stderr[:200]}")
    assert done.returncode >= 0, "it ran out of time"
    assert "Traceback" not in done.stderr and "MemoryError" not in done.stderr, done.stderr[-2000:]
    return done.stdout + done.stderr


def gzipped_zeros(mebibytes):
    """Each block is packed apart from the last, so one can be repeated."""
    packer = zlib.compressobj(9, wbits=31)
    first, block = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (mebibytes - 1)


def zip_of_zeros(path, members, mebibytes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.comment = b"Morningwatch backup, format 1"
        for number in range(members):
            with archive.open(f"{number}.json", "w") as member:
                for _ in range(mebibytes):
                    member.write(bytes(MIB))
    return path


def sparse(path, size=4096 * MIB):
    with path.open("ab") as file:
        file.truncate(size)
    return path


def page(body, **headers):
    return Response(body, headers={"Content-Type": "text/html"} | headers)


BOLD = "<p>" + "".join(f"<b id={n}>" for n in range(900))
PAGES = {
    "oversized": (lambda: page("<p>words</p>" * MIB), "limit of 5,242,880 bytes"),
    "gzip": (lambda: page(gzipped_zeros(1024), **{"Content-Encoding": "gzip"}), "limit of 5,242,880 bytes"),
    "gzip twice": (
        lambda: page(gzip.compress(gzipped_zeros(4096)), **{"Content-Encoding": "gzip, gzip"}),
        "packed",
    ),
    "deep": (lambda: page("<div>" * DEEP), "1,000 levels"),
    "attributes": (lambda: page("<p " + " ".join(f"a{n}" for n in range(500_000)) + ">"), "5,000 attributes"),
    "options": (lambda: page("<select>" + "<option>a" * 190_000), "20,000 options"),
    "formatting left open": (lambda: page(BOLD + "<p>a" * DEEP), "left open"),
    "formatting closed late": (lambda: page(BOLD + "<p>a" * DEEP + "</b>" * 900), "left open"),
    "entries": (lambda: Response({"items": [{"title": "a"}] * DEEP}), "20,000 entries"),
    "deep feed": (lambda: Response("<rss><channel><item>" + "<a>" * DEEP + "</rss>"), "1,000 levels"),
    "feed of many tags": (
        lambda: Response("<rss><channel>" + "<item/>" * 500_000 + "</rss>"),
        "200,000 tags",
    ),
    "deep JSON feed": (lambda: Response('{"items":' + "[" * DEEP), "unknown"),
    "entities": (
        lambda: Response(
            f'<?xml version="1.0"?>\n<!DOCTYPE rss [\n<!ENTITY a "{"a" * 10_000}">\n]>\n'
            f"<rss><channel><item><title>{'&a;' * DEEP}</title></item></channel></rss>"
        ),
        "swell it past the limit",
    ),
}


def cases(table, *quick):
    names = [name if name in quick else pytest.param(name, marks=long) for name in table]
    return pytest.mark.parametrize("case", names)


@cases(PAGES, "gzip twice")
def test_a_page(mw, rival, case):
    make, refusal = PAGES[case]
    response = make()
    rival.interfere = lambda request: response if request.path == "/watched" else None
    assert refusal in capped(mw, "watch", "competitors")


@long
def test_a_feeds_labels_cost_nothing(mw, rival):
    labels = "".join(f"<category>{n}</category>" for n in range(50_000))
    rival.pages["/watched"] = f"<rss><channel><item><title>Post</title>{labels}</item></channel></rss>"
    assert "shop  ok" in capped(mw, "watch", "competitors")


@long
@pytest.mark.parametrize("source", ["github", "vercel", "stripe", "sentry"])
@pytest.mark.parametrize(
    "body", [b"[" * DEEP, b'{"data":' * DEEP, b" " * 40 * MIB], ids=["lists", "objects", "size"]
)
def test_a_services_reply(mw, request, source, body):
    request.getfixturevalue(source).interfere = lambda request: Response(body)
    said = capped(mw, "watch", source)
    assert "is unknown" in said and "own code failed" not in said


ZIPS = {
    "one huge member": ((1, 64), "limit"),
    "many large members": ((40, 30), "times its size"),
    "bzip2": ((1, 8, zipfile.ZIP_BZIP2), "deflate"),
}


@cases(ZIPS)
def test_an_advisory_export(mw, case):
    project, (shape, refusal) = Project(mw), ZIPS[case]
    zip_of_zeros(project.database / "PyPI" / "all.zip", *shape)
    assert refusal in capped(mw, "scan", project.write("requirements.txt", "frame==1.0.0"))


@cases(ZIPS, "one huge member")
def test_a_backup(mw, tmp_path, case):
    mw.home = tmp_path / "new"
    assert "is not a file that" in capped(mw, "restore", zip_of_zeros(tmp_path / "a.zip", *ZIPS[case][0]))
    assert not mw.home.exists()


def test_a_backup_of_what_packs_best_is_still_restored(mw, tmp_path):
    sparse(mw.write("inbox/shop/zeros.txt", ""), 16 * MIB)
    mw("backup", tmp_path / "a.zip")
    mw.home = tmp_path / "new"
    mw("restore", tmp_path / "a.zip")
    assert (mw.home / "inbox/shop/zeros.txt").stat().st_size == 16 * MIB


ADD = ["feedback", "add", "--product", "shop"]
# The file, its content or None for 4 GiB of nothing, the command, and what it must say. `FILE` is its path.
FILES = {
    "settings, size": ("morningwatch.toml", None, ["spend"], "the limit is"),
    "settings, deep": ("morningwatch.toml", "a = " + "[" * DEEP, ["spend"], "nested too deeply"),
    "settings, dotted": ("morningwatch.toml", "a." * DEEP + "a = 1", ["spend"], "nested too deeply"),
    "credentials, dotted": ("credentials.toml", "[" + "a." * DEEP + "a]", ["spend"], "nested too deeply"),
    "unit, size": ("units/a.md", None, ["units", "show", "a"], "the limit is"),
    "unit added, size": ("a.md", None, ["units", "add", "FILE"], "limit"),
    "unit, deep": ("a.md", f"---\nfiles: {'[' * DEEP}\n---\n", ["units", "add", "FILE"], "nesting"),
    "feedback, size": ("a.csv", None, [*ADD, "FILE"], "over the limit"),
    "feedback, deep": ("a.jsonl", '{"title":' * DEEP, [*ADD, "FILE"], "nested too deeply"),
    "feedback, rows": ("a.csv", "title\n" + "a\n" * 10 * MIB, [*ADD, "FILE"], "limit"),
    "feedback, reports": ("a.csv", "title\n" + "a\n" * MIB, [*ADD, "FILE"], "100,000 reports"),
    "feedback, one report": ("a.txt", "a " * 20 * MIB, [*ADD, "FILE"], "1,000,000 characters"),
    "mail, parts": (
        "a.eml",
        "Content-Type: multipart/mixed; boundary=b\n\n" + "--b\n\na\n" * 400_000,
        [*ADD, "FILE"],
        "2,000 parts and headers",
    ),
    "mail, headers": ("a.eml", "To: a\n" * DEEP + "\nSlow", [*ADD, "FILE"], "2,000 parts and headers"),
    "feedback, lines": ("a.md", "# a\n" * 10 * MIB, [*ADD, "FILE"], "limit"),
    "feedback, array": ("a.json", "[" + "{}," * 10 * MIB + "{}]", [*ADD, "FILE"], "limit"),
    "mail, deep": ("a.eml", "Content-Type: message/rfc822\n\n" * DEEP, [*ADD, "FILE"], "cannot be read"),
    "mail, header": ("a.eml", "From: " + "a, " * MIB + "\n\nSlow", [*ADD, "FILE"], "limit"),
    "journal, line": ("findings.ndjson", "a" * 64 * MIB + "\n", ["findings"], "bytes long"),
    "journal, deep": ("findings.ndjson", '{"data":' * DEEP + "\n", ["findings"], "line 1 was skipped"),
    "state, deep": ("briefings/2027-01-01.json", '{"a":' * DEEP, ["verify"], "cannot be read"),
    "lockfile, size": ("code/shop/yarn.lock", None, ["scan", "FILE"], "the limit is"),
    "lockfile, deep JSON": ("code/shop/package-lock.json", '{"a":' * DEEP, ["scan", "FILE"], "too deeply"),
    "lockfile, deep TOML": ("code/shop/uv.lock", "a = " + "{a = " * DEEP, ["scan", "FILE"], "too deeply"),
    "lockfile, deep YAML": (
        "code/shop/pnpm-lock.yaml",
        "a: " + "[" * DEEP,
        ["scan", "FILE"],
        "cannot be read",
    ),
    "lockfile, lines": ("code/shop/requirements.txt", "a==1\n" * 6 * MIB, ["scan", "FILE"], "200,000 lines"),
    "lockfile, packages": (
        "code/shop/requirements.txt",
        "".join(f"a==1.{n}\n" for n in range(DEEP + 1)),
        ["scan", "FILE"],
        "100,000 packages",
    ),
    "lockfile, links": (
        "code/shop/requirements.txt",
        "".join(f"a==1.{n}\nb{n}==1  # via a\n" for n in range(20_000)),
        ["scan", "FILE"],
        "1,000,000 links",
    ),
    "lockfile, marker": (
        "code/shop/requirements.txt",
        "a==1; " + "(" * DEEP + "os_name == 'a'" + ")" * DEEP,
        ["scan", "FILE"],
        "line 1 is past the limit of 2,000",
    ),
}


@cases(FILES, "settings, dotted")
def test_a_file(mw, case):
    Project(mw)
    name, content, words, refusal = FILES[case]
    path = mw.write(name, content or "") if content else sparse(mw.write(name, ""))
    assert refusal in capped(mw, *(path if word == "FILE" else word for word in words))


def test_a_unit_that_is_a_folder_hides_no_other(mw):
    (mw.home / "units" / "folder.md").mkdir(parents=True)
    mw.write("units/plain.md", "---\ntitle: Round totals\nproduct: shop\n---\n")
    assert [unit["unreadable"] for unit in json.loads(mw("units", "--json").stdout)] == [True, False]
