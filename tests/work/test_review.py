"""Reviewing a pool's change, and merging what is accepted."""

import pytest

from bd.errors import Refused

from support.morning import add_commit
from support.pools import (
    failures,
    files_on_main,
    outcomes,
    push,
    read_until,
    story,
    troubles,
    worktrees,
)
from support.world import finish, git, ids, on_server

slow = pytest.mark.slow


@pytest.fixture
def landed(pools, ana, bob):
    """bd-a is in review and pushed, and bob knows of it."""
    ana.add("a")
    pools.run(ana, "commit", "--push", "--check", "true")
    bob.api.sync()


def accept(clone, *options, code=0):
    clone.bd("review", "a")
    return clone.bd("review", "a", "--accept", *options, code=code)


def state(clone):
    clone.api.sync()
    return clone.api.get("a").get("review", {}).get("state")


def test_another_clone_reads_accepts_and_merges_it(landed, pools, ana, bob, world):
    assert "bd-a" in bob.bd("review").out.partition("To review")[2]
    assert "was not shown to you" in bob.bd("review", "a", "--accept", code=3).err
    shown = bob.json("review", "a", "--diff")
    assert (shown["check"], shown["attempts"], shown["is_pushed"]) == ("passed", 1, True)
    assert [(it["path"], it["patch"]) for it in shown["files"]] == [("a", "@@ -0,0 +1 @@\n+a\n")]
    push(ana, "Other work", {"other": "x\n"})
    bob.git("config", "bd.work.check", 'test -e a -a -e other && touch "$TRACE/checked"')

    assert "merged" in bob.bd("review", "a", "--accept", "--merge").out

    assert (files_on_main(world), (pools.trace / "checked").exists()) == (["a", "other"], True)
    assert (bob.api.get("a")["status"], pools.runs()) == ("closed", ["a"])
    pools.run(ana, "commit", code=4)
    assert (ana.git("branch", "--list", "bd/*"), git(world.remote, "branch", "--list", "bd/*")) == (
        "",
        "",
    )


def test_a_verdict_is_for_the_commit_that_was_shown(landed, ana, bob):
    first = bob.json("review", "a")["commit"]
    add_commit(ana, "a", "unread")  # which shows that the pool's own clone can check it out
    assert "has changed since you saw it" in bob.bd("review", "a", "--accept", code=3).err
    bob.bd("review", "a", "--accept", "--commit", first, code=3)
    assert bob.json("review", "a")["check"] == "outdated"
    bob.bd("review", "a", "--accept")
    assert state(ana) == "accepted"


@slow
@pytest.mark.parametrize(("edit", "kind"), [("", "merged"), ("a \n", "landed")])
def test_a_clean_rebase_keeps_the_verdict_and_any_edit_voids_it(
    landed, pools, ana, bob, edit, kind
):
    accept(bob)
    push(bob, "Other work", {"other": "x\n"})
    bob.git("switch", "-q", "bd/bd-a")
    bob.git("rebase", "-q", "main")
    if edit:
        bob.commit("Only whitespace", {"a": edit})
        assert "must be accepted again" in bob.bd("review", "a").out
    bob.git("push", "-qf")
    assert outcomes(pools.work(ana, "--merge-accepted")) == {"a": kind}
    assert (state(bob), failures(bob, "a")) == ("waiting" if edit else None, [])


@slow
def test_an_accepted_change_that_conflicts_is_redone_and_returns_to_review(landed, pools, ana, bob):
    accept(bob)
    push(bob, "Other work", {"a": "other\n"})
    redo = "git reset -q --hard origin/main; commit"
    reports = pools.run(ana, redo, "--merge")
    assert story(reports, "a") == ["started", "failed", "started", "landed"]
    bob.api.sync()
    assert "back for bob" in bob.bd("review").out


@slow
def test_a_pool_that_cannot_merge_leaves_it_accepted(landed, pools, ana, bob, world):
    accept(bob)
    hook = on_server(world, "update", "[ $1 != refs/heads/main ]")
    pools.work(ana, "--merge-accepted", code=5)
    assert (state(bob), failures(bob, "a")) == ("accepted", [])
    hook.unlink()
    bob.bd("review", "a", "--accept", "--merge")
    assert (files_on_main(world), troubles(ana)) == (["a"], [])


@slow
def test_it_can_be_sent_back_while_it_is_being_merged(landed, pools, ana, bob, world):
    accept(bob)
    check = pools.script("check", "pause")
    pool = ana.start("work", "--json", "--merge-accepted", "--check", check)
    pools.wait_for("paused")
    bob.api.sync()
    assert "is merging it" in accept(bob, "--merge", code=1).err
    bob.bd("reject", "a", "--reason", "Wait")
    pools.signal("resumed")
    assert read_until(pool, "summary")["issues"] == {"bd-a": "lost"}
    finish(pool)
    assert (files_on_main(world), bob.api.get("a")["status"]) == ([], "open")


def test_an_accepted_change_waits_for_a_new_blocker(landed, pools, ana, bob):
    bob.add("b", blocks=["bd-a"])
    assert "It now waits for bd-b" in accept(bob, "--merge", code=1).err
    pools.work(ana, "--merge-accepted", code=4)


