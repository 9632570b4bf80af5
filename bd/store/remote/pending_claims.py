"""What this clone knows about its own claims and the ledger cannot say.

An *intent* is a file that is written before a claim is pushed, and removed once the user has the
result. If the process dies in between, the same worker's retry finds it and adopts that claim.

An *unpublished* mark is a file for a claim that no remote has confirmed. It stays until the claim
is published or, if the claim lost in a merge, until its worker has been told.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from bd.errors import ClaimLost
from bd.git.files import flush
from bd.model import claims
from bd.model.events import Identity, events_of
from bd.model.issue import Issue
from bd.model.text import listed
from bd.store.local.lock import try_lock
from bd.store.local.state import StateFolder

_PROVISIONAL = b"provisional "


class LostInMerge(ClaimLost):
    """An unpublished claim lost in a merge. It is raised only once, so it must reach the user."""


class PendingClaims:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._locked: dict[str, int] = {}  # the intents that this write holds, by operation
        self.taken_over: set[str] = set()  # those of them that a dead process had left

    def intend(self, operation: str, who: Identity) -> None:
        """Write an intent. The caller holds the write lock, so nobody sees it unlocked."""
        if operation not in self._locked:
            descriptor = self._state.open(f"intents/{operation}")
            self._locked[operation] = descriptor
            try_lock(descriptor)
            os.write(descriptor, _signature(who))
            os.fsync(descriptor)
            flush(self._state.path("intents"))

    def abandoned(self, who: Identity) -> set[str]:
        """Operations of this worker whose process ended without learning or telling the result."""
        for operation in set(self._state.names("intents")) - self._locked.keys():
            with suppress(FileNotFoundError):
                descriptor = os.open(self._intent(operation), os.O_RDWR)
                maker = os.read(descriptor, 1 << 22) if try_lock(descriptor) else None
                if maker == _signature(who):
                    self._locked[operation] = descriptor
                    self.taken_over.add(operation)
                    continue
                os.close(descriptor)
                if maker == b"":  # its process died before it pushed, or after it was told
                    os.unlink(self._intent(operation))
        return set(self.taken_over)

    def discharge(self, operation: str) -> None:
        """Remove an intent that this write holds."""
        if operation in self._locked:
            # Empty it first, so that a process that has just opened it does not adopt it.
            descriptor = self._locked.pop(operation)
            os.ftruncate(descriptor, 0)
            os.close(descriptor)
            with suppress(OSError):
                os.unlink(self._intent(operation))

    def let_go(self) -> None:
        """Unlock the remaining intents and leave them for a retry."""
        for descriptor in self._locked.values():
            os.close(descriptor)
        self._locked.clear()
        self.taken_over.clear()

    def mark_unpublished(self, issue: Issue, maker: Identity, *, provisional: bool) -> None:
        mark = self._mark(issue["claim"]["id"], issue)
        self._state.write(
            mark, (_PROVISIONAL if provisional else b"") + _signature(maker), durable=True
        )

    def is_provisional(self, issue: Issue) -> bool:
        return self._read_mark(issue["claim"]["id"], issue).startswith(_PROVISIONAL)

    def unpublished(self) -> list[tuple[str, str]]:
        """(claim, issue key) for each mark."""
        return [(name[:16], name[17:]) for name in self._state.names("unpublished")]

    def all_published(self, find: Callable[[str], Issue | None]) -> None:
        """Drop the marks, except those whose makers have yet to hear that they lost."""
        for claim, key in self.unpublished():
            issue = find(key)
            if not (issue and claims.lost_in_merge(issue, claim)):
                self._state.remove(f"unpublished/{claim}-{key}")

    def tell_losses(self, issues: Iterable[Issue], who: Identity) -> None:
        """Raise, once, if unpublished claims of this worker lost in a merge."""
        lost = []
        for issue in issues:
            for event in events_of(issue, "claim_lost"):
                claim = str(event.get("claim"))
                is_holder = (event.get("from_actor"), event.get("from_worker")) == who[:2]
                if is_holder or self._read_mark(claim, issue).endswith(_signature(who)):
                    with suppress(OSError, ValueError):
                        os.unlink(self._state.path(self._mark(claim, issue)))
                        lost.append(issue["id"])
        if lost:
            raise LostInMerge(
                f"Your unpublished claim on {listed(lost, 20)} lost to a change published first",
                f"Stop that work. `bd show {lost[0]}` says who has it, and `bd next` finds more.",
            )

    def _intent(self, operation: str) -> str:
        return self._state.path(f"intents/{operation}")

    def _read_mark(self, claim: str, issue: Issue) -> bytes:
        with suppress(ValueError):
            return self._state.read(self._mark(claim, issue))
        return b""

    def _mark(self, claim: str, issue: Issue) -> str:
        if not claim.isalnum():  # it may have come from a remote
            raise ValueError(claim)
        return f"unpublished/{claim}-{issue['id'].lower()}"


# For dry runs and hand edits. A lost claim is reported only once, so they must not report it.
NO_PENDING_CLAIMS = PendingClaims(StateFolder(os.devnull, None))


def _signature(who: Identity) -> bytes:
    return json.dumps([who.actor, who.worker]).encode()
