"""States and what needs a person: one answer, wherever it is asked."""

import re

from bd import Filter

from support.world import Clock, ids


def test_lists_the_graph_and_ready_agree_on_each_state(solo):
    solo.add("epic", issue_type="epic")
    solo.add("child", parent="epic")
    solo.add("free")
    solo.add("later", "waiter", blocked_by=["free"])
    solo.add("lapsed")
    solo.load([{"id": "bd-hooked", "status": "hooked"}])
    solo.api.defer("epic", "later")
    solo.api.defer("lapsed", until="2020-01-01")
    expected = {
        "bd-epic": "deferred",
        "bd-child": "deferred",
        "bd-free": "ready",
        "bd-later": "deferred",
        "bd-waiter": "blocked",
        "bd-lapsed": "ready",
        "bd-hooked": "claimed",
    }
    for rows in (solo.api.list(), solo.api.graph()["nodes"], solo.api.show(*expected)):
        assert {row["id"]: row["state"] for row in rows} == expected
    assert sorted(ids(solo.api.ready())) == ["free", "lapsed"]
    assert re.search(r"bd-child +P2 +deferred", solo.bd("list").out)


def test_a_cycle_needs_a_person(solo):
    def waiting(name, other):
        return {"id": name, "dependencies": [{"depends_on_id": other, "type": "blocks"}]}

    solo.load([waiting("bd-a", "bd-b"), waiting("bd-b", "bd-a")])
    assert solo.api.status()["needs_you"] == solo.api.needs_you()["totals"]
    assert "1 cycle (`bd dep cycles`)" in solo.bd("status").out


def test_overdue_goes_by_the_trackers_clock(solo):
    solo.add("a", due_at="2090-01-01T09:00:00Z")
    assert "is_overdue" not in solo.api.get("a")
    assert solo.tracker(clock=Clock(4e9)).get("a")["is_overdue"]


def test_next_reads_one_label_as_ready_does(solo):
    solo.add("wip", labels=["wip"], priority=0)
    solo.add("other")
    assert ids(solo.api.next(Filter(without_labels="wip"))) == ["other"]


def test_a_ledger_whose_remote_is_removed_is_not_called_local(ana):
    ana.git("remote", "remove", "origin")
    assert "a remote that the repository no longer has" in ana.bd("status").out
    ana.git("config", "bd.remote", "none")
    assert "the ledger is local" in ana.bd("status").out
