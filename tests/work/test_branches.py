"""Worktrees, landing and merging."""

import shutil
from pathlib import Path

import pytest

from support.pools import failures, on_main, read_until, story, worktrees
from support.world import on_server, until


def test_work_is_landed_and_a_later_run_tidies_up_after_its_merge(pools, ana, world):
    ana.add("a")
    ana.add("b", blocked_by=["a"])
    ana.commit("Not pushed", {"private": ""})
    setup = ("--setup", 'pwd > "$TRACE/setup"')
    summary = pools.run(ana, "commit", *setup)[-1]
    [tree] = map(Path, pools.lines("setup"))
    assert (tree.name, ana.path in tree.parents, worktrees(ana)) == ("bd-a", False, [])
    assert [(it["id"], it["last_branch"]) for it in summary["in_review"]] == [("bd-a", "bd/bd-a")]
    assert ana.git("log", "--format=%B", "origin/main..bd/bd-a") == "Do a\n\nRefs: bd-a"
    assert on_main(world) == []

    ana.git("reset", "--hard", "origin/main")
    ana.git("merge", "--squash", "bd/bd-a")
    ana.commit("Squash")
    ana.git("push")
    assert pools.run(ana, "test -e a && commit")[-1]["issues"] == {"bd-b": "landed"}
    assert ana.git("branch", "--list", "bd/*") == "bd/bd-b"


