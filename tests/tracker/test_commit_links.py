"""An issue's commits, `orphans` and `verify`."""

import pytest

from bd.git.code_history import CodeHistory

from support.hooks import ONE, TWO, UNKNOWN, add_issues
from support.world import ids, sync


@pytest.fixture
def repo(solo):
    add_issues(solo)
    return solo


def links(clone, name=ONE):
    return [(entry["subject"], entry["link"]) for entry in clone.json("commits", name)]


def faults(clone, *arguments):
    result = clone.bd("verify", *arguments, "--json", code=None)
    assert result.code == (0 if result.json["ok"] else 1)
    return [(fault["code"], fault.get("commit")) for fault in result.json["faults"]]


def test_every_form_links_and_the_ledgers_own_commits_do_not(repo):
    recorded = repo.commit("Recorded")
    repo.commit(f"Mention\n\nSee {ONE.upper()}.")
    repo.commit(f"[{ONE}] \x1b[31mSubject")
    repo.commit(f"Refs\n\nRefs: {TWO}, {ONE}")
    repo.commit(f"Longer ids\n\nRefs: {ONE}.1, {ONE}x")
    repo.commit(f"Closes\n\nFixes: {ONE}")
    repo.git("branch", "backup", "ledger")
    repo.bd("close", ONE, "--commit", recorded[:8])
    assert repo.api.get(ONE)["commits"] == [recorded]
    assert sorted(link for _, link in links(repo)) == [
        *("closes", "mention", "recorded", "refs", "subject")
    ]
    assert repo.api.get(ONE)["linked_commits"] == repo.api.commits(ONE)
    shown = repo.bd("show", ONE).out
    assert "5 commits" in shown and recorded[:10] in shown and "\x1b" not in shown
    assert "no commit" in repo.bd("close", TWO, "--commit", "nope", code=1).err


def test_links_follow_history_and_read_only_what_is_new(repo, monkeypatch):
    read, commits = [], CodeHistory.commits

    def counting(*arguments):
        found = commits(*arguments)
        read.extend(commit.subject for commit in found)
        return found

    repo.commit(f"One\n\nRefs: {ONE}")
    assert links(repo) == [("One", "refs")]
    monkeypatch.setattr(CodeHistory, "commits", counting)
    repo.git("switch", "-q", "-c", "side")
    repo.commit(f"Two\n\nRefs: {ONE}")
    assert links(repo) == links(repo) == [("Two", "refs"), ("One", "refs")]
    repo.git("commit", "-q", "--amend", "--allow-empty", "-m", f"Three\n\nCloses: {ONE}")
    assert links(repo) == [("Three", "closes"), ("One", "refs")]
    assert read == ["Two", "Three"]

    repo.git("switch", "-q", "main")
    repo.git("branch", "-q", "-D", "side")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert links(repo) == [("One", "refs")]
    repo.git("switch", "-q", "--detach")
    repo.commit(f"Four ({ONE})")
    assert len(links(repo)) == 2
    repo.git("switch", "-q", "-c", "packed/deep")
    repo.git("switch", "-q", "main")
    repo.git("pack-refs", "--all")
    assert len(links(repo)) == 2
    repo.git("branch", "-q", "-D", "packed/deep")
    assert links(repo) == [("One", "refs")]
    (repo.path / ".git/bd/links-2.sqlite").write_bytes(b"damaged" * 100)
    assert links(repo) == [("One", "refs")]


def test_a_broken_branch_does_not_hide_the_issue(repo):
    (repo.path / ".git/refs/heads/broken").write_text("1" * 40 + "\n")
    shown = repo.bd("show", ONE)
    assert "Fix login" in shown.out and "Commits are left out" in shown.err


