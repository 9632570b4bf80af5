"""Pools of known agents and of several, with stand-ins for the programs."""

import pytest

from support.hooks import executable
from support.pools import (
    causes,
    failures,
    files_on_main,
    on_main,
    outcomes,
    push,
    read_until,
    story,
    troubles,
)
from support.world import finish

slow = pytest.mark.slow


def agents_of(reports, name):
    return [
        it["agent"] for it in reports if (it["event"], it.get("id")) == ("started", f"bd-{name}")
    ]


def test_exit_75_pauses_the_agent_and_costs_nothing(pools, ana, world, one_attempt):
    ana.add("a")
    reports = pools.run(ana, "[ -e half ] || { touch half; exit 75; }; commit", "--merge")
    assert story(reports, "a") == ["started", "paused", "started", "merged"]
    assert "agent is paused until" in next(it for it in reports if it["event"] == "note")["message"]
    assert {"a", "half"} <= set(files_on_main(world))
    assert (failures(ana, "a"), troubles(ana)) == ([], [])


@slow
def test_one_job_tries_after_an_outage_and_then_another_issue(pools, ana):
    ana.api.configure("claims.retry_after", "1m")
    ana.add("a", "b", "c")
    pools.agent('[ -e "$TRACE/over" ] && commit || { await go; exit 75; }')
    pool = pools.start(ana, "--jobs", 2, "--lease", "1h", is_clocked=True)
    for _ in range(2):
        read_until(pool, "started")
    pools.signal("go")
    for _ in range(2):
        read_until(pool, "paused")
    for pause, name in ((61, "bd-a"), (121, "bd-b")):
        pools.clock.set(pools.clock.now + pause)
        assert [read_until(pool, it)["id"] for it in ("started", "paused")] == [name, name]
    assert len(pools.runs()) == 4
    pools.signal("over")
    pools.clock.set(pools.clock.now + 241)
    assert read_until(pool, "summary")["totals"] == {"landed": 3}
    assert (finish(pool).code, causes(ana)) == (0, {})


@slow
def test_an_issue_that_begins_every_outage_does_not_hold_up_the_rest(pools, ana):
    ana.add("a", priority=0)
    ana.add("b", "c", "d", "e")
    reports = pools.run(ana, "[ $name != a ] || exit 75; commit")
    assert outcomes(reports) == {"a": "paused", **dict.fromkeys("bcde", "landed")}
    assert "questions" not in ana.api.get("a")


def test_each_agent_takes_its_filter_and_the_fallback_the_last_attempt(pools, ana):
    ana.api.configure("claims.max_attempts", 2)
    ana.add("a", labels=["docs"])
    ana.add("b", labels=["api"])
    ana.add("c")
    cheap, writer = pools.script("cheap", "exit 1"), pools.script("writer", "commit")
    agents = ("--agent", f"{writer} --label docs", "--agent", f"{cheap} --label api")
    reports = pools.work(ana, *agents, "--fallback", pools.script("strong", "commit"))
    assert outcomes(reports) == {"a": "landed", "b": "landed"}
    assert (agents_of(reports, "a"), agents_of(reports, "b")) == (["writer"], ["cheap", "strong"])


def test_the_fallback_goes_on_in_the_same_worktree_during_an_outage(pools, ana, world):
    ana.api.configure("claims.retry_after", "1h")
    ana.add("a")
    strong = pools.script("strong", "commit")
    reports = pools.run(ana, "touch half; exit 75", "--merge", "--fallback", strong)
    assert agents_of(reports, "a") == ["agent", "strong"]
    assert {"a", "half"} <= set(files_on_main(world))


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("others", [1, 0])
def test_an_agent_whose_key_is_refused_stops_and_a_person_is_told_once(pools, ana, bob, others):
    ana.add("a", "b")
    pools.known("refuse 401")
    more = ["--fallback", pools.script("other", "commit")] * others
    reports = pools.work(ana, "--agent", "claude", *more, code=1)
    assert (pools.runs(), causes(ana)) == (["a"], {})
    assert outcomes(reports) == ({"a": "landed", "b": "landed"} if others else {"a": "stopped"})
    [trouble] = troubles(bob)
    assert "claude cannot work: its key or login is refused" in trouble


def test_one_bad_start_does_not_end_the_night(pools, ana, one_attempt):
    ana.add("a")
    pools.known("[ $runs != 1 ] || { echo 'database is locked' >&2; exit 1; }; commit")
    reports = pools.work(ana, "--agent", "claude")
    assert story(reports, "a") == ["started", "paused", "started", "landed"]
    assert "it does not start (database is locked)" in ana.bd("logs", "a", "--job", 1).out


