"""Running the user's programs: the worker of a dispatch, and the command of a watch."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence

from bd.errors import InvalidInput
from bd.model.text import one_line, quoted
from bd.tracker.rows import Row
from bd.work.programs import CannotStart, failure_of, handing_over, no_program, start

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
    with (
        handing_over(dispatched["id"], dispatched["ticket"], dispatched["prompt"]) as variables,
        open(variables["BD_PROMPT_FILE"], "rb") as prompt,
    ):
        variables |= {"BD_ACTOR": actor} if actor else {}
        stdin, stdout = prompt if feed_prompt else None, _STDERR if keep_stdout_clean else None
        try:
            with start(program, folder, variables, stdin, stdout) as process:
                return failure_of(one_line(program[0]), process.wait())
        except CannotStart as error:
            return error.message
        except KeyboardInterrupt:
            return f"{one_line(program[0])} was interrupted"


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
    try:
        process = start(
            program, None, None, subprocess.PIPE, _STDERR if keep_stdout_clean else None
        )
    except CannotStart as error:
        return error.message
    process.communicate(text.encode())
    return failure_of(one_line(program[0]), process.returncode)
