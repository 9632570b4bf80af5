"""The results of a search, with the words that matched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bd.cli.render import lists
from bd.cli.render.style import fitted, paint, terminal_width
from bd.model.excerpts import joined, spans
from bd.model.text import search_terms

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow


def table(issues: Sequence[AnyRow], query: str) -> Iterator[str]:
    terms, width = search_terms(query), terminal_width()
    for issue, line in zip(issues, lists.table(issues), strict=True):
        yield line
        if match := issue.get("match"):
            head, excerpt = f"    {match['field']}: ", match["excerpt"]
            if width:
                excerpt = fitted(excerpt, width - len(head))
            yield paint(head, "dim") + _highlighted(excerpt, terms)


def _highlighted(text: str, terms: Sequence[str]) -> str:
    line, done = "", 0
    for start, end in joined([span for term in terms for span in spans(text, term)]):
        line += text[done:start] + paint(text[start:end], "bright_yellow")
        done = end
    return line + text[done:]
