"""What needs you, beyond the remark beside each issue."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from bd.cli.render import details, lists
from bd.cli.render.style import paint
from bd.model.needs import LISTED_BY_ISSUE, ways_on
from bd.model.text import one_line
from bd.model.values import Record

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow


_MOST_WAYS_ON = 5


def rows_of(found: Record) -> list[AnyRow]:
    return [row for kind in LISTED_BY_ISSUE for row in found[kind]]


def asks(row: AnyRow) -> bool:
    return not {"exhausted", "escalations"}.isdisjoint(row["needs"])


def arrived(found: Record, now: int) -> Iterator[str]:
    """The `needs_you` of a sync, which tells of conflicts and cycles in its own way.

    Each question of a row that `asks` is printed in full, so that it can be answered at once.
    """
    rows = rows_of(found)
    if rows or found["pools"]:
        yield paint("Needs you:", "yellow")
        yield from (f"  {one_line(pool['message'])}" for pool in found["pools"])
        lines = lists.table(rows, remark=partial(lists.need, now=now), indent="  ")
        for row, line in zip(rows, lines, strict=True):
            yield line
            for question in row["questions"] if asks(row) else ():
                if one_line(question["text"]) not in line:
                    yield from details.indented(question["text"], "    ")
    if rest := sum(found["totals"][kind] for kind in LISTED_BY_ISSUE) - len(rows):
        yield f"  and {rest:,} more; see `bd list --needs-you`"


def stranded(rows: Iterable[AnyRow]) -> list[str]:
    """The ways on, for the first few edges to dropped issues."""
    lines = (f"{it['waiter']}: {ways_on(it)}." for row in rows for it in row.get("stranded", ()))
    return list(dict.fromkeys(lines))[:_MOST_WAYS_ON]
