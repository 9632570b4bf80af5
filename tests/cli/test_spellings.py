"""What people type without reading the help means what they expect, or gets the right hint."""

import pytest

from support.world import ids


def test_q_takes_the_fields_and_edges_of_create(solo):
    solo.add("epic", "first")
    words = ["-d", "Why", "--parent", "epic", "--blocked-by", "first", "-e", "1h30m"]
    issue = solo.api.get(solo.bd("q", "New", *words).out.strip())
    fields = ("description", "parent", "blocked_by", "estimated_minutes")
    assert [issue[field] for field in fields] == ["Why", "bd-epic", ["bd-first"], 90]


def test_an_unquoted_title_gets_the_line_to_paste(solo):
    assert 'bd create "Fix login bug"' in solo.bd("create", "Fix", "login", "bug", code=2).err


def test_dep_add_takes_blocked_by(solo):
    solo.add("a", "b", "c", "d")
    assert solo.json("dep", "add", "a", "--blocked-by", "b")["depends_on_id"] == "bd-b"
    solo.bd("dep", "add", "a", "--blocked-by", "c,nothing", code=1)
    assert solo.json("deps", "a")["blocked_by"] == ["bd-b"]
    assert len(solo.json("dep", "add", "a", "--blocked-by", "c,d")) == 2
    assert solo.json("deps", "a")["blocked_by"] == ["bd-b", "bd-c", "bd-d"]
    solo.bd("dep", "add", "a", code=2)


def test_update_adds_edges_both_ways_but_no_cycle(solo):
    solo.add("a", "b", "c")
    solo.bd("update", "b", "--blocked-by", "a", "--blocks", "c")
    assert [row["blocked_by"] for row in solo.api.show("b", "c")] == [["bd-a"], ["bd-b"]]
    assert "cycle" in solo.bd("update", "c", "--blocks", "a", code=1).err
    assert "itself" in solo.bd("update", "a", "--blocks", "a", code=1).err


def test_a_text_has_its_usual_names(solo):
    solo.add("x")
    solo.bd("comment", "-m", "- one", "x")
    solo.bd("mark", "in_progress", "x", "--reason", "two")
    solo.bd("release", "x", "--reason", "three")
    solo.bd("mark", "done", "x", "--note", "four")
    assert [c["text"] for c in solo.api.comments("x")] == ["- one", "two", "three", "four"]


def test_labels_are_split_on_commas_but_an_imported_one_can_be_removed(solo):
    solo.load([{"id": "bd-x", "labels": ["c,d"]}])
    assert [row["label"] for row in solo.json("label", "add", "x", "a, b")] == ["a", "b"]
    solo.bd("label", "remove", "x", "c,d")
    assert solo.json("label", "list", "x") == ["a", "b"]
    solo.bd("label", "remove", "x", "a,b")
    assert solo.json("label", "list", "x") == []


def test_priorities_combine_and_a_bare_span_means_ago(solo):
    solo.load({"id": f"bd-p{n}", "priority": n, "created_at": "2020-01-01"} for n in range(3))
    solo.add("new", priority=4)
    assert ids(solo.json("list", "-p", "1", "-p", "2")) == ["p1", "p2"]
    assert ids(solo.json("ready", "-p", "0,P1")) == ["p0", "p1"]
    assert ids(solo.json("list", "--created-after", "1d")) == ["new"]
    assert solo.json("count", "--created-before", "1d")["count"] == 3


@pytest.mark.parametrize("command", ["defer x --until", "update x --defer", "create Y --defer"])
def test_a_deferral_into_the_past_is_pointed_out(solo, command):
    solo.add("x")
    result = solo.bd(*command.split(), "2020-01-01")
    assert ("already passed" in result.err, "Back on" in result.out) == (True, False)
    assert "passed" not in solo.bd(*command.split(), "+1d").err


def test_a_faulty_plan_is_blamed_by_its_own_names(solo):
    plan = b"title: E\nchildren:\n- {title: B, blocked_by: [b]}\n- C\n"
    error = solo.bd("create", "--file", "-", stdin=plan, code=1).err
    assert ('"B" cannot' in error, "bd-" in error) == (True, False), error


@pytest.mark.parametrize(
    "words",
    [
        ["close", "a", "b", "--reason", "Fixed", "--reason", "Not needed"],
        ["close", "a", "-rFixed", "b", "--reason=Not needed"],
        ["update", "a", "--append-notes", "one", "--append-notes", "two"],
        ["create", "C", "-d", "one", "--description", "two"],
    ],
)
def test_a_second_text_is_refused_rather_than_one_dropped(solo, words):
    solo.add("a", "b")
    tip = solo.tip()
    assert "takes one text" in solo.bd(*words, code=2).err
    assert solo.tip() == tip
