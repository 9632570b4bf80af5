"""Commands and groups that take the global options anywhere, and get the App first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from bd.cli.app import current_app


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value and context.find_root().obj is not None:  # there is no App during completion
        setattr(current_app(context), parameter.name or "", value)


def global_options(*, hidden: bool) -> list[click.Parameter]:
    def option(*names: str, **settings: Any) -> click.Option:
        settings = {"hidden": hidden, **settings}
        return click.Option(names, expose_value=False, callback=_remember, **settings)

    return [
        option("--json", is_flag=True, hidden=False, help="Print JSON."),
        option("--fields", metavar="A,B", help="Keep only these keys of JSON rows."),
        option("--actor", metavar="NAME", help="Act as NAME [BD_ACTOR, or git's user.name]."),
        option("--worker", metavar="NAME", help="Tell apart agents that share a name [BD_WORKER]."),
        option("-C", "--directory", metavar="DIR", help="Use the repository at DIR."),
        option("--offline", is_flag=True, help="Keep off the network [BD_OFFLINE=1]."),
        option("--readonly", is_flag=True, help="Refuse every change."),
        option("-q", "--quiet", is_flag=True, help="Do not confirm changes."),
        option("-v", "--verbose", is_flag=True, help="Print revisions, and tracebacks of faults."),
    ]


_GLOBAL_OPTIONS = global_options(hidden=True)


class Command(click.Command):
    """Its docstring is its help. What follows `Example:` there is printed as it is."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += _GLOBAL_OPTIONS
        self.help = (self.help or "").replace("Example:", "\b\n    Example:")


class Group(click.Group, Command):
    command_class = Command

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.aliases: dict[str, str] = {}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, self.aliases.get(cmd_name, cmd_name))


def command(
    name: str | None = None, *, group: Group | None = None, **settings: Any
) -> Callable[[Callable[..., Any]], Command]:
    """Make a command, on its own or in a group, of a function that takes the App first."""

    def decorate(function: Callable[..., Any]) -> Command:
        made = click.command(name, cls=Command, **settings)(click.pass_obj(function))
        if group is not None:
            group.add_command(made)
        return made

    return decorate
