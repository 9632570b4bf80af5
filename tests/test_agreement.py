"""Each rule has one home, so every front end gives the same answer."""

import random
import re
import time

import pytest

from bd import Filter
from bd.work.options import Agent, Options
from bd.work.pool import Pool
from bd.work.reports import Reports

from support.pools import Pools
from support.world import ids, sized, sync

PAST, FUTURE = "2020-01-01T00:00:00Z", "2100-01-01T00:00:00Z"
STATES = ("blocked", "ready", "claimed", "in_review", "closed")


def edge(target, kind="blocks"):
    return {"depends_on_id": f"bd-{target}", "type": kind}


def claim_long_ago(clone, name):
    past = clone.tracker(clock=lambda: time.time() - 7200, worker="gone")
    past.hand_out(["gone"], Filter(ids=[name]), lease="1m", pool="gone")


def pool_offer(clone):
    return ids(Pool(clone.api, Options([Agent(["true"])], str(clone.path)), Reports()).preview())


def test_an_issue_is_in_the_column_of_its_state(solo):
    solo.load(
        [
            {"id": "bd-first"},
            {
                "id": "bd-due",
                "status": "deferred",
                "defer_until": PAST,
                "dependencies": [edge("first")],
            },
            {"id": "bd-epic", "issue_type": "epic", "status": "deferred"},
            {"id": "bd-child", "dependencies": [edge("first"), edge("epic", "parent-child")]},
            {"id": "bd-marked", "status": "blocked"},
        ]
    )
    assert sorted(ids(solo.api.columns().columns["blocked"].rows)) == ["due", "marked"]
    assert sorted(ids(solo.json("blocked"))) == ["due", "marked"]


def test_the_pool_leaves_an_expired_claim_that_next_leaves(solo):
    solo.add("epic", issue_type="epic")
    solo.add("child", parent="epic")
    claim_long_ago(solo, "child")
    assert pool_offer(solo) == ["child"]
    solo.api.defer("epic")
    solo.bd("next", "--include-expired", code=4)
    assert pool_offer(solo) == []


@pytest.fixture
def epic(ana):
    """The epic m, the issue n that waits for it, and k."""
    ana.add("m", issue_type="epic")
    ana.add("n", blocked_by=["m"])
    ana.add("k")


@pytest.mark.parametrize("is_child_first", [True, False])
def test_a_deadlock_through_an_epic_is_refused(ana, epic, is_child_first):
    steps = [["update", "k", "--parent", "m"], ["dep", "add", "k", "n"]]
    first, second = steps if is_child_first else steps[::-1]
    ana.bd(*first)
    error = ana.bd(*second, code=1).err
    assert "there is a cycle" in error and "the epic bd-m waits for its children" in error


def test_a_parent_cannot_become_an_epic_if_that_is_a_deadlock(ana, epic):
    ana.bd("update", "m", "--type", "task")
    ana.bd("update", "k", "--parent", "m", "--blocked-by", "n")
    assert "there is a cycle" in ana.bd("update", "m", "--type", "epic", code=1).err


def test_a_deadlock_that_a_merge_made_needs_a_person(ana, bob, epic):
    sync(ana, bob)
    cursor = bob.api.changes().cursor
    ana.bd("update", "k", "--parent", "m")
    bob.bd("dep", "add", "k", "n", "--offline")
    assert "cycle" in bob.bd("sync").err
    assert "bd-k → bd-n → bd-m → bd-k" in bob.bd("doctor", code=1).out
    assert sorted(ids(bob.json("list", "--needs-you"))) == ["k", "m", "n"]
    assert bob.json("status")["needs_you"]["cycles"] == 1
    assert [it["needs_you"] for it in bob.api.changes(cursor, needs_you=True)] == ["cycles"]
    bob.bd("dep", "remove", "k", "n")
    assert bob.json("list", "--needs-you") == []


