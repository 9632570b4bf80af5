"""Work that is on the target already closes its issue, and old evidence does not."""

import pytest

from support.pools import files_on_main, on_main, outcomes, push, worktrees
from support.world import git, on_server

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("options", [(), ("--merge",)])
def test_work_that_the_agent_pushed_itself_closes_the_issue(pools, ana, bob, world, options):
    ana.add("a")
    agent = "commit; git push -q origin HEAD:main; pause; git pull -q origin main"
    with pools.paused(ana, agent, *options):
        push(bob, "Later", {"bob": ""})
    assert (on_main(world), pools.runs(), worktrees(ana)) == (["Do a", "Later"], ["a"], [])
    issue = ana.api.get("a")
    assert issue["status"] == "closed"
    assert issue["commits"] == [git(world.remote, "rev-parse", "main~")]


def test_the_work_of_others_that_the_agent_only_pulled_closes_nothing(pools, ana, bob):
    ana.add("a")
    with pools.paused(ana, "pause; git pull -q --ff-only origin main", "--merge") as reports:
        push(bob, "Unrelated", {"bob": ""})
    assert outcomes(reports) == {"a": "escalated"}


def test_the_same_change_from_a_person_closes_the_issue_with_their_commit(pools, ana, bob, world):
    ana.add("a")
    with pools.paused(ana, "commit; pause", "--merge"):
        theirs = push(bob, "By hand", {"a": "a\n"})
        push(bob, "Later", {"bob": ""})
    assert (on_main(world), ana.api.get("a")["commits"]) == (["By hand", "Later"], [theirs])


def test_a_push_that_arrives_though_its_answer_is_lost_is_not_repeated(pools, ana, world):
    ana.add("a")
    on_server(world, "update", '[ $1 != refs/heads/main ] || echo $3 >> "$TRACE/pushes"')
    cut = "[ $1 = committed ] && grep -q refs/heads/main && kill -9 $PPID; exit 0"
    on_server(world, "reference-transaction", cut)
    assert outcomes(pools.run(ana, "commit", "--merge")) == {"a": "merged"}
    assert (on_main(world), pools.lines("pushes")) == (["Do a"], ana.api.get("a")["commits"])


@pytest.mark.parametrize("is_reverted", [False, True])
def test_an_issue_that_was_merged_and_reopened_is_worked_on_again(
    pools, ana, bob, world, is_reverted
):
    ana.add("a")
    pools.run(ana, "commit", "--merge")
    if is_reverted:
        bob.git("pull", "-q")
        bob.git("rm", "-q", "a")
        push(bob, "Take it out")
    ana.api.reopen("a")
    pools.run(ana, "commit again", "--merge")
    assert files_on_main(world) == (["again"] if is_reverted else ["a", "again"])
    assert ana.api.get("a")["commits"][-1] == git(world.remote, "rev-parse", "main")
