"""Connecting agents, clients and shells, and a first tour."""

from __future__ import annotations

import os

import click

from bd.cli.app import App
from bd.cli.command import command
from bd.model.text import one_line
from bd.tracker.setup.setup import SETUP_TARGETS

QUICKSTART = """\
bd keeps issues on a branch of this git repository, and knows which of them can start now.

Start
  bd init                               Start a ledger. Other clones need no set-up
  bd import FILE                        Bring in issues from beads, GitHub or CSV

File work
  bd create "Design the schema" -p 1    Priority runs from 0 (most urgent) to 4
  bd create "Write the API" --blocked-by ID
  bd ready                              What can start now, the most useful first
  bd blocked                            What waits, and for what

Work
  bd next                               Claim the best ready issue. Nobody else gets it
  bd show ID
  bd comment ID "What you found"
  bd close ID --reason "What was done"  It also says what became ready

Share
  bd sync                               Exchange changes with the remote
  bd status                             What is unpushed, in conflict or yours

Agents
  bd setup agents                       Tell them about bd in AGENTS.md
  bd setup claude                       The same for Claude Code; or codex, cursor, gemini
  bd prime                              What they should read first

Every command takes --json and --help."""
_FISH_RESET = """\
# fish comes with completions for another program named bd. Load them now, to drop them.
complete --do-complete 'bd -' >/dev/null
complete --erase --command bd

"""


@command()
@click.argument("target", type=click.Choice(SETUP_TARGETS, case_sensitive=False))
@click.option("--remove", is_flag=True, help="Take out what bd added.")
def setup(app: App, target: str, remove: bool) -> None:
    """Point an agent or a beads client at bd

    The target `agents` adds a short block to AGENTS.md. `codex` and `gemini` add that block to the
    file that Codex or Gemini CLI reads here. `cursor` adds a rule, and `claude` adds a hook that
    runs `bd prime`. `beads` makes the files that beads-mcp and beads-ui look for.

    Example:
      bd setup claude
    """
    result = app.tracker.setup(target, remove=remove)
    names = ", ".join(one_line(os.path.relpath(path)) for path in result["paths"])
    if result["changed"]:
        line = f"Took bd out of {names}" if remove else f"Set up {target} in {names}"
    else:
        line = "There is nothing of bd's to remove." if remove else "It is set up already."
    app.confirm(result, lambda: [line])


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(app: App, shell: str) -> None:
    """Print a script that completes commands, ids and labels

    Load it from ~/.bashrc, from ~/.zshrc after compinit, or from config.fish.

    Example:
      eval "$(bd completion bash)"
      eval "$(bd completion zsh)"
      bd completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "bd", "_BD_COMPLETE").source()
    if shell == "fish":
        # click's script would cut a list of labels, or a title, at its first comma.
        script = _FISH_RESET + script.replace('string split ","', 'string split --max 1 ","')
    app.emit({"shell": shell, "script": script}, lambda: [script])


@command()
def quickstart(app: App) -> None:
    """Show the few commands that most work needs

    Example:
      bd quickstart
    """
    app.emit({"text": QUICKSTART}, lambda: [QUICKSTART])
