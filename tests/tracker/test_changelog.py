"""What a range of commits ships, and which tag holds an issue's work."""

import pytest

from support.world import ids


@pytest.fixture
def repo(solo):
    types = {"a": "feature", "b": "bug", "c": "bug", "d": "task"}
    solo.load({"id": f"bd-{name}", "issue_type": kind} for name, kind in types.items())
    solo.git("tag", "v1")
    return solo


def shipped(clone, span=None):
    groups = clone.api.changelog(span)["groups"]
    return "".join(sorted(ids(entry for group in groups for entry in group["issues"])))


def revert(clone, *words):
    clone.git("revert", "--no-edit", *words or ["HEAD"])


def test_it_is_markdown_by_type_since_the_last_tag(repo):
    repo.api.update("b", title="1. Fix *all* <b>")
    repo.commit("Mend bd-b at last")
    repo.commit("Tidy\n\nMuch as for bd-c.")
    repo.api.close("a", commit=repo.commit("Add it"))
    assert repo.bd("changelog").out == (
        "## Changes in v1..HEAD\n\n### Features\n\n- bd-a (bd-a)\n\n"
        "### Fixes\n\n- 1\\. Fix \\*all\\* &lt;b&gt; (bd-b, open)\n\n1 commit links no issue.\n"
    )
    assert "no commits" in repo.bd("changelog", "v0..v1", code=1).err


def release(clone, name, *tags):
    """A commit that closes an issue, with these tags. Every second tag is annotated."""
    clone.commit(f"Work\n\nCloses: bd-{name}", {name: "1"})
    for number, tag in enumerate(tags):
        clone.git("tag", *["-m", "A release"] * (number % 2), tag)


def test_one_tag_stands_for_that_release(repo):
    repo.git("tag", "-d", "v1")
    release(repo, "a", "stable", "v1.0")
    release(repo, "b", "v1.1", "v1.1.0", "latest")
    release(repo, "c")
    repo.git("tag", "a-tree", "HEAD^{tree}")
    for name, expected in {
        "v1.0": "a",
        "stable": "a",
        "v1.1": "b",
        "v1.1.0": "b",
        "latest": "b",
        "refs/tags/v1.1": "b",
        "HEAD~": "b",
        "main": "c",
        "v1.0..main": "bc",
        "v1.1^!": "b",
    }.items():
        assert shipped(repo, name) == expected, name
    assert repo.bd("changelog", "v1.1").out.startswith("## Changes in v1.0..v1.1\n")
    assert "v1.0..v1.1" in repo.bd("changelog", "v1.0", "v1.1", code=1).err
    assert "no commits" in repo.bd("changelog", "v9", code=1).err


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["v1.1", "v1.2-rc1", "v1.2"], "bc"),
        (["1.1", "1.2b1", "v1.2"], "bc"),
        (["v1.1", "nightly", "v1.2"], "bc"),
        (["s3-1.0", "s4-1.0", "s3-1.1"], "bc"),
        (["v1.2-rc1", "v1.2-rc2", "v1.2-rc3"], "c"),
        (["release-7", "release-8", "other-2.0"], "c"),
        (["apple", "banana", "cherry"], "c"),
    ],
)
def test_a_release_begins_after_the_release_before_it(repo, tags, expected):
    for name, tag in zip("abc", tags, strict=True):
        release(repo, name, tag)
    assert shipped(repo, tags[-1]) == expected


def test_a_merged_maintenance_release_is_not_listed_again(repo):
    release(repo, "a", "v2.0")
    repo.git("switch", "-q", "-c", "stable", "v1")
    release(repo, "b", "v1.1")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-edit", "stable")
    release(repo, "c")
    assert shipped(repo) == "c"
    repo.git("tag", "v2.1")
    assert [shipped(repo, tag) for tag in ("v1.1", "v2.0", "v2.1")] == ["b", "a", "c"]


