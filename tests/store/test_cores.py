import os
import subprocess
import sys

import pytest

from bd.formats.layout import issue_path
from bd.store import cores

from support.world import PATIENCE

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="it would use one core"
)


def script(text):
    """In a process of its own, since pytest's may have threads."""
    prelude = "import os, time; from bd.store import cores; parent = os.getpid(); cores.BATCH = 2\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + text], stdout=subprocess.PIPE, text=True
    )


def test_batches_run_in_other_processes_and_a_dead_ones_work_is_done_here():
    process = script(
        "reader, writer = os.pipe()\n"
        "def work(batch):\n"
        "    if 30 in batch and os.getpid() != parent: os.read(reader, 1); os._exit(1)\n"
        "    return batch, os.getpid() == parent\n"
        "results = cores.in_batches(work, range(40))\n"
        "done = [next(results)]\n"
        "os.write(writer, b'!')  # the child dies only once the first result is here\n"
        "done += results\n"
        "print([it for batch, _ in done for it in batch] == list(range(40)))\n"
        "print(done[0][1], done[15][1])"
    )
    assert process.communicate()[0].split() == ["True", "False", "True"]


def test_the_children_end_when_bd_is_killed():
    process = script(
        "list(cores.in_batches(lambda _: (print(flush=True), time.sleep(600)), range(40)))"
    )
    process.stdout.readline()
    process.kill()
    process.communicate(timeout=PATIENCE)  # the pipe closes only when the last of them has ended
    assert process.returncode == -9


def test_a_large_fresh_clone_is_whole_and_names_a_bad_file(world, ana):
    count = cores.BATCH * 2 + 1
    ana.load({"id": f"bd-n{n}", "status": "closed" if n % 5 else "open"} for n in range(count))
    ana.api.sync()
    hand = world.clone("hand", "--branch", "ledger")
    hand.commit("A typo", {issue_path("bd-n1"): "<<<: ["})
    hand.git("push", "-q")
    fresh = world.clone("fresh")
    first = fresh.run("list", "--all", "--json")
    assert issue_path("bd-n1") in first.err
    assert first.json == [it for it in ana.json("list", "--all") if it["id"] != "bd-n1"]
    assert len(list(fresh.path.glob(".ledger/issues/*/*.yaml"))) == count
    assert fresh.api._ledger.checkout.touched(look="everything") == []
