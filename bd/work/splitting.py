"""Finding how much of a stack of changes passes the check. No I/O."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Split(NamedTuple):
    good: int  # the length of a prefix that passes. With one more change, it failed twice.
    flakes: int  # how often a failure did not repeat


def split(count: int, passes: Callable[[list[int]], list[bool]], width: Callable[[], int]) -> Split:
    """Bisect a stack of `count` changes for the first that fails.

    `passes` checks the prefixes of the given lengths in parallel. `width` says how many may run.
    """
    good = flakes = 0
    while good < count and not passes([count])[0]:
        bad = count
        while bad - good > 1:
            parts = min(width() + 1, bad - good)
            lengths = [good + (bad - good) * part // parts for part in range(1, parts)]
            for length, has_passed in zip(lengths, passes(lengths), strict=True):
                if not has_passed:
                    bad = length
                    break
                good = length
        if not passes([bad])[0]:
            return Split(good, flakes)
        good, flakes = bad, flakes + 1
    return Split(count, flakes)
