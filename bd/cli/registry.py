"""Every command, by the task that it serves. A command's module loads only when it is used."""

from __future__ import annotations

from importlib import import_module

import click

from bd.cli import beads_compat
from bd.cli.command import WHOLE_HELP, Command, Lenient, global_options

BROKEN_PIPE = 141

# Heading -> module in bd.cli.commands -> its commands.
SECTIONS = {
    "Find work": {
        "issues.find": "ready list search blocked stale",
        "issues.show": "show",
        "reports.stats": "count stats",
    },
    "Edit": {
        "issues.create": "create q duplicates",
        "issues.update": "update edit",
        "issues.lifecycle": "close reopen delete defer undefer",
        "issues.annotate": "comment comments note label",
    },
    "Own": {
        "claims.claims": "next claim renew release reclaim mark",
        "claims.questions": "escalate answer",
    },
    "Graph": {
        "graph.dependencies": "dep deps",
        "graph.order": "order critical-path bottlenecks epic graph",
    },
    "Deliver": {
        "gates.delivery": "dispatch take plan approve reject stage checkpoint land",
        "gates.review": "review",
        "forge": "forge",
        "code.commit_links": "changelog commits orphans verify",
    },
    "Share": {
        "sharing.sync": "sync",
        "reports.stats": "status",
        "sharing.conflicts": "conflicts resolve",
        "issues.history": "history undo",
        "issues.watch": "watch",
        "sharing.peers": "peer",
        "sharing.redact": "redact",
        "transfer": "import export",
    },
    "Agents": {
        "work.pool": "work",
        "work.logs": "logs",
        "claims.agents": "prime mcp",
        "issues.memory": "remember memories recall forget",
    },
    "Set up": {
        "setup.settings": "init config doctor version info where",
        "code.hooks": "hooks",
        "setup.tools": "setup completion quickstart",
        "reports.board": "serve",
    },
}
MODULES = {
    name: module
    for modules in SECTIONS.values()
    for module, names in modules.items()
    for name in names.split()
}
# What `bd --help` shows. `bd help --all` shows the rest too.
_FIRST = {
    "Find work": "ready list search show status",
    "Edit": "create update close reopen defer comment label dep epic",
    "Work": "next claim release escalate answer prime work logs review approve reject",
    "Share": "sync history undo changelog import export",
    "Set up": "init config setup serve",
}
_FIRST_OPTIONS = ("json", "directory")
# What other tools call a command.
_OTHER_WORDS = {
    "start": "claim",
    "accept": "review --accept",
    "add": "create",
    "log": "history",
    "ls": "list",
    "rm": "delete",
    "push": "sync",
    "pull": "sync",
}


def _beads_stand_in(words: list[str], *, is_known: bool) -> click.Command | None:
    """The hidden command that answers these words, if bd's own does not."""
    if is_known and not beads_compat.has_other_meaning(words):
        return None
    from bd.cli.commands import beads  # loads the whole Tracker

    return beads.find(words[0])


class Root(click.Group, Lenient):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = beads_compat.ALIASES.get(cmd_name, cmd_name)
        if name not in MODULES:
            return None
        members = vars(import_module(f"bd.cli.commands.{MODULES[name]}")).values()
        return next(
            (each for each in members if isinstance(each, Command) and each.name == name), None
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_whole_help = sorted(args) in (["--all", "--help"], ["--all", "-h"])
        return super().parse_args(ctx, ["help", "--all"] if is_whole_help else args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing:
            args = beads_compat.translate(args)
            is_known = args[0] in MODULES or args[0] in beads_compat.ALIASES
            if stand_in := _beads_stand_in(args, is_known=is_known):
                return args[0], stand_in, args[1:]
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            from difflib import get_close_matches

            meant = _OTHER_WORDS.get(args[0])
            guesses = meant or " or ".join(get_close_matches(args[0], MODULES, 2))
            suggestion = f" Did you mean {guesses}?" if guesses else ""
            ctx.fail(f"There is no command {args[0]!r}.{suggestion}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            return BROKEN_PIPE  # click would make it 1, which means a refusal

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        is_whole = ctx.meta.get(WHOLE_HELP)
        options = (it for it in self.get_params(ctx) if is_whole or it.name in _FIRST_OPTIONS)
        with formatter.section("Options, before or after any command"):
            formatter.write_dl([row for it in options if (row := it.get_help_record(ctx))])
        whole = {heading: " ".join(modules.values()) for heading, modules in SECTIONS.items()}
        for heading, names in (whole if is_whole else _FIRST).items():
            found = ((name, self.get_command(ctx, name)) for name in names.split())
            room = formatter.width - 17
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{name:13}", each.get_short_help_str(room)) for name, each in found if each]
                )
        more = "" if is_whole else "`bd help --all` lists every command. "
        formatter.write(f"\n{more}Try `bd COMMAND --help`.\n")


cli = Root(
    "bd",
    help="""Track issues in git, for people and fleets of agents.

    \b
    Example:
      bd init && bd create "Fix login" --priority 1
      bd next && bd close ID --reason "Fixed" && bd sync
    """,
    params=global_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
