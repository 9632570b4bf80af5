"""The checks of `bd doctor`, and the repairs that cannot lose anything."""

from __future__ import annotations

from bd.errors import BdError
from bd.formats import layout
from bd.git import log
from bd.git.repository import INCOMING
from bd.model.filters import EVERYTHING, Filter
from bd.model.text import counted, listed
from bd.model.values import Record
from bd.store.history import last_readable
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.conflicts import conflicts_of
from bd.tracker.readiness import describe_cycles


class Doctor(TrackerBase):
    def doctor(self, *, fix: bool = False) -> Record:
        """Check the branch, index, checkout, graph and remote: `{ok, checks}`.

        Each check has an `area`, a `message`, a `hint` and a `status`: ok, warning, error or fixed.
        `fix` rebuilds the index, restores unreadable files from history and clears leftovers.
        """

        with self._using_ledger() as ledger:
            checks = Checkup(ledger, fix).run()
        return {"ok": all(check["status"] != "error" for check in checks), "checks": checks}


class Checkup:
    def __init__(self, ledger: Ledger, fix: bool) -> None:
        self._ledger = ledger
        self._fix = fix
        self._checks: list[Record] = []
        self._area = ""

    def run(self) -> list[Record]:
        ledger = self._ledger
        ledger.refresh(everything=True)
        for area, check in (
            ("index", self._index),
            ("branch", self._branch),
            ("checkout", self._checkout),
            ("graph", self._graph),
            ("remote", self._remote),
        ):
            self._area, before = area, len(self._checks)
            try:
                all_well = ledger.index.mending(check)
            except BdError as error:
                self._report("error", error.message, error.hint)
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
        is_sound = ledger.index.is_sound()
        if not is_sound and self._fix:
            ledger.index.replace(even_if_intact=True)
            ledger.refresh()
            self._report("fixed", "The index was wrong, and is rebuilt")
        elif not is_sound:
            self._report("error", "The index disagrees with the branch", "Run `bd doctor --fix`.")
        return "The index agrees with the branch"

    def _branch(self) -> str:
        ledger, repository = self._ledger, self._ledger.repository
        view = ledger.index.view()
        tip = view.commit
        if damage := log.damage(repository, tip):
            message = f"Part of the ledger's history is missing: {damage}"
            self._report("error", message, "Run `git fsck`; a fresh clone has all that was synced.")
        if repository.is_checked_out(ledger.branch.ref):
            ledger.branch.check_writable()
        for path, kind, problem in view.set_aside():
            if kind is None:
                self._report("warning", problem, "bd ignores it.")
            elif self._fix and self._restore(path, tip):
                self._report("fixed", f"{path} is back at its last readable version")
            else:
                self._report("error", problem, "Mend the file, or run `bd doctor --fix`.")
        if self._fix:
            # Left by a fetch that was killed. The commits are also on the remote.
            for ref in repository.refs_below(INCOMING):
                repository.delete_ref(ref)
        count = Selection(ledger.index.view(), EVERYTHING).count()
        return f"{ledger.branch.name} holds {counted(count, 'readable issue')} and all its history"

    def _restore(self, path: str, tip: str) -> bool:
        version = last_readable(self._ledger.git, tip, path)

        def operation(tx: Transaction) -> None:
            if tx.document(path) is None:
                tx.put_checked(path, version)
            tx.subject = f"restore {layout.stem(path)}"

        from bd.store.writer import write  # imports dulwich

        return bool(version and write(self._ledger, operation).tx.edits)

    def _checkout(self) -> str:
        ledger = self._ledger
        if not ledger.branch.is_writable or ledger.repository.is_checked_out(ledger.branch.ref):
            return "Not checked, as bd cannot write it now"
        if ledger.repository.tracks(layout.ROOT):
            self._report(
                "warning",
                f"Git tracks files in {layout.ROOT}/, so bd leaves that folder alone",
                f"Switch to a code branch, or run `git rm -r --cached {layout.ROOT}` and commit.",
            )
            return ""
        touched = ledger.checkout.touched(everything=True)
        if files := [path for path in touched if not layout.is_folder(path)]:
            self._report(
                "error",
                f"Edits that could not be recorded: {listed(files)}",
                "Mend each file as the warning says, or delete it to get the recorded one back.",
            )
        return f"{ledger.checkout.path} matches the branch"

    def _graph(self) -> str:
        view: View = self._ledger.index.view()
        for message in describe_cycles(view.cycles()):
            self._report("error", message)
        if dangling := [f"{source} → {target}" for source, target in view.dangling_edges()]:
            message = f"Edges to issues that do not exist: {listed(dangling)}"
            self._report("warning", message, "They block nothing; `bd dep remove A B` drops one.")
        if conflicts := conflicts_of(view):
            self._report(
                "warning",
                f"{counted(len(conflicts), 'conflict')} to resolve",
                "Run `bd conflicts`.",
            )
        if expired := list(
            map(view.id_of, Selection(view, EVERYTHING).expired().keys(ORDERS["id"]))
        ):
            self._report(
                "warning", f"Leases that have run out: {listed(expired)}", "Run `bd reclaim`."
            )
        claimed = view.issues(Selection(view, Filter(claimed=True)).keys(ORDERS["id"]))
        if held := [issue["id"] for issue in claimed if issue["status"] != "in_progress"]:
            message = f"Claimed, yet not in progress: {listed(held)}"
            self._report("warning", message, "Run `bd release ID --force` to free one.")
        return "No cycles, dangling edges or conflicts"

    def _remote(self) -> str:
        ledger = self._ledger
        name = ledger.branch.remote_name
        if name is None or ledger.session.offline or not ledger.branch.is_writable:
            return "Not checked, as bd is offline or read-only" if name else "There is no remote"
        seen, published = ledger.branch.seen(), ledger.exchange().look()
        commits = ledger.git.commits
        if seen and (published is None or not commits.is_ancestor(seen, published)):
            message = f"The ledger on {name} was {'rewound' if published else 'deleted'}"
            self._report("error", message, "Run `bd sync` to publish what it lost.")
        elif published != ledger.branch.tip():
            behind = ", and it has changes for you" if published != seen else ""
            unpushed = counted(ledger.branch.unpushed_count(), "change")
            self._report("warning", f"{unpushed} not pushed to {name}{behind}", "Run `bd sync`.")
        return f"{name} has the same ledger"
