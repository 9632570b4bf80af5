"""What the index records of each file and folder of the checkout.

A *stamp* tells whether a file has changed. A *watched* path is looked at by every command, and a
*due* file is behind the branch.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager

from bd.store.index.database import Index
from bd.store.index.schema import WATCHED_FOLDER

_RECORD = """INSERT INTO checkout (path, stamp, due) VALUES (?1, ?2, ?3)
ON CONFLICT (path) DO UPDATE SET stamp = ?2, due = ?3"""


class Stamps:
    def __init__(self, index: Index) -> None:
        self._index = index

    def writing(self) -> AbstractContextManager[None]:
        return self._index.transaction(write=True)

    def of(self, path: str) -> int | None:
        stamp: int | None = self._index.value("SELECT stamp FROM checkout WHERE path = ?", (path,))
        return stamp

    def all(self) -> list[tuple[str, int]]:
        return self._index.rows("SELECT path, stamp FROM checkout")

    def watched(self) -> list[tuple[str, int]]:
        return self._index.rows("SELECT path, stamp FROM checkout WHERE watched")

    def watched_folders(self) -> list[tuple[str, int]]:
        sql = f"SELECT path, stamp FROM checkout INDEXED BY checkout_folders WHERE {WATCHED_FOLDER}"
        return self._index.rows(sql)

    def below(self, folder: str) -> dict[str, int]:
        sql = "SELECT path, stamp FROM checkout WHERE path > ?1 || '/' AND path < ?1 || '0'"
        return dict(self._index.rows(sql, (folder,)))

    def has_due(self) -> bool:
        return bool(self._index.value("SELECT 1 FROM checkout WHERE due LIMIT 1"))

    def due(self) -> list[tuple[str, int, str | None]]:
        """(path, stamp, the blob that belongs there) for each file that is due."""
        return self._index.rows(
            "SELECT path, stamp, (SELECT blob FROM files WHERE path = checkout.path)"
            " FROM checkout WHERE due"
        )

    def blob_for(self, path: str) -> str | None:
        blob: str | None = self._index.value("SELECT blob FROM files WHERE path = ?", (path,))
        return blob

    def untracked_at(self) -> int | None:
        """The stamp of git's own index when it was last seen to hold no file of the checkout."""
        stamp: int | None = self._index.meta("untracked_at")
        return stamp

    def note_untracked(self, stamp: int) -> None:
        self._index.set_meta("untracked_at", stamp)

    def record(self, path: str, stamp: int, *, due: bool) -> None:
        self._index.run(_RECORD, (path, stamp, due))

    def record_written(self, stamps: Mapping[str, int | None]) -> None:
        """Files that are no longer due. One without a stamp is gone."""
        self._index.run_many(
            _RECORD, ((path, it, 0) for path, it in stamps.items() if it is not None)
        )
        gone = ((path,) for path, it in stamps.items() if it is None)
        self._index.run_many("DELETE FROM checkout WHERE path = ?", gone)

    def keep_watching(self, path: str) -> None:
        """Have every command look again at a file whose edit was refused."""
        self._index.run("INSERT OR REPLACE INTO checkout (path) VALUES (?)", (path,))
