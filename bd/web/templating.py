"""The templates, and the small words and figures that they are written with."""

from __future__ import annotations

import json
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from bd.model import claims, plans, pull_request_rows, runs, times
from bd.model.events import time_in
from bd.model.fields import PROSE_FIELDS
from bd.model.issue import Claim, is_live
from bd.model.text import counted, printable
from bd.tracker.reports.fleet import PoolStanding
from bd.web import actions, columns, filters, fleet, graph_layout, highlight, markdown

STATES = {
    "blocked": "Blocked",
    "ready": "Ready",
    "claimed": "In progress",
    "in_review": "In review",
    "closed": "Closed",
    "dropped": "Dropped",
    "deferred": "Deferred",
    "open": "Open",
}
STEPS = {
    "starting": "Starting",
    "setup": "Setting up",
    "running": "Agent at work",
    "check": "Checking",
    "queued": "In the merge queue",
    "held": "Held: the target fails its check",
    "waiting": "Waiting for a verdict",
    "closing": "Closing",
    "done": "Closing",
    "orphaned": "Not running: its pool has ended",
}
_HUES = 8
_MOST_LINKED = 200


class Query(dict[str, str]):
    """The parameters of the page's address, from which links to its neighbours are made."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__({name: value for name, value in given.items() if value})

    @property
    def filters(self) -> Query:
        return Query({name: self[name] for name in filters.NAMES if name in self})

    def link(self, path: str, **changes: object) -> str:
        merged = {name: value for name, value in {**self, **changes}.items() if value}
        return f"{path}?{urlencode(merged)}" if merged else path


def _short(length: int) -> str:
    units = (("y", 365 * times.DAY, 2), ("d", times.DAY, 2), ("h", times.HOUR, 1.5))
    for unit, size, least in (*units, ("m", times.MINUTE, 1)):
        if abs(length) >= least * size:
            return f"{round(abs(length) / size)}{unit}"
    return "<1m"


def _relative(stamp: str, now: int) -> str:
    length = now - times.to_instant(stamp)
    if abs(length) < times.MINUTE:
        return "just now"
    return f"{_short(length)} ago" if length > 0 else f"in {_short(length)}"


def _time(stamp: object, now: int) -> Markup:
    try:
        instant = times.to_instant(str(stamp))
    except ValueError:  # plans and approvals are free mappings, so they may hold anything
        return Markup()
    if instant == times.to_instant(times.UNKNOWN_STAMP):
        return Markup()
    exact = times.shown(str(stamp))
    if not times.day_of(str(stamp)):
        exact += f" {times.to_local(instant):%Z}"
    html = Markup('<time datetime="{}" title="{}">{}</time>')
    return html.format(stamp, exact, _relative(str(stamp), now))


def _lease(claim: Claim, now: int) -> dict[str, object]:
    left = claims.lease_end(claim) - now
    share = 100 * left // max(claim["lease_seconds"] * times.SECOND, 1)
    words = f"{_short(left)} left" if left > 0 else f"expired {_short(left)} ago"
    percent, is_free = min(max(share, 0), 100), claims.takeover_time(claim) <= now
    return {"words": words, "percent": percent, "is_over": left <= 0, "is_free": is_free}


def _pools_in_words(standings: Sequence[PoolStanding]) -> str:
    """The first line of the fleet's page."""
    states = Counter(it.state for it in standings)
    parts = {
        "working": states["working"],
        "waiting": states["idle"] + states["paused"],
        "late to report": states["silent"],
        "in trouble": states["stopped"] + states["lost"] + states["stuck"],
    }
    told = [f"{counted(count, 'pool')} {words}" for words, count in parts.items() if count]
    return ", ".join(told) or "No pool is running"


def _output(text: str) -> str:
    """A program's output, without its colours, and with a progress bar's last state only."""
    plain = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text).replace("\r\n", "\n")
    return "\n".join(line.rpartition("\r")[2] for line in plain.strip().split("\n"))


def _duration(minutes: int) -> str:
    hours, rest = divmod(minutes, 60)
    return f"{hours}h {rest}m" if hours and rest else f"{hours}h" if hours else f"{rest}m"


def _initial(name: object) -> str:
    """Agents' names are often paths, whose last part tells them apart."""
    last = str(name).rstrip("/").rpartition("/")[2]
    return next(filter(str.isalnum, last), "?").upper()[0]


def _with_code(text: str) -> Markup:
    """A message of bd's, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_plain(inner)}" for key, inner in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _visible(value: object) -> object:
    # Marks that reorder text could disguise it. Form fields opt out with `|e`, to stay as typed.
    return printable(value) if type(value) is str else value


templates = Environment(
    loader=PackageLoader("bd.web"),
    autoescape=True,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(
    BLOCKERS_A_CARD=columns.BLOCKERS_A_CARD,
    MOST_LINKED=_MOST_LINKED,
    FURTHER_FILTERS=filters.FURTHER,
    FILTERS_FROM_FLEET=filters.FROM_FLEET,
    FEEDS=fleet.FEEDS,
    SPANS=fleet.SPANS,
    STEPS=STEPS,
    SORTS=filters.SORTS,
    PROSE_FIELDS=PROSE_FIELDS,
    STATES=STATES,
    layout=graph_layout,
    link=Query({}).link,
)
templates.tests.update(
    awaiting_approval=plans.awaits_approval,
    day=re.compile(r"\d{4}-\d\d-\d\d").fullmatch,
    live=is_live,
    stamp=lambda text: bool(time_in({"at": text}, "at")),
)
templates.filters.update(
    checks_and_verdicts=pull_request_rows.in_words,
    counted=counted,
    dollars=runs.dollars,
    duration=_duration,
    holder=claims.holder_name,
    hue=lambda name: zlib.crc32(str(name).encode(errors="replace")) % _HUES,
    initial=_initial,
    lease=_lease,
    listed=_listed,
    literal=highlight.literal,
    markdown=markdown.render,
    number="{:,}".format,
    output=_output,
    plain=_plain,
    pools_in_words=_pools_in_words,
    shown=times.shown,
    spent=runs.in_words,
    standing=lambda issue: "dropped" if issue.get("is_dropped") else issue["state"],
    time=_time,
    verdict=plans.plan_verdict,
    version=actions.version,
    with_code=_with_code,
)
