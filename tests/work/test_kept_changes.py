"""A finished change that could not be delivered is delivered later, with no agent run again."""

import signal

import pytest

from support.pools import causes, on_main, outcomes, push, story, troubles, worktrees
from support.world import finish, git, on_server

pytestmark = pytest.mark.slow


@pytest.fixture
def refuse(pools, ana, world):
    """Runs a pool on the issue `a` while the remote refuses pushes to these branches."""

    def run(branches):
        ana.add("a")
        hook = on_server(world, "update", f"case ${{1#refs/heads/}} in {branches}) exit 1; esac")
        assert outcomes(pools.run(ana, "commit", "--merge", code=5)) == {"a": "stopped"}
        hook.unlink()

    return run


@pytest.mark.parametrize("heir", ["bob", "ana"])
def test_any_clone_checks_and_delivers_it(refuse, pools, ana, bob, world, heir):
    refuse("main")
    assert "refuses the push to main" in troubles(bob)[0]
    push(bob, "Meanwhile", {"bob": ""})
    clone = {"ana": ana, "bob": bob}[heir]
    pools.run(clone, "commit", "--merge", "--check", 'echo $(ls) >> "$TRACE/checks"')
    assert (on_main(world), pools.runs()) == (["Meanwhile", "Do a"], ["a"])
    assert pools.lines("checks")[-1] == "a bob"
    assert (git(world.remote, "branch", "--list", "bd/*"), worktrees(clone)) == ("", [])
    assert troubles(ana) == []


def test_a_clone_with_older_work_of_its_own_delivers_it_and_keeps_that(pools, ana, bob, world):
    ana.add("a")
    ana.api.sync()
    pools.run(bob, "touch old; git add old; git commit -qm Old; exit 75", "--until", "3s")
    hook = on_server(world, "update", "[ $1 != refs/heads/main ]")
    pools.run(ana, "commit", "--merge", code=5)
    hook.unlink()
    pools.run(bob, "commit", "--merge")
    assert (on_main(world), pools.runs()) == (["Do a"], ["a", "a"])
    assert bob.git("log", "-1", "--format=%s", "bd/bd-a") == "Old"


def test_a_person_may_merge_it_by_hand(pools, ana, bob, world):
    ana.add("a")
    with pools.paused(ana, "commit; pause", "--merge", code=5):
        push(bob, "Meanwhile", {"bob": ""})
        hook = on_server(world, "update", "[ $1 != refs/heads/main ]")
    hook.unlink()
    bob.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "bd/bd-a")
    bob.git("push", "-q")
    assert outcomes(pools.run(ana, "commit", "--merge")) == {"a": "merged"}
    assert pools.runs() == ["a"]


def test_other_clones_leave_it_to_the_only_one_that_has_it(refuse, pools, ana, bob, world):
    refuse("main|bd/*")
    reports = pools.run(bob, "commit", "--merge")
    assert story(reports, "a") == ["released"]
    assert "Its finished change is only on" in reports[0]["message"]
    pools.run(ana, "commit", "--merge")
    assert (on_main(world), pools.runs()) == (["Do a"], ["a"])


def test_a_pool_in_place_does_not_close_it_undelivered(refuse, pools, ana):
    refuse("main")
    assert outcomes(pools.run(ana, "true", "--in-place")) == {"a": "released"}
    assert pools.runs() == ["a"]


def test_another_clone_does_the_work_again_after_a_day(refuse, pools, bob, world):
    refuse("main|bd/*")
    pools.clock.set(pools.clock.now + 25 * 3600)
    assert finish(pools.start(bob, "--merge", is_clocked=True)).code == 0
    assert (on_main(world), pools.runs()) == (["Do a"], ["a", "a"])


def test_the_agent_runs_again_if_the_branch_has_moved_since(refuse, pools, ana, world):
    refuse("main")
    git(worktrees(ana)[0], "commit", "-q", "--allow-empty", "-m", "Half of something")
    pools.run(ana, "commit", "--merge")
    assert on_main(world) == ["Do a", "Half of something", "Do a"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_pool_that_ends_during_the_check_keeps_it_and_pushes_no_branch_for_review(
    pools, ana, world, number
):
    ana.add("a")
    pools.agent("commit")
    pool = pools.start(ana, "--check", pools.script("check", "hang"))
    pools.hanging("a")
    pool.send_signal(number)
    finish(pool)
    assert outcomes(pools.run(ana, "commit")) == {"a": "landed"}
    assert (pools.runs(), causes(ana)) == (["a"], {})
    assert git(world.remote, "branch", "--list", "bd/*") == ""
