"""Lists of issues: ready, list, search, blocked and stale."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from bd import Filter, Page
from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import lists
from bd.model import claims, times
from bd.model.text import counted, one_line
from bd.tracker.issues.find import Find

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow


_SORTS = (
    "priority, ready, score, created, oldest, hybrid, updated, closed, due, title, status, "
    "type, assignee, id, or asc or desc (by last change)"
)
_peers = click.option("--peers", is_flag=True, help="Also the issues of peers, as last fetched.")


@command()
@options.limit(100)
@options.filter_option(
    "statuses", "--status", meaning="Show these statuses instead of open, in this order."
)
@options.filters
@options.below
@click.option(
    "-s",
    "--sort",
    default="ready",
    metavar="ORDER",
    help=f"By {_SORTS}.",
)
@click.option("--include-deferred", is_flag=True, help="Also show deferred work.")
@click.option("--claimable", is_flag=True, help="Only what `bd next` would take, in its order.")
@_peers
@options.summary
@options.small_output
def ready(
    app: App,
    limit: int,
    sort: str,
    include_deferred: bool,
    claimable: bool,
    peers: bool,
    summary: bool,
    **filters: Any,
) -> None:
    """Show work that can start now

    The most urgent issue comes first, counting the priority of all that waits for it. Ties go to
    the issue that the most others wait for, and then to the oldest. `bd next` claims the first in
    one step. A row that `bd next` would pass over says why.

    Example:
      bd ready --label api --limit 5
    """
    where = options.as_filter(filters)
    page = app.part(Find).ready(
        where,
        limit=limit,
        sort=sort,
        include_deferred=include_deferred,
        claimable=claimable,
        peers=peers,
    )
    why = [] if page else _why_nothing_ready(app, where)

    def remark(issue: AnyRow) -> str:
        frees = f"holds up {issue['score']:,}" if issue["score"] else ""
        if issue["effective_priority"] < issue["priority"]:
            frees += f", P{issue['effective_priority']} work among them"
        return f"{lists.passed_over(issue)} {frees} {lists.usual_remark(issue)}"

    show_status = bool(where.statuses) or include_deferred
    app.emit_page(
        page,
        lambda: lists.table(page, remark=remark, show_status=show_status) or why,
        summary=summary,
    )


@command("list")
@options.limit(None, "50, or all with --all")
@click.option("--all", "include_closed", is_flag=True, help="Also show closed issues.")
@options.list_filters
@click.option("--ready", "only_ready", is_flag=True, help="Only ready work.")
@options.filter_options("awaiting_approval", "needs_you")
@click.option("--sort", metavar="ORDER", help=f"By {_SORTS}.")
@click.option("-r", "--reverse", is_flag=True, help="Reverse the order.")
@click.option("--tree", is_flag=True, help="Indent children under their parents.")
@_peers
@options.summary
@options.small_output
def list_issues(
    app: App,
    limit: int | None,
    include_closed: bool,
    only_ready: bool,
    sort: str | None,
    reverse: bool,
    tree: bool,
    peers: bool,
    summary: bool,
    **filters: Any,
) -> None:
    """List unclosed issues, or those that match

    Example:
      bd list --status in_progress,open --assignee me
      bd list --overdue --ids | bd update - --priority 1
    """
    where = options.as_filter(filters)
    limit = (0 if include_closed else 50) if limit is None else limit
    draw = partial(lists.nested, as_planned=not (sort or reverse)) if tree else lists.table
    sort = "priority" if sort is None else sort
    if only_ready and reverse:
        raise click.UsageError("--ready cannot be reversed. Choose its order with --sort.")
    if only_ready:
        page = app.part(Find).ready(where, limit=limit, sort=sort, peers=peers)
    else:
        page = app.part(Find).list(
            where,
            limit=limit,
            sort=sort,
            reverse=reverse,
            include_closed=include_closed,
            peers=peers,
        )
    remark = _remark_for(app, where, sort)
    troubles = _pools_in_trouble(app) if where.needs_you else []
    ways_on = _ways_on(page) if where.needs_you else []
    app.emit_page(
        page,
        lambda: [*troubles, *draw(page, remark=remark), *ways_on] or ["No issues match."],
        summary=summary,
    )
    if where.needs_you and not app.json:  # each row has only its latest question
        app.shown([row for row in page if len(row.get("questions", ())) == 1], "questions")
    elif app.json and (where.needs_you or where.awaiting_approval):
        app.shown(page)
    _point_to_blocked(app, where)


@command()
@click.argument("words", nargs=-1, required=True)
@options.limit(50)
@options.list_filters
@click.option("--sort", metavar="ORDER", help=f"By {_SORTS}.")
@options.summary
@options.small_output
def search(
    app: App, words: tuple[str, ...], limit: int, sort: str | None, summary: bool, **filters: Any
) -> None:
    """Find words in titles, text and comments

    It looks in closed issues too. An issue must hold every word, or part of a word, in any letter
    case. Put a phrase in double quotes. Words that a title lacks are shown under it.

    Example:
      bd search timeout '"token refresh"'
    """
    from bd.cli.render import matches  # other lists do not need it

    query = " ".join(words)
    page = app.part(Find).search(query, options.as_filter(filters), limit=limit, sort=sort)
    app.emit_page(
        page, lambda: list(matches.table(page, query)) or ["No issues match."], summary=summary
    )


@command()
@options.limit(0)
@options.filters
@options.below
@options.summary
@options.small_output
def blocked(app: App, limit: int, summary: bool, **filters: Any) -> None:
    """Show blocked issues, and what each waits for

    Example:
      bd blocked --project bd-k7m2xq
    """
    page = app.part(Find).blocked(options.as_filter(filters), limit=limit)
    app.emit_page(
        page,
        lambda: (
            lists.table(page, remark=lists.waits_for, show_status=False) or ["Nothing is blocked."]
        ),
        summary=summary,
        of="that are blocked",
    )


@command()
@click.option("-d", "--days", default=30, metavar="N", help="Idle for N days. Default: 30.")
@click.option("--expired", is_flag=True, help="Only leases that have run out.")
@options.limit(50)
@options.statuses
@options.filters
@options.below
@options.small_output
def stale(app: App, days: int, expired: bool, limit: int, **filters: Any) -> None:
    """Show expired leases and idle issues

    `bd reclaim` takes an expired claim over.

    Example:
      bd stale --expired
    """
    where, now = options.as_filter(filters), app.now()
    page = app.part(Find).stale(where, days=days, expired_only=expired, limit=limit)

    def remark(issue: AnyRow) -> str:
        if issue["stale_reason"] == "lease_expired":
            return claims.held_in_words(issue["claim"], now)
        return f"idle for {times.spoken(now - times.to_instant(issue['updated_at']))}"

    app.emit_page(page, lambda: lists.table(page, remark=remark) or ["Nothing is stale."])


def _remark_for(app: App, where: Filter, sort: str) -> Callable[[AnyRow], str]:
    """What `list` says beside each issue depends on what was asked for."""
    if where.needs_you:
        return partial(lists.need, now=app.now())
    is_dated = sort == "due" or where.overdue or where.due_before or where.due_after
    return lists.due if is_dated else lists.usual_remark


def _pools_in_trouble(app: App) -> list[str]:
    """These need a person too, but are no issues. So they stay out of JSON and lists of ids."""
    lines = [one_line(pool["message"]) for pool in app.tracker.needs_you()["pools"]]
    for line in lines if app.json or app.only_ids else ():
        app.note(line)
    return lines


def _ways_on(page: Page) -> list[str]:
    from bd.cli.render import needs  # other lists do not need it

    return needs.stranded(page)


def _why_nothing_ready(app: App, where: Filter) -> list[str]:
    why = app.part(Find).why_nothing_ready(where)
    lines = [why["message"], why["hint"]]
    if app.json or app.only_ids:
        app.note(" ".join(lines))
    return lines


def _point_to_blocked(app: App, where: Filter) -> None:
    """Rows show an open issue that waits as `blocked`, but --status goes by the stored status."""
    asked = {status.lower() for status in where.statuses}
    if "blocked" not in asked or not asked.isdisjoint(("open", "all")):
        return
    if waiting := app.part(Find).blocked(where._replace(statuses=["open"]), limit=1).total:
        app.warn(
            "--status blocked finds only issues that were given that status. Run `bd blocked` for "
            f"the {counted(waiting, 'open issue that waits', 'open issues that wait')} for others."
        )
