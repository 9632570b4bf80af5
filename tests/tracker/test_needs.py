"""What needs me: reviews and notices, in every place that lists them."""

import time

import pytest

from bd import Filter
from bd.model.pools import name_of_pool

from support.world import ids, sync

MIRA = "Mira Chen"


@pytest.fixture
def mira(solo):
    return solo.tracker(actor=MIRA)


def needs(tracker):
    return {it["id"][3:]: it["needs"] for it in tracker.list(Filter(needs_you=True))}


def land(clone, name, tracker):
    tracker.claim(name)
    clone.git("checkout", "-qB", "work")
    clone.commit(f"Do it (bd-{name})", {name: str(time.time())})
    tracker.checkpoint(name)
    tracker.land(name)


def test_a_change_is_for_all_but_its_author_to_review_until_it_is_accepted(solo, mira):
    solo.add("a", "b")
    cursor = mira.changes().cursor
    land(solo, "a", solo.api)
    solo.api.update("b", status="in_review")
    assert needs(mira) == {"a": ["reviews"], "b": ["reviews"]}
    assert needs(solo.api) == {"b": ["reviews"]}
    assert ids(mira.changes(cursor, needs_you=True)) == ["a", "b"]
    assert ids(solo.api.changes(cursor, needs_you=True)) == ["b"]
    assert "2 changes to review" in solo.bd("status", "--actor", MIRA).out
    solo.bd("review", "a", "--actor", MIRA)
    solo.bd("review", "a", "--accept", "--actor", MIRA)
    assert needs(mira) == {"b": ["reviews"]}


def test_a_change_goes_back_to_its_author_and_then_to_its_reviewer(solo, mira):
    solo.add("a")
    land(solo, "a", solo.api)
    mira.reject("a", reason="Add a test")
    assert needs(mira) == {} and needs(solo.api) == {"a": ["sent_back"]}
    assert f"{MIRA} sent it back: Add a test" in solo.bd("list", "--needs-you").out
    land(solo, "a", solo.api)
    assert needs(solo.api) == {}
    assert f"back for {MIRA}" in solo.bd("list", "--needs-you", "--actor", MIRA).out


def test_my_pools_change_is_mine_to_review_and_a_side_branch_anyones_to_merge(solo):
    me = solo.api.identity.actor
    landing = {"commit": "a" * 40, "actor": me}
    claim = {"id": "e1", "type": "claim", "actor": me, "pool": "night"}
    solo.load(
        [
            {"id": "bd-a", "status": "in_review", "landing": landing, "events": [claim]},
            {"id": "bd-b", "status": "in_review", "landing": {**landing, "into": "night"}},
        ]
    )
    assert needs(solo.api) == {"a": ["reviews"], "b": ["staged"]}


def test_only_someone_elses_assignment_is_news(solo, mira):
    solo.add("made", assignee="mira chen")
    solo.add("given", "taken", "handed", "moved")
    solo.api.update("given", "moved", assignee=MIRA)
    solo.api.update("moved", assignee="carl")
    mira.update("taken", assignee=MIRA)
    solo.api.claim("handed")
    solo.api.release("handed", to=MIRA, note="Half done")
    assert needs(mira) == {name: ["assigned"] for name in ("made", "given", "handed")}
    told = {it["id"]: it["notices"] for it in mira.needs_you()["assigned"]}
    assert [(it["actor"], it["text"]) for it in told["bd-handed"]] == [
        (solo.api.identity.actor, "Half done")
    ]


def test_a_notice_stays_until_its_issue_is_shown_and_a_new_one_brings_it_back(solo):
    solo.add("a")
    solo.api.comment("a", "What do you think, @mira?")

    def run(*words):
        return solo.bd(*words, "--actor", MIRA).out

    for command in ("status", "list", "list --needs-you --json", "show a --json --fields id"):
        run(*command.split())
    solo.bd("show", "a")
    run("show", "a", "--worker", "her-agent")
    assert "wrote: What do you think, @mira?" in run("list", "--needs-you")
    assert "New for you" in run("show", "a")
    assert "New for you" not in run("show", "a")
    assert run("list", "--needs-you", "--ids") == ""
    assert solo.worktree("other").json("list", "--needs-you", "--actor", MIRA) == []
    solo.api.comment("a", "@MiraChen, again")
    assert run("list", "--needs-you", "--ids") == "bd-a\n"


