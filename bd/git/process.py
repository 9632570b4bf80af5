"""Starting the git binary."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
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
