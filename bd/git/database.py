"""Objects, trees and commits of one repository, together. Importing this imports dulwich."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from bd.git.commits import Commits
from bd.git.objects import Objects
from bd.git.repository import Repository
from bd.git.trees import Entry, FileChange, Trees


class Database:
    def __init__(self, repository: Repository, is_known_folder: Callable[[str], bool]) -> None:
        self.repository = repository
        self.objects = Objects(repository)
        self.trees = Trees(self.objects, is_known_folder)
        self.commits = Commits(self.objects)

    def entry(self, commit: str | None, path: str) -> Entry | None:
        return self.trees.lookup(self.commits.tree(commit), path)

    def expect_rewrite(self, commit: str, paths: Iterable[str]) -> None:
        """Read the commit, and the trees that lead to these paths, in one go."""
        folders = {
            "/".join(parts[:n])
            for it in paths
            for parts in [it.split("/")]
            for n in range(len(parts))
        }
        self.objects.expect([commit, *(f"{commit}:{folder}" for folder in folders)])

    def changes(self, old: str | None, new: str) -> Iterator[FileChange]:
        return self.trees.diff(self.commits.tree(old), self.commits.tree(new))

    def versions(self, commit: str, path: str) -> Iterator[Entry]:
        """What the history of `commit` has had at the path, the newest first."""
        self.objects.flush()
        for sha in self.repository.output(
            "rev-list", commit, "--", f":(top,literal){path}"
        ).split():
            if entry := self.entry(sha, path):
                yield entry

    def objects_of(self, commits: list[str]) -> list[str]:
        """These commits, and the trees and blobs that they add to their parents."""
        found = dict.fromkeys(commits)
        for sha in commits:
            commit = self.commits.read(sha)
            known = [self.commits.read(parent).tree for parent in commit.parents]
            found.update(dict.fromkeys(self.trees.added_objects(commit.tree, known)))
        return list(found)
