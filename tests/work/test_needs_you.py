"""A pool in trouble is shown under Needs you, in every clone."""

import json
import signal

import pytest

from bd.tracker.pools.pools import Pools

from support.pools import ctrl_c, read_until, troubles
from support.world import finish, until

slow = pytest.mark.slow
CAUSE = "agent exited with status 127"


def test_status_list_and_watch_show_it_until_a_later_pool_delivers(pools, ana, bob):
    ana.add("a")
    bob.api.sync()
    start = bob.tip()
    pools.run(ana, "exit 127", code=1)
    bob.api.sync()
    assert CAUSE in bob.bd("status").out
    [pool] = bob.json("status")["pools"]
    assert (pool["actor"], CAUSE in pool["cause"]) == ("ana's pool", True)
    assert CAUSE in bob.bd("list", "--needs-you").out
    listed = bob.bd("list", "--needs-you", "--json")
    assert (listed.json, CAUSE in listed.err) == ([], True)
    watched = bob.bd("watch", "--needs-you", "--json", "--once", "--since", start).out
    assert [json.loads(line)["needs_you"] for line in watched.splitlines()] == ["pools"]

    pools.run(bob, "true", "--label", "other", code=4)
    assert len(troubles(ana)) == 1
    pools.run(bob, "commit")
    assert troubles(ana) == []


@slow
@pytest.mark.parametrize(
    ("number", "cause"),
    [(signal.SIGKILL, "It was killed."), (signal.SIGTERM, "It was told to end while jobs ran.")],
)
def test_a_pool_that_a_signal_ends_amid_its_jobs_needs_a_person(pools, ana, bob, number, cause):
    ana.add("a")
    pools.agent("hang")
    pool = pools.start(ana)
    pools.hanging("a")
    until(lambda: bob.api.sync() and Pools.of(bob.api).records())
    assert troubles(bob) == []
    pool.send_signal(number)
    finish(pool)
    [trouble] = until(lambda: troubles(bob))
    assert trouble.endswith(cause)


@slow
def test_a_pool_that_its_user_interrupts_needs_nobody(pools, ana, bob):
    ana.add("a")
    pools.agent("hang")
    pool = pools.start(ana)
    pools.hanging("a")
    ctrl_c(pool)
    read_until(pool, "note")
    ctrl_c(pool)
    assert (finish(pool).code, troubles(bob)) == (130, [])


@slow
def test_a_later_pool_that_finds_no_issue_ready_clears_it_too(pools, ana, bob):
    ana.add("a")
    pools.run(ana, "exit 127", code=1)
    ana.api.close("a")
    assert len(troubles(ana)) == 1
    pools.run(bob, "true", code=4)
    assert troubles(ana) == []
