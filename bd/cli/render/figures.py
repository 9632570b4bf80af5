"""Totals, pace, and where a clone stands."""

from __future__ import annotations

from bd.cli.render.style import Cell
from bd.model import times
from bd.model.text import counted, one_line
from bd.model.values import Record


def stats(result: Record) -> list[list[Cell]]:
    summary, pace = result["summary"], result["throughput"]
    statuses = ", ".join(
        f"{count:,} {one_line(name)}" for name, count in result["by_status"].items()
    )
    rows = {
        "Issues": f"{summary['total_issues']:,}" + (f": {statuses}" if statuses else ""),
        "Work": f"{summary['ready_issues']:,} ready, {summary['blocked_issues']:,} blocked",
        **{
            f"Last {days} days": f"{pace[f'closed_last_{days}_days']:,} closed, "
            f"{pace[f'created_last_{days}_days']:,} created"
            for days in (7, 30)
        },
    }
    if summary["closed_issues"]:
        median, mean = (
            times.spoken(round(summary[f"{kind}_lead_time_hours"] * times.HOUR))
            for kind in ("median", "average")
        )
        rows["Lead time"] = f"median {median}, mean {mean}"
    if eligible := summary["epics_eligible_for_closure"]:
        rows["Epics"] = f"{eligible:,} can be closed with `bd epic close-eligible`"
    return [[(name, "dim"), (text, "")] for name, text in rows.items()]


def standing(result: Record, now: int) -> list[list[Cell]]:
    sync = result["sync"]
    if sync["remote"] is None:
        remote = "none, so the ledger is local"
    else:
        unpushed = (
            f"{counted(sync['unpushed'], 'change')} not pushed"
            if sync["unpushed"]
            else "all pushed"
        )
        ago = sync["last_sync"] and times.spoken(now - times.to_instant(sync["last_sync"]))
        remote = f"{sync['remote']}: {unpushed}, " + (
            f"synced {ago} ago" if ago else "not yet synced"
        )
    rows = [[("Remote", "dim"), (remote, "yellow" if sync["unpushed"] else "")]]
    if result["conflicts"]:
        rows.append([("Conflicts", "dim"), (f"{result['conflicts']:,}; see `bd conflicts`", "red")])
    return rows
