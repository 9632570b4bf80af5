"""GitHub issues, as `gh issue list --json` and the REST API write them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from bd.errors import InvalidInput
from bd.formats import decoding
from bd.formats.interchange import vocabulary
from bd.formats.interchange.batch import Collector, at_line
from bd.formats.interchange.json_rows import NumberedRow
from bd.model import addresses
from bd.model.text import quoted
from bd.model.values import Record, as_count, as_list, as_mapping, as_text

_BEADS_KEYS = frozenset(("_type", "status", "issue_type", "priority"))
_GITHUB_KEYS = frozenset(("number", "html_url", "node_id", "stateReason", "documentation_url"))
_PULL_REQUEST_KEYS = ("pull_request", "headRefName", "isDraft", "mergedAt", "diff_url")
_EXPORT_HINT = (
    "Export with `gh issue list --state all --limit 10000 --json "
    "number,url,title,body,state,labels,assignees,comments,createdAt,updatedAt,closedAt`."
)


def recognizes(row: Record) -> bool:
    """Whether a row comes from GitHub rather than from beads."""
    if "documentation_url" in row and "title" not in row:
        return True
    return _BEADS_KEYS.isdisjoint(row) and (
        not _GITHUB_KEYS.isdisjoint(row)
        or row.get("state") in ("OPEN", "CLOSED")
        or ("id" not in row and isinstance(row.get("author"), dict) and "login" in row["author"])
        or bool(re.search(r"/(issues|pull)/\d+$", str(row.get("url"))))
    )


def read(rows: Iterable[NumberedRow], collector: Collector) -> None:
    for line, row in rows:
        with at_line(line):
            if "title" not in row:
                said = f"GitHub's reply {quoted(row['message'])}" if "message" in row else "this"
                raise InvalidInput(f"{said} is no issue: it has no title", _EXPORT_HINT)
            if _is_pull_request(row):
                collector.tally(line, "skipped a pull request")
                continue
            if isinstance(row.get("comments"), int) and row["comments"]:
                collector.tally(line, "no comments came with an issue that has some on GitHub")
            if "state" not in row and "closed" not in row:
                collector.tally(line, "an issue has no `state`, which was inferred")
            for key, value in row.items():
                if vocabulary.is_relation(key) and _names_any(value):
                    collector.tally(line, f"left out the relation {quoted(key)}")
            try:
                collector.add_issue(line, _fields(row, collector))
            except InvalidInput as error:
                # The API writes a whole page on one line, so the line alone says little.
                name = quoted(f"#{row['number']}" if "number" in row else row["title"])
                raise InvalidInput(f"issue {name}: {error.message}", error.hint) from None


def _names_any(relation: object) -> bool:
    """GitHub writes an empty relation as counts of zero."""
    return any(relation.values()) if isinstance(relation, dict) else bool(relation)


def _is_pull_request(row: Record) -> bool:
    return any(row.get(key) is not None for key in _PULL_REQUEST_KEYS) or bool(
        re.search(r"/pull/\d+$", _url(row))
    )


def _fields(row: Record, collector: Collector) -> Record:
    labels = _names(row.get("labels"), "name")
    assignees = _names(row.get("assignees") or [row.get("assignee")], "login")
    closed_at = _time(row, "closedAt", "closed_at")
    state = str(row.get("state") or ("closed" if row.get("closed", closed_at) else "open"))
    if state.strip().lower() not in ("open", "closed"):
        raise InvalidInput(f"state: {quoted(state)} is neither open nor closed", _EXPORT_HINT)
    extras = {
        "milestone": _name(row.get("milestone"), "title"),
        "assignees": assignees if len(assignees) > 1 else None,
    }
    comments = row["comments"] if isinstance(row.get("comments"), list) else []
    fields = {
        **_identity(row, collector),
        "title": row["title"],
        "description": _prose(row.get("body")),
        "status": state,
        "priority": vocabulary.priority_in_labels(labels),
        "issue_type": vocabulary.type_in_labels(
            [_name(_either(row, "issueType", "type"), "name"), *labels]
        ),
        "assignee": assignees[0] if assignees else None,
        "labels": labels,
        "metadata": {key: value for key, value in extras.items() if value},
        "created_at": _time(row, "createdAt", "created_at"),
        "created_by": _name(_either(row, "author", "user"), "login"),
        "updated_at": _time(row, "updatedAt", "updated_at"),
        "comments": [_comment(as_mapping(comment)) for comment in comments],
    }
    if state.strip().lower() == "closed":
        reason = as_text(_either(row, "stateReason", "state_reason") or "closed")
        fields |= {"closed_at": closed_at, "close_reason": reason.replace("_", " ").capitalize()}
    return fields


def _identity(row: Record, collector: Collector) -> Record:
    if url := _url(row):
        return {"id": collector.derive_id(url.lower()), "external_ref": url}
    if row.get("number") is None:
        return {}
    # Two repositories use the same numbers, so the id depends on the creation time too.
    reference = addresses.by_number(as_count(row["number"]))
    birth = _time(row, "createdAt", "created_at") or row["title"]
    return {"id": collector.derive_id(f"{reference} {birth}"), "external_ref": reference}


def _url(row: Record) -> str:
    url = as_text(_either(row, "html_url", "url") or "").strip()
    return url.replace("://api.github.com/repos/", "://github.com/")


def _comment(comment: Record) -> Record:
    # The REST API's `node_id` is what `gh` calls `id`.
    return {
        "id": _either(comment, "node_id", "id"),
        "author": _name(_either(comment, "author", "user"), "login"),
        "created_at": _time(comment, "createdAt", "created_at"),
        "text": _prose(comment.get("body")),
    }


def _either(row: Record, one: str, other: str) -> Any:
    return row.get(one) or row.get(other)


def _time(row: Record, one: str, other: str) -> Any:
    stamp = _either(row, one, other)
    # Some versions of `gh` write Go's zero time for "never".
    return None if str(stamp).startswith("0001-") else stamp


def _prose(value: object) -> str:
    return "" if value is None else decoding.unix_lines(as_text(value))


def _name(value: object, key: str) -> str:
    name = value.get(key) if isinstance(value, dict) else value
    return "" if name is None else as_text(name)


def _names(value: object, key: str) -> list[str]:
    return [name for item in as_list(value or []) if (name := _name(item, key))]
