"""What bd must know of an agent program, and what it allows one to do."""

from __future__ import annotations

import math
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from bd.model.loose import Fields
from bd.work.agents.steps import AgentStep, Trouble

# With -P, Python imports nothing from the folder that the agent works in.
BD = (sys.executable, "-P", "-m", "bd")

_READING = ("git status", "git diff", "git log", "git show", "ls")
_COMMITTING = tuple(
    f"git {verb}" for verb in ("add", "rm", "mv", "restore", "clean", "commit", "rebase", "merge")
)
# Approving, answering and changing settings are left to people.
_TALKING = tuple(
    f"bd {verb}"
    for verb in (
        *("prime", "show", "list", "search", "comments", "memories", "recall"),
        *("create", "comment", "dep add", "plan", "checkpoint", "land"),
        *("escalate", "release", "close"),
    )
)
_JOINTS = ("&&", "||", ";", "|")


class Permissions(NamedTuple):
    may_edit: bool
    commands: Sequence[str]  # each may be run with any further arguments
    folder: Path  # for a file that tells the program these


class Launch(NamedTuple):
    arguments: list[str]  # the user's own follow these
    variables: Mapping[str, str] = {}


class Program(NamedTuple):
    launch: Callable[[Permissions, Sequence[str]], Launch]  # it is shown the user's arguments
    read: Callable[[Fields], Iterable[AgentStep]]  # one event from stdout
    read_stderr: Callable[[str], Iterable[AgentStep]] = lambda line: ()
    exits: Mapping[int, Trouble] = {}  # by exit status
    reports_cost: bool = False
    reports_on_interrupt: bool = False  # it gives its cost after SIGINT, but not after SIGTERM
    is_sandboxed: bool = False  # it may run any command, but cannot write to git
    # If it retries for ever: the seconds without a reply after which bd ends it, as an outage.
    patience: float = math.inf


def usual_commands(*, may_edit: bool) -> list[str]:
    return [*_READING, *(_COMMITTING if may_edit else ()), *_TALKING]


def commands_in(line: str) -> list[str] | None:
    """The commands that a line of sh joins. None if it has more than words and joints.

    The programs cannot tell what a variable or a subshell stands for, so they refuse such a line.
    """
    if re.search(r"[$`()<>*?{}\[\]\\#\n]|(?<!&)&(?!&)", line.strip()):
        return None
    lexer = shlex.shlex(line, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        parts = groupby(lexer, _JOINTS.__contains__)
        commands = [" ".join(words) for is_joint, words in parts if not is_joint]
    except ValueError:  # a quote that it cannot pair
        return None
    is_plain = all(it in line and not re.match(r"\w+=", it) for it in commands)
    return commands if is_plain else None
