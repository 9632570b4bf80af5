"""The ledger's commits in order: those after a cursor, and those after a time."""

from __future__ import annotations

from bd.git.repository import Repository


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
