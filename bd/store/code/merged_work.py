"""Which issues' work has reached the default branch.

The link cache remembers how far the branch has been read, so that a sync reads only new commits.
The answers are the same without the cache.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from bd.formats import layout
from bd.git import log
from bd.model import config, reverts, times
from bd.model.commit_messages import Commit
from bd.model.events import events_of, time_in
from bd.model.filters import Filter
from bd.model.issue import SETTLED, EventType, Issue, Key, Landing, Stamp, as_issue, is_live, key_of
from bd.model.plans import texts_of
from bd.store.code.link_cache import LinkCache, code_of, ledger_start
from bd.store.history import past
from bd.store.index import code_commits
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
    landed: str | None  # the commit given to `bd land`, if no commit says that it closes the issue


class _Search(TypedDict):
    """How far the branch has been searched for squashed or rebased copies of an issue's work."""

    landed: str  # the commit given to `bd land`
    tip: str  # the branch has been searched up to this commit
    found: dict[str, str]  # each patch id of the work that was found, with the commit that has it


class _Reading(TypedDict):
    """What one reading of the default branch leaves in the cache for the next."""

    tip: str
    closers: dict[Key, list[str]]  # the commits whose messages close each issue
    unmerged: dict[str, Stamp]  # by id, the `updated_at` of issues whose work had not arrived
    searches: dict[str, _Search]  # by id


class MergedWork:
    def __init__(self, ledger: Ledger, view: View, tip: str) -> None:
        self._ledger = ledger
        self._view = view
        self._tip = tip
        self._code = code_of(ledger)
        self._searches: dict[str, _Search] = {}
        self._patches: dict[str, dict[str, str]] = {}

    def find(self) -> list[MergedIssue]:
        cache = LinkCache(self._ledger)
        last = self._last_reading(cache)
        self._searches = dict(last["searches"])
        closers = self._closers(last)
        issues = self._candidates(closers)
        # An issue whose work was missing last time is skipped until it or the branch changes.
        unchanged = last["unmerged"] if last["tip"] == self._tip else {}
        due = [issue for issue in issues if unchanged.get(issue["id"]) != issue["updated_at"]]
        found = list(self._merged_among(due, closers))
        found += self._squashed_with(found, issues)
        arrived = {work.key for work in found}
        unmerged = {it["id"]: it["updated_at"] for it in issues if key_of(it) not in arrived}
        searches = {name: search for name, search in self._searches.items() if name in unmerged}
        reading = _Reading(tip=self._tip, closers=closers, unmerged=unmerged, searches=searches)
        if reading != last:
            cache.remember(_KEPT_AS, reading)
        return found

    def of_issue(self, issue: Issue) -> list[str]:
        """The commits by which the issue's landed work is on the branch, if it is."""
        landed: Issue = {**issue, "status": "in_review"}  # it may have been set aside since
        return [sha for work in self._merged_among([landed], {}) for sha in work.commits]

    def _last_reading(self, cache: LinkCache) -> _Reading:
        """The cached reading, or an empty one if there is none or the branch was rewritten."""
        last: _Reading | None = cache.recall(_KEPT_AS)
        if last and (last["tip"] == self._tip or self._code.is_ancestor(last["tip"], self._tip)):
            return last
        return _Reading(tip="", closers={}, unmerged={}, searches={})

    def _candidates(self, closers: Iterable[Key]) -> list[Issue]:
        """The unclosed issues that a commit closes or that are in review."""
        in_review = Selection(self._view, Filter(statuses=["in_review"]))
        keys = {*closers, *in_review.listed(include_closed=False).keys(ORDERS["id"])}
        return list(filter(is_live, self._view.issues(sorted(keys))))

    def _merged_among(
        self, issues: list[Issue], closers: dict[Key, list[str]]
    ) -> Iterator[MergedIssue]:
        """An issue is merged if a commit closes it, or if its landed work is on the branch."""
        landed = [str(issue["landing"].get("commit")) for issue in issues if "landing" in issue]
        on_branch = self._code.reached(landed, self._tip)
        for issue in issues:
            key, landing = key_of(issue), issue.get("landing", {}).get("commit")
            if closing := [sha for sha in closers.get(key, ()) if self._closes(issue, sha)]:
                yield MergedIssue(key, closing, None)
            elif landing and issue["status"] == "in_review":
                work = [landing] if str(landing) in on_branch else self._copies(issue)
                if work and self._is_unreverted(issue, work):
                    yield MergedIssue(key, work[-1:], landing)

    def _squashed_with(self, found: list[MergedIssue], issues: list[Issue]) -> list[MergedIssue]:
        """A squash of a side branch is known by its last issue, and brings the earlier ones too."""
        staged = {key_of(it): it["landing"] for it in issues if "into" in it.get("landing", ())}
        brought: dict[Key, MergedIssue] = {}
        for work in found:
            if (last := staged.get(work.key)) and self._is_whole_branch(last, work.commits[-1]):
                for key in staged.keys() - {it.key for it in found}:
                    if self._is_below(staged[key], last):
                        brought[key] = MergedIssue(key, work.commits, staged[key].get("commit"))
        return list(brought.values())

    def _is_whole_branch(self, landing: Landing, squash: str) -> bool:
        return (
            self._code.patch_ids([squash]).get(squash) in texts_of(landing, "squash_patch_ids")[:1]
        )

    def _is_below(self, one: Landing, other: Landing) -> bool:
        commits = [str(one.get("commit")), str(other.get("commit"))]
        if self._code.existing(commits) == set(commits):
            return self._code.is_ancestor(*commits)
        return one.get("into") == other.get("into") and time_in(one, "at") <= time_in(other, "at")

    def _closers(self, last: _Reading) -> dict[Key, list[str]]:
        """The commits with a closing link, for issues that are unclosed or not fetched yet."""
        closers = {key: list(shas) for key, shas in last["closers"].items()}
        if last["tip"] != self._tip:
            revisions = [self._tip, f"^{last['tip']}"] if last["tip"] else [self._tip]
            since = 0 if last["tip"] else self._horizon()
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
        oldest = code_commits.oldest_unclosed(self._view)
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

    def _copies(self, issue: Issue) -> list[str]:
        """The commits that a squash or a rebase made of the landed work, once all are there."""
        landing = issue["landing"]
        each, squashes = texts_of(landing, "patch_ids"), texts_of(landing, "squash_patch_ids")
        start, found = str(landing.get("base_commit")), {}
        if (last := self._searches.get(issue["id"])) and last["landed"] == landing["commit"]:
            start, found = last["tip"], last["found"]
        new = self._patches_since(start, issue)
        found = found | {patch: new[patch] for patch in each + squashes if patch in new}
        self._searches[issue["id"]] = _Search(landed=landing["commit"], tip=self._tip, found=found)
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

    def _is_unreverted(self, issue: Issue, work: Sequence[str]) -> bool:
        if not texts_of(issue["landing"], "commits"):
            return True  # it was landed with nothing to merge
        commits = self._code.read(work)
        return self._undone(commits, work[-1]).keys().isdisjoint(it.sha for it in commits)

    def _undone(self, work: list[Commit], last: str) -> dict[str, Commit]:
        later = self._code.commits([self._tip, f"^{last}"], grep=reverts.PATTERN)
        return reverts.undone([*later, *work], self._code.brought_by)
