"""Gitea, and Forgejo."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from urllib.parse import quote

from bd.errors import RemoteError
from bd.forges import transport
from bd.forges.client import Reply
from bd.forges.forge import LOG_BYTES, Forge, read_pull, read_review
from bd.forges.issue_list import Census, IssueList, no_label, read_issue, repository_name, time_of
from bd.model import times
from bd.model.forge_links import Deed, DeedKind, ForgeComment, ForgeIssue
from bd.model.loose import Fields
from bd.model.pull_requests import BranchRules, CheckState, ForgeCheck, ForgeReview, PullRequest
from bd.model.reviews import LineNote

_STATES: dict[str, CheckState] = {
    **dict.fromkeys(("success", "warning", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error"), "failed"),
}
_APPROVES = {"APPROVED": True, "REQUEST_CHANGES": False, "COMMENT": None}
_DEEDS: dict[str, DeedKind] = {"close": "closed", "reopen": "reopened", "change_title": "edited"}


class Gitea(Forge):
    page_size = ("limit", 50)
    scopes = "It needs the scope write:repository and, for issues, write:issue."

    def _send(self, method: str, path: str, headers: dict[str, str], body: object) -> Reply:
        headers["Authorization"] = self.token.authorization or f"token {self.token.secret}"
        return transport.send(self.place, method, f"{self.place.site}/api/v1{path}", headers, body)

    def issues(self) -> IssueList:
        return _GiteaIssues(self)

    def open_pull_requests(self) -> list[PullRequest]:
        return list(map(read_pull, self.pages("/pulls", state="open", sort="oldest")))

    def pull_request(self, number: int) -> PullRequest | None:
        reply = self.request("GET", f"/pulls/{number}", expected=(404,))
        return read_pull(reply.fields) if reply.status == 200 else None

    def ended_pull_requests(self, branch: str) -> list[PullRequest]:
        # It cannot filter by branch, and its lookup by branch may give an old one.
        return list(
            map(read_pull, self.get("/pulls", state="closed", sort="recentupdate", limit=50))
        )

    def checks(self, commit: str) -> list[ForgeCheck]:
        # Its combined status covers only one page, so it can say success over a failure.
        runs = sorted(self.pages(f"/commits/{commit}/statuses"), key=lambda it: it["id"].number)
        newest = {run["context"].text: run for run in runs}
        found = []
        for name, run in newest.items():
            state, words = _STATES.get(run["status"].text, "pending"), run["description"].text
            is_cancelled = state == "failed" and words == "Has been cancelled"
            found.append(ForgeCheck(name, "unstarted" if is_cancelled else state, words))
        return found

    def end_of_log(self, commit: str, check: ForgeCheck) -> str:
        """Gitea Actions names a check `WORKFLOW / JOB (EVENT)`."""
        runs = self.request("GET", "/actions/runs", {"head_sha": commit}, expected=(403, 404))
        for run in runs.fields["workflow_runs"] if runs.status == 200 else ():
            for job in self.get(f"/actions/runs/{int(run['id'].number)}/jobs")["jobs"]:
                if f" / {job['name'].text} (" in check.name and job["conclusion"].text == "failure":
                    path = f"/actions/jobs/{int(job['id'].number)}/logs"
                    return self.request("GET", path).text[-16 * LOG_BYTES :]
        return ""

    def reviews(self, number: int) -> list[ForgeReview]:
        made = sorted(self.pages(f"/pulls/{number}/reviews"), key=lambda it: it["id"].number)
        return [
            read_review(
                it,
                _APPROVES[state],
                # It dismisses an approval when a push makes it stale, and that one still tells.
                is_dismissed=bool(it["dismissed"]) and not (it["stale"] and state == "APPROVED"),
            )
            for it in made
            if (state := it["state"].text) in _APPROVES
        ]

    def notes(self, number: int, reviews: Sequence[int]) -> list[tuple[str, LineNote]]:
        found: list[tuple[str, LineNote]] = []
        lists = (self.get(f"/pulls/{number}/reviews/{review}/comments") for review in reviews)
        for it in chain.from_iterable(lists):
            new, old = int(it["position"].number), int(it["original_position"].number)
            note: LineNote = {"path": it["path"].text, "line": new or old, "text": it["body"].text}
            found.append((it["user"]["login"].text, {**note, "is_old": not new}))
        return found

    def _comments(self, path: str) -> Iterable[Fields]:
        return self.get(path)  # this list has no pages

    def can_write(self, user: str) -> bool:
        # Only an admin may ask for another's permission, but all who can write can be assigned.
        return any(it["login"].text == user for it in self.get("/assignees"))

    def branch(self, name: str) -> tuple[str, BranchRules]:
        found = self.get(f"/branches/{quote(name)}")
        checks = [it.text for it in found["status_check_contexts"] if found["enable_status_check"]]
        return found["commit"]["id"].text, BranchRules(
            checks, int(found["required_approvals"].number)
        )

    def merge(self, pull: PullRequest, title: str, message: str) -> str | None:
        wanted = {
            "Do": self.get("")["default_merge_style"].text or "merge",
            "head_commit_id": pull.head,
            "MergeTitleField": title,
            "MergeMessageField": message,
            "delete_branch_after_merge": True,
        }
        reply = self.request(
            "POST", f"/pulls/{pull.number}/merge", body=wanted, expected=(405, 409)
        )
        return self._why_not_merged(reply)


class _GiteaIssues(IssueList):
    filters = (("type", "issues"),)

    def census(self, label: str | None) -> Census:
        query = {"type": "issues", "state": "open", "limit": 1, "labels": label or ""}
        reply = self._client.request("GET", "/issues", query)
        first = next(iter(reply.fields), None)
        if label and first and not read_issue(first).has_label(label):
            raise no_label(self._client.place, label)  # it ignores a name that it does not know
        found = first or self._client.get("")
        name = repository_name(found["html_url"], (found["repository"] or found)["id"])
        count = int(reply.headers.get("x-total-count", 0))
        return Census(name, count, reply.sent_at)

    def comments(self, number: int) -> list[ForgeComment]:
        """This list has no pages."""
        return self._read_comments(self._client.get(f"/issues/{number}/comments"))

    def history(self, issue: ForgeIssue) -> list[Deed]:
        deeds = []
        for it in self._client.get(f"/issues/{issue.number}/timeline"):  # all, if no page is named
            is_labelling = it["type"].text == "label" and it["body"].text == "1"
            if kind := "labelled" if is_labelling else _DEEDS.get(it["type"].text):
                who, name = it["user"]["login"].text, str(int(it["id"].number))
                deeds.append(
                    Deed(kind, who, time_of(it["created_at"]), it["label"]["name"].text, name)
                )
        return deeds

    def edits(self, issue: ForgeIssue) -> list[Deed]:
        """It never says who has edited a body, so each edit counts as the author's."""
        return [Deed("edited", issue.author, at) for at in self._times_of_edits(issue)]

    def _times_of_edits(self, issue: ForgeIssue) -> list[int]:
        """Only a public repository's web pages have them. Otherwise any update may be an edit."""
        place = self._client.place
        url = f"{place.site}/{place.repository}/issues/{issue.number}/content-history/list"
        with suppress(OSError, RemoteError):
            reply = transport.send(place, "GET", f"{url}?comment_id=0", {}, None)
            versions = [it["name"].text for it in reply.fields["results"]]
            stamps = [re.findall(r'<relative-time [^>]*datetime="([^"]+)"', it) for it in versions]
            if reply.status == 200 and '"results"' in reply.text and all(stamps):
                return [time_of(Fields(it[-1])) or times.FOREVER for it in stamps]
        return [issue.updated]
