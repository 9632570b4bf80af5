"""Reading an issue's log, also while its job runs."""

from __future__ import annotations

import codecs
import time
from collections.abc import Iterator
from contextlib import suppress

from bd import Tracker
from bd.errors import NotFound
from bd.model.text import listed, one_line
from bd.tracker.pools import logs
from bd.tracker.pools.logs import Log
from bd.work.workspace import Lock, Workspace

_PAUSE_SECONDS = 0.2


class IssueLogs:
    def __init__(self, tracker: Tracker, reference: str) -> None:
        self._issue = tracker.get(reference)
        self.id = self._issue["id"]
        self._folder = Workspace(tracker).logs / self.id

    def numbers(self) -> list[int]:
        return list(logs.numbered(self._folder))

    def find(self, number: int | None) -> tuple[int, Log]:
        """The log of the job with this number, or else the latest."""
        found = logs.numbered(self._folder)
        number = number or max(found, default=0)
        if number in found:
            return number, found[number]
        if found:
            hint = f"It has {listed(list(map(str, reversed(found))), 10)}."
            raise NotFound(f"{self.id} has no log {number} here", hint, code="no_log")
        machines = [run["machine"] for run in self._issue.get("runs", ()) if "machine" in run]
        hint = f"Logs stay in the clone that ran `bd work`, for {logs.KEPT_DAYS} days."
        if machines:
            hint += f" Its last run was on {one_line(machines[-1])}."
        raise NotFound(f"This clone has no log of {self.id}", hint, code="no_log")

    def follow(self, number: int) -> Iterator[str]:
        """The log's text as it comes, and that of later jobs, until no job runs on the issue."""
        place, decoder = 0, codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            is_running = self._is_running()  # before the read, so that the last lines are not lost
            found = logs.numbered(self._folder)
            with suppress(KeyError, FileNotFoundError), open(found[number].path, "rb") as file:
                file.seek(min(place, file.seek(0, 2)))  # a log shrinks when its middle is cut
                yield decoder.decode(file.read())
                place = file.tell()
            if later := [it for it in found if it > number]:
                number, place = later[0], 0
            elif is_running:
                time.sleep(_PAUSE_SECONDS)
            else:
                return

    def _is_running(self) -> bool:
        lock = Lock(self._folder)
        try:
            return not lock.take()
        finally:
            lock.free()
