"""Reviewing changes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import forge, lists
from bd.cli.render import review as render
from bd.errors import Refused
from bd.tracker.gates.review import Reviews


@command()
@options.issue(metavar="[ID]", required=False)
@click.option("--diff", is_flag=True, help="Show the change line by line.")
@click.option("--accept", is_flag=True, help="Accept the commit that you were shown.")
@click.option("--commit", metavar="SHA", help="With --accept: the commit that you have read.")
@click.option("--note", metavar="TEXT", help="With --accept: what the history should say.")
@click.option("--merge", is_flag=True, help="With --accept: check it and merge it now.")
@click.option("--check", metavar="CMD", help="With --merge. Default: git's bd.work.check.")
@options.filters
@options.below
def review(
    app: App,
    reference: str | None,
    diff: bool,
    accept: bool,
    commit: str | None,
    note: str | None,
    merge: bool,
    check: str | None,
    **filters: Any,
) -> int:
    """List the changes in review, or read and accept one

    With an id, it fetches the change and shows its summary, commits and files, the check's result,
    and its attempts and cost. `bd reject` sends a change back.

    An accepted change is merged at once with --merge, or later by `bd work --merge-accepted`. A
    change after that voids the verdict, but a clean rebase does not.

    Example:
      bd review bd-k7m2xq --diff
      bd review bd-k7m2xq --accept --merge
    """
    for is_wrong, message in (
        (reference is None and (diff or accept), "Name the issue."),
        (reference is not None and any(filters.values()), "Filters are for the list."),
        (not accept and (commit or note or merge), "Add --accept."),
        (check is not None and not merge, "--check is for --merge."),
        (accept and diff, "Read the change first, and then accept it."),
    ):
        if is_wrong:
            raise click.UsageError(message)
    tracker = app.part(Reviews)
    if reference is None:
        issues = tracker.reviews(options.as_filter(filters))
        app.emit(issues, lambda: render.waiting(issues))
    elif not accept:
        found = tracker.review(reference, diff=diff)

        def lines() -> Iterator[str]:
            yield from render.change(found)
            yield from render.diff(found) if diff else ()
            yield from render.next_steps(found)

        app.emit(found, lines)
        tracker.keep_shown(found)
    else:
        issue = tracker.accept(reference, commit=commit, note=note)
        if "pull_request" in issue and merge:
            merged = app.tracker.forge_sync(issue["id"], merge=True)
            if not any(it["event"] == "merged" for it in merged):
                state = lists.pull_request(app.tracker.get(issue["id"]))
                hint = "Once the forge's rules are met, run `bd forge sync --merge`."
                raise Refused(f"{issue['id']} is accepted, but not merged. See {state}", hint)
            app.confirm(merged, lambda: forge.changes(merged))
            return 0
        if merge:
            from bd.cli.commands.work.running import merge_accepted

            return merge_accepted(app, issue, check)
        how = "  Merge it now with --merge, or later with `bd work --merge-accepted`."
        how = "  `bd forge sync --merge` merges it." if "pull_request" in issue else how
        app.confirm(issue, lambda: [lists.headline("Accepted", issue), how])
    return 0
