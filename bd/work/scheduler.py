"""Deciding when the pool asks for issues, and for how many.

Claims that an earlier run left behind are taken up first. New work is claimed in *rounds*: one
push that closes the issues of finished jobs and claims an issue for each idle slot. After closing
issues the pool rests, because a clone that has just pushed would otherwise win every race. In a
pool of long jobs, a free slot waits a little for others, so that one round fills them all.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from bd import Row
from bd.model.backoff import Backoff
from bd.work.backlog import NO_OFFER, Backlog, Leftover
from bd.work.job_in_place import JobInPlace
from bd.work.options import NO_AGENT, Agent, Options
from bd.work.slots import Slots
from bd.work.workspace import Worker, Workspace

_AFTER_FAILURE = Backoff(1, 30)
_EMPTY_SECONDS = 30.0  # after a round that won nothing, wait this long or for a new commit
_REST_PER_CLAIM = 0.04
_LONGEST_REST = 40.0
_SLOW_ROUND_SECONDS = 20.0
_JOIN_SECONDS = 8.0  # after this long, a second round may share the push of an unanswered one
_LONGEST_GATHERING = 12.0


def gathering_seconds(ages: Sequence[float]) -> float:
    """How long free slots wait to share a round: a quarter of the running jobs' mean age."""
    return min(sum(ages) / len(ages) / 4, _LONGEST_GATHERING) if ages else 0


def rest_seconds(claims_of_others: int, round_seconds: float = 0) -> float:
    """How long to leave the remote to others. A slow round means overload: up to twice as long."""
    strain = min(round_seconds / _SLOW_ROUND_SECONDS, 1)
    return min(max(claims_of_others, 0) * _REST_PER_CLAIM, _LONGEST_REST) * (1 + strain)


class SlotRequest(NamedTuple):
    """A round, or the renewal of one leftover claim. The pool sends it in a thread of its own."""

    workers: list[Worker]  # one for each slot to fill
    send: Callable[[], list[Row]]  # returns the issues won; each one's claim names its worker
    tip: str = ""  # the ledger's tip when the round was planned
    done: Sequence[JobInPlace] = ()  # the jobs whose issues the round closes
    sent_at: float = 0
    agents: Mapping[str, Agent] = {}  # by issue id, if the pool has several


