"""A stand-in for GitHub Enterprise on loopback, over a bare repository.

It behaves as GitHub's documentation says. It also plays the people and the CI.
"""

import hashlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from support.github_description import Operation
from support.github_issues import IssuesStandIn
from support.github_routes import REPOSITORY, ROUTES, WRITERS, page, route
from support.hooks import executable
from support.world import git

TOKEN = "the-bots-own-token"


class GitHubStandIn(IssuesStandIn):
    kind = "github"

    def __init__(self, world, clone):
        super().__init__()
        self.token = TOKEN
        self.requests = []  # each as its method, its path and the reply's status
        self.faults = []  # exchanges that are not as described
        self.interrupt = lambda method, path: None  # may give (status, headers, is_done_anyway)
        self.scopes = "repo"
        self.runs = []
        self.at_best = "clean"  # the mergeable_state of one that has its approval and its check
        self._remote = world.remote
        self._pulls, self._statuses, self._reviews, self._notes = [], [], [], []
        self._ids = itertools.count(1)
        self._turn = threading.RLock()
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.site = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        world.cleanup.callback(server.server_close)
        world.cleanup.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.git_url = f"{self.url}/acme/shop.git"
        clone.git("config", "--global", f"url.{world.remote}.insteadOf", self.git_url)
        clone.git("remote", "set-url", "origin", self.git_url)
        executable(world.remote / "hooks/update", "#!/bin/sh\n[ $1 != refs/heads/main ]\n")

    # What people and CI do

    def pulls(self):
        with self._turn:
            return [self._seen(pull) for pull in self._pulls]

    def set_status(self, commit, name, state, words=""):
        self._statuses.append(
            {"sha": commit, "context": name, "state": state, "description": words}
        )

    def review(self, number, user, approves, text="", notes=()):
        state = {True: "APPROVED", False: "CHANGES_REQUESTED", None: "COMMENTED"}[approves]
        review = next(self._ids)
        head, author = self.pulls()[number - 1]["head"], {"login": user}
        self._reviews.append(
            (
                number,
                {"id": review, "user": author, "state": state, "body": text, "commit_id": head},
            )
        )
        for path, line, words in notes:
            note = {"path": path, "original_line": line, "body": words, "side": "RIGHT"}
            self._notes.append((number, {**note, "user": author, "pull_request_review_id": review}))
        self._pulls[number - 1]["version"] += 1

    def squash(self, number, message=None):
        pull = self.pulls()[number - 1]
        commit = self._merged(pull["head"], message or f"{pull['title']} (#{number})")
        git(self._remote, "update-ref", "refs/heads/main", commit)
        self._pulls[number - 1].update(state="merged", merge_commit=commit)

    def set_open(self, number, is_open):
        self._pulls[number - 1]["state"] = "open" if is_open else "closed"

    def add_unchanging_pull(self, branch, head):
        """One for which git is never asked, so that there can be many."""
        pull = {"number": len(self._pulls) + 1, "branch": branch, "head": head, "version": 0}
        self._pulls.append({**pull, "state": "open", "is_unchanging": True})

    def push_to_main(self, clone):
        git(self._remote, "fetch", "-q", clone.path, "main:main")

    def _tip(self, branch):
        return git(
            self._remote, "rev-parse", "-q", "--verify", f"refs/heads/{branch}", check=False
        ).stdout.strip()

    def _seen(self, pull):
        if pull["state"] == "open" and "is_unchanging" not in pull:
            pull["head"] = self._tip(pull["branch"]) or pull["head"]
        return dict(pull)

    def _merged(self, head, message):
        """A squash of the head onto main, or None on a conflict."""
        merged = git(self._remote, "merge-tree", "--write-tree", "main", head, check=False)
        if merged.returncode:
            return None
        return git(self._remote, "commit-tree", "-p", "main", "-m", message, merged.stdout.strip())

    def _meets_rules(self, pull):
        """Like a branch that keeps stale approvals, so that bd must notice them itself."""
        given = (it for number, it in self._reviews if number == pull["number"])
        last = {it["user"]["login"]: it["state"] for it in given if it["state"] != "COMMENTED"}
        verdicts = {state for user, state in last.items() if user in WRITERS}
        return (
            verdicts == {"APPROVED"}
            and self._latest(pull["head"]).get("ci", {}).get("state") == "success"
        )

    def _latest(self, commit):
        return {it["context"]: it for it in self._statuses if it["sha"] == commit}

    def _as_json(self, pull):
        is_merged = pull["state"] == "merged"
        return {
            "number": pull["number"],
            "html_url": f"{self.url}/acme/shop/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "head": {"ref": pull["branch"], "sha": pull["head"], "repo": {"id": 7}},
            "base": {"ref": "main", "repo": {"id": 7}},
            "updated_at": f"2027-01-01T00:00:{pull['version']:02}Z",
            "merged_at": "2027-01-01T00:00:00Z" if is_merged else None,
            "merge_commit_sha": pull.get("merge_commit", "0" * 40),  # a test commit, until merged
            "draft": False,
        }

    # The API

    def answer(self, method, target, headers, body):
        """Returns the status, the headers and the body."""
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if path.startswith("/signed/"):
            assert "authorization" not in headers, "The token went along with a redirect"
            return 200, {}, "2027-01-01T00:00:00.1Z assert 1 == 2\n##[error]Exit 1\nCleaning up\n"
        if path == "/api/graphql":
            if headers.get("authorization") != f"token {self.token}":
                return 401, {}, json.dumps({"message": "Bad credentials"})
            if fault := self.interrupt(method, path):
                return *fault[:2], json.dumps({"errors": [{"type": "RATE_LIMITED"}]})
            with self._turn:
                return 200, {}, json.dumps(self.query(body))
        matches = ((re.fullmatch(f"/api/v3{it[2]}", path), it) for it in ROUTES if it[0] == method)
        [(found, (_, template, _, answer))] = (it for it in matches if it[0])
        is_signing_in = "installation" in path
        assert is_signing_in or headers["x-github-api-version"] == "2022-11-28"
        if not is_signing_in and headers.get("authorization") != f"token {self.token}":
            return 401, {}, json.dumps({"message": "Bad credentials"})
        operation = Operation(template, method)
        operation.check_request(query, body or None)
        fault = self.interrupt(method, path)
        if not fault or fault[2]:
            with self._turn:
                status, facts, *more = answer(
                    self, *map(unquote, found.groups()), query=query, body=body
                )
        if fault:
            return *fault[:2], json.dumps({"message": "Try later"})
        text = "" if facts is None else json.dumps(operation.reply(status, facts))
        own = {"x-oauth-scopes": self.scopes, **(more[0] if more else {})}
        if (method, status) != ("GET", 200):
            return status, own, text
        own["etag"] = f'"{hashlib.sha256(text.encode()).hexdigest()}"'
        return (304, own, "") if headers.get("if-none-match") == own["etag"] else (200, own, text)

    @route("GET", REPOSITORY)
    def _repository(self, **_):
        rights = {"admin": False, "push": True, "pull": True}
        return 200, {
            "default_branch": "main",
            "private": True,
            "permissions": rights,
            "allow_squash_merge": True,
        }

    @route("GET", REPOSITORY + "/installation")
    def _installation(self, **_):
        return 200, {"id": 5}

    @route("POST", "/app/installations/{installation_id}/access_tokens")
    def _access_token(self, _id, **_):
        return 201, {"token": self.token, "expires_at": "2099-01-01T00:00:00Z"}

    @route("GET", REPOSITORY + "/pulls")
    def _list(self, query, **_):
        wanted = [it for it in self._pulls if (it["state"] == "open") == (query["state"] == "open")]
        wanted = [it for it in wanted if query.get("head") in (None, f"acme:{it['branch']}")]
        items, more = page(wanted, query)
        return 200, [self._as_json(self._seen(it)) for it in items], more

    @route("POST", REPOSITORY + "/pulls")
    def _create(self, body, **_):
        is_double = any((it["branch"], it["state"]) == (body["head"], "open") for it in self._pulls)
        if is_double or not self._tip(body["head"]):
            return 422, {
                "message": "Validation Failed",
                "errors": [{"code": "custom", "message": "No"}],
            }
        pull = {
            "number": len(self._pulls) + 1,
            "branch": body["head"],
            "state": "open",
            "version": 0,
        }
        self._pulls.append(
            pull := {**pull, "title": body["title"], "body": body["body"], "head": ""}
        )
        return 201, self._as_json(self._seen(pull))

    @route("GET", REPOSITORY + "/pulls/{pull_number}")
    def _get(self, number, **_):
        if int(number) > len(self._pulls):
            return 404, {"message": "Not Found"}
        pull = self._seen(self._pulls[int(number) - 1])
        fits = "is_unchanging" in pull or bool(self._merged(pull["head"], "A test"))
        state = "dirty" if not fits else self.at_best if self._meets_rules(pull) else "blocked"
        return 200, {**self._as_json(pull), "mergeable": fits, "mergeable_state": state}

    @route("PUT", REPOSITORY + "/pulls/{pull_number}/merge")
    def _merge(self, number, body, **_):
        pull = self._seen(self._pulls[int(number) - 1])
        if body["sha"] != pull["head"]:
            return 409, {"message": "Head branch was modified."}
        if pull["state"] != "open" or not self._meets_rules(pull):
            return 405, {"message": "Pull Request is not mergeable"}
        self.squash(int(number), f"{body['commit_title']}\n\n{body['commit_message']}")
        return 200, {"merged": True}

    @route("GET", REPOSITORY + "/pulls/{pull_number}/reviews")
    def _list_reviews(self, number, query, **_):
        return 200, *page([it for n, it in self._reviews if n == int(number)], query)

    @route("GET", REPOSITORY + "/pulls/{pull_number}/comments")
    def _list_notes(self, number, query, **_):
        return 200, *page([it for n, it in self._notes if n == int(number)], query)

    @route("GET", REPOSITORY + "/commits/{ref}/status")
    def _status(self, commit, query, **_):
        every = [
            {key: it[key] for key in it if key != "sha"} for it in self._latest(commit).values()
        ]
        items, more = page(every, query)
        return 200, {"state": "pending", "statuses": items, "total_count": len(every)}, more

    @route("GET", REPOSITORY + "/commits/{ref}/check-runs")
    def _check_runs(self, commit, query, **_):
        own = [
            {k: v for k, v in it.items() if k != "steps"}
            for it in self.runs
            if it["head_sha"] == commit
        ]
        items, more = page([{**it, "app": {"slug": "github-actions"}} for it in own], query)
        return 200, {"check_runs": items, "total_count": len(own)}, more

    @route("GET", REPOSITORY + "/actions/jobs/{job_id}")
    def _job(self, job, **_):
        [run] = (it for it in self.runs if it["id"] == int(job))
        return 200, {"steps": [{"name": name} for name in run["steps"]]}

    @route("GET", REPOSITORY + "/actions/jobs/{job_id}/logs")
    def _log(self, job, **_):
        return 302, None, {"location": f"{self.url}/signed/{job}"}

    @route("GET", REPOSITORY + "/collaborators/{username}/permission")
    def _permission(self, user, **_):
        return 200, {"permission": "write" if user in WRITERS else "read"}

    @route("GET", REPOSITORY + "/branches/{branch}")
    def _branch(self, name, **_):
        protection = {"required_status_checks": {"contexts": ["ci"]}}
        return 200, {"commit": {"sha": self._tip(name)}, "protection": protection}

    @route("GET", REPOSITORY + "/rules/branches/{branch}")
    def _rules(self, _name, **_):
        return 200, []


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def date_time_string(self, _=None):
        return super().date_time_string(self.server.site.now)

    def do_GET(self):
        site, headers = self.server.site, {name.lower(): it for name, it in self.headers.items()}
        body = json.loads(self.rfile.read(int(headers.get("content-length", 0))) or "null")
        try:
            status, own, text = site.answer(self.command, self.path, headers, body)
        except Exception as fault:
            site.faults.append(f"{self.command} {self.path}: {fault!r}"[:500])
            status, own, text = 400, {}, json.dumps({"message": site.faults[-1]})
        site.requests.append((self.command, self.path, status))
        self.send_response(status)
        for name, value in {**own, "content-length": len(text.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_PATCH = do_POST = do_PUT = do_GET
