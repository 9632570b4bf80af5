"""Taking in the remote's branch, and moving it by compare-and-swap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Limits, Unreachable, run_watched
from bd.git.process import Completed
from bd.git.remote import Remote
from bd.store.branch import Branch
from bd.store.history import check_is_ledger
from bd.store.merge import Merger


class Exchange:
    def __init__(self, branch: Branch) -> None:
        assert branch.remote_name is not None
        self._branch = branch
        self._git = branch.git
        self.name = branch.remote_name
        self._limits = Limits(branch.network_timeout, branch.session.interactive)
        self._remote = Remote(branch.git, self.name, branch.ref, self._limits)
        self.destination = self._remote.destination
        self.merger = Merger(branch)
        self.was_rewound = False

    def fetch(self) -> str | None:
        """Merge the remote's branch into the local one. Returns its tip, or None if it has none."""
        branch = self._branch
        seen = branch.seen()
        tip = self.look()
        if tip is None:
            return None
        check_is_ledger(self._git, tip, f"The branch {branch.name} of {self.name}", branch.tip())
        is_rewound = seen is not None and not self._git.commits.is_ancestor(seen, tip)
        if is_rewound:
            self.was_rewound = True
            branch.session.warn_once(
                f"The ledger on {self.name} was rewound: it no longer has commit {str(seen)[:12]}. "
                "Nothing is lost here, and what it dropped is pushed again."
            )
        self.record(tip, even_backwards=is_rewound)
        return tip

    def look(self) -> str | None:
        """The remote's tip, with its objects stored here and nothing else changed."""
        branch = self._branch
        have = list(dict.fromkeys(filter(None, (branch.seen(), branch.tip()))))
        with self._reaching():
            return self._remote.fetch(have, deepen=self._is_cut_short())

    def peek(self) -> str | None:
        """The remote's tip, or None if that cannot be learned just now."""
        with suppress(Unreachable):
            return self._remote.peek()
        return None

    def fill_in(self, tip: str) -> None:
        with self._reaching():
            self._remote.fill_in(tip)

    def run_git(self, arguments: Sequence[str], stdin: bytes | None) -> Completed:
        """Run a command for which a partial clone may fetch what it lacks."""
        with self._reaching():
            return run_watched(self._branch.repository, self._limits, arguments, stdin)

    def push(self, base: str | None, commit: str) -> None:
        """Raises Declined or Unconfirmed for a `Retry` to judge, and RemoteError when hopeless."""
        assert base is None or self._git.commits.is_ancestor(base, commit), "bd never force-pushes"
        with self._reaching():
            self._remote.push(base, commit)
        for cause in self._remote.update_mirrors(commit):
            self._branch.session.warn_once(f"Another push URL of {self.name} is behind: {cause}")

    def record(self, published: str, *, even_backwards: bool = False) -> None:
        """Take in a commit that the remote is known to have had as its tip."""
        branch = self._branch
        with branch.lock:
            seen = branch.seen()
            # A sibling process may have seen a later tip meanwhile.
            is_news = even_backwards or not (
                seen and self._git.commits.is_ancestor(published, seen)
            )
            moves = {branch.seen_ref: (seen, published)} if is_news else {}
            self.merger.take_in(published, f"{self.name}/{branch.name}", also=moves)

    def _is_cut_short(self) -> bool:
        """Whether a shallow clone cut the ledger's history, which merges and revisions need."""
        git = self._git
        present = (sha for sha in git.commits.shallow if git.objects.find(sha))
        return any(git.entry(sha, layout.CONFIG) for sha in present)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            raise RemoteError(
                f"Cannot reach {self.name}: {error}",
                f"Check that `git fetch {self.name}` and `git push` work, then try again.",
            ) from None
