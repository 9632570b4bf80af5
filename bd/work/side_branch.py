"""The side branch of `--into`: making it, and bringing the default branch's news into it."""

from __future__ import annotations

import threading
from collections.abc import Callable

from bd.git.checkouts import Checkout
from bd.git.target import Target
from bd.model.changes import hashes
from bd.model.issue import BLOCKING_EDGES
from bd.model.text import listed, one_line
from bd.tracker.rows import Detail
from bd.work.outcomes import Fault

_TRIES = 3


class SideBranch:
    def __init__(self, default: Target, target: Target, checkout: str) -> None:
        self._default = default
        self._target = target
        self._checkout = Checkout(target, checkout)
        self._conflict: tuple[str, str] | None = None  # the two tips that could not be merged
        self._searched = ""  # the default branch's tip when removed commits were last looked for
        self._turn = threading.Lock()

    def keep_up(self, warn: Callable[[str], None], since: float | None = None) -> None:
        """Make the branch if it is missing, and merge into it what the default branch has gained.

        Otherwise a job would lack the code of blockers that were merged to the default branch.
        """
        default, target = self._default, self._target
        with self._turn:
            latest = default.fetch(since)
            for _ in range(_TRIES):  # another pool, or this one's queue, may move it meanwhile
                tip = target.fetch_if_there()
                if tip and self._searched != latest:
                    self._searched = latest
                    self._tell_of_removed_commit(warn)
                if tip and (target.holds(latest) or self._conflict == (tip, latest)):
                    return None
                merged = latest if not tip or default.holds(tip) else self._merge(tip, latest)
                if isinstance(merged, list):
                    self._conflict = str(tip), latest
                    files = one_line(listed(merged))
                    return warn(
                        f"{default.name} conflicts with {target.name} in {files}.\n"
                        f"Merge it into {target.branch} yourself. Jobs go on without it."
                    )
                if not (refusal := target.move(tip or "", merged, None)):
                    return None
            cause = f"The branch {target.branch} cannot be made or moved"
            raise Fault(f"{cause}: {refusal}", "Mend that, or name another.", cause=f"{cause}.")

    def lacks_blockers_of(self, issue: Detail) -> bool:
        """Whether a conflict keeps out code that the issue has waited for."""
        if self._target.holds(self._default.tip()):
            return False
        ends = issue.get("dependencies", ())
        met = [it for it in ends if it["dependency_type"] in BLOCKING_EDGES and "closed_at" in it]
        commits = hashes(sha for blocker in met for sha in blocker.get("commits", ())[-1:])
        return not all(map(self._target.holds, commits))

    def _tell_of_removed_commit(self, warn: Callable[[str], None]) -> None:
        default, target = self._default, self._target
        if removed := next(filter(target.holds, default.removed_tips(())), None):
            warn(
                f"{target.name} has commit {removed[:10]}, which was removed from {default.name}.\n"
                f"Take it out of {target.branch}, or merging that branch brings it back."
            )

    def _merge(self, tip: str, latest: str) -> str | list[str]:
        message = f"Merge {self._default.branch} into {self._target.branch}"
        return self._checkout.merge(tip, latest, message)
