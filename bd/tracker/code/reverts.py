"""What a sync does about closed issues whose work was reverted."""

from __future__ import annotations

from collections.abc import Callable

from bd.model.events import add_comment, add_event, events_of, unsettled_revert
from bd.model.filters import EVERYTHING
from bd.model.issue import Issue, key_of
from bd.model.values import Record
from bd.store.code.link_cache import code_of
from bd.store.code.reverted_work import Revert, reverted_issues
from bd.store.index.selection import ORDERS, Selection
from bd.store.ledger import Ledger
from bd.store.transaction import Need, Transaction


def recording(
    ledger: Ledger, branch: str, tip: str
) -> Callable[[Transaction], list[Record]] | None:
    """The write that is due, if any. It returns `{id, title, commit}` for each that it reopens."""
    view = ledger.index.view()
    found = reverted_issues(ledger, view, tip)
    marked = view.issues(Selection(view, EVERYTHING).needing("reverted").keys(ORDERS["id"]))
    # A clone that has not fetched the revert cannot tell that the work is back.
    back = [
        issue["id"]
        for issue in marked
        if key_of(issue) not in found and code_of(ledger).reached([_revert_of(issue)], tip)
    ]
    new = {key: it for key, it in found.items() if _is_new(view.issue(key), it)}

    def operation(tx: Transaction) -> list[Record]:
        tx.require(Need.CONFIRM)
        changed, reopened = [], []
        for key, revert in new.items():
            if (issue := tx.find(key)) and _is_new(issue, revert):
                _record(tx, issue, revert, branch)
                changed.append(tx.save(issue))
                if issue["status"] == "open":
                    reopened.append({"id": issue["id"], "title": issue["title"]})
                    reopened[-1]["commit"] = revert.revert
        for issue in filter(None, map(tx.find, back)):
            if unsettled_revert(issue):
                add_event(issue, tx.act, "revert_settled", note=f"The work is back on {branch}")
                changed.append(tx.save(issue))
        tx.describe("reverted", *changed)
        return reopened

    return operation if new or back else None


def in_words(revert: Revert, branch: str) -> str:
    return f"commit {revert.commit[:10]} was reverted on {branch} by {revert.revert[:10]}"


def next_step(issue_id: str) -> str:
    return f"Run `bd reopen {issue_id}`, or `bd close {issue_id}` to leave it closed."


def _record(tx: Transaction, issue: Issue, revert: Revert, branch: str) -> None:
    name, closed_at, cause = issue["id"], issue.get("closed_at"), in_words(revert, branch)
    add_event(
        issue,
        tx.act,
        "reverted",
        closed_at=closed_at,
        commit=revert.commit,
        revert=revert.revert,
        branch=branch,
    )
    # Only a close that bd made is bd's to take back.
    if any(event.get("at") == closed_at for event in events_of(issue, "merged")):
        issue["status"] = "open"
        add_comment(issue, tx.act, f"Reopened, because its {cause}.")
        tx.warn(f"Reopened {name}, because its {cause}.")
    else:
        tx.warn(f"{name} is closed, but its {cause}. {next_step(name)}")


def _is_new(issue: Issue, revert: Revert) -> bool:
    told = [event.get("revert") for event in events_of(issue, "reverted")]
    return issue["status"] == "closed" and revert.revert not in told


def _revert_of(issue: Issue) -> str:
    return str(events_of(issue, "reverted")[-1].get("revert"))
