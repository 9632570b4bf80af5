"""Options that several commands share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

from bd import Filter
from bd.model import times

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]


class Number(click.Option):
    """Its help leaves out the range, which click would print as `[x>=0]`."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        return {}


def stacked(*decorators: Decorator[Any]) -> Decorator[Any]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def split(*given: str) -> list[str]:
    return [word.strip() for value in given for word in value.split(",") if word.strip()]


def _split(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return split(*given)


def words(*names: str, **settings: Any) -> Decorator[Any]:
    """An option that may be repeated and is split on commas."""
    return click.option(*names, multiple=True, callback=_split, **settings)


def _split_unless_absent(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> list[str] | None:
    return _split(context, parameter, given) if given else None


def words_or_none(*names: str, **settings: Any) -> Decorator[Any]:
    """Like `words`, but None when it is not given, so that an empty value can clear a list."""
    return click.option(*names, multiple=True, callback=_split_unless_absent, **settings)


def issue(name: str = "reference", metavar: str = "ID", **settings: Any) -> Decorator[Any]:
    return click.argument(name, metavar=metavar, **settings)


def limit(default: int | None, shown: str | None = None, of: str = "issues") -> Decorator[Any]:
    return click.option(
        "-n",
        "--limit",
        cls=Number,
        type=click.IntRange(0),
        metavar="N",
        default=default,
        help=f"Show at most N {of}, or all with 0. Default: {shown or default}.",
    )


def _seconds(context: click.Context, parameter: click.Parameter, given: str | None) -> float:
    if given is None or context.resilient_parsing:
        return 0
    return math.inf if given == "forever" else times.parse_seconds(given)


def wait(what: str) -> Decorator[Any]:
    """--wait, whose value is in seconds."""
    return click.option(
        "--wait",
        is_flag=False,
        flag_value="forever",
        callback=_seconds,
        metavar="[TIME]",
        help=f"Wait for {what}: for ever, or for TIME, as in 10m.",
    )


issues = issue("references", "ID...", nargs=-1, required=True)
summary = click.option("--summary", is_flag=True, help="Add the totals by status.")
dry_run = click.option("--dry-run", is_flag=True, help="Check and report, but change nothing.")
lease = click.option("--lease", metavar="TIME", help="How long the claim lasts, as in 30m or 2h.")
branch = click.option("--branch", metavar="NAME", help="Record where the work is, as in bd/{id}.")
by = click.option("--by", metavar="NAME", help="Only changes by this actor or worker.")
force = click.option(
    "-f", "--force", is_flag=True, help="Override a claim or another check, on the record."
)
expected_revision = click.option(
    "--expected-revision", metavar="REV", help="Refuse if the issue has changed since REV."
)
blocking_edges = stacked(
    words("--blocked-by", metavar="A,B", help="Issues that it waits for."),
    words("--blocks", metavar="A,B", help="Issues that wait for it."),
)

statuses = words(
    "-s", "--status", "statuses", metavar="A,B", help="Statuses, grouped in this order."
)
filters = stacked(
    words("-p", "--priority", metavar="N,M", help="Only these priorities."),
    words("-t", "--type", "types", metavar="A,B", help="Only these types."),
    click.option("-a", "--assignee", metavar="NAME", help="Only this assignee."),
    click.option("-u", "--unassigned", is_flag=True, help="Only issues with no assignee."),
    words("-l", "--label", "--tag", "labels", metavar="A,B", help="With all of these labels."),
    words("--label-any", "labels_any", metavar="A,B", help="With any of these labels."),
    words("--exclude-label", "without_labels", metavar="A,B", help="With none of these labels."),
)
below = click.option(
    "--parent", "--project", "under", metavar="ID", help="Only what is below this issue or epic."
)
list_filters = stacked(
    statuses,
    filters,
    click.option("--parent", metavar="ID", help="Only its children."),
    click.option("--project", "under", metavar="ID", help="Only what is below it, to any depth."),
    click.option("--title", metavar="TEXT", help="Only titles that hold TEXT."),
    words("--id", "ids", metavar="A,B", help="Only these issues."),
    click.option("--priority-min", metavar="N", help="Only priority N or a higher number."),
    click.option("--priority-max", metavar="N", help="Only priority N or a lower number."),
    *(
        click.option(f"--{event}-{side}", metavar="DATE", help=f"Only if {event} {side} DATE.")
        for event in ("created", "updated", "closed")
        for side in ("after", "before")
    ),
)


def as_filter(options: dict[str, Any]) -> Filter:
    """The Filter that a command's filter options describe."""
    return Filter(**{name: value for name, value in options.items() if value != []})
