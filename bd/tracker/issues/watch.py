"""The feed of changes: every commit after a cursor, as one row for each issue that it changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from bd.errors import InvalidInput, NotFound, StorageError
from bd.formats import layout
from bd.git import log
from bd.model import needs, pools, times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import SETTLED, Issue, as_issue
from bd.model.notices import notices_brought
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.history import past
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.issues.history import entry_of, heading_of, is_by
from bd.tracker.results import Changes

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.store.branch import Branch
    from bd.tracker.rows import ChangeRow


class Feed(TrackerBase):
    def changes(
        self,
        since: str | None = None,
        where: Filter = EVERYTHING,
        *,
        by: str | None = None,
        needs_you: bool = False,
        last: int = 0,
        wait: float = 0,
    ) -> Changes:
        """The changes after the cursor `since`, oldest first. Go on from the result's `.cursor`.

        Without one it starts now, or `last` commits back. `where` judges issues as they are now,
        and `by` is an actor or a worker. If there is no change yet, it waits up to `wait` seconds
        for one.
        """

        def answer(view: View) -> Changes:
            git = self._ledger.git
            start = _checked(self._ledger.branch, since, view.commit) if since is not None else None
            person = view.reader and view.reader.actor
            rows = _rows(git, start or _back(git, view.commit, last), view.commit, person)
            _mark_cycles(view, rows)
            _mark_strandings(view, rows)
            rows = [it for it in rows if is_by(it, by) and ("needs_you" in it or not needs_you)]
            if where != EVERYTHING:
                rows = _matching(view, rows, where)
            if rows:
                rows[-1]["cursor"] = view.commit
            return Changes(rows, view.commit)

        found = Changes([], "")

        def look() -> Changes:
            nonlocal since, found
            while (tip := self._ledger.branch.tip()) != found.cursor:
                try:
                    found = self._read(answer)
                    since = found.cursor
                    break
                except (NotFound, StorageError):
                    # Another process may have replaced the history while this one read it.
                    if self._ledger.branch.tip() == tip:
                        raise
            return found

        return self._wait_for(look, wait)


def _checked(branch: Branch, cursor: str, tip: str) -> str:
    """The cursor's commit or, if that was rewritten, the one that has taken its place."""
    from bd.store.history.rewrite.old_history import OldHistory  # imports dulwich

    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", cursor):
        raise InvalidInput(
            f"{quoted(cursor)} is not a cursor",
            "Give the `cursor` of a change, or a commit from `bd history`. "
            "For changes since a time, use `bd history --since`.",
        )
    sha = branch.repository.resolve(cursor)
    if sha and branch.repository.is_ancestor(sha, tip):
        return sha
    sha = OldHistory(branch).successor(cursor)
    if sha is None or not branch.repository.is_ancestor(sha, tip):
        raise NotFound(
            f"The history of this ledger does not have the cursor {cursor[:12]}",
            "If it is from another clone, run `bd sync` there and here. "
            "Otherwise leave out --since, and catch up with `bd history`.",
            code="unknown_cursor",
        )
    return sha


def _back(git: Database, sha: str, steps: int) -> str:
    while steps > 0 and (parents := git.commits.read(sha).parents):
        sha, steps = parents[0], steps - 1
    return sha


def _rows(git: Database, since: str, tip: str, person: str | None) -> list[ChangeRow]:
    """A row's cursor is the latest commit whose history holds just what has been told so far."""
    rows: list[ChangeRow] = []
    if since == tip:
        return rows
    cursor, heads, read = since, {since}, past.version_reader(git)
    for sha in log.after_commit(git.repository, since, tip):
        rows += _rows_of(git, read, sha, cursor, person)
        heads = heads.difference(git.commits.read(sha).parents) | {sha}
        if len(heads) == 1:
            cursor = sha
            if rows:
                rows[-1]["cursor"] = cursor
    return rows


def _rows_of(
    git: Database, read: past.VersionReader, sha: str, cursor: str, person: str | None
) -> Iterator[ChangeRow]:
    step, parents = past.step_of(git, sha), git.commits.read(sha).parents
    changed = git.changes(next(iter(parents), None), sha)
    issues = [change for change in changed if layout.kind_of(change.path) == "issue"]
    if not issues and len(parents) < 2:
        mark = {"needs_you": "pools"} if step.subject.startswith(pools.IN_TROUBLE) else {}
        yield cast("ChangeRow", {**heading_of(step), "cursor": cursor, **mark})
    for path, _, entry in issues:
        if any(git.entry(parent, path) == entry for parent in parents[1:]):
            continue
        after, *sides = (read(path, git.entry(commit, path)) for commit in (sha, *parents))
        before = _told_before(after, sides)
        if before == after and len(parents) > 1:
            continue
        row = cast("ChangeRow", entry_of(step._replace(before=before, after=after)))
        known = after or before or {"id": layout.stem(path), "title": ""}
        row["id"], row["title"], row["cursor"] = known["id"], known["title"], cursor
        if after:
            row["status"] = after["status"]
            if need := _need(as_issue(before) if before else None, as_issue(after), person, step):
                row["needs_you"] = need
        yield row


def _need(
    before: Issue | None, after: Issue, person: str | None, step: past.Step
) -> needs.NeedKind | None:
    if need := needs.brought_about(before, after, person):
        return need
    oldest = step.seconds * times.SECOND - needs.OLDEST_NOTICE
    new = (it for it in notices_brought(before, after) if it.at > oldest)
    return next((it.kind for it in new if person and it.is_for(person)), None)


def _told_before(after: Record | None, sides: list[Record | None]) -> Record | None:
    """What the parents had. All that a merge adds to theirs is conflicts and lost claims."""
    if len(sides) < 2 or after is None or not any(sides):
        return next(iter(sides), None)
    before = dict(after)
    for field in ("conflicts", "events"):
        if field in after:
            old = [entry for side in sides if side for entry in side.get(field, ())]
            before[field] = [entry for entry in after[field] if entry in old]
    return before


def _mark_cycles(view: View, rows: list[ChangeRow]) -> None:
    """For each cycle that there is now, mark the last change to the edges of one of its issues."""
    relinked = [row for row in reversed(rows) if "dependencies" in row.get("changes", ())]
    for cycle in view.all_cycles() if relinked else ():
        if last := next((row for row in relinked if row["id"] in cycle), None):
            last.setdefault("needs_you", "cycles")


def _mark_strandings(view: View, rows: list[ChangeRow]) -> None:
    """For work that is stranded now, mark the drop or else a new edge or a reopening."""
    if not (dropped := view.stranders() if rows else None):
        return
    for row in reversed([it for it in rows if "id" in it]):
        key, changes = row["id"].lower(), row["changes"]
        if key in dropped and any(it["type"] == "drop" for it in row["events"]):
            row.setdefault("needs_you", "stranded")
            dropped.remove(key)  # earlier changes stranded nothing
        is_reopened = "status" in changes and changes["status"]["from"] in SETTLED
        causes = view.strandings(key) if is_reopened or "dependencies" in changes else ()
        if any(it["dropped"].lower() in dropped for it in causes):
            row.setdefault("needs_you", "stranded")


def _matching(view: View, rows: list[ChangeRow], where: Filter) -> list[ChangeRow]:
    selection = Selection(view, where).among([row["id"].lower() for row in rows if "id" in row])
    if where.statuses:
        selection.listed(include_closed=True)
    keys = set(selection.keys(ORDERS["id"]))
    return [row for row in rows if row.get("id", "").lower() in keys]
