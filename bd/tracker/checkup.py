"""The checks of `bd doctor`, and the repairs that cannot lose anything."""

from __future__ import annotations

import os

from bd.errors import BdError
from bd.formats import layout
from bd.git.process import words_of
from bd.git.transport_git import INCOMING
from bd.model.edges import EXTERNAL
from bd.model.graph import standings
from bd.model.text import counted, listed
from bd.model.values import Record
from bd.store import readiness, watch
from bd.store.exchange import Exchange
from bd.store.indexer import last_readable
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.store.view import View
from bd.store.writer import write
from bd.tracker.conflicts import conflicts_of
from bd.tracker.finding import describe_cycles

_DANGLING = """
SELECT issues.id || ' → ' || target FROM edges CROSS JOIN issues ON issues.key = source
WHERE status != 'deleted' AND target NOT IN (SELECT key FROM issues) AND target NOT LIKE ? || '%'
ORDER BY NOT live, 1
"""


class Checkup:
    def __init__(self, ledger: Ledger, fix: bool) -> None:
        self._ledger = ledger
        self._fix = fix
        self._checks: list[Record] = []
        self._area = ""

    def run(self) -> list[Record]:
        ledger = self._ledger
        ledger.mending_index(lambda: ledger.refresh(everything=True))
        for area, check in (
            ("index", self._index),
            ("branch", self._branch),
            ("checkout", self._checkout),
            ("graph", self._graph),
            ("remote", self._remote),
        ):
            self._area, before = area, len(self._checks)
            try:
                all_well = ledger.mending_index(check)
            except BdError as fault:
                self._report("error", fault.message, fault.hint)
            if len(self._checks) == before:
                self._report("ok", all_well)
        return self._checks

    def _report(self, status: str, message: str, hint: str = "") -> None:
        self._checks.append(
            {"area": self._area, "status": status, "message": message, "hint": hint}
        )

    def _index(self) -> str:
        ledger = self._ledger
        ledger.refresh()
        with ledger.index.transaction():
            is_sound = ledger.index.value("PRAGMA quick_check(1)") == "ok" and self._index_agrees()
        if not is_sound and self._fix:
            ledger.replace_index(even_if_sound=True)
            ledger.refresh()
            self._report("fixed", "The index was wrong, and is rebuilt")
        elif not is_sound:
            self._report("error", "The index disagrees with the branch", "Run `bd doctor --fix`.")
        return "The index agrees with the branch"

    def _index_agrees(self) -> bool:
        index = self._ledger.index
        committed = {
            change.path: change.new.sha
            for change in self._ledger.git.changes(None, index.meta("commit"))
            if change.new and change.new.is_file and layout.kind_of(change.path)
        }
        indexed = dict(index.rows("SELECT path, blob FROM files WHERE blob IS NOT NULL"))
        keys = set(index.column("SELECT key FROM files WHERE kind = 'issue'"))
        return (
            committed == indexed
            and keys == set(index.column("SELECT key FROM issues"))
            and all(
                readiness.standing_of(index, key) == standing
                for key, standing in standings(readiness.load_nodes(index))
            )
        )

    def _branch(self) -> str:
        ledger, repository = self._ledger, self._ledger.repository
        tip = ledger.index.meta("commit")
        walk = repository.run("rev-list", "--objects", "--quiet", "--missing=allow-promisor", tip)
        if walk.returncode:
            message = f"Part of the ledger's history is missing: {words_of(walk.stderr)}"
            self._report("error", message, "Run `git fsck`; a fresh clone has all that was synced.")
        if repository.is_checked_out(ledger.ref):
            ledger.check_writable()
        sql = "SELECT path, kind, problem FROM files WHERE problem IS NOT NULL"
        for path, kind, problem in ledger.index.rows(sql):
            if kind is None:
                self._report("warning", problem, "bd ignores it.")
            elif self._fix and self._restore(path, tip):
                self._report("fixed", f"{path} is back at its last readable version")
            else:
                self._report("error", problem, "Mend the file, or run `bd doctor --fix`.")
        if self._fix:
            # Left by a fetch that was killed. The commits are also on the remote.
            for ref in repository.output("for-each-ref", "--format=%(refname)", INCOMING).split():
                repository.run("update-ref", "-d", ref)
        count = ledger.index.value("SELECT count(*) FROM files WHERE kind = 'issue'")
        return f"{ledger.branch} holds {counted(count, 'readable issue')} and all its history"

    def _restore(self, path: str, tip: str) -> bool:
        version = last_readable(self._ledger.git, tip, path)

        def operation(tx: Transaction) -> None:
            if tx.document(path) is None:
                tx.put_checked(path, version)
            tx.subject = f"restore {layout.stem(path)}"

        return bool(version and write(self._ledger, operation).tx.edits)

    def _checkout(self) -> str:
        ledger = self._ledger
        if not ledger.is_writable or ledger.repository.is_checked_out(ledger.ref):
            return "Not checked, as bd cannot write it now"
        if ledger.repository.tracks(layout.ROOT):
            self._report(
                "warning",
                f"Git tracks files in {layout.ROOT}/, so bd leaves that folder alone",
                f"Switch to a code branch, or run `git rm -r --cached {layout.ROOT}` and commit.",
            )
            return ""
        touched = watch.touched_paths(ledger.index, ledger.checkout_root, (), watch.ALL)
        if files := [path for path in touched if not layout.is_folder(path)]:
            self._report(
                "error",
                f"Edits that could not be recorded: {listed(files)}",
                "Mend each file as the warning says, or delete it to get the recorded one back.",
            )
        return f"{os.path.join(ledger.checkout_root, layout.ROOT)} matches the branch"

    def _graph(self) -> str:
        view: View = self._ledger.view()
        for message in describe_cycles(view.cycles()):
            self._report("error", message)
        if dangling := view.index.column(_DANGLING, (EXTERNAL,)):
            message = f"Edges to issues that do not exist: {listed(dangling)}"
            self._report("warning", message, "They block nothing; `bd dep remove A B` drops one.")
        if conflicts := conflicts_of(view):
            self._report(
                "warning",
                f"{counted(len(conflicts), 'conflict')} to resolve",
                "Run `bd conflicts`.",
            )
        if expired := view.index.column("SELECT id FROM issues WHERE lease_end <= ?", (view.now,)):
            self._report(
                "warning", f"Leases that have run out: {listed(expired)}", "Run `bd reclaim`."
            )
        astray = "SELECT id FROM issues WHERE claim IS NOT NULL AND status != 'in_progress'"
        if held := view.index.column(astray):
            message = f"Claimed, yet not in progress: {listed(held)}"
            self._report("warning", message, "Run `bd release ID --force` to free one.")
        return "No cycles, dangling edges or conflicts"

    def _remote(self) -> str:
        ledger = self._ledger
        name = ledger.remote_name
        if name is None or ledger.session.offline or not ledger.is_writable:
            return "Not checked, as bd is offline or read-only" if name else "There is no remote"
        seen, published = ledger.seen(), Exchange(ledger).look()
        commits = ledger.git.commits
        if seen and (published is None or not commits.is_ancestor(seen, published)):
            message = f"The ledger on {name} was {'rewound' if published else 'deleted'}"
            self._report("error", message, "Run `bd sync` to publish what it lost.")
        elif published != ledger.tip():
            behind = ", and it has changes for you" if published != seen else ""
            unpushed = counted(ledger.unpushed_count(), "change")
            self._report("warning", f"{unpushed} not pushed to {name}{behind}", "Run `bd sync`.")
        return f"{name} has the same ledger"
