"""The oldest git that bd allows, and the refusal of an older one."""

import json
import os
import shutil

import pytest

from support.world import ids


@pytest.mark.parametrize("carrier", ["dulwich", "git", "bundle"])
def test_fetched_objects_are_flushed_by_the_setting_of_old_and_of_new_git(world, ana, bob, carrier):
    bob.api.sync()
    ana.add("x")
    options = ()
    if carrier == "bundle":
        ana.bd("sync", "--to-bundle", world.root / "bundle")
        options = ("--no-push", "--from-bundle", world.root / "bundle")
    else:
        ana.api.sync()
    if carrier == "git":
        bob.git("config", "remote.origin.uploadpack", "git upload-pack")
    trace = world.root / "trace"
    trace.mkdir()
    tracing = {"GIT_TRACE2_EVENT": str(trace), "GIT_TRACE2_CONFIG_PARAMS": "core.fsync*"}
    bob.run("sync", *options, env=tracing)
    assert ids(bob.json("list")) == ["x"]
    processes = [list(map(json.loads, path.read_text().splitlines())) for path in trace.iterdir()]
    writer = "index-pack" if carrier == "bundle" else "unpack-objects"
    [events] = [its for its in processes if any(it.get("name") == writer for it in its)]
    settings = {it["param"]: it["value"] for it in events if it["event"] == "def_param"}
    assert settings["core.fsyncobjectfiles"] == "true"
    assert "objects" in settings["core.fsync"]


def test_a_git_before_2_31_is_refused_by_name(world, solo):
    # Such a git prints an option of rev-parse that it does not know.
    old = world.root / "old" / "git"
    old.parent.mkdir()
    echo = 'case $2 in --path-format=*) echo "$2";; esac'
    old.write_text(f'#!/bin/sh\n{echo}\nexec {shutil.which("git")} "$@"\n')
    old.chmod(0o755)
    path = f"{old.parent}{os.pathsep}{os.environ['PATH']}"
    assert "bd needs git 2.31" in solo.run("list", code=1, env={"PATH": path}).err