def test_a_tracker_remembers_a_look_for_others_only_when_told_to(solo, mira):
    solo.add("a", description="For @mira")
    assert [it["text"] for it in mira.get("a")["notices"]] == ["For @mira"]
    assert needs(mira) == {} and needs(solo.tracker(actor=MIRA)) == {"a": ["mentions"]}
    mira.mark_seen("a")
    assert needs(solo.tracker(actor=MIRA)) == {}


def test_acting_ends_a_notice_and_a_reply_does_so_in_every_clone(ana, bob):
    ana.add("a", "b", description="@mira")
    here = ana.tracker(actor=MIRA)
    here.comment("a", "On it")
    here.update("b", priority=0)
    sync(ana, bob)
    assert needs(here) == {}
    assert needs(bob.tracker(actor=MIRA)) == {"b": ["mentions"]}
    assert needs(bob.tracker(actor="Mira Lee")) == {"a": ["mentions"], "b": ["mentions"]}


def test_my_pool_does_not_read_a_mention_for_me(solo, mira):
    solo.add("a", description="@mira")
    pool = mira.as_worker("night", actor=name_of_pool(MIRA))
    pool.hand_out(["night"], pool="night")
    pool.comment("a", "Working")
    assert "notices" not in pool.get("a")
    assert needs(mira) == needs(pool) == {"a": ["mentions"]}
    pool.close("a")
    assert needs(mira) == {"a": ["mentions"]}


def test_old_notices_are_left_out_but_a_new_mention_on_an_old_issue_is_not(solo, mira):
    old = {"created_at": "2020-01-01T00:00:00Z", "created_by": "carl"}
    cursor = mira.changes().cursor
    solo.load(
        [{"id": "bd-a", "assignee": MIRA, "description": "@mira", **old}, {"id": "bd-b", **old}]
    )
    solo.api.update("b", description="Ask @mira")
    assert needs(mira) == {"b": ["mentions"]}
    assert [(it["id"], it["needs_you"]) for it in mira.changes(cursor, needs_you=True)] == [
        ("bd-b", "mentions")
    ]


def test_sync_says_what_came_with_it(ana, bob):
    ana.add("a", "b", "c")
    ana.api.escalate("a", reason="Which?")
    sync(ana, bob)
    ana.api.update("b", assignee=bob.api.identity.actor)
    ana.api.escalate("c", reason="When?")
    ana.api.sync()
    said = bob.bd("sync").out.partition("Needs you:")[2]
    assert "assigned it to you" in said and "When?" in said and "Which?" not in said
    ana.api.escalate("a", reason="And why?")
    arrived = bob.json("sync")["needs_you"]
    assert ids(arrived["escalations"]) == ["a"] and sum(arrived["totals"].values()) == 1
    assert "Needs you" not in bob.bd("sync").out


def test_work_that_waits_for_a_person_is_listed_but_not_counted_as_ready(solo):
    solo.add("first")
    solo.add("asked", blocked_by=["first"])
    solo.api.escalate("asked", reason="Which?")
    assert solo.api.close("first").unblocked == []
    assert "0 ready, 0 blocked, 1 waiting for a person" in solo.bd("status").out
    assert solo.api.columns().columns["ready"].total == 0
    assert [it["passed_over"]["reason"] for it in solo.api.ready()] == ["needs_human"]
    assert "waits for a person" in solo.bd("deps", "asked").out


def test_filters_and_next_match_names_whatever_their_case(solo, mira):
    mira.create("Hers", issue_id="bd-hers", labels=["x"], assignee="MIRA CHEN")
    solo.add("mine")
    assert ids(solo.json("list", "--created-by", "mira chen")) == ["hers"]
    assert ids(solo.json("list", "--created-by", "me")) == ["mine"]
    assert ids(solo.json("list", "--no-labels")) == ["mine"]
    solo.bd("config", "set", "views.raw", "--no-labels --created-by me")
    assert ids(solo.json("list", "--view", "raw")) == ["mine"]
    assert ids(mira.list(Filter(assignee="me"))) == ["hers"]
    assert not any("passed_over" in it for it in mira.ready())
    assert ids(mira.next()) == ["hers"]
    assert "empty" in solo.bd("list", "--created-by", "", code=None).err
