"""An issue's pull request: what a forge says of it, and what bd does about that.

A `pull_request` event records each state that bd has seen. A `reject` event with `feedback` names
the pieces that were sent back, so that no clone sends one twice.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from bd.model import changes, reviews, times
from bd.model.events import events_of, time_in
from bd.model.issue import OwnFields
from bd.model.plans import texts_of
from bd.model.pull_request_rows import PullRequestRow, is_landed_since_seen, pull_request_of
from bd.model.reviews import LineNote
from bd.model.text import counted, cut_off, listed, one_line

CheckState = Literal["passed", "failed", "pending", "unstarted"]

UNREADABLE_CHECKS = "the check runs, which this token cannot read"
REFUSED = "The forge has refused to merge it"
_CHECKS_BEGIN_WITHIN = 60 * times.SECOND
_CHECKS_END_WITHIN = 2 * times.HOUR
_REST = "(The pull request has the rest.)"
_MOST_NAMED = 10
_MOST_CHARACTERS = 4000  # of a review's words, and of each of its notes
_MOST_NOTES = 50
_MOST_REMARKS = 20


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
    hold: str | None = None  # why the forge's own rules hold it back; empty if it has not said


class ForgeCheck(NamedTuple):
    name: str
    state: CheckState
    summary: str = ""
    job: int = 0  # by which the forge has its log


class ForgeReview(NamedTuple):
    id: int
    author: str
    approves: bool | None  # False if it asks for changes, and None if it only comments
    commit: str
    text: str = ""
    is_dismissed: bool = False
    comments: Sequence[int] = ()  # the ids of the author's mere comments since their last verdict
    notes: Sequence[LineNote] = ()


class Remark(NamedTuple):
    """A comment in a pull request's conversation, or the text of a review that only comments."""

    name: str  # as a piece of feedback
    author: str
    text: str


class BranchRules(NamedTuple):
    checks: Sequence[str] = ()  # globs of the names of required checks
    approvals: int = 0


class Sighting(NamedTuple):
    """All that decides the next step of an open pull request."""

    pull: PullRequest
    checks: Sequence[ForgeCheck] = ()  # with a pending one for each that is required and missing
    base_checks: Sequence[ForgeCheck] = ()
    reviews: Sequence[ForgeReview] = ()  # those that stand, of people with write access
    approvals_needed: int = 0
    conflicts: Sequence[str] = ()
    start_checks: Sequence[ForgeCheck] = ()  # of the base's commit from which the change starts
    is_reviewed: bool = False  # by anyone with write access, even if only with a comment
    remarks: Sequence[Remark] = ()  # by people with write access, if a request is to go back


def standing(made: Iterable[ForgeReview]) -> list[ForgeReview]:
    """Of reviews in their order: each person's last approval, or all their requests since one."""
    verdicts: dict[str, list[ForgeReview]] = {}
    comments: dict[str, list[int]] = {}
    for review in made:
        if review.approves is None:
            comments.setdefault(review.author, []).append(review.id)
            continue
        earlier = [it for it in verdicts.get(review.author, ()) if not it.approves]
        whole = review._replace(comments=comments.pop(review.author, []))
        verdicts[review.author] = [whole] if review.approves else [*earlier, whole]
    return [it for own in verdicts.values() if not own[-1].is_dismissed for it in own]


def is_open(issue: OwnFields) -> bool:
    known = pull_request_of(issue)
    return known is not None and known["state"] == "open"


def may_need_only_rebase(issue: OwnFields) -> bool:
    """Whether the work was last sent back by its pull request, and not by a reviewer."""
    pieces = [it for last in events_of(issue, "reject")[-1:] for it in texts_of(last, "feedback")]
    return bool(pieces) and not any(it.startswith("review ") for it in pieces)


def is_authors_fault(issue: OwnFields, pieces: Iterable[str]) -> bool:
    """A failure that came from the base is excused once, and not if the author stays there."""
    start = str(issue["landing"].get("base_commit"))
    is_told = any(it.startswith("base ") and it.endswith(start) for it in delivered(issue))
    return is_told or not all(it.startswith("base ") for it in pieces)


