"""bd finds the remote that has the ledger, and never takes a shared ledger for a local one."""

import pytest

from support.world import git, ids


@pytest.fixture
def shared(ana):
    ana.add("x")
    ana.api.sync()
    return ana


def empty_remote(world, clone, name):
    git(world.root, "init", "-q", "--bare", f"{name}.git")
    clone.git("remote", "add", name, world.root / f"{name}.git")


def test_the_only_remote_serves_whatever_its_name(world, shared):
    bob = world.clone("bob", "--origin", "github")
    assert not bob.json("init")["created"]
    assert bob.json("claim", "x")[0]["claim"]["lock"] == "remote"
    shared.bd("claim", "x", code=3)


def test_the_remote_that_has_the_ledger_comes_before_origin(world, shared):
    bob = world.clone("bob", "--origin", "upstream")
    empty_remote(world, bob, "origin")
    assert (
        bob.json("where")["remote"] == bob.json("config", "get", "bd.remote")["value"] == "upstream"
    )


def test_between_two_remotes_with_a_ledger_bd_asks(world, shared):
    bob = world.clone("bob", "--origin", "one")
    git(world.root, "clone", "-q", "--bare", world.remote, "two.git")
    bob.git("remote", "add", "-f", "two", world.root / "two.git")
    for command in ("list", "init"):
        assert "bd config set bd.remote NAME" in bob.bd(command, code=None).err
    bob.bd("config", "set", "bd.remote", "two")
    assert ids(bob.json("list")) == ["x"]


def test_a_renamed_remote_is_followed_among_others(world, shared):
    shared.git("remote", "rename", "origin", "upstream")
    empty_remote(world, shared, "origin")
    assert shared.json("status")["sync"]["unpushed"] == 0
    shared.bd("claim", "x")
    assert "claim" in git(world.remote, "log", "-1", "--format=%s", "ledger")


def test_without_its_remote_the_ledger_is_local_only_on_request(shared):
    shared.git("remote", "remove", "origin")
    shared.bd("comment", "x", "Edits go on")
    for command in (["claim", "x"], ["sync"]):
        assert "no longer has" in shared.bd(*command, code=5).err
    shared.bd("doctor", code=1)
    shared.git("config", "bd.remote", "none")
    assert shared.json("claim", "x")[0]["claim"]["lock"] == "local"


@pytest.mark.parametrize("loss", ["refs", "bare clone", "another address"])
def test_no_claim_is_made_alone_for_want_of_a_record(world, shared, loss):
    clone = world.clone("bare", "--bare") if loss == "bare clone" else shared
    for ref in clone.git("for-each-ref", "--format=%(refname)", "refs/bd", "refs/remotes").split():
        clone.git("update-ref", "-d", ref)
    world.remote.rename(world.root / "away.git")
    if loss == "another address":
        git(world.root, "init", "-q", "--bare", world.remote)
    clone.bd("claim", "x", code=5)


def test_a_ledger_that_was_started_here_and_never_shared_needs_no_remote(world, solo):
    solo.git("remote", "add", "origin", world.root / "nowhere.git")
    solo.add("x")
    assert solo.json("claim", "x")[0]["claim"]["lock"] == "local"


def test_an_open_tracker_follows_its_remote_to_a_new_address(world, ana):
    ana.add("x")
    ana.api.sync()
    git(world.root, "clone", "-q", "--bare", world.remote, "moved.git")
    ana.git("remote", "set-url", "origin", world.root / "moved.git")
    ana.api.claim("x")
    assert git(world.root / "moved.git", "rev-parse", "ledger") == ana.tip()


def test_other_remotes_without_a_ledger_or_out_of_reach_stop_no_claim(world, shared):
    empty_remote(world, shared, "deploy")
    shared.git("remote", "add", "gone", world.root / "gone.git")
    assert shared.bd("claim", "x").err == ""
