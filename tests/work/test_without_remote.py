"""Merging into the user's own branch."""

import pytest

from support.pools import causes, outcomes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("verb", ["rebase", "merge"])
def test_it_leaves_the_branch_alone_while_the_user_resolves_a_conflict(pools, solo, verb):
    solo.add("a")
    solo.git("switch", "-qc", "side")
    solo.commit("Theirs", {"shared": "theirs"})
    solo.git("switch", "-q", "main")
    tip = solo.commit("Ours", {"shared": "ours"})
    solo.git(verb, "side", check=False)
    before = solo.git("status")
    assert f"middle of a {verb}" in pools.run(solo, "commit", "--merge", code=1)[-1]["message"]
    assert (solo.git("rev-parse", "main"), solo.git("status"), causes(solo)) == (tip, before, {})

    solo.git(verb, "--abort")
    pools.run(solo, "commit", "--merge")
    assert ((solo.path / "a").read_text(), pools.runs()) == ("a\n", ["a"])


@pytest.mark.parametrize("kind", ["edited", "untracked", "ignored"])
def test_it_overwrites_no_file_of_the_users(pools, solo, kind):
    solo.add("a")
    solo.git("config", "merge.autoStash", "true")
    files = {"edited": {"a": ""}, "untracked": {}, "ignored": {".gitignore": "a"}}
    tip = solo.commit("Prepare", files[kind])
    (solo.path / "a").write_text("Mine")
    reports = pools.run(solo, "touch a; git add -f a; commit", "--merge", code=1)
    assert (outcomes(reports), causes(solo)) == ({"a": "stopped"}, {})
    assert ((solo.path / "a").read_text(), solo.git("rev-parse", "main")) == ("Mine", tip)


@pytest.mark.parametrize("branch", ["main", "side"])
def test_the_users_other_work_is_no_obstacle_and_stays_as_it_is(pools, solo, branch):
    solo.add("a")
    solo.git("switch", "-qC", branch)
    (solo.path / "mine").touch()
    solo.git("add", "mine")
    pools.run(solo, "commit", "--merge")
    assert solo.git("ls-tree", "--name-only", "main") == "a"
    assert solo.git("status", "-sb") == f"## {branch}\nA  mine"
