"""Runs bd with a pool's clocks under a test's control: `python clocked.py FOLDER ARGUMENTS...`.

Leases, and the grace of a job that was told to end, follow the time in FOLDER/now, which stands
still until the test moves it. Timeouts follow the real clock plus the seconds in FOLDER/skipped.
"""

import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bd.__main__ import run
from bd.model.times import SECOND
from bd.store.local.session import Session
from bd.work import lease, pool, processes

FOLDER = Path(sys.argv.pop(1))


def read(name):
    return float((FOLDER / name).read_text())


Session.now = lambda _: round(read("now") * SECOND)
processes.time = SimpleNamespace(monotonic=lambda: read("now"), sleep=time.sleep)
pool.Pool = partial(pool.Pool, clock=lambda: time.monotonic() + read("skipped"))
lease._LONGEST_NAP = 0.1
run()
