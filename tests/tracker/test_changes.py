"""The feed of changes, `bd watch`, and the filters of `bd history`."""

import json
import shlex
import sys

import pytest

from bd import Filter
from bd.errors import NotFound

from support.world import Clock, ids, sync


def told(rows):
    return [(row["commit"], row.get("id")) for row in rows]


def test_going_on_from_any_cursor_misses_nothing_across_a_merge(ana, bob):
    ana.add("a", "b")
    sync(ana, bob)
    bob.tracker(clock=Clock(1e9)).update("a", title="Older, and merged later")
    bob.api.comment("b", "From bob")
    start = ana.api.changes().cursor
    ana.api.update("a", "b", title="By ana")
    ana.api.sync()
    before_merge = ana.api.changes(start).cursor
    bob.api.remember("A note")
    bob.api.sync()
    ana.api.sync()

    rows = ana.api.changes(start)
    assert sorted(it["action"] for it in rows) == [
        *("comment", "merge", "remember", "update", "update", "update")
    ]
    assert (rows[-1]["id"], rows[-1]["needs_you"]) == ("bd-a", "conflicts")
    for place, row in enumerate(rows, 1):
        assert set(told(rows[place:])) <= set(told(ana.api.changes(row["cursor"])))
    assert ana.api.changes(rows[-1]["cursor"]) == []
    assert {it["actor"] for it in ana.api.changes(before_merge)} == {"bob"}
    assert len(ana.api.changes(before_merge)) == 4


def test_a_cursor_that_the_history_lacks_is_refused(solo):
    solo.add("a")
    elsewhere = solo.git("commit-tree", "-p", "ledger", "-m", "not here yet", "ledger^{tree}")
    for cursor in (elsewhere, "0" * 40, solo.git("rev-parse", "HEAD")):
        with pytest.raises(NotFound, match="does not have the cursor"):
            solo.api.changes(cursor)
    assert "bd history --since" in solo.bd("watch", "--since", "2h", code=1).err


def test_filters_and_what_needs_a_person(solo):
    solo.add("a", "b")
    solo.add("c", labels=["api"])
    solo.api.configure("claims.max_attempts", 1)
    start, agent = solo.api.changes().cursor, solo.tracker(worker="w1")
    agent.claim("a")
    agent.submit_plan("a", "Steps")
    agent.escalate("a", "Why?")
    solo.api.comment("a", "Looking")
    solo.api.claim("b")
    solo.api.release("b", failed=True)
    for _ in range(4):
        solo.api.claim("c")
        solo.api.release("c")
    kinds = [row["needs_you"] for row in solo.api.changes(start, needs_you=True)]
    assert kinds == ["plans", "escalations", "exhausted", "returning"]
    assert ids(solo.api.changes(start, by="w1")) == ["a"] * 3
    assert ids(solo.api.changes(start, Filter(labels=["api"]))) == ["c"] * 8
    assert [row["action"] for row in solo.api.changes(last=2)] == ["claim", "release"]


def test_watch_prints_a_change_from_the_remote_as_it_arrives(ana, bob):
    start = bob.api.changes().cursor
    watcher = bob.start("watch", "--json", "--needs-you", "--since", start)
    with watcher:
        try:
            ana.add("a")
            for text in ("One?", "Two?"):
                ana.api.escalate("a", text)
                change = json.loads(watcher.stdout.readline())
                assert (change["comments"][0]["text"], change["cursor"]) == (text, ana.tip())
        finally:
            watcher.kill()


def test_exec_gets_each_change_on_stdin_and_may_fail(solo):
    start, title = solo.tip(), "$(touch x); \x1b[2J"
    solo.api.create(title)
    solo.add("b")
    script = "import sys; open('log', 'a').write(sys.stdin.read())"
    command = shlex.join([sys.executable, "-c", script])
    result = solo.bd("watch", "--since", start, "--once", "--exec", command)
    lines = (solo.path / "log").read_text().splitlines()
    assert [json.loads(line)["title"] for line in lines] == [title, "b"]
    assert "\x1b" not in result.out
    assert f"--since {solo.tip()[:12]}" in result.err
    for odd in ("no-such-program", "'open", ""):
        solo.bd("watch", "--exec", odd, code=1)


def test_a_watch_stops_before_the_change_for_which_its_command_fails(solo):
    start = solo.tip()
    solo.add("a")
    handled = solo.tip()
    solo.add("b")
    solo.add("c")
    command = shlex.join([sys.executable, "-c", "import sys; sys.exit('bd-b' in input())"])
    result = solo.bd("watch", "--json", "--since", start, "--exec", command, "--once", code=1)
    assert [json.loads(line)["id"] for line in result.out.splitlines()] == ["bd-a"]
    assert f"--since {handled[:12]}" in json.loads(result.err)["hint"]


def test_history_since_and_by(solo):
    solo.add("a")
    old = solo.tracker(worker="w1", clock=Clock(solo.api.now() / 1e6 - 7200))
    solo.tracker(worker="w10").comment("a", "New")
    old.comment("a", "Two hours ago")
    for target in ([], ["a"]):
        recent = solo.json("history", *target, "--since", "30m")
        assert [row["worker"] for row in recent if row["action"] == "comment"] == ["w10"]
        assert [row["worker"] for row in solo.json("history", *target, "--by", "w1")] == ["w1"]
    assert len(solo.json("history", "--since", "yesterday", "--by", "solo", "-n", "2")) == 2
    assert solo.bd("history", "--by", "nobody").out == "No changes match.\n"
    assert "not a date" in solo.bd("history", "--since", "soon", code=1).err
