"""A project on the real Gitea, with a protected main. It has the methods of `GitHubStandIn`."""

import contextlib
import itertools
import time
from pathlib import Path
from urllib.parse import unquote

from support.gitea import USER
from support.world import until

_numbers = itertools.count()


class GiteaProject:
    kind = "gitea"
    faults = ()

    def __init__(self, gitea, clone):
        self._gitea = gitea
        for name in ("bot", "stranger", "helper"):
            with contextlib.suppress(AssertionError):  # an earlier test has made it
                account = {"email": f"{name}@example.com", "password": "a-long-password"}
                gitea.api(
                    "POST", "/admin/users", username=name, must_change_password=False, **account
                )
        self.git_url = gitea.host(clone)
        self._path = "/repos/" + self.git_url.removeprefix(f"{gitea.url}/").removesuffix(".git")
        self._owners = unquote(Path("~/.git-credentials").expanduser().read_text().strip())
        until(lambda: not self._api("GET", "")["empty"])  # it takes in a push in the background
        self._api("PATCH", "", private=False, default_merge_style="squash")
        self._api("PUT", "/collaborators/bot", permission="write")
        rules = {
            "required_approvals": 1,
            "enable_status_check": True,
            "status_check_contexts": ["ci"],
        }
        pushers = {
            "enable_push": True,
            "enable_push_whitelist": True,
            "push_whitelist_usernames": [USER],
        }
        self._api("POST", "/branch_protections", rule_name="main", **rules, **pushers)
        self._labels = {}
        self.token = self.new_token("write:repository", "write:issue")
        address = gitea.url.replace("//", f"//bot:{self.token}@")
        Path("~/.git-credentials").expanduser().write_text(f"{address}\n")

    def new_token(self, *scopes):
        name = f"token-{next(_numbers)}"
        return self._gitea.api("POST", "/users/bot/tokens", name=name, scopes=scopes)["sha1"]

    def _api(self, method, path, **body):
        return self._gitea.api(method, f"{self._path}{path}", **body)

    def pulls(self):
        return [
            {
                **{key: it[key] for key in ("number", "title", "body")},
                "branch": it["head"]["ref"],
                "head": it["head"]["sha"],
                "state": "merged" if it["merged"] else it["state"],
            }
            for it in sorted(self._api("GET", "/pulls?state=all"), key=lambda it: it["number"])
        ]

    def set_status(self, commit, name, state, words=""):
        self._api("POST", f"/statuses/{commit}", context=name, state=state, description=words)

    def review(self, number, user, approves, text="", notes=()):
        comments = [{"path": path, "new_position": line, "body": it} for path, line, it in notes]
        event = {True: "APPROVED", False: "REQUEST_CHANGES", None: "COMMENT"}[approves]
        head = self._api("GET", f"/pulls/{number}")["head"]["sha"]
        path = f"/pulls/{number}/reviews?sudo={user}"
        self._api("POST", path, event=event, body=text, comments=comments, commit_id=head)

    def squash(self, number):
        def is_merged():
            with contextlib.suppress(AssertionError):  # it is still checking the last push
                self._api("POST", f"/pulls/{number}/merge", Do="squash", force_merge=True)
            return self.pulls()[number - 1]["state"] == "merged"

        until(is_merged)

    def set_open(self, number, is_open):
        self._api("PATCH", f"/pulls/{number}", state="open" if is_open else "closed")

    def push_to_main(self, clone):
        url = self._owners + self.git_url.removeprefix(self._gitea.url)
        clone.git("-c", "credential.helper=", "push", "-q", url, "main")

    # Issues

    def let_time_pass(self):
        """Its times are in whole seconds."""
        time.sleep(1.05 - time.time() % 1)

    def make_label(self, name):
        if name not in self._labels:
            self._labels[name] = self._api("POST", "/labels", name=name, color="#00aabb")["id"]
        return self._labels[name]

    def file(self, title, body="", by=USER, labels=("agent",)):
        wanted = list(map(self.make_label, labels))
        return self._api("POST", f"/issues?sudo={by}", title=title, body=body, labels=wanted)[
            "number"
        ]

    def label(self, number, name="agent", by=USER):
        """Nobody without write access can label here, so `by` has it for a moment."""
        if by != USER:
            self._api("PUT", f"/collaborators/{by}", permission="write")
        self._api("POST", f"/issues/{number}/labels?sudo={by}", labels=[self.make_label(name)])
        if by != USER:
            self._api("DELETE", f"/collaborators/{by}")

    def unlabel(self, number, name="agent"):
        self._api("DELETE", f"/issues/{number}/labels/{self._labels[name]}")

    def edit(self, number, by=USER, **fields):
        self._api("PATCH", f"/issues/{number}?sudo={by}", **fields)

    def say(self, number, text, by=USER):
        return self._api("POST", f"/issues/{number}/comments?sudo={by}", body=text)["id"]

    def reword(self, comment, text):
        self._api("PATCH", f"/issues/comments/{comment}", body=text)

    def unsay(self, comment):
        self._api("DELETE", f"/issues/comments/{comment}")

    def delete(self, number):
        self._api("DELETE", f"/issues/{number}")

    def issues(self):
        pages = (f"/issues?type=issues&state=all&limit=50&page={it}" for it in itertools.count(1))
        found = itertools.takewhile(bool, (self._api("GET", it) for it in pages))
        return sorted(itertools.chain(*found), key=lambda it: it["number"])

    def issue(self, number):
        return self._api("GET", f"/issues/{number}")

    def comments(self, number):
        return self._api("GET", f"/issues/{number}/comments")
