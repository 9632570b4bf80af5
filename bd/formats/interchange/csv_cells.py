"""The lists, ticks and estimates in a spreadsheet's cells."""

from __future__ import annotations

import math
import re
import unicodedata

from bd.errors import InvalidInput
from bd.formats.interchange import json_rows
from bd.model import values
from bd.model.text import quoted

# The seconds in each unit of work. Jira and GitLab count 8 hours a day and 5 days a week.
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 8 * 3600, "w": 40 * 3600}
_AMOUNT = r"(\d{1,15}(?:[.,]\d{1,15})?) ?(second|sec|minute|min|hour|hr|day|week|[smhdw])s? ?"
ESTIMATES = {"estimated_seconds": "s", "estimated_minutes": "m", "estimated_hours": "h"}
_TICKS = dict.fromkeys(("yes", "y", "true", "x", "1"), True)
_TICKS |= dict.fromkeys(("no", "n", "false", "0"), False)


def split(text: str) -> list[str]:
    if text.startswith('["'):
        return [values.as_text(name) for name in json_rows.parse(text)]
    if re.fullmatch(r"\[('[^']*'(, ?'[^']*')*)?\]", text):  # as a script in Python writes a list
        return re.findall(r"'([^']*)'", text)
    return [name.strip() for name in re.split(r"[,;|\n]", text) if name.strip()]


def tick(text: str) -> bool | None:
    """None if the text is neither a yes nor a no."""
    return _TICKS.get(text.lower())


def minutes(text: str, unit: str) -> int:
    """An estimate such as `90`, `1:30` or `1h 30m`. `unit` is that of a bare number."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"(?a)\d(\.\d{1,15})?[Ee][+-]?\d\d?", text):
        text = f"{float(text):.6f}{unit}"
    elif clock := re.fullmatch(r"(?a)(\d{1,9}):([0-5]\d)(:00)?", text):
        text = f"{clock[1]}h {clock[2]}m"
    elif unit == "h" and re.fullmatch(r"(?a)[\d.,]+", text):
        text += unit
    elif not text[-1].isalpha():
        text = f"{_whole_number(text)}{unit}"
    if not re.fullmatch(f"(?a)(?:{_AMOUNT}){{1,5}}", text.lower()):
        raise InvalidInput(f"{quoted(text)} is not an estimate", "Write it as 1h 30m.")
    parts = re.findall(_AMOUNT, text.lower())
    seconds = sum(float(number.replace(",", ".")) * _UNITS[word[0]] for number, word in parts)
    return math.ceil(round(seconds) / 60)


def _whole_number(text: str) -> int:
    """Minutes and seconds are whole, so a mark before three digits can only group thousands."""
    text = re.sub(r"[.,]00?$", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}([\s,.'’]\d{3})+", text):
        text = re.sub(r"\D", "", text)
    return values.as_count(text)