def test_unfinished_work_fails_and_is_kept_for_the_next_attempt(pools, ana, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("dirty", "half", "away")
    agent = """case $name in
        dirty) touch draft;; half) commit; exit 1;; away) git switch -qc elsewhere; commit;;
    esac"""
    pools.run(ana, agent, "--jobs", 4, "--merge", code=1)
    assert [failures(ana, name)[0].split(". The log")[0] for name in ("dirty", "away")] == [
        "The job did not commit draft",
        "The job left its worktree off the branch bd/bd-away",
    ]
    assert sorted(tree.name for tree in worktrees(ana)) == ["bd-away", "bd-dirty", "bd-half"]
    assert on_main(world) == []

    for name in ("dirty", "half"):
        ana.api.answer(name, "Go on")
    pools.run(ana, "commit", "--merge")
    assert on_main(world) == ["Do dirty", "Do half", "Do half"]
    assert "draft" in ana.git("ls-tree", "--name-only", "origin/main")


def test_a_pushed_branch_is_continued_in_another_clone(pools, ana, bob, world):
    ana.add("a")
    ana.api.claim("a", branch="bd/{id}")
    ana.commit("Begin a", {"begun": ""})
    ana.git("push", "origin", "HEAD:refs/heads/bd/bd-a")
    ana.api.release("a", failed=True)
    pools.run(bob, "commit", "--merge")
    assert on_main(world) == ["Begin a", "Do a"]


def test_a_rebased_branch_is_checked_again_and_a_conflict_is_handed_back(pools, ana, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("first", "clashes", "breaks")
    agent = """
        touch "$TRACE/$name"; await clashes; await breaks
        [ $name = first ] || until git log origin/main | grep -q "Do first"; do sleep 0.05; done
        if [ $name = breaks ]; then commit; else commit shared; fi
    """
    pools.run(ana, agent, "-j", 3, "--merge", "--check", "! ls breaks shared", code=1)
    assert on_main(world) == ["Do first"]
    assert failures(ana, "breaks")[0].startswith("The check exited with status 1")
    assert failures(ana, "clashes")[0].startswith("The change conflicts with origin/main in sh")
    assert ana.git("show", "bd/bd-clashes:shared") == "clashes"


def test_a_push_that_loses_a_race_is_made_again_on_top(pools, ana, bob, world):
    ana.add("a")
    bob.commit("Bob's", {"bob": ""})
    check = f'[ -e "$TRACE/raced" ] && git -C "{bob.path}" push -q; touch "$TRACE/raced"'
    agent = f'commit; git -C "{bob.path}" push -q origin HEAD:main; git -C "{bob.path}" commit '
    pools.run(ana, agent + "--allow-empty -m Again", "--merge", "--check", check)
    assert on_main(world) == ["Bob's", "Again", "Do a"]


def test_a_refused_push_stops_the_pool_in_the_servers_words(pools, ana, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("a")
    on_server(world, "update", '[ "$1" != refs/heads/main ] || { echo Protected; exit 1; }')
    assert "Protected" in pools.run(ana, "commit", "--merge", code=5)[-1]["message"]
    assert failures(ana, "a") == []
    assert "Protected" not in ana.git("log", "-p", "ledger")


def test_a_failure_whose_note_the_remote_refuses_stops_no_other_job(pools, ana, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("a", "b")
    ana.api.sync()
    on_server(world, "pre-receive", "read old new ref; ! git log -p $old..$new | grep 'The log'")
    reports = pools.run(ana, '[ "$name" = b ]', "--in-place", code=1)
    assert [ana.api.get(name)["status"] for name in "ab"] == ["open", "closed"], reports
    assert ana.api.get("a")["attempts"]["is_exhausted"]


def test_nothing_is_merged_of_a_claim_that_ended_unseen(pools, ana, bob, world):
    ana.add("a")
    check = f'bd -C "{bob.path}" close bd-a --force --actor bob --worker bob'
    reports = pools.run(ana, f'bd -C "{bob.path}" sync; commit', "--merge", "--check", check)
    assert story(reports, "a") == ["started", "lost"]
    assert on_main(world) == []
    assert ana.git("log", "-1", "--format=%s", "bd/bd-a") == "Do a"


def test_gated_work_outside_its_plan_is_not_pushed(pools, ana, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("a", gated=True)
    ana.api.claim("a")
    ana.api.submit_plan("a", "Only the docs", scope=["docs"])
    ana.tracker(actor="mira").approve("a")
    ana.api.release("a")
    pools.run(ana, "commit", "--merge", code=1)
    assert "outside the scope" in failures(ana, "a")[0]
    assert on_main(world) == []


@pytest.mark.parametrize("heir", ["the same clone", "another"])
def test_a_runner_that_dies_between_push_and_close_merges_once(pools, ana, world, heir):
    ana.add("a")
    pools.agent("commit")
    pushed, killed = pools.trace / "pushed", pools.trace / "killed"
    hold = f'touch "{pushed}"; until [ -e "{killed}" ]; do sleep 0.05; done'
    on_server(world, "post-receive", f"if grep -q refs/heads/main; then {hold}; fi")
    if heir == "another":  # which takes only a claim that has expired
        pools.clock.set(pools.clock.now - 2 * 3600)
    pool = pools.start(ana, "--merge", "--lease", "1h", is_clocked=True)
    until(pushed.exists)
    pool.kill()
    pool.communicate()
    killed.touch()
    clone = world.clone("bob") if heir == "another" else ana
    assert story(pools.run(clone, "commit", "--merge"), "a") == ["merged"]
    assert (on_main(world), pools.runs()) == (["Do a"], ["a"])
    assert clone.api.get("a")["commits"] == [clone.git("rev-parse", "origin/main")]
    assert worktrees(clone) == []


def test_without_a_remote_it_merges_into_the_checkout(pools, solo):
    solo.add("a")
    pools.agent("commit")
    assert read_until(pools.start(solo, "--merge"), "merged")["message"].startswith("into main")
    assert (solo.path / "a").read_text() == "a\n"
    assert solo.git("status", "--porcelain") == ""


def test_a_relative_remote_is_refused_with_the_command_that_mends_it(ana, world):
    ana.git("remote", "set-url", "origin", f"../{world.remote.name}")
    said = ana.bd("work", "--merge", "--", "true", code=1).err
    assert f"git remote set-url origin {world.remote}`" in said


def test_a_worktree_of_an_earlier_clone_at_the_same_path_is_moved_aside(pools, ana, world, home):
    ana.add("a")
    pools.run(ana, "touch draft; bd escalate $BD_ISSUE --reason Why --release", "--merge")
    ana.api.answer("a", "Because")
    ana.api.disconnect()
    shutil.rmtree(ana.path)
    again = world.clone("ana")
    assert story(pools.run(again, "commit", "--merge"), "a") == ["started", "merged"]
    assert len(list(home.rglob("draft"))) == 1
    assert (again.path / ".git" / "bd-work").stat().st_mode & 0o077 == 0
