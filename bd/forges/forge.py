"""What bd asks of a forge."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from bd.forges.client import Client, ForgeRefusal, Reply
from bd.forges.issue_list import IssueList
from bd.model.loose import Fields
from bd.model.pull_requests import BranchRules, ForgeCheck, ForgeReview, PullRequest, Remark
from bd.model.reviews import LineNote

LOG_BYTES = 4000


class Forge(Client):
    @abstractmethod
    def issues(self) -> IssueList: ...

    @abstractmethod
    def open_pull_requests(self) -> list[PullRequest]:
        """Without what only `pull_request` says, such as whether each can be merged."""

    @abstractmethod
    def pull_request(self, number: int) -> PullRequest | None: ...

    @abstractmethod
    def ended_pull_requests(self, branch: str) -> list[PullRequest]:
        """Recently merged or closed ones, among which are those of the branch."""

    @abstractmethod
    def checks(self, commit: str) -> list[ForgeCheck]:
        """The newest run of each check."""

    @abstractmethod
    def end_of_log(self, commit: str, check: ForgeCheck) -> str:
        """Empty if the forge does not have the log, as when another system ran the check."""

    @abstractmethod
    def reviews(self, number: int) -> list[ForgeReview]:
        """All that were submitted, the oldest first."""

    @abstractmethod
    def notes(self, number: int, reviews: Sequence[int]) -> list[tuple[str, LineNote]]:
        """The comments on lines in those reviews, each with its author."""

    @abstractmethod
    def can_write(self, user: str) -> bool: ...

    @abstractmethod
    def branch(self, name: str) -> tuple[str, BranchRules]:
        """Its tip, and what a pull request into it needs."""

    @abstractmethod
    def merge(self, pull: PullRequest, title: str, message: str) -> str | None:
        """Merge if the head is still `pull.head`, or return why the forge will not."""

    def conversation(self, number: int) -> list[Remark]:
        """The oldest first. It is empty if the token may not read it."""
        try:
            return [
                Remark(f"comment {int(it['id'].number)}", it["user"]["login"].text, it["body"].text)
                for it in self._comments(f"/issues/{number}/comments")
            ]
        except ForgeRefusal:  # Gitea counts it among the issues
            return []

    def _comments(self, path: str) -> Iterable[Fields]:
        return self.pages(path)

    def create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Raises ForgeRefusal, also if the branch has an open one."""
        wanted = {"head": branch, "base": base, "title": title, "body": body}
        return read_pull(self.request("POST", "/pulls", body=wanted).fields)

    def default_branch(self) -> str:
        return self.get("")["default_branch"].text

    def check_rights(self) -> None:
        """Raise ForgeRefusal unless the token can read the repository, and its user can write."""
        self._check_can_push(self.request("GET", ""))

    def _check_can_push(self, repository: Reply) -> None:
        rights = repository.fields["permissions"]
        if rights and not rights["push"]:
            raise ForgeRefusal(
                f"The token from {self.token.source} may not write to {self.place.repository}",
                f"Use one of an account with write access. {self.scopes}",
                code="forge_denied",
            )

    def _why_not_merged(self, reply: Reply) -> str | None:
        return None if reply.status < 300 else self._words(reply) or "It gives no reason"


def read_pull(fields: Fields) -> PullRequest:
    """What GitHub and Gitea say alike of a pull request."""
    is_merged = bool(fields["merged"] or fields["merged_at"])
    is_own = fields["head"]["repo"]["id"].number == fields["base"]["repo"]["id"].number
    return PullRequest(
        int(fields["number"].number),
        fields["html_url"].text,
        "merged" if is_merged else "open" if fields["state"].text == "open" else "closed",
        fields["head"]["ref"].text if is_own else "",
        fields["head"]["sha"].text,
        fields["base"]["ref"].text,
        fields["updated_at"].text,
        fields["merge_commit_sha"].text if is_merged else "",
        bool(fields["draft"]),
        may_conflict=fields["mergeable"].json == "false",
    )


def read_review(fields: Fields, approves: bool | None, *, is_dismissed: bool) -> ForgeReview:
    """What GitHub and Gitea say alike of a review."""
    author, commit = fields["user"]["login"].text, fields["commit_id"].text
    return ForgeReview(
        int(fields["id"].number), author, approves, commit, fields["body"].text, is_dismissed
    )
