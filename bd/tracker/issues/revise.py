"""Saving a form that was opened a while ago, by the merge that a hand edit gets."""

from __future__ import annotations

import copy
from collections.abc import Mapping

from bd.errors import RevisionChanged
from bd.model.edges import set_parent
from bd.model.edits import set_fields
from bd.model.fields import normalize
from bd.model.issue import Issue, by_name
from bd.model.merge import merge_issue
from bd.model.text import listed
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.rows import Row


class EditClash(RevisionChanged):
    """Someone else has changed `fields` in a way that cannot be merged."""

    def __init__(self, issue_id: str, fields: list[str]) -> None:
        self.fields = fields
        super().__init__(
            f"Someone else has changed {listed(fields)} of {issue_id} too",
            f"Read their version with `bd show {issue_id}`, and start from that.",
        )


class Revise(TrackerBase):
    def revise(self, reference: str, changes: Mapping[str, tuple[str, str]]) -> Row:
        """Change fields, or the `parent`. Give each as the text that it had and its new text.

        What others changed meanwhile is merged, as for `edit`. A true clash saves nothing, and
        raises RevisionChanged with the clashing `.fields`. The remote confirms the change.
        """
        was = {name: texts[0] for name, texts in changes.items()}
        wanted = {name: texts[1] for name, texts in changes.items()}

        def change(tx: Transaction, issue: Issue) -> None:
            if wanted.get("parent"):
                wanted["parent"] = tx.issue(wanted["parent"])["id"]
            # Without older conflicts, all that the merge lists are this edit's.
            theirs = normalize({**issue, "conflicts": None})
            merged = merge_issue(_with(tx, theirs, was), _with(tx, theirs, wanted), theirs)
            if clashes := [entry["field"] for entry in merged.pop("conflicts")]:
                # The assignee merges as a part of the status.
                names = ["assignee" if name == "status" else name for name in clashes]
                raise EditClash(issue["id"], names)
            by_name(issue).update({name: merged.get(name) for name in {*theirs, *merged}})

        return self._change("update", [reference], change, confirm=True)[0]


def _with(tx: Transaction, issue: Issue, texts: Mapping[str, str]) -> Issue:
    changed = copy.deepcopy(issue)
    set_fields(changed, {name: texts[name] for name in texts if name != "parent"}, tx.act)
    if "parent" in texts:
        set_parent(changed, texts["parent"] or None, tx.act)
    return normalize(changed)
