"""Issues from the rows of a CSV file, as people, spreadsheets and other trackers save it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping

from bd.errors import InvalidDocument, InvalidInput
from bd.formats.decoding import unwrapped
from bd.formats.interchange import (
    csv_cells,
    csv_columns,
    csv_dates,
    csv_export,
    csv_grid,
    csv_links,
    json_rows,
    vocabulary,
)
from bd.formats.interchange.batch import Collector, MappedColumn, OnProgress, at_line
from bd.formats.interchange.csv_words import Words
from bd.model import values, written_dates
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import BLOCKS, PARENT
from bd.model.text import quoted
from bd.model.values import Record

_DATES = ("due_at", "defer_until", "created_at", "updated_at", "started_at", "closed_at")
_NEVER_PROSE = (*_DATES, *csv_links.ROLES, *csv_cells.ESTIMATES, "priority", "archived")
# No field holds all that these cells say, so they go to metadata as well.
_ALSO_METADATA = ("status_category", "archived", "number", "epic", "blocks", "relations")
# What each role says all about: a field, or a kind of edge.
_WHOLE = {
    **{name: name for name in (*PROSE_FIELDS, "assignee", "owner", "labels", "due_at")},
    "assignees": "assignee",
    "defer_until": "defer_until",
    "blocked_by": BLOCKS,
    **dict.fromkeys(("parent", "epic", "outline"), PARENT),
}
_PLACEHOLDERS = ("-", "–", "—", "n/a", "#n/a", "na", "none", "null", "nan", "tbd")
_COLOUR = re.compile(r"\s+\((green|yellow|orange|red|purple|blue|sky|lime|pink|black)(_\w+)?\)$")
_RULE = re.compile(r"\s*(:?--+:?\s*)?")  # under the header of a table in Markdown
_ROWS_PER_REPORT = 500


def read(
    text: str,
    collector: Collector,
    date_order: str | None,
    mapping: Mapping[str, str],
    progress: OnProgress | None,
) -> None:
    meanings = csv_columns.Meanings(mapping)
    text = unwrapped(text)
    if not text.strip():
        return
    grid = csv_grid.parse(text, meanings)
    for line, _ in grid.above:
        collector.tally(line, "skipped a row above the header")
    if grid.rows and _is_total(grid.rows[-1][1]):
        collector.note(grid.rows.pop()[0], "skipped the row of totals")
    reader = _RowReader(grid, meanings, collector, date_order)
    rows = []
    for done, (line, cells) in enumerate(grid.rows, 1):
        with at_line(line):
            if [cell.strip() for cell in cells] == grid.headings:
                collector.tally(line, "skipped a repeat of the header")
            elif all(_RULE.fullmatch(cell) for cell in cells):
                collector.tally(line, "skipped a row of dashes")
            else:
                rows.append(reader.row(line, cells))
        if progress and (done % _ROWS_PER_REPORT == 0 or done == len(grid.rows)):
            progress(done, len(grid.rows))
    csv_links.tell_projects_apart(rows, collector)
    csv_links.link(rows, collector, is_export=reader.is_export)
    for row in rows:
        with at_line(row.line):
            collector.add_issue(row.line, row.fields)


class _RowReader:
    """Turns cells into fields, using what the whole file shows: its tool and its date order."""

    def __init__(
        self,
        grid: csv_grid.Grid,
        meanings: csv_columns.Meanings,
        collector: Collector,
        date_order: str | None,
    ) -> None:
        self._grid = grid
        self._collector = collector
        self._roles = meanings.roles(grid.headings)
        self._names = [name or f"column {place}" for place, name in enumerate(grid.headings, 1)]
        self._tool = csv_columns.tool_of(grid.headings)
        self._words = Words(self._tool, meanings, collector)
        # The words in our own export are already ours, even a custom status such as "resolved".
        self.is_export = set(csv_export.COLUMNS) <= set(grid.headings)
        order = date_order or written_dates.settled_order(self._dates())
        self._stamp = functools.cache(functools.partial(csv_dates.to_stamp, order=order))
        collector.batch.tool = self._tool.name
        collector.batch.whole = {_WHOLE[role] for role in self._roles if role in _WHOLE}
        collector.batch.columns = [
            MappedColumn(heading=heading, field=role or "metadata")
            for heading, role in dict.fromkeys(zip(grid.headings, self._roles, strict=True))
            if heading
        ]

    def row(self, line: int, cells: list[str]) -> csv_links.LinkedRow:
        if any(cell.strip() for cell in cells[len(self._names) :]):
            raise InvalidInput(
                f"the row has {len(cells)} cells, and the header has {len(self._names)}",
                "Put quotes around text that holds the separator.",
            )
        fields: Record = {"labels": [], "dependencies": [], "comments": [], "metadata": {}}
        row, understood = csv_links.LinkedRow(line, fields), {}
        for place, (role, cell) in enumerate(zip(self._roles, cells, strict=False)):
            name, text = self._names[place], cell and csv_export.unguarded(cell, self.is_export)
            if not text:
                continue
            if role in _NEVER_PROSE and text.lower() in _PLACEHOLDERS and not self.is_export:
                self._collector.tally(line, f"read {quoted(text)} as an empty {role}")
                continue
            if role is None and self._is_unread_relation(name):
                self._collector.tally(line, vocabulary.unread_relation(name))
            if role is None or role in _ALSO_METADATA:
                _keep(fields["metadata"], name, text)
            elif not self.is_export:
                understood[name] = text
            try:
                if role:
                    self._store(row, place, role, text)
            except InvalidInput as error:
                hint = f"{error.hint} Or set the column aside: --map {quoted(f'{name}=metadata')}."
                raise InvalidDocument(f"{name}: {error.message}", hint, field=role) from None
        if "title" not in fields:
            raise InvalidInput("the row has no title", "Fill it in, or remove the row.")
        self._words.translate(line, fields, are_ours=self.is_export)
        self._collector.give_id(fields)
        self._collector.batch.cells[fields["id"].lower()] = understood
        return row

    def _is_unread_relation(self, heading: str) -> bool:
        """Jira names a parent in several columns, of which one is enough."""
        is_spare = "parent" in self._roles and "parent" in heading.lower()
        return vocabulary.is_relation(heading) and not is_spare

    def _store(self, row: csv_links.LinkedRow, place: int, role: str, text: str) -> None:
        fields = row.fields
        if role in csv_links.ROLES:
            row.links.append((role, text))
        elif role == "number":
            row.number = text.removesuffix(".0")
        elif role == "outline":
            fields["title"], row.level = text, csv_columns.key_of(self._names[place])
        elif role == "id" and not self.is_export:
            fields["id"] = csv_links.as_id(text, self._collector)
            if fields["id"] != text and not csv_links.is_number(text):
                fields["metadata"]["original_id"] = text
        else:
            self._store_field(fields, self._names[place], role, text)

    def _store_field(self, fields: Record, heading: str, role: str, text: str) -> None:
        if role == "labels":
            labels = csv_cells.split(text)
            is_coloured = self._tool.colours_labels
            fields["labels"] += [_COLOUR.sub("", it) for it in labels] if is_coloured else labels
        elif role == "assignees":
            people = csv_cells.split(text)
            fields["assignee"] = people[0] if people else None
            fields["metadata"] |= {"assignees": people} if len(people) > 1 else {}
        elif role == "comments":
            fields["comments"].append(self._comment(text))
        elif role == "metadata":
            is_json = text.startswith("{")
            fields["metadata"] |= json_rows.parse(text) if is_json else {"metadata": text}
        elif role in csv_cells.ESTIMATES:
            minutes = csv_cells.minutes(text, csv_cells.ESTIMATES[role])
            # Tools that count in seconds or hours write 0 where there is no estimate.
            if minutes or role == "estimated_minutes":
                fields["estimated_minutes"] = minutes
        elif role == "archived":
            self._archive(fields, heading, text)
        elif role == "closed_at" and csv_cells.tick(text) is not None:
            fields["is_done"] = csv_cells.tick(text)  # "Completed" may hold ticks, not dates
        else:
            fields[role] = self._stamp(text) if role in _DATES else text

    def _archive(self, fields: Record, heading: str, text: str) -> None:
        is_ticked = csv_cells.tick(text)
        if is_ticked is None:
            fields.setdefault("closed_at", self._stamp(text))
        if is_ticked is not False:
            fields.setdefault("archived", heading.capitalize())

    def _comment(self, text: str) -> Record:
        jira = re.fullmatch(r"(?s)(\d[^;\n]{5,30}\d:\d\d[^;\n]{0,9});([^;\n]*);(.*)", text)
        if jira:
            return {"created_at": self._stamp(jira[1]), "author": jira[2], "text": jira[3]}
        return {"text": text}

    def _dates(self) -> Iterator[str]:
        for _, cells in self._grid.rows:
            for role, cell in zip(self._roles, cells, strict=False):
                # Jira begins a comment with its date and author: "date;author;text".
                if role in (*_DATES, "archived") or (role == "comments" and cell.count(";") > 1):
                    yield cell.partition(";")[0]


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
