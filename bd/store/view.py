"""Looking things up in the index: documents, ids, edges and standings."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property

from bd.errors import AmbiguousId, NotFound, Refused
from bd.model import config, graph, ids
from bd.model.issue import PARENT, WAITS_FOR, Issue
from bd.model.text import listed, quoted
from bd.model.values import Record
from bd.store import readiness
from bd.store.index import LAST_CONFIG, Index

_FALLBACK_CONFIG = {"format": config.FORMAT, "prefix": "bd"}
_HELD_UP = f"""
WITH RECURSIVE held (key) AS (
    SELECT source FROM edges WHERE target = ?1
    UNION SELECT w.source FROM edges up CROSS JOIN edges w ON w.target = up.target
    WHERE up.source = ?1 AND +up.kind = '{PARENT}' AND w.kind = '{WAITS_FOR}'
    UNION SELECT source FROM held CROSS JOIN edges ON target = held.key AND kind = '{PARENT}'
) SELECT key FROM held CROSS JOIN issues USING (key) WHERE blocked
"""


class View:
    """The ledger at the commit that the index reflects. A key is an id in lower case."""

    def __init__(self, index: Index, now: int) -> None:
        self.index = index
        self.now = now

    @cached_property
    def config(self) -> Record:
        body = self.index.value("SELECT body FROM files WHERE kind = 'config'")
        return json.loads(body or self.index.meta(LAST_CONFIG) or "null") or dict(_FALLBACK_CONFIG)

    def document(self, path: str) -> Record | None:
        body = self.index.value("SELECT body FROM files WHERE path = ?", (path,))
        return json.loads(body) if body else None

    def documents(self, kind: str) -> Iterator[Record]:
        sql = "SELECT body FROM files WHERE kind = ? AND body IS NOT NULL ORDER BY key"
        return map(json.loads, self.index.column(sql, (kind,)))

    def find(self, issue_id: str) -> Issue | None:
        """The issue with exactly this id, if there is a readable one."""
        body = self.file_column("body", issue_id)
        return json.loads(body) if body else None

    def issue(self, reference: str) -> Issue:
        key = self.resolve(reference)
        issue = self.find(key)
        if issue is None:
            raise Refused(
                f"{key} cannot be read: {self.file_column('problem', key)}",
                "Mend that file, or run `bd doctor --fix` to restore its last good version.",
                code="unreadable",
            )
        return issue

    def issues(self, keys: Iterable[str]) -> list[Issue]:
        return [issue for issue in map(self.find, keys) if issue]

    def file_column(self, column: str, issue_id: str) -> str | None:
        sql = f"SELECT {column} FROM files WHERE kind = 'issue' AND key = ?"
        value: str | None = self.index.value(sql, (issue_id.lower(),))
        return value

    def exists(self, key: str) -> bool:
        return bool(self.index.value("SELECT 1 FROM issues WHERE key = ?", (key,)))

    def id_of(self, key: str) -> str:
        return self.index.value("SELECT id FROM issues WHERE key = ?", (key,)) or key

    def resolve(self, reference: str) -> str:
        """The key meant by an id, an id without its prefix, or a leading part of either."""
        text = reference.strip().lower()
        matches = self._matches(text) if text.isascii() and text.isprintable() and text else []
        if not matches:
            raise NotFound(
                f"No issue has the id {quoted(reference)}",
                "Run `bd list` or `bd search WORDS` to find it, or `bd sync` if it is new.",
            )
        if len(matches) > 1:
            names = listed([self.id_of(key) for key in matches[:6]] + matches[6:], 6)
            raise AmbiguousId(
                f"{quoted(reference)} fits several issues: {names}", "Type more of it."
            )
        return matches[0]

    def standing(self, issue_id: str) -> graph.Standing | None:
        return readiness.standing_of(self.index, issue_id.lower())

    def is_blocked(self, issue_id: str) -> bool:
        return bool(
            self.index.value("SELECT blocked FROM issues WHERE key = ?", (issue_id.lower(),))
        )

    def node(self, issue_id: str) -> graph.Node | None:
        """The unclosed blockers and parents of an unclosed issue."""
        return readiness.load_nodes(self.index, [issue_id.lower()]).get(issue_id.lower())

    def blocked_by(self, issue_id: str) -> list[str]:
        """The unmet blockers or, failing those, the blocked parents."""
        node = self.node(issue_id)
        if node is None:
            return []
        keys = node.blockers or [
            key for key in node.parents if (standing := self.standing(key)) and standing.blocked
        ]
        return [self.id_of(key) for key in keys]

    def outgoing(self, key: str) -> list[tuple[str, str]]:
        """(target, kind) for each edge from the issue."""
        return self.index.rows("SELECT target, kind FROM edges WHERE source = ?", (key,))

    def incoming(self, key: str) -> list[tuple[str, str]]:
        """(source, kind) for each edge to the issue, from issues that are not deleted."""
        return self.index.rows(
            "SELECT source, kind FROM edges CROSS JOIN issues ON key = source"
            " WHERE target = ? AND status != 'deleted' ORDER BY created, key",
            (key,),
        )

    def children(self, key: str) -> list[str]:
        return [source for source, kind in self.incoming(key) if kind == PARENT]

    def held_up_by(self, key: str) -> list[str]:
        """The blocked issues that closing this one could free."""
        return self.index.column(_HELD_UP, (key,))

    def cycles(self) -> list[list[str]]:
        """One cycle from each knot of unclosed issues, as ids in the order of waiting."""
        keys = self.index.column("SELECT key FROM issues WHERE in_cycle ORDER BY key")
        if not keys:
            return []
        nodes = readiness.load_nodes(self.index, keys)

        def onward(key: str) -> list[str]:
            return [other for other in nodes[key].blockers + nodes[key].parents if other in nodes]

        firsts = sorted(min(knot) for knot in graph.strong_components(keys, onward))
        paths = (graph.shortest_path(first, first, onward) for first in firsts)
        return [[self.id_of(key) for key in path[:-1]] for path in paths if path]

    def problems(self) -> list[str]:
        """A sentence for each committed file that is set aside."""
        return self.index.column("SELECT problem FROM files WHERE problem IS NOT NULL")

    def conflicted_paths(self) -> list[str]:
        return self.index.column("SELECT path FROM files WHERE conflicted ORDER BY path")

    def is_in_use(self, column: str, word: str) -> bool:
        """Whether some issue has this status or type, as an import may have brought."""
        return bool(self.index.value(f"SELECT 1 FROM issues WHERE {column} = ? LIMIT 1", (word,)))

    def _matches(self, text: str) -> list[str]:
        spellings = [text, *(f"{prefix.lower()}-{text}" for prefix in config.prefixes(self.config))]
        for key in spellings[:2]:
            if self.exists(key):
                return [key]
        exact = {key for key in spellings[2:] if self.exists(key)}
        exact.update(self.index.column("SELECT key FROM issues WHERE tail = ?", (text,)))
        if exact or len(ids.tail(text)) < ids.SHORTEST_FRAGMENT:
            return sorted(exact)
        searches = [("tail", text), *(("key", key) for key in spellings if "-" in key)]
        found = {
            key: status
            for column, start in searches
            for key, status in self.index.rows(
                f"SELECT key, status FROM issues WHERE {column} >= ?1 AND {column} < ?1 || '~'",
                (start,),
            )
        }
        return sorted([key for key in found if found[key] != "deleted"] or found)
