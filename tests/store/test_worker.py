"""A copy of a clone is a worker of its own. One that was moved can finish what it held."""

import shutil
import time

import pytest

from support.world import Clock, Clone, ids


def copy_of(clone, name):
    clone.api.disconnect()
    return Clone(clone.world, shutil.copytree(clone.path, clone.world.root / name, symlinks=True))


def test_a_takeover_by_a_copy_displaces_the_holder(ana):
    ana.add("x")
    ana.api.sync()
    one, two = copy_of(ana, "one"), copy_of(ana, "two")
    assert len({it.json("info")["worker"] for it in (ana, one, two)}) == 3
    one.bd("claim", "x", "--lease", "1m")
    [taken] = two.tracker(clock=Clock(time.time() + 600)).claim("x")
    assert taken["claim"]["token"] == 2
    one.bd("close", "x", code=3)


def test_a_copy_does_not_hold_what_its_original_holds(ana):
    ana.add("x")
    ana.api.claim("x")
    assert (copy_of(ana, "copy").api.held(), ids(ana.api.held())) == ([], ["x"])


@pytest.mark.parametrize("how", ["renamed", "moved to another disk", "on another host"])
def test_a_moved_clone_finishes_what_it_held(world, ana, monkeypatch, how):
    ana.add("x", "y")
    ana.api.claim("x")
    worker, moved = ana.api.identity.worker, Clone(world, world.root / "moved")
    ana.api.disconnect()
    if how == "renamed":
        ana.path.rename(moved.path)
    elif how == "moved to another disk":
        shutil.copytree(ana.path, moved.path)
        shutil.rmtree(ana.path)
    else:
        moved = Clone(world, ana.path)
        monkeypatch.setattr("bd.store.local.worker._host", lambda: "a-new-container")
    assert (moved.json("info")["worker"] == worker) == (how == "renamed")
    assert ids(moved.json("status")["held"]) == ids(moved.json("renew")) == ["x"]
    moved.bd("close", "x")
