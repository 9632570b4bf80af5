"""Rows in the index that stand in for peers' unclosed issues, and block as any issue does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from bd.model.issue import LOWEST_PRIORITY
from bd.store.index import upkeep
from bd.store.index.database import Index
from bd.store.index.schema import IN_PEER
from bd.store.index.view import AWAITED_ELSEWHERE

if TYPE_CHECKING:
    from bd.store.index.peers import Peers


def level(index: Index, peers: Callable[[], Peers]) -> None:
    """Add and remove stand-ins. The other standings must be current."""
    awaited = index.column(AWAITED_ELSEWHERE)
    wanted = peers().unfinished(awaited) if awaited else set()
    present = set(index.column("SELECT key FROM issues WHERE status = ?", (IN_PEER,)))
    if changed := wanted ^ present:
        before = upkeep.remember(index, changed)
        index.run_many("DELETE FROM issues WHERE key = ?", ((key,) for key in present - wanted))
        index.run_many(
            "INSERT INTO issues (key, id, place, status, priority, effective_priority,"
            " deferred_until, live, workable) VALUES (?1, ?1, ?1, ?2, ?3, ?3, 0, 1, 0)",
            ((key, IN_PEER, LOWEST_PRIORITY) for key in wanted - present),
        )
        upkeep.update(index, before)
