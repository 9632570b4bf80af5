"""Speed is guarded by counting work, never by timing it."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from bd.formats.layout import issue_path
from bd.store.index.view import View

COUNTER = Path(__file__).parent / "support" / "counting.py"
HEAVY = {"dulwich", "ruamel", "networkx", "rich"}


class Cost(NamedTuple):
    processes: list
    files_parsed: int
    modules: set

    @property
    def own_modules(self):
        """Without the folders, whose `__init__.py` holds no code."""
        folders = {name.rpartition(".")[0] for name in self.modules}
        return [name for name in self.modules - folders if name.startswith("bd.")]


def cost(clone, command):
    words = [sys.executable, COUNTER, *command.split()]
    done = subprocess.run(words, cwd=clone.path, capture_output=True, text=True, check=True)
    status, processes, parsed, modules = json.loads(done.stdout.splitlines()[-1])
    assert (status, done.stderr) == (0, "")
    return Cost(processes, parsed, set(modules))


@pytest.fixture
def busy(ana):
    """A shared ledger with 600 issues, a linked commit, and packed refs."""
    ana.load({"id": f"bd-n{n}", "status": "closed" if n % 3 else "open"} for n in range(600))
    ana.commit("Begin (bd-n0)")
    ana.api.sync()
    ana.git("fetch", "-q")
    ana.git("gc", "-q")
    (ana.path / "message").write_text("Go on\n\nRefs: bd-n0\n")
    return ana


def test_a_warm_read_loads_little_parses_nothing_and_only_finds_the_repository(busy):
    for command in (
        *("ready --limit 20", "list", "show n0", "search n30 --json"),
        *("hooks run commit-msg message", "hooks run pre-commit"),
    ):
        busy.bd(*command.split())
        spent = cost(busy, command)
        assert not spent.modules & {*HEAVY, "logging", "dataclasses"}, command
        assert len(spent.own_modules) <= 74, command
        assert spent.files_parsed == 0, command
        assert len(spent.processes) <= (3 if "pre-commit" in command else 2), spent.processes


def test_a_write_parses_nothing_and_leaves_the_next_read_warm(busy):
    for command in ("create New --id bd-new", "update n0 -p 0", "dep add new n0", "close n6"):
        spent = cost(busy, command)
        assert spent.modules & HEAVY == {"dulwich"}, command
        assert not spent.modules & {"dulwich.pack", "logging", "bd.tracker.api"}, command
        assert len(spent.own_modules) <= 109, command
        # Two find the repository, one reads the trees, and one moves the branch. A new blocker
        # takes another, which asks whether its issue is published.
        assert (len(spent.processes), spent.files_parsed) == (4 + ("dep" in command), 0), (
            spent.processes
        )
    assert not cost(busy, "ready").modules & HEAVY


def test_a_claim_is_one_push_and_no_fetch(busy):
    assert [it for it in cost(busy, "next").processes if "-pack" in it] == [
        f"git receive-pack {busy.world.remote}"
    ]


def test_a_sync_parses_only_what_came_in(busy, bob):
    bob.api.sync()
    for number in range(3):
        bob.api.comment(f"n{number}", "Seen")
    bob.api.sync()
    spent = cost(busy, "sync")
    assert (spent.files_parsed, spent.modules & HEAVY) == (3, {"dulwich"})
    assert not cost(busy, "ready").modules & HEAVY


def test_a_sync_looks_at_each_file_once_and_a_lone_write_at_none(busy, monkeypatch):
    busy.api.comment("n0", "To be pushed")
    looked, lstat = Counter(), os.lstat
    monkeypatch.setattr(os, "lstat", lambda it, **at: looked.update([it]) or lstat(it, **at))
    busy.api.create("New")
    assert not looked[issue_path("bd-n3")]
    busy.api.sync()
    assert looked[issue_path("bd-n3")] == 1


def test_a_workers_claims_are_found_without_reading_those_of_others(solo, monkeypatch):
    solo.load({"id": f"bd-n{n}"} for n in range(20))
    [own, *_] = solo.api.hand_out([f"w{n}" for n in range(20)])
    read, find = [], View.find
    monkeypatch.setattr(View, "find", lambda view, key: read.append(key) or find(view, key))
    assert [it["id"] for it in solo.api.as_worker("w0").held()] == [own["id"]]
    assert set(read) == {own["id"]}


def test_a_new_edge_is_checked_without_reading_what_the_issue_already_waits_for(solo, monkeypatch):
    edges = [[], *([{"depends_on_id": f"bd-n{n}", "type": "blocks"}] for n in range(200))]
    solo.load({"id": f"bd-n{n}", "dependencies": it} for n, it in enumerate(edges))
    read, outgoing = [], View.outgoing
    monkeypatch.setattr(View, "outgoing", lambda view, key: read.append(key) or outgoing(view, key))
    solo.api.add_dependency("bd-n200", "bd-n1")
    assert set(read) == {"bd-n1", "bd-n0"}
