"""Running the user's programs: the worker of a dispatch, and the command of a watch."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bd.errors import InvalidInput
from bd.model.text import one_line, quoted
from bd.work.programs import failure_of, handing_over, no_program

if TYPE_CHECKING:
    from bd.tracker.rows import Row


_STDERR = 2


def launch(
    program: Sequence[str],
    dispatched: Row,
    *,
    actor: str | None,
    folder: str | None,
    feed_prompt: bool,
    keep_stdout_clean: bool,
) -> str | None:
    """Run the program to its end. Returns how it failed, if it did."""
    name = one_line(program[0])
    try:
        with (
            handing_over(dispatched["id"], dispatched["ticket"], dispatched["prompt"]) as variables,
            open(variables["BD_PROMPT_FILE"], "rb") as prompt,
        ):
            status = subprocess.call(
                _located(program),
                cwd=folder,
                env={**variables, **({"BD_ACTOR": actor} if actor else {})},
                stdin=prompt if feed_prompt else None,
                stdout=_STDERR if keep_stdout_clean else None,
            )
    except OSError as error:
        return f"{name} could not start: {error.strerror}"
    except KeyboardInterrupt:
        return f"{name} was interrupted"
    return failure_of(name, status)


def words_of(command: str) -> list[str]:
    """A command that was typed as one argument, checked to name a program."""
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InvalidInput(f"Cannot read {quoted(command)}: {error}", "Mend its quotes.") from None
    if not words or shutil.which(words[0]) is None:
        raise no_program("".join(words[:1]))
    return words


def feed(program: Sequence[str], text: str, *, keep_stdout_clean: bool) -> str | None:
    """Run the program with `text` on its stdin. Returns how it failed, if it did."""
    name, stdout = one_line(program[0]), _STDERR if keep_stdout_clean else None
    try:
        done = subprocess.run(_located(program), input=text.encode(), stdout=stdout)
    except OSError as error:
        return f"{name} could not start: {error.strerror}"
    return failure_of(name, done.returncode)


def _located(program: Sequence[str]) -> list[str]:
    # Without a shell, Windows finds `agent.exe` but not `agent.cmd`.
    return [shutil.which(program[0]) or program[0], *program[1:]]
