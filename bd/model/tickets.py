"""Launch tickets. A ticket records that work was handed out; only taking it changes the status."""

from __future__ import annotations

from bd.errors import ClaimHeld, NotFound, Refused
from bd.model import claims, ids
from bd.model.issue import PROSE_FIELDS, Issue
from bd.model.lifecycle import deferred_until
from bd.model.records import Act, add_event, events_of
from bd.model.text import listed, one_line, quoted
from bd.model.values import Record

_MOST_COMMENTS = 5


def issue_ticket(issue: Issue, act: Act, blockers: list[str], **details: str | None) -> str:
    """Record a dispatch, unless no worker could take the issue."""
    name, held = issue["id"], issue.get("claim")
    if held and held["actor"] != act.who.actor and act.now < claims.takeover_time(held):
        raise ClaimHeld(
            f"Cannot dispatch {name}: {claims.held_in_words(held, act.now)}",
            "Run `bd ready` to find unclaimed work.",
        )
    has_lapsed = issue["status"] == "deferred" and deferred_until(issue) <= act.now
    is_set_aside = issue["status"] not in ("open", "in_progress") and not has_lapsed
    if is_set_aside or blockers:
        standing = issue["status"] if is_set_aside else f"blocked by {listed(blockers)}"
        raise Refused(
            f"Cannot dispatch {name}: it is {standing}",
            "Run `bd ready` to find work that can start.",
            code="not_open" if is_set_aside else "blocked",
        )
    ticket = f"t{ids.random_token()[:11]}"
    add_event(issue, act, "dispatch", ticket=ticket, **details)
    return ticket


def find(issue: Issue, ticket: str) -> Record:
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


def prompt(issue: Issue, ticket: str, *, parent: Issue | None, is_gated: bool) -> str:
    """What a worker needs to start: the issue, and the commands from taking it to finishing."""
    name = issue["id"]
    parts = [f"# {name}: {one_line(issue['title'])}"]
    if parent:
        parts.append(f"Part of {parent['id']}: {one_line(parent['title'])}")
    for field in PROSE_FIELDS:
        if field in issue:
            parts.append(f"## {field.replace('_', ' ').capitalize()}\n\n{issue[field].strip()}")
    if comments := issue.get("comments", [])[-_MOST_COMMENTS:]:
        lines = (f"- {c.get('author', '')}: {c['text'].strip()}" for c in comments)
        parts.append("## Latest comments\n\n" + "\n".join(lines))
    steps = [f"Run `bd take {name} --ticket {ticket}`. If it fails, stop: the work is not yours."]
    if is_gated:
        steps.append(
            f'Run `bd plan {name} "TEXT" --scope GLOB` and `bd sync`. '
            f"Commit nothing until `bd plan {name}` shows, after a sync, that it is approved."
        )
    steps.append(f"End each commit message with the line `Refs: {name}`.")
    steps.append(
        f"When it is done, run `bd checkpoint {name}` and `bd land {name}`."
        if is_gated
        else f'When it is done, run `bd close {name} --reason "WHAT YOU DID" --commit HEAD`.'
    )
    steps.append(f'If you cannot finish, run `bd release {name} --note "WHERE IT STANDS"`.')
    numbered = (f"{number}. {step}" for number, step in enumerate(steps, 1))
    return "\n\n".join([*parts, "## Steps\n\n" + "\n".join(numbered)]) + "\n"
