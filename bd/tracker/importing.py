"""Applying a foreign file's issues inside a transaction.

Real files break the rules that commands keep (cycles, dangling edges), so only form is checked.
"""

from __future__ import annotations

import os

from bd.formats import layout
from bd.formats.batch import Batch
from bd.model import times
from bd.model.issue import APPEND_ONLY_FIELDS, Issue, differences, normalize
from bd.model.lifecycle import UNIT
from bd.model.records import added
from bd.model.text import counted, listed
from bd.model.values import Record
from bd.store.transaction import Transaction

# What only bd records, and a file from elsewhere therefore cannot take away.
_OURS = (
    "id",
    "created_at",
    "claim_token",
    "commits",
    "gated",
    "plan",
    "approval",
    "landing",
    "conflicts",
)


def apply_batch(tx: Transaction, batch: Batch, source: str) -> Record:
    created: list[str] = []
    updated: list[str] = []
    kept: dict[str, list[str]] = {}
    for incoming in batch.issues:
        path = layout.issue_path(incoming["id"])
        stored = tx.document(path)
        if stored is None:
            tx.put_checked(path, incoming)
            created.append(incoming["id"])
            continue
        merged = _updated(stored, incoming, is_whole=batch.format == "beads")
        if not differences(stored, merged):
            continue
        if reason := _reason_to_keep(stored, incoming, merged):
            kept.setdefault(reason, []).append(stored["id"])
        else:
            tx.put_checked(path, merged)
            updated.append(stored["id"])
    memories = 0
    for memory in batch.memories:
        path = layout.memory_path(memory["key"])
        stored = tx.document(path)
        if stored is None:
            tx.put_checked(path, memory)
            memories += 1
        elif stored["value"] != memory["value"]:
            kept.setdefault("the ledger has another text", []).append(f"memory {memory['key']}")
    changed = len(created) + len(updated)
    tx.subject = f"import {counted(changed, 'issue')} from {os.path.basename(source)}"
    return {
        "source": source,
        "format": batch.format,
        "created": len(created),
        "updated": len(updated),
        "skipped": len(batch.issues) - changed,
        "repaired": len(batch.repairs),
        "memories": memories,
        "ids": created + updated,
        "repairs": batch.repairs,
        "kept": [f"{listed(names)}: {reason}" for reason, names in kept.items()],
    }


def _updated(stored: Issue, incoming: Issue, is_whole: bool) -> Issue:
    """A beads row is the whole issue. Other formats lack fields, so theirs are laid over."""
    if is_whole:
        merged = {**incoming}
    else:
        is_same_status = stored["status"] == incoming["status"]
        merged = {key: value for key, value in stored.items() if is_same_status or key not in UNIT}
        merged |= incoming
        merged["dependencies"] = stored.get("dependencies", []) + incoming.get("dependencies", [])
        merged["metadata"] = stored.get("metadata", {}) | incoming.get("metadata", {})
    merged |= {field: stored[field] for field in (*_OURS, "claim") if field in stored}
    for field in APPEND_ONLY_FIELDS:
        merged[field] = stored.get(field, []) + added(stored, incoming, field)
    return normalize(merged)


def _reason_to_keep(stored: Issue, incoming: Issue, merged: Issue) -> str | None:
    if stored["status"] == "deleted":
        return "deleted here; `bd reopen` brings one back"
    if times.to_instant(incoming["updated_at"]) <= times.to_instant(stored["updated_at"]):
        return "the file's version differs but is not newer (updated_at)"
    if "claim" in stored and differences(stored, merged).keys() & {"status", "assignee"}:
        return "claimed here, and the file would end the claim"
    return None
