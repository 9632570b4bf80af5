"""Running one command for a job: its environment, its log, its limits, and its end."""

from __future__ import annotations

import math
import os
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from bd.model import times
from bd.model.text import one_line
from bd.tracker.pools.logs import Log, whole_words
from bd.work import processes
from bd.work.programs import failure_of, handing_over, start

Clock = Callable[[], float]  # in seconds, and never going back

_LOOK_SECONDS = 0.5
_MOST_OUTPUT_BYTES = 1 << 30
_LAST_WORDS_BYTES = 600


class Errand(NamedTuple):
    """What all the commands of one job share: its issue, environment, log and way to stop."""

    issue_id: str
    variables: Mapping[str, str]
    mark: str  # the value of BD_JOB, by which `processes` finds all that the commands start
    log: Log
    check_stop: Callable[[], None]  # called often; it raises to stop the command
    grace: float  # seconds from SIGTERM to SIGKILL
    prompt: str = ""
    timeout: float = math.inf  # in seconds, if it is less than the pool's


class Listener(Protocol):
    """Gets a command's output in place of the log."""

    def hear(self, data: bytes, *, is_stdout: bool) -> None: ...

    def why_stop(self) -> str | None: ...

    def expect_interrupt(self) -> bool:
        """Whether the command should get SIGINT when its time is up, so as to sum up its run."""


class Exit(NamedTuple):
    failure: str | None  # in bd's own words, with none of the output
    status: int | None  # None if bd ended the command
    last_words: str  # the end of its stdout


class Runner:
    def __init__(self, guard: processes.ProcessGuard, timeout: float | None, clock: Clock) -> None:
        self.guard = guard
        self.is_secret: Callable[[str, str], bool] = lambda name, _: name.startswith("BD_FORGE_")
        self._timeout = timeout or math.inf
        self._clock = clock

    def run(
        self,
        name: str,
        command: Sequence[str],
        folder: str,
        errand: Errand,
        *,
        gets_prompt: bool = False,
        listener: Listener | None = None,
    ) -> Exit:
        """Run the command to its end. None of the processes that it started is left afterwards."""
        errand.check_stop()
        if not gets_prompt:  # the caller names an agent, whose whole command line is long
            errand.log.say(one_line(shlex.join(command)))
        with handing_over(errand.issue_id, "", errand.prompt) as environment:
            for secret in [it for it in environment if self.is_secret(it, environment[it])]:
                del environment[secret]
            environment |= {**errand.variables, processes.MARK: errand.mark, "PWD": folder}
            source = environment["BD_PROMPT_FILE"] if gets_prompt else os.devnull
            with _started(command, folder, environment, source) as process:
                self.guard.note(process.pid, is_running=True)
                with _Output(process, errand.log, listener) as output:
                    try:
                        excess = self._wait(process, output, errand)
                    finally:
                        if process.returncode is None or self.guard.finds(process.pid, errand.mark):
                            processes.stop([process.pid], errand.mark, errand.grace)
                        self.guard.note(process.pid, is_running=False)
        words = whole_words(output.last_words, _LAST_WORDS_BYTES)
        if excess:
            return Exit(f"{name} {excess}", None, words)
        return Exit(failure_of(name, process.returncode), process.returncode, words)

    def _wait(
        self, process: subprocess.Popen[bytes], output: _Output, errand: Errand
    ) -> str | None:
        """Wait for the command to end. If it exceeds a limit first, returns that in words."""
        timeout = min(self._timeout, errand.timeout)
        deadline = self._clock() + timeout
        while process.poll() is None:
            errand.check_stop()
            if self._clock() >= deadline:
                if output.listener and output.listener.expect_interrupt():
                    _interrupt(process, output, errand)
                return f"timed out after {times.spoken(round(timeout * times.SECOND))}"
            if output.listener and (reason := output.listener.why_stop()):
                return reason
            if output.size > _MOST_OUTPUT_BYTES:
                return f"printed more than {_MOST_OUTPUT_BYTES >> 30} GiB"
            _look(process, output)
        return None


def _look(process: subprocess.Popen[bytes], output: _Output) -> None:
    """Wait a moment for output, or for the command's end."""
    if output.is_open:
        output.copy(_LOOK_SECONDS)
    else:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_LOOK_SECONDS)


def _interrupt(process: subprocess.Popen[bytes], output: _Output, errand: Errand) -> None:
    process.send_signal(signal.SIGINT)
    deadline = time.monotonic() + errand.grace
    while process.poll() is None and time.monotonic() < deadline:
        errand.check_stop()
        _look(process, output)


class _Output:
    """Copies a command's stdout and stderr to a log."""

    def __init__(
        self, process: subprocess.Popen[bytes], log: Log, listener: Listener | None
    ) -> None:
        self.listener = listener
        self.size = 0
        self.last_words = b""
        self._stdout = process.stdout
        self._log = log
        self._pipes = selectors.PollSelector()
        for pipe in filter(None, (process.stdout, process.stderr)):
            self._pipes.register(pipe, selectors.EVENT_READ)

    def __enter__(self) -> _Output:
        return self

    def __exit__(self, *_: object) -> None:
        # Empty the pipes. The reads are limited, since a process that survived may keep writing.
        for _read in range(32):
            self.copy(0)

    @property
    def is_open(self) -> bool:
        return bool(self._pipes.get_map())

    def copy(self, seconds: float) -> None:
        for pipe, _ in self._pipes.select(seconds) if self.is_open else ():
            if not (data := os.read(pipe.fd, 1 << 16)):
                self._pipes.unregister(pipe.fileobj)
            self.size += len(data)
            is_stdout = pipe.fileobj is self._stdout
            if self.listener:
                self.listener.hear(data, is_stdout=is_stdout)
            elif data:
                self._log.write(data)
            if is_stdout:
                self.last_words = (self.last_words + data)[-_LAST_WORDS_BYTES - 1 :]


def _started(
    command: Sequence[str], folder: str, environment: Mapping[str, str], source: str
) -> subprocess.Popen[bytes]:
    blocked = signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the command must get all signals
    try:
        with open(source, "rb") as stdin:
            pipe = subprocess.PIPE
            return start(command, folder, environment, stdin, pipe, pipe, is_detached=True)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