def rounds(issue: OwnFields) -> int:
    """How often the pull request has sent the work back since a person last had a say."""
    events = reversed(events_of(issue, "reject", "answer", "dismiss", "reopen"))
    return sum(1 for _ in takewhile(lambda it: "feedback" in it, events))


def is_left_behind(issue: OwnFields) -> bool:
    """Whether the work was landed again, without a pull request, after its own was closed."""
    return is_landed_since_seen(issue) and not (is_open(issue) or is_to_be_opened(issue))


def last_refusal(issue: OwnFields, pull: PullRequest) -> str:
    """What the forge last said against merging this very commit."""
    known = pull_request_of(issue)
    trouble = known.get("trouble", "") if known and known["commit"] == pull.head else ""
    return trouble if trouble.startswith(REFUSED) else ""


def is_to_be_opened(issue: OwnFields) -> bool:
    """Whether the latest landing wants a pull request, and none has been seen since."""
    wants = issue["status"] == "in_review" and issue.get("landing", {}).get("pull_request")
    return bool(wants) and is_landed_since_seen(issue)


def known_numbers(issue: OwnFields) -> set[str]:
    return {str(event.get("number")) for event in events_of(issue, "pull_request")}


def delivered(issue: OwnFields) -> set[str]:
    return {it for event in events_of(issue, "reject") for it in texts_of(event, "feedback")}


def feedback(issue: OwnFields, seen: Sighting) -> dict[str, str]:
    """The words of each piece that the author has not had yet, by the piece's name."""
    if _is_outdated(issue, seen.pull):
        return {}
    done = delivered(issue)
    return {name: words for name, words in _pieces(issue, seen) if name not in done}


def new_requests(issue: OwnFields, made: Iterable[ForgeReview]) -> list[ForgeReview]:
    """Of the reviews that stand, the requests for changes that the author has not had yet."""
    done = delivered(issue)
    return [it for it in made if not it.approves and f"review {it.id}" not in done]


def _pieces(issue: OwnFields, seen: Sighting) -> Iterator[tuple[str, str]]:
    pull = seen.pull
    for check in own_failures(seen):
        yield f"check {pull.head} {check.name}", f"The check {one_line(check.name, 200)} failed."
    if requests := new_requests(issue, seen.reviews):
        for it in [it for it in seen.remarks if it.text.strip()][-_MOST_REMARKS:]:
            yield it.name, f"{one_line(it.author)} commented: {_cut(it.text)}"
    for review in requests:
        yield f"review {review.id}", _request_in_words(review)
    if mended := one_line(listed(sorted(_mended_on_base(seen))), 200):
        words = f"{mended} failed on {pull.base} too, and passes there now. Rebase the change."
        yield f"base {pull.head} {issue['landing'].get('base_commit')}", words
    if seen.conflicts:
        files = one_line(listed(list(seen.conflicts)))
        yield f"conflict {pull.head}", f"The change conflicts with {pull.base} in {files}."


def _request_in_words(review: ForgeReview) -> str:
    words = f"{one_line(review.author)} asks for changes. {_cut(review.text)}".strip()
    notes: list[LineNote] = [{**it, "text": _cut(it["text"])} for it in review.notes[:_MOST_NOTES]]
    return reviews.with_notes(words, notes) + (
        f"\n\n{_REST}" if len(review.notes) > _MOST_NOTES else ""
    )


def _cut(text: str) -> str:
    return cut_off(text, _MOST_CHARACTERS, f"… {_REST}")


def own_failures(seen: Sighting) -> list[ForgeCheck]:
    """The failing checks, but for those that fail on the base too, or did as the change began."""
    on_base = _named([*seen.base_checks, *seen.start_checks], "failed")
    return [it for it in seen.checks if it.state == "failed" and it.name not in on_base]


def _mended_on_base(seen: Sighting) -> set[str]:
    inherited = _named(seen.checks, "failed") & _named(seen.start_checks, "failed")
    return (inherited & _named(seen.base_checks, "passed")) - _named(seen.base_checks, "failed")


def _named(checks: Iterable[ForgeCheck], state: CheckState) -> set[str]:
    return {check.name for check in checks if check.state == state}


