"""Taking in the remote's branch, and moving it by compare-and-swap."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Declined, Limits, Stale, Unconfirmed, Unreachable, Unsent, run_watched
from bd.git.process import Completed
from bd.git.remote import Remote
from bd.store.branch import Branch
from bd.store.history import check_is_ledger
from bd.store.merger import Merger
from bd.store.remote.pace import Pace
from bd.store.remote.retry import is_passing, is_race, patience

_LONGEST_PAUSE = 10.0


class Exchange:
    def __init__(self, branch: Branch) -> None:
        assert branch.remote_name is not None
        self._branch = branch
        self._git = branch.git
        self.name = branch.remote_name
        self._limits = Limits(branch.network_timeout, branch.session.interactive)
        self._remote = Remote(branch.git, self.name, branch.ref, self._limits)
        self.pace = Pace(branch)
        self.merger = Merger(branch)
        self.was_rewound = False
        self.is_behind = False  # whether the last fetch got an older tip than bd had seen

    def fetch(self, *, may_push: bool = False, is_patient: bool = True) -> str | None:
        """Merge the remote's branch into the local one. Returns its tip, or None if it has none.

        An older tip than bd has seen may come from a replica that lags. Only a push can tell.
        """
        branch, commits = self._branch, self._git.commits
        seen, tip = branch.seen(), self.look(is_patient=is_patient)
        if tip is None:
            return None
        check_is_ledger(self._git, tip, f"The branch {branch.name} of {self.name}", branch.tip())
        is_lost = seen is not None and not commits.is_ancestor(seen, tip)
        self.is_behind = bool(seen and is_lost and commits.is_ancestor(tip, seen))
        if seen and self.is_behind:
            is_lost, tip = may_push and self._put_back(tip, seen), seen
        self.merger.take_published(tip, replaces=seen)
        if is_lost and not self.merger.was_rewritten:
            self.was_rewound = True
            branch.session.warn_once(
                f"The ledger on {self.name} was rewound: it no longer had commit {str(seen)[:12]}. "
                "Nothing is lost here, and what it dropped is pushed again."
            )
        return tip

    def look(self, *, is_patient: bool = True) -> str | None:
        """The remote's tip, with its objects stored here and nothing else changed."""
        branch = self._branch
        deadline, pause = time.monotonic() + (patience(branch) if is_patient else 0), 0.25
        with self._reaching():
            while True:
                self._wait_for_server(deadline)
                have = list(dict.fromkeys(filter(None, (branch.seen(), branch.tip()))))
                try:
                    return self._remote.fetch(have, deepen=self._is_cut_short())
                except Unreachable as error:
                    self.pace.note_retry_after(error.retry_after)
                    if not is_passing(error) or time.monotonic() + pause > deadline:
                        raise
                time.sleep(pause * random.uniform(0.5, 1))
                pause = min(2 * pause, _LONGEST_PAUSE)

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
        self.replace(base, commit)
        for cause in self._remote.update_mirrors(commit):
            self._branch.session.warn_once(f"Another push URL of {self.name} is behind: {cause}")

    def replace(self, base: str | None, commit: str) -> None:
        """Like `push`, but `commit` need not descend from `base`. Only a redaction does that."""
        with self._reaching():
            try:
                self._remote.push(base, commit)
            except Unreachable as error:
                self.pace.note_retry_after(error.retry_after)
                if is_passing(error):
                    raise Unsent(str(error)) from None
                raise
            except (Declined, Unconfirmed) as error:
                if not isinstance(error, Stale):
                    self.pace.note_sent()
                    self.pace.note_retry_after(getattr(error.__cause__, "retry_after", 0))
                    self._remote.needs_deltas |= not is_race(error)
                raise
        self.pace.note_sent()

    def replace_on_mirrors(self, commit: str) -> list[str]:
        return self._remote.update_mirrors(commit, replace=True)

    def _put_back(self, older: str, seen: str) -> bool:
        """Push what the remote seems to lack. False if it turns out not to be at `older`."""
        try:
            self.push(older, seen)
        except (Declined, Unconfirmed) as error:
            if isinstance(error, Stale) or is_race(error):
                return False
            raise RemoteError(
                f"The ledger on {self.name} was rewound, and bd could not push again what it "
                f"dropped: {error}",
                "Try again, or run `bd sync` in a clone that may push.",
            ) from None
        self.is_behind = False
        return True

    def _wait_for_server(self, deadline: float) -> None:
        if delay := self.pace.server_delay():
            if time.monotonic() + delay > deadline:
                raise Unreachable(f"it asks for a pause of another {delay:.0f} seconds")
            time.sleep(delay)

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
            ) from error
