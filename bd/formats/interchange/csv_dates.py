"""The dates in a spreadsheet's cells."""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, datetime, timedelta

from bd.errors import InvalidInput
from bd.model import written_dates
from bd.model.readers import as_stamp
from bd.model.text import quoted

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def to_stamp(text: str, order: str | None) -> str:
    """The stored form of a date. Without a zone it is UTC. Raises InvalidInput."""
    with contextlib.suppress(InvalidInput):
        return as_stamp(text)
    try:
        moment = _from_number(text) or written_dates.read(text, order)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return as_stamp(moment.isoformat().replace("+00:00", "Z"))
    except written_dates.UnclearOrder:
        raise InvalidInput(
            f"{quoted(text)} could have the day or the month first",
            "Say which with --date-order dmy or --date-order mdy.",
        ) from None
    except (ValueError, ArithmeticError):
        reading = f" in the order {order}" if order and written_dates.is_numeric(text) else ""
        raise InvalidInput(
            f"{quoted(text)} is not a date{reading}",
            "Write it as 2027-01-31 or 2027-01-31T09:00:00Z.",
        ) from None


def _from_number(text: str) -> datetime | None:
    if re.fullmatch(r"(?a)[2-7]\d{4}([.,]\d+)?", text):
        days = float(text.replace(",", "."))
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86400))
    if re.fullmatch(r"(?a)1\d{9}(\d{3})?", text):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    return None
