"""Questions to a person, and their answers.

Each question and each answer is an event that points to a comment. An issue has the label
`needs-human` while any of its questions is open.
"""

from collections.abc import Collection, Iterable
from typing import NotRequired, TypedDict, cast

from bd.errors import Contention, InvalidInput, NotFound
from bd.model import claims, times
from bd.model.events import (
    Act,
    add_comment,
    add_event,
    added,
    events_of,
    for_agents,
    text_of,
    time_in,
)
from bd.model.issue import NEEDS_HUMAN, Comment, Event, EventType, Issue, OwnFields, Stamp, as_issue
from bd.model.plans import texts_of
from bd.model.text import quoted, same_name
from bd.model.values import Document, Record

# The events that close questions.
CLOSING = ("answer", "dismiss")


class _Said(TypedDict):
    """What a question and an answer have in common."""

    id: str
    text: str
    actor: str
    at: Stamp


class Question(_Said):
    worker: NotRequired[str]
    cause: NotRequired[str]  # if bd asked: `attempts` when those ran out, or else `job`


class Answer(_Said):
    questions: list[Question]


def is_escalated(issue: OwnFields) -> bool:
    return NEEDS_HUMAN in issue.get("labels", ())


def open_questions(issue: OwnFields) -> list[Question]:
    return [_question(issue, event) for event in _open(issue)]


def answers(issue: OwnFields) -> list[Answer]:
    asked = {event["id"]: event for event in events_of(issue, "question")}
    return [
        {
            **_said(issue, event),
            "questions": [
                _question(issue, asked[name])
                for name in texts_of(event, "questions")
                if name in asked
            ],
        }
        for event in events_of(issue, "answer")
    ]


def ask(issue: Issue, act: Act, text: str, cause: str | None = None) -> None:
    if not text.strip():
        raise InvalidInput("A question cannot be empty", "Say what a person must decide.")
    catch_up(issue)
    issue["labels"] = [*issue.get("labels", ()), NEEDS_HUMAN]
    _add_question(issue, act, add_comment(issue, act, text)["id"], cause)


def escalate(issue: Issue, act: Act, text: str, priority: int | None = None) -> None:
    """Ask, and until the answer give the issue the `priority`, or else one step more urgency."""
    from bd.model import raised_priority

    own = raised_priority.own_priority(issue)
    ask(issue, act, text)
    raised = max(issue["priority"] - 1, 0) if priority is None else priority
    raised_priority.lend(issue, issue["events"][-1], own, raised)


def wait(issue: Issue, act: Act, seconds: float) -> None:
    """Record that the holder waits for the answers to its questions, which then keep its claim."""
    claim = _own_claim(issue, act)
    if claim and (own := [event["id"] for event in _open(issue) if event.get("claim") == claim]):
        until = act.now + round(seconds * times.SECOND)
        add_event(issue, act, "wait", questions=own, until=times.to_stamp(until))


def answer(issue: Issue, act: Act, text: str, seen: Collection[str], *, keep_claim: bool) -> None:
    """Answer the questions in `seen` that are still open, and hand the issue back."""
    catch_up(issue)
    _check_answerable(issue, seen, is_any_open=any(event["id"] in seen for event in _open(issue)))
    answer_with(issue, act, add_comment(issue, act, text)["id"], seen, keep_claim=keep_claim)


def answer_with(
    issue: Issue, act: Act, comment: str, seen: Collection[str], *, keep_claim: bool
) -> None:
    """Like `answer`, with the id of a comment that the issue has."""
    answered = [event for event in _open(issue) if event["id"] in seen]
    rest = [event for event in _open(issue) if event["id"] not in seen]
    add_event(issue, act, "answer", comment=comment, questions=_ids(answered) or None)
    if not rest:
        issue["labels"] = [label for label in issue.get("labels", ()) if label != NEEDS_HUMAN]
    if not keep_claim and _has_left(issue, answered, rest, act.now):
        claims.hand_back(issue, act, "answered")


def settle(before: Issue, after: Issue, act: Act) -> None:
    """Keep the events and the priority in step with the label, whatever changed it."""
    _record_label(before, after, act)
    if events_of(before, "question"):
        from bd.model import raised_priority  # most commands never need it

        raised_priority.settle(before, after, act)


def _record_label(before: Issue, after: Issue, act: Act) -> None:
    events, known = after.get("events", []), len(before.get("events", ()))
    if missing := [event for event in _unrecorded(before) if event["id"] not in _ids(events)]:
        after["events"] = [*events[:known], *missing, *events[known:]]
    unclosed = _ids(_unclosed(after.get("events", ())))
    if not (unclosed or is_escalated(after)):
        return
    said = added(before, after, "comments")
    comment = said[0]["id"] if said else None
    if not is_escalated(after):
        kind: EventType = "answer" if comment else "dismiss"
        add_event(after, act, kind, comment=comment, questions=unclosed)
    elif not unclosed:
        _add_question(after, act, comment, None)


def settled_after_merge(merged: Record, ours: Document, theirs: Document) -> Record:
    """The merged issue, with the label and the priority that its open questions call for."""
    from bd.model import raised_priority

    return raised_priority.with_true_priority(_labelled(merged, ours, theirs), ours, theirs)


