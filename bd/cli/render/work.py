"""A pool's reports as lines, and its summary."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from bd.cli.render import lists, stats
from bd.cli.render.style import aligned, paint
from bd.model import runs, times
from bd.model.text import counted, one_line, printable
from bd.work.options import Mode

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow, Row
    from bd.work.pool import Pool
    from bd.work.reports import Report, Summary

_COLOURS = {
    **dict.fromkeys(("closed", "merged", "landed"), "green"),
    **dict.fromkeys(("failed", "lost"), "red"),
    **dict.fromkeys(("waiting", "escalated", "released", "paused", "stopped", "note"), "yellow"),
}
_WORDS: dict[str, str] = {"landed": "in review", "pull_request": "PR"}
_MOST_LISTED = 10


def line(report: Report) -> str:
    event = report["event"]
    clock = f"{times.to_local(times.to_instant(report['at'])):%H:%M:%S}"
    word = _WORDS.get(event, event)
    start = f"{paint(clock, 'dim')}  {paint(f'{word:9}', _COLOURS.get(event, ''))}  "
    if "id" not in report:
        return start + one_line(report["message"].replace(".\n", ". ").replace("\n", ". "))
    text = one_line(report["message"], 300)
    if event == "started":
        text = one_line(report["title"], 60) + (f" ({text})" if text else "")
    elif cost := "spent" in report and report["spent"]["cost_usd"]:
        text += f" ({runs.dollars(cost)})"
    log = f"\n{' ' * 21}{paint(printable(report['log']), 'dim')}" if event == "failed" else ""
    return f"{start}{paint(report['id'], 'cyan')}  {text}".rstrip() + log


def totals(kinds: Iterable[str]) -> str:
    counts = Counter(kinds)
    return ", ".join(
        f"{counts[kind]:,} {_WORDS.get(kind, kind)}" for kind in _COLOURS if kind in counts
    )


def error(result: Summary) -> Iterator[str]:
    """Of a summary, only what has stopped the pool."""
    if result["hint"]:
        yield from map(printable, (result["message"], result["hint"]))


def summary(result: Summary, pool: Pool) -> Iterator[str]:
    if issues := result["issues"]:
        yield from ["", f"Worked on {counted(len(issues), 'issue')}: {totals(issues.values())}."]
        yield from aligned(stats.spending("Agents", result["spent"]))
    if result["flakes"]:
        yield f"The check is flaky: {counted(result['flakes'], 'failure')} did not repeat."
    yield from filter(None, [printable(result["message"]), printable(result["hint"])])
    now = round(time.time() * times.SECOND)
    yield from _section(
        "Waiting for a person (`bd show ID`, then `bd answer` or `bd approve`):",
        [issue for issue in result["needs_you"] if "review" not in issue or "questions" in issue],
        lambda issue: lists.need(issue, now),
        "list --needs-you",
    )
    yield from _section("In review (`bd review`):", result["in_review"], _place, "review")
    if issues:
        yield from ["", f"Logs (`bd logs ID`): {printable(str(pool.workspace.logs))}"]


def _place(issue: AnyRow) -> str:
    if "pull_request" in issue:
        return issue["pull_request"]["url"]
    if into := issue["review"].get("into"):
        return f"merged into {into}"
    return "accepted" if issue["review"]["state"] == "accepted" else issue.get("last_branch", "")


def _section(
    heading: str, issues: list[Row], remark: Callable[[AnyRow], str], whole_list: str
) -> Iterator[str]:
    if issues:
        yield from ["", heading]
        yield from lists.table(issues[:_MOST_LISTED], remark=remark, show_status=False, indent="  ")
    if len(issues) > _MOST_LISTED:
        yield f"  and {len(issues) - _MOST_LISTED:,} more; see `bd {whole_list}`"


def preview(pool: Pool) -> Iterator[str]:
    options, workspace = pool.options, pool.workspace
    if not options.agents:
        yield "Would merge these accepted changes:"
        return
    lines = [shlex.join([it.find(options.folder), *it.command[1:]]) for it in options.agents]
    yield printable(f"Would run {' and '.join(lines)}, {options.jobs} at a time")
    if options.fallback:
        yield printable(f"  or {options.fallback.line}, for a last attempt or during an outage")
    if options.mode is not Mode.IN_PLACE:
        yield printable(f"  in worktrees from {workspace.target.name}, below {workspace.worktrees}")
    if options.setup:
        yield printable(f"  after the setup `{options.setup}`")
    ending = {Mode.REVIEW: "put in review", Mode.MERGE: "merge", Mode.IN_PLACE: "close"}
    if options.pr:
        ending[Mode.REVIEW] = f"open {'and merge ' * options.merge_pull_requests}a pull request for"
    passing = f"passes `{options.check}`" if options.check else "exits 0, unchecked"
    yield printable(f"  and {ending[options.mode]} what {passing}.")
    yield "It would begin with these, and go on to what they unblock:"
