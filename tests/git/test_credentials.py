"""Credential helpers are used as git uses them."""

import os
from pathlib import Path

import pytest

from support import servers
from support.world import git, need

HELPER = """#!/bin/sh
echo "$1" >> "$0.actions"
cat > "$0.$1"
test "$1" != get || cat "$0.answer"
"""


class Helper:
    """A credential helper that gives a set answer, and records what it is told."""

    def __init__(self, path):
        self.path = path
        path.write_text(HELPER)
        path.chmod(0o755)
        self.file("actions").touch()
        self.answer(f"username={servers.USER}", f"password={servers.PASSWORD}")

    def file(self, suffix):
        return self.path.with_suffix(f".{suffix}")

    def answer(self, *lines):
        self.file("answer").write_text("".join(f"{line}\n" for line in lines))

    @property
    def actions(self):
        return self.file("actions").read_text().split()


@pytest.fixture
def server(world, ana):
    ana.add("x")
    ana.api.sync()
    server = world.cleanup.enter_context(servers.http_backend(world.remote))
    ana.git("remote", "set-url", "origin", server.url)
    return server


@pytest.fixture
def helper(world):
    helper = Helper(world.root / "helper")
    git(world.root, "config", "--global", "credential.helper", helper.path)
    return helper


def test_no_helper_is_asked_unless_the_server_asks(world, ana, server, helper, monkeypatch):
    monkeypatch.setattr(servers, "AUTHORIZATION", None)
    ana.bd("claim", "x")
    reader = world.repository("reader")
    reader.bd("init", "--prefix", "other")
    reader.bd("peer", "add", "bd", server.url)
    reader.bd("peer", "trust", "bd")
    server.requests.clear()
    reader.bd("sync")
    assert len(server.requests) == 1
    assert helper.actions == []


def test_what_worked_is_stored_and_a_claim_takes_three_requests(ana, server, helper):
    ana.bd("claim", "x")
    assert [method for _, method, _ in server.requests] == ["GET", "GET", "POST"]
    assert helper.actions == ["get", "store"]
    assert f"password={servers.PASSWORD}\n" in helper.file("store").read_text()


@pytest.mark.parametrize("command", [["sync"], ["claim", "x"]])
def test_what_was_refused_is_erased_and_not_asked_for_again(ana, server, helper, command):
    helper.answer(f"username={servers.USER}", "password=wrong")
    said = ana.bd(*command, code=5).err
    assert "Authentication failed" in said and "wrong" not in said
    assert helper.actions == ["get", "erase"]


def test_an_account_without_the_right_is_neither_stored_nor_erased(ana, server, helper):
    server.failures += [(403, []), (401, ["WWW-Authenticate: Basic"])]
    assert "HTTP 403" in ana.bd("claim", "x", code=5).err
    assert helper.actions == ["get"]


def test_a_long_lived_process_takes_up_a_renewed_password(ana, server, helper, monkeypatch):
    ana.api.claim("x")
    helper.answer("username=a", "password=b ")
    monkeypatch.setattr(servers, "AUTHORIZATION", "Basic YTpiIA==")
    ana.api.sync()
    assert helper.actions == ["get", "store", "get", "store"]


def test_a_helper_hears_the_challenge_and_may_give_a_token(ana, server, helper, monkeypatch):
    folder = os.environ.get("BD_TEST_GIT", Path(__file__).parents[2] / ".tools/git/bin")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    need(not git(ana.path, "credential", "capability", check=False).returncode, "A current git")
    monkeypatch.setattr(servers, "AUTHORIZATION", "Bearer token")
    helper.answer("capability[]=authtype", "authtype=Bearer", "credential=token")
    ana.bd("claim", "x")
    assert helper.actions == ["get", "store"]
    heard = helper.file("get").read_text().splitlines()
    assert {"capability[]=authtype", 'wwwauth[]=Basic realm="git"'} <= set(heard)
    assert "credential=token\n" in helper.file("store").read_text()


def test_a_scheme_of_several_steps_is_left_to_git_before_anyone_is_asked(ana, server, helper):
    server.failures.append((401, ["WWW-Authenticate: NTLM"]))
    ana.bd("claim", "x")
    assert helper.actions.count("get") == 1
    assert len({port for port, _, _ in server.requests}) > 1  # git made a connection of its own
