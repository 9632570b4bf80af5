"""Values that lost a clash in a merge, kept until someone chooses."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from bd.errors import InvalidInput, NotFound, Refused, RevisionChanged, UsageError
from bd.formats import layout
from bd.model.edges import set_parent
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS, UNIT, normalize
from bd.model.issue import Conflict, as_issue, by_name
from bd.model.merge import value_of
from bd.model.text import listed, quoted
from bd.model.values import Record, as_mapping, as_text
from bd.store.history import past
from bd.store.index.view import View
from bd.store.local.shown import Shown
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.rows import ConflictRow
from bd.tracker.sharing.conflict_sides import ConflictSides, name_of, with_sides

CONFIG, MEMORY = "config", "memory:"
_SIDES = ("current", "other")
# Each takes a walk through the history, and an import can leave thousands.
_VALUES = "conflicts"  # the part under which the names of listed values are recorded as shown
_MOST_TRACED = 50


class _Choice(NamedTuple):
    take: str
    field: str | None
    seen: Collection[str] | None
    shown: Shown


class Conflicts(TrackerBase):
    def conflicts(self, *references: str) -> list[ConflictSides]:
        """`{id, title, field, current, other}` for each. `id` may be `config` or `memory:KEY`.

        `current_side` and `other_side` give each value's `name`, and its `actor` and time `at`.
        Those two are looked up for the first 50 ids; name others to learn theirs.
        """

        def answer(view: View) -> list[ConflictSides]:
            git = self._ledger.git
            named = {_place(view, reference)[0] for reference in references}
            found = [it for it in conflicts_of(view) if not named or it["id"] in named]
            pasts = {
                name: list(past.steps(git, view.commit, _place(view, name)[1]))
                for name in list(dict.fromkeys(it["id"] for it in found))[:_MOST_TRACED]
            }
            return [with_sides(git, it, pasts.get(it["id"], ())) for it in found]

        rows = self._read(answer, filter(_is_issue, references))
        for row in rows:
            names = [row["current_side"]["name"], row["other_side"]["name"]]
            self._shown.add_pieces(row["id"], {_VALUES: names}, keep=not self._session.readonly)
        return rows

    def resolve(
        self,
        *references: str,
        take: str,
        field: str | None = None,
        everything: bool = False,
        seen: Collection[str] | None = None,
        force: bool = False,
    ) -> list[Record]:
        """Settle conflicts, or those of one field, in one commit.

        Name what `conflicts` lists, or ask for `everything` in it. `take` is `current`, `other`,
        or the name of a value, which settles that value's field. With `seen`, it raises
        RevisionChanged unless those are the names of all the values to choose from.
        """
        if take not in _SIDES and not re.fullmatch("[0-9a-f]{8}", take):
            raise UsageError(
                f"{quoted(take)} is not a side",
                "Take current, other, or the name of a value from `bd conflicts`.",
            )
        if bool(references) == everything:
            raise UsageError("Name what to resolve, or else use --all", "Run `bd conflicts`.")

        def operation(tx: Transaction) -> dict[str, Record]:
            names = references or [
                found["id"] for found in conflicts_of(tx.view) if field in (None, found["field"])
            ]
            paths = dict(_place(tx.view, name) for name in dict.fromkeys(names))
            choice = _Choice(take, field, seen, self._shown)
            settled = {name: _settle(tx, name, path, choice) for name, path in paths.items()}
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
                "current": value_of(document, entry["field"]),
                "other": entry.get("value"),
            }
            for entry in document["conflicts"]
        ]
    return sorted(found, key=lambda conflict: conflict["id"])


def _fields(document: Record) -> set[str]:
    return {entry["field"] for entry in document["conflicts"]}


def _is_issue(name: str) -> bool:
    return name != CONFIG and not name.startswith(MEMORY)


def _place(view: View, reference: str) -> tuple[str, str]:
    """The whole name of what `reference` means, and its path."""
    if _is_issue(reference):
        name = view.issue(reference)["id"]
        return name, layout.issue_path(name)
    key = reference.removeprefix(MEMORY)
    return reference, layout.CONFIG if reference == CONFIG else layout.memory_path(key)


def _choose(name: str, document: Record, choice: _Choice) -> tuple[list[Conflict], list[Conflict]]:
    """The entries that the choice settles, and those of them whose value it takes."""
    take, field = choice.take, choice.field
    entries: list[Conflict] = [
        entry for entry in document.get("conflicts", ()) if field in (None, entry["field"])
    ]
    if not entries:
        where = f" in {quoted(field)}" if field else ""
        raise NotFound(f"{name} has no conflict{where}", "Run `bd conflicts`.", code="no_conflict")
    look = f"Run `bd conflicts {name}`, and give --take the name of a value."
    lost = {name_of(entry["field"], entry.get("value")): entry for entry in entries}
    fields = {name_of(it["field"], value_of(document, it["field"])): it["field"] for it in entries}
    fields |= {key: entry["field"] for key, entry in lost.items()}
    if _is_outdated(name, choice, fields):
        raise RevisionChanged(f"The conflict of {name} has changed since you saw it", look)
    if take == "current":
        return entries, []
    if take == "other":
        for rivalled, count in Counter(entry["field"] for entry in entries).items():
            if count > 1 and rivalled not in APPEND_ONLY_FIELDS:
                raise Refused(f"{name} has {count} other values of {quoted(rivalled)}", look)
        return entries, entries
    if take not in fields:
        raise NotFound(
            f"No value in a conflict of {name} is named {take}", look, code="no_conflict"
        )
    settled = [entry for entry in entries if entry["field"] == fields[take]]
    return settled, [lost[take]] if take in lost else []


def _is_outdated(name: str, choice: _Choice, values: Mapping[str, str]) -> bool:
    """Whether the conflict's `values`, by name, are other than those that the chooser saw."""
    if choice.seen is not None:
        return set(choice.seen) != values.keys()
    # If only some of the values were shown, `current` or `other` may now mean another value.
    return choice.take in _SIDES and 0 < len(choice.shown.unseen(name, _VALUES, values)) < len(
        values
    )


def _settle(tx: Transaction, name: str, path: str, choice: _Choice) -> Record:
    if _is_issue(name):
        tx.issue(name, even_deleted=True)  # tells of a claim that was lost
    document = tx.document(path) or {}
    settled, taken = _choose(name, document, choice)
    document["conflicts"] = [entry for entry in document["conflicts"] if entry not in settled]
    for entry in taken:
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


def _apply(tx: Transaction, issue: Record, entry: Conflict) -> None:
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


def _set(holder: Record, key: str, entry: Conflict) -> None:
    holder.pop(key, None)
    if "value" in entry:
        holder[key] = entry["value"]
