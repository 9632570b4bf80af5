"""Revisions: `COMMIT:HASH`, the commit that last changed an issue and the hash of its content."""

from __future__ import annotations

import re

from bd.errors import InvalidInput, RevisionChanged
from bd.git import log
from bd.model.issue import Issue, differences
from bd.model.text import listed, one_line, quoted
from bd.model.values import content_hash
from bd.store.index.view import View
from bd.store.ledger import Ledger


def revision_of(ledger: Ledger, view: View, issue: Issue) -> str:
    return f"{_changed_in(ledger, view, issue['id'])}:{content_hash(issue)}"


def check_expected(ledger: Ledger, view: View, issue: Issue, expected: str) -> None:
    """Refuse unless the issue still has the content that the caller saw."""
    # `show` prints both parts cut short.
    match = re.fullmatch(r"(?:([0-9a-f]{10,64}):)?([0-9a-f]{10,64})…?", expected.strip().lower())
    if not match:
        raise InvalidInput(
            f"{quoted(expected)} is not a revision",
            f"Copy COMMIT:HASH, or the hash alone, from `bd show {issue['id']}`.",
        )
    found = content_hash(issue)
    if not found.startswith(match[2]):
        story = _changes_since(ledger, view, issue, match[1]) if match[1] else []
        raise RevisionChanged(
            "\n".join([f"{issue['id']} has changed: expected {match[2]}, found {found}", *story]),
            f"Run `bd show {issue['id']}`, and try again with its revision if you still agree.",
        )


def _changed_in(ledger: Ledger, view: View, issue_id: str) -> str:
    if commit := view.changed_in(issue_id):
        return commit
    path = view.path_of(issue_id)
    found: dict[str, str | None] = {}
    # One pass over a long history, in place of one for each issue that is ever shown.
    blobs = view.unattributed_blobs() if ledger.branch.is_writable else {}
    for sha, changed, blob in log.introductions(ledger.repository, view.commit) if blobs else ():
        if blobs.get(changed) == blob:
            found[changed] = None if changed in found else sha  # of two, only a walk can tell
    commit = found[path] = found.get(path) or log.last_change(ledger.repository, view.commit, path)
    view.attribute(found, is_complete=bool(blobs))
    return commit


def _changes_since(ledger: Ledger, view: View, issue: Issue, commit: str) -> list[str]:
    from bd.store.history import past

    if ledger.repository.resolve(commit) is None:
        return []
    tip, path = view.commit, view.path_of(issue["id"])
    return [
        f"  {one_line(step.trailers['Actor'])} changed "
        f"{listed(list(differences(step.before or {}, step.after or {})))} in {step.commit[:12]}"
        for step in past.steps(ledger.git, tip, path, since=commit)
    ][-5:]
