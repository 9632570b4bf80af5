"""Getting agents, their tools and shells ready to use the ledger."""

from __future__ import annotations

from bd.model.filters import EVERYTHING, Filter
from bd.model.values import Record
from bd.store.selection import ORDERS, Selection
from bd.store.view import View
from bd.tracker.base import TrackerBase

SETUP_TARGETS = ("agents", "claude", "codex", "cursor", "beads")
_MOST_TITLES = 200


class Priming(TrackerBase):
    def prime(self, *, full: bool = False, workflow: str | None = None) -> Record:
        """What an agent should know before it starts: `{text, held, ready, ready_total, memories}`.

        The text stays under 2 KB unless `full`. `workflow` replaces its opening instructions.
        """
        from bd.tracker.briefing import brief

        return self._read(lambda view: brief(self._ledger, view, full, workflow))

    def setup(self, target: str, *, remove: bool = False) -> Record:
        """Point a tool at bd, or take that out again: `{target, changed, paths}`."""
        from bd.tracker.integrations import set_up

        with self._using_ledger() as ledger:
            return set_up(ledger, target, remove)

    def titles(self, start: str = "", where: Filter = EVERYTHING) -> dict[str, str]:
        """Titles by id, of the first issues whose id, or its tail, begins with `start`."""

        def answer(view: View) -> dict[str, str]:
            selection = Selection(view, where).listed(include_closed=False)
            selection.where("instr(key, ?) = 1 OR instr(tail, ?) = 1", start.lower(), start.lower())
            issues = view.issues(selection.keys(ORDERS["priority"], _MOST_TITLES))
            return {issue["id"]: issue["title"] for issue in issues}

        return self._read(answer)
