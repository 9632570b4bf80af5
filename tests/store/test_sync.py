import json

import pytest

from bd import Filter
from bd.errors import BdError, NotFound
from bd.formats import layout

from support.world import Clock, git, ids, sync


def everything(clone):
    return sorted(ids(clone.api.list(include_closed=True)))


def commit_raw(clone, path, content, mode="100644"):
    """Put a file on the ledger branch behind bd's back. None removes it."""
    env = {"GIT_INDEX_FILE": str(clone.world.root / "raw-index")}
    clone.git("read-tree", "ledger", env=env)
    if content is None:
        clone.git("update-index", "--force-remove", path, env=env)
    else:
        blob = clone.git("hash-object", "-w", "--stdin", stdin=content)
        clone.git("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}", env=env)
    tree = clone.git("write-tree", env=env)
    clone.git(
        "update-ref",
        "refs/heads/ledger",
        clone.git("commit-tree", tree, "-p", "ledger", "-m", "raw"),
    )


def test_both_clones_end_with_all_the_issues(world, ana):
    ana.add(*"abcde")
    ana.api.sync()
    bob = world.clone("bob")
    bob.add("f")
    assert bob.json("sync")["outgoing"] == ["bd-f"]
    assert ana.json("sync")["incoming"] == ["bd-f"]
    assert everything(ana) == everything(bob) == list("abcdef")
    assert "Nothing to sync" in ana.bd("sync").out


def test_a_close_and_a_retitle_both_hold_whatever_the_clocks_say(ana, bob):
    ana.add("x")
    sync(ana, bob)
    ana.api.close("x")
    bob.tracker(clock=Clock(4_000_000_000)).update("x", title="New")
    sync(ana, bob)
    issue = ana.api.get("x")
    assert (issue["status"], issue["title"], ana.api.conflicts()) == ("closed", "New", [])
    assert issue["revision"] == bob.api.get("x")["revision"]


def test_a_deleted_issue_stays_deleted_and_keeps_a_late_comment(ana, bob):
    ana.add("x")
    sync(ana, bob)
    ana.api.delete("x")
    bob.api.comment("x", "Wait")
    sync(ana, bob)
    assert everything(bob) == []
    bob.api.reopen("x")
    assert [comment["text"] for comment in bob.api.comments("x")] == ["Wait"]


def test_removals_and_additions_all_hold(ana, bob):
    ana.add("y")
    ana.add("x", labels=["old"], blocked_by=["y"])
    sync(ana, bob)
    ana.api.update("x", remove_labels=["old"])
    ana.api.remove_dependency("x", "y")
    bob.api.update("x", add_labels=["new"])
    sync(ana, bob)
    assert (ana.api.get("x")["labels"], ana.api.dependencies("x")) == (["new"], [])


def test_a_losing_text_is_kept_until_it_is_resolved(ana, bob):
    ana.add("epic", issue_type="epic", description="old")
    sync(ana, bob)
    for clone in (ana, bob):
        name = clone.path.name
        clone.api.comment("epic", name)
        clone.api.note("epic", name)
        clone.add(name, parent="epic")
        clone.api.update("epic", description=f"by {name}")
    ana.api.sync()
    assert "by bob" in bob.bd("sync").out
    ana.api.sync()
    epic = ana.api.get("epic")
    assert [comment["text"] for comment in epic["comments"]] == ["ana", "bob"]
    assert (sorted(ids(epic["dependents"])), epic["notes"]) == (["ana", "bob"], "ana\nbob")
    [conflict] = ana.json("conflicts")
    assert (conflict["current"], conflict["other"]) == ("by ana", "by bob")
    assert "by bob" in ana.bd("show", "epic").out
    ana.bd("resolve", "epic", "--take", "other")
    sync(ana, bob)
    assert (bob.api.get("epic")["description"], bob.api.conflicts()) == ("by bob", [])


