"""Syncing, and what a sync can leave to be decided."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.cli.render import details, lists
from bd.cli.render import stats as render_stats
from bd.cli.render.conflicts import contrasted
from bd.cli.render.style import aligned, paint
from bd.model import claims, times
from bd.model.text import counted, listed, one_line
from bd.model.values import Record

_MOST_CONFLICTS_SHOWN = 5


@command()
@click.option("--no-push", is_flag=True, help="Only fetch and merge.")
@click.option("--to-bundle", metavar="FILE", help="Write the unpushed changes to FILE instead.")
@click.option("--from-bundle", metavar="FILE", help="Also merge the changes in FILE.")
def sync(app: App, no_push: bool, to_bundle: str | None, from_bundle: str | None) -> None:
    """Exchange changes with the remote

    It records hand edits, fetches, merges and pushes, and exits 0 only when both sides agree.
    It closes issues whose work is on the default branch, as git last fetched that.
    Where the ledger branch may not be pushed, carry the changes to another clone in a bundle.

    Example:
      bd sync
    """
    if to_bundle is not None:
        if from_bundle is not None:
            raise click.UsageError("Use --to-bundle or --from-bundle, not both.")
        bundle = app.tracker.write_bundle(to_bundle)
        wrote = f"Wrote {counted(bundle['changes'], 'change')} to {to_bundle}."
        after = " Publish them from another clone with `bd sync --from-bundle FILE`."
        app.confirm(
            bundle, lambda: [wrote + after if bundle["changes"] else "Nothing is unpushed."]
        )
        return
    report = app.tracker.sync(push=not no_push, from_bundle=from_bundle)
    app.confirm(report, lambda: _sync_lines(report))


def _sync_lines(report: Record) -> Iterator[str]:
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
    if report["conflicts"]:
        yield paint(f"{counted(len(report['conflicts']), 'conflict')} to resolve:", "yellow")
        yield from _conflict_lines(report["conflicts"][:_MOST_CONFLICTS_SHOWN])
        yield "Nothing is lost. See `bd conflicts`, and choose with `bd resolve`."
    if report["remote"] is None:
        yield "There is no remote, so the ledger stays in this repository."
    elif report["unpushed"]:
        yield f"{counted(report['unpushed'], 'change')} not pushed to {report['remote']} yet."
    else:
        idle = "" if report["pulled"] or report["pushed"] else "Nothing to sync. "
        yield f"{idle}Up to date with {report['remote']}."


@command()
def status(app: App) -> None:
    """Show totals, and what is unpushed, needs you or is yours

    It uses no network.

    Example:
      bd status
    """
    result, now = app.tracker.status(), app.tracker.now()

    def lease(issue: Record) -> str:
        left = claims.lease_end(issue["claim"]) - now
        provisional = ", provisional" if issue["claim"]["provisional"] else ""
        return (f"{times.spoken(left)} left" if left > 0 else "the lease has run out") + provisional

    def lines() -> Iterator[str]:
        yield from aligned(render_stats.stats(result) + render_stats.standing(result, now))
        if result["held"]:
            yield from details.section(
                "You hold", lists.table(result["held"], remark=lease, indent="  ")
            )

    app.emit(result, lines)


@command()
def conflicts(app: App) -> None:
    """Show values that lost a merge

    When two clones change one field, the published value stands and the other is kept here.

    Example:
      bd conflicts --json
    """
    found = app.tracker.conflicts()
    hint = (
        "Choose with `bd resolve ID... --take current` or `--take other`, or with --all for the "
        "ids. --json has the whole values."
    )
    app.emit(found, lambda: [*_conflict_lines(found), hint] if found else ["No conflicts."])


@command()
@options.issue("references", "[ID...]", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All that `bd conflicts` lists.")
@click.option(
    "--take",
    type=click.Choice(["current", "other"]),
    required=True,
    help="Keep the value that stands, or use the one that lost.",
)
@click.option("--field", metavar="NAME", help="Only this field's conflict.")
@options.force
def resolve(app: App, references: tuple[str, ...], take: str, **settings: Any) -> None:
    """Settle conflicts

    It is one commit, all or nothing. ID may also be `config` or `memory:KEY`.

    Example:
      bd resolve bd-k7m2xq --field title --take other
    """
    results = app.tracker.resolve(*references, take=take, **settings)
    names = one_line(listed([result["id"] for result in results]))
    said = f"Resolved {names} with the {take} value" if results else "No conflicts."
    app.confirm(results, lambda: [said])


def _conflict_lines(found: list[Record]) -> Iterator[str]:
    for conflict in found:
        yield f"{paint(one_line(conflict['id']), 'cyan')} {one_line(conflict['field'])}"
        current, other = contrasted(conflict["current"], conflict["other"], 100)
        yield f"  current: {current}"
        yield f"  other:   {other}"
