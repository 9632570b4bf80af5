import pytest

from bd.model import times
from bd.model.pull_requests import (
    ForgeCheck,
    ForgeReview,
    PullRequest,
    Remark,
    Sighting,
    feedback,
    standing,
    why_not_merge,
)

HEAD, OLD = "a" * 40, "b" * 40
PULL = PullRequest(1, "", "open", "bd/bd-a", HEAD, "main")
ISSUE = {"id": "bd-a", "status": "in_review", "landing": {"commit": HEAD}}
GREEN, RED = [ForgeCheck("ci", "passed")], [ForgeCheck("ci", "failed")]
KINDS = {"+": True, "-": False, ".": None, "x": False}


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        ("--", [(0, []), (1, [])]),
        ("-+", [(1, [])]),
        ("-+-", [(2, [])]),
        ("..-.", [(2, [0, 1])]),
        (".+-", [(2, [])]),
        ("-x", []),
    ],
)
def test_the_reviews_that_stand(made, expected):
    """An approval is +, a request -, a comment a dot, and a dismissed request x."""
    reviews = [
        ForgeReview(number, "mira", KINDS[it], HEAD, is_dismissed=it == "x")
        for number, it in enumerate(made)
    ]
    assert [(it.id, it.comments) for it in standing(reviews)] == expected


def approval(commit=HEAD, author="mira"):
    return ForgeReview(1, author, True, commit)


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (Sighting(PULL, GREEN), True),
        (Sighting(PULL, GREEN, reviews=[approval()], approvals_needed=1), True),
        (Sighting(PULL, GREEN, reviews=[approval()], approvals_needed=2), False),
        (Sighting(PULL, GREEN, reviews=[approval(OLD)]), False),
        (Sighting(PULL, GREEN, reviews=[approval(), ForgeReview(2, "li", False, OLD)]), False),
        (Sighting(PULL, GREEN, is_reviewed=True), False),
        (Sighting(PULL._replace(head=OLD), GREEN), False),
        (Sighting(PULL._replace(is_draft=True), GREEN), False),
        (Sighting(PULL._replace(hold=""), GREEN), False),
        (Sighting(PULL, RED, RED), False),
        (Sighting(PULL), False),
    ],
)
def test_only_the_commit_that_was_approved_and_checked_may_merge(seen, expected):
    assert (why_not_merge(ISSUE, seen, 0) is None) is expected


def test_someone_elses_commit_below_the_landed_one_needs_an_approval():
    issue = {**ISSUE, "events": [{"id": "1", "type": "pull_request", "number": 1, "commit": OLD}]}
    assert why_not_merge(issue, Sighting(PULL, GREEN), 0) == "its latest commit lacks 1 approval"
    assert not why_not_merge(issue, Sighting(PULL, GREEN, reviews=[approval()]), 0)


@pytest.mark.parametrize(
    ("at_start", "now", "kinds"),
    [
        (GREEN, GREEN, ["check"]),
        (GREEN, RED, []),
        (RED, [], []),
        (RED, GREEN, ["base"]),
    ],
)
def test_a_failure_is_the_authors_only_if_the_base_does_not_have_it(at_start, now, kinds):
    pieces = feedback(ISSUE, Sighting(PULL, RED, now, start_checks=at_start))
    assert [name.split()[0] for name in pieces] == kinds


def test_an_approved_one_without_checks_is_told_what_it_waits_for():
    event = {"id": "1", "type": "pull_request", "commit": HEAD, "at": "1970-01-01T00:00:00Z"}
    issue, seen = {**ISSUE, "events": [event]}, Sighting(PULL, reviews=[approval()])
    assert "waits a minute" in why_not_merge(issue, seen, 59 * times.SECOND)
    assert why_not_merge(issue, seen, times.MINUTE) is None
    unsure = seen._replace(pull=PULL._replace(may_conflict=True))
    assert "has not said yet" in why_not_merge(issue, unsure, times.MINUTE)


def test_a_comment_goes_back_once_and_only_with_a_request_for_changes():
    said = [Remark("comment 7", "li", "Use the helper"), Remark("comment 8", "li", "And test it")]
    seen = Sighting(PULL, GREEN, remarks=said)
    assert feedback(ISSUE, seen) == {}
    told = {"id": "1", "type": "reject", "feedback": ["comment 7", "review 1"]}
    issue, requests = (
        {**ISSUE, "events": [told]},
        [ForgeReview(n, "li", False, HEAD) for n in (1, 2)],
    )
    assert feedback(issue, seen._replace(reviews=requests[:1])) == {}
    assert feedback(issue, seen._replace(reviews=requests)) == {
        "comment 8": "li commented: And test it",
        "review 2": "li asks for changes.",
    }
