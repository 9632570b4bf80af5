"""Looking into, comparing and rewriting trees, at a cost that follows what changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from dulwich.objects import parse_tree, serialize_tree, sorted_tree_items

from bd.git.objects import TREE, Objects

FILE_MODE = 0o100644
FOLDER_MODE = 0o040000
_SUBMODULE_MODE = 0o160000

_Listing = dict[bytes, tuple[int, bytes]]


class Entry(NamedTuple):
    mode: int
    sha: str

    @property
    def is_file(self) -> bool:
        return self.mode & 0o170000 == 0o100000


class FileChange(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


class Trees:
    """Trees by their id, None being the empty one.

    Only folders that `is_known_folder` accepts are opened. Any other is one opaque entry, so a
    fetched tree cannot make bd walk without end.
    """

    def __init__(self, objects: Objects, is_known_folder: Callable[[str], bool]) -> None:
        self._objects = objects
        self._is_known_folder = is_known_folder
        # Enough for each of a ledger's 256 folders, and the versions that a batch adds.
        self._listing = lru_cache(maxsize=384)(self._parse)

    def lookup(self, tree: str | None, path: str) -> Entry | None:
        entry = None
        for name in _encode(path).split(b"/"):
            entry = _entry(self._listing(tree).get(name))
            tree = entry.sha if entry and entry.mode == FOLDER_MODE else None
        return entry

    def diff(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[FileChange]:
        if old == new:
            return
        before, after = self._listing(old), self._listing(new)
        differing = before.items() ^ after.items()
        inner = [sha.decode() for _, (mode, sha) in differing if mode == FOLDER_MODE]
        with self._objects.reading_ahead(inner):
            for name in sorted({name for name, _ in differing}):
                path = prefix + name.decode("utf-8", "surrogateescape")
                sides = [_entry(before.get(name)), _entry(after.get(name))]
                folders = [it.sha if it and it.mode == FOLDER_MODE else None for it in sides]
                if any(folders) and self._is_known_folder(path):
                    yield from self.diff(folders[0], folders[1], f"{path}/")
                else:
                    yield FileChange(path, *sides)

    def rewrite(self, tree: str | None, changes: Mapping[str, Entry | None]) -> str:
        """The tree with these paths set, or removed where the entry is None."""
        return self._rewrite(tree, changes) or self._objects.add(TREE, b"")

    def added_objects(self, tree: str, known: Sequence[str]) -> Iterator[str]:
        """The objects of `tree` that none of the `known` trees has at the same place."""
        pending = [(tree, list(known))]
        while pending:
            tree, known = pending.pop()
            if tree in known:
                continue
            yield tree
            others = [self._listing(other) for other in known]
            new = self._listing(tree).items() - (others[0].items() if others else ())
            for name, (mode, sha) in new:
                peers = [other[name] for other in others if name in other]
                if mode == FOLDER_MODE:
                    folders = [peer[1].decode() for peer in peers if peer[0] == FOLDER_MODE]
                    pending.append((sha.decode(), folders))
                elif mode != _SUBMODULE_MODE and (mode, sha) not in peers:
                    yield sha.decode()

    def _rewrite(self, tree: str | None, changes: Mapping[str, Entry | None]) -> str | None:
        listing = dict(self._listing(tree))
        here: dict[str, Entry | None] = {}
        below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in changes.items():
            name, slash, rest = path.partition("/")
            (below[name] if slash else here)[rest or name] = entry
        for name, inner in below.items():
            old = _entry(listing.get(_encode(name)))
            sha = self._rewrite(old.sha if old and old.mode == FOLDER_MODE else None, inner)
            here[name] = Entry(FOLDER_MODE, sha) if sha else None
        for name, entry in here.items():
            if entry:
                listing[_encode(name)] = (entry.mode, entry.sha.encode())
            else:
                listing.pop(_encode(name), None)
        return self._objects.add(TREE, _serialize(listing)) if listing else None

    def _parse(self, tree: str | None) -> _Listing:
        if tree is None:
            return {}
        entries = parse_tree(self._objects.read(tree), self._objects.format.oid_length)
        return {name: (mode, sha) for name, mode, sha in entries}


def _serialize(listing: _Listing) -> bytes:
    return b"".join(serialize_tree(sorted_tree_items(listing, False)))  # type: ignore[arg-type]


def _entry(raw: tuple[int, bytes] | None) -> Entry | None:
    return Entry(raw[0], raw[1].decode()) if raw else None


def _encode(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")
