"""What every outgoing connection shares."""

import ipaddress
import ssl
import threading
from functools import cache

import httpx

USER_AGENT = "Morningwatch"
# A reply that trickles in never trips the timeout, so the whole of it gets this many timeouts.
TIMEOUTS_PER_REPLY = 4

_loading = threading.Lock()


def new_http_client(timeout: float) -> httpx.Client:
    """It follows no redirect by itself."""
    with _loading:  # Or every poll that starts meanwhile would load them too.
        certificates = _certificates()
    return httpx.Client(
        timeout=timeout,
        verify=certificates,
        headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip, deflate"},
        event_hooks={"response": [_refuse_unbounded_packing]},
        # A proxy named by the environment cannot reach this machine's own services.
        mounts={"all://127.0.0.1": None, "all://localhost": None},
    )


def _refuse_unbounded_packing(response: httpx.Response) -> None:
    """httpx unpacks each chunk whole. One gzip makes it at most a thousand times larger; two, a million."""
    named = (name.lower() for name in response.headers.get_list("content-encoding", split_commas=True))
    packings = [name for name in named if name in ("gzip", "deflate", "br", "zstd")]
    if packings not in ([], ["gzip"], ["deflate"]):
        raise httpx.DecodingError("the reply is packed twice, or in a way that was not asked for")


def is_in_the_clear(url: httpx.URL) -> bool:
    """Whether a credential sent here would cross the public network unencrypted."""
    if url.scheme == "https":
        return False
    try:
        return ipaddress.ip_address(url.host).is_global
    except ValueError:
        return "." in url.host and not url.host.endswith(
            (".localhost", ".local", ".internal", ".lan", ".ts.net")
        )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
