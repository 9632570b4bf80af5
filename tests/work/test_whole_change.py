"""What reaches the target is the change, whole, and nothing else."""

import pytest

from support.pools import causes, files_on_main, on_main, push
from support.world import git

slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("one_attempt")


def test_work_inside_a_merge_commit_arrives_as_one_commit(pools, ana, bob, world):
    ana.add("a")
    agent = """
        commit; pause; git fetch -q; git merge -q --no-commit origin/main
        touch adapted; git add .; git commit -qm Merge
    """
    with pools.paused(ana, agent, "--merge"):
        push(bob, "Meanwhile", {"bob": ""})
    assert files_on_main(world) == ["a", "adapted", "bob"]
    assert on_main(world) == ["Meanwhile", "Do a"]
    assert git(world.remote, "log", "-1", "--format=%B", "main") == "Do a\n\nRefs: bd-a"


@slow
def test_a_conflict_that_the_agent_resolved_in_a_merge_stays_resolved(pools, ana, bob, world):
    ana.add("a")
    agent = """
        commit shared; pause; git fetch -q; git merge -q origin/main
        echo both > shared; git commit -qam Merge
    """
    with pools.paused(ana, agent, "--merge"):
        push(bob, "Meanwhile", {"shared": "bob\n"})
    assert git(world.remote, "show", "main:shared") == "both"


@slow
@pytest.mark.parametrize("step", ["true", "git fetch -q; git merge -q --no-edit origin/main"])
def test_commits_that_replay_to_the_same_files_keep_their_messages_and_authors(
    pools, ana, bob, world, step
):
    ana.add("a")
    agent = f"export GIT_AUTHOR_NAME=Agent; name=one commit; pause; {step}; name=two commit"
    with pools.paused(ana, agent, "--merge"):
        push(bob, "Meanwhile", {"bob": ""})
    log = git(world.remote, "log", "-3", "--format=%an: %s", "main").splitlines()
    assert log == ["Agent: Do two", "Agent: Do one", "bob: Meanwhile"]


@slow
def test_a_conflict_in_a_commit_that_the_agent_undid_is_no_conflict(pools, ana, bob, world):
    ana.add("a")
    agent = "commit shared; git revert --no-edit HEAD; commit; pause"
    with pools.paused(ana, agent, "--merge"):
        push(bob, "Meanwhile", {"shared": "bob\n"})
    assert on_main(world) == ["Meanwhile", "Do a"]
    assert git(world.remote, "show", "main:shared") == "bob"


def remove_last_commit(clone):
    clone.git("reset", "-q", "--hard", "HEAD~")
    clone.git("push", "-qf")


@slow
@pytest.mark.parametrize("during", ["the job", "the pre-push hook"])
def test_a_commit_that_was_removed_from_the_target_does_not_come_back(
    pools, ana, bob, world, during
):
    ana.add("a")
    push(bob, "Leak a key", {"key": "secret"})
    pools.script(ana.path / ".git/hooks/pre-push", "pause")
    with pools.paused(ana, "commit; pause" if during == "the job" else "commit", "--merge"):
        remove_last_commit(bob)
    assert (on_main(world), files_on_main(world)) == (["Do a"], ["a"])


@slow
@pytest.mark.parametrize("step", ["rebase --no-fork-point", "merge --no-edit"])
def test_an_agent_that_brings_a_removed_commit_along_has_failed(pools, ana, bob, world, step):
    ana.add("a")
    leak = push(bob, "Leak a key", {"key": "secret"})
    agent = f"commit; pause; git fetch -q; git {step} origin/main"
    with pools.paused(ana, agent, "--merge", code=1):
        remove_last_commit(bob)
        push(bob, "Meanwhile", {"bob": ""})
    assert causes(ana)["a"].startswith(f"The change brings back commit {leak[:10]}")
    assert files_on_main(world) == ["bob"]


