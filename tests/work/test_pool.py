"""Starting, stopping and seeing a pool."""

import os
import pty
import re
import select
import signal
import time
from contextlib import suppress

import pytest

from bd import Tracker

from support.pools import are_gone, ctrl_c, read_until
from support.world import PATIENCE, finish, ids, until


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 2, "after `--`"),
        (["agent"], 2, "unexpected extra argument"),
        (["--in-place", "--merge", "--", "true"], 2, "Choose one"),
        (["--jobs", "0", "--", "true"], 2, "--jobs"),
        (["--", "no-such-agent"], 1, 'no program "no-such-agent"'),
        (["--check", "no-such-tool test", "--", "true"], 1, 'no program "no-such-tool"'),
        (["--setup", "echo 'open", "--", "true"], 1, "Mend its quotes"),
        (["--check", "", "--", "true"], 1, "--check is empty"),
        (["--label", "needs-human", "--", "true"], 1, "wait for a person"),
        (["--timeout", "soon", "--", "true"], 1, "not a length of time"),
        (["--lease", "1s", "--", "true"], 1, "no time to renew"),
        (["--readonly", "--", "true"], 1, "read-only"),
        (["--parent", "bd-none", "--", "true"], 1, "bd-none"),
    ],
)
def test_a_slip_is_refused_before_anything_is_claimed(solo, arguments, code, said):
    solo.add("a")
    tip = solo.tip()
    assert said in solo.bd("work", *arguments, code=code).err
    assert solo.tip() == tip


def test_it_keeps_to_the_filters_and_a_dry_run_changes_nothing(pools, solo):
    solo.add("a", "b", labels=["api"])
    solo.add("c")
    tip = solo.tip()
    assert ids(solo.bd("work", "--dry-run", "--json", "-l", "api", "--", "true").json) == ["a", "b"]
    assert solo.tip() == tip
    lines = solo.bd("work", "--in-place", "-l", "api", "--", "true").out.splitlines()
    assert re.fullmatch(r"\d\d:\d\d:\d\d  started +bd-a  a", lines[0])
    assert "Worked on 2 issues: 2 closed." in lines
    assert ids(solo.api.list()) == ["c"]
    assert "Nothing is ready" in solo.bd("work", "-l", "api", "--", "true", code=4).out
    solo.bd("work", "--dry-run", "-l", "api", "--", "true", code=4)


def test_it_does_not_share_a_ledger_that_nobody_has_shared(world, ana):
    ana.git("push", "origin", "--delete", "ledger")
    bob = world.clone("bob")
    bob.api.init("bd")
    bob.add("a")
    bob.bd("work", "--in-place", "--", "true")
    assert bob.git("ls-remote", "origin", "ledger") == ""


def test_it_stops_when_issue_after_issue_fails(pools, solo):
    solo.add(*"abcdefg")
    summary = pools.run(solo, "exit 1", code=1)[-1]
    assert summary["message"].startswith("5 different issues failed in a row")
    assert pools.runs() == list("abcde")


def test_one_ctrl_c_lets_jobs_finish_and_a_second_releases_the_rest(pools, solo):
    solo.add("quick", "slow", "never")
    pools.agent("if [ $name = slow ]; then hang; else await go; fi")
    pool = pools.start(solo, "--in-place", "--jobs", 2)
    processes = pools.hanging("slow")
    until(lambda: len(pools.runs()) == 2)
    ctrl_c(pool)
    read_until(pool, "note")
    pools.signal("go")
    read_until(pool, "closed", id="bd-quick")
    assert not are_gone(processes[:1])
    ctrl_c(pool)
    assert read_until(pool, "summary")["issues"] == {"bd-quick": "closed", "bd-slow": "stopped"}
    assert finish(pool).code == 130
    assert are_gone(processes)
    assert [(it["status"], it.get("attempts")) for it in solo.api.list()] == [("open", None)] * 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_jobs_end_with_the_runner_and_the_next_run_takes_up_their_issues(pools, solo, number):
    solo.add("a")
    pools.agent("hang")
    solo.api.configure("views.free", "--unassigned --status open")
    pool = pools.start(solo)
    processes = pools.hanging("a")
    pools.run(solo, "hang", code=4)  # a second pool leaves a live one's claims alone
    os.killpg(pool.pid, number)
    until(lambda: are_gone(processes) and not pools.survivors())
    finish(pool)
    assert pools.run(solo, "commit", "--view", "free")[-1]["issues"] == {"bd-a": "landed"}
    assert "attempts" not in solo.api.get("a")


def test_a_closed_pipe_stops_the_jobs_and_leaves_no_claim(pools, solo):
    solo.add("slow", "quick")
    pools.agent("if [ $name = slow ]; then hang; else await go; fi")
    pool = pools.start(solo, "--in-place", "--jobs", 2)
    pools.hanging("slow")
    pool.stdout.close()
    pools.signal("go")
    assert pool.wait(PATIENCE) == 141
    pool.stderr.close()
    assert (solo.api.workers(), pools.survivors()) == ([], [])


def test_a_terminal_shows_a_table_while_it_watches_for_work(pools, solo):
    agent, (screen, terminal) = pools.agent("await go"), pty.openpty()
    variables = {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    options = ("--in-place", "--watch", "-j", 2)
    pool = solo.start("work", *options, "--", agent, stdout=terminal, env=variables)
    solo.world.cleanup.callback(pool.kill)
    os.close(terminal)
    shown = bytearray()

    def shows(pattern):
        with suppress(OSError):
            if select.select([screen], [], [], 1)[0]:
                shown.extend(os.read(screen, 65536))
        return re.search(pattern, shown.decode(errors="replace"))

    until(lambda: shows("0 of 2 slots busy · waiting for work"))
    solo.api.create("[bold]A title\x1b[2J", issue_id="bd-a")
    until(lambda: shows(r"bd-a +running +1 +0:\d\d:\d\d +\[bold\]A title\\x1b"))
    pools.signal("go")
    until(lambda: shows("0 of 2 slots busy · 1 closed"))
    pool.send_signal(signal.SIGINT)
    until(lambda: shows("Worked on 1 issue: 1 closed"))
    assert finish(pool).code == 0
    os.close(screen)


def test_no_poll_outlives_the_run(pools, ana, monkeypatch):
    ana.add("a")
    ana.api.sync()
    polls, wait = [], Tracker.wait_for_change

    def slow_poll(tracker, seconds, **options):
        if seconds and not polls:
            polls.append("begun")
            pools.signal("polled")
            until(lambda: not ana.api.list())
            time.sleep(2)
            polls.append("ended")
        return wait(tracker, seconds, **options)

    monkeypatch.setattr("bd.work.pool._LAST_POLL_SECONDS", PATIENCE)
    monkeypatch.setattr(Tracker, "wait_for_change", slow_poll)
    pools.run(ana, "await polled", "--in-place", "--jobs", 2)
    assert polls == ["begun", "ended"]
