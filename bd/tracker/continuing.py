"""Finishing one piece of work and taking the next."""

from __future__ import annotations

from bd.errors import BdError, NothingReady
from bd.model.values import Record
from bd.tracker.editing import Editing
from bd.tracker.owning import Owning
from bd.tracker.results import Closed


class Continuing(Editing, Owning):
    def close_and_claim_next(
        self,
        *references: str,
        reason: str | None = None,
        commit: str | None = None,
        expected_revision: str | None = None,
        force: bool = False,
    ) -> tuple[Closed, list[Record]]:
        """What `close` returns, and then what `next` does, which is empty if nothing is ready.

        They are two changes: the close stands even if the claim fails.
        """
        closed = self.close(
            *references,
            reason=reason,
            commit=commit,
            expected_revision=expected_revision,
            force=force,
        )
        try:
            return closed, self.next()
        except NothingReady as nothing:
            self._warn(nothing.message)
            return closed, []
        except BdError as fault:
            fault.message = f"The close is made, but nothing new is claimed. {fault.message}"
            raise
