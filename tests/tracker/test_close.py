"""Sync closes an issue when its work reaches the default branch."""

import subprocess
import time

import pytest

from bd.git.code_history import CodeHistory
from bd.store.code.merged_work import MergedWork

from support.hooks import ONE, TWO, add_issues
from support.world import ids, sync


@pytest.fixture
def repo(solo):
    add_issues(solo)
    solo.git("switch", "-q", "-c", "work")
    return solo


def closed(clone, **options):
    return [issue["id"] for issue in clone.api.sync(**options)["closed"]]


def forget(clone):
    (clone.path / ".git/bd/links-2.sqlite").unlink()


def merge(clone, how):
    clone.git("switch", "-q", "main")
    clone.commit("Meanwhile", {"other": "1"})
    if how == "merge":
        clone.git("merge", "-q", "--no-edit", "work")
    elif how == "rebase":
        clone.git("cherry-pick", "main..work")
    else:
        listed = clone.git("log", "--reverse", "--format=* %B", "main..work")
        messages = {"squash": ["--no-edit"], "forge": ["-m", f"Work (#1)\n\n{listed}"]}
        clone.git("merge", "-q", "--squash", "work")
        clone.git("commit", "-q", *messages.get(how, ["-m", "Work"]))


def land(clone):
    clone.api.claim(ONE)
    for name in "ab":
        clone.commit(f"Add {name} ({ONE})", {name: "1\n"})
    clone.api.checkpoint(ONE)
    clone.api.land(ONE)


@pytest.mark.parametrize("how", ["merge", "rebase", "squash", "forge"])
def test_a_reverted_fix_leaves_its_issue_open_and_a_real_one_closes(repo, how):
    repo.bd("hooks", "install", "commit-msg")
    repo.commit(f"Try\n\nCloses: {ONE}", {"a": "1"})
    repo.git("revert", "--no-edit", "HEAD")
    repo.commit(f"Fix\n\nCloses: {TWO}", {"b": "1"})
    repo.bd("hooks", "uninstall")
    assert closed(repo) == []
    merge(repo, how)
    assert closed(repo) == [TWO]
    assert repo.api.get(ONE)["status"] == "open"


def test_a_reverted_revert_closes(repo):
    repo.git("switch", "-q", "main")
    repo.commit(f"Try\n\nFixes: {ONE}", {"a": "1"})
    repo.git("revert", "--no-edit", "HEAD")
    assert closed(repo) == []
    repo.git("revert", "--no-edit", "HEAD")
    assert closed(repo) == [ONE]


def test_a_reverted_merge_closes_nothing(repo):
    land(repo)
    repo.commit(f"Fix\n\nCloses: {TWO}", {"c": "1"})
    merge(repo, "merge")
    repo.git("revert", "--no-edit", "-m", "1", "HEAD")
    assert closed(repo) == []


def test_whoever_syncs_closes_it_once(ana, bob):
    add_issues(ana)
    ana.api.claim(ONE)
    sha = ana.commit(f"Fix\n\nCloses: {ONE}")
    assert closed(ana) == []  # it is not pushed
    ana.git("push", "-q")
    bob.git("fetch", "-q")
    assert closed(bob, push=False) == []
    assert f"Closed {ONE}: Fix login (merged as {sha[:10]})" in bob.bd("sync").out
    assert bob.api.sync_state()["unpushed"] == 0
    assert closed(ana) == []
    issue = ana.api.get(ONE)
    assert (issue["status"], issue["commits"]) == ("closed", [sha])
    assert [(event["type"], event["actor"]) for event in issue["events"]] == [
        ("claim", "ana"),
        ("merged", "ana"),
    ]
    for row in (ana.api.history(ONE)[-1], ana.api.log(by="ana")[0], ana.api.changes(last=1)[0]):
        assert (row["actor"], row["code_commit"], row["synced_by"]) == ("ana", sha, "bob")
    assert ana.api.log(by="bob") == []
    assert f"ana (commit {sha[:10]})  close" in ana.bd("history", ONE).out

    ana.api.reopen(ONE)
    sync(ana, bob)
    forget(bob)
    assert closed(bob) == []
    ana.commit(f"Fix properly\n\nCloses: {ONE}")
    ana.git("push", "-q")
    assert closed(ana) == [ONE]


def test_a_close_that_loses_the_race_is_decided_again(ana, bob, monkeypatch):
    add_issues(ana)
    sync(ana, bob)
    ana.commit(f"Fix\n\nCloses: {ONE}")
    ana.git("push", "-q")
    bob.git("fetch", "-q")
    find = MergedWork.find

    def overtaken(arrivals):
        monkeypatch.setattr(MergedWork, "find", find)
        assert closed(ana) == [ONE]
        ana.api.reopen(ONE)
        ana.api.sync()
        return find(arrivals)

    monkeypatch.setattr(MergedWork, "find", overtaken)
    assert closed(bob) == []
    assert bob.tip() == ana.tip()


