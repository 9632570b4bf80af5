"""What has been going on lately: the pace of work, and the latest changes."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, cast

from bd.errors import InvalidInput
from bd.formats import layout
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT, Issue, targets
from bd.store.history import past
from bd.store.index.happenings import happened
from bd.store.index.selection import Selection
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
    """Each list has a number for each period, the oldest first. The last period ends now.

    Dropped issues are not `closed`. They and epics are no part of what remains.
    """

    starts: list[str]
    closed: list[int]
    failed: list[int]  # attempts
    projects: list[Project]
    dropped: list[int]
    failing: list[int]  # the issues of those attempts
    remaining: list[int]  # of all work, at the start of each period, and now
    remaining_in_no_project: list[int]


class Activity(TrackerBase):
    def pace(
        self, period: str = "1h", periods: int = 24, *, projects: int = 12, since: str | None = None
    ) -> Pace:
        """Issues `.closed` and attempts `.failed` in each period, and the first `.projects`.

        With `since`, the periods divide the time since then. It goes by the issues as they are
        now, so one that was reopened counts as never closed.
        """
        end = self.now() + 1
        first = end - periods * times.parse_duration(period)
        first = times.parse_when(since, end, looking_back=True) if since else first
        if not (0 <= first < end and 0 < periods <= _MOST_PERIODS):
            span = f"to {since}" if since else f"{periods} times {period}"
            raise InvalidInput(f"Cannot look back {span}", "Choose a shorter span of the past.")
        starts = [first + (end - first) * number // periods for number in range(periods)]

        def period_of(instant: int) -> int:
            return bisect_right(starts, instant) - 1

        def tally(instants: Iterable[int]) -> list[int]:
            counts = Counter(map(period_of, instants))
            return [counts[number] for number in range(periods)]

        def remaining(view: View, where: Filter) -> list[int]:
            left, created, closed = _work(view, where).lives_since(first)
            made, done = tally(created), tally(closed)
            return [left + sum(done[at:]) - sum(made[at:]) for at in range(periods + 1)]

        def project(view: View, epic: Issue) -> Project:
            below = Filter(under=epic["id"])
            total = _work(view, below).listed(include_closed=True).dropped(False).count()
            return Project(epic["id"], epic["title"], total, remaining(view, below))

        def answer(view: View) -> Pace:
            found = happened(view, ("merged", "closed", "dropped", "failed"), first, end)
            left, has_projects = remaining(view, EVERYTHING), any(islice(_projects(view), 1))
            failing = {(key, starts[period_of(at)]) for key, kind, at in found if kind == "failed"}
            return Pace(
                list(map(times.to_stamp, starts)),
                tally(at for _, kind, at in found if kind in ("merged", "closed")),
                tally(at for _, kind, at in found if kind == "failed"),
                [project(view, epic) for epic in islice(_projects(view), projects)],
                tally(at for _, kind, at in found if kind == "dropped"),
                tally(at for _, at in failing),
                left,
                remaining(view, Filter(no_project=True)) if has_projects else left,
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


def _work(view: View, where: Filter) -> Selection:
    return Selection(view, where._replace(without_types=["epic"]))


def _projects(view: View) -> Iterable[Issue]:
    epics = (view.issue(it.key) for it in Selection(view, EVERYTHING).epic_progress())
    return (epic for epic in epics if not targets(epic, PARENT))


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
