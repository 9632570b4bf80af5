"""The options of `bd work`. A pool runs only these commands, and never one from the ledger."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from bd.errors import InvalidInput
from bd.model import times
from bd.model.filters import EVERYTHING, Filter, many
from bd.model.issue import NEEDS_HUMAN
from bd.model.text import one_line, quoted
from bd.work.programs import no_program

DEFAULT_LEASE = "10m"
DEFAULT_TIMEOUT = "4h"
_SHORTEST_LEASE = 2 * times.SECOND


class Mode(StrEnum):
    """Where jobs run, and how their work is delivered."""

    REVIEW = "review"
    MERGE = "merge"
    IN_PLACE = "in place"


class Options(NamedTuple):
    command: Sequence[str]
    folder: str  # where `bd work` was started
    where: Filter = EVERYTHING
    jobs: int = 1
    mode: Mode = Mode.REVIEW
    setup: str | None = None  # `setup` and `check` are command lines for sh
    check: str | None = None
    timeout: float | None = None  # seconds, for each command
    lease: str = DEFAULT_LEASE
    max_issues: int | None = None
    watch: bool = False
    is_stored: bool = False  # whether any option comes from git's config

    @property
    def program(self) -> str:
        """The program's name. The ledger gets only this, because arguments may hold secrets."""
        return one_line(os.path.basename(self.command[0]))

    @property
    def close_reason(self) -> str:
        return f"Done by {self.program}{', and checked' if self.check else ''}"

    def checked(self) -> Options:
        """Refuse bad options before anything is claimed. The result has the program's full path."""
        if times.parse_duration(self.lease) < _SHORTEST_LEASE:
            raise InvalidInput(
                f"A lease of {self.lease} leaves no time to renew it", "Use 2s or more, such as 5m."
            )
        if NEEDS_HUMAN in many(self.where.labels):
            raise InvalidInput(
                f"Issues labelled {NEEDS_HUMAN} wait for a person", "Answer them with `bd answer`."
            )
        name, *arguments = self.command
        found = shutil.which(os.path.join(self.folder, name) if os.sep in name else name)
        if found is None:
            raise no_program(name)
        for flag, line in (("--setup", self.setup), ("--check", self.check)):
            if line is not None:
                _check_line(flag, line)
        # Only the first line to run is looked up, since the setup may install the check's program.
        if (line := self.setup or self.check) and (missing := missing_program(line)):
            raise InvalidInput(
                f"There is no program {quoted(missing)}", f"Mend {quoted(line)}.", code="no_program"
            )
        return self._replace(command=[os.path.abspath(found), *arguments])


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
