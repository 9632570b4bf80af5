"""Finding a person's unseen notices in the index."""

from __future__ import annotations

import json
from collections import defaultdict

from bd.model import times
from bd.model.events import Identity
from bd.model.issue import Key
from bd.model.mentions import names_of
from bd.model.needs import OLDEST_NOTICE, NoticeRow
from bd.model.text import folded
from bd.store.index.database import Index
from bd.store.local.shown import Shown

_NOTICES = """
SELECT key, id, kind, actor, at, text, not_for FROM notices
WHERE {} AND name IN (SELECT value FROM json_each(?)) AND at > ? ORDER BY at, id
"""


def unseen(
    index: Index, who: Identity, shown: Shown, now: int, only: Key | None
) -> dict[Key, list[NoticeRow]]:
    """By issue, oldest first."""
    sql = _NOTICES.format("? IS NULL" if only is None else "key = ?")
    given = only, json.dumps(list(names_of(who.actor))), now - OLDEST_NOTICE
    found: dict[Key, dict[str, NoticeRow]] = defaultdict(dict)
    for key, name, kind, actor, at, text, not_for in index.rows(sql, given):
        if not (not_for and folded(who.actor) in json.loads(not_for)):
            stamp = times.to_stamp(at)
            found[key][name] = {"id": name, "kind": kind, "actor": actor, "at": stamp, "text": text}
    return {
        key: [notices[name] for name in names]
        for key, notices in found.items()
        if (names := shown.unseen_notices(who, key, notices))
    }
