"""What a program that works on an issue is given, and how it ended. `dispatch` shares these."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO

from bd.errors import BdError, InvalidInput
from bd.git.process import child_environment
from bd.model.text import one_line, quoted


class CannotStart(BdError):
    code = "launch_failed"


def start(
    command: Sequence[str],
    folder: str | None,
    environment: Mapping[str, str] | None,
    stdin: IO[bytes] | int | None,
    stdout: IO[bytes] | int | None,
    stderr: IO[bytes] | int | None = None,
    *,
    is_detached: bool = False,
) -> subprocess.Popen[bytes]:
    """Start a user's program. One that `is_detached` has its own process group and no terminal."""
    # Without a shell, Windows finds `agent.exe` but not `agent.cmd`.
    program = (shutil.which(command[0]) if os.name == "nt" else None) or command[0]
    try:
        return subprocess.Popen(
            [program, *command[1:]],
            cwd=folder,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=is_detached,
        )
    except OSError as error:
        raise CannotStart(
            f"{one_line(os.path.basename(command[0]))} could not start: {error.strerror}",
            "Check that it runs by hand. A script needs a first line such as #!/bin/sh.",
        ) from None


@contextmanager
def handing_over(issue_id: str, ticket: str, prompt: str) -> Iterator[dict[str, str]]:
    """The program's environment. The prompt's file lasts as long as the block."""
    # An issue's text can outgrow the environment, and must never reach a command line.
    with tempfile.TemporaryDirectory(prefix="bd-", ignore_cleanup_errors=True) as scratch:
        path = os.path.join(scratch, "prompt.md")
        with open(path, "wb") as file:
            file.write(prompt.encode("utf-8", "replace"))
        own = {"BD_ISSUE": issue_id, "BD_TICKET": ticket, "BD_PROMPT_FILE": path}
        yield child_environment(os.environ) | own


def failure_of(name: str, status: int) -> str | None:
    if status < 0:
        return f"{name} was ended by signal {-status}"
    return f"{name} exited with status {status}" if status else None


def no_program(name: str, hint: str | None = None) -> InvalidInput:
    return InvalidInput(
        f"There is no program {quoted(name)} that can be run",
        hint or "Check its name and permissions. For a pipeline, use sh -c 'COMMANDS'.",
        code="no_program",
    )
