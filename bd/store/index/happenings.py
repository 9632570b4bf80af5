"""Counting and listing what has happened in a span of time, and who holds what."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from bd.model.happenings import HappeningKind
from bd.model.issue import Key
from bd.store.index.schema import HAPPENED
from bd.store.index.view import View


class Holding(NamedTuple):
    key: Key
    worker: str
    pool: str | None


def happened(
    view: View, kinds: Sequence[HappeningKind], start: int, end: int
) -> list[tuple[Key, HappeningKind, int]]:
    sql = f"SELECT key, kind, at FROM {HAPPENED}"
    return view._index.rows(sql, (json.dumps(kinds), start, end))


def latest(
    view: View, kinds: Sequence[HappeningKind], start: int, limit: int, offset: int
) -> list[tuple[Key, HappeningKind, str]]:
    """Each with the id of its event, the newest first."""
    sql = f"SELECT key, kind, event FROM {HAPPENED} ORDER BY at DESC, key LIMIT ? OFFSET ?"
    return view._index.rows(sql, (json.dumps(kinds), start, view.now + 1, limit, offset))


def holdings(view: View) -> list[Holding]:
    sql = """SELECT key, worker, pool FROM issues INDEXED BY issues_claimed
        WHERE claim IS NOT NULL"""
    return list(map(Holding._make, view._index.rows(sql)))
