"""Filters, orders and views."""

import sqlite3
import time
from contextlib import closing

import pytest

from bd import BdError, Filter
from bd.model import times

from support.world import Clock, ids, sync


@pytest.mark.parametrize("zone", ["UTC", "AAA-13", "BBB11"])
def test_a_calendar_day_is_due_on_that_day_in_every_zone(solo, monkeypatch, zone):
    solo.load(
        [
            {"id": "bd-none"},
            {"id": "bd-next", "due_at": "2027-01-16T00:00:00+14:00"},
            {"id": "bd-today", "due_at": "2027-01-15T00:00:00-11:00"},
            {"id": "bd-past", "due_at": "2027-01-14T00:00:00-11:00"},
            {"id": "bd-old", "due_at": "2026-01-01T09:30:00Z"},
            {"id": "bd-done", "due_at": "2026-01-01T09:30:00Z", "status": "closed"},
        ]
    )
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    for hour in ("00:01", "23:59"):
        api = solo.tracker(clock=Clock(times.parse_when(f"2027-01-15 {hour}", 0) / times.SECOND))
        rows = api.list(sort="due", include_closed=True)
        assert ids(rows) == ["done", "old", "past", "today", "next", "none"]
        overdue = api.list(Filter(overdue=True), sort="due", include_closed=True)
        assert overdue == [row for row in rows if "is_overdue" in row]
        assert ids(overdue) == ["old", "past"]
        assert ids(api.list(Filter(due_after="today", due_before="tomorrow"))) == ["today"]


def test_metadata_me_and_types(solo):
    solo.add("a", metadata={"team": "api", "size": 3, "os": ["mac", "bsd"]}, assignee="me")
    solo.add("b", metadata={"team": "a=b", "ok": True}, issue_type="bug", assignee="bob")
    for flags, wanted in {
        "--metadata team": "ab",
        "--metadata team=api --metadata size=3 --metadata os=bsd": "a",
        "--metadata team=a=b --metadata ok=true": "b",
        "--metadata team=": "",
        "--assignee me": "a",
        "--assignee solo": "a",
        "--assignee me --actor bob": "b",
        "--exclude-type bug": "a",
    }.items():
        assert "".join(ids(solo.json("ready", *flags.split()))) == wanted, flags
    solo.api.update("a", metadata={"team": None})
    assert ids(solo.api.list(Filter(metadata="team"))) == ["b"]


def test_an_empty_filter_is_refused_and_never_widens(solo):
    solo.add("a", labels=["ops"])
    for flag in ("-l", "--label-any", "-t", "-p", "-a", "--project", "--view", "--due-before"):
        assert "has an empty value" in solo.bd("next", flag, "", code=1).err
    solo.bd("list", "--label", "ops,", code=1)
    solo.bd("history", "--by", "", code=2)
    with pytest.raises(BdError, match="--title"):
        solo.api.list(Filter(title=" "))


def test_numbered_ids_sort_by_number(solo):
    solo.load({"id": name} for name in ("bd-x", "bd-x.10", "bd-x.2", "bd-x.1", "bd-10", "bd-9"))
    wanted = ["9", "10", "x", "x.1", "x.2", "x.10"]
    assert ids(solo.api.list(sort="id")) == ids(solo.api.ready()) == wanted
    assert ids(solo.api.get("x")["dependents"]) == wanted[3:]


def test_search_finds_any_form_and_case(solo):
    solo.api.create("Cafe\u0301 menu", issue_id="bd-a", description="İSTANBUL")
    solo.api.remember("The cafe\u0301 shuts at six", key="hours")
    assert ids(solo.api.search("CAFÉ istanbul")) == ids(solo.api.list(Filter(title="é"))) == ["a"]
    assert list(solo.api.memories("café")) == ["hours"]


def test_a_view_is_shared_and_only_narrows(ana, bob):
    ana.add("task")
    ana.add("bug", "held", "done", issue_type="bug")
    ana.api.claim("held")
    ana.api.close("done")
    ana.bd("config", "set", "views.triage", "--unassigned --type bug")
    ana.bd("config", "set", "views.late", "--overdue")
    ana.api.configure("views.busy", "-s in_progress,closed")
    bob.bd("config", "set", "claims.lease", "2h")
    ana.api.sync()
    bob.bd("sync")
    sync(ana)
    assert list(ana.api.views()) == ["busy", "late", "triage"]
    assert bob.api.view_filter("late") == Filter(overdue=True)
    assert ids(bob.json("list", "--view", "busy")) == ["held", "done"]
    assert ids(bob.json("list", "--view", "busy", "-s", "closed,open")) == ["done"]
    assert bob.json("ready", "--view", "triage", "-t", "task") == []
    bob.bd("next", "--view", "busy", code=4)
    assert ids(bob.json("next", "--view", "triage")) == ["bug"]
    assert "busy, late, triage" in bob.bd("list", "--view", "triag", code=1).err


def test_a_bad_view_is_refused_when_it_is_set_and_when_it_is_used(solo):
    for text in ("--type bgu", "--due-before soon", "--project nothing", "--sort due", "-s shut"):
        solo.bd("config", "set", "views.bad", text, code=1)
    solo.add("a")
    with (solo.path / ".ledger/config.yaml").open("a") as file:
        file.write("views:\n  bad: --actor boss\n  odd: [1]\n")
    for name in ("bad", "odd"):
        assert f'view "{name}" cannot be used' in solo.bd("next", "--view", name, code=1).err
    assert ids(solo.json("list")) == ["a"]


def test_an_index_that_lacks_a_part_is_rebuilt(solo):
    solo.add("a", metadata={"team": "api"})
    with closing(sqlite3.connect(solo.api.where()["database_path"])) as index:
        index.execute("DROP TABLE metadata")
    assert ids(solo.json("list", "--metadata", "team")) == ["a"]
