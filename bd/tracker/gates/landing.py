"""The evidence that `land` asks for."""

from __future__ import annotations

from typing import NamedTuple, cast

from bd.errors import BdError, ClaimHeld, Refused
from bd.model import claims, commit_messages, plans
from bd.model.checks import CheckResult, check_error
from bd.model.commit_messages import Commit
from bd.model.events import add_event, events_of
from bd.model.issue import EventDetails, Issue, Landing, key_of
from bd.model.text import counted, quoted
from bd.model.values import Record, without_none
from bd.store.code.link_cache import code_of
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction


class Submission(NamedTuple):
    verdict: str | None
    note: str | None
    allow_empty: bool
    needs_links: bool = True  # a pool cannot add a link to a commit that someone has pushed


class _Unmet(BdError):
    """Its JSON also has each of the `conditions`."""

    def __init__(self, issue: Issue, conditions: list[CheckResult]) -> None:
        lines = [f"  - {it['message']}\n    {it['hint']}" for it in conditions]
        heading = f"Cannot land {issue['id']}: {counted(len(conditions), 'unmet condition')}"
        hint = "Meet each of them, then land again."
        super().__init__("\n".join([heading, *lines]), hint, code="cannot_land")
        self.conditions = conditions

    def as_json(self) -> Record:
        return {**super().as_json(), "conditions": self.conditions}


class _RefusedLanding(_Unmet, Refused):
    pass


class _HeldLanding(_Unmet, ClaimHeld):
    pass


class Evidence:
    """The work between `base`, or else the base of the issue's claim, and the commit `head`."""

    def __init__(
        self, ledger: Ledger, tx: Transaction, issue: Issue, head: str, base: str | None = None
    ) -> None:
        self._ledger = ledger
        self._tx = tx
        self._issue = issue
        self._head = head
        self._code = code_of(ledger)
        self._has_remote = ledger.branch.remote_name is not None
        default = self._code.default_branch(ledger.branch.remote_name)
        self._default = default[1] if default else None
        self._start = issue.get("claim") or claims.own_landing(issue, tx.act.who)
        is_known = bool(base or self._start)
        base = base or str(plans.rework_base(issue) or (self._start or {}).get("base_commit"))
        self._base = base if self._code.existing([base]) else None
        self._commits = self._work() if is_known else []

    def record(self, request: Submission, facts: Landing | None = None) -> None:
        """Put the issue in review, or refuse with every condition that is unmet."""
        verdict = (request.verdict or "").strip().lower() or None
        self._refuse([found for found in self._faults(verdict, request) if found])
        self.put_in_review(verdict, request.note, facts or self._branch())

    def _branch(self) -> Landing:
        """The branch that is checked out, by which a reviewer can fetch the work."""
        name = self._code.branch_name()
        is_its_tip = name and self._ledger.repository.head() == self._head
        return {"branch": name} if is_its_tip else {}

    def put_in_review(self, verdict: str | None, note: str | None, facts: Landing) -> None:
        issue, act = self._issue, self._tx.act
        shas = [commit.sha for commit in reversed(self._commits)]
        summary: EventDetails = {
            "commit": self._head,
            "verdict": verdict,
            "note": note or None,
        }
        landing = {
            **summary,
            "base_commit": self._base,
            "commits": shas,
            "patch_ids": list(self._code.patch_ids(shas).values()),
            "squash_patch_ids": self._squash_patch_ids(),
            "plan_hash": issue.get("plan", {}).get("hash"),
            **{name: fact for name, fact in facts.items() if fact},
            "actor": act.who.actor,
            "at": act.stamp,
        }
        issue["landing"] = cast(Landing, without_none(landing))
        issue["status"] = "in_review"
        add_event(issue, act, "land", **summary)

    def _work(self) -> list[Commit]:
        since_base = [self._head, *([f"^{self._base}"] if self._base else [])]
        if self._default is None:
            return self._code.commits(since_base)
        # What a merge or a rebase brought in from the default branch is other people's work.
        if unmerged := self._code.commits([*since_base, f"^{self._default}"]):
            return unmerged
        return [commit for commit in self._code.commits(since_base) if self._is_ours(commit)]

    def _is_ours(self, commit: Commit) -> bool:
        """Whether a commit that is on the default branch already is this issue's work."""
        keys = self._keys_in(commit)
        if key_of(self._issue) in keys:
            return True
        return not self._has_remote and not any(map(self._tx.view.exists, keys))

    def _keys_in(self, commit: Commit) -> set[str]:
        return set(map(self._tx.view.key_for, commit_messages.citations(commit.message)))

    def _squash_patch_ids(self) -> list[str]:
        if not self._commits:
            return []
        fork = self._default and self._code.merge_base(self._default, self._head)
        starts = dict.fromkeys(filter(None, (fork, *self._commits[-1].parents[:1])))
        found = (self._code.combined_patch_id(start, self._head) for start in starts)
        return list(dict.fromkeys(filter(None, found)))

    def _faults(self, verdict: str | None, request: Submission) -> list[CheckResult | None]:
        issue, name = self._issue, self._issue["id"]
        faults = [claims.not_holder(issue, self._tx.act)]
        if "plan" in issue or plans.is_gated(issue, self._tx.config):
            faults.append(plans.approval_fault(issue))
        faults.append(plans.verdict_fault(issue, verdict))
        if self._start and not self._commits and not request.allow_empty:
            hint = f"Commit the work with `Refs: {name}`, or run `bd land {name} --allow-empty`."
            faults.append(check_error("no_commits", "Nothing is committed since the claim", hint))
        for commit in reversed(self._commits):
            faults += self._commit_faults(commit, request.needs_links)
        if all(event.get("commit") != self._head for event in events_of(issue, "checkpoint")):
            message = f"HEAD ({self._head[:10]}) is not checkpointed"
            faults.append(check_error("no_checkpoint", message, f"Run `bd checkpoint {name}`."))
        return faults

    def _commit_faults(self, commit: Commit, needs_link: bool) -> list[CheckResult | None]:
        if len(commit.parents) > 1:
            return []
        issue, name = self._issue, self._issue["id"]
        label = f"Commit {commit.sha[:10]} {quoted(commit.subject)}"
        faults: list[CheckResult | None] = []
        is_linked = name.lower() in self._keys_in(commit)
        start = commit.parents[0][:10] if commit.parents else "--root"
        if needs_link and not (is_linked or commit_messages.is_automatic(commit.message)):
            hint = (
                # Git 2.31 has no `commit --trailer`.
                f'Run `git log -1 --format=%B | git interpret-trailers --trailer "Refs: {name}" '
                "| git commit --amend --only -F -`."
                if commit.sha == self._head
                else f"Add `Refs: {name}` to it with `git rebase -i {start}`."
            )
            faults.append(check_error("unlinked", f"{label} does not link {name}", hint))
        if plans.scope_of(issue):
            remedy = f"Take that out with `git rebase -i {start}`"
            faults.append(plans.scope_fault(issue, self._code.paths(commit.sha), label, remedy))
        return faults

    def _refuse(self, faults: list[CheckResult]) -> None:
        if not faults:
            return
        codes = {found["code"] for found in faults}
        if codes <= {"plan_not_approved", "plan_rejected"}:
            self._tx.require(Need.CONFIRM)  # the approval may be waiting on the remote
        raise (_HeldLanding if "claim_held" in codes else _RefusedLanding)(self._issue, faults)
