"""Bringing issues in from files, and writing them out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bd.errors import InvalidDocument, InvalidInput, StorageError, UsageError, locating
from bd.git.files import save_users_file
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import Issue
from bd.model.values import MAX_FILE_BYTES, Record
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.graph.readiness import describe_cycles

if TYPE_CHECKING:
    from bd.formats.interchange.batch import Batch
    from bd.formats.plans.kinds import Reading
    from bd.store.transaction import Transaction
    from bd.tracker.transfer.report import ImportReport

_NO_FILES = ("import", "stdin")


class Transfer(TrackerBase):
    def import_data(
        self,
        data: bytes,
        *,
        source: str = "import",
        format: str | None = None,
        date_order: str | None = None,
        encoding: str | None = None,
        mapping: Mapping[str, str] | None = None,
        plan: str | None = None,
        not_a_secret: bool = False,
        dry_run: bool = False,
    ) -> ImportReport:
        """Import a tracker's export or a plan in one commit. Doing it again changes nothing.

        `mapping` says what a CSV file's headings or words mean, as `--map` does. Returns how many
        issues were `created`, `updated` and `skipped`, with `repairs` in words, the ids that are
        newly `conflicted`, the `dangling` edges, and what each of the `columns` became. A file
        that holds a credential is refused, unless `not_a_secret` says that all are examples.

        `source` is the file's path, which helps to recognise a plan; `plan` is `--plan`.
        """
        from bd.formats import interchange
        from bd.formats.plans import kinds

        if format is None and source.lower().endswith((".yaml", ".yml")):
            raise InvalidInput(
                f"{source} is YAML, which import does not read",
                f"If it is a plan of new issues, run `bd create --file {source}`.",
            )
        observer = self._session.observer
        try:
            data = interchange.as_utf8(data, encoding)
            content = kinds.read(data, source, format) or interchange.read(
                data,
                prefix=self._read(lambda view: view.config["prefix"]),
                format=format,
                date_order=date_order,
                code_page=encoding,
                mapping=mapping,
                progress=lambda done, total: observer.progress("Reading", done, total),
            )
        except InvalidDocument as error:
            raise error.located(source) from None
        except MemoryError:
            raise InvalidInput(
                f"There is not enough memory to read {source}", interchange.SPLIT_THE_FILE
            ) from None
        finally:
            observer.progress("Reading", 1, 1)
        del data
        if mapping and isinstance(content, kinds.Reading):
            raise UsageError("--map is for CSV, and this file is a plan", "Leave it out.")
        return self._import(content, source, plan, not_a_secret, dry_run)

    def import_folder(
        self,
        path: str,
        *,
        plan: str | None = None,
        not_a_secret: bool = False,
        dry_run: bool = False,
    ) -> ImportReport:
        """Import the tasks of a Backlog.md folder, as `import_data` does those of a file."""
        from bd.formats.plans import folders, kinds

        folder, files = folders.backlog_files(Path(path))
        with locating(path):
            reading = kinds.read_backlog(files)
        return self._import(reading, os.path.normpath(folder), plan, not_a_secret, dry_run)

    def _import(
        self,
        content: Batch | Reading,
        source: str,
        plan: str | None,
        not_a_secret: bool,
        dry_run: bool,
    ) -> ImportReport:
        from bd.formats.interchange.batch import Batch
        from bd.tracker.transfer import identity, plans
        from bd.tracker.transfer.bases import ImportBases
        from bd.tracker.transfer.earlier_plans import Origin
        from bd.tracker.transfer.merge import apply_batch

        if plan and isinstance(content, Batch):
            raise UsageError(f"--plan is for plans, and this is {content.format}", "Leave it out.")
        if plan or source in _NO_FILES:
            origin = Origin(plan or "", is_name=bool(plan))
        else:
            origin = Origin.of_file(source, self._ledger.repository.work_tree)

        def apply(tx: Transaction) -> ImportReport:
            if isinstance(content, Batch):
                bases = ImportBases(self._ledger, tx.view, content.format)
                batch = identity.with_earlier_ids(tx, content, bases)
                report = apply_batch(tx, batch, bases, source)
            else:
                # Any import counts, as a checklist becomes another kind once it has numbers.
                bases = ImportBases(self._ledger, tx.view, None)
                with locating(source):
                    batch, outline = plans.as_rows(tx, content, bases, origin)
                report = apply_batch(tx, batch, bases, source, is_plan=True)
                report["plan"] = outline
            if not not_a_secret:
                tx.refuse_credentials("add --not-a-secret")
            tx.is_free_of_credentials = True
            return report

        if dry_run:
            return {**self._rehearse(apply), "dry_run": True}
        written = self._write(apply)
        for message in describe_cycles(self._read(View.cycles)):
            self._warn(message)
        return {**written.value, "commit": written.commit} if written.tx.edits else written.value

    def export(
        self,
        format: str = "jsonl",
        *,
        include_deleted: bool = False,
        include_memories: bool = False,
        where: Filter = EVERYTHING,
        within: str | None = None,
    ) -> Iterator[str]:
        """The ledger as `jsonl` (beads'), `csv` or `markdown`, in pieces to be written in turn."""
        from bd.formats import interchange

        def snapshot(view: View) -> tuple[list[Issue], list[Record]]:
            chosen = Selection(view, EVERYTHING).narrowed(where).within(within)
            if not include_deleted:
                chosen.listed(include_closed=True)
            return (
                view.issues(chosen.keys(ORDERS["id"], grouped=False)),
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
        where: Filter = EVERYTHING,
        within: str | None = None,
    ) -> None:
        """Save an `export`. If that fails, the file that was there stays as it is."""
        pieces = self.export(
            format,
            include_deleted=include_deleted,
            include_memories=include_memories,
            where=where,
            within=within,
        )
        try:
            save_users_file(path, "".join(pieces).encode())
        except OSError as error:  # its own words name the temporary file
            raise StorageError(
                f"Cannot write {path}: {error.strerror}",
                "Check the path, its permissions and the free space.",
            ) from None


def usual_prefix(path: str) -> str | None:
    """The prefix that beads used, by its settings or else by its export at `path`."""
    from bd.formats.interchange import prefix

    config = os.path.join(os.path.dirname(path), "config.yaml")
    with suppress(OSError), open(config, "rb") as file:
        if configured := prefix.configured(file.read(MAX_FILE_BYTES)):
            return configured
    with open(path, "rb") as file:
        return prefix.usual(file)
