"""Whether the pools are running, what they have done, and why that failed."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, get_args

from bd.model import credentials, happenings, pools, times
from bd.model.filters import EVERYTHING
from bd.model.happenings import HappeningKind, HappeningRow
from bd.model.issue import Stamp
from bd.model.pools import PoolRecord, PoolState
from bd.model.runs import Spent
from bd.store.index.happenings import Holding, happened, holdings, latest
from bd.store.index.spending import spent_since
from bd.store.index.view import View
from bd.tracker.graph.claimable import claimable_for
from bd.tracker.pools import local_pools, logs
from bd.tracker.private_part import PrivatePart
from bd.tracker.reports.status import worker_row
from bd.tracker.rows import WorkerRow

# The order in which they are shown.
_STATES = {state: place for place, state in enumerate(get_args(PoolState))}


class PoolStanding(NamedTuple):
    record: PoolRecord
    state: PoolState
    last_sign: Stamp
    jobs: int
    is_here: bool
    trouble: str | None


class Posting(NamedTuple):
    holding: Holding
    step: str | None  # if a pool holds it


class Roll(NamedTuple):
    pools: list[PoolStanding]
    postings: list[Posting]  # by pool and worker

    @property
    def steps(self) -> Counter[str | None]:
        return Counter(it.step for it in self.postings)

    def workers(self, pool: str, step: str) -> list[Posting]:
        """Those of this pool and at this step. An empty name stands for any."""
        return [
            it for it in self.postings if pool in ("", it.holding.pool) and step in ("", it.step)
        ]


class Totals(NamedTuple):
    issues: Counter[HappeningKind]  # to how many issues each has happened
    times: Counter[HappeningKind]
    spent: Spent


class LogEnd(NamedTuple):
    number: int
    numbers: list[int]  # of all the issue's logs
    text: str


class FleetReport(PrivatePart):
    @cached_property
    def _folder(self) -> Path:
        return logs.work_folder(self._ledger.repository.common_dir)

    def roll(self) -> Roll:
        def answer(view: View) -> Roll:
            held = holdings(view)
            held.sort(key=lambda it: (not it.pool, it.pool, len(it.worker), it.worker, it.key))
            standings, steps = self._standings(view, held)
            return Roll(standings, [Posting(it, steps[it.key]) for it in held])

        return self._read(answer)

    def rows(self, postings: Sequence[Posting]) -> list[WorkerRow]:
        def answer(view: View) -> list[WorkerRow]:
            found = ((view.find(it.holding.key), it.step) for it in postings)
            return [worker_row(it, view.now, step) for it, step in found if it and "claim" in it]

        return self._read(answer)

    def _standings(
        self, view: View, held: Sequence[Holding]
    ) -> tuple[list[PoolStanding], dict[str, str | None]]:
        """Each pool's standing, and the step of each claimed issue."""
        by_pool: dict[str | None, list[Holding]] = defaultdict(list)
        for holding in held:
            by_pool[holding.pool].append(holding)
        # A pool's first claims come a moment before its record.
        steps: dict[str, str | None] = {it.key: it.pool and pools.RUNNING for it in held}
        found = []
        for record in map(pools.as_pool, view.documents("pool")):
            here, own = local_pools.read(self._folder, record), by_pool[record["name"]]
            if here and not here.is_alive and "stopped_at" not in record:
                record = pools.stopped(record, pools.KILLED, view.now)
            is_alive = here and here.is_alive and "stopped_at" not in record
            last_sign = times.to_stamp(view.now) if is_alive else record["updated_at"]
            state = pools.state_of_pool(record, view.now, times.to_instant(last_sign), len(own))
            known = here.steps if here else None
            steps |= {it.key: pools.step_of(record, it.key, view.now, known) for it in own}
            trouble = record.get("cause") or record.get("refusal")
            found.append(PoolStanding(record, state, last_sign, len(own), bool(is_alive), trouble))
        found.sort(key=lambda it: (_STATES[it.state], it.record["machine"], it.record["name"]))
        return found, steps

    def count_claimable(self) -> int:
        """How many issues `bd ready --claimable` lists."""
        actor = self.identity.actor
        return self._read(lambda view: claimable_for(view, EVERYTHING, actor).count())

    def totals(self, since: int) -> Totals:
        def answer(view: View) -> Totals:
            found = happened(view, happenings.KINDS, since, view.now + 1)
            issues = Counter(kind for _, kind in {(key, kind) for key, kind, _ in found})
            return Totals(issues, Counter(kind for _, kind, _ in found), spent_since(view, since))

        return self._read(answer)

    def feed(
        self, kinds: Sequence[HappeningKind], since: int, limit: int, offset: int
    ) -> list[HappeningRow]:
        def answer(view: View) -> list[HappeningRow]:
            found = latest(view, kinds, since, limit, offset)
            return [happenings.described(view.issue(key), kind, it) for key, kind, it in found]

        return self._read(answer)

    def has_run(self, worker: str) -> bool:
        """Whether that is a worker of this clone's pools."""
        return "/" not in worker and os.path.isfile(self._folder / worker)

    def log_end(self, issue_id: str, number: int | None, length: int) -> LogEnd | None:
        """The end of the log with this number, or else of the latest, without any credentials."""
        found = logs.numbered(self._folder / "logs" / issue_id)
        if (number := number or max(found, default=0)) not in found:
            return None
        text = logs.whole_words(found[number].end(length + 1), length)
        return LogEnd(number, list(found), credentials.masked(text))
