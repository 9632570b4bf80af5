"""How a job can end, and what the issue's events say of a claim that is over. No I/O."""

from __future__ import annotations

from itertools import dropwhile
from typing import Literal, NamedTuple

from bd import Row
from bd.errors import BdError
from bd.model.events import events_of, text_of
from bd.model.issue import Claim, Event, OwnFields

Kind = Literal["closed", "merged", "landed", "released", "escalated", "failed", "lost", "stopped"]

DONE: tuple[Kind, ...] = ("closed", "merged", "landed")
# The note of the checkpoint that goes before each push to the default branch.
MERGING = "merging"

_FEWEST_IN_STREAK = 5


class Outcome(NamedTuple):
    kind: Kind
    message: str = ""


class Ended(Exception):
    """Raised to end a job early. After `failed` or `stopped`, the claim must still be released."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.outcome = Outcome(kind, message)


def ending(issue: OwnFields, claim: Claim) -> Outcome:
    """What became of a claim that the issue no longer has: the job ended it, or it was lost."""
    since = list(dropwhile(lambda it: it.get("claim") != claim["id"], issue.get("events", ())))
    for event in since[1:]:
        if event["type"] in ("forced", "takeover", "claim_lost", "merged", "release", "land"):
            if event.get("worker") != claim["worker"] or event["type"] == "claim_lost":
                return Outcome("lost", f"{event.get('actor', 'someone')} ended its claim")
            if event["type"] == "land":
                return Outcome("landed", "by the job")
            if event["type"] == "release":
                return _release(issue, event)
    if issue["status"] == "closed":
        return Outcome("closed", issue.get("close_reason", ""))
    return Outcome("lost", f"it is {issue['status']}")


def _release(issue: OwnFields, event: Event) -> Outcome:
    if event.get("cause") == "failed":
        return Outcome("failed", text_of(issue, event) or "The job gave up")
    if event.get("cause") == "escalated":
        return Outcome("escalated", text_of(issue, events_of(issue, "question")[-1]))
    return Outcome("released", text_of(issue, event))


def own_question(issue: Row, claim: Claim) -> str | None:
    asked = [it for it in issue.get("questions", ()) if it.get("worker") == claim["worker"]]
    return asked[-1]["text"] if asked else None


def pushes_begun(issue: OwnFields) -> list[str]:
    """Commits that a job began to push to the default branch, and that no close has recorded."""
    begun = (it for it in events_of(issue, "checkpoint") if it.get("note") == MERGING)
    commits = (str(event.get("commit")) for event in begun)
    return [sha for sha in commits if sha.isalnum() and sha not in issue.get("commits", ())]


def merged_landing(issue: OwnFields) -> str | None:
    """The landed commit, if a sync has found its work on the default branch."""
    is_merged = issue["status"] == "closed" and events_of(issue, "merged")
    return issue.get("landing", {}).get("commit") if is_merged else None


class Tally:
    """The latest outcome of each issue in this run, and the count of failures in a row."""

    def __init__(self, jobs: int) -> None:
        self.latest: dict[str, Kind] = {}
        # Failures are quicker than successes, so a large pool sees more of them in a row.
        self._longest_streak = max(_FEWEST_IN_STREAK, jobs)
        self._streak = 0
        self._have_failed: set[str] = set()

    def add(self, issue_id: str, kind: Kind) -> None:
        self.latest[issue_id] = kind
        if kind in DONE:
            self._streak = 0
        elif kind == "failed" and issue_id not in self._have_failed:
            # Retries do not count: when the good work is done, only they are left.
            self._have_failed.add(issue_id)
            self._streak += 1

    def alarm(self) -> BdError | None:
        """The error that ends the run, if too many different issues have failed in a row."""
        if self._streak < self._longest_streak:
            return None
        return BdError(
            f"{self._streak} different issues failed in a row, so the cause is not in the issues",
            "Read their logs, mend the cause, and run `bd work` again.",
            code="failing",
        )

    def ids(self, *kinds: Kind) -> list[str]:
        return [name for name, latest in self.latest.items() if latest in kinds]

    def unfinished(self) -> list[str]:
        return [name for name, latest in self.latest.items() if latest not in DONE]
