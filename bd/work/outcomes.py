"""How a job can end, whose fault that is, and when failures end a pool. No I/O."""

from __future__ import annotations

from collections import Counter
from itertools import dropwhile
from typing import Literal, NamedTuple

from bd import Row
from bd.errors import BdError
from bd.model.events import events_of, text_of
from bd.model.issue import Claim, Event, OwnFields
from bd.model.runs import Run

Kind = Literal[
    "closed", "merged", "landed", "released", "escalated", "failed", "lost", "paused", "stopped"
]

DONE: tuple[Kind, ...] = ("closed", "merged", "landed")
NO_CHANGE = "The job ended with no change, and did not close the issue."
MOST_UNCOUNTED_RUNS = 3

_FEWEST_IN_STREAK = 5


class Outcome(NamedTuple):
    kind: Kind
    message: str = ""


class Ended(Exception):
    """Ends a job early. `checked` is a failed tip: a retry that leaves the same files fails too."""

    def __init__(self, kind: Kind, message: str, checked: str | None = None) -> None:
        message = message.encode(errors="backslashreplace").decode()  # a file's name may be no text
        super().__init__(message)
        self.outcome = Outcome(kind, message)
        self.checked = checked


class Fault(BdError):
    """A fault of this machine, the remote or the target. It counts as no attempt.

    `cause` is what the ledger is told, so it has no program's output and no local path.
    """

    def __init__(self, message: str, hint: str, *, cause: str, code: str | None = None) -> None:
        super().__init__(message, hint, code=code)
        self.cause = cause

    @classmethod
    def of(cls, error: BdError | OSError, step: str) -> Fault:
        if isinstance(error, Fault):
            return error
        if isinstance(error, OSError):
            cause = f"The system refused {step}: {error.strerror}."
            hint = "Mend that, and run `bd work` again."
            return cls(f"The system refused {step}: {error}", hint, cause=cause, code="storage")
        cause = _CAUSES.get(error.code, f"It failed in {step}, with the code {error.code}.")
        fault = cls(error.message, error.hint, cause=cause, code=error.code)
        fault.exit_code = error.exit_code
        return fault


# What the ledger is told of a fault, by its code.
_CAUSES = {
    "launch_failed": "The agent's program could not be started.",
    "no_program": "A program that it must run is missing.",
    "no_worktree": "A worktree could not be made.",
    "no_default_branch": "The default branch was not found.",
    "storage": "Git could not write in the clone, as with a stale lock or a full disk.",
    "no_token": "It has no token for the forge.",
    "forge_denied": "The forge refuses its token. See `bd doctor`.",
    "remote_unreachable": "The remote could not be reached.",
}


def merged(target: str, commit: str) -> Outcome:
    return Outcome("merged", f"into {target} as {commit[:10]}")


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


def merged_landing(issue: OwnFields) -> str | None:
    """The landed commit, if a sync has found its work on the default branch."""
    is_merged = issue["status"] == "closed" and events_of(issue, "merged")
    by_forge = events_of(issue, "pull_request")  # which may have merged another commit
    return issue.get("landing", {}).get("commit") if is_merged and not by_forge else None


class Tally:
    """The latest outcome of each issue in this run, and the count of failures in a row."""

    def __init__(self, jobs: int) -> None:
        self.latest: dict[str, Kind] = {}
        # Failures are quicker than successes, so a large pool sees more of them in a row.
        self._longest_streak = max(_FEWEST_IN_STREAK, jobs)
        self._streak = 0
        self._have_failed: set[str] = set()
        self._uncounted: Counter[str] = Counter()
        self.outages: Counter[str] = Counter()  # how many each issue's runs have met
        self.runs: list[Run] = []  # jobs add to this from their own threads

    def add(self, issue_id: str, outcome: Outcome, *, is_uncounted: bool = False) -> None:
        """A run `is_uncounted` if it used up no attempt, and asked no person."""
        self.latest[issue_id] = kind = outcome.kind
        self._uncounted[issue_id] += is_uncounted and kind not in ("paused", "stopped")
        self.outages[issue_id] += kind == "paused"
        is_failure = kind == "failed" or outcome.message.startswith(NO_CHANGE)
        if kind in DONE:
            self._streak = 0
        elif is_failure and issue_id not in self._have_failed:
            # Retries do not count: when the good work is done, only they are left.
            self._have_failed.add(issue_id)
            self._streak += 1

    def has_looped(self, issue_id: str) -> bool:
        """Whether the issue has had too many uncounted runs. If so, its count is reset."""
        return self._uncounted[issue_id] >= MOST_UNCOUNTED_RUNS and bool(
            self._uncounted.pop(issue_id)
        )

    def alarm(self) -> Fault | None:
        """The fault that ends the run, if too many different issues have failed in a row."""
        if self._streak < self._longest_streak:
            return None
        cause = (
            f"{self._streak} different issues failed in a row, so the cause is not in the issues"
        )
        hint = "Read their logs, mend the cause, and run `bd work` again."
        return Fault(cause, hint, cause=f"{cause}.", code="failing")

    def ids(self, *kinds: Kind) -> list[str]:
        return [name for name, latest in self.latest.items() if latest in kinds]

    def unfinished(self) -> list[str]:
        return [name for name, latest in self.latest.items() if latest not in DONE]
