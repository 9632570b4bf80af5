"""Values that lost a clash in a merge, kept until someone chooses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NotFound, Refused, UsageError
from bd.formats import layout
from bd.model.edges import set_parent
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS, UNIT, normalize
from bd.model.issue import PARENT, as_issue, by_name, targets
from bd.model.text import listed, quoted
from bd.model.values import Record, as_mapping, as_text
from bd.store.index.view import View
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.tracker.rows import ConflictRow


CONFIG, MEMORY = "config", "memory:"


class Conflicts(TrackerBase):
    def conflicts(self) -> list[ConflictRow]:
        """`{id, title, field, current, other}` for each. `id` may be `config` or `memory:KEY`."""
        return self._read(conflicts_of)

    def resolve(
        self,
        *references: str,
        take: str,
        field: str | None = None,
        everything: bool = False,
        force: bool = False,
    ) -> list[Record]:
        """Settle conflicts, or those of one field, by taking `current` or `other`, in one commit.

        Name what `conflicts` lists, or ask for `everything` in it.
        """
        if take not in ("current", "other"):
            raise InvalidInput(f"{quoted(take)} is not a side", "Take current or other.")
        if bool(references) == everything:
            raise UsageError("Name what to resolve, or else use --all", "Run `bd conflicts`.")

        def operation(tx: Transaction) -> dict[str, Record]:
            names = references or [
                found["id"] for found in conflicts_of(tx.view) if field in (None, found["field"])
            ]
            paths = dict(_place(tx, name) for name in dict.fromkeys(names))
            settled = {name: _settle(tx, name, path, take, field) for name, path in paths.items()}
            if all(map(_is_issue, settled)):
                tx.describe("resolve", *settled.values())
            else:
                tx.subject = f"resolve {listed(list(settled))}"
            return settled

        written = self._write(operation, list(filter(_is_issue, references)), force=force)
        return [
            dict(self._receipts(written, [as_issue(document)])[0])
            if _is_issue(name)
            else {**document, "id": name}
            for name, document in written.value.items()
        ]


def conflicts_of(view: View) -> list[ConflictRow]:
    found: list[ConflictRow] = []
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
                "current": (_current if is_issue else dict.get)(document, entry["field"]),
                "other": entry.get("value"),
            }
            for entry in document["conflicts"]
        ]
    return sorted(found, key=lambda conflict: conflict["id"])


def _fields(document: Record) -> set[str]:
    return {entry["field"] for entry in document["conflicts"]}


def _is_issue(name: str) -> bool:
    return name != CONFIG and not name.startswith(MEMORY)


def _place(tx: Transaction, reference: str) -> tuple[str, str]:
    """The whole name of what `reference` means, and its path."""

    if _is_issue(reference):
        name = tx.issue(reference, even_deleted=True)["id"]
        return name, layout.issue_path(name)
    key = reference.removeprefix(MEMORY)
    return reference, layout.CONFIG if reference == CONFIG else layout.memory_path(key)


def _settle(tx: Transaction, name: str, path: str, take: str, field: str | None) -> Record:
    document = tx.document(path) or {}
    entries = document.get("conflicts", [])
    chosen = [entry for entry in entries if field in (None, entry["field"])]
    if not chosen:
        where = f" in {quoted(field)}" if field else ""
        raise NotFound(f"{name} has no conflict{where}", "Run `bd conflicts`.", code="no_conflict")
    document["conflicts"] = [entry for entry in entries if entry not in chosen]
    for entry in chosen if take == "other" else ():
        try:
            if _is_issue(name):
                _apply(tx, document, entry)
                document = by_name(normalize(document))  # the next entry builds on it
            else:
                _set(document, entry["field"], entry)
        except InvalidInput as error:
            raise InvalidInput(
                f"The other {quoted(entry['field'])} of {name} cannot be used: {error.message}",
                f"Resolve {name} with --take current.",
            ) from None
    return by_name(tx.save(document)) if _is_issue(name) else tx.put(path, document)


def _current(issue: Record, field: str) -> object:
    if field == "status":
        return {key: issue[key] for key in UNIT if key in issue}
    if field == "parent":
        return next(iter(targets(as_issue(issue), PARENT)), None)
    if field.startswith("metadata."):
        return issue.get("metadata", {}).get(field.removeprefix("metadata."))
    return issue.get(field)


def _apply(tx: Transaction, issue: Record, entry: Record) -> None:

    field, value = entry["field"], entry.get("value")
    if field == "status":
        unit = as_mapping(value)
        if unit.get("status") == "in_progress":
            raise Refused(
                f"The other side is a claim on {issue['id']}, which cannot be given back",
                f"Resolve it with --take current, then run `bd claim {issue['id']}`.",
            )
        # The claim stays for now, so that the usual rules decide whether it may be ended.
        issue.update({key: unit.get(key) for key in UNIT if key != "claim"})
    elif field == "parent":
        set_parent(as_issue(issue), as_text(value), tx.act)
    elif field in APPEND_ONLY_FIELDS:
        missing = added(issue, {field: FIELDS[field].read(value or [])}, field)
        issue[field] = [*issue.get(field, ()), *missing]
    elif field in ("id", "created_at", "claim"):
        raise InvalidInput("it never changes by a merge", "")
    elif field.startswith("metadata."):
        _set(issue.setdefault("metadata", {}), field.removeprefix("metadata."), entry)
    else:
        _set(issue, field, entry)


def _set(holder: Record, key: str, entry: Record) -> None:
    holder.pop(key, None)
    if "value" in entry:
        holder[key] = entry["value"]
