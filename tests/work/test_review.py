"""Reviewing a pool's change, and merging what is accepted."""

import pytest

from bd.errors import Refused
from bd.model import reviews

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


def test_a_change_that_its_job_lands_is_pushed_too(pools, ana, bob):
    ana.add("a")
    agent = """
        date > a && git add a && git commit -qm "Do it ($BD_ISSUE)"
        bd checkpoint "$BD_ISSUE" && bd land "$BD_ISSUE"
    """
    pools.run(ana, agent, "--push")
    bob.api.sync()
    assert [it["path"] for it in bob.json("review", "a")["files"]] == ["a"]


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
    assert ("is_dropped" in bob.api.get("a"), ids(bob.api.reviews())) == (False, [])
    with pytest.raises(Refused, match="not merged"):
        bob.api.close("a")


@slow
def test_a_drop_that_is_undone_keeps_the_need_for_review(landed, pools, ana, bob):
    bob.api.reject("a", "No")
    bob.api.close("a", not_planned=True)
    bob.api.undo()
    bob.api.sync()
    assert outcomes(pools.run(ana, "commit more", "--merge")) == {"a": "landed"}


def test_a_drop_reaches_the_pool_that_would_merge_it(landed, pools, ana, bob, world):
    accept(bob)
    ana.bd("close", "a", "--not-planned")
    pools.work(bob, "--merge-accepted", code=4)
    assert files_on_main(world) == []


def test_undo_withdraws_an_acceptance(landed, ana, bob):
    accept(bob)
    bob.bd("undo")
    assert state(ana) == "waiting"


@pytest.mark.parametrize("until", [(), ("--until", "2999-01-01")])
def test_an_accepted_change_outlasts_a_deferral(landed, pools, bob, until):
    accept(bob)
    bob.bd("defer", "a", *until)
    pools.work(bob, "--merge-accepted", code=4)
    assert bob.api.get("a")["status"] == ("in_review" if until else "deferred")
    assert "not merged" in bob.bd("close", "a", code=1).err
    bob.bd("undefer", "a")
    assert (state(bob), "defer_until" in bob.api.get("a")) == ("accepted", False)


def test_a_claim_for_new_work_ends_an_acceptance():
    issue = {"status": "in_progress", "landing": {}, "events": [{"type": "accept"}]}
    issue["events"].append({"type": "claim", "pool": "p"})
    assert reviews.acceptance(issue)
    issue["events"].append({"type": "takeover", "branch": "bd/a"})
    assert reviews.acceptance(issue) is None


def test_no_attribute_hides_text(landed, bob):
    push(bob, "Attributes", {".gitattributes": "a -diff\nb binary\n"})
    bob.git("config", "core.attributesFile", str(bob.path / ".gitattributes"))
    bob.git("switch", "-q", "bd/bd-a")
    bob.commit("More", {"b": "b\n", "large": "x" * (3 << 20)})
    bob.git("switch", "-q", "main")
    files = bob.api.review("a", diff=True)["files"]
    assert [it.get("left_out") or it["patch"][-3:] for it in files] == ["+a\n", "+b\n", "huge"]


@pytest.mark.parametrize(("place", "expected"), [(0, "accepted"), (1, "changed")])
def test_an_edit_that_moves_to_lines_alike_voids_the_verdict(pools, ana, bob, place, expected):
    def text(top, edited=None):
        blocks = [f"{n}\n.\n.\n(\n{'edit' if n == edited else 'old'}\n)\n.\n.\n" for n in (0, 1)]
        return {"f": top + "".join(blocks)}

    push(ana, "Two blocks", text(""))
    ana.add("a")
    pools.run(ana, "sed -i.old 5s/old/edit/ f && rm f.old && git commit -qam Edit", "--push")
    bob.api.sync()
    accept(bob)
    push(bob, "A new top", text("top\n"))
    bob.git("switch", "-qc", "rebased")
    bob.commit("Edit", text("top\n", place))
    bob.git("push", "-qf", "origin", "HEAD:bd/bd-a")
    assert ana.api.sync() and ana.api.review("a")["state"] == expected


def test_a_commit_that_is_taken_off_the_branch_leaves_the_change(pools, ana, bob):
    ana.add("a")
    pools.run(ana, "commit && commit unwanted", "--push")
    bob.api.sync()
    accept(bob)
    bob.git("push", "-qf", "origin", "origin/bd/bd-a~:refs/heads/bd/bd-a")
    ana.api.sync()
    for clone in (ana, bob):
        found = clone.api.review("a")
        assert (found["state"], [it["path"] for it in found["files"]]) == ("changed", ["a"])


