"""What git's hooks check. Each commit pays for this, so it must stay a warm read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from bd.git.code_history import without_fetching
from bd.model import claims, commit_messages, plans, times
from bd.model.checks import CheckResult, check_error
from bd.model.claims import is_held_here
from bd.model.commit_messages import Commit
from bd.model.commit_rules import Message
from bd.model.issue import Issue, key_of
from bd.model.scopes import in_scope
from bd.model.text import listed, one_line
from bd.store.code.hook_view import HookView
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker.base import TrackerBase

_REPLAYS = ("rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_HEAD")


# One ref of a push: its name on the remote, its old commit and its new one. None is no commit.
RefUpdate = tuple[str, str | None, str | None]


class CommitChecks(TrackerBase):
    """The `check_` methods serve hooks."""

    def check_message(self, message: str) -> list[CheckResult]:
        """Check the links of the commit that is being made, given its message file's text."""
        return self._read(lambda view: CommitInMaking(self._ledger, view).message_faults(message))

    def check_staged(self) -> list[CheckResult]:
        """Check the staged files against the plan of the claim that this worktree holds."""
        return self._read(lambda view: CommitInMaking(self._ledger, view).staging_faults())

    def check_outgoing(self, updates: Iterable[RefUpdate]) -> list[CheckResult]:
        """Check the links of the commits that a push of (ref, old, new) would publish."""
        from bd.tracker.code.verify import Verification

        branches = [it for it in updates if it[0].startswith("refs/heads/")]
        code = [(old, new) for ref, old, new in branches if new and ref != self._ledger.branch.ref]
        if not code:
            return []
        tips, published = [new for _, new in code], [old for old, _ in code if old]
        return self._read(
            lambda view: Verification(self._ledger, view).outgoing_faults(tips, published)
        )

    def check_incoming(self, updates: Iterable[RefUpdate]) -> list[CheckResult]:
        """Check what a push of (ref, old, new) would do to this repository's ledger branch."""
        with self._using_ledger() as ledger:
            for ref, old, new in updates:
                if ref == ledger.branch.ref:
                    from bd.tracker.code.push_checks import incoming_faults

                    return incoming_faults(ledger, old, new)
        return []

    def with_trailer(self, message: str) -> str:
        """A message file's text, with `Refs:` for the one issue that this worktree holds."""
        return self._read(lambda view: CommitInMaking(self._ledger, view).with_trailer(message))

    def hooks_folder(self) -> str:
        """Where git looks for this repository's hooks. This needs no ledger."""
        return self._ledger.repository.hooks_folder()


