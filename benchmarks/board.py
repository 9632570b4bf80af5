"""How long `bd serve` takes to serve the board. By itself: `python -m benchmarks.board REPO`."""

import json
import statistics
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.boards import RARE_WORD
from benchmarks.timing import ROUNDS, milliseconds

# On a seeded board: a rare word, two that most issues hold, and one too short for the index.
SEARCHES = (f"/?q={RARE_WORD}", "/?q=coupon+invoice", "/?q=co")


def first_page_ms(repository: Path, path: str = "/") -> float:
    """The median time from connecting to the page's last byte, after one request to warm up."""
    command = [sys.executable, "-m", "bd", "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=repository, stdout=subprocess.PIPE) as server:
        try:
            announcement = server.stdout.readline() if server.stdout else b""
            if not announcement:
                raise RuntimeError(f"bd serve did not start in {repository}")
            url = urlsplit(json.loads(announcement)["url"])
            cookie = _sign_in(url.netloc, url.query)
            samples = [
                milliseconds(lambda: _fetch(url.netloc, path, cookie)) for _ in range(ROUNDS + 1)
            ]
        finally:
            server.terminate()
    return statistics.median(samples[1:])


def _sign_in(address: str, query: str) -> str:
    with closing(HTTPConnection(address, timeout=120)) as connection:
        connection.request("GET", f"/?{query}")
        return connection.getresponse().getheader("Set-Cookie", "").partition(";")[0]


def _fetch(address: str, path: str, cookie: str) -> None:
    connection = HTTPConnection(address, timeout=120)
    try:
        connection.request("GET", path, headers={"Cookie": cookie})
        response = connection.getresponse()
        if response.status != 200 or b'class="card"' not in response.read():
            raise RuntimeError(f"The board answered {response.status}, without a card")
    finally:
        connection.close()


if __name__ == "__main__":
    for page in ("/", *SEARCHES):
        print(f"{first_page_ms(Path(sys.argv[1]), page):4.0f} ms  {page}")
