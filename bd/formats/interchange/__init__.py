"""Other tools' files, in and out. Reading is pure: the same bytes give the same issues anywhere."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from bd.errors import InvalidDocument, UsageError
from bd.formats import decoding
from bd.formats.interchange import beads, github, json_rows, markdown
from bd.formats.interchange.batch import Batch, Collector, OnProgress
from bd.model.issue import Issue
from bd.model.text import quoted
from bd.model.values import Record

IMPORT_FORMATS = ("beads", "jsonl", "github", "csv")
EXPORT_FORMATS = ("jsonl", "beads", "csv", "markdown")
DATE_ORDERS = ("dmy", "mdy")
MAX_IMPORT_BYTES = 256 << 20
SPLIT_THE_FILE = "Split it, and import the parts one after another."

_EXTENSIONS = {".csv": "csv", ".md": "markdown", ".markdown": "markdown"}
_SIGNATURES = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): ("a workbook or an archive", "Save the sheet as CSV."),
    (b"\x1f\x8b",): ("compressed", "Unpack it first."),
    (b"SQLite format 3",): ("a database", "Export it as JSONL with the tool that wrote it."),
}


def read(
    data: bytes,
    *,
    prefix: str,
    format: str | None = None,
    date_order: str | None = None,
    code_page: str | None = None,
    mapping: Mapping[str, str] | None = None,
    progress: OnProgress | None = None,
) -> Batch:
    """The issues and memories in a file. Raises InvalidDocument, with the line.

    `data` comes from `as_utf8`, and `code_page` is the encoding that was named there.
    """
    _check_choice(format, IMPORT_FORMATS, "an import format")
    _check_choice(date_order, DATE_ORDERS, "a date order")
    format = "beads" if format == "jsonl" else format
    # Any JSON is `beads`, until its first row shows that it is GitHub's.
    collector = Collector(format or ("beads" if is_json(data) else "csv"), prefix)
    collector.batch.code_page = code_page
    try:
        if collector.batch.format == "csv":
            from bd.formats.interchange import csv_import

            csv_import.read(_text(data, "utf-8"), collector, date_order, mapping or {}, progress)
        elif mapping:
            raise UsageError("--map is for CSV, and this file is JSON", "Leave it out.")
        else:
            _read_json(data, collector, format, progress)
    except InvalidDocument as error:
        error.message = _encodable(error.message)
        raise
    batch = collector.finish()
    batch.repairs = [_encodable(repair) for repair in batch.repairs]
    return batch


def write(issues: Iterable[Issue], memories: Iterable[Record], format: str) -> Iterator[str]:
    """The file in pieces, to be saved as UTF-8 with line ends untouched. CSV holds no memories."""
    _check_choice(format, EXPORT_FORMATS, "an export format")
    if format == "csv":
        from bd.formats.interchange import csv_export

        return csv_export.write(issues)
    if format == "markdown":
        return markdown.write(issues, memories)
    return beads.write(issues, memories)


def format_for(file_name: str) -> str:
    """The export format that a file's extension suggests."""
    return _EXTENSIONS.get(PurePath(file_name).suffix.lower(), "jsonl")


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """A file to import, whose size and kind are checked, in UTF-8."""
    if len(data) > MAX_IMPORT_BYTES:
        raise decoding.too_large(MAX_IMPORT_BYTES, SPLIT_THE_FILE)
    for signatures, (kind, hint) in _SIGNATURES.items():
        if data.startswith(signatures):
            raise InvalidDocument(f"the file is {kind}, not text", hint, line=1)
    if encoding or not decoding.is_utf8(data):
        # An encoding such as UTF-7 can spell half a character, which is refused later.
        return _text(data, encoding).encode("utf-8", "surrogatepass")
    return data


def is_json(data: bytes) -> bool:
    start = data[:4096].decode("utf-8-sig", "ignore").strip()
    # The second line counts too, so that JSON with a damaged first line is not taken for CSV.
    return bool(re.match(r'$|\{|\[\s*([\[\]{]|$)|<{7}|.*\n[\s\[]*\{\s*"\w+"\s*:', start))


def _text(data: bytes, encoding: str | None) -> str:
    return decoding.decode(data, encoding, hint=decoding.NAME_THE_ENCODING)


def _read_json(
    data: bytes, collector: Collector, format: str | None, progress: OnProgress | None
) -> None:
    rows = json_rows.rows(data, collector.note, progress)
    first = list(itertools.islice(rows, 1))
    if format is None and first and github.recognizes(first[0][1]):
        collector.batch.format = "github"
    rows = itertools.chain(first, rows)
    if collector.batch.format == "github":
        github.read(rows, collector)
    else:
        beads.read(rows, collector, is_declared=format is not None)


def _check_choice(given: str | None, choices: tuple[str, ...], what: str) -> None:
    if given is not None and given not in choices:
        raise UsageError(f"{quoted(given)} is not {what}", f"Use one of: {', '.join(choices)}.")


def _encodable(message: str) -> str:
    """Messages quote the file, and JSON can spell lone surrogates, which cannot be printed."""
    return message.encode("utf-8", "backslashreplace").decode()
