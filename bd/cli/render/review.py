"""Changes in review: the list, one change, and its diff."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bd.cli.render import details, lists
from bd.cli.render.style import aligned, paint
from bd.model import reviews, runs
from bd.model.text import counted, one_line, printable

if TYPE_CHECKING:
    from bd.model.changes import ChangedFile
    from bd.tracker.gates.review import Review
    from bd.tracker.rows import AnyRow, Row

_MOST_LISTED = 50
_CHECKS = {
    "passed": "passed",
    "outdated": "passed, but before the latest commits",
    "none": "none has run",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def waiting(issues: list[Row]) -> Iterator[str]:
    groups: dict[str, list[Row]] = {}
    for issue in sorted(issues, key=lambda it: it["review"]["state"], reverse=True):
        groups.setdefault(_heading(issue), []).append(issue)
    for number, (heading, members) in enumerate(groups.items()):
        yield from [""] if number else []
        yield heading
        yield from lists.table(members, remark=_remark, show_status=False, indent="  ")
    if not issues:
        yield "Nothing is in review. `bd sync` fetches what others have finished."


def _heading(issue: AnyRow) -> str:
    if into := issue["review"].get("into"):
        return f"Merged into {one_line(into)} (merge that branch and push, then `bd sync`):"
    if "is_stalled" in issue["review"]:
        return "Without an open pull request (`bd show ID`):"
    if issue["review"]["state"] == "accepted":
        return "Accepted, and not merged yet (`bd work --merge-accepted`):"
    return "To review (`bd review ID`):"


def _remark(issue: AnyRow) -> str:
    review = issue["review"]
    if "claim" in issue:
        return "being merged"
    if "pull_request" in issue:
        return lists.pull_request(issue)
    if "reviewer" in review:
        return (
            f"{'accepted by' if review['state'] == 'accepted' else 'back for'} {review['reviewer']}"
        )
    return f"from {author}" if (author := issue.get("landing", {}).get("actor")) else ""


def change(review: Review) -> Iterator[str]:
    issue, files = review["issue"], review["files"]
    yield f"{paint(issue['id'], 'cyan')}  {paint(one_line(issue['title']), 'bold')}"
    yield ""
    place = f" on {review['branch']}" if review["branch"] else ""
    facts = {
        "State": _state(review),
        "Author": issue["landing"].get("actor"),
        "Commit": f"{review['commit'][:10]}{place}"
        + ", not pushed" * (review.get("is_pushed") is False),
        "Check": _CHECKS[review["check"]],
        "Pull request": "pull_request" in issue
        and f"{issue['pull_request']['url']} ({lists.pull_request(issue)})",
        "Verdict": issue["landing"].get("verdict"),
        "Attempts": review["attempts"],
        "Agents": "spent" in issue and runs.in_words(issue["spent"]),
        "Blocked by": ", ".join(issue.get("blocked_by", ())),
    }
    yield from aligned([(name, "dim"), (one_line(str(it)), "")] for name, it in facts.items() if it)
    if review["summary"]:
        yield from details.section("Summary", details.indented(review["summary"]))
    if failures := issue.get("attempts", {"failures": []})["failures"]:
        yield from details.section("The attempt before", details.indented(failures[-1]["text"]))
    commits = [
        [
            (it["commit"][:10], "cyan"),
            (one_line(it["author"], 24), ""),
            (one_line(it["subject"], 100), ""),
        ]
        for it in review["commits"]
    ]
    yield from details.section(counted(len(commits), "commit"), _first(aligned(commits, "  ")))
    added, removed = sum(it["added"] for it in files), sum(it["removed"] for it in files)
    heading = f"{counted(len(files), 'file')}, +{added:,} -{removed:,}"
    rows = (
        [(f"+{it['added']:,}", "green"), (f"-{it['removed']:,}", "red"), (_name(it), "")]
        for it in files
    )
    yield from details.section(heading, _first(aligned(rows, "  ")))


def next_steps(review: Review) -> Iterator[str]:
    name, reason = review["issue"]["id"], '--reason "What should change"'
    accept = "" if review["state"] == "staged" else f"`bd review {name} --accept --merge`, or "
    yield ""
    if "is_stalled" in review["issue"]["review"]:
        yield reviews.ways_out_of_stall(name)
    else:
        yield f"Next: {accept}`bd reject {name} {reason}`."


def diff(review: Review) -> Iterator[str]:
    """Control characters are spelled out, so that a file cannot redraw the screen."""
    for file in review["files"]:
        yield from ["", paint(f"=== {_name(file)}", "bold")]
        if file.get("left_out") == "huge":
            yield f"Too large. See `git diff {review['base'][:10]} {review['commit'][:10]}`."
        for line in printable(file.get("patch", "").replace("\r", "\\r")).split("\n")[:-1]:
            yield paint(line, _COLOURS.get(line[:1], ""))


def _state(review: Review) -> str:
    standing = review["issue"]["review"]
    reviewer = standing.get("reviewer")
    return {
        "waiting": f"in review, and back for {reviewer}" if reviewer else "in review",
        "accepted": f"accepted by {reviewer}, and not merged yet",
        "changed": f"changed since {reviewer} accepted it, so it must be accepted again",
        "staged": f"merged into {standing.get('into')}",
    }[review["state"]]


def _name(file: ChangedFile) -> str:
    marks = [
        f"renamed from {file['old_path']}" if "old_path" in file else file["status"],
        file.get("mode"),
        file.get("left_out"),
    ]
    said = ", ".join(it for it in marks if it and it != "modified")
    return one_line(f"{file['path']} ({said})" if said else file["path"])


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], *([f"  and {rest:,} more"] if rest > 0 else [])]
