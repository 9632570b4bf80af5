"""Applying a foreign file's issues inside a transaction.

Real files break the rules that commands keep (cycles, dangling edges), so only form is checked.
"""

from __future__ import annotations

import os

from bd.errors import InvalidDocument, Refused
from bd.formats import layout
from bd.formats.interchange.batch import Batch
from bd.model import times
from bd.model.edges import EXTERNAL
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, UNIT, fields_where, normalize
from bd.model.forge_links import guard_owned_fields
from bd.model.issue import (
    PARENT,
    Edge,
    Issue,
    as_issue,
    differences,
    edge_key,
    is_live,
    key_of,
    targets,
)
from bd.model.merge import merge_issue
from bd.model.reviews import is_dropped
from bd.model.text import counted, listed
from bd.model.values import Document, Record
from bd.store.transaction import Transaction
from bd.tracker.transfer.bases import EVENT, TRAILER, ImportBases, is_undone, merge_event
from bd.tracker.transfer.identity import linked_rows, misreadings, namesakes
from bd.tracker.transfer.report import Dangling, ImportReport

_OURS = fields_where(lambda field: field.is_ours)
_UNCHANGED = "changed in bd, while the file has nothing new for it"


class _Kept(Exception):
    """Why a row is not applied. It has no words if the issue is as the row has it."""


def apply_batch(
    tx: Transaction, batch: Batch, bases: ImportBases, source: str, *, is_plan: bool = False
) -> ImportReport:
    created: list[Issue] = []
    updated: list[Issue] = []
    conflicted: list[str] = []
    kept: dict[str, list[str]] = {}
    strangers, on_forge = namesakes(tx, batch, bases), linked_rows(tx, batch)
    for incoming in batch.issues:
        if name := on_forge.get(key_of(incoming)):
            kept.setdefault("linked to the forge; use `bd forge sync`", []).append(name)
            continue
        path = layout.issue_path(incoming["id"])
        stored = tx.document(path)
        if stored is None or is_undone(stored):
            tx.put_checked(path, _made_again(stored, incoming) if stored else incoming)
            created.append(incoming)
            continue
        try:
            if key_of(incoming) in strangers:
                raise _Kept("the row is another issue with this id; give it a new id to import it")
            merged = _merged(stored, incoming, batch, bases)
        except _Kept as reason:
            if reason.args and differences(stored, _updated(stored, incoming, batch)):
                kept.setdefault(str(reason), []).append(stored["id"])
            continue
        tx.put_checked(path, merged)
        updated.append(merged)
        if any(it not in stored.get("conflicts", ()) for it in merged.get("conflicts", ())):
            conflicted.append(stored["id"])
    reopened = _reopen_epics(tx, batch, created + updated) if is_plan else {}
    updated = list(({it["id"]: it for it in updated} | reopened).values())
    kept = {why: [it for it in names if it not in reopened] for why, names in kept.items()}
    memories = _add_memories(tx, batch, kept)
    changed = created + updated
    repairs = batch.repairs + [f"{it}: reopened, since it has work to do again" for it in reopened]
    tx.subject = f"import {counted(len(changed), 'issue')} from {os.path.basename(source)}"
    tx.trailers[TRAILER] = batch.format
    return {
        "source": source,
        "format": batch.format,
        "created": len(created),
        "updated": len(updated),
        "skipped": len(batch.issues) - len(changed),
        "repaired": len(repairs),
        "memories": memories,
        "ids": [issue["id"] for issue in changed],
        "repairs": repairs,
        "kept": [f"{listed(names)}: {reason}" for reason, names in kept.items() if names],
        "conflicted": [issue["id"] for issue in created if "conflicts" in issue] + conflicted,
        "dangling": _dangling(tx, changed),
        "tool": batch.tool,
        "columns": batch.columns,
    }


def _add_memories(tx: Transaction, batch: Batch, kept: dict[str, list[str]]) -> int:
    count = 0
    for memory in batch.memories:
        path = layout.memory_path(memory["key"])
        stored = tx.document(path)
        if stored is None:
            tx.put_checked(path, memory)
            count += 1
        elif stored["value"] != memory["value"]:
            kept.setdefault("the ledger has another text", []).append(f"memory {memory['key']}")
    return count


def _reopen_epics(tx: Transaction, batch: Batch, changed: list[Issue]) -> dict[str, Issue]:
    """Open the epics that were closed here, and below which a plan has put unfinished work."""
    rows, reopened = {it["id"]: it for it in batch.issues if is_live(it)}, {}
    above = [name for it in changed if is_live(it) for name in targets(it, PARENT)]
    while above:
        incoming = rows.pop(above.pop(), None)
        epic = incoming and tx.find(incoming["id"])
        if not (incoming and epic) or is_dropped(epic):
            continue
        above += targets(epic, PARENT)
        if (epic["status"], epic["issue_type"]) == ("closed", "epic"):
            rest = {key: value for key, value in epic.items() if key not in UNIT}
            opened = normalize(rest | {"status": "open", "updated_at": incoming["updated_at"]})
            reopened[epic["id"]] = _recorded(_updated(epic, incoming, batch), opened, epic)
            tx.put_checked(layout.issue_path(epic["id"]), reopened[epic["id"]])
    return reopened


