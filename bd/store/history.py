"""The past of a file on the ledger branch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from bd.errors import InvalidDocument
from bd.model.values import Record
from bd.store.indexer import read_document
from bd.store.ledger import Ledger


class Step(NamedTuple):
    """One commit's change to one file. A side is None where it was absent or unreadable."""

    commit: str
    seconds: int
    subject: str
    trailers: dict[str, str]
    before: Record | None
    after: Record | None


def trailers_of(message: str) -> dict[str, str]:
    last_paragraph = message.rstrip().rpartition("\n\n")[2] if "\n\n" in message else ""
    return dict(re.findall(r"(?m)^([\w-]+): (.*)$", last_paragraph))


def document_at(ledger: Ledger, commit: str | None, path: str) -> Record | None:
    entry = ledger.git.entry(commit, path)
    try:
        return read_document(ledger.git, path, entry) if entry else None
    except InvalidDocument:
        return None


def steps(ledger: Ledger, tip: str, path: str, since: str | None = None) -> Iterator[Step]:
    """The commits that changed the file, oldest first. A merge counts only for a conflict."""
    arguments = ["rev-list", "--full-history", "--date-order", "--reverse", tip]
    arguments += [f"^{since}"] if since else []
    for sha in ledger.repository.output(*arguments, "--", f":(top,literal){path}").split():
        commit = ledger.git.commits.read(sha)
        entry = ledger.git.entry(sha, path)
        if any(ledger.git.entry(parent, path) == entry for parent in commit.parents):
            continue
        before = document_at(ledger, next(iter(commit.parents), None), path)
        after = document_at(ledger, sha, path)
        if len(commit.parents) > 1:
            if (before or {}).get("conflicts") == (after or {}).get("conflicts"):
                continue
            before = {**(after or {}), "conflicts": (before or {}).get("conflicts")}
        yield _step(ledger, sha)._replace(before=before, after=after)


def latest(ledger: Ledger, tip: str, limit: int, mentioning: str | None = None) -> Iterator[Step]:
    """The newest commits that are not merges, without their files. A limit of 0 means all."""
    arguments = ["rev-list", "--no-merges", f"--max-count={min(limit, 2**30) or -1}"]
    arguments += ["--date-order", "--fixed-strings", f"--grep={mentioning}"] if mentioning else []
    return (_step(ledger, sha) for sha in ledger.repository.output(*arguments, tip).split())


def _step(ledger: Ledger, sha: str) -> Step:
    commit = ledger.git.commits.read(sha)
    trailers = {"Actor": commit.author, **trailers_of(commit.message)}
    return Step(sha, commit.time, commit.message.partition("\n")[0], trailers, None, None)
