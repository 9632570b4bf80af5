"""Moving a clone's own changes onto a history that has replaced the one that they were made on.

A commit keeps its operation id through a rewrite, unless someone squashes it or edits its message.
The ids tell which of the old commits have a copy in the new history, and which were dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

from bd.git import log
from bd.git.database import Database
from bd.model.graph import reachable
from bd.model.secrets import Scrubber, edited_by_hand, replacements
from bd.store.history.past import document_at
from bd.store.history.rewrite.copying import Rewriter, operation_for

# Merges our commit with theirs, and returns the result.
Join = Callable[[str, str], str]


class Divergence:
    """The commits that `ours` has and `theirs` lacks, and the copies that `theirs` has of them."""

    def __init__(self, git: Database, ours: str, theirs: str) -> None:
        self._git, self._ours, self._theirs = git, ours, theirs
        git.objects.flush()
        self.own = own = log.operations(git.repository, ours, without=theirs)
        listing = log.operations(git.repository, theirs) if own else {}
        known = {name: sha for sha, name in listing.items()}
        names = {sha: name if name in known else operation_for(sha) for sha, name in own.items()}
        pairs = {sha: known[name] for sha, name in names.items() if name in known}
        # Each old commit and its copy. Other names may match by chance, so one id must match.
        self.pairs = pairs if any(names[sha].isalnum() for sha in pairs) else {}

    @cached_property
    def rewritten(self) -> set[str]:
        """Our commits that the rewrite covered. Any without a copy was left out on purpose."""
        return self.with_ancestors(self.pairs)

    def with_ancestors(self, commits: Collection[str]) -> set[str]:
        """Those of the commits and of their ancestors that `theirs` lacks."""

        def parents(sha: str) -> list[str]:
            return [it for it in self._git.commits.read(sha).parents if it in self.own]

        return set(reachable([sha for sha in commits if sha in self.own], parents))

    def follow(self) -> Rewriter:
        """Copy our later commits onto the copies of their parents."""
        rewriter = Rewriter(self._git, self._scrubber(self.rewritten), dict(self.pairs))
        for sha in self.own:
            if sha not in self.rewritten:
                rewriter.copy(sha, onto_other_content=True)
            elif sha not in self.pairs:
                parents = self._git.commits.read(sha).parents
                rewriter.copies[sha] = (
                    rewriter.copies.get(parents[0], parents[0]) if parents else self._theirs
                )
        return rewriter

    def replay(self, dropped: set[str], join: Join) -> Rewriter:
        """Copy onto the tip of `theirs` the commits that are neither dropped nor rewritten."""
        old = dropped | self.rewritten
        rewriter = Rewriter(self._git, self._scrubber(old), dict.fromkeys(old, self._theirs))
        copies = rewriter.copies
        for sha in self.own:
            parents = self._git.commits.read(sha).parents
            if sha in old:
                continue
            copies |= {parent: self._theirs for parent in parents if parent not in self.own}
            if len(parents) > 1:  # copying its tree would bring in the old side's content
                copies[sha] = copies[parents[0]]
                for parent in parents[1:]:
                    copies[sha] = join(copies[parent], copies[sha])
            else:
                rewriter.copy(sha, onto_other_content=True)
        return rewriter

    def _scrubber(self, old: set[str]) -> Scrubber:
        """Find the secrets by comparing old commits with their copies, to keep them out of ours."""
        git, found = self._git, dict[str, str]()
        if len(old) == len(self.own):
            return Scrubber(found)
        for sha, copy in self.pairs.items():
            found |= self._replaced_in(sha, copy)
        if unpaired := [sha for sha in self.own if sha in old and sha not in self.rewritten]:
            for path, _, _ in git.changes(unpaired[-1], self._theirs):
                versions = (document_at(git, it, path) for it in (unpaired[-1], self._theirs))
                found |= edited_by_hand(*versions)
        return Scrubber(found)

    def _replaced_in(self, sha: str, copy: str) -> dict[str, str]:
        """Each text that the commit added and its copy lacks, with what replaced that text."""
        git = self._git

        def written(commit: str) -> set[str]:
            parent = next(iter(git.commits.read(commit).parents), None)
            return {change.path for change in git.changes(parent, commit) if change.new}

        paths = [(path, path) for path in written(sha)]
        if gone := [path for path, _ in paths if not git.entry(copy, path)]:
            came = [path for path in written(copy) if not git.entry(sha, path)]
            if len(gone) == len(came) == 1:  # a memory whose key held the secret
                paths.append((gone[0], came[0]))
        found: dict[str, str] = {}
        for before, after in paths:
            if git.entry(sha, before) != git.entry(copy, after):
                found |= replacements(document_at(git, sha, before), document_at(git, copy, after))
        return found
