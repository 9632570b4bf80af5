"""Columns, knots, the pace of work and the latest changes."""

import pytest

from bd import Filter
from bd.errors import InvalidInput
from bd.store.history import past
from bd.tracker.reports.board import BoardReport

from support.world import Clock, ids

HOUR = 3600


def waiting_for(*names):
    return [{"depends_on_id": f"bd-{name}", "type": "blocks"} for name in names]


@pytest.mark.parametrize("where", [Filter(text="zebra"), Filter(labels=["zebra"])])
def test_columns_hold_what_matches(solo, where):
    rows = {
        "free": {},
        "marked": {"status": "blocked"},
        "waiting": {"dependencies": waiting_for("free")},
        "held": {"status": "in_progress"},
        "landed": {"status": "in_review"},
        "done": {"status": "closed"},
        "epic": {"issue_type": "epic"},
    }
    marks = {"description": "zebra", "labels": ["zebra"]}
    solo.load([{"id": f"bd-{name}", **row, **marks} for name, row in rows.items()])
    solo.add("other")
    board = solo.api.columns(where)
    assert {name: ids(column.rows) for name, column in board.columns.items()} == {
        "blocked": ["marked", "waiting"],
        "ready": ["free"],
        "claimed": ["held"],
        "in_review": ["landed"],
        "closed": ["done"],
    }
    [second] = solo.api.columns(where, offsets={"blocked": 1}, limit=1).columns.values()
    assert (ids(second.rows), second.total, board.total) == (["waiting"], 2, 7)
    for offsets in ({"nowhere": 0}, {"ready": -1}):
        with pytest.raises(InvalidInput):
            solo.api.columns(offsets=offsets)


def test_a_knot_is_given_as_cycles_that_share_no_link(solo):
    links = {"hub": "abcd", **{name: ["hub"] for name in "abcd"}}
    links |= {"x": "y", "y": "x"}
    solo.load({"id": f"bd-{name}", "dependencies": waiting_for(*to)} for name, to in links.items())
    assert [list(map(ids, knot)) for knot in solo.api.knots()] == [
        [[name, "hub"] for name in "abcd"],
        [["x", "y"]],
    ]


def test_the_pace_counts_closes_failures_and_what_remains(solo):
    clock = Clock()
    api = solo.tracker(clock=clock)
    api.create("Shop", issue_id="bd-shop", issue_type="epic")
    api.create("Part", issue_id="bd-part", issue_type="epic", parent="shop")
    for name in "abc":
        api.create(name, issue_id=f"bd-{name}", parent="part")
    api.close("a")
    clock.seconds += 2 * HOUR
    api.close("b")
    api.claim("c")
    api.release("c", failed=True)
    clock.seconds += 2 * HOUR
    for name in "de":
        api.create(name, issue_id=f"bd-{name}", parent="shop")
    api.delete("e")
    pace = api.pace("1h", 4)
    assert (pace.closed, pace.failed) == ([0, 1, 0, 0], [0, 1, 0, 0])
    assert pace.projects == [("bd-shop", "Shop", 4, [2, 2, 1, 1, 2])]
    with pytest.raises(InvalidInput):
        api.pace(periods=0)


def test_the_latest_changes_skip_renewals_and_do_not_read_an_import(solo, monkeypatch):
    solo.load({"id": f"bd-n{n}"} for n in range(20))
    solo.api.claim("n1")
    solo.api.renew("n1")
    solo.api.stage("n1", "testing")
    read, real = [], past.document_at
    monkeypatch.setattr(past, "document_at", lambda *at: read.append(at) or real(*at))
    stage, claim, imported = solo.api.latest_changes(3)
    assert (stage["id"], stage["events"][0]["stage"]) == ("bd-n1", "testing")
    assert (claim["action"], imported["action"], len(read)) == ("claim", "import", 4)


def test_a_broad_search_gives_the_right_cards_and_says_which_totals_are_too_low(solo):
    rows = [{"id": f"bd-n{it:02}", "title": "Common", "priority": it % 5} for it in range(40)]
    solo.load([*rows[:30], *({**it, "status": "closed"} for it in rows[30:])])
    solo.add("other")
    solo.api.claim("n29")
    where = Filter(text="common")
    whole = solo.api.columns(where, limit=5, offsets={"ready": 20, "claimed": 0, "closed": 5})
    rough = solo.api.columns(
        where, limit=5, offsets={"ready": 20, "claimed": 0, "closed": 5}, most_counted=10
    )
    assert [it.rows for it in rough.columns.values()] == [it.rows for it in whole.columns.values()]
    assert [it.total for it in whole.columns.values()] == [29, 1, 10]
    assert [it.total for it in rough.columns.values()] == [26, 1, 10]
    assert (whole.at_least, rough.at_least) == (set(), {"ready"})

    report = BoardReport.of(solo.api)
    pages = [report.broad_search(where, 25, offset, 10) for offset in (0, 25)]
    assert [it.total for it in pages] == [26, 40]
    assert len({row["id"] for it in pages for row in it.rows}) == 40
    assert report.broad_search(where, 25, 0, 40) is None
