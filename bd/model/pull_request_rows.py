"""A pull request as the ledger last recorded it, for JSON and for people."""

from __future__ import annotations

import re
from typing import NotRequired, TypedDict

from bd.model.events import events_of
from bd.model.issue import OwnFields
from bd.model.plans import texts_of
from bd.model.text import listed, one_line


class PullRequestRow(TypedDict):
    number: int
    url: str  # empty unless it is an address on the web
    state: str  # open, merged or closed
    commit: str  # its head
    checks: NotRequired[str]  # none, pending, passed, failed or unknown
    failing: NotRequired[list[str]]  # the names of the first few
    verdicts: NotRequired[dict[str, str]]  # by reviewer, in words
    trouble: NotRequired[str]  # that no agent can mend


def pull_request_of(issue: OwnFields) -> PullRequestRow | None:
    """The pull request of the issue's present work. One from before a reopening is not."""
    events = events_of(issue, "pull_request", "reopen", "reverted")
    details: dict[str, object] = dict(events[-1]) if events else {}
    number = details.get("number")
    if details.get("type") != "pull_request" or not isinstance(number, int):
        return None
    # An event's details are stored unchecked, and the address becomes a link.
    url = str(details.get("url"))
    row: PullRequestRow = {
        "number": number,
        "url": url if re.fullmatch(r"https?://[!-~]+", url) else "",
        "state": str(details.get("state")),
        "commit": str(details.get("commit")),
    }
    if is_landed_since_seen(issue):
        return {**row, "checks": "unknown"}  # the rest was said of an earlier change
    for name in ("checks", "trouble"):
        if name in details:
            row[name] = str(details[name])
    if failing := texts_of(details, "failing"):
        row["failing"] = failing
    if isinstance(verdicts := details.get("verdicts"), dict):
        row["verdicts"] = {str(name): str(words) for name, words in verdicts.items()}
    return row


def is_landed_since_seen(issue: OwnFields) -> bool:
    """Whether no pass has recorded a pull request since the change was last put in review."""
    return events_of(issue, "land", "pull_request")[-1]["type"] == "land"


def in_words(row: PullRequestRow) -> str:
    """Its checks, verdicts and trouble."""
    if row["state"] != "open":
        return one_line(row["state"])
    checks = {"none": "no checks", "failed": f"{listed(row.get('failing', []), 3)} failed"}
    parts = [
        checks.get(row.get("checks", "none"), f"checks {row.get('checks')}"),
        *(f"{name} {verdict}" for name, verdict in row.get("verdicts", {}).items()),
        row.get("trouble"),
    ]
    return one_line("; ".join(filter(None, parts)))