def test_orphans_are_cited_but_open(repo):
    repo.add("done", "aside")
    repo.commit(f"First ({ONE})\n\nCloses: bd-done")
    latest = repo.commit(f"Finish {ONE} at last\n\nbd-aside is for later.")
    repo.api.close("bd-done")
    assert repo.json("orphans") == [
        {
            "issue_id": ONE,
            "title": "Fix login",
            "status": "open",
            "latest_commit": latest,
            "latest_commit_message": f"Finish {ONE} at last",
        }
    ]
    assert latest[:10] in repo.bd("orphans").out
    repo.add("project", issue_type="epic")
    repo.api.update(ONE, TWO, parent="bd-project")
    assert ids(repo.json("orphans", "--no-project")) == ["aside"]


def test_verify_names_each_faulty_commit(repo, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    before = repo.commit("From before the ledger")
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    repo.git("switch", "-q", "-c", "work")
    wrong, bare = repo.commit(f"Wrong ({UNKNOWN})"), repo.commit("Bare")
    unclaimed = repo.commit(f"Good ({ONE})")
    repo.commit("fixup! Good")
    assert faults(repo) == [("unknown_issue", wrong)]
    assert faults(repo, f"{wrong}..HEAD") == []
    assert repo.bd("verify", code=1).out.splitlines()[::2] == [
        f'Error: {wrong[:10]} "Wrong ({UNKNOWN})": No issue has the id {UNKNOWN}',
        "Checked 4 commits and 0 closed issues with commits: 1 fault.",
    ]
    repo.api.configure("links.require", True)
    repo.api.configure("links.require_claim", True)
    expected = [("unknown_issue", wrong), ("unlinked", bare), ("not_held", unclaimed)]
    assert faults(repo, f"{before}~..") == expected
    repo.tracker(actor="agent").claim(ONE)
    assert faults(repo) == expected[:2]


def test_verify_refuses_what_is_no_range(repo):
    for text in ("nope..HEAD", f"{'0' * 40}..HEAD", "", "HEAD\n--all"):
        result = repo.bd("verify", text, code=1)
        assert result.out == ""
        assert "has no commits" in result.err or "is not a range" in result.err


def test_verify_wants_recorded_commits_on_the_default_branch(ana, bob, world):
    add_issues(ana)
    ana.git("switch", "-q", "-c", "work")
    first, second = ana.commit("First", {"a": "1"}), ana.commit(f"Second ({TWO})", {"b": "1"})
    ana.api.close(ONE, commit=first)
    ana.api.close(TWO, commit=second)
    sync(ana, bob)
    assert sorted(faults(ana)) == sorted([("not_merged", first), ("not_merged", second)])
    assert sorted(faults(bob)) == sorted([("missing_commit", first), ("missing_commit", second)])
    assert faults(ana, "--links-only") == []

    ana.git("switch", "-q", "main")
    ana.commit("Meanwhile", {"c": "1"})
    ana.git("cherry-pick", first)
    ana.commit(f"Second, reworked ({TWO})", {"b": "2"})
    assert len(faults(ana)) == 2  # the default branch is the remote's
    ana.git("push", "-q")
    bob.git("pull", "-q")
    assert faults(ana) == []
    assert faults(bob) == [("missing_commit", first)]  # nothing on main names its issue

    shallow = world.clone("ci", "--depth=1", url=world.remote.as_uri())
    assert faults(shallow) == [("shallow_clone", None)]
    assert faults(shallow, "HEAD", "--links-only") == [("shallow_clone", None)]


def test_an_issue_in_review_is_an_orphan_once_its_commit_is_on_the_default_branch(solo):
    solo.add("a1", "b2")
    solo.api.update("bd-a1", "bd-b2", status="in_review")
    merged = solo.commit("One\n\nRefs: bd-a1")
    solo.git("checkout", "-qb", "work")
    solo.commit("Two\n\nRefs: bd-a1, bd-b2")
    found = solo.api.orphans()
    assert [(it["issue_id"], it["latest_commit"]) for it in found] == [("bd-a1", merged)]
