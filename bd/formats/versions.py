"""Reading many versions of one file. A comment or event that they share is parsed once."""

from __future__ import annotations

import re
from contextlib import suppress

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding, documents, layout
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS
from bd.model.values import Record

# In the stored form: a list at the margin, and the start of each of its items.
_LIST = re.compile(
    rb"(?m)^(%s):\n((?:  - .*\n)(?:(?: .*)?\n)*)" % "|".join(APPEND_ONLY_FIELDS).encode()
)
_ITEM = b"\n  - "


class Versions:
    def __init__(self, path: str) -> None:
        self._path = path
        self._entries: dict[tuple[str, bytes], list[Record]] = {}

    def load(self, data: bytes) -> Record:
        """What `documents.load` gives."""
        if layout.kind_of(self._path) == "issue":
            with suppress(InvalidInput):  # a file in another style is read whole
                return self._load_in_parts(data)
        return documents.load(self._path, data)

    def _load_in_parts(self, data: bytes) -> Record:
        documents.check_size(len(data))
        document = documents.load(self._path, _LIST.sub(b"", data))
        for name, block in _LIST.findall(data):
            field, items = name.decode(), (b"\n" + block[:-1]).split(_ITEM)[1:]
            if field in document:
                raise InvalidDocument(f"{field} is repeated")
            document[field] = [entry for item in items for entry in self._read(field, item)]
        return document

    def _read(self, field: str, item: bytes) -> list[Record]:
        from bd.formats import yaml_reader  # imports ruamel.yaml

        if (field, item) not in self._entries:
            parsed = yaml_reader.load(decoding.decode(b"  - " + item + b"\n"))
            self._entries[field, item] = FIELDS[field].read(parsed)
        return self._entries[field, item]
