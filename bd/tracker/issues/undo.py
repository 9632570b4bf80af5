"""Reversing a worker's last change."""

from __future__ import annotations

from bd.errors import Contention, Refused
from bd.formats import layout
from bd.formats.layout import issue_path
from bd.model import claims, reviews
from bd.model.events import add_event, added
from bd.model.fields import APPEND_ONLY_FIELDS
from bd.model.issue import BLOCKING_EDGES, Issue, as_issue, by_name, differences, is_live, key_of
from bd.model.text import listed, one_line, quoted
from bd.model.values import Record
from bd.store.history import past
from bd.store.history.past import Step
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction
from bd.tracker.base import TrackerBase
from bd.tracker.claims.claims import claim_issue
from bd.tracker.issues.history import field_changes

# An undo leaves these as they are, so after one they may differ from any earlier version.
_BOOKKEEPING = ("events", "claim_token", "forge_link")
_MOST_SEARCHED = 1000


class Undo(TrackerBase):
    def undo(self) -> Record:
        """Reverse this worker's last change with a new commit, unless someone has built on it.

        Returns `{undone, subject, issues}`, each issue with the `changes` that the undo made.
        Calling it again goes one change further back.
        """

        written = self._write(lambda tx: undo_last(self._ledger, tx))
        step, issues = written.value
        receipts = self._receipts(written, issues)
        for receipt in receipts:
            before, after = written.tx.edits.get(issue_path(receipt["id"]), (None, None))
            receipt["changes"] = field_changes(before or {}, after or {})
        return {"undone": step.commit, "subject": step.subject, "issues": receipts}


def undo_last(ledger: Ledger, tx: Transaction) -> tuple[Step, list[Issue]]:
    step = _last_change(ledger, tx)
    if step.subject.startswith("publish "):
        message = f"Cannot undo {quoted(step.subject)}: bd deletes nothing on a forge"
        raise Refused(message, "Close or delete the issue there.", code="cannot_undo")
    git, seen = ledger.git, ledger.branch.seen()
    if seen and git.commits.is_ancestor(step.commit, seen):
        tx.require(Need.CONFIRM)  # it is published, so others may have built on it unseen
    parent = git.commits.read(step.commit).parents[0]
    paths = [change.path for change in git.changes(parent, step.commit)]
    issues = []
    for path in paths:
        before, after = (past.document_at(ledger.git, sha, path) for sha in (parent, step.commit))
        current = tx.document(path)
        if (
            before is None
            and layout.kind_of(path) in ("issue", "config")
            and any(git.versions(parent, path))
        ):
            raise Refused(
                f"Cannot undo {quoted(step.subject)}: before it, the file could not be read",
                "Make any further change with an ordinary command.",
                code="cannot_undo",
            )
        if _substance(after) != _substance(current):
            raise _built_on(step, f"{layout.stem(path)} has changed since")
        if layout.kind_of(path) == "config" and before and current:
            tx.put_checked(path, before | {"format": current["format"]})  # a format never goes back
        elif layout.kind_of(path) != "issue":
            tx.put_checked(path, before)
        elif current:
            old, issue = as_issue(before) if before else None, as_issue(current)
            _check_dependents(tx, step, old, issue, set(map(layout.stem, paths)))
            if old and after and _is_acceptance(old, as_issue(after), issue):
                issues.append(_withdraw_acceptance(tx, issue["id"]))
            else:
                issues.append(_restore(ledger, tx, old, issue))
    if not tx.edits:
        raise Refused(
            f"Cannot undo {quoted(step.subject)}: comments and events are only ever added to",
            "Add a comment that corrects it.",
            code="cannot_undo",
        )
    tx.subject = f"undo {step.subject}"
    tx.trailers["Undoes"] = step.commit
    return step, issues


