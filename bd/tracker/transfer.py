"""Bringing issues in from files, and writing them out."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from bd.errors import InvalidDocument, InvalidInput
from bd.git.files import save_users_file
from bd.git.repository import Repository
from bd.model.issue import Issue, as_issue
from bd.model.values import Record
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.readiness import describe_cycles

_NAMES = ("issues.jsonl", "beads.jsonl")
_SAMPLE_BYTES = 2**22
_PREFIX = rb'(?m)^(?!.*"status": ?"tombstone").*?"id": ?"([A-Za-z0-9][\w-]{0,39})-[\w.]+"'


class Transfer(TrackerBase):
    def import_data(
        self,
        data: bytes,
        *,
        source: str = "import",
        format: str | None = None,
        date_order: str | None = None,
        dry_run: bool = False,
    ) -> Record:
        """Import beads JSONL, GitHub JSON or CSV in one commit. Doing it again changes nothing.

        Returns how many issues were `created`, `updated` and `skipped`, with `repairs` in words,
        the ids that are newly `conflicted`, and the `dangling` edges.
        """
        from bd.formats import interchange
        from bd.tracker.import_merge import apply_batch

        if format is None and source.lower().endswith((".yaml", ".yml")):
            raise InvalidInput(
                f"{source} is YAML, and import reads beads JSONL, GitHub JSON and CSV",
                f"If it is a plan of new issues, run `bd create --file {source}`.",
            )
        observer = self._session.observer
        try:
            batch = interchange.read(
                data,
                prefix=self._read(lambda view: view.config["prefix"]),
                format=format,
                date_order=date_order,
                progress=lambda done, total: observer.progress("Reading", done, total),
            )
        except InvalidDocument as error:
            raise error.located(source) from None
        finally:
            observer.progress("Reading", 1, 1)
        del data
        apply = partial(apply_batch, self._ledger, batch=batch, source=source)
        if dry_run:
            return {**self._rehearse(apply), "dry_run": True}
        written = self._write(apply)
        for message in describe_cycles(self._read(View.cycles)):
            self._warn(message)
        return {**written.value, **({"commit": written.commit} if written.tx.edits else {})}

    def export(
        self,
        format: str = "jsonl",
        *,
        include_deleted: bool = False,
        include_memories: bool = False,
    ) -> Iterator[str]:
        """The ledger as `jsonl` (beads'), `csv` or `markdown`, in pieces to be written in turn."""
        from bd.formats import interchange

        def snapshot(view: View) -> tuple[list[Issue], list[Record]]:
            issues = map(as_issue, view.documents("issue"))
            return (
                [issue for issue in issues if include_deleted or issue["status"] != "deleted"],
                list(view.documents("memory")) if include_memories else [],
            )

        issues, memories = self._read(snapshot)
        if memories and format == "csv":
            self._warn("CSV cannot hold memories, so they are left out. JSONL holds everything.")
        return interchange.write(issues, memories, format)

    def export_to(
        self,
        path: str,
        format: str = "jsonl",
        *,
        include_deleted: bool = False,
        include_memories: bool = False,
    ) -> None:
        """Save an `export`. If that fails, the file that was there stays as it is."""
        pieces = self.export(
            format, include_deleted=include_deleted, include_memories=include_memories
        )
        with self._using_ledger():
            save_users_file(path, "".join(pieces).encode())


def find_export(repository: Repository) -> str | None:
    roots = filter(None, (repository.work_tree, repository.main_work_tree))
    paths = (os.path.join(root, ".beads", name) for root in roots for name in _NAMES)
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def usual_prefix(path: str) -> str | None:
    """The prefix that most ids in the file have, leaving out deleted issues."""
    with open(path, "rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    found = re.findall(_PREFIX, sample)
    return Counter(found).most_common(1)[0][0].decode() if found else None
