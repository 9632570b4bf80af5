"""`--merge --into`: chains advance on a side branch, and close when that is merged."""

import pytest

from support.pools import files_on_main, outcomes, push
from support.world import git, ids

slow = pytest.mark.slow
INTO = ("--merge", "--into", "night")


def files_on_night(world):
    return git(world.remote, "ls-tree", "--name-only", "night").split()


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("how", ["squash", "merge", "rebase"])
def test_a_chain_advances_and_closes_when_the_branch_reaches_main(pools, ana, bob, world, how):
    ana.add("a", scope=["src/**"])
    ana.add("epic", issue_type="epic", blocked_by=["bd-a"])
    ana.add("b", parent="epic", scope=["src/**"])
    ana.add("c", blocked_by=["bd-b"])
    ana.add("free")
    agent = "case $name in b) test -e a;; c) test -e b;; esac && commit"

    reports = pools.run(ana, agent, *INTO, "--jobs", 2)

    names = ["a", "b", "c", "free"]
    assert outcomes(reports) == dict.fromkeys(names, "merged")
    assert (files_on_night(world), files_on_main(world)) == (names, [])
    bob.api.sync()
    assert "Merged into night" in bob.bd("review").out
    assert [it["path"] for it in bob.json("review", "c")["files"]] == ["c"]
    assert "merged into night already" in bob.bd("review", "c", "--accept", code=1).err
    assert "Merge its side branch" in bob.bd("close", "a", code=1).err

    push(bob, "Other work", {"other": "x\n"})
    if how == "rebase":
        bob.git("cherry-pick", "main..origin/night")
    else:
        bob.git(
            "merge", "-q", *(["--squash"] if how == "squash" else ["--no-edit"]), "origin/night"
        )
        bob.commit("The night")
    bob.git("push", "-q")
    bob.api.sync()
    assert ids(bob.api.list()) == ["epic"]


@slow
def test_the_branch_takes_in_what_main_has_gained(pools, ana, bob, world):
    ana.add("a")
    pools.run(ana, "commit", *INTO)
    ana.add("first", assignee="bob")
    ana.add("b", blocked_by=["bd-first"])
    ana.api.sync()
    push(bob, "First\n\nCloses: bd-first", {"first": "x\n"})
    pools.run(ana, "test -e first -a -e a && commit", *INTO)
    assert files_on_night(world) == ["a", "b", "first"]


@slow
def test_an_issue_does_not_start_without_its_blockers_code(pools, ana, bob, world):
    ana.add("a")
    pools.run(ana, "commit", *INTO)
    ana.add("first", assignee="bob")
    ana.add("b", blocked_by=["bd-first"])
    ana.add("c")
    ana.api.sync()
    push(bob, "First\n\nCloses: bd-first", {"a": "a conflict\n"})
    reports = pools.run(ana, "commit", *INTO)
    assert "origin/main conflicts with origin/night in a" in reports[0]["message"]
    assert outcomes(reports) == {"b": "released", "c": "merged"}

    ana.add("d", blocked_by=["bd-a"])
    git(world.remote, "branch", "-D", "night")
    assert outcomes(pools.run(ana, "commit", *INTO)) == {"b": "merged"}


@slow
def test_a_change_that_is_sent_back_from_the_branch_returns_to_its_reviewer(pools, ana, world):
    ana.add("a")
    pools.run(ana, "commit", *INTO)
    assert "is still on night" in ana.bd("reject", "a", "--reason", "More").err
    assert outcomes(pools.run(ana, "commit more", *INTO)) == {"a": "landed"}
    assert [it["path"] for it in ana.json("review", "a")["files"]] == ["more"]

    assert "An earlier part" in ana.bd("review", "a", "--accept", "--merge", code=1).out
    ana.git("merge", "-q", "--squash", "origin/night")
    ana.commit("The night")
    ana.git("push", "-q")
    ana.bd("review", "a", "--accept", "--merge")
    assert files_on_main(world) == ["a", "more"]


@slow
def test_it_tells_of_a_removed_commit_and_of_a_deleted_branch(pools, ana, world):
    secret = push(ana, "A secret", {"secret": "x\n"})
    ana.add("a")
    pools.run(ana, "commit", *INTO)
    ana.git("push", "-qf", "origin", "main~:main")
    ana.add("b")
    assert f"has commit {secret[:10]}" in pools.run(ana, "commit", *INTO)[0]["message"]
    git(world.remote, "branch", "-D", "night")
    assert "no longer has this change" in ana.bd("review", "a").err


@slow
def test_it_needs_no_remote(pools, solo):
    solo.add("a")
    solo.add("b", blocked_by=["bd-a"])
    pools.run(solo, "commit", *INTO)
    solo.git("merge", "-q", "night")
    solo.api.sync()
    assert solo.api.list() == []


@pytest.mark.parametrize("name", ["main", "ledger", "bd/x", "a b", "", "--force"])
def test_only_a_side_branch_will_do(ana, name):
    ana.add("a")
    refused = ana.bd("work", "--merge", f"--into={name}", "--", "true", code=1)
    assert "cannot be a side branch" in refused.err
