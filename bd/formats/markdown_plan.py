"""Beads' Markdown form of a plan: `## Title` begins an issue, and `### Field` one of its fields."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from bd.errors import InvalidDocument
from bd.model.fields import PROSE_FIELDS
from bd.model.text import quoted
from bd.model.values import Record

ISSUE_HEADING = re.compile(r"(?m)^ {0,3}##[^\S\n]+\S")
_LISTS = ("labels", "deps", "blocked_by", "blocks", "scope")
# A rule, or a heading of another level, is no part of a value such as a label.
_END_OF_VALUE = re.compile(r"(?m)^ {0,3}(?:(?:---+|\*\*\*+) *$|(?=#+\s))")


class _Section(NamedTuple):
    line: int
    is_issue: bool
    heading: str
    lines: list[str]


def read(text: str, key_of: Callable[[str], str | None]) -> list[Record]:
    """The entries of a plan. `key_of` gives the key that a heading stands for, if any."""
    sections = _sections(text)
    titles = {section.heading.casefold() for section in sections if section.is_issue}
    entries: list[Record] = []
    for section in sections:
        key = "description" if section.is_issue else key_of(section.heading.rstrip(":"))
        if section.is_issue:
            entries.append({"title": section.heading})
        if entries:
            _add(entries[-1], key, section, titles)
    if not entries:
        raise InvalidDocument("the Markdown plan has no issues", "Begin each with `## Title`.")
    for entry in entries:
        # In `deps`, the colon of a title such as "API: login" would be read as a type of edge.
        for title in [name for name in entry.get("deps", ()) if name.casefold() in titles]:
            entry["deps"].remove(title)
            entry.setdefault("blocked_by", []).append(title)
    return entries


def _add(entry: Record, key: str | None, section: _Section, titles: set[str]) -> None:
    """Store a section under `key`. Text that belongs to no field goes into the description."""
    body = "\n".join(section.lines).strip()
    # Under "Scope", people write sentences more often than globs.
    if key is None or (key == "scope" and re.search(r"\w +\w", body)):
        key, body = "description", f"### {section.heading}\n\n{body}".rstrip()
    if key not in PROSE_FIELDS:
        value, *rest = map(str.strip, _END_OF_VALUE.split(body, maxsplit=1))
        if value and key in entry:
            raise InvalidDocument(
                f"{quoted(section.heading)} is repeated in {quoted(entry['title'])}",
                "Keep one of the two, or begin the next issue with `## Title`.",
                line=section.line,
            )
        if value:
            entry[key] = _items(value, titles) if key in _LISTS else value
        key, body = "description", "".join(rest)
    if body:
        entry[key] = f"{entry[key]}\n\n{body}" if key in entry else body


def _sections(text: str) -> list[_Section]:
    """Each heading of an issue or a field, with the lines below it."""
    from markdown_it import MarkdownIt  # slow to load, and a YAML plan does not need it

    # Only code blocks can hide a heading. The text within blocks is kept as it was typed.
    parser = (
        MarkdownIt("zero").enable(["heading", "fence", "code"]).disable(["normalize", "inline"])
    )
    # Pasted text may have a no-break space after `##`, where Markdown wants a plain one.
    tokens = parser.parse(re.sub(r"[^\S\n\t]", " ", text) + "\n")
    headings: list[tuple[int, bool, str]] = []
    for place, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        # A closed block has two lines beside its content: the opening fence and the closing one.
        if token.type == "fence" and end - first < token.content.count("\n") + 2:
            raise InvalidDocument(
                "the code block is never closed", f"End it with {token.markup[:9]}.", line=first + 1
            )
        is_heading = token.type == "heading_open" and token.tag in ("h2", "h3")
        if is_heading and (name := " ".join(tokens[place + 1].content.split())):
            headings.append((first + 1, token.tag == "h2", name))
    lines = text.split("\n")
    ends = [line - 1 for line, _, _ in headings[1:]] + [len(lines)]
    return [
        _Section(line, is_issue, name, lines[line:end])
        for (line, is_issue, name), end in zip(headings, ends, strict=False)
    ]


def _items(body: str, titles: set[str]) -> list[str]:
    """Names between commas or spaces, or in a bulleted list. A title keeps its spaces."""
    items = []
    for line in body.split("\n"):
        line = re.sub(r"^\s*([-*+]|\d+\.)(\s|$)", "", " ".join(line.split()))
        for part in [line] if line.casefold() in titles else map(str.strip, line.split(",")):
            items += [part] if part.casefold() in titles else part.replace("`", "").split()
    return items
