"""Running an attempt's commands, with their output in its log."""

from __future__ import annotations

import math
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from bd.model import times
from bd.work import processes
from bd.work.lease import Lease
from bd.work.programs import failure_of, handing_over, start


class Shell:
    def __init__(
        self,
        lease: Lease,
        guard: processes.ProcessGuard,
        log: Path,
        folder: str,
        timeout: float | None,
    ) -> None:
        self.log = log
        self.mark = guard.new_mark()
        self.prompt = ""
        self._lease = lease
        self._guard = guard
        self._folder = folder
        self._timeout = timeout or math.inf

    def say(self, text: str) -> None:
        with open(self.log, "a", encoding="utf-8", errors="replace") as log:
            log.write(f"[bd work, {time.strftime('%Y-%m-%d %H:%M:%S')}] {text}\n")

    def run(self, name: str, command: Sequence[str], *, gets_prompt: bool = False) -> str | None:
        """Run a command, and return how it failed, or None. Raises Ended if the job must stop."""
        lease = self._lease
        lease.check()
        self.say(shlex.join(command))
        with handing_over(lease.issue["id"], "", self.prompt) as environment:
            source = environment["BD_PROMPT_FILE"] if gets_prompt else os.devnull
            process = self._start(command, environment, source)
            status = self._wait(process)
        if status is None:
            return f"{name} timed out after {times.spoken(round(self._timeout * times.SECOND))}"
        return failure_of(name, status)

    def _start(
        self, command: Sequence[str], environment: dict[str, str], source: str
    ) -> subprocess.Popen[bytes]:
        who = self._lease.tracker.identity
        own = {"BD_ACTOR": who.actor, "BD_WORKER": who.worker, processes.MARK: self.mark}
        blocked = signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the job must get all signals
        try:
            with open(source, "rb") as stdin, open(self.log, "ab") as log:
                variables = {**environment, **own, "PWD": self._folder}
                return start(command, self._folder, variables, stdin, log, log, is_detached=True)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        """The exit status, or None after the timeout. The command's processes are then ended."""

        def reap() -> None:
            process.wait()
            self._lease.wake()

        self._guard.note(process.pid, is_running=True)
        threading.Thread(target=reap, daemon=True).start()
        try:
            self._lease.wait(
                lambda: process.returncode is not None, self._timeout, may_be_over=True
            )
            return process.returncode
        finally:
            # A search of all processes is slow, so after a clean exit it is left to the guard.
            if process.returncode != 0 or processes.has_members(process.pid):
                processes.stop([process.pid], self.mark, self._lease.grace)
            self._guard.note(process.pid, is_running=False)
