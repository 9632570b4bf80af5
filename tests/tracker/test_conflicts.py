"""Showing and resolving conflicts."""

import pytest

from bd.cli.render.conflicts import contrasted
from bd.errors import RevisionChanged

from support.world import ids, sync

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


def test_one_of_three_values_is_taken_by_its_name(world, ana, bob):
    ana.add("x")
    cat = world.clone("cat")
    sync(ana, bob, cat)
    for clone in (ana, bob, cat):
        clone.api.update("x", title=f"By {clone.path.name}")
    sync(ana, bob)
    [first] = ana.api.conflicts()
    seen = [first["current_side"]["name"], first["other_side"]["name"]]
    sync(cat, ana)
    found = ana.json("conflicts", "x")
    assert [(it["current_side"]["actor"], it["other_side"]["actor"]) for it in found] == [
        ("ana", "bob"),
        ("ana", "cat"),
    ]
    assert found[0]["other_side"]["at"] == bob.api.history("x", by="bob")[0]["at"]
    text = ana.bd("conflicts").out
    assert (text.count("current:"), text.count("other:")) == (1, 2)
    assert f"named {seen[1]}, by bob at 2" in text

    assert "2 other values" in ana.bd("resolve", "x", "--take", "other", code=1).err
    assert "is named 0123abcd" in ana.bd("resolve", "x", "--take", "0123abcd", code=1).err
    ana.bd("resolve", "x", "--take", "mine", code=2)
    with pytest.raises(RevisionChanged):
        ana.api.resolve("x", take=seen[1], seen=seen)
    assert ana.json("resolve", "x", "--take", seen[1])[0]["title"] == "By bob"
    assert ana.api.conflicts() == []


def test_a_name_settles_only_its_field_and_an_edit_that_lost_has_an_author(solo):
    solo.add("x")
    opened = solo.api.source("x")
    solo.tracker(actor="robin").update("x", title="Theirs", priority=0)
    solo.api.edit("x", opened.replace("title: x", "title: Mine").replace("ority: 2", "ority: 4"))
    priority, title = solo.api.conflicts()
    assert (title["current_side"]["actor"], title["other_side"]["actor"]) == ("robin", "solo")
    solo.api.resolve("x", take=title["current_side"]["name"])
    assert (solo.api.get("x")["title"], solo.api.conflicts()) == ("Theirs", [priority])
