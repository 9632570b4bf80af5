"""Gitea, and Forgejo."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from urllib.parse import quote

from bd.forges import transport
from bd.forges.forge import LOG_BYTES, Forge, Reply, read_pull, read_review
from bd.model.pull_requests import BranchRules, CheckState, ForgeCheck, ForgeReview, PullRequest
from bd.model.reviews import LineNote

_STATES: dict[str, CheckState] = {
    **dict.fromkeys(("success", "warning", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error"), "failed"),
}
_APPROVES = {"APPROVED": True, "REQUEST_CHANGES": False, "COMMENT": None}


class Gitea(Forge):
    page_size = ("limit", 50)
    scopes = "It needs the scope write:repository."

    def _send(self, method: str, path: str, headers: dict[str, str], body: object) -> Reply:
        headers["Authorization"] = self.token.authorization or f"token {self.token.secret}"
        return transport.send(self.place, method, f"{self.place.site}/api/v1{path}", headers, body)

    def open_pull_requests(self) -> list[PullRequest]:
        return list(map(read_pull, self._pages("/pulls", state="open", sort="oldest")))

    def pull_request(self, number: int) -> PullRequest | None:
        reply = self._request("GET", f"/pulls/{number}", expected=(404,))
        return read_pull(reply.fields) if reply.status == 200 else None

    def ended_pull_requests(self, branch: str) -> list[PullRequest]:
        # It cannot filter by branch, and its lookup by branch may give an old one.
        return list(
            map(read_pull, self._get("/pulls", state="closed", sort="recentupdate", limit=50))
        )

    def checks(self, commit: str) -> list[ForgeCheck]:
        # Its combined status covers only one page, so it can say success over a failure.
        runs = sorted(self._pages(f"/commits/{commit}/statuses"), key=lambda it: it["id"].number)
        newest = {run["context"].text: run for run in runs}
        found = []
        for name, run in newest.items():
            state, words = _STATES.get(run["status"].text, "pending"), run["description"].text
            is_cancelled = state == "failed" and words == "Has been cancelled"
            found.append(ForgeCheck(name, "unstarted" if is_cancelled else state, words))
        return found

    def end_of_log(self, commit: str, check: ForgeCheck) -> str:
        """Gitea Actions names a check `WORKFLOW / JOB (EVENT)`."""
        runs = self._request("GET", "/actions/runs", {"head_sha": commit}, expected=(403, 404))
        for run in runs.fields["workflow_runs"] if runs.status == 200 else ():
            for job in self._get(f"/actions/runs/{int(run['id'].number)}/jobs")["jobs"]:
                if f" / {job['name'].text} (" in check.name and job["conclusion"].text == "failure":
                    path = f"/actions/jobs/{int(job['id'].number)}/logs"
                    return self._request("GET", path).text[-16 * LOG_BYTES :]
        return ""

    def reviews(self, number: int) -> list[ForgeReview]:
        made = sorted(self._pages(f"/pulls/{number}/reviews"), key=lambda it: it["id"].number)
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
        lists = (self._get(f"/pulls/{number}/reviews/{review}/comments") for review in reviews)
        for it in chain.from_iterable(lists):
            new, old = int(it["position"].number), int(it["original_position"].number)
            note: LineNote = {"path": it["path"].text, "line": new or old, "text": it["body"].text}
            found.append((it["user"]["login"].text, {**note, "is_old": not new}))
        return found

    def can_write(self, user: str) -> bool:
        # Only an admin may ask for another's permission, but all who can write can be assigned.
        return any(it["login"].text == user for it in self._get("/assignees"))

    def branch(self, name: str) -> tuple[str, BranchRules]:
        found = self._get(f"/branches/{quote(name)}")
        checks = [it.text for it in found["status_check_contexts"] if found["enable_status_check"]]
        return found["commit"]["id"].text, BranchRules(
            checks, int(found["required_approvals"].number)
        )

    def merge(self, pull: PullRequest, title: str, message: str) -> str | None:
        wanted = {
            "Do": self._get("")["default_merge_style"].text or "merge",
            "head_commit_id": pull.head,
            "MergeTitleField": title,
            "MergeMessageField": message,
            "delete_branch_after_merge": True,
        }
        reply = self._request(
            "POST", f"/pulls/{pull.number}/merge", body=wanted, expected=(405, 409)
        )
        return self._why_not_merged(reply)
