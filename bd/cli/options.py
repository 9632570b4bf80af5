"""Options that several commands share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from bd import Filter
from bd.cli import streams
from bd.cli.command import BRIEF, remember
from bd.errors import locating
from bd.model import times
from bd.model.filters import FLAGS, value_of
from bd.model.values import MAX_FILE_BYTES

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


def not_empty(context: click.Context, parameter: click.Parameter, given: str | None) -> str | None:
    """For a filter that is no part of a Filter."""
    if given is not None and not (given.strip() or context.resilient_parsing):
        raise click.BadParameter("it is empty.")
    return given


def issue(name: str = "reference", metavar: str = "ID", **settings: Any) -> Decorator[Any]:
    """Where it takes several ids, `-` stands for those on stdin."""
    callback = _with_piped_ids if settings.get("nargs") == -1 else None
    return click.argument(name, metavar=metavar, callback=callback, **settings)


def _with_piped_ids(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...]:
    if "-" not in given or context.resilient_parsing:
        return given
    from bd.formats.decoding import decode, read_limited

    with locating("stdin"):
        data = read_limited(streams.take_stdin(), MAX_FILE_BYTES, "Pipe in fewer ids at a time.")
        piped = dict.fromkeys(decode(data).split())  # each id once
    if not (names := (*(word for word in given if word != "-"), *piped)):
        # Some commands take no ids to mean all.
        context.obj.confirm([], lambda: ["There are no ids on stdin, so nothing is done."])
        context.exit()
    return names


def _limit(context: click.Context, parameter: click.Parameter, given: int | None) -> int | None:
    """A pipe of ids that stopped at the default limit would change only some of the issues."""
    is_default = context.get_parameter_source("limit") is ParameterSource.DEFAULT
    return 0 if is_default and context.obj and context.obj.only_ids else given


def limit(default: int | None, shown: str | None = None, of: str = "issues") -> Decorator[Any]:
    return click.option(
        "-n",
        "--limit",
        cls=Number,
        type=click.IntRange(0),
        metavar="N",
        default=default,
        callback=_limit,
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
small_output = stacked(
    click.option("--brief", expose_value=False, **BRIEF),
    click.option(
        "--ids",
        "only_ids",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=remember,
        help="Print only the ids, with no limit, to pipe to a command such as `bd close -`.",
    ),
)
summary = click.option("--summary", is_flag=True, help="Add the totals by status.")
dry_run = click.option("--dry-run", is_flag=True, help="Check and report, but change nothing.")
lease = click.option("--lease", metavar="TIME", help="How long the claim lasts, as in 30m or 2h.")
branch = click.option("--branch", metavar="NAME", help="Record where the work is, as in bd/{id}.")
by = click.option(
    "--by", metavar="NAME", callback=not_empty, help="Only changes by this actor or worker."
)
force = click.option(
    "-f", "--force", is_flag=True, help="Override a claim or another check. This is recorded."
)
expected_revision = click.option(
    "--expected-revision", metavar="REV", help="Refuse if the issue has changed since REV."
)
blocking_edges = stacked(
    words("--blocked-by", metavar="A,B", help="Issues that it waits for."),
    words("--blocks", metavar="A,B", help="Issues that wait for it."),
)


def filter_option(field: str, *spellings: str, meaning: str = "") -> Decorator[Any]:
    """The option for this field of a Filter."""

    def decorate(function: F) -> F:
        own = vars(function).setdefault("__click_params__", [])  # where `click.option` puts it
        own.append(_filter_option(field, spellings, meaning))
        return function

    return decorate


@cache  # the commands share them, since making one for each takes milliseconds in all
def _filter_option(field: str, spellings: tuple[str, ...], meaning: str) -> click.Option:
    flag = FLAGS[field]
    takes: dict[str, Any] = {"metavar": flag.value, "multiple": True, "callback": _filter_value}
    return click.Option(
        [*(spellings or flag.spellings.split()), field],
        help=meaning or flag.meaning,
        **(takes if flag.value else {"is_flag": True}),
    )


def filter_options(*fields: str) -> Decorator[Any]:
    return stacked(*map(filter_option, fields))


def _filter_value(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> str | list[str]:
    return value_of(parameter.name or "", given) if given else []


statuses = filter_options("statuses")
filters = filter_options(
    *("priority", "types", "without_types", "assignee", "unassigned"),
    *("labels", "labels_any", "without_labels", "overdue", "due_after", "due_before"),
    *("metadata", "view"),
)
below = filter_option(
    "under", "--parent", "--project", meaning="Only what is below this issue or epic."
)
list_filters = stacked(
    statuses,
    filters,
    filter_options("parent", "under", "title", "ids", "priority_min", "priority_max"),
    filter_options("created_after", "created_before", "updated_after", "updated_before"),
    filter_options("closed_after", "closed_before", "created_by", "no_labels"),
)


def as_filter(options: dict[str, Any]) -> Filter:
    """The Filter that a command's filter options describe."""
    return Filter(**{name: value for name, value in options.items() if value != []})
