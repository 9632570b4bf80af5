"""Attempts: failures, the pause after each, their limit, and work that keeps coming back.

All of it is derived from events, since the last answer or reopening.
"""

from collections.abc import Iterable
from itertools import dropwhile, islice, takewhile
from typing import NotRequired, TypedDict, cast

from bd.model import claims, questions, reviews, runs, times
from bd.model.config import NO_PAUSE, setting
from bd.model.events import Act, add_event, added, events_of, is_push, text_of, time_in
from bd.model.issue import Claim, Event, EventDetails, Issue, OwnFields, Stamp
from bd.model.text import counted
from bd.model.values import Record

# After this many plain releases, an issue is shown as needing a person.
MOST_RETURNS = 3
# For this long, `next` prefers other work for the worker that gave an issue back.
JUST_RETURNED = times.HOUR

_OUT_OF_ATTEMPTS = "attempts"
_MOST_DOUBLINGS = 7
_MOST_QUOTED = 2000


class Failure(TypedDict):
    text: str
    actor: str  # whose attempt it was
    worker: str
    at: Stamp
    cause: str  # `failed`, `rejected`, or `expired` for a lease that ran out
    reviewer: NotRequired[str]  # who sent it back, unless its pull request did
    # Of a pool's job:
    step: NotRequired[str]
    log: NotRequired[int]  # its number, in the pool's clone
    message: NotRequired[str]  # the agent's last


class Attempts(TypedDict):
    failures: list[Failure]
    returns: int  # plain releases
    is_exhausted: bool  # it ran out of attempts, and waits for an answer
    retry_at: NotRequired[Stamp]  # the end of the pause after the last failure


def attempts_of(issue: OwnFields) -> Attempts | None:
    """None if nothing has gone wrong."""
    if "events" not in issue:
        return None
    recent = _since_fresh_start(issue)
    failures, returns = failures_in(recent), sum(map(_is_return, recent))
    is_exhausted = _is_exhausted(issue)
    if not (failures or returns or is_exhausted):
        return None
    found: Attempts = {
        "failures": [failure_of(issue, event) for event in failures],
        "returns": returns,
        "is_exhausted": is_exhausted,
    }
    if failures and (end := time_in(failures[-1], "retry_at")):
        found["retry_at"] = times.to_stamp(end)
    return found


def failures_in(events: Iterable[Event]) -> list[Event]:
    """Two clones may each have recorded the end of one claim."""
    failures = (event for event in events if event["type"] == "failure")
    return list({str(event.get("claim", event["id"])): event for event in failures}.values())


def number_of(issue: OwnFields) -> int:
    """Which attempt the present or next one is."""
    return len(failures_in(_since_fresh_start(issue))) + 1


def is_out_of_attempts(asked: list[questions.Question]) -> bool:
    return any(question.get("cause") == _OUT_OF_ATTEMPTS for question in asked)


def keeps_coming_back(issue: OwnFields) -> bool:
    return sum(map(_is_return, _since_fresh_start(issue))) >= MOST_RETURNS


def last_return(issue: OwnFields) -> Event | None:
    recent = reversed(_since_fresh_start(issue))
    return next(filter(_is_return, recent), None)


def give_up(
    issue: Issue, act: Act, config: Record, note: str | None, work: EventDetails | None = None
) -> None:
    """Release the issue as a failed attempt. `work` is what a pool knows of the job's branch."""
    claim = issue.get("claim")
    comment = claims.release(issue, act, note, "failed").get("comment")
    _fail(issue, act, config, claim, {"cause": "failed", "comment": comment, **(work or {})})


def expire(issue: Issue, act: Act, config: Record, claim: Claim) -> None:
    """Count a lease that ran out, once. If a pool held it, the work is not at fault."""
    about = [it for it in issue.get("events", ()) if it.get("claim") == claim["id"]]
    if not any(event["type"] == "failure" or "pool" in event for event in about):
        note = f"The lease of {claims.holder_name(claim)} ran out"
        _fail(issue, act, config, claim, {"cause": "expired", "note": note})


