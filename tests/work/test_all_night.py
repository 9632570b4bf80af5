"""Pools in several clones, left alone while things go wrong."""

import pytest

from bd import Filter
from bd.errors import NothingReady
from bd.work.processes import GRACE_SECONDS

from support.pools import STUBBORN, are_gone, ctrl_c, failures, on_main, read_until, worktrees
from support.world import finish, git, until

PLAIN = [f"n{number}" for number in range(13)]
BLOCKERS = {
    "fails": [],
    "hangs": [],
    "gated": [],
    "left": [],
    "right": [],
    "shot": [],
    "orphan": ["shot"],
    **{name: [PLAIN[(at - 1) // 2]] if at else [] for at, name in enumerate(PLAIN)},
    "n11": ["left", "right", "shot"],
    "n12": ["gated", "orphan"],
}
AGENT = """
for blocker in $(sed -n 's/^After://p' "$BD_PROMPT_FILE"); do
    [ -e "$blocker" ] || echo "$name lacks $blocker" >> "$TRACE/faults"
done
case $name in
    fails) exit 1;;
    hangs) grep -q "timed out" || hang;;
    shot) [ $runs != 1 ] || kill -9 $$;;
    orphan) [ -e "$TRACE/restarted" ] || { echo $PPID > "$TRACE/runner"; hang; };;
    gated) grep -q "It is approved" || exec bd plan $BD_ISSUE "One file" --scope gated;;
    left|right)
        grep -q "resolve any conflicts" && git reset -q --hard origin/main
        touch "$TRACE/$name"; await left; await right
        grep -qsx $name shared || echo $name >> shared;;
esac
# A kill may cut off any run after its commit. If the next run added nothing, bd would ask a person.
[ "$(git log -1 --format=%s)" != "Do $name" ] || git reset -q --soft HEAD~
commit
"""


@pytest.mark.slow
def test_two_pools_drain_an_epic_through_every_mishap(pools, ana, world):
    ana.add("epic", issue_type="epic")
    for name, blockers in BLOCKERS.items():
        text = f"After: {' '.join(blockers)}"
        ana.add(name, parent="epic", blocked_by=blockers, description=text, gated=name == "gated")
    assert len(BLOCKERS) == 20
    ana.api.sync()
    pools.agent(AGENT)
    options = ("--jobs", 3, "--merge", "--timeout", "1h", "--watch")
    clones = [world.clone("bob"), world.clone("cyd")]
    runners = [pools.start(clone, *options, is_clocked=True) for clone in clones]

    def wait_for(holds):
        until(lambda: holds() or (not ana.api.wait_for_change(1) and holds()))

    wait_for(lambda: ana.api.list(Filter(awaiting_approval=True)))
    ana.api.approve("gated")
    wait_for(lambda: "questions" in ana.api.get("fails"))

    orphan = pools.hanging("orphan")
    victim = [it.pid for it in runners].index(int((pools.trace / "runner").read_text()))
    runners[victim].kill()
    runners[victim].communicate()
    until(lambda: are_gone(orphan))
    pools.signal("restarted")
    runners[victim] = pools.start(clones[victim], *options, is_clocked=True)

    wait_for(lambda: ana.api.list().total == 3)  # so that only one job can time out
    stuck = until(lambda: pools.survivors("hangs"))
    until(lambda: are_gone(stuck) or pools.clock.skip(3600))
    wait_for(lambda: ana.api.list().total == 2)
    for runner in runners:
        ctrl_c(runner)
        assert finish(runner).err == ""
    assert sorted(on_main(world)) == sorted(f"Do {name}" for name in BLOCKERS if name != "fails")
    assert sorted(git(world.remote, "show", "main:shared").split()) == ["left", "right"]
    assert not (pools.trace / "faults").exists()
    assert pools.runs().count("fails") == 3
    assert [row["id"] for row in ana.api.needs_you()["exhausted"]] == ["bd-fails"]
    assert "timed out" in failures(ana, "hangs")[0]
    assert "signal 9" in failures(ana, "shot")[0]
    assert "conflicts" in "".join(failures(ana, "left") + failures(ana, "right"))
    assert (pools.survivors(), ana.api.workers()) == ([], [])
    assert [worktrees(clone) for clone in clones] == [[], []]


def test_a_job_that_is_cut_off_stops_before_another_clone_can_take_its_issue(pools, ana, world):
    ana.add("a")
    ana.api.sync()
    bob, cable = world.clone("bob"), world.root / "cable"
    cable.symlink_to(world.remote)
    ana.git("remote", "set-url", "origin", cable)
    pools.agent(f"commit; {STUBBORN}")
    pool = pools.start(ana, "--merge", "--lease", "1h", is_clocked=True)
    processes, lease_end = pools.hanging("a"), pools.clock.now + 3600
    cable.unlink()

    pools.clock.set(lease_end - GRACE_SECONDS)
    until((pools.trace / "told").exists)
    assert not are_gone(processes)
    pools.clock.set(lease_end)
    assert read_until(pool, "lost")["message"] == "its lease could not be renewed"
    assert (are_gone(processes), pools.survivors()) == (True, [])
    with pytest.raises(NothingReady):
        bob.tracker(clock=lambda: lease_end).next(include_expired=True)
    bob.tracker(clock=lambda: lease_end + 600).next(include_expired=True)

    cable.symlink_to(world.remote)
    assert read_until(pool, "summary")["issues"] == {"bd-a": "lost"}
    assert (on_main(world), pools.runs()) == ([], ["a"])
    assert ana.api.get("a")["claim"]["actor"] == "bob"
