"""What a pool that merges may take besides ready work.

That is accepted changes, and issues that wait only for changes on its side branch.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from bd.model import changes, claims, graph, pools, reviews, times
from bd.model.changes import Obstacle
from bd.model.events import Identity
from bd.model.filters import Filter
from bd.model.issue import Issue, Key, key_of
from bd.store.index.selection import ORDERS, Selection
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker.private_part import PrivatePart

if TYPE_CHECKING:
    from bd.tracker.rows import Row

_IN_REVIEW = Filter(statuses=["in_review"])


class Merging(PrivatePart):
    def accepted(self, where: Filter, into: str | None) -> list[str]:
        """The ids of the accepted issues that could be merged now, the most urgent first."""

        def answer(view: View) -> list[str]:
            waiting = Selection(view, _IN_REVIEW).listed(include_closed=False)
            expired = Selection(view, Filter(claimed=True)).open_to_takeover()
            keys = [
                key for it in (expired, waiting) for key in it.narrowed(where).keys(ORDERS["ready"])
            ]
            return [it["id"] for it in view.issues(keys) if _can_merge(view, it, into)]

        return self._read(answer)

    def why_not_merged(self, reference: str) -> str | None:
        """Why an accepted issue cannot be merged into the default branch now, if it cannot."""

        def answer(view: View) -> str | None:
            issue = view.issue(reference)
            if "claim" in issue and view.now < claims.takeover_time(issue["claim"]):
                return f"{claims.holder_name(issue['claim'])} is merging it"
            obstacle = obstacle_in(view, issue, None)
            return obstacle.message if obstacle else None

        return self._read(answer)

    def claim_accepted(
        self, workers: Mapping[str, str], lease: str, pool: str, into: str | None
    ) -> list[Row]:
        """Claim each issue that is still accepted, for the worker that is named with its id."""

        def operation(tx: Transaction) -> list[Issue]:
            tx.require(Need.CONFIRM)
            taken = []
            for name, worker in workers.items():
                issue = tx.find(name)
                if issue and _can_merge(tx.view, issue, into):
                    tx.unblocked.add(key_of(issue))
                    with tx.acting_as(Identity(tx.act.who.actor, worker, explicit_worker=True)):
                        taken.append(_claim(tx, issue, times.parse_duration(lease), pool))
            tx.describe("claim", *taken)
            return taken

        written = self._write(operation)
        return self._receipts(written, written.value)

    def staged(self, into: str) -> dict[Key, str]:
        """The commit of each issue in review that is merged into this side branch."""

        def answer(view: View) -> dict[Key, str]:
            keys = Selection(view, _IN_REVIEW).listed(include_closed=False).keys(ORDERS["id"])
            staged = (it for it in view.issues(keys) if _is_staged(it, into))
            return {key_of(it): str(it["landing"].get("commit")) for it in staged}

        return self._read(answer)

    def freed_by(self, keys: Collection[Key]) -> list[Key]:
        """The blocked issues that wait for nothing but these."""

        def answer(view: View) -> list[Key]:
            waiters = {waiter for key in keys for waiter in view.held_up_by(key)}
            return sorted(it for it in waiters if not _unmet(view, it, keys.__contains__))

        return self._read(answer)


def left_unmerged(view: View) -> dict[str, int]:
    """Counts the accepted `changes` that no pool runs to merge, and accepted `pull_requests`."""
    records = map(pools.as_pool, view.documents("pool"))
    is_served = any("target" in it and pools.is_running(it, view.now) for it in records)
    keys = Selection(view, _IN_REVIEW).listed(include_closed=False).keys(ORDERS["id"])
    accepted = [it for it in view.issues(keys) if reviews.acceptance(it)]
    free = [it for it in accepted if not obstacle_in(view, it, None)]
    on_forge = sum(bool(it["landing"].get("pull_request")) for it in free)
    return {"changes": 0 if is_served else len(free) - on_forge, "pull_requests": on_forge}


def obstacle_in(view: View, issue: Issue, into: str | None) -> Obstacle | None:
    """Why the issue's change is not wanted on the target now, if it is not."""

    def is_met(key: Key) -> bool:
        return _is_staged(view.find(key), into)

    blockers = _unmet(view, key_of(issue), is_met) if into else view.blocked_by(issue["id"])
    return changes.obstacle_to(issue, blockers, view.situation(issue["id"]).is_hidden)


def _is_staged(issue: Issue | None, into: str | None) -> bool:
    review = issue and reviews.state_of_review(issue)
    return bool(review and into and review.get("into") == into)


def _unmet(view: View, key: Key, is_met: Callable[[Key], bool]) -> list[str]:
    """The ids of the blockers of the issue and of its ancestors, but for those that are met."""
    family = graph.reachable([key], lambda it: node.parents if (node := view.node(it)) else ())
    nodes = filter(None, map(view.node, sorted(family)))
    return [view.id_of(it) for node in nodes for it in node.blockers if not is_met(it)]


def _can_merge(view: View, issue: Issue, into: str | None) -> bool:
    is_held = "claim" in issue and view.now < claims.takeover_time(issue["claim"])
    is_forges = issue.get("landing", {}).get("pull_request")
    return bool(reviews.acceptance(issue)) and not (
        is_held or is_forges or obstacle_in(view, issue, into)
    )


def _claim(tx: Transaction, issue: Issue, lease: int, pool: str) -> Issue:
    if "claim" not in issue:
        issue["status"] = "open"
        issue.pop("assignee", None)
    claims.take(issue, tx.act, lease, None)
    issue["events"][-1]["pool"] = pool
    if "machine" not in issue["landing"]:  # a person made it, and gets it back if it fails
        issue["events"][-1]["assignee"] = issue["landing"].get("actor", "")
    return tx.save(issue)
