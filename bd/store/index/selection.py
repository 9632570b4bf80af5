"""Choosing and ordering issues in the index."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from bd.errors import InvalidInput
from bd.model import times
from bd.model.events import Identity
from bd.model.filters import Filter, many
from bd.model.issue import PARENT
from bd.model.needs import NeedKind
from bd.model.readers import as_status
from bd.model.states import Situation, State, state_of
from bd.model.text import folded, quoted
from bd.store.index import search
from bd.store.index.conditions import Conditions
from bd.store.index.schema import EXPIRED, HELD_BY_FORGE, IN_PEER, STRANDED, UNLISTED, UNREADABLE
from bd.store.index.view import SITUATION, View

_RANK = ("score DESC", "created", "place")
# Each order ends in the id's place, so that every clone gives the same one.
ORDERS = {
    "ready": ("effective_priority", *_RANK),
    "priority": ("priority", "created DESC", "place"),
    "oldest": ("created", "place"),
    "hybrid": ("created < {recent}", "iif(created < {recent}, 0, priority)", "created", "place"),
    "asc": ("updated", "place"),
    "desc": ("updated DESC", "place"),
    "created": ("created DESC", "place"),
    "updated": ("updated DESC", "place"),
    "closed": ("closed DESC", "place"),
    "due": ("due IS NULL", "due", "priority", "place"),
    "score": _RANK,
    "id": ("place",),
    **{column: (column, "priority", "place") for column in ("title", "status", "type", "assignee")},
}
# It is null for an epic without children, or with only dropped ones.
_CHILDREN_ARE_CLOSED = f"""(
SELECT NOT max(child.live) FROM edges CROSS JOIN issues child ON child.key = source
WHERE target = issues.key AND kind = '{PARENT}' AND child.status != 'deleted'
AND NOT child.dropped
)"""
_EPIC_PROGRESS = f"""
SELECT epic.key, coalesce(sum(NOT child.dropped), 0),
    coalesce(sum(NOT child.live AND NOT child.dropped), 0), coalesce(sum(child.dropped), 0)
FROM (SELECT * FROM issues INDEXED BY issues_by_type
    WHERE type != 'task' AND type = 'epic' AND live AND {{condition}}) epic
LEFT JOIN edges ON target = epic.key AND kind = '{PARENT}'
LEFT JOIN issues child ON child.key = source AND child.status != 'deleted'
GROUP BY epic.key ORDER BY epic.priority, epic.created, epic.place
"""

_MOST_SORTED = 2000
_MARKED = "SELECT key FROM stranded UNION ALL SELECT key FROM cycle_members"
_NEW_SCOPE = "iif(claim IS NULL, scope, NULL)"


class ChildCounts(NamedTuple):
    """An epic's children. The dropped ones are neither `closed` nor part of the `total`."""

    key: str
    total: int
    closed: int
    dropped: int

    @property
    def is_complete(self) -> bool:
        return 0 < self.closed == self.total


