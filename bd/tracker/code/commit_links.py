"""Code commits and the issues that they name."""

from __future__ import annotations

from bd.model import commit_messages
from bd.model.commit_messages import CommitRow
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue, key_of
from bd.model.values import Record
from bd.store.code.link_cache import LinkCache, code_of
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
        """Open and in-progress issues that a commit's subject or trailer links.

        An issue in review counts too, if such a commit is on the default branch.
        """

        def answer(view: View) -> list[Record]:
            unclosed = Selection(
                view, where._replace(statuses=("open", "in_progress", "in_review"))
            )
            keys = unclosed.listed(include_closed=False).keys(ORDERS["priority"], grouped=False)
            linked = {
                key: [it for it in rows if commit_messages.is_link(key, it["link"], it["subject"])]
                for key, rows in LinkCache(self._ledger).linked(keys).items()
            }
            issues = list(view.issues(key for key in keys if key in linked))
            in_review = [key_of(issue) for issue in issues if issue["status"] == "in_review"]
            merged = self._merged({it["commit"] for key in in_review for it in linked[key]})
            for key in in_review:
                linked[key] = [it for it in linked[key] if it["commit"] in merged]
            return [_orphan(issue, it) for issue in issues for it in linked[key_of(issue)][:1]]

        return self._read(answer)

    def _merged(self, shas: set[str]) -> set[str]:
        """Those that are on the default branch."""
        code = code_of(self._ledger)
        default = code.default_branch(self._ledger.branch.remote_name) if shas else None
        return shas.difference(code.shas([*shas, f"^{default[1]}"])) if default else set()


def _orphan(issue: Issue, latest: CommitRow) -> Record:
    return {
        "issue_id": issue["id"],
        "title": issue["title"],
        "status": issue["status"],
        "latest_commit": latest["commit"],
        "latest_commit_message": latest["subject"],
    }