def _updated(version: Document, incoming: Issue, batch: Batch) -> Issue:
    """`version` as the row has it. Beads and plans give every field; other rows change some."""
    if batch.is_complete:
        row: Record = {**incoming}
    else:
        is_same_status = version["status"] == incoming["status"]
        row = {key: value for key, value in version.items() if is_same_status or key not in UNIT}
        row = {key: value for key, value in row.items() if key not in batch.whole}
        row |= incoming
        row["dependencies"] = _edges(version, incoming, batch)
        row["metadata"] = version.get("metadata", {}) | incoming.get("metadata", {})
        for heading in incoming.get("metadata", ()):
            for garbled in misreadings(heading, batch.code_page) - incoming["metadata"].keys():
                row["metadata"].pop(garbled, None)
    # The order of edges means nothing, so a file that lists them otherwise changes nothing.
    places = {edge_key(it): place for place, it in enumerate(version.get("dependencies", ()))}
    row["dependencies"] = sorted(
        row.get("dependencies", ()), key=lambda edge: places.get(edge_key(edge), len(places))
    )
    row |= {field: version[field] for field in _OURS if field in version}
    for field in APPEND_ONLY_FIELDS:
        # Another ledger's import events would be mistaken for ours by the next import.
        new = [entry for entry in added(version, incoming, field) if entry.get("type") != EVENT]
        row[field] = version.get(field, []) + new
    known = version.get("conflicts", [])
    row["conflicts"] = known + [it for it in incoming.get("conflicts", ()) if it not in known]
    return normalize(row)


def _edges(version: Document, incoming: Issue, batch: Batch) -> list[Edge]:
    """An edge that stays keeps its details, which a sheet does not hold."""
    given = incoming.get("dependencies", [])
    named = set(map(edge_key, given))
    old = version.get("dependencies", ())
    return [it for it in old if edge_key(it) in named or edge_key(it)[1] not in batch.whole] + given


def _merged(stored: Document, incoming: Issue, batch: Batch, bases: ImportBases) -> Issue:
    """The file's changes and ours together. In a clash ours stands, and the file's is kept."""
    if stored["status"] == "deleted":
        raise _Kept("deleted here; `bd reopen` brings one back")
    base = _base(stored, incoming, batch, bases)
    row = _updated(base, incoming, batch) if base else {**incoming, "id": stored["id"]}
    if base and not differences(base, row):
        raise _Kept(_UNCHANGED)
    theirs: Record = {**row}
    if base.get("status") != row["status"] == stored["status"]:
        # Both sides took the same step, so its time and reason are nothing to disagree about.
        theirs = {key: value for key, value in row.items() if key not in UNIT}
        theirs |= {key: stored[key] for key in UNIT if key in stored}
    try:
        merged = normalize(merge_issue(base, theirs, stored))
        guard_owned_fields(as_issue(stored), merged)
    except InvalidDocument as error:
        raise _Kept(f"the two versions cannot be merged: {error.message}") from None
    except Refused:
        raise _Kept("the file changes text or a label that the forge owns") from None
    if "claim" in stored and differences(stored, merged).keys() & {"status", "assignee"}:
        raise _Kept("claimed here, and the file would end the claim")
    return _recorded(row, merged, stored)


def _made_again(stored: Document, incoming: Issue) -> Issue:
    """The row in place of an issue whose import was undone. Comments and events only grow."""
    row: Record = {**incoming, "created_at": stored["created_at"]}
    for field in APPEND_ONLY_FIELDS:
        row[field] = stored.get(field, []) + added(stored, incoming, field)
    return _recorded(normalize(row), normalize(row), stored)


def _recorded(row: Document, merged: Issue, stored: Document) -> Issue:
    """`merged`, with a later time than `stored`, and with what the next import needs of `row`."""
    if not differences(row, merged) and _time(row) > _time(stored):
        return merged
    if _time(row) <= _time(stored):  # clients notice a change by this time
        merged["updated_at"] = times.to_stamp(min(_time(stored) + 1, times.LAST_INSTANT))
    return normalize({**merged, "events": [*merged.get("events", ()), merge_event(row, merged)]})


def _base(stored: Document, incoming: Issue, batch: Batch, bases: ImportBases) -> Document:
    """The version that both sides began from, which is empty if none is known."""

    def says_the_same(version: Document) -> bool:
        return not differences(version, _updated(version, incoming, batch))

    last = bases.last_imported(stored)
    if says_the_same(version := last or stored):
        raise _Kept() if version is stored else _Kept(_UNCHANGED)
    is_timed = key_of(incoming) in batch.timed
    if is_timed and not (last and _time(last) == _time(incoming)):
        # An export of this ledger, edited or not, began from the version that has its time.
        if _time(incoming) == _time(stored):
            return stored
        for version in bases.since_import(stored) if _time(incoming) < _time(stored) else ():
            if _time(version) == _time(incoming) or says_the_same(version):
                return version
    base = last or bases.first(stored)
    if is_timed and _time(incoming) < _time(base or stored):
        raise _Kept("the row is from an older export (by updated_at)")
    return base or {}


def _time(issue: Document) -> int:
    return times.to_instant(issue["updated_at"])


def _dangling(tx: Transaction, issues: list[Issue]) -> list[Dangling]:
    keys = {issue["id"].lower() for issue in issues}
    return [
        {"issue_id": issue["id"], "depends_on_id": target}
        for issue in issues
        if issue["status"] != "deleted"
        for target in (edge["depends_on_id"] for edge in issue.get("dependencies", ()))
        if not (
            target.lower() in keys or target.startswith(EXTERNAL) or tx.view.exists(target.lower())
        )
    ]
