"""Lists of issues that know a little more about themselves."""

from __future__ import annotations

from collections.abc import Iterable

from bd.model.values import Record


class Page(list[Record]):
    """Some or all of the issues that match. The totals count every match, shown or not."""

    def __init__(self, issues: Iterable[Record], by_status: dict[str, int]) -> None:
        super().__init__(issues)
        self.by_status = by_status
        self.total = sum(by_status.values())

    @property
    def is_cut(self) -> bool:
        return len(self) < self.total

    def summary(self) -> Record:
        return {"shown": len(self), "total": self.total, "by_status": self.by_status}


class Closed(list[Record]):
    """The issues of a close, and in `unblocked` those that it made ready."""

    def __init__(self, issues: Iterable[Record], unblocked: list[Record]) -> None:
        super().__init__(issues)
        self.unblocked = unblocked


class Ordering(list[Record]):
    """Work in an order that can be executed. `stuck` holds the ids that `cycles` leave out."""

    def __init__(self, issues: Iterable[Record], cycles: list[list[str]], stuck: list[str]) -> None:
        super().__init__(issues)
        self.cycles = cycles
        self.stuck = stuck


def receipt_of(changed: Record) -> Record:
    """The part of a changed issue that proves the change."""
    return {key: changed[key] for key in ("revision", "before_sha256", "after_sha256")}
