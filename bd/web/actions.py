"""What each button does. An action returns the sentence that confirms it.

A button carries what its page showed, and is refused if that has changed: the issue's `version`,
a plan's hash, a change's commit, a question's id, or the names of a conflict's values.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress

from bd import Filter, Tracker
from bd.errors import (
    AmbiguousId,
    InvalidInput,
    NotFound,
    OutcomeUnknown,
    RemoteError,
    RevisionChanged,
)
from bd.model import claims, reviews
from bd.model.fields import APPEND_ONLY_FIELDS, FIELDS
from bd.model.issue import by_name
from bd.model.text import counted, listed, quoted, same_name
from bd.model.values import content_hash
from bd.tracker.rows import AnyRow
from bd.web.notices import Notice

Form = Mapping[str, str]
Action = Callable[[Tracker, Form], str | Notice]

_MOST_TRIES = 3
# The keys that a row of a list and an issue in full have alike.
_SHOWN = (
    *(
        it
        for it in FIELDS
        if it not in ("updated_at", "claim", "dependencies", *APPEND_ONLY_FIELDS)
    ),
    *("parent", "blocked_by", "comment_count", "questions", "proposal", "review", "reverted"),
)

# Their forms have the box "Force it".
FORCIBLE = ("close", "drop", "release")
# As commands these need no remote. So if it fails, and nothing is forced, this clone decides.
_WORK_WITHOUT_REMOTE = ("close", "drop", "drop_too", "leave_closed", "release", "reopen")
# The name of a field that holds a note on a line. See notes.js.
_NOTE = re.compile(r"note:\w+:(?P<side>old|new):(?P<line>[0-9]{1,9}):(?P<path>.+)", re.DOTALL)
# A plain word may begin an issue's random id by chance, while it means another issue's title.
_WHOLE_ID = re.compile(r"\S+[-:]\S+")


def version(issue: AnyRow) -> str:
    """It moves when what a page shows of the issue changes, so not when its lease is renewed."""
    fields = by_name(issue)
    shown = [fields.get(name) for name in _SHOWN]
    return content_hash([shown, claims.claim_id(issue)])[:16]


def perform(tracker: Tracker, form: Form) -> str | Notice:
    fields = defaultdict(str, form)
    action = _ACTIONS.get(fields["action"])
    if action is None:
        raise InvalidInput(f"{quoted(fields['action'])} is not an action", "Reload the page.")
    # A refusal has fetched the remote's version, which may differ only by a renewal.
    for _ in range(_MOST_TRIES if fields["version"] else 1):
        if fields["version"]:
            issue = tracker.get(fields["id"])
            if version(issue) != fields["version"]:
                break
            fields["revision"] = issue["revision"]
        with suppress(RevisionChanged):
            return _with_or_without_remote(action, tracker, fields)
    raise RevisionChanged(
        f"Nothing was done: {fields['id']} has changed since you saw it",
        "Read it again, and decide. What you typed is kept.",
    )


def _with_or_without_remote(action: Action, tracker: Tracker, form: dict[str, str]) -> str | Notice:
    try:
        return action(tracker, form)
    except RemoteError as error:
        needs_remote = form["force"] or form["action"] not in _WORK_WITHOUT_REMOTE
        if needs_remote or isinstance(error, OutcomeUnknown):
            raise
        form["revision"] = ""
        return action(tracker, form)


def _comment(tracker: Tracker, form: Form) -> str:
    return f"Commented on {tracker.comment(form['id'], form['text'])['issue_id']}"


def _claim(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.claim(form["id"], expected_revision=_revision(form))
    if issue["claim"]["provisional"]:
        return f"Claimed {issue['id']}, provisionally until a sync publishes the claim"
    return f"Claimed {issue['id']}"


def _release(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.release(
        form["id"], note=_text(form), force=bool(form["force"]), expected_revision=_revision(form)
    )
    return f"Released {issue['id']}"


def _reclaim(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.reclaim(form["id"], release=True)
    return f"Released {issue['id']} for others to claim"


def _close(tracker: Tracker, form: Form) -> str:
    closed = tracker.close(
        form["id"],
        reason=_text(form),
        force=bool(form["force"]),
        expected_revision=_revision(form),
    )
    ready = listed([issue["id"] for issue in closed.unblocked])
    return f"Closed {closed[0]['id']}" + (f". Now ready: {ready}" if ready else "")


def _drop(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.close(
        form["id"],
        reason=_text(form),
        not_planned=True,
        force=bool(form["force"]),
        expected_revision=_revision(form),
    )
    return f"Dropped {issue['id']}"


def _drop_too(tracker: Tracker, form: Form) -> str:
    # A teammate may have reopened the blocker, which leaves this issue's revision as it is.
    with suppress(RemoteError):
        tracker.sync(push=False, pull_requests=False)
    if "stranded" not in tracker.get(form["id"]):
        raise RevisionChanged(form["id"])
    return _drop(tracker, form)


def _leave_closed(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.close(form["id"], expected_revision=_revision(form))
    return f"{issue['id']} stays closed"


def _reopen(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.reopen(form["id"], expected_revision=_revision(form))
    return f"Reopened {issue['id']}"


def possible_blockers(tracker: Tracker, text: str, waiter: str) -> dict[str, str]:
    """Titles by id, of unclosed issues whose id begins with the text or whose title holds it."""
    found = tracker.titles(text) | (tracker.titles(where=Filter(title=text)) if text else {})
    return {name: title for name, title in found.items() if name != waiter}


def _link(tracker: Tracker, form: Form) -> str:
    text, edge = form["text"].strip(), None
    if _WHOLE_ID.fullmatch(text):
        with suppress(NotFound):
            edge = tracker.add_dependency(form["id"], text)
    edge = edge or tracker.add_dependency(form["id"], _only_blocker(tracker, text, form["id"]))
    return f"{edge['issue_id']} now waits for {edge['depends_on_id']}"


def _only_blocker(tracker: Tracker, text: str, waiter: str) -> str:
    found = possible_blockers(tracker, text, waiter) if text else {}
    whole = [name for name, title in found.items() if same_name(title, text)]
    if len(names := whole or list(found)) == 1:
        return names[0]
    if not names:
        raise NotFound(f"No unclosed issue has {quoted(text)} as its id or in its title", "")
    choices = listed([f"{name} {quoted(found[name])}" for name in names], 4)
    raise AmbiguousId(f"{quoted(text)} fits several issues: {choices}", "Choose one from the list.")


def _unlink(tracker: Tracker, form: Form) -> str:
    edge = tracker.remove_dependency(
        form["id"], form["other"], only_if_stuck=form["action"] == "untie"
    )
    return f"{edge['issue_id']} no longer depends on {edge['depends_on_id']}"


def _approve(tracker: Tracker, form: Form) -> str:
    tracker.approve(
        form["id"], note=_text(form), self_approve=bool(form["self"]), plan_hash=form["plan_hash"]
    )
    return f"Approved the plan of {form['id']}"


def _reject(tracker: Tracker, form: Form) -> str:
    tracker.reject(
        form["id"], form["text"], plan_hash=form["plan_hash"], expected_revision=_revision(form)
    )
    return f"Rejected the plan of {form['id']}"


def _accept(tracker: Tracker, form: Form) -> Notice:
    notes = _line_notes(form)
    note = reviews.with_notes(form["text"], notes) if notes else _text(form)
    issue = tracker.accept(form["id"], commit=form["commit"], note=note)
    how = "`bd work --merge-accepted` merges it."
    is_open = "pull_request" in issue and issue["pull_request"]["state"] == "open"
    if is_open or issue.get("landing", {}).get("pull_request"):  # it may not be opened yet
        how = (
            "Merge its pull request on the forge. Once the forge's rules are met, "
            "`bd forge sync --merge` does that too."
        )
    return Notice("done", f"Accepted {issue['id']}", how)


def _send_back(tracker: Tracker, form: Form) -> str:
    # Its branch can move while the issue stays as it is, and the notes would then miss their lines.
    if form["commit"] and tracker.review(form["id"])["commit"] != form["commit"]:
        raise RevisionChanged(form["id"])
    notes = _line_notes(form)
    issue = tracker.reject(form["id"], form["text"], notes=notes, expected_revision=_revision(form))
    return f"Sent {issue['id']} back" + (f", with {counted(len(notes), 'note')}" if notes else "")


def _admit(tracker: Tracker, form: Form) -> str:
    tracker.approve(form["id"], note=_text(form), expected_revision=_revision(form))
    return f"Approved {form['id']}"


def _decline(tracker: Tracker, form: Form) -> str:
    tracker.reject(form["id"], _text(form) or "Rejected", expected_revision=_revision(form))
    return f"Rejected and dropped {form['id']}"


def _answer(tracker: Tracker, form: Form) -> str | Notice:
    asked = [form["question"]] if form["question"] else []
    issue = tracker.answer(
        form["id"], form["text"], questions=asked, keep_claim=bool(form["keep_claim"])
    )
    name, claim = issue["id"], issue.get("claim")
    if not issue["published"] and tracker.sync_state()["remote"]:
        return Notice(
            "note",
            f"The answer on {name} is saved here, but not pushed",
            "Agents in other clones get it with the next sync that works.",
        )
    if claim:
        return f"Answered {name}, which {claims.holder_name(claim)} still holds"
    return f"Answered {name}" + ("" if "questions" in issue else ", and handed it back")


def _resolve(tracker: Tracker, form: Form) -> str:
    seen = form["values"].split() or None
    [result] = tracker.resolve(
        form["id"], take=form["take"], field=form["field"], seen=seen, force=bool(form["force"])
    )
    return f"Resolved {result['id']}"


def _line_notes(form: Form) -> list[reviews.LineNote]:
    return [
        {"path": it["path"], "line": int(it["line"]), "text": text, "is_old": it["side"] == "old"}
        for name, text in form.items()
        if text.strip() and (it := _NOTE.fullmatch(name))
    ]


def _revision(form: Form) -> str | None:
    """With it the remote too must have the issue as it was shown."""
    return form["revision"] or None


def _text(form: Form) -> str | None:
    return form["text"] if form["text"].strip() else None


_ACTIONS: dict[str, Action] = {
    "accept": _accept,
    "admit": _admit,
    "answer": _answer,
    "approve": _approve,
    "claim": _claim,
    "close": _close,
    "comment": _comment,
    "decline": _decline,
    "drop": _drop,
    "drop_too": _drop_too,
    "leave_closed": _leave_closed,
    "link": _link,
    "reclaim": _reclaim,
    "reject": _reject,
    "release": _release,
    "reopen": _reopen,
    "resolve": _resolve,
    "send_back": _send_back,
    "unlink": _unlink,
    "untie": _unlink,
}
