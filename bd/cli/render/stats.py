"""Totals, pace, and where a clone stands."""

from __future__ import annotations

from bd.cli.render.style import Cell, aligned
from bd.model import runs, times
from bd.model.issue import NEEDS_HUMAN
from bd.model.text import counted, one_line
from bd.model.values import Record
from bd.tracker.rows import WorkerRow

_NEEDS = {
    "pools": ("pool", " in trouble", "list --needs-you"),
    "reviews": ("change", " to review", "review"),
    "staged": ("change", " in a side branch to merge", "review"),
    "sent_back": ("issue", " sent back to you", "list --needs-you"),
    "assigned": ("issue", " newly assigned to you", "list --needs-you"),
    "mentions": ("issue", " mentioning you", "list --needs-you"),
    "stranded": ("issue", " stranded by dropped work", "list --needs-you"),
    "exhausted": ("issue", " out of attempts", "list --needs-you"),
    "escalations": ("escalation", "", f"list -l {NEEDS_HUMAN}"),
    "plans": ("plan", " to approve", "list --awaiting-approval"),
    "proposals": ("issue", " to approve", "list --needs-you"),
    "expired": ("expired lease", "", "stale --expired"),
    "returning": ("issue", " coming back again and again", "list --needs-you"),
    "reverted": ("closed issue", " whose work was reverted", "list --needs-you"),
    "conflicts": ("conflict", "", "conflicts"),
    "cycles": ("cycle", "", "dep cycles"),
    "changes": ("accepted change", " to merge", "work --merge-accepted"),
    "pull_requests": ("accepted pull request", " to merge", "forge sync --merge"),
}


def stats(result: Record) -> list[list[Cell]]:
    summary, pace = result["summary"], result["throughput"]
    counts = {**result["by_status"], "closed": summary["closed_issues"]}
    statuses = ", ".join(
        f"{count:,} {'marked blocked' if name == 'blocked' else one_line(name)}"
        for name, count in [*sorted(counts.items()), ("dropped", summary["dropped_issues"])]
        if count
    )
    rows = {
        "Issues": f"{summary['total_issues']:,}" + (f": {statuses}" if statuses else ""),
        "Work": f"{summary['ready_issues']:,} ready, {summary['blocked_issues']:,} blocked"
        + _if_any(result["not_ready"]["needs_human"], "waiting for a person"),
        "Also open": _not_ready(result["not_ready"]),
        **{
            f"Last {days} days": f"{pace[f'closed_last_{days}_days']:,} closed"
            + _if_any(pace[f"dropped_last_{days}_days"], "dropped")
            + f", {pace[f'created_last_{days}_days']:,} created"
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
    return [[(name, "dim"), (text, "")] for name, text in rows.items() if text]


def standing(result: Record, now: int) -> list[list[Cell]]:
    sync = result["sync"]
    is_behind = sync["unpushed"] or sync["fault"]
    by_command: dict[str, list[str]] = {}
    counts = result["needs_you"] | result["to_merge"]
    for kind, (noun, state, command) in _NEEDS.items():
        if count := counts[kind]:
            by_command.setdefault(command, []).append(f"{counted(count, noun)}{state}")
    needs = [f"{', '.join(parts)} (`bd {command}`)" for command, parts in by_command.items()]
    return [
        *spending("Agents, 24h", result["spent_last_24_hours"]),
        [("Remote", "dim"), (_remote(sync, now), "yellow" if is_behind else "")],
        [("Needs you", "dim"), (", ".join(needs), "yellow") if needs else ("nothing", "")],
        *([("", ""), (one_line(pool["message"]), "yellow")] for pool in result["pools"]),
    ]


def spending(heading: str, spent: runs.Spending) -> list[list[Cell]]:
    """The total, and the dearest epics and issues."""
    if not spent["total"]["runs"]:
        return []
    priced = {name: it for name, it in spent["by_issue"].items() if it["cost_usd"]}
    rows = {heading: runs.in_words(spent["total"])}
    for kind, sums in (
        ("epic ", spent["by_epic"]),
        ("", priced if len(spent["by_issue"]) > 1 else {}),
    ):
        for name, it in list(sums.items())[: runs.MOST_DEAR]:
            rows[f"  {kind}{name}"] = f"{one_line(spent['titles'][name], 40)}: {runs.in_words(it)}"
    return [[(name, "dim"), (words, "")] for name, words in rows.items()]


def workers(rows: list[WorkerRow], now: int) -> list[str]:
    def cells(row: WorkerRow) -> list[Cell]:
        left = times.spoken(times.to_instant(row["expires_at"]) - now)
        waits = row["waits_for"] and f"awaits the {row['waits_for']}"
        return [
            (one_line(f"{row['actor']} ({row['worker']})", 48), ""),
            (row["issue"], "cyan"),
            (f"ran out {left} ago", "red") if row["is_expired"] else (f"{left} left", ""),
            (one_line(waits or row["stage"] or row["step"] or "", 24), "yellow" if waits else ""),
            (one_line(row["branch"] or "", 40), "dim"),
            (f"attempt {row['attempts']}", "yellow" if row["attempts"] > 1 else "dim"),
            (one_line(row["title"], 50), ""),
        ]

    return aligned(map(cells, rows), "  ")


def _if_any(count: int, words: str) -> str:
    return f", {count:,} {words}" if count else ""


def _remote(sync: Record, now: int) -> str:
    if sync["fault"]:
        return f"none. {one_line(sync['fault'])} (`bd doctor`)"
    if sync["remote"] is None:
        return "none, so the ledger is local"
    unpushed = (
        f"{counted(sync['unpushed'], 'change')} not pushed"
        if sync["unpushed"]
        else "nothing to push"
    )
    ago = sync["last_sync"] and times.spoken(now - times.to_instant(sync["last_sync"]))
    heard = f"last synced {ago} ago" if ago else "`bd sync` fetches what others have changed"
    return f"{sync['remote']}: {unpushed}; {heard}"


def _not_ready(counts: Record) -> str:
    parts = {
        "epics": counted(counts["epics"], "epic"),
        "deferred": f"{counts['deferred']:,} deferred by a date or a parent",
        "not_work": f"{counts['not_work']:,} not work (ephemeral, pinned and the like)",
    }
    return ", ".join(words for kind, words in parts.items() if counts[kind])
