"""A closed issue whose work is reverted afterwards."""

import pytest

from support.hooks import ONE, TWO, add_issues
from support.world import ids, sync


@pytest.fixture
def repo(solo):
    add_issues(solo)
    return solo


def reopened(clone):
    return [issue["id"] for issue in clone.api.sync()["reopened"]]


def faults(clone):
    return [(it["code"], it["issue_id"]) for it in clone.api.verify()["faults"]]


def revert(clone, *words):
    clone.git("revert", "--no-edit", *words or ["HEAD"])


def test_sync_reopens_what_it_closed_once_whoever_syncs(ana, bob):
    add_issues(ana)
    ana.api.add_dependency(TWO, ONE)
    sha = ana.commit(f"Fix\n\nCloses: {ONE}", {"a": "1"})
    ana.git("push", "-q")
    ana.api.sync()
    revert(ana)
    assert reopened(ana) == []  # the remote's default branch still has the work
    ana.git("push", "-q")
    assert faults(ana) == [("reverted", ONE)]
    assert f"Reopened {ONE}" in ana.bd("sync").err
    bob.git("fetch", "-q")
    assert reopened(bob) == []
    [comment] = bob.api.comments(ONE)
    assert f"{sha[:10]} was reverted on origin/main" in comment["text"]
    assert bob.api.get(TWO)["is_blocked"]

    bob.api.close(ONE, reason="Not needed after all")
    sync(bob, ana)
    assert (ana.api.get(ONE)["status"], faults(ana)) == ("closed", [])
    assert ana.api.needs_you()["reverted"] == []


def test_a_close_by_hand_is_named_until_someone_decides(repo):
    repo.api.close(ONE, commit=repo.commit("Fix", {"a": "1"}))
    repo.api.close(TWO)
    repo.commit(f"Mend ({TWO})", {"b": "1"})
    start = repo.api.changes().cursor
    revert(repo, "HEAD", "HEAD~")
    assert reopened(repo) == []
    repo.bd("comment", ONE, "Seen")
    assert {row["needs_you"] for row in repo.api.changes(start, needs_you=True)} == {"reverted"}
    assert sorted(faults(repo)) == sorted([("reverted", ONE), ("reverted", TWO)])
    assert repo.bd("list", "--needs-you").out.count("was reverted on main") == 2
    assert "2 closed issues whose work was reverted" in repo.bd("status").out

    repo.api.close(ONE)
    repo.bd("reopen", TWO)
    repo.api.close(TWO)
    tip = repo.tip()
    assert (reopened(repo), faults(repo), repo.tip()) == ([], [], tip)
    assert repo.api.needs_you()["totals"]["reverted"] == 0


def test_work_that_comes_back_settles_it(repo):
    repo.api.close(ONE, commit=repo.commit("Fix", {"a": "1"}))
    revert(repo)
    repo.api.sync()
    assert ids(repo.api.needs_you()["reverted"]) == ids([repo.api.get(ONE)])
    revert(repo)
    repo.api.sync()
    assert repo.api.needs_you()["reverted"] == []


def test_a_reverted_merge_reopens_but_a_redone_fix_or_a_side_commit_does_not(repo):
    repo.git("switch", "-q", "-c", "work")
    repo.commit(f"Fix\n\nCloses: {ONE}", {"a": "1"})
    repo.git("switch", "-q", "main")
    side = repo.commit(f"Tidy\n\nRefs: {TWO}", {"b": "1"})
    fix = repo.commit(f"Mend\n\nCloses: {TWO}", {"c": "1"})
    repo.git("merge", "-q", "--no-edit", "work")
    repo.api.sync()
    revert(repo, "-m", "1", "HEAD")
    revert(repo, side)
    assert reopened(repo) == [ONE]
    revert(repo, fix)
    repo.commit(f"Mend it properly\n\nCloses: {TWO}", {"c": "2"})
    assert (reopened(repo), faults(repo)) == ([], [])


def test_whoever_redoes_the_work_is_told_of_the_revert(repo):
    repo.api.close(ONE, commit=repo.commit("Fix", {"a": "1"}))
    revert(repo)
    repo.api.sync()
    repo.api.reopen(ONE)
    assert f"git show {repo.git('rev-parse', 'HEAD')[:10]}" in repo.api.prompt(ONE)
