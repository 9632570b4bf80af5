"""The entry to the write path. Threads that share a Writer share its pushes too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bd.store.ledger import Ledger
from bd.store.writer import deciding
from bd.store.writer.write import Write, WriteState


class Writer:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._turn = ledger.turn
        self._waiting: list[Write[Any]] = []
        self._is_pushing = False

    def make(self, writes: Sequence[Write[Any]]) -> None:
        """Run each write until it is DONE. Those that need the remote go in one push."""
        ledger = self._ledger
        try:
            with self._turn:
                for write in writes:
                    deciding.begin(ledger, write)
                needs_remote = any(write.awaits_remote for write in writes)
            if needs_remote:
                self._take_to_remote(writes)
            if needs_remote or any(write.written for write in writes):
                with self._turn:
                    ledger.follow_branch()
        except BaseException:
            for write in writes:
                write.settle_intents(is_delivered=False)
            raise
        for write in writes:
            for message in write.written.tx.warnings if write.written else ():
                write.session.observer.warn(message)
            # Inside `Tracker.delivering`, only a failure unlocks its intent now, for a retry.
            if write.session.undelivered is None or write.written is None:
                write.settle_intents(is_delivered=True)
            else:
                write.session.undelivered.append(write.settle_intents)

    def _take_to_remote(self, writes: Sequence[Write[Any]]) -> None:
        """Wait while another thread pushes these writes. If none does, push for all threads."""
        from bd.store.writer.pushing import Pushing  # slow to import

        def are_done() -> bool:
            return all(write.state is WriteState.DONE for write in writes)

        is_pusher = False
        try:
            with self._turn:
                self._waiting += writes
                self._turn.wait_for(lambda: are_done() or not self._is_pushing)
                if are_done():
                    return
                is_pusher = self._is_pushing = True
            Pushing(self._ledger, self._waiting).run(writes)
        finally:
            with self._turn:
                self._waiting[:] = [write for write in self._waiting if write not in writes]
                if is_pusher:
                    self._is_pushing = False
                    self._turn.notify_all()
