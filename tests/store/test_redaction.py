"""A secret leaves every version, and no clone brings it back."""

import shutil

import pytest

from bd.store.redaction import Redaction

from support.world import git, ids, on_server, stored_text, sync

SECRET = "ghp_Zx81Kq0LmN45vBc92TtR"


def redact(clone, *options, code=0):
    return clone.bd("redact", *options, stdin=f"{SECRET}\n".encode(), code=code)


def is_in_history(folder):
    text = git(folder, "log", "-p", "-m", "--format=%B", "ledger").lower()
    return SECRET[4:12].lower() in text


@pytest.fixture
def leaked(ana, bob):
    ana.add("x", "y", description=f"Call it with KEY={SECRET}.\nA second line")
    ana.api.create(f"{'A long title ' * 3}that has {SECRET}", issue_id="bd-z")
    ana.api.comment("y", f"\x1b{SECRET}")
    ana.api.remember(f"Use {SECRET}")
    sync(ana, bob)
    return ana


def test_the_preview_changes_nothing_and_does_not_repeat_the_secret(leaked):
    tip, said = leaked.tip(), redact(leaked).out
    assert (leaked.tip(), SECRET in said) == (tip, False)
    assert all(words in said for words in ("bd-x", "bd-z", "Rotate", f"--force --tip {tip[:12]}"))


def test_every_clone_follows_and_keeps_its_work_and_its_claims(world, leaked, bob):
    bob.api.claim("y")
    bob.api.comment("x", f"Unpushed, and it has {SECRET} too")
    bob.api.update("x", description=f"Call it twice with KEY={SECRET}.\nA second line")
    bob.git("fetch", "-q")
    bob.git("gc", "-q")
    leaked.commit("A stash that was dropped", {"kept": "by the user"})
    loose = leaked.git("rev-parse", "HEAD")
    leaked.git("reset", "-q", "--hard", "HEAD~")
    assert "Rotate" in redact(leaked, "--force").out
    bob.bd("claim", "z")
    sync(bob, leaked)
    assert not is_in_history(world.remote)
    for clone in (leaked, bob):
        clone.api.disconnect()
        assert SECRET.encode() not in stored_text(clone.path)
        assert clone.json("doctor")["ok"]
        assert clone.git("fsck", "--strict", check=False).returncode == 0
    issue = leaked.api.get("x")
    assert issue["description"].startswith("Call it twice with KEY=[redacted].")
    assert [it["text"] for it in issue["comments"]] == ["Unpushed, and it has [redacted] too"]
    assert sorted(ids(bob.api.held())) == ["y", "z"]
    assert list(bob.api.memories().values()) == ["Use [redacted]"]
    assert (bob.api.conflicts(), leaked.git("cat-file", "-t", loose)) == ([], "commit")


def test_it_rewrites_only_from_the_tip_that_it_saw(world, leaked, bob, monkeypatch):
    tip = leaked.tip()
    bob.api.claim("y")
    redact(leaked, "--force", "--tip", tip, code=3)
    apply = Redaction.apply
    monkeypatch.setattr(Redaction, "apply", lambda it: (bob.api.close("y"), apply(it))[1])
    redact(leaked, "--force", code=3)
    assert git(world.remote, "rev-parse", "ledger") == bob.tip()


def test_a_secret_that_is_pushed_meanwhile_is_not_called_removed(ana, monkeypatch):
    ana.add("x", description=SECRET)
    apply = Redaction.apply
    monkeypatch.setattr(Redaction, "apply", lambda it: (ana.api.claim("x"), apply(it))[1])
    redact(ana, "--force", code=3)


def test_another_process_of_the_clone_may_follow_first(world, ana, monkeypatch):
    ana.add("x", description=SECRET)
    ana.api.sync()
    replace = Redaction._replace_on_remote
    monkeypatch.setattr(
        Redaction, "_replace_on_remote", lambda *them: (replace(*them), ana.api.sync())
    )
    redact(ana, "--force")
    assert (is_in_history(ana.path), ana.tip()) == (False, git(world.remote, "rev-parse", "ledger"))


