"""Launch tickets. A ticket records that work was handed out; only taking it changes the status."""

from __future__ import annotations

from bd.errors import BdError, ClaimHeld, NotFound, Refused
from bd.model import claims, ids, times
from bd.model.events import Act, Identity, add_event, events_of
from bd.model.issue import Event, Issue
from bd.model.text import listed, one_line, quoted, same_name

_FIND_WORK = "Run `bd ready` to find work that can start."


def issue_ticket(
    issue: Issue, act: Act, blockers: list[str], *, to: str | None, note: str | None
) -> str:
    """Record a dispatch, unless its worker could not take the issue."""
    _check_takeable(issue, act, to)
    if blockers:
        raise Refused(
            f"Cannot dispatch {issue['id']}: it is blocked by {listed(blockers)}",
            _FIND_WORK,
            code="blocked",
        )
    ticket = f"t{ids.random_token()[:11]}"
    add_event(issue, act, "dispatch", ticket=ticket, to=to, note=note)
    return ticket


def _check_takeable(issue: Issue, act: Act, to: str | None) -> None:
    """Try the claim on a copy, so that claims alone say what can be claimed."""
    held = issue.get("claim")
    taker = to or (None if held else issue.get("assignee")) or act.who.actor
    if held and same_name(held["actor"], taker):
        return  # a dispatcher may claim for the worker that it launches
    try:
        claims.take({**issue}, act._replace(who=Identity(taker, "")), times.SECOND, None)
    except BdError as refusal:
        hint = _FIND_WORK
        if refusal.code == "assigned_to_other":
            hint = f"Reassign it first, with `bd update {issue['id']} --assignee NAME`."
        message = refusal.message.replace("Cannot claim", "Cannot dispatch", 1)
        raise type(refusal)(message, hint, code=refusal.code) from None


def find(issue: Issue, ticket: str) -> Event:
    """The dispatch that issued the ticket."""
    for event in events_of(issue, "dispatch"):
        if event.get("ticket") == ticket.strip().lower():
            return event
    raise NotFound(
        f"{issue['id']} has no ticket {quoted(ticket)}",
        f"Check it with `bd history {issue['id']}`. A dispatcher in another clone must sync first.",
        code="unknown_ticket",
    )


def redeem(issue: Issue, act: Act, ticket: str) -> None:
    """Tie the issue's claim to the ticket, which is good for one claim."""
    dispatch, claim = find(issue, ticket), issue["claim"]["id"]
    uses = [use for use in events_of(issue, "take") if use.get("ticket") == dispatch["ticket"]]
    if not uses:
        delegator = dispatch.get("actor")
        add_event(
            issue, act, "take", ticket=dispatch["ticket"], claim=claim, dispatched_by=delegator
        )
    elif uses[-1].get("claim") != claim:
        raise ClaimHeld(
            f"The ticket {dispatch['ticket']} was used by {one_line(uses[-1].get('actor', ''))}",
            f"Run `bd dispatch {issue['id']}` for a new one, or `bd take {issue['id']}` without.",
            code="ticket_used",
        )
