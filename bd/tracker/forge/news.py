"""What the ledger records of a pull request: its state, feedback, its merge or its closing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict, cast

from bd.errors import Refused
from bd.model import attempts, claims, credentials, plans, pull_requests, questions, reviews
from bd.model.events import Act, Identity, add_event, events_of
from bd.model.issue import NEEDS_HUMAN, Event, Issue, is_live
from bd.model.pull_request_rows import PullRequestRow, in_words, pull_request_of
from bd.store.transaction import Transaction

MOST_ROUNDS = 10  # even if `claims.max_attempts` sets no limit

ForgeEvent = Literal[
    "opened", "updated", "sent back", "merged", "closed", "refused",  # of pull requests
    "new", "in", "out", "gone", "ignored", "withheld",  # of issues, which may be refused too
]  # fmt: skip


class ForgeChange(TypedDict):
    event: ForgeEvent
    id: str
    title: str
    message: str
    pull_request: NotRequired[PullRequestRow]
    number: NotRequired[int]  # of its issue on the forge


class News(NamedTuple):
    issue: Issue  # as it was when the forge was asked
    row: PullRequestRow | None  # None if the forge has refused to open one
    feedback: Mapping[str, str] = {}
    merge: tuple[str, str] | None = None  # the branch that it was merged into, and the commit
    problem: str = ""  # for a person to decide on
    why_unmerged: str | None = None  # if the pass was to merge


def withheld(changes: Sequence[ForgeChange]) -> Refused | None:
    """What to tell a person, if a pass has held back what it would have sent."""
    if not (count := sum(change["event"] == "withheld" for change in changes)):
        return None
    return Refused(
        f"Nothing was sent to the forge, because that would change {count:,} issues there",
        "See them with `bd forge sync --dry-run`, and send them with `bd forge sync --yes`.",
        code="too_many",
    )


def is_news(news: News) -> bool:
    """Whether `record` may have anything to write. If not, the pass need not ask the remote."""
    issue = news.issue
    if news.problem and (not reviews.is_asked_about(issue) or _is_answered(issue)):
        return True
    if news.row is None:
        return False
    is_first = pull_requests.is_to_be_opened(issue)
    return bool(is_first or news.feedback or news.merge) or news.row != pull_request_of(issue)


def record(tx: Transaction, news: News) -> ForgeChange | None:
    """Change the issue, unless it has been landed again or closed since the forge was asked."""
    issue = tx.find(news.issue["id"])
    if issue is None or not is_live(issue):
        return None
    if events_of(issue, "land", "reopen") != events_of(news.issue, "land", "reopen"):
        return None
    before, told = pull_request_of(issue), None
    if news.row and (news.row != before or pull_requests.is_to_be_opened(issue)):
        add_event(issue, tx.act, "pull_request").update(cast(Event, news.row))
        is_new = before is None or before["number"] != news.row["number"]
        told = ("opened", news.row["url"]) if is_new else ("updated", in_words(news.row))
    claim = issue.get("claim")
    with tx.acting_as(claims.holder_of(claim) if claim and news.merge else tx.act.who):
        told = _act_on(tx, issue, news) or told
        tx.save(issue)
    if told is None:
        return None
    change: ForgeChange = {
        "event": cast(ForgeEvent, told[0]),
        "id": issue["id"],
        "title": issue["title"],
        "message": told[1],
    }
    return {**change, "pull_request": news.row} if news.row else change


def _act_on(tx: Transaction, issue: Issue, news: News) -> tuple[str, str] | None:
    if news.merge and news.row:
        return "merged", _close(tx, issue, news.row, *news.merge)
    if news.problem:
        return _ask_or_go_on(tx, issue, news)
    _dismiss_own_questions(issue)
    if issue["status"] != "in_review":
        return None
    done = pull_requests.delivered(issue)
    pieces = {name: words for name, words in news.feedback.items() if name not in done}
    if not (pieces and news.row):
        return None
    text = "\n\n".join([f"From the pull request #{news.row['number']}:", *pieces.values()])
    is_counted = pull_requests.is_authors_fault(issue, pieces)
    _send_back(tx, issue, text, news.row["commit"], list(pieces))
    if is_counted:
        attempts.count_rejection(issue, _as_bd(tx.act), tx.config)
    if pull_requests.rounds(issue) >= MOST_ROUNDS and not questions.is_escalated(issue):
        questions.ask(
            issue, _as_bd(tx.act), f"It was sent back {MOST_ROUNDS} times. Say how to go on."
        )
    return "sent back", " ".join(pieces.values())


def _as_bd(act: Act) -> Act:
    """A question about a pull request is not from whoever happens to make the pass."""
    return act._replace(who=Identity("bd", act.who.worker, explicit_worker=False))


def _close(tx: Transaction, issue: Issue, row: PullRequestRow, branch: str, commit: str) -> str:
    add_event(issue, tx.act, "merged", commit=commit, branch=branch)
    reviews.close_as_merged(issue, branch, [commit], f"by the pull request #{row['number']}")
    _dismiss_own_questions(issue)
    return f"into {branch} as {commit[:10]}"


def _ask_or_go_on(tx: Transaction, issue: Issue, news: News) -> tuple[str, str] | None:
    """Ask a person once. After the answer, the work goes back to its author."""
    if not reviews.is_asked_about(issue):
        way_on = f"Answer to have it redone, or run `bd close {issue['id']} --not-planned`."
        questions.ask(issue, _as_bd(tx.act), credentials.masked(f"{news.problem} {way_on}"))
        events_of(issue, "question")[-1]["feedback"] = ["problem"]
        return "closed" if news.row else "refused", news.problem
    if not _is_answered(issue):
        return None
    _send_back(tx, issue, news.problem, None, [])
    return "sent back", "A person has answered."


def _is_answered(issue: Issue) -> bool:
    """Whether a change that bd has asked about is still in review after the answer."""
    return issue["status"] == "in_review" and not questions.is_escalated(issue)


def _dismiss_own_questions(issue: Issue) -> None:
    """The pull request was reopened, so bd's question about it is moot."""
    own = {it["id"] for it in events_of(issue, "question") if "feedback" in it}
    asked = {it["id"] for it in questions.open_questions(issue)}
    if asked and asked <= own:
        issue["labels"] = [it for it in issue["labels"] if it != NEEDS_HUMAN]


def _send_back(
    tx: Transaction, issue: Issue, text: str, head: str | None, pieces: list[str]
) -> None:
    add_event(issue, tx.act, "reject", commit=head, feedback=pieces)
    plans.send_back(issue, tx.act, credentials.masked(text))
    # Any pool may go on with a pool's work.
    if any("pool" in it for it in events_of(issue, "claim", "takeover")[-1:]):
        issue.pop("assignee", None)
