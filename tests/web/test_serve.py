"""The command itself."""

import json
import os
import signal
import socket
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from bd.cli.commands.reports import board as command
from bd.web import server

from support.world import PATIENCE, Heard, finish, git, ids, until


@contextmanager
def running(clone, *arguments, **options):
    with clone.start("serve", "--port", 0, "--json", *arguments, **options) as process:
        try:
            yield process, urlsplit(json.loads(process.stdout.readline())["url"])
        finally:
            process.kill()


def status_of(url, path):
    connection = HTTPConnection(url.netloc, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_it_serves_on_loopback_syncs_and_stops_quietly(ana, bob, world):
    ana.add("mine")
    with running(ana, "--sync-every", "0.2s") as (process, url):
        assert (url.hostname, status_of(url, "/")) == ("127.0.0.1", 403)
        assert status_of(url, f"/?{url.query}") == 303
        until(lambda: git(world.remote, "rev-parse", "ledger") == ana.tip())
        bob.add("theirs")
        bob.api.sync()
        until(lambda: "theirs" in ids(ana.api.list()))
        process.send_signal(signal.SIGINT)
        assert finish(process) == (0, "", "")


@pytest.mark.parametrize("flag", ["--read-only", "--readonly"])
def test_a_read_only_board_fetches_and_never_pushes(ana, bob, world, flag):
    bob.add("theirs")
    bob.api.sync()
    ana.add("mine")
    with running(ana, flag, "--sync-every", "0.2s"):
        until(lambda: "theirs" in ids(ana.api.list()))
        bob.add("later")
        bob.api.sync()
        until(lambda: "later" in ids(ana.api.list()))
    assert git(world.remote, "rev-parse", "ledger") == bob.tip()
    assert sorted(ids(bob.api.list())) == ["later", "theirs"]


def test_syncing_goes_on_after_any_fault(ana, serve, monkeypatch):
    site, stopped, heard = serve(ana).site, threading.Event(), Heard()
    faults = [OSError("Too many open files")] * 2

    def sync(tracker):
        if faults:
            raise faults.pop()
        stopped.set()
        return "Synced"

    monkeypatch.setattr(site, "sync", sync)
    server._keep_syncing(site, 0, stopped, heard)
    assert heard.warnings == ["Could not sync: Too many open files"]


@pytest.mark.parametrize("flags", [[], ["--allow-remote"]])
def test_the_variable_gives_the_token(solo, flags):
    with running(solo, *flags, env={"BD_SERVE_TOKEN": "a long enough & odd token"}) as (_, url):
        assert url.query == "token=a+long+enough+%26+odd+token"
        assert (status_of(url, "/"), status_of(url, f"/?{url.query}")) == (403, 303)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_the_token_is_only_in_private_files_and_not_in_the_browsers_arguments(solo, tmp_path):
    solo.git("config", "core.sharedRepository", "all")
    state, seen = tmp_path / "state", tmp_path / "arguments"
    variables = {"XDG_STATE_HOME": str(state), "BROWSER": f"sh -c 'echo $0 > {seen}' %s"}
    with running(solo, "--open", env=variables, umask=0) as (_, url):
        until(lambda: seen.exists() and seen.read_text())
    token = url.query.removeprefix("token=")
    holders = [
        path
        for path in (*state.rglob("*"), *solo.path.rglob("*"), seen)
        if path.is_file() and token.encode() in path.read_bytes()
    ]
    page, kept = sorted(holders)
    assert seen.read_text().strip() == page.as_uri()
    assert [(it.is_relative_to(state), it.stat().st_mode & 0o777) for it in holders] == [
        (True, 0o600)
    ] * 2
    kept.chmod(0o644)  # others may have read it
    with running(solo, env=variables) as (_, later):
        assert later.query != url.query


def test_other_addresses_need_the_flag(solo, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened"))
    for host in ("0.0.0.0", "::", "", "board.example"):
        assert "--allow-remote" in solo.bd("serve", "--host", host, code=1).err


def test_each_obstacle_gets_a_remedy(solo, world, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port 0" in solo.bd("serve", "--port", busy.getsockname()[1], code=1).err
    assert "length of time" in solo.bd("serve", "--sync-every", "often", code=1).err
    assert "bd init" in world.repository("bare").bd("serve", "--port", 0, code=1).err
    monkeypatch.setenv("BD_SERVE_TOKEN", "short")
    assert "16 or more" in solo.bd("serve", "--port", 0, code=1).err
    assert "another value" in solo.bd("serve", "--port", 0, "--new-token", code=2).err
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    assert "[web]" in solo.bd("serve", code=1).err
