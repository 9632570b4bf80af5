"""What the fleet's page shows: the workers, their pace, and the latest changes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from bd import Tracker
from bd.errors import InvalidInput
from bd.model.text import quoted
from bd.web import timeline


class Span(NamedTuple):
    caption: str
    period: str
    periods: int


SPANS = {
    "hour": Span("Last hour", "2m", 30),
    "day": Span("Last 24 hours", "1h", 24),
    "week": Span("Last 7 days", "6h", 28),
    "month": Span("Last 30 days", "1d", 30),
}
_CHANGES_SHOWN = 30


def overview(tracker: Tracker, given: Mapping[str, str]) -> dict[str, object]:
    name = given.get("span") or "day"
    if name not in SPANS:
        raise InvalidInput(f"{quoted(name)} is not a span", f"Use {', '.join(SPANS)}.")
    span = SPANS[name]
    return {
        "spans": SPANS,
        "span": span,
        "workers": tracker.workers(),
        "claimable": tracker.ready(limit=1, claimable=True).total,
        "pace": tracker.pace(span.period, span.periods),
        "feed": [(row, timeline.in_words(row)) for row in tracker.latest_changes(_CHANGES_SHOWN)],
    }
