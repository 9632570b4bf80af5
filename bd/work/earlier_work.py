"""Comparing a job's change with the work that its issue has had before. It only reads commits."""

from __future__ import annotations

from bd.git import changes as git_changes
from bd.git.changes import Change, read_change
from bd.git.target import Target
from bd.model import changes, pull_requests
from bd.model.events import events_of
from bd.model.issue import OwnFields
from bd.work.outcomes import Ended


class EarlierWork:
    def __init__(self, target: Target, issue: OwnFields, known_tips: list[str]) -> None:
        """`known_tips` has the target's tip, and its former tips that a force-push has removed."""
        self.known_tips = known_tips
        self._target = target
        self._issue = issue

    def refuse_repeat(self, change: Change, opened_at: str) -> None:
        """Refuse a change that was sent back before. The job's branch began at `opened_at`."""
        target, issue = self._target, self._issue
        is_judged = changes.rejected(issue) and not self.is_due_rebase(change)
        if is_judged and self._repeats_rejected(change, opened_at):
            raise Ended("failed", "The job added nothing since its work was sent back", change.tip)
        if change.tree in map(target.tree_of, target.code.existing(changes.sent_back(issue))):
            cause = "was sent back" if changes.rejected(issue) else "failed the check"
            raise Ended("failed", f"The job added nothing since its work {cause}")

    def first_left_out(self, change: Change, published: str) -> str | None:
        """The oldest commit that others have pushed to the branch, and that the change lacks."""
        code = self._target.code
        own = code.existing(changes.commits_in(events_of(self._issue, "land", "finished")))
        if not own:
            return None
        # A rebase gives a commit another hash, and may alter its edits, but keeps its subject.
        kept = "\n".join(it.message for it in code.commits([change.tip, f"^{change.base}"]))
        known = [f"^{it}" for it in (*own, *self.known_tips)]
        added = code.commits([published, *known], merges=False)
        if not (missing := [it.sha for it in added if it.message.partition("\n")[0] not in kept]):
            return None
        # A rebase also drops a commit whose edits the target has gained.
        gained = code.commits([change.base, *(f"^{it}" for it in own)], merges=False)
        there, patches = code.patch_ids([it.sha for it in gained]), code.patch_ids(missing)
        lost = (it for it in reversed(missing) if it in patches)
        return next((it for it in lost if patches[it] not in there.values()), None)

    def is_due_rebase(self, change: Change) -> bool:
        """Whether the change has a newer base, and its pull request may have needed only that."""
        if not pull_requests.may_need_only_rebase(self._issue):
            return False
        tips = self._target.code.existing(changes.rejected(self._issue))
        return bool(tips) and change.tree not in map(self._target.tree_of, tips)

    def repeats(self, change: Change, tip: str) -> bool:
        """Whether the change makes the same edits as the one that ends in `tip`."""
        target = self._target
        base = git_changes.base_of(target, tip, self.known_tips)
        if base is None or base == tip:
            return False
        return git_changes.is_repeat(target, change, read_change(target, base, tip))

    def _repeats_rejected(self, change: Change, opened_at: str) -> bool:
        """Whether the change is one that was rejected, though perhaps rebased or reworded."""
        code, issue = self._target.code, self._issue
        rejected = changes.rejected(issue)
        tips = code.existing(rejected)
        if changes.is_just_rejected(issue):  # the reviewer may have added commits
            tips.add(opened_at)
        if any(self.repeats(change, tip) for tip in tips):
            return True
        landing = issue.get("landing", {})  # this clone may lack the commit, but not its patch id
        is_absent = landing.get("commit") in set(rejected) - tips
        patches = landing.get("squash_patch_ids", ()) if is_absent else ()
        return code.combined_patch_id(change.base, change.tip) in patches
