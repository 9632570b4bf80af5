"""Going on from what an earlier attempt, another claimant or a reviewer has left."""

import pytest

from support.pools import causes, files_on_main, on_main, push

pytestmark = pytest.mark.slow

# An agent's first step: to run the git commands that its prompt gives.
OBEY = r"""eval "$(grep -Eo 'Run `git (merge|rebase)[^`]*' | cut -d'`' -f2)" """


def test_the_prompt_names_the_branch_of_an_earlier_claim(pools, ana, bob):
    ana.add("a")
    ana.api.claim("a", branch="ana/first-try")
    ana.api.release("a", failed=True)
    pools.run(bob, 'cat > "$TRACE/prompt"; commit')
    assert "on the branch ana/first-try" in " ".join(pools.lines("prompt"))


def accept_and_merge(clone):
    clone.bd("review", "a")
    clone.bd("review", "a", "--accept", "--merge")


@pytest.fixture
def reviewed(pools, ana, bob):
    """The issue `a`, which bob has rejected after he pushed a commit to its branch."""
    ana.add("a")
    pools.run(ana, "commit")
    ana.git("push", "-q", "origin", "bd/bd-a")
    bob.git("fetch", "-q")
    bob.git("switch", "-q", "bd/bd-a")
    push(bob, "Sketch a test", {"test": ""})
    bob.api.sync()
    bob.api.reject("a", "Finish the test")
    bob.api.sync()


@pytest.mark.parametrize("where", ["the same clone", "another"])
def test_the_next_attempt_has_the_reviewers_commits(reviewed, pools, ana, world, where):
    clone = world.clone("laptop") if where == "another" else ana
    clone.git("config", "user.name", "ana")  # rejected work is assigned to its author
    pools.run(clone, "test -e test && commit test", "--merge")
    assert on_main(world) == []  # it returns to its reviewer
    accept_and_merge(clone)
    assert on_main(world) == ["Do a", "Sketch a test", "Do a"]


def test_the_reviewers_commits_are_not_the_agents_answer_to_the_review(reviewed, pools, ana, world):
    ana.api.configure("claims.max_attempts", 2)
    pools.run(ana, "true", "--merge", code=1)
    assert causes(ana) == {"a": "The job added nothing since its work was sent back"}
    assert on_main(world) == []


def test_if_both_sides_have_moved_the_prompt_says_what_to_merge(reviewed, pools, ana, world):
    ana.git("switch", "-q", "bd/bd-a")
    ana.commit("Only here", {"here": ""})
    ana.git("switch", "-q", "main")
    pools.run(ana, f"{OBEY}; commit", "--merge")
    accept_and_merge(ana)
    assert files_on_main(world) == ["a", "here", "test"]


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_the_prompts_rebase_brings_the_branch_up_to_the_target_and_no_more(
    pools, ana, bob, world, one_attempt, is_rewritten
):
    ana.add("a")
    push(bob, "Before", {"before": ""})
    pools.run(ana, "commit; exit 1", code=1)
    if is_rewritten:
        bob.git("reset", "-q", "--hard", "HEAD~")
    bob.commit("After", {"after": ""})
    bob.git("push", "-qf")
    ana.api.answer("a", "Go on")
    pools.run(ana, f"{OBEY}; test -e after && commit", "--merge")
    assert on_main(world) == [*([] if is_rewritten else ["Before"]), "After", "Do a", "Do a"]


def test_a_clone_that_never_saw_a_removed_commit_does_not_bring_it_back(pools, ana, bob, world):
    ana.api.configure("claims.max_attempts", 1)
    ana.add("a")
    push(bob, "Leak a key", {"key": "secret"})
    pools.run(ana, "commit; git push -q origin HEAD; exit 1", code=1)
    bob.git("push", "-qf", "origin", "HEAD~:main")
    ana.api.answer("a", "Go on")
    ana.api.sync()
    pools.run(world.clone("cyd"), "commit more", "--merge")
    assert files_on_main(world) == ["a", "more"]
