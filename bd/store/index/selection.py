"""Choosing and ordering issues in the index."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, get_args

from bd.errors import BdError, InvalidInput
from bd.model import lifecycle, times
from bd.model.events import Identity
from bd.model.filters import ME, Filter, many, refuse_empty
from bd.model.issue import PARENT
from bd.model.needs import Need
from bd.model.readers import as_priority, as_status, as_type
from bd.model.states import Situation, State, state_of
from bd.model.text import folded, quoted
from bd.model.values import as_text
from bd.store.index import search
from bd.store.index.schema import IN_PEER, UNLISTED, UNREADABLE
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
_BELOW = f"""
WITH RECURSIVE below (key) AS (
    SELECT source FROM edges WHERE target IN ({{tops}}) AND kind = '{PARENT}'
    UNION SELECT source FROM below CROSS JOIN edges ON target = below.key AND kind = '{PARENT}'
) SELECT key FROM below
"""
_PROJECTS = f"""
SELECT key FROM issues p WHERE type = 'epic' AND status != 'deleted' AND NOT EXISTS (
    SELECT 1 FROM edges CROSS JOIN issues above ON above.key = target
    WHERE source = p.key AND +kind = '{PARENT}' AND above.status != 'deleted')
"""

# It is null for an epic without children.
_CHILDREN_ARE_CLOSED = f"""(
SELECT NOT max(child.live) FROM edges CROSS JOIN issues child ON child.key = source
WHERE target = issues.key AND kind = '{PARENT}' AND child.status != 'deleted'
)"""
_EPIC_PROGRESS = f"""
SELECT epic.key, count(child.key), coalesce(sum(NOT child.live), 0)
FROM (SELECT * FROM issues WHERE live AND type = 'epic' AND {{condition}}) epic
LEFT JOIN edges ON target = epic.key AND kind = '{PARENT}'
LEFT JOIN issues child ON child.key = source AND child.status != 'deleted'
GROUP BY epic.key ORDER BY epic.priority, epic.created, epic.place
"""

_NEEDING = "key IN (SELECT key FROM issues WHERE needs IS NOT NULL AND instr(needs, '{}'))"
_EXPIRED = "claim IS NOT NULL AND lease_end <= {now}"
# A deferral whose date has passed counts as open.
_IN_STATUS = """status IN (SELECT value FROM json_each(?))
    OR ? AND status = 'deferred' AND hidden_until <= ?"""
_NEW_SCOPE = "iif(claim IS NULL, scope, NULL)"


class Selection:
    """A set of issues, narrowed step by step."""

    def __init__(self, view: View, wanted: Filter) -> None:
        self._view = view
        self._index = view._index
        self._conditions: list[str] = []
        self._parameters: list[object] = []
        self._filters: list[Filter] = []  # `wanted`, and those that narrow it
        self._shown_status = "status"
        self._apply(wanted)
        self.statuses = list(dict.fromkeys(map(as_status, many(wanted.statuses))))

    def _where(self, condition: str, *parameters: object) -> Selection:
        self._conditions.append(f"({condition})")
        self._parameters += parameters
        return self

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
        if any(it.needs_you for it in filters):  # a revert or a conflict may be on a closed issue
            return self._where(f"status NOT IN {UNLISTED}")
        return self._where(f"live AND status NOT IN {UNLISTED}")

    def ready(self, *, include_deferred: bool = False, include_expired: bool = False) -> Selection:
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
        if not any(wanted.types for wanted in self._filters):
            self._where("type != 'epic'")
        return self if include_deferred else self._where("hidden_until <= ?", self._view.now)

    def narrowed(self, more: Filter) -> Selection:
        """Its statuses only narrow, so that no view makes `next` take work that is not open."""
        self._apply(more)
        if (statuses := list(map(as_status, many(more.statuses)))) and "all" not in statuses:
            self._check_words("status", statuses)
            self._where(_IN_STATUS, json.dumps(statuses), "open" in statuses, self._view.now)
        return self

    def among(self, keys: Sequence[str]) -> Selection:
        return self._among("key", keys)

    def within(self, reference: str | None) -> Selection:
        """This issue and all that is below it. None narrows nothing."""
        if reference is None:
            return self
        key = self._view.resolve(reference)
        return self._where(
            f"key IN (SELECT ? UNION SELECT key FROM ({_BELOW.format(tops='?')}))", key, key
        )

    def drawn(self) -> Selection:
        """What a picture of the graph can show: closed issues and those of peers too."""
        return self._where("status NOT IN ('deleted', ?)", UNREADABLE)

    def own(self) -> Selection:
        return self._where("status != ?", IN_PEER)

    def expired(self) -> Selection:
        return self._where(_EXPIRED.format(now=self._view.now))

    def needing(self, kind: Need) -> Selection:
        return self._where(self._need(kind))

    def _need(self, kind: Need) -> str:
        expired = _EXPIRED.format(now=self._view.now)
        if kind == "cycles":
            keys = [name.lower() for cycle in self._view.all_cycles() for name in cycle]
            return f"key IN (SELECT value FROM json_each({_literal(json.dumps(keys))}))"
        # As in `needs_of`, a graver reason stands for the lesser ones.
        if kind == "expired":
            return f"{expired} AND NOT {_NEEDING.format('exhausted')}"
        return _NEEDING.format(kind) + (f" AND NOT ({expired})" if kind == "returning" else "")

    def in_state(self, state: State) -> Selection:
        """The issues for which `state_of` gives this."""
        wanted = [it for it in self.situations() if state_of(it) == state]
        self._among("status", [it.status for it in wanted])
        rows = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(wanted))
        matches = f"({SITUATION.format(now=self._view.now)}) IN (VALUES {rows})" if wanted else "0"
        return self._where(matches, *(fact for it in wanted for fact in it))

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
        names = actor, self._view.actor() if is_lent else actor
        is_free = "claim IS NULL AND (assignee IS NULL OR assignee IN (?, ?)) OR takeover_at <= ?"
        return self._where(is_free, *names, self._view.now)

    def without_proposals(self) -> Selection:
        return self._where("needs IS NULL OR NOT instr(needs, 'proposals')")

    def holding_up_work(self) -> Selection:
        return self._where("score > 0")

    def starting_with(self, start: str) -> Selection:
        return self._where("instr(key, ?) = 1 OR instr(tail, ?) = 1", start.lower(), start.lower())

    def finished_epics(self) -> Selection:
        return self._where(f"type = 'epic' AND NOT blocked AND {_CHILDREN_ARE_CLOSED}")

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

    def count(self) -> int:
        total: int = self._columns("count(*)")[0][0]
        return total

    def situations(self) -> dict[Situation, int]:
        """How many issues are in each situation."""
        facts = SITUATION.format(now=self._view.now)
        sql = f"SELECT {facts}, count(*) FROM issues WHERE {self._sql} GROUP BY 1, 2, 3, 4, 5, 6"
        rows = self._index.rows(sql, self._parameters)
        return {Situation(status, *map(bool, flags)): count for status, *flags, count in rows}

    def titles(self) -> list[tuple[str, str]]:
        """(key, folded title) of those that are work, the oldest first."""
        self._where("workable")
        return self._sorted("key, title", ORDERS["oldest"], 0, 0, False)

    def lead_times(self) -> list[int]:
        """From creation to close. An issue imported without a creation time has none."""
        spans = self._columns("iif(closed >= created AND created > 0, closed - created, NULL)")
        return [span for (span,) in spans if span is not None]

    def closed_and_created_since(self, instant: int) -> tuple[int, int]:
        [(closed, created)] = self._columns(
            f"total(closed >= {instant}), total(created >= {instant})"
        )
        return int(closed), int(created)

    def epic_progress(self, *, childless: bool = False) -> list[tuple[str, int, int]]:
        """(key, children, closed children) for each unclosed epic that has children, or for all."""
        rows = self._index.rows(_EPIC_PROGRESS.format(condition=self._sql), self._parameters)
        return [row for row in rows if row[1] or childless]

    @property
    def _sql(self) -> str:
        return " AND ".join(self._conditions) or "1"

    def _among(self, column: str, choices: Sequence[object]) -> Selection:
        return self._where(f"{column} IN (SELECT value FROM json_each(?))", json.dumps(choices))

    def _in_statuses(self, statuses: list[str]) -> Selection:
        self._check_words("status", statuses)
        return self._among("status", statuses)

    def _check_words(self, column: str, words: list[str]) -> None:
        # A misspelt filter must not pass for an empty result.
        known = lifecycle.known_statuses if column == "status" else lifecycle.known_types
        for word in words:
            if word not in known(self._view.config) and not self._view.is_in_use(column, word):
                raise lifecycle.unknown_word(column, word)

    def _apply(self, wanted: Filter) -> None:
        refuse_empty(wanted)
        self._filters.append(wanted)
        self._by_type_and_priority(wanted)
        self._by_fields(wanted)
        self._by_labels(wanted)
        self._by_place(wanted)
        self._by_dates(wanted)
        if wanted.view is not None:
            self._apply_view(wanted.view)
        for more in wanted.also:
            self.narrowed(more)
        if wanted.for_pool:
            self._where("claim IS NULL OR pooled")
            if not any(it.types for it in self._filters):
                self._where("type != 'decision'")

    def _apply_view(self, name: str) -> None:
        from bd.model import views

        try:
            self.narrowed(views.named(self._view.config, name))
        except BdError as error:
            if error.code != "unknown_view":
                error.message = f"The view {quoted(name)} cannot be used. {error.message}"
                error.hint = f"{error.hint} `bd config set views.NAME FILTERS` changes a view."
            raise

    def _by_type_and_priority(self, wanted: Filter) -> None:
        for column, words in (("type", wanted.types), ("type NOT", wanted.without_types)):
            if types := [as_type(word) for word in many(words)]:
                self._check_words("type", types)
                self._among(column, types)
        if wanted.priority is not None:
            given = wanted.priority
            several = given if isinstance(given, list | tuple) else [given]
            if priorities := [as_priority(each) for each in several]:
                self._where(f"priority IN ({', '.join('?' * len(priorities))})", *priorities)
        for comparison, priority in ((">=", wanted.priority_min), ("<=", wanted.priority_max)):
            if priority is not None:
                self._where(f"priority {comparison} ?", as_priority(priority))

    def _by_fields(self, wanted: Filter) -> None:
        if wanted.assignee:
            name = as_text(wanted.assignee)
            self._where("assignee IN (?, ?)", name, self._view.actor() if name == ME else name)
        if wanted.unassigned:
            self._where("assignee IS NULL")
        if wanted.title:
            self._where("instr(title, ?)", folded(as_text(wanted.title)))
        if wanted.text is not None:
            condition, parameters = search.condition(self._index, wanted.text)
            self._where(condition, *parameters)
        if wanted.ids:
            self.among([self._view.resolve(reference) for reference in many(wanted.ids)])
        if wanted.blocked is not None:
            self._where("blocked = ?", wanted.blocked)
        if wanted.claimed is not None:
            self._where("claim IS NOT NULL" if wanted.claimed else "claim IS NULL")
        if wanted.awaiting_approval:
            self._where("awaiting_approval")
        if wanted.needs_you:
            self._where(" OR ".join(map(self._need, get_args(Need))))

    def _by_labels(self, wanted: Filter) -> None:
        labelled = "(SELECT key FROM labels WHERE label IN (SELECT value FROM json_each(?)))"
        groups = [[label] for label in many(wanted.labels)] + [many(wanted.labels_any)]
        for group in filter(None, groups):
            self._where(f"key IN {labelled}", json.dumps(group))
        if wanted.without_labels:
            self._where(f"key NOT IN {labelled}", json.dumps(many(wanted.without_labels)))
        for pair in many(wanted.metadata):
            name, has_value, value = as_text(pair).partition("=")
            if has_value:
                holders = "SELECT key FROM metadata WHERE name = ? AND value = ?"
                self._where(f"key IN ({holders})", name, value)
            else:  # an import may have given the key to every issue, closed ones too
                own = "SELECT 1 FROM metadata m WHERE m.key = issues.key AND name = ?"
                self._where(f"EXISTS ({own})", name)

    def _by_place(self, wanted: Filter) -> None:
        if wanted.parent is not None:
            children = f"SELECT source FROM edges WHERE target = ? AND kind = '{PARENT}'"
            self._where(f"key IN ({children})", self._view.resolve(wanted.parent))
        if wanted.under is not None:
            self._where(f"key IN ({_BELOW.format(tops='?')})", self._view.resolve(wanted.under))
        if wanted.no_project:
            self._where(f"type != 'epic' AND key NOT IN ({_BELOW.format(tops=_PROJECTS)})")

    def _by_dates(self, wanted: Filter) -> None:
        now = self._view.now
        for column in ("created", "updated", "closed"):
            for side, comparison in (("after", ">="), ("before", "<")):
                if when := getattr(wanted, f"{column}_{side}"):
                    instant = times.parse_when(when, now, looking_back=True)
                    self._where(f"{column} {comparison} ?", instant)
        if wanted.overdue:
            self._where("live")._due(True, now, lambda due: times.is_overdue(due, now))
        if wanted.due_before:
            end = times.parse_when(wanted.due_before, now)
            self._due(True, end, lambda due: times.begins(due) < end)
        if wanted.due_after:
            start = times.parse_when(wanted.due_after, now)
            self._due(False, start, lambda due: times.begins(due) < start)

    def _due(self, is_early: bool, around: int, judge: Callable[[str], bool]) -> None:
        """Issues that are due early, or the other dated ones.

        The index knows no zone, so `judge` says which dates near the boundary are early.
        """
        first, last = around - 2 * times.DAY, around + 2 * times.DAY
        sql = "SELECT DISTINCT due_at FROM issues WHERE due BETWEEN ? AND ?"
        early = json.dumps(list(filter(judge, self._index.column(sql, (first, last)))))
        holds = "+due < ? OR due_at IN (SELECT value FROM json_each(?))"
        self._where(f"+due IS NOT NULL AND ({holds}) = ?", first, early, is_early)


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
