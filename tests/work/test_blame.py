"""A refusal or a failed check is laid on the change only when the change is its cause."""

import pytest

from support.pools import causes, failures, on_main, outcomes, push
from support.world import git, on_server

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("passes", [2, 3])
def test_a_service_that_goes_down_after_main_has_passed_costs_no_attempt(pools, ana, bob, passes):
    """It goes down before the second change's own check, or before its check in the queue."""
    ana.add("a")
    ana.add("b", blocked_by=["a"])
    check = pools.script("check", f'echo >> "$TRACE/n"; [ $(wc -l < "$TRACE/n") -lt {passes} ]')
    agent = "commit; [ $name = a ] || pause"
    with pools.paused(ana, agent, "--merge", "--check", check, code=1) as reports:
        push(bob, "Meanwhile", {"bob": ""})
    assert outcomes(reports) == {"a": "merged", "b": "stopped"}
    assert (causes(ana), pools.runs()) == ({}, ["a", "b"])


def test_a_change_that_the_server_refuses_holds_up_no_other(pools, ana, world, one_attempt):
    ana.add("a", "big", "c")
    on_server(world, "update", '! git cat-file -e "$3:big" 2>/dev/null')
    pools.run(ana, "commit", "--merge", "--jobs", 3, code=1)
    assert sorted(on_main(world)) == ["Do a", "Do c"]
    assert causes(ana) == {"big": "The remote refuses this change's commits, on any branch"}
    assert git(world.remote, "branch", "--list", "bd/*") == ""


def test_a_message_that_the_hook_refuses_can_be_reworded_even_while_main_fails(pools, ana, world):
    ana.add("a")
    hook = 'read _ new _; [ -z "$new" ] || ! git log -1 --format=%s $new | grep -q WIP'
    pools.script(ana.path / ".git/hooks/pre-push", hook)
    agent = "case $runs in 1) commit; m=WIP;; *) m=Reworded;; esac; git commit -q --amend -m $m"
    pools.run(ana, agent, "--merge", "--check", "test -e a")
    assert (on_main(world), pools.runs()) == (["Reworded"], ["a", "a"])


def test_a_missing_program_costs_no_attempt_on_a_branch_with_earlier_work(pools, ana):
    ana.add("a")
    pools.run(ana, "commit")
    ana.api.reject("a", "More")
    assert outcomes(pools.run(ana, "exit 127", code=1)) == {"a": "stopped"}
    assert len(failures(ana, "a")) == 1


def test_work_that_could_not_be_signed_is_not_done_again(pools, ana, world):
    ana.add("a")
    ana.api.sync()
    gpg = pools.script("gpg", "cat > /dev/null; exit 1")
    ana.git("config", "gpg.program", gpg)
    pools.run(ana, "commit; git config commit.gpgsign true", "--merge", code=None)
    ana.git("config", "commit.gpgsign", "false")
    pools.run(ana, "commit", "--merge")
    assert (on_main(world), pools.runs()) == (["Do a"], ["a"])