@slow
def test_a_branch_that_was_fetched_in_an_earlier_round_is_not_shown(landed, pools, ana, bob):
    bob.api.review("a")
    bob.api.reject("a", "More")
    pools.run(ana, "commit more", "--push")
    bob.api.sync()
    assert [it["path"] for it in bob.api.review("a", fetch=False)["files"]] == ["a", "more"]


def test_a_branch_that_was_amended_before_its_first_push_is_found(pools, ana, bob):
    ana.add("a")
    pools.run(ana, "commit")
    ana.git("switch", "-q", "bd/bd-a")
    later = {"GIT_COMMITTER_DATE": "@4070000000 +0000"}
    ana.git("commit", "-q", "--amend", "-m", "Reworded", env=later)
    ana.git("push", "-q", "origin", "bd/bd-a")
    bob.api.sync()
    assert [it["subject"] for it in bob.api.review("a")["commits"]] == ["Reworded"]


@slow
def test_a_retry_that_leaves_out_a_reviewers_commit_fails(landed, pools, ana, bob):
    bob.bd("reject", "a", "--reason", "More")
    merge = '$(grep -om1 "git merge [0-9a-f]*" "$BD_PROMPT_FILE")'
    with pools.paused(ana, f"pause; commit; [ $runs != 4 ] || {merge}", "--push") as reports:
        add_commit(bob, "a", "late")
    assert story(reports, "a")[1::2] == ["released", "failed", "landed"]
    assert [it["path"] for it in ana.json("review", "a")["files"]] == ["a", "late"]


@slow
def test_a_commit_that_is_pushed_during_the_check_voids_the_verdict(landed, pools, ana, bob, world):
    accept(bob)
    with pools.paused(ana, "false", "--merge", "--check", pools.script("check", "pause")):
        add_commit(bob, "a", "late")
    assert (files_on_main(world), state(bob)) == ([], "waiting")


@slow
def test_a_shallow_clone_is_told_how_to_find_the_base(ana, world):
    ana.add("a")
    ana.api.claim("a")
    ana.git("switch", "-qc", "topic")
    ana.commit("Topic\n\nRefs: bd-a", {"a": "a\n"})
    ana.api.checkpoint("a")
    ana.api.land("a")
    ana.git("push", "-q", "origin", "topic")
    ana.git("switch", "-q", "main")
    push(ana, "Other work", {"other": "x\n"})
    ana.api.sync()
    shallow = world.clone("cy", "--depth=1", url=f"file://{world.remote}")
    shallow.bd("sync")
    assert "git fetch --unshallow" in shallow.bd("review", "a", code=1).err
    shallow.git("fetch", "-q", "--unshallow")
    assert [it["path"] for it in shallow.json("review", "a")["files"]] == ["a"]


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


def test_a_reviewer_is_led_from_each_guess_to_the_next_step(pools, ana):
    ana.add("a")
    agent = 'cp "$BD_PROMPT_FILE" "$TRACE/prompt"; commit'
    ana.api.configure("claims.retry_after", "0s")
    pools.run(ana, agent)
    assert "from ana's pool" in ana.bd("review").out
    assert "`bd review bd-a --accept`" in ana.bd("approve", "a", code=1).err
    assert "`bd reject ID" in ana.bd("review", "a", "--reject", "--reason", "No", code=2).err
    ana.bd("reject", "a", "--reason", "Say it twice")
    shown = ana.bd("show", "a").out
    assert (shown.count("Say it twice"), "sent back by ana" in shown) == (1, True)
    ana.bd("comment", "a", "Say it twice")
    assert ana.bd("show", "a").out.count("Say it twice") == 2
    pools.run(ana, agent)
    assert "## Sent back from review\n\n```\n- ana: Say it twice" in "\n".join(
        pools.lines("prompt")
    )
    ana.bd("review", "a")
    ana.bd("review", "a", "--accept")
    assert "accepted by ana" in ana.bd("review").out
    assert "1 accepted change to merge (`bd work --merge-accepted`)" in ana.bd("status").out

    push(ana, "Other work", {"a": "other\n"})
    pools.work(ana, "--merge-accepted", code=1)
    assert ana.api.get("a")["attempts"]["failures"][-1]["step"] == "queued"
    assert "Failed attempts (bd logs bd-a)" in ana.bd("show", "a").out