def test_commits_made_by_hand_lose_it_and_are_not_pushed_back(world, ana, bob):
    hand = world.clone("hand", "--branch", "ledger")
    (hand.path / "wide.txt").write_text(SECRET, "utf-16")
    hand.git("add", "wide.txt")
    hand.commit(f"Note {SECRET}", {"notes/of/mine.txt": SECRET})
    hand.git("push", "-q")
    bob.api.sync()
    redact(ana, "--force")
    bob.api.sync()
    assert not is_in_history(world.remote)
    assert git(world.remote, "show", "ledger:wide.txt") == "[redacted]"


def test_it_leaves_the_keys_of_memories_and_the_subjects_that_name_them(solo):
    key = solo.api.remember(f"Use {SECRET}")["key"]
    solo.api.remember("Ask ana", key=key)
    solo.api.undo()
    for text in ("once", "twice"):  # the key is cut short, and the second gets a suffix
        solo.api.remember(f"{'Long' * 11} {SECRET} {text}")
    shutil.rmtree(solo.path / ".git/objects/info")  # as a copy without empty folders lacks it
    redact(solo, "--force")
    assert (is_in_history(solo.path), len(solo.api.memories())) == (False, 3)


@pytest.mark.parametrize("place", ["issue", "memory"])
def test_unpushed_changes_and_open_editors_do_not_bring_it_back(world, ana, bob, place):
    secret = f"User=sa;Password=({SECRET})"
    write = {
        "issue": lambda clone, text: clone.api.update("x", description=text),
        "memory": lambda clone, text: clone.api.remember(text),
    }[place]
    ana.add("x")
    write(ana, f"Use {secret}.")
    sync(ana, bob)
    file = bob.file("x")
    opened = file.read_text()
    write(bob, f"Use {secret}. Or ask.")
    ana.api.redact(secret, apply=True)
    bob.bd("sync")
    file.write_text(opened.replace("title: x", "title: Mine"))
    bob.bd("sync")
    assert not is_in_history(world.remote)


def test_a_protected_branch_leaves_everything_as_it_was(world, leaked):
    git(world.remote, "config", "receive.denyNonFastForwards", "true")
    tip = leaked.tip()
    assert "Allow a force-push" in redact(leaked, "--force", code=5).err
    assert leaked.tip() == tip


def test_an_old_bundle_does_not_bring_it_back(world, leaked, bob):
    bob.api.comment("x", "Carried")
    bob.git("bundle", "create", "-q", world.root / "b", "ledger")
    redact(leaked, "--force")
    leaked.bd("sync", "--from-bundle", world.root / "b")
    assert (is_in_history(world.remote), len(leaked.api.comments("x"))) == (False, 1)


@pytest.mark.parametrize("tool", ["filter-branch", "rebase"])
def test_a_rewrite_by_git_is_followed_too(world, ana, tool):
    ana.add("x", "y")
    ana.api.comment("x", f"It is {SECRET}")
    ana.api.update("y", priority=0)
    ana.api.sync()
    hand = world.clone("hand", "--branch", "ledger")
    if tool == "rebase":
        hand.git("rebase", "-q", "--onto", "ledger~2", "ledger~1")
    else:
        scrub = f"grep -rl {SECRET} . | xargs -r sed -i s/{SECRET}/GONE/"
        hand.git(
            "filter-branch", "--tree-filter", scrub, env={"FILTER_BRANCH_SQUELCH_WARNING": "1"}
        )
    ana.api.claim("y")  # confirmed, and then lost to the force-push
    ana.api.comment("x", "Unpushed")
    hand.git("push", "-qf")
    assert ana.json("sync")["remote_was"] == "rewritten"
    assert (is_in_history(world.remote), ids(ana.api.held())) == (False, ["y"])
    assert ana.api.comments("x")[-1]["text"] == "Unpushed"


def test_a_secret_that_was_never_pushed_needs_no_force_push(world, ana):
    on_server(world, "pre-receive", f"read old new ref; ! git log -p $old..$new | grep -q {SECRET}")
    ana.add("x", description=SECRET)
    assert "bd redact" in ana.bd("sync", code=5).err
    redact(ana, "--force")
    ana.bd("sync")
    assert ana.json("info")["format"] == 1


@pytest.mark.parametrize("text", ["", "abc", "status", "priority", "in_progress"])
def test_text_that_is_no_secret_is_refused_or_not_found(solo, text):
    solo.add("x")
    solo.api.claim("x")
    tip = solo.tip()
    solo.bd("redact", "--force", stdin=text.encode(), code=1)
    assert solo.tip() == tip
