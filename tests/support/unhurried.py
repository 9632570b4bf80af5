"""Runs bd so that it never takes a slow process for a stalled one: `python unhurried.py ARGS...`.

A test that counts shared pushes needs this, since a waiter that is passed over pushes again.
"""

import sys

from bd.__main__ import run
from bd.store.remote import queue

PROGRAM = (sys.executable, "-I", __file__)
LIMITS = ("_STALLED_SECONDS", "_ANSWER_SECONDS")


def in_this_process(monkeypatch):
    for name in LIMITS:
        monkeypatch.setattr(queue, name, float("inf"))


if __name__ == "__main__":
    for name in LIMITS:
        setattr(queue, name, getattr(queue, name) * float("inf"))
    run()
