"""Whoever waits for the lock is told who holds it, and nothing private."""

import os
import sys

import pytest

from bd.store.local.lock import Busy, WriteLock, this_process

from support.world import finish


def test_a_command_says_for_whom_it_waits_and_then_goes_on(solo, monkeypatch):
    solo.add("x")
    monkeypatch.setattr(sys, "argv", ["/usr/bin/bd", "import", "private.jsonl"])
    holder = f"process {os.getpid()} (bd import)"
    with solo.api._ledger.branch.lock:
        waiter = solo.start("comment", "x", "Hello")
        assert holder in waiter.stderr.readline().decode()
        with pytest.raises(Busy) as refusal:
            solo.tracker(lock_timeout=0).comment("x", "Hello")
    assert holder in refusal.value.message
    assert finish(waiter).code == 0


def test_a_process_does_not_say_that_it_waits_for_itself(solo, monkeypatch):
    monkeypatch.setattr("bd.store.local.lock.QUIET_SECONDS", 0)
    branch, warnings = solo.api._ledger.branch, []
    with branch.lock, pytest.raises(Busy), WriteLock(branch.state, 0.05, warnings.append):
        pass
    assert warnings == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("bd --json q private", "bd q"),
        ("bd -C private --actor private comment x private", "bd comment"),
        ("/home/private/script.py private", "script.py"),
    ],
)
def test_no_argument_is_named(monkeypatch, line, name):
    monkeypatch.setattr(sys, "argv", line.split())
    assert this_process() == f"process {os.getpid()} ({name})"
