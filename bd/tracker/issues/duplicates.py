"""Closing issues in favour of another, which takes their place in the graph."""

from __future__ import annotations

from collections.abc import Sequence

from bd.errors import Refused
from bd.model import edges
from bd.model.events import add_comment
from bd.model.issue import PARENT, SHAPING_EDGES, Issue, edge_key, is_live, key_of, targets
from bd.model.text import counted, listed
from bd.store.transaction import Transaction

_WORDS = {edges.DUPLICATES: "a duplicate of", edges.SUPERSEDES: "superseded by"}


def hand_over(tx: Transaction, references: Sequence[str], successor: str, kind: str) -> None:
    """Move the issues' dependents, children and blockers to their successor.

    `kind` is the type of the edge that will lead from each of the issues to the successor.
    """
    issues, heir = [tx.issue(reference) for reference in references], tx.issue(successor)
    name = heir["id"]
    tx.handed_over.update(map(key_of, issues))
    if key_of(heir) in tx.handed_over:
        raise Refused(f"{name} cannot take its own place", "Name another issue.")
    if heir["status"] == "closed" and (later := targets(heir, *_WORDS)):
        raise Refused(f"{name} is itself closed in favour of {later[0]}", "Name that one.")
    for issue in issues:
        moved = _move_dependents(tx, issue, name)
        if is_live(heir):
            _copy_blockers(tx, issue, name)
        if name not in targets(issue, kind):
            _tell_successor(tx, issue, name, kind)
        if moved:
            tx.warn(f"Moved from {issue['id']} to {name}: {listed(moved)}")


def close(tx: Transaction, issue: Issue, successor: str, kind: str, reason: str | None) -> None:
    """Close a duplicate after its children and dependencies have moved to its successor."""
    name = tx.issue(successor)["id"]
    if name not in targets(issue, kind):
        edges.remove_edges(issue, name)
        edges.add_edge(issue, name, kind, tx.act)
    if issue["status"] != "closed":
        cause = f"{_WORDS[kind].removeprefix('a ').capitalize()} {name}"
        issue.update(
            {"status": "closed", "close_reason": f"{cause}: {reason}" if reason else cause}
        )


def _move_dependents(tx: Transaction, issue: Issue, successor: str) -> list[str]:
    """Point the issue's unclosed dependents and children at the successor. Returns their ids."""
    moved = []
    for key, kind in tx.view.incoming(key_of(issue)):
        other = tx.issue(key)
        if kind in SHAPING_EDGES and is_live(other) and key not in tx.handed_over:
            _point(tx, other, issue["id"], successor, kind)
            moved.append(other["id"])
    return [name for name in moved if name != successor]


def _copy_blockers(tx: Transaction, issue: Issue, successor: str) -> None:
    for key, kind in map(edge_key, issue.get("dependencies", ())):
        if kind in SHAPING_EDGES and kind != PARENT and key not in tx.handed_over:
            blocker = tx.find(key) or tx.view.find(key)  # only the view has the issues of peers
            if blocker and is_live(blocker):
                _point(tx, tx.issue(successor), None, blocker["id"], kind)


def _tell_successor(tx: Transaction, issue: Issue, successor: str, kind: str) -> None:
    heir, text = tx.issue(successor), f"{issue['id']} is closed as {_WORDS[kind]} this."
    if count := len(issue.get("comments", ())):
        text += f" See `bd comments {issue['id']}` for its {counted(count, 'comment')}."
    add_comment(heir, tx.act, text)
    tx.save(heir)


def _point(tx: Transaction, issue: Issue, old: str | None, new: str, kind: str) -> None:
    """Replace the issue's edge to `old`, if any, with an edge to `new`.

    Two issues have at most one edge between them. An existing edge to `new` stays if it orders
    work, and is replaced if it is only a link such as `related`.
    """
    if old:
        edges.remove_edges(issue, old)
    if new != issue["id"] and new.lower() not in map(str.lower, targets(issue, *SHAPING_EDGES)):
        edges.remove_edges(issue, new)
        edges.add_edge(issue, new, kind, tx.act)
    tx.save(issue)
