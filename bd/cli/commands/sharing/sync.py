"""Exchanging changes with the remote."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists, needs
from bd.cli.render.conflicts import conflict_lines
from bd.cli.render.style import paint
from bd.model.text import counted, listed, one_line
from bd.model.values import Record
from bd.tracker.sharing.sync import Sync

if TYPE_CHECKING:
    from bd.tracker.sharing.contributions import Contribution


_MOST_CONFLICTS_SHOWN = 5


@command()
@click.option("--no-push", is_flag=True, help="Only fetch and merge.")
@click.option("--to-bundle", metavar="FILE", help="Write the unpushed changes to FILE instead.")
@click.option("--from-bundle", metavar="FILE", help="Also merge the bundle FILE (256 MiB at most).")
@click.option(
    "--rebuild", is_flag=True, help="Remake unpushed commits with git's current settings."
)
@click.option(
    "--restore-remote", is_flag=True, help="Push again the commits that the remote has dropped."
)
@click.option(
    "--take-remote", is_flag=True, help="Adopt the remote's history, and keep unpublished changes."
)
@click.option(
    "--from", "fork", metavar="URL", help="Instead, copy a fork's new issues and comments."
)
@click.option("--dry-run", is_flag=True, help="With --from: only show what would be copied.")
def sync(
    app: App,
    no_push: bool,
    rebuild: bool,
    restore_remote: bool,
    take_remote: bool,
    to_bundle: str | None,
    from_bundle: str | None,
    fork: str | None,
    dry_run: bool,
) -> None:
    """Exchange changes with the remote

    It records hand edits, fetches, merges and pushes, and exits 0 only when both sides agree. It
    closes issues whose code is on the default branch; run `git fetch` first, since bd does not
    fetch code. If you may not push the ledger branch, carry the changes to another clone in a
    bundle. If the remote's history was rewound, squashed or deleted, it exits 5 until a person
    chooses --restore-remote or --take-remote.

    Example:
      bd sync
    """
    if fork is not None:
        if rebuild or to_bundle or from_bundle or restore_remote or take_remote:
            raise click.UsageError("--from goes only with --dry-run.")
        taken = app.tracker.take_from(fork, dry_run=dry_run)
        app.emit(taken, lambda: _contribution_lines(taken))
        return
    if dry_run:
        raise click.UsageError("--dry-run goes with --from. See `bd status` for what is unpushed.")
    if to_bundle is not None:
        if from_bundle is not None:
            raise click.UsageError("Use --to-bundle or --from-bundle, not both.")
        if restore_remote or take_remote:
            raise click.UsageError("Choose with --no-push first, and then write the bundle.")
        bundle = app.part(Sync).write_bundle(to_bundle)
        wrote = f"Wrote {counted(bundle['changes'], 'change')} to {to_bundle}."
        after = " Publish them from another clone with `bd sync --from-bundle FILE`."
        app.confirm(
            bundle, lambda: [wrote + after if bundle["changes"] else "Nothing is unpushed."]
        )
        return
    report = app.part(Sync).sync(
        push=not no_push,
        from_bundle=from_bundle,
        rebuild=rebuild,
        restore_remote=restore_remote,
        take_remote=take_remote,
    )
    app.confirm(report, lambda: _sync_lines(report, app.now()))
    app.shown(filter(needs.asks, needs.rows_of(report["needs_you"])), "questions")


def _sync_lines(report: Record, now: int) -> Iterator[str]:
    for verb, count, names in (
        ("Pulled", report["pulled"], report["incoming"]),
        ("Pushed", report["pushed"], report["outgoing"]),
    ):
        if count:
            yield f"{verb} {counted(count, 'change')}" + (f": {listed(names)}" if names else "")
    for issue in report["closed"]:
        yield f"{lists.headline('Closed', issue)} (merged as {one_line(issue['commit'][:10])})"
    if report["unblocked"]:
        yield "Now ready:"
        yield from lists.first_few(report["unblocked"], "bd ready")
    yield from needs.arrived(report["needs_you"], now)
    if report["conflicts"]:
        yield paint(f"{counted(len(report['conflicts']), 'conflict')} to resolve:", "yellow")
        yield from conflict_lines(report["conflicts"][:_MOST_CONFLICTS_SHOWN])
        yield "Nothing is lost. See `bd conflicts`, and choose with `bd resolve`."
    if report["remote"] is None:
        yield "There is no remote, so the ledger stays in this repository."
    elif report["unpushed"]:
        yield f"{counted(report['unpushed'], 'change')} not pushed to {report['remote']} yet."
    else:
        has_news = any(report[it] for it in ("pulled", "pushed", "closed", "reopened", "unblocked"))
        idle = "" if has_news else "Nothing to sync. "
        yield f"{idle}Up to date with {report['remote']}."


def _contribution_lines(taken: Contribution) -> Iterator[str]:
    yield from lists.table(taken["issues"])
    for comment in taken["comments"]:
        yield f"On {paint(comment['issue_id'], 'cyan')}:"
        yield from details.comments([comment], "  ")
    amount = (
        f"{counted(len(taken['issues']), 'issue')} and {counted(len(taken['comments']), 'comment')}"
    )
    if not (taken["issues"] or taken["comments"]):
        yield "That ledger has no new issue or comment."
    elif taken["dry_run"]:
        yield f"Without --dry-run, this would copy {amount}."
    else:
        yield f"Copied {amount}. Run `bd sync` to publish them."
