"""Pools that run `bd work --merge`, with agents that commit one file and a check that sleeps."""

import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import boards
from benchmarks.fleet import slow_down
from benchmarks.pools import guard_of, megabytes, seconds_of
from benchmarks.timing import table
from benchmarks.workshop import BD, Workshop, run

# $0 is the job's mean length in seconds. An issue named in $1 also adds half of a pair, and
# takes it out again on its second run.
_AGENT = """
sleep $(($0 / 2 + $$ * 7919 % ($0 + 1)))
if [ -e "$BD_ISSUE" ]; then git rm -q "pair/$BD_ISSUE"
elif echo "$1" | grep -qw "$BD_ISSUE"; then mkdir -p pair; touch "pair/$BD_ISSUE"
fi
touch "$BD_ISSUE" && git add . && git commit -qm "Do $BD_ISSUE"
"""


class Case(NamedTuple):
    name: str
    clones: int
    jobs: int  # in each clone
    pairs: int = 0  # of changes that fail only together
    check: int = 15  # seconds
    work: int = 0  # seconds, on average
    round_trip_ms: int = 0
    minutes: int = 0  # for which the agents are kept busy. With 0, each agent gets one issue.


class Result(NamedTuple):
    seconds: float
    merged_at: list[float]  # in seconds from the start
    sent_back: list[str]
    pushes: int
    megabytes: float


BATCHES = (
    Case("12 changes", clones=1, jobs=12),
    Case("48 changes", clones=1, jobs=48),
    Case("48 changes, of which two pairs fail only together", clones=1, jobs=48, pairs=2),
    Case("48 changes in four clones", clones=4, jobs=12),
)
NIGHT = Case("200 agents", clones=4, jobs=50, check=30, work=60, round_trip_ms=100, minutes=10)


def batches(workshop: Workshop) -> list[str]:
    rows = []
    for case in BATCHES:
        result = _measure(workshop, case)
        in_checks = f"{result.seconds / case.check:.1f}"
        rows.append([case.name, in_checks, len(result.merged_at), len(result.sent_back)])
    return table(["Case", "Whole run, in checks", "Merged", "Sent back"], rows)


def night(workshop: Workshop, case: Case = NIGHT) -> list[str]:
    result = _measure(workshop, case)
    in_time = sum(at <= case.minutes * 60 for at in result.merged_at)
    rows = [
        ["Agents", f"{case.clones} clones of {case.jobs}"],
        [f"Merged a minute, in the first {case.minutes} minutes", in_time / case.minutes],
        ["Merged in all", f"{len(result.merged_at):,} in {result.seconds:.0f} s"],
        ["Pushes an issue, of code and ledger", f"{result.pushes / len(result.merged_at):.2f}"],
        ["Sent back", len(result.sent_back)],
        ["Memory of a runner and its guard, at most", f"{result.megabytes:.0f} MB"],
    ]
    return table(["", "Measured"], rows)


def _measure(workshop: Workshop, case: Case) -> Result:
    total = case.clones * case.jobs * max(case.minutes, 1)
    board = [task._replace(blockers=[]) for task in boards.tasks(total, closed_share=0)]
    origin = workshop.ledger(board)
    run(origin, BD, "config", "set", "claims.retry_after", "0s")
    remote = workshop.publish(origin)
    run(remote, "git", "config", "core.logAllRefUpdates", "true")  # counts the pushes
    clones = [workshop.clone(remote) for _ in range(case.clones)]
    for clone in clones:
        run(clone, BD, "ready")
        if case.round_trip_ms:
            slow_down(clone, remote, case.round_trip_ms / 1000)
    ids = [row["id"] for row in json.loads(run(origin, BD, "ready", "--limit=0", "--json"))]
    pairs = [(ids[5 + 9 * number], ids[-3 - 17 * number]) for number in range(case.pairs)]

    began, most = time.time(), 0.0
    runners = [_start(clone, case, pairs) for clone in clones]
    guards = [guard_of(runner) for runner in runners]
    while running := [runner for runner in runners if runner.poll() is None]:
        most = max(most, *map(megabytes, runners, guards))
        psutil.wait_procs(running, timeout=5)
    seconds = time.time() - began

    lines = [line for clone in clones for line in _output(clone).read_text().splitlines()]
    reports = [json.loads(line) for line in lines if line.startswith("{")]
    merged_at = [seconds_of(it) - began for it in reports if it.get("event") == "merged"]
    on_main = set(run(remote, "git", "ls-tree", "--name-only", "main").split())
    if len(merged_at) != total or not on_main.issuperset(ids):
        raise SystemExit(f"Only {len(merged_at)} of {total} were merged:\n" + "\n".join(lines[-9:]))
    sent_back = [it["id"] for it in reports if it.get("event") == "failed"]
    if [sum(map(sent_back.count, pair)) for pair in pairs] != [1] * len(pairs):
        raise SystemExit(f"Of the pairs {pairs}, these were sent back: {sent_back}")
    pushes = len(run(remote, "git", "reflog", "show", "--all").splitlines())
    return Result(seconds, merged_at, sent_back, pushes, most)


def _output(clone: Path) -> Path:
    return clone.with_suffix(".jsonl")


def _start(clone: Path, case: Case, pairs: list[tuple[str, str]]) -> psutil.Popen:
    apart = [f"! [ -e pair/{left} -a -e pair/{right} ]" for left, right in pairs]
    check = " && ".join([f"sleep {case.check}", *apart])
    halves = " ".join(name for pair in pairs for name in pair)
    options = ["--json", "--merge", f"--jobs={case.jobs}", f"--check={check}"]
    with _output(clone).open("w") as output:
        return psutil.Popen(
            [BD, "work", *options, "--", "sh", "-c", _AGENT, str(case.work), halves],
            cwd=clone,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
