"""Issues, one a line."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence

from bd.cli.render.style import (
    NARROWEST_TITLE,
    PRIORITY_COLOURS,
    STATUS_COLOURS,
    WIDEST_TITLE,
    Cell,
    aligned,
    paint,
    terminal_width,
    titled,
    width_of,
)
from bd.model import times
from bd.model.issue import is_live
from bd.model.text import listed, one_line
from bd.model.values import Record


def table(
    issues: Sequence[Record],
    *,
    lead: Callable[[Record], list[Cell]] | None = None,
    remark: Callable[[Record], str] | None = None,
    show_status: bool = True,
    indent: str = "",
) -> list[str]:
    """`lead` adds columns in front, and `remark` replaces what follows the title."""
    heads = [
        [
            *(lead(issue) if lead else ()),
            (issue["id"], "cyan"),
            (f"P{issue['priority']}", PRIORITY_COLOURS.get(issue["priority"], "")),
            *([status_cell(issue)] if show_status else ()),
            (one_line(issue["issue_type"], 16), "dim"),
        ]
        for issue in issues
    ]
    widths = [max(width_of(text) for text, _ in column) for column in zip(*heads, strict=True)]
    room = terminal_width()
    if room is not None:
        room -= len(indent) + sum(width + 2 for width in widths if width)
        if heads and room < NARROWEST_TITLE:  # long ids: the type is the least needed
            heads, room = [head[:-1] for head in heads], room + widths[-1] + 2
    rows = (
        [*head, (titled(issue["title"], (remark or usual_remark)(issue), room), "")]
        for issue, head in zip(issues, heads, strict=True)
    )
    return aligned(rows, indent)


def first_few(issues: Sequence[Record], whole_list: str, most: int = 30) -> list[str]:
    """A table set in under a heading, cut short with the command that shows the rest."""
    rest = len(issues) - most
    more = [f"  and {rest:,} more; see `{whole_list}`"] if rest > 0 else []
    return table(issues[:most], indent="  ") + more


def status_cell(issue: Record) -> Cell:
    """An open issue that waits for others shows as blocked."""
    status = "blocked" if issue.get("is_blocked") and issue["status"] == "open" else issue["status"]
    return one_line(status, 16), STATUS_COLOURS.get(status, "")


def is_overdue(issue: Record) -> bool:
    if "due_at" not in issue or not is_live(issue):
        return False
    return times.is_overdue(issue["due_at"], round(time.time() * times.SECOND))


def usual_remark(issue: Record) -> str:
    parts = ["(overdue)"] if is_overdue(issue) else []
    parts += [f"@{issue['assignee']}"] if "assignee" in issue else []
    if issue.get("claim", {}).get("provisional"):
        parts.append("(provisional)")
    if "labels" in issue:
        parts.append(f"[{listed(issue['labels'], 3)}]")
    return " ".join(parts)


def waits_for(issue: Record) -> str:
    waits = f"waits for {listed(issue['blocked_by'], 3)}" if issue.get("blocked_by") else ""
    return f"(overdue) {waits}" if is_overdue(issue) else waits


def headline(verb: str, issue: Record) -> str:
    return f"{verb} {paint(issue['id'], 'cyan')}: {one_line(issue['title'], WIDEST_TITLE)}"


def is_unchanged(receipt: Record) -> bool:
    return bool(receipt.get("before_sha256") == receipt["after_sha256"])


def outcomes(verb: str, receipts: Iterable[Record]) -> list[str]:
    return [headline("No change to" if is_unchanged(issue) else verb, issue) for issue in receipts]


def nested(issues: Sequence[Record]) -> list[str]:
    """A table in which children follow their parents, set in."""
    shown = {issue["id"]: issue for issue in issues}
    children: dict[str, list[Record]] = {}
    for issue in issues:
        children.setdefault(issue.get("parent", ""), []).append(issue)
    depths: dict[str, int] = {}
    tops = [issue for issue in issues if issue.get("parent") not in shown]
    # Issues whose parents form a cycle have no top, and come last.
    pending = [(issue, 0) for issue in reversed([*tops, *issues])]
    while pending:
        issue, depth = pending.pop()
        if issue["id"] not in depths:
            depths[issue["id"]] = depth
            pending += [(child, depth + 1) for child in reversed(children.get(issue["id"], ()))]
    return table(
        [{**shown[name], "id": "  " * min(depth, 10) + name} for name, depth in depths.items()]
    )
