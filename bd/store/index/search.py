"""Text search: any part of any word, in any script, letter case and Unicode form.

The trigram index is built by the first search that needs it, so writes and a first read never pay
for it. Texts newer than it are scanned, and every candidate is checked against the text itself.
"""

from __future__ import annotations

import sqlite3

from bd.errors import InvalidInput
from bd.model.text import search_terms
from bd.store.index.database import Index
from bd.store.local.session import Observer

_MOST_SCANNED = 500
_BATCH = 2000
_MOST_TERMS = 50
_MOST_GRAMS = 12
_THROUGH = "searchable_through"


def terms_of(query: str) -> list[str]:
    """An issue must hold all of them."""
    terms = search_terms(query)
    if not 0 < len(terms) <= _MOST_TERMS:
        raise InvalidInput(f"A search needs 1 to {_MOST_TERMS} words", "Try `bd search login`.")
    return terms


def condition(index: Index, query: str) -> tuple[str, list[object]]:
    """SQL that holds for the `key` of each matching issue, and its parameters."""
    sql, parameters = _matching(index, query)
    return f"key IN ({sql})", parameters


def condition_by_row(query: str) -> tuple[str, list[object]]:
    """The same, read from each issue's text in turn. It finds the first of many matches sooner."""
    terms = terms_of(query)
    own = f"SELECT 1 FROM texts WHERE texts.key = issues.key AND {_holds_all(terms)}"
    return f"EXISTS ({own})", [*terms]


def some_matches(index: Index, query: str, most: int) -> list[str]:
    sql, parameters = _matching(index, query)
    return index.column(f"{sql} LIMIT ?", [*parameters, most])


def _matching(index: Index, query: str) -> tuple[str, list[object]]:
    terms = terms_of(query)
    holds_all, through = _holds_all(terms), index.meta(_THROUGH)
    grams = list(dict.fromkeys(term[at : at + 3] for term in terms for at in range(len(term) - 2)))
    if not (through and grams):
        return f"SELECT key FROM texts WHERE {holds_all}", [*terms]
    spread = grams[:: len(grams) // _MOST_GRAMS + 1]
    match = " ".join('"{}"'.format(gram.replace('"', '""')) for gram in spread)
    sql = f"""SELECT key FROM grams CROSS JOIN texts ON number = grams.rowid
        WHERE grams MATCH ? AND {holds_all}
        UNION ALL SELECT key FROM texts WHERE number > ? AND {holds_all}"""
    return sql, [match, *terms, through, *terms]


def _holds_all(terms: list[str]) -> str:
    return " AND ".join(["instr(texts.body, ?)"] * len(terms))


def is_behind(index: Index) -> bool:
    newest: int = index.value("SELECT max(number) FROM texts") or 0
    return newest - (index.meta(_THROUGH) or 0) > _MOST_SCANNED and not index.meta("no_trigrams")


def catch_up(index: Index, observer: Observer) -> None:
    with index.transaction(write=True):
        try:
            index.run(
                "CREATE VIRTUAL TABLE IF NOT EXISTS grams USING fts5(body, content='',"
                " tokenize='trigram case_sensitive 1', detail=none, columnsize=0)"
            )
        except sqlite3.OperationalError as error:
            if "no such" not in str(error):
                raise
            index.set_meta("no_trigrams", 1)  # this SQLite lacks them, so every search scans
            return
        first, last = index.meta(_THROUGH) or 0, index.value("SELECT max(number) FROM texts")
        for start in range(first, last, _BATCH):
            observer.progress("Indexing text", start - first, last - first)
            index.run(
                "INSERT INTO grams (rowid, body)"
                " SELECT number, body FROM texts WHERE number > ? AND number <= ?",
                (start, start + _BATCH),
            )
        observer.progress("Indexing text", last - first, last - first)
        index.set_meta(_THROUGH, last)
