"""Markdown to HTML in which an issue's text can be neither markup, script nor a request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

from bd.model.text import printable

# Longer text is a pasted log, and parsing it would hold up the page.
_MOST_PARSED = 100_000
# Punctuation at the end belongs to the sentence, and so does a bracket that was not opened.
_BRACKETED = r"\([^\s<>()]*\)"
_BARE_ADDRESS = re.compile(
    rf"(https?://(?:{_BRACKETED}|[^\s<>()])*(?:{_BRACKETED}|[^\s<>().,;:!?'\"\]]))"
)
_CHECKBOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.strip().lower().startswith(("http://", "https://", "mailto:"))


def render(text: object) -> Markup:
    shown = printable(str(text))
    if len(shown) > _MOST_PARSED:
        return Markup("<pre>{}</pre>").format(shown)
    return Markup(_parser.render(shown))


def _tame(state: StateCore) -> None:
    for place, token in enumerate(state.tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own headings
        elif style := token.attrs.pop("style", None):  # the security policy forbids these
            token.attrs["class"] = str(style).replace("text-align:", "align-")
        elif token.children:
            first = token.children[0]
            if first.type == "text" and state.tokens[place - 2].type == "list_item_open":
                mark = first.content[:4]
                first.content = _CHECKBOXES.get(mark, mark) + first.content[4:]
            token.children = list(_with_links(token.children))


def _with_links(tokens: list[Token]) -> Iterator[Token]:
    """Bare addresses become links, and so do images, which would tell their host who is reading."""
    in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        if token.type == "image":
            text = token.content or "image"
            yield from [_text(text)] if in_link else _link(str(token.attrs["src"]), text)
        elif token.type == "text" and not in_link:
            for place, part in enumerate(_BARE_ADDRESS.split(token.content)):
                yield from _link(part, part) if place % 2 else [_text(part)]
        else:
            yield token


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _link(address: str, text: str) -> list[Token]:
    opening = Token("link_open", "a", 1, attrs={"href": address})
    return [opening, _text(text), Token("link_close", "a", -1)]


_parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_parser.core.ruler.push("tame", _tame)
