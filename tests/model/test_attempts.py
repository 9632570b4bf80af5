from bd.model import attempts, claims, questions, times
from bd.model.fields import normalize
from bd.model.merge import merge_issue

from support.issues import act, claimed, issue


def failed(number, **config):
    made = issue()
    for count in range(number):
        claims.take(made, act(), times.HOUR, None)
        attempts.give_up(made, act(), config, f"Fault {count}")
        del made["claim"]
    return normalize(made)


def test_the_pause_doubles_up_to_a_limit():
    pauses = [attempts.pause_after(n, {}) // times.SECOND for n in (1, 2, 3, 8, 900)]
    assert pauses == [30, 60, 120, 3840, 3840]
    assert attempts.attempts_of(failed(2))["retry_at"] == "2027-01-01T00:01:00Z"
    assert "retry_at" not in attempts.attempts_of(failed(1, **{"claims.retry_after": "0s"}))


def test_the_last_failure_becomes_one_question():
    assert questions.open_questions(failed(2)) == []
    assert questions.open_questions(failed(9, **{"claims.max_attempts": 0})) == []
    [question] = questions.open_questions(failed(4))
    assert question["text"] == "3 attempts failed. The last: Fault 2"
    tried = attempts.attempts_of(failed(3))
    assert (len(tried["failures"]), tried["returns"], tried["is_exhausted"]) == (3, 0, True)


def test_when_the_label_is_gone_without_an_event_the_count_starts_afresh():
    dismissed = normalize({**failed(3), "labels": []})
    assert attempts.attempts_of(dismissed) is None
    claims.take(dismissed, act(), times.HOUR, None)
    attempts.give_up(dismissed, act(), {}, None)
    assert len(attempts.attempts_of(dismissed)["failures"]) == 1


def test_a_failure_that_two_clones_recorded_counts_once():
    base = claimed()
    ours, theirs = dict(base), dict(base)
    attempts.give_up(ours, act(), {}, "Broken")
    attempts.expire(theirs, act("bob", minutes=90), {}, base["claim"])
    assert len(attempts.attempts_of(merge_issue(base, ours, theirs))["failures"]) == 1


def test_events_with_odd_details_are_read():
    odd = dict.fromkeys(("claim", "comment", "cause", "retry_at", "questions", "branch"), [{}])  # noqa: RUF024
    kinds = ("question", "answer", "claim", "release", "failure")
    made = issue(events=[{"id": it, "type": it, **odd} for it in kinds], labels=["needs-human"])
    assert attempts.attempts_of(made)["failures"][0]["text"] == "No cause was given"
    assert [it["id"] for it in questions.open_questions(made)] == ["question"]
    assert (questions.answers(made)[0]["questions"], claims.last_branch(made)) == ([], None)


def test_a_lease_that_a_pool_let_run_out_is_no_attempt():
    held = claimed()
    held["events"][-1]["pool"] = "wt-1-pool"
    attempts.expire(held, act("bob", minutes=90), {}, held["claim"])
    assert attempts.attempts_of(held) is None
