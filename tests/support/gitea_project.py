"""A project on the real Gitea, with a protected main. It has the methods of `GitHubStandIn`."""

import contextlib
import itertools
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
        for name in ("bot", "stranger"):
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
        self.token = self.new_token("write:repository")
        address = gitea.url.replace("//", f"//bot:{self.token}@")
        Path("~/.git-credentials").expanduser().write_text(f"{address}\n")

    def new_token(self, scope):
        name = f"token-{next(_numbers)}"
        return self._gitea.api("POST", "/users/bot/tokens", name=name, scopes=[scope])["sha1"]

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
        head = self.pulls()[number - 1]["head"]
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
