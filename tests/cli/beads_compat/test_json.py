"""The shapes of JSON that beads' clients rely on. Ours may have more keys."""

import json
import shlex

import pytest

ISSUE = "id title status priority issue_type created_at updated_at"
ROW = f"{ISSUE} dependency_count dependent_count comment_count"
LINKED = f"{ISSUE} dependency_type"
EDGE = "issue_id depends_on_id type created_at"
COMMENT = "id issue_id author text created_at"
TOTALS = (
    "total_issues open_issues in_progress_issues closed_issues blocked_issues deferred_issues "
    "ready_issues pinned_issues epics_eligible_for_closure average_lead_time_hours"
)
# A text is an object with those keys, a list an array that is not empty, a dict both in one.
SHAPES = {
    "show b": [{"dependencies": [LINKED], "parent": str, "dependency_count": int}],
    "show a": [{"dependents": [LINKED], "comments": [COMMENT], "priority": int}],
    "list": [ROW],
    "list --id b": [{"dependencies": [EDGE], "parent": str}],
    "ready": [ROW],
    "search a": [ROW],
    "blocked": [{"blocked_by": [str], "blocked_by_count": int}],
    "stale -d 0": [ISSUE],
    "dep list b": [LINKED],
    "dep list a b": [EDGE],
    "dep tree b": [f"{ISSUE} depth parent_id truncated"],
    "dep cycles": [[ISSUE]],
    "label list a": [str],
    "label list-all": ["label count"],
    "comments a": [{"id": str}],
    "stats": {"summary": TOTALS},
    "status": {"summary": TOTALS},
    "count": {"count": int},
    "count --by-label": {"total": int, "groups": ["group count"]},
    "epic status": [{"epic": ISSUE, "total_children": int, "eligible_for_close": bool}],
    "orphans": ["issue_id title status latest_commit latest_commit_message"],
    "version": "version build",
    "where": "path prefix database_path",
    "info": "database_path mode issue_count config",
    "config set types.custom x": "key value",
    "config get prefix": "key value",
    "remember Text --key k": "key value action",
    "memories": {"k": str},
    "recall k": "key value found",
    "create New --id bd-new": ISSUE,
    "update new -p 1": [ISSUE],
    "comment new Text": COMMENT,
    "note new Text": ISSUE,
    "label add new x": ["status issue_id label"],
    "label remove new x": ["status issue_id label"],
    "dep add new a": "status issue_id depends_on_id type",
    "dep remove new a": "status issue_id depends_on_id",
    "defer new": [ISSUE],
    "undefer new": [ISSUE],
    "close new --suggest-next": [ISSUE],
    "reopen new": [ISSUE],
    "close a --suggest-next": {"closed": [ISSUE], "unblocked": [ISSUE]},
    "close new --claim-next": {"closed": [ISSUE], "claimed": ISSUE},
    "delete new -f": {"deleted": str, "dependencies_removed": int, "references_updated": int},
    "delete x y -f": {"deleted": [str]},
}


def fits(value, shape):
    if isinstance(shape, type):
        return type(value) is shape
    if isinstance(shape, list):
        return isinstance(value, list) and value != [] and all(fits(v, shape[0]) for v in value)
    if isinstance(shape, str):
        return isinstance(value, dict) and value.keys() >= set(shape.split())
    return all(key in value and fits(value[key], inner) for key, inner in shape.items())


def has_null(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(has_null, inner))


@pytest.fixture
def filled(solo):
    solo.load(
        [
            {"id": "bd-epic", "issue_type": "epic"},
            {"id": "bd-a", "labels": ["api"], "comments": [{"id": 7, "text": "Old"}]},
            {"id": "bd-b", "blocked_by": "bd-a", "parent": "bd-epic"},
            {"id": "bd-x", "blocked_by": "bd-y"},
            {"id": "bd-y", "blocked_by": "bd-x"},
        ]
    )
    return solo


def test_shapes(filled):
    filled.commit("Start on it (bd-a)")
    for line, shape in SHAPES.items():
        result = filled.json(*shlex.split(line))
        assert fits(result, shape), (line, result)
        if isinstance(result, dict):
            assert result["schema_version"] == 1, line
        elif line.startswith(("show", "list", "ready", "blocked", "update")):
            assert not has_null(result), line


def test_an_empty_list_is_an_array(solo):
    for line in ("list", "ready", "blocked", "search x", "stale", "epic status", "dep cycles"):
        assert solo.json(*line.split()) == [], line


def test_the_envelope(filled, monkeypatch):
    monkeypatch.setenv("BD_JSON_ENVELOPE", "1")
    assert filled.json("label", "list", "a") == {"schema_version": 1, "data": ["api"]}


def test_a_failed_check_gives_its_report_and_its_cause(filled):
    result = filled.bd("doctor", "--check=validate", "--json", code=1)
    assert result.json["ok"] is False
    assert "cycle" in json.loads(result.err)["error"]


def test_fields_trims_rows_wherever_they_are(filled):
    rows = [{"id": "bd-a", "labels": ["api"]}]
    result = filled.bd("list", "-l", "api", "--fields", "id, labels,assignee")
    assert (result.json, result.err) == (rows, "")
    page = filled.json("ready", "--summary", "--fields=id")
    assert (page["issues"], page["summary"]["total"]) == ([{"id": "bd-a"}], 1)
    closed = filled.json("close", "a", "--claim-next", "--fields=id")
    assert (closed["closed"], closed["claimed"]) == ([{"id": "bd-a"}], {"id": "bd-b"})
    assert filled.json("create", "X", "--fields=title") == {"title": "X", "schema_version": 1}


def test_a_misspelt_field_is_pointed_out(filled):
    result = filled.bd("ready", "--fields", "id,titel")
    assert result.json == [{"id": "bd-a"}]
    assert "No row has the field titel" in result.err
