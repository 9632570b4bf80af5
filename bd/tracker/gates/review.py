"""Reading a change that is in review, and accepting it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from bd.errors import NotFound, Refused, RemoteError, RevisionChanged
from bd.model import attempts, reviews, runs
from bd.model.config import setting
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue, OwnFields, key_of
from bd.model.text import one_line, same_name
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase
from bd.tracker.rows import Detail, Row

if TYPE_CHECKING:
    from bd.git.changes import Change
    from bd.git.offered import Offered
    from bd.git.target import Target
    from bd.model.changes import ChangedFile
    from bd.store.transaction import Transaction

CHANGE = "change"  # the part of an issue that `review` shows
_SHORTEST_COMMIT = 7


class ReviewedCommit(TypedDict):
    commit: str
    subject: str
    author: str


class Review(TypedDict):
    issue: Detail
    # `changed` is accepted, but changed since, so that the verdict is void.
    state: Literal["waiting", "accepted", "changed", "staged"]
    commit: str  # the change's last
    base: str
    branch: str | None
    # `outdated` has passed, but before the latest commits.
    check: Literal["passed", "outdated", "none"]
    summary: str  # the agent's last message, or the note given to `land`
    attempts: int
    commits: list[ReviewedCommit]  # oldest first
    files: list[ChangedFile]
    is_pushed: NotRequired[bool]  # whether the remote's branch has the commit, if there is a remote


class Reviews(TrackerBase):
    def reviews(self, where: Filter = EVERYTHING) -> list[Row]:
        """The issues in review, and those that a pool is merging. See `review` in each."""

        def answer(view: View) -> list[Row]:
            under_way = Selection(view, Filter(statuses=["in_review", "in_progress"]))
            keys = under_way.narrowed(where).listed(include_closed=False).keys(ORDERS["ready"])
            return [row for row in shapes.rows(self._ledger, view, keys) if "review" in row]

        return self._read(answer)

    def review(self, reference: str, *, diff: bool = False, fetch: bool = True) -> Review:
        """The change as its branch now has it. With `diff`, each file has its `patch`.

        Without `fetch`, it uses the network only if this clone lacks the change.
        """
        from bd.git import diffs

        issue = self._read(lambda view: self._in_review(view, reference), [reference])
        offered, change, target = self._offered(issue, fetch=fetch)
        read = diffs.with_patches if diff else diffs.changed_files
        is_checked = issue["landing"].get("checked")
        found: Review = {
            "issue": issue,
            "state": _state(issue, offered, change),
            "commit": change.tip,
            "base": change.base,
            "branch": offered.branch,
            "check": ("passed" if change.tip == offered.landed else "outdated")
            if is_checked
            else "none",
            "summary": runs.summary_of(issue),
            "attempts": attempts.number_of(issue),
            "commits": [
                {"commit": it.sha, "subject": it.subject, "author": it.author}
                for it in reversed(target.code.commits([change.tip, f"^{change.base}"]))
            ],
            "files": read(target.repository, change.base, change.tip),
        }
        if target.remote:
            pushed = offered.pushed_tip
            found["is_pushed"] = bool(pushed and target.code.is_ancestor(change.tip, pushed))
        if found["state"] == "staged" and fetch and found.get("is_pushed") is False:
            self._warn(
                f"{offered.branch} on {target.remote} no longer has this change. If it is merged, "
                "run `git fetch` and `bd sync`. Otherwise send it back, or drop it."
            )
        self._shown.add_pieces(key_of(issue), {CHANGE: [change.tip]}, keep=False)
        return found

    def accept(self, reference: str, *, commit: str | None = None, note: str | None = None) -> Row:
        """Let a pool merge the change. A later change voids this, though a clean rebase does not.

        Raises RevisionChanged unless the change ends in `commit` or, without that, in a commit that
        `review` has returned or that is checked out here.
        """
        from bd.git.changes import hash_of_edits

        seen = self._read(lambda view: self._in_review(view, reference), [reference])
        reviews.refuse_if_stalled(seen)
        offered, change, target = self._offered(seen, fetch=True)
        name, edits = seen["id"], hash_of_edits(target, change)
        if into := seen["landing"].get("into"):
            raise Refused(
                f"{name} is merged into {one_line(str(into))} already",
                f"Merge that branch into {target.branch} and push. Then `bd sync` closes {name}.",
            )
        self._check_shown(seen, change.tip, commit)

        def decide(tx: Transaction, issue: Issue) -> None:
            if issue.get("landing") != seen["landing"] or not reviews.state_of_review(issue):
                raise _changed(name, "has changed")
            is_own = same_name(str(issue["landing"].get("actor")), tx.act.who.actor)
            if is_own and setting(tx.config, "gates.forbid_self"):
                hint = "Ask someone else: this ledger sets gates.forbid_self."
                raise Refused(f"The change of {name} is your own", hint, code="self_approval")
            reviews.accept(issue, tx.act, change.tip, edits, note)

        [row] = self._change("accept", [name], decide, confirm=True)
        if target.remote and change.tip not in (offered.landed, offered.pushed_tip):
            push = f"git push {target.remote} {offered.branch}"
            self._warn(f"Until you run `{push}`, only a pool in this clone can merge it.")
        return row

    def keep_shown(self, review: Review) -> None:
        """Let later processes of this worker accept the commit too."""
        if not self._session.readonly:
            self._shown.add_pieces(key_of(review["issue"]), {CHANGE: [review["commit"]]}, keep=True)

    def _check_shown(self, issue: OwnFields, tip: str, named: str | None) -> None:
        name, key = issue["id"], key_of(issue)
        if named is not None:
            if len(named.strip()) < _SHORTEST_COMMIT or not tip.startswith(named.strip().lower()):
                raise _changed(name, f"ends in {tip[:10]}, and not in {one_line(named, 12)}")
        elif tip not in (
            self._ledger.repository.head(),
            self._accepted_by_me(issue),
        ) and self._shown.unseen(key, CHANGE, [tip]):
            is_new = self._shown.has_any(key, CHANGE)
            raise _changed(
                name, "has changed since you saw it" if is_new else "was not shown to you"
            )

    def _accepted_by_me(self, issue: OwnFields) -> str | None:
        verdict = reviews.acceptance(issue)
        return (
            verdict.get("commit")
            if verdict and verdict.get("actor") == self.identity.actor
            else None
        )

    def _in_review(self, view: View, reference: str) -> Detail:
        issue = view.issue(reference)
        if not reviews.state_of_review(issue):
            raise Refused(
                f"{issue['id']} is not in review: it is {one_line(issue['status'])}",
                "Run `bd sync`, and then `bd review` to list what waits.",
                code="not_in_review",
            )
        if "landing" not in issue:
            raise Refused(
                f"{issue['id']} is in review, but names no commit",
                f"See `bd commits {issue['id']}`. Its author names one with `bd land`.",
                code="no_landing",
            )
        return shapes.detail(self._ledger, view, issue)

    def _offered(self, issue: OwnFields, *, fetch: bool) -> tuple[Offered, Change, Target]:
        from bd.git.offered import Offered

        offered = Offered(target := self._target(), issue)
        offered.recall()
        if (fetch or not offered.tip()) and not (self._session.offline or self._session.readonly):
            try:
                offered.fetch()
            except RemoteError as error:
                self._warn(f"This is the change as it was last fetched. {error.message}")
        if not (tip := offered.tip()):
            machine = issue["landing"].get("machine")
            place = f"On {one_line(str(machine))}," if machine else "Where it was made,"
            push = f"git push {target.remote or 'REMOTE'} {offered.branch or 'BRANCH'}"
            raise NotFound(
                f"The change of {issue['id']} is not in this clone, and could not be fetched",
                f"{place} run `{push}`. `bd work --push` does that for each change.",
                code="no_change",
            )
        if not (change := offered.change(tip)):
            raise NotFound(
                f"In this clone, the change of {issue['id']} shares no history with {target.name}",
                "If the clone is shallow, run `git fetch --unshallow`. Otherwise send it back.",
                code="no_change",
            )
        return offered, change, target

    def _target(self) -> Target:
        from bd.git.target import Target

        repository, ledger = self._ledger.repository, self._ledger.branch
        folder = repository.work_tree or repository.git_dir
        return Target(folder, ledger.remote_name, ledger.name, ledger.network_timeout)


def _state(
    issue: OwnFields, offered: Offered, change: Change
) -> Literal["waiting", "accepted", "changed", "staged"]:
    if "into" in issue["landing"]:
        return "staged"
    if not (verdict := reviews.acceptance(issue)):
        return "waiting"
    return "accepted" if offered.is_accepted(change, verdict) else "changed"


def _changed(name: str, what: str) -> RevisionChanged:
    hint = f"Read it with `bd review {name} --diff`, then decide again."
    return RevisionChanged(f"The change of {name} {what}", hint, code="change_moved")
