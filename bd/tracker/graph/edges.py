"""Adding edges inside a write."""

from __future__ import annotations

from collections.abc import Sequence

from bd.errors import NotFound
from bd.model import edges
from bd.model.issue import BLOCKS, Issue
from bd.model.readers import as_names
from bd.model.text import one_line
from bd.store.transaction import Transaction


def add_blocking_edges(
    tx: Transaction, issue: Issue, blocked_by: Sequence[str], blocks: Sequence[str]
) -> None:
    """Make a stored issue wait for some, and others wait for it. The caller saves the issue."""
    for target in as_names(blocked_by):
        edges.add_edge(issue, target_id(tx, target), BLOCKS, tx.act)
    for target in as_names(blocks):
        waiter = tx.issue(target)
        edges.add_edge(waiter, issue["id"], BLOCKS, tx.act)
        tx.save(waiter)


def target_id(tx: Transaction, reference: str) -> str:
    """The id that an edge should hold. A peer's issue is named as `external:PEER:ID`."""
    if not reference.startswith(edges.EXTERNAL):
        try:
            return str(tx.issue(reference)["id"])
        except NotFound as error:
            from bd.model.peers import only_target

            found = only_target(reference, tx.view.in_peers(reference.strip()))
            if found is None or error.code == "deleted":
                raise
            return found
    there = tx.view.find(reference)
    if there is None:
        tx.warn(f"{one_line(reference)} is in no peer, so it blocks nothing. See `bd peer add`.")
    elif there["status"] == "unknown":
        tx.warn(f"{there['id']} is {there['peer']['news']}. It blocks until it is seen closed.")
    return there["id"] if there else reference
