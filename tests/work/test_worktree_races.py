"""Git fails if it meets a worktree that another git is making or removing, as other jobs' do."""

import os
import shutil

import pytest

from bd.git.process import Completed, meets_changing_worktree

from support.hooks import executable
from support.pools import causes, on_main, outcomes

# Every second run of a command that reads all worktrees meets one that is half made.
CROWDED_GIT = """#!/bin/sh
case " $* " in *" worktree "* | *" switch "* | *" fetch "*) ;; *) exec '{git}' "$@";; esac
tried="{trace}/$(echo "$*" | cksum | tr -d ' ')"
if rmdir "$tried" 2>/dev/null; then exec '{git}' "$@"; fi
record='{records}'/other-$$
mkdir -p "$tried" "$record"
echo /elsewhere/.git > "$record/gitdir"
: > "$record/commondir"
'{git}' "$@"
status=$?
rm -r "$record"
exit $status
"""


@pytest.fixture
def crowded(world, ana, monkeypatch):
    places = {"trace": world.root / "tried", "records": ana.path / ".git/worktrees"}
    (folder := world.root / "crowded").mkdir()
    executable(folder / "git", CROWDED_GIT.format(git=shutil.which("git"), **places))
    ana.api.sync()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    assert "commondir" in ana.git("worktree", "list", check=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("keeps_worktree", [False, True])
def test_a_change_is_sent_back_mended_and_merged(pools, ana, world, crowded, keeps_worktree):
    (ana.path / ".git/info/exclude").write_text("built\n/.ledger\n")
    agent = "touch built; commit" if keeps_worktree else "commit"
    ana.add("a")
    pools.run(ana, agent)
    ana.api.reject("a", "Not so")
    assert outcomes(pools.run(ana, agent)) == {"a": "landed"}
    assert causes(ana) == {"a": "Not so"}
    ana.bd("review", "a", "--diff")
    ana.bd("review", "a", "--accept", "--merge")
    assert (on_main(world), pools.runs()) == (["Do a", "Do a"], ["a", "a"])
    assert list(ana.path.glob(".git/worktrees/*")) == []


def test_the_ledger_is_fetched_by_the_git_binary(ana, bob, crowded):
    ana.git("config", "remote.origin.uploadpack", "git-upload-pack")
    bob.api.sync()
    bob.add("a")
    bob.api.sync()
    ana.bd("sync")
    assert ana.json("show", "a")


@pytest.mark.parametrize(
    ("said", "is_race"),
    [
        ("fatal: failed to read /my code/.git/worktrees/a/commondir: Success", True),
        ("fatal: failed to read '.git/worktrees/a/locked': No such file or directory", True),
        ("fatal: Invalid path '/code/.git/worktrees/a': No such file or directory", True),
        ("fatal: Invalid path '/code/.git/worktrees': No such file or directory", True),
        ("fatal: could not create directory of '.git/worktrees/a': No such file", True),
        ("remote: Total 0\nfatal: bad object worktrees/a/HEAD\nerror: origin did not send", True),
        ("fatal: bad object refs/heads/worktrees/a", False),
        ("fatal: '/code/.git/bd-work/worktrees/a' is not a working tree", False),
        ("fatal: Unable to create '/code/.git/worktrees/a/index.lock': File exists.", False),
    ],
)
def test_only_a_complaint_about_a_worktrees_record_is_such_a_race(said, is_race):
    assert meets_changing_worktree(Completed(128, b"", said.encode())) == is_race
