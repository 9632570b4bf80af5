"""Bringing other commits into the local branch, and bringing back what git took out of it."""

from __future__ import annotations

from contextlib import suppress

from bd.errors import InvalidDocument
from bd.formats import documents, layout
from bd.git import log
from bd.model.issue import same_birth
from bd.model.merge import uphold
from bd.store.branch import Branch, Moves
from bd.store.history import check_is_ledger, document_at
from bd.store.merge import merge_again, merge_commits, store_document
from bd.store.rewrite import drop_old_history, follow_rewrite, is_rewrite


class Merger:
    """It remembers what the merges brought."""

    def __init__(self, branch: Branch) -> None:
        self._branch = branch
        self._git = branch.git
        self.renamed: dict[str, str] = {}
        self.clashed: list[str] = []
        self.was_rewritten = False

    def take_published(self, published: str, *, replaces: str | None = None) -> None:
        """Merge a tip of the remote's branch, and note it as seen. In a clash it stands.

        `replaces` is the seen tip that the remote is known to have dropped.
        """
        branch, commits = self._branch, self._git.commits
        subject = f"merge {branch.remote_name}/{branch.name}"
        with branch.lock:
            self.recover()
            while True:
                tip, seen = branch.tip(), branch.seen()
                if seen and seen != replaces and not commits.is_ancestor(seen, published):
                    published = seen  # another process has seen a later tip meanwhile
                ours = tip
                if tip and not (
                    seen and commits.is_ancestor(seen, published) and commits.is_ancestor(seen, tip)
                ):
                    ours = follow_rewrite(self._git, tip, published)
                merged = self._with_published(ours, published, seen, subject) if ours else published
                stored = branch.repository.read_ref(branch.seen_ref)
                if self._move(
                    {branch.seen_ref: (stored, published), branch.ref: (tip, merged)}, subject
                ):
                    break
            branch.sharing.note_shared(branch.remote_name or "")
            is_replaced = bool(seen and not commits.is_ancestor(seen, published))
            # Git may have put the new history on the local branch already.
            if ours != tip or (seen and is_replaced and is_rewrite(self._git, seen, published)):
                self.was_rewritten = True
                branch.session.warn_once(
                    f"The ledger's history was rewritten. This clone now has that of "
                    f"{branch.remote_name}, with its own unpushed changes on top."
                )
                if is_replaced or not seen:
                    drop_old_history(branch, list(filter(None, (tip, seen))))

    def take_unpublished(self, other: str, source: str) -> None:
        """Merge a commit that no remote has confirmed. In a clash the local branch stands."""
        branch = self._branch
        with branch.lock:
            while tip := self.recover():
                merged = self.joined(follow_rewrite(self._git, other, tip), tip, f"merge {source}")
                if self._move(
                    {branch.ref: (tip, self._upheld(branch.seen(), merged))}, f"merge {source}"
                ):
                    return

    def recover(self) -> str | None:
        """Return the tip, once it has all that bd put on the branch. The caller holds the lock."""
        branch = self._branch
        while (tip := branch.tip()) != (last := branch.last_tip()):
            if branch.session.readonly or branch.repository.is_checked_out(branch.ref):
                break
            mended = self._with_dropped_commits(tip, last)
            if mended is None:
                branch.state.remove(branch.last_tip_file)
            elif self._move({branch.ref: (tip, self._upheld(branch.seen(), mended))}, "recover"):
                branch.note_tip(branch.tip() or mended)
                return branch.tip()
        return tip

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
        if tip and git.commits.is_ancestor(last, tip):
            return self._with_merges_redone(tip, last)
        if tip:
            check_is_ledger(git, tip, f"The branch {branch.name}", last)
        mended = self.joined(follow_rewrite(git, last, tip), tip, "recover") if tip else last
        if mended != tip:
            deed, record = "moved" if tip else "deleted", branch.state.path(branch.last_tip_file)
            branch.session.warn_once(
                f"Git {deed} the branch {branch.name}, and bd has put back what that dropped. "
                f"To drop it for good, remove {record} as well."
            )
        return mended

    def _with_merges_redone(self, tip: str, last: str) -> str:
        """Git merges by lines, or takes one side, so its merge may have lost an edit."""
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
        # Published commits came in by a side door, whose merge may have dropped some of their work.
        for base in bases:
            ours = self._upheld(base, ours)
        return self._upheld(published, self.joined(ours, published, subject))

    def _upheld(self, published: str | None, commit: str) -> str:
        """`commit`, or one on top of it that puts back what it dropped of the published state."""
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
