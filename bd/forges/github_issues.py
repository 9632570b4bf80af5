"""GitHub's issues. Only its GraphQL says who has edited one, and how many have a label."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from bd.forges.client import Client, Reply
from bd.forges.issue_list import (
    LAG,
    Census,
    IssueList,
    in_seconds,
    no_label,
    repository_name,
    time_of,
)
from bd.model import times
from bd.model.forge_links import Deed, DeedKind, ForgeIssue, ForgeState
from bd.model.loose import Fields

_USUAL_LAG = 5 * times.SECOND
_CENSUS = """
query($owner: String!, $name: String!, $label: String!) {
  repository(owner: $owner, name: $name) {
    databaseId url
    label(name: $label) { issues(states: OPEN) { totalCount } }
  }
}"""
_HISTORY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      userContentEdits(first: 100) { totalCount nodes { editedAt editor { login } } }
      labellings: timelineItems(last: 100, itemTypes: [LABELED_EVENT]) {
        nodes { __typename ... on LabeledEvent { id createdAt actor { login } label { name } } }
      }
      renamings: timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {
        nodes { __typename ... on RenamedTitleEvent { createdAt actor { login } } }
      }
      states: timelineItems(last: 100, itemTypes: [CLOSED_EVENT, REOPENED_EVENT]) {
        nodes {
          __typename
          ... on ClosedEvent { createdAt actor { login } }
          ... on ReopenedEvent { createdAt actor { login } }
        }
      }
    }
  }
}"""
_DEEDS: dict[str, DeedKind] = {
    "LabeledEvent": "labelled",
    "RenamedTitleEvent": "edited",
    "ClosedEvent": "closed",
    "ReopenedEvent": "reopened",
}


class GitHubIssues(IssueList):
    def __init__(self, client: Client, query: Callable[[str, Mapping[str, object]], Reply]) -> None:
        super().__init__(client)
        self._query = query
        self._url = ""
        self._past = cache(self._ask_past)

    def census(self, label: str | None) -> Census:
        reply = self._query(_CENSUS, {"label": label or ""})
        found = reply.fields["data"]["repository"]
        if label and not found["label"]:
            raise no_label(self._client.place, label)
        self._url = found["url"].text
        count = int(found["label"]["issues"]["totalCount"].number)
        return Census(repository_name(found["url"], found["databaseId"]), count, reply.sent_at)

    def history(self, issue: ForgeIssue) -> list[Deed]:
        # Each kind has a list of its own, so that a flood of one cannot hide another.
        lists = (self._past(issue.number)[it] for it in ("labellings", "renamings", "states"))
        deeds = (
            Deed(
                _DEEDS[it["__typename"].text],
                it["actor"]["login"].text,
                time_of(it["createdAt"]),
                it["label"]["name"].text,
                it["id"].text,
            )
            for items in lists
            for it in items["nodes"]
        )
        return sorted(deeds, key=lambda it: it.at)

    def edits(self, issue: ForgeIssue) -> list[Deed]:
        edits = self._past(issue.number)["userContentEdits"]
        found = [
            Deed("edited", it["editor"]["login"].text, time_of(it["editedAt"]))
            for it in edits["nodes"]
        ]
        is_whole = edits and len(found) == edits["totalCount"].number
        return found if is_whole else [*found, Deed("edited", issue.author, issue.updated)]

    def _ask_past(self, number: int) -> Fields:
        return self._query(_HISTORY, {"number": number}).fields["data"]["repository"]["issue"]

    def _spelled(self, state: ForgeState) -> dict[str, str]:
        return {**super()._spelled(state), "state_reason": "reopened" if state == "open" else state}

    def _since(self, path: str, cursor: int, **query: str) -> Iterator[Fields]:
        """The newest first. It reads no further page for the overlap alone."""
        query |= {"since": in_seconds(cursor - LAG), "sort": "updated", "direction": "desc"}
        for count, it in enumerate(self._client.pages(path, "", **query), 1):
            yield it
            is_old = time_of(it["updated_at"]) < cursor - _USUAL_LAG
            if is_old and count % self._client.page_size[1] == 0:
                return

    def _read_issues(self, items: Iterable[Fields]) -> list[ForgeIssue]:
        """PyGithub follows the redirect to an issue that was moved to another repository."""
        return [it for it in super()._read_issues(items) if it.url.startswith(f"{self._url}/")]