@pytest.mark.parametrize("how", ["rebase", "squash", "forge"])
def test_it_is_right_after_the_commits_are_rewritten(repo, how):
    repo.git("switch", "-q", "-c", "work")
    repo.commit("Add (bd-a)", {"a": "1"})
    repo.commit("Try\n\nCloses: bd-b", {"b": "1"})
    revert(repo)
    repo.api.close("c", commit=repo.commit("No link", {"c": "1"}))
    assert shipped(repo, "main..HEAD") == "ac"
    repo.git("switch", "-q", "main")
    repo.commit("Meanwhile", {"other": "1"})
    if how == "rebase":
        repo.git("cherry-pick", "main..work")
    else:
        listed = repo.git("log", "--reverse", "--format=* %B", "main..work")
        repo.git("merge", "-q", "--squash", "work")
        repo.git("commit", "-q", "--no-edit", *["-m", f"Work (#1)\n\n{listed}"] * (how == "forge"))
    assert shipped(repo) == "ac"


def test_recorded_commits_are_found_inside_a_squash_however_long_ago_they_closed(repo):
    repo.git("switch", "-q", "-c", "work")
    old = {"status": "closed", "closed_at": "2020-01-01T00:00:00Z"}
    repo.load([{"id": "bd-e", "commits": [repo.commit("First", {"e": "1"})], **old}])
    repo.api.close("b", commit=repo.commit("Try", {"b": "1"}))
    revert(repo)
    repo.commit("Polish", {"e": "2"})
    repo.git("switch", "-q", "-c", "unmerged", "main")
    repo.api.close("c", commit=repo.commit("Elsewhere", {"c": "1"}))
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--squash", "work")
    repo.git("commit", "-q", "-m", "Work (bd-a)")
    assert shipped(repo) == "ae"


def test_a_cherry_pick_ships_once_and_is_reverted_once(repo):
    hotfix, other = (repo.commit(f"Fix ({name})", {name: "1"}) for name in ("bd-b", "bd-c"))
    repo.git("switch", "-q", "-c", "stable", "v1")
    repo.commit("Prepare", {"notes": "1"})
    repo.git("cherry-pick", hotfix)
    repo.git("tag", "v1.1")
    assert (shipped(repo, "v1..v1.1"), shipped(repo, "v1.1..main")) == ("b", "c")
    repo.git("cherry-pick", other)
    repo.git("merge", "-q", "--no-edit", "main")
    revert(repo, other)
    assert shipped(repo, "v1..HEAD") == "b"


def test_earlier_work_may_be_taken_back_and_brought_back(repo):
    repo.commit("Prepare\n\nRefs: bd-a", {"prepared": "1"})
    repo.commit("Add\n\nCloses: bd-a", {"a": "1"})
    repo.git("tag", "v2")
    revert(repo)
    repo.git("tag", "v3")
    revert(repo)
    spans = ("v1..v2", "v1..v3", "v2..v3", "v3..HEAD", "v2..HEAD")
    assert [shipped(repo, span) for span in spans] == ["a", "", "", "a", ""]
    assert [ids(repo.api.changelog(span)["reverted"]) for span in spans] == [[], [], ["a"], [], []]


def test_commits_name_their_first_tag_or_else_their_branch(repo):
    def holders():
        return [(it.get("tag"), it.get("branch")) for it in repo.api.commits("a")]

    repo.commit("Begin (bd-a)")
    repo.git("switch", "-q", "-c", "aside")
    repo.commit("Go on (bd-a)")
    assert holders() == [(None, "aside"), (None, "main")]
    repo.git("tag", "v2", "main")
    repo.git("tag", "-a", "-m", "Three", "v3")
    assert holders() == [("v3", None), ("v2", None)]
    assert "in v2" in repo.bd("show", "a").out


def test_it_says_when_the_branch_is_behind_what_was_merged(ana):
    ana.commit("Merged by a pool")
    ana.git("push", "-q")
    assert ana.bd("changelog").err == ""
    ana.git("reset", "-q", "--hard", "HEAD~")
    assert "leaves out 1 commit of origin/main" in ana.bd("changelog").err
    ana.git("switch", "-q", "-c", "topic")
    assert ana.bd("changelog").err == ""
