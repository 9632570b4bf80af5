"""A change as a reviewer reads it: its files, and each one's patch."""

from __future__ import annotations

import os
import re
import tempfile

from bd.git.repository import Repository, git_failure
from bd.model.changes import ChangedFile

MOST_LINES_OF_A_FILE = 10_000
MOST_LINES = 30_000
_MOST_BYTES_OF_A_FILE = 1 << 20
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_PLAIN_MODES = ("000000", "100644")
_MOST_BYTES_COMPARED = 2 << 20  # git counts a larger file as binary
_SETTINGS = (
    *("-c", f"core.bigFileThreshold={_MOST_BYTES_COMPARED}"),
    *("-c", f"core.attributesFile={os.devnull}"),
    *("-c", "core.quotePath=true"),  # so that names which are not UTF-8 stay distinct
)
_DIFF = ("diff-tree", "-r", "--find-renames", "--no-color")
_AS_STORED = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=none", "--submodule=short")


def changed_files(repository: Repository, base: str, tip: str) -> list[ChangedFile]:
    fields = iter(_diff(repository, "-z", "--raw", "--numstat", base, tip).split("\0")[:-1])
    files: list[ChangedFile] = []
    blobs: list[list[str]] = []
    counted = 0
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, *both, letter = field[1:].split()
            blobs.append(both)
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
    uncompared = [(it, both) for it, both in zip(files, blobs, strict=True) if "left_out" in it]
    large = _large_among(repository, [blob for _, both in uncompared for blob in both])
    for file, both in uncompared:
        if not large.isdisjoint(both):
            file["left_out"] = "huge"
    return files


def _large_among(repository: Repository, blobs: list[str]) -> set[str]:
    if not blobs:
        return set()
    sizes = repository.output("cat-file", "--batch-check", stdin="\n".join([*blobs, ""]).encode())
    found = (line.split() for line in sizes.splitlines())
    return {it[0] for it in found if it[1] == "blob" and int(it[2]) > _MOST_BYTES_COMPARED}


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
    """It runs without files or an index, since an attribute such as `-diff` would hide text."""
    with tempfile.TemporaryDirectory(prefix="bd-") as empty:
        place = ("-C", empty, f"--git-dir={repository.git_dir}", f"--work-tree={empty}")
        bare = {"GIT_INDEX_FILE": os.path.join(empty, "index"), "GIT_ATTR_NOSYSTEM": "1"}
        done = repository.run(*place, *_SETTINGS, *_DIFF, *_AS_STORED, *arguments, environment=bare)
    if done.returncode:
        raise git_failure(done)
    return done.stdout.decode(errors="replace")
