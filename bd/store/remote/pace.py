"""When this clone may next push: after its interval, the server's `Retry-After`, and its back-off.

The remote takes one push at a time, and a push that loses a race does the winner no harm. So a few
lost races for each win are fine. The *gap* is the usual pause: a loss widens it, a win halves it.
"""

from __future__ import annotations

import os
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from bd.model.backoff import Backoff
from bd.store.branch import Branch
from bd.store.local.lock import try_lock
from bd.store.remote.retry import patience

_FILE = "pace"
_GAPS = Backoff(0.05, 12.0, growth=1.3)
# Above this gap a winner pauses too, or it would win again before the others had fetched.
_CROWDED_GAP = 1.0
_LONGEST_IN_LINE = 5.0  # seconds. Whoever has the turn may be suspended.
_NAP_SECONDS = 0.01


class PushPace:
    """The state is kept in a file, because each command is a process of its own."""

    def __init__(self, branch: Branch) -> None:
        self._state = branch.state
        self._interval = branch.push_interval
        self._patience = patience(branch)

    def delay(self) -> float:
        """Seconds until the next push may be sent."""
        facts = self._state.recall(_FILE)
        ends = (facts.get("pushed", 0) + self._interval, facts.get("turn", 0))
        # A clock that was set back must not mean a long wait.
        own = min(max(ends) - time.time(), self._interval + 2 * _GAPS.longest)
        return max(own, self.server_delay())

    def expects_rivals(self) -> bool:
        """Whether this clone has lately lost a race, so the remote has probably moved again."""
        return self._gap() > 0

    def server_delay(self) -> float:
        return max(float(self._state.recall(_FILE).get("retry_after", 0)) - time.time(), 0)

    def note_retry_after(self, seconds: float) -> None:
        if seconds:
            self._change(retry_after=time.time() + min(seconds, 3600))

    def note_sent(self) -> None:
        if self._interval:
            self._change(pushed=time.time())

    def note_loss(self, try_seconds: float, waited: float) -> None:
        """Set the pause after a failed push. The longer a write has `waited`, the shorter it is."""
        gap = _bounded(_GAPS.after(self._gap()) + try_seconds, try_seconds)
        share = max(1 - 3 * waited / self._patience, 0.1)
        # Pause for at least the square of the push's duration: little after a fast push, and long
        # under overload.
        pause = max(gap * share, min(try_seconds**2, _GAPS.longest))
        self._change(gap=gap, turn=time.time() + pause * random.uniform(0.3, 1.7))

    def note_win(self, try_seconds: float, *, was_alone: bool) -> None:
        """Narrow the gap. `was_alone` means that nobody else pushed since this clone last did."""
        if gap := self._gap():
            gap = 0 if was_alone or gap < _GAPS.shortest else _bounded(gap, try_seconds) / 2
            self._change(gap=gap, turn=time.time() + gap if gap > _CROWDED_GAP else 0)

    def _gap(self) -> float:
        return float(self._state.recall(_FILE).get("gap", 0))

    def _change(self, **facts: float) -> None:
        with suppress(OSError):
            self._state.remember(_FILE, self._state.recall(_FILE) | facts)


@contextmanager
def turn_at(folder: str) -> Iterator[None]:
    """Wait in line with the other clones that push to a repository on this machine.

    The line only saves lost races, so one that cannot be joined, or that stalls, is skipped.
    """
    with ExitStack() as held:
        with suppress(OSError):
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            deadline = time.monotonic() + _LONGEST_IN_LINE
            while not try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(_NAP_SECONDS)
        yield


def _bounded(gap: float, try_seconds: float) -> float:
    """After a quick try the remote has room, however many races were lost before."""
    return min(gap, 3 * try_seconds + 8 * try_seconds**2, _GAPS.longest)
