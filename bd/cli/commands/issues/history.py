"""History and undo."""

from __future__ import annotations

from collections.abc import Iterator

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import history as render
from bd.model.text import one_line

_MOST_DETAILED = 10
_NONE = ["No changes match."]


@command()
@options.issue(metavar="[ID]", required=False)
@options.limit(None, "20 of the ledger's, unless --since is given", of="changes")
@click.option(
    "--since",
    metavar="WHEN",
    callback=options.not_empty,
    help="Only changes since then: 30m, 8h, monday, a date.",
)
@options.by
def history(
    app: App, reference: str | None, limit: int | None, since: str | None, by: str | None
) -> None:
    """Tell who changed an issue, when and how

    Without an id, it shows the latest changes to the whole ledger.

    Example:
      bd history bd-k7m2xq
      bd history --since 8h --by agent-1
    """
    if reference is None:
        limit = (0 if since else 20) if limit is None else limit
        entries = app.tracker.log(limit=limit, since=since, by=by)
        app.emit(entries, lambda: [render.heading(it, it["subject"]) for it in entries] or _NONE)
        return
    entries = app.tracker.history(reference, since=since, by=by)
    shown = entries[-(limit or 0) :]
    app.emit(shown, lambda: list(render.story(shown)) or _NONE)
    if len(shown) < len(entries):
        app.note(f"Showing {len(shown):,} of {len(entries):,}. Use --limit 0 for all.")


@command()
def undo(app: App) -> None:
    """Reverse your last change

    It makes a new commit, and refuses if a later change depends on yours. Run it again to go
    further back.

    Example:
      bd undo
    """
    result = app.tracker.undo()

    def lines() -> Iterator[str]:
        yield f"Undid: {one_line(result['subject'])}"
        issues = result["issues"]
        for issue in issues[:_MOST_DETAILED]:
            yield from [f"  {issue['id']}"] if len(issues) > 1 else []
            yield from render.changed(issue["changes"])
        if len(issues) > _MOST_DETAILED:
            yield f"  and {len(issues) - _MOST_DETAILED:,} more"

    app.confirm(result, lines)
