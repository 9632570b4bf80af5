"""The hooks under real `git commit`."""

import shutil
import socket

import pytest

from bd.store.local.lock import WriteLock
from bd.store.local.state import StateFolder

from support.hooks import (
    ONE,
    TWO,
    UNKNOWN,
    accepted,
    add_issues,
    executable,
    refused,
    stage,
    typing,
)
from support.world import git


@pytest.fixture
def repo(solo):
    add_issues(solo)
    return solo


def install(clone, *names):
    clone.bd("hooks", "install", *names)


def gate(clone, *scope):
    clone.api.update(ONE, gated=True)
    clone.api.claim(ONE)
    clone.api.submit_plan(ONE, "Do it", scope=scope)
    clone.tracker(actor="mira").approve(ONE)


def test_a_wrong_link_is_refused_and_a_doubtful_one_noted(repo):
    install(repo)
    repo.api.close(TWO)
    assert refused(repo, "-m", f"Fix ({UNKNOWN})") == (
        f"Error: No issue has the id {UNKNOWN}\n"
        "Hint: Check it with `bd search WORDS`, or run `bd sync` if it is new.\n"
        "bd's commit-msg hook refused the commit.\n"
    )
    assert accepted(repo, "-m", f"Fix ({ONE})") == ""
    assert f"Note: {TWO} is already closed" in accepted(repo, "-m", f"Fix ({TWO})")


@pytest.mark.parametrize("words", ["Work\n\nCloses", "Fixes", "Work\n\nResolves:"])
def test_a_close_that_closes_nothing_is_noted(repo, words):
    install(repo, "commit-msg")
    said = accepted(repo, "-m", f"{words} {ONE}")
    assert "closes nothing" in said and f"`Closes: {ONE}`" in said
    assert accepted(repo, "-m", f"{words} {ONE}", "-m", f"Closes: {ONE}") == ""


def test_a_worker_that_was_taken_over_no_longer_holds_the_issue(repo):
    repo.tracker(worker="dead", clock=lambda: 1e9).claim(ONE)
    repo.tracker(worker="new").claim(ONE)
    install(repo, "commit-msg")
    message = ("-m", "Work", "-m", f"Closes: {ONE}")
    assert "is not yours" in accepted(repo, *message, env={"BD_WORKER": "dead"})
    repo.api.configure("links.require_claim", True)
    assert "(worker new) holds it" in refused(repo, *message, env={"BD_WORKER": "dead"})
    assert accepted(repo, *message, env={"BD_WORKER": "new"}) == accepted(repo, *message) == ""


def test_required_links_spare_what_git_writes(repo):
    repo.git("switch", "-q", "-c", "side")
    repo.commit("Side", {"side": "1"})
    repo.git("switch", "-q", "main")
    work = repo.commit("Work", {"work": "1"})
    repo.api.configure("links.require", True)
    install(repo, "commit-msg")
    editor = {"GIT_EDITOR": "true"}

    repo.git("merge", "-q", "--no-edit", "side")
    accepted(repo, "--amend", "--no-edit")
    for target in (work, "HEAD"):
        repo.git("revert", "--no-commit", target)
        accepted(repo, env=editor)
    for option in ("--fixup=", "--squash=", "--fixup=amend:"):
        accepted(repo, option + work, env=editor)
    assert repo.git("rev-list", "--count", f"{work}..") == "7"
    for typed in ("Merge sort is faster", "Revert to the old parser"):
        assert "links no issue" in refused(repo, "-m", typed)


@pytest.mark.parametrize("mark", [";", "auto"])
def test_ids_in_comments_and_in_the_diff_do_not_count(repo, mark):
    repo.api.configure("links.require", True)
    repo.git("config", "core.commentChar", mark)
    repo.git("switch", "-q", "-c", ONE)  # git names the branch in a comment
    install(repo, "commit-msg")
    stage(repo, {"notes": f"Refs: {ONE}\n"})
    comment = f"\n\n{mark.replace('auto', '#')} Refs: {ONE}"
    assert "links no issue" in refused(repo, "-v", env=typing(repo, "Fix" + comment))
    accepted(repo, "-v", env=typing(repo, f"Fix ({ONE})"))
    stage(repo, {"notes": f"Refs: {ONE}\nRefs: {UNKNOWN}\n"})
    accepted(repo, "-m", f"Context ({ONE})")
    stage(repo, {"notes": f"Refs: {ONE}\nRefs: {UNKNOWN}\nmore\n"})
    accepted(repo, "-v", env=typing(repo, f"Fix ({ONE})"))


