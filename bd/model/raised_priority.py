"""The priority that a question lends to its issue, until the last open question is closed.

The question's event has the `priority` that it set, and the issue's own as `raised_from`. A stored
question without `raised_from` lends nothing. A `prioritize` event says that someone has set the
priority since its `questions` were asked, so that it stays.
"""

from collections.abc import Iterable, Sequence

from bd.model.events import Act, add_event, added, events_of
from bd.model.issue import NEEDS_HUMAN, Event, EventType, Issue, as_issue
from bd.model.plans import texts_of
from bd.model.values import Document, Record

_SET: EventType = "prioritize"


def own_priority(issue: Issue) -> int:
    """The priority that the issue has without its questions."""
    raising = _in_force(issue)
    return issue["priority"] if not raising else _raised_from(raising[-1])


def lend(issue: Issue, question: Event, own: int, priority: int) -> None:
    """Give the issue the priority. If that is no more urgent than its own, it is not taken back."""
    issue["priority"] = priority
    if priority < own:
        question.update({"priority": priority, "raised_from": own})


def keep(issue: Issue, act: Act) -> None:
    """Someone sets the priority, perhaps to what it is, so no answer may change it."""
    if raising := _in_force(issue):
        add_event(issue, act, _SET, questions=_ids(raising))


def settle(before: Issue, after: Issue, act: Act) -> None:
    """Give the priority back, or record that it was set, whichever command or edit did that."""
    new = added(before, after, "events")
    if any(event["type"] == _SET or _is_raise(event) for event in new):
        return
    raising, own = _in_force(before), own_priority(before)
    if not raising:
        _lend_again(before, after, [event for event in new if event["type"] == "question"])
    elif NEEDS_HUMAN not in after.get("labels", ()):
        if after["priority"] == before["priority"]:
            after["priority"] = own
        elif after["priority"] != own:
            add_event(after, act, _SET, questions=_ids(raising))
    elif after["priority"] != before["priority"]:
        add_event(after, act, _SET, questions=_ids(raising))


def with_true_priority(merged: Record, ours: Document, theirs: Document) -> Record:
    """The merged issue, with no clash over a priority that was only lent or given back.

    Merged as a plain field, it would also stay raised when each side answers one of two questions.
    """
    if not any(map(_is_raise, merged.get("events", ()))):
        return merged
    one, other = as_issue(ours), as_issue(theirs)
    pairs = ((one, other), (other, one))
    if (priority := _agreed_priority(as_issue(merged), one, other)) is not None:
        known = [*ours.get("conflicts", ()), *theirs.get("conflicts", ())]
        conflicts = [it for it in merged["conflicts"] if it["field"] != "priority" or it in known]
        merged = {**merged, "priority": priority, "conflicts": conflicts}
    # Where one side's own priority stands, the other side's questions must not take it back.
    overruled = [
        {"id": f"{name}-set", "type": _SET, "at": merged["updated_at"], "questions": [name]}
        for side, rest in pairs
        if rest["priority"] == merged["priority"] and own_priority(rest) != own_priority(side)
        for name in _ids(_in_force(side))
        if name in _ids(_raises(as_issue(merged))) and name not in _ids(_in_force(rest))
    ]
    return {**merged, "events": [*merged["events"], *overruled]}


def _agreed_priority(merged: Issue, one: Issue, other: Issue) -> int | None:
    """The priority, if the two sides differ only by what was lent or given back."""
    setters = [side for side, rest in ((one, other), (other, one)) if _overrules(side, rest)]
    if len(setters) == 1:
        return setters[0]["priority"]
    lent = [side for side in (one, other) if _in_force(side)]
    if lent and own_priority(one) == own_priority(other):
        return min(side["priority"] for side in lent) if _raises(merged) else own_priority(one)
    return None


def _overrules(side: Issue, other: Issue) -> bool:
    """Whether `side` has set a priority that `other` has at most lent or given back."""
    ended = _named(event for event in added(other, side, "events") if event["type"] == _SET)
    is_rival = any(event["type"] == _SET for event in added(side, other, "events"))
    asked = [it for it in other.get("events", ()) if it["id"] in ended and _is_raise(it)]
    return not is_rival and own_priority(other) in map(_raised_from, asked)


def _lend_again(before: Issue, after: Issue, asked: Sequence[Event]) -> None:
    """Undoing an answer brings back the label and the raised priority."""
    earlier = [_raised_from(it) for it in events_of(before, "question") if _is_raise(it)]
    was_lent = after["priority"] in (it.get("priority") for it in events_of(before, "question"))
    if asked and was_lent and earlier[-1:] == [before["priority"]]:
        lend(after, asked[-1], before["priority"], after["priority"])


def _in_force(issue: Issue) -> list[Event]:
    """An import changes the priority without an event, so the number must fit too."""
    raising = _raises(issue)
    return raising if issue["priority"] in (event["priority"] for event in raising) else []


def _raises(issue: Issue) -> list[Event]:
    """Those since the last time that no question was open, apart from the overruled."""
    if NEEDS_HUMAN not in issue.get("labels", ()):
        return []
    asked: list[Event] = []
    closed: set[str] = set()
    for event in events_of(issue, "question", "answer", "dismiss"):
        if event["type"] == "question":
            asked.append(event)
        else:
            closed |= _named([event])
            asked = [] if closed.issuperset(_ids(asked)) else asked
    overruled = _named(events_of(issue, _SET))
    return [event for event in asked if _is_raise(event) and event["id"] not in overruled]


def _is_raise(event: Document) -> bool:
    raised, own = event.get("priority"), event.get("raised_from")
    is_whole = event["type"] == "question" and type(raised) is int and type(own) is int
    return is_whole and 0 <= event["priority"] < event["raised_from"] <= 4


def _raised_from(event: Document) -> int:
    return int(event["raised_from"])


def _named(events: Iterable[Event]) -> set[str]:
    return {name for event in events for name in texts_of(event, "questions")}


def _ids(events: Iterable[Event]) -> list[str]:
    return [event["id"] for event in events]
