"""What beads leaves in a repository keeps calling bd, and must not get in git's way."""

import json

import pytest

from support.world import git

CALLS = {
    "pre-commit": ["hooks run pre-commit", "hook pre-commit", "sync --flush-only"],
    "prepare-commit-msg": ['hooks run prepare-commit-msg "$@"'],
    "pre-push": ['hooks run pre-push "$@"', 'hook pre-push "$@"'],
    "post-checkout": ['hooks run post-checkout "$@"', "sync --import-only --no-git-history"],
    "post-merge": ['hooks run post-merge "$@"'],
}


@pytest.mark.parametrize("has_ledger", [False, True])
def test_leftover_hooks_let_commits_and_pushes_through(world, has_ledger):
    git(world.root, "init", "-q", "--bare", world.remote)
    clone = world.repository("old")
    clone.git("remote", "add", "origin", world.remote)
    if has_ledger:
        clone.api.init("bd")
    passed = world.root / "passed"
    for name, calls in CALLS.items():
        hook = clone.path / ".git" / "hooks" / name
        lines = ["#!/bin/sh", "set -e", *(f"bd {call}" for call in calls)]
        hook.write_text("\n".join([*lines, f"echo {name} >> '{passed}'", ""]))
        hook.chmod(0o755)

    clone.git("switch", "-q", "-c", "work")
    clone.commit("Work", {"code.txt": "text"})
    clone.git("switch", "-q", "main")
    clone.git("merge", "-q", "work")
    clone.git("push", "-q", "origin", "main")
    assert set(passed.read_text().split()) == CALLS.keys()
    assert git(world.remote, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert clone.git("status", "--porcelain") == ""


def test_a_status_check_syncs_nothing(ana):
    ana.add("a")
    assert ana.json("sync", "--status")["sync"]["unpushed"] == 1
    assert ana.json("sync", "--dry-run")["sync"]["unpushed"] == 1


def test_the_leftover_merge_driver_loses_nothing(solo):
    def commit(*rows):
        lines = (
            json.dumps({"id": f"bd-{name}", "title": title, "updated_at": f"2026-01-0{day}"})
            for name, title, day in rows
        )
        solo.commit("Issues", {"issues.jsonl": "\n".join(lines) + "\n"})

    solo.git("config", "merge.beads.driver", "bd merge %A %O %A %B")
    solo.commit("Attributes", {".gitattributes": "issues.jsonl merge=beads\n"})
    commit(("a", "Base", 1), ("gone", "Removed", 1))
    solo.git("switch", "-q", "-c", "side")
    commit(("a", "Theirs", 3), ("b", "Added there", 2))
    solo.git("switch", "-q", "main")
    commit(("a", "Ours", 2), ("gone", "Removed", 1), ("c", "Added here", 2))
    solo.git("merge", "-q", "--no-edit", "side")

    solo.bd("import", "issues.jsonl")
    titles = {issue["title"] for issue in solo.api.list()}
    assert titles == {"Theirs", "Added there", "Added here"}
    assert [conflict["other"] for conflict in solo.api.conflicts()] == ["Ours"]
