"""Who changed what, and when."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bd.model import times
from bd.model.events import added
from bd.model.issue import APPEND_ONLY_FIELDS, differences
from bd.model.values import Record, content_hash
from bd.store import history
from bd.store.index.view import View
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.store.history import Step


_TRAILERS = {"worker": "Worker", "undoes": "Undoes"}

_RECENT = 20


class History(TrackerBase):
    def history(self, reference: str) -> list[Record]:
        """Each change to an issue, oldest first, with the `changes`, `comments` and `events`."""

        def answer(view: View) -> list[Record]:
            path = view.path_of(view.resolve(reference))
            return list(map(_entry, history.steps(self._ledger.git, view.commit, path)))

        return self._read(answer, [reference])

    def log(self, *, limit: int = 20) -> list[Record]:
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


def _heading(step: Step) -> Record:
    return {
        "commit": step.commit,
        "at": times.to_stamp(min(step.seconds * times.SECOND, times.LAST_INSTANT)),
        "actor": step.trailers["Actor"],
        **{key: step.trailers[name] for key, name in _TRAILERS.items() if name in step.trailers},
        "action": step.subject.partition(" ")[0].rstrip(":"),
        "subject": step.subject,
    }


def field_changes(before: Record, after: Record) -> Record:
    changes = differences(before, after)
    return {field: changes[field] for field in changes if field not in APPEND_ONLY_FIELDS}


def _entry(step: Step) -> Record:
    before, after = step.before or {}, step.after or {}
    return {
        **_heading(step),
        **({"revision": f"{step.commit}:{content_hash(after)}"} if after else {}),
        "changes": field_changes(before, after),
        **{field: added(before, after, field) for field in APPEND_ONLY_FIELDS},
    }
