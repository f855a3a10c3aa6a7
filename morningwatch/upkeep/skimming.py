"""Reads findings without masking them, which is most of what reading one costs."""

import msgspec

from morningwatch.findings.record import Finding, decode_finding, is_shallow
from morningwatch.home import clock

_decode_whole = msgspec.json.Decoder(Finding).decode


def skim_finding(line: bytes) -> Finding:
    """Refuses what `decode_finding` refuses. Trust only the id, the source and the product, and show none."""
    try:
        found = _decode_whole(line)
        clock.instant(found.at)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return decode_finding(line)
    is_complete = found.id and found.source and found.product and found.title
    return found if is_complete and is_shallow(line) else decode_finding(line)
