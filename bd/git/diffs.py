"""A change as a reviewer reads it: its files, and each one's patch."""

from __future__ import annotations

import re

from bd.git.repository import Repository, git_failure
from bd.model.changes import ChangedFile

MOST_LINES_OF_A_FILE = 10_000
MOST_LINES = 30_000
_MOST_BYTES_OF_A_FILE = 1 << 20
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_PLAIN_MODES = ("000000", "100644")
# Git counts a file of over 2 MB as binary, and so does not compare it.
_DIFF = ("-c", "core.bigFileThreshold=2m", "diff-tree", "-r", "--find-renames", "--no-color")
_AS_STORED = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=none", "--submodule=short")


def changed_files(repository: Repository, base: str, tip: str) -> list[ChangedFile]:
    fields = iter(_diff(repository, "-z", "--raw", "--numstat", base, tip).split("\0")[:-1])
    files: list[ChangedFile] = []
    counted = 0
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, _, _, letter = field[1:].split()
            status, path = _STATUSES.get(letter[0], "modified"), next(fields)
            files.append({"path": path, "status": status, "added": 0, "removed": 0})
            if status == "renamed":
                files[-1].update({"old_path": path, "path": next(fields)})
            if old_mode != new_mode and not {old_mode, new_mode} <= set(_PLAIN_MODES):
                files[-1]["mode"] = f"{old_mode} → {new_mode}"
            continue
        added, removed, path = field.split("\t", 2)
        for _ in range(0 if path else 2):  # the two names of a renamed file follow
            next(fields)
        if added == "-":
            files[counted]["left_out"] = "binary"
        else:
            files[counted].update({"added": int(added), "removed": int(removed)})
        counted += 1
    return files


def with_patches(repository: Repository, base: str, tip: str) -> list[ChangedFile]:
    """`changed_files`, each with its `patch` unless that is binary or past a limit."""
    files, room = changed_files(repository, base, tip), MOST_LINES
    for file, patch in zip(files, _patches(repository, base, tip), strict=True):
        lines = file["added"] + file["removed"]
        if lines > min(MOST_LINES_OF_A_FILE, room) or len(patch) > _MOST_BYTES_OF_A_FILE:
            file["left_out"] = "huge"
        elif "left_out" not in file:
            file["patch"], room = patch, room - lines
    return files


def _patches(repository: Repository, base: str, tip: str) -> list[str]:
    """The hunks of each file. A file that becomes a link, or the reverse, has two headers alike."""
    hunks: dict[str, str] = {}
    for part in f"\n{_diff(repository, '--patch', base, tip)}".split("\ndiff --git ")[1:]:
        header = part.partition("\n")[0]
        start = re.search(r"\n@@ ", part)
        text = part[start.start() + 1 :].removesuffix("\n") + "\n" if start else ""
        hunks[header] = hunks.get(header, "") + text
    return list(hunks.values())


def _diff(repository: Repository, *arguments: str) -> str:
    done = repository.run(*_DIFF, *_AS_STORED, *arguments)
    if done.returncode:
        raise git_failure(done)
    return done.stdout.decode(errors="replace")
