"""Starting the git binary."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bd.errors import StorageError

# A hook inherits these. Left in place, they would point a child at the wrong repository or index.
_REPOSITORY_VARIABLES = frozenset(
    (
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    )
)
# In a partial clone, git would otherwise go to the network for an object that is not here.
NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# Options for every git command that stores objects of the ledger. Git before 2.36 knows only the
# first. On macOS, git's default method stops at the drive's cache.
FLUSHING_OBJECTS = (
    *("-c", "core.fsyncObjectFiles=true"),
    *("-c", "core.fsync=objects,pack-metadata"),
    *("-c", "core.fsyncMethod=fsync"),
)
_NOISE = (
    *("hint:", "failed to push some refs", "warning: core.fsyncObjectFiles", "Delta compression"),
    *("Enumerating objects", "Counting objects", "Compressing objects", "Writing objects"),
    *("Receiving objects", "Unpacking objects", "Resolving deltas", "Total "),
)
_CHANGING_WORKTREE = (
    rb"(?m)^fatal: (bad object worktrees/"
    rb"|(failed to read|Invalid path|could not create directory of) .*/worktrees[/'])"
)
_RACE_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6)  # seconds; a live git is in the way for far less


class Completed(NamedTuple):
    returncode: int
    stdout: bytes
    stderr: bytes


def child_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """For any program that bd starts: its folder alone decides which repository it works in."""
    return {key: value for key, value in environment.items() if key not in _REPOSITORY_VARIABLES}


def git_environment(environment: Mapping[str, str]) -> dict[str, str]:
    # bd reads some of git's messages, so they must be in English.
    return {**child_environment(environment), "LANGUAGE": "en", "LC_MESSAGES": "C"}


def config_variables(
    environment: Mapping[str, str], settings: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """Git config as variables: a value may hold a token, and others can read a command line."""
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(count + len(settings))}
    for number, (key, value) in enumerate(settings, count):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def start_git(
    arguments: Sequence[str], cwd: str, environment: Mapping[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    options = {"stdin": subprocess.DEVNULL, **options}
    try:
        return subprocess.Popen(
            ["git", *arguments],
            cwd=cwd,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )
    except (FileNotFoundError, NotADirectoryError):
        raise _cannot_start(cwd) from None


def finish(process: subprocess.Popen[bytes], stdin: bytes | None = None) -> Completed:
    stdout, stderr = process.communicate(stdin)
    return Completed(process.returncode, stdout, stderr)


def meets_changing_worktree(done: Completed) -> bool:
    """Whether git died on the record of a worktree that another git was making or removing.

    Git writes those records without a lock. Commands such as `fetch`, `switch` and `worktree` read
    them all, and die before they have changed any ref or file.
    """
    return bool(re.search(_CHANGING_WORKTREE, done.stderr))


def despite_races(
    run: Callable[[], Completed], is_race: Callable[[Completed], bool] = meets_changing_worktree
) -> Completed:
    """Run a git command, and again while it fails because another git is in its way."""
    for pause in _RACE_PAUSES:
        if not ((done := run()).returncode and is_race(done)):
            return done
        time.sleep(pause)
    return run()


def _cannot_start(cwd: str) -> StorageError:
    if not os.path.isdir(cwd):
        return StorageError(f"{cwd} is not a folder", "Check the path.")
    return StorageError("git was not found", "Install git and put it on PATH.")


def lines_of(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode("utf-8", "replace")


def text_of(output: bytes) -> str:
    return output.decode("utf-8", "replace").strip()


def words_of(stderr: bytes) -> str:
    """What git or a server said, without progress meters, advice and prefixes."""
    lines = []
    for line in text_of(stderr).splitlines():
        for prefix in ("remote:", "fatal:", "error:"):
            line = line.removeprefix(prefix).strip()
        if line and not line.startswith(_NOISE):
            lines.append(line)
    return "\n".join(dict.fromkeys(lines))[-4000:]
