"""What each button does. An action returns the sentence that confirms it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

from bd import Tracker
from bd.errors import InvalidInput
from bd.model.issue import NEEDS_HUMAN
from bd.model.text import listed, quoted

Form = Mapping[str, str]


def perform(tracker: Tracker, form: Form) -> str:
    fields = defaultdict(str, form)
    action = _ACTIONS.get(fields["action"])
    if action is None:
        raise InvalidInput(f"{quoted(fields['action'])} is not an action", "Reload the page.")
    return action(tracker, fields)


def _comment(tracker: Tracker, form: Form) -> str:
    return f"Commented on {tracker.comment(form['id'], form['text'])['issue_id']}"


def _claim(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.claim(form["id"])
    if issue["claim"]["provisional"]:
        return f"Claimed {issue['id']}, provisionally until a sync publishes the claim"
    return f"Claimed {issue['id']}"


def _release(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.release(form["id"], note=_text(form), force=bool(form["force"]))
    return f"Released {issue['id']}"


def _reclaim(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.reclaim(form["id"], release=True)
    return f"Released {issue['id']} for others to claim"


def _close(tracker: Tracker, form: Form) -> str:
    closed = tracker.close(form["id"], reason=_text(form), force=bool(form["force"]))
    ready = listed([issue["id"] for issue in closed.unblocked])
    return f"Closed {closed[0]['id']}" + (f". Now ready: {ready}" if ready else "")


def _reopen(tracker: Tracker, form: Form) -> str:
    return f"Reopened {tracker.reopen(form['id'])[0]['id']}"


def _link(tracker: Tracker, form: Form) -> str:
    edge = tracker.add_dependency(form["id"], form["text"].strip())
    return f"{edge['issue_id']} now waits for {edge['depends_on_id']}"


def _unlink(tracker: Tracker, form: Form) -> str:
    edge = tracker.remove_dependency(form["id"], form["other"])
    return f"{edge['issue_id']} no longer depends on {edge['depends_on_id']}"


def _approve(tracker: Tracker, form: Form) -> str:
    tracker.approve(
        form["id"], note=_text(form), self_approve=bool(form["self"]), plan_hash=form["plan_hash"]
    )
    return f"Approved the plan of {form['id']}"


def _reject(tracker: Tracker, form: Form) -> str:
    tracker.reject(form["id"], form["text"], plan_hash=form["plan_hash"])
    return f"Rejected the plan of {form['id']}"


def _answer(tracker: Tracker, form: Form) -> str:
    [issue] = tracker.update(form["id"], remove_labels=[NEEDS_HUMAN], comment=_text(form))
    return f"Handed {issue['id']} back"


def _resolve(tracker: Tracker, form: Form) -> str:
    [result] = tracker.resolve(form["id"], take=form["take"], field=form["field"])
    return f"Resolved {result['id']} with the {form['take']} value"


def _text(form: Form) -> str | None:
    return form["text"] if form["text"].strip() else None


_ACTIONS: dict[str, Callable[[Tracker, Form], str]] = {
    "answer": _answer,
    "approve": _approve,
    "claim": _claim,
    "close": _close,
    "comment": _comment,
    "link": _link,
    "reclaim": _reclaim,
    "reject": _reject,
    "release": _release,
    "reopen": _reopen,
    "resolve": _resolve,
    "unlink": _unlink,
}
