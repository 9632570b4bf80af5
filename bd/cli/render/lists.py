"""Issues, one a line."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from bd.cli.render.style import (
    PRIORITY_COLOURS,
    STATUS_COLOURS,
    Cell,
    aligned,
    paint,
    terminal_width,
)
from bd.model.text import listed, one_line
from bd.model.values import Record

_WIDEST_TITLE = 100
_NARROWEST_TITLE = 24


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
    used = len(indent) + sum(
        max(len(text) for text, _ in column) + 2 for column in zip(*heads, strict=True)
    )
    columns = terminal_width()
    rows = []
    for issue, head in zip(issues, heads, strict=True):
        extra = one_line((remark or usual_remark)(issue), 80)
        room = max(columns - used - len(extra) - 3, _NARROWEST_TITLE) if columns else _WIDEST_TITLE
        title = one_line(issue["title"], room)
        rows.append([*head, (f"{title}  {paint(extra, 'dim')}" if extra else title, "")])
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


def usual_remark(issue: Record) -> str:
    parts = [f"@{issue['assignee']}"] if "assignee" in issue else []
    if issue.get("claim", {}).get("provisional"):
        parts.append("(provisional)")
    if "labels" in issue:
        parts.append(f"[{listed(issue['labels'], 3)}]")
    return " ".join(parts)


def waits_for(issue: Record) -> str:
    return f"waits for {listed(issue['blocked_by'], 3)}" if issue.get("blocked_by") else ""


def headline(verb: str, issue: Record) -> str:
    return f"{verb} {paint(issue['id'], 'cyan')}: {one_line(issue['title'], _WIDEST_TITLE)}"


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
