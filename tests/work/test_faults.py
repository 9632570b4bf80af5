"""A fault of the machine, the remote, the provider or the target is not charged to the issue."""

import pytest

from support.pools import causes, on_main, outcomes, push, read_until, troubles
from support.world import git, ids, until

slow = pytest.mark.slow


def assert_stopped_blameless(ana, bob, cause):
    """Another clone sees the cause, all the issues ready, and nothing of this machine's own."""
    [trouble] = troubles(bob)
    assert cause in trouble
    assert set(ids(bob.api.ready(claimable=True))) == set(ids(bob.api.list()))
    assert causes(bob) == {}
    ledger = bob.git("log", "-p", "ledger")
    assert "hunter2" not in ledger
    assert str(ana.world.root.parent) not in ledger


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("hunter2 --headless", "status 127, which means that a program is missing"),
        ('"$TRACE/runs"', "status 126, which means that a program is missing"),
    ],
)
def test_an_agent_that_cannot_work_now_stops_the_pool(pools, ana, bob, agent, cause):
    ana.add("a", "b")
    assert cause in pools.run(ana, agent, code=1)[-1]["message"]
    assert pools.runs() == ["a"]
    assert_stopped_blameless(ana, bob, cause)


@slow
def test_a_missing_program_after_a_change_is_a_fault_of_the_work(pools, ana, one_attempt):
    ana.add("a")
    pools.run(ana, "commit; no-such-tool", code=1)
    assert (causes(ana), troubles(ana)) == ({"a": "agent exited with status 127"}, [])


@slow
def test_a_stored_command_that_is_missing_needs_a_person_and_a_typed_one_does_not(ana, bob):
    ana.add("a")
    ana.bd("work", "--", "no-such-agent", code=1)
    assert troubles(ana) == []
    ana.git("config", "bd.work.command", f"{ana.path}/gone --key hunter2")
    ana.bd("work", code=1)
    assert_stopped_blameless(ana, bob, "A program that it must run is missing")


@slow
def test_a_setup_that_fails_in_a_new_worktree_stops_the_pool(pools, ana, bob):
    ana.add("a", "b")
    pools.run(ana, "commit", "--setup", "echo hunter2; exit 2", code=1)
    assert pools.runs() == []
    assert_stopped_blameless(ana, bob, "The setup exited with status 2")


@slow
def test_a_setup_that_an_attempt_broke_leaves_the_next_one_to_mend_it(pools, ana, world):
    ana.add("a")
    agent = "if [ $runs = 1 ]; then commit broken; else git rm -q broken; commit; fi"
    pools.run(ana, agent, "--merge", "--setup", "test ! -e broken", "--check", "true")
    assert (pools.runs(), git(world.remote, "ls-tree", "--name-only", "main")) == (["a", "a"], "a")


@slow
def test_a_branch_that_a_person_has_checked_out_holds_up_only_its_issue(pools, ana):
    ana.add("a", "b")
    ana.git("switch", "-qc", "bd/bd-a")
    assert outcomes(pools.run(ana, "commit")) == {"a": "released", "b": "landed"}
    assert (pools.runs(), causes(ana)) == (["b"], {})


@slow
def test_a_worktree_that_cannot_be_made_stops_the_pool(pools, ana, bob):
    ana.add("a", "b")
    pools.script(ana.path / ".git/hooks/post-checkout", "echo hunter2 $PWD; exit 1")
    pools.run(ana, "commit", code=1)
    assert pools.runs() == []
    assert_stopped_blameless(ana, bob, "A worktree could not be made")


@slow
def test_an_error_of_the_system_stops_the_pool(pools, ana, bob, monkeypatch):
    ana.add("a", "b")
    monkeypatch.setenv("XDG_STATE_HOME", str(pools.trace / "runs"))  # a file
    pools.run(ana, "commit", code=1)
    assert_stopped_blameless(ana, bob, "Not a directory")


