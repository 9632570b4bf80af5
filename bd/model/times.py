"""Instants, as whole microseconds since the epoch, and the ways they are written.

A calendar day is stored as its midnight in the zone of whoever set it, `2027-01-31T00:00:00+01:00`.
So a stored time that reads 00:00:00 is that day for every reader, and any other is an instant.
"""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

from bd.errors import InvalidInput
from bd.model.text import counted, quoted

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
FOREVER = 2**62
LAST_INSTANT = 253_402_300_799 * SECOND  # the end of the year 9999

# The creation time of an imported issue whose source gave none. It must not depend on the clock.
UNKNOWN_STAMP = "1970-01-01T00:00:00Z"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_STAMP = (
    r"(?a)(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d)?(?:\.(\d{1,9}))?)?"
    r" ?(?:([Zz])|([+-]\d\d):?(\d\d))?"
)


def to_stamp(instant: int) -> str:
    """RFC 3339 in UTC, as bd stores every time that it makes."""
    moment = (_EPOCH + instant * _MICROSECOND).replace(tzinfo=None)
    return moment.isoformat(timespec="microseconds" if instant % SECOND else "seconds") + "Z"


@lru_cache(maxsize=8192)  # each time is read to check it, and again to index it
def to_instant(stamp: str) -> int:
    """Read a stored time. Without a zone it is UTC, so that every clone reads it alike."""
    moment = _read_stamp(stamp)
    return _instant_of(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def to_local(instant: int) -> datetime:
    moment = _EPOCH + instant * _MICROSECOND
    try:
        return moment.astimezone()
    except (OverflowError, OSError, ValueError):
        return moment


def parse_when(text: str, now: int, *, looking_back: bool = False) -> int:
    """Read a time as people type it: `+3d`, `2027-01-31`, `25 Mar 2027`, `next monday`.

    A bare `3d` or `monday` lies ahead or, when `looking_back`, behind.
    """
    return _instant_of(_read_typed(text, now, looking_back)[1])


def parse_date(text: str, now: int) -> str:
    """The stored form of a typed due or defer date. Without a time of day, it is a calendar day."""
    typed, moment = _read_typed(text, now, looking_back=False)
    if typed.time() != time.min:
        stamp = to_stamp(_instant_of(moment))
        # The fraction tells an instant that falls on midnight in UTC from a day.
        return stamp.replace("T00:00:00Z", "T00:00:00.000Z")
    minutes = (typed.replace(tzinfo=UTC) - moment) // timedelta(minutes=1)
    midnight = typed.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    return midnight.isoformat().replace("+00:00", "Z")


def day_of(stamp: str) -> date | None:
    """The calendar day that a stored time stands for, or None if it is an instant."""
    return date.fromisoformat(stamp[:10]) if re.match(r".{10}T00:00:00[Z+-]", stamp) else None


def begins(stamp: str) -> int:
    """When a due or defer date arrives here: a calendar day begins at the local midnight."""
    if day := day_of(stamp):
        with suppress(ValueError, OverflowError, OSError):
            return _instant_of(datetime.combine(day, time.min).astimezone())
    return to_instant(stamp)


def nominal(stamp: str) -> int:
    """A due date as one number for all zones: a calendar day counts as its midnight in UTC."""
    return to_instant(stamp[:10] if day_of(stamp) else stamp)


def shown(stamp: str) -> str:
    """A stored time for people: a calendar day as it is, and an instant in the local zone."""
    day = day_of(stamp)
    return day.isoformat() if day else f"{to_local(to_instant(stamp)):%Y-%m-%d %H:%M}"


def parse_duration(text: str) -> int:
    """Read a length of time such as `90s`, `30m`, `1h30m` or `7d`."""
    compact = text.lower().replace(" ", "")
    if re.fullmatch(r"(?a)(\d{1,9}(\.\d{1,6})?[smhdw]){1,5}", compact):
        parts = re.findall(r"([\d.]+)(\w)", compact)
        length = sum(round(float(number) * _UNITS[unit]) for number, unit in parts)
        if 0 < length <= 3650 * DAY:
            return length
    raise InvalidInput(
        f"{quoted(text)} is not a length of time",
        "Use a number and a unit, up to ten years: 90s, 30m, 2h, 7d or 1w.",
    )


def parse_seconds(text: str) -> float:
    """Read a length of time in which a bare number means seconds."""
    return parse_duration(text if text[-1:].isalpha() else f"{text}s") / SECOND


def is_overdue(due: str, now: int) -> bool:
    """A calendar day is overdue once it is over in the local zone."""
    local = to_local(to_instant(due))
    # A day may be stored as its local midnight, spelled in UTC.
    day = day_of(due) or (local.date() if local.time() == time.min else None)
    return to_local(now).date() > day if day else now >= to_instant(due)


def spoken(length: int) -> str:
    """A length of time rounded to its largest fitting unit: `12 minutes`."""
    length = abs(length)
    for unit, size, least in (("day", DAY, 2), ("hour", HOUR, 2), ("minute", MINUTE, 2)):
        if length >= least * size:
            return counted(round(length / size), unit)
    return counted(round(length / SECOND), "second")


def spoken_exactly(minutes: int) -> str:
    """An amount of work: `4 hours 30 minutes`. It has no days, since a working day is not 24h."""
    parts = zip(divmod(minutes, 60), ("hour", "minute"), strict=True)
    return " ".join(counted(number, unit) for number, unit in parts if number) or "0 minutes"


def _read_typed(text: str, now: int, looking_back: bool) -> tuple[datetime, datetime]:
    """The time as it was typed, which may have no zone, and the same in UTC."""
    try:
        typed = _read_relative(" ".join(text.lower().split()), to_local(now), looking_back)
        typed = typed or _read_absolute(text.strip())
        return typed, typed.astimezone(UTC)
    except (ValueError, ArithmeticError, OSError):
        raise InvalidInput(
            f"{quoted(text)} is not a date",
            "Use 2027-01-31, 31 Jan 2027, 2027-01-31T09:00:00Z, +3d (h, d, w, m for months, y), "
            "tomorrow or next monday.",
        ) from None


def _read_absolute(text: str) -> datetime:
    # With a short year, 27-03-25 could begin with the year or with the day.
    if re.fullmatch(_STAMP, text) or not re.search(r"(?a)(?<![\d+])[12]\d{3}(?!\d)", text):
        return _read_stamp(text)
    from bd.model import written_dates  # it loads dateutil

    try:
        return written_dates.read(text)
    except written_dates.UnclearOrder:
        raise InvalidInput(
            f"{quoted(text)} is not a date with one meaning: the day or the month could be first",
            "Put the year first, as in 2027-01-31, or name the month, as in 31 Jan 2027.",
        ) from None


def _instant_of(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def _read_stamp(stamp: str) -> datetime:
    match = re.fullmatch(_STAMP, stamp)
    if not match:
        raise ValueError(stamp)
    day, minute, second, fraction, utc, zone_hours, zone_minutes = match.groups("")
    zone = "+00:00" if utc else f"{zone_hours}:{zone_minutes}" if zone_hours else ""
    moment = datetime.fromisoformat(
        f"{day}T{minute or '00:00'}{second or ':00'}.{fraction[:6]:0<6}{zone}"
    )
    if moment.tzinfo and moment.year in (1, 9999):
        try:
            moment.astimezone(UTC)
        except OverflowError:
            raise ValueError(stamp) from None
    return moment


def _read_relative(words: str, now: datetime, looking_back: bool) -> datetime | None:
    days = {"yesterday": -1, "now": 0, "today": 0, "tomorrow": 1, "next week": 7}
    if words in days:
        moment = now + timedelta(days=days[words])
        return moment if words == "now" else _midnight(moment)
    if looking_back and words in _WEEKDAYS:
        return _midnight(now - timedelta(days=(now.weekday() - _WEEKDAYS.index(words)) % 7))
    weekday = words.removeprefix("next ")
    if weekday in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(weekday) - now.weekday() - 1) % 7 + 1
        return _midnight(now + timedelta(days=ahead))
    match = re.fullmatch(r"(?a)([+-]?\d{1,6})([hdwmy])", words)
    if not match:
        return None
    number, unit = int(match[1]), match[2]
    if looking_back and words[0].isdigit():
        number = -number
    if unit in "hdw":
        return now + number * _UNITS[unit] * _MICROSECOND
    from dateutil.relativedelta import relativedelta

    return now + relativedelta(months=number * (12 if unit == "y" else 1))


def _midnight(moment: datetime) -> datetime:
    # Without a zone, so that the offset of that day applies, not today's.
    return datetime(moment.year, moment.month, moment.day)
