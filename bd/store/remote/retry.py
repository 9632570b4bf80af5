"""Whether a failed push is worth another try, and how long to wait before it."""

from __future__ import annotations

import random
import re
import time

from bd.errors import RemoteError
from bd.git.network import Declined, Stale, Unconfirmed
from bd.model import times
from bd.store.branch import Branch
from bd.store.remote.exchange import Exchange
from bd.store.remote.waiting_line import WaitingLine

_DEADLINE_IN_TIMEOUTS = 4
_LONGEST_PAUSE = 20.0
_LONGEST_NAP = 3.0
_TRIES_IN_A_BURST = 4
_TRIES_FOR_EACH_RIVAL = 4
_RECENT_SECONDS = 60
_MOST_RECENT_COMMITS = 100
_LOCK_SYMPTOMS = (
    "failed to update ref",
    "cannot lock",
    "incorrect old value",
    "reference already exists",
)
_CHANCE = random.SystemRandom()


class Retry:
    def __init__(self, branch: Branch, exchange: Exchange) -> None:
        self._peek = exchange.peek
        self._line = WaitingLine(exchange.destination)
        self._branch = branch
        self._name = branch.remote_name
        self._patience = _DEADLINE_IN_TIMEOUTS * branch.network_timeout
        self._started = self._last_try = time.monotonic()
        self._losses = 0
        self._refusals = 0

    @property
    def has_line(self) -> bool:
        """Whether others on this machine are taking turns at the remote."""
        return not self._line.is_empty

    def take_turn(self) -> None:
        self._line.join(self._started + self._patience - time.monotonic())
        self._last_try = time.monotonic()

    def end_turn(self) -> None:
        self._line.leave()

    def pause(self) -> None:
        """Wait most of a span in which each rival could have had a few tries, or for a lull.

        The remote takes one push at a time, so a crowd that tries more often only wastes work.
        """
        now = time.monotonic()
        waited = now - self._started
        if waited > self._patience:
            raise RemoteError(
                f"{self._name} stayed too busy for {self._patience:g} seconds",
                "Try again. With many agents, claim several issues at once: `bd next --count 5`.",
                code="remote_busy",
            )
        self._losses += 1
        # A try straight after another has little to catch up on, so it is quick and often wins.
        # That favour goes to whoever has waited long.
        is_overdue = self._losses > _TRIES_IN_A_BURST or waited > self._patience / 4
        if not is_overdue or self._losses % _TRIES_IN_A_BURST == 0:
            # Rivals that have yet to win leave no trace, so each loss counts as one more.
            rivals = max(self._recent_writers() - 2, 0) + self._losses
            longest = min(_LONGEST_PAUSE, self._patience / 6) / (2 if is_overdue else 1)
            one_try = now - self._last_try
            span = min(longest, one_try * _TRIES_FOR_EACH_RIVAL * rivals)
            self.end_turn()
            end = now + span * _CHANCE.uniform(0.5, 1)
            self._wait_for_lull(end, min(10 * one_try, _LONGEST_NAP))
        self.take_turn()

    def judge(self, error: Declined | Unconfirmed, *, has_moved: bool) -> None:
        """Raise unless the push failed because of a race, or may soon stop failing."""
        is_race = isinstance(error, Stale) or any(sign in str(error) for sign in _LOCK_SYMPTOMS)
        if is_race and has_moved:
            self._refusals = 0
            return
        self._refusals += 1
        may_pass = has_moved or isinstance(error, Unconfirmed)
        if self._refusals < (6 if is_race else 3 if may_pass else 1):
            return
        if isinstance(error, Unconfirmed):
            raise RemoteError(f"The push to {self._name} keeps breaking off: {error}", "Try again.")
        raise RemoteError(
            f"{self._name} refused the push: {error}",
            "Ask for the right to push this branch, or carry the changes out with "
            "`bd sync --to-bundle FILE`.",
            code="push_refused",
        )

    def _wait_for_lull(self, end: float, longest_nap: float) -> None:
        """Sleep until `end`, or until the remote has stood still for one nap."""
        before = None
        nap = longest_nap / 10
        while time.monotonic() + nap < end:
            time.sleep(nap)
            tip = self._peek()
            if tip in (before, None):
                return
            before, nap = tip, longest_nap * _CHANCE.uniform(0.1, 1)
        time.sleep(max(end - time.monotonic(), 0))

    def _recent_writers(self) -> int:
        branch, workers = self._branch, set()
        since, sha = branch.session.now() // times.SECOND - _RECENT_SECONDS, branch.seen()
        for _ in range(_MOST_RECENT_COMMITS):
            if sha is None or (commit := branch.git.commits.read(sha)).time < since:
                break
            workers.update(re.findall(r"(?m)^Worker: .*", commit.message))
            sha = next(iter(commit.parents), None)
        return len(workers)
