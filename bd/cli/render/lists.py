"""Issues, one a line."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from bd.cli.render.style import (
    NARROWEST_TITLE,
    PRIORITY_COLOURS,
    STATUS_COLOURS,
    WIDEST_TITLE,
    Cell,
    aligned,
    paint,
    person,
    terminal_width,
    titled,
    width_of,
)
from bd.model import claims, ids, times
from bd.model.needs import NOTICE_KINDS, NeedKind, NoticeRow
from bd.model.text import counted, listed, one_line

if TYPE_CHECKING:
    from bd.tracker.rows import AnyRow, Receipt


_DEEDS = {"assigned": "assigned it to you", "sent_back": "sent it back", "mentions": "wrote"}


def table(
    issues: Sequence[AnyRow],
    *,
    lead: Callable[[AnyRow], list[Cell]] | None = None,
    remark: Callable[[AnyRow], str] | None = None,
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


def first_few(issues: Sequence[AnyRow], whole_list: str, most: int = 30) -> list[str]:
    """A table set in under a heading, cut short with the command that shows the rest."""
    rest = len(issues) - most
    more = [f"  and {rest:,} more; see `{whole_list}`"] if rest > 0 else []
    return table(issues[:most], indent="  ") + more


def status_cell(issue: AnyRow) -> Cell:
    """An open or deferred issue shows its state, since others or the date may decide that."""
    status = issue["status"]
    if issue.get("is_dropped"):
        return "dropped", "dim"
    if status in ("open", "deferred") and "state" in issue:
        status = "open" if issue["state"] == "ready" else issue["state"]
    return one_line(status, 16), STATUS_COLOURS.get(status, "")


def usual_remark(issue: AnyRow) -> str:
    if "peer" in issue:
        return f"({issue['peer']['news']})"
    parts = ["(overdue)"] if issue.get("is_overdue") else []
    if "assignee" in issue:
        worker = issue["claim"]["worker"] if "claim" in issue else None
        parts.append(f"@{person(issue['assignee'], worker)}")
    if "claim" in issue and issue["claim"]["provisional"]:
        parts.append("(provisional)")
    if "labels" in issue:
        parts.append(f"[{listed(issue['labels'], 3)}]")
    return " ".join(parts)


def due(issue: AnyRow) -> str:
    date = f"due {times.shown(issue['due_at'])}" if "due_at" in issue else ""
    return f"{date} {usual_remark(issue)}"


def passed_over(issue: AnyRow) -> str:
    return f"(not next: {issue['passed_over']['message']})" if "passed_over" in issue else ""


def need(issue: AnyRow, now: int) -> str:
    """Why an issue is in a list of what needs you."""
    return "; ".join(_need(issue, kind, now) for kind in issue.get("needs", ()))


def _need(issue: AnyRow, kind: NeedKind, now: int) -> str:
    if kind in NOTICE_KINDS:
        return notice([it for it in issue["notices"] if it["kind"] == kind][-1])
    words: dict[NeedKind, Callable[[], str]] = {
        "reverted": lambda: f"closed, but {reverted(issue)}",
        "exhausted": lambda: issue["questions"][-1]["text"],
        "escalations": lambda: issue["questions"][-1]["text"],
        "plans": lambda: "a plan to approve",
        "proposals": lambda: f"to approve: {issue['proposal']['reason']}",
        "reviews": lambda: _to_review(issue),
        "staged": lambda: f"in {issue['review']['into']}, which waits to be merged",
        "stranded": lambda: f"stranded: {issue['stranded'][0]['dropped']} was dropped",
        "expired": lambda: claims.held_in_words(issue["claim"], now),
        "conflicts": lambda: "a conflict",
        "returning": lambda: f"given back {counted(issue['attempts']['returns'], 'time')}",
        "cycles": lambda: "in a cycle",
    }
    return words[kind]()


def pull_request(issue: AnyRow) -> str:
    from bd.model.pull_request_rows import in_words  # most ledgers have none

    return f"#{issue['pull_request']['number']}: {in_words(issue['pull_request'])}"


def _to_review(issue: AnyRow) -> str:
    if "pull_request" in issue:
        return f"to review in {pull_request(issue)}"
    author = issue.get("landing", {}).get("actor") or issue.get("assignee")
    reviewer = issue["review"].get("reviewer")
    parts = ["to review", author and f"from {author}", reviewer and f"back for {reviewer}"]
    return ", ".join(filter(None, parts))


def notice(told: NoticeRow) -> str:
    deed = f"{told['actor'] or 'someone'} {_DEEDS[told['kind']]}"
    return f"{deed}: {told['text']}" if told["text"] else deed


def reverted(issue: AnyRow) -> str:
    it = issue["reverted"]
    return f"{it['commit'][:10]} was reverted on {it['branch']} by {it['revert'][:10]}"


def blockers(issue: AnyRow) -> list[str]:
    """Their ids. One in a peer cannot be looked up in a list, so it is described."""
    described = {
        it["id"].lower(): f"{it['peer']['id']} ({one_line(it['title'], 40)}: {it['peer']['news']})"
        for it in issue.get("peer_blockers", ())
    }
    described |= {it["dropped"]: f"{it['dropped']} (dropped)" for it in issue.get("stranded", ())}
    return [described.get(name, name) for name in issue["blocked_by"]]


def waits_for(issue: AnyRow) -> str:
    waits = f"waits for {listed(blockers(issue), 3)}" if issue.get("blocked_by") else ""
    return f"(overdue) {waits}" if issue.get("is_overdue") else waits


def headline(verb: str, issue: AnyRow) -> str:
    return f"{verb} {paint(issue['id'], 'cyan')}: {one_line(issue['title'], WIDEST_TITLE)}"


def is_unchanged(receipt: Receipt) -> bool:
    return bool(receipt.get("before_sha256") == receipt["after_sha256"])


def outcomes(verb: str, receipts: Iterable[AnyRow]) -> list[str]:
    return [headline("No change to" if is_unchanged(issue) else verb, issue) for issue in receipts]


def nested(
    issues: Sequence[AnyRow], *, as_planned: bool, remark: Callable[[AnyRow], str] | None = None
) -> list[str]:
    """A table in which children follow their parents, set in: `as_planned`, the oldest first."""
    shown = {issue["id"]: issue for issue in issues}
    children: dict[str, list[AnyRow]] = {}
    for issue in sorted(issues, key=_birth) if as_planned else issues:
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
        [{**shown[name], "id": "  " * min(depth, 10) + name} for name, depth in depths.items()],
        remark=remark,
    )


def _birth(issue: AnyRow) -> tuple[int, str]:
    return times.to_instant(issue["created_at"]), ids.in_order(issue["id"])
