"""Finding issues and reading them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bd.errors import InvalidInput, NotFound, UsageError
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Comment, key_of
from bd.model.text import search_terms
from bd.model.values import Record
from bd.store.index.selection import ORDERS, Selection, order_for, search_order, stale_order
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.graph.claimable import claimable_for, mark_passed_over, next_order
from bd.tracker.results import Page

if TYPE_CHECKING:
    from bd.tracker.rows import Detail, Row


_MOST_TITLES = 200


class Find(TrackerBase):
    """In every method here, a `limit` of 0 means no limit.

    With `peers`, the peers' issues are listed too, each with `peer`. `show` finds them by whole id.
    """

    def show(self, *references: str) -> list[Detail]:
        """Each issue in full: both directions of its edges, comments, events, revision and path."""
        from bd.store.local.shown import PARTS

        def answer(view: View) -> list[Detail]:
            found = [self._detail(view, reference) for reference in references]
            own = [it for it in found if "peer" not in it]
            mark_passed_over(self._session, view, own)
            self._shown.add(own, PARTS, keep=False)
            for issue in own:
                if told := view.unseen_notices_on(key := key_of(issue), lambda: self.identity):
                    issue["notices"] = told
                    ids = [it["id"] for it in told]
                    self._shown.add_notices(self.identity, key, ids, keep=False)
            return found

        return self._read(answer, references)

    def get(self, reference: str) -> Detail:
        """One issue, as `show` gives it."""
        return self.show(reference)[0]

    def comments(self, reference: str) -> list[Comment]:
        """An issue's comments, oldest first."""
        return self._read(
            lambda view: shapes.comments(self._ledger, view.issue(reference)), [reference]
        )

    def labels(self) -> list[Record]:
        """Every label in use, as `{label, count}`."""
        totals = self._read(
            lambda view: Selection(view, EVERYTHING).listed(include_closed=True).totals("label")
        )
        return [{"label": label, "count": count} for label, count in totals.items() if label]

    def titles(self, start: str = "", where: Filter = EVERYTHING) -> dict[str, str]:
        """Titles by id, of the first issues whose id, or its tail, begins with `start`."""

        def answer(view: View) -> dict[str, str]:
            selection = Selection(view, where).listed(include_closed=False)
            selection.starting_with(start)
            issues = view.issues(selection.keys(ORDERS["priority"], _MOST_TITLES))
            return {issue["id"]: issue["title"] for issue in issues}

        return self._read(answer)

    def ready(
        self,
        where: Filter = EVERYTHING,
        *,
        limit: int = 0,
        offset: int = 0,
        sort: str = "ready",
        include_deferred: bool = False,
        claimable: bool = False,
        include_expired: bool = False,
        peers: bool = False,
    ) -> Page:
        """Work that can start now, the most useful first. See each row's `passed_over`.

        With `claimable`, only what `next` would take for this worker, and in its order. With
        `include_expired` too, that includes the claims that it would take over.
        """
        if claimable and (include_deferred or where.statuses or peers):
            raise UsageError(
                "Only this ledger's open work that is not deferred can be claimable",
                "Leave out --status, --include-deferred and --peers.",
            )
        order = order_for(sort, self.now())

        def select(view: View) -> Selection:
            self._name_cycles(view)
            if not claimable:
                return Selection(view, where).startable(include_deferred=include_deferred)
            if sort == "ready":
                order[:] = next_order(view, self.identity)
            return claimable_for(view, where, self.identity.actor, include_expired)

        return self._page(where, select, order, limit, offset, peers=peers)

    def why_nothing_ready(self, where: Filter = EVERYTHING) -> Record:
        """A `message`, a `hint`, and counts such as `blocked`, `claimed` and `expired` leases."""
        from bd.tracker.graph.readiness import why_nothing_ready

        return self._read(lambda view: why_nothing_ready(view, where))

    def blocked(self, where: Filter = EVERYTHING, *, limit: int = 0, offset: int = 0) -> Page:
        """The issues whose state is `blocked`, each with what it is `blocked_by`, if anything."""

        def select(view: View) -> Selection:
            return Selection(view, where).listed(include_closed=False).in_state("blocked")

        page = self._page(where, select, ORDERS["priority"], limit, offset)
        for row in page:
            row["blocked_by_count"] = len(row.setdefault("blocked_by", []))
        return page

    def search(
        self,
        query: str,
        where: Filter = EVERYTHING,
        *,
        limit: int = 0,
        offset: int = 0,
        sort: str | None = None,
    ) -> Page:
        """Issues, closed ones too, whose id, title, text or comments hold every word of `query`.

        A row has `match`, a `field` and an `excerpt` of it, unless its id and title hold them all.
        """
        from bd.model.excerpts import best_excerpt

        def add_match(view: View, row: Row) -> None:
            if found := best_excerpt(view.issue(row["id"]), search_terms(query)):
                row["match"] = {"field": found[0], "excerpt": found[1]}

        where = where._replace(text=query)
        return self._page(
            where,
            lambda view: Selection(view, where).listed(include_closed=True),
            order_for(sort, self.now()) if sort else search_order(query),
            limit,
            offset,
            complete=add_match,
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
            return selection.expired_or_idle_since(idle_since)

        page = self._page(where, select, stale_order(now), limit, 0, grouped=False)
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
        peers: bool = False,
        complete: Callable[[View, Row], None] = lambda view, row: None,
    ) -> Page:
        def answer(view: View) -> Page | None:
            if where.text is not None and may_index and view.is_search_behind():
                return None
            if peers:
                from bd.tracker.issues.in_peers import page_with_peers

                page = page_with_peers(self._ledger, view, select, order, limit, offset)
            else:
                selection = select(view)
                keys = selection.keys(order, limit, offset, grouped=grouped)
                page = Page(shapes.rows(self._ledger, view, keys), selection.totals())
            own = [row for row in page if "peer" not in row]
            mark_passed_over(self._session, view, own)
            for row in own:
                complete(view, row)
            if where.needs_you:
                needs = Selection(view, EVERYTHING).among(list(map(key_of, own))).needs()
                for row in own:
                    shapes.add_needs(view, row, needs.get(key_of(row), []))
            if where.needs_you or where.awaiting_approval:
                from bd.store.local.shown import PLAN, QUESTIONS  # other lists record nothing

                self._shown.add(own, (PLAN, QUESTIONS), keep=False)
            return page

        may_index = self._ledger.branch.is_writable
        while (page := self._read(answer, where.ids)) is None:
            with self._using_ledger() as ledger:
                ledger.index.catch_up_search()
            may_index = False
        return page

    def _detail(self, view: View, reference: str) -> Detail:
        try:
            return shapes.detail(self._ledger, view, view.issue(reference))
        except NotFound:
            from bd.tracker.issues.in_peers import detail_in_peer

            if found := detail_in_peer(self._ledger, view, reference):
                return found
            raise

    def _name_cycles(self, view: View) -> None:
        if cycles := view.cycles():
            from bd.tracker.graph.readiness import describe_cycles  # most ledgers have none

            for message in describe_cycles(cycles):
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
        peers: bool = False,
    ) -> Page:
        """Unclosed issues, or those in `where.statuses`, grouped in the order given there."""
        return self._page(
            where,
            lambda view: Selection(view, where).listed(include_closed=include_closed),
            order_for(sort, self.now(), reverse=reverse),
            limit,
            offset,
            peers=peers,
        )
