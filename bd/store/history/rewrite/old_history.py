"""What a clone remembers of a history that was replaced, and removing that history from disk."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from bd.git import log, purge
from bd.git.repository import INCOMING
from bd.store.branch import Branch
from bd.store.sharing import SEEN_REFS

if TYPE_CHECKING:
    from bd.store.history.rewrite.following import Divergence

REDACTION = "redact: remove a secret from the history"


class OldHistory:
    """Notes are written before the branch moves, so that the next bd can finish after a kill."""

    def __init__(self, branch: Branch) -> None:
        self._branch = branch
        self._state = branch.state
        folder = f"branches/{branch.name}"
        self._successors = f"{folder}/successors"
        self._dropped = f"{folder}/dropped"
        self._removal = f"{folder}/removal"

    def divergence(self, ours: str, theirs: str) -> Divergence:
        from bd.store.history.rewrite.following import Divergence  # few fetches meet a rewrite

        return Divergence(self._branch.git, ours, theirs)

    def successor(self, start: str) -> str | None:
        """The commit that has replaced the old commit whose SHA begins with `start`."""
        known = self._state.recall(self._successors)
        return next((new for old, new in known.items() if old.startswith(start.lower())), None)

    def has_any_of(self, commits: Collection[str]) -> bool:
        return not self._state.recall(self._successors).keys().isdisjoint(commits)

    def note_successors(self, successors: Mapping[str, str]) -> None:
        earlier = self._state.recall(self._successors)
        known = {old: successors.get(new, new) for old, new in earlier.items()}
        known |= {old: new for old, new in successors.items() if old != new}
        self._state.remember(self._successors, known, durable=True)

    def dropped(self) -> set[str]:
        """The published commits that a person has agreed to drop. They must not come back."""
        return set(self._state.read(self._dropped).decode("ascii", "replace").split())

    def note_dropped(self, commits: Collection[str]) -> None:
        self._state.write(self._dropped, "\n".join(commits).encode(), durable=True)

    def is_being_removed(self) -> bool:
        return self._state.exists(self._removal)

    def plan_removal(self, *tips: str | None) -> None:
        plan = self._state.recall(self._removal)
        plan["tips"] = [*plan.get("tips", ()), *filter(None, tips)]
        self._state.remember(self._removal, plan, durable=True)

    def look_for_redaction(self, old: str | None, new: str) -> None:
        """Plan a removal after a redaction: `git fetch` may have brought a secret that bd lacks."""
        if old != new and self._branch.sharing.holders():
            self._branch.git.objects.flush()
            if log.has_subject(self._branch.repository, old, new, REDACTION):
                self.plan_removal()

    def remove(self) -> None:
        """Carry out the planned removal, if there is one. The caller holds the lock."""
        if not self.is_being_removed():
            return
        branch, repository = self._branch, self._branch.repository
        plan, tip = self._state.recall(self._removal), branch.tip() or ""
        tips = [sha for sha in plan.get("tips", ()) if not repository.is_ancestor(sha, tip)]
        refs = [it for it in repository.refs_below(SEEN_REFS) if it.endswith(f"/{branch.name}")]
        refs += map(branch.sharing.tracking_ref, branch.sharing.holders())
        refs += repository.refs_below(INCOMING)
        strays = {ref: self._replaced_among(log.past_tips(repository, ref), tip) for ref in refs}
        tips = list(dict.fromkeys([*tips, *(sha for found in strays.values() for sha in found)]))
        objects = plan.get("objects", [])
        if tips:
            self.plan_removal(*tips)
            for ref, found in strays.items():
                if repository.read_ref(ref) in found:
                    repository.delete_ref(ref)
            objects += purge.orphan(repository, tips, [branch.ref, *refs])
            # Once the first object is gone, the rest can no longer be found from the tips.
            self._state.remember(self._removal, {"objects": objects}, durable=True)
        if objects or tips:
            for name in self._state.names(""):
                if name.startswith("index-"):  # an index of any layout may hold the secret
                    self._state.remove(name)
            branch.git.objects.close()
            purge.purge(repository, objects)
        self._state.remove(self._removal)
        if kept := [sha for sha, _, _ in repository.read_objects(tips)]:
            branch.session.warn_once(
                "Part of the old history is still in this repository, because a branch, a tag or "
                f"a reflog leads to it. `git for-each-ref --contains {kept[0][:12]}` may name it."
            )

    def _replaced_among(self, commits: list[str], tip: str) -> list[str]:
        """The commits that contain replaced history, and are not merely newer than `tip`."""
        branch, dropped = self._branch, self.dropped()
        strays = log.beyond(branch.repository, commits, tip)
        apart = {sha: self.divergence(sha, tip) for sha in strays}
        return [sha for sha, it in apart.items() if it.pairs or dropped & it.own.keys()]
