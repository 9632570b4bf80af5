"""Reading and storing git objects. New ones stay in memory until `flush`."""

from __future__ import annotations

import hashlib
import os
import sys
import weakref
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import TYPE_CHECKING

from dulwich.object_format import get_object_format
from dulwich.objects import ObjectID

from bd.errors import StorageError
from bd.git.files import flush, move_into
from bd.git.process import FLUSHING_OBJECTS
from bd.git.repository import Repository

if TYPE_CHECKING:
    from dulwich.object_store import DiskObjectStore
    from dulwich.pack import UnpackedObject


COMMIT, TREE, BLOB = 1, 2, 3
_TYPE_NAMES = {COMMIT: b"commit", TREE: b"tree", BLOB: b"blob"}
_TYPES = {name: kind for kind, name in _TYPE_NAMES.items()}

# Fewer objects are stored loose, as in git: a pack for each small transfer would slow every read.
_MOST_LOOSE = 100
_FEWEST_READ_AHEAD = 32

# The type and content of each object, by its name.
Unsaved = dict[str, tuple[int, bytes]]


class MissingObject(StorageError):
    def __init__(self, sha: str) -> None:
        super().__init__(
            f"The repository lacks object {sha} of the ledger, or it is damaged",
            "Run `git fsck`; a fresh clone has all that was synced.",
            code="missing_object",
        )


