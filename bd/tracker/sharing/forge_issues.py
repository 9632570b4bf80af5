"""Keeping issues in step with those on the forge. Any clone may do it, at any time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bd.errors import Refused
from bd.store.index.forge import linked
from bd.tracker.forge import labels
from bd.tracker.forge.pull_requests import PullRequests
from bd.tracker.sharing.sync import Sync

if TYPE_CHECKING:
    from bd.tracker.forge.news import ForgeChange

MOST_UNASKED = 50


class ForgeIssues(Sync, PullRequests):
    def forge_label(self) -> str | None:
        """The label by which this clone brings in the forge's issues, if it has been given one."""
        with self._using_ledger() as ledger:
            return labels.chosen(ledger.repository)

    def sync_forge_issues(
        self,
        *,
        label: str | None = None,
        dry_run: bool = False,
        confirm: Callable[[Sequence[ForgeChange]], bool] | None = None,
    ) -> list[ForgeChange]:
        """Bring in the forge's labelled issues and their news, and send what people should hear.

        It remembers `label` in git's config. It reads the ledger as this clone has it, so call
        `sync` first. If more than 50 issues on the forge would change, `confirm` is shown the
        changes, and unless it returns True they come back as `withheld`.
        """
        from bd.tracker.forge.issue_pass import IssuePass

        chosen = self.forge_label() if label is None else labels.checked(label)
        if not (chosen or self._read(linked)):
            return []
        issue_pass = IssuePass(self, self._forge(), chosen)
        if dry_run:
            return issue_pass.rehearse()
        if label and chosen:
            labels.choose(self._ledger.repository, chosen)

        def may_send(changes: Sequence[ForgeChange]) -> bool:
            return len(changes) <= MOST_UNASKED or bool(confirm and confirm(changes))

        return issue_pass.run(may_send, self._notice_merges)

    def _notice_merges(self) -> None:
        self._target().fetch()
        self.sync()

    def publish(self, reference: str) -> ForgeChange:
        """Make the issue on the forge, with its title and description, and keep the two in step.

        For an issue that is there already, it tries again what the forge has refused.
        """
        from bd.tracker.forge.issue_pass import IssuePass

        name = self._read(lambda view: view.issue(reference)["id"], [reference])
        if self._session.job_issue:
            raise Refused("A job cannot publish an issue", "Ask for it in a comment.")
        return IssuePass(self, self._forge(), None).publish(name)
