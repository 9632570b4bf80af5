"""The files of a ledger (issues, memories, pools and config), between bytes and checked records."""

from __future__ import annotations

import re
from typing import cast

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding, layout, yaml_writer
from bd.model import values
from bd.model.config import normalize_config
from bd.model.fields import PROSE_FIELDS, normalize
from bd.model.memory import normalize_memory
from bd.model.pools import normalize_pool
from bd.model.text import quoted
from bd.model.values import Document, Record

_NORMALIZERS = {
    "issue": normalize,
    "memory": normalize_memory,
    "pool": normalize_pool,
    "config": normalize_config,
}
_PROSE = frozenset((*PROSE_FIELDS, "value"))


def check(path: str, raw: object) -> Record:
    """The stored form of the document at `path`. Raises InvalidDocument."""
    kind = layout.kind_of(path)
    if kind is None:
        raise InvalidDocument("no ledger file belongs at this path")
    document = cast(Record, _NORMALIZERS[kind](raw))
    if kind == "issue" and document["id"].lower() != layout.stem(path):
        raise InvalidDocument(
            f"id: {quoted(document['id'])} does not match the file's name",
            "An id cannot change; put the old one back.",
            field="id",
        )
    if kind == "memory" and layout.memory_path(document["key"]) != path:
        raise InvalidDocument("key: it does not match the file's name", field="key")
    if kind == "pool" and layout.pool_path(document["name"]) != path:
        raise InvalidDocument("name: it does not match the file's name", field="name")
    return document


def dump(document: Document) -> bytes:
    data = yaml_writer.dump(document, _PROSE).encode()
    check_size(len(data))
    return data


def load(path: str, data: bytes) -> Record:
    """Read a committed file. Raises InvalidDocument, with the line where that is known."""
    check_size(len(data))
    text = decoding.decode(data)
    try:
        return check(path, parse_committed(text))
    except InvalidDocument as error:
        raise with_line(error, text) from None


def parse_committed(text: str) -> Record:
    """The unchecked fields of a committed file."""
    from bd.formats import stored_form  # a write parses nothing

    if fields := stored_form.load(text):
        return fields
    from bd.formats import yaml_reader  # imports ruamel.yaml

    return _as_document(yaml_reader.load(text))


def parse_typed(text: str) -> Record:
    """The unchecked fields of a file that a person wrote."""
    from bd.formats import yaml_reader

    check_size(len(text))
    return _as_document(yaml_reader.load_typed_by_hand(decoding.unix_lines(text)))


def with_line(error: InvalidDocument, text: str) -> InvalidDocument:
    """Give a fault in a field the number of the line on which that field begins."""
    if error.line is None and error.field:
        match = re.search(rf"(?m)^{re.escape(error.field)} *:", text)
        error.line = text.count("\n", 0, match.start()) + 1 if match else None
    return error


def check_size(size: int) -> None:
    if size > values.MAX_FILE_BYTES:
        raise InvalidDocument(
            "the file would be larger than the limit of 8 MiB",
            "Carry on in a new issue, and keep long material in the repository.",
        )


def _as_document(parsed: object) -> Record:
    try:
        return values.as_mapping(parsed)
    except InvalidInput as error:
        raise InvalidDocument(error.message, "Write one `key: value` a line.", line=1) from None
