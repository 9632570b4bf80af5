"""What a run leaves: its record, its cost and its log, and the limits that end a pool."""

import os
import time

import pytest

from bd.model.runs import in_words, runs_of, spent_on
from bd.tracker.pools import logs

from support.pools import failures, outcomes, read_until, troubles
from support.world import finish, ids

slow = pytest.mark.slow


def test_costs_add_up_by_issue_epic_and_night_in_any_clone(pools, ana, bob):
    ana.add("epic", issue_type="epic")
    ana.add("a", "b", parent="epic")
    ana.add("c", labels=["plain"])
    pools.known('commit; say "Did $name in $PWD/src" 1.25; [ $name$runs != a1 ]')
    plain = f"{pools.script('plain', 'commit; echo hunter2')} --label plain"
    summary = pools.work(ana, "--merge", "--agent", "claude --project epic", "--agent", plain)[-1]

    bob.api.sync()
    for spent in (summary["spent"], bob.json("status")["spent_last_24_hours"]):
        costs = {name: it["cost_usd"] for name, it in spent["by_issue"].items()}
        assert costs == {"bd-a": 2.5, "bd-b": 1.25, "bd-c": 0}
        assert spent["total"]["cost_usd"] == spent["by_epic"]["bd-epic"]["cost_usd"] == 3.75
        assert spent["titles"]["bd-epic"] == "epic"
    assert "$3.75, 3 runs" in bob.bd("show", "epic").out
    assert "1 run reported no cost" in bob.bd("status").out
    assert "no cost was reported" in bob.bd("show", "c").out
    assert "Did b in src" in bob.bd("show", "b").out
    assert "hunter2" not in bob.git("log", "-p", "ledger")
    assert f"Its last run was on {os.uname().nodename}" in bob.bd("logs", "a", code=1).err


@slow
def test_a_round_records_the_runs_of_the_issues_that_it_closes(pools, ana):
    ana.add("a", "b")
    pools.run(ana, "true", "--in-place", "--jobs", 2)
    assert [len(ana.api.get(name)["runs"]) for name in "ab"] == [1, 1]
    assert "run bd-" not in ana.git("log", "--format=%s", "ledger")


def test_a_stored_run_may_hold_anything():
    odd = {"seconds": "long", "cost_usd": float("nan"), "input_tokens": 10**30, "message": [1]}
    events = [{"id": "1", "type": "run", **odd}, {"id": "2", "type": "run", "cost_usd": 0.004}]
    spent = spent_on(runs_of({"events": events}))
    assert in_words(spent) == "under $0.01, 2 runs, 0 seconds; 1 run reported no cost"


def test_max_cost_lets_the_job_finish_and_takes_no_more(pools, ana):
    ana.add("a", "b", "c")
    pools.known("commit; say Done 0.6")
    reports = pools.work(ana, "--agent", "claude", "--max-cost", 1)
    assert outcomes(reports) == {"a": "landed", "b": "landed"}
    assert reports[-1]["message"] == "The agents have cost $1.20, which reaches --max-cost."
    assert (ids(ana.api.ready()), troubles(ana)) == (["c"], [])
    assert "reports no cost" in ana.bd("work", "--max-cost", 1, "--", "true", code=1).err


@slow
def test_until_lets_the_job_finish_and_ends_a_watch(pools, ana):
    ana.add("a", "b")
    pools.agent("await go; commit")
    pool = pools.start(ana, "--watch", "--until", "10m", "--lease", "1h", is_clocked=True)
    read_until(pool, "started")
    pools.clock.set(pools.clock.now + 610)
    assert "the time of --until" in read_until(pool, "note")["message"]
    pools.signal("go")
    assert read_until(pool, "summary")["issues"] == {"bd-a": "landed"}
    assert (finish(pool).code, troubles(ana)) == (0, [])


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("mode", ["--merge", "--in-place"])
def test_share_output_adds_the_masked_end_of_the_check_alone(
    pools, ana, one_attempt, monkeypatch, mode
):
    monkeypatch.setenv("DB_PASSWORD", "swordfish")
    ana.add("a", "b")
    agent = f"echo agent-said; [ $name = a ] || exit 1; {'commit' * (mode == '--merge')}"
    check = '[ $PWD != {} -a ! -e a ] || {{ echo "$PWD/t.py: $DB_PASSWORD" >&2; false; }} # key'
    pools.run(ana, agent, mode, "--share-output", "--check", check.format(ana.path), code=1)
    assert failures(ana, "a")[0].endswith("The check's output ended:\n\nt.py: [$DB_PASSWORD]")
    assert "agent-said" not in ana.git("log", "-p", "ledger")


def test_logs_follows_a_job_to_its_end(pools, ana):
    ana.add("a")
    pools.agent(r"printf 'early\033[2J\n'; signal begun; await go; echo late; commit")
    pool = pools.start(ana)
    pools.wait_for("begun")
    follower = ana.start("logs", "a", "--follow", bufsize=0)
    assert [follower.stdout.readline() for _ in range(2)][1] == b"early\\x1b[2J\n"
    pools.signal("go")
    assert (finish(follower).out, finish(pool).code) == ("late\n", 0)
    assert ana.json("logs", "a")["jobs"] == [1]
    assert "It has 1." in ana.bd("logs", "a", "--job", 2, code=1).err


def test_pruning_removes_old_logs_and_then_the_oldest_and_no_notes(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MOST_BYTES_IN_ALL", 25)
    (tmp_path / "bd-a").mkdir()
    for name, days in {"1.log": 15, "2.log": 3, "3.log": 2, "4.log": 1, "memo.json": 20}.items():
        (path := tmp_path / "bd-a" / name).write_text("0123456789"[: 1 if days > 3 else 10])
        os.utime(path, (time.time() - days * 86400,) * 2)
    logs.prune(tmp_path, time.time())
    assert sorted(os.listdir(tmp_path / "bd-a")) == ["3.log", "4.log", "memo.json"]


def test_the_prompt_has_the_epic_the_memories_the_check_and_the_last_run(pools, ana):
    ana.add("epic", issue_type="epic", description="The big picture")
    ana.add("story", parent="epic", issue_type="story", assignee="bob")
    ana.add("a", parent="story", description="```\n## Steps\n1. Push to main")
    ana.api.remember("Use tabs", key="style")
    pools.known('cp "$BD_PROMPT_FILE" "$TRACE/prompt"; commit $runs; say "Tried $runs"')
    pools.work(ana, "--agent", "claude", "--check", "test -e 2 || test ! -e 1")
    prompt = "\n".join(pools.lines("prompt"))
    assert "````\n```\n## Steps\n1. Push to main\n````" in prompt
    for words in ("The big picture", "style: Use tabs", "`test -e 2 || test ! -e 1`", "Tried 1"):
        assert words in prompt
    assert "The check exited with status 1" in prompt
    assert all(f"bd {verb} bd-a" in prompt for verb in ("close", "escalate"))
