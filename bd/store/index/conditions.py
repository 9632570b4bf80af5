"""Translating a Filter into conditions on the table of issues."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Self, get_args

from bd.errors import BdError, InvalidInput
from bd.model import config, times
from bd.model.filters import ME, Filter, many, refuse_empty
from bd.model.issue import PARENT
from bd.model.needs import NeedKind
from bd.model.readers import as_priority, as_status, as_type
from bd.model.text import folded, quoted
from bd.model.values import as_text
from bd.store.index import search
from bd.store.index.schema import HAPPENED, STRANDED
from bd.store.index.view import View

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

# A deferral whose date has passed counts as open.
_IN_STATUS = """status IN (SELECT value FROM json_each(?))
    OR ? AND status = 'deferred' AND hidden_until <= ?"""


class Conditions:
    """Conditions that must all hold, with their parameters."""

    def __init__(self, view: View, wanted: Filter) -> None:
        self._view = view
        self._index = view._index
        self._conditions: list[str] = []
        self._parameters: list[object] = []
        self._filters: list[Filter] = []  # `wanted`, and those that narrow it
        self._apply(wanted)

    def narrowed(self, more: Filter) -> Self:
        """Its statuses only narrow, so that no view makes `next` take work that is not open."""
        self._apply(more)
        if (statuses := list(map(as_status, many(more.statuses)))) and "all" not in statuses:
            self._check_words("status", statuses)
            self._where(_IN_STATUS, json.dumps(statuses), "open" in statuses, self._view.now)
        return self

    def among(self, keys: Sequence[str]) -> Self:
        return self._among("key", keys)

    def within(self, reference: str | None) -> Self:
        """This issue and all that is below it. None narrows nothing."""
        if reference is None:
            return self
        key = self._view.resolve(reference)
        return self._where(
            f"key IN (SELECT ? UNION SELECT key FROM ({_BELOW.format(tops='?')}))", key, key
        )

    def needing(self, *kinds: NeedKind) -> Self:
        """Issues with any of these needs."""
        from bd.store.index.needing import condition  # most lists ask for none

        parts = [condition(self._view, kind) for kind in kinds]
        parameters = (it for _, own in parts for it in own)
        return self._where(" OR ".join(sql for sql, _ in parts), *parameters)

    def _where(self, condition: str, *parameters: object) -> Self:
        self._conditions.append(f"({condition})")
        self._parameters += parameters
        return self

    @property
    def _sql(self) -> str:
        return " AND ".join(self._conditions) or "1"

    def _among(self, column: str, choices: Sequence[object]) -> Self:
        return self._where(f"{column} IN (SELECT value FROM json_each(?))", json.dumps(choices))

    def _check_words(self, column: str, words: list[str]) -> None:
        # A misspelt filter must not pass for an empty result.
        known = config.known_statuses if column == "status" else config.known_types
        for word in words:
            if word not in known(self._view.config) and not self._view.is_in_use(column, word):
                raise config.unknown_word(column, word)

    def _apply(self, wanted: Filter) -> None:
        refuse_empty(wanted)
        self._filters.append(wanted)
        self._by_type_and_priority(wanted)
        self._by_people(wanted)
        self._by_fields(wanted)
        self._by_labels(wanted)
        self._by_place(wanted)
        self._by_dates(wanted)
        if wanted.view is not None:
            self._apply_view(wanted.view)
        for more in wanted.also:
            self.narrowed(more)
        if wanted.for_pool:
            self._where("claim IS NULL OR pool IS NOT NULL")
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

    def _by_people(self, wanted: Filter) -> None:
        for role, given in (("assignee", wanted.assignee), ("creator", wanted.created_by)):
            if given:
                name = folded(as_text(given))
                own = folded(self._view.actor()) if name == ME else name
                self._where(f"{role}_name IN (?, ?)", name, own)
        if wanted.unassigned:
            self._where("assignee IS NULL")

    def _by_fields(self, wanted: Filter) -> None:
        if wanted.title:
            self._where("instr(title, ?)", folded(as_text(wanted.title)))
        if wanted.text is not None:
            condition, parameters = search.condition(self._index, wanted.text)
            self._where(condition, *parameters)
        if wanted.ids:
            self.among([self._view.resolve(reference) for reference in many(wanted.ids)])
        if wanted.blocked is not None:
            self._where(f"(blocked OR {STRANDED}) = ?", wanted.blocked)
        if wanted.claimed is not None:
            self._where("claim IS NOT NULL" if wanted.claimed else "claim IS NULL")
        if wanted.awaiting_approval:
            self._where("awaiting_approval")
        if wanted.needs_you:
            self.needing(*get_args(NeedKind))

    def _by_labels(self, wanted: Filter) -> None:
        labelled = "(SELECT key FROM labels WHERE label IN (SELECT value FROM json_each(?)))"
        groups = [[label] for label in many(wanted.labels)] + [many(wanted.labels_any)]
        for group in filter(None, groups):
            self._where(f"key IN {labelled}", json.dumps(group))
        if wanted.without_labels:
            self._where(f"key NOT IN {labelled}", json.dumps(many(wanted.without_labels)))
        if wanted.no_labels:
            self._where("NOT EXISTS (SELECT 1 FROM labels l WHERE l.key = issues.key)")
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
        if kinds := many(wanted.happened):
            from bd.model.happenings import KINDS  # few lists ask for these

            for kind in set(kinds).difference(KINDS):
                raise InvalidInput(f"{quoted(kind)} cannot happen", f"Use {', '.join(KINDS)}.")
            start, end = (
                times.parse_when(when, now, looking_back=True) if when else otherwise
                for when, otherwise in (
                    (wanted.happened_after, 0),
                    (wanted.happened_before, now + 1),
                )
            )
            self._where(f"key IN (SELECT key FROM {HAPPENED})", json.dumps(kinds), start, end)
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
