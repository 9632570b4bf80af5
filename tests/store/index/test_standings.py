"""The index's ready set, blocked set and scores against a naive recomputation."""

import contextlib
import json
import random

import pytest

from bd import Filter
from bd.errors import BdError
from bd.model import times
from bd.store.index.cycle_members import MEMBERS

from support.world import sized, sync

NAMES = [f"bd-n{number}" for number in range(9)]
EDGE_TYPES = ["blocks"] * 4 + ["parent-child"] * 3 + ["conditional-blocks", "waits-for", "related"]


class Naive:
    def __init__(self, tracker):
        rows = map(json.loads, "".join(tracker.export(include_deleted=True)).splitlines())
        self.issues = {row["id"]: row for row in rows}
        self.live = {
            n for n, i in self.issues.items() if i["status"] not in ("closed", "tombstone")
        }
        self.now = tracker.now()

    def targets(self, name, *types):
        return {
            e["depends_on_id"]
            for e in self.issues[name].get("dependencies", ())
            if e["type"] in types
        }

    def blockers(self, name):
        awaited = self.targets(name, "waits-for") & self.issues.keys()
        children = {
            other for other in self.live - {name} if self.targets(other, "parent-child") & awaited
        }
        return (self.targets(name, "blocks", "conditional-blocks") | children) & self.live

    def lineage(self, name):
        return closure({name}, lambda n: self.targets(n, "parent-child") & self.live)

    def holding_up(self, name):
        def direct(of):
            return {blocker for above in self.lineage(of) for blocker in self.blockers(above)}

        return closure(direct(name), direct)

    def waiters(self, name):
        return {other for other in self.live - {name} if name in self.holding_up(other)}

    def is_in_cycle(self, name):
        def awaited(moment):
            is_start, key = moment
            if is_start:
                parents = self.targets(key, "parent-child") & self.live
                return {(False, it) for it in self.blockers(key)} | {(True, it) for it in parents}
            is_epic = self.issues[key]["issue_type"] == "epic"
            children = (it for it in self.live if key in self.targets(it, "parent-child"))
            return {(True, key)} | {(False, it) for it in children if is_epic}

        return any(it in closure(awaited(it), awaited) for it in [(True, name), (False, name)])

    def is_deferred(self, name):
        issue = self.issues[name]
        until = issue.get("defer_until")
        return times.to_instant(until) > self.now if until else issue["status"] == "deferred"

    def is_ready(self, name):
        issue = self.issues[name]
        return (
            issue["status"] in ("open", "deferred")
            and issue["issue_type"] != "epic"
            and not self.holding_up(name)
            and not any(map(self.is_deferred, self.lineage(name)))
        )

    def rank(self, name):
        priority = min(self.issues[other]["priority"] for other in {name} | self.waiters(name))
        return (
            priority,
            -len(self.waiters(name)),
            times.to_instant(self.issues[name]["created_at"]),
            name,
        )


def closure(found, step):
    while more := {other for name in found for other in step(name)} - found:
        found = found | more
    return found


def change_something(clone, other, rng, step):
    one, two = rng.sample(NAMES, 2)
    api = clone.api
    edges = [
        {"depends_on_id": rng.choice([*NAMES, "bd-gone"]), "type": rng.choice(EDGE_TYPES)}
        for _ in range(2)
    ]
    stamp = f"2100-01-01T00:{step // 60:02}:{step % 60:02}Z"
    choices = [
        *[lambda: api.add_dependency(one, two, rng.choice(EDGE_TYPES))] * 4,
        *[lambda: api.reopen(one)] * 2,
        lambda: api.remove_dependency(one, rng.choice(api.edges(one) or edges)["depends_on_id"]),
        lambda: api.close(one, force=True),
        lambda: api.delete(one),
        lambda: api.defer(one, until=rng.choice([None, "+1d", "-1d"])),
        lambda: api.update(
            one, priority=rng.randrange(5), issue_type=rng.choice(["task", "task", "epic"])
        ),
        lambda: clone.load([{"id": one, "dependencies": edges, "updated_at": stamp}]),
        lambda: sync(clone, other),
    ]
    with contextlib.suppress(BdError):
        rng.choice(choices)()


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(sized(sample=1, whole=4)))
def test_the_index_agrees_with_a_naive_recomputation(ana, bob, seed):
    rng = random.Random(seed)
    ana.load({"id": name} for name in NAMES[:-2])
    sync(ana, bob)
    was_blocked = False
    for step in range(100):
        clone, other = rng.sample([ana, bob], 2)
        change_something(clone, other, rng, step)
        naive = Naive(clone.api)
        assert [row["id"] for row in clone.api.ready()] == sorted(
            filter(naive.is_ready, naive.live), key=naive.rank
        )
        assert {row["id"] for row in clone.api.list(Filter(blocked=True))} == set(
            filter(naive.holding_up, naive.live)
        )
        assert set(clone.api._read(lambda view: view._index.column(MEMBERS))) == set(
            filter(naive.is_in_cycle, naive.live)
        )
        assert {row["id"]: row["score"] for row in clone.api.list()} == {
            n: len(naive.waiters(n)) for n in naive.live
        }
        was_blocked = was_blocked or bool(clone.api.blocked())
    assert was_blocked
    sync(ana, bob)
    assert ana.api.ready() == bob.api.ready()


def test_bringing_back_a_deleted_issue_cannot_close_a_cycle(solo):
    solo.add("a")
    solo.add("b", blocked_by=["a"])
    solo.api.delete("b")
    solo.load([{"id": "bd-c", "dependencies": [{"depends_on_id": "bd-b", "type": "blocks"}]}])
    solo.api.add_dependency("a", "c")
    assert "cycle" in solo.bd("reopen", "b", code=1).err
