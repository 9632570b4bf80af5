"""Who changed what, and when."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.model import times
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS
from bd.model.issue import Difference, differences
from bd.model.values import Document, content_hash
from bd.store import history
from bd.store.index.view import View
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.store.history import Step
    from bd.tracker.rows import HistoryRow


_RECENT = 20


class History(TrackerBase):
    def history(self, reference: str) -> list[HistoryRow]:
        """Each change to an issue, oldest first, with the `changes`, `comments` and `events`."""

        def answer(view: View) -> list[HistoryRow]:
            path = view.path_of(view.resolve(reference))
            return list(map(_entry, history.steps(self._ledger.git, view.commit, path)))

        return self._read(answer, [reference])

    def log(self, *, limit: int = 20) -> list[HistoryRow]:
        """The latest changes to the whole ledger, newest first."""

        return self._read(
            lambda view: [
                _heading(step) for step in history.latest(self._ledger.git, view.commit, limit)
            ]
        )

    def last_changed(self) -> list[str]:
        """The ids of the issues that this actor's last change touched, if that change is recent."""

        def answer(view: View) -> list[str]:
            git = self._ledger.git
            for step in history.latest(git, view.commit, _RECENT):
                if step.trailers["Actor"] == self.identity.actor:
                    return list(map(view.id_of, history.issues_changed(git, step.commit)))
            return []

        return self._read(answer)


def _heading(step: Step) -> HistoryRow:
    row: HistoryRow = {
        "commit": step.commit,
        "at": times.to_stamp(min(step.seconds * times.SECOND, times.LAST_INSTANT)),
        "actor": step.trailers["Actor"],
        "action": step.subject.partition(" ")[0].rstrip(":"),
        "subject": step.subject,
    }
    if "Worker" in step.trailers:
        row["worker"] = step.trailers["Worker"]
    if "Undoes" in step.trailers:
        row["undoes"] = step.trailers["Undoes"]
    return row


def field_changes(before: Document, after: Document) -> dict[str, Difference]:
    changes = differences(before, after)
    return {field: changes[field] for field in changes if field not in APPEND_ONLY_FIELDS}


def _entry(step: Step) -> HistoryRow:
    row, before, after = _heading(step), step.before or {}, step.after or {}
    if after:
        row["revision"] = f"{step.commit}:{content_hash(after)}"
    row["changes"] = field_changes(before, after)
    row["comments"] = added(before, after, "comments")
    row["events"] = added(before, after, "events")
    return row
