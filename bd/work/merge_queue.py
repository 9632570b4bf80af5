"""The merge queue: one check, one push and one close for all the changes that wait.

One thread serves the queue, in *passes*. A pass takes this pool's turn, stacks all that waits on
the target, finds how much of the stack passes the check, pushes that, and sends back the change
that fails. The rest, and whatever has arrived meanwhile, wait for the next pass.

Pools take turns so that one's push does not make another check its stack again. The target is safe
without turns: a push succeeds only if the target is still the commit that the stack was built on.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from bd.errors import BdError, RemoteError
from bd.git.changes import commit_that_brought, empty_commit_on
from bd.git.checkouts import Layer
from bd.model.changes import Obstacle
from bd.tracker.pools.logs import Log
from bd.work.checks import HOOK, Checks
from bd.work.delivery import Finished, conflict, ended_by
from bd.work.lease import patiently, refresh_issues
from bd.work.outcomes import Ended, Fault
from bd.work.presence import Presence
from bd.work.runner import Errand
from bd.work.splitting import split
from bd.work.workspace import Workspace

T = TypeVar("T")

_MOST_REFUSALS = 3
_MOST_CHECKS_AT_ONCE = 3


class _Entry(NamedTuple):
    work: Finished
    # The commit on the target; or None if the target fails by itself, so that the job must wait.
    result: Future[str | None]


class _Stacked(NamedTuple):
    entry: _Entry
    layer: Layer


class _StartAgain(Exception):
    """The stack is out of date: the target has moved, or one of its changes has left the queue."""


class MergeQueue:
    def __init__(
        self,
        checks: Checks,
        presence: Presence,
        workspace: Workspace,
        new_mark: Callable[[], str],
        idle_slots: Callable[[], int],
    ) -> None:
        self.flakes = 0
        self._checks = checks
        self._target = checks.target
        self._presence = presence
        presence.merge_into(self._target.name)
        self._pools = presence.pools
        self._workspace = workspace
        self._into = workspace.into
        self._new_mark = new_mark
        self._idle_slots = idle_slots
        self._waiting: list[_Entry] = []  # oldest first
        self._lock = threading.Lock()
        self._is_served = False
        self._fault: Exception | None = None

    def merge(self, work: Finished) -> str | None:
        """Wait in the queue. See `_Entry.result`. Raises Ended if the change is sent back."""
        entry = _Entry(work, Future())
        with self._lock:
            self._waiting.append(entry)
            if not self._is_served:
                self._is_served = True
                threading.Thread(target=self._serve, daemon=True).start()
        return entry.result.result()

    def _serve(self) -> None:
        while self._goes_on():
            try:
                self._take_turn()
                self._pass()
                self._presence.leave_line()
            except Exception as fault:  # raised in each job that waits, or joins later
                self._fault = fault
                with suppress(BdError):
                    self._presence.leave_line()

    def _goes_on(self) -> bool:
        with self._lock:
            self._waiting = [entry for entry in self._waiting if not entry.result.done()]
            if self._fault:
                for entry in self._waiting:
                    entry.result.set_exception(self._fault)
                self._waiting = []
            self._is_served = bool(self._waiting)
            return self._is_served

    def _wanted(self) -> list[_Entry]:
        """The entries that may still be merged. The others leave the queue."""
        entries = [entry for entry in self._waiting.copy() if self._is_held(entry)]
        self._send_back(
            entries, self._pools.obstacles([it.work.shipment() for it in entries], self._into)
        )
        return [entry for entry in entries if not entry.result.done()]

    def _is_held(self, entry: _Entry) -> bool:
        if not entry.result.done():
            try:
                entry.work.lease.check()
            except Ended as ended:
                entry.result.set_exception(ended)
        return not entry.result.done()

    def _send_back(self, entries: list[_Entry], obstacles: Mapping[str, Obstacle]) -> None:
        for entry in entries:
            if obstacle := obstacles.get(entry.work.issue_id):
                entry.result.set_exception(ended_by(obstacle))

    def _take_turn(self) -> None:
        with suppress(_StartAgain):
            self._patiently(self._presence.line_up)
            while not self._presence.has_turn() and self._wanted():
                self._pools.wait_for_change(0.5)

    def _pass(self) -> None:
        while entries := self._wanted():
            with suppress(_StartAgain):
                base = self._patiently(self._target.fetch)
                if stack := self._stack(entries, base):
                    self._check_and_push(base, stack)
                return

    def _stack(self, entries: list[_Entry], base: str) -> list[_Stacked]:
        """Stack the changes on `base`. Close any that it has, and send back any that conflict.

        One that conflicts only with others in the stack waits, since those may yet fail the check.
        """
        stack: list[_Stacked] = []
        with self._checks.checkout() as checkout:
            for entry in entries:
                work, top = entry.work, stack[-1].layer.commit if stack else base
                layer = checkout.stack(work.change, work.issue_id, top)
                if isinstance(layer, Layer):
                    stack.append(_Stacked(entry, layer))
                    continue
                alone = checkout.stack(work.change, work.issue_id, base) if stack else layer
                if alone is None:
                    self._close(
                        [(entry, commit_that_brought(self._target, work.change, base))], None
                    )
                elif isinstance(alone, list):
                    entry.result.set_exception(conflict(self._target, alone))
        return stack

    def _check_and_push(self, base: str, stack: list[_Stacked]) -> None:
        failures: dict[int, tuple[str, bytes]] = {}  # message and output, by the prefix's length

        def passes(lengths: list[int]) -> list[bool]:
            with ThreadPoolExecutor(len(lengths)) as threads:
                results = list(threads.map(lambda it: self._check(base, stack[:it]), lengths))
            failures.update({n: it for n, it in zip(lengths, results, strict=True) if it})
            return [result is None for result in results]

        def width() -> int:
            return max(min(self._idle_slots(), _MOST_CHECKS_AT_ONCE), 1)

        good, flakes = split(len(stack), passes, width)
        self.flakes += flakes
        if good:
            self._push(base, stack[:good])
        if good < len(stack):
            tip = stack[good - 1].layer.commit if good else base
            self._blame(tip, stack[good:], *failures[good + 1])

    def _blame(self, base: str, stack: list[_Stacked], failure: str, output: bytes) -> None:
        """Send back the stack's first change, which fails on `base`, unless `base` fails too."""
        if self._is_not_the_work(base, stack, failure):
            for stacked in stack:
                stacked.entry.result.set_result(None)
            return
        work, result = stack[0].entry
        work.errand.log.write(output)
        message = f"{failure}, with this change on top of the latest {self._target.name}"
        # A hook also judges commit messages, so a retry with the same files may pass it.
        checked = None if failure.startswith(HOOK) else work.change.tip
        result.set_exception(Ended("failed", message, checked))

    def _check(self, base: str, stack: list[_Stacked]) -> tuple[str, bytes] | None:
        top = stack[-1].layer
        with self._workspace.scratch_log() as log:
            failure = self._checks.run(
                top,
                self._errand(stack, log),
                moves_submodule=any(it.entry.work.change.moves_submodule for it in stack),
                hook=self._target.rehearsal(base, top.commit),
            )
            if failure and self._patiently(self._target.fetch) != base:
                raise _StartAgain
            return (failure, log.end(1 << 16)) if failure else None

    def _is_not_the_work(self, base: str, stack: list[_Stacked], failure: str) -> bool:
        """Whether the target fails by itself. Raises Fault if the hook refuses an empty commit."""
        with self._workspace.scratch_log() as log:
            errand = self._errand(stack, log)
            if not failure.startswith(HOOK):
                return bool(self._checks.of_target(base, errand))
            empty = Layer(
                empty_commit_on(self._target, base, errand.issue_id), self._target.tree_of(base)
            )
            hook = self._target.rehearsal(base, empty.commit)
            if (self._checks.run(empty, errand, hook=hook) or "").startswith(HOOK):
                said = log.end(600).decode(errors="replace").rpartition("--dry-run")[2]
                raise self._refusal("The pre-push hook refuses", said.partition("\n")[2])
        return False

    def _errand(self, stack: list[_Stacked], log: Log) -> Errand:
        def check_stop() -> None:
            try:
                for stacked in stack:
                    stacked.entry.work.lease.check()
            except Ended:
                raise _StartAgain from None

        last = stack[-1].entry.work.errand
        return last._replace(mark=self._new_mark(), log=log, check_stop=check_stop)

    def _push(self, base: str, stack: list[_Stacked]) -> None:
        entries, top = [it.entry for it in stack], stack[-1].layer.commit
        leases = [entry.work.lease for entry in entries]
        shipments = [it.entry.work.shipment(it.layer.commit) for it in stack]
        for entry in entries:
            try:
                self._patiently(entry.work.confirm)
            except Ended as ended:
                entry.result.set_exception(ended)
                raise _StartAgain from None
        for tries in range(1, _MOST_REFUSALS + 1):
            self._send_back(
                entries, self._patiently(partial(self._pools.begin_push, shipments, self._into))
            )
            refresh_issues(leases[0].tracker, leases)
            if not all(map(self._is_held, entries)):
                raise _StartAgain
            refusal = self._target.move(base, top, min(it.seconds_left for it in leases) / 2)
            # A push may arrive although its answer is lost.
            tip = self._patiently(self._target.fetch) if refusal else top
            if tip == top or self._target.holds(top):
                return self._close([(it.entry, it.layer.commit) for it in stack], base)
            if tip != base:
                raise _StartAgain
            time.sleep(0.2 * tries)
        if refused := self._refused_anywhere(base, stack):
            refused.work.errand.log.say(str(refusal))
            message = "The remote refuses this change's commits, on any branch"
            refused.result.set_exception(Ended("failed", message))
            raise _StartAgain
        who = f"The remote {self._target.remote}" if self._target.remote else "Your checkout"
        raise self._refusal(f"{who} refuses", str(refusal), code="push_refused")

    def _refused_anywhere(self, base: str, stack: list[_Stacked]) -> _Entry | None:
        """The first change that the remote refuses for what it holds, such as a large file."""
        takes = self._target.takes_on_other_branch
        if not self._target.remote or takes(stack[-1].layer.commit) or not takes(base):
            return None
        commits = [base, *(it.layer.commit for it in stack)]
        good, _ = split(len(stack), lambda lengths: [takes(commits[n]) for n in lengths], lambda: 1)
        return stack[good].entry if good < len(stack) else None

    def _close(self, merged: list[tuple[_Entry, str]], base: str | None) -> None:
        try:
            shipments = [entry.work.shipment(commit) for entry, commit in merged]
            self._presence.close_merged(shipments, self._checks.destination(base))
        finally:
            for entry, commit in merged:
                entry.result.set_result(commit)

    def _refusal(self, start: str, words: str, code: str = "hook_refuses") -> Fault:
        cause = f"{start} the push to {self._target.branch}"
        fault = Fault(
            f"{cause}: {words.strip()}",
            "Finished changes are kept. Mend that and run `bd work` again, or leave out --merge.",
            cause=f"{cause}. Finished changes are kept for the next run.",
            code=code,
        )
        fault.exit_code = RemoteError.exit_code if self._target.remote else fault.exit_code
        return fault

    def _patiently(self, step: Callable[[], T]) -> T:
        def pause(seconds: float) -> None:
            time.sleep(seconds)
            if not any(_is_alive(entry) for entry in self._waiting.copy()):
                raise _StartAgain

        return patiently(step, pause, self._presence.warn)


def _is_alive(entry: _Entry) -> bool:
    with suppress(Ended):
        entry.work.lease.check()
        return not entry.result.done()
    return False
