"""Looking things up in the index: documents, ids, edges and standings."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import AmbiguousId, NotFound, Refused
from bd.model import config, graph, ids
from bd.model.edges import EXTERNAL
from bd.model.events import Identity
from bd.model.issue import BLOCKING_EDGES, PARENT, WAITS_FOR, Issue
from bd.model.states import Situation
from bd.model.text import listed, quoted
from bd.model.values import Record
from bd.store.index import search, standings
from bd.store.index.database import Index, config_in
from bd.store.index.schema import IN_PEER, STRANDED, UNATTRIBUTED
from bd.store.index.standings import GIVEN

if TYPE_CHECKING:
    from bd.model.needs import NoticeRow, Stranding
    from bd.store.index.peers import Peers
    from bd.store.local.shown import Shown


_IN_CYCLE = "SELECT key FROM cycle_members"
SITUATION = f"""status, blocked OR {STRANDED}, hidden_until > {{now}}, workable, type IS 'epic',
    key IN ({_IN_CYCLE}), for_person"""

_HELD_UP = f"""
WITH RECURSIVE held (key) AS (
    SELECT source FROM edges WHERE target = ?1
    UNION SELECT w.source FROM edges up CROSS JOIN edges w ON w.target = up.target
    WHERE up.source = ?1 AND +up.kind = '{PARENT}' AND w.kind = '{WAITS_FOR}'
    UNION SELECT source FROM held CROSS JOIN edges ON target = held.key AND kind = '{PARENT}'
) SELECT key FROM held CROSS JOIN issues USING (key) WHERE blocked
"""

_SCOPES_UNDER_WAY = """
SELECT id, scope FROM issues INDEXED BY issues_by_status
WHERE status IN ('in_progress', 'in_review', 'hooked') AND scope IS NOT NULL ORDER BY key
"""
_HAS_NUMBER = "SELECT 1 FROM issues WHERE numbered > ?1 || ' ' AND numbered < ?1 || '!' LIMIT 1"
AWAITED_ELSEWHERE = f"""
SELECT DISTINCT target FROM edges CROSS JOIN issues ON key = source
WHERE target > '{EXTERNAL}' AND target < '{EXTERNAL}~' AND +kind IN {BLOCKING_EDGES} AND live
"""
_IN_PEERS = f"""
WITH RECURSIVE family (key) AS (
    SELECT ? UNION SELECT target FROM family CROSS JOIN edges ON source = key AND +kind = '{PARENT}'
) SELECT target FROM family CROSS JOIN edges ON source = key
WHERE +target LIKE '{EXTERNAL}%' AND +kind IN {BLOCKING_EDGES}
"""


class Clone(NamedTuple):
    """What a view may need beyond the index. They are functions, since most reads need none."""

    who: Callable[[], Identity]
    shown: Callable[[], Shown]
    peers: Callable[[], Peers]
    code_repository: Callable[[], list[str]]
    is_any_published: Callable[[Collection[str]], bool]


class View:
    """The ledger at the commit that the index reflects. A key is an id in lower case."""

    def __init__(self, index: Index, now: int, clone: Clone) -> None:
        self._index = index
        self._clone = clone
        self.now = now
        self.is_any_published = clone.is_any_published

    def actor(self) -> str:
        return self._clone.who().actor

    @cached_property
    def reader(self) -> Identity | None:
        """The person whom "needs you" means: the actor or, for a pool, its owner.

        It is None if the actor has no name, which a read does not require.
        """
        from bd.model.pools import name_of_pool  # most reads ask for no needs

        try:
            who = self._clone.who()
        except Refused:
            return None
        owner = who.actor.removesuffix(name_of_pool(""))
        return who if owner == who.actor else Identity(owner, who.worker)

    @cached_property
    def unseen_notices(self) -> dict[str, list[NoticeRow]]:
        """The notices that the reader has not looked at, by the key of their issue."""
        return self._unseen_notices(None)

    def unseen_notices_on(self, key: str, who: Callable[[], Identity]) -> list[NoticeRow]:
        """One issue's unseen notices. Empty if `who` is a pool, as it cannot read for its owner."""
        has_any = self._index.value("SELECT 1 FROM notices WHERE key = ?", (key,))
        is_own = has_any and self.reader and self.reader.actor == who().actor
        return self._unseen_notices(key).get(key, []) if is_own else []

    def _unseen_notices(self, key: str | None) -> dict[str, list[NoticeRow]]:
        from bd.store.index.notices import unseen  # most reads ask for none

        who = self.reader
        return unseen(self._index, who, self._clone.shown(), self.now, key) if who else {}

    @cached_property
    def commit(self) -> str:
        commit: str = self._index.meta("commit")
        return commit

    @cached_property
    def config(self) -> Record:
        return config_in(self._index)

    @cached_property
    def peers(self) -> Peers:
        return self._clone.peers()

    def document(self, path: str) -> Record | None:
        body = self._index.value("SELECT body FROM files WHERE path = ?", (path,))
        return json.loads(body) if body else None

    def documents(self, kind: str) -> Iterator[Record]:
        sql = "SELECT body FROM files WHERE kind = ? AND body IS NOT NULL ORDER BY key"
        return map(json.loads, self._index.column(sql, (kind,)))

    def find(self, issue_id: str) -> Issue | None:
        """The issue with exactly this id, if there is a readable one, or a peer's stand-in."""
        if issue_id.startswith(EXTERNAL):
            return self.peers.stand_in(issue_id)
        body = self._of_file("body", self.key_for(issue_id))
        return json.loads(body) if body else None

    def issue(self, reference: str) -> Issue:
        key = self.resolve(reference)
        issue = self.find(key)
        if issue is None:
            raise Refused(
                f"{key} cannot be read: {self._of_file('problem', key)}",
                "Mend that file, or run `bd doctor --fix` to restore its last good version.",
                code="unreadable",
            )
        return issue

    def issues(self, keys: Iterable[str]) -> list[Issue]:
        return [issue for issue in map(self.find, keys) if issue]

    def path_of(self, issue_id: str) -> str:
        return self._of_file("path", issue_id) or ""

    def blob_of(self, issue_id: str) -> str:
        return self._of_file("blob", issue_id) or ""

    def changed_in(self, issue_id: str) -> str | None:
        """The commit that last changed the issue, if the index knows."""
        return self._of_file("changed_in", issue_id)

    def unattributed_blobs(self) -> dict[str, str]:
        """While most files do not know the commit that last changed them: their blobs, by path."""
        if not self._index.meta(UNATTRIBUTED):
            return {}
        return dict(self._index.rows("SELECT path, blob FROM files WHERE changed_in IS NULL"))

    def attribute(self, commits: Mapping[str, str | None], *, is_complete: bool) -> None:
        """Keep the commit that last changed each path. It is a cache, so a busy index is left."""
        with suppress(sqlite3.OperationalError), self._index.transaction():
            if self._index.meta("commit") == self.commit:
                sql = "UPDATE files SET changed_in = ?2 WHERE path = ?1"
                self._index.run_many(sql, commits.items())
                if is_complete:
                    self._index.set_meta(UNATTRIBUTED, None)

    def status_of(self, key: str) -> str | None:
        status: str | None = self._index.value("SELECT status FROM issues WHERE key = ?", (key,))
        return status

    def claimed_in(self, operations: Collection[str]) -> list[Issue]:
        """The issues whose claims these operations made."""
        sql = "SELECT key FROM issues WHERE claim IN (SELECT value FROM json_each(?)) ORDER BY +key"
        return self.issues(self._index.column(sql, (json.dumps(list(operations)),)))

    def claimed_by(self, worker: str) -> list[str]:
        sql = """SELECT key FROM issues INDEXED BY issues_claimed
            WHERE claim IS NOT NULL AND worker = ?"""
        return self._index.column(sql, (worker,))

    def scopes_under_way(self) -> list[tuple[str, list[str]]]:
        """(id, scope) for each issue that has one and is claimed or in review."""
        return [(name, scope.split("\n")) for name, scope in self._index.rows(_SCOPES_UNDER_WAY)]

    def titled_with(self, terms: Sequence[str], least: int, most: int) -> list[str]:
        """Unclosed work whose title holds at least so many of the terms, the likeliest first."""
        shared = " + ".join(["(instr(title, ?) > 0)"] * len(terms))
        sql = f"""SELECT key, {shared} AS shared FROM issues INDEXED BY issues_titles
            WHERE live AND workable AND shared >= ?
            ORDER BY shared DESC, length(title), key LIMIT ?"""
        return self._index.column(sql, (*terms, least, most))

    def has_ids_of(self, prefix: str, length: int) -> bool:
        """Whether some id has this prefix and then this many characters."""
        sql = "SELECT 1 FROM issues WHERE key GLOB ? LIMIT 1"
        return bool(self._index.value(sql, (f"{prefix}-{'?' * length}",)))

    def nodes(self) -> dict[str, graph.Node]:
        """Every unclosed issue, with its unclosed blockers and parents."""
        return standings.load_nodes(self._index)

    def work_facts(self) -> list[tuple[str, bool, int | None, bool]]:
        """(key, is an epic, estimate, is work) for each unclosed issue."""
        return self._index.rows(
            "SELECT key, type IS 'epic', estimate, workable FROM issues WHERE live"
        )

    def some_matches(self, query: str, most: int) -> list[str]:
        """The keys of issues that hold the words, in no order. With -1 for `most`, all of them."""
        return search.some_matches(self._index, query, most)

    def is_search_behind(self) -> bool:
        return search.is_behind(self._index)

    def key_for(self, word: str) -> str:
        """The word in lower case; or for `#12`, the key of this repository's issue 12."""
        if word.startswith("#") and word.isascii() and self._index.value(_HAS_NUMBER, (word,)):
            sql = f"SELECT key FROM issues WHERE numbered IN ({GIVEN}) AND +status != 'deleted'"
            names = [f"{word} {name}" for name in self._code_repository]
            keys = self._index.column(sql, (json.dumps(names),))
            return keys[0] if len(keys) == 1 else word
        return word.lower()

    def numbers_of(self, keys: Collection[str]) -> dict[str, str]:
        """The key that each `#12` stands for, among these."""
        sql = f"SELECT key, numbered FROM issues WHERE key IN ({GIVEN}) AND +numbered IS NOT NULL"
        found = {it.split()[0]: key for key, it in self._index.rows(sql, (json.dumps(list(keys)),))}
        return {number: key for number, key in found.items() if self.key_for(number) == key}

    @cached_property
    def _code_repository(self) -> list[str]:
        return self._clone.code_repository()

    def exists(self, key: str) -> bool:
        return bool(self._index.value("SELECT 1 FROM issues WHERE key = ?", (key,)))

    def id_of(self, key: str) -> str:
        return self._index.value("SELECT id FROM issues WHERE key = ?", (key,)) or key

    def resolve(self, reference: str) -> str:
        """The key meant by an id, an id without its prefix, or a leading part of either."""
        text = self.key_for(reference.strip())
        is_own = text.isascii() and text.isprintable() and not text.startswith(EXTERNAL)
        matches = self._matches(text) if text and is_own else []
        if not matches and is_own and (elsewhere := self.in_peers(text)):
            raise NotFound(
                f"{quoted(reference)} is in a peer, as {listed(elsewhere)}",
                "bd only reads a peer. Use `bd show`, or work in a clone of that repository.",
            )
        if not matches:
            hint = "Run `bd list` or `bd search WORDS` to find it, or `bd sync` if it is new."
            if "-" in text and not text.startswith(tuple(config.prefixes(self.config))):
                hint += " If it is another repository's, see `bd peer add --help`."
            raise NotFound(f"No issue has the id {quoted(reference)}", hint)
        if len(matches) > 1:
            names = listed([self.id_of(key) for key in matches[:6]] + matches[6:], 6)
            raise AmbiguousId(
                f"{quoted(reference)} fits several issues: {names}", "Type more of it."
            )
        return matches[0]

    def standing(self, issue_id: str) -> graph.Standing | None:
        return standings.standing_of(self._index, issue_id.lower())

    def situation(self, issue_id: str) -> Situation:
        sql = f"SELECT {SITUATION.format(now=self.now)} FROM issues WHERE key = ?"
        if issue_id.startswith(EXTERNAL) and (found := self.find(issue_id)):
            return Situation(found["status"], is_workable=False)
        for status, *flags in self._index.rows(sql, (issue_id.lower(),)):
            return Situation(status, *map(bool, flags))
        return Situation("open")

    def node(self, issue_id: str) -> graph.Node | None:
        """The unclosed blockers and parents of an unclosed issue."""
        return standings.load_nodes(self._index, [issue_id.lower()]).get(issue_id.lower())

    def blocked_by(self, issue_id: str) -> list[str]:
        """The unmet blockers or, failing those, the blocked parents; and what strands it."""
        node = self.node(issue_id)
        if node is None:
            return []
        keys = node.blockers or [
            key for key in node.parents if (standing := self.standing(key)) and standing.blocked
        ]
        dropped = (it["dropped"] for it in self.strandings(issue_id))
        return list(dict.fromkeys([*map(self.id_of, keys), *dropped]))

    def strandings(self, issue_id: str) -> list[Stranding]:
        """The edges to dropped issues that hold this one up."""
        sql = "SELECT waiter, dropped FROM stranded WHERE key = ?"
        return [
            {"waiter": self.id_of(waiter), "dropped": self.id_of(dropped)}
            for waiter, dropped in self._index.rows(sql, (issue_id.lower(),))
        ]

    def stranders(self) -> set[str]:
        """The keys of the dropped issues that strand others."""
        return set(self._index.column("SELECT dropped FROM stranded"))

    def stranded_by(self, key: str) -> list[str]:
        """The ids of the issues that this dropped one holds up."""
        sql = "SELECT DISTINCT key FROM stranded WHERE dropped = ? ORDER BY key"
        return list(map(self.id_of, self._index.column(sql, (key,))))

    def outgoing(self, key: str) -> list[tuple[str, str]]:
        """(target, kind) for each edge from the issue."""
        return self._index.rows("SELECT target, kind FROM edges WHERE source = ?", (key,))

    def incoming(self, key: str) -> list[tuple[str, str]]:
        """(source, kind) for each edge to the issue, from issues that are not deleted."""
        return self._index.rows(
            "SELECT source, kind FROM edges CROSS JOIN issues ON key = source"
            " WHERE target = ? AND status != 'deleted' ORDER BY created, place",
            (key,),
        )

    def awaiting(self, key: str) -> list[str]:
        """The issues that wait for all the children of this one."""
        sql = f"SELECT source FROM edges WHERE target = ? AND kind = '{WAITS_FOR}'"
        return self._index.column(sql, (key,))

    def successors(self, key: str) -> list[str]:
        """If the issue was closed as a duplicate: the unclosed issues that stand for it."""
        from bd.store.index.successors import UNCLOSED_SUCCESSORS  # only writes ask

        return self._index.column(UNCLOSED_SUCCESSORS, (key,))

    def peers_awaited_by(self, key: str) -> set[str]:
        """The names of the peers that the issue or an ancestor waits for, or has waited for."""
        return {target.split(":")[1] for target in self._index.column(_IN_PEERS, (key,))}

    def children(self, key: str) -> list[str]:
        return [source for source, kind in self.incoming(key) if kind == PARENT]

    def unclosed_children(self, key: str) -> list[str]:
        sql = "SELECT source FROM edges CROSS JOIN issues ON key = source"
        return self._index.column(f"{sql} WHERE target = ? AND kind = '{PARENT}' AND +live", (key,))

    def is_unclosed_epic(self, key: str) -> bool:
        sql = "SELECT live AND type = 'epic' FROM issues WHERE key = ?"
        return bool(self._index.value(sql, (key,)))

    def held_up_by(self, key: str) -> list[str]:
        """The blocked issues that closing this one could free."""
        return self._index.column(_HELD_UP, (key,))

    def cycles(self) -> list[list[str]]:
        """One cycle from each knot of unclosed issues, as ids in the order of waiting."""
        return [knot[0] for knot in self.knots(1)]

    def knots(self, most_cycles: int) -> list[list[list[str]]]:
        """For each group of issues that all wait for each other, some of its cycles, as ids."""
        if not (keys := self._index.column(_IN_CYCLE)):
            return []
        from bd.model import cycles  # most ledgers have none

        waits = cycles.among(standings.load_nodes(self._index, keys))
        return [
            [list(map(self.id_of, cycle)) for cycle in islice(waits.cycles(knot), most_cycles)]
            for knot in sorted(waits.knots(keys), key=min)
        ]

    def in_peers(self, issue_id: str) -> list[str]:
        """An edge's target for each peer that has an issue with exactly this id."""
        has_peers = any(key.startswith(f"{config.PEERS}.") for key in self.config)
        return self.peers.having(issue_id) if has_peers else []

    def stand_ins(self) -> list[str]:
        return self._index.column("SELECT key FROM issues WHERE status = ?", (IN_PEER,))

    def all_cycles(self) -> list[list[str]]:
        """`cycles`, and those that run through peers. Those take longer to find."""
        return self.cycles() + self.cycles_through_peers()

    def cycles_through_peers(self) -> list[list[str]]:
        keys = self.stand_ins()
        across = self.peers.cycles(self._index, keys) if keys else []
        return [list(map(self.id_of, cycle)) for cycle in across]

    def problems(self) -> list[str]:
        """A sentence for each committed file that is set aside."""
        return self._index.column("SELECT problem FROM files WHERE problem IS NOT NULL")

    def conflicted_paths(self) -> list[str]:
        return self._index.column("SELECT path FROM files WHERE conflicted ORDER BY path")

    def is_in_use(self, column: str, word: str) -> bool:
        """Whether some issue has this status or type, as an import may have brought."""
        return bool(self._index.value(f"SELECT 1 FROM issues WHERE {column} = ? LIMIT 1", (word,)))

    def _of_file(self, column: str, issue_id: str) -> str | None:
        sql = f"SELECT {column} FROM files WHERE kind = 'issue' AND key = ?"
        value: str | None = self._index.value(sql, (issue_id.lower(),))
        return value

    def _matches(self, text: str) -> list[str]:
        spellings = [text, *(f"{prefix.lower()}-{text}" for prefix in config.prefixes(self.config))]
        for key in spellings[:2]:
            if self.exists(key):
                return [key]
        exact = {key for key in spellings[2:] if self.exists(key)}
        exact.update(self._index.column("SELECT key FROM issues WHERE tail = ?", (text,)))
        if exact or len(ids.tail(text)) < ids.SHORTEST_FRAGMENT:
            return sorted(exact)
        searches = [("tail", text), *(("key", key) for key in spellings if "-" in key)]
        found = {
            key: status
            for column, start in searches
            for key, status in self._index.rows(
                f"SELECT key, status FROM issues WHERE {column} >= ?1 AND {column} < ?1 || '~'",
                (start,),
            )
            if ids.completes(start, key if column == "key" else ids.tail(key))
        }
        return sorted([key for key in found if found[key] != "deleted"] or found)
