"""An issue's pull request: what a forge says of it, and what bd does about that.

A `pull_request` event records each state that bd has seen. A `reject` event with `feedback` names
the pieces that were sent back, so that no clone sends one twice.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from bd.model import changes, reviews, times
from bd.model.events import events_of, time_in
from bd.model.issue import OwnFields
from bd.model.plans import texts_of
from bd.model.pull_request_rows import PullRequestRow
from bd.model.reviews import LineNote
from bd.model.text import listed, one_line

CheckState = Literal["passed", "failed", "pending", "unstarted"]

UNREADABLE_CHECKS = "the check runs, which this token cannot read"
_CHECKS_BEGIN_WITHIN = 30 * times.SECOND
_CHECKS_END_WITHIN = 2 * times.HOUR
_MOST_NAMED = 10


class PullRequest(NamedTuple):
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    branch: str  # empty if it is in a fork
    head: str
    base: str
    updated: str = ""
    merge_commit: str = ""
    is_draft: bool = False
    may_conflict: bool = False  # a forge also says so while it is still finding out
    is_held_back: bool = False  # by the forge's own rules


class ForgeCheck(NamedTuple):
    name: str
    state: CheckState
    summary: str = ""
    job: int = 0  # by which the forge has its log


class ForgeReview(NamedTuple):
    id: int
    author: str
    approves: bool  # or else it asks for changes
    commit: str
    text: str = ""
    notes: Sequence[LineNote] = ()


class BranchRules(NamedTuple):
    checks: Sequence[str] = ()  # globs of the names of required checks
    approvals: int = 0


class Sighting(NamedTuple):
    """All that decides the next step of an open pull request."""

    pull: PullRequest
    checks: Sequence[ForgeCheck] = ()  # with a pending one for each that is required and missing
    base_checks: Sequence[ForgeCheck] = ()
    reviews: Sequence[ForgeReview] = ()  # the last of each person with write access
    approvals_needed: int = 0
    conflicts: Sequence[str] = ()


def is_to_be_opened(issue: OwnFields) -> bool:
    """Whether the latest landing wants a pull request, and none has been seen since."""
    wants = issue["status"] == "in_review" and issue.get("landing", {}).get("pull_request")
    return bool(wants) and events_of(issue, "land", "pull_request")[-1]["type"] == "land"


def is_asked_about(issue: OwnFields) -> bool:
    """Whether bd has asked a person about the pull request, as it now is."""
    events = events_of(issue, "land", "pull_request", "question")
    own = [it for it in events if it["type"] != "question" or "feedback" in it]
    return bool(own) and own[-1]["type"] == "question"


def known_numbers(issue: OwnFields) -> set[str]:
    return {str(event.get("number")) for event in events_of(issue, "pull_request")}


def delivered(issue: OwnFields) -> set[str]:
    return {it for event in events_of(issue, "reject") for it in texts_of(event, "feedback")}


def feedback(issue: OwnFields, seen: Sighting) -> dict[str, str]:
    """The words of each piece that the author has not had yet, by the piece's name."""
    if _is_outdated(issue, seen.pull):
        return {}
    done = delivered(issue)
    return {name: words for name, words in _pieces(seen) if name not in done}


def _pieces(seen: Sighting) -> Iterator[tuple[str, str]]:
    pull = seen.pull
    for check in own_failures(seen):
        yield f"check {pull.head} {check.name}", f"The check {one_line(check.name, 200)} failed."
    for review in seen.reviews:
        if not review.approves:
            words = f"{one_line(review.author)} asks for changes. {review.text}".strip()
            yield f"review {review.id}", reviews.with_notes(words, review.notes)
    if seen.conflicts:
        files = one_line(listed(list(seen.conflicts)))
        yield f"conflict {pull.head}", f"The change conflicts with {pull.base} in {files}."


def own_failures(seen: Sighting) -> list[ForgeCheck]:
    """The failing checks, but for those that fail on the base too."""
    on_base = {check.name for check in seen.base_checks if check.state == "failed"}
    return [it for it in seen.checks if it.state == "failed" and it.name not in on_base]


