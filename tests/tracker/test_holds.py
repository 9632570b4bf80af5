"""What holds work back reaches every clone, and one clone cannot end another's claim."""

import pytest

from support.world import git, ids, sync


def published(clone):
    return git(clone.world.remote, "rev-parse", "ledger") == clone.tip()


@pytest.mark.parametrize(
    "command",
    [
        ["update", "x", "--gate"],
        ["dep", "add", "x", "y"],
        ["defer", "x"],
        ["defer", "x", "--until", "+2d"],
        ["update", "x", "--status", "blocked"],
        ["create", "First this", "--deps", "blocks:x"],
        ["supersede", "x", "--with", "y"],
        ["duplicate", "x", "--of", "y"],
        ["config", "set", "gates.all", "true"],
    ],
)
def test_a_hold_on_a_published_issue_is_pushed_at_once(ana, bob, command):
    ana.add("x", "y")
    sync(ana, bob)
    ana.bd(*command)
    assert published(ana)
    if "gate" in " ".join(command):
        bob.bd("claim", "x")
        assert "it is gated" in bob.bd("close", "x", code=1).err
    else:
        bob.bd("claim", "x", code=1)


@pytest.mark.parametrize("blocker", ["new", "old"])
def test_reopening_a_blocker_or_its_successor_is_pushed_at_once(ana, bob, blocker):
    ana.add("x", "old", "new")
    ana.bd("duplicate", "old", "--of", "new")
    ana.bd("dep", "add", "x", blocker)
    ana.bd("close", "new")
    sync(ana, bob)
    ana.bd("reopen", "new")
    assert "bd-new" in bob.bd("claim", "x", code=1).err


def test_other_edits_and_holds_on_unpublished_issues_stay_local(ana):
    ana.add("x")
    sync(ana)
    ana.add("y")
    for command in (["dep", "add", "y", "x"], ["defer", "y"], ["update", "x", "-p", "0"]):
        ana.bd(*command)
        assert not published(ana)


@pytest.mark.parametrize("verb", [["duplicate", "old", "--of"], ["supersede", "old", "--with"]])
def test_waiting_for_a_closed_duplicate_is_waiting_for_its_successor(ana, bob, verb):
    ana.add("old", "new", "early", "late")
    sync(ana, bob)
    bob.bd("dep", "add", "early", "old")
    ana.bd(*verb, "new")
    assert "bd-new" in ana.bd("dep", "add", "late", "old").err
    sync(ana, bob, ana)
    for clone in (ana, bob):
        assert ids(clone.json("ready")) == ["new"]
    assert "bd-new" in bob.bd("claim", "early", code=1).err
    ana.bd("close", "new")
    assert sorted(ids(ana.json("ready"))) == ["early", "late"]


@pytest.mark.parametrize(
    "command", [["close", "x"], ["release", "x"], ["update", "x", "--status", "open"]]
)
def test_another_clone_with_the_holders_name_needs_force(ana, bob, command):
    ana.add("x")
    ana.bd("claim", "x")
    bob.git("config", "user.name", "ana")
    sync(bob)
    assert "another clone" in bob.bd(*command, code=None).err
    assert bob.api.get("x")["claim"]["actor"] == "ana"
    bob.bd(*command, "--force")


def test_another_worktree_of_the_holders_clone_may_close(ana):
    ana.add("x")
    ana.commit("Start")
    ana.bd("claim", "x")
    ana.worktree("second").bd("close", "x")
    assert ana.api.get("x")["status"] == "closed"
