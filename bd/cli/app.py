"""What a command runs with: the global options, the Tracker, and where its words go."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from bd import Observer, Page
from bd.cli import beads_compat, streams
from bd.cli.render.style import paint
from bd.errors import BdError
from bd.model.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from bd import Tracker
    from bd.tracker.base import Connection, TrackerBase
    from bd.tracker.rows import AnyRow


Part = TypeVar("Part", bound="TrackerBase")

SCHEMA_VERSION = 1
# JSON allows these unescaped, but terminals obey them.
_C1_CONTROLS = [chr(code) for code in range(0x7F, 0xA0)]
_PATIENCE_SECONDS = 0.5
_LOG_EVERY_SECONDS = 5.0

Lines = Callable[[], Iterable[str]]


class App(Observer):
    def __init__(self, *, wants_json: bool = False) -> None:
        self.json = False
        self.quiet = False
        self.verbose = False
        self.offline = False
        self.readonly = False
        self.actor: str | None = None
        self.worker: str | None = None
        self.directory: str | None = None
        self.db: str | None = None
        self.fields: str | None = None
        self.brief = False
        self.only_ids = False
        # This closes once the answer is printed. If the command dies before that, the same
        # worker's next claim gets the same issues.
        self.delivery = ExitStack()
        self._wants_json = wants_json  # known even if the options cannot be parsed
        self._holds_notes = True
        self._remarks: list[tuple[str, str]] = []  # each with its label, until the outcome is known
        self._started = self._last_logged = time.monotonic()
        self._opened = ExitStack()
        self._bar: tuple[Progress, TaskID] | None = None

    @property
    def tracker(self) -> Tracker:
        from bd import Tracker

        return self.part(Tracker)

    def part(self, part: type[Part]) -> Part:
        """One part of the Tracker, for an everyday command. It loads in half the time."""
        return part(self._connection)

    @cached_property
    def _connection(self) -> Connection:
        """The connection that all the parts share. It stays open until the command ends."""
        from bd.tracker.base import TrackerBase

        connection = self.connect()
        tracker = self._opened.enter_context(TrackerBase(connection))
        self.delivery.enter_context(tracker.delivering())
        return connection

    def now(self) -> int:
        return self._connection.session.now()

    def open_tracker(self, **overrides: Any) -> Tracker:
        from bd import Tracker

        return Tracker(self.connect(**overrides))

    def connect(self, **overrides: Any) -> Connection:
        """Open the repository with the global options. The caller must close it."""
        from bd.tracker.base import connect

        options: dict[str, Any] = {
            "actor": self.actor,
            "worker": self.worker,
            "offline": self.offline or None,
            "readonly": self.readonly,
            "interactive": streams.is_terminal(sys.stdin) and streams.is_terminal(sys.stderr),
            "observer": self,
        }
        return connect(self.directory or beads_compat.named_store(self.db), **(options | overrides))

    def close(self) -> None:
        self._stop_bar()
        with suppress(OSError):
            self.release_notes()
        self._opened.close()

    def emit(self, result: Any, lines: Lines) -> None:
        """Print a result: as JSON, or as the lines that `lines` makes of it."""
        self._stop_bar()
        if self.only_ids:
            result = [row.get("id") or row["issue_id"] for row in result]
            lines = result.copy
        if self.json:
            self._print_json(result)
        elif text := "\n".join(lines()):
            sys.stdout.write(text + "\n")

    def confirm(self, result: Any, lines: Lines) -> None:
        """Like `emit`, for the outcome of a change. --quiet drops it, and -v adds revisions."""
        receipts = result if isinstance(result, list) else [result]
        revisions = [
            f"revision {r['revision']}" for r in receipts if self.verbose and "revision" in r
        ]
        self.emit(result, lambda: () if self.quiet else [*lines(), *revisions])

    def confirm_claims(self, issues: Sequence[AnyRow], verb: str = "Claimed") -> None:
        from bd.cli.render import details

        self.confirm(issues, lambda: details.claimed(issues, self.now(), verb))
        self.shown(issues, "questions")

    def emit_page(self, page: Page, lines: Lines, *, summary: bool = False, of: str = "") -> None:
        """Print a list, with a footer if it is cut. `of` says in words what its rows are."""
        totals = ", ".join(
            f"{count:,} {printable(status)}" for status, count in page.by_status.items()
        )
        shown = f"Showing {len(page):,} of {page.total:,} {of}".rstrip()
        if totals and (summary or not of):
            shown += f" (their own statuses: {totals})" if of else f" ({totals})"
        footer = f"{shown}. Use --limit 0 for all." if page.is_cut else f"{shown}."
        if self.json and summary and not self.only_ids:
            self._print_json({"issues": page, "summary": page.summary()})
        elif self.json or self.only_ids:
            self.emit(page, lines)
            if page.is_cut:
                self.note(footer)
        else:
            self.emit(
                page,
                lambda: [*lines(), *([paint(footer, "dim")] if page.is_cut or summary else [])],
            )

    def shown(self, issues: Iterable[AnyRow], *in_text: str) -> None:
        """Record that the issues were printed, for `approve`, `answer` and `update --notes`.

        `in_text` names the parts that the text form holds, if that is not all of them.
        """
        from bd.tracker.base import keep_shown

        parts: Collection[str] | None = None if self.json else in_text or None
        if self.json and self.fields:
            parts = [name.strip() for name in self.fields.split(",")]
        elif self.only_ids or (self.brief if self.json else self.quiet and in_text):
            return
        keep_shown(self._connection, issues, parts)

    def note(self, message: str) -> None:
        """Say something that is not the result."""
        self._say("", message)

    def warn(self, message: str) -> None:
        self._say(f"{paint('Note:', 'yellow', sys.stderr)} ", message)

    def release_notes(self) -> None:
        """Print the notes that --json held back so that stderr could hold only a JSON error."""
        notes, self._remarks, self._holds_notes = self._remarks, [], False
        for label, message in notes:
            self._say(label, message)

    def _say(self, label: str, message: str) -> None:
        if self.json and self._holds_notes:
            self._remarks.append((label, message))
        else:
            self._stop_bar()
            sys.stderr.write(f"{label}{printable(message)}\n")

    def report(self, fault: BdError) -> None:
        self._stop_bar()
        if self.json or self._wants_json:
            notes = {"notes": [message for _, message in self._remarks]} if self._remarks else {}
            self._remarks = []
            error = {**fault.as_json(), **notes, "schema_version": SCHEMA_VERSION}
            sys.stderr.write(json.dumps(error) + "\n")
            return
        sys.stderr.write(f"{paint('Error:', 'red', sys.stderr)} {printable(fault.message)}\n")
        if fault.hint:
            sys.stderr.write(f"{paint('Hint:', 'cyan', sys.stderr)} {printable(fault.hint)}\n")

    def progress(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if self.quiet or done >= total:
            self._stop_bar()
        elif streams.is_terminal(sys.stderr):
            if done and now - self._started > _PATIENCE_SECONDS:
                self._show_bar(task, done, total)
        elif done and not self.json and now - self._last_logged > _LOG_EVERY_SECONDS:
            self._last_logged = now
            self.note(f"{task}: {done / total:.0%}")

    def _show_bar(self, task: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.start()
            self._bar = bar, bar.add_task(task)
        self._bar[0].update(self._bar[1], description=task, completed=done, total=total)

    def _stop_bar(self) -> None:
        if self._bar is not None:
            self._bar[0].stop()
            self._bar = None

    def _trimmed(self, result: Any) -> Any:
        from bd.cli.trimming import briefly, trimmed

        if not self.fields:
            return briefly(result)
        result, unknown = trimmed(result, self.fields)
        if unknown:
            self.warn(f"No row has the field {', '.join(unknown)}. Leave out --fields to see all.")
        return result

    def _print_json(self, result: Any) -> None:
        result = self._trimmed(result) if self.fields or self.brief else result
        text = json.dumps(
            beads_compat.versioned(result, SCHEMA_VERSION),
            ensure_ascii=not streams.is_unicode(),
            indent=2 if streams.is_terminal(sys.stdout) else None,
        )
        for control in _C1_CONTROLS:
            text = text.replace(control, f"\\u{ord(control):04x}")
        sys.stdout.write(text + "\n")
