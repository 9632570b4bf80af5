"""What each worker has been shown of each issue, so that its decisions apply to nothing else.

A part of an issue, such as its plan or its notes, is a list of pieces: the plan's hash, the ids of
questions, or lines of text. Only hashes of them are kept, in one file for each worker and issue.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from bd.model import proposals, questions
from bd.model.events import Identity
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import OwnFields, by_name, key_of
from bd.model.text import folded
from bd.model.values import sha256_of
from bd.store.local.state import StateFolder

PLAN, QUESTIONS, PROPOSAL = "plan", "questions", "proposal"
PARTS = (PLAN, QUESTIONS, PROPOSAL, *PROSE_FIELDS)

_NOTICES = "notices"
_FOLDER = "shown"
_WHOLE_CLONE = ""  # stands for a worker: it has seen every plan and question that was written here
_MOST_MARKS = 50_000
_SECONDS_KEPT = 90 * 24 * 3600


def pieces(issue: OwnFields | None, part: str) -> list[str]:
    if issue is None:
        return []
    if part == PLAN:
        return [str(issue["plan"].get("hash"))] if "plan" in issue else []
    if part == QUESTIONS:
        return [question["id"] for question in questions.open_questions(issue)]
    if part == PROPOSAL:
        return [filing["id"]] if (filing := proposals.proposal_of(issue)) else []
    return lines_of(by_name(issue).get(part) or "")


def _pieces_of_row(row: OwnFields, part: str) -> list[str]:
    """A row of a list has its questions worked out, and lacks the events behind them."""
    if part == QUESTIONS and (asked := by_name(row).get("questions")):
        return [question["id"] for question in asked]
    if part == PROPOSAL and (proposal := by_name(row).get("proposal")):
        return [proposal["id"]]
    return pieces(row, part)


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def written_by(actor: str, part: str) -> str:
    """The name of the part that holds the pieces which this worker wrote as `actor`."""
    return f"{part} by {actor}"


class Shown:
    """One worker's record. What is added counts at once, and for later commands once it is kept."""

    def __init__(self, state: StateFolder, viewer: str) -> None:
        self._state = state
        self._viewer = viewer
        self._in_memory: dict[str, set[str]] = {}

    def add(self, rows: Iterable[OwnFields], parts: Collection[str], *, keep: bool) -> None:
        for row in rows:
            self.add_pieces(key_of(row), {it: _pieces_of_row(row, it) for it in parts}, keep=keep)

    def add_pieces(self, key: str, by_part: dict[str, list[str]], *, keep: bool) -> None:
        marks = [_mark(part, piece) for part, found in by_part.items() for piece in found]
        if keep:
            self._keep(self._viewer, key, marks)
        elif marks:
            self._in_memory.setdefault(key, set()).update(marks)

    def add_written(self, before: OwnFields | None, after: OwnFields, actor: str) -> None:
        """Whoever wrote something has seen it."""
        new = {}
        for part in PARTS if before else (PLAN, QUESTIONS):
            old = set(pieces(before, part))
            new[part] = [piece for piece in pieces(after, part) if piece not in old]
        own = {written_by(actor, "notes"): new.get("notes", [])}
        self.add_pieces(key_of(after), new | own, keep=True)
        asked = [_mark(part, piece) for part in (PLAN, QUESTIONS) for piece in new[part]]
        self._keep(_WHOLE_CLONE, key_of(after), asked)

    def unseen(self, key: str, part: str, found: Iterable[str]) -> list[str]:
        """Those of the pieces that this worker has not been shown.

        Until it is shown a plan or a question, those that were written in this clone count as seen.
        """
        marks = self._marks(key, part) or set(self._kept(_WHOLE_CLONE, key))
        return [piece for piece in found if _mark(part, piece) not in marks]

    def add_notices(self, who: Identity, key: str, ids: Iterable[str], *, keep: bool) -> None:
        marks = [_mark(_NOTICES, it) for it in ids]
        if keep:
            self._keep(_reader(who), key, marks)
        elif marks:
            self._in_memory.setdefault(key, set()).update(marks)

    def unseen_notices(self, who: Identity, key: str, ids: Iterable[str]) -> list[str]:
        marks = self._in_memory.get(key, set()).union(self._kept(_reader(who), key))
        return [it for it in ids if _mark(_NOTICES, it) not in marks]

    def has_any(self, key: str, part: str) -> bool:
        return bool(self._marks(key, part))

    def _marks(self, key: str, part: str) -> set[str]:
        known = self._in_memory.get(key, set()).union(self._kept(self._viewer, key))
        start = _mark(part, "")[:4]
        return {mark for mark in known if mark.startswith(start)}

    def _kept(self, viewer: str, key: str) -> list[str]:
        return self._state.read(_file_of(viewer, key)).decode("ascii", "ignore").split()

    def _keep(self, viewer: str, key: str, marks: list[str]) -> None:
        kept = self._kept(viewer, key) if marks else []
        if set(marks).issubset(kept):
            return
        name, newest = _file_of(viewer, key), list(dict.fromkeys([*kept, *marks]))[-_MOST_MARKS:]
        with suppress(OSError):  # a read must work in a folder that cannot be written
            self._state.write(name, "\n".join(newest).encode())
            if name.endswith("00"):  # now and then
                self._state.remove_older(_FOLDER, _SECONDS_KEPT)


def _reader(who: Identity) -> str:
    """A person is one reader in all worktrees. An agent with their name does not read for them."""
    return f"reader {folded(who.actor)} {who.worker if who.explicit_worker else ''}"


def _mark(part: str, piece: str) -> str:
    return sha256_of(part)[:4] + sha256_of(piece)[:12]


def _file_of(viewer: str, key: str) -> str:
    return f"{_FOLDER}/{sha256_of(f'{viewer} {key}')[:24]}"
