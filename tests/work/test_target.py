"""Fetching the target and pushing to it, from clones that are unusual or damaged."""

import os
import re
import subprocess
import threading

import pytest

from bd.errors import RemoteError
from bd.git.target import Target

from support.pools import causes, on_main, push
from support.world import Clone, git

pytestmark = pytest.mark.slow

LOCK = ".git/refs/remotes/origin/main.lock"


def target_of(clone):
    return Target(str(clone.path), "origin", "ledger", 30)


def test_a_stale_lock_ends_the_pool_with_a_step_that_works(pools, ana, bob, world):
    ana.add("a")
    with pools.paused(ana, "pause; commit", "--merge", code=5) as reports:
        push(bob, "Meanwhile", {"bob": ""})
        (ana.path / LOCK).touch()
    subprocess.run(re.search("`(rm .*?)`", reports[-1]["hint"])[1], shell=True, check=True)
    pools.run(ana, "commit", "--merge")
    assert (on_main(world), pools.runs(), causes(ana)) == (["Meanwhile", "Do a"], ["a"], {})


def test_a_fetch_waits_for_a_lock_that_another_git_holds(ana, bob):
    tip, target = push(bob, "Meanwhile", {"bob": ""}), target_of(ana)
    (ana.path / LOCK).touch()
    threading.Timer(1, (ana.path / LOCK).unlink).start()
    assert target.fetch() == tip


@pytest.mark.parametrize(
    ("said", "may_pass"),
    [
        ("fatal: write error: No space left on device", False),
        ("error: insufficient permission for adding an object to repository database", False),
        ("remote: fatal: write error: No space left on device", True),
        ("ssh: connect to host: Connection refused", True),
    ],
)
def test_only_a_fetch_that_fails_elsewhere_may_pass(pools, ana, said, may_pass):
    server = pools.script("server", f"echo '{said}' >&2; exit 1")
    ana.git("config", "remote.origin.uploadpack", os.fspath(server))
    with pytest.raises(RemoteError) as raised:
        target_of(ana).fetch()
    assert raised.value.may_pass == may_pass


def test_a_bare_clones_worktree_merges_once_the_default_branch_is_named(pools, ana, world):
    ana.add("a", "b")
    ana.api.sync()
    git(world.root, "clone", "-q", "--bare", world.remote, "bare.git")
    git(world.root / "bare.git", "worktree", "add", "-q", world.root / "linked", "main")
    linked = Clone(world, world.root / "linked")
    linked.git("config", "user.name", "Cy")
    linked.git("config", "user.email", "cy@example.com")
    linked.bd("init")
    assert "git config bd.defaultBranch" in linked.bd("work", "--", "true", code=None).err
    linked.git("config", "bd.defaultBranch", "main")
    pools.run(linked, "commit", "--merge")
    assert sorted(on_main(world)) == ["Do a", "Do b"]
    assert linked.git("rev-parse", "origin/main") == git(world.remote, "rev-parse", "main")


@pytest.mark.parametrize("git_dir", [".git", "$(git rev-parse --git-dir)"])
def test_a_hook_that_looks_in_the_git_directory_guards_the_push(pools, ana, world, git_dir):
    ana.add("bad", "good")
    (ana.path / ".git/rules").mkdir()
    pools.script(ana.path / ".git/rules/one", 'read _ new _; ! git cat-file -e "$new:bad"')
    hook = f'for rule in {git_dir}/rules/*; do [ ! -x "$rule" ] || "$rule" || exit 1; done'
    pools.script(ana.path / ".git/hooks/pre-push", hook)
    pools.run(ana, "commit", "--merge", code=1)
    assert causes(ana)["bad"].startswith("The pre-push hook exited with status 1")
    assert on_main(world) == ["Do good"]
