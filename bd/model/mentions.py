"""Finding `@name` in text, and the names by which a person is reached."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bd.model.text import folded

# What stands before an e-mail address's `@`, or in a URL, and what follows a package's scope.
_MENTION = r"(?<![\w@/\\])(?<!\w[.+-])@(\w++(?:[.-]\w++)*+)(?![@/])"
CODE = (
    r"(?ms)^ *(`{3,}+|~{3,}+)[^`\n]*+$.*?(?:^ *\1|\Z)"  # fenced
    r"|(?:\A|(?<=\n\n))(?:(?: {4}|\t)(?! *[-*+] )[^\n]*+\n?)++"  # indented
    r"|(?<!`)(`{1,2})(?!`)[^\n]+?\2|```[^\n]+?```"
)
_LONGEST_QUOTE = 300


def names_of(person: str) -> set[str]:
    """The whole name, and each mention of it: Mira Chen is `@mira`, `@MiraChen` or `@mira-chen`."""
    words = person.partition("@")[0].split() or [person]
    return {folded(person), _handle("".join(words)), _handle(words[0])}


def mentions_in(text: str) -> dict[str, str]:
    """Each mention outside code, as `names_of` spells it, with the words around its first use."""
    if "@" not in text:
        return {}
    text = text.replace("\r\n", "\n")
    prose = re.sub(CODE, lambda code: " " * len(code[0]), text)
    found: dict[str, str] = {}
    for mention in re.finditer(_MENTION, prose):
        if (name := _handle(mention[1])) not in found:
            is_short = len(text) <= _LONGEST_QUOTE
            start = 0 if is_short else text.rfind("\n", 0, mention.start()) + 1
            start = max(start, 0 if is_short else mention.start() - _LONGEST_QUOTE // 3)
            found[name] = text[start : start + _LONGEST_QUOTE].strip()
    return found


def markdown_tokens(text: str) -> Iterator[tuple[str, str]]:
    """The type and the content of each piece, as a real parser reads it. `CODE` only guesses."""
    from markdown_it import MarkdownIt  # slow to load

    for block in MarkdownIt().parse(text):
        yield from ((token.type, token.content) for token in block.children or [block])


def _handle(name: str) -> str:
    return "@" + "".join(filter(str.isalnum, folded(name)))
