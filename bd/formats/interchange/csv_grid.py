"""Finding the table in a CSV file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bd.errors import InvalidDocument
from bd.formats.interchange.csv_columns import Meanings
from bd.model import values
from bd.model.text import quoted

NumberedCells = tuple[int, list[str]]

_SEPARATORS = (",", ";", "\t", "|")
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN_LINES = 50
_LONGEST_HEADER = 100_000


@dataclass
class Grid:
    headings: list[str]
    above: list[NumberedCells]
    rows: list[NumberedCells]


@dataclass
class _Candidate:
    """A line that may be the header, split at one of the separators."""

    line: int
    separator: str
    cells: list[str]
    known: int
    title_rank: int | None

    @property
    def has_title(self) -> bool:
        return self.title_rank is not None

    @property
    def likeness(self) -> tuple[int, bool, int]:
        # A lone "Task" or "To do" may be a value or a caption, so a plain "Title" outranks it.
        return self.known, self.has_title, -(self.title_rank or 0)


def parse(text: str, meanings: Meanings) -> Grid:
    """The header, and the rows that are not empty. Raises InvalidDocument."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        hint = "Save it as UTF-8 CSV, or name its encoding, as in --encoding utf-16-le."
        raise InvalidDocument("the text holds a zero byte", hint, line=line)
    csv.field_size_limit(max(csv.field_size_limit(), values.MAX_FILE_BYTES))
    separators: tuple[str, ...] = _SEPARATORS
    if declared := re.match(r'(?i)"?sep=([^\w"\r\n])"?[,;\t]*(?=[\r\n])', text):
        separators, text = (declared[1],), text[declared.end() :]
    separator, header_line = _find_header(text, separators, meanings)
    lines = list(_lines(text, separator))
    place = next((at for at, (line, _) in enumerate(lines) if line >= header_line), 0)
    headings = [heading.strip() for heading in lines[place][1]]
    return Grid(headings, lines[:place], lines[place + 1 :])


def _find_header(text: str, separators: tuple[str, ...], meanings: Meanings) -> tuple[str, int]:
    """The separator and line of the row that looks most like a header."""
    first_lines = itertools.islice(io.StringIO(text, newline=""), _HEADER_WITHIN_LINES)
    best: _Candidate | None = None
    for number, line in enumerate(first_lines, 1):
        if not line.strip():
            continue
        candidates = [_candidate(number, line, it, meanings) for it in separators]
        candidate = max(candidates, key=lambda each: (each.likeness, len(each.cells)))
        if best is None or candidate.likeness > best.likeness:
            best = candidate
        if best.has_title and best.known > 1:
            break
    if best:
        meanings.check_present(best.cells, best.line)
    if best is None or not best.has_title:
        found = quoted(", ".join(best.cells) if best else "")
        raise InvalidDocument(
            f"there is no title column in {found}",
            "Begin a CSV file with a header row. Name one column Title, or say which it is with "
            '--map "HEADING=title".',
            line=best.line if best else 1,
        )
    return (best.separator if len(best.cells) > 1 else _NO_SEPARATOR), best.line


def _candidate(number: int, line: str, separator: str, meanings: Meanings) -> _Candidate:
    reader = csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True)
    cells = next(reader, [])
    choices = meanings.choices(cells)
    ranks = [rank for rank, _, role in choices if role in ("title", "outline")]
    known = len({role for _, _, role in choices})
    return _Candidate(number, separator, cells, known, min(ranks, default=None))


def _lines(text: str, separator: str) -> Iterator[NumberedCells]:
    # Only strict reading notices a lost quote, but it also rejects spaces around a quoted cell.
    start = rf"((?<![^\r\n])|{re.escape(separator)})"
    text = re.sub(start + r' *("[^"]*(?:""[^"]*)*") *', r"\1\2", text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InvalidDocument("a cell is longer than 8 MiB", "Shorten it.", line=line) from None
        raise InvalidDocument(
            "a cell that begins with a quote does not end with one",
            'Put quotes around the whole cell, and double those inside it: "a ""b"" c".',
            line=line,
        ) from None
