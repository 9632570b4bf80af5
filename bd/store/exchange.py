"""Taking in the remote's branch, and moving it by compare-and-swap."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Limits, Unreachable
from bd.git.remote import Remote
from bd.model import times
from bd.store import opening, upkeep
from bd.store.ledger import Ledger
from bd.store.transaction import commit_message


class Exchange:
    def __init__(self, ledger: Ledger) -> None:
        assert ledger.remote_name is not None
        self._ledger = ledger
        self._git = ledger.git
        self.name = ledger.remote_name
        limits = Limits(ledger.network_timeout, ledger.session.interactive)
        self._remote = Remote(ledger.git, self.name, ledger.ref, limits)
        self.integrator = Integrator(ledger)
        self.was_rewound = False

    def fetch(self) -> str | None:
        """Merge the remote's branch into the local one. Returns its tip, or None if it has none."""
        ledger = self._ledger
        seen = ledger.seen()
        tip = self.look()
        if tip is None:
            return None
        opening.check_is_ledger(ledger, tip, f"The branch {ledger.branch} of {self.name}")
        is_rewound = seen is not None and not self._git.commits.is_ancestor(seen, tip)
        if is_rewound:
            self.was_rewound = True
            ledger.session.warn_once(
                f"The ledger on {self.name} was rewound: it no longer has commit {str(seen)[:12]}. "
                "Nothing is lost here, and what it dropped is pushed again."
            )
        self.record(tip, even_backwards=is_rewound)
        return tip

    def look(self) -> str | None:
        """The remote's tip, with its objects stored here and nothing else changed."""
        ledger = self._ledger
        have = list(dict.fromkeys(filter(None, (ledger.seen(), ledger.tip()))))
        with self._reaching():
            return self._remote.fetch(have, deepen=self._is_cut_short())

    def fill_in(self, tip: str) -> None:
        with self._reaching():
            self._remote.fill_in(tip)

    def push(self, base: str | None, commit: str) -> None:
        """Raises Declined or Unconfirmed for a `Retry` to judge, and RemoteError when hopeless."""
        assert base is None or self._git.commits.is_ancestor(base, commit), "bd never force-pushes"
        with self._reaching():
            self._remote.push(base, commit)

    def record(self, published: str, *, even_backwards: bool = False) -> None:
        """Take in a commit that the remote is known to have had as its tip."""
        ledger = self._ledger
        with ledger.lock:
            seen = ledger.seen()
            # A sibling process may have seen a later tip meanwhile.
            is_news = even_backwards or not (
                seen and self._git.commits.is_ancestor(published, seen)
            )
            moves = {ledger.seen_ref: (seen, published)} if is_news else {}
            self.integrator.integrate(published, f"{self.name}/{ledger.branch}", also=moves)
            if ledger.notes.unpublished() and ledger.tip() == ledger.seen():
                ledger.mending_index(self._clear_marks)

    def _clear_marks(self) -> None:
        upkeep.catch_up_index(self._ledger)
        self._ledger.notes.all_published(self._ledger.view().find)

    def _is_cut_short(self) -> bool:
        """Whether a shallow clone cut the ledger's history, which merges and revisions need."""
        git = self._git
        present = (sha for sha in git.commits.shallow if git.objects.find(sha))
        return any(git.entry(sha, layout.CONFIG) for sha in present)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as fault:
            raise RemoteError(
                f"Cannot reach {self.name}: {fault}",
                f"Check that `git fetch {self.name}` and `git push` work, then try again.",
            ) from None


class Integrator:
    """Merges commits into the local branch, and remembers what that brought."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._git = ledger.git
        self.steps: list[tuple[str | None, str]] = []  # how the branch moved
        self.renamed: dict[str, str] = {}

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
                renamed: dict[str, str] = {}
                if tip is None or commits.is_ancestor(tip, other):
                    merged = other
                elif commits.is_ancestor(other, tip):
                    merged = tip
                else:
                    ours, theirs = (tip, other) if is_published else (other, tip)
                    merged, renamed = self._merge(ours, theirs, f"merge {source}")
                moves = {ref: move for ref, move in (also or {}).items() if move[0] != move[1]}
                if merged != tip:
                    ledger.check_writable()
                    moves[ledger.ref] = (tip, merged)
                if not moves or upkeep.move_refs(ledger, moves, f"merge {source}"):
                    break
                also = {
                    ref: (ledger.repository.read_ref(ref), new)
                    for ref, (_, new) in (also or {}).items()
                }
        if merged != tip:
            self.steps.append((tip, merged))
        self.renamed |= renamed
        for old, new in renamed.items():
            ledger.session.observer.warn(
                f"{old} is taken by a published issue, so yours is now {new}"
            )

    def _merge(self, ours: str, theirs: str, subject: str) -> tuple[str, dict[str, str]]:
        from bd.store.merging import merge_commits

        tree, renamed = merge_commits(self._git, ours, theirs)
        act = self._ledger.session.act()
        message = commit_message(subject, {"Actor": act.who.actor, "Operation": act.operation})
        # The published side first, so that the remote's first-parent line never changes.
        return self._git.commits.create(
            tree, [theirs, ours], message, act.now // times.SECOND
        ), renamed