def count_rejection(issue: Issue, act: Act, config: Record) -> None:
    """If a pool's job made the work that was just sent back, that attempt has failed."""
    made, last = events_of(issue, "claim", "takeover"), issue["events"][-1]
    if made and "pool" in made[-1] and last.get("cause") == "rejected":
        author: EventDetails = {"from_actor": made[-1]["actor"], "from_worker": made[-1]["worker"]}
        _fail(issue, act, config, None, {"cause": "rejected", "comment": last["comment"], **author})


def settle(before: Issue, after: Issue, act: Act, config: Record) -> None:
    """Count a lease that someone else ended after it ran out, and start reopened work afresh."""
    is_reopened = before["status"] == "closed" and after["status"] == "open"
    if is_reopened and (attempts_of(after) or _has_delivery_events(after)):
        add_event(after, act, "reopen")
    held = before.get("claim")
    if held is None or held["id"] == claims.claim_id(after) or claims.is_holder(held, act.who):
        return
    is_answered = any(event["type"] == "answer" for event in added(before, after, "events"))
    is_unfinished = after["status"] in ("open", "in_progress")
    if claims.lease_end(held) <= act.now and is_unfinished and not is_answered:
        expire(after, act, config, held)


def pause_after(failures: int, config: Record) -> int:
    """`claims.retry_after` at first, and twice as long after each further failure."""
    first = setting(config, "claims.retry_after")
    length = 0 if first == NO_PAUSE else times.parse_duration(first)
    return length << min(failures - 1, _MOST_DOUBLINGS)


def _has_delivery_events(issue: OwnFields) -> bool:
    events = issue.get("events", ())
    return any(is_push(it) or "pool" in it or it["type"] in ("finished", "reject") for it in events)


def _fail(
    issue: Issue, act: Act, config: Record, claim: Claim | None, details: EventDetails
) -> None:
    questions.catch_up(issue)
    count = number_of(issue)
    is_last = 0 < setting(config, "claims.max_attempts") <= count
    if claim:
        details["claim"] = claim["id"]
        if not claims.is_holder(claim, act.who):
            details.update({"from_actor": claim["actor"], "from_worker": claim["worker"]})
    if details["cause"] == "failed" and not is_last and (pause := pause_after(count, config)):
        details["retry_at"] = times.to_stamp(min(act.now + pause, times.LAST_INSTANT))
    failure = failure_of(issue, add_event(issue, act, "failure", **details))
    if is_last and not _is_exhausted(issue):
        text = f"{counted(count, 'attempt')} failed. The last: {failure['text'][:_MOST_QUOTED]}"
        questions.ask(issue, act, text, _OUT_OF_ATTEMPTS)


def _since_fresh_start(issue: OwnFields) -> list[Event]:
    events = questions.story(issue)
    starts = (at for at, it in enumerate(events, 1) if it["type"] in (*questions.CLOSING, "reopen"))
    return events[max(starts, default=0) :]


def _is_return(event: Event) -> bool:
    # A stored release may lack a cause. If it has a base commit, it sent landed work back.
    return event["type"] == "release" and not ("cause" in event or "base_commit" in event)


def _is_exhausted(issue: OwnFields) -> bool:
    return is_out_of_attempts(questions.open_questions(issue))


def failure_of(issue: OwnFields, event: Event) -> Failure:
    failure: Failure = {
        "text": text_of(issue, event) or "No cause was given",
        "actor": str(event.get("from_actor") or event.get("actor", "")),
        "worker": str(event.get("from_worker") or event.get("worker", "")),
        "at": event.get("at", issue["created_at"]),
        "cause": str(event.get("cause", "failed")),
    }
    if reviewer := reviews.reviewer_behind(issue, event.get("comment")):
        failure["reviewer"] = reviewer
    if isinstance(step := event.get("step"), str):
        failure["step"] = step
    if isinstance(log := event.get("log"), int):
        failure["log"] = log
    if event.get("cause") == "failed" and (message := _last_message_before(issue, event)):
        failure["message"] = message
    return failure


def _last_message_before(issue: OwnFields, failure: Event) -> str:
    """What the agent said last under the claim that failed."""
    events = issue["events"]
    since = dropwhile(lambda it: it.get("claim") != failure.get("claim"), events)
    own = takewhile(lambda it: it["type"] not in ("claim", "takeover"), islice(since, 1, None))
    return runs.last_message(cast(OwnFields, {"events": list(own)}))
