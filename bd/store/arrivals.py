"""Which issues' work has reached the default branch.

A note in the link cache says how far the branch has been read, so a sync pays only for new commits.
Without the note the answers are the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bd.formats import layout
from bd.model import commit_messages, config, reverts, times
from bd.model.commit_messages import Commit
from bd.model.events import events_of
from bd.model.issue import Issue, is_live
from bd.model.plans import texts_of
from bd.model.values import Record
from bd.store import history
from bd.store.ledger import Ledger
from bd.store.link_cache import LinkCache, code_of, ledger_start
from bd.store.view import View

EVENT = "merged"

_NOTE = "arrivals"
_CLOSING = ("--extended-regexp", "-i", "--grep=^[[:space:]]*(closes|fixes)[[:space:]]*:")
_REVERTING = ("--fixed-strings", f"--grep={commit_messages.REVERT_WORDS}")
_CLOCK_SKEW = times.DAY


class Arrival(NamedTuple):
    key: str
    commits: list[str]  # on the default branch
    landed: str | None  # the landing that they fulfil, if no closing link is among them


class Arrivals:
    def __init__(self, ledger: Ledger, view: View, tip: str) -> None:
        self._ledger = ledger
        self._view = view
        self._tip = tip
        self._code = code_of(ledger)
        self._patches: dict[str, dict[str, str]] = {}

    def find(self) -> list[Arrival]:
        cache = LinkCache(self._ledger)
        before = cache.recall(_NOTE) or {}
        if not self._continues(before.get("tip")):
            before = {}
        closers = self._closers(before)
        in_review = self._view.index.column("SELECT key FROM issues WHERE status = 'in_review'")
        issues = list(filter(is_live, self._view.issues(sorted({*closers, *in_review}))))
        # What was found wanting stays so until the branch or the issue changes.
        wanting = before.get("wanting", {}) if before.get("tip") == self._tip else {}
        due = [issue for issue in issues if wanting.get(issue["id"]) != issue["updated_at"]]
        landed = [str(issue["landing"].get("commit")) for issue in due if "landing" in issue]
        merged = self._code.reached(landed, self._tip)
        searches = dict(before.get("searches", {}))
        found = []
        for issue in due:
            key, landing = issue["id"].lower(), issue.get("landing", {}).get("commit")
            closing = [sha for sha in closers.get(key, ()) if self._closes(issue, sha)]
            if closing:
                found.append(Arrival(key, closing, None))
            elif landing and issue["status"] == "in_review":
                work = [landing] if str(landing) in merged else self._copies(issue, searches)
                if work and self._stands(issue, work):
                    found.append(Arrival(key, work[-1:], landing))
        arrived = {arrival.key for arrival in found}
        waiting = [issue for issue in issues if issue["id"].lower() not in arrived]
        after = {
            "tip": self._tip,
            "closers": closers,
            "wanting": {issue["id"]: issue["updated_at"] for issue in waiting},
            "searches": {it["id"]: searches[it["id"]] for it in waiting if it["id"] in searches},
        }
        if after != before:
            cache.remember(_NOTE, after)
        return found

    def _continues(self, read_to: str | None) -> bool:
        return read_to == self._tip or bool(read_to and self._code.is_ancestor(read_to, self._tip))

    def _closers(self, before: Record) -> dict[str, list[str]]:
        """The commits with a closing link, for issues that are unclosed or not here yet."""
        closers = {key: list(shas) for key, shas in before.get("closers", {}).items()}
        if before.get("tip") != self._tip:
            revisions = [self._tip, *([f"^{before['tip']}"] if before else [])]
            bound = () if before else (f"--max-age={self._horizon()}",)
            for commit in reversed(self._code.commits(revisions, *_CLOSING, *bound)):
                for key in reverts.closed_keys(commit):
                    closers.setdefault(key, []).append(commit.sha)
        ours = tuple(f"{prefix.lower()}-" for prefix in config.prefixes(self._view.config))

        def may_close(key: str) -> bool:
            live = self._view.index.value("SELECT live FROM issues WHERE key = ?", (key,))
            return key.startswith(ours) if live is None else bool(live)

        return {key: shas for key, shas in closers.items() if may_close(key)}

    def _horizon(self) -> int:
        """No commit before this second can close anything."""
        sql = "SELECT min(coalesce(min(created), ?1), ?1) FROM issues WHERE live"
        oldest: int = self._view.index.value(sql, (self._view.now,))
        return max(ledger_start(self._ledger), (oldest - _CLOCK_SKEW) // times.SECOND)

    def _closes(self, issue: Issue, sha: str) -> bool:
        if any(event.get("commit") == sha for event in events_of(issue, EVENT)):
            return False
        [commit] = self._code.commits([sha], "--no-walk")
        return (
            commit.seconds >= ledger_start(self._ledger)
            and reverts.stands(commit, self._reverts_after(sha), self._code.is_ancestor)
            and not self._was_reopened_since(issue, commit.seconds)
        )

    def _was_reopened_since(self, issue: Issue, seconds: int) -> bool:
        """Whoever reopened it knew better than a commit that was already made."""
        ledger, path = self._ledger, layout.issue_path(issue["id"])
        if times.to_instant(issue["updated_at"]) // times.SECOND <= seconds:
            return False
        options = ("--full-history", "--no-merges", f"--max-age={seconds + 1}")
        tip = self._view.index.meta("commit")
        for sha in ledger.repository.output("rev-list", *options, tip, "--", path).split():
            step = (sha, *ledger.git.commits.read(sha).parents)
            versions = [history.document_at(ledger, commit, path) for commit in step]
            if [is_live(version) for version in versions if version] == [True, False]:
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
        bound = f"^{start}"
        if bound not in self._patches and not self._code.existing([start]):
            began = times.to_instant(issue.get("started_at") or issue["created_at"]) - _CLOCK_SKEW
            bound = f"--max-age={max(began // times.SECOND, 0)}"
        if bound not in self._patches:
            shas = self._code.shas([self._tip], "--no-merges", "--reverse", bound)
            self._patches[bound] = {patch: sha for sha, patch in self._code.patch_ids(shas).items()}
        return self._patches[bound]

    def _stands(self, issue: Issue, work: Sequence[str]) -> bool:
        if not texts_of(issue["landing"], "commits"):
            return True  # it was landed with nothing to merge
        later = self._reverts_after(work[-1])
        return not later or all(
            reverts.stands(commit, later, self._code.is_ancestor)
            for commit in self._code.commits(work, "--no-walk")
        )

    def _reverts_after(self, sha: str) -> list[Commit]:
        return self._code.commits([self._tip, f"^{sha}"], *_REVERTING)[::-1]
