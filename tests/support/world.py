"""Real repositories in a temporary folder, and three ways to run bd in them."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from bd import Observer, Tracker
from bd.cli.main import main

BD = shutil.which("bd", path=str(Path(sys.executable).parent))

# Seconds after which a wait fails. Only a hang should reach it, even on a crowded machine.
PATIENCE = int(os.environ.get("BD_TEST_PATIENCE", 300))


def sized(*, sample, whole):
    """How much a test that is marked `sampled` does: in `make test`, and in `make test-slow`."""
    return whole if os.environ.get("BD_TEST_WHOLE") else sample


def need(found, what):
    """Return `found`. Without it the test is skipped, or in CI fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def real_ledger(name):
    folder = os.environ.get("BD_REAL_LEDGERS")
    if not folder:
        pytest.skip("BD_REAL_LEDGERS does not name a folder of beads files")
    return Path(folder, name)


def git(folder, *arguments, check=True, stdin=None, env=None):
    done = subprocess.run(
        ["git", *map(str, arguments)],
        cwd=folder,
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip() if check else done


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Clock:
    """Stands still until it is moved, apart from a millisecond at each look.

    It starts in 2096, so that it is always ahead of the real clock, which commands use.
    """

    def __init__(self, seconds=4_000_000_000.0):
        self.seconds = seconds

    def __call__(self):
        self.seconds += 0.001
        return self.seconds


class Heard(Observer):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)

    @property
    def text(self):
        return "\n".join(self.warnings)


class Clone:
    """A working tree. `api` is a Tracker on it, whose warnings collect in `heard`."""

    def __init__(self, world, path):
        self.world = world
        self.path = Path(path)
        self.heard = Heard()
        self._api = None

    @property
    def api(self):
        self._api = self._api or self.tracker()
        return self._api

    def tracker(self, **options):
        tracker = Tracker(self.path, **{"observer": self.heard, **options})
        self.world.cleanup.callback(tracker.disconnect)
        return tracker

    def git(self, *arguments, **options):
        return git(self.path, *arguments, **options)

    def commit(self, message, files=None):
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
            self.git("add", name)
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def bd(self, *arguments, code=0, stdin=b""):
        """Run the command line in this process, which is quick. `code=None` accepts any."""
        streams = [io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (stdin, b"", b"")]
        saved, folder = (sys.stdin, sys.stdout, sys.stderr), os.getcwd()
        sys.stdin, sys.stdout, sys.stderr = streams
        os.chdir(self.path)
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            sys.stdin, sys.stdout, sys.stderr = saved
            os.chdir(folder)
        for stream in streams[1:]:
            stream.flush()
        result = Result(status, *(stream.buffer.getvalue().decode() for stream in streams[1:]))
        assert code in (None, status), result
        return result

    def json(self, *arguments):
        return self.bd(*arguments, "--json").json

    def start(self, *arguments, env=None, program=(BD,), **options):
        """Start the installed command as a process of its own."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            list(map(str, (*program, *arguments))),
            cwd=self.path,
            env={**os.environ, **(env or {})},
            **{**pipes, **options},
        )

    def run(self, *arguments, code=0, **options):
        result = finish(self.start(*arguments, **options))
        assert code in (None, result.code), result
        return result

    def add(self, *names, **fields):
        """Make issues titled by `names`, with the ids bd-NAME."""
        for name in names:
            self.api.create(name, issue_id=f"bd-{name}", **fields)

    def load(self, rows):
        """Import beads rows, which may break the rules that commands keep."""
        stamp = "2026-01-01T00:00:00Z"
        usual = {"status": "open", "priority": 2, "created_at": stamp, "updated_at": stamp}
        lines = (json.dumps({"title": row["id"], **usual, **row}) for row in rows)
        return self.api.import_data("\n".join(lines).encode())

    def file(self, reference):
        return Path(self.api.get(reference)["path"])

    def tip(self):
        return self.git("rev-parse", "refs/heads/ledger")

    def worktree(self, name):
        self.git("worktree", "add", "-q", "-b", name, self.world.root / name)
        return Clone(self.world, self.world.root / name)


def finish(process, timeout=PATIENCE):
    out, err = process.communicate(timeout=timeout)
    return Result(
        process.returncode, *((data or b"").decode("utf-8", "replace") for data in (out, err))
    )


def ids(issues):
    return [issue["id"].removeprefix("bd-") for issue in issues]


class World:
    def __init__(self, root):
        self.root = Path(root)
        self.remote = self.root / "remote.git"
        self.cleanup = contextlib.ExitStack()

    def repository(self, name, *options):
        """A repository with one commit, no remote and no ledger, whose user is `name`."""
        git(self.root, "init", "-q", *options, name)
        clone = self._named(name)
        clone.commit("Start")
        return clone

    def founder(self, name="ana", *options):
        """The first clone of a new bare remote, with an empty ledger that is already shared."""
        git(self.root, "init", "-q", "--bare", *options, self.remote)
        clone = self.repository(name, *options)
        clone.git("remote", "add", "origin", self.remote)
        clone.git("push", "-q", "-u", "origin", "main")
        clone.api.init("bd")
        clone.api.sync()
        return clone

    def neighbour(self, name):
        """The first clone of another remote beside ours, whose ids begin with `name`."""
        git(self.root, "init", "-q", "--bare", f"{name}.git")
        clone = self.repository(name)
        clone.git("remote", "add", "origin", self.root / f"{name}.git")
        clone.git("push", "-q", "-u", "origin", "main")
        clone.api.init(name)
        clone.api.sync()
        return clone

    def clone(self, name, *options, url=None):
        git(self.root, "clone", "-q", *options, url or self.remote, name)
        return self._named(name)

    def _named(self, name):
        clone = Clone(self, self.root / name)
        clone.git("config", "user.name", name)
        return clone


def sync(*clones):
    """Leave all the clones with the same ledger. The first one's changes are published first."""
    for clone in (*clones, *clones[:-1]):
        clone.api.sync()


def on_server(world, hook, script):
    """Give the remote a hook, and return its path."""
    path = world.remote / "hooks" / hook
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def until(holds, seconds=PATIENCE):
    """Wait for something that another process does."""
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return found


def stored_text(folder):
    """All that the repository's objects and bd's files hold, reachable or not."""
    objects = subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder
    )
    files = [*Path(folder).glob(".git/bd/**/*"), *Path(folder).glob(".ledger/**/*")]
    files += Path(folder).glob(".git/logs/**/*")
    return objects + b"".join(path.read_bytes() for path in files if path.is_file())
