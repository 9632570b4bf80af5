"""The commit that is pushed has passed the check and the user's hook, in a fresh checkout."""

import pytest

from support.pools import causes, files_on_main, on_main, push, worktrees
from support.world import git

slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("one_attempt")


def test_the_check_sees_what_the_setup_makes_but_not_what_git_ignores(pools, ana, bob):
    push(bob, "Ignore", {".gitignore": "*.local"})
    ana.add("a")
    agent = "test -e tool.local && touch helper.local && commit"
    check = "test -e tool.local && { test ! -e a || test -e helper.local; }"
    pools.run(ana, agent, "--merge", "--setup", "touch tool.local", "--check", check, code=1)
    assert causes(ana) == {"a": "The check exited with status 1"}
    [tree] = worktrees(ana)
    assert (tree / "helper.local").exists()


@slow
def test_what_a_check_leaves_is_not_pushed_kept_or_seen_by_the_next(pools, ana, bob, world, home):
    push(bob, "Lock", {"lock": "clean", ".gitignore": "*.cache"})
    ana.add("a", "b")
    check = """set -e; grep -q clean lock; test ! -e report; test ! -e my.cache
        echo dirty > lock; touch report my.cache"""
    pools.run(ana, "commit", "--merge", "--check", check)
    assert files_on_main(world) == [".gitignore", "a", "b", "lock"]
    assert git(world.remote, "show", "main:lock") == "clean"
    assert (worktrees(ana), list(home.rglob("lock"))) == ([], [])


@slow
def test_files_that_the_setup_leaves_are_not_the_agents_to_commit_unless_it_changes_them(
    pools, ana, world
):
    ana.add("leaves", "edits")
    agent = "[ $name = leaves ] || echo more >> made; touch $name; git add $name; git commit -m Do"
    pools.run(ana, agent, "--merge", "--setup", "touch -t 200001010000 made", code=1)
    assert causes(ana) == {"edits": "The job did not commit made"}
    assert (files_on_main(world), [it.name for it in worktrees(ana)]) == (["leaves"], ["bd-edits"])


@slow
def test_the_very_commit_that_is_pushed_is_checked_though_the_target_moves(pools, ana, bob, world):
    ana.add("a")
    check = pools.script("check", 'git rev-parse HEAD >> "$TRACE/checked"; pause')
    with pools.paused(ana, "commit", "--merge", "--check", check):
        push(bob, "Meanwhile", {"bob": ""})
    assert on_main(world) == ["Meanwhile", "Do a"]
    assert pools.lines("checked")[1:] == [git(world.remote, "rev-parse", "main")]


@slow
@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
def test_the_hook_that_guards_the_users_push_sends_a_change_back(pools, ana, world, folder):
    ana.add("bad", "good")
    ana.git("config", "core.hooksPath", folder)
    hook = """read _ new ref _; [ $ref = refs/heads/main ] || exit 0
        echo $new >> "$TRACE/seen"; [ ! -e bad ] || { echo hunter2; exit 1; }"""
    pools.script(ana.path / folder / "pre-push", hook)
    pools.run(ana, "commit", "--merge", code=1)
    assert causes(ana)["bad"].startswith("The pre-push hook exited with status 1")
    assert on_main(world) == ["Do good"]
    assert git(world.remote, "rev-parse", "main") in pools.lines("seen")
    assert "hunter2" not in ana.git("log", "-p", "ledger")
