"""Closing in rounds, with a rest after each, so that other clones get their turn at the remote.

A clone that has just pushed is the quickest to push again. A large pool that closed each issue as
it finished would win every race, and starve the rest.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bd.model.filters import Filter
from bd.work.lease import Lease
from bd.work.outcomes import Ended

_SECONDS_A_CLAIM = 0.04
_LONGEST_REST = 15.0


def rest_after(claims: int, job_seconds: float) -> float:
    """Longer in a larger fleet, but never much beside the length of a job."""
    return min(claims * _SECONDS_A_CLAIM, job_seconds / 4, _LONGEST_REST)


class Rounds:
    def __init__(self) -> None:
        self._next = 0.0

    @contextmanager
    def joining(self, lease: Lease, job_seconds: float) -> Iterator[None]:
        with suppress(Ended):  # the work is done, so it is closed even if the pool is stopping
            lease.wait(lambda: False, self._next - time.monotonic())
        yield
        if self._next <= time.monotonic():
            claims = lease.tracker.count(Filter(claimed=True))["count"]
            self._next = time.monotonic() + rest_after(claims, job_seconds)
