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


def set_in_gitmodules(clone, key, value):
    clone.git("config", "-f", ".gitmodules", key, value)
    clone.git("add", ".gitmodules")


@pytest.mark.parametrize("has_own_url", [False, True])
def test_a_check_leaves_the_users_config_alone(pools, ana, lib, world, has_own_url):
    fork = world.root / "fork"
    lib.git("clone", "-q", ".", fork)
    if has_own_url:
        ana.git("config", "submodule.lib.url", lib.path)
    ana.add("a")
    agent = f"git config -f .gitmodules submodule.lib.url '{fork}'; commit"
    pools.run(ana, agent, "--check", "test -e lib/version")
    settings = [it for it in ana.git("config", "-l").splitlines() if it.startswith("submodule.")]
    assert settings == ([f"submodule.lib.url={lib.path}"] if has_own_url else [])


def test_a_checkout_that_is_used_again_follows_a_new_url(pools, ana, lib, world):
    fork = world.repository("fork")
    two = fork.commit("Two", {"version": "2"})
    ana.add("a", "b")
    agent = f"""[ $(wc -l < "$TRACE/runs") -eq 1 ] || {{
        git config -f .gitmodules submodule.lib.url '{fork.path}'
        git update-index --cacheinfo 160000,{two},lib
    }}; commit"""
    pools.run(ana, agent, "--merge", "--check", "test -e lib/version")
    assert git(world.remote, "rev-parse", "main:lib") == two


def test_a_submodule_with_update_none_is_left_out(pools, ana, bob, world):
    set_in_gitmodules(bob, "submodule.lib.url", world.root / "missing")
    set_in_gitmodules(bob, "submodule.lib.update", "none")
    push(bob, "Make lib optional")
    ana.add("a")
    pools.run(ana, "commit", "--merge", "--check", "test ! -e lib/version")
    assert on_main(world)[-1] == "Do a"


def test_nested_submodules_are_checked_out_with_no_update_command(pools, ana, bob, lib, world):
    world.repository("inner").commit("Inner", {"file": ""})
    lib.git("submodule", "-q", "add", "../inner", "inner")
    lib.commit("Add inner")
    bob.git("submodule", "-q", "update", "--remote")
    bob.git("add", "lib")
    push(bob, "Update lib")
    for name in ("lib", "inner"):
        ana.git("config", "--global", f"submodule.{name}.update", "!false")
    ana.add("a")
    pools.run(ana, "commit", "--merge", "--check", "test -e lib/inner/file")
    assert on_main(world)[-1] == "Do a"


def test_a_repository_that_is_committed_with_no_url_fails_the_attempt(pools, ana):
    ana.add("a")
    pools.run(ana, "git init -q stray; (cd stray; commit); commit", "--merge", code=1)
    assert causes(ana)["a"].startswith("The update of the submodules exited with status")
