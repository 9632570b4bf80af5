"""A decision applies to what its author saw."""

import pytest

from bd.errors import RevisionChanged

from support.world import sync


@pytest.fixture(autouse=True)
def shared(ana, bob):
    ana.add("x", "other")
    sync(ana, bob)


def fetch(clone):
    """As any claim does, in passing."""
    clone.bd("claim", "other")


def comments(clone):
    return [it["text"] for it in clone.api.comments("x")]


@pytest.mark.parametrize("verdict", [["approve", "x"], ["reject", "x", "--reason", "No"]])
@pytest.mark.parametrize("is_fetched", [True, False])
def test_a_plan_that_replaced_the_one_shown_is_refused_until_it_is_read(
    ana, bob, verdict, is_fetched
):
    bob.bd("claim", "x")
    bob.bd("plan", "x", "Fix a typo")
    sync(ana)
    ana.bd("plan", "x")
    bob.bd("plan", "x", "Drop the users table")
    if is_fetched:
        fetch(ana)
    for _ in range(2):
        assert "Drop the users table" in ana.bd(*verdict, code=3).err
    ana.bd("plan", "x")
    ana.bd(*verdict)


@pytest.mark.parametrize(
    ("look", "counts"),
    [
        (["show", "x"], True),
        (["show", "x", "--json"], True),
        (["show", "x", "--json", "--fields", "plan"], True),
        (["list", "--awaiting-approval", "--json"], True),
        (["show", "x", "--json", "--fields", "title"], False),
        (["show", "x", "--json", "--brief"], False),
        (["list", "--awaiting-approval"], False),
        (["list", "--needs-you"], False),
    ],
)
def test_only_what_was_printed_counts_as_shown(ana, bob, look, counts):
    bob.bd("claim", "x")
    bob.bd("plan", "x", "Fix a typo")
    sync(ana)
    assert ("Fix a typo" in ana.bd(*look).out) is counts
    ana.bd("approve", "x", code=0 if counts else 3)


def test_each_worker_and_each_tracker_has_seen_for_itself(ana, bob):
    bob.bd("claim", "x")
    bob.bd("plan", "x", "Fix a typo")
    sync(ana)
    ana.bd("plan", "x", "--worker", "one")
    ana.api.get("x")
    ana.bd("approve", "x", code=3)
    with pytest.raises(RevisionChanged):
        ana.tracker().approve("x")
    ana.api.approve("x")


@pytest.mark.parametrize(
    "decision", [["answer", "x", "Yes"], ["label", "remove", "x", "needs-human"]]
)
def test_a_question_that_arrived_unseen_is_neither_answered_nor_dismissed(ana, bob, decision):
    bob.bd("escalate", "x", "--reason", "Rename the flag?")
    sync(ana)
    ana.bd("list", "--needs-you")
    bob.bd("escalate", "x", "--reason", "Drop the table?")
    fetch(ana)
    for _ in range(2):
        error = ana.bd(*decision, code=3).err
        assert "Drop the table?" in error and "Rename" not in error
    ana.bd("show", "x")
    ana.bd(*decision)
    assert "questions" not in ana.api.get("x")


def test_a_question_asked_in_this_clone_can_be_answered_at_once(ana):
    ana.bd("escalate", "x", "--reason", "Which?", "--worker", "agent")
    ana.bd("answer", "x", "That one")


def test_notes_by_another_are_replaced_only_once_seen_and_then_stay_as_a_comment(ana, bob):
    table = "| cause |\n|---|\n| the cache |"
    ana.bd("update", "x", "--notes", "Mine")
    sync(ana, bob)
    bob.bd("note", "x", table)
    sync(bob)
    fetch(ana)
    for _ in range(2):
        assert "the cache" in ana.bd("update", "x", "--notes", "Started", code=3).err
    ana.bd("show", "x")
    ana.bd("update", "x", "--notes", "Started\n|---|")
    assert comments(ana) == [f"These notes by bob were replaced:\n\n{table}"]
    ana.bd("update", "x", "--notes", "Done\n|---|")
    assert len(comments(ana)) == 1


def test_another_clone_with_ones_own_name_is_someone_else(ana, bob):
    bob.bd("note", "x", "Found it", "--actor", "ana")
    sync(bob, ana)
    ana.bd("update", "x", "--notes", "", code=3)


def test_ones_own_notes_are_replaced_freely_and_imported_ones_are_kept(ana):
    ana.bd("create", "Mine", "--id", "bd-mine", "--notes", "First")
    ana.bd("update", "mine", "--notes", "Second")
    assert ana.api.comments("mine") == []
    ana.load([{"id": "bd-old", "notes": "From beads"}])
    ana.bd("update", "old", "--notes", "New")
    assert "From beads" in ana.api.comments("old")[0]["text"]


def test_a_named_revision_stands_for_having_seen_it(ana, bob):
    bob.bd("note", "x", "Found it")
    sync(bob, ana)
    ana.bd("update", "x", "--notes", "New", "--expected-revision", bob.api.get("x")["revision"])
    assert "Found it" in comments(ana)[0]


def test_a_description_that_changed_after_it_was_shown_is_not_replaced(ana, bob):
    ana.bd("update", "x", "--description", "One")
    sync(ana, bob)
    bob.bd("update", "x", "--description", "One\nTwo")
    sync(bob)
    fetch(ana)
    assert "Two" in ana.bd("update", "x", "--description", "One!", code=3).err


def test_a_side_is_not_taken_from_a_conflict_that_changed_after_it_was_listed(ana, bob):
    ana.bd("update", "x", "--title", "Ana's")
    bob.bd("update", "x", "--title", "Bob's")
    sync(ana, bob, ana)
    ana.bd("conflicts")
    bob.bd("update", "x", "--description", "B")
    ana.bd("update", "x", "--description", "A")
    sync(bob)
    fetch(ana)
    ana.bd("resolve", "x", "--take", "current", code=3)
    ana.bd("conflicts")
    ana.bd("resolve", "x", "--take", "current")


def test_two_ways_of_resolving_one_conflict_are_a_conflict(ana, bob):
    ana.bd("update", "x", "--title", "Ana's")
    bob.bd("update", "x", "--title", "Bob's")
    sync(ana, bob, ana)
    ana.bd("resolve", "x", "--take", "current")
    bob.bd("resolve", "x", "--take", "other")
    sync(ana, bob, ana)
    [conflict] = ana.json("conflicts")
    assert {conflict["current"], conflict["other"]} == {"Ana's", "Bob's"}


def test_two_questions_answered_in_two_clones_leave_none(ana, bob):
    for text in ("One?", "Two?"):
        ana.api.escalate("x", text)
    sync(bob)
    for clone, question in zip((ana, bob), ana.api.get("x")["questions"], strict=True):
        clone.bd("answer", "x", "Yes", "--question", question["id"], "--offline")
    sync(ana, bob, ana)
    assert ana.json("list", "--needs-you") == []
    assert "labels" not in ana.api.get("x")
