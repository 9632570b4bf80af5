"""Code commits and the issues that they name."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bd.model.filters import Filter
from bd.model.values import Record
from bd.store.selection import ORDERS, Selection
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.tracker.committing import CommitInMaking

# One ref of a push: its name on the remote, its old commit and its new one. None is no commit.
RefUpdate = tuple[str, str | None, str | None]


class Links(TrackerBase):
    """The `check_` methods serve hooks, and return faults: `{level, code, message, hint}`."""

    def commits(self, reference: str) -> list[Record]:
        """The code commits of an issue, newest first: `{commit, subject, author, at, link}`.

        `link` is how the message names the issue, or `recorded` if only the issue names the commit.
        """
        from bd.store.link_cache import LinkCache

        issue = self._read(lambda view: view.issue(reference), [reference])
        with self._using_ledger() as ledger:
            return LinkCache(ledger).of_issue(issue)

    def orphans(self) -> list[Record]:
        """Open and in-progress issues that a commit's subject or trailer cites."""
        from bd.model import commit_messages
        from bd.store.link_cache import LinkCache

        def answer(view: View) -> list[Record]:
            unclosed = Selection(view, Filter(statuses=("open", "in_progress")))
            keys = unclosed.listed(include_closed=False).keys(ORDERS["priority"], grouped=False)
            linked = LinkCache(self._ledger).linked(keys)
            found = []
            for issue in view.issues(key for key in keys if key in linked):
                key = issue["id"].lower()
                found += [
                    shapes.orphan(issue, entry)
                    for entry in linked[key]
                    if entry["link"] != commit_messages.MENTION
                    or key in commit_messages.kinds_by_key(entry["subject"])
                ][:1]
            return found

        return self._read(answer)

    def verify(self, revisions: str | None = None, *, links_only: bool = False) -> Record:
        """Check the links of a range of commits, and the commits of closed issues: `{ok, faults}`.

        The default range is what the default branch lacks of HEAD or, failing that, HEAD alone.
        """
        from bd.tracker.verifying import Verification

        return self._read(
            lambda view: Verification(self._ledger, view).report(revisions, links_only=links_only)
        )

    def check_message(self, message: str) -> list[Record]:
        """Check the links of the commit that is being made, given its message file's text."""
        return self._read(lambda view: self._commit_in_making(view).message_faults(message))

    def check_staged(self) -> list[Record]:
        """Check the staged files against the plan of the claim that this worktree holds."""
        return self._read(lambda view: self._commit_in_making(view).staging_faults())

    def check_outgoing(self, updates: Iterable[RefUpdate]) -> list[Record]:
        """Check the links of the commits that a push of (ref, old, new) would publish."""
        from bd.tracker.verifying import Verification

        branches = [it for it in updates if it[0].startswith("refs/heads/")]
        code = [(old, new) for ref, old, new in branches if new and ref != self._ledger.ref]
        if not code:
            return []
        tips, published = [new for _, new in code], [old for old, _ in code if old]
        return self._read(
            lambda view: Verification(self._ledger, view).outgoing_faults(tips, published)
        )

    def check_incoming(self, updates: Iterable[RefUpdate]) -> list[Record]:
        """Check what a push of (ref, old, new) would do to this repository's ledger branch."""
        with self._using_ledger() as ledger:
            for ref, old, new in updates:
                if ref == ledger.ref:
                    from bd.tracker import receiving

                    return receiving.faults_of(ledger, old, new)
        return []

    def with_trailer(self, message: str) -> str:
        """A message file's text, with `Refs:` for the one issue that this worktree holds."""
        return self._read(lambda view: self._commit_in_making(view).with_trailer(message))

    def hooks_folder(self) -> str:
        """Where git looks for this repository's hooks. This needs no ledger."""
        located = ("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        return os.path.normpath(self._ledger.repository.output(*located))

    def _commit_in_making(self, view: View) -> CommitInMaking:
        from bd.tracker.committing import CommitInMaking

        return CommitInMaking(self._ledger, view)
