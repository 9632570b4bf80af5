"""Seeded nights of pools, after each of which the promises of delivery must hold.

The seed chooses what the agents and the person do, and where pools are killed. The order in which
the processes run is the system's. `make soak` runs many nights.
"""

import os
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from bd.model import times

from support.night import Night, own_files
from support.night_pool import PLANTED
from support.pools import worktrees
from support.world import git, until

NIGHTS = int(os.environ.get("BD_SOAK", 0)) // 10
ISSUES = 20 if NIGHTS else 12
# After any of these, finished work may be given to an agent again.
CAUSES_TO_RUN_AGAIN = ("failure", "reject", "forced", "question", "answer")


class Morning:
    """What a night has left. Each public method yields the breaches of one promise."""

    def __init__(self, night):
        self._night, self._remote, self._diary = night, night.world.remote, night.diary()
        api = night.person.api
        self._issues = {it["id"]: api.get(it["id"]) for it in api.list(include_closed=True)}
        self._on_main = set(self._git("ls-tree", "-r", "--name-only", "main"))
        pushers = {}
        for line in (night.trace / "pushes").read_text().splitlines():
            pushers.setdefault(line.split()[0], set()).add(line.split()[1])
        tips = self._git("rev-list", "--walk-reflogs", "main")[::-1]
        self._pushes = [(old, new) for old, new in pairwise(tips) if pushers[new] == {"bd"}]
        self._merged = [
            name
            for name, issue in self._issues.items()
            if issue["status"] == "closed" and issue["close_reason"] != "Unwanted"
        ]
        night.counts.update(it["behaviour"] for it in self._told("run"))
        night.counts.update(issues=len(self._issues), merged=len(self._merged))
        night.counts.update({"runs": len(self._told("run")), "pushes by bd": len(self._pushes)})

    def breaches(self):
        promises = (self.checked, self.whole, self.wanted, self.kept, self.run_once)
        return [breach for promise in promises for breach in promise()]

    def checked(self):
        passed = (self._night.trace / "passed").read_text().split()
        for _, new in self._pushes:
            if self._git("rev-parse", f"{new}^{{tree}}")[0] not in passed:
                yield f"unchecked: {new}"

    def whole(self):
        refs = ("log", "--format=%(trailers:key=Refs,valueonly)")
        pushed = Counter(
            name for old, new in self._pushes for name in set(self._git(*refs, f"{old}..{new}"))
        )
        for name in self._merged:
            pieces = sorted(it for it in self._on_main if it.startswith(f"work/{name}/{name}-"))
            if not pieces or pieces not in [it["pieces"] for it in self._told("exit", name)]:
                yield f"not whole: {name} has {pieces}"
            if pushed[name] > 1:
                yield f"twice: {name}"

    def wanted(self):
        for old, new in self._pushes:
            paths = self._git("diff", "--name-only", "--diff-filter=d", old, new)
            names = {path.split("/")[1] for path in paths if path.startswith("work/")}
            for name in names:
                if (name, own_files(self._remote, new, name)) in self._night.rejected:
                    yield f"rejected: {name} in {new}"
            yield from (f"unwanted: {name} in {new}" for name in names & self._night.unwanted)
            yield from (f"restored: {path}" for path in paths if path.startswith("secret/"))

    def kept(self):
        found = set(self._on_main)
        for clone in self._night.clones:
            found.update(clone.git("log", "--branches", "-m", "--name-only", "--format=").split())
            for tree in worktrees(clone):
                found.update(str(path.relative_to(tree)) for path in Path(tree).glob("work/*/*"))
        yield from (f"gone: {it['path']}" for it in self._told("piece") if it["path"] not in found)

    def run_once(self):
        for name, issue in self._issues.items():
            events = [it for it in issue.get("events", ()) if it["type"] in CAUSES_TO_RUN_AGAIN]
            causes = [times.to_instant(event["at"]) / times.SECOND for event in events]
            steps = [
                it for it in self._diary if it["id"] == name and it["what"] in ("run", "taken")
            ]
            for taken, again in pairwise(steps):
                is_again = (taken["what"], again["what"]) == ("taken", "run")
                if is_again and not any(taken["claimed"] < at < again["at"] for at in causes):
                    yield f"run again: {name}"

    def _told(self, what, name=None):
        return [it for it in self._diary if it["what"] == what and name in (None, it["id"])]

    def _git(self, *arguments):
        return git(self._remote, *arguments).split()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(NIGHTS or 1))
def test_every_promise_holds_after_a_night_of_mishaps(pools, ana, world, seed):
    night = Night(world, ana, pools.trace, seed)
    night.run(ISSUES)
    breaches = Morning(night).breaches()
    print("COUNTS", dict(night.counts))
    assert not breaches, "\n".join(breaches)
    assert night.counts["merged"] > ISSUES / 3
    assert ana.api.workers() == []
    assert not any("Traceback" in log.read_text() for log in pools.trace.glob("*.log"))
    until(lambda: not pools.survivors())


@pytest.mark.slow
@pytest.mark.parametrize("fault", PLANTED if NIGHTS else list(PLANTED)[:1])
def test_a_planted_fault_is_caught(pools, ana, world, fault):
    night = Night(world, ana, pools.trace, seed=0, planted=fault)
    night.run(2 * ISSUES if NIGHTS else ISSUES)
    breaches = Morning(night).breaches()
    print("CAUGHT", fault, breaches)
    assert breaches