class Objects:
    """The object database. dulwich's `Repo` is avoided: it rejects valid config and extensions."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.format = get_object_format(repository.hash_name)
        self._folder = os.path.join(repository.common_dir, "objects")
        self._stores: dict[int, DiskObjectStore] = {}  # by process: a fork must open its own
        self._unsaved: Unsaved = {}
        self._at_hand: Unsaved = {}
        self._recent: Unsaved = {}  # what the write under way has read or stored

    def close(self) -> None:
        self._recent = {}
        if store := self._stores.get(os.getpid()):
            store.close()

    def read(self, sha: str) -> bytes:
        return self._read(sha)[1]

    @contextmanager
    def reading_ahead(self, shas: Collection[str]) -> Iterator[None]:
        """Read these objects in one go. Git reads many several times faster than dulwich."""
        if len(shas) < _FEWEST_READ_AHEAD:
            yield
            return
        self._at_hand = self._read_through_git(shas)
        try:
            yield
        finally:
            self._at_hand = {}

    def expect(self, names: Collection[str]) -> None:
        """Have git read the few objects of a write: that is quicker than loading dulwich."""
        if "dulwich.object_store" not in sys.modules and len(names) < _MOST_LOOSE:
            found = self._read_through_git(names).values()
            self._recent |= {self.name(kind, data): (kind, data) for kind, data in found}

    def find(self, sha: str) -> bytes | None:
        try:
            return self.read(sha)
        except MissingObject:
            return None

    def name(self, kind: int, data: bytes) -> str:
        return hashlib.new(self.repository.hash_name, _framed(kind, data)).hexdigest()

    def add(self, kind: int, data: bytes) -> str:
        sha = self.name(kind, data)
        self._unsaved[sha] = (kind, data)
        return sha

    def take_unsaved(self) -> Unsaved:
        """Remove the objects that are not on disk, and return them."""
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def add_unsaved(self, objects: Unsaved) -> None:
        self._unsaved |= objects

    def size(self, shas: Iterable[str]) -> int:
        return sum(len(self.read(sha)) for sha in shas)

    def flush(self) -> None:
        """Put the new objects on disk, durably, before any ref names them."""
        if len(self._unsaved) >= _MOST_LOOSE:
            self.store_pack(self.pack(list(self._unsaved)))
        elif self._unsaved:
            self._write_loose(self._unsaved)
            self._recent |= self._unsaved
        self._unsaved = {}

    def records(self, shas: Iterable[str]) -> Iterable[UnpackedObject]:
        from dulwich.pack import UnpackedObject

        for sha in shas:
            kind, data = self._read(sha)
            yield UnpackedObject(kind, sha=bytes.fromhex(sha), decomp_chunks=[data])

    def pack(self, shas: list[str]) -> bytes:
        from dulwich.pack import write_pack_data

        buffer = BytesIO()
        records = iter(self.records(shas))
        write_pack_data(buffer.write, records, self.format, num_records=len(shas))
        return buffer.getvalue()

    def store_pack(self, pack: bytes) -> None:
        # Git stores it: it checks each object, honours core.sharedRepository, and takes no
        # per-object lock that a kill could leave behind.
        if int.from_bytes(pack[8:12], "big") < _MOST_LOOSE:
            self._unpack(pack)
        else:
            self.repository.output(
                *FLUSHING_OBJECTS, "index-pack", "--stdin", "--fix-thin", stdin=pack
            )
            flush(os.path.join(self._folder, "pack"))

    def tidy(self) -> None:
        """Let git collect loose objects and packs once they pass its own thresholds."""
        self._recent = {}
        loose = packs = 0
        with suppress(OSError):
            loose = len(os.listdir(os.path.join(self._folder, "17"))) * 256
        with suppress(OSError):
            packs = sum(name.endswith(".pack") for name in os.listdir(f"{self._folder}/pack"))
        if loose > self._limit("gc.auto", 6700) or packs > self._limit("gc.autopacklimit", 50):
            self.repository.run("gc", "--auto", "--quiet", outlive=True)

    def _write_loose(self, objects: Unsaved) -> None:
        # Git removes files of this name that a kill has left.
        start = os.path.join(self._folder, f"tmp_obj_{os.urandom(6).hex()}")
        mode = self.repository.shared_mode
        try:
            for sha, (kind, data) in objects.items():
                with open(f"{start}{sha}", "xb") as file:
                    file.write(zlib.compress(_framed(kind, data), 1))
                    file.flush()
                    os.fsync(file.fileno())
                    os.chmod(file.name, (mode or os.fstat(file.fileno()).st_mode) & 0o444)
            for sha in objects:
                self._move_in(f"{start}{sha}", sha)
        except OSError:
            for sha in objects:
                with suppress(OSError):
                    os.unlink(f"{start}{sha}")
            raise
        for name in {*(sha[:2] for sha in objects), ""}:
            flush(os.path.join(self._folder, name))

    def _move_in(self, path: str, sha: str) -> None:
        move_into(path, os.path.join(self._folder, sha[:2], sha[2:]), self.repository.shared_mode)

    def _unpack(self, pack: bytes) -> None:
        # To flush objects in one go, git writes them aside and then moves them. If a concurrent gc
        # removes an empty folder just then, it drops the object and reports success. So git writes
        # to a folder of bd's, which gc leaves alone until it is weeks old, and bd moves them.
        import shutil

        aside = os.path.join(self._folder, f"tmp_objdir-bd-{os.urandom(6).hex()}")
        escaped = self._folder.replace("\\", "\\\\").replace('"', '\\"')
        places = {"GIT_OBJECT_DIRECTORY": aside, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{escaped}"'}
        command = (*FLUSHING_OBJECTS, "-c", "core.fsyncMethod=batch", "unpack-objects", "-q")
        os.mkdir(aside)
        try:
            self.repository.output(*command, stdin=pack, environment=places)
            names = [name for name in os.listdir(aside) if len(name) == 2]
            for name in names:
                for rest in os.listdir(os.path.join(aside, name)):
                    self._move_in(os.path.join(aside, name, rest), name + rest)
        finally:
            shutil.rmtree(aside, ignore_errors=True)
        for name in [*names, ""]:
            flush(os.path.join(self._folder, name))

    def _limit(self, key: str, default: int) -> float:
        configured = self.repository.config(key) or ""
        return (int(configured) or float("inf")) if configured.isdecimal() else default

    def _read(self, sha: str) -> tuple[int, bytes]:
        if found := self._unsaved.get(sha) or self._at_hand.get(sha) or self._recent.get(sha):
            return found
        store = self._store()
        try:
            return store.get_raw(ObjectID(sha.encode()))
        except Exception:
            # A concurrent gc may have moved it, or a partial clone may not have fetched it.
            store.close()
            if found := self._read_through_git([sha]).get(sha):
                return found
            raise MissingObject(sha) from None

    def _store(self) -> DiskObjectStore:
        if (process := os.getpid()) not in self._stores:
            from dulwich.object_store import DiskObjectStore

            self._stores[process] = DiskObjectStore(self._folder, object_format=self.format)
            # Left to the interpreter's teardown, dulwich's open packs would print tracebacks.
            weakref.finalize(self, self._stores[process].close)
        return self._stores[process]

    def _read_through_git(self, shas: Collection[str]) -> dict[str, tuple[int, bytes]]:
        found = self.repository.read_objects(shas)
        return {sha: (_TYPES[kind], data) for sha, kind, data in found if kind in _TYPES}


def _framed(kind: int, data: bytes) -> bytes:
    return b"%s %d\0%s" % (_TYPE_NAMES[kind], len(data), data)
