"""The writes that only `bd work` makes: its own record, and the steps of delivering a change."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import Contention
from bd.formats.layout import pool_path
from bd.model import attempts, changes, claims, plans, pools, questions, reviews, runs, times
from bd.model.changes import Obstacle
from bd.model.events import add_event
from bd.model.issue import EventDetails, Issue, Landing, is_live
from bd.model.pools import PoolRecord
from bd.model.pull_requests import is_open
from bd.model.runs import Run, Spending
from bd.store.index.forge import out_of_review_with_pull_requests
from bd.store.index.spending import spending_on
from bd.store.index.view import View
from bd.store.transaction import Need, Transaction
from bd.tracker.gates.delivery import ancestors
from bd.tracker.gates.landing import Evidence, Submission
from bd.tracker.pools.merging import Merging, obstacle_in

if TYPE_CHECKING:
    from bd.git.repository import Repository
    from bd.tracker.rows import Row


class Shipment(NamedTuple):
    """A job's change, on its way to the target."""

    issue_id: str
    claim_id: str
    tip: str  # of the job's branch
    paths: Sequence[str]  # that the change touches
    commit: str = ""  # the change's last commit, as it will be on the target
    runs: Sequence[Run] = ()  # of its agent, which may not be in the ledger yet


class Destination(NamedTuple):
    """Where changes have been merged."""

    target: str  # as in origin/main
    into: str | None = None  # the target's branch, if it is a side branch
    base: str | None = None  # the target's tip before them, if that is known
    is_checked: bool = False


