"""Three-way merge of one document. Pure, and blind to clocks except for `updated_at`.

"Theirs" is the published side. The cases:

1. A field changed on one side takes the change.
2. Labels, commits, dependencies and conflicts take the additions and removals of both sides.
   Two different new parents are a clash.
3. Metadata, config and memories merge key by key.
4. Comments and events are a union by id.
5. Prose merges by lines where that is clean, and two appends both stay whole.
6. Status, assignee, claim and the closing fields are one unit. A mere renewal yields to its own
   holder's close or release.
7. A deletion that meets an edit stands, and is kept as a clash of status.
8. A conflict that the two sides resolved differently is a clash again.
9. Our close of an issue that they have gated meanwhile is a clash of status.
10. In a true clash theirs stands, and our value is kept in `conflicts`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from bd.model import times
from bd.model.claims import claim_id, lease_end
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS, PROSE_FIELDS, SET_FIELDS, UNIT
from bd.model.issue import PARENT, as_issue, differences, edge_key, targets
from bd.model.pools import merge_pool
from bd.model.prose import merge_lines
from bd.model.questions import settled_after_merge
from bd.model.values import MAX_TEXT_BYTES, Document, Record, canonical, content_hash

_ABSENT: Any = object()
_UNIT_TIMES = ("started_at", "closed_at", "deleted_at")
_CONFIG_LISTS = ("other_prefixes", "status.custom", "types.custom")
# Stands for a field's value in the base, so that the field counts as changed on both sides.
_DISPUTED = "\0disputed"


def merge_issue(base: Document, ours: Document, theirs: Document) -> Record:
    """Merge two versions of one issue. `base` is empty if they have none in common."""
    merge = _Merge(base, ours, theirs)
    merge.put("id", theirs["id"])
    merge.put("created_at", theirs["created_at"])
    merge.put("updated_at", max(theirs["updated_at"], ours["updated_at"], key=times.to_instant))
    for field in SET_FIELDS:
        merge.as_set(field, str)
    for field in APPEND_ONLY_FIELDS:
        merge.put(field, _union(*(side.get(field, []) for side in merge.sides)))
    for field in PROSE_FIELDS:
        _merge_prose(merge, field)
    _merge_edges(merge)
    _merge_metadata(merge)
    _merge_unit(merge)
    _report_deleted_edit(merge)
    return settled_after_merge(merge.finish(), ours, theirs)


def merge_config(base: Document, ours: Document, theirs: Document) -> Record:
    merge = _Merge(base, ours, theirs)
    for key in _CONFIG_LISTS:
        merge.as_set(key, str)
    merge.put("format", max(ours["format"], theirs["format"]))
    if len({base.get("prefix"), ours["prefix"], theirs["prefix"]}) == 3:
        merge.put("prefix", theirs["prefix"])
        merge.put("other_prefixes", [*merge.result["other_prefixes"], ours["prefix"]])
    return merge.finish()


def merge_memory(base: Document, ours: Document, theirs: Document) -> Record:
    return _Merge(base, ours, theirs).finish()


def uphold(published: Document, ours: Document) -> Record:
    """`ours`, a later version of `published`, with what no later version may drop put back.

    That is a comment, an event, or the claim. A merge by git can drop any of them, and a bundle's
    merge can decide against a claim before it was published.
    """
    upheld = dict(ours)
    for field in APPEND_ONLY_FIELDS:
        upheld[field] = [*ours.get(field, ()), *added(ours, published, field)]
    claim = claim_id(published)
    if claim is None or claim == claim_id(ours):
        return upheld
    mentions = {it["type"] for it in ours.get("events", ()) if it.get("claim") == claim}
    if mentions and "claim_lost" not in mentions:
        return upheld  # whoever ended it knew of it
    events = [
        it for it in upheld["events"] if (it["type"], it.get("claim")) != ("claim_lost", claim)
    ]
    our_unit, their_unit = (
        {key: side[key] for key in UNIT if key in side} for side in (ours, published)
    )
    others = [it for it in ours.get("conflicts", ()) if it.get("value") != their_unit]
    return {
        **{key: value for key, value in upheld.items() if key not in UNIT},
        **their_unit,
        "claim_token": max(side.get("claim_token", 0) for side in (ours, published)),
        "events": events + losses(added(published, ours, "events")),
        "conflicts": [*others, {"field": "status", "value": our_unit}],
    }


MERGERS = {
    "issue": merge_issue,
    "config": merge_config,
    "memory": merge_memory,
    "pool": merge_pool,
}


def has_new_clash(merged: Document, ours: Document, theirs: Document) -> bool:
    known = ours.get("conflicts", []) + theirs.get("conflicts", [])
    return any(conflict not in known for conflict in merged["conflicts"])


class _Merge:
    def __init__(self, base: Document, ours: Document, theirs: Document) -> None:
        self.sides = (_without_disputed(base, ours, theirs), ours, theirs)
        self.result: Record = {}
        self.clashes: list[Record] = []

    def put(self, field: str, value: Any) -> None:
        self.result[field] = value

    def clash(self, field: str, our_value: Any) -> None:
        kept = {} if our_value is _ABSENT else {"value": our_value}
        self.clashes.append({"field": field, **kept})

    def choose(self, field: str, base: Any, ours: Any, theirs: Any) -> Any:
        if _same(ours, base) or _same(ours, theirs):
            return theirs
        if _same(theirs, base):
            return ours
        self.clash(field, ours)
        return theirs

    def as_set(self, field: str, identity: Callable[[Any], Hashable]) -> None:
        base, ours, theirs = (
            {identity(item): item for item in side.get(field, ())} for side in self.sides
        )
        kept = [
            ours.get(key, item) if _same(item, base.get(key, _ABSENT)) else item
            for key, item in theirs.items()
            if key in ours or key not in base
        ]
        new = [item for key, item in ours.items() if key not in base and key not in theirs]
        self.put(field, kept + new)

    def finish(self) -> Record:
        """Merge each remaining field as a whole, and gather the conflicts."""
        self.as_set("conflicts", canonical)
        for field in sorted({key for side in self.sides for key in side} - self.result.keys()):
            self.put(field, self.choose(field, *(side.get(field, _ABSENT) for side in self.sides)))
        conflicts = {canonical(entry): entry for entry in self.result["conflicts"] + self.clashes}
        self.put("conflicts", list(conflicts.values()))
        return {field: value for field, value in self.result.items() if value is not _ABSENT}


def _without_disputed(base: Document, ours: Document, theirs: Document) -> Document:
    """`base` without its value of each field whose conflict the sides resolved differently.

    The side that kept the current value left the field as it was, and would otherwise lose unseen.
    """
    remaining = [*ours.get("conflicts", ()), *theirs.get("conflicts", ())]
    for entry in (it for it in base.get("conflicts", ()) if it not in remaining):
        field = entry["field"]
        if not _is_disputed(entry, value_of(ours, field), value_of(theirs, field)):
            continue
        if field == "status":
            base = {key: value for key, value in base.items() if key not in UNIT}
        elif field == "parent":
            edges = [it for it in base.get("dependencies", ()) if edge_key(it)[1] != PARENT]
            base = {**base, "dependencies": edges}
        elif field.startswith("metadata."):
            key = field.removeprefix("metadata.")
            base = {**base, "metadata": {**base.get("metadata", {}), key: _DISPUTED}}
        elif field not in (*APPEND_ONLY_FIELDS, *SET_FIELDS, *UNIT, "dependencies", "metadata"):
            base = {**base, field: _DISPUTED}
    return base


def _is_disputed(conflict: Document, one: Any, other: Any) -> bool:
    """Whether the values differ by more than what ordinary work adds after one choice."""
    if conflict["field"] == "status":
        lost = conflict["value"] if isinstance(conflict.get("value"), dict) else {}
        units = [_without_times(unit) for unit in (one, other) if isinstance(unit, dict)]
        return units.count(_without_times(lost)) == 1
    if (
        conflict["field"] in PROSE_FIELDS
        and one
        and other
        and conflict.get("value") not in (one, other)
    ):
        return not (one.startswith(other) or other.startswith(one))
    return not _same(one, other)


def value_of(document: Document, field: str) -> object:
    """The value that stands, in the shape in which a conflict keeps the one that lost."""
    if "issue_type" not in document:
        return document.get(field)
    if field == "status":
        return {key: document[key] for key in UNIT if key in document}
    if field == "parent":
        return next(iter(targets(as_issue(document), PARENT)), None)
    if field.startswith("metadata."):
        return document.get("metadata", {}).get(field.removeprefix("metadata."))
    return document.get(field)


def _same(one: Any, other: Any) -> bool:
    if one is _ABSENT or other is _ABSENT:
        return one is other
    return bool(one == other) and canonical(one) == canonical(other)


def _union(base: list[Record], ours: list[Record], theirs: list[Record]) -> list[Record]:
    """Imported comments are numbered, so two different ones may have one id. Both stay."""
    published = {entry["id"]: entry for entry in theirs}
    union = list(theirs)
    for entry in ours:
        rival = published.get(entry["id"])
        if rival and rival.get("text") != entry.get("text") and entry not in base:
            entry = {**entry, "id": f"{entry['id']}-{content_hash(entry)[:8]}"}
        if entry["id"] not in published:
            union.append(entry)
    return union


def _merge_prose(merge: _Merge, field: str) -> None:
    base, ours, theirs = (side.get(field, "") for side in merge.sides)
    # Notes grow by appending even from nothing; two first descriptions are rival texts.
    if len({base, ours, theirs}) == 3 and (base or field == "notes"):
        merged = merge_lines(base, ours, theirs)
        if merged is not None and len(merged.encode()) <= MAX_TEXT_BYTES:
            merge.put(field, merged)


def _merge_edges(merge: _Merge) -> None:
    merge.as_set("dependencies", edge_key)
    base, ours, theirs = (
        {key for key in map(edge_key, side.get("dependencies", ())) if key[1] == PARENT}
        for side in merge.sides
    )
    rivals = ours - base - theirs
    if rivals and theirs - base - ours:
        edges = merge.result["dependencies"]
        merge.put("dependencies", [edge for edge in edges if edge_key(edge) not in rivals])
        for edge in edges:
            if edge_key(edge) in rivals:
                merge.clash("parent", edge["depends_on_id"])


def _merge_metadata(merge: _Merge) -> None:
    base, ours, theirs = sides = [side.get("metadata", {}) for side in merge.sides]
    merged = {
        key: merge.choose(f"metadata.{key}", *(side.get(key, _ABSENT) for side in sides))
        for key in {**theirs, **ours, **base}
    }
    merge.put("metadata", {key: value for key, value in merged.items() if value is not _ABSENT})


def _merge_unit(merge: _Merge) -> None:
    base, ours, theirs = ({key: side[key] for key in UNIT if key in side} for side in merge.sides)
    our_events = added(merge.sides[2], merge.sides[1], "events")
    if ours in (base, theirs):
        winner = theirs
    elif theirs == base and not _closes_past_gate(*merge.sides):
        winner = ours
    elif _is_renewal(base, ours) and _is_renewal(base, theirs):
        winner = max(theirs, ours, key=lambda unit: lease_end(unit["claim"]))
    elif _is_renewal(base, theirs) and _ended_by_holder(ours, our_events):
        winner = ours
    else:
        winner = theirs
        if not _is_renewal(base, ours) and _without_times(ours) != _without_times(theirs):
            merge.clash("status", ours)
            merge.result["events"] += losses(our_events)
    for field in UNIT:
        merge.put(field, winner.get(field, _ABSENT))

    tokens = [side.get("claim_token", 0) for side in merge.sides]
    claim = winner.get("claim")
    if claim and claim_id(winner) not in (claim_id(theirs), claim_id(base)):
        # They may have claimed and released meanwhile, and a token is never used twice.
        tokens.append(max(claim["token"], tokens[2] + 1))
        merge.put("claim", {**claim, "token": tokens[-1]})
    merge.put("claim_token", max(tokens) or _ABSENT)


def _report_deleted_edit(merge: _Merge) -> None:
    base, *sides = merge.sides
    edited = [side for side in sides if side["status"] != "deleted" and differences(base, side)]
    is_known = any(clash["field"] == "status" for clash in merge.clashes)
    was_deleted = base.get("status") in (None, "deleted")
    if merge.result["status"] == "deleted" and edited and not (is_known or was_deleted):
        unit = {key: edited[0][key] for key in UNIT if key in edited[0]}
        if "claim" in unit:  # the deletion has ended it
            unit = {"status": "open"}
        merge.clash("status", unit)


def _closes_past_gate(base: Document, ours: Document, theirs: Document) -> bool:
    is_unaware = theirs.get("gated") and not (base.get("gated") or ours.get("gated"))
    return bool(is_unaware) and ours["status"] == "closed" and base["status"] != "closed"


def _is_renewal(base: Record, unit: Record) -> bool:
    same_claim = claim_id(base) is not None and claim_id(base) == claim_id(unit)
    return same_claim and {**base, "claim": None} == {**unit, "claim": None}


def _ended_by_holder(unit: Record, new_events: list[Record]) -> bool:
    by_another = any(event["type"] in ("forced", "takeover") for event in new_events)
    return "claim" not in unit and not by_another


def _without_times(unit: Record) -> Record:
    return {field: value for field, value in unit.items() if field not in _UNIT_TIMES}


def losses(our_events: list[Record]) -> list[Record]:
    """An event for each of our unpublished claims, by which its holder learns that it lost."""
    recorded = {event["id"] for event in our_events}
    return [
        {
            "id": f"{event['id']}-lost",
            "type": "claim_lost",
            "at": event.get("at"),
            "claim": event.get("claim"),
            "from_actor": event.get("actor"),
            "from_worker": event.get("worker"),
        }
        for event in our_events
        if event["type"] in ("claim", "takeover") and f"{event['id']}-lost" not in recorded
    ]
