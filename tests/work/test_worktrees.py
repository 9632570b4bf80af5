"""bd destroys no agent's work, and mends what a killed run has left of a worktree."""

import os

import psutil
import pytest

from support.pools import causes, files_on_main, on_main, push, worktrees
from support.world import finish, git

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_attempt")]


def test_a_rebase_that_the_agent_left_half_done_is_there_for_the_next_attempt(
    pools, ana, bob, world
):
    ana.add("a")
    agent = "commit shared; pause; git pull -q --rebase origin main; echo both > shared"
    with pools.paused(ana, agent, "--merge", code=1):
        push(bob, "Meanwhile", {"shared": "bob\n"})
    assert causes(ana) == {"a": "The job left its worktree off the branch bd/bd-a"}

    ana.api.answer("a", "Go on")
    agent = "grep -q 'unfinished work' && git add . && GIT_EDITOR=true git rebase --continue"
    pools.run(ana, agent, "--merge")
    assert git(world.remote, "show", "main:shared") == "both"


def test_a_closed_issue_loses_its_worktree_only_if_that_is_clean_and_keeps_its_branch(pools, ana):
    ana.add("clean", "dirty")
    pools.run(ana, "commit; [ $name = clean ] || touch draft; exit 1", "--jobs", 2, code=1)
    ana.api.close("clean", "dirty", reason="Unwanted", force=True)
    pools.run(ana, "true", code=4)
    [tree] = worktrees(ana)
    assert (tree / "draft").exists()
    assert ana.git("show", "bd/bd-clean:clean") == "clean"


def test_what_is_added_to_a_worktree_during_the_check_outlives_the_merge(pools, ana, world):
    ana.add("a")
    with pools.paused(ana, "commit", "--merge", "--check", pools.script("check", "pause")):
        [tree] = [it for it in worktrees(ana) if it.name == "bd-a"]
        git(tree, "commit", "-q", "--allow-empty", "-m", "An afterthought")
    assert on_main(world) == ["Do a"]
    assert ana.git("log", "-1", "--format=%s", "bd/bd-a") == "An afterthought"


def test_the_locks_of_a_killed_git_do_not_fail_the_next_attempt(pools, ana, world):
    ana.add("a")
    agent = """commit; for file in index HEAD refs/heads/bd/bd-a; do
        touch "$(git rev-parse --git-path $file).lock"; done; exit 1"""
    pools.run(ana, agent, "--merge", code=1)
    assert len(list(ana.path.glob(".git/[rw]*/**/*.lock"))) == 3
    ana.api.answer("a", "Go on")
    pools.run(ana, "commit more", "--merge")
    assert files_on_main(world) == ["a", "more"]


def test_a_checkout_that_a_kill_cut_short_is_made_again(pools, ana, bob, world):
    ana.add("a")
    push(bob, "Add files", {".gitattributes": "large filter=slow", "large": "1", "more": "2"})
    ana.git("config", "filter.slow.smudge", pools.script("filter", "pause; cat"))
    pools.agent("commit")
    pool = pools.start(ana, "--merge")
    pools.wait_for("paused")
    children = psutil.Process(pool.pid).children(recursive=True)
    for process in [pool, *children]:
        process.kill()
    finish(pool)
    pools.run(ana, "commit", "--merge")
    assert files_on_main(world) == [".gitattributes", "a", "large", "more"]


def test_work_goes_on_in_its_worktree_after_the_machine_is_renamed(pools, ana, world, monkeypatch):
    ana.add("a")
    pools.run(ana, "touch draft; exit 1", "--merge", code=1)
    ana.api.answer("a", "Go on")
    system, _, *rest = os.uname()
    monkeypatch.setattr(os, "uname", lambda: os.uname_result((system, "renamed", *rest)))
    pools.run(ana, "commit", "--merge")
    assert (files_on_main(world), worktrees(ana)) == (["a", "draft"], [])