def test_an_issue_or_its_epic_may_ask_for_review_under_merge(pools, ana, bob):
    ana.add("epic", issue_type="epic")
    ana.add("a", parent="epic")
    ana.add("b", "c")
    ana.api.update("epic", add_labels=["needs-review"])
    late = f'[ "$BD_ISSUE" != bd-c ] || bd -C {ana.path} label add bd-c needs-review'
    reports = pools.run(ana, "commit", "--merge", "--check", late)
    assert outcomes(reports) == {"a": "landed", "b": "merged", "c": "landed"}
    assert pools.runs().count("c") == 1
    bob.api.sync()
    assert bob.json("review", "a")["is_pushed"]


def test_without_push_the_reviewer_is_told_where_it_is(pools, ana, bob):
    ana.add("a")
    pools.run(ana, "commit")
    bob.api.sync()
    assert "run `git push origin bd/bd-a`" in bob.bd("review", "a", code=1).err
    assert worktrees(ana) == []
    ana.git("switch", "-q", "bd/bd-a")
    ana.commit("Mine", {"mine": "x\n"})
    ana.bd("review", "a", "--accept", "--merge")
    assert files_on_main(ana.world) == ["a", "mine"]


@slow
def test_a_commit_that_is_pushed_during_the_retry_is_kept(landed, pools, ana, bob):
    bob.bd("reject", "a", "--reason", "More")
    agent = 'pause; commit; $(grep -o "git merge [0-9a-f]*" "$BD_PROMPT_FILE"); true'
    with pools.paused(ana, agent, "--push") as reports:
        add_commit(bob, "a", "late")
    assert story(reports, "a") == ["started", "released", "started", "landed"]
    bob.api.sync()
    assert [it["path"] for it in bob.json("review", "a")["files"]] == ["a", "late"]


def test_a_persons_change_is_reviewed_the_same_way(ana, bob, world):
    ana.add("a")
    ana.api.claim("a")
    ana.git("switch", "-qc", "topic")
    files = {"<b>.py": "x = '\x1b[2J\r'\n", "big": "line\n" * 10_001, "blob": "\0", 'é "q"': "1\n"}
    ana.commit("Topic\n\nRefs: bd-a", files)
    ana.api.checkpoint("a")
    ana.api.land("a", note="Ready")
    ana.git("push", "-q", "origin", "topic")
    bob.api.sync()
    found = bob.json("review", "a", "--diff")
    assert {it["path"]: it.get("left_out") for it in found["files"]} == {
        **dict.fromkeys(files),
        "big": "huge",
        "blob": "binary",
    }
    assert (found["summary"], found["branch"]) == ("Ready", "topic")
    assert "+x = '\\x1b[2J\\r'" in bob.bd("review", "a", "--diff").out
    bob.bd("review", "a", "--accept", "--merge")
    assert (len(files_on_main(world)), git(world.remote, "branch", "--list", "topic")) == (
        4,
        "topic",
    )


def test_a_job_cannot_accept(landed, pools, ana):
    ana.add("b")
    pools.run(ana, "bd review a && ! bd review a --accept && commit")
    assert state(ana) == "waiting"


@pytest.mark.parametrize(
    "words",
    [("close", "a"), ("update", "a", "-s", "closed"), ("mark", "closed", "a", "-r", "Done")],
)
def test_unmerged_work_cannot_be_closed(landed, bob, words):
    hint = bob.bd(*words, code=1).err
    assert ("--accept --merge" in hint, "bd close bd-a --not-planned" in hint) == (True, True)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("how", [("--squash",), ("--no-ff", "-m", "Merge")])
def test_work_that_was_merged_by_hand_can_be_closed(landed, bob, how):
    bob.git("fetch", "-q")
    bob.git("merge", "-q", *how, "origin/bd/bd-a")
    bob.commit("Squashed")
    bob.bd("close", "a", "--commit", "HEAD", code=1)
    bob.git("push", "-q")
    bob.bd("close", "a")
    assert "forced" not in [it["type"] for it in bob.api.get("a")["events"]]


def test_work_that_was_sent_back_is_dropped_and_not_closed(landed, bob):
    bob.api.reject("a", "No")
    with pytest.raises(Refused, match="not merged"):
        bob.api.close("a")
    assert bob.bd("close", "a", "--not-planned").out.startswith("Dropped bd-a")
    assert bob.api.get("a")["is_dropped"]
    bob.api.reopen("a")
    bob.api.close("a")
    assert ("is_dropped" in bob.api.get("a"), ids(bob.api.reviews())) == (False, [])


def test_ignored_files_outlast_a_review_in_the_pools_own_clone(pools, ana):
    push(ana, "Ignore data", {".gitignore": "data\n"})
    ana.add("a")
    pools.run(ana, "echo work > data; commit")
    ana.git("switch", "-q", "bd/bd-a")
    ana.commit("Mine", {"mine": "x\n"})
    ana.api.reject("a", "Add the data")
    assert outcomes(pools.run(ana, "false")) == {"a": "released"}
    ana.git("switch", "-q", "main")
    pools.run(ana, "test -e mine && git add -f data && git commit -qm Data")
    assert [it["path"] for it in ana.json("review", "a")["files"]] == ["a", "data", "mine"]
