import copy

import pytest

from bd.model import lifecycle, questions
from bd.model.fields import normalize
from bd.model.merge import merge_issue

from support.issues import act, issue


def changed(before, change):
    after = copy.deepcopy(before)
    change(after)
    lifecycle.settle(before, after, act(), {})
    return normalize(after)


def asked(before, priority=None):
    return changed(before, lambda it: questions.escalate(it, act(), "Which?", priority))


def answered(before, which=slice(None)):
    seen = [question["id"] for question in questions.open_questions(before)][which]
    return changed(before, lambda it: questions.answer(it, act(), "So", seen, keep_claim=False))


def edited(before, **fields):
    return changed(before, lambda it: it.update(fields))


def merges(base, one, other):
    """Either side may be the published one."""
    return [normalize(merge_issue(base, *sides)) for sides in ((one, other), (other, one))]


FIRST, SECOND = slice(1), slice(1, 2)


@pytest.mark.parametrize("which", [FIRST, SECOND])
def test_the_priority_returns_with_the_last_answer(which):
    half = answered(asked(asked(issue(priority=3))), which)
    assert (half["priority"], answered(half)["priority"]) == (1, 3)


def test_it_returns_when_the_question_is_dismissed():
    assert edited(asked(issue(), 0), labels=[])["priority"] == 2


def test_a_question_that_raised_nothing_keeps_it_raised():
    both = changed(asked(issue()), lambda it: questions.ask(it, act(), "And?"))
    half = answered(both, FIRST)
    assert (half["priority"], answered(half)["priority"]) == (1, 2)


def test_a_priority_that_was_set_since_stays():
    raised = asked(issue())
    assert answered(edited(raised, priority=4))["priority"] == 4
    assert answered(edited(edited(raised, priority=0), priority=1))["priority"] == 1
    assert answered(asked(edited(raised, priority=4)))["priority"] == 4
    assert edited(raised, priority=0, labels=[])["priority"] == 0
    assert answered(asked(raised, 3))["priority"] == 3


def test_an_earlier_round_of_questions_does_not_count():
    later = edited(answered(asked(issue())), priority=1)
    assert answered(changed(later, lambda it: questions.ask(it, act(), "And?")))["priority"] == 1
    assert answered(asked(later))["priority"] == 1


@pytest.mark.parametrize("details", [{}, {"raised_from": "3"}, {"raised_from": 9}])
def test_a_stored_question_without_an_earlier_priority_gives_none_back(details):
    question = {"id": "q", "type": "question", "priority": 1, **details}
    stored = issue(priority=1, labels=["needs-human"], events=[question])
    assert answered(stored)["priority"] == answered(asked(stored))["priority"] == 1


def test_it_returns_when_two_clones_answer_one_question_each():
    both = asked(asked(issue()))
    for merged in merges(both, answered(both, FIRST), answered(both, SECOND)):
        assert (merged["priority"], merged.get("conflicts")) == (2, None)


def test_it_stays_raised_when_one_clone_answers_and_another_asks():
    base = asked(issue())
    for merged in merges(base, answered(base), asked(base)):
        assert (merged["priority"], merged.get("conflicts")) == (0, None)
        assert answered(merged)["priority"] == 2


def test_questions_from_two_clones_do_not_clash():
    base = issue()
    for merged in merges(base, asked(base), asked(base, 0)):
        assert (merged["priority"], merged.get("conflicts")) == (0, None)
        assert answered(merged)["priority"] == 2


@pytest.mark.parametrize("priority", [0, 4])
def test_a_priority_set_in_another_clone_wins(priority):
    base = asked(issue())
    for merged in merges(base, answered(base), edited(base, priority=priority)):
        assert (merged["priority"], merged.get("conflicts")) == (priority, None)
    for merged in merges(base, asked(base), edited(base, priority=priority)):
        assert (answered(merged)["priority"], merged.get("conflicts")) == (priority, None)


def test_a_priority_set_without_knowing_of_the_question_stays():
    base = issue()
    for merged in merges(base, asked(base), edited(base, priority=1)):
        assert answered(merged)["priority"] == 1


def test_two_priorities_set_by_people_still_clash():
    base = asked(issue())
    for merged in merges(base, edited(base, priority=0), edited(base, priority=4)):
        assert [conflict["field"] for conflict in merged["conflicts"]] == ["priority"]


def test_a_merge_with_other_changes_leaves_the_question_its_priority():
    base = issue()
    for merged in merges(base, asked(base), edited(base, title="B")):
        assert (merged["priority"], answered(merged)["priority"]) == (1, 2)