def _labelled(merged: Record, ours: Document, theirs: Document) -> Record:
    """The merged issue, labelled `needs-human` exactly if one side's open question is still open.

    Merged as a plain label, it would go when one side answers while the other asks, and stay when
    each side answers one of two questions.
    """
    sides = [(as_issue(side), as_issue(other)) for side, other in ((ours, theirs), (theirs, ours))]
    closed = _closed_ids(merged.get("events", ()))
    still_open = [
        (event, other)
        for side, other in sides
        for event in _open(side)
        if event["id"] not in closed
    ]
    labels = [label for label in merged.get("labels", ()) if label != NEEDS_HUMAN]
    if not still_open:
        return {**merged, "labels": labels}
    # A side that knew a question and took the label off has dismissed that question.
    is_new = any(
        it in merged["events"] and it not in other.get("events", ()) for it, other in still_open
    )
    return {**merged, "labels": [*labels, NEEDS_HUMAN]} if is_new else merged


def story(issue: OwnFields) -> list[Event]:
    """The issue's events, and then what its label alone says has happened."""
    return [*issue.get("events", ()), *_unrecorded(issue)]


def catch_up(issue: Issue) -> None:
    issue["events"] = story(issue)


def _add_question(issue: Issue, act: Act, comment: str | None, cause: str | None) -> None:
    claim = None if cause else _own_claim(issue, act)
    add_event(issue, act, "question", comment=comment, claim=claim, cause=cause)


def _open(issue: OwnFields) -> list[Event]:
    return _unclosed(story(issue)) if is_escalated(issue) else []


def _unclosed(events: Collection[Event]) -> list[Event]:
    closed = _closed_ids(events)
    return [event for event in events if event["type"] == "question" and event["id"] not in closed]


def _closed_ids(events: Iterable[Event]) -> set[str]:
    closing = (event for event in events if event["type"] in CLOSING)
    return {name for event in closing for name in texts_of(event, "questions")}


def _unrecorded(issue: OwnFields) -> list[Event]:
    """The event that is missing where the label and the stored events disagree.

    A stored escalation may be only a label and a comment, and `create` and imports set the label
    without an event too. Every clone derives the same event.
    """
    unclosed, at = _unclosed(issue.get("events", ())), issue["updated_at"]
    if not is_escalated(issue):
        if not unclosed:
            return []
        name = f"{unclosed[-1]['id']}-dismissed"
        return [{"id": name, "type": "dismiss", "at": at, "questions": _ids(unclosed)}]
    if unclosed:
        return []
    name = f"label-{len(events_of(issue, 'question'))}"
    event: Event = {"id": name, "type": "question", "at": at}
    if comment := _last_remark(issue):
        event["id"] = event["comment"] = comment["id"]
        event["at"], event["actor"] = comment.get("created_at", at), comment.get("author", "")
        claim = issue.get("claim")
        is_during = claim and time_in(claim, "claimed_at") <= time_in(event, "at")
        if claim and is_during and same_name(claim["actor"], event["actor"]):
            event["claim"] = claim["id"]
    return [event]


def _last_remark(issue: OwnFields) -> Comment | None:
    """The latest comment since the last question or answer that may hold a question.

    A handoff is none. Nor is a comment that is stored with a `worker`: that marks a remark on a
    question that was already open.
    """
    spoken = [event.get("comment") for event in events_of(issue, "question", "answer")]
    handoffs = [event.get("comment") for event in events_of(issue, "release")]
    for comment in reversed(for_agents(issue.get("comments", ()))):
        if comment["id"] in spoken:
            break
        if comment["id"] not in handoffs and "worker" not in comment:
            return comment
    return None


def _check_answerable(issue: Issue, seen: Collection[str], *, is_any_open: bool) -> None:
    look = f"Run `bd show {issue['id']}` to see where it stands."
    known = _ids([*issue["events"], *issue.get("comments", ())])
    for name in seen:
        if name not in known:
            message = f"{issue['id']} has no question {quoted(name)}"
            raise NotFound(message, look, code="unknown_question")
    if seen and not is_any_open:
        message = f"The question on {issue['id']} is no longer open, so your answer was not added"
        raise Contention(message, look, code="question_closed")


def _has_left(issue: Issue, answered: list[Event], rest: list[Event], now: int) -> bool:
    """Whether the holder asked, has all its answers, and is not waiting for them."""
    claim = issue.get("claim")
    if claim is None or any(event.get("claim") == claim["id"] for event in rest):
        return False
    own = {event["id"] for event in answered if event.get("claim") == claim["id"]}
    is_waiting = any(
        own.intersection(texts_of(event, "questions")) and time_in(event, "until") > now
        for event in events_of(issue, "wait")
    )
    return bool(own) and not (is_waiting and claims.lease_end(claim) > now)


def _own_claim(issue: Issue, act: Act) -> str | None:
    claim = issue.get("claim")
    return claim["id"] if claim and claims.is_holder(claim, act.who) else None


def _question(issue: OwnFields, event: Event) -> Question:
    question = cast(Question, _said(issue, event))
    question["text"] = question["text"] or issue["title"]
    if "worker" in event:
        question["worker"] = event["worker"]
    if isinstance(cause := event.get("cause"), str):
        question["cause"] = cause
    return question


def _said(issue: OwnFields, event: Event) -> _Said:
    return {
        "id": event["id"],
        "text": text_of(issue, event),
        "actor": event.get("actor", ""),
        "at": event.get("at", issue["created_at"]),
    }


def _ids(entries: Iterable[Document]) -> list[str]:
    return [entry["id"] for entry in entries]
