"""What each end of a job means for its issue, mostly with --in-place."""

import os
from pathlib import Path

import pytest

from bd.work.processes import GRACE_SECONDS

from support.pools import STUBBORN, are_gone, ctrl_c, failures, has_pool_record, read_until, story
from support.world import finish, until


def test_a_job_gets_the_prompt_and_acts_as_the_holder(pools, ana, bob):
    ana.add("a", description="$(touch ran) `touch ran`")
    ana.add("b")
    agent = """
        cmp - "$BD_PROMPT_FILE" && cat "$BD_PROMPT_FILE" || exit 1
        echo "$BD_WORKER" > "$TRACE/$name"; await a; await b
        [ $name = b ] || bd take "$BD_ISSUE" --ticket "$BD_TICKET"
    """
    reports = pools.run(ana, agent, "--in-place", "-j", 2, "--check", 'test -s "$TRACE/a"')
    assert reports[-1]["issues"] == {"bd-a": "closed", "bd-b": "closed"}
    assert (pools.trace / "a").read_text() != (pools.trace / "b").read_text()
    log = next(Path(it["log"]) for it in reports if it.get("id") == "bd-a")
    assert "## Description\n\n```\n$(touch ran)" in log.read_text()
    assert not (ana.path / "ran").exists()
    bob.api.sync()
    assert bob.api.get("a")["close_reason"] == "Done by agent, and checked"


def test_what_the_job_did_to_its_issue_stands(pools, ana):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("closes", "asks", "holds", "quits", "blocked")
    agent = """case $name in
        closes) bd close $BD_ISSUE --reason Mine; sleep 0.7; touch "$TRACE/finished"; exit 1;;
        asks) bd escalate $BD_ISSUE --reason "Which?" --release;;
        holds) bd escalate $BD_ISSUE --reason "What?";;
        quits) bd release $BD_ISSUE --failed --note "Too hard";;
        blocked) bd dep add $BD_ISSUE bd-asks;;
    esac"""
    summary = pools.run(ana, agent, "--in-place", "--jobs", 5, code=1)[-1]
    assert summary["issues"] == {
        "bd-closes": "closed",
        "bd-asks": "escalated",
        "bd-holds": "escalated",
        "bd-quits": "failed",
        "bd-blocked": "released",
    }
    assert (pools.trace / "finished").exists()
    assert ana.api.get("closes")["close_reason"] == "Mine"
    assert [failures(ana, name) for name in ("quits", "holds")] == [["Too hard"], []]
    assert {row["id"] for row in summary["needs_you"]} == {"bd-asks", "bd-holds", "bd-quits"}
    assert ana.api.workers() == []


def test_what_a_job_claims_besides_is_not_left_claimed(pools, solo):
    solo.add("a", "b")
    summary = pools.run(solo, "[ $name = b ] || bd close $BD_ISSUE --claim-next", "--in-place")[-1]
    assert summary["issues"] == {"bd-a": "closed", "bd-b": "closed"}


def test_an_issue_that_is_always_given_back_is_not_taken_for_ever(pools, solo):
    solo.add("back", priority=0)
    solo.add("good")
    agent = """[ $name = good ] && exit
        [ $runs = 1 ] || export BD_WORKER=unnamed
        bd release $BD_ISSUE --force"""
    summary = pools.run(solo, agent, "--in-place", "--jobs", 2)[-1]
    assert sorted(pools.runs()) == ["back", "back", "back", "good"]
    assert [row["id"] for row in summary["needs_you"]] == ["bd-back"]


def test_each_failure_is_an_attempt_with_its_cause_and_log(pools, solo):
    solo.api.configure("claims.max_attempts", 1)
    solo.add("exits", "hangs", "check")
    agent = f"case $name in exits) echo hunter2; exit 3;; hangs) {STUBBORN};; esac"
    lines = ("--in-place", "--check", "true && exit 2")
    pools.agent(agent)
    pool = pools.start(solo, "--jobs", 4, "--timeout", "2h", *lines, is_clocked=True)
    logs = {it["id"]: it["log"] for it in (read_until(pool, "failed") for _ in range(2))}
    assert "bd-hangs" not in logs
    pools.hanging("hangs")
    until(lambda: (pools.trace / "told").exists() or pools.clock.skip(7200))
    pools.clock.set(pools.clock.now + GRACE_SECONDS)
    assert finish(pool).code == 1
    causes = {
        "exits": "agent exited with status 3",
        "hangs": "agent timed out after 2 hours",
        "check": "The check exited with status 2",
    }
    for name, cause in causes.items():
        assert failures(solo, name) == [f"{cause}. The log is on {os.uname().nodename}."]
    assert "hunter2" in Path(logs["bd-exits"]).read_text()
    assert "hunter2" not in solo.git("log", "-p", "ledger")
    assert pools.survivors() == []


def test_it_waits_for_a_retry_which_max_issues_does_not_count(pools, solo):
    solo.api.configure("claims.retry_after", "1s")
    solo.add("a", "b", "c")
    agent = "[ $name = b ] || grep -q 'status 1'"
    reports = pools.run(solo, agent, "--in-place", "--max-issues", 2)
    assert story(reports, "a") == ["started", "failed", "started", "closed"]
    assert sorted(pools.runs()) == ["a", "a", "b"]