@slow
def test_only_conflict_markers_that_the_change_adds_fail_it(pools, ana, bob, world):
    markers = f"{'<' * 7} ours\n1\n{'=' * 7}\n2\n{'>' * 7} theirs\n"
    push(bob, "Add an example", {"example": markers})
    ana.add("adds", "edits", "underlines")
    agent = r"""case $name in
        adds) cp example 'my file'; commit;;
        edits) commit example;;
        underlines) printf 'Heading\n=======\n' > notes; commit;;
    esac"""
    pools.run(ana, agent, "--merge", "--jobs", 3, code=1)
    assert causes(ana) == {"adds": "The change has conflict markers in my file"}
    assert files_on_main(world) == ["example", "notes", "underlines"]


@slow
def test_the_check_sees_every_file_though_the_clone_is_sparse(pools, ana, world):
    push(ana, "Add two folders", {"near/file": "", "far/file": ""})
    ana.git("sparse-checkout", "set", "--cone", "near")
    ana.add("a")
    pools.run(ana, "commit", "--merge", "--check", "git checkout -qf && test -e far/file")
    assert on_main(world)[-1] == "Do a"
    assert not (ana.path / "far").exists()


@slow
@pytest.mark.parametrize("attribute", ["-diff", "conflict-marker-size=12"])
def test_conflict_markers_are_found_whatever_the_files_attributes(pools, ana, bob, attribute):
    push(ana, "Add attributes", {".gitattributes": f"shared {attribute}\n"})
    ana.add("a")
    agent = "commit shared; pause; git fetch -q; git merge -q origin/main; git commit -qam Merge"
    with pools.paused(ana, agent, "--merge", code=1):
        push(bob, "Meanwhile", {"shared": "bob\n"})
    assert causes(ana) == {"a": "The change has conflict markers in shared"}


@slow
def test_a_file_that_has_conflict_markers_can_be_moved(pools, ana, bob, world):
    push(bob, "Add an example", {"old": f"{'<' * 7} ours\n{'=' * 7}\n{'>' * 7} theirs\n"})
    ana.add("a")
    pools.run(ana, "mv old new; commit", "--merge")
    assert files_on_main(world) == ["a", "new"]


@pytest.fixture
def driver(ana, bob):
    """Sets the merge driver of the file `list`, which has three lines."""
    push(bob, "Add a list", {".gitattributes": "list merge=own\n", "list": "1\n2\n3\n"})
    ana.add("a")
    return lambda command: ana.git("config", "merge.own.driver", command)


@slow
@pytest.mark.parametrize("more", ["", "touch other;"])
def test_edits_that_a_merge_driver_discards_are_a_conflict(pools, ana, bob, driver, more):
    driver("true")
    with pools.paused(ana, f"{more} commit list; pause", "--merge", code=1):
        push(bob, "Meanwhile", {"list": "bob\n2\n3\n"})
    assert causes(ana) == {"a": "The change conflicts with origin/main in list"}


@slow
@pytest.mark.parametrize(
    ("command", "theirs"),
    [("true", "bob\n2\n3\na\n"), ("git merge-file %A %O %B", "bob\n2\n3\n")],
)
def test_a_merge_driver_that_loses_nothing_is_no_conflict(
    pools, ana, bob, world, driver, command, theirs
):
    driver(command)
    with pools.paused(ana, "touch same; commit list; pause", "--merge"):
        push(bob, "Meanwhile", {"list": theirs, "same": ""})
    assert git(world.remote, "show", "main:list") == "bob\n2\n3\na"


@slow
@pytest.mark.parametrize("rule_is_from", ["the target", "the change"])
def test_a_file_that_is_older_than_its_eol_rule_can_be_stacked(
    pools, ana, bob, world, rule_is_from
):
    push(bob, "Add a script", {"script": "1\r\n"})
    if rule_is_from == "the target":
        push(bob, "Add a rule", {".gitattributes": "script eol=crlf\n"})
    ana.add("a")
    agent = """
        echo 'script eol=crlf' > .gitattributes; git add .gitattributes
        git commit -q --allow-empty -m Rule; commit script; pause
    """
    with pools.paused(ana, agent, "--merge"):
        bob.git("update-index", "--assume-unchanged", "script")
        push(bob, "Meanwhile", {"bob": ""})
    assert on_main(world)[-3:] == ["Meanwhile", "Rule", "Do a"]
    assert git(world.remote, "show", "main:script") == "1\na"
