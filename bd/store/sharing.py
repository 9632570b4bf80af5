"""Which remote a ledger is shared through. Once it has been shared, it is never taken for local."""

from __future__ import annotations

import time
from contextlib import suppress

from bd.errors import Refused, RemoteError
from bd.git.repository import Repository
from bd.model.text import listed, quoted
from bd.store.local.state import StateFolder

DEFAULT_REMOTE = "origin"
SEEN_REFS = "refs/bd/remotes/"
STARTED = "init: start the ledger"
_ASK_AGAIN_SECONDS = 600
_LONGEST_ASKING = 5.0
_CHOOSE = (
    "Choose with `bd config set bd.remote NAME`, or keep the ledger here with the name `none`."
)


class Sharing:
    def __init__(self, repository: Repository, state: StateFolder, branch: str) -> None:
        self._repository = repository
        self._state = state
        self._branch = branch
        # A file, because git prunes and renames refs. It holds the last remote's name and URL.
        self._file = f"branches/{branch}/sharing"

    def remote(self) -> str | None:
        """The remote that is the lock. None if there is none, or if bd cannot tell which."""
        remotes, chosen = self._repository.remotes, self._repository.config("bd.remote")
        if chosen == "none":
            return None
        if chosen and chosen not in remotes:
            raise Refused(
                f"bd.remote is {quoted(chosen)}, but this repository has no such remote",
                f"Run `git remote add {chosen} URL`, or `bd config set bd.remote NAME`.",
                code="unknown_remote",
            )
        if chosen or len(remotes) < 2:
            return chosen or next(iter(remotes), None)
        return self._likeliest(list(remotes))

    def _likeliest(self, remotes: list[str]) -> str | None:
        """Choose among several remotes, preferring one that the ledger was shared through."""
        last = self._state.recall(self._file)
        candidates = (
            [name for name in remotes if self._place(name) == last.get("url")]
            or [name for name in remotes if name == last.get("remote")]
            or [name for name in remotes if self._repository.read_ref(self.seen_ref(name))]
            or self.holders()
            or remotes
        )
        for name in (last.get("remote"), DEFAULT_REMOTE):
            if name in candidates:
                return name
        return candidates[0] if len(set(map(self._place, candidates))) == 1 else None

    def holders(self) -> list[str]:
        """The remotes whose ledger branch the user's git has fetched."""
        return [name for name in self._repository.remotes if self.tracked(name)]

    def fork(self, *, max_age: float = _ASK_AGAIN_SECONDS) -> RemoteError | None:
        """Why no claim is safe, if another remote has a ledger too and the user has not chosen.

        A remote whose ledger git has not fetched is asked, if its last answer is over `max_age`
        seconds old.
        """
        remotes = self._repository.remotes
        if len(remotes) < 2 or self._repository.config("bd.remote") or not (lock := self.remote()):
            return None
        others = [
            name
            for name in remotes
            if self._place(name) != self._place(lock)
            and (self.tracked(name) or self._has_ledger(name, max_age))
        ]
        if not others:
            return None
        return RemoteError(
            f"This clone uses the ledger on {lock}, but {listed(others)} has a ledger too, where "
            "the same issue can be won. Claims are refused until you choose one.",
            f"Choose with `bd config set bd.remote {others[0]}`, or {lock}.",
            code="unclear_remote",
        )

    def _has_ledger(self, remote: str, max_age: float) -> bool:
        """If the remote gives no answer, its last one stands."""
        from bd.git.network import Limits, Unreachable  # a read does not need the network
        from bd.git.remote_refs import has_ref

        file = f"branches/{self._branch}/other-remotes"
        answers = self._state.recall(file)
        found, asked_at = answers.get(self._place(remote), (False, 0))
        if abs(time.time() - asked_at) >= max_age:
            limits = Limits(_LONGEST_ASKING, may_prompt=False)
            with suppress(Unreachable):
                found = has_ref(self._repository, limits, remote, f"refs/heads/{self._branch}")
            self._state.remember(file, {**answers, self._place(remote): (found, time.time())})
        return bool(found)

    def tracking_ref(self, remote: str) -> str:
        return f"refs/remotes/{remote}/{self._branch}"

    def tracked(self, remote: str) -> str | None:
        return self._repository.read_ref(self.tracking_ref(remote))

    def seen_ref(self, remote: str) -> str:
        """Holds the last tip that bd saw on the remote, where `git pull` cannot move it."""
        return f"{SEEN_REFS}{remote}/{self._branch}"

    def seen(self, remote: str) -> str | None:
        if seen := self._repository.read_ref(self.seen_ref(remote)):
            return seen
        last = self._state.recall(self._file)  # the remote may have been renamed
        is_same = last.get("url") == self._place(remote)
        return self._repository.read_ref(self.seen_ref(last["remote"])) if is_same else None

    def forget_seen(self, remote: str) -> None:
        for name in {remote, self._state.recall(self._file).get("remote", remote)}:
            self._repository.delete_ref(self.seen_ref(name))

    def note_shared(self, remote: str) -> None:
        facts = {"remote": remote, "url": self._place(remote)}
        if self._state.recall(self._file) != facts:
            self._state.remember(self._file, facts, durable=True)

    def note_started(self) -> None:
        self._state.remember(self._file, {"started_here": True}, durable=True)

    def is_shared(self) -> bool:
        """Whether any remote is known to have had the ledger, unless the user has made it local."""
        if self._repository.config("bd.remote") == "none":
            return False
        if last := self._state.recall(self._file):
            return "url" in last or bool(self.holders())
        seen = self._repository.refs_below(SEEN_REFS)
        return bool(self.holders()) or any(ref.endswith(f"/{self._branch}") for ref in seen)

    def may_be_shared(self) -> bool:
        """A bare clone has the branch, but no record of where it came from."""
        if self.is_shared() or self.remote() is None:
            return self.is_shared()
        ref = f"refs/heads/{self._branch}"
        return not (
            self._state.exists(self._file) or self._repository.was_logged(ref, f"bd: {STARTED}")
        )

    def is_bare_clone(self) -> bool:
        """Whether `git clone --bare` seems to have made the branch. It keeps no tracking refs."""
        is_bare = self._repository.config_flag("core.bare")
        return is_bare and self.remote() is not None and not self._state.exists(self._file)

    def doubt(self) -> RemoteError | None:
        """Why there is no remote although the ledger may not be local."""
        remotes = self._repository.remotes
        if self._repository.config("bd.remote") or self.remote():
            return None
        if remotes:
            message = f"bd cannot tell which remote shares the ledger: {listed(list(remotes))}"
            return RemoteError(message, _CHOOSE, code="unclear_remote")
        if not self.is_shared():
            return None
        return RemoteError(
            "This ledger was shared through a remote that the repository no longer has",
            "Run `git remote add origin URL` or, to make it local, `git config bd.remote none`.",
            code="remote_removed",
        )

    def _place(self, remote: str) -> str:
        """The repository that the remote names, whatever its scheme, and without any token."""
        from bd.model import addresses  # most reads compare no remotes

        return addresses.parse(self._repository.remotes[remote]).repository
