"""Following one run of a known agent: its events become a readable log, and a few facts."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Callable
from typing import NamedTuple

from bd.model.loose import Fields
from bd.model.text import one_line
from bd.tracker.pools.logs import Log
from bd.work.agents import steps
from bd.work.agents.program import Program
from bd.work.agents.steps import AgentStep, Blame, Trouble
from bd.work.runner import Clock, Exit

_LONGEST_LINE = 1 << 20  # a longer event is skipped, so that memory stays bounded
_LONGEST_MESSAGE = 1 << 16
_OUTPUT_SHOWN = 1500
_LONGEST_QUOTE = 8000  # well above what `masked` keeps, since it cannot find a secret that is cut
_MOST_REMEMBERED = 100  # calls that have not returned yet
_MOST_DENIED = 5
_COMMAND_START = r"""(^\S+ -l?c ['"]|^|[;&|])[ \t]*(\w+=\S+ )*(\S{1,99} (-m|run) )?(\S{0,200}/)?"""
# Calls by which the agent says that it is not done. `bd plan ID` alone only shows a plan.
_WAYS_OUT = (
    _COMMAND_START + r"bd (--json )?(escalate|release|plan(?= \S+ [^\s&|;\d]))\b(?! (-h|--help))",
    r'\Abd (submit_plan |comment .*"needs_human": true)',
    r"\A(AskUserQuestion|ask_user|question) \{",  # the programs' own tools, which nobody answers
)
# A call may count as a success though bd has refused: in a pipe, and always in Gemini CLI.
_BDS_ERROR = r'(?m)^(Error: |\{?\s*"error":)'


class _Call(NamedTuple):
    what: str
    is_way_out: bool


class Transcript:
    def __init__(
        self, program: Program, log: Log, clock: Clock, on_reply: Callable[[], None]
    ) -> None:
        self.message = ""  # the model's last words
        self.used = steps.Used(0, 0)
        self.denied: list[str] = []
        self.unheard: str | None = None  # a call that failed, by which it asked or gave up
        self.reset: float | None = None
        self._program = program
        self._log = log
        self._clock = clock
        self._on_reply = on_reply
        self._lines = {True: _Lines(), False: _Lines()}  # of stdout, and of stderr
        self._calls: dict[str, _Call] = {}
        self._trouble: Trouble | None = None
        self._troubled_since = 0.0
        self._has_events = self._has_replied = self._is_talking = self._is_interrupted = False
        self._last_plain_line = ""

    def hear(self, data: bytes, *, is_stdout: bool) -> None:
        """Take the next output. Empty `data` is the end of that stream."""
        shown = [self._read(line, is_stdout) for line in self._lines[is_stdout].split(data)]
        if is_stdout and not data and self._is_talking:
            shown.append("\n")
            self._is_talking = False
        self._log.write("".join(shown).encode(errors="replace"))

    @property
    def cost_usd(self) -> float | None:
        """None if it is unknown. The programs give 0 for a model whose price they lack."""
        is_free = self._program.reports_cost and self._trouble and not self._has_replied
        return self.used.cost_usd or (0 if is_free else None)

    def expect_interrupt(self) -> bool:
        """Whether SIGINT makes the program report its cost. Its error then tells nothing new."""
        self._is_interrupted = True
        return self._program.reports_on_interrupt

    def why_stop(self) -> str | None:
        """Why the program should be ended now, instead of being left to retry."""
        trouble = self._trouble
        if trouble and trouble.is_retried:
            is_late = self._clock() - self._troubled_since > self._program.patience
            if is_late or trouble.blame in (Blame.KEY, Blame.CREDIT):
                return "was refused"
        return None

    def trouble(self, ended: Exit) -> Trouble | None:
        """What the program itself reported as the reason why it did not finish."""
        found = self._trouble
        if found and found.is_retried and ended.status == 0:
            return None
        said = found.message if found else self._last_plain_line
        by_status = self._program.exits.get(ended.status or 0)
        if by_status and (found is None or found.blame is Blame.WORK):
            return by_status._replace(message=said)
        if ended.status and ended.status > 0 and not self._has_events:
            return Trouble(Blame.START, said)
        return found

    def _read(self, line: bytes, is_stdout: bool) -> str:
        """Note what a line says, and return its text for the log."""
        text = line.decode(errors="replace")
        try:
            event = json.loads(text) if is_stdout else None
            if isinstance(event, dict):
                self._has_events = True
                return "".join(map(self._note, self._program.read(Fields(event))))
        except (ValueError, RecursionError):
            pass
        if not is_stdout and (noted := list(map(self._note, self._program.read_stderr(text)))):
            return "".join(noted)
        if text.strip() and (not self._last_plain_line or re.match(r"(?i)\W*error", text)):
            self._last_plain_line = text[:_LONGEST_QUOTE]
        return self._line(text[:_OUTPUT_SHOWN])

    def _note(self, step: AgentStep) -> str:
        match step:
            case steps.Said():
                return self._said(step)
            case steps.Called():
                return self._called(step)
            case steps.Returned():
                return self._returned(step)
            case steps.Used():
                before = steps.Used(0, 0) if step.is_total else self.used
                self.used = steps.Used(
                    before[0] + step[0], before[1] + step[1], before[2] + step[2]
                )
            case steps.Reset():
                self.reset = step.at
            case steps.Aside():
                return self._line(f"({one_line(step.text, 200)})")
            case Trouble() if not self._is_interrupted:
                if not (self._trouble and self._trouble.is_retried):
                    self._troubled_since = self._clock()
                self._trouble = step._replace(message=step.message[:_LONGEST_QUOTE])
                words = one_line(step.message, 300) or step.blame
                return self._line(f"! {words}{' (retrying)' * step.is_retried}")
        return ""

    def _replied(self) -> None:
        self._trouble, self.reset, self._has_replied = None, None, True
        self._on_reply()

    def _said(self, step: steps.Said) -> str:
        self._replied()
        if step.is_part and self._is_talking:
            self.message = (self.message + step.text)[:_LONGEST_MESSAGE]
            return step.text
        text = step.text[:_LONGEST_MESSAGE]
        if not text.strip() or (text == self.message and not step.is_part):
            return ""
        start = "\n" * self._is_talking
        self.message, self._is_talking = text, step.is_part
        return f"{start}{text}" if step.is_part else f"{start}{text.rstrip()}\n"

    def _called(self, step: steps.Called) -> str:
        self._replied()
        if step.id in self._calls:
            return ""
        if len(self._calls) >= _MOST_REMEMBERED:
            del self._calls[next(iter(self._calls))]
        what, whole = step.what[:_LONGEST_QUOTE], step.what[:_LONGEST_MESSAGE]
        is_way_out = any(re.search(it, whole, re.MULTILINE) for it in _WAYS_OUT)
        self._calls[step.id] = _Call(what, is_way_out)
        return self._line(f"> {one_line(what, 300)}")

    def _returned(self, step: steps.Returned) -> str:
        what, is_way_out = self._calls.pop(step.id, ("", False))
        if is_way_out:
            self.unheard = what if step.is_error or re.search(_BDS_ERROR, step.output) else None
        if step.is_denied and what and len(self.denied) < _MOST_DENIED:
            self.denied.append(what)
        end = step.output[-_OUTPUT_SHOWN:].rstrip()
        end = f"…{end}" if len(step.output) > _OUTPUT_SHOWN else end
        end = f"{end}\n(not allowed)".lstrip() if step.is_denied else end
        return self._line(textwrap.indent(end, "    ")) if end else ""

    def _line(self, text: str) -> str:
        """A line for the log. It first ends a message that came in parts."""
        start, self._is_talking = "\n" * self._is_talking, False
        return f"{start}{text}\n"


class _Lines:
    """Splits a stream into lines, and drops those that are too long."""

    def __init__(self) -> None:
        self._rest = b""
        self._is_skipping = False

    def split(self, data: bytes) -> list[bytes]:
        *lines, self._rest = (self._rest + (data or b"\n")).split(b"\n")
        if lines and self._is_skipping:
            lines[0], self._is_skipping = b"(an event of over 1 MiB is left out)", False
        if len(self._rest) > _LONGEST_LINE:
            self._rest, self._is_skipping = b"", True
        return [line for line in lines if line]
