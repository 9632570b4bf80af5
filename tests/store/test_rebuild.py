"""Unpushed commits that the remote refuses for their content can be made anew."""

import shutil
import subprocess

from support.world import git, need, on_server, sync


def refuse_unless(world, test):
    each = "for c in $(git rev-list $new --not --all)"
    on_server(world, "pre-receive", f"read old new ref; {each}; do {test} || exit 1; done")


def test_unsigned_commits_are_signed(world, ana):
    key = world.root / "key"
    subprocess.run(
        [need(shutil.which("ssh-keygen"), "ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", key],
        check=True,
    )
    refuse_unless(world, "git cat-file commit $c | grep -q ^gpgsig")
    ana.add("x", "y")
    assert "bd sync --rebuild" in ana.bd("sync", code=5).err
    for setting in (["gpg.format", "ssh"], ["user.signingkey", key], ["commit.gpgsign", "true"]):
        ana.git("config", *setting)
    assert ana.json("sync", "--rebuild")["pushed"] == 2
    ana.bd("claim", "x")
    assert git(world.remote, "rev-parse", "ledger") == ana.tip()


def test_a_private_address_is_replaced_also_in_a_merge(world, ana, bob):
    sync(ana, bob)
    ana.git("config", "user.email", "private@example.com")
    ana.bd("create", "Mine")
    bob.add("y")
    bob.api.sync()
    refuse_unless(world, "! git cat-file commit $c | grep -q private@")
    ana.bd("sync", code=5)
    tip = ana.tip()
    ana.bd("sync", "--rebuild", code=5)
    assert ana.tip() == tip
    ana.git("config", "user.email", "public@example.com")
    ana.bd("sync", "--rebuild")
    assert (ana.json("status")["sync"]["unpushed"], ana.json("count")["count"]) == (0, 2)


def test_a_version_that_was_since_replaced_is_left_out(world, ana):
    refuse_unless(world, "! git grep -q hunter2 $c")
    ana.add("x", description="hunter2")
    ana.api.update("x", description="Ask for the password")
    ana.bd("sync", code=5)
    ana.bd("sync", "--rebuild")
    assert world.clone("bob").api.get("x")["description"] == "Ask for the password"


def test_undo_goes_on_from_where_it_was(ana):
    ana.add("x")
    ana.api.update("x", priority=0)
    ana.api.undo()
    ana.git("config", "user.email", "public@example.com")
    ana.bd("sync", "--rebuild")
    assert ana.api.undo()["subject"].startswith("create")
