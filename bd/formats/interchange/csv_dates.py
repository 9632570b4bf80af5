"""The dates in a spreadsheet's cells."""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, datetime, timedelta

from bd.errors import InvalidInput
from bd.formats.interchange import vocabulary
from bd.model import written_dates
from bd.model.readers import as_stamp
from bd.model.text import quoted

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# How the months' names begin in the languages of Jira. Of two that fit, the longer counts.
_MONTHS = vocabulary.table(
    Jan="jan jän ene gen sty led tammi ian oca янв",
    Feb="feb fev fév lut úno helmi şub фев",
    Mar="mar mär mrz mrt maa már bře maalis мар",
    Apr="apr abr avr ápr kwi dub huhti nis апр",
    May="may mai maj mag mei máj kvě touko май мая",
    Jun="jun juin jún giu cze čvn kesä iun haz июн",
    Jul="jul juil júl lug lip čvc heinä iul tem июл",
    Aug="aug ago aoû sie srp elo ağu авг",
    Sep="sep set szept wrz zář syys eyl сен",
    Oct="oct okt ott out paź říj loka eki окт",
    Nov="nov lis marras kas ноя",
    Dec="dec dez dic déc des gru pro joulu ara дек",
)
_HALVES = vocabulary.table(AM="am vorm 午前 上午 오전", PM="pm nachm 午後 下午 오후")


def to_stamp(text: str, order: str | None) -> str:
    """The stored form of a date. Without a zone it is UTC. Raises InvalidInput."""
    with contextlib.suppress(InvalidInput):
        return as_stamp(text)
    try:
        moment = _from_number(text) or written_dates.read(_in_english(text), order)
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


def _in_english(text: str) -> str:
    """Jira writes `04/ago/26 11:30 p. m.` or `04/8月/26 11:30 下午` in its user's language."""
    date = re.fullmatch(r"(\d\d?)[/ .-]+(\d\d? ?[月월]|[^\W\d]+)[/ .-]+(\d{2,4})\b(.*)", text)
    if not date:
        return text
    day, word, year, time = date.groups()
    word = word.lower()
    if word[0].isdecimal() and 0 < int(word[:-1]) <= 12:
        word = list(dict.fromkeys(_MONTHS.values()))[int(word[:-1]) - 1]
    month = _MONTHS.get(max(filter(word.startswith, _MONTHS), key=len, default=""), word)
    if half := _HALVES.get(vocabulary.squeezed(re.sub(r"\d", "", time))):
        time = " ".join(["", *re.findall(r"\d[\d:]+", time), half])
    return f"{day}/{month}/{year}{time}"


def _from_number(text: str) -> datetime | None:
    if re.fullmatch(r"(?a)[2-7]\d{4}([.,]\d+)?", text):
        days = float(text.replace(",", "."))
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86400))
    if re.fullmatch(r"(?a)1\d{9}(\d{3})?", text):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    return None
