"""A job's branch: getting it ready for the agent, and taking the change that the agent leaves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from bd.errors import BdError
from bd.git import changes as git_changes
from bd.git.changes import Change, read_change
from bd.git.target import Target
from bd.git.worktrees import Worktree
from bd.model import changes, reviews
from bd.model.issue import OwnFields
from bd.model.text import listed, one_line
from bd.work.delivery import refuse_faults
from bd.work.earlier_work import EarlierWork
from bd.work.job_files import JobFiles
from bd.work.outcomes import Ended
from bd.work.workspace import Workspace

_MOST_BRANCHES_NAMED = 3


class JobBranch:
    def __init__(
        self, workspace: Workspace, target: Target, issue_id: str, *, has_pull_request: bool = False
    ) -> None:
        self.worktree = Worktree(target, workspace.worktrees, issue_id)
        self.name = self.worktree.branch
        self.has_unfinished_work = False  # from an earlier run, to which the agent added nothing
        self._target = target
        self._id = issue_id
        self._has_pull_request = has_pull_request  # or will have one
        self._memo = workspace.memo(issue_id)
        self.files = JobFiles(self.worktree, self._memo)
        self._published: str | None = None  # the branch's tip on the remote
        self._outdated: str | None = None  # such a tip, if its change is merged
        self._seen_elsewhere: list[str] = []  # tips of the target that the ledger names
        self._opened_at = ""  # the branch's tip before the agent ran
        self._due_merge: str | None = None  # a commit that the branch should take in
        self._not_taken_in: str | None = None  # a pushed tip that the agent was told to merge
        self._was_complete = False  # whether the agent that left that tip had exited 0

    # Before the agent

    def open(self, issue: OwnFields, warn: Callable[[str], None], *, can_merge: bool) -> list[str]:
        """Make the worktree, or go on with the one that is there. Returns steps for the prompt.

        Unless the agent `can_merge`, bd begins any merge that is due.
        """
        worktree, latest = self.worktree, self._target.tip()
        self._seen_elsewhere = changes.bases(issue)
        if aside := worktree.move_stray():  # as left by an earlier clone at the same path
            warn(f"{worktree.path} was no worktree of this clone, and is now {aside}")
        if worktree.tip():
            self.tidy(issue, keep_unmerged=True)  # the issue may have been merged, and reopened
        earlier = changes.earlier_branches(issue)
        if earlier or worktree.tip():
            self._published = self._target.fetch_branch(self.name)
            if self._published and self._is_merged(self._published, issue):
                self._published, self._outdated = None, self._published
        is_new = not (worktree.tip() or self._published)
        self.files.open(self._published or latest)
        self._was_complete = self._memo.ended_well == changes.last_fresh_start(issue)
        self._memo.update(starts=[latest, *([] if is_new else self._memo.starts)])
        steps = [] if is_new else self._go_on(latest, can_merge)
        self._opened_at = str(worktree.tip())
        others = [name for name in earlier if name != self.name][:_MOST_BRANCHES_NAMED]
        if others:
            steps.append(
                f"Earlier work on this issue is on the branch {one_line(listed(others))}, here or "
                "on the remote. Look at it, and take over what is good."
            )
        return steps

    def _go_on(self, latest: str, can_merge: bool) -> list[str]:
        """Fast-forward an existing branch if possible. Returns the steps left to the agent."""
        worktree, target = self.worktree, self._target
        steps = []
        is_clean = self.files.is_clean()
        if (pushed := self._published) and not worktree.has_held(pushed):
            if not (is_clean and worktree.fast_forward(pushed)):
                self._due_merge = self._not_taken_in = pushed
                if can_merge:
                    merge = f"git merge {pushed[:12]}"
                    steps.append(f"Someone has pushed to {self.name}. Run `{merge}`.")
        elif is_clean and worktree.tip() != latest and target.holds(str(worktree.tip())):
            worktree.fast_forward(latest)
        if not is_clean:
            unfinished = "An earlier attempt left unfinished work. See `git status`, and go on."
            return [unfinished, *steps]
        if (tip := str(worktree.tip())) == latest:
            return steps
        base = git_changes.base_of(target, tip, self._known_tips()) or latest
        if base != latest:
            # A merge would bring back commits that were removed from the target by force.
            self._due_merge = self._due_merge or (latest if target.holds(base) else None)
            rebase = target.name if target.holds(base) else f"--onto {target.name} {base[:12]}"
            if can_merge:
                steps.append(
                    f"{target.name} has moved. Run `git rebase {rebase}`, "
                    "and resolve any conflicts."
                )
        return [f"Go on from earlier work. See `git log {base[:12]}..`.", *steps]

    def merge_for_agent(self) -> list[str]:
        """Begin the merge that the agent cannot make itself. Returns steps for the prompt."""
        commit, self._due_merge = self._due_merge, None
        if commit:
            self.files.begin_merge(commit)
        if not (files := self.worktree.conflicts()):
            return []
        names = one_line(listed(files, 50))
        return [
            f"Newer commits are being merged in. Resolve the conflicts in {names}. "
            "Edit or delete each of those files, or `touch` one that is right as it is."
        ]

    def is_untouched(self) -> bool:
        """Whether the worktree has nothing but the target's files, and what the setup made."""
        return self._target.holds(str(self.worktree.tip())) and self.files.is_clean()

    def arrived(self, issue: OwnFields) -> str | None:
        """The commit by which a finished change is on the target already, whoever pushed it."""
        event, tip = changes.finished(issue), self.worktree.tip()
        commits = [*changes.pushes_begun(issue), *changes.commits_in([event] if event else [])]
        if tip and self._is_noted_finished(tip, issue):
            commits.append(tip)
        return next(filter(self._target.holds, commits), None)

    def kept(self, issue: OwnFields) -> Change | None:
        """The change that an earlier job finished but could not deliver, if there is one."""
        tip, pushed, event = self.worktree.tip(), self._published, changes.finished(issue)
        recorded = event.get("commit") if event else None
        if pushed and pushed == recorded and not self.worktree.has_held(pushed):
            return self._read(pushed, self._known_tips())  # this clone's branch has older work
        if self._has_pull_request and self._not_taken_in:
            return None  # it could not be pushed
        if not (tip and (tip == recorded or self._is_noted_finished(tip, issue))):
            return None
        change = self._read(tip, self._known_tips())
        return self._linked(change, issue) if change.paths and self.files.is_clean() else None

    def begin_run(self) -> None:
        self._memo.update(finished="", ended_well=None)

    def forget_finished(self) -> None:
        self._memo.update(finished="")

    # After the agent

    def count_as_earlier_work(self) -> None:
        """Treat what bd has just committed as left by an earlier run, and so maybe unfinished."""
        self._opened_at = str(self.worktree.tip())

    def take(self, issue: OwnFields) -> Change | None:
        """The agent's change, or None if it made none. Raises Ended if it cannot be delivered."""
        self._memo.update(ended_well=changes.last_fresh_start(issue))
        head = self.files.committed_head()
        known = self._known_tips()
        change = self._read(head, known)
        if not change.paths:
            return None
        earlier = EarlierWork(self._target, issue, known)
        self._refuse_faults(change, issue, earlier)
        is_complete = self._was_complete or earlier.is_due_rebase(change)
        if not is_complete and earlier.repeats(change, self._opened_at):
            self.has_unfinished_work = True
            return None
        return self._linked(change, issue)

    def pushed_by_agent(self) -> str | None:
        """The agent's last commit, if the agent has pushed its work to the target itself."""
        target, tip = self._target, str(self.worktree.tip())
        if tip == self._opened_at or not target.holds(tip):
            return None
        # A rebase gives the agent's commits other hashes, but keeps their messages.
        made = {it.message for it in target.code.read(self.worktree.commits_made())}
        for commit in target.code.commits([tip, f"^{self._opened_at}"], merges=False):
            if commit.message in made and target.code.paths(commit.sha):
                return commit.sha
        return None

    def has_change(self) -> bool:
        tip = self.worktree.tip()
        with suppress(Ended):
            return not self.files.is_clean() or bool(
                tip and self._read(tip, self._known_tips()).paths
            )
        return True

    def bases(self) -> list[str]:
        tip = self.worktree.tip()
        return git_changes.bases_of(self._target, tip, self._known_tips()) if tip else []

    def lacks_pushed_commits(self) -> bool:
        """Whether someone has pushed to the branch since the job began."""
        before, latest = self._published, self._target.fetch_branch(self.name)
        self._published = None if latest == self._outdated else latest
        return self._published not in (None, before) and not self.worktree.has_held(
            str(self._published)
        )

    def publish(self) -> str | None:
        """Push the branch. It replaces the remote's only if that is merged, or was once in it."""
        is_replaced = self._published and self.worktree.has_held(self._published)
        return self._target.publish(self.name, self._published if is_replaced else self._outdated)

    def publish_landed(self, issue: OwnFields, tip: str, warn: Callable[[str], None]) -> str | None:
        """Like `publish`, for a change that `take` has not seen."""
        try:
            change = self._read(tip, known := self._known_tips())
            refuse_faults(self._target, change, known)
            self._refuse_leaving_out(change, EarlierWork(self._target, issue, known))
        except Ended as fault:
            return fault.outcome.message
        if refusal := self.publish():
            warn(f"{self.name} is not pushed: {refusal}")
        return refusal and "The remote has refused it"

    def tidy(self, issue: OwnFields, *, keep_unmerged: bool, merged: str | None = None) -> None:
        """Remove the worktree if its work is safe elsewhere, and the branch too if it is merged.

        `merged` is a tip whose change is known to be on the target.
        """
        worktree = self.worktree
        with suppress(BdError, OSError):  # what cannot be removed stays
            if not (tip := worktree.tip()):
                return
            is_merged = tip == merged or self._is_merged(tip, issue)
            if not is_merged and (keep_unmerged or worktree.has_submodule_clones()):
                return
            if worktree.find() and not self.files.is_clean():
                return
            is_open = issue["status"] != "closed"
            if is_open and self._target.holds(tip) and worktree.has_ignored_files():
                return  # the agent's work may be in files that git ignores
            is_in_use = worktree.used_by_person()
            worktree.remove(tip if is_merged and not is_in_use else None)
            self._memo.remove()
            if is_merged and self._published == tip:
                self._target.withdraw(self.name, tip)

    def _linked(self, change: Change, issue: OwnFields) -> Change:
        """The change with `Refs: ID`. It is noted as finished first, since signing may fail."""
        self._memo.update(finished=change.tip, judgement=changes.last_judgement(issue))
        whole = git_changes.linked(self._target, change, self._id, self._published)
        if whole.tip != change.tip:
            self.worktree.replace_tip(change.tip, whole.tip)
            self._memo.update(finished=whole.tip)
        return whole

    def _is_noted_finished(self, tip: str, issue: OwnFields) -> bool:
        return self._memo.is_finished(tip, changes.last_judgement(issue))

    def _is_merged(self, tip: str, issue: OwnFields) -> bool:
        arrivals = [*changes.pushed_as(issue, tip), tip]
        return tip in changes.merged_tips(issue) or any(map(self._target.holds, arrivals))

    def _refuse_faults(self, change: Change, issue: OwnFields, earlier: EarlierWork) -> None:
        refuse_faults(self._target, change, earlier.known_tips)
        if self._has_pull_request or reviews.wants_review(issue, ()):
            self._refuse_leaving_out(change, earlier)
        earlier.refuse_repeat(change, self._opened_at)

    def _refuse_leaving_out(self, change: Change, earlier: EarlierWork) -> None:
        """The push of the change would replace the commits that others have added."""
        left_out = f"The job left out what was pushed to {self.name}"
        if (pushed := self._not_taken_in) and not self.worktree.has_held(pushed):
            raise Ended("failed", f"{left_out}. Run `git merge {pushed[:12]}`")
        if self._published and (sha := earlier.first_left_out(change, self._published)):
            raise Ended("failed", f"{left_out}. Run `git cherry-pick {sha[:12]}`")

    def _read(self, tip: str, known: list[str]) -> Change:
        if (base := git_changes.base_of(self._target, tip, known)) is None:
            raise Ended("failed", f"{self.name} shares no history with {self._target.name}")
        return read_change(self._target, base, tip)

    def _known_tips(self) -> list[str]:
        """The target's tip, and then its former tips that a force-push has removed."""
        latest = self._target.tip()
        return [latest, *self._target.removed_tips([*self._memo.starts, *self._seen_elsewhere])]