class CommitInMaking:
    def __init__(self, ledger: Ledger, view: View) -> None:
        self._repository = ledger.repository
        self._branch = ledger.branch
        self._who = ledger.session.who
        self._now = view.now
        self._issues = HookView(ledger, view)
        # `git commit -a` and `git commit PATH` stage into an index of their own.
        self._code = without_fetching(ledger.repository, ledger.branch.name, "GIT_INDEX_FILE")
        self._is_merge = self._code.is_under_way("MERGE_HEAD")

    def staging_faults(self) -> list[CheckResult]:
        if self._code.is_on_ledger_branch():
            return []
        faults = []
        added = (path for path, change in self._staged.items() if change != "D")
        if strays := [one_line(path) for path in added if path.startswith(".ledger/")]:
            message = f"{listed(strays, 3)} belongs on the ledger branch, not with the code"
            faults.append(check_error("ledger_files", message, "Run `git rm -r --cached .ledger`."))
        # The message will tell which claim the commit is for. Until then, any of them will do.
        gates = [self._gate_fault(issue) for issue in self._held()]
        return faults + [found for found in gates if found and all(gates)]

    def message_faults(self, draft: str) -> list[CheckResult]:
        text = self._kept(draft)
        if not text.strip() or self._code.is_on_ledger_branch():
            return []
        if text.startswith("\n") and text.strip() in map(_trailer, self._held()):
            return [check_error("empty_message", "The message is empty", "Write a subject line.")]
        message = Message(text, self._issues, is_merge=self._is_merge)
        faults = message.faults_at_commit(self._who, self._now)
        if faults and self._amends_merge(text):
            return Message(text, self._issues, is_merge=True).faults_at_commit(self._who, self._now)
        gates = [
            self._gate_fault(issue)
            for issue in message.linked(mentions=False)
            if claims.is_bound_by_plan(issue, self._who)
        ]
        return faults + [found for found in gates if found and all(gates)]

    def with_trailer(self, draft: str) -> str:
        """`draft`, linked to the one issue that this worktree holds, unless it has a link."""
        text, held = self._kept(draft), self._held()
        if len(held) != 1 or self._code.is_under_way(*_REPLAYS):
            return draft
        message = Message(text, self._issues)
        is_linked = message.linked(mentions=False) or held[0] in message.linked()
        if message.is_automatic or is_linked or not self._is_branch_of(held[0]):
            return draft
        if not text.strip():
            return f"\n\n{_trailer(held[0])}\n{draft}" if _uses_editor() else draft
        return self._code.with_trailer(draft, _trailer(held[0]))

    def _is_branch_of(self, issue: Issue) -> bool:
        """False on a branch that had other work before the claim, or if the work is elsewhere."""
        code, claim, head = self._code, issue["claim"], self._repository.head()
        name, key = code.branch_name(), key_of(issue)
        if head is None or name == claim.get("branch") or key in name.lower():
            return True
        since = times.to_instant(claim["claimed_at"]) // times.SECOND

        def has_work(commits: list[Commit]) -> bool:
            return any(key in commit_messages.kinds_by_key(it.message) for it in commits)

        if has_work(code.commits([head], grep=key, since=since)):
            return True
        default = code.default_branch(self._branch.remote_name)
        known = [*code.existing([claim.get("base_commit", "")]), *(default[1:] if default else ())]
        own = code.commits([head, *(f"^{sha}" for sha in known)]) if known else []
        if has_work(own) or any(commit.seconds < since for commit in own):
            return has_work(own)
        local = [sha for ref, sha in code.branches().items() if ref.startswith("refs/heads/")]
        return not (local and has_work(code.commits(local, grep=key, since=since)))

    def _held(self) -> list[Issue]:
        claimed = self._issues.claimed_by(self._who)
        return [issue for issue in claimed if is_held_here(issue, self._who)]

    @cached_property
    def _staged(self) -> dict[str, str]:
        return self._code.staged()

    def _gate_fault(self, issue: Issue) -> CheckResult | None:
        if self._is_merge or not plans.is_gated(issue, self._issues.config):
            return None

        if unapproved := plans.approval_fault(issue):
            return unapproved if self._staged else None
        scope = plans.scope_of(issue)
        outside = [path for path in (self._staged if scope else ()) if not in_scope(path, scope)]
        base = issue["claim"].get("base_commit", "")
        if outside and self._code.existing([base]):
            # Putting a file back as it was is how a stray change is taken out again.
            changed = self._code.staged(since=base)
            outside = [path for path in outside if path in changed]
        return plans.scope_fault(issue, outside, "The commit", "Unstage that")

    def _amends_merge(self, text: str) -> bool:
        head = self._repository.head()
        return any(
            len(commit.parents) > 1 and commit.subject == commit_messages.subject_of(text)
            for commit in (self._code.read([head]) if head else ())
        )

    def _kept(self, draft: str) -> str:
        config = self._repository.config
        return commit_messages.kept_text(
            draft,
            mark=config("core.commentstring") or config("core.commentchar") or "#",
            cleanup=config("commit.cleanup") or "default",
            is_edited=_uses_editor(),
        )


def _uses_editor() -> bool:
    return os.environ.get("GIT_EDITOR") != ":"  # which is how git tells a hook


def _trailer(issue: Issue) -> str:
    return f"Refs: {issue['id']}"
