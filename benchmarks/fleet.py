"""Clones that drain one ledger through `bd next` and `bd close`."""

import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bd import Tracker
from benchmarks import boards
from benchmarks.timing import table
from benchmarks.workshop import BD, Workshop, run

_ISSUES = 200
_NOTHING_READY = 4


class Fleet(NamedTuple):
    agents: int
    round_trip: float = 0  # seconds
    batch: int = 1  # issues a claim
    work: float = 0  # seconds between a claim and its close, on average
    is_spread: bool = False  # each agent as if on a machine of its own, so that none take turns


_FLEETS = [
    Fleet(1),
    Fleet(32),
    Fleet(32, is_spread=True),
    Fleet(1, 0.1),
    Fleet(32, 0.1),
    Fleet(32, 0.1, is_spread=True),
    Fleet(32, 0.1, batch=5, is_spread=True),
    Fleet(32, 0.1, work=60, is_spread=True),
]


class Shift(NamedTuple):
    claimed: list[str]
    waits: list[float]  # seconds that each command took
    failures: list[str]
    last_close: float


def drain(workshop: Workshop) -> list[str]:
    rows, alone = [], {}
    for fleet in _FLEETS:
        rate, shifts = run_fleet(workshop, fleet)
        claimed = [name for shift in shifts for name in shift.claimed]
        waits = sorted(wait for shift in shifts for wait in shift.waits)
        ratio = rate / alone.setdefault(fleet.round_trip, rate)
        rows.append(
            [
                f"{fleet.round_trip * 1000:.0f} ms",
                f"{fleet.agents}{', spread' if fleet.is_spread else ''}",
                *(fleet.batch, f"{fleet.work} s"),
                *(f"{rate:.2f}", "" if fleet.work else f"{ratio:.2f}"),
                ", ".join(f"{waits[(len(waits) - 1) * rank // 100]:.1f}" for rank in (50, 95, 100)),
                len(claimed) - len(set(claimed)),
                sum(len(shift.failures) for shift in shifts),
            ]
        )
    header = [
        *("Round trip", "Agents", "Issues a claim", "Work"),
        *("Issues a second", "Of one agent's rate"),
        *("Seconds a command: median, 95%, longest", "Double claims", "Failed commands"),
    ]
    return table(header, rows)


def run_fleet(workshop: Workshop, fleet: Fleet) -> tuple[float, list[Shift]]:
    board = [task._replace(blockers=[]) for task in boards.tasks(_ISSUES, closed_share=0)]
    origin = workshop.ledger(board)
    remote = workshop.publish(origin)
    clones = [workshop.clone(remote) for _ in range(fleet.agents)]
    for clone in clones:
        run(clone, BD, "ready")
        if fleet.round_trip:
            _slow_down(clone, remote, fleet.round_trip)
    os.sync()
    started = time.monotonic()
    with ThreadPoolExecutor(fleet.agents) as pool:
        shifts = list(pool.map(lambda clone: _work(clone, fleet), clones))
    with Tracker(origin) as tracker:
        tracker.sync()
        if left := tracker.list().total:
            print(f"{left} issues were not closed on the remote", file=sys.stderr)
    return (_ISSUES - left) / (max(shift.last_close for shift in shifts) - started), shifts


def _work(clone: Path, fleet: Fleet) -> Shift:
    claimed, waits, failures, last_close = [], [], [], 0.0
    own_cache = {"XDG_CACHE_HOME": str(clone / ".git" / "cache")} if fleet.is_spread else {}
    environment = os.environ | own_cache

    def bd(*arguments: str) -> subprocess.CompletedProcess[str]:
        started = time.monotonic()
        done = subprocess.run(
            [BD, *arguments], cwd=clone, env=environment, capture_output=True, text=True
        )
        waits.append(time.monotonic() - started)
        # A close that could not be pushed exits 0 with a warning. Here that is a failure.
        if done.returncode != _NOTHING_READY and (done.returncode or "kept here" in done.stderr):
            failures.append(done.stderr)
            print(done.stderr, file=sys.stderr)
        return done

    chance = random.Random(clone.name)
    time.sleep(fleet.work * chance.random())
    while len(failures) < 5:
        done = bd("next", "--count", str(fleet.batch), "--json")
        if done.returncode == _NOTHING_READY:
            break
        if names := [issue["id"] for issue in json.loads(done.stdout or "[]")]:
            claimed += names
            time.sleep(fleet.work * chance.uniform(0.5, 1.5))
            bd("close", *names)
            last_close = time.monotonic()
    return Shift(claimed, waits, failures, last_close)


def _slow_down(clone: Path, remote: Path, round_trip: float) -> None:
    """Reach the remote as if by SSH, through a pipe that delays each direction."""
    ssh = remote.with_suffix(".bin") / "ssh"
    if not ssh.exists():
        ssh.parent.mkdir()
        pipe = Path(__file__).with_name("slow_pipe.py")
        ssh.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{pipe}" {round_trip} "$@"\n')
        ssh.chmod(0o755)
    run(clone, "git", "config", "core.sshCommand", ssh)
    run(clone, "git", "remote", "set-url", "origin", f"far.invalid:{remote}")
