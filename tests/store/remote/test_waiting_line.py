"""Processes on one machine take turns at a remote, and nothing about that can stop them."""

import threading
import time

import pytest

from bd.store.remote import waiting_line
from bd.store.remote.exchange import Exchange
from bd.store.remote.waiting_line import WaitingLine

from support.world import finish, ids, sync

FOR_EVER = 3600


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def tickets(cache):
    return list(cache.glob("bd/*/*"))


def wait_for_tickets(cache, count):
    deadline = time.monotonic() + 60
    while len(tickets(cache)) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    time.sleep(0.05)  # a ticket is made, and then locked


def in_line(destination="remote"):
    line = WaitingLine(destination)
    line.join(FOR_EVER)
    return line


def test_turns_come_in_the_order_of_arrival_and_leave_nothing_behind(cache):
    first, served = in_line(), []

    def wait(number):
        line = in_line()
        served.append(number)
        line.leave()

    threads = [threading.Thread(target=wait, args=[number]) for number in range(4)]
    for number, thread in enumerate(threads):
        thread.start()
        wait_for_tickets(cache, number + 2)
    assert served == []
    assert WaitingLine("another remote").is_empty
    first.leave()
    for thread in threads:
        thread.join()
    assert served == [0, 1, 2, 3]
    assert list((cache / "bd").iterdir()) == []


def test_whoever_stalls_at_the_front_is_passed_over_once(cache, monkeypatch):
    monkeypatch.setattr(waiting_line, "_LONGEST_TURN", 0.05)
    stalled = in_line()
    in_line().leave()
    assert WaitingLine("remote").is_empty
    stalled.leave()


def test_a_claim_waits_for_its_turn_and_a_killed_waiter_holds_up_nobody(cache, ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    front = in_line(Exchange(ana.api._ledger.branch).destination)
    doomed = ana.start("claim", "x")
    wait_for_tickets(cache, 2)
    doomed.kill()
    finish(doomed)
    waiting = bob.start("claim", "x", "--json")
    wait_for_tickets(cache, 3)
    assert waiting.poll() is None
    front.leave()
    assert ids(finish(waiting).json) == ["x"]
    assert tickets(cache) == []


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_lost_race_ends_well_with_or_without_a_line(cache, ana, bob, is_writable):
    ana.add("x", "y")
    sync(ana, bob)
    if not is_writable:
        cache.write_text("not a folder")
    ana.api.claim("x")
    assert ids(bob.api.next()) == ["y"]
    assert (cache / "bd").is_dir() == is_writable
    assert tickets(cache) == []
