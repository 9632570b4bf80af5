"""Every shape of repository, and being a good guest in it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.world import BD, Clone, git, ids, need, sync


def main_job(ana, bob):
    """Bob, new to bd, takes Ana's issue while she changes it, and she sees the result."""
    ana.bd("update", "x", "--priority", "0")
    assert ids(bob.json("next")) == ["x"]
    ana.bd("claim", "x", code=3)
    bob.bd("close", "x")
    ana.bd("sync")
    bob.bd("sync")
    assert bob.json("show", "x")[0]["revision"] == ana.json("show", "x")[0]["revision"]
    assert [entry["action"] for entry in bob.json("history", "x")].count("create") == 1
    assert bob.json("doctor")["ok"]
    bob.git("fsck", "--strict")
    bob.git("gc", "-q")
    assert bob.git("status", "--porcelain") == ""


@pytest.fixture
def shared(world, ana):
    ana.add("x")
    ana.api.comment("x", "So that there is history")
    ana.commit("More code", {"file": "text"})
    ana.git("push", "-q")
    ana.api.sync()
    git(world.remote, "config", "uploadpack.allowFilter", "true")
    return ana


@pytest.mark.parametrize(
    "options",
    [
        "--depth 1 --single-branch",
        "--depth 1 --no-single-branch",
        "--single-branch",
        "--filter=blob:none",
        "--filter=tree:0",
        "--filter=blob:none --depth 1",
        "--separate-git-dir=elsewhere.git",
    ],
)
@pytest.mark.slow_after(2)
def test_a_fresh_clone_needs_no_set_up(world, shared, options):
    bob = world.clone("bob", *options.split(), url=world.remote.as_uri())
    commits = bob.git("rev-list", "--count", "main")
    assert ids(bob.json("ready")) == ["x"]
    main_job(shared, bob)
    assert bob.git("rev-list", "--count", "main") == commits


def test_a_worktree_of_a_shallow_clone(world, shared):
    main_job(
        shared, world.clone("bob", "--depth", "1", url=world.remote.as_uri()).worktree("linked")
    )


def test_with_no_remote_in_reach_a_fresh_clone_gives_an_error_not_an_empty_list(world, shared):
    bob = world.clone("bob", "--single-branch")
    shutil.rmtree(world.remote)
    result = bob.bd("ready", "--json", code=5)
    assert (result.out, "Cannot reach origin" in result.err) == ("", True)
    bob.bd("ready", "--offline", code=1)


def test_a_bare_clone_with_worktrees(world, shared):
    bare = world.clone("bare.git", "--bare")
    one, two = bare.worktree("one"), bare.worktree("two")
    one.add("y")
    assert Path(two.json("show", "y")[0]["path"]).is_relative_to(bare.path)
    bare.git("worktree", "remove", one.path)
    assert sorted(ids(bare.json("list"))) == ["x", "y"]
    main_job(shared, two)


def test_a_submodule_has_its_own_ledger(world, shared):
    outer = world.repository("outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", world.remote, "inner")
    inner = Clone(world, outer.path / "inner")
    main_job(shared, inner)
    assert inner.api.where()["path"] == str(inner.path / ".ledger")
    assert "bd init" in outer.bd("list", code=1).err
    assert not (outer.path / ".git/bd").exists()


@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
def test_formats_of_a_current_git(world, monkeypatch, option):
    folder = os.environ.get("BD_TEST_GIT", Path(__file__).parents[2] / ".tools/git/bin")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    need(git(world.root, "init", option, "probe", check=False).returncode == 0, "A current git")
    ana = world.founder("ana", option)
    ana.add("x")
    ana.api.sync()
    bob = world.clone("bob", *[option] * ("ref" in option))
    main_job(ana, bob)
    bob.git("switch", "-q", "--force", "ledger")
    assert "checked out" in bob.bd("create", "X", code=1).err


