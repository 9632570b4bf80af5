"""Checking commits against the ledger, and the ledger against the default branch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bd.errors import InvalidInput, NotFound, StorageError
from bd.git.code_history import CodeHistory, without_fetching
from bd.model import commit_messages
from bd.model.checks import CheckResult, check_error, errors
from bd.model.commit_messages import Commit
from bd.model.commit_rules import Message
from bd.model.config import setting
from bd.model.events import unsettled_revert
from bd.model.issue import Issue, key_of
from bd.model.text import counted, one_line, quoted
from bd.model.values import Record
from bd.store.code.hook_view import HookView
from bd.store.code.link_cache import LinkCache, code_of, ledger_start
from bd.store.index import code_commits
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker.base import TrackerBase

WHOLE_HISTORY = "Run `git fetch --unshallow`; in CI, check out the whole history."


class Verify(TrackerBase):
    def verify(self, revisions: str | None = None, *, links_only: bool = False) -> Record:
        """Check the links of a range of commits, and the commits of closed issues: `{ok, faults}`.

        Without a range it checks `main..HEAD`, or just HEAD if that is empty. `main` stands for the
        default branch.
        """

        return self._read(
            lambda view: Verification(self._ledger, view).report(revisions, links_only=links_only)
        )


class Verification:
    def __init__(self, ledger: Ledger, view: View) -> None:
        self._ledger = ledger
        self._view = view
        self._code = without_fetching(ledger.repository, ledger.branch.name)

    def report(self, span: str | None, *, links_only: bool) -> Record:
        default = self._code.default_branch(self._ledger.branch.remote_name)
        commits = commits_of(self._code, span) if span is not None else self._unmerged(default)
        faults = self._link_faults(commits)
        cut = set(self._code.shallow_boundary().split())
        if span is None and default:
            cut.discard(default[1])  # then HEAD alone was asked for
        if any(commit.sha in cut for commit in commits):
            message = "This clone is shallow, and its history ends within the range"
            faults.append(check_error("shallow_clone", message, WHOLE_HISTORY))
        closed = [] if links_only else code_commits.closed_with_commits(self._view)
        faults += self._record_faults(closed, default) if closed else ()
        faults += self._revert_faults(*default) if default and not links_only else ()
        return {
            "ok": not errors(faults),
            "commits_checked": len(commits),
            "issues_checked": len(closed),
            "default_branch": default and default[0],
            "faults": faults,
        }

    def outgoing_faults(self, tips: Sequence[str], published: Sequence[str]) -> list[CheckResult]:
        """Check the commits that no remote is known to have."""
        fetched = self._code.branches().items()
        known = {sha for ref, sha in fetched if ref.startswith("refs/remotes/")}
        known |= self._code.existing(published)
        return self._link_faults(self._code.commits([*tips, *(f"^{sha}" for sha in known)]))

    def _unmerged(self, default: tuple[str, str] | None) -> list[Commit]:
        head = self._ledger.repository.head()
        if head is None:
            return []
        unmerged = self._code.commits([head, *([f"^{default[1]}"] if default else [])])
        return unmerged or self._code.read([head])

    def _link_faults(self, commits: list[Commit]) -> list[CheckResult]:
        issues = HookView(self._ledger, self._view, [commit.sha for commit in commits])
        is_strict = any(
            setting(issues.config, f"links.{key}") for key in ("require", "require_claim")
        )
        start = ledger_start(self._ledger) if is_strict and commits else 0
        return [
            {**found, "commit": commit.sha, "subject": commit.subject}
            for commit in reversed(commits)
            if not commit_messages.is_ledger_change(commit.message)
            for found in Message(
                commit.message, issues, is_merge=len(commit.parents) > 1
            ).faults_afterwards(predates_ledger=commit.seconds < start)
        ]

    def _record_faults(
        self, closed: list[Issue], default: tuple[str, str] | None
    ) -> Iterator[CheckResult]:
        if default is None:
            message = "bd cannot tell the default branch, so closed issues are not checked"
            hint = "Fetch it, or name it with `git config bd.defaultBranch NAME`."
            yield check_error("no_default_branch", message, hint)
            return
        branch, tip = default
        recorded = [sha for issue in closed for sha in issue["commits"]]
        present, reached = self._code.existing(recorded), self._code.reached(recorded, tip)
        doubtful = [issue for issue in closed if not reached.issuperset(issue["commits"])]
        if doubtful and self._code.shallow_boundary():
            message = f"This clone is too shallow to check {counted(len(doubtful), 'closed issue')}"
            yield check_error("shallow_clone", message, WHOLE_HISTORY)
            return
        heirs = self._linked_on_branch(doubtful, tip) if doubtful else {}
        for issue in doubtful:
            name, copies = issue["id"], heirs.get(key_of(issue), [])
            for sha in (sha for sha in issue["commits"] if sha not in reached):
                start = f"{name} is closed with commit {one_line(sha[:10])}"
                if sha not in present and not copies:
                    hint = f"Push or fetch it, or correct `commits` with `bd edit {name}`."
                    found = check_error("missing_commit", f"{start}, which does not exist", hint)
                    yield {**found, "issue_id": name, "commit": sha}
                elif sha in present and not self._was_rewritten(sha, copies, tip):
                    hint = f"Merge it, or run `bd reopen {name}`."
                    found = check_error("not_merged", f"{start}, which is not on {branch}", hint)
                    yield {**found, "issue_id": name, "commit": sha}

    def _linked_on_branch(self, issues: list[Issue], tip: str) -> dict[str, list[str]]:
        """By key, the commits that link each issue and are in the history of `tip`."""
        linked = LinkCache(self._ledger).linked(issue["id"] for issue in issues)
        shas = {key: [row["commit"] for row in rows] for key, rows in linked.items()}
        merged = self._code.reached([sha for its in shas.values() for sha in its], tip)
        return {key: [sha for sha in its if sha in merged] for key, its in shas.items()}

    def _revert_faults(self, branch: str, tip: str) -> Iterator[CheckResult]:
        from bd.store.code.reverted_work import reverted_issues
        from bd.tracker.code import reverts

        for key, revert in reverted_issues(self._ledger, self._view, tip).items():
            name = self._view.id_of(key)
            message = f"{name} is closed, but its {reverts.in_words(revert, branch)}"
            is_recorded = unsettled_revert(self._view.issue(key))
            hint = reverts.next_step(name) if is_recorded else "Run `bd sync`."
            found = check_error("reverted", message, hint)
            yield {**found, "issue_id": name, "commit": revert.commit}

    def _was_rewritten(self, sha: str, heirs: list[str], tip: str) -> bool:
        """Whether a rebase or a squash brought the commit to the branch under another SHA."""
        code = code_of(self._ledger)
        since = code.commits([tip, f"^{sha}"], merges=False)
        [commit] = code.read([sha])
        later = [other.sha for other in since if other.seconds >= commit.seconds]
        if not set(later).isdisjoint(heirs):
            return True
        fork = code.merge_base(tip, sha)
        own = {*code.patch_ids([commit.sha]).values()}
        own.add((fork and code.combined_patch_id(fork, commit.sha)) or "")
        return not own.isdisjoint(code.patch_ids(other.sha for other in since).values())


def commits_of(code: CodeHistory, span: str) -> list[Commit]:
    """The commits of a range as someone typed it."""
    words = span.split()
    if not words or not span.isprintable() or any(word.startswith("-") for word in words):
        raise InvalidInput(f"{quoted(span)} is not a range", "Write it as origin/main..HEAD")
    try:
        return code.commits(words)
    except StorageError:
        is_shallow = code.shallow_boundary()
        raise NotFound(
            f"This repository has no commits {quoted(span)}",
            WHOLE_HISTORY if is_shallow else "Check it with `git log`, or run `git fetch`.",
            code="unknown_commit",
        ) from None
