import sys

import pytest

from bd.mcp import tools as functions

from support.mcp_client import connect
from support.world import BD, ids

PLAN = """
title: Login
children:
  - {name: db, title: Add the table, priority: 1}
  - {name: api, title: Add the endpoint, blocked_by: [db], gate: true}
"""


@pytest.fixture
def serve(world):
    return lambda clone, **options: world.cleanup.enter_context(
        connect(clone, BD, "mcp", **options)
    )


def test_an_agent_plans_works_and_shares(ana, bob, serve):
    agent = serve(ana)
    tools = {tool.name: tool for tool in agent.tools()}
    assert tools.keys() == {
        *("prime", "ready", "search", "show", "claim", "release", "create", "create_plan"),
        *("update", "link", "comment", "submit_plan", "close", "sync"),
        *("wait", "checkpoint", "land"),
    }
    assert all(len(tool.description) > 30 for tool in tools.values())
    reads = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reads == {"prime", "ready", "search", "show"}
    assert tools["close"].input_schema["required"] == ["id", "reason"]

    assert agent("create_plan", plan=PLAN, dry_run=True)["would_create"] == ["Login", "db", "api"]
    assert "no unclosed issues" in agent("ready")["why"]
    epic, db, api = (made["id"] for made in agent("create_plan", plan=PLAN)["created"])
    assert [row["id"] for row in agent("ready", project=epic)["issues"]] == [db]
    assert agent("search", blocked=True)["issues"][0]["blocked_by"] == [db]

    taken = agent("claim", lease="30m")
    assert (taken["id"], taken["claim"]["lock"]) == (db, "remote")
    assert agent("claim", id=db, lease="2h")["claim"]["expires_at"] > taken["claim"]["expires_at"]
    assert f"## You hold\n- {db}" in agent("prime")

    found = agent("create", title="-1 rows 日本", priority="P3", discovered_from=db)["id"]
    assert agent("link", id=found, depends_on=api)["status"] == "added"
    assert agent("link", id=db, depends_on=found, fails=True)["code"] == "cycle"
    assert agent("link", id=found, depends_on=api, remove=True)["status"] == "removed"
    agent("comment", id=found, text="Which database?", needs_human=True)
    assert agent("search", query="which DATABASE")["issues"][0]["labels"] == ["needs-human"]

    seen = agent("show", id=db)["revision"]
    agent("update", id=db, append_notes="Half done", expected_revision=seen)
    stale = agent("update", id=db, title="Late", expected_revision=seen, fails=True)
    assert stale["code"] == "revision_changed"
    assert [row["id"] for row in agent("close", id=db, reason="Added")["unblocked"]] == [api]

    agent("claim", id=api)
    agent("submit_plan", id=api, text="One route", scope=["src/**"])
    assert agent("sync")["unpushed"] == 0
    bob.api.sync()
    bob.api.get(api)
    bob.api.approve(api)
    assert agent("sync")["incoming"] == [api]
    assert agent("show", id=api)["approval"] == bob.api.get(api)["approval"]
    assert bob.api.get(found)["title"] == "-1 rows 日本"
    assert bob.api.get(db)["notes"] == "Half done"


def test_an_agent_needs_no_id_for_its_issue_and_hands_it_over(solo, serve):
    solo.add("a")
    agent = serve(solo)
    assert "you hold none" in agent("show", fails=True)["error"]
    agent("claim")
    assert agent("comment", text="Half done")["id"] == agent("show")["id"] == "bd-a"
    [hit] = agent("search", query="half")["issues"]
    assert hit["match"] == {"field": "comments", "excerpt": "Half done"}
    assert agent("release", id="bd-a", to="Mira", note="Yours")["assignee"] == "Mira"


def test_an_agent_drops_an_issue(solo, serve):
    solo.add("a")
    agent, drop = serve(solo), {"id": "bd-a", "reason": "Not needed", "not_planned": True}
    assert "on its own" in agent("close", **drop, claim_next=True, fails=True)["error"]
    assert agent("close", **drop)["status"] == "closed"
    assert solo.api.get("bd-a")["events"][-1]["type"] == "drop"


def test_an_agent_fails_asks_waits_and_lands_alone(ana, bob, serve):
    agent = serve(ana)
    ana.add("a")
    ana.add("gated", gated=True, priority=3)
    assert agent("claim", labels=["none"], wait=1, fails=True)["code"] == "nothing_ready"
    agent("update", id="a", scope=["src/**"])
    assert agent("claim")["scope"] == ["src/**"]
    assert agent("release", id="a", failed=True, note="Flaky")["attempts"]["failures"] == 1
    assert "tried again" in agent("ready")["issues"][0]["passed_over"]
    assert ids(agent("ready", claimable=True)["issues"]) == ["gated"]

    assert agent("claim", id="a")["attempts"]["failures"][0]["text"] == "Flaky"
    assert agent("comment", id="a", text="Skip it?", needs_human=True)["published"]
    assert agent("wait", id="a", seconds=0, fails=True)["code"] == "no_answer"
    bob.api.sync()
    bob.api.get("a")
    bob.api.answer("a", "Yes", keep_claim=True)
    assert agent("wait", id="a")["answers"][0]["text"] == "Yes"
    assert agent("close", id="a", reason="Done", lease="1h", fails=True)["code"] == "usage"
    assert agent("close", id="a", reason="Done", claim_next=True)["claimed"]["id"] == "bd-gated"

    agent("submit_plan", id="gated", text="One file")
    bob.api.sync()
    bob.api.get("gated")
    bob.api.approve("gated")
    assert agent("wait", id="gated")["approval"]["verdict"] == "approved"
    head = ana.commit("Do it\n\nRefs: bd-gated")
    assert agent("land", id="gated", fails=True)["conditions"][0]["code"] == "no_checkpoint"
    assert agent("checkpoint", id="gated")["checkpoint"] == head
    assert agent("land", id="gated")["status"] == "in_review"


