"""Lists of issues that know a little more about themselves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bd.tracker.rows import ChangeRow, Row


class Page(list["Row"]):
    """Some or all of the issues that match. The totals count every match, shown or not."""

    def __init__(self, issues: Iterable[Row], by_status: dict[str, int]) -> None:
        super().__init__(issues)
        self.by_status = by_status
        self.total = sum(by_status.values())

    @property
    def is_cut(self) -> bool:
        return len(self) < self.total

    def summary(self) -> dict[str, object]:
        return {"shown": len(self), "total": self.total, "by_status": self.by_status}


class Closed(list["Row"]):
    """The issues of a close, and in `unblocked` those that it made ready."""

    def __init__(self, issues: Iterable[Row], unblocked: list[Row]) -> None:
        super().__init__(issues)
        self.unblocked = unblocked


class Changes(list["ChangeRow"]):
    """Changes, oldest first, and the `cursor` from which to ask for later ones."""

    def __init__(self, rows: Iterable[ChangeRow], cursor: str) -> None:
        super().__init__(rows)
        self.cursor = cursor


class Ordering(list["Row"]):
    """Work in an order that can be executed. `stuck` holds the ids that `cycles` leave out."""

    def __init__(self, issues: Iterable[Row], cycles: list[list[str]], stuck: list[str]) -> None:
        super().__init__(issues)
        self.cycles = cycles
        self.stuck = stuck


class Deleted(list["Row"]):
    """The issues of a delete, and how many `edges` stopped counting."""

    def __init__(self, issues: Iterable[Row], edges: int) -> None:
        super().__init__(issues)
        self.edges = edges

    def summary(self) -> dict[str, object]:
        """What `bd delete --json` prints, in beads' shape."""
        names = [issue["id"] for issue in self]
        return {
            "deleted": names if len(names) > 1 else names[0],
            "dependencies_removed": self.edges,
            "references_updated": 0,
            "issues": list(self),
        }
