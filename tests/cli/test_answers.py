"""What the commands say, where a true but bare answer would mislead."""

import json
import shutil
import subprocess
import time

import pytest

from bd.cli.render.style import width_of
from bd.store.local.session import Session

from support.world import Clock, ids, need


def child_of(parent):
    return {"dependencies": [{"depends_on_id": parent, "type": "parent-child"}]}


def test_an_empty_ready_list_names_an_expired_lease(solo):
    solo.add("x", "y")
    solo.tracker(clock=Clock(time.time() - 3600)).claim("x", lease="1m")
    solo.api.claim("y")
    why = solo.api.why_nothing_ready()
    assert (why["claimed"], why["expired"]) == (2, 1)
    assert "1 lease has run out: take over with `bd reclaim`" in solo.bd("ready").out


def test_an_empty_ready_list_names_an_epic_that_can_be_closed(solo):
    solo.add("epic", issue_type="epic")
    assert "close-eligible" not in solo.bd("ready").out
    solo.add("x", parent="epic")
    solo.api.close("x")
    assert solo.bd("ready").out == (
        "Nothing is ready: there are no unclosed issues, apart from 1 epic.\n"
        "1 epic has only closed children: run `bd epic close-eligible`.\n"
    )


def test_a_close_stands_whether_or_not_there_is_more_to_claim(solo):
    solo.add("x")
    solo.add("y", blocked_by=["x"])
    assert solo.json("close", "x", "--claim-next")["claimed"]["id"] == "bd-y"
    last = solo.bd("close", "y", "--claim-next", "--json")
    assert (last.json[0]["status"], "Nothing is ready" in last.err) == ("closed", True)


def test_the_status_blocked_points_to_the_issues_that_wait(solo):
    solo.add("x")
    assert solo.bd("list", "-s", "blocked").err == ""
    solo.add("y", "z", blocked_by=["x"])
    assert "`bd blocked` for the 2 open issues" in solo.bd("list", "-s", "blocked").err
    assert "Showing 1 of 2 that are blocked. " in solo.bd("blocked", "-n", "1").out


def test_marks_are_shown(solo, monkeypatch):
    now = solo.api.now()
    monkeypatch.setattr(Session, "now", lambda _: now)  # so that no midnight passes
    solo.add("x", due_at="2020-01-01", ephemeral=True, pinned=True)
    solo.add("y", due_at="today")
    assert "task  ephemeral  pinned  overdue\n" in solo.bd("show", "x").out
    assert [row[:4] for row in solo.bd("list").out.splitlines() if "(overdue)" in row] == ["bd-x"]
    assert "bd-x is ephemeral and pinned" in solo.bd("deps", "x").out
    solo.api.close("x")
    assert "overdue" not in solo.bd("show", "x").out


def test_ephemeral_issues_count_only_if_real_work_waits_for_them(solo):
    solo.add("w1", "needed", ephemeral=True)
    solo.add("w2", blocked_by=["w1"], ephemeral=True)
    solo.add("w3", blocked_by=["w2"], ephemeral=True)
    solo.add("real", blocked_by=["needed"])
    for found in (solo.api.order(), solo.api.critical_path(), solo.api.graph()["nodes"]):
        assert ids(found) == ["needed", "real"]
    assert ids(solo.api.bottlenecks()) == ["needed"]
    assert ids(solo.api.critical_path("w3")) == ["w1", "w2", "w3"]


