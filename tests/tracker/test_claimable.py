"""What `next` takes and passes over: attempts, scopes, and the reasons that `ready` gives."""

import pytest

from bd import Filter
from bd.errors import InvalidInput, NothingReady
from bd.formats import layout

from support.world import Clock, ids, sync


def reasons(tracker):
    return {row["id"][3:]: row.get("passed_over", {}).get("reason") for row in tracker.ready()}


def needs(tracker):
    return {kind: count for kind, count in tracker.needs_you()["totals"].items() if count}


def test_a_failing_issue_is_tried_three_times_and_then_waits_for_an_answer(solo):
    solo.add("a")
    clock = Clock()
    agent = solo.tracker(clock=clock)
    for pause in (30, 60):
        agent.next()
        [released] = agent.release("a", failed=True, note="Tests fail")
        assert agent.get("a")["passed_over"]["until"] == released["attempts"]["retry_at"]
        clock.seconds += pause - 1
        with pytest.raises(NothingReady, match="1 pausing after a failure"):
            agent.next()
        clock.seconds += 1
    agent.next()
    assert "until a person answers" in solo.bd("release", "a", "--failed", "-r", "Still").out
    with pytest.raises(NothingReady, match="1 waiting for a person"):
        agent.next()
    assert needs(agent) == {"exhausted": 1}
    [row] = agent.needs_you()["exhausted"]
    assert [it["text"] for it in row["attempts"]["failures"]] == ["Tests fail"] * 2 + ["Still"]

    agent.answer("a", "The server is back")
    taken = solo.bd("next").out
    assert "The last: Still" in taken and "The server is back" in taken
    assert len(agent.release("a", failed=True)[0]["attempts"]["failures"]) == 1
    agent.claim("a")  # by id, it never waits
    agent.close("a")
    assert "attempts" not in agent.reopen("a")[0]


def test_a_lease_that_ran_out_is_a_failure_without_a_pause(solo):
    solo.add("a")
    clock = Clock()
    one, other = (solo.tracker(clock=clock, worker=name) for name in ("w1", "w2"))
    one.next(lease="1m")
    clock.seconds += 90
    [freed] = other.reclaim(release=True)
    assert [(it["worker"], it["cause"]) for it in freed["attempts"]["failures"]] == [
        ("w1", "expired")
    ]
    one.next(lease="1m")
    clock.seconds += 90
    assert one.next(lease="1m", include_expired=True)[0]["claim"]["token"] == 4
    clock.seconds += 90
    with pytest.raises(NothingReady):
        other.next(include_expired=True)
    assert (needs(other), other.workers()) == ({"exhausted": 1}, [])


def test_a_forced_takeover_and_a_late_renewal_are_no_failures(solo):
    solo.add("a")
    clock = Clock()
    one, other = (solo.tracker(clock=clock, worker=name) for name in ("w1", "w2"))
    one.claim("a", lease="1m")
    clock.seconds += 90
    one.renew()
    assert "attempts" not in other.claim("a", force=True)[0]


def test_work_that_keeps_coming_back_goes_last_and_is_shown(solo):
    solo.add("a", "b")
    clock = Clock()
    one, other = (solo.tracker(clock=clock, worker=name) for name in ("w'1", "w2"))
    for _ in range(3):
        one.claim("a")
        one.release("a", neutral=True)
    assert (ids(one.ready(claimable=True)), needs(one)) == (["a", "b"], {})
    for _ in range(3):
        one.claim("a")
        one.release("a")
    assert ids(other.ready(claimable=True)) == ["a", "b"]
    assert ids(one.next()) + ids(one.next()) == ["b", "a"]
    assert needs(one) == {"returning": 1}
    assert "given back 3 times" in solo.bd("list", "--needs-you").out
    one.answer("a", "Split it")
    assert needs(one) == {}


def test_the_limits_are_settings(solo):
    solo.add("a")
    solo.bd("config", "set", "claims.retry_after", "0")
    solo.bd("config", "set", "claims.max_attempts", "2")
    assert "whole number" in solo.bd("config", "set", "claims.max_attempts", "x", code=1).err
    for _ in range(2):
        solo.api.next()
        solo.api.release("a", failed=True)
    assert needs(solo.api) == {"exhausted": 1}


def test_scopes_keep_clones_off_the_same_files(ana, bob):
    ana.bd("create", "wide", "--id", "bd-wide", "--scope", "src/**", "--scope", "docs")
    ana.add("narrow", scope=["src/auth/keys.py"])
    ana.add("free")
    sync(ana, bob)
    assert reasons(bob.api) == dict.fromkeys(("wide", "narrow", "free"))
    ana.api.next()
    assert ids(bob.api.next(count=5)) == ["free"]  # decided on what the remote has
    with pytest.raises(NothingReady, match="1 overlapping work under way"):
        bob.api.next()
    assert "its scope overlaps that of bd-wide" in bob.bd("deps", "narrow").out

    ana.api.checkpoint("wide")
    ana.api.land("wide", allow_empty=True)
    assert reasons(ana.api) == {"narrow": "scope"}
    assert "overlaps work under way: bd-wide" in ana.bd("claim", "narrow").err
    ana.api.release("narrow")
    ana.api.close("wide")
    ana.api.sync()
    assert ids(bob.api.next()) == ["narrow"]


