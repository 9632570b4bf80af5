"""The writes that wait in one clone share a push, and each keeps its own outcome."""

import itertools
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import bd
from bd import Tracker
from bd.store.local.lock import WriteLock, try_lock
from bd.store.local.state import StateFolder
from bd.store.remote.queue import Queue, Seat

from support import unhurried
from support.faults import killed_at, network
from support.world import BD, Clock, finish, git, ids, on_server, until

NAMES = [f"n{number}" for number in range(8)]


class Gate:
    """Counts the remote's pushes, and holds them up while it is shut."""

    def __init__(self, world, then="true"):
        self._log, self._open = world.root / "pushes", world.root / "open"
        self._log.touch()
        wait = f"until [ -e {self._open} ]; do sleep 0.02; done"
        on_server(world, "pre-receive", f"read old new ref; echo >> {self._log}; {wait}; {then}")
        world.cleanup.callback(self.open)

    @property
    def pushes(self):
        return len(self._log.read_text())

    def open(self):
        self._open.touch()


@pytest.fixture
def fleet(ana):
    ana.add(*NAMES)
    ana.api.sync()
    ana.api.disconnect()
    return ana


def line_up(clone, gate, *commands, program=unhurried.PROGRAM):
    """The first command's push is under way, and the others wait for the next."""
    processes = [clone.start(*commands[0].split(), "--json", program=program)]
    until(lambda: gate.pushes)
    processes += [clone.start(*it.split(), "--json", program=program) for it in commands[1:]]
    until(lambda: len(list(clone.path.glob(".git/bd/queue/tickets/*"))) == len(commands) - 1)
    return processes


def nexts(count):
    return [f"next --worker w{number}" for number in range(count)]


def claims_on(world):
    subjects = git(world.remote, "log", "--format=%s", "ledger")
    return sorted(re.findall(r"(?m)^claim bd-(\w+)", subjects))


def test_those_that_wait_go_together_each_with_its_own_commit_and_outcome(world, fleet):
    gate = Gate(world)
    rivals = ["claim n7 --worker a", "claim n7 --worker b", "claim n0 --worker c"]
    processes = line_up(fleet, gate, *nexts(4), *rivals)
    assert ids(fleet.json("list", "--status", "in_progress")) == []
    gate.open()
    results = list(map(finish, processes))
    assert sorted(name for it in results[:4] for name in ids(it.json)) == NAMES[:4]
    assert (sorted(it.code for it in results[4:6]), results[6].code) == ([0, 3], 3)
    assert (gate.pushes, claims_on(world)) == (2, [*NAMES[:4], "n7"])
    log = git(world.remote, "log", "--format=%(trailers:key=Worker,valueonly)", "-5", "ledger")
    assert len(set(log.split())) == 5


def test_a_batch_that_loses_its_race_is_decided_again(world, fleet, bob):
    gate = Gate(world)
    processes = line_up(fleet, gate, *nexts(3))
    hook = world.remote / "hooks/pre-receive"
    hook.rename(hook.with_name("off"))
    assert ids(bob.api.next(count=2)) == NAMES[:2]
    gate.open()
    assert sorted(name for it in processes for name in ids(finish(it).json)) == NAMES[2:5]
    assert git(world.remote, "log", "--format=%s", "ledger").count("bd-n0") == 2  # made, and bob's


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("victim", [0, 1], ids=["the pusher", "a waiter"])
def test_the_others_go_on_when_one_dies_or_stalls(world, fleet, victim, signal_name):
    gate = Gate(world)
    processes = line_up(fleet, gate, *nexts(4), program=(BD,))
    hit = processes.pop(victim)
    with fleet.api._ledger.branch.lock:  # nothing can pass a process that stalls holding it
        hit.send_signal(getattr(signal, signal_name))
    gate.open()
    won = [name for it in processes for name in ids(finish(it).json)]
    hit.send_signal(signal.SIGCONT)
    again = finish(hit)
    won += ids(again.json if again.code == 0 else fleet.json("next", "--worker", f"w{victim}"))
    assert sorted(won) == claims_on(world) == NAMES[:4]


def test_the_remote_refuses_one_member_and_the_rest_get_through(world, fleet):
    fleet.api.claim("n7")
    gate = Gate(world, then="! git log -p $old..$new | grep -q hunter2")
    processes = line_up(fleet, gate, *nexts(3), "close n7 --reason hunter2")
    gate.open()
    *claimants, closer = map(finish, processes)
    assert [it.code for it in claimants] == [0] * 3
    assert (closer.code, "the change is not made" in closer.err) == (5, True)
    assert fleet.json("status")["sync"]["unpushed"] == 0
    fleet.bd("claim", "n6")
    fleet.bd("close", "n7", "--reason", "Done")


