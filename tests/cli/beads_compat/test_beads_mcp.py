"""beads-mcp, unmodified, with bd as its binary. `.ci/install-beads-clients` installs it."""

import shutil
from pathlib import Path

import pytest

from support.mcp_client import connect
from support.world import BD, Clone, ids, need

pytestmark = pytest.mark.slow
TOOLS = Path(__file__).parents[3] / ".tools"
SETTINGS = {
    "BEADS_PATH": BD,
    "BEADS_ACTOR": "robot",
    "BEADS_NO_AUTO_FLUSH": "true",
    "BEADS_NO_AUTO_IMPORT": "true",
    # Its framework would otherwise ask the internet for a newer version of itself.
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


def test_every_tool(world, solo):
    program = need(shutil.which("beads-mcp", path=TOOLS / "beads-mcp" / "bin"), "beads-mcp")
    solo.bd("setup", "beads")
    (solo.path / "src").mkdir()
    inside = Clone(world, solo.path / "src")
    call = world.cleanup.enter_context(connect(inside, program, env=SETTINGS, mode="legacy"))
    assert "bd ready" in call.resource("beads://quickstart")

    made = call(
        "create",
        title="-pthread is missing",
        description="-x",
        design="How",
        acceptance="When",
        external_ref="gh-9",
        priority=1,
        issue_type="bug",
        labels=["api", "ui"],
        id="bd-a",
        brief=False,
    )
    assert (made["title"], made["description"], made["labels"]) == (
        "-pthread is missing",
        "-x",
        ["api", "ui"],
    )
    call("create", title="--wait", id="bd-b", deps=["bd-a"])
    call("create", title="Third", id="bd-c", assignee="mira")
    call("dep", issue_id="bd-c", depends_on_id="bd-a", dep_type="discovered-from")

    assert ids(call("ready")) == ["a", "c"]
    assert ids(call("ready", labels=["api"], unassigned=True, sort_policy="hybrid")) == ["a"]
    assert ids(call("list", status="open", labels_any=["ui", "x"], query="pthread")) == ["a"]
    assert sorted(ids(call("list", unassigned=True))) == ["a", "b"]
    [waiting] = call("blocked")
    assert (waiting["title"], waiting["blocked_by"]) == ("--wait", ["bd-a"])
    assert ids(call("show", issue_id="bd-b")["dependencies"]) == ["a"]
    assert ids(call("show", issue_id="bd-a")["dependents"]) == ["b", "c"]

    assert call("claim", issue_id="bd-a", brief=False)["assignee"] == "robot"
    assert "mira" in call("claim", issue_id="bd-c", fails=True)
    call("update", issue_id="bd-a", status="open")
    assert "claim" not in solo.api.get("a")
    call("update", issue_id="bd-a", status="in_progress", priority=0, notes="One", title="New")
    call("note", issue_id="bd-a", text="- two")
    call("comment", issue_id="bd-a", text="-f is ignored")
    assert call("comments", issue_id="bd-a")[-1]["text"] == "-f is ignored"
    issue = solo.api.get("a")
    assert (issue["claim"]["actor"], issue["priority"]) == ("robot", 0)
    assert issue["notes"] == "One\n- two"

    call("close", issue_id="bd-a", reason="Done")
    summary = call("stats")["summary"]
    assert [summary[f"{name}_issues"] for name in ("total", "closed", "ready")] == [3, 1, 2]
    call("reopen", issue_ids=["bd-a"], reason="Again")
    assert solo.api.get("a")["status"] == "open"

    assert call("admin", action="validate", fix_all=True)["ok"]
    assert call("admin", action="repair", fix=True)["ok"]
    assert call("admin", action="schema")["issue_count"] == 3
    assert not call("admin", action="migration")["changed"]
    assert not call("admin", action="pollution", clean=True)["changed"]

    fresh = world.repository("fresh")
    call("context", action="set", workspace_root=str(fresh.path))
    call("context", action="init", prefix="new")
    assert fresh.api.get(call("create", title="First")["id"])["id"].startswith("new-")
