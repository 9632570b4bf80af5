"""After the remote's history is changed by hand, a person chooses what becomes of the old one."""

import json
from itertools import islice
from unittest import mock

import pytest

from bd.store.branch import Branch

from support.world import finish, git, ids, stored_text, sync

PASSWORD = "madeup81723"
SCRUB = f"grep -rl {PASSWORD} . | xargs -r sed -i s/{PASSWORD}/GONE/"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("bd.store.remote.exchange._REPLICA_LAG_SECONDS", 0)


@pytest.fixture
def hand(world, ana, bob):
    """A checkout of the ledger, whose last commit has brought a password."""
    ana.add("x", "y", "z")
    ana.api.comment("x", f"The word is {PASSWORD}")
    sync(ana, bob)
    return world.clone("hand", "--branch", "ledger")


def squash(hand):
    for file in hand.path.glob(".ledger/issues/*/*.yaml"):
        file.write_text(file.read_text().replace(PASSWORD, "GONE"))
    hand.git("checkout", "-q", "--orphan", "afresh")
    hand.git("add", "-Af")
    hand.commit("Start afresh")
    hand.git("push", "-qf", "origin", "HEAD:ledger")


def rewind(hand):
    hand.git("push", "-qf", "origin", "HEAD~:ledger")


def rewind_and_go_on(hand):
    hand.git("reset", "-q", "--hard", "HEAD~")
    hand.commit("Later", {"notes.txt": "Later"})
    hand.git("push", "-qf")


def filter_without_trailers(hand):
    filters = ("--tree-filter", SCRUB, "--msg-filter", "head -1")
    hand.git("filter-branch", *filters, env={"FILTER_BRANCH_SQUELCH_WARNING": "1"})
    hand.git("push", "-qf")


def amend_and_drop_the_last(hand):
    hand.git("reset", "-q", "--hard", "HEAD~")
    hand.git("commit", "-q", "--amend", "--no-edit", "--date=2020-01-01")
    hand.git("push", "-qf")


def delete(hand):
    hand.git("push", "-q", "origin", ":ledger")


REWRITES = [squash, rewind, rewind_and_go_on, filter_without_trailers, amend_and_drop_the_last]


def is_published(world):
    return PASSWORD in git(world.remote, "log", "-p", "-m", "--all")


def is_on_disk(clone):
    clone.api.disconnect()
    return PASSWORD.encode() in stored_text(clone.path)


def left_out(clone, issue):
    return json.loads((clone.path / f".git/bd/left-out/{issue}.json").read_text())["changes"]


def texts(clone, issue):
    return [comment["text"] for comment in clone.api.comments(issue)]


@pytest.mark.parametrize("rewrite", [*REWRITES, delete])
@pytest.mark.slow_after(2)
def test_nothing_is_pushed_or_lost_until_a_person_restores_it(world, hand, ana, bob, rewrite):
    bob.api.comment("y", "Unpushed")
    rewrite(hand)
    refs = git(world.remote, "for-each-ref")
    for said in (
        bob.bd("claim", "y", code=5).err,
        bob.bd("sync", code=5).err,
        bob.bd("sync", "--rebuild", code=5).err,
        bob.bd("escalate", "z", "--reason", "Kept here?").err,
        bob.bd("doctor", code=1).out,
    ):
        assert ("--restore-remote" in said, "--take-remote" in said) == (True, True)
    assert git(world.remote, "for-each-ref") == refs
    assert "remote_was" in bob.json("sync", "--restore-remote")
    ana.bd("claim", "y")
    assert (is_published(world), texts(ana, "y")) == (True, ["Unpushed"])


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.slow_after(2)
def test_taking_the_new_history_keeps_only_what_was_never_published(world, hand, ana, bob, rewrite):
    bob.api.comment("x", "Unpushed")
    ana.api.update("y", priority=0)
    ana.api.sync()
    bob.api.sync(push=False)  # so that bob has a merge
    bob.add("new", blocked_by=["x"])
    bob.git("fetch", "-q")
    cursor = bob.api.changes().cursor
    rewrite(hand)
    bob.bd("sync", "--take-remote")
    ana.bd("sync", "--take-remote")
    assert [is_published(world), is_on_disk(ana), is_on_disk(bob)] == [False] * 3
    assert (texts(ana, "x")[-1], ids(ana.api.blocked())) == ("Unpushed", ["new"])
    assert (ana.api.get("y")["priority"], ana.api.conflicts()) == (2, [])
    assert "bd-new" in [change.get("id") for change in bob.api.changes(cursor)]
    assert bob.json("doctor")["ok"]


