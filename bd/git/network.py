"""What every transfer shares: its failures, its deadline, and never waiting on a prompt."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from bd.git.process import Completed
from bd.git.repository import Repository

# A transfer that keeps moving may take this many times the limit on silence.
_PATIENCE = 20


class Unreachable(Exception):
    """The transfer failed, and the remote is as it was. The message is the cause, in its words."""


class Silent(Unreachable):
    """The deadline passed."""

    def __init__(self, message: str, said: bytes = b"") -> None:
        super().__init__(message)
        self.said = said  # what the child had written to stderr by then


class Unconfirmed(Exception):
    """A push was sent and no verdict came back, so it may have landed."""


class Declined(Exception):
    """The remote answered that it did not move the branch."""


class Stale(Declined):
    """The remote branch is not where the push expected it."""


class Limits(NamedTuple):
    silence: float  # seconds without a sign of life
    may_prompt: bool

    def environment(self) -> dict[str, str]:
        return {} if self.may_prompt else {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}

    @property
    def own_session(self) -> bool:
        """A child in its own session has no terminal to prompt on, and can be killed whole."""
        return not self.may_prompt


class Watchdog:
    """Kills a child process that stays silent for too long, and gathers its stderr."""

    def __init__(self, process: subprocess.Popen[bytes], limits: Limits) -> None:
        self._process = process
        self._limits = limits
        self._started = self._heard = time.monotonic()
        self._done = threading.Event()
        self._readers: list[threading.Thread] = []
        self.expired = False
        self.stderr = self.collect(process.stderr)
        threading.Thread(target=self._watch, daemon=True).start()

    def heard(self) -> None:
        self._heard = time.monotonic()

    def collect(self, stream: IO[bytes] | None) -> bytearray:
        """A buffer that fills with the stream's bytes as they come."""
        assert stream is not None
        buffer = bytearray()
        reader = threading.Thread(target=self._drain, args=(stream, buffer.extend), daemon=True)
        reader.start()
        self._readers.append(reader)
        return buffer

    def wait(self) -> None:
        """Wait for the child to end or be killed."""
        try:
            self._process.wait()
        except BaseException:
            self._kill()
            raise
        finally:
            self._done.set()
        for reader in self._readers:
            # A shared ssh connection or a detached gc may keep the pipe open for good.
            reader.join(0.5)

    def timeout(self) -> Silent:
        cause = f"no answer within {self._limits.silence:g} seconds (git config bd.timeout)"
        return Silent(cause, bytes(self.stderr))

    def _drain(self, stream: IO[bytes], keep: Callable[[bytes], None]) -> None:
        with stream, suppress(OSError):
            while chunk := os.read(stream.fileno(), 65536):
                keep(chunk)
                self.heard()

    def _watch(self) -> None:
        silence = self._limits.silence
        while True:
            deadline = min(self._heard + silence, self._started + _PATIENCE * silence)
            if time.monotonic() >= deadline:
                self.expired = True
                return self._kill()
            if self._done.wait(deadline - time.monotonic()):
                return None

    def _kill(self) -> None:
        with suppress(OSError):
            if self._limits.own_session and sys.platform != "win32":
                os.killpg(self._process.pid, signal.SIGKILL)
            else:
                self._process.kill()


def run_watched(
    repository: Repository, limits: Limits, arguments: Sequence[str], stdin: bytes | None
) -> Completed:
    """Run a git command that may use the network. Raises Silent."""
    process = repository.start(
        *arguments,
        environment=limits.environment(),
        stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
        start_new_session=limits.own_session,
    )
    watchdog = Watchdog(process, limits)
    stdout = watchdog.collect(process.stdout)
    if stdin is not None and process.stdin:
        with suppress(OSError), process.stdin:
            process.stdin.write(stdin)
    watchdog.wait()
    if watchdog.expired:
        raise watchdog.timeout()
    return Completed(process.returncode, bytes(stdout), bytes(watchdog.stderr))
