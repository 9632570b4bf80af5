"""beads-ui's server, unmodified, with bd as its binary. `.ci/install-beads-clients` installs it."""

import json
import os
import queue
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from support.world import BD, PATIENCE, ids, need

pytestmark = pytest.mark.slow
MODULES = Path(__file__).parents[3] / ".tools" / "beads-ui" / "node_modules"
SERVER = MODULES / "beads-ui" / "server" / "index.js"


class Page:
    """Speaks to the server as its page in a browser does."""

    def __init__(self, clone):
        need(SERVER.exists(), "beads-ui")
        self._clone = clone
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = self._node(SERVER, "--host", "127.0.0.1", "--port", port)
        assert any(f":{port}" in line for line in server.stdout)
        self._socket = self._node(
            Path(__file__).with_name("websocket.cjs"), f"ws://127.0.0.1:{port}/ws"
        )
        self._messages = queue.Queue()
        self._asked = 0
        self.lists = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, kind, /, *, ok=True, **payload):
        self._asked += 1
        request = {"id": f"request-{self._asked}", "type": kind, "payload": payload}
        print(json.dumps(request), file=self._socket.stdin, flush=True)
        while (reply := self._receive())["id"] != request["id"]:
            pass
        assert reply["ok"] == ok, reply
        return reply.get("payload") if ok else reply["error"]["message"]

    def edit(self, kind, **payload):
        [issue] = self.ask(kind, **payload)
        return issue

    def subscribe(self, kind, **parameters):
        self.ask("subscribe-list", id=kind, type=kind, **parameters)
        while kind not in self.lists:
            self._receive()
        return list(self.lists[kind].values())

    def wait_for(self, condition):
        while not condition():
            self._receive()

    def _receive(self):
        message = self._messages.get(timeout=PATIENCE)
        change = message.get("payload")
        if message["type"] == "snapshot":
            self.lists[change["id"]] = {issue["id"]: issue for issue in change["issues"]}
        elif message["type"] == "upsert":
            self.lists[change["id"]][change["issue"]["id"]] = change["issue"]
        elif message["type"] == "delete":
            del self.lists[change["id"]][change["issue_id"]]
        return message

    def _listen(self):
        for line in self._socket.stdout:
            self._messages.put(json.loads(line))

    def _node(self, *arguments):
        process = subprocess.Popen(
            [need(shutil.which("node"), "node"), *map(str, arguments)],
            cwd=self._clone.path,
            env={**os.environ, "BD_BIN": BD, "NODE_PATH": str(MODULES)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._clone.world.cleanup.enter_context(process)
        self._clone.world.cleanup.callback(process.kill)
        return process


def test_every_view(solo):
    solo.bd("setup", "beads")
    solo.add("epic", issue_type="epic")
    solo.add("done", "held", parent="epic")
    solo.add("waiting", blocked_by=["held"])
    solo.add("free")
    solo.api.close("done")
    solo.api.claim("held")
    page = Page(solo)
    assert sorted(ids(page.subscribe("all-issues"))) == ["epic", "free", "held", "waiting"]
    assert ids(page.subscribe("ready-issues")) == ["free"]
    assert ids(page.subscribe("blocked-issues")) == ["waiting"]
    assert ids(page.subscribe("in-progress-issues")) == ["held"]
    assert ids(page.subscribe("closed-issues")) == ["done"]
    [epic] = page.subscribe("epics")
    assert (epic["total_children"], epic["closed_children"]) == (2, 1)
    [detail] = page.subscribe("issue-detail", params={"id": "bd-epic"})
    assert ids(detail["dependents"]) == ["done", "held"]
    assert detail["updated_at"] > 0


def test_every_edit(solo):
    solo.bd("setup", "beads")
    solo.add("a")
    page = Page(solo)
    page.ask("create-issue", title="- a list item", type="bug", priority=1, description="-d")
    [made] = [issue for issue in solo.api.list() if issue["id"] != "bd-a"]
    assert (made["title"], made["description"], made["priority"]) == ("- a list item", "-d", 1)

    for field in ("title", "description", "notes", "design"):
        assert page.edit("edit-text", id="bd-a", field=field, value="--new")[field] == "--new"
    edited = page.edit("edit-text", id="bd-a", field="acceptance", value="Works")
    assert edited["acceptance_criteria"] == "Works"
    assert page.edit("update-priority", id="bd-a", priority=0)["priority"] == 0
    assert page.edit("update-assignee", id="bd-a", assignee="mira")["assignee"] == "mira"
    assert "assignee" not in page.edit("update-assignee", id="bd-a", assignee="")
    for status in ("in_progress", "closed", "open"):
        assert page.edit("update-status", id="bd-a", status=status)["status"] == status
    assert page.edit("label-add", id="bd-a", label="api")["labels"] == ["api"]
    assert "labels" not in page.edit("label-remove", id="bd-a", label="api")
    assert page.edit("dep-add", a="bd-a", b=made["id"])["dependencies"][0]["id"] == made["id"]
    assert "cycle" in page.ask("dep-add", a=made["id"], b="bd-a", ok=False)
    assert "dependencies" not in page.edit("dep-remove", a="bd-a", b=made["id"])
    [comment] = page.ask("add-comment", id="bd-a", text="-a is unclear")
    assert (comment["author"], comment["text"]) == ("solo", "-a is unclear")
    page.ask("delete-issue", id="bd-a")
    assert solo.api.get("a")["status"] == "deleted"


@pytest.mark.parametrize("source", ["a worktree", "a sync", "beside an old database"])
def test_a_change_from_elsewhere_reaches_the_page(ana, bob, source):
    ana.bd("setup", "beads")
    if source == "beside an old database":
        (ana.path / ".beads" / "beads.db").write_bytes(b"left by beads")
    ana.add("a")
    ana.api.sync()
    writer = bob if source == "a sync" else ana.worktree("side")
    page = Page(ana)
    assert ids(page.subscribe("all-issues")) == ["a"]

    if writer is bob:
        bob.bd("sync")
    writer.bd("update", "a", "--title", "Changed")
    if writer is bob:
        bob.bd("sync")
        ana.bd("sync")
    page.wait_for(lambda: page.lists["all-issues"]["bd-a"]["title"] == "Changed")


def test_reading_wakes_no_watcher(solo):
    solo.bd("setup", "beads")
    solo.add("a")
    signal = solo.path / ".beads" / "last-write"
    before = signal.read_bytes()
    for command in ("list", "ready", "blocked", "epic status", "show a", "comments a", "search a"):
        solo.bd(*command.split())
    assert signal.read_bytes() == before
    solo.bd("comment", "a", "Text")
    assert signal.read_bytes() != before