def test_children_are_drawn_under_their_parent_and_urgent_work_on_top(solo):
    solo.load(
        [
            {"id": "bd-epic", "issue_type": "epic"},
            *({"id": f"bd-c{n}", "priority": n // 2, **child_of("bd-epic")} for n in range(8)),
            {"id": "bd-hen", **child_of("bd-egg")},
            {"id": "bd-egg", **child_of("bd-hen")},
        ]
    )
    text = solo.bd("graph", "epic").out
    assert text.startswith("·  bd-epic   P2 bd-epic\n  ●  bd-c0 ")
    assert "in bd-epic" not in text
    for form in ("text", "mermaid"):
        assert all(name in solo.bd("graph", "--format", form).out for name in ("bd-hen", "bd-egg"))
    source = solo.bd("graph", "--format", "dot").out
    assert ('subgraph "cluster bd-epic"' in source, source.count("dashed")) == (True, 2)
    dot = [need(shutil.which("dot"), "Graphviz"), "-Tplain"]
    drawn = subprocess.run(dot, input=source, capture_output=True, text=True, check=True)
    rows = [line.split() for line in drawn.stdout.splitlines() if line.startswith("node")]
    height = {row[1].strip('"'): float(row[3]) for row in rows}
    assert (height["bd-c0"] > height["bd-c7"], len(height), drawn.stderr) == (True, 10, "")


def test_history_names_explicit_workers_and_what_an_undo_undid(solo):
    solo.add("x")
    solo.bd("claim", "x", "--worker", "a1")
    solo.bd("claim", "x", "--worker", "a2", "--force")
    solo.bd("update", "x", "-p", "0")
    undone = solo.tip()[:10]
    assert solo.bd("undo").out == "Undid: update bd-x: x\n    priority: 0 → 2\n"
    story = solo.bd("history", "x").out
    for part in ("solo  create", "solo (worker a2)  claim", "from solo (worker a1)"):
        assert part in story
    assert f"undo of {undone} (update)" in story
    solo.bd("release", "x", "--worker", "a2", "--note", "Half done")
    assert "Handoff from solo (worker a2):" in solo.bd("claim", "x").out


def test_fields_reach_nested_issues_or_say_that_they_found_nothing(solo):
    solo.add("epic", issue_type="epic")
    solo.add("x", parent="epic")
    assert solo.json("graph", "--fields", "id")["nodes"] == [{"id": "bd-x"}, {"id": "bd-epic"}]
    assert solo.json("epic", "status", "--fields", "id,total_children") == [
        {"epic": {"id": "bd-epic"}, "total_children": 1}
    ]
    assert "No row has the field id" in solo.bd("stats", "--fields", "id").err
    assert solo.bd("list", "--fields", "assignee").err == ""


def test_a_memory_cannot_take_the_key_that_json_reserves(solo):
    assert "schema-version" in solo.bd("remember", "7", "--key", "schema_version", code=1).err


def test_a_json_error_carries_the_notes_that_came_before_it(solo):
    solo.add("x")
    solo.file("x").write_text("title: [")
    error = json.loads(solo.bd("show", "nothing", "--json", code=1).err)
    assert "bd-x.yaml" in error["notes"][0]
    assert "bd-x.yaml" in solo.bd("list", "--json").err


def test_rows_fit_the_terminal(solo, monkeypatch):
    long = {
        "title": "A long title, 日本語 too " * 9,
        "labels": ["a-long-label" * 3],
        "assignee": "m",
    }
    name = "bd-" + "long" * 7
    solo.load([{"id": name, "issue_type": "epic", **long}])
    solo.load([{"id": "bd-x", **long, **child_of(name)}, {"id": "bd-lost", **child_of("bd-gone")}])
    for status in ("open", "in_review"):
        solo.api.create(**long, blocked_by=["x"], issue_type="milestone", status=status)
    commands = ("commands.graph.dependencies", "commands.setup.settings")
    for module in ("render.lists", "render.graph", *commands):
        monkeypatch.setattr(f"bd.cli.{module}.terminal_width", lambda: 80)
    for command in (
        *("list", "ready", "blocked", "bottlenecks", "epic status"),
        *("doctor", "graph", "dep tree x"),
    ):
        rows = solo.bd(*command.split()).out.splitlines()
        # A path that is too long for its line stays whole, so that it can be copied.
        assert 60 < max(width_of(row) for row in rows if str(solo.path) not in row) <= 80, command


@pytest.mark.parametrize(("typed", "meant"), [("start", "claim"), ("log", "history")])
def test_other_tools_words_lead_to_ours(solo, typed, meant):
    assert f"Did you mean {meant}?" in solo.bd(typed, code=2).err


def test_help_is_exact(solo):
    from bd.store.index.selection import ORDERS

    words = solo.bd("list", "--help").out.replace(",", " ").split()
    assert ([name for name in ORDERS if name not in words], "[x>=0]" in words) == ([], False)
    assert "at most N changes" in solo.bd("history", "--help").out
