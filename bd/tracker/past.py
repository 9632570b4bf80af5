"""What has happened, and taking one's own last change back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.model import times
from bd.model.events import added
from bd.model.issue import APPEND_ONLY_FIELDS, differences
from bd.model.values import Record, content_hash
from bd.store.view import View
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.store.history import Step

_TRAILERS = {"worker": "Worker", "undoes": "Undoes"}


class Past(TrackerBase):
    def history(self, reference: str) -> list[Record]:
        """Each change to an issue, oldest first, with the `changes`, `comments` and `events`."""
        from bd.store import history

        def answer(view: View) -> list[Record]:
            path = view.file_column("path", view.resolve(reference)) or ""
            return list(map(_entry, history.steps(self._ledger, view.index.meta("commit"), path)))

        return self._read(answer, [reference])

    def log(self, *, limit: int = 20) -> list[Record]:
        """The latest changes to the whole ledger, newest first."""
        from bd.store import history

        return self._read(
            lambda view: [
                _heading(step)
                for step in history.latest(self._ledger, view.index.meta("commit"), limit)
            ]
        )

    def undo(self) -> Record:
        """Reverse this worker's last change with a new commit, unless someone has built on it.

        Returns `{undone, subject, issues}`, each issue with the `changes` that the undo made.
        Calling it again goes one change further back.
        """
        from bd.formats.layout import issue_path
        from bd.tracker.undoing import undo_last

        written = self._write(lambda tx: undo_last(self._ledger, tx))
        step, issues = written.value
        receipts = self._receipts(written, issues)
        for receipt in receipts:
            before, after = written.tx.edits.get(issue_path(receipt["id"]), (None, None))
            receipt["changes"] = _changes(before or {}, after or {})
        return {"undone": step.commit, "subject": step.subject, "issues": receipts}


def _heading(step: Step) -> Record:
    return {
        "commit": step.commit,
        "at": times.to_stamp(min(step.seconds * times.SECOND, times.LAST_INSTANT)),
        "actor": step.trailers["Actor"],
        **{key: step.trailers[name] for key, name in _TRAILERS.items() if name in step.trailers},
        "action": step.subject.partition(" ")[0].rstrip(":"),
        "subject": step.subject,
    }


def _changes(before: Record, after: Record) -> Record:
    changes = differences(before, after)
    return {field: changes[field] for field in changes if field not in APPEND_ONLY_FIELDS}


def _entry(step: Step) -> Record:
    before, after = step.before or {}, step.after or {}
    return {
        **_heading(step),
        **({"revision": f"{step.commit}:{content_hash(after)}"} if after else {}),
        "changes": _changes(before, after),
        **{field: added(before, after, field) for field in APPEND_ONLY_FIELDS},
    }
