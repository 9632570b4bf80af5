"""Issues from the rows of a CSV file, as people, spreadsheets and other trackers save it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding
from bd.formats.interchange import csv_dates, csv_export, csv_grid, json_rows, vocabulary
from bd.formats.interchange.batch import Collector, Progress, at_line
from bd.model import ids, values, written_dates
from bd.model.issue import BLOCKS, PARENT, STATUSES
from bd.model.readers import as_status
from bd.model.text import listed, quoted
from bd.model.values import Record

_DATES = ("due_at", "defer_until", "created_at", "updated_at", "started_at", "closed_at")
_EDGES = {"parent": PARENT, "blocked_by": BLOCKS}
_NEVER_PROSE = (*_DATES, *_EDGES, "priority", "estimated_minutes")
_PLACEHOLDERS = ("-", "–", "—", "n/a", "#n/a", "na", "none", "null", "nan", "tbd")
_YES, _NO = ("yes", "y", "true", "x", "1"), ("no", "n", "false", "0")
_NUMBER = re.compile(r"(?a)#?(\d{1,30})(\.0)?")
_ROWS_PER_REPORT = 500


def read(
    data: bytes, collector: Collector, date_order: str | None, progress: Progress | None
) -> None:
    guess = decoding.guess_encoding(data)
    text = decoding.decode(data, guess)
    if data and guess in decoding.CODE_PAGES:
        collector.note(1, f"read the file as {guess}; save it as UTF-8 if letters look wrong")
    text = text.rstrip("\x1a")
    if not text.strip():
        return
    grid = csv_grid.parse(text)
    for line, _ in grid.above:
        collector.tally(line, "skipped a row above the header")
    unknown = [
        quoted(heading)
        for heading, field in zip(grid.headings, grid.fields, strict=True)
        if heading and not field
    ]
    if unknown:
        collector.note(grid.header_line, f"these columns go to metadata: {listed(unknown)}")
    if grid.rows and _is_total(grid.rows[-1][1]):
        collector.note(grid.rows.pop()[0], "skipped the row of totals")
    reader = _RowReader(grid, collector, date_order)
    for done, (line, cells) in enumerate(grid.rows, 1):
        with at_line(line):
            if [cell.strip() for cell in cells] == grid.headings:
                collector.tally(line, "skipped a repeat of the header")
            else:
                collector.add_issue(line, reader.fields(line, cells))
        if progress and (done % _ROWS_PER_REPORT == 0 or done == len(grid.rows)):
            progress(done, len(grid.rows))


class _RowReader:
    """Turns cells into fields, with what only the whole file can tell."""

    def __init__(self, grid: csv_grid.Grid, collector: Collector, date_order: str | None) -> None:
        self._grid = grid
        self._collector = collector
        # The words in our own export are already ours, even a custom status such as "resolved".
        self._is_export = set(csv_export.COLUMNS) <= set(grid.headings)
        order = date_order or written_dates.settled_order(self._cells_of(*_DATES, "comments"))
        self._stamp = functools.cache(functools.partial(csv_dates.to_stamp, order=order))
        self._keys = self._keys_by_number()

    def fields(self, line: int, cells: list[str]) -> Record:
        headings = self._grid.headings
        if any(cell.strip() for cell in cells[len(headings) :]):
            raise InvalidInput(
                f"the row has {len(cells)} cells, and the header has {len(headings)}",
                "Put quotes around text that holds the separator.",
            )
        row: Record = {"labels": [], "dependencies": [], "comments": [], "metadata": {}}
        for place, (field, cell) in enumerate(zip(self._grid.fields, cells, strict=False)):
            text = cell and csv_export.unguarded(cell, self._is_export)
            if not text:
                continue
            if field in _NEVER_PROSE and text.lower() in _PLACEHOLDERS and not self._is_export:
                self._collector.tally(line, f"read {quoted(text)} as an empty {field}")
                continue
            try:
                if field is None:
                    _keep(row["metadata"], headings[place] or f"column {place + 1}", text)
                else:
                    self._store(line, row, field, text)
            except InvalidInput as error:
                message = f"{headings[place]}: {error.message}"
                raise InvalidDocument(message, error.hint, field=field) from None
        if "title" not in row:
            raise InvalidInput("the row has no title", "Fill it in, or remove the row.")
        is_done = row.pop("is_done", False)
        if "status" not in row and (is_done or "closed_at" in row):
            row["status"] = "closed"
        return row

    def _store(self, line: int, row: Record, field: str, text: str) -> None:
        if field == "labels":
            row["labels"] += _split(text)
        elif field in _EDGES:
            row["dependencies"] += [
                {"depends_on_id": self._target(name), "type": _EDGES[field]}
                for name in _split(text)
            ]
        elif field == "comments":
            row["comments"].append(self._comment(text))
        elif field == "metadata":
            is_json = text.startswith("{")
            row["metadata"] |= json_rows.parse(text) if is_json else {"metadata": text}
        elif field == "closed_at" and text.lower() in (*_YES, *_NO):
            # A column named Completed may hold ticks instead of dates.
            row["is_done"] = text.lower() in _YES
        else:
            row[field] = self._value(line, field, text)
            if field == "id" and row["id"] != text and not _NUMBER.fullmatch(text):
                row["metadata"]["original_id"] = text

    def _value(self, line: int, field: str, text: str) -> Any:
        if field in _DATES:
            return self._stamp(text)
        if field == "priority":
            return _priority(text)
        if field == "estimated_minutes":
            return _whole_number(text)
        if self._is_export:
            return text
        if field == "id":
            return self._id(text)
        if field == "issue_type":
            return vocabulary.issue_type(text) or "-".join(text.split())
        if field == "status":
            status = vocabulary.status(text) or as_status("_".join(text.split()))
            if status not in STATUSES:
                self._collector.tally(line, f"kept the unknown status {quoted(status)} (not ready)")
            return status
        return text

    def _id(self, text: str) -> str:
        # A bare number as an id would match every commit message that holds it.
        if number := _NUMBER.fullmatch(text):
            return f"{self._collector.prefix}-{number[1]}"
        return text if ids.is_file_name(text) else self._collector.derive_id(text.lower())

    def _target(self, name: str) -> str:
        if self._is_export or name.startswith("external:"):
            return name
        return self._id(self._keys.get(name.lower(), name))

    def _comment(self, text: str) -> Record:
        jira = re.fullmatch(r"(?s)(\d[^;\n]{5,30}\d:\d\d[^;\n]{0,9});([^;\n]*);(.*)", text)
        if jira:
            return {"created_at": self._stamp(jira[1]), "author": jira[2], "text": jira[3]}
        return {"text": text}

    def _cells_of(self, *fields: str) -> Iterator[str]:
        places = [place for place, field in enumerate(self._grid.fields) if field in fields]
        for _, cells in self._grid.rows:
            for place in places:
                # Of a comment, only the date that Jira puts in front says anything.
                cell = cells[place] if place < len(cells) else ""
                is_prose = self._grid.fields[place] == "comments" and cell.count(";") < 2
                yield "" if is_prose else cell.partition(";")[0]

    def _keys_by_number(self) -> dict[str, str]:
        """Jira names a parent by its `Issue id`, while issues go by their `Issue key`."""
        names = [vocabulary.squeezed(heading) for heading in self._grid.headings]
        if "issuekey" not in names or "issueid" not in names:
            return {}
        number, key = names.index("issueid"), names.index("issuekey")
        rows = (cells for _, cells in self._grid.rows if len(cells) > max(number, key))
        return {cells[number].strip().lower(): cells[key].strip() for cells in rows}


def _is_total(cells: list[str]) -> bool:
    label, *figures = (cell.strip() for cell in cells if cell.strip())
    is_sum = bool(figures) and not any(letter.isalpha() for letter in "".join(figures))
    return is_sum and vocabulary.squeezed(label) in ("total", "totals", "grandtotal", "sum")


def _keep(metadata: Record, heading: str, text: str) -> None:
    key = heading[: values.MAX_KEY_LENGTH]
    if key not in metadata:
        metadata[key] = text
    elif isinstance(metadata[key], list):
        metadata[key].append(text)
    else:
        metadata[key] = [metadata[key], text]


def _split(text: str) -> list[str]:
    if text.startswith('["'):
        return [values.as_text(name) for name in json_rows.parse(text)]
    return [name.strip() for name in re.split(r"[,;|\n]", text) if name.strip()]


def _priority(text: str) -> int:
    level = vocabulary.priority(text)
    if level is None:
        raise InvalidInput(
            f"{quoted(text)} is not a priority",
            "Use 0 (most urgent) to 4, P0 to P4, or critical, high, medium, low or lowest.",
        )
    return level


def _whole_number(text: str) -> int:
    """Minutes are whole, so a mark before three digits can only group thousands."""
    if re.fullmatch(r"(?a)\d(\.\d{1,15})?[Ee]\+?\d\d?", text):
        return values.as_count(round(float(text), 6))
    text = re.sub(r"[.,]00?$", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}([\s,.'’]\d{3})+", text):
        text = re.sub(r"\D", "", text)
    return values.as_count(text)
