"""Full disks, shared repositories, old libraries, and a checkout that git has a hand in."""

import errno
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from bd.formats import layout, stored_form
from bd.store.index import database
from bd.store.index.database import Index
from bd.store.local.state import StateFolder

from support.world import ids


def test_tracked_files_are_never_overwritten(solo):
    solo.add("x")
    solo.git("add", "-f", ".ledger")
    solo.commit("Track the ledger")
    assert "Git tracks files" in solo.bd("update", "x", "--title", "New").err
    assert solo.git("status", "--short") == ""


def test_a_stash_of_everything_can_be_popped_after_a_command(solo):
    solo.add("x")
    solo.git("stash", "-qa")
    assert "git stash pop" in solo.bd("update", "x", "--title", "New").err
    solo.git("stash", "pop", "-q")
    assert "title: New" in solo.file("x").read_text()


def test_an_oversized_file_is_named_and_not_checked_out(world, ana):
    hand, path = world.clone("hand", "--branch", "ledger"), layout.issue_path("bd-big")
    hand.commit("Big", {path: "#" * (9 << 20)})
    hand.git("push", "-q")
    assert "8 MiB" in ana.bd("sync").err
    assert not (ana.path / path).exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_a_shared_repository_stays_writable_by_its_group(world, ana):
    clone = world.clone("team", "--config", "core.sharedRepository=group")
    for command in ("create X --id bd-x", "claim x", "show x", "sync"):
        clone.run(*command.split(), umask=0o077)
    folders = [clone.path / name for name in (".git/bd", ".git/bd-worker", ".ledger")]
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    assert [path for path in paths if path.stat().st_mode & 0o060 != 0o060] == []


@pytest.mark.parametrize("has_index", [True, False])
def test_reads_need_no_free_space(solo, has_index):
    resource = pytest.importorskip("resource")
    solo.add("x")
    index = solo.api.where()["database_path"]
    solo.api.disconnect()
    if not has_index:
        os.unlink(index)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    for command in ("list", "show x", "search x", "status"):
        options = {"preexec_fn": fill_the_disk, "env": {"PYTHONDONTWRITEBYTECODE": "1"}}
        assert solo.run(*command.split(), **options).out


def test_a_file_system_without_shared_memory_gets_an_index_without_wal(world, monkeypatch):
    connect = sqlite3.connect

    def without_shared_memory(path, **options):
        if path.startswith("/"):
            path, options = f"file:{path}?vfs=unix-dotfile", {**options, "uri": True}
        return connect(path, **options)

    clone = world.repository("nfs")
    clone.bd("init")
    monkeypatch.setattr(sqlite3, "connect", without_shared_memory)
    clone.bd("create", "X")
    assert len(clone.json("list")) == 1
    assert clone.json("doctor")["ok"]
    assert Path(clone.json("where")["database_path"]).read_bytes()[18] == 1  # 2 means WAL


def test_an_old_sqlite_is_named(solo, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 30, 1))
    assert "SQLite 3.34" in solo.bd("list", code=1).err


def test_an_index_that_cannot_be_removed_is_emptied_in_place(solo, monkeypatch):
    """As on Windows, while another Tracker has it open."""
    solo.add("x")

    def refuse(path):
        raise PermissionError(32, "The file is being used by another process")

    with monkeypatch.context() as patch:
        patch.setattr(database.os, "unlink", refuse)
        Index.create(solo.api.where()["database_path"], None, with_wal=True).close()
    assert ids(solo.api.list()) == ["x"]


def test_a_sandbox_that_refuses_writes_is_told_the_way_out(solo, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(StateFolder, "open", refuse)
    assert "MCP server" in solo.bd("create", "X", code=1).err


def test_a_walk_through_history_parses_each_comment_once(solo, monkeypatch):
    solo.add("x", description="It is hunter22")
    start = solo.api.changes().cursor
    for number in range(30):
        solo.api.comment("x", f"Comment {number}\n\n  - with a list")
    parsed, load = [], stored_form.load
    monkeypatch.setattr(stored_form, "load", lambda text: (parsed.append(text), load(text))[1])
    for steps in (solo.api.history("x"), solo.api.changes(start)):
        assert steps[-1]["revision"] == solo.api.get("x")["revision"]
    solo.api.redact("hunter22")
    assert "".join(parsed).count("with a list") == 3 * 30


def test_ctrl_c_prints_no_traceback_at_any_step(ana):
    ana.add("x")
    ana.api.sync()
    interrupt = (
        "import os, signal, sys\n"
        "left = int(sys.argv.pop(1))\n"
        "def count(event, _):\n"
        "    global left\n"
        "    left -= event in ('import', 'subprocess.Popen', 'fcntl.flock')\n"
        "    if left == 0:\n"
        "        left -= 1\n"
        "        os.kill(os.getpid(), signal.SIGINT)\n"
        "from bd.__main__ import run\n"
        "sys.addaudithook(count)\n"
        "run()"
    )
    codes = set()
    for step in range(1, 1000, 45):
        command = [sys.executable, "-c", interrupt, str(step), "claim", "x", "--worker", "w"]
        done = subprocess.run(command, cwd=ana.path, capture_output=True)
        assert b"Traceback" not in done.stderr
        codes.add(done.returncode)
        if done.returncode == 0:
            break
    assert codes == {0, 130}
