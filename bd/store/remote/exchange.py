"""Fetching and merging the remote's ledger branch, and pushing to it by compare-and-swap."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Literal

from bd.errors import RemoteError
from bd.formats import layout
from bd.git.network import Declined, Limits, Stale, Unconfirmed, Unreachable, Unsent, run_watched
from bd.git.process import Completed
from bd.git.remote import Remote
from bd.git.remote_refs import takes_pushes_at
from bd.model.backoff import Backoff
from bd.store.branch import Branch
from bd.store.history.past import check_is_ledger
from bd.store.history.reconcile import Choice, Merger
from bd.store.history.rewrite.old_history import OldHistory
from bd.store.remote.pace import PushPace, turn_at
from bd.store.remote.retry import is_passing, is_race, patience

_PAUSES = Backoff(0.25, 10.0)  # between tries at a fetch
_REPLICA_LAG_SECONDS = 1.0

# How the remote has come to lack commits that it had.
Loss = Literal["rewound", "rewritten", "deleted"]


class Exchange:
    def __init__(self, branch: Branch) -> None:
        assert branch.remote_name is not None
        self._branch = branch
        self._git = branch.git
        self.name = branch.remote_name
        self._limits = Limits(branch.network_timeout, branch.session.interactive)
        self._remote = Remote(branch.git, self.name, branch.ref, self._limits)
        self.pace = PushPace(branch)
        self.merger = Merger(branch)
        self.loss: Loss | None = None  # what the last fetch found
        self.is_behind = False  # whether it got an older tip than bd had seen, as from a replica

    def fetch(
        self, *, may_push: bool = False, is_patient: bool = True, choice: Choice | None = None
    ) -> str | None:
        """Merge the remote's branch into the local one. Returns its tip, or None if it has none.

        If the remote has dropped commits, it may have been to remove a secret. So without a
        person's `choice`, this changes nothing and raises RemoteError.
        """
        branch = self._branch
        try:
            seen, tip = self.examine(may_push=may_push or bool(choice), is_patient=is_patient)
            if self.loss and not (choice == "restore" or (choice and tip)):
                raise self.refusal()
        except RemoteError as error:
            branch.last_failure.note("fetch", error.message)
            raise
        branch.last_failure.clear("fetch")
        if tip is None:
            if self.loss:
                branch.sharing.forget_seen(self.name)
            return None
        if seen != tip:
            OldHistory(branch).look_for_redaction(seen, tip)
        self.merger.take_published(tip, replaces=seen, choice=choice)
        return tip

    def examine(self, *, may_push: bool, is_patient: bool) -> tuple[str | None, str | None]:
        """The tip that bd had seen, and the remote's now. It sets `loss`, and moves no ref."""
        for pause in (_REPLICA_LAG_SECONDS, 0):
            seen, tip = self._look_steadily(is_patient)
            self.loss, self.is_behind = self._loss(seen, tip), False
            if seen and self.loss and self._is_lag(tip, seen, may_push):
                self.loss, self.is_behind, tip = None, True, seen
            if not self.loss:
                break
            time.sleep(pause)
        return seen, tip

    def turn(self) -> AbstractContextManager[None]:
        """For a fetch and the push that builds on it."""
        return turn_at(folder) if (folder := self._remote.folder) else nullcontext()

    def refusal(self) -> RemoteError:
        """The error after a `loss`, which names the two choices that a person has."""
        restore = "`bd sync --restore-remote` pushes again all that it dropped, any secret too."
        take = (
            "`bd sync --take-remote` adopts its history, keeps the changes of this clone that "
            "were never published, and drops the old copies."
        )
        is_deleted = self.loss == "deleted"
        return RemoteError(
            f"The ledger on {self.name} was {self.loss}, and lacks commits that it had. "
            "bd pushes nothing there until a person chooses.",
            f"Ask why before you choose. If it was an accident, {restore} If it was meant, "
            + ("wait for the new branch. Then " if is_deleted else "")
            + take,
            code="remote_branch_deleted" if is_deleted else "remote_rewritten",
        )

    def _look_steadily(self, is_patient: bool) -> tuple[str | None, str | None]:
        """The seen tip and the remote's. Look again if a rewrite replaced the first meanwhile."""
        branch = self._branch
        while True:
            seen, tip = branch.seen(), self.look(is_patient=is_patient)
            now = branch.seen()
            if not (seen and now) or now == seen or branch.repository.is_ancestor(seen, now):
                return seen, tip

    def _loss(self, seen: str | None, tip: str | None) -> Loss | None:
        """How the remote lost seen commits. A rewrite that copied the seen tip is no loss."""
        branch, commits = self._branch, self._git.commits
        if tip is None:
            return "deleted" if seen else None
        check_is_ledger(self._git, tip, f"The branch {branch.name} of {self.name}", branch.tip())
        if seen is None or commits.is_ancestor(seen, tip):
            return None
        if commits.is_ancestor(tip, seen):
            return "rewound"
        is_copied = seen in OldHistory(branch).divergence(seen, tip).rewritten
        return None if is_copied and not self._is_old_history(tip, seen) else "rewritten"

    def _is_old_history(self, tip: str, seen: str) -> bool:
        return OldHistory(self._branch).has_any_of(self._git.commits.since(seen, tip))

    def _is_lag(self, older: str | None, seen: str, may_push: bool) -> bool:
        """Whether the older tip came from a lagging replica. A mere reader may assume so."""
        branch = self._branch
        if older and self.loss == "rewritten" and not self._is_old_history(older, seen):
            return False
        if not may_push:
            return True
        with suppress(Unreachable):
            return not takes_pushes_at(
                branch.repository, self._limits, self.name, branch.ref, older, seen
            )
        return False

    def look(self, *, is_patient: bool = True) -> str | None:
        """Fetch the remote's objects and return its tip, without merging or moving a ref."""
        branch = self._branch
        deadline = time.monotonic() + (patience(branch) if is_patient else 0)
        pause = _PAUSES.shortest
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
                pause = _PAUSES.after(pause)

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
        self._branch.last_failure.clear("push")

    def replace_on_mirrors(self, commit: str) -> list[str]:
        return self._remote.update_mirrors(commit, replace=True)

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