def test_config_and_memories_keep_their_clashes(ana, bob):
    for clone, lease in ((ana, "1h"), (bob, "2h")):
        clone.api.configure("claims.lease", lease)
        clone.api.remember(lease, key="k")
    sync(ana, bob)
    assert [conflict["id"] for conflict in ana.api.conflicts()] == ["config", "memory:k"]
    ana.api.resolve("config", take="other")
    ana.api.resolve("memory:k", take="current")
    assert (ana.api.setting("claims.lease"), ana.api.memories(), ana.api.conflicts()) == (
        "2h",
        {"k": "1h"},
        [],
    )


def test_two_ledgers_started_apart_become_one(world):
    git(world.root, "init", "-q", "--bare", world.remote)
    git(world.remote, "config", "receive.denyNonFastForwards", "true")
    ana, bob = world.clone("ana"), world.clone("bob")
    ana.api.init("web")
    bob.api.init("app")
    made = [clone.api.create("Mine")["id"] for clone in (ana, bob)]
    sync(ana, bob)
    assert everything(ana) == everything(bob) == sorted(made)
    assert (bob.api.setting("prefix"), bob.api.setting("other_prefixes")) == ("web", ["app"])
    assert bob.api.conflicts() == []


def test_a_cycle_that_arrives_by_merge_is_named(ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    ana.api.add_dependency("x", "y")
    bob.bd("dep", "add", "y", "x", "--offline")
    ana.api.sync()
    assert "bd-x → bd-y → bd-x" in bob.bd("sync").err
    ready = bob.bd("ready")
    assert "bd-x → bd-y → bd-x" in ready.err
    assert "2 in a cycle" in ready.out
    assert "bd-x → bd-y" in bob.bd("doctor", code=1).out


def test_one_id_forced_in_both_gives_two_issues_and_edges_follow(ana, bob):
    ana.api.create("Ana's", issue_id="bd-same")
    bob.api.create("Bob's", issue_id="bd-SAME")
    bob.add("waiter", blocked_by=["same"])
    ana.api.sync()
    result = bob.bd("sync", "--json")
    new = result.json["renamed"]["bd-SAME"]
    assert new in result.err
    assert (bob.api.get("same")["title"], bob.api.get(new)["title"]) == ("Ana's", "Bob's")
    assert bob.api.get("waiter")["blocked_by"] == [new]


def test_importing_one_file_in_both_gives_each_issue_once(ana, bob):
    for clone in (ana, bob):
        clone.load([{"id": "bd-a"}, {"id": "bd-b", "comments": [{"id": 1, "text": "Hi"}]}])
    bob.api.update("b", add_labels=["mine"])
    sync(ana, bob)
    assert (everything(ana), ana.api.conflicts(), len(ana.api.comments("b"))) == (["a", "b"], [], 1)
    assert ana.api.get("a")["revision"] == bob.api.get("a")["revision"]


@pytest.mark.parametrize("remover", [0, 1])
@pytest.mark.parametrize("target", ["y", "z"])
def test_an_edge_removed_after_crossing_merges_stays_removed(world, ana, bob, remover, target):
    ana.add("x", "y", "z")
    sync(ana, bob)
    clones = (ana, bob)
    for clone, blocker in zip(clones, "yz", strict=True):
        clone.bd("dep", "add", "x", blocker, "--offline")
        clone.api.write_bundle(str(world.root / clone.path.name) + ".bundle")
    for clone, other in (clones, clones[::-1]):
        clone.api.sync(push=False, from_bundle=str(world.root / other.path.name) + ".bundle")
    clones[remover].api.remove_dependency("x", target)
    clones[1 - remover].api.update("x", priority=0)
    sync(ana, bob)
    assert len(bob.git("merge-base", "--all", "ledger^1", "ledger^2").split()) == 2
    assert ids(ana.api.dependencies("x")) == sorted({"y", "z"} - {target})


def test_an_unreachable_remote_is_exit_5_with_the_unpushed_count(world, ana):
    ana.add("a", "b")
    away = world.remote.rename(world.root / "away")
    assert "2 changes not pushed" in ana.bd("sync", code=5).err
    assert ana.json("status")["sync"]["unpushed"] == 2
    ana.bd("sync", "--offline", code=5)
    away.rename(world.remote)
    assert ana.json("sync")["pushed"] == 2


def test_a_refusal_is_shown_once_and_a_bundle_carries_the_changes_out(world, ana, bob):
    ana.add("x")
    sync(ana, bob)
    hook, calls = world.remote / "hooks/pre-receive", world.root / "calls"
    hook.write_text(
        f"#!/bin/sh\necho x >> '{calls}'\necho 'Only your own branch, please' >&2\nexit 1\n"
    )
    hook.chmod(0o755)
    bob.add("y")
    refusal = bob.bd("sync", code=5).err
    assert refusal.count("Only your own branch, please") == 1
    assert "1 change not pushed" in refusal
    assert calls.read_text() == "x\n"
    bob.bd("claim", "x", code=5)
    assert "claim" not in bob.api.get("x")

    hook.unlink()
    bob.bd("sync", "--to-bundle", world.root / "out.bundle")
    ana.add("z")
    ana.bd("sync", "--from-bundle", world.root / "out.bundle")
    assert (bob.json("sync")["pushed"], everything(bob)) == (0, ["x", "y", "z"])
    assert "Cannot use the bundle" in ana.bd("sync", "--from-bundle", calls, code=1).err


def test_only_the_chosen_remote_is_used(world, ana):
    upstream = world.root / "upstream.git"
    git(world.root, "init", "-q", "--bare", upstream)
    before = git(world.remote, "rev-parse", "ledger")
    ana.git("config", "bd.remote", "upstream")
    assert "no such remote" in ana.bd("sync", code=1).err
    ana.git("remote", "add", "upstream", upstream)
    ana.bd("create", "X")
    ana.bd("sync")
    assert (git(upstream, "rev-parse", "ledger"), git(world.remote, "rev-parse", "ledger")) == (
        ana.tip(),
        before,
    )
    ana.bd("config", "set", "bd.remote", "none")
    assert "no remote" in ana.bd("sync").out


def test_a_bad_file_from_the_remote_is_set_aside_and_still_blocks(ana, bob):
    ana.add("bad", "fine")
    ana.add("waiter", blocked_by=["bad"])
    sync(ana, bob)
    commit_raw(ana, layout.issue_path("bd-bad"), "title: [@oops\n")
    ana.git("push", "-q", "origin", "ledger")
    assert "bd-bad.yaml:1" in bob.bd("sync").err
    assert (ids(bob.api.ready()), ids(bob.api.blocked())) == (["fine"], ["waiter"])
    bob.bd("doctor", code=1)
    bob.bd("doctor", "--fix")
    assert ids(bob.api.ready()) == ["bad", "fine"]


def test_nothing_from_the_remote_is_written_outside_the_checkout(world, ana, bob):
    outside = world.root / "outside"
    outside.mkdir()
    shard = layout.issue_path("bd-x").rpartition("/")[0]
    commit_raw(ana, shard, str(outside), mode="120000")
    commit_raw(ana, layout.issue_path("bd-link"), str(outside / "file"), mode="120000")
    commit_raw(ana, "evil.sh", "echo", mode="100755")
    ana.git("push", "-q", "origin", "ledger")
    assert len(bob.json("sync")["set_aside"]) == 2
    bob.add("x")
    assert everything(bob) == ["x"]
    assert not list(outside.iterdir())
    assert not any(path.is_symlink() or path.name == "evil.sh" for path in bob.path.rglob("*"))


def test_an_unknown_field_survives_edits_and_merges(ana, bob):
    ana.load([{"id": "bd-x", "colour": {"hue": [1, None]}}])
    sync(ana, bob)
    ana.api.update("x", priority=0)
    bob.api.close("x")
    sync(ana, bob)
    assert ana.api.get("x")["colour"] == {"hue": [1, None]}


def test_a_later_format_is_refused_by_name_and_never_merged(ana, bob):
    bob.add("x")
    commit_raw(ana, layout.CONFIG, "format: 4\nprefix: bd\n")
    ana.git("push", "-q", "origin", "ledger")
    assert "format 4" in ana.bd("list", code=1).err
    assert "format 4" in bob.bd("sync", code=1).err
    assert everything(bob) == ["x"]


@pytest.mark.slow
def test_two_halves_too_large_for_one_file_are_both_kept(ana, bob):
    ana.add("x")
    sync(ana, bob)
    for clone in (ana, bob):
        for _ in range(5):
            clone.api.comment("x", clone.path.name * 330_000)
    ana.api.sync()
    copy = bob.api.sync()["renamed"]["bd-x"]
    assert [bob.api.comments(name)[0]["author"] for name in ("x", copy)] == ["ana", "bob"]


def test_revisions_agree_with_git_after_a_change_that_was_reverted(world, ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    path = layout.issue_path("bd-x")
    original = ana.git("show", f"ledger:{path}") + "\n"
    commit_raw(ana, path, original.replace("priority: 2", "priority: 1"))
    commit_raw(ana, path, original)
    reverted = ana.tip()
    bob.api.update("y", priority=0)
    sync(ana, bob)
    for clone in (ana, bob, world.clone("cat")):
        assert clone.api.get("x")["revision"].startswith(reverted)


def test_a_file_removed_with_git_is_gone_but_an_edit_keeps_it(ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    for name in "xy":
        commit_raw(ana, layout.issue_path(f"bd-{name}"), None)
    bob.api.comment("y", "Still needed")
    sync(ana, bob)
    assert ids(ana.api.list(Filter())) == ["y"]
    with pytest.raises(NotFound):
        bob.api.get("x")


def test_a_foreign_branch_of_that_name_is_left_alone(world):
    ana = world.repository("ana")
    ana.git("branch", "ledger")
    before = ana.tip()
    for command in ("init", "list"):
        assert "git config bd.branch" in ana.bd(command, code=1).err
    assert ana.tip() == before
    ana.git("config", "bd.branch", "issues")
    ana.bd("init")
    ana.bd("create", "X")
    with pytest.raises(BdError):
        ana.tracker().get("nothing")
    assert ana.git("log", "-1", "--format=%s", "issues").endswith(": X")


def break_file(clone, path, old, new):
    commit_raw(clone, path, clone.git("show", f"ledger:{path}").replace(old, new) + "\n")
    clone.git("push", "-q", "origin", "ledger")


def test_a_merge_with_a_broken_file_keeps_the_claim_and_comments_before_it(ana, bob):
    ana.add("x")
    sync(ana, bob)
    bob.api.comment("x", "Bob's")
    bob.api.claim("x")
    break_file(bob, layout.issue_path("bd-x"), "priority: 2", "priority: high")
    ana.api.comment("x", "Ana's")
    assert "last readable version" in ana.bd("sync").err
    ana.bd("claim", "x", code=3)
    assert [comment["text"] for comment in ana.api.comments("x")] == ["Bob's", "Ana's"]


def test_mending_a_broken_file_cannot_take_its_claim(ana):
    ana.add("x")
    ana.api.claim("x")
    file = ana.file("x")
    break_file(ana, layout.issue_path("bd-x"), "priority: 2", "priority: high")
    ana.api.list()
    mended = file.read_text().replace("priority: high", "priority: 0")
    file.write_text(mended.replace("  actor: ana", "  actor: eve"))
    assert "claim: it cannot be changed by hand" in ana.bd("list").err
    file.write_text(mended)
    assert (ana.api.get("x")["priority"], ids(ana.api.held())) == (0, ["x"])


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_broken_config_leaves_the_last_good_one_in_force(world, ana, is_removed):
    ana.api.configure("prefix", "shop")
    ana.api.configure("gates.all", True)
    ana.add("x")
    broken = "format: 1\nprefix: shop\nclaims.lease: 2 hours\n"
    commit_raw(ana, layout.CONFIG, None if is_removed else broken)
    ana.api.sync()
    for clone in (ana, world.clone("bob")):
        assert "config.yaml" in clone.bd("close", "x", code=1).err
        assert clone.api.create("New")["id"].startswith("shop-")
    ana.api.configure("claims.lease", "2h")
    assert "gates.all: true" in ana.git("show", f"ledger:{layout.CONFIG}")
    assert ana.bd("list").err == ""


def test_odd_issues_do_not_stop_next(ana):
    ana.add("x", priority=0)
    ana.api.claim("x")
    break_file(ana, layout.issue_path("bd-x"), "status: in_progress", "status: open")
    ana.load([{"id": "bd-y", "priority": 0, "claim_token": 10**15 - 1}, {"id": "bd-z"}])
    assert ids(ana.api.next()) == ["z"]
    assert "Claimed, yet not in progress: bd-x" in ana.bd("doctor").out


def test_a_command_is_refused_if_its_own_fetch_gives_the_id_to_another_issue(ana, bob):
    bob.add("x")
    ana.add("x")
    ana.api.sync()
    assert "now means another issue" in bob.bd("claim", "x", code=3).err
    assert bob.api.held() == []


def test_a_clash_that_a_claim_brings_about_is_told(ana, bob):
    ana.add("x", "y")
    sync(ana, bob)
    bob.api.update("y", title="Bob's")
    ana.api.update("y", title="Ana's")
    ana.api.sync()
    assert "to bd-y lost" in bob.bd("claim", "x").err


def test_two_imported_comments_with_one_number_both_stay(ana, bob):
    for clone, text in ((ana, "Ana's"), (bob, "Bob's")):
        clone.load([{"id": "bd-x", "comments": [{"id": 1, "text": text}]}])
    sync(ana, bob)
    assert [comment["text"] for comment in ana.api.comments("x")] == ["Ana's", "Bob's"]


def test_a_copy_made_at_a_limit_holds_no_second_claim(ana, bob):
    def nested(value):
        return {"m": json.loads('{"k":' * 30 + value + "}" * 30)}

    ana.add("x")
    sync(ana, bob)
    bob.api.update("x", metadata=nested("2"))
    bob.tracker(offline=True).claim("x")
    ana.api.update("x", metadata=nested("1"), claim=True)
    bob.bd("sync", code=3)
    assert sorted(issue["status"] for issue in bob.api.list()) == ["in_progress", "open"]


def test_revisions_agree_with_git_in_a_history_too_long_to_index(world, ana, bob, monkeypatch):
    monkeypatch.setattr("bd.store.index.indexer._MOST_COMMITS_ATTRIBUTED", 2)
    ana.add("early", "merged", "theirs", "reverted")
    sync(ana, bob)
    ana.api.comment("merged", "Ana's")
    bob.api.comment("merged", "Bob's")
    bob.api.comment("theirs", "Bob's")
    sync(ana, bob)
    path = layout.issue_path("bd-reverted")
    text = ana.git("show", f"ledger:{path}") + "\n"
    for content in (text.replace("priority: 2", "priority: 1"), text):
        commit_raw(ana, path, content)
    ana.add("late", "last")
    ana.api.sync()
    fresh = world.clone("fresh")
    for name in ("early", "merged", "theirs", "reverted", "last"):
        wanted = ana.git("rev-list", "-1", "ledger", "--", layout.issue_path(f"bd-{name}"))
        assert fresh.api.get(name)["revision"].startswith(f"{wanted}:")
        monkeypatch.setattr("bd.git.log.introductions", None)  # one pass serves them all


def test_an_endless_or_huge_bundle_is_refused(world, ana):
    assert "256 MiB" in ana.bd("sync", "--from-bundle", "/dev/zero", code=1).err
    with (world.root / "huge").open("wb") as file:
        file.write(b"# v2 git bundle\n")
        file.truncate((256 << 20) + 1)
    assert "larger than the limit" in ana.bd("sync", "--from-bundle", file.name, code=1).err
