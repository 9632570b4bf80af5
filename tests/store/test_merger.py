"""What plain git, bundles and repairs do to the branch loses nothing that was acknowledged."""

import os
import re

import pytest

from support.world import ids, sync


@pytest.fixture
def pair(ana, bob):
    ana.add("x")
    sync(ana, bob)
    return ana, bob


def merge_with_git(clone, *options):
    clone.git("switch", "-q", "ledger")
    clone.git("pull", "-q", "--no-rebase", *options, "origin", "ledger", check=False)
    clone.git("commit", "-qam", "Merge by hand", check=False)
    clone.git("switch", "-q", "main")


@pytest.mark.parametrize("options", [(), ("-X", "ours"), ("-X", "theirs"), ("-s", "ours")])
def test_a_merge_by_git_keeps_the_published_claim_and_all_edits(pair, options):
    ana, bob = pair
    ana.add("new")
    ana.api.update("x", title="By ana")
    bob.api.update("x", title="By bob")
    ana.api.comment("x", "From ana")
    ana.api.claim("x")
    bob.api.comment("x", "From bob")
    merge_with_git(bob, *options)
    for command in (["sync"], ["doctor", "--fix"], ["sync"]):
        bob.bd(*command)
    bob.bd("claim", "x", code=3)
    assert {it["text"] for it in bob.json("comments", "x")} == {"From ana", "From bob"}
    assert "By bob" in [it["other"] for it in bob.api.conflicts()]
    assert [it["title"] for it in bob.api.show("x", "new")] == ["By ana", "new"]
    ana.bd("close", "x")


def test_a_bundles_merge_yields_to_the_claim_once_that_is_published(world, pair):
    ana, bob = pair
    bob.api.update("x", assignee="bob")
    ana.bd("--offline", "claim", "x")
    ana.bd("sync", "--to-bundle", world.root / "b")
    bob.bd("sync", "--no-push", "--from-bundle", world.root / "b")
    ana.bd("sync")
    bob.bd("claim", "x", code=3)
    sync(bob, ana)
    assert ids(ana.api.held()) == ["x"]
    assert [it["other"]["assignee"] for it in ana.api.conflicts()] == ["bob"]


@pytest.mark.parametrize("damage", ["branch -D ledger", "branch -f ledger origin/ledger"])
def test_unpushed_changes_come_back_after_git_drops_them(pair, damage):
    _, bob = pair
    bob.git("fetch", "-q")
    bob.add("y")
    bob.git(*damage.split())
    result = bob.bd("list", "--json")
    assert (sorted(ids(result.json)), "put back" in result.err) == (["x", "y"], True)


def test_a_fetch_in_a_mirror_is_merged_with_what_it_displaced(world, ana):
    mirror = world.clone("mirror", "--mirror")
    mirror.add("mine")
    ana.add("theirs")
    ana.api.sync()
    mirror.git("fetch", "-q", "--prune")
    assert sorted(ids(mirror.json("list"))) == ["mine", "theirs"]


def test_the_hint_for_dropping_changes_on_purpose_works(pair):
    _, bob = pair
    bob.git("fetch", "-q")
    bob.add("y")
    bob.git("branch", "-f", "ledger", "origin/ledger")
    record = re.search(r"remove (\S+)", bob.bd("list").err)[1]
    bob.git("branch", "-f", "ledger", "origin/ledger")
    os.unlink(record)
    assert ids(bob.json("list")) == ["x"]


def test_changes_that_git_has_collected_are_reported_as_lost(pair):
    _, bob = pair
    bob.add("y")
    bob.git("branch", "-D", "ledger")
    bob.git("gc", "-q", "--prune=now")
    assert "not pushed are lost" in bob.bd("list").err


def test_a_repair_cannot_be_undone(world, pair):
    ana, _ = pair
    hand = world.clone("hand", "--branch", "ledger")
    path = next(hand.path.glob(".ledger/issues/*/*.yaml")).relative_to(hand.path)
    hand.commit("A typo", {path: "<<<: ["})
    hand.git("push", "-q")
    ana.bd("sync")
    ana.bd("doctor", "--fix")
    assert "could not be read" in ana.bd("undo", code=1).err
    assert ana.api.get("x")["status"] == "open"


@pytest.mark.parametrize("is_deleted_first", [True, False])
def test_a_deletion_that_meets_an_edit_is_a_conflict(pair, is_deleted_first):
    ana, bob = pair
    ana.api.delete("x")
    bob.api.update("x", priority=0)
    sync(*(pair if is_deleted_first else pair[::-1]))
    assert "deleted" in bob.bd("conflicts").out
    [back] = bob.api.resolve("x", take="other")
    assert (back["status"], back["priority"]) == ("open", 0)


def test_a_merge_by_git_keeps_a_claim_although_more_is_published_before_the_next_sync(pair):
    ana, bob = pair
    ana.api.claim("x")
    bob.api.comment("x", "From bob")
    merge_with_git(bob, "-s", "ours")
    ana.api.comment("x", "From ana")
    sync(ana, bob)
    assert ids(ana.api.held()) == ["x"]