def test_an_unpushed_change_loses_what_the_squash_replaced(world, hand, bob):
    bob.api.comment("y", f"Is {PASSWORD} valid?")
    squash(hand)
    bob.bd("sync", "--take-remote")
    assert (is_published(world), texts(bob, "y")) == (False, ["Is GONE valid?"])


def test_a_change_to_a_dropped_issue_is_saved_and_does_not_bring_it_back(world, hand, ana):
    ana.add("leak", description=PASSWORD)
    ana.api.sync()
    ana.api.comment("leak", "Unpushed")
    rewind(hand)
    assert "left-out" in ana.bd("sync", "--take-remote").err
    [change] = left_out(ana, "bd-leak")
    assert [comment["text"] for comment in change["comments"]] == ["Unpushed"]
    assert (is_published(world), is_on_disk(ana)) == (False, False)


def test_an_id_that_the_new_history_has_taken_is_given_up(hand, ana, bob):
    bob.api.create("Bob's", issue_id="bd-same")
    bob.api.comment("same", "On bob's")
    bob.add("waiter", blocked_by=["same"])
    squash(hand)
    ana.api.create("Ana's", issue_id="bd-same")
    ana.api.sync(take_remote=True)
    new_id = bob.api.sync(take_remote=True)["renamed"]["bd-same"]
    assert [it["title"] for it in bob.api.show("same", new_id)] == ["Ana's", "Bob's"]
    assert (texts(bob, "same"), texts(bob, new_id)) == ([], ["On bob's"])
    assert [it["id"] for it in bob.api.dependencies("waiter")] == [new_id]


@pytest.mark.parametrize("rewrite", [squash, rewind])
def test_neither_a_bundle_nor_git_brings_back_what_was_dropped(world, hand, ana, bob, rewrite):
    bob.api.comment("y", "Carried")
    bob.bd("sync", "--to-bundle", world.root / "part")
    bob.git("bundle", "create", "-q", world.root / "whole", "ledger")
    rewrite(hand)
    ana.bd("sync", "--from-bundle", world.root / "part", code=5)
    ana.bd("sync", "--take-remote")
    ana.bd("sync", "--from-bundle", world.root / "part", code=1)
    ana.bd("sync", "--from-bundle", world.root / "whole")
    ana.git("fetch", "-q", bob.path, "+ledger:ledger")
    ana.bd("sync")
    assert (is_published(world), texts(ana, "y")) == (False, ["Carried"])


def test_a_clone_whose_branch_git_has_already_moved_can_take_it(world, hand, bob):
    bob.api.comment("y", "Unpushed")
    squash(hand)
    bob.git("fetch", "-q", "origin", "+ledger:ledger")
    bob.bd("sync", code=5)
    bob.bd("sync", "--take-remote")
    assert (is_published(world), texts(bob, "y")) == (False, ["Unpushed"])


@pytest.mark.parametrize("options", [(), ("--bare",), ("--mirror",)])
def test_a_branch_that_git_made_counts_as_published(world, hand, options):
    cat = world.clone("cat", *options)
    if not options:
        cat.git("branch", "ledger", "origin/ledger")
    squash(hand)
    if not options:
        cat.git("fetch", "-q")
    cat.bd("comment", "y", "Unpushed")
    cat.bd("claim", "y", code=5)
    cat.bd("sync", "--take-remote")
    assert (is_published(world), texts(cat, "y")) == (False, ["Unpushed"])


@pytest.mark.parametrize("rewrite", [squash, rewind])
@pytest.mark.parametrize("step", ["move", "note_tip"])
@pytest.mark.slow_after(1)
def test_a_kill_while_taking_it_loses_nothing_and_restores_nothing(world, hand, bob, rewrite, step):
    bob.api.comment("y", "Unpushed")
    rewrite(hand)
    dying = mock.patch.object(Branch, step, side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt), dying:
        bob.api.sync(take_remote=True)
    bob.bd("sync", code=5 if step == "move" else 0)
    bob.bd("sync", "--take-remote")
    assert (is_published(world), is_on_disk(bob), texts(bob, "y")) == (False, False, ["Unpushed"])


