"""The options of `bd work`. A pool runs only these commands, and never one from the ledger."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from difflib import get_close_matches
from enum import StrEnum
from importlib.util import find_spec
from typing import NamedTuple

from bd.errors import InvalidInput
from bd.model import runs, times, views
from bd.model.filters import EVERYTHING, Filter, many
from bd.model.issue import NEEDS_HUMAN
from bd.model.text import listed, one_line, quoted
from bd.work.agents import KNOWN
from bd.work.agents.program import Program, commands_in
from bd.work.programs import no_program

DEFAULT_LEASE = "10m"
DEFAULT_TIMEOUT = "4h"
_SHORTEST_LEASE = 2 * times.SECOND


class Mode(StrEnum):
    """Where jobs run, and how their work is delivered."""

    REVIEW = "review"
    MERGE = "merge"
    IN_PLACE = "in place"


@dataclass(frozen=True, eq=False)
class Agent:
    command: Sequence[str]  # the program, and the user's arguments
    program: Program | None = None  # if bd knows it
    model: str | None = None
    jobs: int | None = None  # its own limit, within the pool's
    where: Filter = EVERYTHING

    @property
    def name(self) -> str:
        """The ledger gets only this, because arguments may hold secrets."""
        return one_line(f"{os.path.basename(self.command[0])} {self.model or ''}")

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.program and self.program.is_sandboxed)

    @property
    def line(self) -> str:
        return shlex.join(self.command)

    def find(self, folder: str) -> str:
        """The full path of its program. Raises InvalidInput if it cannot be run."""
        name = self.command[0]
        found = shutil.which(os.path.join(folder, name) if os.sep in name else name)
        if found is None:
            guesses = get_close_matches(name, KNOWN, 1)
            hint = f"Did you mean --agent {guesses[0]}?" if guesses else None
            raise no_program(name, "Install it, or put it on the PATH." if self.program else hint)
        if self.is_sandboxed and not find_spec("mcp"):
            raise InvalidInput(
                f"{self.name} reaches bd through MCP, which needs the package mcp",
                "Install it with `pip install 'bd-ledger[mcp]'`.",
                code="missing_extra",
            )
        return os.path.abspath(found)


NO_AGENT = Agent(["bd"])  # of a job that only merges


def read_agent(text: str, added: Sequence[str] = ()) -> Agent:
    """The agent that `NAME [--model M] [--jobs N] [FILTERS] [-- ARGUMENTS]` describes."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-m", "--model")
    parser.add_argument("-j", "--jobs", type=int)
    parser.add_argument("--view")
    hint = (
        f"Write one of {', '.join(KNOWN)} or another program, then any of --model, --jobs and the "
        "filters of `bd ready`, and then the program's own arguments after `--`."
    )
    try:
        words = shlex.split(text)
        cut = words.index("--") if "--" in words else len(words)
        own, filters = parser.parse_known_args(words[1:cut])
        where = views.read(shlex.join(filters)) if filters else EVERYTHING
        if not cut or (own.jobs is not None and own.jobs < 1):
            raise ValueError("--jobs must be 1 or more" if cut else "it names no program")
    except (ValueError, argparse.ArgumentError, InvalidInput) as error:
        why = str(getattr(error, "message", error)).replace(" that a view can hold", "")
        raise InvalidInput(f"Cannot read the agent {quoted(text)}: {why}", hint) from None
    model = ["--model", own.model] if own.model else []
    command = [words[0], *model, *words[cut + 1 :], *added]
    program = KNOWN.get(os.path.basename(words[0]))
    return Agent(command, program, own.model, own.jobs, where._replace(view=own.view))


def read_timeout(text: str) -> float | None:
    """In seconds, or None for no limit."""
    return None if text == "never" else times.parse_seconds(text)


def read_until(text: str, now: int) -> int:
    """The next time that the clock shows `07:00`, or a length of time, or a date."""
    if found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text.strip()):
        today, clock = times.to_local(now).date(), time(int(found[1]), int(found[2]))
        moments = (datetime.combine(today + timedelta(days), clock) for days in (0, 1))
        return next(it for at in moments if (it := round(at.timestamp()) * times.SECOND) > now)
    hint = "Give a time of day such as 07:00, or a length of time such as 8h."
    try:
        is_length = re.fullmatch(r"(\d+[smh])+", text.strip())
        instant = now + times.parse_duration(text) if is_length else times.parse_when(text, now)
    except InvalidInput:
        raise InvalidInput(f"--until cannot read {quoted(text)}", hint) from None
    if instant <= now:
        raise InvalidInput(f"--until {quoted(text)} has passed", hint)
    return instant


