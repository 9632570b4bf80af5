"""The issues of the stand-in for GitHub. Its clock is its own, and years from the machine's."""

import itertools
import time

from support.github_description import answer_query
from support.github_routes import REPOSITORY, page, route

_KINDS = {
    "LabeledEvent": "LABELED_EVENT",
    "RenamedTitleEvent": "RENAMED_TITLE_EVENT",
    "ClosedEvent": "CLOSED_EVENT",
    "ReopenedEvent": "REOPENED_EVENT",
}


def _recent(items, query):
    found = [it for it in items if it["updated_at"] >= query.get("since", "")]
    order = "updated_at" if query.get("sort") == "updated" else "created_at"
    return sorted(found, key=lambda it: it[order], reverse=query.get("direction") != "asc")


class IssuesStandIn:
    def __init__(self):
        self.now = 1_600_000_000
        self._issues, self._comments, self._events, self._edits = {}, {}, {}, {}
        self._moved, self._labels = {}, set()
        self._numbers = itertools.count(1001)  # pull requests have the lower ones

    # What people do

    def let_time_pass(self):
        self.now += 10

    def make_label(self, name):
        self._labels.add(name)

    def file(self, title, body="", by="mira", labels=("agent",)):
        number, at = next(self._numbers), self._tick()
        self._events[number], self._edits[number] = [], []
        self._issues[number] = {
            "number": number,
            "html_url": f"{self.url}/acme/shop/issues/{number}",
            "title": title,
            "body": body or None,
            "state": "open",
            "user": {"login": by, "type": "User"},
            "labels": [],
            "comments": 0,
            "created_at": at,
            "updated_at": at,
        }
        for name in labels:
            self.label(number, name, by)
        return number

    def label(self, number, name="agent", by="mira"):
        self.make_label(name)
        self._issues[number]["labels"].append({"name": name})
        self._happen(number, "LabeledEvent", by, label={"name": name})

    def unlabel(self, number, name="agent"):
        self._issues[number]["labels"].remove({"name": name})
        self._touch(number)

    def edit(self, number, by="mira", **fields):
        issue = self._issues[number]
        if "body" in fields:
            self._edits[number].append({"editedAt": self._touch(number), "editor": _user(by)})
        if "title" in fields:
            self._happen(number, "RenamedTitleEvent", by)
        if fields.get("state", issue["state"]) != issue["state"]:
            is_open = fields["state"] == "open"
            self._happen(number, "ReopenedEvent" if is_open else "ClosedEvent", by)
            issue["closed_at"] = None if is_open else issue["updated_at"]
        issue.update(fields)

    def say(self, number, text, by="mira"):
        is_issue = number in self._issues  # or else a pull request
        name, at = next(self._ids), self._touch(number) if is_issue else self._tick()
        if is_issue:
            self._issues[number]["comments"] += 1
        self._comments[name] = {
            "id": name,
            "issue_url": f"{self.url}/api/v3/repos/acme/shop/issues/{number}",
            "user": {"login": by, "type": "User"},
            "body": text,
            "created_at": at,
            "updated_at": at,
        }
        return name

    def reword(self, comment, text):
        self._comments[comment].update(body=text, updated_at=self._tick())

    def unsay(self, comment):
        del self._comments[comment]

    def delete(self, number):
        del self._issues[number]

    def hide(self, number):
        """As GitHub does while it takes the author for a spammer. Returns what undoes it."""
        issue = self._issues.pop(number)
        return lambda: self._issues.update({number: issue})

    def delay_history(self, number):
        """GitHub writes the events of a new issue a moment later. Returns what writes them."""
        events, self._events[number] = self._events[number], []
        return lambda: self._events[number].extend(events)

    def transfer(self, number):
        moved = {**self._issues.pop(number), "html_url": f"{self.url}/acme/shop2/issues/{number}"}
        self._moved[number] = moved

    def issues(self):
        return list(self._issues.values())

    def issue(self, number):
        return self._issues[number]

    def comments(self, number):
        return [it for it in self._comments.values() if it["issue_url"].endswith(f"/{number}")]

    def _tick(self):
        self.now += 1
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.now))

    def _touch(self, number):
        at = self._issues[number]["updated_at"] = self._tick()
        return at

    def _happen(self, number, kind, by, **facts):
        event = {"__typename": kind, "id": f"E{next(self._ids)}", "actor": _user(by), **facts}
        self._events[number].append({**event, "createdAt": self._touch(number)})

    # The API

    def query(self, request):
        def label(_, name):
            def issues(_, states):
                found = [it for it in self.issues() if {"name": name} in it["labels"]]
                return {"totalCount": sum(it["state"].upper() in states for it in found)}

            return {"issues": issues} if name in self._labels else None

        def issue(_, number):
            def events(_, last, **more):
                wanted = more["itemTypes"]
                found = [it for it in self._events[number] if _KINDS[it["__typename"]] in wanted]
                return {"nodes": found[-last:]}

            def edits(_, first):
                return {
                    "totalCount": len(self._edits[number]),
                    "nodes": self._edits[number][:first],
                }

            return {"timelineItems": events, "userContentEdits": edits}

        def repository(_, owner, name, **__):
            assert (owner, name) == ("acme", "shop")
            return {"databaseId": 7, "url": f"{self.url}/acme/shop", "label": label, "issue": issue}

        return answer_query(request, {"repository": repository})

    @route("GET", REPOSITORY + "/issues")
    def _list_issues(self, query, **_):
        stamps = dict.fromkeys(("created_at", "updated_at"), "2020-09-13T12:26:41Z")
        pull = {"number": 1, "state": "open", "labels": [{"name": "agent"}], "pull_request": {}}
        every = [*self.issues(), {**pull, **stamps, "html_url": f"{self.url}/acme/shop/pull/1"}]
        found = [it for it in every if query.get("state", "open") in ("all", it["state"])]
        found = [
            it for it in found if "labels" not in query or {"name": query["labels"]} in it["labels"]
        ]
        return 200, *page(_recent(found, query), query)

    @route("POST", REPOSITORY + "/issues")
    def _create_issue(self, body, **_):
        return 201, self._issues[self.file(body["title"], body["body"], "bot", ())]

    @route("GET", REPOSITORY + "/issues/{issue_number}")
    def _get_issue(self, number, **_):
        """For a transferred issue, it gives what PyGithub gets by following the redirect."""
        found = self._issues.get(int(number)) or self._moved.get(int(number))
        return (200, found) if found else (410, {"message": "This issue was deleted"})

    @route("PATCH", REPOSITORY + "/issues/{issue_number}")
    def _edit_issue(self, number, body, **_):
        if self._issues[int(number)].get("locked"):
            return 422, {"message": "Validation Failed"}
        self.edit(int(number), "bot", **body)
        return 200, self._issues[int(number)]

    @route("GET", REPOSITORY + "/issues/comments")
    def _all_comments(self, query, **_):
        return 200, *page(_recent(self._comments.values(), query), query)

    @route("GET", REPOSITORY + "/issues/{issue_number}/comments")
    def _list_comments(self, number, query, **_):
        return 200, *page(self.comments(int(number)), query)

    @route("POST", REPOSITORY + "/issues/{issue_number}/comments")
    def _comment(self, number, body, **_):
        return 201, self._comments[self.say(int(number), body["body"], "bot")]

    @route("PATCH", REPOSITORY + "/issues/comments/{comment_id}")
    def _edit_comment(self, comment, body, **_):
        if int(comment) not in self._comments:
            return 404, None
        self.reword(int(comment), body["body"])
        return 200, self._comments[int(comment)]


def _user(name):
    return {"__typename": "User", "login": name}
