"""The steps of a run, which every program's events are turned into. No I/O."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import NamedTuple

from bd.model.loose import Fields


class Blame(StrEnum):
    """Why a run went wrong, in words that may go into the ledger."""

    OUTAGE = "its provider says to try later"
    KEY = "its key or login is refused"
    CREDIT = "its account has no credit"
    MODEL = "its model is not available"
    START = "it does not start"
    WORK = "it ended with an error"  # only this one counts as an attempt


class Said(NamedTuple):
    text: str
    is_part: bool = False  # it goes on from the step before, if that was said too


class Called(NamedTuple):
    """The model uses a tool. `what` is a command, or else the tool's name and its argument."""

    id: str
    what: str


class Returned(NamedTuple):
    id: str
    output: str
    is_error: bool = False
    is_denied: bool = False


class Used(NamedTuple):
    input_tokens: float
    output_tokens: float
    cost_usd: float = 0
    is_total: bool = False  # of the whole run so far, and not of one reply


class Trouble(NamedTuple):
    """An error of the program itself. A later reply of the model shows that it has passed."""

    blame: Blame
    message: str = ""
    is_retried: bool = False  # the program goes on trying


class Reset(NamedTuple):
    at: float  # when a usage limit ends, in seconds since the epoch


class Aside(NamedTuple):
    text: str  # only for the log


AgentStep = Said | Called | Returned | Used | Trouble | Reset | Aside

_CREDIT = r"credit balance|insufficient.(quota|credits|balance)|out of credits|^quota exceeded\."
_KEY = r"api.key|not logged in|(log|sign) in again|unauthorized|missing environment variable"
_MODEL = r"model.{0,80}(not found|not exist|not supported)"
_OUTAGE = (
    r"(usage|rate).limit|overloaded|at capacity|high demand|exhausted|timed out"
    r"|connect|fetch failed|waiting for network"
)


def trouble(message: str, status: float = 0, *, is_retried: bool = False) -> Trouble:
    """Judge a program's report of a failed request. `status` is HTTP's, if the report has one."""
    if not status and (named := re.search(r'(?:status|"code"):? (\d{3})\b', message)):
        status = int(named[1])

    def says(words: str) -> bool:
        return bool(re.search(words, message[:2000], re.IGNORECASE))

    if status == 402 or says(_CREDIT):
        blame = Blame.CREDIT
    elif status in (408, 429) or status >= 500 or says("usage limit"):
        blame = Blame.OUTAGE
    elif status in (401, 403) or says(_KEY):
        blame = Blame.KEY
    elif status == 404 or says(_MODEL):
        blame = Blame.MODEL
    else:
        blame = Blame.OUTAGE if not status and says(_OUTAGE) else Blame.WORK
    return Trouble(blame, message, is_retried)


def call(name: str, arguments: Fields) -> str:
    """A tool's call in one line: its command, or the tool's name and what it is given."""
    path = arguments["file_path"].text or arguments["filePath"].text
    return arguments["command"].text or f"{name} {path or arguments.json}"
