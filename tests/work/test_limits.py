"""Nothing runs for ever, grows without end, or is left behind."""

from pathlib import Path

import pytest

from bd.tracker.pools import logs

from support.pools import causes, outcomes, read_until
from support.world import finish, ids

slow = pytest.mark.slow


@slow
def test_an_issue_that_its_job_closes_and_reopens_ends_with_a_question(pools, solo):
    solo.add("a")
    agent = "close --reason Done; bd reopen $BD_ISSUE"
    assert outcomes(pools.run(solo, agent)) == {"a": "escalated"}
    assert pools.runs() == ["a"] * 3
    assert "has run 3 times" in solo.api.get("a")["questions"][0]["text"]


@slow
def test_a_server_that_an_agent_or_a_check_leaves_ends_before_the_next_step(pools, solo):
    solo.add("a")
    serve = "hang > /dev/null 2>&1 & await $name.pids"
    pools.agent(f"commit; {serve}")
    check = pools.script("check", "signal checks; await go; name=check; " + serve)
    pool = pools.start(solo, "--watch", "--check", check)
    pools.wait_for("checks")
    assert not {str(it.pid) for it in pools.survivors()} & set(pools.lines("a.pids")[0].split())
    pools.signal("go")
    read_until(pool, "landed")
    assert (pools.survivors(), pool.poll()) == ([], None)


@slow
@pytest.mark.parametrize("status", [0, 1])
def test_another_issue_that_the_agent_claims_is_released_with_its_exit(pools, solo, status):
    solo.api.configure("claims.max_attempts", 1)
    solo.add("a", "b")
    agent = f'bd next --quiet > "$TRACE/took"; commit; exit {status}'
    pools.run(solo, agent, "--max-issues", 1, code=status)
    assert (pools.lines("took"), solo.api.workers()) == (["bd-b"], [])
    assert (ids(solo.api.ready(claimable=True)), "b" in causes(solo)) == (["b"], False)


@slow
def test_a_check_that_hangs_times_out(pools, ana, one_attempt):
    ana.add("a")
    pools.agent("commit")
    check = pools.script("check", "[ ! -e a ] || hang")
    pool = pools.start(ana, "--check", check, is_clocked=True)
    pools.hanging("a")
    pools.clock.skip(4 * 3600)
    assert finish(pool).code == 1
    assert (causes(ana), pools.survivors()) == ({"a": "The check timed out after 4 hours"}, [])


def test_a_log_that_passes_its_cap_keeps_its_beginning_and_its_end(tmp_path):
    log = logs.Log(tmp_path / "log")
    for data in (b"First", *[b"x" * (logs.MOST_BYTES // 4)] * 5, b"Last"):
        log.write(data)
        assert log.path.stat().st_size <= logs.MOST_BYTES
    kept = log.path.read_bytes().replace(b"x", b"")
    assert kept == b"First\n[bd work: the middle of this log is cut]\nLast"


@slow
def test_a_command_that_never_stops_printing_has_failed(pools, ana, one_attempt):
    ana.add("a")
    reports = pools.run(ana, "yes", code=1)
    assert causes(ana) == {"a": "agent printed more than 1 GiB"}
    assert Path(reports[0]["log"]).stat().st_size <= logs.MOST_BYTES


@slow
def test_with_few_open_files_it_runs_fewer_jobs_and_says_so(pools, solo):
    solo.add(*"abcdefghijkl")
    limited = ("sh", "-c", 'ulimit -n 80 && exec bd "$@"', "sh")
    done = solo.run("work", "--jobs", 12, "--", pools.agent("commit"), program=limited)
    assert "The limit on open files allows only 2 jobs" in done.out
    assert "12 issues: 12 " in done.out
