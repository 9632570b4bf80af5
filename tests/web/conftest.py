import os
import re
import threading
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from web.tabs import QUIET_CHROMIUM, chromium_path

from bd import Tracker
from bd.web import server
from bd.web.routes import make_app
from bd.web.site import Site

from support.world import PATIENCE


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str


class Board:
    """A board served on loopback by a thread of this process."""

    def __init__(self, clone, port=0, **options):
        self.site = Site(partial(Tracker, clone.path), **options)
        listener = server.listen("127.0.0.1", port, allow_remote=False)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(make_app(self.site), lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])
        self._thread.start()
        self.cookie = ""
        entry = self.request(f"/?token={self.site.access_token}")
        self.cookie = entry.headers["set-cookie"].partition(";")[0]

    def signing_in(self, path):
        """The address that signs a browser in and then shows `path`."""
        return f"{self.url}{path}{'&' if '?' in path else '?'}token={self.site.access_token}"

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self.site.reader.disconnect()
        self.site.needs_reader.disconnect()

    def request(self, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            headers = {"Cookie": self.cookie, **(headers or {})}
            connection.request("GET" if body is None else "POST", path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.getheaders()), reply.read().decode())
        finally:
            connection.close()

    def post(self, path, headers=None, **fields):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({"token": self.site.form_token, **fields})
        return self.request(path, body, kind | (headers or {}))

    def cards(self, column, query=""):
        html = self.request(f"/?{query}").text.partition(f'<section id="{column}"')[2]
        return re.findall(r'id="card:bd-(.*?)"', html.partition("</section>")[0])


@pytest.fixture
def serve(world):
    def start(clone, **options):
        board = Board(clone, **options)
        world.cleanup.callback(board.stop)
        return board

    return start


# Playwright keeps an event loop running in this thread, so it must not outlast the module.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    environment = {**os.environ, "HOME": str(tmp_path_factory.mktemp("browser"))}
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium_path(), args=QUIET_CHROMIUM, env=environment
        )


@pytest.fixture
def visit(browser, world):
    """Opens a page. A script error, a breach of the policy or a request elsewhere fails a test."""
    faults = []

    def open_page(board, path="/", **options):
        context = browser.new_context(base_url=board.url, **options)
        world.cleanup.callback(context.close)
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(board.url) or faults.append(sent.url))
        page.goto(board.signing_in(path))
        return page

    yield open_page
    assert faults == []


@pytest.fixture
def offer():
    """Puts a new issue in review, with a change of `files` on its branch. Returns the commit."""

    def land(clone, name, files, *, push=True, note=None):
        clone.add(name)
        clone.git("switch", "-qc", f"bd/bd-{name}")
        clone.api.claim(f"bd-{name}", branch=f"bd/bd-{name}")
        commit = clone.commit(f"Do {name}\n\nRefs: bd-{name}", files)
        clone.api.checkpoint(f"bd-{name}")
        clone.api.land(f"bd-{name}", note=note)
        clone.git("switch", "-q", "main")
        if push:
            clone.git("push", "-q", "origin", f"bd/bd-{name}")
        return commit

    return land
