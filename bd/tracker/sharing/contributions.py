"""Taking in a contributor's issues and comments from the ledger of a fork."""

from __future__ import annotations

from typing import TypedDict

from bd.formats.layout import issue_path
from bd.model import ids
from bd.model.contributions import as_new_issue, new_comments
from bd.model.issue import Comment, Issue, as_issue, edge_key, same_birth
from bd.model.text import counted
from bd.store.transaction import Transaction
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.rows import Row


class Contribution(TypedDict):
    issues: list[Row]
    comments: list[Comment]  # on issues that were here already, each with its `issue_id`
    dry_run: bool


class Contributions(TrackerBase):
    def take_from(self, url: str, *, dry_run: bool = False) -> Contribution:
        """Copy the new issues and comments of a fork's ledger, named by a URL or a remote.

        It is an ordinary commit and no merge, so no later merge can bring in the fork's claims,
        approvals or config either. It is local until the next sync.
        """
        from bd.store.peers import issues_that_differ  # imports the network

        with self._using_ledger() as ledger:
            ledger.refresh()
            offered = issues_that_differ(ledger.branch, url)

        def operation(tx: Transaction) -> Contribution:
            new_ids = _new_ids(tx, offered)
            taken: Contribution = {"issues": [], "comments": [], "dry_run": dry_run}
            for theirs in offered:
                name = new_ids.get(theirs["id"].lower(), theirs["id"])
                if (ours := tx.find(name)) is None:
                    if theirs["status"] != "deleted" and not tx.view.exists(name.lower()):
                        taken["issues"].append(self._add(tx, theirs, name, new_ids))
                elif ours["status"] != "deleted" and (added := new_comments(ours, theirs)):
                    tx.save({**ours, "comments": [*ours.get("comments", ()), *added]})
                    taken["comments"] += [shapes.comment(ours, it) for it in added]
            amounts = (
                counted(len(taken["issues"]), "issue"),
                counted(len(taken["comments"]), "comment"),
            )
            tx.subject = f"copy {' and '.join(amounts)} from a fork"
            return taken

        return self._rehearse(operation) if dry_run else self._write(operation).value

    def _add(self, tx: Transaction, theirs: Issue, name: str, new_ids: dict[str, str]) -> Row:
        edges = [
            {**edge, "depends_on_id": new_ids.get(edge_key(edge)[0], edge["depends_on_id"])}
            for edge in theirs.get("dependencies", ())
        ]
        fields = {**as_new_issue(theirs), "id": name, "dependencies": edges}
        return shapes.issue(self._ledger, as_issue(tx.put(issue_path(name), fields)))


def _new_ids(tx: Transaction, offered: list[Issue]) -> dict[str, str]:
    """Another id for each of their issues whose own means a different issue here."""
    return {
        theirs["id"].lower(): ids.displaced_id(theirs["id"], theirs["created_at"])
        for theirs in offered
        if (ours := tx.find(theirs["id"])) and not same_birth(ours, theirs)
    }
