"""Work that no agent has finished is neither delivered nor destroyed."""

import pytest

from support.pools import causes, files_on_main, on_main, outcomes, push
from support.world import finish

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def an_issue(ana):
    ana.add("a")


@pytest.mark.parametrize("ending", ["exit 1", 'bd release "$BD_ISSUE" --failed'])
def test_a_retry_that_adds_nothing_asks_before_it_delivers(pools, ana, world, ending):
    agent = f"if [ $runs = 1 ]; then commit; {ending}; fi"
    assert outcomes(pools.run(ana, agent, "--merge")) == {"a": "escalated"}
    assert on_main(world) == []
    assert "may be unfinished" in ana.api.get("a")["questions"][0]["text"]
    ana.api.answer("a", "It is complete")
    pools.run(ana, agent, "--merge")
    assert on_main(world) == ["Do a"]


def test_work_from_before_a_reopening_is_not_delivered_unchanged(pools, ana, world):
    pools.agent("commit")
    pool = pools.start(ana, "--merge", "--check", pools.script("check", "hang"))
    pools.hanging("a")
    pool.kill()
    finish(pool)
    ana.api.close("a", reason="A wrong idea", force=True)
    ana.api.reopen("a")
    assert outcomes(pools.run(ana, "true", "--merge")) == {"a": "escalated"}
    assert (on_main(world), pools.runs()) == ([], ["a", "a"])


def test_a_job_that_has_lost_its_claim_asks_nothing_and_reopens_nothing(pools, ana, bob):
    with pools.paused(ana, "pause", "--max-issues", 1) as reports:
        bob.api.sync()
        bob.api.close("a", reason="Done elsewhere", force=True)
    assert outcomes(reports) == {"a": "lost"}
    assert ana.api.get("a")["status"] == "closed"


def test_a_series_of_patches_that_stopped_half_way_fails(pools, ana, one_attempt):
    agent = "commit; git format-patch -1 --stdout | git am; true"
    pools.run(ana, agent, "--merge", code=1)
    assert causes(ana) == {"a": "The job left a merge, a rebase or `git am` half done"}


def test_a_commit_by_someone_else_that_cites_the_issue_closes_nothing(pools, ana, bob):
    with pools.paused(ana, "pause; git pull -q origin main", "--merge") as reports:
        push(bob, "Add a skipped test\n\nRefs: bd-a", {"test": ""})
    assert outcomes(reports) == {"a": "escalated"}


def test_work_in_ignored_files_stays_while_the_issue_is_open(pools, ana):
    push(ana, "Ignore data", {".gitignore": "data/\n"})
    pools.run(ana, "mkdir data; echo work > data/loader")
    ana.api.get("a")
    ana.api.answer("a", "Add it by force")
    pools.run(ana, "git add -f data; git commit -qm Loader")
    assert ana.git("show", "bd/bd-a:data/loader") == "work"


def test_a_file_that_is_dirty_in_a_fresh_worktree_is_not_the_agents(pools, ana, world):
    pools.script(ana.path / ".git/hooks/post-checkout", "touch tags")
    pools.run(ana, "touch a; git add a; git commit -qm Work", "--merge")
    assert (pools.runs(), "tags" in files_on_main(world)) == (["a"], False)


def test_a_file_whose_name_is_no_text_is_named_in_the_failure(pools, ana, one_attempt):
    pools.run(ana, r"""touch "$(printf 'caf\351')" """, code=1)
    assert causes(ana)["a"].startswith("The job did not commit caf")
