"""The form that makes or edits an issue.

Beside each field it carries a digest of the value that it opened with. So only what was really
changed is saved, and a stale form can take in other people's changes without losing its own.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from bd import Tracker
from bd.errors import RevisionChanged
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import DEFAULT_PRIORITY, TYPES
from bd.model.values import Document, Record

_LINES = ("title", "issue_type", "priority", "labels", "assignee", "estimated_minutes", "parent")
_NEW = {"issue_type": "task", "priority": DEFAULT_PRIORITY}

STALE = RevisionChanged(
    "Not saved: the issue changed while you were editing it",
    "Your text is kept, and the other fields are up to date. Look it over and save again.",
)


def opened(tracker: Tracker, given: Mapping[str, str]) -> Record:
    issue = tracker.get(given["id"]) if given["id"] else None
    values = _values(issue or {**_NEW, "parent": given.get("parent", "")})
    return {
        "issue": issue,
        "fields": values,
        "digests": {name: _digest(name, value) for name, value in values.items()},
        "revision": issue["revision"] if issue else "",
        "theirs": {},
        "types": {name: name for name in (*TYPES, *tracker.setting("types.custom"))},
        "epics": [entry["epic"] for entry in tracker.epics()],
    }


class Draft:
    """A form as it came back. Without an `issue_id` it is a new issue."""

    def __init__(self, issue_id: str, form: Mapping[str, str]) -> None:
        self.issue_id = issue_id
        self._revision = form.get("revision", "")
        names = [name for name in (*_LINES, *PROSE_FIELDS) if name in form]
        self._typed = {name: form[name] for name in names}
        self._digests = {name: form.get(f"was_{name}", "") for name in names}
        self._changed = self._differing(self._typed)

    def save(self, tracker: Tracker) -> str:
        if not self.issue_id:
            fields = _arguments(self._typed)
            title = fields.pop("title", "")
            given = {name: value for name, value in fields.items() if value}
            self.issue_id = tracker.create(title, **given)["id"]
            return f"Created {self.issue_id}"
        if not self._changed:
            return "Nothing was changed"
        changes = _arguments(self._changed)
        [issue] = tracker.update(self.issue_id, expected_revision=self._revision, **changes)
        return f"Saved {issue['id']}"

    def as_typed(self, tracker: Tracker, given: Mapping[str, str]) -> Record:
        form = opened(tracker, given)
        form["fields"] |= self._typed
        form["digests"] |= self._digests
        return form | {"revision": self._revision}

    def rebased(self, tracker: Tracker, given: Mapping[str, str]) -> Record:
        """The issue as it is now with the typed changes on top, and in `theirs` what they cover."""
        form = opened(tracker, given)
        moved = self._differing(form["fields"])
        form["theirs"] = {name: moved[name] for name in self._changed if name in moved}
        form["fields"] |= self._changed
        return form

    def _differing(self, values: Mapping[str, str]) -> dict[str, str]:
        return {
            name: values[name]
            for name, digest in self._digests.items()
            if _digest(name, values[name]) != digest
        }


def _values(issue: Document) -> dict[str, str]:
    flat = {**issue, "labels": ", ".join(issue.get("labels", ()))}
    return {name: str(flat.get(name, "")) for name in (*_LINES, *PROSE_FIELDS)}


def _arguments(typed: Mapping[str, str]) -> dict[str, Any]:
    return {name: value.strip() if name in _LINES else value for name, value in typed.items()}


def _digest(name: str, value: str) -> str:
    # A browser drops line breaks from a one-line field and respells them in others: not an edit.
    lines = value.replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    text = ("" if name in _LINES else "\n").join(lines)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
