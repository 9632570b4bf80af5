"""Beads' `issues.jsonl`, of every era and from other writers, in and out."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bd.errors import InvalidDocument, InvalidInput
from bd.formats.interchange import json_rows, vocabulary
from bd.formats.interchange.batch import Collector, at_line
from bd.model import values
from bd.model.fields import FIELDS, fields_where, normalize
from bd.model.issue import (
    BLOCKS,
    PARENT,
    SHAPING_EDGES,
    Edge,
    Issue,
    by_name,
    edge_kind,
    key_of,
    targets,
)
from bd.model.text import quoted
from bd.model.values import Record

_DERIVED = (
    *("_type", "dependency_count", "dependent_count", "comment_count"),
    *("revision", "before_sha256", "after_sha256", "path"),
)
_GRANTED = fields_where(lambda field: field.is_granted)


def _camel_case(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(word.title() for word in rest)


_SPELLINGS = {_camel_case(field): field for field in FIELDS if "_" in field} | {
    "body": "description",
    "type": "issue_type",
    "tags": "labels",
    "wisp": "ephemeral",
}
_EDGE_SPELLINGS = {
    "issueId": "issue_id",
    "dependsOnId": "depends_on_id",
    "depends_on": "depends_on_id",
    "dependsOn": "depends_on_id",
    "createdAt": "created_at",
    "createdBy": "created_by",
}
_COMMENT_SPELLINGS = {"issueId": "issue_id", "body": "text", "createdAt": "created_at"}
# Fields that hold the ids at the far end of edges.
_LINKS = {
    **dict.fromkeys(("parent", "parentId", "parent_id"), PARENT),
    **dict.fromkeys(("blockedBy", "blocked_by", "dependsOn", "depends_on"), BLOCKS),
}
# JSON allows these raw, but many readers end a line at them.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")


def read(rows: Iterable[json_rows.NumberedRow], collector: Collector, *, is_declared: bool) -> None:
    """`is_declared` says that the user called the file beads'. Otherwise each row must show it."""
    collector.batch.is_complete = True
    issues: dict[str, Issue] = {}
    dotted: list[tuple[int, Issue]] = []
    for line, row in rows:
        with at_line(line):
            kind = row.get("_type") or "issue"
            if kind == "memory":
                del row["_type"]
                collector.add_memory(line, row)
            elif kind == "issue":
                # Our own export says `"parent": null` where a dotted id is no child.
                is_silent = "parent" not in row
                issue = _read_issue(line, row, collector, is_declared or _is_from_beads(row))
                issues[key_of(issue)] = issue
                dotted += [(line, issue)] if is_silent and _is_dotted_orphan(issue) else []
            else:
                collector.tally(line, f"skipped a row of the unknown type {quoted(kind)}")
    for line, issue in dotted:
        if parent := issues.get(key_of(issue).rpartition(".")[0]):
            _adopt(line, issue, parent, collector)


def write(issues: Iterable[Issue], memories: Iterable[Record]) -> Iterator[str]:
    issues = list(issues)
    waiting = Counter(target.lower() for issue in issues for target in targets(issue, BLOCKS))
    for issue in issues:
        yield _line(_exported(issue, waiting[issue["id"].lower()]))
    for memory in memories:
        yield _line({"_type": "memory", **memory})


def _is_from_beads(row: Record) -> bool:
    has_its_id = isinstance(row.get("id"), str) and re.fullmatch(r"[a-z][\w-]*-[\w.]+", row["id"])
    return bool(has_its_id) or "issue_type" in row or "_type" in row


def _is_dotted_orphan(issue: Issue) -> bool:
    is_dotted = re.search(r"\.\d+$", issue["id"])
    return bool(is_dotted) and issue["status"] != "deleted" and not targets(issue, PARENT)


def _adopt(line: int, child: Issue, parent: Issue, collector: Collector) -> None:
    """Old beads knew `bd-a1.2` as a child of `bd-a1` by its id alone."""
    if parent["status"] == "deleted":
        return
    for one, other in ((child, parent), (parent, child)):
        if any(it["depends_on_id"].lower() == key_of(other) for it in one.get("dependencies", ())):
            text = f"{child['id']} is not made a child of {parent['id']}: they have another edge"
            collector.note(line, text)
            return
    edges = [*child.get("dependencies", ()), Edge(depends_on_id=parent["id"], type=PARENT)]
    fields = normalize({**child, "dependencies": edges})
    by_name(child).clear()  # so that the edges take their place in the stored order
    child.update(fields)
    collector.note(line, f"made {child['id']} a child of {parent['id']}, as its id says")


def _read_issue(line: int, row: Record, collector: Collector, is_from_beads: bool) -> Issue:
    for field in _DERIVED:
        row.pop(field, None)
    for field in _GRANTED:
        if row.pop(field, None):
            collector.tally(line, f"left out the {field}, which an import cannot grant")
    _respell(row, _SPELLINGS)
    if not is_from_beads:
        _read_plain_words(line, row, collector)
    elif row.get("priority") in (None, ""):
        row["priority"] = 0  # Some versions of beads leave zeros out.
    _read_scalars(line, row, collector)
    edges = [_edge(item) for item in _listed(row.get("dependencies"))]
    edges += _linked_edges(row, edges)
    _note_relations(line, row, [] if is_from_beads else edges, collector)
    comments = [_comment(item) for item in _listed(row.get("comments"))]
    for entry in (*edges, *comments):
        owner = entry.pop("issue_id", None)
        if owner and str(owner).lower() != str(row.get("id")).lower():
            _note_stray(line, row, entry, owner, collector)
    issue = collector.add_issue(line, row | {"dependencies": edges, "comments": comments})
    if len(issue.get("dependencies", ())) < len(edges):
        collector.tally(line, "skipped a repeated dependency")
    return issue


