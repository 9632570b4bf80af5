"""Values that lost a clash in a merge, kept until someone chooses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NotFound, Refused
from bd.model.issue import APPEND_ONLY_FIELDS, PARENT, targets
from bd.model.lifecycle import UNIT
from bd.model.records import added
from bd.model.text import quoted
from bd.model.values import Record, as_list, as_mapping, as_text
from bd.store.view import View
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.store.transaction import Transaction

CONFIG, MEMORY = "config", "memory:"


class Conflicts(TrackerBase):
    def conflicts(self) -> list[Record]:
        """`{id, title, field, current, other}` for each. `id` may be `config` or `memory:KEY`."""
        return self._read(conflicts_of)

    def resolve(
        self, reference: str, *, take: str, field: str | None = None, force: bool = False
    ) -> Record:
        """Settle the conflicts of an issue, or of one field, by taking `current` or `other`."""
        from bd.formats import layout

        if take not in ("current", "other"):
            raise InvalidInput(f"{quoted(take)} is not a side", "Take current or other.")

        def choose(tx: Transaction, document: Record) -> None:
            entries = document.get("conflicts", [])
            chosen = [entry for entry in entries if field in (None, entry["field"])]
            if not chosen:
                where = f" in {quoted(field)}" if field else ""
                raise NotFound(
                    f"{reference} has no conflict{where}", "Run `bd conflicts`.", code="no_conflict"
                )
            document["conflicts"] = [entry for entry in entries if entry not in chosen]
            for entry in chosen if take == "other" else ():
                _apply(tx, document, entry)

        if reference != CONFIG and not reference.startswith(MEMORY):
            return self._change("resolve", [reference], choose, force=force, even_deleted=True)[0]
        key = reference.removeprefix(MEMORY)
        path = layout.CONFIG if reference == CONFIG else layout.memory_path(key)

        def operation(tx: Transaction) -> Record:
            document = tx.document(path) or {}
            choose(tx, document)
            tx.subject = f"resolve {reference}"
            return tx.put(path, document)

        return {"id": reference, **self._write(operation).value}


def conflicts_of(view: View) -> list[Record]:
    found = []
    for path in view.conflicted_paths():
        document = view.document(path) or {}
        if document.get("status") == "deleted" and not _fields(document) & {"status"}:
            continue
        is_issue, is_config = "/issues/" in path, path.count("/") == 1
        name = document["id"] if is_issue else CONFIG if is_config else MEMORY + document["key"]
        found += [
            {
                "id": name,
                "title": document["title"] if is_issue else "",
                "field": entry["field"],
                "current": _current(document, entry["field"]),
                "other": entry.get("value"),
            }
            for entry in document["conflicts"]
        ]
    return sorted(found, key=lambda conflict: conflict["id"])


def _fields(document: Record) -> set[str]:
    return {entry["field"] for entry in document["conflicts"]}


def _current(document: Record, field: str) -> object:
    if field == "status":
        return {key: document[key] for key in UNIT if key in document}
    if field == "parent":
        return next(iter(targets(document, PARENT)), None)
    if field.startswith("metadata."):
        return document.get("metadata", {}).get(field.removeprefix("metadata."))
    return document.get(field)


def _apply(tx: Transaction, document: Record, entry: Record) -> None:
    from bd.model.edges import set_parent

    field, value = entry["field"], entry.get("value")
    if field == "status":
        unit = as_mapping(value)
        if unit.get("status") == "in_progress":
            raise Refused(
                f"The other side is a claim on {document['id']}, which cannot be given back",
                f"Resolve with --take current, then run `bd claim {document['id']}`.",
            )
        # The claim stays for now, so that the usual rules decide whether it may be ended.
        document.update({key: unit.get(key) for key in UNIT if key != "claim"})
    elif field == "parent":
        set_parent(document, as_text(value), tx.act)
    elif field in APPEND_ONLY_FIELDS:
        missing = added(
            document, {field: [as_mapping(item) for item in as_list(value or [])]}, field
        )
        document[field] = [*document.get(field, ()), *missing]
    elif field in ("id", "created_at", "claim"):
        raise Refused(f"{field} cannot be changed", "Resolve with --take current.")
    else:
        holder, key = document, field
        if field.startswith("metadata."):
            holder, key = document.setdefault("metadata", {}), field.removeprefix("metadata.")
        holder.pop(key, None)
        if "value" in entry:
            holder[key] = value
