"""Issues that jobs of `bd work` file, which must not make work for each other without end.

An issue that a person filed or approved is of generation 0. What its job files is of generation 1,
and so on. A *proposal* is an issue of too late a generation, which waits for a person's approval.
So does an issue from a forge that an outsider has changed.
"""

from __future__ import annotations

from bd.errors import Refused
from bd.model.config import setting
from bd.model.events import Act, add_event, events_of
from bd.model.issue import PARENT, Event, Issue, OwnFields, is_live, key_of, targets
from bd.model.raised_priority import own_priority
from bd.model.values import Record


def proposal_of(issue: OwnFields) -> Event | None:
    """The event by which a job filed the issue, for as long as it waits for approval."""
    filing = _filing(issue)
    return filing if filing and filing.get("waits") and is_live(issue) else None


def file(issue: Issue, act: Act, source: Issue, config: Record) -> None:
    """Record that the job on `source` has made or reopened the issue."""
    if has_unapproved_text(issue):
        return
    earlier = filing.get("generation") if (filing := _filing(source)) else 0
    generation = 1 + (earlier if isinstance(earlier, int) else 1)
    is_child = key_of(source) in map(str.lower, targets(issue, PARENT))
    waits = generation > max(setting(config, "jobs.follow_ups"), is_child)
    add_event(issue, act, "filed", source=source["id"], generation=generation, waits=waits or None)


def hold(issue: Issue, act: Act, why: str) -> None:
    """Have an issue from a forge wait for approval."""
    add_event(issue, act, "filed", note=why, waits=True)


def is_held_by_forge(issue: OwnFields) -> bool:
    return has_unapproved_text(issue) and is_live(issue)


def has_unapproved_text(issue: OwnFields) -> bool:
    """Whether it is held by the forge, or was when it was closed."""
    filing = _filing(issue)
    return bool(filing and filing.get("waits") and "source" not in filing)


def approve_by_claim(issue: Issue, act: Act) -> None:
    """Nobody is offered a proposal, so a claim on one has named it."""
    if is_held_by_forge(issue):
        raise Refused(
            f"{issue['id']} has changed on the forge, so it waits for a person",
            f"A person can read it with `bd show {issue['id']}`, and then run `bd approve`.",
            code="proposed",
        )
    approve(issue, act)


def limit_urgency(issue: Issue, source: Issue) -> None:
    """What a job has filed, and may start unapproved, is never more urgent than the job's issue."""
    filing = _filing(issue)
    if filing and filing.get("source") == source["id"] and not filing.get("waits"):
        issue["priority"] = max(issue["priority"], own_priority(source))


def refuse_own_raise(before: Issue, after: Issue) -> None:
    """A job that raised its own issue could pass that urgency on to what it files."""
    if own_priority(after) < own_priority(before):
        raise Refused(
            f"A job cannot make its own issue {after['id']} more urgent",
            "Say why it is urgent in a comment.",
        )


def approve(issue: Issue, act: Act, note: str | None = None) -> None:
    if act.job:
        raise Refused(
            f"{issue['id']} waits for a person's approval",
            "Leave it, and go on with your own issue.",
            code="proposed",
        )
    add_event(issue, act, "admit", note=note)


def _filing(issue: OwnFields) -> Event | None:
    events = events_of(issue, "filed", "admit")
    return events[-1] if events and events[-1]["type"] == "filed" else None
