"""The form that makes or edits an issue.

Beside each field it carries, as `was_NAME`, the text that the typing began from. So only what was
really changed is saved, and that is merged with what others have changed since.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

from bd import Tracker
from bd.errors import NotFound, RevisionChanged
from bd.model.edits import IssueFields
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import DEFAULT_PRIORITY, TYPES
from bd.model.text import listed
from bd.model.values import Document
from bd.tracker.issues.revise import EditClash

_LINES = {
    "title": "Title",
    "issue_type": "Type",
    "priority": "Priority",
    "estimated_minutes": "Estimate in minutes",
    "labels": "Labels",
    "assignee": "Assignee",
    "parent": "Parent",
}
_CAPTIONS = _LINES | {name: name.replace("_", " ").capitalize() for name in PROSE_FIELDS}
_NEW = {"issue_type": "task", "priority": DEFAULT_PRIORITY}


class FormField(NamedTuple):
    caption: str
    text: str
    was: str
    is_contested: bool = False  # `was` is someone else's version, which saving replaces
    is_refused: bool = False  # by the save that this page answers


def opened(tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
    return _page(tracker, given, {}, ())


class Draft:
    """A form as it came back. Without an `issue_id` it is a new issue."""

    def __init__(self, issue_id: str, form: Mapping[str, str]) -> None:
        self.issue_id = issue_id
        self._fields = {
            name: FormField(
                caption, form[name], form.get(f"was_{name}", ""), bool(form.get(f"theirs_{name}"))
            )
            for name, caption in _CAPTIONS.items()
            if name in form
        }
        self._clashes: list[str] = []

    def save(self, tracker: Tracker) -> str:
        texts = {
            name: field.text.strip() if name in _LINES else field.text
            for name, field in self._fields.items()
        }
        if not self.issue_id:
            title, parent = texts.pop("title", ""), texts.pop("parent", "") or None
            given = cast("IssueFields", {name: text for name, text in texts.items() if text})
            self.issue_id = tracker.create(title, parent=parent, **given)["id"]
            return f"Created {self.issue_id}"
        stored = _texts(tracker.get(self.issue_id))
        changes = {
            # The browser's spelling of the stored text is not an edit by someone else.
            name: (stored[name] if it.was == _shown(name, stored[name]) else it.was, texts[name])
            for name, it in self._fields.items()
            if it.text != it.was
        }
        if not changes:
            return "Nothing was changed"
        try:
            return f"Saved {tracker.revise(self.issue_id, changes)['id']}"
        except EditClash as clash:
            self._clashes = clash.fields
            names = listed([_CAPTIONS[name] for name in clash.fields])
            raise RevisionChanged(
                f"Not saved: someone else has changed {names} too",
                "Their version is under yours. Take from it what should stay, and save again.",
            ) from None

    def refused(self, tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
        return _page(tracker, given, self._fields, self._clashes)


def _page(
    tracker: Tracker,
    given: Mapping[str, str],
    sent: Mapping[str, FormField],
    clashes: Collection[str],
) -> dict[str, object]:
    issue = tracker.get(given["id"]) if given["id"] else None
    if issue and issue["status"] == "deleted":
        raise NotFound(f"{issue['id']} is deleted", "Reopen it to edit it.", code="deleted")
    fields = {}
    for name, stored in _texts(issue or {**_NEW, "parent": given.get("parent", "")}).items():
        text = _shown(name, stored)
        fields[name] = sent.get(name) or FormField(_CAPTIONS[name], text, text)
        if name in clashes:
            fields[name] = fields[name]._replace(was=text, is_contested=True, is_refused=True)
    return {
        "issue": issue,
        "fields": fields,
        "types": {name: name for name in (*TYPES, *tracker.setting("types.custom"))},
        "epics": [entry["epic"] for entry in tracker.epics()],
    }


def _texts(issue: Document) -> dict[str, str]:
    flat = {**issue, "labels": ", ".join(issue.get("labels", ()))}
    return {name: str(flat.get(name, "")) for name in _CAPTIONS}


def _shown(name: str, text: str) -> str:
    """A browser drops line breaks from a one-line field, and respells them in others."""
    lines = text.replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ("" if name in _LINES else "\n").join(lines)
