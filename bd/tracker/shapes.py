"""The JSON shapes of issues, shared by the command line, the API, MCP and the board."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from bd.errors import StorageError
from bd.formats import layout
from bd.git.repository import is_ref_name
from bd.model import attempts, claims, proposals, questions, reviews, runs, times
from bd.model.edges import EXTERNAL
from bd.model.events import events_of, for_agents, unsettled_revert
from bd.model.issue import (
    BLOCKS,
    PARENT,
    Comment,
    Issue,
    Key,
    OwnFields,
    edge_key,
    is_live,
    key_of,
    targets,
)
from bd.model.states import state_of
from bd.model.values import content_hash
from bd.store.index.spending import spent_within
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.revisions import revision_of

if TYPE_CHECKING:
    from bd.model.commit_messages import CommitRow
    from bd.model.needs import NeedKind
    from bd.store.writer.write import Written
    from bd.tracker.rows import Detail, EdgeRow, Receipt, Row


# Every key that bd adds to an issue's shape. A file may hold unknown fields of these names, which
# stay in storage and in exports but are left out here.
DERIVED = frozenset(
    (
        *("parent", "dependents", "unresolved_dependencies", "linked_commits", "path"),
        *("dependency_count", "dependent_count", "comment_count", "dependency_type"),
        *("is_blocked", "is_ready", "blocked_by", "blocked_by_count"),
        *("state", "is_overdue", "score", "effective_priority", "wave", "stale_reason"),
        *("depth", "parent_id", "truncated", "repeated", "direction", "match"),
        *("revision", "before_sha256", "after_sha256", "schema_version"),
        *("handoff", "ticket", "prompt", "checkpoint", "published", "look_alikes", "is_repeat"),
        *("questions", "answers", "attempts", "last_branch", "passed_over", "reverted"),
        *("peer", "peer_blockers", "proposal", "runs", "spent"),
        *("review", "pull_request", "is_dropped", "needs", "notices", "stranded"),
    )
)
_LEFT_OUT = DERIVED | {"dependencies", "comments", "events", "forge_link"}


def issue(ledger: Ledger, stored: Issue) -> Row:
    """An issue's own fields, its `parent`, and what its events add up to."""
    shape = cast("Row", {key: value for key, value in stored.items() if key not in _LEFT_OUT})
    if stored["id"].startswith(EXTERNAL):
        shape["peer"] = stored["peer"]
    if parents := targets(stored, PARENT):
        shape["parent"] = parents[0]
    if "claim" in stored:
        shape["claim"] = {**stored["claim"], "provisional": ledger.pending.is_provisional(stored)}
    if asked := questions.open_questions(stored):
        shape["questions"] = asked
    if review := reviews.state_of_review(stored):
        shape["review"] = review
    if "events" in stored:
        _add_from_events(shape, stored)
    return shape


def _add_from_events(shape: Row, stored: Issue) -> None:
    if events_of(stored, "pull_request"):
        from bd.model.pull_request_rows import pull_request_of  # most ledgers have none

        if pull := pull_request_of(stored):
            shape["pull_request"] = pull
    if reviews.is_dropped(stored):
        shape["is_dropped"] = True
    if answers := questions.answers(stored):
        shape["answers"] = answers
    if tried := attempts.attempts_of(stored):
        shape["attempts"] = tried
    # It may have come from a remote, and callers hand it to git.
    if (branch := claims.last_branch(stored)) and is_ref_name(branch):
        shape["last_branch"] = branch
    if filed := proposals.proposal_of(stored):
        why = filed.get("note") or f"The job on {filed.get('source')} filed it"
        shape["proposal"] = {"id": filed["id"], "actor": filed.get("actor", ""), "reason": why}
        if "source" in filed:
            shape["proposal"]["source"] = str(filed["source"])
    if event := unsettled_revert(stored):
        commit, revert, on = (str(event.get(key)) for key in ("commit", "revert", "branch"))
        shape["reverted"] = {"commit": commit, "revert": revert, "branch": on}


def with_state(ledger: Ledger, view: View, stored: Issue) -> Row:
    """`issue`, with its `state` and whether it is blocked or overdue."""
    shape, situation = issue(ledger, stored), view.situation(stored["id"])
    shape["state"], shape["is_blocked"] = state_of(situation), situation.is_blocked
    if "due_at" in stored and is_live(stored) and times.is_overdue(stored["due_at"], view.now):
        shape["is_overdue"] = True
    return shape


def row(ledger: Ledger, view: View, stored: Issue) -> Row:
    """An issue as lists give it: with its edges, counts and standing."""
    shape = with_state(ledger, view, stored)
    if "dependencies" in stored:
        shape["dependencies"] = edges(stored)
    shape["dependency_count"] = len(targets(stored, BLOCKS))
    shape["dependent_count"] = sum(kind == BLOCKS for _, kind in view.incoming(key_of(stored)))
    shape["comment_count"] = len(stored.get("comments", ()))
    if standing := view.standing(stored["id"]):
        shape["score"], shape["effective_priority"] = standing.score, standing.effective_priority
    if shape["is_blocked"]:
        shape["blocked_by"] = view.blocked_by(stored["id"])
        shape["blocked_by_count"] = len(shape["blocked_by"])
        if strandings := view.strandings(stored["id"]):
            shape["stranded"] = strandings
        if elsewhere := [name for name in shape["blocked_by"] if name.startswith(EXTERNAL)]:
            shape["peer_blockers"] = [issue(ledger, it) for it in view.issues(elsewhere)]
    return shape


