"""The type of what an import returns."""

from typing import NotRequired, TypedDict

from bd.formats.interchange.batch import MappedColumn


class Dangling(TypedDict):
    """A dependency on an issue that is neither in the file nor in the ledger."""

    issue_id: str
    depends_on_id: str


class TreeRow(TypedDict):
    """A task as the plan has it. Each follows its parent."""

    id: str
    number: str
    title: str
    status: str
    is_group: bool  # a heading, and no task
    depth: int
    waits_for: list[str]
    is_new: bool


class Reworded(TypedDict):
    id: str
    was: str
    title: str


class Unmatched(TypedDict):
    """An issue from an earlier import of the plan, which is left as it is."""

    id: str
    title: str
    is_closed: bool


class PlanReport(TypedDict):
    known_as: list[str]  # the paths from which it was imported before, if this is another
    tree: list[TreeRow]
    reworded: list[Reworded]
    unmatched: list[Unmatched]


class ImportReport(TypedDict):
    source: str
    format: str
    created: int
    updated: int
    skipped: int
    repaired: int
    memories: int
    ids: list[str]  # of the created and the updated
    repairs: list[str]
    kept: list[str]  # why rows that differ were not applied
    conflicted: list[str]
    dangling: list[Dangling]
    tool: str | None  # that wrote a CSV file, if its headings tell
    columns: list[MappedColumn]
    plan: NotRequired[PlanReport]
    commit: NotRequired[str]
    dry_run: NotRequired[bool]
