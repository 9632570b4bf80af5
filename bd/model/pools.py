"""A pool's record in the ledger: that it runs, why it stopped, and its place in line to merge.

Each pool writes only its own record, and removes it when it ends well. So a record that is left
means that something needs a person.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NotRequired, TypedDict, cast

from bd.model import times
from bd.model.issue import Stamp
from bd.model.readers import as_stamp, read_fields
from bd.model.values import Document, Record, as_count, as_key, as_text


class PoolRecord(TypedDict):
    name: str  # the pool's worker name
    run: str  # tells this run from earlier ones under the same name
    actor: str
    machine: str
    started_at: Stamp
    updated_at: Stamp
    expires_at: Stamp  # a running pool renews its record before then
    target: NotRequired[str]  # the branch that the pool merges into
    place: NotRequired[int]  # in the line to merge into the target; the lowest has the turn
    cause: NotRequired[str]  # why the pool has stopped, or why its changes wait
    refusal: NotRequired[str]  # why one of its agents has stopped, while others go on
    stopped_at: NotRequired[Stamp]


class PoolRow(PoolRecord):
    message: str  # what a person should know


CHOICES = "bd.work."  # begins each key of git's config that holds an option of `bd work`
IN_TROUBLE = "pool in trouble"  # begins the subject of the commit that gives a new cause
_REQUIRED = ("name", "run", "actor", "machine", "started_at", "updated_at", "expires_at")
_READERS = {
    "name": as_key,
    **dict.fromkeys(("run", "actor", "machine"), as_text),
    **dict.fromkeys(("started_at", "updated_at", "expires_at"), as_stamp),
    "target": as_text,
    "place": as_count,
    **dict.fromkeys(("cause", "refusal"), as_text),
    "stopped_at": as_stamp,
}


def name_of_pool(owner: str) -> str:
    """The actor that a person's pools act as."""
    return f"{owner}'s pool"


def normalize_pool(raw: object) -> Record:
    return read_fields(raw, _READERS, _REQUIRED, 1)


def merge_pool(base: Document, ours: Document, theirs: Document) -> Record:
    """Only one pool writes a record, so the later version stands whole."""
    later = max(theirs, ours, key=lambda record: times.to_instant(record["updated_at"]))
    return {**later, "conflicts": []}


def as_pool(document: Document) -> PoolRecord:
    return cast(PoolRecord, document)


def is_running(pool: PoolRecord, now: int) -> bool:
    return "stopped_at" not in pool and now < times.to_instant(pool["expires_at"])


def stopped(pool: PoolRecord, cause: str, now: int) -> PoolRecord:
    ended: PoolRecord = {**pool, "cause": cause, "stopped_at": times.to_stamp(now)}
    ended.pop("place", None)
    return ended


def trouble_of(pool: PoolRecord, now: int) -> str | None:
    """Why the pool needs a person, if it does."""
    name = f"{pool['actor']} on {pool['machine']}"
    if "stopped_at" in pool:
        return f"{name} stopped {_ago(pool['stopped_at'], now)}. {pool.get('cause', '')}".strip()
    if not is_running(pool, now):
        heard = _ago(pool["updated_at"], now)
        return f"{name} was last heard from {heard}. It was killed or cut off."
    if "cause" in pool:
        return f"{name} cannot deliver. {pool['cause']}"
    return f"{name} has lost an agent. {pool['refusal']}" if "refusal" in pool else None


def in_trouble(records: Iterable[Document], now: int) -> list[PoolRow]:
    found = ((pool, trouble_of(pool, now)) for pool in map(as_pool, records))
    return [{**pool, "message": message} for pool, message in found if message]


def is_outdated_by(pool: PoolRecord, working: PoolRecord, now: int) -> bool:
    """Whether `working`, a pool that runs well, began after this one had ended."""
    ended = times.to_instant(pool.get("stopped_at", pool["updated_at"]))
    return not is_running(pool, now) and ended <= times.to_instant(working["started_at"])


def rivals_of(own: PoolRecord, pools: Iterable[PoolRecord], now: int) -> list[PoolRecord]:
    """The other running pools that merge into the same branch."""
    others = (it for it in pools if it["name"] != own["name"] and is_running(it, now))
    return [it for it in others if it.get("target") == own.get("target")]


def has_turn(own: PoolRecord, rivals: Iterable[PoolRecord]) -> bool:
    ahead = (it for it in rivals if "place" in it)
    return all((own.get("place", 0), own["name"]) < (it["place"], it["name"]) for it in ahead)


def _ago(stamp: Stamp, now: int) -> str:
    return f"{times.spoken(max(now - times.to_instant(stamp), times.SECOND))} ago"
