"""A dropped issue is not done, and what waited for it waits for a person."""

import pytest

from support.world import ids, sync


def stranded(clone):
    return sorted(ids(clone.api.needs_you()["stranded"]))


@pytest.fixture
def chain(solo):
    """The epic e waits for the dropped b. It has the child k, for which z waits."""
    solo.add("b")
    solo.add("e", issue_type="epic", blocked_by=["b"])
    solo.add("k", parent="e")
    solo.add("z", blocked_by=["k"])
    assert solo.api.close("b", not_planned=True).unblocked == []


def test_stranded_work_is_not_offered_and_says_why(solo, chain):
    assert stranded(solo) == ["e", "k"]
    assert solo.api.ready() == [] and solo.api.order() == []
    assert "--needs-you" in solo.bd("next", code=4).err
    assert "bd-b" in solo.bd("claim", "k", code=1).err
    assert "bd-b (dropped)" in solo.bd("blocked").out
    for command in ("list --needs-you", "show k", "deps k", "deps z"):
        assert "`bd dep remove bd-e bd-b`" in solo.bd(*command.split()).out, command
    assert ids(solo.json("deps", "e")["unmet_blockers"]) == ["b"]
    last = solo.api.changes(last=9, needs_you=True)
    assert [(it["id"], it["needs_you"]) for it in last] == [("bd-b", "stranded")]


@pytest.mark.parametrize(
    ("way_on", "ready"),
    [("dep remove e b", ["k"]), ("reopen b", ["b"]), ("close e k z --not-planned", [])],
)
def test_each_way_on_ends_it(solo, chain, way_on, ready):
    solo.bd(*way_on.split())
    assert stranded(solo) == [] and ids(solo.api.ready()) == ready


def test_the_children_of_a_dropped_epic_are_stranded(solo):
    solo.add("e", issue_type="epic")
    solo.add("k", parent="e")
    assert "bd-k cannot go on" in solo.bd("close", "e", "--not-planned").err
    assert stranded(solo) == ["k"]
    solo.bd("dep", "remove", "k", "e")
    assert ids(solo.api.ready()) == ["k"]


def test_it_holds_however_the_drop_and_the_edge_met(ana, bob):
    ana.add("a", "b", "later")
    sync(ana, bob)
    ana.api.close("b", not_planned=True)
    ana.api.sync()
    bob.bd("dep", "add", "a", "b", "--offline")
    assert ids(bob.api.sync()["needs_you"]["stranded"]) == ["a"]
    bob.bd("dep", "add", "later", "b")
    for name, kind in (("imported", "blocks"), ("fallback", "conditional-blocks")):
        bob.load([{"id": f"bd-{name}", "dependencies": [{"depends_on_id": "bd-b", "type": kind}]}])
    assert stranded(bob) == ["a", "imported", "later"]


def test_dropped_work_is_counted_apart(solo):
    solo.add("e", issue_type="epic")
    solo.add("done", "gone", "left", parent="e")
    solo.commit("Begin (bd-gone)")
    solo.commit("Finish (bd-done)")
    solo.api.close("gone", not_planned=True)
    assert "Lead time" not in solo.bd("stats").out
    solo.api.close("done")
    stats, [epic], pace = solo.api.stats(), solo.api.epics(), solo.api.pace()
    assert (stats["summary"]["closed_issues"], stats["summary"]["dropped_issues"]) == (1, 1)
    assert "1 closed, 1 dropped, 4 created" in solo.bd("stats").out
    assert [epic[f"{it}_children"] for it in ("total", "closed", "dropped")] == [2, 1, 1]
    assert (sum(pace.closed), sum(pace.dropped), pace.projects[0].total) == (1, 1, 2)
    assert [ids(it["issues"]) for it in solo.json("changelog")["groups"]] == [["done"]]
    assert " dropped " in solo.bd("list", "--id", "gone").out
    assert "Dropped " in solo.bd("show", "gone").out


def test_an_epic_with_only_dropped_children_is_not_done(solo):
    solo.add("e", issue_type="epic")
    solo.add("gone", parent="e")
    solo.api.close("gone", not_planned=True)
    assert solo.api.close_eligible_epics() == []
