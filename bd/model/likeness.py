"""Which titles seem to name the same work."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from bd.model.text import folded

Terms = frozenset[str]

_LEAST = 0.6  # of all the terms of two titles, the share that both have
_MOST_COMPARED = 50  # titles for each term, so that a thousand alike do not make a million pairs
_FILLERS = frozenset(re.findall(r"\w+", "a an and are as at be by for in is it of on the to with"))
# Chinese and Japanese have no spaces, so each two characters are a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TERM = r"(?=([{0}]{{2}}))|(\d+(?:\.\d+)+|[^\s\x00-/:-@\[-`{{-\xbf\u2000-\u303f{0}]+)"


def terms_of(title: str) -> Terms:
    """Each is a part of the folded title, so the index can look for it."""
    text = folded(title)
    # Python takes milliseconds to compile so wide a range, which ASCII does not need.
    term = _TERM.format(_UNSPACED[0] if text.isascii() else _UNSPACED)
    words = (pair or word for pair, word in re.findall(term, text))
    return frozenset(re.sub(r"(?<=[a-z]{3})(ing|e[ds]|[es])$", "", it) for it in words) - _FILLERS


def least_shared(terms: Terms) -> int:
    """How many of its terms a title shares with any that is like it."""
    return math.ceil(round(_LEAST * len(terms), 6))


def likeness(one: Terms, other: Terms) -> float:
    """From 0.6 to 1, or else 0. Titles with different numbers are steps or versions."""
    share = len(one & other) / (len(one | other) or 1)
    if share < _LEAST or all(re.search(r"\d", "".join(it)) for it in (one - other, other - one)):
        return 0
    return round(share, 2)


def pairs(titles: Mapping[str, str]) -> Iterator[tuple[str, str, float]]:
    """(later name, earlier name, likeness). Two that are alike share one of their rarest terms."""
    terms = {name: terms_of(title) for name, title in titles.items()}
    uses = Counter(term for its in terms.values() for term in its)
    holders: dict[str, list[str]] = defaultdict(list)
    for name, its in terms.items():
        rarest = sorted(its, key=lambda it: (uses[it], it))[: len(its) - least_shared(its) + 1]
        for other in dict.fromkeys(n for term in rarest for n in holders[term][-_MOST_COMPARED:]):
            if share := likeness(its, terms[other]):
                yield name, other, share
        for term in rarest:
            holders[term].append(name)
