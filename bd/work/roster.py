"""A pool's agents: which are paused or stopped, and which one gets an issue. No I/O."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Mapping, Sequence

from bd import Row
from bd.model import times
from bd.model.backoff import Backoff
from bd.work.options import Agent, Options
from bd.work.outcomes import Fault

_LONGEST_PAUSE = 900.0
_FARTHEST_RESET = 32 * times.DAY
_BAD_STARTS_EXCUSED = 2


class Availability:
    """Whether an agent's provider answers. Jobs report to this from their own threads."""

    def __init__(self, first_pause: float) -> None:
        self.paused_until = 0
        self.is_in_doubt = False  # from an outage until a run gets through, only one job may try
        self.refusal: Fault | None = None  # why the agent has stopped for good
        self._pauses = Backoff(min(max(first_pause, 1), _LONGEST_PAUSE), _LONGEST_PAUSE)
        self._pause = 0.0
        self._excuses = 0
        self._lock = threading.Lock()

    def is_out(self, now: int) -> bool:
        return bool(self.refusal) or now < self.paused_until

    def pause(self, now: int, reset: int | None) -> bool:
        """A run has met an outage. Returns whether that is news, after a run without one."""
        with self._lock:
            is_news, self.is_in_doubt = not self._pause, True
            if now >= self.paused_until:  # the jobs that fail during a pause do not double it
                self._pause = self._pauses.after(self._pause)
                self.paused_until = now + round(self._pause * times.SECOND)
            if reset and now < reset < now + _FARTHEST_RESET:
                self.paused_until = reset
            return is_news

    def excuse_bad_start(self, now: int) -> bool:
        """Whether to pause, and not stop. A program that has worked may just be updating itself."""
        with self._lock:
            self._excuses -= now >= self.paused_until  # jobs that fail together count once
            return self._excuses >= 0

    def got_through(self, now: int, *, has_ended: bool = False) -> None:
        """A run has had a reply, or has ended without an outage. A pause still runs its course."""
        with self._lock:
            if now >= self.paused_until:
                self.is_in_doubt, self._excuses = False, _BAD_STARTS_EXCUSED
                self._pause = 0 if has_ended else self._pause


class Roster:
    def __init__(self, options: Options, first_pause: float, max_attempts: int) -> None:
        self.agents = options.agents
        self.fallback = options.fallback
        self._max_attempts = max_attempts
        # Agents with one command line have one provider, and so one outage.
        self._availability = {it.line: Availability(first_pause) for it in options.all_agents}

    @property
    def is_simple(self) -> bool:
        """Whether one agent takes whatever the pool claims."""
        return len(self.agents) == 1 and not self.fallback

    def availability(self, agent: Agent) -> Availability:
        return self._availability[agent.line]

    def refusals(self) -> list[Fault]:
        return [it.refusal for it in self._availability.values() if it.refusal]

    def is_any_paused(self, now: int) -> bool:
        return any(it.is_out(now) and not it.refusal for it in self._availability.values())

    def is_any_in_doubt(self) -> bool:
        return any(it.is_in_doubt for it in self._availability.values())

    def still_served(self) -> list[Agent]:
        """The agents whose issues will be taken, now or after a pause, if only by the fallback."""
        if self.fallback and not self.availability(self.fallback).refusal:
            return list(self.agents)
        return [agent for agent in self.agents if not self.availability(agent).refusal]

    def room(self, agent: Agent, busy: Sequence[Agent], now: int) -> float:
        """How many more jobs the agent may start. `busy` has the agent of each slot in use."""
        state = self.availability(agent)
        if state.is_out(now):
            return 0
        if state.is_in_doubt:
            return not any(it.line == agent.line for it in busy)
        return max((agent.jobs or math.inf) - busy.count(agent), 0)

    def taker(self, agent: Agent, issue: Row, now: int) -> Agent:
        """Who does an issue that is in this agent's filter."""
        if not self.fallback or self.availability(self.fallback).is_out(now):
            return agent
        failures = len(issue["attempts"]["failures"]) if "attempts" in issue else 0
        is_last = 1 < self._max_attempts <= failures + 1
        return self.fallback if is_last or self.availability(agent).is_out(now) else agent

    def assign(
        self, ready: Mapping[Agent, Sequence[Row]], busy: Sequence[Agent], slots: int, now: int
    ) -> dict[str, Agent]:
        """Fill the slots from each agent's `ready` issues. Returns the agent for each issue's id.

        The most urgent issue goes first, and among equals the agent that has the fewest jobs.
        """
        assigned: dict[str, Agent] = {}
        while len(assigned) < slots:
            in_use = [*busy, *assigned.values()]
            counts = Counter(in_use)
            choices = []
            for agent, issues in ready.items():
                takers = ((it, self.taker(agent, it, now)) for it in issues)
                free = (it for it in takers if it[0]["id"] not in assigned)
                choices += [next((it for it in free if self.room(it[1], in_use, now)), None)]
            if not any(choices):
                break
            issue, taker = min(
                filter(None, choices), key=lambda it: (it[0]["effective_priority"], counts[it[1]])
            )
            assigned[issue["id"]] = taker
        return assigned
