"""Merging other commits into the local branch, and restoring any that a git command dropped."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from bd.errors import InvalidDocument
from bd.formats import documents, layout
from bd.git import log
from bd.model.issue import same_birth
from bd.model.merge import uphold
from bd.store.branch import Branch, Moves
from bd.store.history.merge import merge_again, merge_commits, store_document
from bd.store.history.past import check_is_ledger, document_at
from bd.store.history.rewrite.old_history import OldHistory

if TYPE_CHECKING:
    from bd.store.history.rewrite.copying import Rewriter
    from bd.store.history.rewrite.following import Divergence

# What a person has chosen to do about published commits that the remote no longer has.
Choice = Literal["restore", "take"]


class Merger:
    """Merges into the local branch, and collects the renamed ids and the clashes for a report."""

    def __init__(self, branch: Branch) -> None:
        self._branch = branch
        self._git = branch.git
        self._old = OldHistory(branch)
        self.renamed: dict[str, str] = {}
        self.clashed: list[str] = []
        self.was_rewritten = False

    def take_published(
        self, published: str, *, replaces: str | None = None, choice: Choice | None = None
    ) -> None:
        """Merge a tip of the remote's branch, and note it as seen. The remote wins a clash.

        `replaces` is the seen tip that the remote is known to have dropped. Its commits stay on
        the local branch, to be pushed again, unless they were rewritten or `choice` is to take.
        """
        branch, commits = self._branch, self._git.commits
        subject = f"merge {branch.remote_name}/{branch.name}"
        with branch.lock:
            self.recover()
            while True:
                tip, seen = branch.tip(), branch.seen()
                if seen and seen != replaces and not commits.is_ancestor(seen, published):
                    published = seen  # another process has seen a later tip meanwhile
                ours = tip and self._on_history_of(published, tip, seen, choice)
                merged = self._with_published(ours, published, seen, subject) if ours else published
                stored = branch.repository.read_ref(branch.seen_ref)
                if self._move(
                    {branch.seen_ref: (stored, published), branch.ref: (tip, merged)}, subject
                ):
                    break
            branch.sharing.note_shared(branch.remote_name or "")
            if self.was_rewritten:
                branch.session.warn_once(
                    f"The ledger's history was rewritten. This clone now has that of "
                    f"{branch.remote_name}, with its own unpushed changes on top."
                )
            self._old.remove()

    def take_unpublished(self, other: str, source: str) -> None:
        """Merge a commit that no remote has confirmed. The local branch wins a clash."""
        branch = self._branch
        with branch.lock:
            while tip := self.recover():
                if (clean := self._without_old_history(other, tip)) != other:
                    self._old.plan_removal(other)
                merged = self.joined(clean, tip, f"merge {source}")
                if self._move(
                    {branch.ref: (tip, self._upheld(branch.seen(), merged))}, f"merge {source}"
                ):
                    break
            self._old.remove()

    def recover(self) -> str | None:
        """Restore commits that git dropped from the branch, and return its tip. Needs the lock."""
        branch = self._branch
        while (tip := branch.tip()) != (last := branch.last_tip()):
            if branch.session.readonly or branch.repository.is_checked_out(branch.ref):
                break
            mended = self._with_dropped_commits(tip, last)
            if mended is None:
                branch.state.remove(branch.last_tip_file)
            elif self._move({branch.ref: (tip, self._upheld(branch.seen(), mended))}, "recover"):
                self._see_what_git_brought(mended, is_first_use=last is None)
                branch.note_tip(branch.tip() or mended)
                return branch.tip()
        return tip

    def _see_what_git_brought(self, tip: str, *, is_first_use: bool) -> None:
        """Mark as seen the commits that git fetched, so that bd does not push them as its own."""
        branch, seen = self._branch, self._branch.seen()
        published = None
        if branch.tracked() not in (None, seen):
            tracking = branch.sharing.tracking_ref(branch.remote_name or "")
            published = log.fork_point(branch.repository, tracking, tip)
        elif is_first_use and not seen and branch.sharing.is_bare_clone():
            published = tip
        if published and (seen is None or self._git.commits.is_ancestor(seen, published)):
            stored = branch.repository.read_ref(branch.seen_ref)
            self._move({branch.seen_ref: (stored, published)}, "recover")

    def _on_history_of(
        self, published: str, tip: str, seen: str | None, choice: Choice | None
    ) -> str:
        """Copy our unpushed commits onto `published` if that is a rewrite. Returns our new tip."""
        commits = self._git.commits
        is_replaced = bool(seen and not commits.is_ancestor(seen, published))
        if seen and not is_replaced and commits.is_ancestor(seen, tip):
            return tip
        apart = self._old.divergence(tip, published)
        if seen and is_replaced:
            lost = self._old.divergence(seen, published)
            if choice == "take" and seen not in lost.rewritten:
                self.was_rewritten = True
                return self._taken(apart, set(lost.own), tip, published)
            if choice == "restore":
                self._old.note_dropped(self._old.dropped() - lost.own.keys())
            if lost.pairs:  # git may have put the new history on the local branch already
                self.was_rewritten = True
                self._old.plan_removal(tip, seen)
        if not apart.pairs:
            return tip
        self.was_rewritten = True
        copies = self._reported(apart.follow())
        self._old.note_successors(copies)
        if not seen:
            self._old.plan_removal(tip)
        return copies[tip]

    def _taken(self, apart: Divergence, dropped: set[str], tip: str, published: str) -> str:
        """Copy onto `published` the commits of `tip` that were never published."""
        branch = self._branch
        copies = self._replayed(apart, dropped)
        # A watcher whose commit was dropped resumes where the histories part, and misses nothing.
        bases = self._git.commits.merge_bases([branch.seen() or tip], published)
        start = bases[0] if bases else log.first_commit(branch.repository, published)
        self._old.note_successors(dict.fromkeys(apart.own, start) | apart.pairs)
        self._old.note_dropped(self._old.dropped() | dropped)
        self._old.plan_removal(tip, branch.seen())
        return copies.get(tip, tip)

    def _without_old_history(self, ours: str, theirs: str) -> str:
        """Copy `ours` without any history that `theirs` has replaced. Returns the resulting tip."""
        apart = self._old.divergence(ours, theirs)
        if dropped := apart.with_ancestors(self._old.dropped()):
            return self._replayed(apart, dropped)[ours]
        return self._reported(apart.follow())[ours] if apart.pairs else ours

    def _replayed(self, apart: Divergence, dropped: set[str]) -> dict[str, str]:
        return self._reported(apart.replay(dropped, partial(self.joined, subject="merge")))

    def _reported(self, rewriter: Rewriter) -> dict[str, str]:
        """Say which changes could not be copied as they were. Returns the copies."""
        state, warn = self._branch.state, self._branch.session.warn_once
        self.renamed |= rewriter.renamed
        for old_id, new_id in rewriter.renamed.items():
            warn(f"{old_id} is taken by a published issue, so yours is now {new_id}")
        for path, changes in rewriter.left_out.items():
            name = f"left-out/{layout.stem(path)}.json"
            saved = state.recall(name).get("changes", [])
            saved += [change for change in changes if change not in saved]
            text = json.dumps({"changes": saved}, indent=2, ensure_ascii=False)
            state.write(name, text.encode("utf-8", "replace"), durable=True)
            warn(
                f"Some unpushed changes to {layout.stem(path)} build on what the new history "
                f"no longer has. They are left out, and saved in {state.path(name)}"
            )
        return rewriter.copies

    def _with_dropped_commits(self, tip: str | None, last: str | None) -> str | None:
        branch, git = self._branch, self._git
        if last and git.objects.find(last) is None:
            branch.session.warn_once(
                f"Git moved the branch {branch.name}, and has since removed commit {last[:12]}, "
                "where bd had left it. Any changes that were not pushed are lost."
            )
            return tip
        if last is None:
            return tip
        dropped = self._old.dropped()
        if tip and dropped and not dropped.isdisjoint(git.commits.since(last, tip)):
            self._old.plan_removal(tip)
            return self.joined(self._without_old_history(tip, last), last, "recover")
        if tip and git.commits.is_ancestor(last, tip):
            return self._with_merges_redone(tip, last)
        if tip:
            check_is_ledger(git, tip, f"The branch {branch.name}", last)
        mended = self.joined(self._without_old_history(last, tip), tip, "recover") if tip else last
        if mended != tip:
            deed, record = "moved" if tip else "deleted", branch.state.path(branch.last_tip_file)
            branch.session.warn_once(
                f"Git {deed} the branch {branch.name}, and bd has put back what that dropped. "
                f"To drop it for good, remove {record} as well."
            )
        return mended

    def _with_merges_redone(self, tip: str, last: str) -> str:
        """Redo the merges that git made. Git merges by lines, and so may have lost an edit."""
        branch, commits = self._branch, self._git.commits
        published = filter(None, (branch.seen(), branch.tracked()))
        for merge in log.merges_by_git(branch.repository, tip, last, *published):
            if (tree := merge_again(self._git, merge).tree) != commits.tree(merge):
                redone = branch.commit(tree, [merge], "restore what a merge by git dropped")
                tip = self.joined(redone, tip, "recover")
        return tip

    def joined(self, ours: str, theirs: str, subject: str) -> str:
        commits = self._git.commits
        if commits.is_ancestor(ours, theirs):
            return theirs
        if commits.is_ancestor(theirs, ours):
            return ours
        outcome = merge_commits(self._git, ours, theirs)
        self.renamed |= outcome.renamed
        self.clashed += outcome.clashed
        for warning in outcome.warnings:
            self._branch.session.observer.warn(warning)
        # The published side first, so that the remote's first-parent line never changes.
        return self._branch.commit(outcome.tree, [theirs, ours], subject)

    def _with_published(self, ours: str, published: str, seen: str | None, subject: str) -> str:
        commits = self._git.commits
        bases = (
            [] if commits.is_ancestor(ours, published) else commits.merge_bases([ours], published)
        )
        if bases in ([], [seen]):
            return self.joined(ours, published, subject)
        # We got published commits without a fetch, as in a bundle. That merge may have undone some.
        for base in bases:
            ours = self._upheld(base, ours)
        return self._upheld(published, self.joined(ours, published, subject))

    def _upheld(self, published: str | None, commit: str) -> str:
        """If `commit` undid published changes, add a commit that restores them. Returns the tip."""
        git = self._git
        if published is None or not git.commits.is_ancestor(published, commit):
            return commit
        entries = {}
        for path, old, new in git.changes(published, commit):
            if old and new and layout.kind_of(path) == "issue":
                theirs, ours = (document_at(git, sha, path) for sha in (published, commit))
                if theirs and ours and same_birth(theirs, ours):
                    with suppress(InvalidDocument):
                        if (upheld := documents.check(path, uphold(theirs, ours))) != ours:
                            entries[path] = store_document(git, path, upheld)
        if not entries:
            return commit
        self.clashed += entries
        tree = git.trees.rewrite(git.commits.tree(commit), entries)
        return self._branch.commit(tree, [commit], "restore what was published")

    def _move(self, moves: Moves, reason: str) -> bool:
        moves = {ref: (old, new) for ref, (old, new) in moves.items() if old != new}
        if self._branch.ref in moves:
            self._branch.check_writable()
        return not moves or self._branch.move(moves, reason)
