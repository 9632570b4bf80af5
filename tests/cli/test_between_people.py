"""Handing over, the issue that one holds, names, and what a question does to the priority."""

import pytest

from support.world import ids, sync


def test_an_issue_is_handed_over_with_its_note(ana, bob):
    ana.add("a")
    ana.bd("claim", "bd-a")
    said = ana.bd("release", "bd-a", "--to", "BOB", "--note", "The tests are left").out
    assert said == "Handed over, to BOB, bd-a: a\n"
    issue = ana.api.get("bd-a")
    assert (issue["status"], issue["assignee"], issue["events"][-1]["to"]) == ("open", "BOB", "BOB")
    assert "claim" not in issue
    ana.bd("claim", "bd-a", code=3)
    sync(ana, bob)
    assert bob.json("claim", "bd-a")[0]["handoff"]["text"] == "The tests are left"


def test_handovers_need_no_claim_and_never_count(solo):
    solo.add("a", assignee="Ana")
    for giver, taker in [("ana", "Bob"), ("bob", "Cy"), ("cy", "Di"), ("di", "Ed")]:
        [issue] = solo.json("release", "bd-a", "--to", taker, "--actor", giver)
        assert (issue["assignee"], issue.get("attempts")) == (taker, None)
    solo.bd("release", "bd-a", "--to", "me", code=3)


def test_an_agent_hands_over_to_the_person_whose_name_it_has(solo):
    solo.add("a")
    [held] = solo.json("claim", "bd-a", "--worker", "agent")
    [issue] = solo.json("release", "bd-a", "--to", held["assignee"], "--worker", "agent")
    assert (issue["assignee"], issue.get("claim")) == (held["assignee"], None)
    assert [event["type"] for event in solo.api.get("bd-a")["events"]] == ["claim", "release"]


def test_a_handover_that_makes_no_sense_is_refused(solo):
    solo.add("a", "b")
    solo.bd("claim", "bd-a")
    tip = solo.tip()
    assert "--to or --failed" in solo.bd("release", "bd-a", "--to", "x", "--failed", code=2).err
    assert "is empty" in solo.bd("release", "bd-a", "--to", " ", code=1).err
    assert "--assignee" in solo.bd("release", "bd-b", "--to", "x", code=1).err
    solo.bd("release", "bd-a", "--to", "x", "--actor", "other", code=3)
    assert solo.tip() == tip


def test_names_match_whatever_their_case_but_workers_do_not(solo):
    solo.add("a", assignee="Mira")
    solo.bd("claim", "bd-a", "--actor", "mira", "--worker", "one")
    solo.bd("release", "bd-a", "--actor", "mira", "--worker", "ONE", code=3)
    [issue] = solo.json("release", "bd-a", "--actor", "MIRA", "--worker", "one")
    assert issue["status"] == "open"


def test_show_and_comment_default_to_the_one_held_issue(solo):
    solo.add("a", "b")
    assert "you hold none" in solo.bd("show", code=2).err
    solo.bd("claim", "bd-a")
    assert ids(solo.json("show")) == ["a"]
    for arguments in (["Half-way there"], ["done"], ["-m", "bd-b"], ["--stdin"], ["-"]):
        solo.bd("comment", *arguments, stdin=b"bd-b too")
    texts = [comment["text"] for comment in solo.api.comments("bd-a")]
    assert texts == ["Half-way there", "done", "bd-b", "bd-b too", "bd-b too"]
    assert solo.json("comment", "bd-b", "-m", "Mine")["issue_id"] == "bd-b"
    solo.bd("claim", "bd-b")
    for arguments in (["show"], ["comment", "Which one?"]):
        assert "several: bd-a, bd-b" in solo.bd(*arguments, code=2).err


def test_in_a_job_the_default_is_the_jobs_issue(solo, monkeypatch):
    solo.add("a", "b")
    solo.bd("claim", "bd-a")
    monkeypatch.setenv("BD_JOB", "mark")
    monkeypatch.setenv("BD_ISSUE", "bd-b")
    assert ids(solo.json("show")) == ["b"]
    assert solo.json("comment", "From the job")["issue_id"] == "bd-b"


def test_what_may_be_an_id_never_becomes_a_comment(solo):
    solo.add("a", "k7m2xq", "abc9de")
    solo.bd("claim", "bd-a")
    tip = solo.tip()
    alone = ["bd-k7m2xq", "BD-typo", "k7m", "k7n2xq", "abc", "web-9x", "#12", "bd-a"]
    for text in (*alone, "bd-typo some words", "k7m2xq: some words"):
        assert "looks like an id" in solo.bd("comment", text, code=2).err
    assert "No issue has the id" in solo.bd("comment", "bd-typo", "some", "words", code=1).err
    assert "is missing" in solo.bd("comment", code=2).err
    assert "cannot be empty" in solo.bd("comment", "", code=1).err
    assert solo.tip() == tip


@pytest.mark.parametrize(("is_set", "priority"), [(False, 2), (True, 1)])
def test_an_answer_ends_the_raised_priority_unless_it_was_set(solo, is_set, priority):
    solo.add("a")
    assert solo.json("escalate", "bd-a", "--reason", "Which?")[0]["priority"] == 1
    if is_set:
        solo.bd("update", "bd-a", "--priority", "1")
    solo.bd("show", "bd-a")
    assert solo.json("answer", "bd-a", "This")["priority"] == priority


def test_after_an_undone_answer_the_next_one_ends_it(solo):
    solo.add("a")
    solo.bd("escalate", "bd-a", "--reason", "Which?")
    solo.bd("show", "bd-a")
    solo.bd("answer", "bd-a", "This")
    solo.bd("undo")
    assert solo.json("show", "bd-a")[0]["priority"] == 1
    assert solo.json("answer", "bd-a", "That")["priority"] == 2
