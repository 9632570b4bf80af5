"""Counts, progress and pace."""

from __future__ import annotations

from bd.errors import InvalidInput
from bd.model import times
from bd.model.filters import EVERYTHING, Filter
from bd.model.issue import PARENT
from bd.model.text import quoted
from bd.model.values import Record
from bd.store.selection import Selection
from bd.store.view import View
from bd.tracker import shapes
from bd.tracker.base import TrackerBase

GROUPINGS = ("status", "priority", "type", "assignee", "label")
_EPIC_PROGRESS = f"""
SELECT epic.key, count(*), sum(NOT child.live) FROM issues epic
CROSS JOIN edges ON target = epic.key AND kind = '{PARENT}'
CROSS JOIN issues child ON child.key = source
WHERE epic.live AND epic.type = 'epic' AND child.status != 'deleted'
GROUP BY epic.key ORDER BY epic.priority, epic.created, epic.key
"""


class Statistics(TrackerBase):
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

    def stats(self) -> Record:
        """`{summary, by_status, not_ready, throughput}`. Lead time runs from creation to close."""
        return self._read(stats_of)

    def epics(self, *, eligible_only: bool = False) -> list[Record]:
        """The progress of each unclosed epic that has children."""

        def answer(view: View) -> list[Record]:
            return [
                {
                    "epic": shapes.issue(self._ledger, view.issue(key)),
                    "total_children": total,
                    "closed_children": closed,
                    "eligible_for_close": closed == total,
                }
                for key, total, closed in view.index.rows(_EPIC_PROGRESS)
                if closed == total or not eligible_only
            ]

        return self._read(answer)

    def close_eligible_epics(self, *, dry_run: bool = False) -> list[Record]:
        """Close each epic whose children are all closed, unless it waits for something else."""
        epics = [entry["epic"] for entry in self.epics(eligible_only=True)]
        waiting = self._read(
            lambda view: [
                epic for epic in epics if (node := view.node(epic["id"])) and node.blockers
            ]
        )
        for epic in waiting:
            self._warn(f"{epic['id']} stays open: it waits for other work.")
        epics = [epic for epic in epics if epic not in waiting]
        if dry_run or not epics:
            return epics
        return self._change(
            "close",
            [epic["id"] for epic in epics],
            lambda tx, epic: epic.update(status="closed", close_reason="All children are closed"),
        )


def _not_ready(view: View) -> Record:
    """The open issues that are neither ready nor blocked, by the first reason that fits."""
    reason = (
        "CASE WHEN NOT workable THEN 'not_work' WHEN type = 'epic' THEN 'epics' "
        f"WHEN hidden_until > {view.now} THEN 'deferred' END"
    )
    totals = Selection(view, EVERYTHING).where("status = 'open' AND NOT blocked").totals(reason)
    return {name: totals.get(name, 0) for name in ("epics", "deferred", "not_work")}


def stats_of(view: View) -> Record:
    def issues() -> Selection:
        return Selection(view, EVERYTHING).listed(include_closed=True)

    by_status = issues().totals()
    # An issue imported without a creation time has no lead time.
    closed = Selection(view, EVERYTHING).where("closed >= created AND created > 0")
    lead_times = sorted(span for (span,) in closed.columns("closed - created"))
    mean = sum(lead_times) / len(lead_times) if lead_times else 0
    middle = len(lead_times) // 2
    median = (lead_times[middle] + lead_times[~middle]) / 2 if lead_times else 0
    week, month = view.now - times.WEEK, view.now - 30 * times.DAY
    [recent] = issues().columns(
        f"total(closed >= {week}), total(closed >= {month}), "
        f"total(created >= {week}), total(created >= {month})"
    )
    names = [f"{event}_last_{days}_days" for event in ("closed", "created") for days in (7, 30)]
    progress = view.index.rows(_EPIC_PROGRESS)
    return {
        "summary": {
            "total_issues": sum(by_status.values()),
            **{
                f"{status}_issues": by_status.get(status, 0)
                for status in ("open", "in_progress", "in_review", "closed", "deferred", "pinned")
            },
            "blocked_issues": Selection(view, Filter(blocked=True))
            .listed(include_closed=False)
            .count(),
            "ready_issues": Selection(view, EVERYTHING).ready().count(),
            "epics_eligible_for_closure": sum(total == done for _, total, done in progress),
            "average_lead_time_hours": round(mean / times.HOUR, 2),
            "median_lead_time_hours": round(median / times.HOUR, 2),
        },
        "by_status": by_status,
        "not_ready": _not_ready(view),
        "throughput": dict(zip(names, map(int, recent), strict=True)),
    }
