"""What the index stores of each file. It touches no database, so it can run on other cores."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bd.errors import InvalidDocument
from bd.formats import layout
from bd.git.database import Database
from bd.git.trees import FileChange
from bd.model import (
    addresses,
    attempts,
    claims,
    happenings,
    ids,
    lifecycle,
    needs,
    plans,
    proposals,
    scopes,
    times,
)
from bd.model.edges import waits_for_any_child
from bd.model.events import events_of, time_in
from bd.model.fields import searched_texts
from bd.model.issue import DEFAULT_PRIORITY, Issue, as_issue, edge_key, is_live
from bd.model.notices import notices_of
from bd.model.reviews import is_dropped
from bd.model.runs import runs_of
from bd.model.text import folded, one_line
from bd.model.values import Document, canonical
from bd.store.history.past import read_document
from bd.store.index.schema import UNREADABLE

# Rows by their table and columns. Those that are None are left out, since they are slow to bind.
Entries = dict[tuple[str, ...], list[tuple[object, ...]]]

_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def entries_of(
    git: Database, changes: Sequence[FileChange], parsed: Mapping[str, Document]
) -> Entries:
    entries: Entries = defaultdict(list)
    with git.objects.reading_ahead(
        [new.sha for _, _, new in changes if new and new.sha not in parsed]
    ):
        for change in changes:
            for table, row in _rows(git, change, parsed):
                given = {column: value for column, value in row.items() if value is not None}
                entries[(table, *given)].append(tuple(given.values()))
    return entries


def stray_name(path: str) -> str:
    """How the index names a file that bd would never write."""
    return one_line(path.encode("utf-8", "replace").decode())


def _rows(
    git: Database, change: FileChange, parsed: Mapping[str, Document]
) -> Iterator[tuple[str, dict[str, object]]]:
    path, _, entry = change
    kind, key = layout.kind_of(path), layout.stem(path)
    if kind is None:
        name = stray_name(path)
        if entry and path.startswith(f"{layout.ROOT}/") and name.rpartition("/")[2][:1] != ".":
            yield "files", {"path": name, "problem": f"{name}: no ledger file belongs at this path"}
        return
    document = problem = None
    if entry:
        try:
            document = parsed.get(entry.sha) or read_document(git, path, entry)
        except InvalidDocument as error:
            problem = error.located(path).message
        yield (
            "files",
            {
                "path": path,
                "kind": kind,
                "key": key,
                "blob": entry.sha if entry.is_file else None,
                "conflicted": int("conflicts" in (document or ())),
                "problem": problem,
                "body": document and _as_json(document),
            },
        )
    is_watched = kind != "issue" or not document or is_live(as_issue(document))
    yield "checkout", {"path": path, "watched": int(is_watched), "due": 1}
    if kind == "issue" and document:
        yield from _issue_rows(key, as_issue(document))
    elif kind == "issue" and problem:
        names = {"key": key, "id": key, "tail": ids.tail(key), "place": ids.in_order(key)}
        blocks = {"deferred_until": 0, "live": 1, "workable": 0}
        yield "issues", {**names, "status": UNREADABLE, "priority": DEFAULT_PRIORITY, **blocks}


def _issue_rows(key: str, issue: Issue) -> Iterator[tuple[str, dict[str, object]]]:
    yield "issues", _issue_row(key, issue)
    yield "texts", {"key": key, "body": _searchable_text(issue)}
    for label in issue.get("labels", ()):
        yield "labels", {"key": key, "label": label}
    for name, value in _metadata_pairs(issue):
        yield "metadata", {"key": key, "name": name, "value": value}
    for sha in issue.get("commits", ()):
        yield "commits", {"key": key, "sha": sha.lower()}
    for it in notices_of(issue):
        said = {"id": it.id, "kind": it.kind, "actor": it.actor, "at": it.at, "text": it.text}
        not_for = json.dumps(it.not_for) if it.not_for else None
        yield "notices", {"key": key, "name": it.to, **said, "not_for": not_for}
    is_told = "events" in issue and issue["status"] != "deleted"
    for each in {it.event: it for it in happenings.in_events(issue)}.values() if is_told else ():
        yield "happenings", {"key": key, **each._asdict()}
    for run in runs_of(issue):
        amounts = ("seconds", "input_tokens", "output_tokens", "cost_usd")
        row = {"key": key, "run": run["id"], "at": time_in(run, "at")}
        yield "runs", {**row, **{name: run.get(name) for name in amounts}}
    for edge in issue.get("dependencies", ()):
        (target, kind), any_child = edge_key(edge), int(waits_for_any_child(edge))
        yield "edges", {"source": key, "target": target, "kind": kind, "any_child": any_child}


def _issue_row(key: str, issue: Issue) -> dict[str, object]:
    claim = issue.get("claim")
    tried = attempts.attempts_of(issue) if is_live(issue) else None
    returned = tried and attempts.last_return(issue)
    closed_at = issue.get("closed_at") or issue["updated_at"]
    return {
        "key": key,
        "id": issue["id"],
        "tail": ids.tail(key),
        "title": folded(issue["title"]),
        "status": issue["status"],
        "priority": issue["priority"],
        "effective_priority": issue["priority"],
        "type": issue["issue_type"],
        "assignee": issue.get("assignee"),
        "assignee_name": _name(issue.get("assignee")),
        "creator_name": _name(issue.get("created_by")),
        "author": _name(needs.author_of(issue)),
        "dropped": 1 if is_dropped(issue) else None,
        "for_person": needs.is_held_for_person(issue) + proposals.is_held_by_forge(issue) or None,
        "created": times.to_instant(issue["created_at"]),
        "updated": times.to_instant(issue["updated_at"]),
        "closed": times.to_instant(closed_at) if issue["status"] == "closed" else None,
        "deferred_until": lifecycle.deferred_until(issue),
        "estimate": issue.get("estimated_minutes"),
        "live": int(is_live(issue)),
        "workable": int(lifecycle.is_workable(issue)),
        "awaiting_approval": int(plans.awaits_approval(issue)),
        "claim": claim and claim["id"],
        "worker": claim and claim["worker"],
        "takeover_at": claim and claims.takeover_time(claim),
        "lease_end": claim and claims.lease_end(claim),
        "pool": claim and claims.pool_of(issue),
        "closing": happenings.closing_of(issue),
        # Work that is merged into a side branch is no longer under way.
        "scope": None
        if "into" in issue.get("landing", ())
        else "\n".join(scopes.scope_of(issue)) or None,
        "retry_at": tried and time_in(tried, "retry_at"),
        "needs": " ".join(needs.needs_of(issue)) or None,
        "returned_by": returned and json.dumps([returned.get("actor"), returned.get("worker")]),
        "returned_at": returned and time_in(returned, "at"),
        "place": ids.in_order(key),
        "due": times.nominal(issue["due_at"]) if "due_at" in issue else None,
        "due_at": issue.get("due_at"),
        "numbered": _numbered(issue["external_ref"]) if "external_ref" in issue else None,
        "pull_request": 1 if is_live(issue) and _has_pull_request(issue) else None,
        **(_link_columns(issue) if "forge_link" in issue else {}),
    }


def _numbered(reference: str) -> str | None:
    """An export from GitHub that has no URLs gives references such as `gh-12`."""
    return reference if reference.startswith("gh-") else addresses.numbered(reference)


def _has_pull_request(issue: Issue) -> bool:
    return bool(issue.get("landing", {}).get("pull_request") or events_of(issue, "pull_request"))


def _link_columns(issue: Issue) -> dict[str, object]:
    from bd.model.forge_links import link_of  # most ledgers have none
    from bd.model.forge_outgoing import owed_by

    if (link := link_of(issue)) is None:
        return {}
    numbered = {"numbered": addresses.numbered(link.url)} if link.url else {}
    owes = int(bool(owed_by(issue, link)))
    return {"forge_link": _as_json(issue["forge_link"]), "owes": owes, **numbered}


def _name(person: str | None) -> str | None:
    return person and folded(person)


def _metadata_pairs(issue: Issue) -> Iterator[tuple[str, str]]:
    """A list is found by each of its items, and anything but text by its JSON."""
    for name, value in issue.get("metadata", {}).items():
        for item in value if value and isinstance(value, list) else [value]:
            yield name, item if isinstance(item, str) else canonical(item)


def _searchable_text(issue: Issue) -> str:
    return "\n".join(folded(text) for _, text in searched_texts(issue)).replace("\0", " ")