def test_an_error_is_masked_before_it_is_cut(pools, ana, one_attempt):
    ana.add("a")
    words = f"$PWD/file {'.' * 270} ghp_{'aB3' * 12}"
    pools.known(f"""printf '{{"type":"result","is_error":true,"result":"%s"}}' "{words}" """)
    pools.work(ana, "--agent", "claude", code=1)
    assert failures(ana, "a")[0].startswith(f"claude failed (file {'.' * 270} [a GitHub token])")


def test_a_missing_program_is_said_before_any_claim(ana, monkeypatch):
    ana.add("a")
    refused = ana.bd("work", "--agent", "true", "--fallback", "./gemini", code=1)
    assert "There is no program" in refused.err
    assert "events" not in ana.api.get("a")


def test_bd_commits_what_is_left_but_not_the_setups_files(pools, ana, world):
    push(ana, "Start", {"old": "x\n", "staged": "y\n"})
    ana.add("a")
    pools.known("""touch own; git add own; git commit -qm "Do a"
echo 1 > 'new [file]'; rm old; git rm -q staged
echo '{"type": "novel"}'; say Summary; printf '{"type": "resu'""")
    hook = '[ -e "$TRACE/tidy" ] || { touch "$TRACE/tidy"; echo 2 >> own; exit 1; }'
    executable(ana.path / ".git/hooks/pre-commit", f'#!/bin/sh\n[ ! -e "new [file]" ] || {hook}\n')
    pools.work(ana, "--agent", "claude", "--merge", "--setup", "touch 'n*'")
    assert on_main(world) == ["Start", "Do a", "a"]
    assert {"own", "new [file]", "old", "staged", "n*"} & set(files_on_main(world)) == {
        "own",
        "new [file]",
    }


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"echo ghp_{'aB3' * 12} > .env", "The job left a credential in .env"),
        (f"echo ghp_{'aB3' * 12} > .env; git add .env", "The job left a credential in .env"),
        ("touch half; git checkout -q --detach", "The job left its worktree off the branch"),
        ("touch half; refuse 400", "claude exited with status 1"),
    ],
)
def test_bd_commits_nothing_that_is_unsafe_or_unfinished(pools, ana, world, script, cause):
    ana.api.configure("claims.max_attempts", 2)
    ana.add("a")
    pools.known(script)
    pools.work(ana, "--agent", "claude", "--merge", code=1)
    assert [it.startswith(cause) for it in failures(ana, "a")] == [True, True]
    assert on_main(world) == []


@slow
@pytest.mark.parametrize(
    ("script", "kind"), [("true", "failed"), ("sleep 0.1; touch file", "merged")]
)
def test_a_sandboxed_agent_must_deal_with_a_conflict_that_has_no_markers(pools, ana, script, kind):
    push(ana, "Start", {"file": "1\n"})
    ana.api.configure("claims.max_attempts", 2)
    ana.add("a")
    person = f"(cd {ana.path}; git rm -q file; git commit -qm Gone; git push -q)"
    first = f"echo 2 > file; {person}"
    second = f'grep -q "conflicts in file" "$BD_PROMPT_FILE" && {{ {script}; }}'
    pools.known(f"if [ $runs = 1 ]; then {first}; else {second}; fi", "codex")
    reports = pools.work(ana, "--agent", "codex", "--merge", code=int(kind == "failed"))
    assert outcomes(reports) == {"a": kind}
    if kind == "failed":
        assert failures(ana, "a")[1].startswith("The job left conflicts in file")


def test_stored_agents_give_way_to_what_is_typed(pools, ana):
    ana.add("a")
    pools.known("true")
    ana.git("config", "--add", "bd.work.agent", "claude --jobs 2")
    ana.git("config", "--add", "bd.work.agent", "claude --model opus")

    def would_run(*words):
        return (
            ana.bd("work", "--dry-run", *words)
            .out.partition("\n")[0]
            .replace(f"{ana.world.root}/bin/", "")
        )

    assert would_run("--", "-x") == "Would run claude -x and claude --model opus -x, 3 at a time"
    assert would_run("--", "claude", "-p") == "Would run claude -p, 1 at a time"
    ana.git("config", "bd.work.command", "claude -p")
    assert would_run("--agent", "claude") == "Would run claude, 1 at a time"
    assert "has both" in ana.bd("work", code=1).err


@pytest.mark.parametrize("status", [400, 429])
def test_what_a_broken_run_left_is_not_merged_by_one_that_adds_nothing(pools, ana, world, status):
    ana.add("a")
    pools.known(f"[ $runs = 1 ] && {{ touch half; refuse {status}; }}; say 'I cannot go on'")
    assert outcomes(pools.work(ana, "--agent", "claude", "--merge")) == {"a": "escalated"}
    assert on_main(world) == []
