"""Counts, progress and pace."""

from __future__ import annotations

from bd.errors import InvalidInput
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.states import state_of
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.index.selection import Selection
from bd.store.index.view import View
from bd.tracker.base import TrackerBase

GROUPINGS = ("status", "priority", "type", "assignee", "label")


class Stats(TrackerBase):
    def count(self, where: Filter = EVERYTHING, *, by: str | None = None) -> Record:
        """`{count}` of all but deleted issues, or with `by` `{total, groups: [{group, count}]}`."""
        if by is not None and by not in GROUPINGS:
            raise InvalidInput(f"Cannot count by {quoted(by)}", f"Use {', '.join(GROUPINGS)}.")

        def answer(view: View) -> Record:
            selection = Selection(view, where).listed(include_closed=True)
            if by is None:
                return {"count": selection.count()}
            groups = [
                {
                    "group": f"P{value}" if by == "priority" else value or f"(no {by})",
                    "count": count,
                }
                for value, count in selection.totals(by).items()
            ]
            return {"total": selection.count(), "groups": groups}

        return self._read(answer)

    def stats(self, where: Filter = EVERYTHING, *, within: str | None = None) -> Record:
        """`{summary, by_status, not_ready, throughput}`. Lead time runs from creation to close.

        Here and in `epics` and `export`, `within` is an id: that issue and all that is below it.
        """
        return self._read(lambda view: stats_of(view, where, within))


def _not_ready(unblocked: Selection) -> Record:
    """The open issues that are neither ready nor blocked, by the first reason that fits."""
    totals = {"epics": 0, "deferred": 0, "not_work": 0}
    for situation, count in unblocked.listed(include_closed=False).situations().items():
        if not situation.is_workable:
            totals["not_work"] += count
        elif situation.is_epic:
            totals["epics"] += count
        elif state_of(situation) == "deferred":
            totals["deferred"] += count
    return totals


def stats_of(view: View, where: Filter = EVERYTHING, within: str | None = None) -> Record:
    def chosen(more: Filter = EVERYTHING) -> Selection:
        return Selection(view, more).narrowed(where).within(within)

    def issues() -> Selection:
        return chosen().listed(include_closed=True)

    by_status = issues().totals()
    import statistics

    lead_times = issues().dropped(False).lead_times() or [0]
    mean, median = statistics.fmean(lead_times), statistics.median(lead_times)
    week, month = (issues().moved_since(view.now - n * times.DAY) for n in (7, 30))
    dropped = issues().dropped().count()
    ready = chosen().ready().count()
    progress = issues().epic_progress()
    return {
        "summary": {
            "total_issues": sum(by_status.values()),
            **{
                f"{status}_issues": by_status.get(status, 0)
                for status in ("open", "in_progress", "in_review", "deferred", "pinned")
            },
            "closed_issues": by_status.get("closed", 0) - dropped,
            "dropped_issues": dropped,
            "blocked_issues": chosen().listed(include_closed=False).in_state("blocked").count(),
            "ready_issues": ready,
            "epics_eligible_for_closure": sum(it.is_complete for it in progress),
            "average_lead_time_hours": round(mean / times.HOUR, 2),
            "median_lead_time_hours": round(median / times.HOUR, 2),
        },
        "by_status": by_status,
        "not_ready": {
            **_not_ready(chosen(Filter(statuses=["open"], blocked=False))),
            "needs_human": chosen().startable().count() - ready,
        },
        "throughput": {
            "closed_last_7_days": week[0],
            "closed_last_30_days": month[0],
            "dropped_last_7_days": week[1],
            "dropped_last_30_days": month[1],
            "created_last_7_days": week[2],
            "created_last_30_days": month[2],
        },
    }
