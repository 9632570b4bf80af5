"""Which code commits name which ids. A disposable SQLite file that follows the branches.

It holds every word that could be an id, so it never depends on what the ledger holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from bd.errors import StorageError
from bd.git.code_history import CodeHistory, without_fetching
from bd.git.process import Completed
from bd.model import commit_messages, times
from bd.model.commit_messages import CommitRow
from bd.model.issue import Issue, key_of
from bd.model.values import Record
from bd.store.index.links import LinkTables, with_tables
from bd.store.ledger import Ledger


def code_of(ledger: Ledger) -> CodeHistory:
    if not (ledger.repository.is_partial_clone and ledger.branch.remote_name):
        return CodeHistory(ledger.repository, ledger.branch.name)
    if ledger.session.offline:
        return without_fetching(ledger.repository, ledger.branch.name)

    def run_fetching(arguments: Sequence[str], stdin: bytes | None) -> Completed:
        return ledger.exchange().run_git(arguments, stdin)

    return CodeHistory(ledger.repository, ledger.branch.name, run_fetching=run_fetching)


def ledger_start(ledger: Ledger) -> int:
    """The second in which the ledger was begun. Commits before it owe it nothing."""
    cache = LinkCache(ledger)
    start: int | None = cache.recall("start")
    if start is None:
        roots = code_of(ledger).roots(ledger.index.view().commit)
        start = min(root.seconds for root in roots)
        if not code_of(ledger).shallow_boundary():
            cache.remember("start", start)
    return start


class LinkCache:
    def __init__(self, ledger: Ledger) -> None:
        self._branch = ledger.branch
        self._index = ledger.index
        self._code = code_of(ledger)

    def linked(self, issue_ids: Iterable[str]) -> dict[str, list[CommitRow]]:
        """The commits that name each issue, newest first, by its id in lower case."""
        keys = [issue_id.lower() for issue_id in issue_ids]
        numbers = self._index.view().numbers_of(keys)
        mark, shallow = self._code.tips_mark(), self._code.shallow_boundary()

        def answer(tables: LinkTables) -> list[Any]:
            if mark is None or tables.recall("mark") != [mark, shallow]:
                now = {"tips": sorted(self._code.tips()), "shallow": shallow}
                if mark is not None or tables.recall("scanned") != now:
                    tables.begin_writing()
                    self._catch_up(tables, now)
                    # A branch that moved meanwhile may be back where it was by the next look.
                    is_steady = mark == self._code.tips_mark()
                    tables.remember("mark", [mark, shallow] if is_steady else None)
            return tables.linked([*keys, *numbers])

        found: dict[str, dict[str, CommitRow]] = {}
        for word, sha, subject, author, seconds, kind in with_tables(self._branch, answer):
            rows = found.setdefault(numbers.get(word, word), {})
            if sha not in rows or kind == commit_messages.CLOSES:  # it may name the issue both ways
                rows[sha] = _shape(sha, subject, author, seconds, kind)
        return {key: list(rows.values()) for key, rows in found.items()}

    def of_issues(self, issues: Sequence[Issue]) -> dict[str, list[CommitRow]]:
        """By key: the commits that name an issue, and those recorded on it that git has."""
        linked = self.linked(issue["id"] for issue in issues)
        named = {(key, entry["commit"]) for key, entries in linked.items() for entry in entries}
        others = [
            (key_of(issue), sha)
            for issue in issues
            for sha in issue.get("commits", ())
            if (key_of(issue), sha) not in named
        ]
        present = self._code.existing([sha for _, sha in others])
        for it in self._code.read(present) if present else ():
            for key in {key for key, sha in others if it.sha.startswith(sha.lower())}:
                if (key, it.sha) not in named:
                    entry = _shape(it.sha, it.subject, it.author, it.seconds, "recorded")
                    linked.setdefault(key, []).append(entry)
        return {
            key: sorted(linked.get(key, ()), key=lambda it: -times.to_instant(it["at"]))
            for key in map(key_of, issues)
        }

    def of_issue(self, issue: Issue) -> list[CommitRow]:
        """Its commits, each with its first `tag` or else a `branch`."""
        found = self.of_issues([issue])[key_of(issue)]
        holders = self._holders([entry["commit"] for entry in found]) if found else {}
        for entry in found:
            if (name := holders.get(entry["commit"], "")).startswith("tags/"):
                entry["tag"] = name.removeprefix("tags/")
            elif name:
                entry["branch"] = name
        return found

    def recall(self, name: str) -> Any:
        return with_tables(self._branch, lambda tables: tables.recall(name))

    def remember(self, name: str, value: object) -> None:
        """Keep a value that could be worked out again."""
        with_tables(self._branch, lambda tables: tables.remember(name, value))

    def _holders(self, shas: list[str]) -> dict[str, str]:
        """Kept until a branch or a tag moves. Of several branches, the default one is named."""
        code = self._code
        mark, kept = [code.tips_mark(), code.tags_mark()], self.recall("holders") or {}
        known: dict[str, str] = kept["names"] if mark[0] and kept.get("mark") == mark else {}
        if new := [sha for sha in shas if sha not in known]:
            known |= dict.fromkeys(new, "") | code.holders(new)
            untagged = [sha for sha in new if not known[sha].startswith("tags/")]
            if untagged and (default := code.default_branch(self._branch.remote_name)):
                ahead = code.shas([*untagged, f"^{default[1]}"])
                known |= dict.fromkeys(set(untagged).difference(ahead), default[0])
            self.remember("holders", {"mark": mark, "names": known})
        return known

    def _catch_up(self, tables: LinkTables, now: Record) -> None:
        before = tables.recall("scanned")  # a sibling may have done some while this one waited
        old, new = set(before["tips"] if before else ()), set(now["tips"])
        gone = (
            self._unreachable(old, new) if before and before["shallow"] == now["shallow"] else None
        )
        if gone is None:
            old = set()
            tables.clear()
        tables.remove(gone or ())
        revisions = [*(new - old), *(f"^{sha}" for sha in old)]
        for commit in reversed(self._code.commits(revisions) if new - old else []):
            kinds = commit_messages.kinds_by_key(commit.message)
            if kinds and not commit_messages.is_ledger_change(commit.message):
                tables.add(commit, kinds)
        tables.remember("scanned", now)

    def _unreachable(self, old: set[str], new: set[str]) -> list[str] | None:
        """What amending, rebasing or deleting left behind. None if git has already pruned it."""
        try:
            return self._code.shas([*(old - new), *(f"^{sha}" for sha in new)]) if old - new else []
        except StorageError:
            return None


def _shape(sha: str, subject: str, author: str, seconds: int, link: str) -> CommitRow:
    at = times.to_stamp(min(seconds * times.SECOND, times.LAST_INSTANT))
    return {"commit": sha, "subject": subject, "author": author, "at": at, "link": link}
