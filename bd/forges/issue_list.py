"""What bd asks of a forge's list of issues, and the requests that GitHub and Gitea share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from bd.errors import Refused
from bd.forges.client import Client, Place
from bd.model import addresses, times
from bd.model.forge_links import Deed, ForgeComment, ForgeIssue, ForgeState
from bd.model.loose import Fields
from bd.model.text import quoted

LAG = 2 * times.MINUTE  # by which a change may reach a list late
_GONE = (301, 404, 410)


class Census(NamedTuple):
    repository: str  # the host and the forge's own id for it, which a renaming does not change
    labelled: int  # how many open issues have the label
    now: int  # by the forge's clock


class IssueList(ABC):
    """One object serves one pass, which begins with `census`."""

    filters: tuple[tuple[str, str], ...] = ()  # for each list of issues

    def __init__(self, client: Client) -> None:
        self._client = client

    @abstractmethod
    def census(self, label: str | None) -> Census:
        """Raises Refused if the repository has no such label."""

    @abstractmethod
    def history(self, issue: ForgeIssue) -> list[Deed]:
        """Who has labelled, renamed, closed and reopened it, the oldest first."""

    @abstractmethod
    def edits(self, issue: ForgeIssue) -> list[Deed]:
        """Who has edited its body. In doubt, it names the author."""

    def labelled(self, label: str) -> list[ForgeIssue]:
        found = self._client.pages("/issues", state="all", labels=label, **dict(self.filters))
        return [it for it in self._read_issues(found) if it.has_label(label)]

    def issues_since(self, cursor: int) -> list[ForgeIssue]:
        return self._read_issues(self._since("/issues", cursor, state="all", **dict(self.filters)))

    def comments_since(self, cursor: int) -> list[ForgeComment]:
        """New and edited ones, on all issues and pull requests."""
        return self._read_comments(self._since("/issues/comments", cursor))

    def comments(self, number: int) -> list[ForgeComment]:
        return self._read_comments(self._client.pages(f"/issues/{number}/comments"))

    def issue(self, number: int) -> ForgeIssue | None:
        """None if it was deleted, or moved to another repository."""
        reply = self._client.request("GET", f"/issues/{number}", expected=_GONE)
        return next(iter(self._read_issues([reply.fields])), None) if reply.status == 200 else None

    def create(self, title: str, body: str) -> ForgeIssue:
        wanted = {"title": title, "body": body}
        return read_issue(self._client.request("POST", "/issues", body=wanted).fields)

    def set_state(self, number: int, state: ForgeState) -> ForgeIssue:
        reply = self._client.request("PATCH", f"/issues/{number}", body=self._spelled(state))
        return read_issue(reply.fields)

    def comment(self, number: int, text: str) -> int:
        """Returns the new comment's id."""
        reply = self._client.request("POST", f"/issues/{number}/comments", body={"body": text})
        return int(reply.fields["id"].number)

    def edit_comment(self, comment: int, text: str) -> bool:
        """False if the comment was deleted."""
        path = f"/issues/comments/{comment}"
        return (
            self._client.request("PATCH", path, body={"body": text}, expected=(404,)).status < 300
        )

    def _spelled(self, state: ForgeState) -> dict[str, str]:
        return {"state": "open" if state == "open" else "closed"}

    def _since(self, path: str, cursor: int, **query: str) -> Iterator[Fields]:
        """A change gets its time a moment before it can be read, so this overlaps the last look."""
        return self._client.pages(path, "", since=in_seconds(cursor - times.SECOND), **query)

    def _read_issues(self, items: Iterable[Fields]) -> list[ForgeIssue]:
        return [read_issue(it) for it in items if not it["pull_request"]]

    def _read_comments(self, items: Iterable[Fields]) -> list[ForgeComment]:
        found = []
        for it in items:
            number = it["issue_url"].text.rpartition("/")[2]
            if number.isdecimal():  # Gitea names no issue for a comment on a pull request
                name, at = int(it["id"].number), time_of(it["created_at"])
                found.append(ForgeComment(name, int(number), *_author(it), it["body"].text, at))
        return sorted(found)


def repository_name(url: Fields, own_id: Fields) -> str:
    """The host is as the forge spells it, since clones may reach it under different names."""
    return f"{addresses.parse(url.text).host} {int(own_id.number)}"


def read_issue(fields: Fields) -> ForgeIssue:
    is_dropped = fields["state_reason"].text in ("not_planned", "duplicate")
    is_open = fields["state"].text == "open"
    return ForgeIssue(
        int(fields["number"].number),
        fields["html_url"].text,
        *_author(fields),
        fields["title"].text,
        fields["body"].text,
        tuple(sorted(it["name"].text or it.text for it in fields["labels"])),
        "open" if is_open else "not_planned" if is_dropped else "completed",
        time_of(fields["created_at"]),
        time_of(fields["updated_at"]),
        has_comments=bool(fields["comments"]),
    )


def _author(fields: Fields) -> tuple[str, bool]:
    """Their name, and whether they are an App."""
    return fields["user"]["login"].text, fields["user"]["type"].text == "Bot"


def time_of(stamp: Fields) -> int:
    with suppress(ValueError):
        return times.to_instant(stamp.text)
    return 0


def in_seconds(instant: int) -> str:
    return f"{times.to_stamp(max(instant, 0))[:19]}Z"


def no_label(place: Place, label: str) -> Refused:
    return Refused(
        f"{place.repository} on {place.host} has no label {quoted(label)}",
        "Make it there, or choose another with `bd forge sync --label NAME`.",
        code="no_label",
    )