class Selection(Conditions):
    """A set of issues, narrowed step by step."""

    def __init__(self, view: View, wanted: Filter) -> None:
        super().__init__(view, wanted)
        self._shown_status = "status"
        self.statuses = list(dict.fromkeys(map(as_status, many(wanted.statuses))))

    def listed(self, *, include_closed: bool) -> Selection:
        """Issues in the statuses asked for; if none were, unclosed ones or all but deleted ones."""
        filters = self._filters
        self.statuses = self.statuses or list(map(as_status, many(filters[-1].statuses)))
        if "all" in self.statuses:
            self.statuses, include_closed = [], True
        if self.statuses:
            return self._in_statuses(self.statuses)
        if include_closed or any(it.closed_after or it.closed_before or it.ids for it in filters):
            return self._where(f"status != 'deleted' AND status NOT IN {UNLISTED}")
        if any(it.needs_you for it in filters):  # some needs are on closed issues
            return self._where(f"status NOT IN {UNLISTED}")
        return self._where(f"live AND status NOT IN {UNLISTED}")

    def ready(self) -> Selection:
        """What counts as ready."""
        return self.startable()._where("NOT for_person")

    def startable(
        self, *, include_deferred: bool = False, include_expired: bool = False
    ) -> Selection:
        """What is ready, and what would be if it did not wait for an answer or an approval."""
        # A deferral whose date has passed is over, so such an issue counts as open.
        self._shown_status = "iif(status = 'deferred', 'open', status)"
        statuses = self.statuses or ["open"]
        self._check_words("status", statuses)
        wanted = json.dumps([*statuses, "deferred"] if "open" in statuses else statuses)
        in_status = "+status IN (SELECT value FROM json_each(?))"
        if include_expired:
            self._where(f"{in_status} OR takeover_at <= ?", wanted, self._view.now)
        else:
            self._where(in_status, wanted)
        if keys := self._filters[0].unblocked:
            is_free = "NOT blocked OR key IN (SELECT value FROM json_each(?))"
            self._where(is_free, json.dumps(keys))._where("live AND workable")
        else:
            self._where("live AND NOT blocked AND workable")
        self._where(f"NOT {STRANDED} AND NOT {HELD_BY_FORGE}")
        if not any(wanted.types for wanted in self._filters):
            self._where("type != 'epic'")
        return self if include_deferred else self._where("hidden_until <= ?", self._view.now)

    def drawn(self) -> Selection:
        """What a picture of the graph can show: closed issues and those of peers too."""
        return self._where("status NOT IN ('deleted', ?)", UNREADABLE)

    def own(self) -> Selection:
        return self._where("status != ?", IN_PEER)

    def expired(self) -> Selection:
        return self._where(EXPIRED.format(now=self._view.now))

    def in_state(
        self, state: State, situations: Mapping[Situation, int] | None = None
    ) -> Selection:
        """The issues for which `state_of` gives this. `situations` spares a look at them all."""
        found = self.situations() if situations is None else situations
        wanted = [it for it in found if state_of(it) == state]
        # Among many, the first in an order are found soonest by that order's index.
        is_common = sum(found[it] for it in wanted) > _MOST_SORTED
        self._among("+status" if is_common else "status", [it.status for it in wanted])
        rows = ", ".join([f"({', '.join('?' * len(Situation._fields))})"] * len(wanted))
        matches = f"(+{SITUATION.format(now=self._view.now)}) IN (VALUES {rows})" if wanted else "0"
        return self._where(matches, *(fact for it in wanted for fact in it))

    def unclosed(self) -> Selection:
        return self._where("live")

    def closed(self) -> Selection:
        return self._where("closed IS NOT NULL")

    def holding(self, query: str) -> Selection:
        """As a filter's `text`, for the first few of very many matches."""
        condition, parameters = search.condition_by_row(query)
        return self._where(condition, *parameters)

    def paused(self, is_paused: bool) -> Selection:
        """Issues whose pause after a failure is still running, or the others."""
        return self._where("(coalesce(retry_at, 0) > ?) = ?", self._view.now, is_paused)

    def without_scopes(self, is_unwanted: Callable[[list[str]], bool]) -> Selection:
        """Leave out the unclaimed issues whose scope is unwanted. Each scope is judged once."""
        found = self._columns("DISTINCT scope")
        unwanted = [scope for (scope,) in found if scope and is_unwanted(scope.split("\n"))]
        is_kept = f"{_NEW_SCOPE} IS NULL OR scope NOT IN (SELECT value FROM json_each(?))"
        return self._where(is_kept, json.dumps(unwanted))

    def open_to_takeover(self) -> Selection:
        return self._where("claim IS NOT NULL AND takeover_at <= ?", self._view.now)

    def expired_or_idle_since(self, instant: int) -> Selection:
        return self._where("lease_end <= ? OR updated <= ?", self._view.now, instant)

    def free_for(self, actor: str) -> Selection:
        """Issues that nobody else holds or is assigned, and those open to a takeover."""
        # With a filter on the assignee, a person hands their own issues to their pool.
        is_lent = self._filters[0].for_pool and any(it.assignee for it in self._filters)
        names = folded(actor), folded(self._view.actor() if is_lent else actor)
        is_free = "claim IS NULL AND (assignee IS NULL OR assignee_name IN (?, ?))"
        return self._where(f"{is_free} OR takeover_at <= ?", *names, self._view.now)

    def dropped(self, is_dropped: bool = True) -> Selection:
        return self._where("dropped" if is_dropped else "NOT dropped")

    def without_proposals(self) -> Selection:
        return self._where("needs IS NULL OR NOT instr(needs, 'proposals')")

    def holding_up_work(self) -> Selection:
        return self._where("score > 0")

    def starting_with(self, start: str) -> Selection:
        return self._where("instr(key, ?) = 1 OR instr(tail, ?) = 1", start.lower(), start.lower())

    def finished_epics(self) -> Selection:
        return self._where(
            f"type = 'epic' AND NOT (blocked OR {STRANDED}) AND {_CHILDREN_ARE_CLOSED}"
        )

    def keys(
        self, order: Sequence[str], limit: int = 0, offset: int = 0, *, grouped: bool = True
    ) -> list[str]:
        """With `grouped`, the statuses that were asked for come in the order given."""
        return [key for (key,) in self._sorted("key", order, limit, offset, grouped)]

    def ranked(self, order: Sequence[str], limit: int) -> list[tuple[Any, ...]]:
        """Each key with the values that it is sorted by, for `merged`."""
        values = ", ".join(term.removesuffix(" DESC") for term in order)
        rows = self._sorted(f"key, {self._shown_status}, {values}", order, limit, 0, True)
        groups = {status: place for place, status in enumerate(self.statuses)}
        return [(key, groups.get(status, 0), *rest) for key, status, *rest in rows]

    def new_scopes(
        self, order: Sequence[str], limit: int, offset: int
    ) -> list[tuple[str, tuple[str, ...]]]:
        """Each key, with the scope that claiming it would add to those under way."""
        rows = self._sorted(f"key, {_NEW_SCOPE}", order, limit, offset, False)
        return [(key, tuple(scope.split("\n")) if scope else ()) for key, scope in rows]

    def _sorted(
        self, columns: str, order: Sequence[str], limit: int, offset: int, grouped: bool
    ) -> list[Any]:
        if limit < 0 or offset < 0:
            raise InvalidInput("A limit or offset cannot be negative", "Use --limit 0 for all.")
        parameters = list(self._parameters)
        if grouped and len(self.statuses) > 1:
            order = [f"(SELECT key FROM json_each(?) WHERE value = {self._shown_status})", *order]
            parameters.append(json.dumps(self.statuses))
        terms = ", ".join(order)
        return self._index.rows(
            f"SELECT {columns} FROM issues WHERE {self._sql} ORDER BY {terms} LIMIT ? OFFSET ?",
            [*parameters, min(limit, times.FOREVER) or -1, min(offset, times.FOREVER)],
        )

    def totals(self, column: str = "status") -> dict[Any, int]:
        """How many issues there are for each value of a column, or for each label."""
        source = "issues LEFT JOIN labels USING (key)" if column == "label" else "issues"
        sql = f"SELECT {column}, count(*) FROM {source} WHERE {self._sql} GROUP BY 1 ORDER BY 1"
        return dict(self._index.rows(sql, self._parameters))

    def _columns(self, names: str) -> list[Any]:
        sql = f"SELECT {names} FROM issues WHERE {self._sql}"
        return self._index.rows(sql, self._parameters)

    def needs(self) -> dict[str, list[NeedKind]]:
        """The kinds of need that each issue has, by key."""
        from bd.store.index.needing import condition  # most lists ask for none

        found: dict[str, list[NeedKind]] = {}
        for kind in get_args(NeedKind):
            holds, given = condition(self._view, kind)
            sql = f"SELECT key FROM issues WHERE {self._sql} AND ({holds})"
            for key in self._index.column(sql, [*self._parameters, *given]):
                found.setdefault(key, []).append(kind)
        return found

    def count(self) -> int:
        total: int = self._columns("count(*)")[0][0]
        return total

    def situations(self) -> dict[Situation, int]:
        """How many issues are in each situation."""
        # Grouping by an index's own columns needs no sorting. Stranding and cycles are not in it.
        facts, plain = SITUATION.format(now=self._view.now), f"key NOT IN ({_MARKED})"
        sql = f"""SELECT {facts}, count(*) FROM issues WHERE {self._sql} AND {plain}
            GROUP BY status, blocked, workable, type, hidden_until, for_person
            UNION ALL SELECT {facts}, 1 FROM issues WHERE {self._sql} AND key IN ({_MARKED})"""
        found: dict[Situation, int] = {}
        for status, *flags, count in self._index.rows(sql, self._parameters * 2):
            situation = Situation(status, *map(bool, flags))
            found[situation] = found.get(situation, 0) + count
        return found

    def titles(self) -> list[tuple[str, str]]:
        """(key, folded title) of those that are work, the oldest first."""
        self._where("workable")
        return self._sorted("key, title", ORDERS["oldest"], 0, 0, False)

    def lives_since(self, instant: int) -> tuple[int, list[int], list[int]]:
        """How many are unclosed, and the times of the creations and closes since then."""
        unclosed = f"{self._sql} AND live AND status NOT IN {UNLISTED}"
        done = f"{self._sql} AND closed >= {instant} AND NOT dropped"
        sql = f"""SELECT count(*), json_group_array(created) FILTER (WHERE created >= {instant})
            FROM issues WHERE {unclosed}"""
        [(left, made)] = self._index.rows(sql, self._parameters)
        ended = self._index.rows(
            f"SELECT min(created, closed), closed FROM issues WHERE {done}", self._parameters
        )
        created = [*json.loads(made), *(at for at, _ in ended if at >= instant)]
        return left, created, [at for _, at in ended]

    def lead_times(self) -> list[int]:
        """From creation to close. An issue imported without a creation time has none."""
        spans = self._columns("iif(closed >= created AND created > 0, closed - created, NULL)")
        return [span for (span,) in spans if span is not None]

    def moved_since(self, instant: int) -> tuple[int, int, int]:
        """How many were closed as done, dropped and created."""
        closed, created = f"closed >= {instant}", f"created >= {instant}"
        sums = f"total({closed} AND NOT dropped), total({closed} AND dropped), total({created})"
        [(done, dropped, made)] = self._columns(sums)
        return int(done), int(dropped), int(made)

    def epic_progress(self, *, childless: bool = False) -> list[ChildCounts]:
        """For each unclosed epic that has children, or for all."""
        rows = self._index.rows(_EPIC_PROGRESS.format(condition=self._sql), self._parameters)
        return [it for it in map(ChildCounts._make, rows) if it.total or it.dropped or childless]

    def _in_statuses(self, statuses: list[str]) -> Selection:
        self._check_words("status", statuses)
        return self._among("status", statuses)


