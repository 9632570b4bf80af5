"""What every transfer shares: its failures, its deadline, and never waiting on a prompt."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from bd.git.process import Completed
from bd.git.repository import Repository

# A transfer that keeps moving may take this many times the limit on silence.
_PATIENCE = 20


class Unreachable(Exception):
    """The transfer failed, and the remote is as it was. The message quotes the cause."""

    retry_after = 0.0  # seconds, if the server named them


class NeedsGit(Exception):
    """Nothing was sent, and the git binary may manage what dulwich could not."""


class Silent(Unreachable):
    """The deadline passed."""

    def __init__(self, message: str, said: bytes = b"") -> None:
        super().__init__(message)
        self.said = said  # what the child had written to stderr by then


class Unconfirmed(Exception):
    """A push was sent and no answer came back, so it may have arrived."""


class Declined(Exception):
    """The remote answered that it did not move the branch."""


class Unsent(Declined):
    """The push ended before anything was sent, for a reason that may pass."""


class Stale(Unsent):
    """The remote branch is not where the push expected it."""


class Limits(NamedTuple):
    silence: float  # seconds without a sign of life
    may_prompt: bool

    def environment(self) -> dict[str, str]:
        if self.may_prompt:
            return {}
        variables = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        # Without a terminal, ssh and git would wait for a window that nobody sees. A forced
        # askpass program is one that answers by itself, so it is left alone.
        if os.environ.get("SSH_ASKPASS_REQUIRE") != "force":
            variables |= {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "", "DISPLAY": ""}
        return variables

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
        return silence(self._limits, bytes(self.stderr))

    def _drain(self, stream: IO[bytes], keep: Callable[[bytes], None]) -> None:
        with stream, suppress(OSError):
            while chunk := os.read(stream.fileno(), 65536):
                keep(chunk)
                self.heard()

    def _watch(self) -> None:
        limit = self._limits.silence
        while True:
            deadline = min(self._heard + limit, self._started + _PATIENCE * limit)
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


def silence(limits: Limits, said: bytes = b"") -> Silent:
    return Silent(f"no answer within {limits.silence:g} seconds (git config bd.timeout)", said)


def run_watched(
    repository: Repository,
    limits: Limits,
    arguments: Sequence[str],
    stdin: bytes | None,
    environment: Mapping[str, str] | None = None,
) -> Completed:
    """Run a git command that may use the network. Raises Silent."""
    process = repository.start(
        *arguments,
        environment={**limits.environment(), **(environment or {})},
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
