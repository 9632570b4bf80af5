"""What happens from one round of a pull request to the next. No forge differs in this."""

import pytest

from support.pools import ctrl_c, failures, outcomes
from support.world import finish, until

pytestmark = pytest.mark.slow

LANDS_ITSELF = """
    date > other && git add other && git commit -qm "Other ($BD_ISSUE)"
    bd checkpoint "$BD_ISSUE" && bd land "$BD_ISSUE"
"""


@pytest.fixture
def site(github):
    return github


@pytest.fixture
def opened(site, pools, ana):
    ana.add("a")
    pools.run(ana, "commit", "--pr")


def head(site, number=1):
    return site.pulls()[number - 1]["head"]


def passed(clone, *, merge=False):
    return [it["event"] for it in clone.api.forge_sync(merge=merge)]


def on_its_branch(clone):
    clone.git("fetch", "-q")
    clone.git("switch", "-q", "bd/bd-a")
    return clone


def test_a_pool_that_watches_merges_a_chain_and_says_so(site, pools, ana):
    ana.add("a")
    ana.add("b", blocked_by=["bd-a"])
    agent = pools.agent("commit")
    pool = ana.start("work", "--pr", "--merge", "--watch", "--", agent, start_new_session=True)
    for number in (1, 2):
        until(lambda number=number: len(site.pulls()) == number, 90)
        site.set_status(head(site, number), "ci", "success")
        site.review(number, "mira", True)
    until(lambda: ana.api.get("b")["status"] == "closed", 90)
    ctrl_c(pool)
    assert "Worked on 2 issues: 2 merged." in finish(pool).out


def test_an_agent_that_stays_on_a_broken_base_is_excused_only_once(opened, site, pools, ana):
    site.set_status(ana.git("rev-parse", "origin/main"), "ci", "failure")
    mended = ana.commit("Mend main", {"fix": "1\n"})
    site.push_to_main(ana)
    site.set_status(mended, "ci", "success")
    counts = []
    for _ in range(2):
        site.set_status(head(site), "ci", "failure")
        pools.run(ana, "commit", "--pr")
        counts.append(len(failures(ana, "a")))
    assert counts == [0, 1]


def test_a_pushed_commit_that_main_has_gained_may_be_dropped(opened, site, pools, ana, bob):
    fix = ana.commit("Mend CI", {"fix": "1\n"})
    site.push_to_main(ana)
    on_its_branch(bob).git("cherry-pick", fix)
    bob.git("push", "-q")
    site.review(1, "mira", False, "Again")
    assert outcomes(pools.run(ana, "git rebase origin/main; commit", "--pr")) == {"a": "landed"}
    assert len(failures(ana, "a")) == 1


def test_a_job_that_lands_its_own_change_gets_one_and_any_pool_goes_on(site, pools, ana):
    ana.add("a")
    assert outcomes(pools.run(ana, LANDS_ITSELF, "--pr")) == {"a": "landed"}
    site.review(1, "mira", False, "Again")
    assert (passed(ana), ana.api.get("a").get("assignee")) == (["sent back"], None)


def test_such_a_job_cannot_replace_a_reviewers_commit(opened, site, pools, ana, bob):
    pushed = on_its_branch(bob).commit("Add to it", {"bobs": "1\n"})
    bob.git("push", "-q")
    site.review(1, "mira", False, "Again")
    pools.run(ana, f"git reset -q --hard origin/main\n{LANDS_ITSELF}", "--pr")
    assert head(site) == pushed
    assert "left out what was pushed" in ana.api.get("a")["questions"][0]["text"]


def test_work_that_is_redone_without_one_is_not_asked_about_again(opened, site, pools, ana):
    site.set_open(1, False)
    passed(ana)
    ana.api.get("a")
    ana.api.answer("a", "Do it without one")
    assert passed(ana) == ["sent back"]
    pools.run(ana, "commit")
    assert (passed(ana), ana.api.get("a").get("questions")) == ([], None)


def test_one_that_the_forge_will_not_open_is_not_asked_for_again(site, pools, ana):
    ana.add("a")
    site.interrupt = lambda method, _: (422, {}, False) if method == "POST" else None
    pools.run(ana, "commit", "--pr")
    assert "No pull request could be opened" in ana.api.get("a")["questions"][0]["text"]
    site.requests.clear()
    assert (passed(ana), {method for method, _, _ in site.requests}) == ([], {"GET"})


def test_a_refused_merge_is_recorded_once(opened, site, ana):
    site.set_status(head(site), "ci", "success")
    site.review(1, "mira", True)
    site.interrupt = lambda method, _: (405, {}, False) if method == "PUT" else None
    assert [passed(ana, merge=it) for it in (True, False, True)] == [["updated"], [], []]