def refuse_the_password(world):
    on_server(world, "pre-receive", "read old new ref; ! git log -p $old..$new | grep -q hunter2")


@pytest.mark.parametrize("command", ["release n0 --note hunter2", "escalate n0 --reason hunter2"])
def test_any_write_that_is_pushed_at_once_fails_alone(world, fleet, command):
    fleet.api.claim("n0")
    fleet.api.comment("n1", "Harmless, and unpushed")
    refuse_the_password(world)
    tip = fleet.tip()
    fleet.bd(*command.split(), code=5)
    assert fleet.tip() == tip
    assert fleet.bd("claim", "n1", "--worker", "w").err == ""


def test_claims_and_closes_pass_an_unpushed_change_that_is_refused(world, fleet, bob):
    refuse_the_password(world)
    fleet.api.comment("n0", "It is hunter2")
    fleet.api.update("n2", priority=0)
    assert "refuses an earlier change" in fleet.bd("claim", "n0").err
    assert fleet.json("close", "n0", "--claim-next")["claimed"]["id"] == "bd-n2"
    bob.bd("claim", "n2", code=3)
    assert (bob.api.get("n0")["status"], fleet.api.conflicts()) == ("closed", [])

    fleet.add("unpublished")
    assert "bd redact" in fleet.bd("claim", "unpublished", code=5).err
    assert "bd redact" in fleet.bd("sync", code=5).err
    git(world.remote, "config", "receive.denyNonFastForwards", "true")
    fleet.bd("redact", "--force", stdin=b"hunter2")
    fleet.bd("claim", "unpublished")
    bob.api.sync()
    assert bob.api.comments("n0")[0]["text"] == "It is [redacted]"


@pytest.mark.parametrize(("words", "is_kept"), [("Protected branch", True), ("No", False)])
def test_whoever_may_not_push_can_work_locally(world, fleet, words, is_kept):
    fleet.api.claim("n0")
    on_server(world, "pre-receive", f"echo {words} >&2; exit 1")
    said = fleet.bd("close", "n0", code=0 if is_kept else 5).err
    assert "--to-bundle" in said
    if not is_kept:
        assert "--offline" in said
        fleet.bd("close", "n0", "--offline")
    assert fleet.api.get("n0")["status"] == "closed"


def test_a_waiter_says_who_is_pushing(world, fleet):
    gate = Gate(world)
    pusher = fleet.start("claim", "n0")
    until(lambda: gate.pushes)
    waiter = fleet.start("claim", "n1")
    said = waiter.stderr.readline().decode()
    gate.open()
    assert f"process {pusher.pid} (bd claim)" in said
    assert [finish(it).code for it in (pusher, waiter)] == [0, 0]


def waiting_for_this_process(clone, monkeypatch, *command):
    """Start a command that stays a waiter, so that the next write of this process pushes for it."""
    seat = clone.path / ".git/bd/queue/seat"
    seat.parent.mkdir(exist_ok=True)
    unhurried.in_this_process(monkeypatch)
    with seat.open("w") as held:
        assert try_lock(held.fileno())
        waiter = clone.start(*command, "--json", program=unhurried.PROGRAM)
        until(lambda: list(clone.path.glob(".git/bd/queue/tickets/*")))
        taken = iter([Seat(os.dup(held.fileno()), str(seat))])
    take_seat = Queue.take_seat
    monkeypatch.setattr(Queue, "take_seat", lambda queue: next(taken, None) or take_seat(queue))
    return waiter


def test_a_waiter_hears_its_refusal_from_a_pusher_with_nothing_to_push(world, fleet, monkeypatch):
    fleet.api.claim("n0")
    on_server(world, "pre-receive", "exit 1")
    waiter = waiting_for_this_process(fleet, monkeypatch, "next", "--worker", "w")
    fleet.bd("claim", "n0", "--actor", "bob", code=3)
    assert "push_refused" in "".join(finish(waiter)[1:])


def test_a_waiter_that_is_invited_twice_to_a_batch_joins_it_once(world, fleet, monkeypatch):
    waiter = waiting_for_this_process(fleet, monkeypatch, "next", "--worker", "w")
    invite = Queue.invite

    def twice(queue, waiters):
        queue.await_answers(invite(queue, waiters))
        return invite(queue, waiters)

    monkeypatch.setattr(Queue, "invite", twice)
    assert ids(fleet.api.next()) + ids(finish(waiter).json) == claims_on(world) == NAMES[:2]