def test_the_other_push_urls_get_the_history_that_was_taken(world, hand, bob):
    git(world.root, "clone", "-q", "--bare", world.remote, "mirror.git")
    bob.git("remote", "set-url", "--add", "origin", world.root / "mirror.git")
    rewind(hand)
    bob.bd("sync", code=5)
    bob.bd("sync", "--take-remote")
    assert git(world.root / "mirror.git", "rev-parse", "ledger") == bob.tip()


def test_a_remote_that_gets_its_commits_back_needs_no_choice(hand, bob):
    rewind(hand)
    bob.bd("claim", "y", code=5)
    hand.git("push", "-q")
    assert bob.bd("claim", "y").err == ""


@pytest.mark.parametrize("field", ["title", "description"])
def test_an_unpushed_change_does_not_quote_a_text_that_was_taken_back(world, hand, ana, field):
    ana.api.update("y", title="Log in", description="Log in")
    ana.api.sync()
    ana.api.update("y", **{field: "Log in with opensesame"})
    ana.api.sync()
    ana.api.comment("y", "Unpushed")
    ana.api.update("y", priority=0, **{field: "Log in with opensesame, twice"})
    hand.git("pull", "-q")
    rewind(hand)
    assert "left-out" in ana.bd("sync", "--take-remote").err
    assert "opensesame" not in git(world.remote, "log", "-p", "-m", "--all")
    issue = ana.api.get("y")
    assert (issue[field], issue["priority"], texts(ana, "y")) == ("Log in", 0, ["Unpushed"])
    assert left_out(ana, "bd-y") == [{field: "Log in with opensesame, twice"}]


def test_no_commit_message_names_what_was_dropped(world, hand, ana):
    ana.api.create("Log in with opensesame", issue_id="bd-leak")
    ana.api.remember("It lets you in", key="opensesame")
    ana.api.sync()
    ana.api.comment("leak", "Unpushed")
    ana.api.forget("opensesame")
    hand.git("push", "-qf")
    ana.bd("sync", "--take-remote")
    assert "opensesame" not in git(world.remote, "log", "-p", "-m", "--all")


def redaction(hand):
    hand.git("checkout", "-q", "--detach")
    hand.bd("redact", "--force", stdin=PASSWORD.encode())


def filter_with_trailers(hand):
    hand.git("filter-branch", "--tree-filter", SCRUB, env={"FILTER_BRANCH_SQUELCH_WARNING": "1"})
    hand.git("push", "-qf")


@pytest.mark.parametrize("rewrite", [squash, redaction, filter_with_trailers, None])
@pytest.mark.slow_after(2)
def test_a_replica_that_lags_behind_a_rewrite_or_the_first_push_is_no_rewrite(
    world, hand, bob, rewrite
):
    replica = world.root / "replica.git"
    git(world.root, "clone", "-q", "--bare", world.remote, replica)
    if rewrite:
        rewrite(hand)
        bob.bd("sync", "--take-remote")
    else:
        git(replica, "update-ref", "-d", "refs/heads/ledger")
    tip = bob.tip()
    bob.git("config", "remote.origin.uploadpack", f"git upload-pack {replica} #")
    bob.bd("sync", "--no-push")
    bob.bd("sync", "--take-remote")
    assert bob.tip() == tip
    assert bob.bd("claim", "y").err == ""
    assert is_published(world) == (rewrite is None)


@pytest.mark.parametrize("rewrite", [redaction, filter_with_trailers])
def test_an_old_history_that_is_forced_back_is_not_followed(world, hand, ana, bob, rewrite):
    rewrite(hand)
    bob.bd("sync")
    ana.git("push", "-qf", "origin", "ledger")
    assert "--restore-remote" in bob.bd("sync", code=5).err
    assert not any(PASSWORD in text for text in texts(bob, "x"))


def test_a_wait_names_the_two_choices(hand, bob):
    squash(hand)
    watch = bob.start("watch")
    try:
        assert any(b"--take-remote" in line for line in islice(watch.stderr, 3))
    finally:
        watch.kill()
        finish(watch)
