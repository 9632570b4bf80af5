"""A secret leaves every version, and no clone brings it back."""

import shutil
from contextlib import contextmanager
from unittest import mock

import pytest

from bd.git import purge
from bd.store.branch import Branch
from bd.store.redaction import Redaction

from support.world import finish, git, ids, on_server, stored_text, sync

SECRET = "pwd_Zx81Kq0LmN45vBc92TtR"


def redact(clone, *options, code=0):
    return clone.bd("redact", *options, stdin=f"{SECRET}\n".encode(), code=code)


def is_in_history(folder):
    text = git(folder, "log", "-p", "-m", "--format=%B", "ledger").lower()
    return SECRET[4:12].lower() in text


def is_on_disk(clone):
    clone.api.disconnect()
    return SECRET.encode() in stored_text(clone.path)


@contextmanager
def dying_at(owner, name):
    with (
        pytest.raises(KeyboardInterrupt),
        mock.patch.object(owner, name, side_effect=KeyboardInterrupt),
    ):
        yield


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
    assert not is_on_disk(leaked)


def test_the_way_out_for_a_bundle_that_builds_on_the_old_history_works(world, leaked, bob):
    bob.add("new")
    write, read = (("sync", f"--{way}-bundle", world.root / "b") for way in ("to", "from"))
    bob.bd(*write)
    redact(leaked, "--force")
    refusal = leaked.bd(*read, code=1).err
    assert ("redacted" in refusal, "bd sync --no-push" in refusal) == (True, True)
    bob.bd("sync", "--no-push")
    bob.bd(*write)
    leaked.bd(*read)
    assert (is_in_history(world.remote), leaked.api.get("new")["title"]) == (False, "new")


def test_unpushed_changes_lose_the_secrets_of_every_redaction(world, ana, bob):
    others = ["first-pass-1", "third-pass-3"]
    ana.add("x")
    for text in (others[0], SECRET, others[1], "Nothing here"):
        ana.api.update("x", description=f"Use {text}")
    sync(ana, bob)
    bob.api.comment("x", f"Is {SECRET} valid?")
    for secret in (*others, SECRET):
        ana.api.redact(secret, apply=True)
    bob.api.sync()
    assert not is_in_history(world.remote)
    assert bob.api.comments("x")[0]["text"] == "Is [redacted] valid?"


@pytest.mark.parametrize("use", ["before", "never"])
@pytest.mark.parametrize("fetches_again", [False, True])
def test_what_only_git_has_fetched_is_dropped(world, ana, bob, use, fetches_again):
    ana.add("x")
    sync(ana, *[bob] * (use == "before"))
    ana.api.comment("x", SECRET)
    ana.api.sync()
    bob.git("fetch", "-q")
    redact(ana, "--force")
    if fetches_again:
        bob.git("fetch", "-q")
    bob.bd("sync")
    assert not is_on_disk(bob)


@pytest.mark.parametrize("next_command", [["sync"], ["doctor", "--fix"], ["redact", "--force"]])
@pytest.mark.parametrize("step", ["note_tip", "orphan", "purge"])
@pytest.mark.slow_after(2)
def test_the_next_command_finishes_what_a_kill_interrupted(leaked, bob, step, next_command):
    bob.api.comment("x", "Unpushed")
    redact(leaked, "--force")
    with dying_at(Branch if step == "note_tip" else purge, step):
        bob.api.sync()
    assert is_on_disk(bob)
    assert "may still hold" in bob.bd("doctor", code=None).out
    bob.bd(*next_command, stdin=SECRET.encode())
    assert (is_on_disk(bob), len(bob.api.comments("x"))) == (False, 1)


@pytest.mark.parametrize("watcher", ["ana", "bob"])
def test_a_cursor_outlives_two_redactions(leaked, bob, watcher):
    clone = leaked if watcher == "ana" else bob
    cursor = clone.api.changes().cursor
    leaked.api.comment("x", "Also other-pass-2")
    for secret in (SECRET, "other-pass-2"):
        leaked.api.redact(secret, apply=True)
        bob.api.sync()
    leaked.api.escalate("y", "After the rewrite?")
    bob.api.sync()
    for given in (cursor, cursor[:12]):
        assert ids(it for it in clone.api.changes(given) if "id" in it) == ["x", "y"]


def test_a_running_watch_goes_on(leaked, bob):
    watch = bob.start("watch", "--needs-you")
    try:
        assert b"Watching" in watch.stderr.readline()
        redact(leaked, "--force")
        leaked.api.escalate("y", "After the rewrite?")
        assert b"bd-y" in watch.stdout.readline()
    finally:
        watch.kill()
        finish(watch)


@pytest.mark.parametrize("tool", ["filter-branch", "rebase"])
@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_rewrite_by_git_is_followed_too(world, ana, tool, is_overtaken):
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
    if is_overtaken:
        ana.api.claim("y")  # confirmed, and then lost to the force-push
    ana.api.comment("x", "Unpushed")
    hand.git("push", "-qf")
    if is_overtaken:
        ana.bd("sync", code=5)
    assert ana.json("sync", *["--restore-remote"] * is_overtaken)["remote_was"] == "rewritten"
    assert (is_in_history(world.remote), ids(ana.api.held())) == (False, ["y"] * is_overtaken)
    assert ana.api.comments("x")[-1]["text"] == "Unpushed"


def test_a_secret_that_was_never_pushed_needs_no_force_push(world, ana):
    on_server(world, "pre-receive", f"read old new ref; ! git log -p $old..$new | grep -q {SECRET}")
    ana.add("x", description=SECRET)
    assert "bd redact" in ana.bd("sync", code=5).err
    redact(ana, "--force")
    ana.bd("sync")
    assert ana.json("info")["format"] == 3


@pytest.mark.parametrize("text", ["", "abc", "status", "priority", "in_progress"])
def test_text_that_is_no_secret_is_refused_or_not_found(solo, text):
    solo.add("x")
    solo.api.claim("x")
    tip = solo.tip()
    solo.bd("redact", "--force", stdin=text.encode(), code=1)
    assert solo.tip() == tip
