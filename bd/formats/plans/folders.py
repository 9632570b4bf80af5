"""The files of a plan that is a folder."""

from __future__ import annotations

from pathlib import Path

from bd.errors import InvalidInput, locating
from bd.formats import decoding
from bd.formats.plans import backlog
from bd.model.values import MAX_FILE_BYTES

_PLAN_FILES = ("tasks.md", "tasks/tasks.json", "tasks.json", "prd.json", "TODO.md", "*/tasks.md")


def backlog_files(path: Path) -> tuple[Path, dict[str, bytes]]:
    """The Backlog.md folder that `path` is, holds or is a part of, and the content of its files."""
    above = [path / ".."] if path.resolve().name in backlog.FOLDERS else []
    for folder in (path / "backlog", path / ".backlog", path, *above):
        found = [file for name in backlog.FOLDERS for file in (folder / name).rglob("*.md")]
        if tasks := [file for file in found if file.is_file()]:
            files = [*tasks, *folder.glob(backlog.CONFIG)]
            return folder, {file.relative_to(folder).as_posix(): _read(file) for file in files}
    other = next((file for name in _PLAN_FILES for file in sorted(path.glob(name))), "FILE")
    raise InvalidInput(
        f"{path} is a folder without tasks of Backlog.md", f"Name one file: `bd import {other}`."
    )


def _read(path: Path) -> bytes:
    try:
        with locating(str(path)), path.open("rb") as file:
            return decoding.read_limited(file, MAX_FILE_BYTES, "Shorten it.")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}", "Check the path.") from None
