"""Starting `bd serve`, and timing its pages from connecting to the last byte."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from benchmarks.boards import RARE_WORD
from benchmarks.timing import ROUNDS, milliseconds

# On a seeded board: a rare word, two that most issues hold, and one too short for the index.
SEARCHES = (f"/?q={RARE_WORD}", "/?q=coupon+invoice", "/?q=co")


@contextmanager
def serving(repository: Path) -> Iterator[SplitResult]:
    """Run a board, and yield the address that signs in."""
    command = [sys.executable, "-m", "bd", "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=repository, stdout=subprocess.PIPE) as server:
        try:
            announcement = server.stdout.readline() if server.stdout else b""
            if not announcement:
                raise RuntimeError(f"bd serve did not start in {repository}")
            yield urlsplit(json.loads(announcement)["url"])
        finally:
            server.terminate()


def page_times(url: SplitResult, path: str, expected: bytes) -> list[float]:
    cookie = _sign_in(url.netloc, url.query)
    fetch = partial(_fetch, url.netloc, path, cookie, expected)
    return [milliseconds(fetch) for _ in range(ROUNDS + 1)]


def _sign_in(address: str, query: str) -> str:
    with closing(HTTPConnection(address, timeout=120)) as connection:
        connection.request("GET", f"/?{query}")
        return connection.getresponse().getheader("Set-Cookie", "").partition(";")[0]


def _fetch(address: str, path: str, cookie: str, expected: bytes) -> None:
    connection = HTTPConnection(address, timeout=120)
    try:
        connection.request("GET", path, headers={"Cookie": cookie})
        response = connection.getresponse()
        if response.status != 200 or expected not in response.read():
            raise RuntimeError(f"The board answered {response.status}, without {expected!r}")
    finally:
        connection.close()
