"""Git bundles, which carry commits in a file."""

from __future__ import annotations

import os
import re
import tempfile
from typing import IO

from bd.errors import InvalidInput
from bd.git.process import FLUSHING_OBJECTS, text_of, words_of
from bd.git.repository import Repository

_MOST_MIB = 256
_MIB = 1 << 20
_USE_OURS = f"Use a file from `bd sync --to-bundle`, of at most {_MOST_MIB} MiB."


def write(repository: Repository, path: str, ref: str, since: str | None) -> None:
    span = f"{since}..{ref}" if since else ref
    repository.output("bundle", "create", "-q", os.path.abspath(path), span)


def read(repository: Repository, path: str, tip: str) -> str:
    """Store the bundle's objects, and return the tip of its one branch.

    The commits that the bundle builds on must be in the history of `tip`.
    """
    # Git gets a copy, because it would read a pipe or a device without end.
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "bundle"), "wb") as copy:
            header = _copy(path, copy)
        for base in re.findall(rb"(?m)^-([0-9a-f]{40,64})", header):
            if not repository.is_ancestor(base.decode(), tip):
                raise InvalidInput(
                    f"Cannot use the bundle {path}: it builds on commit {base[:12].decode()}, "
                    "which this ledger lacks. Its history may have been rewritten or redacted.",
                    "In the clone that wrote the bundle, run `bd sync --no-push`, and then "
                    "`bd sync --to-bundle FILE` again. That clone still has the changes.",
                    code="bundle_outdated",
                )
        done = repository.run(*FLUSHING_OBJECTS, "bundle", "unbundle", copy.name)
    heads = text_of(done.stdout).splitlines()
    if done.returncode or len(heads) != 1:
        raise _unusable(path, words_of(done.stderr) or "it holds several branches")
    return heads[0].split()[0]


def _copy(path: str, copy: IO[bytes]) -> bytes:
    """Returns the bundle's header."""
    try:
        source = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise _unusable(path, str(error.strerror)) from None
    with source:
        start = source.read(_MIB)
        if not re.match(rb"# v\d git bundle\n", start):
            raise _unusable(path, "it is not a git bundle")
        copy.write(start)
        for _ in range(_MOST_MIB - 1):
            copy.write(source.read(_MIB))
        if source.read(1):
            raise _unusable(path, f"it is larger than the limit of {_MOST_MIB} MiB")
    return start.partition(b"\n\n")[0]


def _unusable(path: str, cause: str) -> InvalidInput:
    return InvalidInput(f"Cannot use the bundle {path}: {cause}", _USE_OURS)
