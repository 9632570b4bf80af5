"""Where an issue holds the words of a search. A `term` is a word or phrase, already folded."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from bd.model.fields import searched_texts
from bd.model.issue import Issue
from bd.model.text import folded, one_line

Span = tuple[int, int]

_CONTEXT = 30  # characters on each side of a term
_MOST_PASSAGES = 3


def best_excerpt(issue: Issue, terms: Sequence[str]) -> tuple[str, str] | None:
    """The field with most of the terms that the id and title lack, and its words around them."""
    evident = folded(f"{issue['id']}\n{issue['title']}")
    missing = [term for term in terms if term not in evident]

    def held(text: str) -> list[str]:
        return list(filter(folded(text).__contains__, missing))

    field, text = max(searched_texts(issue), key=lambda it: len(held(it[1])))
    found = [next(spans(text, term)) for term in held(text)[:_MOST_PASSAGES]]
    if not found:
        return None
    passages = joined([_with_context(text, *span) for span in found])
    excerpt = " … ".join(text[start:end] for start, end in passages)
    before, after = text[: passages[0][0]].strip(), text[passages[-1][1] :].strip()
    return field, f"{'…' if before else ''}{one_line(excerpt)}{'…' if after else ''}"


def spans(text: str, term: str) -> Iterator[Span]:
    """Where the text has the term, in order."""

    def folded_length(end: int) -> int:  # folding can change a length: ß becomes ss
        return end if text.isascii() else len(folded(text[:end]))

    plain, ends = folded(text), range(len(text) + 1)
    at = plain.find(term)
    while at >= 0:
        start = bisect_right(ends, at, key=folded_length) - 1
        length = folded_length(bisect_left(ends, at + len(term), key=folded_length))
        # A combining mark adds no length, and belongs to the letter before it.
        yield start, bisect_right(ends, length, key=folded_length) - 1
        at = plain.find(term, at + len(term))


def joined(found: Sequence[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    whole: list[Span] = []
    for start, end in sorted(found):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(whole[-1][1], end)
        else:
            whole.append((start, end))
    return whole


def _with_context(text: str, start: int, end: int) -> Span:
    """It ends between words, in a script that has spaces."""
    first, last = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(text))
    if first:
        first = next((at for at in range(first, start + 1) if text[at - 1].isspace()), first)
    if last < len(text):
        last = next((at for at in range(last, end - 1, -1) if text[at].isspace()), last)
    return first, last
