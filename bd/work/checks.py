"""Checking a commit in a checkout that no agent has touched, and remembering the results."""

from __future__ import annotations

import itertools
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from bd.git.changes import Change
from bd.git.checkouts import NO_PROMPTS, UPDATE_SUBMODULES, Checkout, Layer
from bd.git.target import Target
from bd.tracker.pools.pools import Destination
from bd.work.options import Options
from bd.work.outcomes import Fault
from bd.work.runner import Clock, Errand, Runner
from bd.work.workspace import Workspace

# A failing target is checked again after this long: the cause may be a database that was down.
FAILURE_KEPT_SECONDS = 900.0
CHECK = "The check"
HOOK = "The pre-push hook"


class _TargetResult(NamedTuple):
    failure: str | None
    at: float
    began: int  # from `Checks._order`


class Checks:
    def __init__(
        self, options: Options, workspace: Workspace, target: Target, runner: Runner, clock: Clock
    ) -> None:
        self.target = target
        self._options = options
        self._workspace = workspace
        self._runner = runner
        self._clock = clock
        self._passed: set[str] = set()  # the trees that have passed the check
        self._of_target: dict[str, _TargetResult] = {}  # by commit
        self._target_turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._order = itertools.count()  # tells whether a check began after a job asked for it
        self._made: list[Checkout] = []
        self._idle: list[Checkout] = []
        self._lock = threading.Lock()

    def run(
        self,
        layer: Layer,
        errand: Errand,
        *,
        moves_submodule: bool = False,
        hook: Sequence[str] | None = None,
    ) -> str | None:
        """Check the commit. Returns the failure in words, or None if it passes.

        `hook` is a command that runs the pre-push hook, even if the tree has passed before.
        """
        is_due = layer.tree not in self._passed and (self._options.check or moves_submodule)
        if not (is_due or hook):
            return None
        with self.checkout() as checkout:
            checkout.reset(layer.commit)
            has_submodules = moves_submodule or os.path.exists(f"{checkout.path}/.gitmodules")
            lines = {
                "The update of the submodules": UPDATE_SUBMODULES if has_submodules else None,
                "The setup": self._options.setup,
                CHECK: self._options.check if is_due else None,
            }
            quiet = errand._replace(variables={**errand.variables, **NO_PROMPTS})
            for name, line in lines.items():
                if line and (failure := self._step(name, ["sh", "-c", line], checkout, quiet)):
                    return failure
            self._passed.add(layer.tree)
            # The push holds several issues, so the hook must not run as the worker of one.
            pusher = quiet._replace(variables={**quiet.variables, "BD_WORKER": ""})
            return self._step(HOOK, hook, checkout, pusher) if hook else None

    def of_target(self, commit: str, errand: Errand) -> str | None:
        """Check a commit of the target with no change on it. Returns the failure, or None.

        A failure counts only if it repeats. A pass counts only if that check began after this
        call, since a service that the check needs may just have gone down.
        """
        with self._lock:
            turn, asked = self._target_turns[commit], next(self._order)
        while not turn.acquire(timeout=0.5):
            errand.check_stop()
        try:
            known = self._of_target.get(commit)
            is_old = known and self._clock() - known.at >= FAILURE_KEPT_SECONDS
            if known is None or (is_old if known.failure else known.began < asked):
                layer, began = Layer(commit, self.target.tree_of(commit)), next(self._order)
                own = errand._replace(log=self._workspace.target_log)
                self._passed.discard(layer.tree)
                failure = self.run(layer, own) and self.run(layer, own)
                known = self._of_target[commit] = _TargetResult(failure, self._clock(), began)
            return known.failure
        finally:
            turn.release()

    def destination(self, base: str | None) -> Destination:
        options = self._options
        return Destination(self.target.name, options.into, base, bool(options.check))

    def broken_target(self, failure: str) -> Fault:
        cause = f"{self.target.name} fails by itself, in a fresh checkout: {failure}."
        return Fault(
            f"{cause} So finished changes wait.",
            f"Read {self._workspace.target_log.path}. Mend {self.target.name} or, if the check "
            "needs something installed, add --setup. Then run `bd work` again.",
            cause=f"{cause} Mend it, or add --setup.",
            code="target_fails",
        )

    def stack(self, change: Change, issue_id: str, onto: str) -> Layer | list[str] | None:
        with self.checkout() as checkout:
            return checkout.stack(change, issue_id, onto)

    @contextmanager
    def checkout(self) -> Iterator[Checkout]:
        with self._lock:
            if not self._idle:
                path = self._workspace.checkouts / str(len(self._made) + 1)
                self._made.append(Checkout(self.target, str(path)))
                self._idle.append(self._made[-1])
            checkout = self._idle.pop()
        try:
            yield checkout
        finally:
            self._idle.append(checkout)

    @contextmanager
    def folder_of_target(self) -> Iterator[str]:
        with self.checkout() as checkout:
            checkout.reset(self.target.tip())
            yield checkout.path

    def close(self) -> None:
        """Remove the checkouts, and those that a killed run has left."""
        folder = self._workspace.checkouts
        for path in folder.iterdir() if folder.is_dir() else ():
            Checkout(self.target, str(path)).remove()

    def _step(
        self, name: str, command: Sequence[str], checkout: Checkout, errand: Errand
    ) -> str | None:
        return self._runner.run(name, command, checkout.path, errand).failure