class Pools(Merging):
    @property
    def repository(self) -> Repository:
        return self._ledger.repository

    @contextmanager
    def lagging_checkout(self) -> Iterator[None]:
        """In this block `.ledger/` may lag behind a busy ledger. It is current again afterwards."""
        with self._ledger.checkout.lagging():
            yield
        self._read(lambda view: None)

    def choices(self) -> dict[str, list[str]]:
        """The options of `bd work` that git's config holds, by their names in lower case."""
        config = self._ledger.repository
        keys = (key for key in config.config_keys() if key.startswith(pools.CHOICES))
        return {key.removeprefix(pools.CHOICES): config.config_values(key) for key in keys}

    def records(self) -> list[PoolRecord]:
        return self._read(_records)

    def save(self, record: PoolRecord, *, runs_well: bool = False) -> None:
        """Store the pool's record. One that `runs_well` also removes those of earlier pools."""
        self._announce_pool(lambda tx: _put(tx, record, runs_well))

    def record_kill(self, name: str, run: str) -> None:
        """Mark the record as stopped, unless a later run has taken it over."""

        def operation(tx: Transaction) -> None:
            for record in _records(tx.view):
                if (record["name"], record["run"]) == (name, run) and "stopped_at" not in record:
                    _put(tx, pools.stopped(record, pools.KILLED, tx.act.now))

        self._announce_pool(operation)

    def remove(self, record: PoolRecord, *, runs_well: bool) -> None:
        def operation(tx: Transaction) -> None:
            _put(tx, record, runs_well)
            tx.put_checked(pool_path(record["name"]), None)
            tx.subject = f"pool ended: {record['name']}"

        self._announce_pool(operation)

    def line_up(self, record: PoolRecord) -> int:
        """Join the end of the line of pools that wait to merge. Returns the pool's place."""

        def operation(tx: Transaction) -> int:
            tx.require(Need.CONFIRM)
            rivals = pools.rivals_of(record, _records(tx.view), tx.act.now)
            place = 1 + max((rival.get("place", 0) for rival in rivals), default=0)
            _put(tx, {**record, "place": place})
            return place

        return self._write(operation).value

    def obstacles(self, shipments: Sequence[Shipment], into: str | None) -> dict[str, Obstacle]:
        """Why each change that is no longer wanted is not, as far as this clone knows.

        A blocker that is merged `into` the pool's side branch is no obstacle.
        """
        return self._read(lambda view: _obstacles(view, shipments, into))

    def wants_review(self, reference: str) -> bool:
        return self._read(lambda view: _wants_review(view, view.issue(reference)))

    def begin_push(self, shipments: Sequence[Shipment], into: str | None) -> dict[str, Obstacle]:
        """Have the remote confirm that all the changes are wanted, and record their commits.

        Returns the `obstacles`. If there is one, nothing is recorded.
        """

        def operation(tx: Transaction) -> dict[str, Obstacle]:
            tx.require(Need.CONFIRM)
            if found := _obstacles(tx.view, shipments, into):
                return found
            issues = [tx.issue(shipment.issue_id) for shipment in shipments]
            if unreviewed := [it["id"] for it in issues if _wants_review(tx.view, it)]:
                return dict.fromkeys(unreviewed, Obstacle("It now needs a review"))
            for issue, shipment in zip(issues, shipments, strict=True):
                with tx.acting_as(claims.holder_of(issue["claim"])):
                    if shipment.commit not in changes.pushes_begun(issue):
                        add_event(issue, tx.act, "push", commit=shipment.commit, tip=shipment.tip)
                    runs.record(issue, tx.act, shipment.runs)
                    claims.renew(issue, tx.act)
                    tx.save(issue)
            tx.describe("push", *issues)
            return {}

        return self._write(operation).value

    def close_merged(
        self, shipments: Sequence[Shipment], where: Destination, record: PoolRecord | None = None
    ) -> None:
        """Close the issues whose changes are on the target, and store the pool's `record`.

        On a side branch they are in review instead. The code is there whatever has happened to an
        issue since, so this is forced.
        """

        def operation(tx: Transaction) -> None:
            tx.require(Need.ANNOUNCE)
            if record:
                _put(tx, record, runs_well=True)
            done, base = [], where.base
            for shipment in shipments:
                if (issue := tx.find(shipment.issue_id)) and is_live(issue):
                    is_own = "claim" in issue and issue["claim"]["actor"] == tx.act.who.actor
                    with tx.acting_as(claims.holder_of(issue["claim"]) if is_own else tx.act.who):
                        if where.into:
                            self._stage(tx, issue, shipment.commit, where._replace(base=base))
                        else:
                            _close(tx, issue, shipment.commit, where.target)
                        done.append(tx.save(issue))
                base = shipment.commit
            if done:
                tx.describe("land" if where.into else "close", *done)

        self._write(operation, force=True)

    def _stage(self, tx: Transaction, issue: Issue, commit: str, where: Destination) -> None:
        base = where.base or self.repository.resolve(f"{commit}~")
        facts: Landing = {"into": str(where.into), "checked": where.is_checked}
        Evidence(self._ledger, tx, issue, commit, base).put_in_review(None, None, facts)

    def record_runs(self, reference: str, made: Sequence[Run]) -> None:
        self._change("run", [reference], lambda tx, issue: runs.record(issue, tx.act, made))

    def sent_back_on_forge(self) -> set[str]:
        """The ids of the issues that are to be worked on again, and have an open pull request."""
        return {it["id"] for it in self._read(out_of_review_with_pull_requests) if is_open(it)}

    def spending_on(self, made: Sequence[Run]) -> Spending:
        return self._read(lambda view: spending_on(view, [run["id"] for run in made]))

    def hand_in(self, shipment: Shipment, base: str, facts: Landing) -> Row:
        """Put a job's change in review."""

        def change(tx: Transaction, issue: Issue) -> None:
            runs.record(issue, tx.act, shipment.runs)
            add_event(issue, tx.act, "checkpoint", commit=shipment.tip, bases=[base])
            request = Submission(None, None, allow_empty=True, needs_links=False)
            evidence = Evidence(self._ledger, tx, issue, shipment.tip, base)
            evidence.record(request, {**facts, "machine": os.uname().nodename})

        return self._change("land", [shipment.issue_id], change)[0]

    def note_pushed(self, reference: str, commit: str, branch: str, *, wants_pr: bool) -> None:
        """For a change that its job has put in review itself, and that is now pushed."""

        def change(_: Transaction, issue: Issue) -> None:
            if issue.get("landing", {}).get("commit") == commit:
                facts: Landing = {"branch": branch, "pushed": True}
                facts |= {"pull_request": True} if wants_pr else {}
                issue["landing"] = issue["landing"] | facts

        self._change("land", [reference], change)

    def void(self, reference: str, why: str) -> None:
        """End an acceptance, and put the change that the pool holds back in review."""

        def change(tx: Transaction, issue: Issue) -> None:
            claims.release(issue, tx.act, None, "neutral")
            add_event(issue, tx.act, "void", note=why)

        self._change("void", [reference], change)

    def fail(self, reference: str, note: str | None, work: EventDetails) -> Row:
        """Give the issue back as a failed attempt. `work` is what the pool knows of the job."""

        def change(tx: Transaction, issue: Issue) -> None:
            attempts.give_up(issue, tx.act, tx.config, note, work)

        return self._change("release", [reference], change)[0]

    def keep(self, reference: str, tip: str, base: str) -> Row:
        """Give the issue back with no attempt counted, and record its finished change."""

        def change(tx: Transaction, issue: Issue) -> None:
            machine = os.uname().nodename
            add_event(issue, tx.act, "finished", commit=tip, bases=[base], machine=machine)
            claims.release(issue, tx.act, None, "neutral")

        return self._change("release", [reference], change)[0]

    def ask(self, reference: str, question: str, claim_id: str | None) -> Row:
        """Leave the issue, open and free, to a person. Unlike `escalate`, it keeps the priority.

        `claim_id` is the job's claim, or None if the job has closed the issue itself.
        """

        def change(tx: Transaction, issue: Issue) -> None:
            tx.require(Need.ANNOUNCE)
            if claims.claim_id(issue) != claim_id:
                raise Contention("its claim had ended", "Leave the issue to its new holder.")
            if issue["status"] == "closed":
                issue["status"] = "open"
            questions.ask(issue, tx.act, question, "job")
            if "claim" in issue:
                claims.release(issue, tx.act, None, "escalated")

        return self._change("escalate", [reference], change)[0]

    def _announce_pool(self, operation: Callable[[Transaction], None]) -> None:
        def announced(tx: Transaction) -> None:
            tx.require(Need.ANNOUNCE)
            operation(tx)

        self._write(announced)


