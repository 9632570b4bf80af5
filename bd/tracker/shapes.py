"""The JSON shapes of issues, shared by the command line, the API, MCP and the board."""

from __future__ import annotations

import os
from collections.abc import Iterable

from bd.errors import StorageError
from bd.model import claims
from bd.model.events import events_of
from bd.model.issue import BLOCKS, PARENT, Issue, edge_key, targets
from bd.model.values import Record
from bd.store.index.view import View
from bd.store.ledger import Ledger

# Every key that bd adds to an issue's shape. A file may hold unknown fields of these names, which
# stay in storage and in exports but must not pass for bd's own.
DERIVED = frozenset(
    (
        *("parent", "dependents", "unresolved_dependencies", "linked_commits", "path"),
        *("dependency_count", "dependent_count", "comment_count", "dependency_type"),
        *("is_blocked", "is_ready", "blocked_by", "blocked_by_count"),
        *("score", "effective_priority", "wave", "stale_reason"),
        *("depth", "parent_id", "truncated", "repeated", "direction"),
        *("revision", "before_sha256", "after_sha256", "schema_version"),
        *("handoff", "ticket", "prompt", "checkpoint"),
    )
)
_LEFT_OUT = DERIVED | {"dependencies", "comments", "events"}


def issue(ledger: Ledger, stored: Issue) -> Record:
    """An issue's own fields and its `parent`."""
    shape = {key: value for key, value in stored.items() if key not in _LEFT_OUT}
    if parents := targets(stored, PARENT):
        shape["parent"] = parents[0]
    if "claim" in stored:
        shape["claim"] = {**stored["claim"], "provisional": ledger.pending.is_provisional(stored)}
    return shape


def fresh_claim(shape: Record, stored: Issue, *, is_confirmed: bool) -> Record:
    """What whoever has just claimed an issue also needs to know."""
    extra = {"claim": {**shape["claim"], "lock": "remote" if is_confirmed else "local"}}
    if note := claims.handoff(stored):
        worker = events_of(stored, "release")[-1].get("worker")
        extra["handoff"] = {**comment(stored, note), **({"worker": worker} if worker else {})}
    return extra


def comment(stored: Issue, entry: Record) -> Record:
    defaults = {"author": "", "created_at": stored["created_at"]}
    return {"id": entry["id"], "issue_id": stored["id"], **defaults, **entry}


def comments(stored: Issue) -> list[Record]:
    return [comment(stored, entry) for entry in stored.get("comments", ())]


def edges(stored: Issue) -> list[Record]:
    return [
        {"issue_id": stored["id"], "created_at": stored["created_at"], **edge}
        for edge in stored.get("dependencies", ())
    ]


def row(ledger: Ledger, view: View, stored: Issue) -> Record:
    """An issue as lists give it: with its edges, counts and standing."""
    shape = issue(ledger, stored)
    key = stored["id"].lower()
    if "dependencies" in stored:
        shape["dependencies"] = edges(stored)
    shape["dependency_count"] = len(targets(stored, BLOCKS))
    shape["dependent_count"] = sum(kind == BLOCKS for _, kind in view.incoming(key))
    shape["comment_count"] = len(stored.get("comments", ()))
    return shape | _standing(view, stored)


def rows(ledger: Ledger, view: View, keys: Iterable[str]) -> list[Record]:
    return [row(ledger, view, stored) for stored in view.issues(keys)]


def linked(ledger: Ledger, view: View, links: Iterable[tuple[str, str]]) -> list[Record]:
    """The issues at the far ends of (key, kind) links, apart from missing and deleted ones."""
    found = ((view.find(key), kind) for key, kind in links)
    return [
        {
            **issue(ledger, stored),
            "dependency_type": kind,
            "is_blocked": view.situation(stored["id"]).is_blocked,
        }
        for stored, kind in found
        if stored and stored["status"] != "deleted"
    ]


def dependencies(ledger: Ledger, view: View, stored: Issue) -> list[Record]:
    return linked(ledger, view, map(edge_key, stored.get("dependencies", ())))


def linked_commits(ledger: Ledger, stored: Issue) -> list[Record]:
    from bd.store.code.link_cache import LinkCache

    try:
        return LinkCache(ledger).of_issue(stored)
    except StorageError as fault:  # damage to the code history must not hide the issue
        ledger.session.warn_once(f"Commits are left out, because {fault.message}")
        return []


def orphan(stored: Issue, latest: Record) -> Record:
    return {
        "issue_id": stored["id"],
        "title": stored["title"],
        "status": stored["status"],
        "latest_commit": latest["commit"],
        "latest_commit_message": latest["subject"],
    }


def detail(ledger: Ledger, view: View, stored: Issue) -> Record:
    """All about one issue, as `show` gives it."""
    from bd.store.revisions import revision_of

    waits_for = dependencies(ledger, view, stored)
    dependents = linked(ledger, view, view.incoming(stored["id"].lower()))
    lists = {
        "dependencies": waits_for,
        "dependents": dependents,
        "unresolved_dependencies": [
            edge for edge in edges(stored) if view.find(edge["depends_on_id"]) is None
        ],
        "comments": comments(stored),
        "events": stored.get("events"),
        "linked_commits": linked_commits(ledger, stored),
    }
    path = view.path_of(stored["id"])
    return {
        **issue(ledger, stored),
        **{key: value for key, value in lists.items() if value},
        "dependency_count": len(waits_for),
        "dependent_count": len(dependents),
        "comment_count": len(stored.get("comments", ())),
        **_standing(view, stored),
        "revision": revision_of(ledger, view, stored),
        "path": os.path.normpath(os.path.join(ledger.branch.checkout_root, path)),
    }


def _standing(view: View, stored: Issue) -> Record:
    standing = view.standing(stored["id"])
    if standing is None:
        return {}
    shape: Record = {
        "is_blocked": standing.blocked,
        "score": standing.score,
        "effective_priority": standing.effective_priority,
    }
    if standing.blocked:
        shape["blocked_by"] = view.blocked_by(stored["id"])
        shape["blocked_by_count"] = len(shape["blocked_by"])
    return shape