@pytest.mark.parametrize("fault", [None, {"lands": True}, {"lands": False}])
def test_threads_share_pushes_also_when_a_reply_is_lost(world, fleet, fault):
    gate, tracker = Gate(world), fleet.tracker()
    with network(**fault) if fault else nullcontext(), ThreadPoolExecutor(6) as pool:
        with tracker._ledger.turn:
            calls = [pool.submit(tracker.as_worker(f"w{number}").next) for number in range(6)]
        shared = tracker._connection
        until(lambda: "writer" in vars(shared) and len(shared.writer._waiting) == 6)
        assert tracker.list(bd.Filter(claimed=True)) == []
        gate.open()
        assert sorted(name for call in calls for name in ids(call.result())) == NAMES[:6]
    assert (claims_on(world), gate.pushes <= 2) == (NAMES[:6], True)


@pytest.mark.slow
def test_a_pusher_killed_at_any_step_of_a_batch_fails_no_waiter(world, ana):
    ana.load({"id": f"bd-r{number:03}"} for number in range(150))
    ana.api.sync()
    ana.api.disconnect()
    seat, won = ana.path / ".git/bd/queue/seat", []
    for step in itertools.count(0, 3):
        with seat.open("w") as held:
            assert try_lock(held.fileno())
            command = ("next", "--worker", f"waiter{step}", "--json")
            waiter = ana.start(*command, program=unhurried.PROGRAM)
            until(lambda: list(ana.path.glob(".git/bd/queue/tickets/*")))
            with WriteLock(StateFolder(str(ana.path / ".git/bd"), None), 10):
                waiter.send_signal(signal.SIGSTOP)  # so that the other process is the pusher

        def push(waiter=waiter, step=step):
            invite = Queue.invite
            Queue.invite = lambda *them: (invite(*them), waiter.send_signal(signal.SIGCONT))[0]
            tracker = Tracker(ana.path, worker=f"pusher{step}")
            with tracker.delivering():
                tracker.next()
                os._exit(0)

        was_killed = killed_at(step, push)
        waiter.send_signal(signal.SIGCONT)
        won += ids(finish(waiter).json) + ids(ana.json("next", "--worker", f"pusher{step}"))
        assert sorted(won) == claims_on(world) == [f"r{number:03}" for number in range(len(won))]
        if not was_killed:
            break
    assert step > 10


def test_close_and_claim_next_is_one_push_of_two_commits(world, fleet):
    fleet.api.update("n1", blocked_by=["n0"], priority=0)
    fleet.api.claim("n0")
    gate = Gate(world)
    gate.open()
    assert fleet.json("close", "n0", "--claim-next")["claimed"]["id"] == "bd-n1"
    subjects = git(world.remote, "log", "-2", "--format=%s", "ledger").split("\n")
    assert (gate.pushes, subjects) == (1, ["claim bd-n1: n1", "close bd-n0: n0"])


def test_the_close_stands_without_a_claim_but_no_claim_without_the_close(world, fleet, bob):
    fleet.api.claim("n0")
    bob.api.sync()
    bob.bd("close", "n0", "--claim-next", code=3)
    assert claims_on(world) == ["n0"]
    world.remote.rename(world.root / "away.git")
    assert "The close is made" in fleet.bd("close", "n0", "--claim-next", code=5).err
    assert (fleet.api.get("n0")["status"], fleet.api.held()) == ("closed", [])


def test_the_push_interval_holds_back_every_kind_of_push(world, fleet, monkeypatch):
    fleet.bd("config", "set", "bd.pushInterval", "1h")
    gate, naps = Gate(world), []
    gate.open()
    fleet.bd("claim", "n0")
    clock = SimpleNamespace(time=time.time, sleep=naps.append)
    monkeypatch.setattr("bd.store.writer.pushing.time", clock)
    for command in ("close n0", "next", "comment n2 Hello", "sync"):
        fleet.bd(*command.split())
    assert (gate.pushes, [round(nap / 3600) for nap in naps]) == (4, [1, 1, 1])


def test_doctor_advises_the_interval_for_a_busy_ledger_on_github(world, fleet):
    fleet.git("config", f"url.{world.remote}.insteadOf", "https://github.com/example/shop")
    fleet.git("remote", "set-url", "origin", "https://github.com/example/shop")
    assert "pushInterval" not in fleet.bd("doctor").out
    busy = fleet.tracker(clock=Clock(time.time() // 60 * 60))
    for _ in NAMES:
        busy.next()
    assert "bd.pushInterval" in fleet.bd("doctor").out
    fleet.git("config", "bd.pushInterval", "10s")
    assert "pushInterval" not in fleet.bd("doctor").out