def test_a_plan_waits_without_a_slot_and_runs_again_after_each_verdict(pools, solo):
    solo.add("gated", gated=True, priority=0)
    solo.add("other")
    pools.agent('[ $name = other ] || grep -q "It is approved" || bd plan $BD_ISSUE "Plan $runs"')
    pool, mira = pools.start(solo, "--in-place"), solo.tracker(actor="mira")
    read_until(pool, "closed", id="bd-other")
    assert [row["waits_for"] for row in solo.api.workers()] == ["verdict"]
    mira.reject("gated", "Think again")
    read_until(pool, "waiting", id="bd-gated")
    mira.approve("gated")
    assert read_until(pool, "summary")["totals"] == {"closed": 2}
    assert pools.runs() == ["gated", "other", "gated", "gated"]


@pytest.mark.slow
def test_a_job_whose_plan_lists_verdicts_is_told_how_to_give_one(pools, solo):
    solo.add("a", gated=True)
    solo.api.claim("a")
    solo.api.submit_plan("a", "Measure it", verdicts=["faster", "slower"])
    solo.tracker(actor="mira").approve("a")
    solo.api.release("a")
    agent = """grep "these: faster, slower" | cut -d'`' -f2,4 | tr '`' ';' > "$TRACE/steps"
        eval "$(sed s/WORD/faster/ "$TRACE/steps")" """
    pools.run(solo, agent, "--in-place")
    assert solo.api.get("a")["landing"]["verdict"] == "faster"


def test_it_never_passes_a_gate(pools, solo):
    solo.api.configure("claims.max_attempts", 1)
    solo.add("gated", gated=True)
    pools.run(solo, "true", "--in-place", code=1)
    assert failures(solo, "gated")[0].startswith("bd-gated is gated and has no plan")


def test_a_command_that_cannot_start_stops_the_run_and_counts_no_attempt(world, solo):
    solo.add("a", "b")
    broken = world.root / "broken"
    broken.write_text("#!/no/such/interpreter\n")
    broken.chmod(0o755)
    assert "broken could not start" in solo.bd("work", "--", broken, code=1).out
    assert [(row["status"], row.get("attempts")) for row in solo.api.list()] == [("open", None)] * 2
    assert "claim_token" not in solo.api.get("b")


@pytest.mark.parametrize("verb", ["close", "delete"])
def test_a_job_whose_claim_is_taken_is_stopped_whole(pools, solo, verb):
    solo.add("a")
    pools.agent("hang")
    pool = pools.start(solo)
    processes = pools.hanging("a")
    getattr(solo.tracker(actor="mira"), verb)("a", force=True)
    read_until(pool, "lost", id="bd-a")
    assert are_gone(processes)
    assert finish(pool).code == 0


def test_a_file_that_someone_breaks_or_removes_ends_only_its_own_job(pools, ana, world):
    ana.add("broken", "removed", "good")
    pools.agent("if [ $name = good ]; then await go; else hang; fi")
    pool = pools.start(ana, "--in-place", "--jobs", 3)
    until(lambda: len(pools.runs()) == 3 and has_pool_record(world))  # its last push for a while
    raw = world.clone("raw", "--branch", "ledger")
    raw.git("rm", "*/bd-removed.yaml")
    raw.commit("By hand", {raw.git("ls-files", "*/bd-broken.yaml"): "a: ["})
    raw.git("push")
    ana.api.sync()
    assert {read_until(pool, "lost")["id"] for _ in range(2)} == {"bd-broken", "bd-removed"}
    pools.signal("go")
    assert read_until(pool, "summary")["totals"] == {"lost": 2, "closed": 1}


def test_renewals_keep_the_claim_and_add_nothing_to_the_file(pools, solo):
    solo.add("a")
    pools.agent("await go")
    pool = pools.start(solo, "--in-place", "--lease", "1h", is_clocked=True)
    read_until(pool, "started")
    before, cursor = solo.api.get("a"), solo.api.changes().cursor
    pools.clock.set(pools.clock.now + 31 * 60)
    until(lambda: "renew" in [it["action"] for it in solo.api.changes(cursor)])
    after = solo.api.get("a")
    assert after["claim"]["expires_at"] > before["claim"]["expires_at"]
    assert (after["events"], after.keys()) == (before["events"], before.keys())
    ctrl_c(pool)
    pools.signal("go")
    assert read_until(pool, "summary")["issues"] == {"bd-a": "closed"}


def test_a_retry_is_shown_what_the_check_said_and_the_ledger_is_not(pools, solo):
    solo.api.configure("claims.retry_after", "0s")
    solo.add("a")
    check = 'grep -q "^pad is broken" "$BD_PROMPT_FILE" || { echo pad is broken; exit 1; }'
    reports = pools.run(solo, "seq 20000", "--in-place", "--check", check)
    assert story(reports, "a") == ["started", "failed", "started", "closed"]
    assert "pad is broken" not in solo.git("log", "-p", "ledger")
