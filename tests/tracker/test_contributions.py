"""Forks: which remote is the lock, and taking in a contributor's issues."""

import pytest

from support.world import git, ids, sync


@pytest.fixture
def cat(world, ana):
    """A clone of a fork."""
    ana.add("x", "gated")
    ana.api.sync()
    git(world.root, "clone", "-q", "--bare", world.remote, "fork.git")
    return world.clone("cat", url=world.root / "fork.git")


@pytest.mark.parametrize("options", [["-f"], []], ids=["fetched", "not fetched"])
def test_a_clone_of_a_fork_must_choose_the_lock_before_it_claims(world, ana, cat, options):
    cat.api.claim("gated")
    cat.git("remote", "add", *options, "upstream", world.remote)
    advice = "bd config set bd.remote upstream"
    for command in (["claim", "x"], ["next"], ["close", "gated", "--claim-next"]):
        assert advice in cat.bd(*command, code=5).err
    assert advice in cat.bd("claim", "x", "--offline", code=5).err
    assert (cat.api.held(), cat.api.get("gated")["status"]) == ([], "closed")
    assert advice in cat.bd("sync").err
    assert advice in cat.bd("doctor", code=1).out
    cat.bd(*advice.split()[1:])
    ana.api.claim("x")
    assert advice not in cat.bd("claim", "x", code=3).err


def test_only_issues_and_comments_come_in(world, ana, cat):
    cat.add("new", blocked_by=["x"])
    cat.add("mine", "clash")
    ana.add("clash")
    cat.api.claim("x", "mine", "gated")
    cat.api.submit_plan("mine", "Do it")
    cat.bd("approve", "mine", "--actor", "dan")
    cat.api.comment("x", "I see it too")
    cat.api.update("x", priority=0)
    cat.api.configure("gates.all", True)
    cat.api.sync()
    fork, tip = world.root / "fork.git", ana.tip()
    assert "I see it too" in ana.bd("sync", "--from", fork, "--dry-run").out
    assert ana.tip() == tip
    taken = ana.json("sync", "--from", fork)
    assert sorted(it["title"] for it in taken["issues"]) == ["clash", "mine", "new"]
    sync(ana)
    everything = ana.api.show(*ids(ana.api.list()))
    assert len(everything) == 6
    assert not {"claim", "approval", "assignee"} & {key for it in everything for key in it}
    assert (ana.api.setting("gates.all"), ana.api.get("x")["priority"]) == (False, 2)
    assert ana.api.get("new")["blocked_by"] == ["bd-x"]
    assert ana.git("cat-file", "-e", cat.tip(), check=False).returncode
    assert "no new issue" in ana.bd("sync", "--from", fork).out


def test_a_fork_that_cannot_be_read_is_named(world, ana):
    assert "Cannot fetch that fork" in ana.bd("sync", "--from", world.root / "none", code=5).err
