"""Agents that drain one ledger through `bd next` and `bd close`, a 100 ms round trip away."""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from bd import Tracker
from benchmarks import boards
from benchmarks.timing import table
from benchmarks.workshop import BD, Workshop, run

_ROUND_TRIP = 0.1
_NOTHING_READY = 4
_RACERS = 16
_RACES = 3


class Fleet(NamedTuple):
    name: str
    agents: int = 1
    issues: int = 60
    shares_clone: bool = False
    claims_on_close: bool = False
    push_interval: str = "off"


FLEETS = [
    Fleet("one agent"),
    Fleet("one agent, `--claim-next`", claims_on_close=True),
    Fleet("24 in worktrees of one clone", 24, 360, shares_clone=True),
    Fleet("32 in a clone each, `--claim-next`", 32, 320, claims_on_close=True),
    Fleet("50 in one clone, `bd.pushInterval` 10 s", 50, 400, True, push_interval="10s"),
]


class Shift(NamedTuple):
    claimed: list[str]
    waits: list[float]  # seconds that each command took
    failures: list[str]
    last_close: float


class Outcome(NamedTuple):
    closed: int
    minutes: float
    pushes: int  # that the remote took
    shifts: list[Shift]


def drain(workshop: Workshop, fleets: list[Fleet] = FLEETS) -> list[str]:
    rows, alone = [], 0.0
    for fleet in fleets:
        closed, minutes, pushes, shifts = _run_fleet(workshop, fleet)
        claimed = [name for shift in shifts for name in shift.claimed]
        waits = sorted(wait for shift in shifts for wait in shift.waits)
        alone = alone or closed / minutes
        rows.append(
            [
                *(fleet.name, closed / minutes, f"{closed / minutes / alone:.2f}"),
                *(f"{pushes / closed:.2f}", f"{pushes / minutes:.1f}"),
                ", ".join(f"{waits[(len(waits) - 1) * rank // 100]:.1f}" for rank in (50, 95, 100)),
                min(len(shift.claimed) for shift in shifts),
                len(claimed) - len(set(claimed)),
                sum(len(shift.failures) for shift in shifts),
            ]
        )
    header = [
        *("Fleet", "Issues a minute", "Of one agent's rate", "Pushes an issue", "Pushes a minute"),
        *("Seconds a command: median, 95%, longest", "Fewest issues of an agent"),
        *("Double claims", "Failed commands"),
    ]
    return table(header, rows)


def race(workshop: Workshop) -> list[str]:
    """Sixteen clones each run `bd next` three times, on a remote with no delay."""
    rows = []
    for name, is_path in (("a path", True), ("as if by SSH", False)):
        races = [
            [_claims_a_minute(workshop, *size, is_path) for size in ((1, 12), (_RACERS, 3))]
            for _ in range(_RACES)
        ]
        ratios = ", ".join(sorted(f"{many / one:.2f}" for one, many in races))
        rows.append([name, *map(statistics.median, zip(*races, strict=True)), ratios])
    return table(["Remote", "One clone, claims a minute", f"{_RACERS} clones", "Ratios"], rows)


def _claims_a_minute(workshop: Workshop, count: int, rounds: int, is_path: bool) -> float:
    board = [task._replace(blockers=[]) for task in boards.tasks(200, closed_share=0)]
    remote = workshop.publish(workshop.ledger(board))
    clones = [workshop.clone(remote) for _ in range(count)]
    for clone in clones:
        run(clone, BD, "ready")
        if not is_path:
            slow_down(clone, remote, 0)
    os.sync()
    started = time.monotonic()
    with ThreadPoolExecutor(count) as pool:
        claims = pool.map(lambda it: [run(it, BD, "next", "-q") for _ in range(rounds)], clones)
        claimed = [name for names in claims for name in names]
    if len(set(claimed)) != count * rounds:
        raise SystemExit(f"An issue was claimed twice: {sorted(claimed)}")
    return len(claimed) / (time.monotonic() - started) * 60


def _run_fleet(workshop: Workshop, fleet: Fleet) -> Outcome:
    board = [task._replace(blockers=[]) for task in boards.tasks(fleet.issues, closed_share=0)]
    origin = workshop.ledger(board)
    remote = workshop.publish(origin)
    run(remote, "git", "config", "core.logAllRefUpdates", "true")  # an entry for each push
    places = [workshop.clone(remote) for _ in range(1 if fleet.shares_clone else fleet.agents)]
    for clone in places:
        run(clone, BD, "ready")
        run(clone, "git", "config", "bd.pushInterval", fleet.push_interval)
        slow_down(clone, remote, _ROUND_TRIP)
    while len(places) < fleet.agents:
        places.append(workshop.place("worktree"))
        run(places[0], "git", "worktree", "add", "-q", "--detach", places[-1])
    os.sync()
    started = time.monotonic()
    with ThreadPoolExecutor(fleet.agents) as pool:
        shifts = list(pool.map(lambda place: _work(place, fleet), places))
    pushes = len(run(remote, "git", "reflog", "ledger").splitlines())
    with Tracker(origin) as tracker:
        tracker.sync()
        if left := tracker.list().total:
            print(f"{left} issues were not closed on the remote", file=sys.stderr)
    minutes = (max(shift.last_close for shift in shifts) - started) / 60
    return Outcome(fleet.issues - left, minutes, pushes, shifts)


def _work(place: Path, fleet: Fleet) -> Shift:
    claimed, waits, failures, last_close = [], [], [], 0.0

    def bd(*arguments: str) -> Any:
        """The JSON that it prints, or None if nothing is ready."""
        started = time.monotonic()
        command = [BD, *arguments, "--json"]
        done = subprocess.run(command, cwd=place, capture_output=True, text=True)
        waits.append(time.monotonic() - started)
        if done.returncode == _NOTHING_READY:
            return None
        # A close that could not be pushed exits 0 with a warning. Here that is a failure.
        if done.returncode or "kept here" in done.stderr:
            failures.append(done.stderr)
            print(done.stderr, file=sys.stderr)
        return json.loads(done.stdout or "[]")

    while len(failures) < 5 and (held := bd("next")) is not None:
        while held:
            claimed.append(held[0]["id"])
            answer = bd("close", claimed[-1], *["--claim-next"] * fleet.claims_on_close)
            held = [answer["claimed"]] if "claimed" in answer else []
            last_close = time.monotonic()
    return Shift(claimed, waits, failures, last_close)


def slow_down(clone: Path, remote: Path, round_trip: float) -> None:
    """Reach the remote as if by SSH, through a pipe that delays each direction."""
    ssh = remote.with_suffix(".bin") / "ssh"
    if not ssh.exists():
        ssh.parent.mkdir()
        pipe = Path(__file__).with_name("slow_pipe.py")
        ssh.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{pipe}" {round_trip} "$@"\n')
        ssh.chmod(0o755)
    run(clone, "git", "config", "core.sshCommand", ssh)
    run(clone, "git", "remote", "set-url", "origin", f"far.invalid:{remote}")
