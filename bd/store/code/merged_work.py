"""Which issues' work has reached the default branch.

A value in the link cache says how far the branch has been read, so a sync reads only new commits.
Without it the answers are the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bd.formats import layout
from bd.git import log
from bd.model import config, reverts, times
from bd.model.commit_messages import Commit
from bd.model.events import events_of
from bd.model.filters import Filter
from bd.model.issue import SETTLED, EventType, Issue, as_issue, is_live, key_of
from bd.model.plans import texts_of
from bd.model.values import Record
from bd.store.code.link_cache import LinkCache, code_of, ledger_start
from bd.store.history import past
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.ledger import Ledger

EVENT: EventType = "merged"

_KEPT_AS = "merged_work"
_CLOSING = "^[[:space:]]*(closes|fixes)[[:space:]]*:|(close|fix|resolve)[a-z]*:? *#[0-9]"
_CLOCK_SKEW = times.DAY


class MergedIssue(NamedTuple):
    key: str
    commits: list[str]  # on the default branch
    landed: str | None  # the landing that they fulfil, if no closing link is among them


class MergedWork:
    def __init__(self, ledger: Ledger, view: View, tip: str) -> None:
        self._ledger = ledger
        self._view = view
        self._tip = tip
        self._code = code_of(ledger)
        self._patches: dict[str, dict[str, str]] = {}

    def find(self) -> list[MergedIssue]:
        cache = LinkCache(self._ledger)
        before = cache.recall(_KEPT_AS) or {}
        if not self._continues(before.get("tip")):
            before = {}
        closers = self._closers(before)
        in_review = (
            Selection(self._view, Filter(statuses=["in_review"]))
            .listed(include_closed=False)
            .keys(ORDERS["id"])
        )
        issues = list(filter(is_live, self._view.issues(sorted({*closers, *in_review}))))
        # An issue whose work was not there last time is skipped until it or the branch changes.
        unmerged = before.get("unmerged", {}) if before.get("tip") == self._tip else {}
        due = [issue for issue in issues if unmerged.get(issue["id"]) != issue["updated_at"]]
        landed = [str(issue["landing"].get("commit")) for issue in due if "landing" in issue]
        merged = self._code.reached(landed, self._tip)
        searches = dict(before.get("searches", {}))
        found = []
        for issue in due:
            key, landing = key_of(issue), issue.get("landing", {}).get("commit")
            closing = [sha for sha in closers.get(key, ()) if self._closes(issue, sha)]
            if closing:
                found.append(MergedIssue(key, closing, None))
            elif landing and issue["status"] == "in_review":
                work = [landing] if str(landing) in merged else self._copies(issue, searches)
                if work and self._stands(issue, work):
                    found.append(MergedIssue(key, work[-1:], landing))
        arrived = {work.key for work in found}
        waiting = [issue for issue in issues if key_of(issue) not in arrived]
        after = {
            "tip": self._tip,
            "closers": closers,
            "unmerged": {issue["id"]: issue["updated_at"] for issue in waiting},
            "searches": {it["id"]: searches[it["id"]] for it in waiting if it["id"] in searches},
        }
        if after != before:
            cache.remember(_KEPT_AS, after)
        return found

    def _continues(self, read_to: str | None) -> bool:
        return read_to == self._tip or bool(read_to and self._code.is_ancestor(read_to, self._tip))

    def _closers(self, before: Record) -> dict[str, list[str]]:
        """The commits with a closing link, for issues that are unclosed or not here yet."""
        closers = {key: list(shas) for key, shas in before.get("closers", {}).items()}
        if before.get("tip") != self._tip:
            revisions = [self._tip, *([f"^{before['tip']}"] if before else [])]
            since = 0 if before else self._horizon()
            for commit in reversed(self._code.commits(revisions, grep=_CLOSING, since=since)):
                for key in set(map(self._view.key_for, reverts.closed_keys(commit))):
                    closers.setdefault(key, []).append(commit.sha)
        ours = tuple(f"{prefix.lower()}-" for prefix in config.prefixes(self._view.config))

        def may_close(key: str) -> bool:
            status = self._view.status_of(key)
            return key.startswith(ours) if status is None else status not in SETTLED

        return {key: shas for key, shas in closers.items() if may_close(key)}

    def _horizon(self) -> int:
        """No commit before this second can close anything."""
        oldest = self._view.oldest_unclosed()
        return max(ledger_start(self._ledger), (oldest - _CLOCK_SKEW) // times.SECOND)

    def _closes(self, issue: Issue, sha: str) -> bool:
        if any(event.get("commit") == sha for event in events_of(issue, EVENT)):
            return False
        [commit] = self._code.read([sha])
        return (
            commit.seconds >= ledger_start(self._ledger)
            and sha not in self._undone([commit], sha)
            and not self._was_reopened_since(issue, commit.seconds)
        )

    def _was_reopened_since(self, issue: Issue, seconds: int) -> bool:
        """Whether someone reopened the issue after that second. Their decision stands."""
        ledger, path = self._ledger, layout.issue_path(issue["id"])
        if times.to_instant(issue["updated_at"]) // times.SECOND <= seconds:
            return False
        for sha in log.touching(ledger.repository, self._view.commit, path, after=seconds):
            step = (sha, *ledger.git.commits.read(sha).parents)
            versions = [past.document_at(ledger.git, commit, path) for commit in step]
            if len(step) == 2 and [is_live(as_issue(it)) for it in versions if it] == [True, False]:
                return True
        return False

    def _copies(self, issue: Issue, searches: Record) -> list[str]:
        """The commits that a squash or a rebase made of the landed work, once all are there."""
        landing = issue["landing"]
        each, squashes = texts_of(landing, "patch_ids"), texts_of(landing, "squash_patch_ids")
        search = searches.get(issue["id"], {})
        if search.get("landed") != landing["commit"]:
            search = {"landed": landing["commit"], "found": {}}
        new = self._patches_since(search.get("tip") or str(landing.get("base_commit")), issue)
        found = search["found"] | {patch: new[patch] for patch in each + squashes if patch in new}
        searches[issue["id"]] = {**search, "tip": self._tip, "found": found}
        if squashed := [found[patch] for patch in squashes if patch in found]:
            return squashed[:1]
        return [found[patch] for patch in each] if found.keys() >= set(each) else []

    def _patches_since(self, start: str, issue: Issue) -> dict[str, str]:
        """The newest commit for each change that the branch has and `start` lacks."""
        if start not in self._patches:
            if self._code.existing([start]):
                shas = self._code.shas([self._tip, f"^{start}"], merges=False)
            else:
                began = (
                    times.to_instant(issue.get("started_at") or issue["created_at"]) - _CLOCK_SKEW
                )
                shas = self._code.shas([self._tip], merges=False, since=began // times.SECOND)
                start = issue["id"]  # the answer holds for this issue alone
            patches = self._code.patch_ids(reversed(shas))
            self._patches[start] = {patch: sha for sha, patch in patches.items()}
        return self._patches[start]

    def _stands(self, issue: Issue, work: Sequence[str]) -> bool:
        if not texts_of(issue["landing"], "commits"):
            return True  # it was landed with nothing to merge
        commits = self._code.read(work)
        return self._undone(commits, work[-1]).keys().isdisjoint(it.sha for it in commits)

    def _undone(self, work: list[Commit], last: str) -> dict[str, Commit]:
        later = self._code.commits([self._tip, f"^{last}"], grep=reverts.PATTERN)
        return reverts.undone([*later, *work], self._code.brought_by)