def test_commits_are_signed_when_git_would_sign(world, ana, bob):
    key = world.root / "key"
    subprocess.run(
        [
            need(shutil.which("ssh-keygen"), "ssh-keygen"),
            "-q",
            "-t",
            "ed25519",
            "-N",
            "",
            "-f",
            key,
        ],
        check=True,
    )
    (world.root / "signers").write_text(f"tester@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"commit.gpgsign": "yes", "gpg.format": "ssh", "user.signingkey": key}
    for name, value in {**settings, "gpg.ssh.allowedSignersFile": world.root / "signers"}.items():
        bob.git("config", name, value)
    start = ana.tip()
    ana.add("x")
    bob.add("y")
    sync(ana, bob)
    bob.bd("claim", "x")
    assert bob.git("log", "--author=bob", "--format=%G?", f"{start}..ledger").split() == ["G"] * 3
    key.unlink()
    assert "could not sign" in bob.bd("create", "Z", code=1).err


def test_config_that_dulwich_would_misread_is_read_as_git_reads_it(world, solo, home):
    for setting in ("pack.windowMemory 256m", "core.bigFileThreshold 50m", "core.commitGraph yes"):
        solo.git("config", *setting.split())
    solo.git("config", "core.repositoryFormatVersion", "1")
    solo.git("config", "extensions.preciousObjects", "true")
    (home / "work").write_text("[user]\n\temail = work@example.com\n")
    solo.git("config", "--global", f"includeIf.gitdir:{world.root}/.path", home / "work")
    solo.bd("create", "Fix login", "--actor", "agent\nOperation: forged")
    assert solo.git("log", "-1", "--format=%an %ae", "ledger") == "solo work@example.com"
    message = solo.git("log", "-1", "--format=%B", "ledger")
    assert message.splitlines()[0].endswith(": Fix login")
    assert "[skip ci]" in message
    assert [line.partition(":")[0] for line in message.splitlines()[-3:]] == [
        "Actor",
        "Worker",
        "Operation",
    ]
    assert solo.git("reflog", "-1", "--format=%gs", "ledger").startswith("bd: create")


def test_cleaning_stashing_and_collecting_lose_nothing(solo):
    solo.add("x", "y")
    solo.api.close("y")
    file = solo.file("y")
    for command in ("clean -fdx", "gc --prune=now"):
        solo.git(*command.split())
        assert sorted(ids(solo.json("list", "--all"))) == ["x", "y"]
        assert file.exists()
        assert solo.git("status", "--porcelain") == ""


def test_a_checked_out_ledger_branch_refuses_writes_and_takes_no_damage(solo):
    solo.add("x")
    solo.git("switch", "-q", "--force", "ledger")
    assert "checked out" in solo.bd("close", "x", code=1).err
    assert ids(solo.json("list")) == ["x"]
    assert solo.git("status", "--porcelain") == ""
    solo.git("switch", "-q", "main")
    solo.bd("close", "x")
    assert solo.json("doctor")["ok"]


@pytest.mark.parametrize(
    "command", ["checkout -q origin/ledger", "restore --source=origin/ledger .ledger"]
)
def test_old_files_that_git_puts_in_the_checkout_are_no_edits(ana, command):
    ana.add("x", "y")
    ana.api.sync()
    ana.git("fetch", "-q")
    ana.api.update("x", title="New")
    ana.api.close("y")
    ana.git(*command.split())
    assert [issue["title"] for issue in ana.json("list")] == ["New"]
    ana.api.comment("x", "Meanwhile")
    ana.git("switch", "-q", "main")
    assert "Meanwhile" in ana.file("x").read_text()
    assert ana.git("status", "--short") == ""


def test_a_tracked_folder_named_like_the_checkout_is_left_alone(world):
    clone = world.repository("books")
    clone.commit("Add the accounts", {".ledger/q1.yaml": "title: First quarter\n"})
    assert "Git tracks files in .ledger/" in clone.bd("init").err
    clone.bd("create", "Audit")
    assert [issue["title"] for issue in clone.json("list")] == ["Audit"]
    assert clone.git("status", "--short", "--ignored") == ""


def test_alternates_pack_indexes_and_a_branch_of_a_like_name(world, shared):
    shared.git("push", "-q", "origin", "main:refs/heads/ledger-old")
    git(world.remote, "repack", "-adq", "--write-bitmap-index")
    bob = world.clone("bob", "--shared")
    shared.git("repack", "-adq", "--write-bitmap-index")
    shared.git("multi-pack-index", "write")
    shared.git("commit-graph", "write", "--reachable")
    main_job(shared, bob)


def test_a_repository_that_git_distrusts_is_refused(solo):
    refusal = solo.run("list", code=1, env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}).err
    assert "safe.directory" in refusal


