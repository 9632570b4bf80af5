import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from bd import Tracker

from support.faults import killed_at, steps
from support.world import finish, git, ids, sized, sync


def assert_sound(clone):
    assert clone.json("doctor")["ok"]
    assert clone.git("fsck", "--strict", check=False).returncode == 0


def test_a_write_killed_at_any_step_is_wholly_there_or_wholly_absent(solo):
    solo.add("a", "b")
    solo.api.disconnect()
    outcomes, step = set(), 0
    for number in range(200):
        label = f"try{number}x"
        was_killed = killed_at(
            step, lambda label=label: Tracker(solo.path).update("a", "b", add_labels=[label])
        )
        [has_label] = {label in issue.get("labels", ()) for issue in solo.json("show", "a", "b")}
        files = [Path(issue["path"]).read_text() for issue in solo.json("show", "a", "b")]
        assert [label in text for text in files] == [has_label] * 2
        outcomes.add((was_killed, has_label))
        if not was_killed and (True, True) in outcomes:
            break
        # The number of steps varies with the objects' names, so a run can skip the last few.
        step += 1 if was_killed else -1
    assert outcomes == {(True, False), (True, True), (False, True)}
    assert_sound(solo)


@pytest.mark.slow
def test_a_claim_killed_at_any_step_is_adopted_by_the_retry(ana, bob):
    ana.load({"id": f"bd-r{number:02}"} for number in range(60))
    sync(ana, bob)
    ana.api.disconnect()
    adoptions = 0
    for number, step in enumerate(steps()):
        bob.api.comment("r59", "So that the first push is stale")
        bob.api.sync()
        bob.api.disconnect()
        if not killed_at(step, lambda: Tracker(ana.path).next()):
            break
        intents = [path.stat().st_size for path in ana.path.glob(".git/bd/intents/*")]
        if not any(intents) and ana.json("status")["held"]:
            break  # killed in its last instant, with the answer as good as given
        retry = ana.bd("next", "--json")
        adoptions += "already won" in retry.err
        assert ids(retry.json) == ids(ana.json("status")["held"]) == [f"r{number:02}"]
        ana.bd("close", retry.json[0]["id"])
    assert adoptions > sized(sample=0, whole=1)
    assert_sound(ana)


@pytest.mark.slow
def test_a_sync_killed_at_any_step_loses_nothing(ana, bob):
    for number, step in enumerate(steps()):
        for clone in (ana, bob):
            clone.bd("create", "New")
        bob.bd("sync")
        ana.api.disconnect()
        was_killed = killed_at(step, lambda: Tracker(ana.path).sync())
        ana.bd("sync")
        assert ana.json("count")["count"] == 2 * number + 2
        if not was_killed:
            break
    assert step > 5
    assert_sound(ana)


def test_a_ref_lock_left_by_a_dead_git_is_cleared(solo):
    lock = solo.path / ".git/refs/heads/ledger.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    solo.add("x")
    assert not lock.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no limit on file size to set")
@pytest.mark.parametrize("room", [0, 150, 2_000, 20_000])
def test_a_disk_that_takes_no_more_gives_a_clean_answer(solo, room):
    import resource

    solo.add("x")
    solo.api.disconnect()
    result = solo.run(
        *("comment", "x", os.urandom(600).hex()),
        code=None,
        env={"PYTHONDONTWRITEBYTECODE": "1"},  # or the limit would leave half a .pyc behind
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (result.code, len(solo.api.comments("x"))) in ((0, 1), (1, 0)), result
    assert result.code == 0 or "free space" in result.err
    assert_sound(solo)


def test_writes_survive_a_concurrent_gc(solo):
    stop = threading.Event()

    def collect():
        while not stop.is_set():
            solo.git("gc", "-q", check=False)

    collector = threading.Thread(target=collect)
    collector.start()
    try:
        solo.add(*(f"n{number}" for number in range(40)))
    finally:
        stop.set()
        collector.join()
    assert solo.api.count() == {"count": 40}
    assert_sound(solo)


@pytest.mark.sampled
def test_no_object_is_lost_while_empty_object_folders_are_removed(ana, bob):
    """A gc removes them once. Here that never stops, so that it meets every write and fetch."""
    sweep = (
        "import contextlib, os\n"
        "while True:\n"
        "    for name in os.listdir():\n"
        "        with contextlib.suppress(OSError):\n"
        "            len(name) == 2 and os.rmdir(name)"
    )
    sweeper = subprocess.Popen([sys.executable, "-c", sweep], cwd=ana.path / ".git" / "objects")
    try:
        for number in range(sized(sample=6, whole=25)):
            ana.add(f"a{number}")
            bob.add(f"b{number}")
            bob.api.sync()
            ana.api.sync(push=False)
    finally:
        sweeper.kill()
        sweeper.wait()
    assert_sound(ana)


def test_loose_objects_do_not_pile_up(solo):
    solo.git("config", "gc.auto", "50")
    solo.git("config", "gc.autoDetach", "false")
    with solo.tracker() as tracker:
        for _ in range(600):
            tracker.create("X")
            if list(solo.path.glob(".git/objects/pack/*.pack")):
                break
    assert int(solo.git("count-objects").split()[0]) < 50


@pytest.mark.parametrize("damage", ["missing", "garbage", "cut", "empty"])
def test_a_damaged_index_is_rebuilt_with_the_same_answers(solo, damage):
    solo.add("a")
    solo.add("b", blocked_by=["a"], description="needle")
    questions = [["list"], ["ready"], ["search", "needle"], ["show", "a"]]
    answers = [solo.json(*question) for question in questions]
    index = Path(solo.api.where()["database_path"])
    solo.api.disconnect()
    content = index.read_bytes()
    index.unlink()
    if damage != "missing":
        index.write_bytes({"garbage": b"x" * 9000, "cut": content[:12288], "empty": b""}[damage])
    assert [solo.json(*question) for question in questions] == answers


def test_doctor_finds_and_fixes_an_index_that_is_wrong(solo):
    solo.add("a")
    database = sqlite3.connect(solo.api.where()["database_path"], isolation_level=None)
    database.execute("UPDATE issues SET blocked = 1")
    database.close()
    solo.bd("doctor", code=1)
    solo.bd("doctor", "--fix")
    assert ids(solo.api.ready()) == ["a"]


def test_an_acknowledged_write_is_flushed(solo, monkeypatch):
    if not Path("/proc/self/fd").exists():
        pytest.skip("this needs /proc to name open files")
    solo.add("first")  # so that bd has found the repository before its commands are noted
    flushed, commands = [], []
    fsync, popen = os.fsync, subprocess.Popen
    monkeypatch.setattr(
        os, "fsync", lambda fd: (flushed.append(os.readlink(f"/proc/self/fd/{fd}")), fsync(fd))
    )
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda argv, **k: (commands.append(" ".join(argv)), popen(argv, **k))[1],
    )
    solo.add("x")
    assert [command for command in commands if "core.fsync=" not in command] == []
    assert str(solo.path / ".git/objects" / solo.tip()[:2]) in flushed
    assert flushed[-1] == str(solo.path / ".git/refs/heads")


def test_first_commands_that_race_in_a_fresh_clone_all_work(world, ana):
    ana.add("x")
    ana.api.sync()
    fresh = world.clone("fresh")
    results = [finish(p) for p in [fresh.start("info", "--json") for _ in range(6)]]
    assert len({(result.json["issue_count"], result.json["worker"]) for result in results}) == 1
    assert git(fresh.path, "status", "--porcelain") == ""
