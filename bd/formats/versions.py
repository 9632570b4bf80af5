"""Reading and writing many versions of files. A comment or event that they share is done once."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeVar

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding, documents, layout, yaml_writer
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS
from bd.model.readers import read_fields
from bd.model.values import Record

T = TypeVar("T")
_MOST_ENTRIES_KEPT = 50_000
# In the stored form: a list at the margin, and the start of each of its items.
_LIST = re.compile(
    rb"(?m)^(%s):\n((?:  - .*\n)(?:(?: .*)?\n)*+)" % "|".join(APPEND_ONLY_FIELDS).encode()
)
_ITEM = b"\n  - "


class Versions:
    """The documents that it loads share their entries, so nobody may change one in place."""

    def __init__(self) -> None:
        cached = lru_cache(_MOST_ENTRIES_KEPT)
        self._readers = {it: cached(partial(_read_item, it)) for it in APPEND_ONLY_FIELDS}
        self._writers = {it: once_each(partial(_write_item, it)) for it in APPEND_ONLY_FIELDS}

    def load(self, path: str, data: bytes) -> Record:
        """What `documents.load` gives."""
        if layout.kind_of(path) == "issue":
            with suppress(InvalidInput):  # a file in another style is read whole
                return self._load_in_parts(path, data)
        return documents.load(path, data)

    def dump(self, path: str, document: Record) -> bytes:
        """What `documents.dump` gives for the checked document."""
        lists = lists_in(path, document)
        # One entry is enough to give each list its place among the fields.
        outline = documents.check(path, document | {name: it[:1] for name, it in lists.items()})
        data = b"".join(
            b"".join([f"{name}:\n".encode(), *map(self._writers[name], lists[name])])
            if name in lists
            else documents.dump({name: value})
            for name, value in outline.items()
        )
        documents.check_size(len(data))
        return data

    def _load_in_parts(self, path: str, data: bytes) -> Record:
        documents.check_size(len(data))
        parts = _LIST.split(data)
        document = documents.load(path, b"".join(parts[::3]))
        for name, block in zip(parts[1::3], parts[2::3], strict=True):
            field, items = name.decode(), (b"\n" + block[:-1]).split(_ITEM)[1:]
            if field in document:
                raise InvalidDocument(f"{field} is repeated")
            document[field] = list(map(self._readers[field], items))
        return document


def lists_in(path: str, document: Record) -> dict[str, list[Record]]:
    """An issue's comments and its events, if it has any."""
    names = APPEND_ONLY_FIELDS if layout.kind_of(path) == "issue" else ()
    return {name: document[name] for name in names if document.get(name)}


def once_each(work: Callable[[Record], T]) -> Callable[[Record], T]:
    """`work`, but it remembers its result for each entry that it has been given."""
    done: dict[int, tuple[Record, T]] = {}  # it holds the entry, so that no other gets its id

    def remembering(entry: Record) -> T:
        if (found := done.get(id(entry))) is None:
            if len(done) >= _MOST_ENTRIES_KEPT:
                done.clear()
            found = done[id(entry)] = entry, work(entry)
        return found[1]

    return remembering


def _read_item(field: str, item: bytes) -> Record:
    listed = documents.parse_committed(decoding.decode(b"%s:\n  - %s\n" % (field.encode(), item)))
    entries: list[Record] = FIELDS[field].read(listed.pop(field))
    if listed or len(entries) != 1:
        raise InvalidDocument("it is not in the stored form")
    return entries[0]


def _write_item(field: str, entry: Record) -> bytes:
    checked = read_fields({field: [entry]}, {field: FIELDS[field].read}, (), 1)
    return yaml_writer.dump(checked).partition("\n")[2].encode()