def may_merge(issue: OwnFields, seen: Sighting, now: int) -> bool:
    """Whether the head is the very commit that was approved and checked, and nothing is against it.

    A forge may count an approval of an earlier commit, so this does not leave that to the forge.
    """
    pull = seen.pull
    is_ready = not (pull.is_draft or pull.may_conflict or pull.is_held_back)
    is_checked = _checks_in_words(issue, seen, now) in ("passed", "none")
    if not (is_ready and is_checked) or _is_outdated(issue, pull):
        return False
    if not all(review.approves for review in seen.reviews):
        return False
    approvals = sum(review.commit == pull.head for review in seen.reviews)
    is_accepted = (verdict := reviews.acceptance(issue)) and verdict.get("commit") == pull.head
    is_as_landed = pull.head == issue["landing"].get("commit")
    # Without any approval, only a pool's own commit is merged, and only if nobody has reviewed it.
    needs_one = bool(seen.reviews) or not (is_accepted or is_as_landed)
    return approvals >= max(seen.approvals_needed, needs_one)


def is_approved(issue: OwnFields, seen: Sighting) -> bool:
    verdict = reviews.acceptance(issue)
    commits = [it.commit for it in seen.reviews if it.approves]
    return seen.pull.head in [*commits, verdict and verdict.get("commit")]


def summary(issue: OwnFields, seen: Sighting, now: int, refusal: str = "") -> PullRequestRow:
    pull = seen.pull
    row: PullRequestRow = {
        "number": pull.number,
        "url": pull.url,
        "state": pull.state,
        "commit": pull.head,
    }
    if pull.state != "open":
        return row
    row["checks"] = _checks_in_words(issue, seen, now)
    if failing := [one_line(it.name, 100) for it in seen.checks if it.state == "failed"]:
        row["failing"] = sorted(failing)[:_MOST_NAMED]
    if seen.reviews:
        row["verdicts"] = {it.author: _verdict(it, pull) for it in seen.reviews}
    if trouble := next(_troubles(issue, seen, now), refusal):
        row["trouble"] = trouble
    return row


def _verdict(review: ForgeReview, pull: PullRequest) -> str:
    verdict = "approved" if review.approves else "asked for changes to"
    return f"{verdict} {'it' if review.commit == pull.head else 'an earlier commit'}"


def _troubles(issue: OwnFields, seen: Sighting, now: int) -> Iterator[str]:
    """What no agent can mend."""

    def names(state: CheckState) -> str:
        found = {it.name for it in seen.checks if it.state == state}
        found -= {it.name for it in own_failures(seen)}
        return one_line(listed(sorted(found)), 200)

    if unstarted := names("unstarted"):
        yield f"No result will come from {unstarted}"
    if failing := names("failed"):
        yield f"{failing} fails on {seen.pull.base} too"
    is_late = now - _first_seen(issue, seen.pull, now) > _CHECKS_END_WITHIN
    if is_late and _checks_in_words(issue, seen, now) == "pending":
        yield f"{names('pending') or 'Its CI'} has given no result in two hours"


def _checks_in_words(issue: OwnFields, seen: Sighting, now: int) -> str:
    """Having no checks yet is not passing, if the base has some or the push was just made."""
    states = {check.state for check in seen.checks}
    if not states:
        is_early = now - _first_seen(issue, seen.pull, now) < _CHECKS_BEGIN_WITHIN
        return "pending" if seen.base_checks or is_early else "none"
    return "failed" if "failed" in states else "passed" if states == {"passed"} else "pending"


def _first_seen(issue: OwnFields, pull: PullRequest, now: int) -> int:
    seen = (it for it in events_of(issue, "pull_request") if it.get("commit") == pull.head)
    return next((time_in(event, "at") for event in seen), now)


def _is_outdated(issue: OwnFields, pull: PullRequest) -> bool:
    """For a moment after a push, a forge still names the commit that was sent back."""
    landed = issue.get("landing", {}).get("commit")
    return pull.head != landed and pull.head in changes.rejected(issue)
