"""Finding the issues that an earlier import made from the same CSV rows, but read otherwise.

A row without a known id column gets an id from its title and creation time. So a column or an
encoding that is understood only now would give it a second id.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from bd.formats import layout
from bd.formats.interchange.batch import PAST_TIMES, Batch, id_seed
from bd.model import ids, times
from bd.model.issue import Issue, as_issue, by_name, key_of
from bd.model.values import Document
from bd.store.transaction import Transaction

# The encodings in which a ledger may hold rows that were misread: imports once chose among them.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "mac-roman", "cp850"),
    *("cp866", "koi8-r", "cp874", "cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs"),
)


def with_earlier_ids(tx: Transaction, batch: Batch) -> Batch:
    """The batch, with the ids that its rows already have in the ledger."""
    earlier: dict[str, str] = {}
    namesakes: Counter[tuple[str, str]] = Counter()
    taken = set(map(key_of, batch.issues))
    for issue in batch.issues:
        is_new = not tx.view.exists(key_of(issue))
        for title, created_at in _readings(issue, batch):
            namesakes[title, created_at] += 1
            if not is_new or key_of(issue) in earlier:
                continue
            seed = id_seed(title, created_at, namesakes[title, created_at])
            issue_id = ids.derived_id(tx.view.config["prefix"], seed)
            stored = issue_id.lower() not in taken and tx.document(layout.issue_path(issue_id))
            if stored and (title != issue["title"] or has_unread_cells(stored, issue, batch)):
                earlier[key_of(issue)] = issue_id

    def new_key(key: str) -> str:
        return earlier.get(key, key).lower()

    return replace(
        batch,
        issues=[_renamed(issue, earlier) for issue in batch.issues],
        undated=set(map(new_key, batch.undated)),
        cells={new_key(key): cells for key, cells in batch.cells.items()},
    )


def has_unread_cells(stored: Document, row: Issue, batch: Batch) -> bool:
    """Whether an earlier import put a cell of this row in metadata, and it is now a field."""
    kept, still_kept = stored.get("metadata", {}), row.get("metadata", {})
    cells = batch.cells.get(key_of(row), {})
    return any(kept.get(name) == text and name not in still_kept for name, text in cells.items())


@lru_cache  # a heading is asked for in every row
def misreadings(text: str, encoding: str | None) -> frozenset[str]:
    """What `text`, from a file in `encoding`, became if that file was read in another."""
    if not encoding or text.isascii():
        return frozenset()
    data = text.encode(encoding, "replace")
    return frozenset(data.decode(page, "replace").strip() for page in _CODE_PAGES) - {text}


def _readings(issue: Issue, batch: Batch) -> Iterator[tuple[str, str]]:
    """Each title and creation time that the row could have been given."""
    titles = {issue["title"], *misreadings(issue["title"], batch.code_page)}
    stamps = {by_name(issue).get(name, times.UNKNOWN_STAMP) for name in PAST_TIMES}
    return ((title, stamp) for title in sorted(titles) for stamp in sorted(stamps))


def _renamed(issue: Issue, earlier: dict[str, str]) -> Issue:
    edges = [
        {**edge, "depends_on_id": earlier.get(edge["depends_on_id"].lower(), edge["depends_on_id"])}
        for edge in issue.get("dependencies", ())
    ]
    renamed = {**issue, "id": earlier.get(key_of(issue), issue["id"])}
    return as_issue(renamed | ({"dependencies": edges} if edges else {}))