@slow
def test_a_hook_that_refuses_any_push_stops_the_pool_and_the_change_is_kept(pools, ana, bob, world):
    ana.add("a")
    hook = pools.script(ana.path / ".git/hooks/pre-push", "echo hunter2 $PWD; exit 1")
    assert "hunter2" in pools.run(ana, "commit", "--merge", code=5)[-1]["message"]
    assert_stopped_blameless(ana, bob, "The pre-push hook refuses the push to main")
    assert git(world.remote, "branch", "--list", "bd/*") == ""
    hook.unlink()
    pools.run(ana, "commit", "--merge")
    assert (on_main(world), pools.runs()) == (["Do a"], ["a"])


@slow
def test_another_fetch_at_the_same_moment_is_no_fault(pools, ana, bob):
    ana.add("a")
    ana.api.sync()
    push(bob, "Meanwhile")
    sender = pools.script("sender", 'pause; exec "$@"')
    ana.git("config", "--global", "uploadpack.packObjectsHook", sender)
    with pools.paused(ana, "commit", "--merge") as reports:
        ana.git("fetch", "-q")
    assert [it["event"] for it in reports] == ["started", "merged", "summary"]


@slow
def test_a_default_branch_that_was_renamed_stops_the_pool_with_the_way_out(pools, ana, bob, world):
    ana.add("a")
    git(world.remote, "branch", "-m", "main", "trunk")
    assert "git remote set-head origin --auto" in ana.bd("work", "--", "true", code=5).err
    assert_stopped_blameless(ana, bob, "The default branch was not found")
    ana.git("fetch", "-q", "origin")
    ana.git("remote", "set-head", "origin", "--auto")
    pools.run(ana, "commit", "--merge")
    assert git(world.remote, "show", "trunk:a") == "a"


@slow
@pytest.mark.parametrize(("options", "outcome"), [((), "landed"), (("--merge",), "merged")])
def test_changes_are_kept_while_the_target_fails_by_itself(pools, ana, bob, options, outcome):
    ana.add("a", "b")
    options += ("--check", "test -e installed || { echo hunter2; exit 1; }")
    reports = pools.run(ana, "commit", *options, code=1)
    assert "--setup" in reports[-1]["hint"]
    assert sum("fails by itself" in it["message"] for it in reports if it["event"] == "note") == 1
    assert_stopped_blameless(ana, bob, "origin/main fails by itself")

    reports = pools.run(ana, "commit", *options, "--setup", "touch installed")
    assert (outcomes(reports), pools.runs()) == (dict.fromkeys("ab", outcome), ["a", "b"])
    assert troubles(bob) == []


@slow
def test_a_change_that_mends_the_target_goes_first_and_frees_the_rest(pools, ana, world):
    ana.add("waits", "mends")
    pools.run(ana, "commit", "--merge", "--check", "test -e mends")
    assert (on_main(world), pools.runs()) == (["Do mends", "Do waits"], ["waits", "mends"])
    assert (causes(ana), troubles(ana)) == ({}, [])


@slow
def test_a_target_that_breaks_under_a_checked_change_holds_it_until_a_person_mends_it(
    pools, ana, bob, world
):
    ana.add("a")
    pools.agent("commit; pause")
    pool = pools.start(ana, "--merge", "--watch", "--check", "test ! -e broken", is_clocked=True)
    pools.wait_for("paused")
    push(bob, "Break", {"broken": ""})
    pools.signal("resumed")
    assert "fails by itself" in read_until(pool, "note")["message"]
    [trouble] = until(lambda: troubles(bob))
    assert "cannot deliver" in trouble

    bob.git("rm", "-q", "broken")
    push(bob, "Mend")
    ana.git("fetch", "-q")  # or the pool would hear of it only with its next sync
    read_until(pool, "merged")
    assert (on_main(world), pools.runs()) == (["Break", "Mend", "Do a"], ["a"])
    assert troubles(bob) == []


@slow
def test_a_branch_named_bd_is_named_as_the_obstacle(pools, ana):
    ana.add("a")
    ana.git("branch", "bd")
    assert "'refs/heads/bd' exists" in pools.run(ana, "commit", code=1)[-1]["message"]
    assert causes(ana) == {}
