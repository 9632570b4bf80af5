"""What a pool says: a report of each event as it happens, and a summary."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple, NotRequired, TypedDict

from bd import Observer, Row, Tracker
from bd.errors import BdError, NothingReady
from bd.model import times
from bd.model.runs import Spending, Spent, spent_on
from bd.tracker.pools.pools import Pools
from bd.work.lease import rows_by_id
from bd.work.options import Options
from bd.work.outcomes import Kind, Tally

EventName = Kind | Literal["started", "waiting", "pull_request", "forge", "note"]

_QUIET_SECONDS = 300
_INTERRUPTED = 130


class Report(TypedDict):
    event: EventName
    at: str
    message: str
    id: NotRequired[str]  # a `note` is about no issue, so it lacks this key and those below
    title: NotRequired[str]
    worker: NotRequired[str]
    agent: NotRequired[str]
    attempt: NotRequired[int]
    spent: NotRequired[Spent]  # by this job, once its agent has run
    log: NotRequired[str]


class Summary(TypedDict):
    event: Literal["summary"]
    issues: dict[str, Kind]  # how each ended
    totals: dict[Kind, int]
    needs_you: list[Row]
    in_review: list[Row]
    spent: Spending
    flakes: int  # how often the merge queue's check failed, and then passed on the same files
    message: str  # why the run ended
    hint: str
    exit_code: int


class Ending(NamedTuple):
    """How a run has ended."""

    error: BdError | None
    interrupts: int
    limit: str | None  # that it has reached, in words
    flakes: int


class Reports(Observer):
    """Carries reports, and the Tracker's warnings, from any thread to the one that prints."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[Report | Summary | Exception] = SimpleQueue()
        self._said: dict[str, float] = {}

    def warn(self, message: str) -> None:
        # Say each warning at most once in a while, because every job meets the same outage.
        now = time.monotonic()
        self._said = {it: at for it, at in list(self._said.items()) if now - at < _QUIET_SECONDS}
        if message not in self._said:
            self._said[message] = now
            self.queue.put(report("note", message))

    def until_summary(self) -> Iterator[Report | Summary]:
        while True:
            try:
                # A signal that another thread received is handled only when this one wakes.
                news = self.queue.get(timeout=0.5)
            except Empty:
                continue
            if isinstance(news, Exception):
                raise news
            yield news
            if news["event"] == "summary":
                return


def report(event: EventName, message: str) -> Report:
    now = round(time.time() * times.SECOND)
    return {"event": event, "at": times.to_stamp(now), "message": message}


def summary(tracker: Tracker, options: Options, tally: Tally, ending: Ending) -> Summary:
    error, interrupts = ending.error, ending.interrupts
    where, latest = options.where, tally.latest
    # Another pool may have finished what failed here.
    rows = rows_by_id(tracker, tally.ids("failed")).values()
    code = int(any(row["status"] not in ("closed", "in_review") for row in rows))
    message, hint = "", ""
    if error:
        message, hint, code = error.message, error.hint, error.exit_code
    elif interrupts:
        message, code = "Interrupted.", _INTERRUPTED if interrupts > 1 else code
    elif ending.limit:
        message = ending.limit
    elif len(latest) == options.max_issues:
        message = "That is all that --max-issues allows."
    elif tracker.ready(where._replace(for_pool=True), claimable=True, limit=1):
        message = (
            "What is still ready is outside the agents' filters, keeps coming back, is for another "
            "pool, or overlaps other work."
        )
        if not options.pr and Pools.of(tracker).sent_back_on_forge():
            message += " Work that has an open pull request needs `bd work --pr`."
    else:
        message = tracker.why_nothing_ready(where)["message"]
    return {
        "event": "summary",
        "issues": latest,
        "totals": dict(Counter(latest.values())),
        "needs_you": tracker.list(where._replace(needs_you=True)),
        "in_review": tracker.list(where._replace(statuses=["in_review"])),
        # The first test of each agent is on no issue, and counts only towards the total.
        "spent": {**Pools.of(tracker).spending_on(tally.runs), "total": spent_on(tally.runs)},
        "flakes": ending.flakes,
        "message": message,
        "hint": hint,
        "exit_code": code or (0 if latest else NothingReady.exit_code),
    }
