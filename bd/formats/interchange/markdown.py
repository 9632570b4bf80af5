"""A Markdown report. Users' text is escaped, so it shows as typed and adds no markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from bd.model.fields import PROSE_FIELDS
from bd.model.issue import Issue, by_name, edge_kind
from bd.model.text import one_line, printable
from bd.model.values import Record

_FACTS = {
    "status": "Status",
    "priority": "Priority",
    "issue_type": "Type",
    "assignee": "Assignee",
    "labels": "Labels",
    "due_at": "Due",
    "defer_until": "Deferred until",
    "external_ref": "Reference",
    "created_at": "Created",
    "updated_at": "Updated",
    "closed_at": "Closed",
    "close_reason": "Reason",
}
_EDGE_NAMES = {"blocks": "Waits for", "parent-child": "Parent"}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is no markup.
_INLINE_MARKUP = re.compile(r"[&<>\\`*\[\]#|~${]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^(\d+(?=[.)])|(?=[-+=:]))")


def write(issues: Iterable[Issue], memories: Iterable[Record]) -> Iterator[str]:
    yield "# Issues\n"
    for issue in issues:
        yield "".join(f"\n{block}\n" for block in _blocks(issue))
    for place, memory in enumerate(memories):
        if place == 0:
            yield "\n# Memories\n"
        yield f"\n## {inline(memory['key'])}\n\n{_quotation(memory['value'])}\n"


def _blocks(issue: Issue) -> Iterator[str]:
    yield f"## {inline(issue['id'])}: {inline(issue['title'])}"
    yield "\n".join(f"- {name}: {inline(text)}" for name, text in _facts(issue))
    for field in PROSE_FIELDS:
        if field in issue:
            yield f"### {field.replace('_', ' ').capitalize()}"
            yield _quotation(by_name(issue)[field])
    if "comments" in issue:
        yield "### Comments"
    for comment in issue.get("comments", ()):
        when = f", {comment['created_at']}" if "created_at" in comment else ""
        yield f"From {inline(comment.get('author', 'unknown'))}{when}:"
        yield _quotation(comment["text"])


def _facts(issue: Issue) -> Iterator[tuple[str, str]]:
    shown: Record = {**issue, "priority": f"P{issue['priority']}"}
    shown["labels"] = ", ".join(issue.get("labels", ()))
    yield from ((name, shown[field]) for field, name in _FACTS.items() if shown.get(field))
    for edge in issue.get("dependencies", ()):
        name = _EDGE_NAMES.get(edge_kind(edge["type"]))
        yield name or "Link", edge["depends_on_id"] + ("" if name else f" ({edge['type']})")


def _escaped(text: str) -> str:
    return _INLINE_MARKUP.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), text)


def inline(text: str) -> str:
    """Text for the middle of a line."""
    return _escaped(one_line(text))


def line_of(text: str) -> str:
    """Text that begins a line, where a number or a dash would begin a list."""
    return _BLOCK_MARKUP.sub(r"\1\\", inline(text))


def _quotation(text: str) -> str:
    lines = [_quoted_line(line) for line in printable(text).strip("\n").split("\n")]
    # Two spaces keep a line break, where another line of the paragraph follows.
    return "\n".join(
        f"> {line}{'  ' if following else ''}" if line else ">"
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    )


def _quoted_line(line: str) -> str:
    line = line.expandtabs(4).rstrip()
    body = line.lstrip()
    # Plain spaces in front would be dropped, or begin a code block.
    return "&nbsp;" * (len(line) - len(body)) + _BLOCK_MARKUP.sub(r"\1\\", _escaped(body))
