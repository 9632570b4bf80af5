"""Which closed issues' work has been reverted on the default branch.

The link cache remembers which commits are reverted, so history is read only after a new revert.
"""

from __future__ import annotations

from typing import NamedTuple

from bd.git.code_history import CodeHistory
from bd.model import commit_messages, reverts
from bd.model.commit_messages import CommitRow
from bd.model.events import events_of, unsettled_revert
from bd.model.issue import Issue, key_of
from bd.store.code.link_cache import LinkCache, code_of, ledger_start
from bd.store.code.undoing import earlier_targets, undone_in
from bd.store.index import code_commits
from bd.store.index.view import View
from bd.store.ledger import Ledger

_KEPT_AS = "reverted_work"


class Revert(NamedTuple):
    commit: str  # what is undone
    keys: list[str]  # the issues that it links
    revert: str


def reverted_issues(ledger: Ledger, view: View, tip: str) -> dict[str, Revert]:
    """The revert of each such issue, by key. Reverts that someone has dealt with are left out."""
    undone = {
        it.commit: it._replace(keys=list(map(view.key_for, it.keys)))
        for it in _undone_on(ledger, tip)
    }
    if not undone:
        return {}
    keys = {
        *code_commits.recording(view, undone),
        *(key for it in undone.values() for key in it.keys),
    }
    closed = view.issues(key for key in sorted(keys) if view.status_of(key) == "closed")
    suspects = [(issue, its) for issue in closed if (its := _undecided(issue, undone))]
    if not suspects:
        return {}
    cache, code = LinkCache(ledger), code_of(ledger)
    linked = cache.of_issues([issue for issue, _ in suspects])
    merged = code.reached([row["commit"] for rows in linked.values() for row in rows], tip)
    found = {}
    for issue, its_reverts in suspects:
        rows = [row for row in linked[key_of(issue)] if row["commit"] in merged]
        if revert := _revert_of_work(code, issue, its_reverts, rows, undone):
            found[key_of(issue)] = revert
    return found


def _revert_of_work(
    code: CodeHistory,
    issue: Issue,
    candidates: list[Revert],
    merged: list[CommitRow],
    undone: dict[str, Revert],
) -> Revert | None:
    """The last candidate that took back the closing commit, or all the work, with no later redo."""
    standing = [it["commit"] for it in merged if _is_work(issue, it) and it["commit"] not in undone]
    closing = [it["commit"] for it in merged if _closes(issue, it)]
    for revert in reversed(candidates):
        is_redone = not code.reached(standing, revert.revert).issuperset(standing)
        if not is_redone and (revert.commit in closing or not standing):
            return revert
    return None


def _undone_on(ledger: Ledger, tip: str) -> list[Revert]:
    cache, code = LinkCache(ledger), code_of(ledger)
    kept = cache.recall(_KEPT_AS) or {}
    read_to, found = kept.get("tip"), [Revert(*it) for it in kept.get("undone", ())]
    if read_to != tip:
        start = ledger_start(ledger)
        continues = read_to and code.is_ancestor(read_to, tip)
        revisions = [tip, f"^{read_to}"] if continues else [tip]
        if code.commits(revisions, grep=reverts.PATTERN, since=start):
            found = _read_undone(code, tip, start)
        elif not continues:
            found = []
        cache.remember(_KEPT_AS, {"tip": tip, "undone": found})
    return found


def _read_undone(code: CodeHistory, tip: str, start: int) -> list[Revert]:
    history = code.commits([tip], since=start)
    history += earlier_targets(code, history)
    found = undone_in(code, history)
    return [
        Revert(commit.sha, list(reverts.standing_links(commit)), revert.sha)
        for commit in reversed(history)
        if (revert := found.get(commit.sha))
    ]


def _undecided(issue: Issue, undone: dict[str, Revert]) -> list[Revert]:
    unsettled = unsettled_revert(issue)
    decided = [event.get("revert") for event in events_of(issue, "reverted") if event != unsettled]
    return [
        it
        for it in undone.values()
        if it.revert not in decided and (key_of(issue) in it.keys or _records(issue, it.commit))
    ]


def _is_work(issue: Issue, row: CommitRow) -> bool:
    is_linked = commit_messages.is_link(key_of(issue), row["link"], row["subject"])
    is_quoting = row["subject"].startswith(('Revert "', "Merge "))
    return _closes(issue, row) or (is_linked and not is_quoting)


def _closes(issue: Issue, row: CommitRow) -> bool:
    return row["link"] == commit_messages.CLOSES or _records(issue, row["commit"])


def _records(issue: Issue, sha: str) -> bool:
    return sha.startswith(tuple(it.lower() for it in issue.get("commits", ())))
