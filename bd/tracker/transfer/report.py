"""The type of what an import returns."""

from typing import NotRequired, TypedDict

from bd.formats.interchange.batch import MappedColumn


class Dangling(TypedDict):
    """A dependency on an issue that is neither in the file nor in the ledger."""

    issue_id: str
    depends_on_id: str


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
    commit: NotRequired[str]
    dry_run: NotRequired[bool]
