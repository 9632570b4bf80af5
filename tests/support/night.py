"""A night of pools in three clones, with a person who interferes. A seed makes every choice."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from bd import Filter
from bd.errors import BdError

from support.world import PATIENCE, git, on_server, until

# It notes each tree that passes, as the files are on disk, and leaves litter of its own.
CHECK = """
tree=$(export GIT_INDEX_FILE="$TRACE/index-$$"; git add -Af . && git write-tree)
rm -f "$TRACE/index-$$"; touch left-by-the-check
for path in $(cat work/*/needs 2>/dev/null); do [ -e "$path" ] || exit 1; done
ls broken/* 2>/dev/null && exit 1
ls pair/left-* 2>/dev/null && ls pair/right-* 2>/dev/null && exit 1
echo "$tree" >> "$TRACE/passed"
"""
_ON_UPDATE = """
[ "$1" = refs/heads/main ] || exit 0
[ -e "$TRACE/protected" ] && [ "$PUSHER" != person ] && { echo Protected; exit 1; }
echo "$3 ${PUSHER:-bd}" >> "$TRACE/pushes"
"""
_HERE = Path(__file__).parent


def own_files(repository, commit, name):
    """The files that only the agents of one issue make."""
    paths = (f"work/{name}", f"pair/left-{name}", f"pair/right-{name}")
    return git(repository, "ls-tree", "-r", commit, "--", *paths)


class Night:
    def __init__(self, world, person, trace, seed, planted=""):
        self.world, self.person, self.trace = world, person, trace
        self.counts = Counter()
        self.unwanted = set()
        self.rejected = []  # each as an issue's id and its `own_files`
        self.clones = [world.clone(f"pool{number}") for number in range(3)]
        self._chance = random.Random(seed)
        self._variables = {"SEED": str(seed), "PLANTED": planted, "BD_ACTOR": "bot"}
        self._pools = {}
        self._awaited = 0  # how much of the diary the person has seen
        self._secret = None  # a commit that the person will take off main
        for name in ("diary", "ticks", "passed", "pushes"):
            (trace / name).touch()
        person.git("-C", world.remote, "config", "core.logAllRefUpdates", "true")
        on_server(world, "update", _ON_UPDATE)
        world.cleanup.callback(self._kill_all)

    def diary(self):
        return [json.loads(line) for line in (self.trace / "diary").read_text().splitlines()]

    def run(self, issues):
        self._push({".gitignore": "ignored/\n", "shared": "\n"})
        for number in range(issues):
            is_second = number % 5 == 4
            self.person.add(f"n{number}", blocked_by=[f"n{number - 4}"] if is_second else [])
        self.person.api.sync()
        for _ in range(issues * 2):
            if not self.person.api.list():
                break
            self._tick()
        self._dawn()

    def _tick(self):
        for clone in self.clones:
            if not self._is_running(clone):
                self._start(clone, is_calm=False)
        seen = len(self.diary())

        def has_moved():
            news = self.diary()[seen:]
            is_awaited = any(it["what"] == "dawdles" for it in self.diary()[self._awaited :])
            return is_awaited or len(news) > 4 or not any(map(self._is_running, self.clones))

        until(has_moved)
        self._awaited = len(self.diary())
        with suppress(BdError):  # the ledger may have changed since the person looked
            self.person.api.sync()
            self._review()
            self._answer()
            deeds = [self._commit, self._leak, self._close, self._release, self._ask]
            deeds += [self._break, self._protect, self._terminate]
            [deed] = self._chance.choices(deeds, [3, 4, 1, 1, 1, 1, 1, 1])
            self._mend()
            deed()
        with open(self.trace / "ticks", "a") as ticks:
            ticks.write(".")

    def _dawn(self):
        """Let the pools finish, with no more interference."""
        (self.trace / "dawn").touch()
        self._mend()
        for _ in range(2):
            until(lambda: not any(list(map(self._is_running, self.clones))))
            for clone in self.clones:
                self._start(clone, is_calm=True)
        until(lambda: not any(list(map(self._is_running, self.clones))))
        self.person.api.sync()

    # The pools

    def _start(self, clone, *, is_calm):
        chance = self._chance
        mode = "--merge" if is_calm or chance.random() < 0.85 else "--worktrees"
        step = chance.choice(["", "", "move", "take", "stack"])
        kill_at = 0 if is_calm or chance.random() < 0.3 else chance.randint(1, 8 if step else 250)
        with open(self.trace / f"{clone.path.name}.log", "ab") as log:
            self._pools[clone] = clone.start(
                *("work", mode, "--jobs", 2, "--lease", "1h", "--check", CHECK),
                *("--", sys.executable, "-S", _HERE / "night_agent.py"),
                program=(sys.executable, "-I", _HERE / "night_pool.py"),
                env={**self._variables, "KILL_AT": str(kill_at), "KILL_AFTER": step},
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def _is_running(self, clone):
        if clone in self._pools and (status := self._pools[clone].poll()) is not None:
            self.counts["kills" if status < 0 else "pools that ended"] += 1
            del self._pools[clone]
        return clone in self._pools

    def _terminate(self):
        for pool in list(self._pools.values())[:1]:
            pool.terminate()
            self.counts["SIGTERMs"] += 1

    def _kill_all(self):
        for pool in self._pools.values():
            pool.kill()
            pool.wait(PATIENCE)

    # The person

    def _git(self, *arguments):
        return not self.person.git(*arguments, env={"PUSHER": "person"}, check=False).returncode

    def _look(self):
        until(lambda: self._git("fetch", "-q", "origin", "main"))
        self.person.git("checkout", "-qf", "--detach", "origin/main")
        return self.person.git("rev-parse", "HEAD")

    def _push(self, files, removed=()):
        while True:
            self._look()
            self._git("rm", "-rq", "--ignore-unmatch", "none", *removed)
            commit = self.person.commit("By a person", files)
            if self._git("push", "-q", "origin", "HEAD:main"):
                self.counts["pushes by the person"] += 1
                return commit

    def _commit(self):
        self._push({self._chance.choice(["shared", "notes"]): str(self._chance.random())})

    def _leak(self):
        self._secret = self._push({f"secret/{self._chance.random()}": str(time.time())})

    def _break(self):
        self._push({"broken/person": ""})
        self.counts["breaks of main"] += 1

    def _protect(self):
        (self.trace / "protected").touch()
        self.counts["protections of main"] += 1

    def _mend(self):
        (self.trace / "protected").unlink(missing_ok=True)
        while self._secret:
            tip = self._look()
            self.person.git("reset", "-q", "--soft", f"{self._secret}~")
            self._git("rm", "-rqf", "--ignore-unmatch", "secret")
            self._git("commit", "-qm", "All that came after the secret")
            if self._git("push", "-q", f"--force-with-lease=main:{tip}", "origin", "HEAD:main"):
                self._secret = None
                self.counts["force-pushes"] += 1
        self._look()
        if not self._passes():
            self._push({}, removed=["broken", "pair", "work/*/needs"])

    def _passes(self):
        files = self.person.git("ls-files").split()
        sides = {path.split("-")[0] for path in files if path.startswith("pair/")}
        return len(sides) < 2 and not any("broken/" in it or "/needs" in it for it in files)

    def _claimed(self):
        held = self.person.api.list(Filter(claimed=True))
        return [self.person.api.get(self._chance.choice(held)["id"])] if held else []

    def _close(self):
        for issue in self._claimed():
            self.person.api.close(
                issue["id"], reason="Unwanted", force=True, expected_revision=issue["revision"]
            )
            self.counts["closes as unwanted"] += 1
            # Nothing can stop a push that has begun.
            if all(event["type"] != "push" for event in issue["events"]):
                self.unwanted.add(issue["id"])

    def _release(self):
        for issue in self._claimed():
            self.person.api.release(issue["id"], force=True)
            self.counts["claims taken away"] += 1

    def _ask(self):
        for issue in self._claimed():
            self.person.api.escalate(issue["id"], "Is this right?")
            self.counts["questions"] += 1

    def _answer(self):
        for issue in self.person.api.list(Filter(labels=["needs-human"])):
            self.person.api.get(issue["id"])
            self.person.api.answer(issue["id"], "Go on")

    def _review(self):
        for row in self.person.api.list(Filter(statuses=["in_review"])):
            name, tip = row["id"], self.person.api.get(row["id"])["landing"]["commit"]
            if not any(self._git("fetch", "-q", clone.path, tip) for clone in self.clones):
                continue
            self._look()
            is_good = self._chance.random() < 0.4
            if is_good and self._git("merge", "-q", "--no-ff", "-m", "Accept", tip):
                is_clean = self._passes() and not (self.person.path / "secret").exists()
                if is_clean and self._git("push", "-q", "origin", "HEAD:main"):
                    self.counts["reviews accepted"] += 1
                    self.person.api.sync()
                continue
            self._git("push", "-qf", "origin", f"{tip}:refs/heads/bd/{name}")
            self.person.api.reject(name, "Not like this")
            self.rejected.append((name, own_files(self.person.path, tip, name)))
            self.counts["reviews rejected"] += 1
            self.person.api.sync()
