"""A pool is not the person who started it, and its jobs do not make work without end."""

import pytest

from bd import Filter
from bd.errors import Refused

from support.pools import failures, outcomes
from support.world import Clock, ids


def test_it_has_its_own_name_and_leaves_peoples_work_and_decisions(pools, ana, bob):
    ana.add("free", "theirs", "pooled")
    ana.add("mine", assignee="ana")
    ana.add("choice", issue_type="decision")
    ana.api.sync()
    long_ago = bob.tracker(clock=Clock(1_700_000_000))
    long_ago.claim("theirs")
    long_ago.hand_out(["w"], Filter(ids=["pooled"]), pool="p")

    assert outcomes(pools.run(ana, "commit")) == {"free": "landed", "pooled": "landed"}

    assert {event["actor"] for event in ana.api.get("free")["events"]} == {"ana's pool"}
    assert ana.api.get("theirs")["claim"]["actor"] == "bob"
    assert (ids(ana.api.needs_you()["expired"]), failures(ana, "theirs")) == (["theirs"], [])


def test_a_person_may_lend_their_issues_and_gets_them_back(pools, ana, one_attempt):
    ana.add("a", "b", assignee="ana")
    ana.add("c", assignee="bob")
    reports = pools.run(ana, "[ $name = a ] && commit", "--assignee", "me", code=1)
    assert outcomes(reports) == {"a": "landed", "b": "failed"}
    assert ana.api.get("b")["assignee"] == "ana"
    pools.run(ana, "commit", "--assignee", "bob", code=4)


def test_follow_ups_wait_for_a_person_and_children_go_one_level_deep(pools, ana):
    ana.add("a", priority=3)
    script = """bd create "More of $name" -p 0 --id "bd-${name}f"
bd create "Part of $name" -p 0 --id "bd-${name}c" --parent "$BD_ISSUE"; commit"""
    assert outcomes(pools.run(ana, script, "--merge")) == {"a": "merged", "ac": "merged"}
    assert ana.api.get("ac")["priority"] == 3
    assert sorted(ids(ana.api.needs_you()["proposals"])) == ["acc", "acf", "af"]
    assert "3 issues to approve" in ana.bd("status").out
    assert "The job on bd-a filed it" in ana.bd("list", "--needs-you").out
    ana.bd("next", code=4)

    assert ana.bd("approve", "af").out.startswith("Approved bd-af")
    assert ana.bd("reject", "acf", "-r", "No").out.startswith("Dropped bd-acf")
    assert outcomes(pools.run(ana, "commit")) == {"af": "landed"}


@pytest.fixture
def job_on(solo, monkeypatch):
    def tracker(name):
        with monkeypatch.context() as variables:
            variables.setenv("BD_JOB", "1")
            variables.setenv("BD_ISSUE", f"bd-{name}")
            return solo.tracker(worker="job")

    solo.add("a")
    return tracker


def waiting(clone):
    return sorted(ids(clone.api.needs_you()["proposals"]))


def test_a_setting_allows_more_generations(solo, job_on):
    solo.api.configure("jobs.follow_ups", 2)
    for source, name in ("ab", "bc", "cd"):
        job_on(source).create(name, issue_id=f"bd-{name}", priority=0)
    assert (waiting(solo), solo.api.get("c")["priority"]) == (["d"], 2)
    solo.api.approve("d")
    job_on("d").create("e")
    assert waiting(solo) == []


def test_a_job_has_no_way_round(solo, job_on):
    solo.add("done")
    solo.api.close("done")
    job = job_on("a")
    job.reopen("done")
    job.import_data(b'{"id": "bd-row", "title": "Row"}')
    job.create("Child", issue_id="bd-child", parent="a")
    job.update("child", priority=0)
    assert (waiting(solo), solo.api.get("child")["priority"]) == (["done", "row"], 2)
    with pytest.raises(Refused, match="more urgent"):
        job.update("a", priority=0)
    for way in (job.approve, job.claim):
        with pytest.raises(Refused, match="waits for a person"):
            way("row")
    solo.api.claim("row")
    assert waiting(solo) == ["done"]


@pytest.mark.parametrize(("verb", "left"), [("approve", 3), ("reject", 1)])
def test_a_decision_on_an_epic_covers_what_was_filed_below_it(solo, job_on, verb, left):
    epic, _ = job_on("a").create_plan("title: Epic\nchildren:\n  - title: Part\n")
    assert len(waiting(solo)) == 2
    solo.bd(verb, epic["id"], "--reason", "Because")
    assert (waiting(solo), len(solo.api.list())) == ([], left)


def test_the_variables_of_a_job_in_another_ledger_mean_nothing(solo, job_on):
    job_on("elsewhere").create("b")
    assert waiting(solo) == []
