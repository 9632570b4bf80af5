"""Look-alikes, keys, and closing one issue in favour of another."""

import pytest

from bd import BdError

from support.world import ids, sync


def test_create_names_look_alikes_among_unclosed_issues(solo):
    for name in ("done", "first"):
        solo.api.create("Login times out on Safari", issue_id=f"bd-{name}")
    solo.api.close("done")
    made = solo.bd("create", "Safari: login timing out", "--id", "bd-second")
    assert "bd close bd-second --duplicate-of bd-first" in made.err and "bd-done" not in made.err
    assert "look_alikes" not in solo.api.create("Dark mode")
    [pair] = solo.json("duplicates")
    assert ids([pair["issue"], pair["original"]]) == ["second", "first"]
    solo.api.add_dependency("second", "first", "related")
    assert "No titles are alike" in solo.bd("duplicates").out


def test_a_key_gives_the_first_issue_in_any_clone(ana, bob):
    bob.api.sync()
    first = ana.api.create("Nightly fails", key="nightly")
    again = bob.api.create("Nightly fails again", key="nightly")
    assert (again["id"], again["title"], again["is_repeat"]) == (first["id"], "Nightly fails", True)
    bob.bd("close", first["id"])
    bob.api.configure("prefix", "new")
    tip = bob.tip()
    assert bob.bd("q", "Nightly", "--key", "nightly").out.split() == [first["id"]]
    assert bob.tip() == tip
    bob.bd("q", "Nightly", "--key", "", code=1)


def test_clones_that_used_a_key_apart_end_with_one_issue(ana, bob):
    bob.api.sync()
    for clone in (ana, bob):
        api = clone.tracker(offline=True)
        api.comment(api.create("Nightly fails", key="nightly")["id"], "Seen")
    sync(ana, bob)
    [issue] = ana.api.list()
    assert (issue["comment_count"], ana.api.conflicts()) == (2, [])


def test_a_duplicate_hands_its_place_in_the_graph_over(solo):
    solo.add("blocker")
    solo.add("kept", "twin", issue_type="epic")
    solo.api.update("twin", blocked_by=["blocker"], comment="The real cause")
    solo.add("child", parent="twin")
    solo.add("waiter", blocked_by=["twin"], deps=["related:kept"])
    before = solo.tip()
    assert "Moved from bd-twin to bd-kept" in solo.bd("close", "twin", "--duplicate-of", "kept").err
    assert solo.git("rev-parse", "ledger~") == before
    kept, twin, child, waiter = solo.api.show("kept", "twin", "child", "waiter")
    assert (twin["close_reason"], child["parent"]) == ("Duplicate of bd-kept", "bd-kept")
    assert (kept["blocked_by"], waiter["blocked_by"]) == (["bd-blocker"], ["bd-kept"])
    assert "`bd comments bd-twin` for its 1 comment" in kept["comments"][0]["text"]
    tip = solo.tip()
    solo.api.close_as_duplicate("twin", of="kept")
    assert solo.tip() == tip
    with pytest.raises(BdError, match="in favour of bd-kept"):
        solo.api.close_as_duplicate("waiter", of="twin")


def test_a_claimed_duplicate_is_not_held_open_by_the_children_that_it_hands_over(solo):
    solo.add("kept", "twin", issue_type="epic")
    solo.add("child", parent="twin")
    solo.api.claim("twin")
    [twin] = solo.api.close_as_duplicate("twin", of="kept")
    assert (twin["status"], "claim" in twin) == ("closed", False)
    assert solo.api.show("child")[0]["parent"] == "bd-kept"


def test_edges_among_the_duplicates_vanish_and_a_cycle_refuses_all(solo):
    solo.add("a")
    solo.add("b", blocked_by=["a"])
    solo.add("c", blocked_by=["b"])
    with pytest.raises(BdError, match="cycle"):
        solo.api.close_as_duplicate("a", of="c")
    with pytest.raises(BdError, match="its own place"):
        solo.api.close_as_duplicate("a", of="a")
    closed = solo.api.close_as_duplicate("a", "b", of="c", superseded=True)
    assert (closed[0]["close_reason"], ids(closed.unblocked)) == ("Superseded by bd-c", ["c"])