def _last_change(ledger: Ledger, tx: Transaction) -> Step:
    me = (one_line(tx.act.who.actor), one_line(tx.act.who.worker))
    undone = set()
    tip = tx.view.commit
    for step in past.latest(ledger.git, tip, _MOST_SEARCHED, mentioning=f"Worker: {me[1]}"):
        if (step.trailers["Actor"], step.trailers.get("Worker")) != me:
            continue
        if "Undoes" in step.trailers:
            undone.add(step.trailers["Undoes"])
        elif step.commit not in undone and not step.subject.startswith("forge "):  # a pass
            return step
    raise Refused(
        "You have no change to undo",
        "Only the actor and worker that made a change can undo it; see `bd history`.",
        code="nothing_to_undo",
    )


def _substance(document: Record | None) -> Record:
    kept = {key: value for key, value in (document or {}).items() if key not in _BOOKKEEPING}
    kept.pop("updated_at", None)
    if "claim" in kept and isinstance(kept["claim"], dict):
        kept["claim"] = kept["claim"].get("worker")  # undoing a release makes a new claim
    return kept


def _check_dependents(
    tx: Transaction, step: Step, before: Issue | None, current: Issue, undone_too: set[str]
) -> None:
    ends = [end for end in tx.view.incoming(key_of(current)) if end[0] not in undone_too]
    if before is None and ends:
        names = listed([tx.view.id_of(key) for key, _ in ends])
        raise _built_on(step, f"{names} now links to {current['id']}")
    if before and is_live(before) and not is_live(current):
        waiters = tx.view.issues(key for key, kind in ends if kind in BLOCKING_EDGES)
        started = [w["id"] for w in waiters if w.get("started_at", "") >= current["updated_at"]]
        if started:
            raise _built_on(step, f"work has started on {listed(started)}, which it freed")


def _is_acceptance(before: Issue, after: Issue, current: Issue) -> bool:
    """Whether the step from `before` to `after` made the verdict that stands."""
    return reviews.acceptance(current) in added(before, after, "events")


def _withdraw_acceptance(tx: Transaction, name: str) -> Issue:
    tx.require(Need.CONFIRM)
    add_event(issue := tx.issue(name), tx.act, "void", note="It was undone")
    return tx.save(issue)


def _restore(ledger: Ledger, tx: Transaction, before: Issue | None, current: Issue) -> Issue:
    if before is None:
        return tx.save({**current, "status": "deleted", "delete_reason": "Undone"})
    lasting = (*APPEND_ONLY_FIELDS, "claim_token", "updated_at", "forge_link")
    restored: Record = {
        **before,
        **{field: by_name(current)[field] for field in lasting if field in current},
    }
    if "claim" in before and claims.claim_id(current) is None:
        del restored["claim"]
        restored.update(status="open", assignee=None)
        if claims.may_act(before, tx.act):  # someone else's claim is theirs to make again
            restored["assignee"] = tx.act.who.actor
            claim_issue(ledger, tx, as_issue(restored))
        return tx.save(restored)
    if "claim" in before and "claim" in current and before["claim"]["id"] != current["claim"]["id"]:
        if before["claim"]["worker"] != current["claim"]["worker"]:
            return tx.save({**current, "status": "open"})  # a lapsed claim is not given back
        restored["claim"] = current["claim"]
    if not differences(current, restored):
        return current
    is_imported_claim = restored["status"] == "in_progress" and "claim" not in restored
    saved = tx.save({**restored, "status": "open"} if is_imported_claim else restored)
    # Saving applied the rules, and also tidied fields that should be exactly as they were.
    exact = {**restored, **{field: by_name(saved)[field] for field in lasting if field in saved}}
    return as_issue(tx.put(layout.issue_path(exact["id"]), exact))


def _built_on(step: Step, how: str) -> Contention:
    return Contention(
        f"Cannot undo {quoted(step.subject)}: {how}",
        "See `bd history`, and make the opposite change with an ordinary command.",
        code="built_on",
    )
