"""Making commits, and asking how they are related."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from dulwich.objects import Commit, ObjectID

from bd.errors import Refused, StorageError
from bd.git.objects import COMMIT, Objects
from bd.git.process import text_of, words_of
from bd.git.repository import content_of

# Most questions concern a few commits in a row, which a short walk answers.
_SHORT_WALK = 200


class CommitInfo(NamedTuple):
    tree: str
    parents: list[str]
    author: str
    time: int
    message: str


class Commits:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._repository = objects.repository
        self._parsed = lru_cache(maxsize=1024)(self._parse)
        self.reread_shallow()

    def reread_shallow(self) -> None:
        self.shallow = set(text_of(content_of(self._repository.common_dir, "shallow")).split())

    def read(self, sha: str) -> CommitInfo:
        commit = self._parsed(sha)
        return CommitInfo(
            commit.tree.decode(),
            [] if sha in self.shallow else [parent.decode() for parent in commit.parents],
            text_of(commit.author).partition(" <")[0],
            commit.commit_time,
            commit.message.decode("utf-8", "replace"),
        )

    def tree(self, sha: str | None) -> str | None:
        return self._parsed(sha).tree.decode() if sha else None

    def create(self, tree: str, parents: Sequence[str], message: str, seconds: int) -> str:
        """A commit under the user's git identity, signed if their config asks for that."""
        author, committer = self._identity("author"), self._identity("committer")
        if self._repository.config_flag("commit.gpgsign"):
            return self._create_signed(tree, parents, message)
        zone = time.localtime().tm_gmtoff // 60 * 60
        return self._add(tree, parents, message, (author, committer), seconds, zone)

    def copy(self, sha: str, tree: str, parents: Sequence[str], message: str) -> str:
        """The commit with another tree, parents and message. Its author stays."""
        old = self._parsed(sha)
        if self._repository.config_flag("commit.gpgsign"):
            name, _, email = text_of(old.author).rstrip(">").partition(" <")
            author = {"NAME": name, "EMAIL": email, "DATE": f"@{old.author_time} +0000"}
            variables = {f"GIT_AUTHOR_{part}": value for part, value in author.items()}
            return self._create_signed(tree, parents, message, variables)
        people = (old.author, old.committer)
        return self._add(tree, parents, message, people, old.commit_time, old.commit_timezone)

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `older` is `newer` or in its history."""
        sha = newer
        for _ in range(_SHORT_WALK):
            parents = self.read(sha).parents
            if sha == older or older in parents:
                return True
            if not parents or self._parsed(sha).commit_time < self._parsed(older).commit_time:
                break
            sha = parents[0]
        return older in self.merge_bases([older], newer)

    def merge_bases(self, ours: Sequence[str], theirs: str) -> list[str]:
        """The best common ancestors of `theirs` and of a merge of `ours`."""
        from dulwich.graph import find_merge_base

        # find_merge_base wants a Repo, but uses only these parts of one.
        ancestry = SimpleNamespace(
            get_parents=lambda sha, commit=None: [
                parent.encode() for parent in self.read(sha.decode()).parents
            ],
            shallows=set(),
        )
        repo: Any = SimpleNamespace(object_store=_ByBytes(self), parents_provider=lambda: ancestry)
        heads = [ObjectID(sha.encode()) for sha in (theirs, *ours)]
        return sorted(sha.decode() for sha in find_merge_base(repo, heads))

    def since(self, base: str | None, tip: str) -> list[str]:
        """The commits that `tip` has and `base` lacks, newest first."""
        found: list[str] = []
        sha = tip
        while sha != base and len(found) < _SHORT_WALK:
            found.append(sha)
            parents = self.read(sha).parents
            if len(parents) != 1:
                break
            sha = parents[0]
        if sha == base:
            return found
        self._objects.flush()
        return self._repository.output("rev-list", tip, *([f"^{base}"] if base else [])).split()

    def _add(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        people: tuple[bytes, bytes],
        seconds: int,
        zone: int,
    ) -> str:
        commit = Commit()
        commit.tree = ObjectID(tree.encode())
        commit.parents = [ObjectID(parent.encode()) for parent in parents]
        commit.author, commit.committer = people
        commit.author_time = commit.commit_time = seconds
        commit.author_timezone = commit.commit_timezone = zone
        commit.message = message.encode("utf-8", "replace")
        return self._objects.add(COMMIT, commit.as_raw_string())

    def _parse(self, sha: str) -> Commit:
        commit = Commit()
        commit.set_raw_string(self._objects.read(sha))
        return commit

    def _identity(self, role: str) -> bytes:
        name, email = (
            self._repository.environment.get(f"GIT_{role}_{part}".upper())
            or self._repository.config(f"{role}.{part}")
            or self._repository.config(f"user.{part}")
            for part in ("name", "email")
        )
        if name and email and not re.search(r"[<>\n]", name + email):
            return f"{name.strip()} <{email.strip()}>".encode("utf-8", "replace")
        done = self._repository.run("var", f"GIT_{role.upper()}_IDENT")
        if done.returncode:
            raise Refused(
                "git does not know who you are, and every change is a commit",
                'Run `git config --global user.name "Your Name"` and '
                "`git config --global user.email you@example.com`.",
                code="no_identity",
            )
        return done.stdout.rpartition(b">")[0] + b">"

    def _create_signed(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        self._objects.flush()
        durably = ("-c", "core.fsync=loose-object")
        arguments = ["commit-tree", "-S", tree, *(f"-p{parent}" for parent in parents)]
        done = self._repository.run(
            *durably, *arguments, stdin=message.encode("utf-8", "replace"), environment=variables
        )
        if done.returncode:
            raise StorageError(
                f"git could not sign the commit: {words_of(done.stderr)}",
                "commit.gpgsign is on. Check that `git commit` can sign.",
                code="signing_failed",
            )
        return text_of(done.stdout)


class _ByBytes:
    def __init__(self, commits: Commits) -> None:
        self._commits = commits

    def __getitem__(self, sha: bytes) -> Commit:
        return self._commits._parsed(sha.decode())
