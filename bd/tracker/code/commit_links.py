"""Code commits and the issues that they name."""

from __future__ import annotations

from bd.model import commit_messages
from bd.model.commit_messages import CommitRow
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue, key_of
from bd.model.values import Record
from bd.store.code.link_cache import LinkCache
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.rows import Changelog


class CommitLinks(TrackerBase):
    def commits(self, reference: str) -> list[CommitRow]:
        """The code commits of an issue, newest first: `{commit, subject, author, at, link}`.

        `link` is how the message names the issue, or `recorded` if only the issue names the commit.
        Each has the first `tag` that holds it, or else a `branch`.
        """

        issue = self._read(lambda view: view.issue(reference), [reference])
        with self._using_ledger() as ledger:
            return LinkCache(ledger).of_issue(issue)

    def changelog(self, revisions: str | None = None) -> Changelog:
        """The issues that a range of commits links, by type. The default is since the last tag.

        One tag stands for that version: what it adds to the versions before it.
        """
        from bd.tracker.code.changelog import changelog

        return self._read(lambda view: changelog(self._ledger, view, revisions))

    def orphans(self, where: Filter = EVERYTHING) -> list[Record]:
        """Open and in-progress issues that a commit's subject or trailer links."""

        def answer(view: View) -> list[Record]:
            unclosed = Selection(view, where._replace(statuses=("open", "in_progress")))
            keys = unclosed.listed(include_closed=False).keys(ORDERS["priority"], grouped=False)
            linked = LinkCache(self._ledger).linked(keys)
            found = []
            for issue in view.issues(key for key in keys if key in linked):
                key = key_of(issue)
                found += [
                    _orphan(issue, entry)
                    for entry in linked[key]
                    if commit_messages.is_link(key, entry["link"], entry["subject"])
                ][:1]
            return found

        return self._read(answer)


def _orphan(issue: Issue, latest: CommitRow) -> Record:
    return {
        "issue_id": issue["id"],
        "title": issue["title"],
        "status": issue["status"],
        "latest_commit": latest["commit"],
        "latest_commit_message": latest["subject"],
    }
