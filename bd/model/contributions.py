"""What may be taken from a fork's ledger: new issues and comments, and nothing that grants."""

from bd.model.fields import SETTABLE
from bd.model.issue import Comment, Issue, by_name
from bd.model.values import Record

_KEPT = (*SETTABLE, "id", "created_at", "created_by", "updated_at", "dependencies")
# The fork's own claims, reviews and custom statuses mean nothing here.
_STATUSES_KEPT = ("blocked", "deferred", "closed")


def as_new_issue(theirs: Issue) -> Record:
    fields = {key: value for key, value in by_name(theirs).items() if key in _KEPT}
    fields["status"] = theirs["status"] if theirs["status"] in _STATUSES_KEPT else "open"
    if theirs["status"] == "closed":
        fields |= {key: by_name(theirs).get(key) for key in ("closed_at", "close_reason")}
    elif theirs["status"] in ("in_progress", "in_review"):
        fields.pop("assignee", None)
    return {**fields, "comments": new_comments(None, theirs)}


def new_comments(ours: Issue | None, theirs: Issue) -> list[Comment]:
    """They go by id, so a comment that was redacted here does not come back."""
    known = {comment["id"] for comment in (ours.get("comments", ()) if ours else ())}
    return [comment for comment in theirs.get("comments", ()) if comment["id"] not in known]
