"""bd's own folder in the git directory: small files that are never shared."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from typing import Literal

from bd.git.files import make_folder, replace_file, share
from bd.model.values import Document, Record


class StateFolder:
    """Names are relative to it. Files and folders get the mode of core.sharedRepository."""

    def __init__(self, root: str, mode: int | None) -> None:
        self.root = root
        self.mode = mode

    def path(self, name: str) -> str:
        return os.path.join(self.root, name)

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return [name for name in os.listdir(self.path(folder)) if not name.startswith(".")]
        return []

    def exists(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def read(self, name: str) -> bytes:
        """Nothing, if there is no such file."""
        with suppress(OSError), open(self.path(name), "rb") as file:
            return file.read()
        return b""

    def write(self, name: str, data: bytes, *, durable: bool = False) -> None:
        make_folder(os.path.dirname(self.path(name)), self.mode)
        replace_file(self.path(name), data, durable=durable, mode=self.mode)

    def recall(self, name: str) -> Record:
        """A file of JSON. It is empty if a crash has left it damaged."""
        with suppress(ValueError):
            return dict(json.loads(self.read(name)))
        return {}

    def remember(self, name: str, values: Document, *, durable: bool = False) -> None:
        self.write(name, json.dumps(values).encode(), durable=durable)

    def open(self, name: str) -> int:
        """The descriptor of a file to lock, which is made if it is missing."""
        make_folder(os.path.dirname(self.path(name)), self.mode)
        descriptor = os.open(self.path(name), os.O_RDWR | os.O_CREAT, 0o666)
        share(self.path(name), self.mode)
        return descriptor

    def remove(self, name: str) -> bool:
        with suppress(OSError):
            os.unlink(self.path(name))
            return True
        return False

    def remove_older(self, folder: str, seconds: int) -> None:
        for name in (os.path.join(folder, it) for it in self.names(folder)):
            with suppress(OSError):
                if os.path.getmtime(self.path(name)) < time.time() - seconds:
                    self.remove(name)


class LastFailure:
    """Why the remote last failed any process of this clone. A fetch says nothing about pushes."""

    def __init__(self, state: StateFolder) -> None:
        self._state = state

    def read(self) -> str | None:
        found = self._state.read("push-failed") or self._state.read("fetch-failed")
        return found.decode(errors="replace") or None

    def note(self, way: Literal["fetch", "push"], message: str) -> None:
        with suppress(OSError):
            self._state.write(f"{way}-failed", message.encode(errors="replace"))

    def clear(self, way: Literal["fetch", "push"]) -> None:
        for each in {way, "fetch"}:
            self._state.remove(f"{each}-failed")
