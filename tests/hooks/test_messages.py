"""The rules of commit-msg, asked of the library. test_commits.py runs them under git."""

import pytest

from support.hooks import ONE, TWO, UNKNOWN, add_issues


@pytest.fixture
def repo(solo):
    add_issues(solo)
    return solo


def codes(clone, message, **options):
    tracker = clone.tracker(**options) if options else clone.api
    return [fault["code"] for fault in tracker.check_message(message)]


def test_a_wrong_link_is_one_that_is_explicit_and_has_our_shape(repo):
    wrong = [
        *(f"Fix\n\n{key}: {UNKNOWN}" for key in ("Refs", "Closes", "fixes", "  REFS")),
        *(f"Fix ({UNKNOWN})", f"[{UNKNOWN}] Fix", f"{UNKNOWN}: Fix", f"fix({UNKNOWN}): it"),
        f"Fix\n\nRefs: #12, {ONE} and {UNKNOWN.upper()}.",
        f"\ufeffFix\r\n\r\nRefs: {UNKNOWN}\r\n",
        *("Fix\n\nRefs: bd-nope", "Fix\n\nRefs: bd-12", f"Fix\n\nRefs: {ONE[:-1]}"),
        f"squash! Fix\n\nCloses: {UNKNOWN}",
    ]
    harmless = [
        *("Fix", f"Fix ({ONE})", f"Fix\n\nCloses: {ONE.upper()}, {TWO}"),
        *("Fix (#12)", "[JIRA-7] Fix", "Fix\n\nFixes: #12, JIRA-7, other-k7m2xq"),
        *(f"Fix\n\nLike {UNKNOWN}, but simpler", f"Fix\n\nIn the body ({UNKNOWN})"),
        *("bd-ledger: fix packaging", "feat(bd-v2): begin", "Fix\n\nFixes: bd-server hangs"),
        'Fix\n\nFixes: 54a4f0239f2e ("An older commit")',
        f'Revert "Fix ({UNKNOWN})"\n\nThis reverts commit {"a" * 40}.',
    ]
    assert [text for text in wrong if codes(repo, text) != ["unknown_issue"]] == []
    assert [text for text in harmless if codes(repo, text)] == []


def test_imported_ids_teach_their_shape(repo):
    assert codes(repo, "Fix (bd-a3f9)") == []
    repo.load([{"id": "bd-a3f8"}])
    assert codes(repo, "Fix (bd-a3f9)") == ["unknown_issue"]
    assert codes(repo, "Fix (bd-a3f8)") == []


def test_a_shortened_id_is_answered_with_the_whole_one(repo):
    for short, level in (("bd-k7m", "error"), ("k7m2xq", "warning")):
        [fault] = repo.api.check_message(f"Fix\n\nCloses: {short}")
        assert (fault["level"], fault["hint"]) == (level, f"Write the whole id, {ONE}")


def test_deleted_is_wrong_and_closed_or_held_is_doubtful(repo):
    repo.tracker(actor="mira", worker="w").claim(ONE)
    repo.api.close(TWO)
    faults = repo.api.check_message(f"Fix\n\nRefs: {ONE}, {TWO}")
    assert [(fault["level"], fault["code"]) for fault in faults] == [
        ("warning", "held_by_other"),
        ("warning", "closed_issue"),
    ]
    repo.api.delete(TWO)
    assert codes(repo, f"Fix ({TWO})") == ["deleted_issue"]
    assert codes(repo, f"Fix what {TWO} was about") == []


def test_any_known_id_meets_a_required_link(repo):
    repo.api.configure("links.require", True)
    repo.api.delete(TWO)
    assert codes(repo, f"Fix\n\nAs {ONE} asks.") == []
    for text in ("Fix", "Fix (#12)", f"Fix {UNKNOWN}", f"Fix {TWO}", f"Fix x{ONE}"):
        assert codes(repo, text) == ["unlinked"]


def test_a_required_claim_is_of_one_linked_issue(repo):
    repo.api.configure("links.require_claim", True)
    message = f"Fix\n\nRefs: {TWO}, {ONE}"
    assert codes(repo, "Fix") == []
    assert codes(repo, message) == ["not_held"]
    repo.tracker(actor="agent").claim(ONE)
    assert codes(repo, message) == []
    assert codes(repo.worktree("other"), message) == ["not_held"]


def test_a_reviewer_needs_no_claim(repo):
    repo.api.configure("links.require_claim", True)
    repo.tracker(actor="agent").claim(ONE)
    repo.tracker(actor="agent").update(ONE, TWO, status="in_review")
    for name in (ONE, TWO):
        assert codes(repo, f"Fix\n\nRefs: {name}") == []
        repo.commit(f"Fix\n\nRefs: {name}")
    assert repo.api.verify("HEAD")["faults"] == []


def test_a_package_is_no_missing_issue_now_or_once_it_is_gone(repo):
    subjects = ["fix(bd-base64): it", "[bd-Win32s] Tidy"]
    assert [codes(repo, text) for text in subjects] == [["unknown_issue"]] * 2
    repo.commit(subjects[0], {"packages/bd-base64/a": "1", "win32s/b": "1"})
    assert [codes(repo, text) for text in subjects] == [[], []]
    assert codes(repo, "Fix\n\nRefs: bd-base64") == ["unknown_issue"]
    repo.git("rm", "-rq", "packages")
    assert codes(repo, subjects[0]) == []
    repo.commit("Remove it")
    assert repo.api.verify("HEAD")["faults"] == []


def test_only_a_branch_of_the_claimed_work_gets_the_link(repo):
    def is_linked(*switch):
        repo.git("switch", "-q", *switch)
        return ONE in repo.api.with_trailer("Change\n")

    repo.git("switch", "-q", "-c", "older")
    repo.git(
        "commit", "--allow-empty", "-qm", "Other", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00Z"}
    )
    repo.git("switch", "-q", "main")
    repo.api.claim(ONE)
    assert (is_linked("older"), is_linked("main"), is_linked("-c", "work")) == (False, True, True)
    repo.commit(f"Begin\n\nRefs: {ONE}")
    assert (is_linked("-c", "hotfix", "main"), is_linked("work")) == (False, True)
    assert is_linked("-c", f"more/{ONE}", "main")
