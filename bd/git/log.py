"""Which commit gave a file its content. It needs no dulwich."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bd.git.repository import Repository

# A commit's name, or one of its files: old modes and blobs, the new blob, letters, and the path.
_RECORD = r"([0-9a-f]+)\0|:[^\0]* ([0-9a-f]+) [A-Z]+\0([^\0]*)\0"


def last_change(repository: Repository, tip: str, path: str) -> str:
    # Git's default simplification follows the first parent that holds the same blob.
    return repository.output("rev-list", "-1", tip, "--", f":(top,literal){path}")


def introductions(repository: Repository, tip: str) -> Iterator[tuple[str, str, str]]:
    """(commit, path, blob) wherever a commit has a blob at a path and none of its parents has."""
    commits = repository.output("rev-list", tip)
    options = ("--stdin", "--root", "-r", "-c", "--raw", "-z", "--no-renames", "--no-abbrev")
    listing = repository.output("diff-tree", *options, stdin=f"{commits}\n".encode())
    commit = ""
    for match in re.finditer(_RECORD, listing):
        commit = match[1] or commit
        if match[2]:
            yield commit, match[3], match[2]
