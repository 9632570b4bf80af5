"""A changelog as Markdown."""

from __future__ import annotations

from collections.abc import Iterator

from bd.formats.interchange.markdown import inline, line_of
from bd.model.issue import TYPES
from bd.model.text import counted
from bd.tracker.rows import Changelog, ChangelogEntry

_HEADINGS = {**{name: f"{name}s" for name in TYPES}, "bug": "fixes", "story": "stories"}


def markdown(log: Changelog) -> Iterator[str]:
    yield f"## Changes in {inline(log['range'])}"
    for group in log["groups"]:
        name = group["issue_type"]
        yield from ["", f"### {inline(_HEADINGS.get(name, name).capitalize())}", ""]
        yield from (_item(entry, entry["status"]) for entry in group["issues"])
    if log["reverted"]:
        yield from ["", "### Reverted", "", *(_item(entry, "closed") for entry in log["reverted"])]
    if count := len(log["unlinked"]):
        yield from ["", f"{counted(count, 'commit links', 'commits link')} no issue."]
    elif not (log["groups"] or log["reverted"]):
        yield from ["", "Nothing is new."]


def _item(entry: ChangelogEntry, status: str) -> str:
    remark = "" if status == "closed" else f", {status.replace('_', ' ')}"
    return f"- {line_of(entry['title'])} ({inline(entry['id'] + remark)})"
