"""Dates as people write them, such as `25 Mar 2027`, read without the clock or the local zone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from dateutil import parser

from bd.errors import InvalidInput
from bd.model.text import quoted

_NUMERIC = re.compile(r"(?a)(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
# Only abbreviations with one common meaning: CST, IST and BST have several.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_LONGEST = 100


class UnclearOrder(ValueError):
    """The day or the month could be first, as in 01/02/2027."""


class _FixedCentury(parser.parserinfo):
    """dateutil's own reading of a two-digit year depends on today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return year + (1900 if year >= 69 else 2000)


_PARSER = parser.parser(_FixedCentury())


def read(text: str, order: str | None = None) -> datetime:
    """A whole date, with a zone only if it names one. `order` is `dmy` or `mdy`.

    Raises ValueError or ArithmeticError for anything else.
    """
    if len(text) > _LONGEST or re.fullmatch(r"[\d ]{1,7}", text):
        raise ValueError(text)
    text = _year_first(" ".join(text.split()), order)
    # JavaScript writes "GMT+0100 (CET)", whose sign dateutil would turn round.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", "", text)
    text = re.sub(r"\s*[年月]\s*", "-", text).replace("日", " ")
    # A part that the text leaves out comes from the default, so two defaults expose it.
    one, other = (
        _PARSER.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError(text)
    return one


def is_numeric(text: str) -> bool:
    """Whether the order of day and month matters in reading it."""
    return bool(_NUMERIC.search(text[:_LONGEST]))


def settled_order(texts: Iterable[str]) -> str | None:
    """`dmy` or `mdy`, if the dates of a file allow just one of the two."""
    orders = set()
    for text in texts:
        if match := _NUMERIC.search(text[:_LONGEST]):
            first, second = int(match[1]), int(match[3])
            if min(first, second) <= 12 < max(first, second):
                orders.add("dmy" if first > 12 else "mdy")
    return orders.pop() if len(orders) == 1 else None


def _year_first(text: str, order: str | None) -> str:
    match = _NUMERIC.search(text)
    if not match:
        return text
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    if order is None and first != second and max(first, second) <= 12:
        raise UnclearOrder(text)
    is_day_first = order == "dmy" if order else first > 12
    day, month = (first, second) if is_day_first else (second, first)
    date = datetime(_FixedCentury().convertyear(year), month, day).date()
    return f"{text[: match.start()]}{date.isoformat()}{text[match.end() :]}"


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name and name not in _ZONE_HOURS:
        raise InvalidInput(f"the time zone {quoted(name)} is unclear", "Write it as +01:00.")
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name else None
