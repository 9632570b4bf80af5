"""Which issue of the ledger a row of a tracker's export is, where its id does not settle that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from bd.formats import layout
from bd.formats.interchange.batch import PAST_TIMES, Batch, id_seed
from bd.formats.interchange.csv_links import ISSUE_ADDRESS, seed_of_address
from bd.model import addresses, ids, likeness, times
from bd.model.forge_links import is_same_issue
from bd.model.issue import Issue, as_issue, by_name, key_of, same_birth
from bd.model.values import Document
from bd.store.index.forge import linked
from bd.store.transaction import Transaction
from bd.tracker.transfer.bases import ImportBases

# The encodings in which a ledger may hold rows that were misread: imports once chose among them.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "mac-roman", "cp850"),
    *("cp866", "koi8-r", "cp874", "cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs"),
)


def with_earlier_ids(tx: Transaction, batch: Batch, bases: ImportBases) -> Batch:
    """The batch, with the ids that its rows already have in the ledger."""
    if batch.format != "csv":
        return batch
    earlier = (_read_otherwise(tx, batch) if bases.imports else {}) | _by_address(tx, batch)

    def new_key(key: str) -> str:
        return earlier.get(key, key).lower()

    return replace(
        batch,
        issues=[_renamed(issue, earlier) for issue in batch.issues],
        undated=set(map(new_key, batch.undated)),
        timed=set(map(new_key, batch.timed)),
        cells={new_key(key): cells for key, cells in batch.cells.items()},
    )


def namesakes(tx: Transaction, batch: Batch, bases: ImportBases) -> set[str]:
    """The keys of the rows that share nothing but their id with an issue of the ledger."""
    found, retitled, numbered = set(), set(), 0
    for row in batch.issues:
        stored = tx.view.find(row["id"])
        if not stored or ("idempotency_key" in row and same_birth(stored, row)):
            continue
        if key_of(row) not in batch.undated:
            found |= {key_of(row)} if _is_born_apart(stored, row, batch) else set()
        elif not batch.tool and ids.tail(row["id"]).isdecimal():
            numbered += 1
            if not _has_its_title(stored, row, batch):
                is_alike = _has_its_title(bases.last_imported(stored) or stored, row, batch)
                retitled |= set() if is_alike else {key_of(row)}
    # Two sheets may both number their rows from 1, and only the titles tell them apart.
    return found | retitled if 2 * len(retitled) > numbered else found


def linked_rows(tx: Transaction, batch: Batch) -> dict[str, str]:
    """The rows from GitHub that `bd forge sync` keeps current: each one's id here, by its key."""
    if batch.format != "github":
        return {}
    links = linked(tx.view)
    by_address = {addresses.numbered(it.link.url): it.key for it in links if it.link.url}
    by_number = {addresses.by_number(it.link.number): it.key for it in links}
    found = {}
    for row in batch.issues:
        reference = row.get("external_ref", "")
        key = by_address.get(addresses.numbered(reference)) or by_number.get(reference)
        stored = tx.view.find(key) if key else None
        created = times.to_instant(row["created_at"])
        if stored and (reference not in by_number or is_same_issue(stored, created, row["title"])):
            found[key_of(row)] = stored["id"]
    return found


def _is_born_apart(stored: Issue, row: Issue, batch: Batch) -> bool:
    births = [column["heading"] for column in batch.columns if column["field"] == "created_at"]
    if any(heading in stored.get("metadata", ()) for heading in births):
        return False  # the stored time was a guess, as that column was not understood then
    ours, theirs = (times.to_instant(issue["created_at"]) for issue in (stored, row))
    # Later versions of beads round times to seconds, and a spreadsheet may keep only the day.
    leeway = times.DAY if batch.format == "csv" else times.SECOND
    return ours != times.to_instant(times.UNKNOWN_STAMP) and abs(ours - theirs) > leeway


def _has_its_title(version: Document, row: Issue, batch: Batch) -> bool:
    if version["title"] in (row["title"], *misreadings(row["title"], batch.code_page)):
        return True
    return bool(likeness.likeness(*(likeness.terms_of(it["title"]) for it in (version, row))))


def _by_address(tx: Transaction, batch: Batch) -> dict[str, str]:
    """Each GitLab project numbers from 1. The first to bring a number has it as its id."""
    chosen, prefix = {}, tx.view.config["prefix"]
    for row in batch.issues:
        address = ISSUE_ADDRESS.fullmatch(row.get("external_ref", ""))
        derived = ids.derived_id(prefix, seed_of_address(address)) if address else ""
        numbered = f"{prefix}-{address['number']}" if address else ""
        if not address or row["id"] not in (derived, numbered):
            continue
        holder = tx.view.find(numbered)
        held = ISSUE_ADDRESS.fullmatch(holder.get("external_ref", "")) if holder else None
        if holder and held and not tx.view.exists(derived.lower()):
            is_moved = key_of(row) not in batch.undated and same_birth(holder, row)
            is_same = held["project"] == address["project"] or (is_moved and row["id"] == numbered)
            chosen[key_of(row)] = numbered if is_same else derived
        elif tx.view.exists(derived.lower()):
            chosen[key_of(row)] = derived
    return chosen


def _read_otherwise(tx: Transaction, batch: Batch) -> dict[str, str]:
    """The ids that rows got from an import that read them otherwise.

    A row without a known id column gets an id from its title and creation time. So a column or an
    encoding that is understood only now would give it a second id.
    """
    earlier: dict[str, str] = {}
    seen: Counter[tuple[str, str]] = Counter()
    taken = set(map(key_of, batch.issues))
    for issue in batch.issues:
        is_new = not tx.view.exists(key_of(issue))
        for title, created_at in _readings(issue, batch):
            seen[title, created_at] += 1
            if not is_new or key_of(issue) in earlier:
                continue
            seed = id_seed(title, created_at, seen[title, created_at])
            issue_id = ids.derived_id(tx.view.config["prefix"], seed)
            stored = issue_id.lower() not in taken and tx.document(layout.issue_path(issue_id))
            if stored and (title != issue["title"] or _has_unread_cells(stored, issue, batch)):
                earlier[key_of(issue)] = issue_id
    return earlier


def _has_unread_cells(stored: Document, row: Issue, batch: Batch) -> bool:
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