def rows(ledger: Ledger, view: View, keys: Iterable[Key]) -> list[Row]:
    return [row(ledger, view, stored) for stored in view.issues(keys)]


def add_needs(view: View, shape: Row, kinds: list[NeedKind]) -> None:
    shape["needs"] = kinds
    if told := [it for it in view.unseen_notices.get(key_of(shape), ()) if it["kind"] in kinds]:
        shape["notices"] = told


def linked(ledger: Ledger, view: View, ends: Iterable[tuple[Key, str]]) -> list[Row]:
    """The issues at these (key, kind) ends of edges, apart from missing and deleted ones."""
    found = ((view.find(key), kind) for key, kind in ends)
    return [
        {**with_state(ledger, view, stored), "dependency_type": kind}
        for stored, kind in found
        if stored and stored["status"] != "deleted"
    ]


def dependencies(ledger: Ledger, view: View, stored: Issue) -> list[Row]:
    return linked(ledger, view, map(edge_key, stored.get("dependencies", ())))


def detail(ledger: Ledger, view: View, stored: Issue) -> Detail:
    """All about one issue, as `show` gives it."""
    shape = cast("Detail", row(ledger, view, stored))
    shape.pop("dependencies", None)
    if waits_for := dependencies(ledger, view, stored):
        shape["dependencies"] = waits_for
    if dependents := linked(ledger, view, view.incoming(key_of(stored))):
        shape["dependents"] = dependents
    shape["dependency_count"], shape["dependent_count"] = len(waits_for), len(dependents)
    if loose := [edge for edge in edges(stored) if view.find(edge["depends_on_id"]) is None]:
        shape["unresolved_dependencies"] = loose
    if "comments" in stored:
        shape["comments"] = comments(ledger, stored)
    if "events" in stored:
        shape["events"] = stored["events"]
    if made := runs.runs_of(stored):
        shape["runs"] = made
    if (spent := spent_within(view, key_of(stored)))["runs"]:
        shape["spent"] = spent
    shape["revision"] = revision_of(ledger, view, stored)
    if ledger.peer:  # this clone has neither its code nor its files
        return shape
    if commits := _linked_commits(ledger, stored):
        shape["linked_commits"] = commits
    path = os.path.join(ledger.branch.checkout_root, view.path_of(stored["id"]))
    shape["path"] = os.path.normpath(path)
    return shape


def receipts(ledger: Ledger, written: Written[Any], issues: Iterable[OwnFields]) -> list[Row]:
    """The issues as the write left them, each with its revision and hashes."""
    found = []
    for stored in cast(Iterable[Issue], issues):
        edit = written.tx.edits.get(layout.issue_path(stored["id"]))
        before, after = (
            (edit.before, cast(Issue, edit.after or stored)) if edit else (stored, stored)
        )
        shape, digest = issue(ledger, after), content_hash(after)
        shape["revision"] = (
            f"{written.commit}:{digest}"
            if edit
            else revision_of(ledger, ledger.index.view(), after)
        )
        if before:
            shape["before_sha256"] = content_hash(before)
        shape["after_sha256"] = digest
        if "claim" in after and (edit is None or (before or {}).get("claim") != after["claim"]):
            shape["claim"]["lock"] = "remote" if written.is_confirmed else "local"
            if handoff := _handoff(after):
                shape["handoff"] = handoff
        found.append(shape)
    return found


def receipt_of(changed: Row) -> Receipt:
    """The part of a changed issue that proves the change."""
    return {
        "revision": changed["revision"],
        "before_sha256": changed["before_sha256"],
        "after_sha256": changed["after_sha256"],
    }


def comment(stored: Issue, entry: Comment) -> Comment:
    defaults: Comment = {
        "id": "",
        "issue_id": stored["id"],
        "author": "",
        "created_at": stored["created_at"],
        "text": "",
    }
    return defaults | entry


def comments(ledger: Ledger, stored: Issue) -> list[Comment]:
    return [comment(stored, it) for it in for_reader(ledger, stored.get("comments", []))]


def for_reader(ledger: Ledger, said: list[Comment]) -> list[Comment]:
    """A job is not shown what outsiders have written on a forge."""
    return for_agents(said) if ledger.session.job_issue else said


def edges(stored: Issue) -> list[EdgeRow]:
    return [
        {"issue_id": stored["id"], "created_at": stored["created_at"], **edge}
        for edge in stored.get("dependencies", ())
    ]


def _handoff(stored: Issue) -> Comment | None:
    if note := claims.handoff(stored):
        note = comment(stored, note)
        if worker := events_of(stored, "release")[-1].get("worker"):
            note["worker"] = worker
    return note


def _linked_commits(ledger: Ledger, stored: Issue) -> list[CommitRow]:
    from bd.store.code.link_cache import LinkCache  # lists do not need the code's history

    try:
        return LinkCache(ledger).of_issue(stored)
    except StorageError as error:  # damage to the code history must not hide the issue
        ledger.session.warn_once(f"Commits are left out, because {error.message}")
        return []
