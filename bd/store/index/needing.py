"""The condition under which an issue has each kind of need, for the person who asks."""

from __future__ import annotations

import json

from bd.model.needs import NOTICE_KINDS, NeedKind
from bd.model.text import folded
from bd.store.index.schema import EXPIRED, STRANDED
from bd.store.index.view import View

_NEEDING = "key IN (SELECT key FROM issues WHERE needs IS NOT NULL AND instr(needs, '{}'){})"
_GIVEN = "key IN (SELECT value FROM json_each(?))"


def condition(view: View, kind: NeedKind) -> tuple[str, list[object]]:
    """The SQL, and its parameters, that holds for the issues with this need."""
    expired = EXPIRED.format(now=view.now)
    if kind == "cycles":
        return _GIVEN, [json.dumps([name.lower() for it in view.all_cycles() for name in it])]
    if kind in NOTICE_KINDS:
        told = view.unseen_notices.items()
        keys = [key for key, own in told if any(it["kind"] == kind for it in own)]
        return _GIVEN, [json.dumps(keys)]
    if kind == "stranded":
        return STRANDED, []
    if kind == "reviews":
        name = view.reader and folded(view.reader.actor)
        return _NEEDING.format(kind, " AND (author = ?) IS NOT 1"), [name]
    # As in `needs_of`, a graver reason stands for the lesser ones.
    if kind == "expired":
        claimed = f"key IN (SELECT key FROM issues WHERE {expired})"
        return f"{claimed} AND NOT {_NEEDING.format('exhausted', '')}", []
    return _NEEDING.format(kind, f" AND NOT ({expired})" if kind == "returning" else ""), []
