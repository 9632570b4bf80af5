"""A change is pushed only while it is wanted."""

import signal

import pytest

from support.pools import causes, on_main, outcomes, read_until


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("dep add a other", "released"),
        ("escalate a --reason Why", "released"),
        ("defer a --force", "lost"),
        ("close a --force", "lost"),
    ],
)
def test_what_another_clone_does_during_a_slow_hook_holds_the_change_back(
    pools, ana, bob, world, command, outcome
):
    ana.add("a", labels=["pool"])
    ana.add("other")
    pools.script(ana.path / ".git/hooks/pre-push", "pause")
    with pools.paused(ana, "commit", "--merge", "--label", "pool") as reports:
        bob.api.sync()
        bob.bd(*command.split())
        bob.api.sync()
    assert outcomes(reports) == {"a": outcome}
    assert (on_main(world), causes(ana), ana.api.workers()) == ([], {}, [])
    assert ana.git("show", "bd/bd-a:a") == "a"


@pytest.mark.slow
def test_a_stop_during_a_slow_hook_ends_the_hook_and_pushes_nothing(pools, ana, world):
    ana.add("a")
    pools.agent("commit")
    pools.script(ana.path / ".git/hooks/pre-push", "! grep -q refs/heads/main || hang")
    pool = pools.start(ana, "--merge")
    pools.hanging("a")
    pool.send_signal(signal.SIGTERM)
    assert read_until(pool, "summary")["issues"] == {"bd-a": "stopped"}
    assert (on_main(world), pools.survivors()) == ([], [])


@pytest.mark.slow
def test_a_question_keeps_work_from_review_and_the_agent_gets_the_answer(pools, ana):
    ana.add("a")
    mira = ana.tracker(actor="mira")
    with pools.paused(ana, "commit", "--check", pools.script("check", "pause")) as reports:
        mira.escalate("a", "In which colour?")
    assert outcomes(reports) == {"a": "released"}
    assert [row["id"] for row in reports[-1]["needs_you"]] == ["bd-a"]

    mira.answer("a", "In green")
    assert outcomes(pools.run(ana, "grep -q 'In green' && commit green")) == {"a": "landed"}
    assert ana.git("show", "bd/bd-a:green") == "a"
