"""What a job that exits 0 has achieved."""

import pytest

from support.pools import causes, failures, on_main, outcomes, push, story, worktrees
from support.world import BD, finish

slow = pytest.mark.slow


def question(clone, name):
    [asked] = clone.api.get(name)["questions"]
    return asked["text"]


def test_a_change_is_delivered_a_reason_closes_and_silence_is_a_question(pools, ana, world):
    ana.add("changes", "explains", "silent", "empty", "undoes")
    ana.add("after", blocked_by=["silent"])
    agent = r"""case $name in
        changes) commit;;
        explains) close --reason "It works already";;
        silent) printf '\033[1mI could not read %s/notes\n' "$PWD"; echo Noise >&2;;
        empty) git commit -q --allow-empty -m Done;;
        undoes) commit; git revert --no-edit HEAD;;
    esac"""
    reports = pools.run(ana, agent, "--jobs", 5)
    asked = dict.fromkeys(("silent", "empty", "undoes"), "escalated")
    assert outcomes(reports) == {"changes": "landed", "explains": "closed", **asked}
    assert len(pools.runs()) == 5
    assert ana.api.get("explains")["close_reason"] == "It works already"
    assert question(ana, "silent").endswith("Its last message was:\n\nI could not read notes")
    assert (causes(ana), on_main(world), ana.git("status", "--porcelain")) == ({}, [], "")


@slow
def test_a_job_cannot_close_its_issue_without_a_reason_or_over_its_own_work(
    pools, ana, one_attempt
):
    ana.add("wordless", "committed", "dirty", "forces")
    agent = """case $name in
        wordless) close; exit 0;;
        committed) commit; close --reason Done; exit 0;;
        dirty) touch draft; close --reason Done; exit 0;;
        forces) commit; close --reason Done --force;;
    esac"""
    assert outcomes(pools.run(ana, agent, "--jobs", 4, code=1)) == {
        "wordless": "escalated",
        "committed": "landed",
        "dirty": "failed",
        "forces": "escalated",
    }
    assert "bd/bd-forces is not merged" in question(ana, "forces")
    assert ana.api.get("forces")["status"] == "open"
    assert sorted(tree.name for tree in worktrees(ana)) == ["bd-dirty", "bd-forces"]


@slow
def test_rejected_work_is_an_attempt_and_is_not_merged_in_any_disguise(pools, ana, bob, world):
    ana.api.configure("claims.max_attempts", 2)
    disguised = ("same", "reworded", "rebased", "padded")
    ana.add(*disguised, "mended")
    pools.run(ana, "commit", "--jobs", 5)
    for name in (*disguised, "mended"):
        ana.tracker(actor="mira").reject(name, "Add a test")
    push(bob, "Meanwhile", {"bob": ""})
    agent = """case $name in
        reworded) git commit -q --amend -m Better;;
        rebased) git rebase -q origin/main;;
        padded) git commit -q --allow-empty -m More;;
        mended) grep -q "Add a test" && commit test;;
    esac"""
    pools.run(ana, agent, "--jobs", 5, "--merge", code=1)
    cause = "The job added nothing since its work was sent back"
    assert causes(ana) == {**dict.fromkeys(disguised, cause), "mended": "Add a test"}
    assert failures(ana, "same")[0] == "Add a test"
    assert on_main(world) == ["Meanwhile"]
    assert ana.api.get("mended")["review"] == {"state": "waiting", "reviewer": "mira"}


@slow
def test_rejected_work_is_known_again_after_a_conflict_is_resolved_its_way(pools, ana, bob):
    ana.api.configure("claims.max_attempts", 2)
    ana.add("a")
    pools.run(ana, "commit")
    ana.tracker(actor="mira").reject("a", "Add a test")
    push(bob, "Meanwhile", {"a": "bob\n"})
    pools.run(ana, "git rebase -q -X theirs origin/main", "--merge", code=1)
    assert causes(ana) == {"a": "The job added nothing since its work was sent back"}


