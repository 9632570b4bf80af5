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

# Rows by their table and columns.
Entries = dict[tuple[str, ...], list[tuple[object, ...]]]

_FILE = ("files", "path", "kind", "key", "blob", "conflicted", "body")
_BROKEN_FILE = ("files", "path", "kind", "key", "blob", "problem")
_CHECKOUT = ("checkout", "path", "watched", "due")
_NOTICE = ("notices", "key", "name", "id", "kind", "actor", "at", "text", "not_for")
_AMOUNTS = ("seconds", "input_tokens", "output_tokens", "cost_usd")

_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def entries_of(
    git: Database, changes: Sequence[FileChange], parsed: Mapping[str, Document]
) -> Entries:
    entries: Entries = defaultdict(list)
    with git.objects.reading_ahead(
        [new.sha for _, _, new in changes if new and new.sha not in parsed]
    ):
        for change in changes:
            _add_file(entries, git, change, parsed)
    return entries


def stray_name(path: str) -> str:
    """How the index names a file that bd would never write."""
    return one_line(path.encode("utf-8", "replace").decode())


def _add_file(
    entries: Entries, git: Database, change: FileChange, parsed: Mapping[str, Document]
) -> None:
    path, _, entry = change
    kind, key = layout.kind_of(path), layout.stem(path)
    if kind is None:
        name = stray_name(path)
        if entry and path.startswith(f"{layout.ROOT}/") and name.rpartition("/")[2][:1] != ".":
            problem = f"{name}: no ledger file belongs at this path"
            entries["files", "path", "problem"].append((name, problem))
        return
    is_watched = True
    if entry:
        try:
            document = parsed.get(entry.sha) or read_document(git, path, entry)
        except InvalidDocument as error:
            blob = entry.sha if entry.is_file else None
            entries[_BROKEN_FILE].append((path, kind, key, blob, error.located(path).message))
            if kind == "issue":
                _add_issue_row(entries, _unreadable_issue(key))
        else:
            is_conflicted = int("conflicts" in document)
            entries[_FILE].append((path, kind, key, entry.sha, is_conflicted, _as_json(document)))
            if kind == "issue":
                is_watched = is_live(issue := as_issue(document))
                _add_issue(entries, key, issue)
    entries[_CHECKOUT].append((path, int(is_watched), 1))


def _add_issue(entries: Entries, key: str, issue: Issue) -> None:
    _add_issue_row(entries, _issue_row(key, issue))
    entries["texts", "key", "body"].append((key, _searchable_text(issue)))
    for label in issue.get("labels", ()):
        entries["labels", "key", "label"].append((key, label))
    for name, value in _metadata_pairs(issue):
        entries["metadata", "key", "name", "value"].append((key, name, value))
    for sha in issue.get("commits", ()):
        entries["commits", "key", "sha"].append((key, sha.lower()))
    for it in notices_of(issue):
        not_for = json.dumps(it.not_for) if it.not_for else None
        entries[_NOTICE].append((key, it.to, it.id, it.kind, it.actor, it.at, it.text, not_for))
    for edge in issue.get("dependencies", ()):
        row = (key, *edge_key(edge), int(waits_for_any_child(edge)))
        entries["edges", "source", "target", "kind", "any_child"].append(row)
    if "events" in issue:
        _add_events(entries, key, issue)


def _add_events(entries: Entries, key: str, issue: Issue) -> None:
    told = happenings.in_events(issue) if issue["status"] != "deleted" else ()
    for each in {it.event: it for it in told}.values():
        entries[("happenings", "key", *each._fields)].append((key, *each))
    for run in runs_of(issue):
        row = (key, run["id"], time_in(run, "at"), *map(run.get, _AMOUNTS))
        entries[("runs", "key", "run", "at", *_AMOUNTS)].append(row)


def _add_issue_row(entries: Entries, row: Mapping[str, object]) -> None:
    given = {column: value for column, value in row.items() if value is not None}  # slow to bind
    entries[("issues", *given)].append(tuple(given.values()))


def _unreadable_issue(key: str) -> dict[str, object]:
    names = {"key": key, "id": key, "tail": ids.tail(key), "place": ids.in_order(key)}
    blocks = {"deferred_until": 0, "live": 1, "workable": 0}
    return {**names, "status": UNREADABLE, "priority": DEFAULT_PRIORITY, **blocks}


def _issue_row(key: str, issue: Issue) -> dict[str, object]:
    row: dict[str, object] = {
        "key": key,
        "id": issue["id"],
        "tail": ids.tail(key),
        "place": ids.in_order(key),
        "title": folded(issue["title"]),
        "status": issue["status"],
        "priority": issue["priority"],
        "effective_priority": issue["priority"],
        "type": issue["issue_type"],
        "created": times.to_instant(issue["created_at"]),
        "updated": times.to_instant(issue["updated_at"]),
        "deferred_until": lifecycle.deferred_until(issue),
        "estimate": issue.get("estimated_minutes"),
        "live": int(is_live(issue)),
        "workable": int(lifecycle.is_workable(issue)),
        "awaiting_approval": int(plans.awaits_approval(issue)),
        "for_person": needs.is_held_for_person(issue) + proposals.is_held_by_forge(issue),
        "needs": " ".join(needs.needs_of(issue)) or None,
    }
    if issue["status"] == "closed":
        row["closed"] = times.to_instant(issue.get("closed_at") or issue["updated_at"])
        row["closing"], row["dropped"] = happenings.closing_of(issue), int(is_dropped(issue))
    if "assignee" in issue:
        row["assignee"], row["assignee_name"] = issue["assignee"], folded(issue["assignee"])
    if "created_by" in issue:
        row["creator_name"] = folded(issue["created_by"])
    if author := needs.author_of(issue):
        row["author"] = folded(author)
    if "due_at" in issue:
        row["due"], row["due_at"] = times.nominal(issue["due_at"]), issue["due_at"]
    if "external_ref" in issue:
        row["numbered"] = _numbered(issue["external_ref"])
    if "into" not in issue.get("landing", ()):  # work that is in a side branch is not under way
        row["scope"] = "\n".join(scopes.scope_of(issue)) or None
    if claim := issue.get("claim"):
        row["claim"], row["worker"] = claim["id"], claim["worker"]
        row["takeover_at"], row["lease_end"] = claims.takeover_time(claim), claims.lease_end(claim)
        row["pool"] = claims.pool_of(issue)
    if is_live(issue):
        row |= _progress_columns(issue)
    if "forge_link" in issue:
        row |= _link_columns(issue)
    return row


def _progress_columns(issue: Issue) -> dict[str, object]:
    tried = attempts.attempts_of(issue)
    returned = tried and attempts.last_return(issue)
    return {
        "retry_at": tried and time_in(tried, "retry_at"),
        "returned_by": returned and json.dumps([returned.get("actor"), returned.get("worker")]),
        "returned_at": returned and time_in(returned, "at"),
        "pull_request": 1 if _has_pull_request(issue) else None,
    }


def _numbered(reference: str) -> str | None:
    is_bare_number = reference.startswith(addresses.BY_NUMBER)
    return reference if is_bare_number else addresses.numbered(reference)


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


def _metadata_pairs(issue: Issue) -> Iterator[tuple[str, str]]:
    """A list is found by each of its items, and anything but text by its JSON."""
    for name, value in issue.get("metadata", {}).items():
        for item in value if value and isinstance(value, list) else [value]:
            yield name, item if isinstance(item, str) else canonical(item)


def _searchable_text(issue: Issue) -> str:
    return "\n".join(folded(text) for _, text in searched_texts(issue)).replace("\0", " ")
