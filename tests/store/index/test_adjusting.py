"""Standings that are adjusted by difference equal those that are worked out from nothing."""

import random
from collections import defaultdict

import pytest

from bd.formats.layout import issue_path
from bd.store.index import entries, indexer, successors, upkeep
from bd.store.index.database import Index
from bd.store.index.stamps import Stamps

from support.issues import issue

KINDS = ["blocks"] * 3 + ["parent-child"] * 2 + ["related"]


def some_issue(rng, number, kinds):
    """Its edges mostly lead to earlier issues, so that cycles are rare."""
    others = range(number if rng.random() < 0.97 else 14)
    targets = rng.sample(others, min(len(others), rng.randrange(4)))
    return issue(
        id=f"bd-{number}",
        status=rng.choice(["open"] * 5 + ["closed", "deferred"]),
        priority=rng.randrange(5),
        dependencies=[{"depends_on_id": f"bd-{it}", "type": rng.choice(kinds)} for it in targets],
    )


def change(index, issues):
    earlier = upkeep.remember(index, [it["id"] for it in issues])
    for it in issues:
        indexer._forget(index, issue_path(it["id"]))
        entries._add_issue(rows := defaultdict(list), it["id"], it)
        indexer._store(index, rows)
    upkeep.update(index, earlier)


@pytest.mark.parametrize("kinds", [KINDS, [*KINDS * 4, "waits-for"]])
def test_any_few_changes(kinds, tmp_path):
    rng = random.Random(1)
    for _ in range(25):
        index = Index.in_memory(str(tmp_path / "none"))
        for _ in range(40):
            numbers = rng.sample(range(14), rng.choice([1, 1, 2, 3]))
            change(index, [some_issue(rng, number, kinds) for number in numbers])
            assert upkeep.are_current(index)


def test_a_change_at_the_edge_of_a_large_graph_reads_little_of_it(tmp_path):
    index, size = Index.in_memory(str(tmp_path / "none")), 3000
    change(
        index,
        [
            issue(id=f"bd-{n}", dependencies=[f"bd-{(n - 1) // 2}"] if n else [])
            for n in range(size)
        ],
    )
    steps = []
    index._connection.set_progress_handler(lambda: steps.append(1), 100)
    change(index, [issue(id="bd-0", status="closed")])
    change(index, [issue(id=f"bd-{size - 1}", dependencies=["bd-1499", "bd-2000"])])
    assert len(steps) * 100 < size * 5
    assert upkeep.are_current(index)


def test_what_every_write_asks_reads_neither_all_edges_nor_all_files(tmp_path):
    index, size = Index.in_memory(str(tmp_path / "none")), 1000
    change(index, [issue(id=f"bd-{n}", dependencies=[f"bd-{n + 1}"]) for n in range(size)])
    stamps = Stamps(index)
    stamps.record_written({".ledger/issues": 1} | {issue_path(f"bd-{n}"): 1 for n in range(size)})
    steps = []
    index._connection.set_progress_handler(lambda: steps.append(1), 1)
    successors.level(index)
    assert stamps.watched_folders() == [(".ledger/issues", 1)]
    assert len(steps) < size