def test_one_next_takes_no_two_that_overlap_however_far_it_must_look(solo):
    solo.load({"id": f"bd-n{n:03}", "scope": ["src"]} for n in range(120))
    solo.api.create_plan("{title: Other, name: o, id: bd-other, priority: 4, scope: [docs]}")
    assert ids(solo.api.next(count=3)) == ["n000", "other"]
    assert solo.api.ready(claimable=True).total == 0


def test_a_scope_is_stored_among_the_unknown_keys_and_an_odd_one_is_kept(solo):
    solo.add("a", "b")
    path = layout.issue_path("bd-a")
    solo.api._write(lambda tx: tx.put(path, tx.document(path) | {"scope": "All", "z": 1, "r": 1}))
    solo.api.claim("a")
    assert solo.api.get("a")["scope"] == "All"
    solo.bd("update", "a", "--scope", "src")
    assert solo.file("a").read_text().endswith("r: 1\nscope:\n  - src\nz: 1\n")
    solo.bd("update", "a", "--scope", "")
    assert "scope" not in solo.file("a").read_text() + solo.file("b").read_text()
    assert "cannot be a scope" in solo.bd("update", "b", "--scope", "../x", code=1).err


def test_ready_says_why_next_passes_over_each(solo):
    solo.add("asked", "failed", "free")
    solo.add("theirs", assignee="mira")
    solo.add("mine", assignee="solo")
    solo.api.escalate("asked", "Why?")
    solo.api.claim("failed")
    solo.api.release("failed", failed=True)
    marked = {"asked": "needs_human", "failed": "retry", "theirs": "assigned"}
    assert reasons(solo.api) == {**marked, "free": None, "mine": None}
    assert "(not next: it is assigned to mira)" in solo.bd("ready").out
    assert ids(solo.json("ready", "--claimable")) == ids(solo.api.next(count=9)) == ["free", "mine"]


def test_a_claim_records_its_branch_for_the_next_attempt(solo):
    solo.add("a", "b")
    solo.add("c", labels=["api"])
    with pytest.raises(InvalidInput, match="cannot name a branch"):
        solo.api.next(branch="bd/{title}")
    agent = solo.tracker(worker="w1")
    [taken] = agent.next(branch="bd/{id}")
    assert (taken["claim"]["branch"], "last_branch" in taken) == ("bd/bd-a", False)
    agent.renew()
    size = solo.file("a").stat().st_size
    assert agent.renew()[0]["claim"]["branch"] == "bd/bd-a"
    assert solo.file("a").stat().st_size <= size + 14  # a time may lack its fraction
    agent.release("a", failed=True)
    assert agent.claim("a", branch="other")[0]["last_branch"] == "bd/bd-a"
    _, [taken] = agent.close_and_claim_next("a", where=Filter(ids=["b"]), branch="bd/{id}")
    assert taken["claim"]["branch"] == "bd/bd-b"
    line = "close b --worker w1 --claim-next --label api --lease 1m"
    assert solo.json(*line.split())["claimed"]["claim"]["lease_seconds"] == 60
    assert "--claim-next" in solo.bd("close", "c", "--lease", "1m", code=2).err


def test_a_holder_gets_the_prompt_without_a_commit(solo):
    solo.add("a")
    agent = solo.tracker(worker="w1")
    agent.escalate("a", "Which port?")
    agent.answer("a", "8080")
    agent.claim("a")
    agent.release("a", failed=True, note="It hangs")
    agent.claim("a")
    agent.release("a", note="See my branch")
    agent.claim("a")
    tip, prompt = solo.tip(), agent.prompt("a")
    assert (
        "## Failed attempts\n\n```\n- It hangs\n```\n\n## Handoff\n\n```\nSee my branch\n" in prompt
    )
    assert "- Question: Which port?\n  Answer from solo: 8080\n" in prompt
    assert "1. Run `bd take bd-a`." in prompt
    assert agent.prompt("a", steps=["Commit."]).endswith("## Steps\n\n1. Commit.\n")
    solo.bd("take", "a", "--worker", "w1")
    assert solo.tip() == tip


def test_the_prompt_of_a_plans_task_has_its_file_and_all_that_it_is_part_of(solo):
    plan = "# Tasks: Refunds\n## Phase 3: User Story 1\n**Goal**: Pay back{}\n### Models\n"
    text = plan.format(" a lot" * 2000) + "- [ ] T008 Create the model\n"
    solo.api.import_data(text.encode(), source=str(solo.path / "specs/refunds/tasks.md"))
    [task] = solo.api.ready()
    prompt = solo.api.dispatch(task["id"], to="agent")["prompt"]
    parts = [it.split("\n")[3] for it in prompt.split("## Part of ")[1:]]
    assert parts == ["Models", "Phase 3: User Story 1", "Tasks: Refunds"]
    assert "## Spec\n\n```\nspecs/refunds/tasks.md\n" in prompt
    assert "Pay back" in prompt and "has the rest" in prompt and len(prompt) < 6000
