"""Running the worker of a dispatch."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bd.model.text import one_line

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
        # An issue's text can outgrow the environment, and must never reach a command line.
        with tempfile.TemporaryDirectory(prefix="bd-", ignore_cleanup_errors=True) as scratch:
            path = os.path.join(scratch, "prompt.md")
            with open(path, "wb") as file:
                file.write(dispatched["prompt"].encode("utf-8", "replace"))
            variables = {
                "BD_ISSUE": dispatched["id"],
                "BD_TICKET": dispatched["ticket"],
                "BD_PROMPT_FILE": path,
                **({"BD_ACTOR": actor} if actor else {}),
            }
            with open(path, "rb") as prompt:
                status = subprocess.call(
                    program,
                    cwd=folder,
                    env={**os.environ, **variables},
                    stdin=prompt if feed_prompt else None,
                    stdout=_STDERR if keep_stdout_clean else None,
                )
    except OSError as error:
        return f"{name} could not start: {error.strerror}"
    except KeyboardInterrupt:
        return f"{name} was interrupted"
    if status < 0:
        return f"{name} was ended by signal {-status}"
    return f"{name} exited with status {status}" if status else None