def test_an_issue_that_was_closed_by_hand_and_reopened_stays_open(repo):
    repo.git("switch", "-q", "main")
    repo.commit(f"Fix\n\nCloses: {ONE}, {TWO}")
    later = repo.tracker(clock=lambda: time.time() + 60)
    later.close(ONE)
    later.reopen(ONE)
    later.comment(TWO, "A change that is no reopening")
    assert closed(repo) == [TWO]


def test_a_commit_from_before_the_ledger_closes_nothing(world, monkeypatch):
    repo = world.repository("old")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-02-01T00:00:00Z")
    repo.commit("Fix\n\nCloses: bd-12")
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    repo.tracker(clock=lambda: 1_780_000_000).init("bd")
    repo.load([{"id": "bd-12"}])
    assert closed(repo) == []


def test_the_issue_may_arrive_after_its_commit(ana, bob):
    add_issues(ana)
    ana.commit(f"Fix\n\nCloses: {ONE}")
    ana.git("push", "-q")
    bob.git("fetch", "-q")
    assert closed(bob) == []
    ana.git("push", "-q", "origin", "ledger")
    assert closed(bob) == [ONE]


def test_a_commit_cannot_close_what_a_command_could_not(repo):
    repo.git("switch", "-q", "main")
    repo.add("gated", gated=True)
    repo.add("blocker")
    repo.bd("dep", "add", TWO, ONE)
    repo.bd("dep", "add", ONE, "bd-blocker")
    repo.commit(f"Fix\n\nCloses: {ONE}, {TWO}, bd-gated")
    assert closed(repo) == []
    assert "bd-gated: it is gated and has not been in review" in repo.heard.text
    assert f"{ONE}: it waits for bd-blocker" in repo.heard.text
    repo.api.close("bd-blocker")
    assert closed(repo) == [ONE, TWO]
    assert "events" not in repo.api.get("bd-gated")


@pytest.mark.parametrize("how", ["merge", "rebase", "retitled squash"])
def test_landed_work_is_known_by_its_change(repo, how):
    repo.bd("dep", "add", TWO, ONE)
    land(repo)
    assert closed(repo) == [] and ids(repo.api.ready()) == []
    merge(repo, how)
    report = repo.api.sync()
    assert (report["closed"][0]["id"], report["unblocked"][0]["id"]) == (ONE, TWO)
    assert repo.json("verify")["issues_checked"] == 1


def test_half_of_the_landed_work_is_not_enough(repo):
    land(repo)
    repo.git("switch", "-q", "main")
    repo.commit("Meanwhile", {"other": "1"})
    repo.git("cherry-pick", "work~")
    assert closed(repo) == []
    repo.git("cherry-pick", "work")
    assert closed(repo) == [ONE]


def test_another_default_branch(repo):
    repo.commit(f"Fix\n\nCloses: {ONE}")
    assert closed(repo) == []
    repo.git("config", "bd.defaultBranch", "work")
    assert f"Closed {ONE}" in repo.bd("sync").out


def test_sync_reads_only_what_is_new_on_the_default_branch(repo, monkeypatch):
    land(repo)
    repo.git("switch", "-q", "main")
    repo.commit(f"Try\n\nCloses: {TWO}", {"c": "1"})
    repo.git("revert", "--no-edit", "HEAD")
    assert closed(repo) == []

    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or start(*a, **k))
    assert closed(repo) == []
    assert started == []

    diffed, patch_ids = [], CodeHistory.patch_ids
    monkeypatch.setattr(CodeHistory, "patch_ids", lambda c, s: diffed.extend(s) or patch_ids(c, s))
    new = repo.commit("New", {"d": "1"})
    assert closed(repo) == []
    assert diffed == [new]


def test_reopening_a_child_names_its_closed_parent(solo):
    solo.add("epic")
    solo.add("child", parent="bd-epic")
    solo.api.close("child", "epic")
    assert "bd reopen bd-epic" in solo.bd("reopen", "child").err


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("SHOP-123", "SHOP-1234"),
        ("123", "SHOP-1234"),
        ("bd-abc.1", "bd-abc.10"),
        ("abc", "bd-abc.1"),
    ],
)
def test_a_number_or_a_dotted_suffix_is_never_completed(solo, typed, stored):
    solo.load([{"id": stored}])
    assert solo.bd("close", typed, code=None).code != 0
    assert solo.api.get(stored)["status"] == "open"
