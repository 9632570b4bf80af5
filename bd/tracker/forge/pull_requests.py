"""Keeping issues in step with their pull requests. Any clone may do it, at any time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from bd.errors import BdError, Refused, RemoteError
from bd.model import reviews
from bd.model.events import events_of
from bd.model.issue import Issue, Landing
from bd.model.pull_request_rows import pull_request_of
from bd.model.pull_requests import is_to_be_opened
from bd.model.text import one_line
from bd.store.index.forge import unclosed_with_pull_requests
from bd.store.transaction import Need, Transaction
from bd.tracker import shapes
from bd.tracker.gates.delivery import Gates, ancestors
from bd.tracker.gates.review import Reviews
from bd.tracker.pools.merging import obstacle_in
from bd.tracker.rows import Row

if TYPE_CHECKING:
    from bd.forges.forge import Forge
    from bd.tracker.forge.news import ForgeChange, News
    from bd.tracker.forge.passes import ForgePass

# Of the issues that have a pull request, gives those to look at in this pass.
Chooser = Callable[["ForgePass", list[Issue]], Iterator[Issue]]


class PullRequests(Reviews, Gates):
    def forge_sync(self, *references: str, merge: bool = False) -> list[ForgeChange]:
        """Open the pull requests that are wanted, send feedback back, and close merged issues.

        With `merge`, it merges those of pools that meet the forge's rules, and warns of why it
        leaves any other. It reads the ledger as this clone has it, so call `sync` first. Without
        `references`, it covers every issue.
        """
        named = self._read(lambda view: {view.issue(it)["id"] for it in references})
        return self._follow(
            self._forge(), _only(named) if named else None, merge=merge, explain=True
        )

    def land_with_pull_request(
        self, reference: str, *, verdict: str | None = None, note: str | None = None
    ) -> Row:
        """Like `land`, but also push the branch that is checked out, and open its pull request."""
        from bd.git.worktrees import has_held
        from bd.tracker.gates.landing import Evidence, Submission

        forge, target = self._forge(), self._target()
        head, branch = self._head(None), target.code.branch_name()
        if branch in ("", target.branch):
            hint = "Run `git switch -c NAME`, and then land again."
            raise Refused("A pull request needs a branch of its own", hint)
        forge.check_rights()
        name = self.land(reference, verdict=verdict, note=note, dry_run=True)["id"]
        # A rebase may replace the remote's commits, but only those that this branch has had.
        pushed = target.fetch_branch(branch)
        is_taken_in = pushed and has_held(target.repository, f"refs/heads/{branch}", pushed)
        if refusal := target.publish(branch, pushed if is_taken_in else None):
            hint = "Mend that, and then land again."
            raise RemoteError(f"{branch} cannot be pushed: {refusal}", hint, code="push_refused")

        def change(tx: Transaction, issue: Issue) -> None:
            request = Submission(verdict, note, allow_empty=False)
            facts: Landing = {"branch": branch, "pushed": True, "pull_request": True}
            Evidence(self._ledger, tx, issue, head).record(request, facts)
            events_of(issue, "land")[-1]["branch"] = branch  # the landing goes if it is sent back

        [landed] = self._change("land", [name], change)
        try:
            self._follow(forge, _only({name}))
        except RemoteError as error:
            error.hint += f" {name} is in review: `bd forge sync` opens its pull request."
            raise
        return landed | self._read(lambda view: shapes.issue(self._ledger, view.issue(name)))

    def _follow_ended(self) -> list[ForgeChange]:
        """For `sync`. A clone that has no access to the forge leaves this to others."""

        def ended(forge_pass: ForgePass, issues: list[Issue]) -> Iterator[Issue]:
            known = ((it, pull_request_of(it)) for it in issues if not is_to_be_opened(it))
            return (it for it, pull in known if pull and pull["number"] not in forge_pass.open)

        try:
            return self._follow(self._forge(), ended)
        except BdError as error:
            if error.code not in ("no_forge", "no_token", "missing_extra"):
                self._warn(f"Pull requests were not looked at. {error.message}")
            return []

    def _forge(self) -> Forge:
        from bd.forges.signing_in import connect

        if self._session.offline:
            raise Refused("The forge cannot be asked offline", "Leave out --offline.")
        self._session.check_writable()
        return connect(self._ledger.repository, self._target().remote)

    def _follow(
        self,
        forge: Forge,
        choose: Chooser | None = None,
        *,
        merge: bool = False,
        explain: bool = False,
    ) -> list[ForgeChange]:
        from bd.tracker.forge.news import is_news
        from bd.tracker.forge.passes import ForgePass

        if not (issues := self._read(unclosed_with_pull_requests)):
            return []
        found: list[News] = []
        try:
            forge_pass = ForgePass(forge, self._target(), self.now())
            for issue in choose(forge_pass, issues) if choose else issues:
                news = forge_pass.look(issue, self._objection if merge else None)
                if explain and news and news.why_unmerged and not news.feedback:
                    self._warn(f"{issue['id']} is not merged: {one_line(news.why_unmerged)}")
                found += [news] if news and is_news(news) else []
        except RemoteError:
            with suppress(BdError):  # the next pass finds the same again
                self._record(found)
            raise
        return self._record(found)

    def _record(self, found: Sequence[News]) -> list[ForgeChange]:
        from bd.tracker.forge.news import record

        def operation(tx: Transaction) -> list[ForgeChange]:
            tx.require(Need.CONFIRM)
            made = list(filter(None, (record(tx, news) for news in found)))
            tx.describe("forge", *made)
            return made

        # A merge is a fact, whatever the issue still waits for.
        return self._write(operation, force=True).value if found else []

    def _objection(self, seen: Issue, is_approved: bool) -> str | None:
        """What the ledger, as the remote confirms it, has against a merge."""
        landing = seen["landing"]

        def operation(tx: Transaction) -> str | None:
            tx.require(Need.CONFIRM)
            issue = tx.find(seen["id"])
            if not issue or issue["status"] != "in_review" or issue.get("landing") != landing:
                return "the issue changed during this pass"
            if "machine" not in landing:  # no pool put it in review
                if not reviews.acceptance(issue):
                    return f"it waits for `bd review {issue['id']} --accept`"
            elif not is_approved and reviews.wants_review(issue, ancestors(tx.view, issue)):
                return "it needs a review, and nobody has approved its latest commit"
            obstacle = obstacle_in(tx.view, issue, None)
            return obstacle.message if obstacle else None

        return self._write(operation).value


def _only(ids: set[str]) -> Chooser:
    return lambda _, issues: (issue for issue in issues if issue["id"] in ids)