class Scheduler:
    def __init__(self, backlog: Backlog, workspace: Workspace, options: Options) -> None:
        self.under_way: list[SlotRequest] = []  # sent, and not yet answered
        self.has_work = False  # whether `requests` last sent a request, or had to put one off
        self.may_have_leftovers = True
        self._backlog = backlog
        self._workspace = workspace
        self._max_issues = options.max_issues or math.inf
        self._first_agent = next(iter(options.agents), NO_AGENT)
        self._taken: set[str] = set()  # the ids of the issues that this run has claimed
        self._leftovers: list[Leftover] = []
        self._empty_tip, self._empty_until = "", 0.0  # of the last round that won nothing
        self._sent_at = self._won_at = self._paused_until = self._failure_pause = 0.0

    @property
    def claiming(self) -> int:
        """How many slots the requests under way are for."""
        return sum(len(request.workers) for request in self.under_way)

    @property
    def allowance(self) -> float:
        """How many more issues --max-issues allows. Taking an issue again does not count."""
        return max(self._max_issues - len(self._taken) - self.claiming, 0)

    def requests(self, slots: Slots, tip: str, gathering: float) -> list[SlotRequest]:
        """The requests that the pool must send now. From here on they count as under way."""
        idle_slots, done = slots.open, slots.done()
        now, already_sent = time.monotonic(), len(self.under_way)
        done = [job for job in done if not any(job in it.done for it in self.under_way)]
        may_join = bool(done) and now > self._sent_at + _JOIN_SECONDS
        is_early = now < self._paused_until or (not done and now < self._won_at + gathering)
        if is_early or (already_sent and not may_join):
            self.has_work = True
            return []
        is_empty = tip == self._empty_tip and now < self._empty_until
        has_taken_up = not already_sent and (
            self._take_up_leftovers(idle_slots)
            or (not is_empty and self._take_accepted(idle_slots, tip))
        )
        if not has_taken_up and (done or (idle_slots and not is_empty)):
            self._plan_round(idle_slots - self.claiming, slots.agents(), done, tip)
        requests = self.under_way[already_sent:]
        self.has_work, self._sent_at = bool(requests), now
        return requests

    def _take_up_leftovers(self, idle_slots: int) -> bool:
        """Add a request for each leftover claim that has a slot. Returns whether any has."""
        if self.may_have_leftovers:
            self.may_have_leftovers = False
            self._leftovers += self._backlog.leftovers()
        for left in self._leftovers.copy():
            is_allowed = self.allowance > 0 or left.issue["id"] in self._taken
            if is_allowed and self.claiming < idle_slots:
                self._leftovers.remove(left)
                renew = partial(self._backlog.take_up, left)
                agents = {left.issue["id"]: left.agent}
                self.under_way.append(SlotRequest([left.worker], renew, agents=agents))
        return bool(self.under_way)

    def _take_accepted(self, idle_slots: int, tip: str) -> bool:
        """Add a request for accepted changes, if there are any. Merging them frees other work."""
        room = int(min(idle_slots, self.allowance))
        if names := self._backlog.accepted()[:room] if room else []:
            workers = dict(zip(names, self._workspace.free_workers(len(names)), strict=True))
            send = partial(self._backlog.claim_accepted, workers)
            agents = dict.fromkeys(names, NO_AGENT)
            self.under_way.append(SlotRequest(list(workers.values()), send, tip, agents=agents))
        return bool(names)

    def _plan_round(self, slots: int, busy: list[Agent], done: list[JobInPlace], tip: str) -> None:
        """Add a round, unless there is nothing to close and nothing to claim."""
        for request in self.under_way:
            busy += request.agents.values() or [self._first_agent] * len(request.workers)
        only_retries = self.allowance <= 0
        slots = slots if only_retries else int(min(slots, self.allowance))
        offer = self._backlog.offer(slots, busy, only_retries=only_retries) if slots else NO_OFFER
        # Closing an issue may unblock others, so a round that closes asks for all its slots.
        count = offer.room if done and offer.where else len(offer.issues)
        if count or done:
            workers = self._workspace.free_workers(count)
            send = partial(self._backlog.claim, workers, offer, done)
            self.under_way.append(
                SlotRequest(workers, send, tip, done, time.monotonic(), offer.agents)
            )

    def agent_for(self, request: SlotRequest, issue: Row) -> Agent:
        return request.agents.get(issue["id"], self._first_agent)

    def answered(self, request: SlotRequest, issues: list[Row], jobs: int) -> None:
        """Record that a request won these issues. The pool had `jobs` jobs before the answer."""
        now = time.monotonic()
        self._forget(request, won={issue["claim"]["worker"] for issue in issues})
        self._taken.update(issue["id"] for issue in issues)
        self._failure_pause = 0
        if issues and request.tip:
            self._won_at = now
        if request.done:
            own_claims = jobs - len(request.done) + len(issues)
            rest = rest_seconds(self._backlog.count_claims() - own_claims, now - request.sent_at)
            longest_job = now - min(job.began for job in request.done)
            self._paused_until = now + min(rest, longest_job)
        elif not issues:
            self._empty_tip, self._empty_until = request.tip, now + _EMPTY_SECONDS

    def failed(self, request: SlotRequest) -> None:
        self._forget(request, won=set())
        self.may_have_leftovers = True  # the push may have reached the remote despite the error
        if self._paused_until < time.monotonic():
            self._failure_pause = _AFTER_FAILURE.after(self._failure_pause)
            self._paused_until = time.monotonic() + self._failure_pause

    def close(self) -> None:
        for left in self._leftovers:
            left.worker.free()

    def _forget(self, request: SlotRequest, won: set[str]) -> None:
        self.under_way.remove(request)
        for worker in request.workers:
            if worker.name not in won:
                worker.free()
