"""The checks of `bd doctor`, and the repairs that cannot lose anything."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from bd.errors import BdError
from bd.formats import layout
from bd.git import log
from bd.git.repository import INCOMING
from bd.model import addresses, times
from bd.model.filters import EVERYTHING, Filter
from bd.model.peers import UNKNOWN
from bd.model.pull_requests import UNREADABLE_CHECKS
from bd.model.text import counted, listed, one_line
from bd.model.values import Record
from bd.store.history import past
from bd.store.history.past import last_readable
from bd.store.index import checkup
from bd.store.index.forge import unclosed_with_pull_requests
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.store.transaction import Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.forge import labels
from bd.tracker.graph.readiness import describe_cycles
from bd.tracker.sharing.conflicts import conflicts_of

if TYPE_CHECKING:
    from bd.store.writer.write import Written


_GITHUB_PUSHES_A_MINUTE = 6
_RECENT_COMMITS = 500
# History does not record pushes, but these changes are each pushed at once.
_PUSHED = ("claim ", "take ", "renew ", "reclaim ", "close ", "release ", "land ", "escalate ")


class Doctor(TrackerBase):
    def doctor(self, *, fix: bool = False) -> Record:
        """Check the branch, index, checkout, graph and remote: `{ok, checks}`.

        Each check has an `area`, a `message`, a `hint` and a `status`: ok, warning, error or fixed.
        `fix` rebuilds the index, restores unreadable files from history and clears leftovers.
        """

        with self._using_ledger() as ledger:
            checks = Checkup(ledger, self._write, fix).run()
        return {"ok": all(check["status"] != "error" for check in checks), "checks": checks}


class Checkup:
    def __init__(
        self,
        ledger: Ledger,
        write: Callable[[Callable[[Transaction], None]], Written[None]],
        fix: bool,
    ) -> None:
        self._write = write
        self._ledger = ledger
        self._fix = fix
        self._checks: list[Record] = []
        self._area = ""

    def run(self) -> list[Record]:
        ledger = self._ledger
        ledger.refresh("everything")
        for area, check in (
            ("index", self._index),
            ("branch", self._branch),
            ("checkout", self._checkout),
            ("graph", self._graph),
            ("remote", self._remote),
            *([("forge", self._forge)] if self._may_use_forge() else ()),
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

    def _may_use_forge(self) -> bool:
        from bd.forges.signing_in import place_of

        try:
            return bool(place_of(self._ledger.repository, self._ledger.branch.remote_name))
        except BdError as error:
            return error.code != "no_forge"

    def _forge(self) -> str:
        """It only reads, so it may miss that a token lacks the scope to write."""
        from bd.forges.signing_in import connect

        repository, remote = self._ledger.repository, self._ledger.branch.remote_name
        label = labels.chosen(repository)
        is_used = label or repository.config("bd.forge") or repository.config("bd.work.pr")
        if self._ledger.session.offline:
            return "The forge is not asked offline"
        try:
            forge = connect(repository, remote)
            forge.check_rights()
            forge.open_pull_requests()
            if label:
                forge.issues().census(label)
            tip, rules = forge.branch(forge.default_branch())
            checks = forge.checks(tip)
        except BdError as error:
            if not (is_used or unclosed_with_pull_requests(self._ledger.index.view())):
                return f"Pull requests are not set up. {error.message}"
            raise
        if any(check.name == UNREADABLE_CHECKS for check in checks):
            self._report(
                "warning", f"bd merges nothing, because of {UNREADABLE_CHECKS}", forge.scopes
            )
        needs = f"{counted(rules.approvals, 'approval')} and {counted(len(rules.checks), 'check')}"
        return (
            f"The token from {forge.token.source} has write access to {forge.place.repository} on "
            f"{forge.place.host}. As far as it can see, a merge needs {needs}"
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
        self._old_history()
        view = ledger.index.view()
        tip = view.commit
        if damage := log.damage(repository, tip):
            message = f"Part of the ledger's history is missing: {damage}"
            self._report("error", message, "Run `git fsck`; a fresh clone has all that was synced.")
        if repository.is_checked_out(ledger.branch.ref):
            ledger.branch.check_writable()
        for path, kind, problem in checkup.set_aside(view):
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
        count = Selection(ledger.index.view(), EVERYTHING).own().count()
        return f"{ledger.branch.name} holds {counted(count, 'readable issue')} and all its history"

    def _old_history(self) -> None:
        from bd.store.history.rewrite.old_history import OldHistory  # imports dulwich

        if not OldHistory(self._ledger.branch).is_being_removed():
            return
        if self._fix:
            self._ledger.branch.check_writable()
            self._ledger.remove_old_history()
            self._report("fixed", "The history that a rewrite replaced is removed from this clone")
        else:
            message = "This clone may still hold history that a rewrite replaced"
            self._report("warning", message, "Run `bd doctor --fix`.")

    def _restore(self, path: str, tip: str) -> bool:
        version = last_readable(self._ledger.git, tip, path)

        def operation(tx: Transaction) -> None:
            if tx.document(path) is None:
                tx.put_checked(path, version)
            tx.subject = f"restore {layout.stem(path)}"

        return bool(version and self._write(operation).tx.edits)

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
        touched = ledger.checkout.touched(look="everything")
        if files := [path for path in touched if not layout.is_folder(path)]:
            self._report(
                "error",
                f"Edits that could not be recorded: {listed(files)}",
                "Mend each file as the warning says, or delete it to get the recorded one back.",
            )
        return f"{ledger.checkout.path} matches the branch"

    def _graph(self) -> str:
        view: View = self._ledger.index.view()
        for message in describe_cycles(view.all_cycles()):
            self._report("error", message)
        if dangling := [f"{source} → {target}" for source, target in checkup.dangling_edges(view)]:
            message = f"Edges to issues that do not exist: {listed(dangling)}"
            self._report("warning", message, "They block nothing; `bd dep remove A B` drops one.")
        if loose := [it for it in checkup.awaited_in_peers(view) if view.find(it) is None]:
            message = f"Edges into no declared peer, which block nothing: {listed(loose)}"
            self._report("warning", one_line(message), "Run `bd peer add NAME URL`.")
        for there in view.issues(view.stand_ins()):
            if there["status"] == UNKNOWN:
                message = f"Work waits for {there['id']}, which is {there['peer']['news']}"
                self._report("warning", message, "Run `bd sync`, and see `bd peer list`.")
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
        branch, name = ledger.branch, ledger.branch.remote_name
        if doubt := branch.sharing.doubt():
            self._report(
                "error" if branch.sharing.is_shared() else "warning", doubt.message, doubt.hint
            )
        if name is None or ledger.session.offline or not branch.is_writable:
            return "Not checked, as bd is offline or read-only" if name else "There is no remote"
        self._push_rate(name)
        if fork := branch.sharing.fork(max_age=0):
            self._report("error", fork.message, fork.hint)
        exchange = ledger.exchange()
        seen, published = exchange.examine(may_push=True, is_patient=False)
        if exchange.loss:
            raise exchange.refusal()
        if seen and published and not ledger.git.commits.is_ancestor(seen, published):
            message = f"The ledger on {name} was rewritten"
            self._report("error", message, "Run `bd sync`, which adopts the new history.")
        elif published != ledger.branch.tip():
            behind = ", and it has changes for you" if published != seen else ""
            unpushed = counted(ledger.branch.unpushed_count(), "change")
            self._report("warning", f"{unpushed} not pushed to {name}{behind}", "Run `bd sync`.")
        return f"{name} has the same ledger"

    def _push_rate(self, name: str) -> None:
        branch = self._ledger.branch
        url = addresses.parse(self._ledger.repository.remotes[name])
        if branch.push_interval or not url.repository.startswith("github.com/"):
            return
        steps = past.latest(
            self._ledger.git, branch.seen() or self._ledger.index.view().commit, _RECENT_COMMITS
        )
        since = self._ledger.session.now() // times.SECOND - 86400
        pushed = (
            step for step in steps if step.seconds > since and step.subject.startswith(_PUSHED)
        )
        busiest = max(Counter(step.seconds // 60 for step in pushed).values(), default=0)
        if busiest > _GITHUB_PUSHES_A_MINUTE:
            self._report(
                "warning",
                f"The ledger has had up to {busiest} pushed changes a minute, "
                f"and GitHub asks for at most {_GITHUB_PUSHES_A_MINUTE} pushes",
                "Run `bd config set bd.pushInterval 10s` in each clone, or 20s with two busy ones.",
            )
