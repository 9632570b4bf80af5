"""pre-push, and pre-receive on a self-hosted remote."""

import os
import sys

import pytest

from bd.formats.layout import issue_path

from support.hooks import ONE, TWO, UNKNOWN, add_issues, executable
from support.world import Clone, git


def rejected(clone, *arguments):
    before = git(clone.world.remote, "for-each-ref")
    done = clone.git("push", *arguments, check=False)
    assert done.returncode and git(clone.world.remote, "for-each-ref") == before
    return done.stderr


def test_pre_push_checks_only_what_is_new(ana):
    add_issues(ana)
    ana.commit(f"Already out ({UNKNOWN})")
    ana.git("push", "-q")
    heard = ana.world.root / "heard"
    executable(ana.path / ".git/hooks/pre-push", f'#!/bin/sh\n{{ echo "$1"; cat; }} > "{heard}"\n')
    ana.bd("hooks", "install", "pre-push")

    ana.git("switch", "-q", "-c", "work")
    good, bad = ana.commit(f"Good ({ONE})"), ana.commit("Bad (bd-222222)")
    said = rejected(ana, "origin", "work")
    assert bad[:10] in said and UNKNOWN not in said
    assert heard.read_text() == f"origin\nrefs/heads/work {bad} refs/heads/work {'0' * 40}\n"
    ana.git("push", "-q", "origin", f"{good}:refs/heads/work", "ledger")
    ana.git("push", "-q", "origin", ":work")


@pytest.fixture
def guarded(ana, world):
    """A remote with pre-receive, and a clone that has the ledger branch checked out."""
    [hook] = Clone(world, world.remote).json("hooks", "install")
    assert (hook["name"], hook["installed"]) == ("pre-receive", True)
    add_issues(ana)
    ana.api.sync()
    return world.clone("editor", "-b", "ledger")


def test_pre_receive_refuses_a_rewind_or_deletion(guarded, ana, world):
    assert "would rewind" in rejected(guarded, "--force", "origin", "HEAD~:ledger")
    assert "may not be deleted" in rejected(guarded, "origin", ":ledger")
    ana.git("commit", "-q", "--amend", "--allow-empty", "-m", "Code may be rewritten")
    ana.git("push", "-q", "--force")
    assert ana.api.claim(ONE)[0]["claim"]["lock"] == "remote"
    assert not (world.remote / "bd").exists()


@pytest.mark.parametrize("fault", ["sys.exit(1)", "push_checks.incoming_faults = None"])
def test_a_broken_bd_on_the_server_stops_the_ledger_but_no_code(guarded, ana, tmp_path, fault):
    broken = tmp_path / "broken" / "bd"
    broken.parent.mkdir()
    executable(
        broken,
        f"#!{sys.executable}\nimport runpy, sys\nfrom bd.tracker.code import push_checks\n"
        f"{fault}\nrunpy.run_module('bd', run_name='__main__')\n",
    )
    path = {"PATH": f"{broken.parent}{os.pathsep}{os.environ['PATH']}"}
    done = guarded.git("push", "--force", "origin", "HEAD~:ledger", check=False, env=path)
    assert done.returncode and "takes no push" in done.stderr
    ana.commit("Code")
    ana.git("push", "-q", env=path)


def test_pre_receive_names_each_bad_file(guarded):
    broken, linked = guarded.path / issue_path(ONE), guarded.path / issue_path(UNKNOWN)
    broken.write_text(broken.read_text().replace("priority: 2", "priority: high"))
    linked.parent.mkdir(exist_ok=True)
    linked.symlink_to("../../config.yaml")
    (guarded.path / issue_path(TWO)).rename(guarded.path / ".ledger/issues/misplaced.yaml")
    guarded.git("add", "-A")
    guarded.commit("By hand")
    said = rejected(guarded)
    for words in (
        f'{issue_path(ONE)}:4: priority: "high" is not a priority',
        f"{issue_path(TWO)} is removed",
        f"{issue_path(UNKNOWN)}: it is not a regular file",
        "misplaced.yaml: no ledger file belongs at this path",
    ):
        assert words in said
    git(guarded.world.remote, "update-ref", "-d", "refs/heads/ledger")
    assert "is not a priority" in rejected(guarded)


def test_an_older_server_lets_a_later_format_in(guarded):
    guarded.commit("Upgrade", {".ledger/config.yaml": "format: 4\n", issue_path(ONE): "new: form"})
    done = guarded.git("push", check=False)
    assert done.returncode == 0 and "has format 4" in done.stderr
