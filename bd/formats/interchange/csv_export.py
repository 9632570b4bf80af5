"""Writing CSV in which a spreadsheet finds no formula, and undoing that guard on reading."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator

from bd.formats.decoding import unix_lines
from bd.formats.interchange import csv_cells
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import BLOCKS, PARENT, Issue, targets

COLUMNS = (
    *("id", "title", "status", "priority", "issue_type", "assignee", "owner", "labels"),
    *("parent", "blocked_by", *PROSE_FIELDS, "estimated_minutes", "due_at", "defer_until"),
    *("external_ref", "created_at", "created_by", "updated_at", "started_at", "closed_at"),
    *("close_reason", "metadata"),
)
# Spreadsheets in East Asian locales take the full-width signs for formulas too.
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def write(issues: Iterable[Issue]) -> Iterator[str]:
    lines = [_line(COLUMNS), *(_line(map(_guarded, _cells(issue))) for issue in issues)]
    # Excel needs the byte-order mark to read UTF-8; other tools are better off without it.
    if not all(line.isascii() for line in lines):
        yield "\ufeff"
    yield from lines


def unguarded(cell: str, is_export: bool) -> str:
    """A cell's text. In our own export an apostrophe also protects its spaces and line ends."""
    if is_export and cell.startswith("'") and _needs_guard(cell[1:]):
        return cell[1:]
    text = unix_lines(cell.strip())
    return text[1:] if text.startswith("'") and text.startswith(_FORMULA_SIGNS, 1) else text


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_SIGNS) or bare != bare.strip() or "\r" in bare


def _guarded(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def _cells(issue: Issue) -> list[str]:
    shown = {
        **issue,
        "labels": _joined(issue.get("labels", [])),
        "parent": _joined(targets(issue, PARENT)),
        "blocked_by": _joined(targets(issue, BLOCKS)),
        "metadata": json.dumps(issue["metadata"], ensure_ascii=False)
        if "metadata" in issue
        else "",
    }
    return [str(shown.get(column, "")) for column in COLUMNS]


def _joined(names: list[str]) -> str:
    """Names with commas between them, or as JSON where that would not read back."""
    plain = ", ".join(names)
    reads_back = not plain.startswith('["') and csv_cells.split(plain) == names
    return plain if reads_back else json.dumps(names, ensure_ascii=False)


def _line(cells: Iterable[str]) -> str:
    buffer = io.StringIO()
    # With every cell quoted, a semicolon or tab in one starts no new cell.
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerow(cells)
    return buffer.getvalue()