def test_a_branch_in_the_way_of_the_ledgers_name_is_explained(world):
    clone = world.repository("books")
    clone.git("branch", "ledger/feature")
    assert "git config bd.branch" in clone.bd("init", code=1).err


def test_a_claim_from_inside_a_hook_leaves_the_users_work_alone(world, shared):
    linked = shared.worktree("linked")
    hook = shared.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n'{BD}' claim x || exit 0\nexit 1\n")
    hook.chmod(0o755)
    (linked.path / "file").write_text("staged")
    linked.git("add", "file")
    (linked.path / "file").write_text("staged and more")

    def state():
        commands = (
            "diff",
            "diff --cached",
            "rev-parse HEAD",
            "config --list",
            "status --porcelain",
        )
        return [linked.git(*command.split()) for command in commands]

    before = state()
    objects = {"GIT_OBJECT_DIRECTORY": str(shared.path / ".git/objects")}
    assert linked.git("commit", "-m", "Half", check=False, env=objects).returncode == 1
    assert state() == before
    assert ids(linked.api.held()) == ["x"]
    git(world.remote, "fsck", "--strict")


@pytest.mark.parametrize("index", ["current", "behind", "missing"])
def test_a_read_only_repository_allows_reads_and_refuses_writes(world, shared, monkeypatch, index):
    bob = world.clone("bob")
    if index != "missing":
        bob.bd("list")
    if index == "behind":
        shared.add("y")
        bob.git("fetch", "-q", shared.path, "ledger:ledger")
    files = {path: path.stat().st_mtime_ns for path in bob.path.rglob("*")}
    # Permission bits do not bind root, so the question itself gets the answer.
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    assert sorted(ids(bob.json("search", "bd-"))) == ["x", "y"][: 1 + (index == "behind")]
    assert bob.json("show", "x")[0]["revision"] == shared.api.get("x")["revision"]
    assert "read-only" in bob.bd("close", "x", code=1).err
    assert {path: path.stat().st_mtime_ns for path in bob.path.rglob("*")} == files


def test_a_rename_that_fails_once_is_tried_again_in_a_path_with_spaces(world, monkeypatch):
    clone = world.repository("my café project")
    clone.bd("init")
    failures, replace = [PermissionError()], os.replace

    def flaky(source, target):
        if failures:
            raise failures.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky)
    made = clone.json("create", "X")
    assert made["id"].startswith("my-caf-project-")
    assert not failures
    assert "title: X" in clone.file(made["id"]).read_text()
    assert not list(clone.path.rglob(".bd-tmp-*"))


def test_no_repository_no_ledger_and_no_identity_each_name_the_next_step(world, home):
    assert "git init" in Clone(world, world.root).bd("list", code=1).err
    clone = world.repository("ana")
    assert "bd init" in clone.bd("create", "X", code=1).err
    (home / ".gitconfig").write_text("[user]\n\tuseConfigOnly = true\n")
    assert "user.email" in clone.bd("init", code=1).err
    assert clone.git("for-each-ref", "refs/heads/ledger") == ""
