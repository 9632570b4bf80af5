"""What has been going on lately: the pace of work, and the latest changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, cast

from bd.errors import InvalidInput
from bd.formats import layout
from bd.model import times
from bd.model.attempts import failures_in
from bd.model.events import time_in
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT, Issue, is_live, key_of, targets
from bd.model.reviews import is_dropped
from bd.store.history import past
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase
from bd.tracker.issues.history import entry_of, heading_of

if TYPE_CHECKING:
    from bd.git.database import Database
    from bd.tracker.rows import ChangeRow


_MOST_PERIODS = 1000
# These only keep a claim alive.
_ROUTINE = ("renew ", "wait ")
_MOST_PASSED_OVER = 500


class Project(NamedTuple):
    id: str
    title: str
    total: int
    remaining: list[int]  # at the start of each period, and now


class Pace(NamedTuple):
    """Each list has a number for each period, the oldest first. Epics are not counted.

    Dropped issues are not `closed`, and are no part of a project.
    """

    starts: list[str]
    closed: list[int]
    failed: list[int]
    projects: list[Project]
    dropped: list[int]


class Activity(TrackerBase):
    def pace(self, period: str = "1h", periods: int = 24, *, projects: int = 12) -> Pace:
        """Issues `.closed` and attempts `.failed` in each period, and the first `.projects`.

        It goes by the issues as they are now, so one that was reopened counts as never closed.
        """
        length = times.parse_duration(period)
        first = (self.now() // length - periods + 1) * length
        if first < 0 or not 0 < periods <= _MOST_PERIODS:
            raise InvalidInput(
                f"Cannot look back {periods} times {period}", "Use fewer or shorter periods."
            )

        def tally(instants: Iterable[int]) -> list[int]:
            counts = Counter(min((at - first) // length, periods - 1) for at in instants)
            return [counts[number] for number in range(periods)]

        def remaining(now: int, changed: list[Issue]) -> list[int]:
            closed = tally(time_in(issue, "closed_at") for issue in changed)
            created = tally(time_in(issue, "created_at") for issue in changed)
            return [now + sum(closed[at:]) - sum(created[at:]) for at in range(periods + 1)]

        def answer(view: View) -> Pace:
            keys = _work(view, Filter(updated_after=times.to_stamp(first)), include_closed=True)
            changed = view.issues(keys)
            failures = (it for issue in changed for it in failures_in(issue.get("events", ())))
            found, dropped = [], set(Selection(view, EVERYTHING).dropped().keys(ORDERS["id"]))
            for epic in islice(_projects(view), projects):
                below = Filter(under=epic["id"])
                work = _work(view, below, include_closed=True) - dropped
                left = len(_work(view, below, include_closed=False))
                moved = [it for it in changed if key_of(it) in work and _is_open_or_done(it)]
                found.append(Project(epic["id"], epic["title"], len(work), remaining(left, moved)))
            return Pace(
                [times.to_stamp(first + number * length) for number in range(periods)],
                tally(time_in(it, "closed_at") for it in changed if not is_dropped(it)),
                tally(time_in(failure, "at") for failure in failures),
                found,
                tally(time_in(it, "closed_at") for it in changed if is_dropped(it)),
            )

        return self._read(answer)

    def latest_changes(self, limit: int = 30) -> list[ChangeRow]:
        """Like `changes`, but newest first, one row for each commit, and without renewals.

        A commit that changes several issues gives only its subject, so an import costs little.
        """

        def answer(view: View) -> list[ChangeRow]:
            git = self._ledger.git
            steps = past.latest(git, view.commit, limit and limit + _MOST_PASSED_OVER)
            news = (step for step in steps if not step.subject.startswith(_ROUTINE))
            return [_row_of(git, step) for step in islice(news, limit or None)]

        return self._read(answer)


def _work(view: View, where: Filter, *, include_closed: bool) -> set[str]:
    def keys(wanted: Filter) -> set[str]:
        return set(Selection(view, wanted).listed(include_closed=include_closed).keys(ORDERS["id"]))

    return keys(where) - keys(where._replace(types=["epic"]))


def _projects(view: View) -> Iterable[Issue]:
    epics = (view.issue(it.key) for it in Selection(view, EVERYTHING).epic_progress())
    return (epic for epic in epics if not targets(epic, PARENT))


def _is_open_or_done(issue: Issue) -> bool:
    return is_live(issue) or "closed_at" in issue


def _row_of(git: Database, step: past.Step) -> ChangeRow:
    parent = next(iter(git.commits.read(step.commit).parents), None)
    paths = [change.path for change in islice(git.changes(parent, step.commit), 2)]
    if len(paths) == 1 and layout.kind_of(paths[0]) == "issue":
        before, after = (past.document_at(git, at, paths[0]) for at in (parent, step.commit))
        if after:
            entry = entry_of(step._replace(before=before, after=after))
            named = {key: after[key] for key in ("id", "title", "status")}
            return cast("ChangeRow", {**entry, **named, "cursor": step.commit})
    return cast("ChangeRow", {**heading_of(step), "cursor": step.commit})
