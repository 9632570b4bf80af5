"""What the fleet's page shows: is it running, what did it do, and why did that fail?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from bd import Filter, Tracker
from bd.errors import InvalidInput, Refused
from bd.model import times
from bd.model.happenings import HappeningKind
from bd.model.text import quoted
from bd.tracker.reports.fleet import FleetReport
from bd.web.columns import Slice, offset_of


class FeedChoice(NamedTuple):
    caption: str
    kinds: tuple[HappeningKind, ...]


SPANS = {"1h": "Hour", "12h": "12 hours", "24h": "Day", "7d": "Week", "30d": "Month"}
FEEDS = {
    "": FeedChoice(
        "Outcomes", ("merged", "closed", "dropped", "in_review", "sent_back", "failed", "asked")
    ),
    "done": FeedChoice("Done", ("merged", "closed")),
    "review": FeedChoice("Review", ("in_review", "sent_back")),
    "failed": FeedChoice("Failed", ("failed",)),
    "asked": FeedChoice("Asked", ("asked",)),
    "claimed": FeedChoice("Claims", ("claimed",)),
}
_USUAL_SPAN = "24h"
_BARS = 24
_A_PAGE = {"pools": 12, "workers": 12, "feed": 25}
_FAILURES_SHOWN = 4
_LOG_BYTES = 1 << 17


def overview(tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
    report, span = FleetReport.of(tracker), given.get("since") or _USUAL_SPAN
    if (choice := FEEDS.get(given.get("show", ""))) is None:
        names = ", ".join(filter(None, FEEDS))
        raise InvalidInput(f"The feed cannot show {quoted(given['show'])}", f"Use {names}.")
    pace = tracker.pace(periods=_BARS, since=span)
    since = times.to_instant(pace.starts[0])
    totals, roll = report.totals(since), report.roll()
    chosen = roll.workers(given.get("pool", ""), given.get("step", ""))
    in_feed = sum(totals.times[kind] for kind in choice.kinds)

    def page(key: str, total: int, fetch: Callable[[int, int], Sequence[object]]) -> Slice:
        size = _A_PAGE[key]
        offset = offset_of(given, key, size, total)
        return Slice(key, fetch(size, offset), total, offset, size)

    return {
        "span": span,
        "since": pace.starts[0],
        "since_here": f"{times.to_local(since):%Y-%m-%dT%H:%M}",
        "roll": roll,
        "pools": page("pools", len(roll.pools), lambda size, at: roll.pools[at:][:size]),
        "workers": page("workers", len(chosen), lambda size, at: report.rows(chosen[at:][:size])),
        "feed": page("feed", in_feed, partial(report.feed, choice.kinds, since)),
        "failures": report.feed(["failed"], since, _FAILURES_SHOWN, 0),
        "totals": totals,
        "pace": pace,
        "in_review": tracker.count(Filter(statuses=["in_review"]))["count"],
        "waiting": tracker.list(Filter(needs_you=True), limit=1).total,
        "claimable": report.count_claimable(),
    }


def log(tracker: Tracker, given: Mapping[str, str], *, is_allowed: bool) -> dict[str, object]:
    if not is_allowed:
        message = "A read-only board shows no logs, since they may hold secrets"
        raise Refused(message, "Run `bd logs ID`.", code="forbidden")
    issue, typed = tracker.get(given["id"]), given.get("number", "")
    number = int(typed) if typed.isdecimal() and len(typed) < 10 else None
    return {"issue": issue, "log": FleetReport.of(tracker).log_end(issue["id"], number, _LOG_BYTES)}
