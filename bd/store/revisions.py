"""Revisions: `COMMIT:HASH`, the commit that last changed an issue and the hash of its content."""

from __future__ import annotations

import re
import sqlite3
from contextlib import suppress

from bd.errors import InvalidInput, RevisionChanged
from bd.model.issue import Issue, differences
from bd.model.text import listed, one_line, quoted
from bd.model.values import content_hash
from bd.store.index import UNATTRIBUTED
from bd.store.ledger import Ledger
from bd.store.view import View


def revision_of(ledger: Ledger, view: View, issue: Issue) -> str:
    return f"{_changed_in(ledger, view, issue['id'])}:{content_hash(issue)}"


def check_expected(ledger: Ledger, view: View, issue: Issue, expected: str) -> None:
    """Refuse unless the issue still has the content that the caller saw."""
    match = re.fullmatch(
        r"(?:([0-9a-f]{40}|[0-9a-f]{64}):)?([0-9a-f]{64})", expected.strip().lower()
    )
    if not match:
        raise InvalidInput(
            f"{quoted(expected)} is not a revision",
            f"Copy the whole COMMIT:HASH, or the hash alone, from `bd show {issue['id']}`.",
        )
    found = content_hash(issue)
    if found != match[2]:
        story = _changes_since(ledger, view, issue, match[1]) if match[1] else []
        raise RevisionChanged(
            "\n".join([f"{issue['id']} has changed: expected {match[2]}, found {found}", *story]),
            f"Run `bd show {issue['id']}`, and try again with its revision if you still agree.",
        )


def _changed_in(ledger: Ledger, view: View, issue_id: str) -> str:
    commit = view.file_column("changed_in", issue_id)
    if commit is not None:
        return commit
    from bd.git import log

    tip, path = view.index.meta("commit"), view.file_column("path", issue_id) or ""
    found: dict[str, str | None] = {}
    if is_bulk := bool(ledger.is_writable and view.index.meta(UNATTRIBUTED)):
        # One pass over a long history, in place of one for each issue that is ever shown.
        blobs = dict(view.index.rows("SELECT path, blob FROM files WHERE changed_in IS NULL"))
        for sha, changed, blob in log.introductions(ledger.repository, tip):
            if blobs.get(changed) == blob:
                found[changed] = None if changed in found else sha  # of two, only a walk can tell
    commit = found[path] = found.get(path) or log.last_change(ledger.repository, tip, path)
    # It is only a cache, so a busy writer is no fault.
    with suppress(sqlite3.OperationalError), view.index.transaction():
        if view.index.meta("commit") == tip:
            view.index.run_many("UPDATE files SET changed_in = ?2 WHERE path = ?1", found.items())
            if is_bulk:
                view.index.set_meta(UNATTRIBUTED, None)
    return commit


def _changes_since(ledger: Ledger, view: View, issue: Issue, commit: str) -> list[str]:
    from bd.store import history

    if ledger.repository.resolve(commit) is None:
        return []
    tip, path = view.index.meta("commit"), view.file_column("path", issue["id"]) or ""
    return [
        f"  {one_line(step.trailers['Actor'])} changed "
        f"{listed(list(differences(step.before or {}, step.after or {})))} in {step.commit[:12]}"
        for step in history.steps(ledger, tip, path, since=commit)
    ][-5:]