def test_without_an_editor_git_keeps_a_hash_line_and_so_it_counts(repo):
    repo.api.configure("links.require", True)
    install(repo, "commit-msg")
    accepted(repo, "-m", f"#12 is {ONE}")
    assert len(repo.api.commits(ONE)) == 1


def test_what_git_fetched_of_the_ledger_counts(ana, bob):
    bob.api.sync()
    install(bob, "commit-msg")
    add_issues(ana)
    ana.api.sync()
    refused(bob, "-m", f"Fix ({ONE})")
    bob.git("fetch", "-q")
    tip = bob.tip()
    assert accepted(bob, "-m", f"Fix ({ONE})") == ""
    assert bob.tip() == tip

    bob.api.sync()
    ana.api.delete(ONE)
    ana.api.sync()
    bob.git("fetch", "-q")
    assert "is deleted" in refused(bob, "-m", f"Fix ({ONE})")


def test_a_held_lock_and_a_silent_remote_hold_nothing_up(ana):
    add_issues(ana)
    for number in range(30):
        ana.commit(f"Step {number} ({ONE})")
    install(ana, "commit-msg", "pre-commit", "prepare-commit-msg")
    index = ana.path / ".git/bd/index-2.sqlite"
    ana.api.disconnect()
    stale = index.read_bytes()
    ana.api.create("Newer than the index", issue_id=UNKNOWN)
    ana.api.disconnect()
    index.write_bytes(stale)

    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        WriteLock(StateFolder(str(ana.path / ".git/bd"), None), 1),
    ):
        ana.git("remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/x")
        accepted(ana, "-m", f"Fix ({UNKNOWN})")
        assert "No issue has" in refused(ana, "-m", "Fix (bd-222222)")
        ana.git("rebase", "-q", "--force-rebase", "HEAD~30")
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_commits_work_when_bd_is_gone_or_broken(repo, tmp_path):
    install(repo)
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("git", "sh", "cat", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    bare_path, wrong = {"PATH": str(tools)}, ("-m", f"Fix ({UNKNOWN})")
    refused(repo, *wrong, env=bare_path)  # as from an editor, whose PATH lacks bd

    (repo.path / ".git/hooks/bd-path").write_text(f"{tmp_path}/removed/bd\n")
    assert "bd is not installed" in accepted(repo, *wrong, env=bare_path)
    executable(tools / "bd", "#!/bin/sh\necho ModuleNotFoundError >&2\nexit 1\n")
    assert "bd failed" in accepted(repo, *wrong, env=bare_path)


def test_a_ledger_of_a_later_format_lets_commits_through(repo):
    editing = repo.world.clone("editing", "-b", "ledger", url=repo.path)
    editing.commit("Upgrade", {".ledger/config.yaml": "format: 4\nprefix: bd\n"})
    editing.git("push", "-q")
    install(repo)
    assert "has format 4" in accepted(repo, "-m", f"Fix ({UNKNOWN})")


def test_a_hook_does_not_fetch_what_a_partial_clone_lacks(ana, world):
    git(world.remote, "config", "uploadpack.allowFilter", "true")
    partial = world.clone("partial", "--filter=blob:none", url=world.remote.as_uri())
    install(partial, "commit-msg")
    assert "Run `bd sync`" in accepted(partial, "-m", f"Fix ({UNKNOWN})")
    partial.api.sync()
    refused(partial, "-m", f"Fix ({UNKNOWN})")


def test_init_changes_no_tracked_file_and_no_staged_work(world):
    repo = world.repository("project")
    repo.commit("Instructions", {"AGENTS.md": "Be brief.\n"})
    stage(repo, {"half.py": "1\n"})
    (repo.path / "half.py").write_text("2\n")
    before = repo.git("status", "--porcelain")
    repo.bd("init")
    assert not (repo.path / ".git/hooks/commit-msg").exists()
    install(repo)
    assert repo.git("status", "--porcelain") == before
    accepted(repo, "-m", "Half")
    assert repo.git("show", "--format=", "--name-status") == "A\thalf.py"
    assert repo.git("show", "HEAD:half.py") == "1"


def test_ledger_files_stay_off_code_branches(repo):
    install(repo, "pre-commit")
    repo.git("add", "-f", ".ledger/config.yaml")
    assert ".ledger/config.yaml belongs on the ledger branch" in refused(repo, "-m", "All")
    accepted(repo, "-m", "All", "--no-verify")
    repo.git("rm", "-rq", "--cached", ".ledger")
    stage(repo, {"docs/.ledger/example": "", ".ledger-example/config.yaml": ""})
    accepted(repo, "-m", "Take it out again")


def test_the_scope_covers_every_way_to_commit(repo):
    repo.commit("Files", {"src/a.py": "1", "docs/é b.md": "1"})
    gate(repo, "src/**")
    install(repo, "pre-commit")
    (repo.path / "docs/é b.md").write_text("2")
    (repo.path / "src/a.py").write_text("2")
    assert "changes docs/é b.md, outside the scope" in refused(repo, "-a", "-m", "All")
    refused(repo, "-m", "One", "docs")
    accepted(repo, "-m", "One", "src")

    accepted(repo, "-a", "-m", "Stray", "--no-verify")
    stage(repo, {"docs/é b.md": "1"})
    accepted(repo, "--amend", "-m", "Put back as it was")
    repo.git("mv", "docs/é b.md", "src/b.md")
    refused(repo, "-m", "Moved into the scope")


def test_a_gate_binds_only_the_worktree_that_holds_the_claim(repo):
    install(repo, "pre-commit")
    linked = repo.worktree("agent")
    repo.api.update(ONE, gated=True)
    linked.tracker(actor="agent").claim(ONE)
    for clone in (repo, linked):
        stage(clone, {"a.py": "1"})
    assert f"{ONE} is gated and has no plan" in refused(linked, "-m", "Early")
    accepted(repo, "-m", "Unrelated")


def test_with_two_claims_the_message_chooses_the_gate(repo):
    gate(repo, "src")
    repo.api.claim(TWO)
    install(repo)
    stage(repo, {"docs/a.md": "1"})
    assert "outside the scope" in refused(repo, "-m", f"Write ({ONE})")
    accepted(repo, "-m", f"Write ({TWO})")


def test_the_trailer_is_added_for_the_one_issue_held(repo):
    def message():
        return repo.git("log", "-1", "--format=%B")

    install(repo, "prepare-commit-msg", "commit-msg")
    repo.api.claim(ONE)
    accepted(repo, "-s", "-m", "Fix")
    assert message() == f"Fix\n\nSigned-off-by: solo <tester@example.com>\nRefs: {ONE}"
    accepted(repo, "-v", env=typing(repo, "Typed"))
    assert message() == f"Typed\n\nRefs: {ONE}"
    assert "The message is empty" in refused(repo, env={"GIT_EDITOR": "true"})
    accepted(repo, "-m", f"Other work ({TWO})")
    assert message() == f"Other work ({TWO})"
    repo.api.claim(TWO)
    assert repo.api.with_trailer("Which one?\n") == "Which one?\n"


def test_what_beads_left_behind_passes_in_silence(repo, world, monkeypatch):
    for words in (["post-merge", "0"], ["post-checkout", "a", "b", "1"], ["other", "--flag"]):
        assert repo.bd("hooks", "run", *words) == (0, "", "")
    assert world.repository("plain").bd("hooks", "run", "pre-commit") == (0, "", "")
    repo.api.update(ONE, gated=True, claim=True)
    (repo.path / "message").write_text("Fix\n")
    stage(repo, {"a.py": "1"})
    repo.bd("hooks", "run", "pre-commit", code=1)
    monkeypatch.setenv("BD_GIT_HOOK", "1")
    for words in (["pre-commit"], ["prepare-commit-msg", "message"]):
        assert repo.bd("hooks", "run", *words) == (0, "", "")
    assert (repo.path / "message").read_text() == "Fix\n"
