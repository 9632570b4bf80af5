"""A pool's record in the ledger: that it runs, why it stopped, and its place in line to merge.

Each pool writes only its own record, and removes it when it ends well. So a record that is left
means that something needs a person.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, NotRequired, TypedDict, cast

from bd.model import times
from bd.model.issue import Key, Stamp
from bd.model.readers import as_free_mapping, as_names, as_stamp, read_fields
from bd.model.values import Document, Record, as_count, as_flag, as_key, as_text


class PoolRecord(TypedDict):
    name: str  # the pool's worker name
    run: str  # tells this run from earlier ones under the same name
    actor: str
    machine: str
    started_at: Stamp
    updated_at: Stamp
    expires_at: Stamp  # a running pool renews its record before then
    agents: NotRequired[list[str]]
    slots: NotRequired[int]
    steps: NotRequired[dict[str, str]]  # of the jobs that are not running their agent, by issue
    is_paused: NotRequired[bool]  # by an agent's outage
    target: NotRequired[str]  # the branch that the pool merges into
    place: NotRequired[int]  # in the line to merge into the target; the lowest has the turn
    cause: NotRequired[str]  # why the pool has stopped, or why its changes wait
    refusal: NotRequired[str]  # why one of its agents has stopped, while others go on
    stopped_at: NotRequired[Stamp]


class PoolRow(PoolRecord):
    message: str  # what a person should know


# In the order in which they need a person. A `silent` pool is late in renewing its record.
PoolState = Literal["stopped", "lost", "silent", "stuck", "paused", "working", "idle"]

KILLED = "It was killed."
RUNNING, QUEUED = "running", "queued"
ORPHANED = "orphaned"  # the step of a claim whose pool has ended
_LATENESS = times.MINUTE
CHOICES = "bd.work."  # begins each key of git's config that holds an option of `bd work`
IN_TROUBLE = "pool in trouble"  # begins the subject of the commit that gives a new cause
_REQUIRED = ("name", "run", "actor", "machine", "started_at", "updated_at", "expires_at")
_READERS = {
    "name": as_key,
    **dict.fromkeys(("run", "actor", "machine"), as_text),
    **dict.fromkeys(("started_at", "updated_at", "expires_at"), as_stamp),
    "agents": as_names,
    "slots": as_count,
    "steps": as_free_mapping,
    "is_paused": as_flag,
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
    ended.pop("steps", None)
    return ended


def state_of_pool(pool: PoolRecord, now: int, last_sign: int, jobs: int) -> PoolState:
    """A pool renews its record when half of the record's life is over."""
    life = times.to_instant(pool["expires_at"]) - times.to_instant(pool["updated_at"])
    if "stopped_at" in pool:
        return "stopped"
    if now - last_sign > min(life, life // 2 + _LATENESS):
        return "silent" if is_running(pool, now) else "lost"
    if "cause" in pool:
        return "stuck"
    return "working" if jobs else "paused" if pool.get("is_paused") else "idle"


def step_of(pool: PoolRecord, key: Key, now: int, steps: Mapping[str, str] | None = None) -> str:
    """What the job on this issue is doing. `steps` may be newer than those in the record."""
    if "stopped_at" in pool or (steps is None and not is_running(pool, now)):
        return ORPHANED
    return str((pool.get("steps", {}) if steps is None else steps).get(key, RUNNING))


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
