"""What a run of an agent leaves on its issue, and adding up what runs have cost."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NotRequired, TypedDict, cast

from bd.model import times
from bd.model.events import Act, add_event, events_of
from bd.model.issue import Event, Issue, OwnFields, Stamp
from bd.model.text import counted

MOST_DEAR = 3  # epics, and as many issues, that a summary names
_LARGEST = 1e15


class Run(TypedDict):
    """One run of an agent. What its program did not report is left out."""

    id: str
    agent: str
    seconds: float
    input_tokens: NotRequired[int]
    output_tokens: NotRequired[int]
    cost_usd: NotRequired[float]
    message: NotRequired[str]  # the agent's last
    denied: NotRequired[list[str]]  # what it was not allowed to do
    machine: NotRequired[str]  # that has its log
    at: NotRequired[Stamp]  # when it ended


class Spent(TypedDict):
    runs: int
    seconds: float
    input_tokens: int
    output_tokens: int
    cost_usd: float
    runs_without_cost: int  # their programs reported none, so `cost_usd` leaves them out


class Spending(TypedDict):
    total: Spent
    by_issue: dict[str, Spent]  # the dearest first
    by_epic: dict[str, Spent]  # with all that is below each
    titles: dict[str, str]  # of the dearest few of both, by id


def record(issue: Issue, act: Act, runs: Iterable[Run]) -> None:
    """Add an event for each run that has none. The event has its run's id."""
    known = {event["id"] for event in events_of(issue, "run")}
    for run in runs:
        if run["id"] not in known:
            add_event(issue, act, "run").update(cast(Event, run))


def runs_of(issue: OwnFields) -> list[Run]:
    return list(map(_read, events_of(issue, "run")))


def last_message(issue: OwnFields) -> str:
    return next((run["message"] for run in reversed(runs_of(issue)) if "message" in run), "")


def summary_of(issue: OwnFields) -> str:
    """Of a change in review: the note given to `land`, or else the agent's last message."""
    return str(issue["landing"].get("note") or last_message(issue))


def spent_on(runs: Iterable[Run]) -> Spent:
    runs = list(runs)
    return {
        "runs": len(runs),
        "seconds": round(sum(it["seconds"] for it in runs), 1),
        "input_tokens": sum(it.get("input_tokens", 0) for it in runs),
        "output_tokens": sum(it.get("output_tokens", 0) for it in runs),
        "cost_usd": round(sum(it.get("cost_usd", 0) for it in runs), 6),
        "runs_without_cost": sum("cost_usd" not in it for it in runs),
    }


def in_words(spent: Spent) -> str:
    """As in `$1.20, 3 runs, 14 minutes, 1.2M tokens; 1 run reported no cost`."""
    unknown, tokens = spent["runs_without_cost"], spent["input_tokens"] + spent["output_tokens"]
    parts = [
        dollars(spent["cost_usd"]) if unknown < spent["runs"] else "",
        counted(spent["runs"], "run"),
        times.spoken(round(spent["seconds"] * times.SECOND)),
        f"{_rounded(tokens)} tokens" if tokens else "",
    ]
    text = ", ".join(filter(None, parts))
    if unknown == spent["runs"]:
        return f"{text}; no cost was reported"
    return f"{text}; {counted(unknown, 'run')} reported no cost" if unknown else text


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def as_amount(value: object) -> float | None:
    """The value, if it is a number that can be added up."""
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST else None


def _rounded(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1_000_000:,.1f}M"
    return f"{tokens / 1000:.0f}k" if tokens >= 10_000 else f"{tokens:,}"


def _read(event: Event) -> Run:
    """An event's details are stored unchecked, so each may be anything."""
    details: dict[str, object] = dict(event)
    seconds = as_amount(details.get("seconds")) or 0
    run: Run = {"id": event["id"], "agent": str(details.get("agent", "")), "seconds": seconds}
    for count in ("input_tokens", "output_tokens"):
        if (amount := as_amount(details.get(count))) is not None:
            run[count] = int(amount)
    if (cost := as_amount(details.get("cost_usd"))) is not None:
        run["cost_usd"] = cost
    for name in ("message", "machine", "at"):
        if isinstance(text := details.get(name), str):
            run[name] = text
    if isinstance(denied := details.get("denied"), list):
        run["denied"] = list(map(str, denied))
    return run
