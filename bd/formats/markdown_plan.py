"""Beads' Markdown form of a plan: `## Title` begins an issue, and `### Field` one of its fields."""

from __future__ import annotations

import re
from collections.abc import Callable

from bd.errors import InvalidDocument
from bd.formats import markdown_lines
from bd.formats.markdown_lines import Section, SourceLine
from bd.model.fields import PROSE_FIELDS
from bd.model.text import quoted
from bd.model.values import Record

ISSUE_HEADING = re.compile(r"(?m)^ {0,3}##[^\S\n]+\S")
_LISTS = ("labels", "deps", "blocked_by", "blocks", "scope")
# A rule, or a heading of another level, is no part of a value such as a label.
_END_OF_VALUE = re.compile(r"(?m)^ {0,3}(?:(?:---+|\*\*\*+) *$|(?=#+\s))")


def read(lines: list[SourceLine], key_of: Callable[[str], str | None]) -> list[Record]:
    """The entries of a plan. `key_of` gives the key that a heading stands for, if any."""
    sections = markdown_lines.sections(lines, 2, 3)
    titles = {head.heading.casefold() for head, _ in sections if head.level == 2}
    entries: list[Record] = []
    for section in sections:
        key = "description" if section.head.level == 2 else key_of(section.head.heading)
        if section.head.level == 2:
            entries.append({"title": section.head.heading})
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


def _add(entry: Record, key: str | None, section: Section, titles: set[str]) -> None:
    """Store a section under `key`. Text that belongs to no field goes into the description."""
    body = section.body
    # Under "Scope", people write sentences more often than globs.
    if key is None or (key == "scope" and re.search(r"\w +\w", body)):
        key, body = "description", f"### {section.head.heading}\n\n{body}".rstrip()
    if key not in PROSE_FIELDS:
        value, *rest = map(str.strip, _END_OF_VALUE.split(body, maxsplit=1))
        if value and key in entry:
            raise InvalidDocument(
                f"{quoted(section.head.heading)} is repeated in {quoted(entry['title'])}",
                "Keep one of the two, or begin the next issue with `## Title`.",
                line=section.head.number,
            )
        if value:
            entry[key] = _items(value, titles) if key in _LISTS else value
        key, body = "description", "".join(rest)
    if body:
        entry[key] = f"{entry[key]}\n\n{body}" if key in entry else body


def _items(body: str, titles: set[str]) -> list[str]:
    """Names between commas or spaces, or in a bulleted list. A title keeps its spaces."""
    items = []
    for line in body.split("\n"):
        line = re.sub(r"^\s*([-*+]|\d+\.)(\s|$)", "", " ".join(line.split()))
        for part in [line] if line.casefold() in titles else map(str.strip, line.split(",")):
            items += [part] if part.casefold() in titles else part.replace("`", "").split()
    return items
