"""GitHub, with Enterprise. PyGithub signs in, and follows a renaming."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.parse import quote

import github
from github.Requester import Requester

from bd.forges import transport
from bd.forges.client import TIMEOUT_SECONDS, ForgePaused, ForgeRefusal, Reply
from bd.forges.forge import LOG_BYTES, Forge, read_pull, read_review
from bd.forges.github_issues import GitHubIssues
from bd.forges.issue_list import IssueList
from bd.model.loose import Fields
from bd.model.pull_requests import (
    UNREADABLE_CHECKS,
    BranchRules,
    CheckState,
    ForgeCheck,
    ForgeReview,
    PullRequest,
)
from bd.model.reviews import LineNote

# A later version leaves out the commit that a merge has made.
_VERSION = {"X-GitHub-Api-Version": "2022-11-28", "Accept": "application/vnd.github+json"}
_STATES: dict[str, CheckState] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out"), "failed"),
    **dict.fromkeys(("cancelled", "action_required", "stale", "startup_failure"), "unstarted"),
}
# An admin's token may merge in the other states too, past the branch's rules.
_MERGEABLE = ("clean", "has_hooks")
_HOLDS = {
    "behind": "it must be brought up to date with its base",
    "blocked": "a rule of its base, such as a review, is not met",
    "unstable": "a check has not passed",
}
# A dismissed review no longer says what it was. Like an approval, it ends earlier requests.
_APPROVES = {"APPROVED": True, "DISMISSED": True, "CHANGES_REQUESTED": False, "COMMENTED": None}
_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commit",
    "rebase": "allow_rebase_merge",
}


class GitHub(Forge):
    page_size = ("per_page", 100)
    scopes = (
        "A classic token needs the scope repo. Any other needs to write Pull requests, Issues and "
        "Contents, and to read Actions, Checks and Commit statuses."
    )
    app_id: str | None = None  # if the token is an App's private key
    seconds_between_writes = 1.0  # as GitHub asks
    _next_write = 0.0

    @cached_property
    def _requester(self) -> Requester:
        if self.app_id is None:
            return self._client(github.Auth.Token(self.token.secret))
        app = github.Auth.AppAuth(self.app_id, self.token.secret)
        found = self._client(app).requestJsonAndCheck("GET", f"{self._repository}/installation")
        return self._client(app.get_installation_auth(found[1]["id"]))

    def _client(self, auth: github.Auth.Auth) -> Requester:
        place = self.place
        url = f"https://api.{place.host}" if place.is_hosted_by_github else f"{place.site}/api/v3"
        return github.Github(
            base_url=url,
            auth=auth,
            timeout=TIMEOUT_SECONDS,
            verify=place.authorities or True,
            retry=None,  # it would send a POST again after a 502
            seconds_between_requests=None,
            seconds_between_writes=None,  # it would count each query as a write
        ).requester

    def _send(self, method: str, path: str, headers: dict[str, str], body: object) -> Reply:
        if method != "GET" and path != "/graphql":
            time.sleep(max(self._next_write - time.monotonic(), 0))
            self._next_write = time.monotonic() + self.seconds_between_writes
        try:
            url = self._requester.graphql_url if path == "/graphql" else path
            return Reply(*self._requester.requestJson(method, url, None, headers | _VERSION, body))
        except github.GithubException as error:  # in an App's signing in
            return Reply(error.status, error.headers or {}, Fields(error.data).json)
        except RuntimeError as error:  # a redirect to another host
            raise ForgeRefusal(
                str(error), "Check the remote's address.", code="forge_denied"
            ) from None

    def issues(self) -> IssueList:
        return GitHubIssues(self, self._query)

    def _query(self, text: str, variables: Mapping[str, object]) -> Reply:
        """Ask GraphQL about the repository. It reports its faults with the status 200."""
        owner, _, name = self.place.repository.partition("/")
        wanted = {"query": text, "variables": {"owner": owner, "name": name, **variables}}
        reply = self._exchange("POST", "/graphql", {}, wanted)
        faults = {it["type"].text for it in reply.fields["errors"]}
        if faults & {"RATE_LIMIT", "RATE_LIMITED"}:
            self._raise_if_paused(reply._replace(status=429))
        if faults & {"NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            if faults == {"NOT_FOUND"} and reply.fields["data"]["repository"]:
                return reply  # an issue has just gone
            raise self._refusal(reply._replace(status=403), "a query")
        if faults:
            raise ForgePaused(
                f"{self.place.host} has failed: {self._words(reply)}", "Try again later."
            )
        return reply

    def check_rights(self) -> None:
        reply = self.request("GET", "")
        granted = set(re.findall(r"[\w:]+", reply.headers.get("x-oauth-scopes", "repo")))
        if not granted & {"repo", *(() if reply.fields["private"] else ("public_repo",))}:
            message = f"The token from {self.token.source} lacks the scope repo"
            raise ForgeRefusal(
                message, "Add it, as with `gh auth refresh -s repo`.", code="forge_denied"
            )
        if self.app_id is None:  # an App's rights are not among the repository's
            self._check_can_push(reply)

    def open_pull_requests(self) -> list[PullRequest]:
        return list(map(read_pull, self.pages("/pulls", state="open", direction="asc")))

    def pull_request(self, number: int) -> PullRequest | None:
        reply = self.request("GET", f"/pulls/{number}", expected=(404,))
        if reply.status != 200:
            return None
        state = reply.fields["mergeable_state"].text
        hold = None if state in _MERGEABLE else _HOLDS.get(state, "")
        return read_pull(reply.fields)._replace(hold=hold)

    def ended_pull_requests(self, branch: str) -> list[PullRequest]:
        head = f"{self.place.repository.partition('/')[0]}:{branch}"
        return list(map(read_pull, self.get("/pulls", state="closed", head=head)))

    def checks(self, commit: str) -> list[ForgeCheck]:
        found = [
            ForgeCheck(
                it["context"].text, _STATES.get(it["state"].text, "pending"), it["description"].text
            )
            for it in self.pages(f"/commits/{commit}/status", "statuses")
        ]
        try:
            runs = list(self.pages(f"/commits/{commit}/check-runs", "check_runs"))
        except ForgeRefusal:  # as for a fine-grained token, which does not mean that there are none
            return [*found, ForgeCheck(UNREADABLE_CHECKS, "unstarted")]
        # Two workflows may each have a job of one name. A rerun stays in its suite.
        runs.sort(key=lambda it: it["id"].number)
        newest = {(it["check_suite"]["id"].number, it["name"].text): it for it in runs}
        return [*found, *map(self._check_run, newest.values())]

    def _check_run(self, run: Fields) -> ForgeCheck:
        state = _STATES.get(run["conclusion"].text, "pending")
        job = int(run["id"].number) if run["app"]["slug"].text == "github-actions" else 0
        if job and state == "failed":
            # A job that got no runner, as when the bill is unpaid, fails with no steps.
            reply = self.request("GET", f"/actions/jobs/{job}", expected=(403, 404))
            state = "unstarted" if reply.status == 200 and not reply.fields["steps"] else state
        words = "\n".join(
            filter(None, (run["output"][it].text for it in ("title", "summary", "text")))
        )
        return ForgeCheck(run["name"].text, state, words, job)

    def end_of_log(self, commit: str, check: ForgeCheck) -> str:
        if not check.job:
            return ""
        reply = self.request(
            "GET", f"/actions/jobs/{check.job}/logs", expected=(302, 403, 404, 410)
        )
        if not reply.headers.get("location", "").startswith(("https://", self.place.site)):
            return ""
        # That address is on another host, and is signed, so it gets no token.
        log = transport.send(self.place, "GET", reply.headers["location"], {}, None)
        # What follows the last error is the runner's tidying up.
        before, error, rest = log.text.rpartition("##[error]")
        text = before + error + rest.partition("\n")[0] if error else rest
        return re.sub(r"(?m)^\ufeff?\d{4}-\S+Z ", "", text[-16 * LOG_BYTES :]) * (log.status == 200)

    def reviews(self, number: int) -> list[ForgeReview]:
        return [
            read_review(it, _APPROVES[state], is_dismissed=state == "DISMISSED")
            for it in self.pages(f"/pulls/{number}/reviews")
            if (state := it["state"].text) in _APPROVES
        ]

    def notes(self, number: int, reviews: Sequence[int]) -> list[tuple[str, LineNote]]:
        found: list[tuple[str, LineNote]] = []
        for it in self.pages(f"/pulls/{number}/comments"):
            if it["pull_request_review_id"].number in reviews:
                line = int(it["line"].number or it["original_line"].number)
                note: LineNote = {"path": it["path"].text, "line": line, "text": it["body"].text}
                note["is_old"] = it["side"].text == "LEFT"
                found.append((it["user"]["login"].text, note))
        return found

    def can_write(self, user: str) -> bool:
        path = f"/collaborators/{quote(user, safe='')}/permission"
        reply = self.request("GET", path, expected=(404,))
        return reply.status == 200 and reply.fields["permission"].text in ("admin", "write")

    def branch(self, name: str) -> tuple[str, BranchRules]:
        """Only an admin can read a classic rule's approvals, but `hold` covers those."""
        found = self.get(f"/branches/{quote(name)}")
        checks = [it.text for it in found["protection"]["required_status_checks"]["contexts"]]
        sets = self.request("GET", f"/rules/branches/{quote(name)}", expected=(403, 404))
        rules = [rule["parameters"] for rule in sets.fields] if sets.status == 200 else []
        checks += [it["context"].text for rule in rules for it in rule["required_status_checks"]]
        approvals = max(
            (rule["required_approving_review_count"].number for rule in rules), default=0
        )
        # These are names, and not globs.
        exact = [re.sub(r"([*?\[])", r"[\1]", name) for name in checks]
        return found["commit"]["sha"].text, BranchRules(exact, int(approvals))

    def merge(self, pull: PullRequest, title: str, message: str) -> str | None:
        settings = self.get("")
        method = next((name for name, key in _METHODS.items() if settings[key]), "merge")
        wanted = {
            "sha": pull.head,
            "merge_method": method,
            "commit_title": title,
            "commit_message": message,
        }
        reply = self.request(
            "PUT", f"/pulls/{pull.number}/merge", body=wanted, expected=(405, 409, 422)
        )
        return self._why_not_merged(reply)
