"""Races and passing faults are tried again, and one request never takes two issues."""

import os

import pytest

from bd.errors import RemoteError
from bd.git.network import Declined, Unconfirmed, Unreachable
from bd.git.remote import Remote
from bd.store.remote.retry import Retry, is_passing

from support import servers
from support.faults import network
from support.mcp_client import connect
from support.world import BD, PATIENCE, finish, git, ids, on_server, until


@pytest.fixture
def shared(ana):
    ana.add("x", "y")
    ana.api.sync()
    return ana


@pytest.fixture
def server(world, shared):
    server = world.cleanup.enter_context(servers.http_backend(world.remote))
    shared.git("remote", "set-url", "origin", server.url)
    shared.git("config", "http.extraHeader", f"Authorization: {servers.AUTHORIZATION}")
    return server


@pytest.mark.parametrize(
    "words",
    [
        "Gitea: Internal Server Error",
        "fatal error in commit_refs",
        "TF401028: The reference has already been updated by another client",
    ],
)
def test_a_passing_fault_is_no_refusal(world, shared, words):
    count = world.root / "count"
    on_server(
        world,
        "pre-receive",
        f"echo >> {count}; [ $(wc -l < {count}) -gt 4 ] || {{ echo '{words}'; exit 1; }}",
    )
    assert shared.json("claim", "x")[0]["claim"]["lock"] == "remote"


def test_words_that_bd_does_not_know_are_a_race_if_the_branch_moved():
    retry = Retry("origin")
    for _ in range(20):
        retry.judge(Declined("Zweig veraltet"), has_moved=True)
    with pytest.raises(RemoteError, match="refused the push: Zweig"):
        for _ in range(3):
            retry.judge(Declined("Zweig veraltet"), has_moved=False)


def test_a_refusal_that_says_to_try_again_is_no_passing_fault():
    assert is_passing(Declined("The server is busy. Try again later"))
    assert not is_passing(Unreachable("Permission denied, please try again."))
    assert not is_passing(Declined("Sign it and try again\npre-receive hook declined"))


def test_a_fault_that_does_not_pass_ends_at_the_deadline_in_the_servers_words(
    server, shared, monkeypatch
):
    # A short `bd.timeout` would also limit each request, and a slow 503 would count as silence.
    monkeypatch.setattr("bd.store.remote.retry._DEADLINE_IN_TIMEOUTS", 0.02)
    server.failures = [(503, [])] * 1000
    assert "HTTP 503" in shared.bd("claim", "x", code=5).err


@pytest.mark.parametrize("command", ["claim x", "sync", "next --wait"])
@pytest.mark.parametrize("is_carried_by_git", [False, True])
def test_a_few_503s_end_nothing(server, shared, command, is_carried_by_git):
    if is_carried_by_git:
        shared.git("config", "http.userAgent", "git/test")
    server.failures = [(503, [])] * 2
    shared.bd(*command.split())
    assert server.failures == []


def test_retry_after_is_honoured_by_the_whole_clone(server, shared):
    server.failures = [(429, ["Retry-After: 600"])]
    for command in (["claim", "x"], ["sync"]):
        assert "asks for a pause" in shared.bd(*command, code=5).err
    assert len(server.requests) == 1


def test_a_wait_outlasts_an_outage(world, shared, bob):
    shared.api.claim("x", "y")
    world.remote.rename(world.root / "away.git")
    waiter = shared.start("next", "--wait", "--worker", "w", "--quiet")
    assert b"Cannot reach" in waiter.stderr.readline()
    (world.root / "away.git").rename(world.remote)
    bob.api.sync()
    bob.api.release("y", force=True)
    assert finish(waiter).out == "bd-y\n"


def test_a_replica_that_lags_is_no_rewind(world, shared):
    replica = world.root / "replica.git"
    git(world.root, "clone", "-q", "--bare", world.remote, replica)
    shared.api.claim("x")
    shared.git("config", "remote.origin.uploadpack", f"git upload-pack {replica} #")
    result = shared.bd("sync", "--json")
    assert ("remote_was" in result.json, result.err) == (False, "")
    assert shared.bd("claim", "y").err == ""


def test_a_push_that_lands_but_is_reported_as_refused_is_a_win(shared):
    with network(lands=True, reply=Declined("pre-receive hook declined")):
        assert ids(shared.api.next()) == ids(shared.api.held()) == ["x"]


@pytest.mark.parametrize("is_the_last", [False, True])
def test_a_wait_gets_the_claim_whose_outcome_was_unknown(shared, monkeypatch, is_the_last):
    if is_the_last:
        shared.api.close("y")
    push = Remote.push

    def down_once(*_, **__):
        patch.undo()
        raise Unreachable("the network is down")

    def without_reply(*arguments):
        push(*arguments)
        patch.setattr(Remote, "fetch", down_once)
        raise Unconfirmed("the connection broke")

    with monkeypatch.context() as patch:
        patch.setattr(Remote, "push", without_reply)
        assert ids(shared.json("next", "--wait", PATIENCE)) == ids(shared.api.held()) == ["x"]


def test_an_answer_that_could_not_be_written_goes_to_the_retry(shared):
    reader, writer = os.pipe()
    os.close(reader)
    finish(shared.start("next", stdout=writer))
    os.close(writer)
    assert ids(shared.json("next")) == ids(shared.api.held()) == ["x"]
    assert ids(shared.json("next")) == ["y"]


def test_the_claim_of_a_cancelled_tool_call_goes_to_the_retry(world, shared):
    began, go = world.root / "began", world.root / "go"
    on_server(world, "pre-receive", f"touch {began}; until [ -e {go} ]; do sleep 0.02; done")
    with connect(shared, BD, "mcp") as call:
        cancelled = call.start("claim")
        until(began.exists)
        cancelled.cancel()
        call.tools()  # the server has read the cancellation by the time it answers this
        go.touch()
        assert call("claim")["id"] == "bd-x"
    assert ids(shared.api.ready()) == ["y"]


def test_a_push_is_not_refused_for_want_of_deltas(world, shared):
    shared.api.update("x", description=os.urandom(20_000).hex())
    shared.api.sync()
    git(world.remote, "config", "receive.maxInputSize", "60k")
    for number in range(6):
        shared.api.comment("x", f"Comment {number}")
    assert shared.api.sync()["pushed"] == 6