@pytest.mark.parametrize("command", [["work"], ["dispatch", "x"]])
def test_a_program_does_not_inherit_the_variables_that_name_a_repository(ana, monkeypatch, command):
    ana.add("x")
    pools = Pools(ana.world)
    agent = pools.agent(f"env > {pools.trace}/variables; commit")
    variables = {"GIT_DIR": str(ana.path / ".git"), "GIT_INDEX_FILE": str(ana.path / ".git/index")}
    main = ana.git("rev-parse", "main")
    ana.run(*command, "--", agent, env={"TRACE": str(pools.trace), **variables})
    assert not re.search("^GIT_(DIR|INDEX_FILE)=", (pools.trace / "variables").read_text(), re.M)
    assert (ana.git("rev-parse", "main") == main) is (command[0] == "work")


def random_ledger(clone, rng):
    names = [f"n{number}" for number in range(14)]
    kinds = ["blocks"] * 3 + ["parent-child"] * 3 + ["waits-for"]
    clone.load({"id": f"bd-{name}"} for name in names)
    for name in rng.sample(names, 3):
        claim_long_ago(clone, name)
    clone.api.claim(rng.choice(ids(clone.api.ready())))
    rows = [
        {
            "id": f"bd-{name}",
            "issue_type": rng.choice(["task", "task", "epic"]),
            "status": rng.choice(["open"] * 4 + ["blocked", "deferred", "closed", "in_review"]),
            "defer_until": rng.choice([None, None, PAST, FUTURE]),
            "labels": rng.choice([[], [], [], ["needs-human"]]),
            "dependencies": [
                edge(other, rng.choice(kinds)) for other in rng.sample(names, rng.randrange(3))
            ],
            "updated_at": FUTURE,
        }
        for name in names
    ]
    for row in rows:
        row |= rng.choice(
            [
                {},
                {},
                {"assignee": "carl", "created_by": "bob"},
                {"description": "@ana", "created_by": "bob"},
            ]
        )
    clone.load(rows)
    unclaimed = ids(clone.api.list(Filter(claimed=False)))
    clone.api.close(rng.choice(unclaimed), not_planned=True)


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(sized(sample=6, whole=40)))
def test_every_front_end_agrees_on_a_random_ledger(solo, seed):
    random_ledger(solo, random.Random(seed))
    rows, status = solo.json("list", "--all", "--limit", "0"), solo.json("status")

    columns = solo.api.columns(limit=0).columns
    in_state = {state: {it["id"] for it in rows if it["state"] == state} for state in STATES}
    assert {state: {it["id"] for it in columns[state].rows} for state in STATES} == in_state
    for state in ("blocked", "ready"):
        listed = solo.json(state, "--limit", "0")
        counted = [it for it in listed if it.get("passed_over", {}).get("reason") != "needs_human"]
        assert {it["id"] for it in counted} == in_state[state]
        assert status["summary"][f"{state}_issues"] == len(in_state[state])
    assert status["not_ready"]["needs_human"] == len(listed) - len(counted)

    waiting = solo.api.needs_you(limit=0)
    assert waiting.pop("totals") == status["needs_you"]
    in_cycles = {it["id"] for cycle in waiting.pop("cycles") for it in cycle}
    needing = in_cycles | {it["id"] for kind in waiting.values() for it in kind}
    assert {it["id"] for it in solo.json("list", "--needs-you", "--limit", "0")} == needing

    order = solo.api.order()
    assert {name for cycle in order.cycles for name in cycle} == in_cycles <= set(order.stuck)
    assert {it["id"] for cycle in solo.json("dep", "cycles") for it in cycle} == in_cycles
    assert ("cycle:" in solo.bd("doctor", code=None).out) is bool(in_cycles) is bool(order.stuck)

    offered = pool_offer(solo)
    taken = solo.bd("next", "--include-expired", "--count", "99", "--json", code=None)
    assert (ids(taken.json) if taken.code == 0 else []) == offered
