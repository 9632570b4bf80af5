"""Finding the table in a CSV file: its separator, its header and what each column means."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bd.errors import InvalidDocument
from bd.formats.interchange.vocabulary import squeezed
from bd.model import values
from bd.model.text import quoted

Line = tuple[int, list[str]]

# Headings without case, spaces or signs. Where a file has several of a field's, the first counts.
_HEADINGS = {
    "id": "issuekey key id issueid cardid taskid ticketid ticket number no",
    "title": "title summary cardname taskname issuetitle name subject task issue todo item",
    "description": "description carddescription body details desc content",
    "status": "status state listname list stage column",
    "priority": "priority prio pri urgency",
    "issue_type": "issuetype type kind workitemtype worktype tracker",
    "assignee": "assignee assignedto assigned assignees members responsible",
    "owner": "owner",
    "labels": "labels label tags tag",
    "parent": "parentkey parent parentissue parentid epiclink",
    "blocked_by": "blockedby dependson dependencies waitsfor inwardissuelinkblocks",
    "design": "design",
    "acceptance_criteria": "acceptancecriteria acceptance",
    "notes": "notes note",
    "comments": "comments comment",
    "estimated_minutes": "estimatedminutes estimateminutes",
    "due_at": "dueat duedate due dueon deadline",
    "defer_until": "deferuntil deferreduntil",
    "external_ref": "externalref url cardurl link",
    "created_at": "createdat created createddate createdon datecreated creationdate opened",
    "created_by": "createdby reporter creator author",
    "updated_at": "updatedat updated updateddate updatedon lastupdated modified lastmodified "
    "lastactivitydate changeddate",
    "started_at": "startedat started",
    "closed_at": "closedat closeddate closedon completedat completeddate resolved closed completed",
    "close_reason": "closereason resolution",
    "metadata": "metadata",
}
_MEANINGS = {
    heading: (field, rank)
    for field, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split())
}
# Jira repeats a column for each value.
_REPEATABLE = ("labels", "blocked_by", "comments")
_SEPARATORS = (",", ";", "\t", "|")
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN_LINES = 50
_LONGEST_HEADER = 100_000


@dataclass
class Grid:
    header_line: int
    headings: list[str]
    # For each column the field that it holds, or None.
    fields: list[str | None]
    above: list[Line]
    rows: list[Line]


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


def parse(text: str) -> Grid:
    """The header, and the rows that are not empty. Raises InvalidDocument."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidDocument("the text holds a zero byte", "Save it as UTF-8 CSV.", line=line)
    csv.field_size_limit(max(csv.field_size_limit(), values.MAX_FILE_BYTES))
    separators: tuple[str, ...] = _SEPARATORS
    if declared := re.match(r'(?i)"?sep=([^\w"\r\n])"?[,;\t]*(?=[\r\n])', text):
        separators, text = (declared[1],), text[declared.end() :]
    separator, header_line = _find_header(text, separators)
    lines = list(_lines(text, separator))
    place = next((at for at, (line, _) in enumerate(lines) if line >= header_line), 0)
    headings = [heading.strip() for heading in lines[place][1]]
    return Grid(header_line, headings, _fields(headings), lines[:place], lines[place + 1 :])


def _find_header(text: str, separators: tuple[str, ...]) -> tuple[str, int]:
    """The separator and line of the row that looks most like a header."""
    first_lines = itertools.islice(io.StringIO(text, newline=""), _HEADER_WITHIN_LINES)
    best: _Candidate | None = None
    for number, line in enumerate(first_lines, 1):
        if not line.strip():
            continue
        candidates = [_candidate(number, line, separator) for separator in separators]
        candidate = max(candidates, key=lambda each: (each.likeness, len(each.cells)))
        if best is None or candidate.likeness > best.likeness:
            best = candidate
        if best.has_title and best.known > 1:
            break
    if best is None or not best.has_title:
        found = quoted(", ".join(best.cells) if best else "")
        raise InvalidDocument(
            f"there is no title column in {found}",
            "Begin a CSV file with a header row, and name one column Title (or Summary, or Name).",
            line=best.line if best else 1,
        )
    return (best.separator if len(best.cells) > 1 else _NO_SEPARATOR), best.line


def _candidate(number: int, line: str, separator: str) -> _Candidate:
    reader = csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True)
    cells = next(reader, [])
    meanings = [meaning for cell in cells if (meaning := _MEANINGS.get(squeezed(cell)))]
    ranks = [rank for field, rank in meanings if field == "title"]
    return _Candidate(number, separator, cells, len(dict(meanings)), min(ranks, default=None))


def _fields(headings: list[str]) -> list[str | None]:
    meanings = [_MEANINGS.get(squeezed(heading)) for heading in headings]
    fields: list[str | None] = [None] * len(headings)
    taken = set()
    ranked = sorted((meaning, at) for at, meaning in enumerate(meanings) if meaning)
    for (field, _), place in ranked:
        if field in _REPEATABLE or field not in taken:
            fields[place] = field
            taken.add(field)
    return fields


def _lines(text: str, separator: str) -> Iterator[Line]:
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
