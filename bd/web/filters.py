"""The filters in the address, and what their menus offer."""

from __future__ import annotations

from collections.abc import Mapping

from bd import Filter, Tracker
from bd.model.filters import ME
from bd.tracker.reports.board import BoardReport

# These are folded away until one of them is in use.
FURTHER = ("overdue", "due_after", "due_before", "metadata", "sort")
# Only the links of the fleet's page set these.
FROM_FLEET = ("happened", "after", "before", "work", "no_project")
NAMES = ("q", "view", "project", "label", "type", "assignee", "status", *FURTHER, *FROM_FLEET)
SORTS = {"due": "By due date", "priority": "By priority", "updated": "Latest change first"}
_MOST_CHOICES = 200

Menus = dict[str, dict[str, str]]


def of(given: Mapping[str, str]) -> Filter:
    def word(name: str) -> str | None:
        return given.get(name, "").strip() or None

    def words(name: str) -> list[str]:
        return list(filter(None, [word(name)]))

    return Filter(
        text=word("q"),
        view=word("view"),
        under=word("project"),
        labels=words("label"),
        types=words("type"),
        assignee=word("assignee"),
        statuses=words("status"),
        overdue=bool(word("overdue")),
        due_after=word("due_after"),
        due_before=word("due_before"),
        metadata=words("metadata"),
        happened=[kind for it in words("happened") for kind in it.split(",")],
        happened_after=word("after"),
        happened_before=word("before"),
        without_types=["epic"] if word("work") else (),
        no_project=bool(word("no_project")),
    )


def menus(tracker: Tracker) -> Menus:
    """For each menu, its values with their captions."""
    found = BoardReport.of(tracker).words_in_use(_MOST_CHOICES)

    def in_use(field: str) -> dict[str, str]:
        return {name: name for name in sorted(found[field], key=str.casefold)}

    return {
        "view": {name: name for name in tracker.views()},
        "project": projects(tracker),
        "label": in_use("label"),
        "type": in_use("type"),
        "assignee": {ME: "Me", **in_use("assignee")},
    }


def projects(tracker: Tracker) -> dict[str, str]:
    """The titles of the unclosed epics that have children and no parent, by id."""
    epics = (entry["epic"] for entry in tracker.epics())
    return {epic["id"]: epic["title"] for epic in epics if "parent" not in epic}
