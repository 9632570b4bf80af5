"""One running board: its trackers, its secrets, and what it has to tell the browser."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable
from typing import NamedTuple

from bd import Observer, Tracker
from bd.errors import Refused
from bd.model import times
from bd.model.text import counted
from bd.model.values import content_hash
from bd.tracker.reports.fleet import FleetReport, LogEnd
from bd.web import tokens
from bd.web.guard import derived_secret
from bd.web.notices import Notes, Notice

# Leases run out and deferrals end without a commit, so pages also refresh this often.
_CLOCK_TICK = 15 * times.SECOND
_MOST_NOTICES_KEPT = 100
_LOG_BYTES = 1500


class SyncStatus(NamedTuple):
    """Where the sync stands. `version` moves whenever a page may look different."""

    remote: str | None
    unpushed: int
    last_sync: str | None
    failure: str | None
    version: str


class Site:
    def __init__(
        self,
        open_tracker: Callable[..., Tracker],
        *,
        read_only: bool = False,
        allow_remote: bool = False,
        new_token: bool = False,
    ) -> None:
        """`open_tracker` takes Tracker's options. The others are the flags of `bd serve`."""
        self._open_tracker = open_tracker
        self.reader = open_tracker(readonly=read_only)
        if read_only and not _has_name(self.reader):  # what can be claimed depends on the name
            self.reader.disconnect()
            self.reader = open_tracker(readonly=True, actor="a wall display")
        # A tracker counts what it has returned as seen, and `reader` also serves hidden tabs.
        self.needs_reader = open_tracker(readonly=read_only)
        self.read_only = read_only
        self.allow_remote = allow_remote
        path = self.reader.where()["path"]
        self.name = os.path.basename(os.path.dirname(path))
        # A browser keeps drafts by port, and one port serves many ledgers in turn.
        self.key = content_hash(path)[:12]
        self.access_token = tokens.access_token(
            self.key, read_only=read_only, allow_remote=allow_remote, renew=new_token
        )
        # A form that was opened before a restart can still be sent, but only to this ledger.
        self.form_token = derived_secret(self.access_token, f"forms of {self.key}")
        self.actor = None if read_only else self.reader.identity.actor
        self._fleet = FleetReport.of(self.reader)
        self._started = self.reader.now()
        self._notices: dict[str, list[Notice]] = {}

    def own_reader(self, observer: Observer, *, may_fetch: bool) -> Tracker:
        """A tracker for one slow read, so that it holds up no other request."""
        options = {} if may_fetch else {"offline": True}
        return self._open_tracker(readonly=self.read_only, observer=observer, **options)

    def write(self, change: Callable[[Tracker], str | Notice]) -> list[Notice]:
        """Make a change, and return its warnings and the sentence in which it reports itself."""
        notes = Notes()
        # A tracker of its own, so that waiting for the remote holds up no other request.
        with self._open_tracker(observer=notes) as tracker:
            said = change(tracker)
        return [Notice("done", said) if isinstance(said, str) else said, *notes.notices]

    def sync(self, tracker: Tracker) -> str:
        """A read-only board only fetches."""
        if self.read_only and tracker.sync_state()["remote"] is None:
            return "There is no remote to fetch from."
        report = tracker.sync(push=not self.read_only)
        if report["remote"] is None:
            return "There is no remote, so the ledger stays in this repository."
        pulled, pushed = (counted(report[way], "change") for way in ("pulled", "pushed"))
        return f"Synced with {report['remote']}: pulled {pulled}, pushed {pushed}."

    def state(self) -> SyncStatus:
        state = self.reader.sync_state()
        tick = (self.reader.now() - self._started) // _CLOCK_TICK
        parts = (state["tip"], state["unpushed"], state["last_sync"], bool(state["failure"]))
        version = "/".join(map(str, (*parts, self._started, tick)))
        return SyncStatus(
            state["remote"], state["unpushed"], state["last_sync"], state["failure"], version
        )

    def has_log(self, issue_id: str) -> bool:
        return not self.read_only and bool(self._fleet.log_end(issue_id, None, 0))

    def end_of_log(self, issue_id: str, worker: str, number: int | None = None) -> LogEnd | None:
        """Of a job that this clone ran. A log may hold secrets, so a read-only board gets none."""
        is_shown = not self.read_only and self._fleet.has_run(worker)
        return self._fleet.log_end(issue_id, number, _LOG_BYTES) if is_shown else None

    def keep(self, notices: list[Notice]) -> str:
        """Hold notices across a redirect, under the key that this returns."""
        key = secrets.token_urlsafe(9)
        self._notices[key] = notices
        for old in list(self._notices)[:-_MOST_NOTICES_KEPT]:
            self._notices.pop(old, None)
        return key

    def collect(self, key: str) -> list[Notice]:
        return self._notices.pop(key, [])


def _has_name(tracker: Tracker) -> bool:
    try:
        return bool(tracker.identity.actor)
    except Refused:
        return False
