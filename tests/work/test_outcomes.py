import errno

import pytest

from bd.errors import RemoteError, StorageError
from bd.work.outcomes import MOST_UNCOUNTED_RUNS, NO_CHANGE, Fault, Outcome, Tally, ending
from bd.work.scheduler import gathering_seconds, rest_seconds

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


def test_jobs_that_change_nothing_raise_the_alarm_but_their_own_questions_do_not():
    asking, idle = Tally(1), Tally(1)
    for name in "abcde":
        asking.add(name, Outcome("escalated", "Which one?"))
        idle.add(name, Outcome("escalated", f"{NO_CHANGE} Say what to do."))
    assert (asking.alarm(), idle.alarm().code) == (None, "failing")


def test_an_issue_has_looped_after_a_few_uncounted_runs_and_then_starts_afresh():
    tally = Tally(1)
    for _ in range(MOST_UNCOUNTED_RUNS):
        assert not tally.has_looped("a")
        tally.add("a", Outcome("closed"), is_uncounted=True)
        tally.add("b", Outcome("failed"))
    assert [tally.has_looped(name) for name in "aab"] == [True, False, False]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left", "/private"), "No space left"),
        (RemoteError("/private said no", "Wait."), "could not be reached"),
        (StorageError("/private said no", "Mend it.", code="no_worktree"), "could not be made"),
        (StorageError("/private said no", "Mend it.", code="unheard_of"), "the code unheard_of"),
    ],
)
def test_a_fault_has_the_details_for_the_terminal_and_only_the_cause_for_the_ledger(error, cause):
    fault = Fault.of(error, "a step")
    assert "/private" in fault.message
    assert cause in fault.cause and "/private" not in fault.cause
    assert fault.exit_code == getattr(error, "exit_code", 1)
    assert Fault.of(fault, "another step") is fault


def test_a_free_slot_waits_for_others_only_among_long_jobs_and_never_for_long():
    none, short, long, longer = map(gathering_seconds, ([], [1, 2], [600], [600, 6000]))
    assert 0 == none < short < 1 < long == longer < 60


def test_a_pool_rests_for_the_claims_of_others_and_longer_after_a_slow_round():
    assert rest_seconds(0, 60) == 0
    assert [rest_seconds(crowd) for crowd in (250, 1000, 5000)] == [10, 40, 40]
    assert [rest_seconds(1000, seconds) for seconds in (10, 20, 120)] == [60, 80, 80]