def why_not_merge(issue: OwnFields, seen: Sighting, now: int) -> str | None:
    """None if the head is the very commit that was approved and checked, and nothing is against it.

    A forge may count an approval of an earlier commit, so this does not leave that to the forge.
    """
    pull = seen.pull
    checks = _checks_in_words(issue, seen, now)
    is_running = any(it.state != "passed" for it in seen.checks)
    missing = _approvals_missing(issue, seen)
    reasons = (
        (_is_outdated(issue, pull), "the forge has not seen the latest push yet"),
        (pull.is_draft, "it is a draft"),
        (checks == "failed", "a check has failed"),
        (checks == "pending" and is_running, "a check has given no result yet"),
        (
            checks == "pending" and _is_early(issue, pull, now),
            "bd waits a minute after it first sees a commit, since checks may still begin",
        ),
        (checks == "pending", f"it has no checks yet, although {pull.base} has"),
        (not all(it.approves for it in seen.reviews), "a request for changes stands"),
        (missing > 0, f"its latest commit lacks {counted(missing, 'approval')}"),
        (seen.conflicts, f"it conflicts with {pull.base}"),
        (pull.hold, pull.hold),
        (pull.hold == "" or pull.may_conflict, "the forge has not said yet that it can be merged"),
    )
    return next((words for holds, words in reasons if holds), None)


def _approvals_missing(issue: OwnFields, seen: Sighting) -> int:
    pull = seen.pull
    approvals = sum(review.commit == pull.head for review in seen.reviews)
    is_accepted = (verdict := reviews.acceptance(issue)) and verdict.get("commit") == pull.head
    # Only work that nobody else has touched or reviewed can do without an approval.
    is_untouched = not (seen.reviews or seen.is_reviewed or _has_others_commits(issue, pull))
    needs_one = not (is_untouched or (is_accepted and not seen.reviews))
    return max(seen.approvals_needed, needs_one) - approvals


def _has_others_commits(issue: OwnFields, pull: PullRequest) -> bool:
    seen = (it for it in events_of(issue, "pull_request") if it.get("number") == pull.number)
    own = [
        issue["landing"].get("commit"),
        *changes.commits_in(events_of(issue, "land", "finished")),
    ]
    return not {pull.head, *changes.commits_in(seen)} <= set(own)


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
        found = _named(seen.checks, state) - _mended_on_base(seen)
        found -= {it.name for it in own_failures(seen)}
        return one_line(listed(sorted(found)), 200)

    if unstarted := names("unstarted"):
        yield f"No result will come from {unstarted}"
    if failing := names("failed"):
        yield f"{failing} fails on {seen.pull.base} too"
    is_late = now - _first_seen(issue, seen.pull, now) > _CHECKS_END_WITHIN
    checks = _checks_in_words(issue, seen, now)
    if is_late and checks == "pending":
        yield f"{names('pending') or 'Its CI'} has given no result in two hours"
    is_checked = checks in ("passed", "none")
    if seen.pull.hold and is_checked and (is_approved(issue, seen) or not seen.approvals_needed):
        yield f"The forge will not merge it: {seen.pull.hold}"


def _checks_in_words(issue: OwnFields, seen: Sighting, now: int) -> str:
    """A check that the base has may be slow to begin. Having none yet is not passing."""
    states = {check.state for check in seen.checks}
    is_early = _is_early(issue, seen.pull, now)
    if not states:
        return "pending" if seen.base_checks or is_early else "none"
    if is_early and {it.name for it in seen.base_checks} - {it.name for it in seen.checks}:
        states.add("pending")
    return "failed" if "failed" in states else "passed" if states == {"passed"} else "pending"


def _is_early(issue: OwnFields, pull: PullRequest, now: int) -> bool:
    return now - _first_seen(issue, pull, now) < _CHECKS_BEGIN_WITHIN


def _first_seen(issue: OwnFields, pull: PullRequest, now: int) -> int:
    seen = (it for it in events_of(issue, "pull_request") if it.get("commit") == pull.head)
    return next((time_in(event, "at") for event in seen), now)


def _is_outdated(issue: OwnFields, pull: PullRequest) -> bool:
    """For a moment after a push, a forge still names the commit that was sent back."""
    landed = issue.get("landing", {}).get("commit")
    return pull.head != landed and pull.head in changes.rejected(issue)