def test_each_server_is_its_own_worker(solo, serve):
    solo.add("a", "b")
    one, other = serve(solo), serve(solo, mode="legacy")
    assert one("claim")["id"] == "bd-a"
    for tool, arguments in (("claim", {}), ("release", {}), ("close", {"reason": "Mine"})):
        assert other(tool, id="a", fails=True, **arguments)["code"] == "claim_held"
    assert other("claim")["id"] == "bd-b"
    assert other("claim", fails=True)["code"] == "nothing_ready"
    assert "bd-a" not in other("prime")
    one("release", id="a", note="See the branch")
    assert other("claim")["handoff"] == "See the branch"


def test_results_are_brief_and_say_when_they_are_cut(solo, serve):
    talk = [{"id": str(number), "text": f"Remark {number}"} for number in range(9)]
    rows = [{"id": f"bd-{number:02}", "description": "x" * 5000} for number in range(25)]
    solo.load([{**rows[0], "comments": talk}, *rows[1:]])
    agent = serve(solo)

    first = agent("ready")
    assert (len(first["issues"]), first["total"]) == (10, 25)
    assert first["cut"] == "Showing 10 of 25. Pass offset=10 for more."
    assert len(str(first)) < 1500
    last = agent("ready", offset=20)
    assert (ids(last["issues"]), "cut" in last) == (["20", "21", "22", "23", "24"], False)

    brief, full = agent("show", id="00"), agent("show", id="00", full=True)
    assert brief["cut"] == "Shortened: description, comments. Call show with full=true."
    assert [entry["text"][-1] for entry in brief["comments"]] == list("45678")
    assert (len(full["description"]), len(full["comments"])) == (5000, 9)


def test_mistakes_are_answered_and_the_server_carries_on(world, serve):
    clone = world.repository("new")
    agent = serve(clone)
    assert "bd init" in agent("ready", fails=True)["hint"]
    clone.api.init("bd")
    clone.add("a")
    tip = clone.tip()
    assert agent("show", id="nope", fails=True)["code"] == "not_found"
    assert "priority" in agent("create", title="X", priority=9, fails=True)["error"]
    assert '"prio"' in agent("create", title="X", prio=1, fails=True)["error"]
    assert "limit" in agent("ready", limit=0, fails=True)
    assert "title" in agent("create_plan", plan="children: [{name: a}]", fails=True)["error"]
    assert clone.tip() == tip

    clone.file("a").write_text("title: [")
    for _ in range(2):
        assert "bd-a.yaml" in agent("ready")["warnings"][0]

    clone.git("init", "-q", "--bare", world.remote)
    clone.git("remote", "add", "origin", world.remote)
    assert agent("sync")["remote"] == "origin"


def test_without_the_extra_it_says_what_to_install(solo, monkeypatch):
    monkeypatch.delitem(sys.modules, "bd.mcp.server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    assert "bd-ledger[mcp]" in solo.bd("mcp", code=1).err


def test_the_tools_take_views_due_dates_keys_and_duplicates(solo):
    api = solo.api
    solo.add("late", due_at="2020-01-01", metadata={"team": "api"})
    api.configure("views.bugs", "--type bug")
    first = functions.create(api, "Login fails", issue_type="bug", key="login")["id"]
    assert functions.create(api, "Again", key="login")["is_repeat"]
    twin = functions.create(api, "Failing login")
    assert twin["look_alikes"][0]["id"] == first
    assert functions.close(api, twin["id"], "The same", duplicate_of=first)["status"] == "closed"
    found = functions.search(api, overdue=True, metadata=["team=api"], sort="due")
    assert ids(found["issues"]) == ["late"]
    assert functions.claim(api, view="bugs")["id"] == first


def test_geminis_own_argument_is_passed_over_and_a_misspelt_one_is_not(solo, serve):
    agent = serve(solo)
    texts = {"description": '{"error": "boom"}', "title": "null"}
    made = solo.api.get(agent("create", wait_for_previous=True, **texts)["id"])
    assert {key: made[key] for key in texts} == texts
    refusal = agent("create", title="X", wait_for_previous=False, priorty=1, fails=True)
    assert 'no argument "priorty"' in refusal["error"]
