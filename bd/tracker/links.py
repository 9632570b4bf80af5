"""Code commits and the issues that they name."""

from __future__ import annotations

from bd.model.values import Record
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase


class Links(TrackerBase):
    def commits(self, reference: str) -> list[Record]:
        """The code commits of an issue, newest first: `{commit, subject, author, at, link}`.

        `link` is how the message names the issue, or `recorded` if only the issue names the commit.
        """

        def answer(view: View) -> list[Record]:
            return shapes.linked_commits(self._ledger, view.issue(reference))

        return self._read(answer, [reference])
