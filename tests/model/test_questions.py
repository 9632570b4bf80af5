import copy

import pytest

from bd.errors import Contention, NotFound
from bd.model import claims, lifecycle, questions, times
from bd.model.events import add_comment
from bd.model.fields import normalize
from bd.model.merge import merge_issue

from support.issues import act, claimed, issue

MIRA = act("mira", "wt-2", minutes=5)


def changed(before, change, by=MIRA):
    after = copy.deepcopy(before)
    change(after)
    lifecycle.settle(before, after, by, {})
    return normalize(after)


def asked(before, text, by=None):
    by = by or act()
    return changed(before, lambda it: questions.ask(it, by, text), by)


def answered(before, seen=None, by=MIRA, keep_claim=False):
    seen = seen or [question["id"] for question in questions.open_questions(before)]
    return changed(
        before, lambda it: questions.answer(it, by, "So", seen, keep_claim=keep_claim), by
    )


def escalated_without_an_event(before, text, by=None):
    after = {**before, "labels": ["needs-human"], "priority": max(before["priority"] - 1, 0)}
    add_comment(after, by or act(minutes=1), text)
    return normalize(after)


def texts(it):
    return [question["text"] for question in questions.open_questions(it)]


def test_the_label_stays_until_the_last_question_is_answered():
    both = asked(asked(claimed(), "One?"), "Two?")
    first = questions.open_questions(both)[0]["id"]
    half = answered(both, [first])
    assert (texts(half), half["labels"], "claim" in half) == (["Two?"], ["needs-human"], True)
    with pytest.raises(Contention):
        answered(half, [first])
    with pytest.raises(NotFound):
        answered(half, ["nonsense"])
    done = answered(half)
    assert (done["status"], {"labels", "claim", "assignee"} & done.keys()) == ("open", set())
    assert [it["questions"][0]["text"] for it in questions.answers(done)] == ["One?", "Two?"]


def test_only_the_askers_claim_ends():
    assert "claim" in answered(asked(claimed(), "Why?", act("bob")))
    assert "claim" in answered(asked(claimed(), "Why?"), keep_claim=True)
    later = asked(claimed(), "Why?")
    claims.release(later, act(), None)
    del later["claim"]
    claims.take(later, act(), times.HOUR, None)
    assert "claim" in answered(later)


@pytest.mark.parametrize(
    ("seconds", "minutes", "is_kept"), [(600, 5, True), (60, 5, False), (9000, 90, False)]
)
def test_a_waiting_asker_keeps_its_claim_while_wait_and_lease_last(seconds, minutes, is_kept):
    waiting = asked(claimed(), "Why?")
    questions.wait(waiting, act(), seconds)
    assert ("claim" in answered(waiting, by=act("mira", minutes=minutes))) == is_kept


def test_the_label_alone_asks_and_dismisses():
    old = changed(issue(), lambda it: add_comment(it, MIRA, "Old news"))
    labelled = changed(old, lambda it: it.update(labels=["needs-human"]))
    assert texts(labelled) == texts(issue(labels=["needs-human"])) == ["A"]
    dismissed = changed(asked(labelled, "Why?"), lambda it: it.pop("labels"))
    assert (texts(dismissed), questions.answers(dismissed)) == ([], [])
    assert texts(asked(dismissed, "And now?")) == ["And now?"]


def test_a_label_and_a_comment_are_a_question_that_later_comments_do_not_replace():
    old = escalated_without_an_event(claimed(), "Which?")
    talked = changed(old, lambda it: add_comment(it, MIRA, "Looking"))
    assert questions.open_questions(talked) == questions.open_questions(old)
    assert texts(talked) == ["Which?"]
    assert "claim" not in answered(talked)


def test_a_comment_on_an_open_question_is_no_second_question():
    urgent = changed(asked(issue(), "One?"), lambda it: it.update(priority=0))
    assert texts(changed(urgent, lambda it: add_comment(it, MIRA, "Urgent"))) == ["One?"]


def test_a_question_whose_label_is_gone_does_not_return():
    dismissed = normalize({**asked(issue(), "One?"), "labels": []})
    assert texts(dismissed) == []
    assert texts(asked(dismissed, "Two?")) == ["Two?"]


def test_a_merge_keeps_a_question_that_the_answer_did_not_see():
    base = asked(issue(), "One?")
    ours = answered(base)
    for theirs, left in ((asked(base, "Two?"), ["Two?"]), ({**base, "title": "B"}, [])):
        merged = questions.settled_after_merge(merge_issue(base, ours, theirs), ours, theirs)
        assert texts(normalize(merged)) == left
