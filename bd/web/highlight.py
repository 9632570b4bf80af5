"""Code as HTML, a line at a time. Every character shows, and none is markup."""

from __future__ import annotations

import posixpath
import time
from functools import cache, lru_cache
from html import escape

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType

# Some lexers take quadratic time over a long line, and such a line is not for reading anyway.
_LONGEST_LINE = 1000
_CLASSES = {
    Comment: "remark",
    Keyword: "keyword",
    Operator.Word: "keyword",
    Name.Tag: "keyword",
    String: "string",
    Number: "number",
    Name.Builtin: "number",
    Name.Attribute: "name",
    Name.Class: "name",
    Name.Decorator: "name",
    Name.Function: "name",
}


def literal(text: str) -> Markup:
    """One line, with each control, reordering or invisible character spelled out and marked."""
    return Markup(_literal(text))


def lines(path: str, source: list[str], deadline: float) -> list[Markup]:
    """The lines in colour, or plain if their language is unknown or `deadline` has passed."""
    is_worth_it = time.monotonic() < deadline and max(map(len, source), default=0) <= _LONGEST_LINE
    lexer = _lexer(posixpath.basename(path)) if is_worth_it else None
    return (lexer and _coloured(lexer, source, deadline)) or list(map(literal, source))


def _coloured(lexer: Lexer, source: list[str], deadline: float) -> list[Markup] | None:
    text = "".join(f"{line}\n" for line in source)
    runs: list[tuple[str, list[str]]] = [("", [])]
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        if (name := _class_of(kind)) != runs[-1][0]:
            if time.monotonic() > deadline:
                return None
            runs.append((name, []))
        runs[-1][1].append(value)
    pieces = [(name, "".join(values)) for name, values in runs]
    if "".join(piece for _, piece in pieces) != text:  # some lexers drop or rewrite text
        return None
    html = "".join(
        "\n".join(
            f'<span class="{name}">{_literal(part)}</span>' if name and part else _literal(part)
            for part in piece.split("\n")
        )
        for name, piece in pieces
    )
    return list(map(Markup, html.split("\n")[:-1]))


def _literal(text: str) -> str:
    if text.replace("\t", " ").isprintable():
        return escape(text)
    return "".join(
        escape(it) if it.isprintable() or it == "\t" else f"<mark>{ascii(it)[1:-1]}</mark>"
        for it in text
    )


@lru_cache(maxsize=1024)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@cache
def _class_of(kind: _TokenType) -> str:
    return next((name for family, name in _CLASSES.items() if kind in family), "")
