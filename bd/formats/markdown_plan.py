"""Beads' Markdown form of a plan: `## Title` begins an issue, and `### Field` one of its fields."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bd.errors import InvalidDocument
from bd.model.fields import PROSE_FIELDS
from bd.model.text import quoted
from bd.model.values import Record

ISSUE_HEADING = re.compile(r"(?m)^ {0,3}##[^\S\n]+\S")
_HEADING = re.compile(r" {0,3}(#{2,3})\s+(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_LISTS = ("labels", "deps", "blocked_by", "blocks")


class _Section(NamedTuple):
    line: int
    is_issue: bool
    heading: str
    lines: list[str]


def read(text: str, key_of: Callable[[str], str | None]) -> list[Record]:
    """The entries of a plan. `key_of` gives the key that a heading stands for, if any."""
    sections = list(_sections(text))
    titles = {section.heading.casefold() for section in sections if section.is_issue}
    entries: list[Record] = []
    for line, is_issue, heading, lines in sections:
        body = "\n".join(lines).strip()
        key = "description" if is_issue else key_of(heading.rstrip(":"))
        if is_issue:
            entries.append({"title": heading})
        elif not entries:
            continue
        elif key is None:
            key, body = "description", f"### {heading}\n\n{body}".rstrip()
        if key not in PROSE_FIELDS:
            body = re.sub(r"(?m)^\s*(---+|\*\*\*+)\Z", "", body).strip()  # a rule between issues
        if key is None or not body:
            continue
        entry = entries[-1]
        if key not in entry:
            entry[key] = _items(body, titles) if key in _LISTS else body
        elif key in PROSE_FIELDS:
            entry[key] += f"\n\n{body}"
        else:
            raise InvalidDocument(
                f"{quoted(heading)} is repeated in {quoted(entry['title'])}",
                "Keep one of the two, or begin the next issue with `## Title`.",
                line=line,
            )
    if not entries:
        raise InvalidDocument("the Markdown plan has no issues", "Begin each with `## Title`.")
    for entry in entries:
        # In `deps`, the colon of a title such as "API: login" would be read as a type of edge.
        for title in [name for name in entry.get("deps", ()) if name.casefold() in titles]:
            entry["deps"].remove(title)
            entry.setdefault("blocked_by", []).append(title)
    return entries


def _sections(text: str) -> Iterator[_Section]:
    """Each heading with the lines below it. A heading in a code block is text."""
    section: _Section | None = None
    fence, fence_line = "", 0
    for number, line in enumerate(text.split("\n"), 1):
        if fence:
            is_end = line.strip().startswith(fence) and not line.strip().strip(fence[0])
            fence = "" if is_end else fence
        elif opening := _FENCE.match(line):
            fence, fence_line = opening[1], number
        elif heading := _HEADING.fullmatch(line):
            if section:
                yield section
            name = re.sub(r" #+$", "", " ".join(heading[2].split()))
            section = _Section(number, heading[1] == "##", name, [])
            continue
        if section:
            section.lines.append(line)
    if fence:
        raise InvalidDocument(
            "the code block is never closed", f"End it with {fence[:9]}.", line=fence_line
        )
    if section:
        yield section


def _items(body: str, titles: set[str]) -> list[str]:
    """Names between commas or spaces, or in a bulleted list. A title keeps its spaces."""
    items = []
    for line in body.split("\n"):
        line = re.sub(r"^\s*([-*+]|\d+\.)(\s|$)", "", " ".join(line.split()))
        for part in [line] if line.casefold() in titles else map(str.strip, line.split(",")):
            items += [part] if part.casefold() in titles else part.split()
    return items
