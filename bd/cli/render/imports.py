"""What an import did, or would do."""

from __future__ import annotations

from collections.abc import Iterator

from bd.model.text import counted, listed, one_line, quoted
from bd.tracker.transfer.report import ImportReport, PlanReport, TreeRow

_MOST_NOTES_SHOWN = 20
_MOST_HEADINGS_SHOWN = 30
_BOXES = {"open": "[ ]", "closed": "[x]"}


def summary(report: ImportReport, *, show_all: bool) -> Iterator[str]:
    keys = ("created", "updated", "skipped", "repaired")
    counts = [f"{report.get(key):,} {key}" for key in keys]
    counts += [counted(report["memories"], "memory", "memories")] if report["memories"] else []
    verb = "Would import" if report.get("dry_run") else "Imported"
    yield f"{verb} {one_line(report['source'])} ({report['format']}): {', '.join(counts)}"
    yield from _column_lines(report, show_all)
    if "plan" in report:
        if report.get("dry_run"):
            yield from _tree_lines(report["plan"]["tree"], set(report["ids"]))
        yield from _plan_lines(report["plan"], show_all)
    if names := report["conflicted"]:
        amount = counted(len(names), "issue")
        yield f"  conflicts in {amount} ({listed(names, 3)}); see `bd conflicts`"
    if edges := [f"{it['issue_id']} → {it['depends_on_id']}" for it in report["dangling"]]:
        amount = counted(len(edges), "dependency", "dependencies")
        yield f"  {amount} on a missing issue, which blocks nothing: {one_line(listed(edges, 3))}"
    notes = [f"kept {reason}" for reason in report["kept"]] + report["repairs"]
    yield from _first(notes, "  ", show_all)


def _column_lines(report: ImportReport, show_all: bool) -> Iterator[str]:
    columns = [(one_line(it["heading"], 60), it["field"]) for it in report["columns"]]
    if read := [
        name if name == it else f"{name} → {it}" for name, it in columns if it != "metadata"
    ]:
        yield f"  columns{' of ' + report['tool'] if report['tool'] else ''}: {', '.join(read)}"
    if rest := [name for name, field in columns if field == "metadata" and name != field]:
        names = listed(rest, len(rest) if show_all else _MOST_HEADINGS_SHOWN)
        yield f'  to metadata (--map "HEADING=FIELD" changes that): {names}'


def _tree_lines(tree: list[TreeRow], changed: set[str]) -> Iterator[str]:
    names = {row["id"]: one_line(row["number"]) or row["id"] for row in tree}
    for row in tree:
        sign = "+" if row["is_new"] else "~" if row["id"] in changed else " "
        box = _BOXES.get(row["status"]) or f"[{row['status']}]"
        text = one_line(f"{box} {row['number']} {row['title']}", 100)
        after = f"  (after {listed([names[it] for it in row['waits_for']], 3)})"
        line = f"  {sign} {row['id']}  {'  ' * row['depth']}{text}"
        yield line + after if row["waits_for"] else line


def _plan_lines(plan: PlanReport, show_all: bool) -> Iterator[str]:
    tasks = [row["status"] for row in plan["tree"] if not row["is_group"]]
    groups, closed = counted(len(plan["tree"]) - len(tasks), "group"), tasks.count("closed")
    yield f"  the plan has {counted(len(tasks), 'task')} ({closed:,} closed) and {groups}"
    if plan["known_as"]:
        paths = one_line(listed(list(dict.fromkeys(plan["known_as"]))))
        yield f"  taken as the plan from {paths}; if it is another, `bd undo` and add --plan NAME"
    reworded = [
        f"{it['id']}: {quoted(it['was'])} → {quoted(it['title'])}" for it in plan["reworded"]
    ]
    left: dict[bool, list[str]] = {False: [], True: []}
    for it in plan["unmatched"]:
        left[it["is_closed"]].append(f"{it['id']}: {quoted(it['title'])}")
    for heading, lines in (
        ("matched with a reworded task:", reworded),
        ("not matched with any task; if obsolete, run `bd close ID --not-planned`:", left[False]),
        (
            "closed here, and no longer in the plan; if a new task only rewords one, "
            "run `bd close NEW --duplicate-of ID`:",
            left[True],
        ),
    ):
        yield from [f"  {heading}"] if lines else []
        yield from _first(lines, "    ", show_all)


def _first(lines: list[str], indent: str, show_all: bool) -> Iterator[str]:
    shown = lines if show_all else lines[:_MOST_NOTES_SHOWN]
    yield from (f"{indent}{one_line(line)}" for line in shown)
    if len(shown) < len(lines):
        yield f"{indent}and {len(lines) - len(shown):,} more, which -v or --json shows"
