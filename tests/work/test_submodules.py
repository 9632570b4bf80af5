"""Changes in a repository that has a submodule."""

import pytest

from support.pools import causes, on_main, push, worktrees
from support.world import git

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_attempt")]

INIT = "git submodule -q update --init"


@pytest.fixture(autouse=True)
def lib(world, bob):
    """The repository of the submodule `lib`, whose file `version` is at 1."""
    bob.git("config", "--global", "protocol.file.allow", "always")
    lib = world.repository("lib")
    lib.commit("One", {"version": "1"})
    bob.git("submodule", "-q", "add", lib.path, "lib")
    push(bob, "Add lib")
    return lib


@pytest.mark.parametrize("options", [(), ("--merge",)])
def test_a_commit_that_no_remote_has_fails_the_attempt_and_is_kept(pools, ana, world, options):
    ana.add("a")
    pools.run(ana, f"{INIT}; (cd lib; name=inner commit); commit", *options, code=1)
    assert causes(ana)["a"].startswith("The update of the submodules exited with status")
    assert on_main(world) == ["Add lib"]

    ana.api.close("a", reason="Unwanted", force=True)
    pools.run(ana, "true", code=4)
    [tree] = worktrees(ana)
    assert git(tree / "lib", "log", "-1", "--format=%s") == "Do inner"


def test_a_commit_that_the_remote_has_is_merged_and_the_worktree_removed(pools, ana, lib, world):
    ana.add("a")
    two = lib.commit("Two", {"version": "2"})
    pools.run(ana, f"{INIT} --remote; commit", "--merge", "--check", "grep -q 2 lib/version")
    assert git(world.remote, "rev-parse", "main:lib") == two
    assert (worktrees(ana), ana.git("branch", "--list", "bd/*")) == ([], "")


def test_each_check_sees_the_submodule_as_its_commit_records_it(pools, ana, bob, lib, world):
    ana.add("a")
    check = pools.script("check", "pause; [ ! -e a ] || grep -q 1 lib/version")
    with pools.paused(ana, "commit", "--merge", "--check", check, code=1):
        lib.commit("Two", {"version": "2"})
        bob.git("submodule", "-q", "update", "--remote")
        bob.git("add", "lib")
        push(bob, "Update lib")
    assert causes(ana)["a"].endswith("on top of the latest origin/main")
    assert on_main(world) == ["Add lib", "Update lib"]
