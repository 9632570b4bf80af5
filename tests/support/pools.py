"""Running `bd work` with agents that are a few lines of sh."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from support.hooks import executable
from support.world import BD, PATIENCE, finish, git, ids, until

# `$TRACE` is a folder in which agents leave word. `hang` leaves its own id and a detached child's.
_PRELUDE = """#!/bin/sh
name=${BD_ISSUE#bd-}
commit() { echo "$name" >> "${1:-$name}" && git add . && git commit -qm "Do $name"; }
close() { bd close "$BD_ISSUE" "$@"; }
signal() { touch "$TRACE/$1"; }
await() { until [ -e "$TRACE/$1" ]; do sleep 0.05; done; }
pause() { [ -e "$TRACE/paused" ] || { signal paused; await resumed; }; }
hang() {
    $(command -v setsid) sleep 600 &
    echo $$ $! > "$TRACE/$name.new" && mv "$TRACE/$name.new" "$TRACE/$name.pids"
    sleep 600
}
"""
_COUNT_RUN = """echo "$name" >> "$TRACE/runs"
runs=$(grep -cx "$name" "$TRACE/runs")
"""
# An agent that notes SIGTERM in the file `told`, and goes on hanging.
STUBBORN = """trap 'touch "$TRACE/told"' TERM; while :; do hang; done"""


class PoolClock:
    """The time for the pools that are started with it. See clocked.py."""

    def __init__(self, folder):
        self.program = (sys.executable, "-I", Path(__file__).with_name("clocked.py"), folder)
        self._folder, self._skipped = folder, 0
        self.set(round(time.time()))
        self.skip(0)

    def set(self, now):
        """Move the clock of leases."""
        self.now = now
        self._write("now", now)

    def skip(self, seconds):
        """Move the clock of timeouts."""
        self._skipped += seconds
        self._write("skipped", self._skipped)

    def _write(self, name, value):
        draft = self._folder / "draft"
        draft.write_text(str(value))
        draft.replace(self._folder / name)


class Pools:
    def __init__(self, world):
        self._world = world
        self.trace = world.root / "trace"
        self.trace.mkdir()
        (self.trace / "runs").touch()
        self.clock = PoolClock(self.trace)

    def agent(self, script):
        return self.script(self._world.root / "agent", f"{_COUNT_RUN}{script}")

    def known(self, script, name="claude"):
        """A stand-in for a known agent, on the PATH. It passes the pool's first test of it."""
        functions = r"""
say() { printf '{"type":"result","result":"%s","total_cost_usd":%s}\n' "$1" "${2:-0}"; }
refuse() { echo '{"type":"result","is_error":true,"api_error_status":'"$1"'}'; exit 1; }
[ -n "$BD_ISSUE" ] || exit 0
"""
        (self._world.root / "bin").mkdir(exist_ok=True)
        return self.script(f"bin/{name}", f"{functions}{_COUNT_RUN}{script}")

    def work(self, clone, *options, code=0):
        """Like `run`, with the agents that the options name."""
        done = clone.bd("work", "--json", *options, code=code)
        return [json.loads(line) for line in done.out.splitlines()]

    def script(self, path, text):
        """A check or a hook, with the same functions as an agent."""
        return executable(self._world.root / path, f"{_PRELUDE}{text}\n")

    def run(self, clone, script, *options, code=0):
        """Run a pool to its end, and return its reports. The summary is the last."""
        return self.work(clone, *options, "--", self.agent(script), code=code)

    def start(self, clone, *options, is_clocked=False):
        """A pool in a process group of its own, with the latest `agent`."""
        process = clone.start(
            *("work", "--json", *options, "--", self._world.root / "agent"),
            program=self.clock.program if is_clocked else (BD,),
            start_new_session=True,
        )
        self._world.cleanup.callback(_end, process)
        return process

    @contextmanager
    def paused(self, clone, script, *options, code=0):
        """Like `run`, but the block runs while the first script to call `pause` waits.

        The list that it yields has the reports after the block.
        """
        self.agent(script)
        process, reports = self.start(clone, *options), []
        until(lambda: (self.trace / "paused").exists() or process.poll() is not None)
        assert process.poll() is None, finish(process)
        try:
            yield reports
        finally:
            self.signal("resumed")
        done = finish(process)
        assert done.code == code, done
        reports += map(json.loads, done.out.splitlines())

    def runs(self):
        return (self.trace / "runs").read_text().split()

    def lines(self, name):
        """What scripts have written to a file in `$TRACE`."""
        return (self.trace / name).read_text().splitlines()

    def wait_for(self, name):
        until((self.trace / name).exists)

    def signal(self, name):
        (self.trace / name).touch()

    def hanging(self, name):
        """The processes of the agent that has called `hang`."""
        path = self.trace / f"{name}.pids"
        until(path.exists)
        return [psutil.Process(int(pid)) for pid in path.read_text().split()]

    def survivors(self, name=None):
        """Every live process that a job of this test has started, or the job on one issue."""
        found = psutil.process_iter(["environ"])
        variables = ((it, it.info["environ"] or {}) for it in found)
        wanted = {"TRACE": str(self.trace), **({"BD_ISSUE": f"bd-{name}"} if name else {})}
        return [
            it for it, known in variables if "BD_JOB" in known and wanted.items() <= known.items()
        ]


def _end(process: subprocess.Popen):
    if process.poll() is None:
        process.kill()
        process.communicate()


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def read_until(process, event, **facts):
    """The next report of this kind from a pool that was started."""
    deadline = threading.Timer(PATIENCE, process.kill)
    deadline.start()
    try:
        for line in process.stdout:
            if {"event": event, **facts}.items() <= (report := json.loads(line)).items():
                return report
    finally:
        deadline.cancel()
    raise AssertionError(f"No report of {event} {facts}\n{process.stderr.read().decode()}")


def are_gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def story(reports, name):
    return [it["event"] for it in reports if it.get("id") == f"bd-{name}"]


def failures(clone, name):
    return [it["text"] for it in clone.api.get(name).get("attempts", {}).get("failures", ())]


def causes(clone):
    """The first sentence of each issue's last failure, by the issue's name."""
    found = {name: failures(clone, name) for name in ids(clone.api.list())}
    return {name: texts[-1].split(". ")[0] for name, texts in found.items() if texts}


def outcomes(reports):
    return {name.removeprefix("bd-"): kind for name, kind in reports[-1]["issues"].items()}


def troubles(clone):
    """What the clone shows of pools under Needs you, once it has synced."""
    clone.api.sync()
    return [pool["message"] for pool in clone.api.needs_you()["pools"]]


def has_pool_record(world):
    return bool(git(world.remote, "ls-tree", "ledger", ".ledger/pools"))


def worktrees(clone):
    lines = clone.git("worktree", "list", "--porcelain").splitlines()
    return [Path(line.split(" ", 1)[1]) for line in lines if line.startswith("worktree ")][1:]


def on_main(world):
    """The subjects of the remote's default branch, oldest first."""
    log = ["git", "log", "--reverse", "--format=%s", "main"]
    return subprocess.check_output(log, cwd=world.remote, text=True).splitlines()[1:]


def files_on_main(world):
    return git(world.remote, "ls-tree", "-r", "--name-only", "main").splitlines()


def push(clone, message, files=None):
    """Add a commit to the remote's default branch, as a person would."""
    clone.git("pull", "-q", "--ff-only")
    commit = clone.commit(message, files)
    clone.git("push", "-q")
    return commit
