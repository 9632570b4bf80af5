"""Finding the change that is offered for review. Its branch may have moved since it was landed."""

from __future__ import annotations

import tempfile
from pathlib import Path

from bd.errors import Refused
from bd.git.changes import Change, base_of, hash_of_edits, paths_between, read_change
from bd.git.repository import is_ref_name
from bd.git.target import Target
from bd.git.worktrees import has_held
from bd.model import changes, claims, reviews, times
from bd.model.events import events_of, time_in
from bd.model.issue import Event, OwnFields


class Offered:
    """The change of an issue that has a `landing`."""

    def __init__(self, target: Target, issue: OwnFields) -> None:
        self._target = target
        self._issue = issue
        self._landing = landing = issue["landing"]
        self.landed = next(iter(changes.hashes([landing.get("commit")])), "")
        # These come from the ledger, and are handed to git.
        name = landing.get("into") or landing.get("branch") or claims.last_branch(issue)
        is_usable = isinstance(name, str) and is_ref_name(name) and name != target.branch
        self.branch = name if is_usable else None
        self.pushed_tip: str | None = None  # the branch's tip on the remote
        self._is_fetched = False

    def fetch(self) -> None:
        """Raises RemoteError."""
        target = self._target
        if self.branch:
            self.pushed_tip, self._is_fetched = target.fetch_branch(self.branch), True
        verdict = reviews.acceptance(self._issue)
        wanted = set(changes.hashes([self.landed, verdict and verdict.get("commit")]))
        for commit in wanted - target.code.existing(sorted(wanted)):
            target.fetch_commit(commit)
        # Only with a recent target can a change be told from the commits that it was rebased on.
        if self.pushed_tip not in (None, self.landed) or not changes.bases(self._issue):
            target.fetch()

    def recall(self) -> None:
        """In place of `fetch`: go by what this clone last fetched."""
        if self.branch and self._target.remote:
            self.pushed_tip = self._target.repository.read_ref(self._remote_ref)

    def tip(self) -> str | None:
        """The landed commit, or a later tip of its branch. None if this clone has neither."""
        target, landed = self._target, self.landed
        known = landed if landed and target.code.existing([landed]) else None
        if not self.branch or "into" in self._landing:
            return known
        own_ref = f"refs/heads/{self.branch}"
        own, pushed = target.repository.read_ref(own_ref), self.pushed_tip
        if not (pushed and self._is_of_this_round(pushed, known)):
            pushed = None
        if not (own and self._holds(own_ref, known)):
            own = None
        # A branch that was moved back has changed too, unless none of the change is left on it.
        later = [
            it
            for it in (own, pushed)
            if it and it != known and not (known and self._is_in(it, known) and target.holds(it))
        ]
        if len(set(later)) < 2:
            return later[0] if later else known or pushed
        if self._holds(own_ref, pushed) != self._holds(self._remote_ref, own):
            return own if self._holds(own_ref, pushed) else pushed
        if self._is_in(str(own), str(pushed)) or self._is_in(str(pushed), str(own)):
            return pushed if self._is_in(str(own), str(pushed)) else own
        raise Refused(
            f"{self.branch} has different new commits here and on {target.remote}",
            f"Bring them together, with `git switch {self.branch}`, `git pull` and `git push`.",
            code="diverged",
        )

    def change(self, tip: str) -> Change | None:
        """None if the commit shares no history with the target."""
        target, recorded = self._target, changes.hashes([self._landing.get("base_commit")])
        if "into" in self._landing or target.holds(tip):  # the target cannot tell where it begins
            base = next(iter(target.code.existing(recorded)), None)
        else:
            known = [target.tip(), *target.removed_tips(changes.bases(self._issue))]
            base = base_of(target, tip, known)
        return read_change(target, base, tip) if base else None

    def is_accepted(self, change: Change, verdict: Event) -> bool:
        """Whether the change is the one of the verdict, or a clean rebase of that."""
        target = self._target
        if hash_of_edits(target, change) != verdict.get("edits"):
            return False
        # The hash has no line numbers, so it misses an edit that has moved to like lines.
        others = target.code.existing(changes.commits_in([verdict])) - {change.tip}
        if not (accepted := next(map(self.change, others), None)):
            return True
        differing = set(paths_between(target, accepted.tip, change.tip)).intersection(change.paths)
        return not any(self._has_moved_edit(path, accepted, change) for path in differing)

    def _has_moved_edit(self, path: str, accepted: Change, change: Change) -> bool:
        """Whether the accepted edits, merged onto the new base, do not give the tip's file."""
        repository = self._target.repository

        def text(commit: str) -> bytes:
            return repository.run("cat-file", "blob", f"{commit}:{path}").stdout

        with tempfile.TemporaryDirectory(prefix="bd-") as folder:
            sides = [Path(folder, name) for name in ("onto", "base", "accepted")]
            for side, commit in zip(sides, (change.base, accepted.base, accepted.tip), strict=True):
                side.write_bytes(text(commit))
            merged = repository.run("merge-file", "--stdout", *map(str, sides))
        return bool(merged.returncode) or merged.stdout != text(change.tip)

    def _is_of_this_round(self, pushed: str, known: str | None) -> bool:
        """Whether the remote's branch dates from the landing or later, and not from older work."""
        if (self._is_fetched and self._landing.get("pushed")) or self._holds(
            self._remote_ref, known
        ):
            return True
        code = self._target.code
        earlier = set(changes.commits_in(events_of(self._issue, "land"))) - {self.landed}
        is_later = code.read([pushed])[0].seconds * times.SECOND > time_in(self._landing, "at")
        return is_later and not code.reached(sorted(earlier), pushed)

    @property
    def _remote_ref(self) -> str:
        return f"refs/remotes/{self._target.remote}/{self.branch}"

    def _holds(self, ref: str, commit: str | None) -> bool:
        return commit is not None and has_held(self._target.repository, ref, commit)

    def _is_in(self, commit: str, tip: str) -> bool:
        return self._target.code.is_ancestor(commit, tip)
