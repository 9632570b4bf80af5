"""Finding the issues that the pool could take, and claiming them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bd.errors import BdError
from bd.git.worktrees import BRANCH
from bd.model import attempts, claims, times
from bd.model.events import time_in
from bd.model.filters import EVERYTHING, Filter
from bd.tracker.pools import logs
from bd.tracker.pools.pools import Pools
from bd.work import processes
from bd.work.job import Job
from bd.work.job_branch import JobBranch
from bd.work.lease import NOT_HELD, rows_by_id
from bd.work.options import NO_AGENT, Agent, Mode, Options
from bd.work.outcomes import Tally, merged_landing
from bd.work.roster import Roster
from bd.work.workspace import Worker, Workspace

if TYPE_CHECKING:
    from bd import Row, Tracker


_MOST_OUTAGES_BEGUN = 3
_LOOKED_AHEAD = 50  # issues that wait for a busy fallback may fill the head of an agent's list


class Leftover(NamedTuple):
    """A claim that was made from this workspace and has no job, as after a killed run."""

    worker: Worker  # already locked, so that no other run takes the claim up
    issue: Row
    agent: Agent


class Offer(NamedTuple):
    issues: list[Row]  # ready, or with a pool's lease that has run out
    where: Filter | None  # the filter to claim with, or None if nothing may be claimed
    agents: Mapping[str, Agent] = {}  # by issue id, if the pool has several
    room: int = 0  # how many jobs may start, if more issues become ready


NO_OFFER = Offer([], None)


class Backlog:
    def __init__(
        self, tracker: Tracker, options: Options, workspace: Workspace, tally: Tally, roster: Roster
    ) -> None:
        self._tracker = tracker
        self._options = options
        self._workspace = workspace
        self._tally = tally
        self._roster = roster
        self._put_off: dict[str, int] = {}  # by issue id, the time until which it is not claimed
        self._outages_begun: Counter[str] = Counter()
        self._pruned_at = 0
        self._pools = Pools.of(tracker)
        self._freed: tuple[object, list[str]] = None, []  # with the tips that it holds for

    def put_off(self, issue_id: str) -> None:
        self._put_off[issue_id] = self._tracker.now() + times.HOUR

    def blame_for_outage(self, issue_id: str) -> None:
        """An issue that begins one outage after another must not keep the agent from other work."""
        self._outages_begun[issue_id] += 1
        if self._outages_begun[issue_id] % _MOST_OUTAGES_BEGUN == 0:
            self.put_off(issue_id)

    def offer(self, slots: int, busy: Sequence[Agent], *, only_retries: bool) -> Offer:
        """The best issues for the agents that have room. `busy` has each used slot's agent."""
        roster, now = self._roster, self._tracker.now()
        if roster.is_simple:
            room = int(min(slots, roster.room(roster.agents[0], busy, now)))
            offer = self._best(roster.agents[0], room, only_retries) if room else NO_OFFER
            return offer._replace(room=room)
        if not any(roster.room(it, busy, now) for it in self._options.all_agents):
            return NO_OFFER
        most = slots + _LOOKED_AHEAD * bool(roster.fallback)
        ready = {agent: self._best(agent, most, only_retries).issues for agent in roster.agents}
        if not (agents := roster.assign(ready, busy, slots, now)):
            return NO_OFFER
        rows = {row["id"]: row for found in ready.values() for row in found if row["id"] in agents}
        where = self._for_pool()._replace(ids=list(agents))
        return Offer(list(rows.values()), where, agents, len(agents))

    def waiting(self, limit: int | None, *, only_retries: bool = False) -> list[Row]:
        """What each agent would take first, once it has room and any pause is over."""
        offers = (self._best(it, limit, only_retries) for it in self._roster.still_served())
        return list({row["id"]: row for offer in offers for row in offer.issues}.values())

    def has_any(self) -> bool:
        with suppress(BdError):  # as for a filter that names no issue
            return bool(self.waiting(1) or self.accepted())
        return False

    def is_all_done(self) -> bool:
        """Whether the ledger has nothing ready for a pool, whatever this one's filter."""
        return not self._tracker.ready(Filter(for_pool=True), include_expired=True, limit=1)

    def _filter_of(self, agent: Agent) -> Filter:
        return self._for_pool()._replace(also=[agent.where])

    def _for_pool(self) -> Filter:
        return self._options.where._replace(for_pool=True, unblocked=self._unblocked())

    def _unblocked(self) -> list[str]:
        """The blocked issues that may start, because the side branch has all that they wait for."""
        if self._options.into is None:
            return []
        target = self._workspace.target
        tips = self._tracker.sync_state()["tip"], target.last_seen()
        if tips != self._freed[0] and tips[1]:
            staged = self._pools.staged(self._options.into)
            there = target.code.reached(list(staged.values()), tips[1])  # it may have been rewound
            self._freed = tips, self._pools.freed_by({it for it in staged if staged[it] in there})
        return self._freed[1]

    def accepted(self) -> list[str]:
        """The ids of the accepted issues that this pool could merge now."""
        if not self._options.merges:
            return []
        found = self._pools.accepted(self._options.where, self._options.into)
        return [it for it in found if self._put_off.get(it, 0) <= self._tracker.now()]

    def claim_accepted(self, workers: dict[str, Worker]) -> list[Row]:
        names, options = {it: worker.name for it, worker in workers.items()}, self._options
        return self._pools.claim_accepted(
            names, options.lease, self._workspace.pool.name, options.into
        )

    def _best(self, agent: Agent, limit: int | None, only_retries: bool) -> Offer:
        """With `only_retries`, the best of the issues that this run has tried and not finished."""
        where, shunned = self._filter_of(agent), self._shunned()
        if only_retries:
            if not (ids := list(rows_by_id(self._tracker, self._tally.unfinished()))):
                return NO_OFFER
            where = where._replace(ids=ids)
        # To find out whether an outage is over, try another issue than one that keeps meeting it.
        doubtful = {it for it, count in self._tally.outages.items() if count > 1}
        if doubtful and self._roster.is_any_in_doubt():
            offer = self._without(where, limit, shunned | doubtful)
            if offer.issues:
                return offer
        return self._without(where, limit, shunned)

    def _without(self, where: Filter, limit: int | None, shunned: set[str]) -> Offer:
        enough = 0 if limit is None else limit + len(shunned)  # to `ready`, 0 means no limit
        ready = self._tracker.ready(where, claimable=True, include_expired=True, limit=enough)
        found = [row for row in ready if row["id"] not in shunned][:limit]
        if shunned:  # a Filter cannot exclude ids, so name the ones that are wanted
            return Offer(found, where._replace(ids=[it["id"] for it in found]) if found else None)
        return Offer(found, where)

    def awaits_retry(self) -> bool:
        failed = list(rows_by_id(self._tracker, self._tally.ids("failed")))
        served = self._roster.still_served() if failed else []
        wanted = (self._filter_of(agent)._replace(ids=failed) for agent in served)
        tried = (row.get("attempts", {}) for it in wanted for row in self._tracker.ready(it))
        return any(time_in(it, "retry_at") > self._tracker.now() for it in tried)

    def leftovers(self) -> list[Leftover]:
        wanted, now = self._held(self._options.where), self._tracker.now()
        takers = {name: NO_AGENT for name, issue in wanted.items() if "review" in issue}
        for agent in self._roster.agents:
            own = self._held(agent.where) if agent.where != EVERYTHING else wanted
            for name in wanted.keys() & own:
                takers.setdefault(name, self._roster.taker(agent, wanted[name], now))
        return [
            Leftover(worker, issue, takers[name])
            for name, issue in wanted.items()
            if name in takers and (self._options.merges or takers[name] is not NO_AGENT)
            if (worker := self._workspace.worker(issue["claim"]["worker"]))
        ]

    def count_claims(self) -> int:
        """How many issues are claimed, by anyone."""
        return int(self._tracker.count(Filter(claimed=True))["count"])

    def claim(self, workers: list[Worker], offer: Offer, done: Sequence[Job]) -> list[Row]:
        """Close the issues of the `done` jobs. Returns new claims, in the order of `workers`."""
        if expired := [row["id"] for row in offer.issues if "claim" in row]:
            with suppress(*NOT_HELD):  # another pool may be quicker
                self._tracker.reclaim(*expired, release=True)
        return self._tracker.hand_out(
            [worker.name for worker in workers],
            offer.where or EVERYTHING,
            lease=self._options.lease,
            branch=None if self._options.mode is Mode.IN_PLACE else BRANCH,
            finished={job.id: job.worker.name for job in done},
            runs={job.id: job.runs for job in done},
            reason=self._options.close_reason,
            pool=self._workspace.pool.name,
        )

    def take_up(self, left: Leftover) -> list[Row]:
        """Renew a leftover claim. Returns its issue, or nothing if the claim has ended since."""
        tracker = self._tracker.as_worker(left.worker.name)
        if mark := left.worker.path.read_text():
            processes.stop([], mark)  # the old job may still run, if its guard was killed too
        with suppress(*NOT_HELD):
            [issue] = tracker.renew(left.issue["id"], lease=self._options.lease)
            return [issue] if claims.claim_id(issue) == left.issue["claim"]["id"] else []
        return []

    def catch_up(self, warn: Callable[[str], None]) -> None:
        """Sync, which closes issues whose work is merged, and remove closed issues' worktrees."""
        tracker, workspace = self._tracker, self._workspace
        state = tracker.sync_state()
        may_push = state["shared"] or not state["remote"]  # only a person first shares a ledger
        tracker.sync(push=may_push, pull_requests=False)  # only a pool's listener asks the forge
        if tracker.now() - self._pruned_at > times.HOUR:
            self._pruned_at = tracker.now()
            logs.prune(workspace.logs, time.time())
        if self._options.mode is Mode.IN_PLACE:
            return
        if workspace.default.tip() != workspace.default.fetch():
            tracker.sync(push=may_push, pull_requests=False)
        if workspace.side_branch:
            workspace.side_branch.keep_up(warn)
        for name in workspace.issues_with_work():
            lock = workspace.issue_lock(name)
            with suppress(BdError):  # what cannot be removed stays
                if lock.take() and (issue := tracker.get(name))["status"] == "closed":
                    branch = JobBranch(workspace, workspace.target, name)
                    branch.tidy(issue, keep_unmerged=False, merged=merged_landing(issue))
            lock.free()

    def _held(self, where: Filter) -> dict[str, Row]:
        """The pool's claims that match, apart from status and assignee, which a claim changes."""
        actor = self._tracker.identity.actor
        own = where._replace(claimed=True, statuses=(), unassigned=False, assignee=actor, view=None)
        in_view = self._held(self._tracker.view_filter(where.view)) if where.view else None
        rows = self._tracker.list(own)
        return {row["id"]: row for row in rows if in_view is None or row["id"] in in_view}

    def _shunned(self) -> set[str]:
        """The ids not to claim: what keeps coming back, is put off, or is for a pool with --pr."""
        released = self._tally.ids("released", "lost")  # "lost" if another worker released it
        tried = (row for row in rows_by_id(self._tracker, released).values() if "attempts" in row)
        returning = {it["id"] for it in tried if it["attempts"]["returns"] >= attempts.MOST_RETURNS}
        put_off = {it for it, end in self._put_off.items() if end > self._tracker.now()}
        on_forge = set() if self._options.pr else self._pools.sent_back_on_forge()
        return returning | put_off | on_forge
