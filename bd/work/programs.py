"""What a program that works on an issue is given, and how it ended. `dispatch` shares these."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from bd.errors import InvalidInput
from bd.model.text import quoted


@contextmanager
def handing_over(issue_id: str, ticket: str, prompt: str) -> Iterator[dict[str, str]]:
    """The program's environment. The prompt's file lasts as long as the block."""
    # An issue's text can outgrow the environment, and must never reach a command line.
    with tempfile.TemporaryDirectory(prefix="bd-", ignore_cleanup_errors=True) as scratch:
        path = os.path.join(scratch, "prompt.md")
        with open(path, "wb") as file:
            file.write(prompt.encode("utf-8", "replace"))
        yield {**os.environ, "BD_ISSUE": issue_id, "BD_TICKET": ticket, "BD_PROMPT_FILE": path}


def failure_of(name: str, status: int) -> str | None:
    if status < 0:
        return f"{name} was ended by signal {-status}"
    return f"{name} exited with status {status}" if status else None


def no_program(name: str) -> InvalidInput:
    return InvalidInput(
        f"There is no program {quoted(name)} that can be run",
        "Check its name and permissions. For a pipeline, use sh -c 'COMMANDS'.",
    )