class Options(NamedTuple):
    agents: Sequence[Agent]
    folder: str  # where `bd work` was started
    where: Filter = EVERYTHING
    jobs: int = 1
    mode: Mode = Mode.REVIEW
    push: bool = False
    pr: bool = False
    merge_pull_requests: bool = False
    merge_accepted: bool = False
    into: str | None = None  # a side branch to merge into
    fallback: Agent | None = None  # for an issue's last attempt, and during an outage
    allow: Sequence[str] = ()  # more commands that known agents may run
    setup: str | None = None  # `setup` and `check` are command lines for sh
    check: str | None = None
    timeout: float | None = None  # seconds, for each command
    lease: str = DEFAULT_LEASE
    max_issues: int | None = None
    max_cost: float | None = None  # in US dollars
    until: int | None = None
    share_output: bool = False
    watch: bool = False
    is_stored: bool = False  # whether any option comes from git's config

    @property
    def merges(self) -> bool:
        """Whether the pool has a merge queue, and so merges accepted changes."""
        return self.merge_accepted or self.mode is Mode.MERGE

    @property
    def may_push_code(self) -> bool:
        return self.push or self.mode is Mode.MERGE

    @property
    def all_agents(self) -> list[Agent]:
        return [*self.agents, *filter(None, [self.fallback])]

    @property
    def known_agents(self) -> list[Agent]:
        """Those whose program bd knows, one for each command line."""
        return list({it.line: it for it in self.all_agents if it.program}.values())

    @property
    def unpriced(self) -> list[str]:
        """The names of the agents that report no cost."""
        silent = (it for it in self.all_agents if not (it.program and it.program.reports_cost))
        return [agent.name for agent in silent]

    @property
    def close_reason(self) -> str:
        who = self.agents[0].name if len(self.all_agents) == 1 else "an agent"
        return f"Done by {who}{', and checked' if self.check else ''}"

    def limit_reached(self, made: Sequence[runs.Run], now: int) -> str | None:
        """In words, the limit on time or cost that the pool has reached."""
        if self.until and now >= self.until:
            return f"It is past {times.to_local(self.until):%H:%M}, the time of --until."
        if self.max_cost and (cost := runs.spent_on(made)["cost_usd"]) >= self.max_cost:
            return f"The agents have cost {runs.dollars(cost)}, which reaches --max-cost."
        return None

    def refuse_faults(self) -> None:
        """Refuse bad options before anything is claimed."""
        if times.parse_duration(self.lease) < _SHORTEST_LEASE:
            raise InvalidInput(
                f"A lease of {self.lease} leaves no time to renew it", "Use 2s or more, such as 5m."
            )
        if any(
            NEEDS_HUMAN in many(it.labels) for it in [self.where, *(it.where for it in self.agents)]
        ):
            raise InvalidInput(
                f"Issues labelled {NEEDS_HUMAN} wait for a person", "Answer them with `bd answer`."
            )
        self._refuse_mixed_modes()
        for agent in self.all_agents:
            agent.find(self.folder)
        self._refuse_bad_commands()

    def _refuse_mixed_modes(self) -> None:
        if self.pr and (self.mode is Mode.IN_PLACE or self.merge_accepted or self.into):
            hint = "Leave out --in-place, --merge-accepted and --into, or add --no-pr."
            raise InvalidInput("With --pr, every change goes through a pull request", hint)
        if self.mode is Mode.IN_PLACE and (self.push or self.merge_accepted):
            raise InvalidInput("--in-place makes no change to push or merge", "Leave one out.")
        if self.into is not None and not self.merges:
            raise InvalidInput("--into names the branch to merge into", "Add --merge.")
        if self.fallback and self.fallback.where != EVERYTHING:
            raise InvalidInput(
                "The fallback takes the other agents' issues, so it has no filter of its own",
                "Move the filter to --agent.",
            )
        if self.max_cost is not None and not self.max_cost > 0:  # as for nan
            raise InvalidInput("--max-cost is no amount", "Give US dollars, as in 20 or 2.50.")
        if self.max_cost and self.agents and len(self.unpriced) == len(self.all_agents):
            raise InvalidInput(
                f"--max-cost would never end the run: {listed(self.unpriced)} reports no cost",
                "Use --max-issues or --until.",
            )

    def _refuse_bad_commands(self) -> None:
        for flag, line in (("--setup", self.setup), ("--check", self.check)):
            if line is not None:
                _check_line(flag, line)
        for command in self.allow:
            if commands_in(command) != [command]:
                hint = 'Give the first words of one command, as in --allow "npm install".'
                raise InvalidInput(f"--allow cannot take {quoted(command)}", hint)
        # Only the first line to run is looked up, since the setup may install the check's program.
        if (line := self.setup or self.check) and (missing := missing_program(line)):
            raise InvalidInput(
                f"There is no program {quoted(missing)}", f"Mend {quoted(line)}.", code="no_program"
            )


def _check_line(flag: str, line: str) -> None:
    """Refuse a line that sh cannot run."""
    if not line.strip():  # mostly a variable that was not set
        raise InvalidInput(f"{flag} is empty", "Give it a command, or leave it out.")
    if subprocess.run(["sh", "-n", "-c", line], capture_output=True).returncode:
        raise InvalidInput(f"sh cannot read {quoted(line)}", "Mend its quotes and brackets.")


def missing_program(line: str) -> str | None:
    """The line's first word, if sh cannot find it. A path passes: a worktree may have it."""
    if name := re.match(r"\s*(\w[\w.-]*)(\s|$)", line):
        lookup = ["sh", "-c", 'command -v "$0"', name[1]]
        if subprocess.run(lookup, capture_output=True).returncode:
            return name[1]
    return None