@slow
def test_work_that_failed_the_check_gets_no_second_chance_unchanged(pools, ana, world):
    ana.api.configure("claims.max_attempts", 2)
    ana.add("a")
    check = pools.script("check", '[ ! -e a ] || [ -e "$TRACE/failed" ] || ! signal failed')
    agent = "if [ $runs = 1 ]; then commit; else git commit -q --amend -m Again; fi"
    pools.run(ana, agent, "--merge", "--check", check, code=1)
    assert causes(ana) == {"a": "The job added nothing since its work failed the check"}
    assert on_main(world) == []

    ana.api.answer("a", "The database was down")
    assert story(pools.run(ana, "true", "--merge", "--check", check), "a")[-1] == "merged"


@slow
def test_a_job_in_place_fails_if_it_leaves_the_folder_changed(pools, solo):
    solo.api.configure("claims.max_attempts", 1)
    solo.commit("Add a file", {"tracked": "", ".gitignore": "cache"})
    (solo.path / "mine").write_text("Not committed")
    solo.add("adds", "edits", "reads", "deletes", "commits")
    agent = """case $name in
        adds) touch new;; edits) echo more >> mine;; deletes) rm tracked;;
        reads) cat mine > cache;; commits) git commit -q --allow-empty -m Mine;;
    esac"""
    assert outcomes(pools.run(solo, agent, "--in-place", code=1))["reads"] == "closed"
    assert {name: cause.split(",")[0] for name, cause in causes(solo).items()} == {
        "adds": "The job changed new",
        "edits": "The job changed mine",
        "deletes": "The job changed tracked",
        "commits": "The job changed the commit that is checked out",
    }


@slow
@pytest.mark.parametrize("change", ["touch new", "commit", "rm mine"])
def test_a_retry_in_place_asks_a_person_while_the_change_is_still_there(pools, solo, change):
    solo.api.configure("claims.retry_after", "0s")
    (solo.path / "mine").touch()
    solo.add("a")
    agent = f"[ $runs != 1 ] || {change}"
    reports = pools.run(solo, agent, "--in-place", code=None)
    assert story(reports, "a") == ["started", "failed", "escalated"]
    assert "Keep or undo that" in question(solo, "a")
    solo.api.answer("a", "That was me")
    assert outcomes(pools.run(solo, agent, "--in-place")) == {"a": "closed"}


@slow
def test_a_retry_in_place_runs_once_the_change_is_undone(pools, solo):
    solo.api.configure("claims.max_attempts", 1)
    solo.add("a")
    pools.run(solo, "commit; touch new", "--in-place", code=1)
    solo.api.answer("a", "I will undo it")
    solo.git("reset", "-q", "--hard", "HEAD~")
    (solo.path / "new").unlink()
    assert outcomes(pools.run(solo, "true", "--in-place")) == {"a": "closed"}


@slow
def test_a_job_in_place_cannot_close_its_issue_over_a_change(pools, solo):
    solo.add("edits", "commits", "reads")
    agent = "case $name in edits) touch new;; commits) commit;; esac; close --reason Done"
    reports = pools.run(solo, agent, "--in-place", code=None)
    assert outcomes(reports) == {"edits": "escalated", "commits": "escalated", "reads": "closed"}
    assert solo.api.get("edits")["status"] == "open"


@slow
def test_the_pools_own_output_is_no_change_of_a_job_in_place(pools, solo):
    solo.add("a")
    agent = pools.agent("until grep -q bd-a out; do sleep 0.05; done; touch out")
    program = ("sh", "-c", '"$0" "$@" > out', BD)
    finish(solo.start("work", "--in-place", "--", agent, program=program))
    assert (solo.api.get("a")["status"], pools.runs()) == ("closed", ["a"])


@slow
def test_a_long_last_message_does_not_begin_with_part_of_a_word(pools, ana):
    ana.add("a")
    pools.run(ana, "printf '%0700d was the key' 7")
    assert question(ana, "a").endswith("Its last message was:\n\n… was the key")
