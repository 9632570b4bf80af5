"""A pool's reports as lines, and its summary."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bd.cli.render import lists
from bd.cli.render.style import paint
from bd.model import times
from bd.model.text import counted, one_line, printable

if TYPE_CHECKING:
    from bd.work.pool import Pool
    from bd.work.reports import Report, Summary

_COLOURS = {
    **dict.fromkeys(("closed", "merged", "landed"), "green"),
    **dict.fromkeys(("failed", "lost"), "red"),
    **dict.fromkeys(("waiting", "escalated", "released", "stopped", "note"), "yellow"),
}
_MOST_LISTED = 10


def line(report: Report) -> str:
    event = report["event"]
    clock = f"{times.to_local(times.to_instant(report['at'])):%H:%M:%S}"
    start = f"{paint(clock, 'dim')}  {paint(f'{event:9}', _COLOURS.get(event, ''))}  "
    if "id" not in report:
        return start + one_line(report["message"].replace(".\n", " ").replace("\n", ". "))
    text = f"{paint(report['id'], 'cyan')}: {one_line(report['title'], 50)}"
    text += f" — {one_line(report['message'], 300)}" if report["message"] else ""
    return start + text + (paint(f"  {printable(report['log'])}", "dim") * (event == "failed"))


def totals(kinds: Iterable[str]) -> str:
    counts = Counter(kinds)
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in _COLOURS if kind in counts)


def summary(result: Summary, pool: Pool) -> Iterator[str]:
    if issues := result["issues"]:
        yield from ["", f"Worked on {counted(len(issues), 'issue')}: {totals(issues.values())}."]
    yield from filter(None, [printable(result["message"]), printable(result["hint"])])
    now = round(time.time() * times.SECOND)
    if waiting := result["needs_you"]:
        yield from ["", "Waiting for a person (`bd show ID`, then `bd answer` or `bd approve`):"]
        yield from lists.table(
            waiting[:_MOST_LISTED],
            remark=lambda issue: lists.need(issue, now),
            show_status=False,
            indent="  ",
        )
        if len(waiting) > _MOST_LISTED:
            yield f"  and {len(waiting) - _MOST_LISTED:,} more; see `bd list --needs-you`"
    if landed := result["in_review"]:
        yield from ["", "In review (merge and push the branch, then run `bd sync`):"]
        yield from lists.table(
            landed[:_MOST_LISTED],
            remark=lambda issue: issue.get("last_branch", ""),
            show_status=False,
            indent="  ",
        )
        if len(landed) > _MOST_LISTED:
            yield f"  and {len(landed) - _MOST_LISTED:,} more; see `bd list --status in_review`"
    if issues:
        yield from ["", f"Logs: {printable(str(pool.site.logs))}"]


def preview(pool: Pool) -> Iterator[str]:
    orders, worktrees = pool.orders, pool.site.worktrees
    yield printable(f"Would run {shlex.join(orders.command)}, {orders.jobs} at a time")
    if worktrees:
        yield printable(f"  in worktrees from {worktrees.upstream}, below {worktrees.folder}")
    ending = "merge" if orders.merge else "land" if worktrees else "close"
    yield f"  and {ending} what {'passes the check' if orders.check else 'exits 0, unchecked'}."
    yield "It would begin with these, and go on to what they unblock:"