def _note_relations(line: int, row: Record, edges: list[Record], collector: Collector) -> None:
    for key in sorted(row.keys() - FIELDS.keys()):
        if row[key] and vocabulary.is_relation(key):
            collector.tally(line, vocabulary.unread_relation(key))
    for kind in (edge_kind(str(edge.get("type", BLOCKS))) for edge in edges):
        if kind not in SHAPING_EDGES:
            collector.tally(
                line, f"kept a dependency of the type {quoted(kind)}, which blocks nothing"
            )


def _respell(record: Record, spellings: dict[str, str]) -> None:
    """Rename foreign keys. Where ours has a value too, the other stays as an unknown field."""
    if spellings.keys().isdisjoint(record):
        return
    for foreign, ours in spellings.items():
        if foreign in record and record.get(ours) in (None, "", []):
            record[ours] = record.pop(foreign)


def _read_plain_words(line: int, row: Record, collector: Collector) -> None:
    """Read the status, labels and what labels imply, in a row that some other tool wrote."""
    word = row.get("status") or row.get("state")
    if word and isinstance(word, str):
        if known := vocabulary.status(word):
            row["status"] = known
        elif row.get("status"):
            collector.tally(line, f"kept the unknown status {quoted(word)} (not ready)")
        else:
            collector.tally(line, f"read the unknown state {quoted(word)} as open")
    if isinstance(row.get("labels"), list):
        row["labels"] = [it.get("name", it) if isinstance(it, dict) else it for it in row["labels"]]
    labels = [label for label in _listed(row.get("labels")) if isinstance(label, str)]
    if row.get("priority") in (None, ""):
        row["priority"] = vocabulary.priority_in_labels(labels)
    row["issue_type"] = row.get("issue_type") or vocabulary.type_in_labels(labels)


def _read_scalars(line: int, row: Record, collector: Collector) -> None:
    for field in ("status", "issue_type"):
        if row.get(field) == "":
            del row[field]
    if isinstance(row.get("metadata"), str) and row["metadata"].startswith("{"):
        row["metadata"] = json_rows.parse(row["metadata"])
    word, metadata = row.get("priority"), row.get("metadata") or {}
    if word is None or type(word) is int:
        return
    if (level := vocabulary.priority(str(word))) is not None:
        row["priority"] = level
    elif isinstance(word, str) and not vocabulary.is_rank(word) and isinstance(metadata, dict):
        row |= {"priority": None, "metadata": metadata | {"original_priority": word}}
        collector.tally(line, f"read the unknown priority {quoted(word)} as 2")


def _listed(value: object) -> list[object]:
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def _edge(item: object) -> Record:
    if not isinstance(item, dict):
        return {"depends_on_id": item}
    _respell(item, _EDGE_SPELLINGS)
    if "depends_on_id" not in item and "id" in item:
        # `bd show --json` gives the whole issue at the far end.
        return {
            "depends_on_id": item["id"],
            "type": item.get("dependency_type") or item.get("type") or BLOCKS,
        }
    item["type"] = item.get("type") or BLOCKS
    return item


def _linked_edges(row: Record, edges: list[Record]) -> list[Record]:
    """The edges that `parent`, `blockedBy` and the like name and `edges` lacks."""
    if _LINKS.keys().isdisjoint(row):
        return []
    known = {
        (str(edge.get("depends_on_id")).lower(), edge_kind(str(edge.get("type", BLOCKS))))
        for edge in edges
    }
    missing = []
    for field, kind in _LINKS.items():
        for item in _listed(row.pop(field, None)):
            target = item.get("id") if isinstance(item, dict) else item
            if (str(target).lower(), kind) not in known:
                known.add((str(target).lower(), kind))
                missing.append({"depends_on_id": target, "type": kind})
    return missing


def _comment(item: object) -> Record:
    if isinstance(item, str):
        return {"text": item}
    try:
        comment = values.as_mapping(item)
    except InvalidInput as error:
        raise InvalidDocument(f"comments: {error.message}", error.hint, field="comments") from None
    _respell(comment, _COMMENT_SPELLINGS)
    return comment


def _note_stray(line: int, row: Record, entry: Record, owner: object, collector: Collector) -> None:
    if "depends_on_id" in entry and entry["depends_on_id"] == row.get("id"):
        raise InvalidInput(
            f"dependencies: one of them belongs to {quoted(owner)}", "Move it to that issue's row."
        )
    collector.note(line, f"a dependency or comment names {quoted(owner)}; kept it on this row")


def _exported(issue: Issue, dependent_count: int) -> Record:
    row: Record = {"_type": "issue", **issue}
    if issue["status"] == "deleted":
        row["status"] = "tombstone"
    owner = {"issue_id": issue["id"]}
    if "dependencies" in issue:
        row["dependencies"] = [owner | edge | owner for edge in issue["dependencies"]]
    if "comments" in issue:
        row["comments"] = [comment | owner for comment in issue["comments"]]
    if parents := targets(issue, PARENT):
        row["parent"] = parents[0]
    elif _is_dotted_orphan(issue):
        row["parent"] = None
    row["dependency_count"] = len(targets(issue, BLOCKS))
    row["dependent_count"] = dependent_count
    row["comment_count"] = len(issue.get("comments", ()))
    return row


def _line(row: Record) -> str:
    text = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text + "\n"
