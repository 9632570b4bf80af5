"""The edges between a CSV file's rows, which name each other by id, by number or by title."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from bd.errors import InvalidInput
from bd.formats.interchange import csv_cells, tools, vocabulary
from bd.formats.interchange.batch import Collector, at_line
from bd.model import ids
from bd.model.edges import EXTERNAL
from bd.model.issue import BLOCKS, PARENT
from bd.model.text import quoted
from bd.model.values import Record

ROLES = ("parent", "epic", "blocked_by", "blocks", "relations")
_NUMBER = re.compile(r"(?a)#?(\d{1,30})(\.0)?")
ISSUE_ADDRESS = re.compile(r"(?P<project>https?://.+?)(/-)?/(issues|work_items)/(?P<number>\d+)")


@dataclass
class LinkedRow:
    line: int
    fields: Record
    # The cells that name other rows, each with its role.
    links: list[tuple[str, str]] = field(default_factory=list)
    number: str | None = None
    level: str = ""  # in an outline: the heading of its title, such as "title2"
    project: str = ""
    shared_id: str = ""  # what rows of its own project call it, if that is not its id


def as_id(text: str, collector: Collector) -> str:
    # A bare number as an id would match every commit message that holds it.
    if number := _NUMBER.fullmatch(text):
        return f"{collector.prefix}-{number[1]}"
    if re.fullmatch(r"(?a)\d([.,]\d+)?[Ee]\+\d+", text):
        raise InvalidInput(
            f"{quoted(text)} is an id that a spreadsheet has rounded",
            "Import the file as it was exported, or format the column as text.",
        )
    return text if ids.is_file_name(text) else collector.derive_id(text.lower())


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def seed_of_address(address: re.Match[str]) -> str:
    """GitLab has several URLs for one issue, so only the project and the number count."""
    return f"{address['project'].lower()}#{address['number']}"


def tell_projects_apart(rows: list[LinkedRow], collector: Collector) -> None:
    """Where rows of several projects have one number, derive their ids from their addresses."""
    projects = defaultdict(set)
    addresses = [ISSUE_ADDRESS.fullmatch(row.fields.get("external_ref", "")) for row in rows]
    for row, address in zip(rows, addresses, strict=True):
        if address:
            row.project = address["project"]
            projects[row.fields["id"]].add(row.project)
    for row, address in zip(rows, addresses, strict=True):
        if address and len(projects[row.fields["id"]]) > 1:
            row.shared_id = row.fields["id"]
            row.fields["id"] = collector.derive_id(seed_of_address(address))


def link(rows: list[LinkedRow], collector: Collector, *, is_export: bool) -> None:
    """Give the rows, which all have ids, their `dependencies`."""
    names = _RowFinder(rows, collector, is_export)
    above: list[LinkedRow] = []
    for row in rows:
        with at_line(row.line):
            for role, cell in _spelled_out(row, collector):
                for target in names.resolve(cell, row):
                    if role != "blocks":
                        _add_edge(row, target, BLOCKS if role == "blocked_by" else PARENT)
                    elif waiter := names.by_id.get(target.lower()):
                        _add_edge(waiter, row.fields["id"], BLOCKS)
                    else:
                        collector.tally(row.line, "left out that a row blocks one not in the file")
        if row.level:
            above = [other for other in above if other.level < row.level]
            if above and not any(role == "parent" for role, _ in row.links):
                _add_edge(row, above[-1].fields["id"], PARENT)
            above.append(row)


def _add_edge(row: LinkedRow, target: str, kind: str) -> None:
    row.fields["dependencies"].append({"depends_on_id": target, "type": kind})


def _spelled_out(row: LinkedRow, collector: Collector) -> list[tuple[str, str]]:
    has_parent = any(role == "parent" for role, _ in row.links)
    plain = []
    for role, cell in row.links:
        if role == "relations":
            for words, number in re.findall(r"(?:^|,)([^#,]+)(#\d+)", cell):
                if meaning := tools.RELATIONS.get(vocabulary.squeezed(words)):
                    plain.append((meaning, number))
                else:
                    collector.tally(row.line, vocabulary.unread_relation(words.strip()))
            if not re.search(r"[^#,]#\d", cell):
                collector.tally(row.line, vocabulary.unread_relation(cell))
        elif role != "epic" or not has_parent:
            plain.append((role, cell))
    return plain


class _RowFinder:
    def __init__(self, rows: list[LinkedRow], collector: Collector, is_export: bool) -> None:
        self._collector = collector
        self._is_export = is_export
        self.by_id = {row.fields["id"].lower(): row for row in rows}
        self._by_number = {row.number: row for row in rows if row.number}
        self._in_project = {(row.project, row.shared_id): row for row in rows if row.shared_id}
        self._by_title: dict[str, list[LinkedRow]] = {}
        for row in rows:
            self._by_title.setdefault(_plain(row.fields["title"]), []).append(row)

    def resolve(self, cell: str, row: LinkedRow) -> list[str]:
        """The ids that a cell of `row` names. A title may hold commas."""
        if self._is_export:
            return csv_cells.split(cell)
        if _plain(cell) in self._by_title:
            return [self._resolve_one(cell, row)]
        # Old Redmine writes a parent as "Feature #12: its subject".
        names = re.findall(r"^[\w ]+ (#\d+)(?:$|: )", cell) or csv_cells.split(cell)
        return [self._resolve_one(name, row) for name in names]

    def _resolve_one(self, name: str, row: LinkedRow) -> str:
        if name.startswith(EXTERNAL):
            return name
        if numbered := self._by_number.get(name.removesuffix(".0")):
            return str(numbered.fields["id"])
        issue_id = as_id(name, self._collector)
        if neighbour := self._in_project.get((row.project, issue_id)):
            return str(neighbour.fields["id"])
        if issue_id.lower() in self.by_id:
            return issue_id
        titled = [other for other in self._by_title.get(_plain(name), ()) if other is not row]
        if not titled:
            if not (ids.is_file_name(name) or is_number(name)):
                self._collector.tally(row.line, f"{quoted(name)} is no id or title in the file")
            return issue_id
        chosen = next((other for other in reversed(titled) if other.line < row.line), titled[0])
        if len({other.fields["id"] for other in titled}) > 1:
            self._collector.note(
                row.line,
                f"several rows have the title {quoted(name)}; took that on line {chosen.line}",
            )
        return str(chosen.fields["id"])


def _plain(title: str) -> str:
    return " ".join(title.casefold().split())
