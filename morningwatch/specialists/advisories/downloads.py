"""Reads the large files of a `database` folder into rows for the index, within limits."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path

import msgspec

from morningwatch.home.errors import MorningwatchError
from morningwatch.home.files import decode_text
from morningwatch.specialists.advisories.index import DAMAGED_KEY, Rows
from morningwatch.specialists.advisories.records import Record
from morningwatch.specialists.advisories.versions import family

_LARGEST_RECORD = 32 * 1024 * 1024
_MOST_RECORDS = 1_000_000
# Real exports unpack to under ten times their size.
_MOST_GROWTH = 100
_LARGEST_EPSS = 64 * 1024 * 1024


def advisory_rows(path: Path) -> Rows:
    decode, encode = msgspec.json.Decoder(Record).decode, msgspec.msgpack.Encoder().encode
    ecosystem, is_in_its_place = path.parent.name, False
    try:
        with zipfile.ZipFile(path) as archive:
            for member in _records_in(archive, path):
                with archive.open(member) as file:
                    # With a size, `read` unpacks no more than that, even if the header lies.
                    content = file.read(member.file_size + 1)
                try:
                    record = decode(content)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    is_in_its_place = True  # The damage is the fault to report.
                    yield DAMAGED_KEY, encode(member.filename)
                    continue
                is_in_its_place = is_in_its_place or any(
                    one.package and family(one.package.ecosystem) == ecosystem
                    for one in record.affected or ()
                )
                if not record.withdrawn:
                    yield from ((key, encode(advisory)) for key, advisory in record.by_package())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _refusal(path, f"is not a whole zip file ({error})") from None
    # Taken at its word, it would withdraw every advisory.
    if not is_in_its_place:
        raise _refusal(path, f"holds no record for {ecosystem}")


def _records_in(archive: zipfile.ZipFile, path: Path) -> list[zipfile.ZipInfo]:
    members = [
        member
        for member in archive.infolist()
        if member.filename.endswith(".json") and not member.filename.startswith("__MACOSX/")
    ]
    if not members:
        raise _refusal(path, "holds no .json record")
    if len(members) > _MOST_RECORDS:
        raise _refusal(path, f"holds more than the limit of {_MOST_RECORDS:,} records")
    if any(member.file_size > _LARGEST_RECORD for member in members):
        raise _refusal(path, f"holds a record of more than the limit of {_LARGEST_RECORD:,} bytes")
    if sum(member.file_size for member in members) > _LARGEST_RECORD + _MOST_GROWTH * path.stat().st_size:
        raise _refusal(path, f"unpacks to more than the limit of {_MOST_GROWTH} times its size")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise _refusal(path, "is not packed with deflate, as OSV's exports are")
    return members


def epss_rows(path: Path) -> Rows:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(_LARGEST_EPSS + 1)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise _refusal(path, "is not a whole gzip file") from None
    if len(content) > _LARGEST_EPSS:
        raise _refusal(path, f"holds more than the limit of {_LARGEST_EPSS:,} bytes")
    text = decode_text(content, path)
    if not re.search(r"(?m)^cve,epss\b", text[:1000]):
        raise _refusal(path, "lacks the header `cve,epss,percentile`")
    for row in re.finditer(r"(?m)^(CVE-\d+-\d+),(\d(?:\.\d+)?(?:[eE]-\d+)?)\b", text):
        yield row[1], row[2].encode()


def _refusal(path: Path, fault: str) -> MorningwatchError:
    return MorningwatchError(f"{path} {fault}. Download it again.")
