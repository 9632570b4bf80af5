"""Commands and groups that take the global options anywhere, and get the App first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from bd import __version__
from bd.cli.beads_compat.flags import respell

WHOLE_HELP = "bd.whole_help"  # in a context's `meta`: the help lists every command


def remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value and context.obj is not None:  # there is no App during completion
        setattr(context.obj, parameter.name or "", value)


def _trim_json(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value and not context.resilient_parsing:
        remember(context, parameter, value)
        context.obj.json = True


BRIEF: dict[str, Any] = {
    "is_flag": True,
    "callback": _trim_json,
    "help": "Print JSON without long text.",
}


def _show_version(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value and not context.resilient_parsing:
        click.echo(f"bd version {__version__}")
        context.exit()


def _show_help(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value and not context.resilient_parsing:
        click.echo(context.get_help())
        context.exit()


# click's own would search for a translation of its text on every run.
_HELP = click.Option(
    ["-h", "--help"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_help,
    help="Show this help.",
)


def global_options(*, hidden: bool) -> list[click.Parameter]:
    def option(*names: str, **settings: Any) -> click.Option:
        settings = {"hidden": hidden, "callback": remember, **settings}
        return click.Option(names, expose_value=False, **settings)

    return [
        option("--json", is_flag=True, hidden=False, help="Print JSON."),
        option(
            "--fields",
            metavar="A,B",
            callback=_trim_json,
            help="Print JSON with only these keys.",
        ),
        option("--brief", **BRIEF),
        option("--actor", metavar="NAME", help="Act as NAME [BD_ACTOR, or git's user.name]."),
        option("--worker", metavar="NAME", help="Tell apart agents that share a name [BD_WORKER]."),
        option("-C", "--directory", metavar="DIR", help="Use the repository at DIR."),
        option("--offline", is_flag=True, help="Keep off the network [BD_OFFLINE=1]."),
        option("--readonly", is_flag=True, help="Refuse every change."),
        option("-q", "--quiet", is_flag=True, help="Print no confirmation of a change."),
        option("-v", "--verbose", is_flag=True, help="Print revisions, and a crash's traceback."),
        option(
            "-V",
            "--version",
            is_flag=True,
            is_eager=True,
            callback=_show_version,
            help="Show the version.",
        ),
        option("--db", hidden=True),
    ]


_GLOBAL_OPTIONS = global_options(hidden=True)


def _may_name(option: click.Option, flag: str) -> bool:
    return any(name.lstrip("-") in flag for name in option.opts)  # -r may be within -fr


class Lenient(click.Command):
    """Reads beads' spellings too, and completes from the ledger."""

    def get_help_option(self, ctx: click.Context) -> click.Option | None:
        return _HELP if self.add_help_option else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            from bd.cli import completion

            completion.attach(ctx)
        else:
            args = respell(ctx, args)
            self._refuse_second_text(ctx, args)
        return super().parse_args(ctx, args)

    def _refuse_second_text(self, context: click.Context, arguments: list[str]) -> None:
        """Of an option that is given twice, click would keep the last text and drop the other."""
        texts = [it for it in self.params if it.metavar == "TEXT" and isinstance(it, click.Option)]
        # Parsing twice is slow, so do it only for an option whose name is in two of the flags.
        flags = [word for word in arguments if word.startswith("-")]
        texts = [it for it in texts if sum(_may_name(it, flag) for flag in flags) > 1]
        given = self.make_parser(context).parse_args(list(arguments))[2] if texts else []
        for option in texts:
            if given.count(option) > 1 and not option.multiple:
                raise click.UsageError(
                    f"{max(option.opts, key=len)} takes one text. "
                    "Join the texts, or run the command once for each.",
                    context,
                )


class Command(Lenient):
    """Its docstring is its help. What follows `Example:` there is printed as it is."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        own = {parameter.name for parameter in self.params}
        self.params += [option for option in _GLOBAL_OPTIONS if option.name not in own]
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
