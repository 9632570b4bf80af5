"""Who changed what, and when."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from bd.errors import InvalidInput
from bd.git import log
from bd.model import times
from bd.model.events import added
from bd.model.fields import APPEND_ONLY_FIELDS
from bd.model.issue import Comment, Difference, differences
from bd.model.text import one_line, same_name
from bd.model.values import Document, content_hash
from bd.store.history import past
from bd.store.index.view import View
from bd.tracker.base import TrackerBase

if TYPE_CHECKING:
    from bd.store.history.past import Step
    from bd.tracker.rows import HistoryRow


_RECENT = 20

_BY_OUTSIDER = "(An outsider has commented on the forge. `bd comments` has the words.)"


class History(TrackerBase):
    """`since` is a length of time such as `30m`, or a date. `by` is an actor or a worker."""

    def history(
        self, reference: str, *, since: str | None = None, by: str | None = None
    ) -> list[HistoryRow]:
        """Each change to an issue, oldest first, with the `changes`, `comments` and `events`."""
        start = self._first_second(since)

        def answer(view: View) -> list[HistoryRow]:
            path = view.path_of(view.resolve(reference))
            steps = past.steps(self._ledger.git, view.commit, path)
            rows = (entry_of(step) for step in steps if step.seconds >= start)
            return [row for row in rows if is_by(row, by)]

        return self._read(answer, [reference])

    def log(
        self, *, limit: int = 20, since: str | None = None, by: str | None = None
    ) -> list[HistoryRow]:
        """The latest changes to the whole ledger, newest first."""
        start = self._first_second(since)

        def answer(view: View) -> list[HistoryRow]:
            git = self._ledger.git
            if since is None and by is None:
                return list(map(heading_of, past.latest(git, view.commit, limit)))
            shas = log.since_second(git.repository, view.commit, start, by and one_line(by))
            rows = (heading_of(past.step_of(git, sha)) for sha in shas)
            return list(
                islice((row for row in rows if is_by(row, by)), min(limit, len(shas)) or None)
            )

        return self._read(answer)

    def last_changed(self) -> list[str]:
        """The ids of the issues that this actor's last change touched, if that change is recent."""

        def answer(view: View) -> list[str]:
            git = self._ledger.git
            for step in past.latest(git, view.commit, _RECENT):
                if step.trailers["Actor"] == self.identity.actor:
                    return list(map(view.id_of, past.issues_changed(git, step.commit)))
            return []

        return self._read(answer)

    def _first_second(self, since: str | None) -> int:
        if since is None:
            return 0
        with suppress(InvalidInput):  # in a date, `30m` would be months
            return (self.now() - times.parse_duration(since)) // times.SECOND
        return times.parse_when(since, self.now(), looking_back=True) // times.SECOND


def is_by(row: HistoryRow, name: str | None) -> bool:
    actors = row["actor"].split(", ") if "code_commit" in row else []
    names = (row["actor"], row.get("worker"), *actors)
    return name is None or any(same_name(one_line(name), it) for it in names)


def heading_of(step: Step) -> HistoryRow:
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
    if "Code-Commit" in step.trailers:
        _credit(row, step, step.trailers["Code-Commit"], step.trailers.get("Code-Author", ""))
    return row


def _credit(row: HistoryRow, step: Step, commit: str, author: str) -> None:
    """A close from a code commit is that commit's doing, whoever happened to sync."""
    row.update({"actor": author, "code_commit": commit, "synced_by": step.trailers["Actor"]})
    row.pop("worker", None)


def field_changes(before: Document, after: Document) -> dict[str, Difference]:
    return differences(before, after, ignoring=APPEND_ONLY_FIELDS)


def _for_any_reader(comment: Comment) -> Comment:
    """Agents follow the history too."""
    return {**comment, "text": _BY_OUTSIDER} if comment.get("is_outside") else comment


def entry_of(step: Step) -> HistoryRow:
    row, before, after = heading_of(step), step.before or {}, step.after or {}
    if after:
        row["revision"] = f"{step.commit}:{content_hash(after)}"
    row["changes"] = field_changes(before, after)
    row["comments"] = list(map(_for_any_reader, added(before, after, "comments")))
    row["events"] = added(before, after, "events")
    for event in row["events"] if "code_commit" in row else ():
        if event["type"] == "merged":  # one sync may close several issues
            _credit(row, step, str(event.get("commit")), event.get("actor", ""))
    return row
