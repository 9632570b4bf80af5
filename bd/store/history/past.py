"""Reading past versions of the files on the ledger branch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import InvalidDocument, Refused
from bd.formats import documents, layout
from bd.formats.trailers import trailers_of
from bd.git import log
from bd.model import claims
from bd.model.values import Record

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.git.trees import Entry

    VersionReader = Callable[[str, Entry | None], Record | None]


class Step(NamedTuple):
    """One commit's change to one file. A side is None where it was absent or unreadable."""

    commit: str
    seconds: int
    subject: str
    trailers: dict[str, str]
    before: Record | None
    after: Record | None


def read_document(git: Database, path: str, entry: Entry) -> Record:
    """Parse a stored file. Raises InvalidDocument for anything else that a remote put there."""
    if not entry.is_file:
        raise InvalidDocument("it is not a regular file")
    return documents.load(path, git.objects.read(entry.sha))


def last_readable(git: Database, commit: str, path: str) -> Record | None:
    """The document at `commit` or, if that is broken or gone, the last that could be read.

    Where a merge broke it, as git's conflict markers do, its parents' versions are merged.
    """
    from bd.model.merge import MERGERS  # an ordinary write does not need it

    git.objects.flush()
    parents = [commit]
    while len(parents) == 1:
        if not (changed := log.last_change(git.repository, parents[0], path)):
            return None
        if document := document_at(git, changed, path):
            return document
        parents = git.commits.read(changed).parents
    versions = [it for parent in parents if (it := last_readable(git, parent, path))]
    if len(versions) < 2:
        return next(iter(versions), None)
    ours, theirs = versions[:2]  # `git pull` makes the published side the second parent
    bases = git.commits.merge_bases(parents[:1], parents[1])
    base = (bases and last_readable(git, bases[0], path)) or {}
    if claims.claim_id(base) == claims.claim_id(theirs) and claims.claim_id(ours):
        ours, theirs = theirs, ours  # the side with a new claim is probably the published one
    with suppress(InvalidDocument):
        return documents.check(path, MERGERS[layout.kind_of(path) or ""](base, ours, theirs))
    return theirs


def check_is_ledger(git: Database, commit: str, where: str, accepted: str | None = None) -> None:
    """Refuse a branch that is something else, or a ledger of a later format.

    The config is not parsed again if it is that of the `accepted` commit.
    """
    entry = git.entry(commit, layout.CONFIG)
    if entry is None and not (
        git.entry(commit, layout.ISSUES) and any(git.versions(commit, layout.CONFIG))
    ):
        raise Refused(
            f"{where} is not a bd ledger, so bd leaves it alone",
            "Choose another name with `git config bd.branch NAME` in every clone, then `bd init`.",
            code="not_a_ledger",
        )
    if entry and entry.is_file and entry != git.entry(accepted, layout.CONFIG):
        with suppress(InvalidDocument):  # the index names a broken config and sets it aside
            read_document(git, layout.CONFIG, entry)


def document_at(git: Database, commit: str | None, path: str) -> Record | None:
    entry = git.entry(commit, path)
    try:
        return read_document(git, path, entry) if entry else None
    except InvalidDocument:
        return None


def version_reader(git: Database) -> VersionReader:
    """For a walk through history: gives the document in a path's entry, if that is readable."""
    from bd.formats.versions import Versions  # an ordinary write does not need it

    versions = Versions()

    @lru_cache(maxsize=64)  # what one commit wrote is often what a later one changes
    def read(path: str, entry: Entry | None) -> Record | None:
        with suppress(InvalidDocument):
            if entry and entry.is_file:
                return versions.load(path, git.objects.read(entry.sha))
        return None

    return read


def steps(git: Database, tip: str, path: str, since: str | None = None) -> Iterator[Step]:
    """The commits that changed the file, oldest first. A merge counts if `conflicts` changed."""
    read = version_reader(git)
    for sha in log.touching(git.repository, tip, path, since=since):
        entry = git.entry(sha, path)
        earlier = [git.entry(parent, path) for parent in git.commits.read(sha).parents]
        if entry in earlier:
            continue
        before, after = read(path, next(iter(earlier), None)), read(path, entry)
        if len(earlier) > 1:
            if (before or {}).get("conflicts") == (after or {}).get("conflicts"):
                continue
            before = {**(after or {}), "conflicts": (before or {}).get("conflicts")}
        yield step_of(git, sha)._replace(before=before, after=after)


def latest(git: Database, tip: str, limit: int, mentioning: str | None = None) -> Iterator[Step]:
    """The newest commits that are not merges, without their files. A limit of 0 means all."""
    return (step_of(git, sha) for sha in log.latest(git.repository, tip, limit, mentioning))


def issues_changed(git: Database, commit: str) -> list[str]:
    """The keys of the issues in which the commit differs from its first parent."""
    changes = git.changes(next(iter(git.commits.read(commit).parents), None), commit)
    return [layout.stem(path) for path, _, _ in changes if layout.kind_of(path) == "issue"]


def step_of(git: Database, sha: str) -> Step:
    commit = git.commits.read(sha)
    trailers = {"Actor": commit.author, **trailers_of(commit.message)}
    return Step(sha, commit.time, commit.message.partition("\n")[0], trailers, None, None)
