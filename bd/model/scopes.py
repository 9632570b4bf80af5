"""Scopes: globs of the paths that work may change, what they cover, and which of them overlap."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from bd.errors import InvalidInput
from bd.model.readers import as_names
from bd.model.text import quoted
from bd.model.values import Document

_LONGEST_GLOB = 500
_WILDCARD = r"[*?\[\]]"


def as_glob(text: str) -> str:
    pieces = [piece for piece in re.split(r"[/\\]", text) if piece not in ("", ".")]
    if ".." in pieces or text.startswith("!") or "{" in text:
        raise InvalidInput(
            f"{quoted(text)} cannot be a scope",
            "Give paths from the repository's root, with *, ** or ?, as in src/auth/**",
        )
    return "/".join(pieces) or "**"


def as_scope(value: object) -> list[str]:
    """An issue's scope in its stored form."""
    globs = [name.strip() for name in as_names(value)]
    for glob in globs:
        if len(glob) > _LONGEST_GLOB or not glob.isprintable():
            raise InvalidInput(
                f"{quoted(glob)} cannot be a scope",
                f"Use one line of up to {_LONGEST_GLOB} characters for each glob.",
            )
    return list(dict.fromkeys(map(as_glob, globs)))


def scope_of(issue: Document) -> list[str]:
    """The stored field may hold anything. Whatever is not a list of globs is no scope."""
    if isinstance(stored := issue.get("scope"), list):
        with suppress(InvalidInput):
            return as_scope(stored)
    return []


def in_scope(path: str, scope: Iterable[str]) -> bool:
    """Globs begin at the root. `*` stays in one folder, `**` crosses, and a folder covers all."""

    parts = path.split("/")
    for glob in scope:
        reached = {0}  # how many parts of the path the glob may have used so far
        for piece in glob.split("/"):
            if piece == "**":
                reached = set(range(min(reached), len(parts) + 1)) if reached else reached
            else:
                fitting = (at for at in reached if at < len(parts))
                reached = {at + 1 for at in fitting if _fits(parts[at], piece)}
        if len(parts) in reached or (reached and "*" not in piece):
            return True
    return False


def overlap(one: str, other: str) -> bool:
    """Whether some path could be in both globs."""
    if _holds(one, other) or _holds(other, one):
        return True
    left, right = _pieces(one), _pieces(other)
    pending, seen = [(0, 0)], set()  # how many pieces of each a common path has used
    while pending:
        if (place := pending.pop()) in seen:
            continue
        seen.add(place)
        i, j = place
        ours, theirs = left[i : i + 1], right[j : j + 1]
        if not ours and not theirs:
            return True
        if "**" in ours + theirs:
            pending += [(i + 1, j)] * len(ours) + [(i, j + 1)] * len(theirs)
        elif ours and theirs and _may_be_alike(*ours, *theirs):
            pending.append((i + 1, j + 1))
    return False


class Reserved:
    """The scopes of work under way, filed by folder so that few of them need comparing."""

    def __init__(self, scopes: Iterable[tuple[str, Sequence[str]]] = ()) -> None:
        self._at: dict[str, list[tuple[str, str]]] = {}
        self._below: dict[str, list[tuple[str, str]]] = {}
        for name, scope in scopes:
            self.add(name, scope)

    def __bool__(self) -> bool:
        return bool(self._at)

    def add(self, name: str, scope: Sequence[str]) -> None:
        for glob in scope:
            *above, stem = _stems(glob)
            self._at.setdefault(stem, []).append((name, glob))
            for folder in above:
                self._below.setdefault(folder, []).append((name, glob))

    def rivals(self, scope: Sequence[str]) -> Iterator[str]:
        """The names of the work that overlaps the scope, once for each pair of globs."""
        for glob in scope:
            for stem in _stems(glob):
                for name, other in self._at.get(stem, ()):
                    if overlap(glob, other):
                        yield name
            for name, other in self._below.get(stem, ()):
                if overlap(glob, other):
                    yield name


def _fits(name: str, piece: str) -> bool:
    return name == piece or fnmatchcase(name, piece)


def _stems(glob: str) -> list[str]:
    """The root, and each longer start of the glob that has no wildcard."""
    stems = [""]
    for piece in glob.split("/"):
        if "*" in piece or "?" in piece or "[" in piece:
            break
        stems.append(f"{stems[-1]}{piece}/")
    return stems


def _holds(folder: str, glob: str) -> bool:
    """Whether the glob is spelled as something in the folder."""
    if folder == "**" or folder.endswith("/**"):
        return glob.startswith(folder[:-2])
    return glob.startswith(f"{folder}/") and "*" not in folder.rpartition("/")[2]


def _pieces(glob: str) -> list[str]:
    # A name with an extension is taken for a file, or `**/*.md` would overlap `setup.py`.
    pieces = glob.split("/")
    is_folder = "*" not in pieces[-1] and "." not in pieces[-1][1:]
    return [*pieces, "**"] if is_folder else pieces


def _may_be_alike(one: str, other: str) -> bool:
    """Of two patterns only the fixed starts and ends are compared, which errs towards yes."""
    ours, theirs = re.split(_WILDCARD, one), re.split(_WILDCARD, other)
    if len(ours) == 1:
        return one == other if len(theirs) == 1 else _fits(one, other)
    if len(theirs) == 1:
        return _fits(other, one)
    starts_alike = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return starts_alike and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
