"""Whether a failed push is worth another try, and how long to wait before it."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from bd.errors import RemoteError
from bd.git.network import Declined, Stale, Unconfirmed
from bd.model import times
from bd.store.ledger import Ledger

_DEADLINE_IN_TIMEOUTS = 4
_LONGEST_PAUSE = 20.0
_LONGEST_NAP = 3.0
_QUICK_TRIES = 2
_SMALLEST_CROWD = 8
_MOMENTS = 5
_TRIES_FOR_EACH_RIVAL = 4
_RECENT_SECONDS = 60
_MOST_RECENT_COMMITS = 64
_LOCK_SYMPTOMS = (
    "failed to update ref",
    "cannot lock",
    "incorrect old value",
    "reference already exists",
)
_CHANCE = random.SystemRandom()


class _Crowd(NamedTuple):
    """The workers who wrote to the remote of late, as far as this clone has seen."""

    size: int
    pace: float  # seconds from one commit to the next
    quiet_for: float  # seconds since the last


class Retry:
    def __init__(self, ledger: Ledger, peek: Callable[[], str | None]) -> None:
        self._peek = peek
        self._ledger = ledger
        self._name = ledger.remote_name
        self._patience = _DEADLINE_IN_TIMEOUTS * ledger.network_timeout
        self._started = self._last_try = time.monotonic()
        self._losses = 0
        self._quick_tries = 0
        self._refusals = 0

    def give_way(self) -> None:
        """After a lost guess, wait for a turn if a crowd has moved the remote within moments."""
        crowd = self._crowd()
        if crowd.size >= _SMALLEST_CROWD and crowd.quiet_for <= _MOMENTS:
            self._wait(1.5 * crowd.size * crowd.pace, one_try=crowd.pace)

    def pause(self) -> None:
        """After a lost race, wait for as long as each rival needs for a few tries.

        The remote takes one push at a time, so a crowd that tries more often only wastes work.
        """
        now = time.monotonic()
        if now - self._started > self._patience:
            raise RemoteError(
                f"{self._name} stayed too busy for {self._patience:g} seconds",
                "Try again. With many agents, claim several issues at once: `bd next --count 5`.",
                code="remote_busy",
            )
        self._losses += 1
        one_try, self._last_try = now - self._last_try, now
        if self._quick_tries:
            self._quick_tries -= 1
            return
        # Rivals that have yet to win leave no trace, so each loss counts as one more.
        rivals = max(self._crowd().size - 2, 0) + self._losses
        self._wait(one_try * _TRIES_FOR_EACH_RIVAL * rivals, one_try)

    def judge(self, fault: Declined | Unconfirmed, *, has_moved: bool) -> None:
        """Raise unless the push failed because of a race, or may soon stop failing."""
        is_race = isinstance(fault, Stale) or any(sign in str(fault) for sign in _LOCK_SYMPTOMS)
        if is_race and has_moved:
            self._refusals = 0
            return
        self._refusals += 1
        may_pass = has_moved or isinstance(fault, Unconfirmed)
        if self._refusals < (6 if is_race else 3 if may_pass else 1):
            return
        if isinstance(fault, Unconfirmed):
            raise RemoteError(f"The push to {self._name} keeps breaking off: {fault}", "Try again.")
        raise RemoteError(
            f"{self._name} refused the push: {fault}",
            "Ask for the right to push this branch, or carry the changes out with "
            "`bd sync --to-bundle FILE`.",
            code="push_refused",
        )

    def _wait(self, span: float, one_try: float) -> None:
        span = min(span, _LONGEST_PAUSE, self._patience / 6) * _CHANCE.uniform(0.5, 1)
        self._wait_for_lull(time.monotonic() + span, min(10 * one_try, _LONGEST_NAP))
        self._last_try = time.monotonic()
        # The first try has much to catch up on. Those straight after it are quick, and often win.
        self._quick_tries = _QUICK_TRIES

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

    def _crowd(self) -> _Crowd:
        ledger, workers = self._ledger, set()
        now, sha = ledger.session.now() / times.SECOND, ledger.seen()
        ages: list[float] = []
        while sha and len(ages) < _MOST_RECENT_COMMITS:
            commit = ledger.git.commits.read(sha)
            if now - commit.time > _RECENT_SECONDS:
                break
            ages.append(max(now - commit.time, 0))
            workers.update(re.findall(r"(?m)^Worker: .*", commit.message))
            sha = next(iter(commit.parents), None)
        if not ages:
            return _Crowd(0, _RECENT_SECONDS, _RECENT_SECONDS)
        return _Crowd(len(workers), pace=max(ages) / len(ages), quiet_for=min(ages))
