"""One pass over the pull requests: open those that are wanted, look at each, and merge."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache

from bd.errors import BdError
from bd.forges.client import ForgeRefusal
from bd.forges.forge import Forge
from bd.git.checkouts import conflicts_between
from bd.git.repository import is_ref_name
from bd.git.target import Target
from bd.model import changes, commit_messages, pull_requests, questions, reviews, runs
from bd.model.forge_links import link_of
from bd.model.forge_outgoing import unmentioned
from bd.model.issue import Issue
from bd.model.prompts import fenced
from bd.model.pull_request_rows import pull_request_of
from bd.model.pull_requests import ForgeCheck, ForgeReview, PullRequest, Remark, Sighting
from bd.model.text import one_line
from bd.tracker.forge.news import News

# Says what the ledger has against a merge. It is told whether a person has approved the head.
Objection = Callable[[Issue, bool], str | None]


class _Incomparable(Exception):
    """As when a branch shares no history with its base."""


class ForgePass:
    """It asks the forge once for what all pull requests share."""

    def __init__(self, forge: Forge, target: Target, now: int) -> None:
        self._forge = forge
        self._target = target
        self._now = now
        self.open = {pull.number: pull for pull in forge.open_pull_requests()}
        self._can_write = cache(forge.can_write)
        self._branch = cache(forge.branch)
        self._base_checks = cache(forge.checks)
        self._fetch_target = cache(target.fetch)

    def look(self, issue: Issue, objection: Objection | None) -> News | None:
        """Without `objection`, nothing is merged."""
        if pull_requests.is_to_be_opened(issue):
            try:
                number = self._find_or_open(issue).number
            except ForgeRefusal as refusal:
                if refusal.code == "forge_denied":
                    raise
                problem = f"No pull request could be opened. {refusal.message}."
                return News(issue, None, problem=problem)
        elif (known := pull_request_of(issue)) and not pull_requests.is_left_behind(issue):
            number = known["number"]
        else:
            return None
        pull = self._forge.pull_request(number)
        if pull is None or not self._is_of(issue, pull):
            problem = f"The forge has no pull request #{number} for its branch."
            return News(issue, None, problem=problem)
        if pull.state != "open":
            return self._ended(issue, pull)
        plain = pull_requests.summary(issue, Sighting(pull), self._now)
        if issue["status"] != "in_review":  # only a reopening or a push is news
            last = pull_request_of(issue)
            is_same = last and (last["state"], last["commit"]) == ("open", pull.head)
            return None if is_same else News(issue, {**plain, "checks": "unknown"})
        # Trouble with one pull request must not keep bd from the others.
        try:
            return self._review(issue, pull, objection)
        except ForgeRefusal as refusal:
            trouble = f"{refusal.message}. {refusal.hint}".strip()
        except _Incomparable:
            trouble = f"Git cannot compare its branch with {self._target.branch}"
        return News(issue, {**plain, "checks": "unknown", "trouble": trouble})

    def _review(self, issue: Issue, pull: PullRequest, objection: Objection | None) -> News:
        number, seen = pull.number, self._sight(issue, pull)
        # A pass that does not try to merge must not wipe out what another has found.
        why = pull_requests.why_not_merge(issue, seen, self._now)
        refusal_words = "" if why else pull_requests.last_refusal(issue, pull)
        if pull.base != self._target.branch:
            why = f"it is not into {self._target.branch}"
        if objection and not (
            why := why or objection(issue, pull_requests.is_approved(issue, seen))
        ):
            # Reviews and checks may have changed while the ledger was asked.
            if self._sight(issue, self._forge.pull_request(number) or pull) != seen:
                why = "it changed on the forge during this pass"
            else:
                refused = self._merge(issue, pull)
                if (after := self._forge.pull_request(number)) and after.state == "merged":
                    return self._ended(issue, after)
                refusal_words = f"{pull_requests.REFUSED}: {refused}" if refused else ""
                why = refused or "the forge has not finished merging it"
        row = pull_requests.summary(issue, seen, self._now, refusal_words)
        return News(
            issue, row, pull_requests.feedback(issue, seen), why_unmerged=why if objection else None
        )

    def _is_of(self, issue: Issue, pull: PullRequest) -> bool:
        """The number comes from the ledger. A forge may forget the name of a deleted branch."""
        branches = {str(it["branch"]) for it in issue.get("events", ()) if "branch" in it}
        is_forgotten = pull.state != "open" and pull.branch.startswith("refs/pull/")
        return pull.branch in branches or is_forgotten

    def _ended(self, issue: Issue, pull: PullRequest) -> News:
        row = pull_requests.summary(issue, Sighting(pull), self._now)
        if pull.state == "merged" and pull.base == self._target.branch:
            commit = [*changes.hashes([pull.merge_commit]), pull.head][0]
            return News(issue, row, merge=(self._target.name, commit))
        how = f"merged into {one_line(pull.base)}, and not {self._target.branch}"
        how = how if pull.state == "merged" else "closed without being merged"
        return News(issue, row, problem=f"The pull request #{pull.number} was {how}.")

    def _find_or_open(self, issue: Issue) -> PullRequest:
        """Look first: an earlier request may have arrived although its reply did not."""
        landing, forge = issue["landing"], self._forge
        branch = str(landing.get("branch"))
        if not is_ref_name(branch):
            raise ForgeRefusal("The landing names no branch", "")
        if found := self._open_on(branch):
            return found
        if (last := pull_request_of(issue)) and last["state"] == "open":
            found = forge.pull_request(last["number"])
            if found and found.state == "closed":  # while the work was being redone
                return found
        known = pull_requests.known_numbers(issue)
        for pull in forge.ended_pull_requests(branch):
            is_unseen = pull.state == "merged" or str(pull.number) not in known
            if pull.head == landing.get("commit") and is_unseen:
                return pull
        if reviews.is_asked_about(issue) and questions.is_escalated(issue):
            raise ForgeRefusal("It was refused before", "")
        try:
            return forge.create(branch, self._target.branch, _title(issue), _body(issue))
        except ForgeRefusal:
            self.open = {pull.number: pull for pull in forge.open_pull_requests()}
            if found := self._open_on(branch):  # another clone was quicker
                return found
            raise

    def _open_on(self, branch: str) -> PullRequest | None:
        return next((pull for pull in self.open.values() if pull.branch == branch), None)

    def _sight(self, issue: Issue, pull: PullRequest) -> Sighting:
        base_tip, rules = self._branch(pull.base)
        checks = self._forge.checks(pull.head)
        missing = (it for it in rules.checks if not any(fnmatchcase(c.name, it) for c in checks))
        checks += [ForgeCheck(name, "pending") for name in list(missing)]
        has_failure = any(check.state == "failed" for check in checks)
        heard = [it for it in self._forge.reviews(pull.number) if self._can_write(it.author)]
        standing = pull_requests.standing(heard)
        return Sighting(
            pull,
            checks,
            self._base_checks(base_tip),
            [self._heard(issue, pull, it) for it in standing],
            rules.approvals,
            self._conflicts(issue, pull) if pull.may_conflict else (),
            self._start_checks(issue) if has_failure else (),
            is_reviewed=bool(heard),
            remarks=self._remarks(pull, heard)
            if pull_requests.new_requests(issue, standing)
            else (),
        )

    def _remarks(self, pull: PullRequest, heard: list[ForgeReview]) -> list[Remark]:
        mere = [
            Remark(f"remark {it.id}", it.author, it.text) for it in heard if it.approves is None
        ]
        said = self._forge.conversation(pull.number)
        return [*mere, *(it for it in said if self._can_write(it.author))]

    def _start_checks(self, issue: Issue) -> list[ForgeCheck]:
        """A person's change may start from a commit that the forge has never had."""
        starts = changes.hashes([issue["landing"].get("base_commit")])
        self._fetch_target()
        return [it for sha in starts if self._target.holds(sha) for it in self._base_checks(sha)]

    def _heard(self, issue: Issue, pull: PullRequest, review: ForgeReview) -> ForgeReview:
        if not pull_requests.new_requests(issue, [review]):
            return review
        # A stranger's reply may be filed under the review that it answers.
        notes = self._forge.notes(pull.number, [*review.comments, review.id])
        return review._replace(notes=[note for author, note in notes if self._can_write(author)])

    def _conflicts(self, issue: Issue, pull: PullRequest) -> list[str]:
        """Only git can tell a conflict from a forge that has not finished looking."""
        target = self._target
        if pull.base != target.branch or target.fetch_branch(pull.branch) != pull.head:
            return []
        tip = self._fetch_target()
        try:
            return conflicts_between(target, tip, pull.head)
        except BdError:
            raise _Incomparable from None

    def _merge(self, issue: Issue, pull: PullRequest) -> str | None:
        message = commit_messages.for_job(_title(issue), _summary(issue), issue["id"])
        title, _, body = message.partition("\n\n")
        # A squash keeps none of the commits' trailers.
        body = body.replace(f"Refs: {issue['id']}\n", f"Closes: {issue['id']}\n")
        return self._forge.merge(pull, f"{title} (#{pull.number})", body)


def _title(issue: Issue) -> str:
    message = commit_messages.for_job(one_line(issue["title"], 200), "", issue["id"])
    return unmentioned(message.partition("\n")[0])


def _summary(issue: Issue) -> str:
    return runs.summary_of(issue)[:20_000]


def _body(issue: Issue) -> str:
    """The summary is fenced, so that it mentions nobody and loads no picture."""
    name = issue["id"]
    summary = commit_messages.for_job("", _summary(issue), name).rpartition("Refs: ")[0].strip()
    link = f"This is the work on the issue `{name}`: see `bd show {name}`."
    if (there := link_of(issue)) and there.number and not there.is_gone:
        link += f" It was asked for in #{there.number}."
    return "\n\n".join([*([fenced(summary)] if summary else []), link, f"Refs: {name}"])
