import json

import pytest

from bd.errors import InvalidDocument
from bd.formats import interchange

OPENED, CLOSED = "2026-01-01T09:00:00Z", "2026-01-02T09:00:00Z"
URL = "https://github.com/acme/web/issues/7"
COMMON = {
    "number": 7,
    "title": "Login fails",
    "body": "One\r\nTwo",
    "labels": [{"name": "bug"}, {"name": "priority: high"}],
    "assignees": [{"login": "mira"}, {"login": "sam"}],
    "milestone": {"title": "1.0"},
}
CLI = COMMON | {
    "url": URL,
    "state": "CLOSED",
    "stateReason": "NOT_PLANNED",
    "author": {"login": "ada"},
    "createdAt": OPENED,
    "updatedAt": CLOSED,
    "closedAt": CLOSED,
}
REST = COMMON | {
    "id": 123456,
    "url": "https://api.github.com/repos/acme/web/issues/7",
    "html_url": URL,
    "state": "closed",
    "state_reason": "not_planned",
    "user": {"login": "ada"},
    "comments": 0,
    "created_at": OPENED,
    "updated_at": CLOSED,
    "closed_at": CLOSED,
}
OTHER = REST | {"number": 8, "html_url": "https://github.com/acme/web/issues/8"}


def read(*documents):
    return interchange.read("".join(map(json.dumps, documents)).encode(), prefix="web")


def test_both_shapes_give_the_same_issue():
    batch = read([CLI])
    assert batch == read([REST])
    assert batch.format == "github"
    [issue] = batch.issues
    assert issue.pop("id").startswith("web-")
    assert issue == {
        "title": "Login fails",
        "status": "closed",
        "priority": 1,
        "issue_type": "bug",
        "assignee": "mira",
        "labels": ["bug", "priority: high"],
        "external_ref": URL,
        "description": "One\nTwo",
        "metadata": {"milestone": "1.0", "assignees": ["mira", "sam"]},
        "created_at": OPENED,
        "created_by": "ada",
        "updated_at": CLOSED,
        "closed_at": CLOSED,
        "close_reason": "Not planned",
    }


@pytest.mark.parametrize(
    "documents",
    [([REST], [OTHER]), ([[REST], [OTHER]],), ({"items": [REST, OTHER]},), (REST, OTHER)],
    ids=["paginate", "slurp", "search", "objects"],
)
def test_every_wrapping_is_read(documents):
    assert [issue["external_ref"] for issue in read(*documents).issues] == [URL, OTHER["html_url"]]


def test_the_id_outlives_a_change_of_title():
    assert read(CLI).issues[0]["id"] == read(CLI | {"title": "Other"}).issues[0]["id"]


def test_what_is_left_behind_is_noted():
    batch = read([REST | {"comments": 3}, OTHER | {"pull_request": {}}])
    assert len(batch.issues) == 1
    assert "no comments came" in batch.repairs[0]
    assert batch.repairs[1] == "line 1: skipped a pull request"


def test_comments_are_kept_even_from_deleted_accounts():
    comment = {"id": "IC_1", "author": None, "body": "Me too", "createdAt": OPENED}
    [issue] = read(CLI | {"comments": [comment]}).issues
    assert issue["comments"] == [{"id": "IC_1", "created_at": OPENED, "text": "Me too"}]


@pytest.mark.parametrize(
    ("labels", "priority", "issue_type"),
    [
        (["P0", "enhancement"], 0, "feature"),
        (["low priority", "kind/bug"], 3, "bug"),
        (["priority/P3", "P1"], 1, "task"),
        (["minor", "3", "p2p"], 2, "task"),
    ],
)
def test_labels_inform_priority_and_type(labels, priority, issue_type):
    [issue] = read({"number": 1, "title": "T", "labels": labels}).issues
    assert (issue["priority"], issue["issue_type"]) == (priority, issue_type)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"message": "Bad credentials", "documentation_url": "x"}, "Bad credentials"),
        ([CLI | {"createdAt": "soon"}], "#7"),
    ],
)
def test_an_error_names_its_cause(document, cause):
    with pytest.raises(InvalidDocument, match=cause):
        read(document)


def test_a_download_cut_between_issues_is_refused():
    with pytest.raises(InvalidDocument, match="never closed"):
        interchange.read(json.dumps([CLI]).encode()[:-1], prefix="web")
