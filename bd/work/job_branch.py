"""A job's branch: getting it ready for the agent, and taking the change that the agent leaves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bd.errors import BdError
from bd.git import changes as git_changes
from bd.git.changes import Change, read_change
from bd.git.target import Target
from bd.git.worktrees import Worktree
from bd.model import changes, credentials, pull_requests, reviews
from bd.model.events import events_of
from bd.model.issue import OwnFields
from bd.model.text import listed, one_line
from bd.work.delivery import refuse_faults
from bd.work.outcomes import Ended
from bd.work.workspace import Workspace

_MOST_BRANCHES_NAMED = 3
_MOST_SEARCHED = 1 << 20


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
        was_there = worktree.find()
        worktree.open(self._published or latest)
        if was_there and self._memo.parked and self._is_clean():
            worktree.switch(to_branch=True)
        self._memo.update(parked="")
        if not was_there:  # a hook or a rule for line ends may make a fresh checkout dirty
            self._memo.update(litter=self.uncommitted())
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
        is_clean = self._is_clean()
        if (pushed := self._published) and not worktree.has_held(pushed):
            if not (is_clean and worktree.fast_forward(pushed)):
                steps.append(f"Someone has pushed to {self.name}. Run `git merge {pushed[:12]}`.")
                self._due_merge = self._not_taken_in = pushed
        elif is_clean and worktree.tip() != latest and target.holds(str(worktree.tip())):
            worktree.fast_forward(latest)
        if not is_clean:
            unfinished = "An earlier attempt left unfinished work. See `git status`, and go on."
            return [unfinished, *steps * can_merge]
        if (tip := str(worktree.tip())) == latest:
            return steps * can_merge
        base = git_changes.base_of(target, tip, self._known_tips()) or latest
        if base != latest:
            # A merge would bring back commits that were removed from the target by force.
            self._due_merge = self._due_merge or (latest if target.holds(base) else None)
            rebase = target.name if target.holds(base) else f"--onto {target.name} {base[:12]}"
            steps.append(
                f"{target.name} has moved. Run `git rebase {rebase}`, and resolve any conflicts."
            )
        return [f"Go on from earlier work. See `git log {base[:12]}..`.", *steps * can_merge]

    def merge_for_agent(self) -> list[str]:
        """Begin the merge that the agent cannot make itself. Returns steps for the prompt."""
        commit, self._due_merge = self._due_merge, None
        if commit and self._is_clean() and self.worktree.begin_merge(commit):
            times = self.uncommitted()
            self._memo.update(conflicts={it: times.get(it, 0) for it in self.worktree.conflicts()})
        if not (files := self.worktree.conflicts()):
            return []
        names = one_line(listed(files, 50))
        return [
            f"Newer commits are being merged in. Resolve the conflicts in {names}. "
            "Edit or delete each of those files, or `touch` one that is right as it is."
        ]

    def is_untouched(self) -> bool:
        """Whether the worktree has nothing but the target's files, and what the setup made."""
        return self._target.holds(str(self.worktree.tip())) and self._is_clean()

    def uncommitted(self) -> dict[str, int]:
        state = self.worktree.state()
        return state.uncommitted if state else {}

    def excuse_setup(self, before: dict[str, int]) -> None:
        """Note the files that the setup has changed. They are not the agent's to commit."""
        agents = {path for path, at in before.items() if self._memo.litter.get(path) != at}
        self._memo.update(litter={p: at for p, at in self.uncommitted().items() if p not in agents})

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
        return self._linked(change, issue) if change.paths and self._is_clean() else None

    def begin_run(self) -> None:
        self._memo.update(finished="", ended_well=None)

    def forget_finished(self) -> None:
        self._memo.update(finished="")

    # After the agent

    def stage_what_is_left(self) -> bool:
        """Stage the agent's uncommitted work. False if there is none, or `take` must refuse it."""
        worktree, state = self.worktree, self.worktree.state()
        under_way = worktree.under_way()
        if state is None or state.branch != self.name or under_way not in ([], ["MERGE_HEAD"]):
            return False
        own = self._beyond_litter(state.uncommitted)
        if not (own or under_way):
            return False
        # Only a merge that bd began can be resolved by editing alone.
        begun, now = self._memo.conflicts if under_way else {}, state.uncommitted
        if left := [it for it in worktree.conflicts() if begun.get(it, now[it]) == now[it]]:
            raise Ended("failed", f"The job left conflicts in {one_line(listed(left))}")
        new = worktree.new_files().intersection(own)
        if secret := sorted(it for it in new if _has_credential(Path(worktree.path, it))):
            raise Ended(
                "failed",
                f"The job left a credential in {one_line(listed(secret))}, so bd did not commit "
                f"for it. Remove it or, if it is only an example, {credentials.MARK_THE_LINE}",
            )
        return worktree.stage_all(but=now.keys() - own)

    def count_as_earlier_work(self) -> None:
        """What bd has just committed was there before this run, and so may be unfinished."""
        self._opened_at = str(self.worktree.tip())

    def take(self, issue: OwnFields) -> Change | None:
        """The agent's change, or None if it made none. Raises Ended if it cannot be delivered."""
        self._memo.update(ended_well=changes.last_fresh_start(issue))
        state = self.worktree.state()
        if state is None:
            raise Ended("failed", "The job left its worktree so that git cannot read it")
        if state.branch != self.name:
            raise Ended("failed", f"The job left its worktree off the branch {self.name}")
        if self.worktree.under_way():
            raise Ended("failed", "The job left a merge, a rebase or `git am` half done")
        if files := self._beyond_litter(state.uncommitted):
            raise Ended("failed", f"The job did not commit {one_line(listed(files))}")
        known = self._known_tips()
        change = self._read(state.head, known)
        if not change.paths:
            return None
        self._refuse_faults(change, issue, known)
        is_complete = self._was_complete or self._is_due_rebase(change, issue)
        if not is_complete and self._repeats(change, self._opened_at):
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
            return not self._is_clean() or bool(tip and self._read(tip, self._known_tips()).paths)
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

    def vacate(self) -> None:
        """Let a reviewer check the branch out. Files that git ignores stay, as they may be work."""
        worktree = self.worktree
        with suppress(BdError, OSError):
            if worktree.find() and self._is_clean():
                if worktree.has_ignored_files() or worktree.has_submodule_clones():
                    self._memo.update(parked=str(worktree.tip()))
                    worktree.switch(to_branch=False)
                else:
                    worktree.remove(None)

    def publish(self) -> str | None:
        """Push the branch. It replaces the remote's only if that is merged, or was once in it."""
        is_replaced = self._published and self.worktree.has_held(self._published)
        return self._target.publish(self.name, self._published if is_replaced else self._outdated)

    def publish_landed(self, issue: OwnFields, tip: str, warn: Callable[[str], None]) -> str | None:
        """Like `publish`, for a change that `take` has not seen."""
        try:
            change = self._read(tip, known := self._known_tips())
            refuse_faults(self._target, change, known)
            self._refuse_leaving_out(change, issue)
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
            if worktree.find() and not self._is_clean():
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

    def _refuse_faults(self, change: Change, issue: OwnFields, known: list[str]) -> None:
        target = self._target
        refuse_faults(target, change, known)
        if self._has_pull_request or reviews.wants_review(issue, ()):
            self._refuse_leaving_out(change, issue)
        is_judged = changes.rejected(issue) and not self._is_due_rebase(change, issue)
        if is_judged and self._repeats_rejected(change, issue):
            raise Ended("failed", "The job added nothing since its work was sent back", change.tip)
        if change.tree in map(target.tree_of, target.code.existing(changes.sent_back(issue))):
            cause = "was sent back" if changes.rejected(issue) else "failed the check"
            raise Ended("failed", f"The job added nothing since its work {cause}")

    def _refuse_leaving_out(self, change: Change, issue: OwnFields) -> None:
        """The push of the change would replace the commits that others have added."""
        code, left_out = self._target.code, f"The job left out what was pushed to {self.name}"
        if (pushed := self._not_taken_in) and not self.worktree.has_held(pushed):
            raise Ended("failed", f"{left_out}. Run `git merge {pushed[:12]}`")
        own = code.existing(changes.commits_in(events_of(issue, "land", "finished")))
        if not (self._published and own):
            return
        # A rebase gives a commit another hash, and may alter its edits, but keeps its subject.
        kept = "\n".join(it.message for it in code.commits([change.tip, f"^{change.base}"]))
        known = [f"^{it}" for it in (*own, *self._known_tips())]
        added = code.commits([self._published, *known], merges=False)
        if not (missing := [it.sha for it in added if it.message.partition("\n")[0] not in kept]):
            return
        # A rebase also drops a commit whose edits the target has gained.
        gained = code.commits([change.base, *(f"^{it}" for it in own)], merges=False)
        there, patches = code.patch_ids([it.sha for it in gained]), code.patch_ids(missing)
        for sha in reversed(missing):
            if sha in patches and patches[sha] not in there.values():
                raise Ended("failed", f"{left_out}. Run `git cherry-pick {sha[:12]}`")

    def _is_due_rebase(self, change: Change, issue: OwnFields) -> bool:
        """A pull request's failing check or conflict may need no more than a newer base."""
        if not pull_requests.may_need_only_rebase(issue):
            return False
        tips = self._target.code.existing(changes.rejected(issue))
        return bool(tips) and change.tree not in map(self._target.tree_of, tips)

    def _repeats_rejected(self, change: Change, issue: OwnFields) -> bool:
        """Whether the change is one that was rejected, though perhaps rebased or reworded."""
        code, rejected = self._target.code, changes.rejected(issue)
        tips = code.existing(rejected)
        if changes.is_just_rejected(issue):  # the reviewer may have added commits
            tips.add(self._opened_at)
        if any(self._repeats(change, tip) for tip in tips):
            return True
        landing = issue.get("landing", {})  # this clone may lack the commit, but not its patch id
        is_absent = landing.get("commit") in set(rejected) - tips
        patches = landing.get("squash_patch_ids", ()) if is_absent else ()
        return code.combined_patch_id(change.base, change.tip) in patches

    def _repeats(self, change: Change, tip: str) -> bool:
        target = self._target
        base = git_changes.base_of(target, tip, self._known_tips())
        if base is None or base == tip:
            return False
        return git_changes.is_repeat(target, change, read_change(target, base, tip))

    def _read(self, tip: str, known: list[str]) -> Change:
        if (base := git_changes.base_of(self._target, tip, known)) is None:
            raise Ended("failed", f"{self.name} shares no history with {self._target.name}")
        return read_change(self._target, base, tip)

    def _known_tips(self) -> list[str]:
        """The target's tip, and then its former tips that a force-push has removed."""
        latest = self._target.tip()
        return [latest, *self._target.removed_tips([*self._memo.starts, *self._seen_elsewhere])]

    def _is_clean(self) -> bool:
        state = self.worktree.state()
        if state is None or self.worktree.under_way():
            return False
        is_in_place = state.branch == self.name or state.head == self._memo.parked
        return is_in_place and not self._beyond_litter(state.uncommitted)

    def _beyond_litter(self, uncommitted: dict[str, int]) -> list[str]:
        """The uncommitted files, except those that are still as the setup left them."""
        return [path for path, at in uncommitted.items() if self._memo.litter.get(path) != at]


def _has_credential(path: Path) -> bool:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return credentials.holds_any(file.read(_MOST_SEARCHED))
    return False
