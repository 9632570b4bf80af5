"""Merging in batches, splitting a batch that fails, and taking turns with other pools."""

from pathlib import Path

import pytest

from bd.model import times
from bd.tracker.pools.pools import Pools

from support.pools import causes, files_on_main, on_main, outcomes, read_until, worktrees
from support.world import finish, git, until

slow = pytest.mark.slow


@pytest.fixture
def batch(pools, ana, world, one_attempt):
    """Runs a pool in which the named changes join the queue in order, and form one batch.

    With one slot, a job starts when the one before it is queued. The push of `first` holds the
    queue up until `last` runs. The check notes the files that it sees in `checks`.
    """

    def run(names, *, agent="commit", check="true", code=0):
        ana.add("first", *names, "last")
        hook = '[ $1 != refs/heads/main ] || { echo $3 >> "$TRACE/pushes"; await full; }'
        pools.script(world.remote / "hooks/update", hook)
        checker = pools.script("check", f'echo $(ls) >> "$TRACE/checks"; {check}')
        script = f"""case $name in
            first) commit;; last) signal full; close --reason Nothing;; *) await pushes; {agent};;
        esac"""
        return pools.run(ana, script, "--merge", "--check", checker, code=code)

    return run


def test_a_batch_has_one_check_one_push_and_one_close(batch, pools, ana, world):
    assert batch("abc")[-1]["flakes"] == 0
    assert on_main(world) == ["Do first", "Do a", "Do b", "Do c"]
    assert pools.lines("checks") == ["first", "a", "b", "c", "a b c first"]
    commits = git(world.remote, "rev-list", "--reverse", "main").split()[2:]
    assert pools.lines("pushes")[1:] == commits[-1:]
    assert [ana.api.get(name)["commits"] for name in "abc"] == [[it] for it in commits]
    closes = [git(world.remote, "log", "-1", "ledger", "--", f"*/bd-{it}.yaml") for it in "abc"]
    assert len(set(closes)) == 1
    assert (worktrees(ana), ana.git("branch", "--list", "bd/*")) == ([], "")


@slow
def test_of_two_changes_that_fail_only_together_the_later_is_sent_back(batch, pools, ana, world):
    reports = batch("abc", check="[ ! -e a ] || [ ! -e b ] || { echo a hates b; exit 3; }", code=1)
    assert on_main(world) == ["Do first", "Do a", "Do c"]
    assert causes(ana) == {
        "b": "The check exited with status 3, with this change on top of the latest origin/main"
    }
    assert pools.lines("checks").count("a b first") == 2
    [log] = [Path(it["log"]) for it in reports if it["event"] == "failed"]
    assert "a hates b" in log.read_text()
    assert len(pools.runs()) == 5


@slow
def test_a_change_that_conflicts_leaves_the_stack_and_the_rest_go_on(batch, pools, ana, world):
    batch("abc", agent="if [ $name = c ]; then commit; else commit shared; fi", code=1)
    assert on_main(world) == ["Do first", "Do a", "Do c"]
    assert len(pools.lines("pushes")) == 2
    assert causes(ana) == {"b": "The change conflicts with origin/main in shared"}
    assert ana.git("show", "bd/bd-b:shared") == "b"


@slow
def test_a_conflict_with_a_change_that_then_fails_is_nobodys_fault(batch, ana, world):
    check = "[ ! -e first ] || ! grep -qs a shared"
    batch("ab", agent="commit shared", check=check, code=1)
    assert (on_main(world), list(causes(ana))) == (["Do first", "Do b"], ["a"])


@slow
def test_a_failure_that_does_not_repeat_is_counted_and_blames_nobody(batch, ana, world):
    check = '[ $(ls | wc -l) -lt 3 ] || [ -e "$TRACE/flaked" ] || ! signal flaked'
    assert batch("ab", check=check)[-1]["flakes"] == 1
    assert (files_on_main(world), causes(ana)) == (["a", "b", "first"], {})


@slow
def test_the_same_change_twice_in_a_batch_arrives_once_and_closes_both(batch, ana, world):
    batch("ab", agent="name=same commit")
    assert on_main(world) == ["Do first", "Do same"]
    tip = git(world.remote, "rev-parse", "main")
    assert [ana.api.get(name)["commits"] for name in "ab"] == [[tip], [tip]]


@slow
def test_a_change_that_is_withdrawn_during_the_check_leaves_and_the_rest_are_checked_again(
    batch, pools, ana, bob, world
):
    withdraw = f'bd -C "{bob.path}" --actor bob --worker bob'
    check = f"""[ $(ls | wc -l) -lt 4 ] ||
        {{ {withdraw} sync; {withdraw} close bd-b --force --reason Unwanted; }}"""
    assert outcomes(batch("abc", check=check))["b"] == "lost"
    assert on_main(world) == ["Do first", "Do a", "Do c"]
    assert pools.lines("checks")[-1] == "a c first"


@slow
def test_bds_own_hooks_let_a_batch_of_several_issues_through(batch, pools, ana, world):
    ana.bd("hooks", "install")
    ana.bd("hooks", "install", "pre-push")
    assert batch("ab")[-1]["flakes"] == 0
    assert (files_on_main(world), len(pools.lines("pushes"))) == (["a", "b", "first"], 2)


def places(clone):
    clone.api.sync()
    return sorted(it["place"] for it in Pools.of(clone.api).records() if "place" in it)


@slow
def test_pools_in_two_clones_take_turns_so_that_neither_voids_the_others_check(
    pools, ana, bob, world
):
    ana.add("a", "b")
    ana.api.sync()
    pools.agent("await go-$name; commit")
    check = pools.script("check", 'echo $(ls) >> "$TRACE/checks"')
    hook = '[ $1 != refs/heads/main ] || { echo $3 >> "$TRACE/pushes"; await go; }'
    pools.script(world.remote / "hooks/update", hook)
    options = ("--merge", "--check", check, "--max-issues", 1)
    clones, runners = [world.clone("cyd"), world.clone("dan")], []
    for clone in clones:
        runners.append(pools.start(clone, *options))
        until(lambda: len(pools.runs()) == len(runners))
    # A busy pool would hear of the other only with its next poll.
    until(lambda: all(it.api.sync() and len(Pools.of(it.api).records()) == 2 for it in clones))
    pools.signal("go-a")
    pools.wait_for("pushes")
    pools.signal("go-b")
    until(lambda: places(bob) == [1, 2])
    pools.signal("go")
    assert [finish(runner).code for runner in runners] == [0, 0]
    assert (on_main(world), len(pools.lines("pushes"))) == (["Do a", "Do b"], 2)
    assert pools.lines("checks") == ["a", "b", "a b"]
    assert places(bob) == Pools.of(bob.api).records() == []


@slow
def test_a_pool_that_dies_with_the_turn_holds_others_up_only_until_its_record_expires(
    pools, ana, bob, world
):
    ana.add("a")
    now, later = (times.to_stamp((pools.clock.now + it) * times.SECOND) for it in (0, 60))
    dead = dict.fromkeys(("name", "run", "actor", "machine"), "dead")
    stamps = {"started_at": now, "updated_at": now, "expires_at": later}
    Pools.of(ana.api).save({**dead, **stamps, "target": "origin/main", "place": 1})
    pools.agent("commit")
    pool = pools.start(ana, "--merge", is_clocked=True)
    until(lambda: places(bob) == [1, 2])
    assert on_main(world) == []
    pools.clock.set(pools.clock.now + 61)
    assert read_until(pool, "summary")["issues"] == {"bd-a": "merged"}
