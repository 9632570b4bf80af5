"""Merging a commit into the local branch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.model import times
from bd.store import branch
from bd.store.ledger import Ledger
from bd.store.transaction import commit_message

if TYPE_CHECKING:
    from bd.store.merging import Merged


class Integrator:
    """Merges commits into the local branch, and remembers what that brought."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._git = ledger.git
        self.steps: list[tuple[str | None, str]] = []  # how the branch moved
        self.renamed: dict[str, str] = {}
        self.clashed: list[str] = []

    def integrate(
        self,
        other: str,
        source: str,
        *,
        is_published: bool = True,
        also: dict[str, tuple[str | None, str]] | None = None,
    ) -> None:
        """In a clash `other` stands if it is published; if not, the local branch does."""
        ledger, commits = self._ledger, self._git.commits
        with ledger.lock:
            while True:
                tip = ledger.tip()
                outcome = None
                if tip is None or commits.is_ancestor(tip, other):
                    merged = other
                elif commits.is_ancestor(other, tip):
                    merged = tip
                else:
                    ours, theirs = (tip, other) if is_published else (other, tip)
                    merged, outcome = self._merge(ours, theirs, f"merge {source}")
                moves = {ref: move for ref, move in (also or {}).items() if move[0] != move[1]}
                if merged != tip:
                    ledger.check_writable()
                    moves[ledger.ref] = (tip, merged)
                if not moves or branch.move_refs(ledger, moves, f"merge {source}"):
                    break
                also = {
                    ref: (ledger.repository.read_ref(ref), new)
                    for ref, (_, new) in (also or {}).items()
                }
        if merged != tip:
            self.steps.append((tip, merged))
        if outcome:
            self.renamed |= outcome.renamed
            self.clashed += outcome.clashed
            for note in outcome.notes:
                ledger.session.observer.warn(note)

    def _merge(self, ours: str, theirs: str, subject: str) -> tuple[str, Merged]:
        from bd.store.merging import merge_commits

        outcome = merge_commits(self._git, ours, theirs)
        act = self._ledger.session.act()
        message = commit_message(subject, {"Actor": act.who.actor, "Operation": act.operation})
        # The published side first, so that the remote's first-parent line never changes.
        seconds = act.now // times.SECOND
        return self._git.commits.create(outcome.tree, [theirs, ours], message, seconds), outcome
