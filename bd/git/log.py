"""Questions about the ledger's history that the git binary answers. None needs dulwich."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bd.git.process import lines_of, text_of, words_of
from bd.git.repository import Repository

# A commit's name, or one of its files: old modes and blobs, the new blob, letters, and the path.
_RECORD = r"([0-9a-f]+)\0|:[^\0]* ([0-9a-f]+) [A-Z]+\0([^\0]*)\0"


def count_changes(repository: Repository, old: str | None, new: str) -> int:
    """How many commits `new` has and `old` lacks, apart from merges."""
    return int(repository.output("rev-list", "--count", "--no-merges", *_span(old, new)))


def last_change(repository: Repository, tip: str, path: str) -> str:
    # Git's default simplification follows the first parent that holds the same blob.
    return repository.output("rev-list", "-1", tip, "--", _exactly(path))


def touching(
    repository: Repository, tip: str, path: str, *, since: str | None = None, after: int = 0
) -> list[str]:
    """The commits that may have changed the path, oldest first, after a commit or a time."""
    options = ["--full-history", "--date-order", "--reverse"]
    options += [f"--max-age={after + 1}"] if after else []
    return repository.output("rev-list", *options, *_span(since, tip), "--", _exactly(path)).split()


def latest(repository: Repository, tip: str, limit: int, mentioning: str | None) -> list[str]:
    """The newest commits that are not merges. A limit of 0 means all."""
    options = ["--no-merges", f"--max-count={min(limit, 2**30) or -1}"]
    options += ["--date-order", "--fixed-strings", f"--grep={mentioning}"] if mentioning else []
    return repository.output("rev-list", *options, tip).split()


def after_commit(repository: Repository, old: str, new: str) -> list[str]:
    """The commits that `new` has and `old` lacks, each after its parents."""
    return repository.output("rev-list", "--date-order", "--reverse", new, f"^{old}").split()


def since_second(
    repository: Repository, tip: str, second: int, mentioning: str | None
) -> list[str]:
    """The commits from that second on that are not merges, newest first."""
    options = ["--fixed-strings", f"--grep={mentioning}"] if mentioning else []
    # Git's own --since stops at the first older commit, and clocks differ.
    words = repository.output("rev-list", "--timestamp", "--no-merges", *options, tip).split()
    return [sha for at, sha in zip(words[::2], words[1::2], strict=True) if int(at) >= second]


def matching(repository: Repository, tip: str, *patterns: str) -> list[str]:
    """The commits with a line that fits any of the regular expressions, newest first."""
    searches = (f"--grep={pattern}" for pattern in patterns)
    return repository.output("rev-list", "--date-order", *searches, tip).split()


def has_subject(repository: Repository, old: str | None, new: str, subject: str) -> bool:
    """Whether a commit that `new` has and `old` lacks has that subject."""
    return bool(repository.output("rev-list", "-1", f"--grep=^{subject}$", *_span(old, new)))


def past_tips(repository: Repository, ref: str) -> list[str]:
    """Where the ref is, and where its log says that it has been."""
    logged = text_of(repository.run("rev-list", "--walk-reflogs", ref, "--").stdout).split()
    before_the_log = repository.resolve(f"{ref}@{{{len(logged)}}}")
    return list(dict.fromkeys(filter(None, (repository.resolve(ref), *logged, before_the_log))))


def beyond(repository: Repository, commits: list[str], tip: str) -> list[str]:
    """Those of the commits that are not in the history of `tip`."""
    found = set(
        repository.output("rev-list", "--stdin", f"^{tip}", stdin=lines_of(commits)).split()
    )
    return [sha for sha in commits if sha in found]


def fork_point(repository: Repository, ref: str, tip: str) -> str | None:
    """The latest commit in the history of `tip` at which the ref is, or has been."""
    return text_of(repository.run("merge-base", "--fork-point", ref, tip).stdout) or None


def first_commit(repository: Repository, tip: str) -> str:
    return repository.output("rev-list", "--first-parent", "--max-parents=0", tip)


def merges_by_git(repository: Repository, tip: str, *known: str) -> list[str]:
    """The merges of two parents that bd did not make, beyond the `known` commits."""
    options = ("--min-parents=2", "--max-parents=2", "--invert-grep", "--grep=^Operation: ")
    return repository.output("rev-list", *options, tip, "--not", *known).split()


def operations(repository: Repository, tip: str, without: str | None = None) -> dict[str, str]:
    """For each commit, parents first, a name that survives a rewrite of history.

    That is its operation id or, if bd did not make the commit, its time, author and subject.
    """
    options = ("--topo-order", "--reverse", "--format=%at %ae %s%n%B%x00")
    listing = repository.output("rev-list", *options, *_span(without, tip))
    found = {}
    for entry in listing.split("\0")[:-1]:
        header, author, message = f"{entry.lstrip()}\n".split("\n", 2)
        found[header.split()[1]] = operation_in(message) or author
    return found


def operation_in(message: str) -> str | None:
    return next(reversed(re.findall(r"(?m)^Operation: (\w+)$", message)), None)


def introductions(repository: Repository, tip: str) -> Iterator[tuple[str, str, str]]:
    """(commit, path, blob) wherever a commit has a blob at a path and none of its parents has."""
    return _new_blobs(repository, repository.output("rev-list", tip))


def changes(repository: Repository, tip: str) -> Iterator[tuple[str, str, str]]:
    """Like `introductions`, but newest first and without merges."""
    return _new_blobs(repository, repository.output("rev-list", "--date-order", "--no-merges", tip))


def damage(repository: Repository, tip: str) -> str | None:
    """Git's complaint, if an object in the history of `tip` is missing."""
    walk = repository.run("rev-list", "--objects", "--quiet", "--missing=allow-promisor", tip)
    return words_of(walk.stderr) if walk.returncode else None


def _new_blobs(repository: Repository, commits: str) -> Iterator[tuple[str, str, str]]:
    options = ("--stdin", "--root", "-r", "-c", "--raw", "-z", "--no-renames", "--no-abbrev")
    listing = repository.output("diff-tree", *options, stdin=f"{commits}\n".encode())
    commit = ""
    for match in re.finditer(_RECORD, listing):
        commit = match[1] or commit
        if match[2]:
            yield commit, match[3], match[2]


def _span(old: str | None, new: str) -> list[str]:
    return [new, f"^{old}"] if old else [new]


def _exactly(path: str) -> str:
    return f":(top,literal){path}"
