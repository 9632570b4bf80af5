"""Git bundles, which carry commits in a file."""

from __future__ import annotations

import os

from bd.errors import InvalidInput
from bd.git.process import text_of, words_of
from bd.git.repository import Repository


def write(repository: Repository, path: str, ref: str, since: str | None) -> None:
    span = f"{since}..{ref}" if since else ref
    repository.output("bundle", "create", "-q", os.path.abspath(path), span)


def read(repository: Repository, path: str) -> str:
    """Store the bundle's objects, and return the tip of its one branch."""
    durably = ("-c", "core.fsync=objects,pack-metadata")
    done = repository.run(*durably, "bundle", "unbundle", os.path.abspath(path))
    heads = text_of(done.stdout).splitlines()
    if done.returncode or len(heads) != 1:
        raise InvalidInput(
            f"Cannot use the bundle {path}: {words_of(done.stderr) or 'it holds several branches'}",
            "Use a file from `bd sync --to-bundle`, in a clone that has synced.",
        )
    return heads[0].split()[0]
