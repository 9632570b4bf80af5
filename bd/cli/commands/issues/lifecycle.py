"""Closing, reopening, deleting and deferring."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from bd.cli import beads_compat, inputs, options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.model import times
from bd.model.text import counted
from bd.model.values import Record
from bd.tracker.issues.close import Close

if TYPE_CHECKING:
    from bd import Row


_reason = click.option("-r", "--reason", metavar="TEXT", help="Why.")


@command()
@options.issues
@_reason
@click.option("--reason-file", metavar="FILE", help="Read the reason from FILE, or - for stdin.")
@click.option("--commit", metavar="REV", help="The code commit that did the work.")
@click.option(
    "--duplicate-of", metavar="ID", help="Close as a duplicate; move edges and children to ID."
)
@click.option(
    "--superseded-by", metavar="ID", help="Close as replaced; move edges and children to ID."
)
@click.option("--not-planned", is_flag=True, help="Drop it: it does not count as done.")
@click.option("--claim-next", is_flag=True, help="Then claim the best ready issue.")
@options.lease
@options.filters
@options.below
@click.option("--suggest-next", is_flag=True, help="With --json, also give what became ready.")
@options.expected_revision
@options.force
def close(
    app: App,
    references: tuple[str, ...],
    reason: str | None,
    reason_file: str | None,
    duplicate_of: str | None,
    superseded_by: str | None,
    not_planned: bool,
    claim_next: bool,
    suggest_next: bool,
    lease: str | None,
    commit: str | None,
    expected_revision: str | None,
    force: bool,
    **filters: Any,
) -> None:
    """Close issues, and show what becomes ready

    An issue whose change is not merged cannot be closed: accept it with `bd review`, or drop it.
    What waits for a dropped issue does not become ready, and needs a person.

    With --claim-next, it also does what `bd next` does, in the same push. --lease and the filters
    apply to that claim.

    Example:
      bd close bd-k7m2xq --reason "Fixed in the parser" --commit HEAD
      bd close bd-9wd4fa --duplicate-of bd-k7m2xq
    """
    if reason_file is not None:
        reason = inputs.text_argument([reason] if reason else [], reason_file, "reason")
    references = beads_compat.or_last_touched(lambda: app.tracker, references)
    settings: Record = {"commit": commit, "expected_revision": expected_revision, "force": force}
    successors = [name for name in (duplicate_of, superseded_by) if name is not None]
    if successors and len(successors) + claim_next + (settings.pop("commit") is not None) > 1:
        raise click.UsageError(
            "Use one of --duplicate-of, --superseded-by, --commit, --claim-next."
        )
    if not_planned:
        if successors or claim_next or commit:
            raise click.UsageError("--not-planned goes with --reason alone.")
        settings["not_planned"] = True
    claimed: list[Row] = []
    if claim_next:
        closed, claimed = app.part(Close).close_and_claim_next(
            *references, reason=reason, where=options.as_filter(filters), lease=lease, **settings
        )
    elif lease or any(filters.values()):
        raise click.UsageError("--lease and the filters choose the next issue. Add --claim-next.")
    elif successors:
        closed = app.part(Close).close_as_duplicate(
            *references,
            of=successors[0],
            superseded=duplicate_of is None,
            reason=reason,
            **settings,
        )
    else:
        closed = app.part(Close).close(*references, reason=reason, **settings)
    extras: Record = {"claimed": claimed[0]} if claimed else {}
    if suggest_next and closed.unblocked:
        extras["unblocked"] = closed.unblocked
    app.confirm(
        {"closed": closed, **extras} if extras else closed,
        lambda: [*details.closed(closed), *details.claimed(claimed, app.now())],
    )


@command()
@options.issues
@_reason
@options.expected_revision
@options.force
def reopen(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """Open closed or deleted issues again

    Example:
      bd reopen bd-k7m2xq --reason "It fails again on Windows"
    """
    issues = app.part(Close).reopen(*references, **settings)
    app.confirm(issues, lambda: lists.outcomes("Reopened", issues))


@command()
@options.issues
@click.option("-f", "--force", "is_sure", is_flag=True, help="Delete, rather than preview.")
@click.option("--cascade", is_flag=True, help="Also their children and all that waits on them.")
@click.option(
    "--override-claim", "force", is_flag=True, help="Delete even an issue that someone else holds."
)
@_reason
@options.dry_run
@options.expected_revision
def delete(
    app: App,
    references: tuple[str, ...],
    is_sure: bool,
    cascade: bool,
    dry_run: bool,
    **settings: Any,
) -> None:
    """Delete issues, in a way that `bd reopen` can undo

    Without --force it only shows what it would delete. The issue stays as a tombstone, so that
    neither an import nor a stale clone brings it back.

    Example:
      bd delete bd-k7m2xq --force
    """
    if is_sure and not dry_run:
        deleted = app.tracker.delete(*references, cascade=cascade, **settings)
        app.confirm(deleted.summary(), lambda: lists.outcomes("Deleted", deleted))
        return
    preview = app.tracker.deletion_preview(*references, cascade=cascade)
    amount = counted(len(preview["issues"]), "issue")
    heading = f"Nothing is deleted yet. With --force, bd deletes {amount}:"
    app.emit(preview, lambda: [heading, *lists.table(preview["issues"], indent="  ")])


@command()
@options.issues
@click.option("--until", metavar="DATE", help="When it comes back: 2027-01-31, +2w, next monday.")
@click.option("-r", "--reason", metavar="TEXT", help="Why. It is added to the notes.")
@options.expected_revision
@options.force
def defer(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """Keep issues and their children out of `ready`

    Example:
      bd defer bd-k7m2xq --until +2w
    """
    issues = app.tracker.defer(*references, **settings)
    until = issues[0].get("defer_until")
    end = f"Back on {times.shown(until)}." if until else "Bring it back with `bd undefer`."
    is_over = inputs.warn_of_past_deferral(app, settings["until"])
    app.confirm(issues, lambda: [*lists.outcomes("Deferred", issues), *([] if is_over else [end])])


@command()
@options.issues
@options.expected_revision
def undefer(app: App, references: tuple[str, ...], **settings: Any) -> None:
    """End a deferral

    Example:
      bd undefer bd-k7m2xq
    """
    issues = app.tracker.undefer(*references, **settings)
    app.confirm(issues, lambda: lists.outcomes("Undeferred", issues))
