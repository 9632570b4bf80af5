"""Runs bd for the simulation: `python night_pool.py ARGUMENTS...`.

It kills itself as it starts its Nth program, if KILL_AT is N. With KILL_AFTER set to a method's
name, it counts only from the first return of that method. PLANTED names a fault to put into bd.
"""

import itertools
import json
import os
import signal
import sys
import threading
from pathlib import Path

from bd.__main__ import run
from bd.git import changes
from bd.git.checkouts import Checkout
from bd.git.target import Target
from bd.model import times
from bd.work.job_branch import JobBranch
from bd.work.merge_queue import MergeQueue
from bd.work.runner import Runner

TRACE = Path(os.environ.get("TRACE", ""))
_STEPS = {"move": Target, "take": JobBranch, "stack": Checkout}
_started = itertools.count(1)
_is_counting = threading.Event()
_job = threading.local()


def after(owner, name, then):
    method = getattr(owner, name)

    def wrapped(self, *arguments, **options):
        result = method(self, *arguments, **options)
        then(self, result, *arguments)
        return result

    setattr(owner, name, wrapped)


def kill_in_time(event, _):
    is_start = event in ("subprocess.Popen", "os.posix_spawn") and _is_counting.is_set()
    if is_start and next(_started) == int(os.environ["KILL_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)


def note_taken(_, change, issue):
    if change and "claim" in issue:
        claimed = times.to_instant(issue["claim"]["claimed_at"]) / times.SECOND
        with open(TRACE / "diary", "a") as diary:
            diary.write(json.dumps({"what": "taken", "id": issue["id"], "claimed": claimed}) + "\n")


def run_with_own_clock(self, name, command, folder, errand, run=Runner.run, **options):
    """The time is up for a job as soon as its agent says that it hangs."""
    _job.overdue = TRACE / f"overdue-{errand.mark}"
    self._clock = lambda: 1e9 * _job.overdue.exists()
    return run(self, name, command, folder, errand, **options)


def drop_merge_commits(target, change, issue_id, whole=changes.as_one_commit):
    own = [commit for commit in change.commits if len(commit.parents) == 1]
    return whole(target, change._replace(commits=own), issue_id)


PLANTED = {
    "the stack is not checked": (MergeQueue, "_check", lambda *_: None),
    "the base is not recorded": (JobBranch, "_known_tips", lambda self: [self._target.tip()]),
    "finished work is forgotten": (JobBranch, "kept", lambda *_: None),
    "merge commits are dropped": (
        sys.modules[Checkout.__module__],
        "as_one_commit",
        drop_merge_commits,
    ),
}

if __name__ == "__main__":
    Runner.run = run_with_own_clock
    after(JobBranch, "take", note_taken)
    if step := os.environ["KILL_AFTER"]:
        after(_STEPS[step], step, lambda *_: _is_counting.set())
    else:
        _is_counting.set()
    if fault := os.environ["PLANTED"]:
        setattr(*PLANTED[fault])
    sys.addaudithook(kill_in_time)
    run()
