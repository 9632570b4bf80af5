"""Closing issues in favour of another, which takes their place in the graph."""

from __future__ import annotations

from collections.abc import Sequence

from bd.errors import Refused
from bd.formats.layout import issue_path
from bd.model import edges
from bd.model.events import add_comment
from bd.model.issue import PARENT, SHAPING_EDGES, Issue, edge_key, is_live, key_of, targets
from bd.model.text import counted, listed
from bd.store.transaction import Transaction

_WORDS = {edges.DUPLICATES: "a duplicate of", edges.SUPERSEDES: "superseded by"}


def hand_over(tx: Transaction, references: Sequence[str], successor: str, kind: str) -> None:
    """Give the successor their dependents, children and blockers. `kind` is the edge to it."""
    issues, heir = [tx.issue(reference) for reference in references], tx.issue(successor)
    name, leaving = heir["id"], set(map(key_of, issues))
    if key_of(heir) in leaving:
        raise Refused(f"{name} cannot take its own place", "Name another issue.")
    if heir["status"] == "closed" and (later := targets(heir, *_WORDS)):
        raise Refused(f"{name} is itself closed in favour of {later[0]}", "Name that one.")
    for issue in issues:
        moved = []
        for key, edge_kind in tx.view.incoming(key_of(issue)):
            other = tx.issue(key)
            if edge_kind in SHAPING_EDGES and is_live(other) and key not in leaving:
                _point(tx, other, issue["id"], name, edge_kind)
                moved += [other["id"]] if key != key_of(heir) else []
        for key, edge_kind in map(edge_key, issue.get("dependencies", ())):
            is_wait = edge_kind in SHAPING_EDGES and edge_kind != PARENT
            blocker = (tx.find(key) or tx.view.find(key)) if is_wait else None  # or a peer's
            if blocker and is_live(blocker) and is_live(heir) and key not in leaving:
                _point(tx, tx.issue(name), None, blocker["id"], edge_kind)
        if name not in targets(issue, kind):
            heir, text = tx.issue(name), f"{issue['id']} is closed as {_WORDS[kind]} this."
            if said := len(issue.get("comments", ())):
                text += f" See `bd comments {issue['id']}` for its {counted(said, 'comment')}."
            add_comment(heir, tx.act, text)
            tx.save(heir)
        if moved:
            tx.warn(f"Moved from {issue['id']} to {name}: {listed(moved)}")


def close(tx: Transaction, issue: Issue, successor: str, kind: str, reason: str | None) -> None:
    """Close an issue that `hand_over` has relieved."""
    name, path = tx.issue(successor)["id"], issue_path(issue["id"])
    if name not in targets(issue, kind):
        edges.remove_edges(issue, name)
        edges.add_edge(issue, name, kind, tx.act)
    if issue["status"] != "closed":
        cause = f"{_WORDS[kind].removeprefix('a ').capitalize()} {name}"
        issue.update(
            {"status": "closed", "close_reason": f"{cause}: {reason}" if reason else cause}
        )
    before, closed = tx.document(path), tx.save(issue)
    # `finish` would refuse the close for the children and blockers that have just been moved.
    tx.put_checked(path, before)
    tx.finish()
    tx.put_checked(path, closed)
    issue.update(closed)


def _point(tx: Transaction, issue: Issue, old: str | None, new: str, kind: str) -> None:
    """A pair has one edge, and one that orders work is kept before a note."""
    if old:
        edges.remove_edges(issue, old)
    if new != issue["id"] and new.lower() not in map(str.lower, targets(issue, *SHAPING_EDGES)):
        edges.remove_edges(issue, new)
        edges.add_edge(issue, new, kind, tx.act)
    tx.save(issue)
