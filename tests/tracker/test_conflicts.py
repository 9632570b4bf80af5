"""Showing and resolving conflicts."""

import pytest

from bd.cli.render.conflicts import contrasted

from support.world import ids

TITLE = {"field": "title", "value": "Other"}


def test_many_are_resolved_in_one_commit(solo):
    clashes = [TITLE, {"field": "priority", "value": 0}]
    solo.load([{"id": f"bd-{name}", "conflicts": clashes} for name in "abc"])
    solo.api.import_data(
        b"".join(b'{"_type": "memory", "key": "k", "value": "%d"}\n' % n for n in (1, 2))
    )
    tip = solo.tip()
    solo.bd("resolve", "--take", "other", code=2)
    solo.bd("resolve", "a", "unknown", "--take", "other", code=1)
    assert ids(solo.json("resolve", "a", "bd-a", "b", "--take", "current")) == ["a", "b"]
    [issue] = solo.json("resolve", "--all", "--field", "title", "--take", "other")
    assert (issue["title"], issue["priority"]) == ("Other", 2)
    assert ids(solo.json("resolve", "--all", "--take", "other")) == ["c", "memory:k"]
    assert (solo.api.get("c")["priority"], solo.api.memories()) == (0, {"k": "1"})
    assert solo.bd("resolve", "--all", "--take", "other").out == "No conflicts.\n"
    assert solo.git("rev-list", "--count", f"{tip}..ledger") == "3"


@pytest.mark.parametrize(
    "values",
    [
        {"events": [{}]},
        {"metadata": 3, "metadata.x": 3},
        {"dependencies": 3, "parent": "bd-y"},
        {"status": {}},
    ],
)
def test_an_unusable_value_is_refused(solo, values):
    clashes = [{"field": field, "value": value} for field, value in values.items()]
    solo.load([{"id": "bd-x", "conflicts": clashes}, {"id": "bd-y"}])
    assert "--take current" in solo.bd("resolve", "x", "--take", "other", code=1).err
    solo.bd("resolve", "x", "--take", "current")


def test_the_two_sides_show_what_differs():
    closed = {"status": "closed", "assignee": "ana"}
    assert contrasted(closed | {"closed_at": "May"}, closed, 100) == (
        "closed, closed_at May",
        "closed, closed_at (none)",
    )
    assert contrasted("x" * 200 + "a", "x" * 200 + "b", 100) == (f"…{'x' * 20}a", f"…{'x' * 20}b")