def _records(view: View) -> list[PoolRecord]:
    return list(map(pools.as_pool, view.documents("pool")))


def _put(tx: Transaction, record: PoolRecord, runs_well: bool = False) -> None:
    for other in _records(tx.view) if runs_well else ():
        if pools.is_outdated_by(other, record, tx.act.now):
            tx.put_checked(pool_path(other["name"]), None)
    path = pool_path(record["name"])
    stored = tx.document(path) or {}
    is_news = any(record.get(it) not in (None, stored.get(it)) for it in ("cause", "refusal"))
    tx.put(path, {**record, "updated_at": times.to_stamp(tx.act.now)})
    tx.subject = f"{pools.IN_TROUBLE if is_news else 'pool running'}: {record['name']}"


def _obstacles(view: View, shipments: Sequence[Shipment], into: str | None) -> dict[str, Obstacle]:
    found = {shipment.issue_id: _obstacle(view, shipment, into) for shipment in shipments}
    return {name: obstacle for name, obstacle in found.items() if obstacle}


def _obstacle(view: View, shipment: Shipment, into: str | None) -> Obstacle | None:
    issue = view.find(shipment.issue_id)
    if issue is None or claims.claim_id(issue) != shipment.claim_id:
        return Obstacle("Its claim has ended")
    if "plan" in issue or plans.is_gated(issue, view.config):
        # A reviewer who has accepted the change has seen which files it touches.
        paths = () if reviews.acceptance(issue) else shipment.paths
        outside = plans.scope_fault(issue, paths, "The work", "")
        verdict = issue.get("landing", {}).get("verdict")
        if fault := plans.approval_fault(issue) or outside or plans.verdict_fault(issue, verdict):
            return Obstacle(fault["message"], is_fault=True)
    return obstacle_in(view, issue, into)


def _wants_review(view: View, issue: Issue) -> bool:
    return not reviews.acceptance(issue) and reviews.wants_review(issue, ancestors(view, issue))


def _close(tx: Transaction, issue: Issue, commit: str, target: str) -> None:
    if "landing" in issue:
        add_event(issue, tx.act, "merged", commit=commit, branch=target)
    elif plans.is_gated(issue, tx.config):  # `begin_push` has checked the gate's conditions
        issue["landing"] = {"commit": commit, "actor": tx.act.who.actor, "at": tx.act.stamp}
    reviews.close_as_merged(issue, target, [commit])
