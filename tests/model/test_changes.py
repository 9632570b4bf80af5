"""What an issue's events say about the changes that jobs have made."""

import pytest

from bd.model import changes, questions

from support.issues import act, issue

A, B, C = (letter * 40 for letter in "abc")


def event(kind, commit=None, **details):
    return {"type": kind, **({"commit": commit} if commit else {}), **details}


def history(*events, **fields):
    return {"events": [{"id": f"e{n}", **it} for n, it in enumerate(events)], **fields}


@pytest.mark.parametrize("kind", ["failure", "reject", "reopen", "reverted", "land", "answer"])
def test_a_finished_change_stands_until_someone_judges_the_work(kind):
    kept = [event("finished", A), event("release"), event("claim"), event("push", B)]
    assert changes.finished(history(*kept))["commit"] == A
    assert changes.last_judgement(history(*kept)) == ""
    judged = history(*kept, event(kind), event("claim"))
    assert (changes.finished(judged), changes.last_judgement(judged)) == (None, "e4")
    assert changes.finished(history(*kept, event(kind), event("finished", C)))["commit"] == C


def test_a_lease_that_ran_out_is_no_judgement():
    lapsed = history(event("finished", A), event("failure", cause="expired"))
    assert (changes.finished(lapsed)["commit"], changes.last_judgement(lapsed)) == (A, "")


@pytest.mark.parametrize("odd", [None, "--all", "main", A[:12], f"{A}\n", [A], {"sha": A}, 7])
def test_only_a_whole_hash_is_taken_for_a_commit(odd):
    stored = history(*(event(kind, odd) for kind in ("reject", "failure", "push", "finished")))
    readers = (changes.finished, changes.pushes_begun, changes.rejected, changes.sent_back)
    assert [read(stored) for read in readers] == [None, [], [], []]


@pytest.mark.parametrize("fresh_start", ["reopen", "reverted"])
def test_evidence_from_before_a_fresh_start_does_not_count(fresh_start):
    old = [event("push", A, tip=C), event("reject", A), event("failure", A)]
    new = [event("push", B, tip=C), event("reject", B), event("failure", B)]
    stored = history(*old, event(fresh_start), *new)
    readers = (changes.pushes_begun, changes.rejected, changes.sent_back)
    assert [read(stored) for read in readers] == [[B], [B], [B]]
    assert (changes.pushed_as(stored, C), changes.pushed_as(stored, A)) == ([A, B], [])


def test_the_bases_are_the_whole_hashes_that_events_list_since_the_last_reopening():
    old = [event("failure", bases=[A]), event("reopen")]
    odd = [event("failure", bases=it) for it in (None, A, {A: 1}, ["--all", [A], 7])]
    named = [event("failure", bases=[B]), event("finished", bases=[C])]
    assert changes.bases(history(*old, *odd, *named)) == [B, C]


def test_a_push_that_has_closed_the_issue_once_does_not_count_again():
    assert changes.pushes_begun(history(event("push", A), event("push", B), commits=[A])) == [B]


def test_a_push_that_an_earlier_release_began_is_known_by_its_note():
    stored = history(event("checkpoint", A, note="merging"), event("checkpoint", B, note="Half"))
    assert changes.pushes_begun(stored) == [A]


def test_an_answer_lets_failed_work_be_offered_again_but_not_rejected_work():
    stored = history(event("reject", A), event("failure", B), event("answer"))
    assert (changes.rejected(stored), changes.sent_back(stored)) == ([A], [])


def test_only_the_first_claim_after_a_rejection_has_just_been_rejected():
    first = [event("claim"), event("reject", A), event("claim")]
    assert changes.is_just_rejected(history(*first))
    assert not changes.is_just_rejected(history(*first, event("takeover")))
    assert not changes.is_just_rejected(history(event("reject"), event("claim")))  # only a plan


def test_earlier_branches_are_those_of_other_claims_with_the_latest_first():
    names = ["one", "two", None, ["odd"], "one", "three", "own"]
    made = [event("claim", claim=f"c{n}", branch=name) for n, name in enumerate(names)]
    assert changes.earlier_branches(history(*made, claim={"id": "c6"})) == ["three", "one", "two"]


def test_a_blocker_a_question_or_a_deferral_holds_a_change_back_through_no_fault_of_its_own():
    asked = issue()
    questions.ask(asked, act(), "Is this wanted?")
    assert changes.obstacle_to(issue(), [], False) is None
    assert changes.obstacle_to(issue(), ["bd-b"], False) == ("It now waits for bd-b", False)
    assert changes.obstacle_to(asked, [], False) == ("It now has an open question", False)
    assert changes.obstacle_to(issue(), [], True) == ("It is now deferred", False)