def order_for(name: str, now: int, *, reverse: bool = False) -> list[str]:
    if name.lower() not in ORDERS:
        raise InvalidInput(f"Cannot sort by {quoted(name)}", f"Use one of {', '.join(ORDERS)}.")
    terms = [term.format(recent=now - 2 * times.DAY) for term in ORDERS[name.lower()]]
    if reverse:
        return [term[:-5] if term.endswith(" DESC") else f"{term} DESC" for term in terms]
    return terms


def merged(
    rankings: Sequence[list[tuple[Any, ...]]], order: Sequence[str]
) -> list[tuple[int, str]]:
    """Several ledgers' `ranked` as one list of (which ledger, key)."""
    rows: list[Any] = [(number, *row) for number, ranking in enumerate(rankings) for row in ranking]
    for place, term in reversed(list(enumerate(["group", *order], 2))):
        rows.sort(
            key=lambda row: (row[place] is not None, row[place]), reverse=term.endswith(" DESC")
        )
    return [(number, key) for number, key, *_ in rows]


def search_order(query: str) -> list[str]:
    """Unclosed issues first, and then those whose title holds the first word."""
    first_term = _literal(search.terms_of(query)[0])
    return ["NOT live", f"NOT instr(title, {first_term})", *ORDERS["priority"]]


def stale_order(now: int) -> list[str]:
    """Expired leases first, and then the longest idle."""
    return [f"coalesce(lease_end > {now}, 1)", "updated", "place"]


def aged_order(now: int, step: int) -> list[str]:
    """Ready order in which each `step` of waiting lifts work by one priority.

    The lift has no ceiling, so work of equal age keeps its order; but nothing passes a P0. An
    issue imported without a creation time counts as new.
    """
    waited = f"iif(created = 0, 0, max({now} - created, 0) / {step})"
    return ["effective_priority > 0", f"effective_priority - {waited}", *_RANK]


def returned_last(who: Identity, since: int) -> str:
    """A term of an order: last comes what this worker gave back since then, the latest last."""
    name = _literal(json.dumps([who.actor, who.worker]))
    return f"iif(returned_by = {name} AND returned_at > {since}, returned_at, 0)"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
