import pytest

from bd.model.changes import pushes_begun
from bd.work.outcomes import Outcome, Tally, ending
from bd.work.scheduler import rest_seconds

CLAIM = {"id": "c2", "worker": "w-1"}
EARLIER = [
    {"type": "claim", "claim": "c1", "worker": "w-1"},
    {"type": "release", "worker": "w-1", "cause": "failed"},
    {"type": "claim", "claim": "c2", "worker": "w-1"},
]


def own(kind, **details):
    return {"type": kind, "worker": "w-1", **details}


def other(kind, **details):
    return {"type": kind, "worker": "w-2", "actor": "bob", **details}


@pytest.mark.parametrize(
    ("status", "events", "kind"),
    [
        ("closed", [], "closed"),
        ("in_review", [own("checkpoint"), own("land")], "landed"),
        ("closed", [own("land"), other("merged")], "landed"),
        ("open", [own("release")], "released"),
        ("in_progress", [own("release"), other("claim", claim="c3")], "released"),
        ("open", [own("release", cause="failed"), own("failure", claim="c2")], "failed"),
        ("open", [own("question", note="Why?"), own("release", cause="escalated")], "escalated"),
        ("open", [own("question"), other("answer"), other("release", cause="answered")], "lost"),
        ("in_progress", [other("takeover", claim="c3")], "lost"),
        ("closed", [other("forced")], "lost"),
        ("closed", [{"type": "merged", "actor": "bob"}], "lost"),
        ("deleted", [], "lost"),
    ],
)
def test_what_the_job_did_stands_and_any_other_end_is_a_loss(status, events, kind):
    assert ending({"status": status, "events": EARLIER + events}, CLAIM).kind == kind


def test_a_push_that_already_closed_the_issue_does_not_count_after_a_reopening():
    events = [
        own("push", commit="a" * 40),
        own("checkpoint", commit="b" * 40),
        own("push", commit="--all"),
        own("push", commit="c" * 40),
    ]
    assert pushes_begun({"events": events, "commits": ["a" * 40]}) == ["c" * 40]


@pytest.mark.parametrize(
    ("jobs", "outcomes", "stops"),
    [
        (1, "abcd", False),
        (1, "abcde", True),
        (1, "abcd+efgh", False),
        (1, "aaabbbccc", False),
        (1, "abc+def+abcdef", False),
        (8, "abcdefg", False),
        (8, "abcdefgh", True),
    ],
)
def test_only_many_different_failures_in_a_row_raise_the_alarm(jobs, outcomes, stops):
    tally = Tally(jobs)
    for name in outcomes:
        tally.add(name, Outcome("merged" if name == "+" else "failed"))
    assert bool(tally.alarm()) == stops


def test_a_pool_rests_for_the_claims_of_others_and_longer_after_a_slow_round():
    assert rest_seconds(0, 60) == 0
    assert [rest_seconds(crowd) for crowd in (250, 1000, 5000)] == [10, 40, 40]
    assert [rest_seconds(1000, seconds) for seconds in (10, 20, 120)] == [60, 80, 80]
