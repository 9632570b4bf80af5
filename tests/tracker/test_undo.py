import pytest

from bd.errors import Contention, Refused

from support.world import ids, sync

BOOKKEEPING = ("updated_at", "revision", "events", "claim_token")


def substance(issue):
    return {key: value for key, value in issue.items() if key not in BOOKKEEPING}


@pytest.mark.parametrize(
    "command",
    [
        "update x --title New -p 0 --add-label l",
        "close x",
        "claim x",
        "delete x -f",
        "defer x",
        "dep add x y",
    ],
)
def test_undo_puts_the_issue_back_with_a_new_commit(ana, command):
    ana.add("x", "y", assignee="ana")
    before = ana.api.get("x")
    ana.bd(*command.split())
    changed = ana.tip()
    assert ana.json("undo")["undone"] == changed
    assert substance(ana.api.get("x")) == substance(before)
    assert ana.git("rev-parse", "ledger~1") == changed


def test_repeated_undo_goes_further_back(solo):
    solo.add("x")
    solo.api.claim("x")
    solo.api.close("x")
    solo.api.remember("Note", key="k")
    solo.api.undo()
    assert solo.api.memories() == {}
    assert [solo.api.undo()["issues"][0]["status"] for _ in range(3)] == [
        "in_progress",
        "open",
        "deleted",
    ]
    with pytest.raises(Refused, match="no change to undo"):
        solo.api.undo()


@pytest.mark.parametrize("building", ["comment x Hello", "claim waiter"])
def test_undo_refuses_when_someone_has_built_on_the_change(ana, bob, building):
    ana.add("x")
    ana.add("waiter", blocked_by=["x"])
    ana.api.close("x")
    sync(ana, bob)
    bob.bd(*building.split())
    bob.api.sync()
    with pytest.raises(Contention, match="Cannot undo"):
        ana.api.undo()


def test_undo_takes_only_ones_own_change(solo):
    solo.add("mine")
    solo.tracker(actor="mira").create("Theirs", issue_id="bd-theirs")
    solo.api.undo()
    assert ids(solo.api.list()) == ["theirs"]


def test_undoing_a_forced_close_gives_nobody_the_claim(solo):
    solo.add("x")
    solo.tracker(actor="mira").claim("x")
    solo.api.close("x", force=True)
    [issue] = solo.api.undo()["issues"]
    assert issue["status"] == "open" and not {"claim", "assignee"} & issue.keys()


def test_a_comment_cannot_be_undone(solo):
    solo.add("x")
    solo.api.comment("x", "Oops")
    assert "only ever added to" in solo.bd("undo", code=1).err
