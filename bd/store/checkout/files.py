"""Writing the files of the checkout, and telling which of them someone has edited."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from bd.errors import StorageError
from bd.formats import layout
from bd.git.files import TEMPORARY_PREFIX, create_file, make_folder, replace_file
from bd.git.objects import BLOB
from bd.model.values import MAX_FILE_BYTES
from bd.store import cores
from bd.store.branch import Branch
from bd.store.checkout.watch import MISSING, current_stamp, stamp_of
from bd.store.index.stamps import Stamps

IGNORE_FILE = f"{layout.ROOT}/.gitignore"
MOST_EDIT_BYTES = MAX_FILE_BYTES + 1000  # an edited file also has the line that names its base
_PAGE = 4096
_HEADER = "# bd blob {}: keep this line, and your edits are merged from that version\n"
_HEADER_PATTERN = r"(?im)^[ \t]*# bd blob ([0-9a-f]{40}(?:[0-9a-f]{24})?):.*\n"


class EditedFile(NamedTuple):
    path: str
    data: bytes
    stamp: int


def with_header(blob: str, data: bytes) -> bytes:
    return _HEADER.format(blob).encode() + data


def base_blob(text: str) -> str | None:
    """The blob that a checked-out file says it came from."""
    match = re.search(_HEADER_PATTERN, text[:1000])
    return match[1].lower() if match else None


class Files:
    """The checkout's files. The caller holds the write lock, and the index is up to date."""

    def __init__(self, branch: Branch, stamps: Stamps) -> None:
        self._root = branch.checkout_root
        self._mode = branch.state.mode
        self._stamps = stamps
        self._git = branch.git
        self._observer = branch.session.observer
        self._made: set[str] = set()

    def edited_files(self, touched: Iterable[str]) -> list[EditedFile]:
        """The hand edits among the paths. A missing or outdated file is marked due for writing."""
        with self._stamps.writing():
            paths = dict.fromkeys(path for top in touched for path in self._expand(top))
            return [edit for edit in map(self._examine, paths) if edit]

    def may_replace(self, edit: EditedFile) -> None:
        """Let a file whose edit is recorded be overwritten, unless it changes again first."""
        self._stamps.record(edit.path, edit.stamp, due=True)

    def write_due(self) -> list[str]:
        """Write the files that are behind. Returns those left alone because they were edited."""
        due = self._stamps.due()
        parents = {path.rpartition("/")[0] for path, _, _ in due}
        folders = {folder for parent in parents for folder in _folders_above(f"{parent}/")}
        written: set[str] = set()
        with self._stamps.writing():
            for folder in sorted(folders):
                self._make_folder(folder)
            for number, stamps in enumerate(cores.in_batches(self._write_unedited, due)):
                self._observer.progress("Writing .ledger/", number * cores.BATCH, len(due))
                self._stamps.record_written(stamps)
                written.update(stamps)
            for folder in folders:
                self._restamp(folder)
        self._observer.progress("Writing .ledger/", len(due), len(due))
        return [path for path, _, _ in due if path not in written]

    def _write_unedited(self, due: Sequence[tuple[str, int, str | None]]) -> dict[str, int | None]:
        """The new stamp of each file that it wrote, or None where it removed one."""
        stamps = {}
        with self._git.objects.reading_ahead([blob for _, _, blob in due if blob]):
            for path, stamp, blob in due:
                if (found := current_stamp(self._place(path))) in (stamp, MISSING):
                    stamps[path] = self._write(path, blob, is_new=found == MISSING)
        return stamps

    def _place(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _expand(self, path: str) -> Iterator[str]:
        """The file itself or, for a touched folder, the new and changed files below it."""
        if not layout.is_folder(path):
            yield path
            return
        self._make_folder(path)
        self._stamps.record(path, _backdate(self._place(path)), due=False)
        for name in self._listing(path):
            inner = f"{path}/{name}"
            known = self._stamps.of(inner)
            if known is None:
                yield from self._expand(inner)
        if path not in (layout.ROOT, layout.ISSUES):
            recorded = self._stamps.below(path).items()
            yield from (p for p, stamp in recorded if current_stamp(self._place(p)) != stamp)

    def _listing(self, folder: str) -> Iterator[str]:
        """The names in a folder that concern bd. Editors' swap and backup files do not."""
        for name in os.listdir(self._place(folder)):
            if name.startswith(TEMPORARY_PREFIX):
                with suppress(OSError):
                    os.unlink(self._place(f"{folder}/{name}"))  # left by a killed bd
            elif name.lower().endswith((".yaml", ".yml")):
                if name[0] not in ".#~" and name.isprintable():
                    yield name
            elif layout.is_folder(f"{folder}/{name}"):
                yield name

    def _examine(self, path: str) -> EditedFile | None:
        place = self._place(path)
        try:
            status = os.lstat(place)
        except (FileNotFoundError, NotADirectoryError):
            self._stamps.record(path, MISSING, due=True)
            return None
        data = b""
        if stat.S_ISREG(status.st_mode) and path != IGNORE_FILE:
            with open(place, "rb") as file:
                data = file.read(MOST_EDIT_BYTES + 1)
        blob = self._stamps.blob_for(path)
        if not data and blob is None and path != IGNORE_FILE:
            self._stamps.record(path, stamp_of(status), due=False)  # a new file, not yet written
            return None
        header, _, body = data.partition(b"\n")
        name = self._git.objects.name(BLOB, body)
        is_copy = header + b"\n" == with_header(name, b"") and layout.kind_of(path)
        if is_copy and name == blob:
            self._stamps.record(path, _backdate(place), due=False)
        elif is_copy or not data or (blob and self._is_from_history(data)):
            self._stamps.record(path, stamp_of(status), due=True)
        else:
            return EditedFile(path, data, stamp_of(status))
        return None

    def _is_from_history(self, data: bytes) -> bool:
        """Whether git put an old version here, as `git restore` does, without bd's first line."""
        objects, committed = self._git.objects, data.replace(b"\r\n", b"\n")
        return b"# bd blob" not in data[:1000] and bool(objects.find(objects.name(BLOB, committed)))

    def _write(self, path: str, blob: str | None, *, is_new: bool) -> int | None:
        content = self._git.objects.read(blob) if blob else b""
        if (blob is None and path != IGNORE_FILE) or len(content) > MAX_FILE_BYTES:
            with suppress(FileNotFoundError):
                os.unlink(self._place(path))
            return None
        data = with_header(blob, content) if blob else b"*\n"
        past = _a_moment_ago()
        # A kill leaves a file of one page whole or empty, and an empty one is written again.
        write = create_file if is_new and len(data) <= _PAGE else replace_file
        write(self._place(path), data, mtime_ns=past, mode=self._mode)
        return past + len(data)

    def _make_folder(self, folder: str) -> None:
        if folder in self._made:
            return
        if folder != layout.ROOT:
            self._make_folder(os.path.dirname(folder))
        place = self._place(folder)
        if os.path.islink(place) or os.path.isfile(place):
            raise StorageError(f"{place} is not a real folder", "Remove it; bd makes its own.")
        make_folder(place, self._mode)
        self._made.add(folder)
        # First of all, so that `git status` never shows the folder.
        if folder == layout.ROOT and not os.path.exists(self._place(IGNORE_FILE)):
            self._stamps.record_written({IGNORE_FILE: self._write(IGNORE_FILE, None, is_new=True)})

    def _restamp(self, folder: str) -> None:
        if current_stamp(self._place(folder)) == self._stamps.of(folder):
            return  # only a folder below it was written to
        stamp = _backdate(self._place(folder))
        paths = [f"{folder}/{name}" for name in self._listing(folder)]
        if folder in (layout.ROOT, layout.ISSUES):
            unknown = [p for p in paths if not layout.is_folder(p) and self._stamps.of(p) is None]
        else:
            unknown = list(paths - self._stamps.below(folder).keys())
        self._stamps.record(folder, 0 if unknown else stamp, due=False)


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _a_moment_ago() -> int:
    # With a time in the past, an edit within the same clock tick still changes the stamp. An even
    # second is exact on every file system.
    return (int(time.time()) // 2 - 1) * 2_000_000_000


def _backdate(place: str) -> int:
    past = _a_moment_ago()
    with suppress(OSError):
        os.utime(place, ns=(past, past))
    return current_stamp(place)
