"""Finding issues and reading them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bd.errors import InvalidInput
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.text import listed
from bd.model.values import Record
from bd.store import search
from bd.store.selection import ORDERS, Selection, order_for
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.results import Page

_MOST_CYCLES_NAMED = 3


class Finding(TrackerBase):
    """In every method here, a `limit` of 0 means no limit."""

    def show(self, *references: str) -> list[Record]:
        """Each issue in full: both directions of its edges, comments, events, revision and path."""
        return self._read(
            lambda view: [shapes.detail(self._ledger, view, view.issue(ref)) for ref in references],
            references,
        )

    def get(self, reference: str) -> Record:
        """One issue, as `show` gives it."""
        return self.show(reference)[0]

    def comments(self, reference: str) -> list[Record]:
        """An issue's comments, oldest first."""
        return self._read(lambda view: shapes.comments(view.issue(reference)), [reference])

    def labels(self) -> list[Record]:
        """Every label in use, as `{label, count}`."""
        totals = self._read(
            lambda view: Selection(view, EVERYTHING).listed(include_closed=True).totals("label")
        )
        return [{"label": label, "count": count} for label, count in totals.items() if label]

    def ready(
        self,
        where: Filter = EVERYTHING,
        *,
        limit: int = 0,
        offset: int = 0,
        sort: str = "ready",
        include_deferred: bool = False,
    ) -> Page:
        """Work that can start now, the most useful first."""

        def select(view: View) -> Selection:
            self._name_cycles(view)
            return Selection(view, where).ready(include_deferred=include_deferred)

        return self._page(where, select, order_for(sort, self.now()), limit, offset)

    def why_nothing_ready(self, where: Filter = EVERYTHING) -> Record:
        """A `message`, a `hint`, and counts such as `blocked`, `claimed` and `expired` leases."""
        return self._read(lambda view: why_nothing_ready(view, where))

    def blocked(self, where: Filter = EVERYTHING, *, limit: int = 0, offset: int = 0) -> Page:
        """Unclosed issues that wait for others, each with `blocked_by`."""
        where = where._replace(blocked=True)
        return self.list(where, limit=limit, offset=offset, sort="priority")

    def search(
        self,
        query: str,
        where: Filter = EVERYTHING,
        *,
        limit: int = 0,
        offset: int = 0,
        sort: str | None = None,
    ) -> Page:
        """Issues, closed ones too, whose id, title, text or comments hold every word of `query`."""
        where = where._replace(text=query)
        first_term = search.terms_of(query)[0].replace("'", "''")
        best_first = ["NOT live", f"NOT instr(title, '{first_term}')", *ORDERS["priority"]]
        return self._page(
            where,
            lambda view: Selection(view, where).listed(include_closed=True),
            order_for(sort, self.now()) if sort else best_first,
            limit,
            offset,
        )

    def stale(
        self,
        where: Filter = EVERYTHING,
        *,
        days: int = 30,
        expired_only: bool = False,
        limit: int = 0,
    ) -> Page:
        """Issues whose lease has run out, then those unchanged for `days`. See `stale_reason`."""
        if not 0 <= days <= 36500:
            raise InvalidInput(f"{days} is not a number of days", "Use 0 to 36500.")
        now = self.now()
        idle_since = -times.FOREVER if expired_only else now - days * times.DAY
        where = where._replace(statuses=where.statuses or ("open", "in_progress"))

        def select(view: View) -> Selection:
            selection = Selection(view, where).listed(include_closed=False)
            return selection.where("lease_end <= ? OR updated <= ?", now, idle_since)

        expired_first = [f"coalesce(lease_end > {now}, 1)", "updated", "key"]
        page = self._page(where, select, expired_first, limit, 0, grouped=False)
        for row in page:
            is_expired = "claim" in row and times.to_instant(row["claim"]["expires_at"]) <= now
            row["stale_reason"] = "lease_expired" if is_expired else "idle"
        return page

    def _page(
        self,
        where: Filter,
        select: Callable[[View], Selection],
        order: Sequence[str],
        limit: int,
        offset: int,
        *,
        grouped: bool = True,
    ) -> Page:
        def answer(view: View) -> Page | None:
            if where.text is not None and may_index and search.is_behind(view.index):
                return None
            selection = select(view)
            keys = selection.keys(order, limit, offset, grouped=grouped)
            return Page(shapes.rows(self._ledger, view, keys), selection.totals())

        may_index = self._ledger.is_writable
        while (page := self._read(answer, where.ids)) is None:
            with self._using_ledger() as ledger, ledger.lock:
                ledger.mending_index(lambda: search.catch_up(ledger.index, self._session.observer))
            may_index = False
        return page

    def _name_cycles(self, view: View) -> None:
        for message in describe_cycles(view.cycles()):
            self._session.warn_once(message)

    # Last, because from here on the name hides the built-in type.
    def list(
        self,
        where: Filter = EVERYTHING,
        *,
        limit: int = 0,
        offset: int = 0,
        sort: str = "priority",
        reverse: bool = False,
        include_closed: bool = False,
    ) -> Page:
        """Unclosed issues, or those in `where.statuses`, grouped in the order given there."""
        return self._page(
            where,
            lambda view: Selection(view, where).listed(include_closed=include_closed),
            order_for(sort, self.now(), reverse=reverse),
            limit,
            offset,
        )


def describe_cycles(cycles: list[list[str]]) -> list[str]:
    messages = [
        f"These issues wait for each other in a cycle: {_cycle_in_words(cycle)}. "
        "Break it with `bd dep remove A B`."
        for cycle in cycles[:_MOST_CYCLES_NAMED]
    ]
    if len(cycles) > _MOST_CYCLES_NAMED:
        messages.append(f"`bd dep cycles` lists all {len(cycles)} cycles.")
    return messages


def _cycle_in_words(cycle: list[str]) -> str:
    return " → ".join([*cycle, cycle[0]]) if len(cycle) <= 12 else listed(cycle, 12)


def why_nothing_ready(view: View, where: Filter) -> Record:
    from bd.tracker.idleness import explain_idleness

    return explain_idleness(view, where)
