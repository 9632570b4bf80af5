"""Claims: taking work, keeping it, and handing it on."""

from __future__ import annotations

from typing import Any

import click

from bd import Closed
from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.model.text import one_line
from bd.tracker.claims.claims import Claims

_optional_issues = options.issue("references", "[ID...]", nargs=-1)


@command("next")
@click.option(
    "--count",
    cls=options.Number,
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Claim up to N in one push.",
)
@options.lease
@options.branch
@options.wait("work to appear")
@click.option("--include-expired", is_flag=True, help="Also take over expired claims.")
@options.filters
@options.below
def next_issue(
    app: App,
    count: int,
    lease: str | None,
    branch: str | None,
    wait: float,
    include_expired: bool,
    **filters: Any,
) -> None:
    """Claim the best ready issue

    If someone else is quicker, it moves on to the next best. `bd ready --claimable` shows what it
    would take, and `bd ready` why it passes over the rest. It exits 4 if nothing is ready.

    Example:
      bd next --label api --lease 30m --json
    """
    issues = app.part(Claims).next(
        options.as_filter(filters),
        count=count,
        lease=lease,
        include_expired=include_expired,
        wait=wait,
        branch=branch,
    )
    if app.quiet:
        app.emit(issues, lambda: [issue["id"] for issue in issues])
    else:
        app.confirm_claims(issues)


@command()
@options.issues
@options.lease
@options.branch
@options.expected_revision
@options.force
def claim(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """Reserve issues so that others skip them

    Of all who try, in any clone, exactly one exits 0 and the rest exit 3. Once the lease has run
    out, others may take the issue over.

    Example:
      bd claim bd-k7m2xq --lease 2h
    """
    issues = app.part(Claims).claim(*references, **settings)
    app.confirm_claims(issues)


@command()
@_optional_issues
@options.lease
@options.force
def renew(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """Extend your leases

    Without an id, it renews all that you hold.

    Example:
      bd renew bd-k7m2xq --lease 30m
    """
    issues = app.part(Claims).renew(*references, **settings)
    app.confirm_claims(issues, "Renewed")


@command()
@options.issues
@click.option("--note", "--reason", "-r", metavar="TEXT", help="What the next holder should know.")
@click.option("--to", metavar="NAME", help="Hand them over: assign them to NAME.")
@click.option("--failed", is_flag=True, help="Count it as a failed attempt.")
@options.expected_revision
@options.force
def release(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """Give issues back, with a handoff for the next holder

    After a failed attempt, `bd next` leaves the issue alone for a while. When the failures reach
    the setting claims.max_attempts, the issue waits for a person. --to also hands over an issue
    that is assigned to you and not claimed.

    Example:
      bd release bd-k7m2xq --note "The parser is done, on branch fix-login"
      bd release bd-k7m2xq --to Mira --note "Only the migration is left"
    """
    issues = app.part(Claims).release(*references, **settings)
    if settings["to"] is None:
        app.confirm(issues, lambda: details.released(issues, app.now()))
    else:
        verb = f"Handed over, to {one_line(issues[0]['assignee'])},"
        app.confirm(issues, lambda: lists.outcomes(verb, issues))


@command()
@_optional_issues
@options.lease
@click.option("--release", is_flag=True, help="Give them straight back, for anyone to claim.")
def reclaim(app: App, references: tuple[str, ...], lease: str | None, release: bool) -> None:
    """Take over claims whose lease has run out

    Without an id, it takes all that `bd stale --expired` lists.

    Example:
      bd reclaim --release
    """
    issues = app.part(Claims).reclaim(*references, lease=lease, release=release)
    lines = details.claimed(issues, app.now(), "Freed" if release else "Took over")
    app.confirm(issues, lambda: list(lines) or ["No lease has run out."])


@command()
@click.argument("status")
@options.issue()
@click.option(
    "--response",
    "--reason",
    "--note",
    "-r",
    required=True,
    metavar="TEXT",
    help="What was done, or why.",
)
@click.option("--commit", metavar="REV", help="The code commit that did the work.")
@options.force
def mark(app: App, status: str, reference: str, response: str, **settings: Any) -> None:
    """Claim, release or close by naming the new status

    in_progress claims, open (or todo) releases, and closed (or done) closes.

    Example:
      bd mark done bd-k7m2xq --response "Fixed, with a test" --commit HEAD
    """
    issues = app.tracker.mark(status, reference, response, **settings)
    if isinstance(issues, Closed):
        app.confirm(issues, lambda: details.closed(issues))
    else:
        verb = "Claimed" if "claim" in issues[0] else f"Marked {issues[0]['status']}"
        app.confirm_claims(issues, verb)
