"""The lines of a Markdown file, each known as a heading, as text, or as code or a comment."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import InvalidDocument

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FRONT_MATTER = re.compile(r"(?s)\s*---[^\S\n]*\n(\s*[\w-]+ *:.*?)\n---[^\S\n]*(?:\n|$|(?=#))")
# Two levels for each of a list. Past its limit, markdown-it skips the rest of the file.
_MAX_NESTING = 64


class SourceLine(NamedTuple):
    number: int
    text: str  # as it was typed
    level: int = 0  # of a heading
    heading: str = ""
    is_literal: bool = False  # in a code block or a comment


def read(text: str) -> list[SourceLine]:
    """The lines below any front matter. Raises InvalidDocument."""
    if front := FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines = [SourceLine(number, line) for number, line in enumerate(text.split("\n"), 1)]
    # Pasted text may have a no-break space after `##`, where Markdown wants a plain one.
    plain = re.sub(r"[^\S\n\t]", " ", text)
    # Any other tag would hide the headings and fences that follow it, up to a blank line.
    tokens = _parser().parse(re.sub(r"(?m)^([ \t]*)<(?!!--)", r"\1_", plain) + "\n")
    for place, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        if token.level >= _MAX_NESTING - 2:
            raise InvalidDocument("the list is nested too deeply", "Flatten it.", line=first + 1)
        if token.type == "heading_open" and re.match(r"[^\S\t]{0,3}#", lines[first].text):
            heading = " ".join(tokens[place + 1].content.split())
            lines[first] = lines[first]._replace(level=int(token.tag[1]), heading=heading)
        elif token.type in ("fence", "html_block"):  # people indent lists at will, so not "code"
            is_open = (
                end - first < token.content.count("\n") + 2  # a closed block has two fences
                if token.type == "fence"
                else "-->" not in token.content
            )
            if is_open and token.level == 0 and re.search(r"(?m)^(#|[-*+] )", token.content):
                kind, closer = ("code block", token.markup) if token.markup else ("comment", "-->")
                raise InvalidDocument(
                    f"the {kind} is never closed", f"End it with {closer[:9]}.", line=first + 1
                )
            lines[first:end] = [it._replace(is_literal=True) for it in lines[first:end]]
    return lines


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # slow to load, and a YAML plan does not need it

    parser = MarkdownIt("zero", {"html": True, "maxNesting": _MAX_NESTING})
    parser.enable(["heading", "fence", "code", "list", "hr", "html_block"]).disable(
        ["normalize", "inline"]
    )
    return parser


class Section(NamedTuple):
    head: SourceLine
    lines: list[SourceLine]

    @property
    def body(self) -> str:
        return "\n".join(line.text for line in self.lines).strip()


def sections(lines: list[SourceLine], *levels: int) -> list[Section]:
    """Each heading of these levels, with the lines below it. The first section has no heading."""
    found = [Section(SourceLine(1, ""), [])]
    for line in lines:
        if line.level in levels and line.heading:
            found.append(Section(line, []))
        else:
            found[-1].lines.append(line)
    return found
