"""Putting a piece into someone else's file so that it can be taken out without a trace.

A file that does not exist is None, before and after.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from bd.errors import InvalidDocument

_SPACE = re.compile(r"[\s\ufeff]*")


def with_block(text: str | None, block: str) -> str:
    """`block`, whose first and last lines are its marks, in place of an old one or at the end."""
    newline = _newline(text or "")
    spelled = block.replace("\n", newline)
    if text is None:
        return spelled + newline
    if span := _marked(text, block):
        return text[: span[0]] + spelled + text[span[1] :]
    if text.endswith("\n") or not text:
        return text + newline + spelled + newline
    return text + 2 * newline + spelled


def without_block(text: str | None, block: str) -> str | None:
    if text is None or not (span := _marked(text, block)):
        return text
    newline = _newline(text)
    before, after = text[: span[0]], text[span[1] :]
    if not before and after in ("", newline):
        return None
    if not after:
        return before.removesuffix(newline).removesuffix(newline)
    if before == newline or before.endswith(2 * newline):
        before = before.removesuffix(newline)
    return before + after.removeprefix(newline)


def with_item(text: str | None, keys: Sequence[str], item: object) -> str:
    """JSON text with `item` first in the array at `keys`. The rest keeps its layout."""
    if text is None:
        return json.dumps(_nested(keys, item), indent=2) + "\n"
    items_at(text, keys)
    start, depth = _skip(text, 0), 0
    while depth < len(keys) and (inner := _value_start(text, start, keys[depth])) is not None:
        start, depth = inner, depth + 1
    first = _skip(text, start + 1)
    piece = _piece(keys[depth:], item)
    piece = f" {piece} " if text[first] in "]}" else f"{text[start + 1 : first]}{piece},"
    return text[: start + 1] + piece + text[start + 1 :]


def without_item(text: str | None, keys: Sequence[str], item: object) -> str | None:
    if text is None or item not in items_at(text, keys):
        return text
    if text == with_item(None, keys, item):
        return None
    for depth in range(len(keys) + 1):
        piece = re.escape(_piece(keys[depth:], item))
        for match in re.finditer(rf"(?<=[\[{{])(\s*{piece},| {piece} )", text):
            original = text[: match.start()] + text[match.end() :]
            if with_item(original, keys, item) == text:
                return original
    # Another program has rewritten the file since, so only its meaning can be kept.
    return json.dumps(_pruned(_parse(text), keys, item), indent=2, ensure_ascii=False) + "\n"


def items_at(text: str, keys: Sequence[str]) -> list[Any]:
    """The array at `keys` in JSON text, which is empty if they are not all there."""
    value = _parse(text)
    for key in keys:
        if not isinstance(value, dict):
            break
        if key not in value:
            return []
        value = value[key]
    else:
        if isinstance(value, list):
            return value
    raise InvalidDocument(f"{'.'.join(keys)} is not a list inside objects")


def _parse(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise InvalidDocument(f"it is not valid JSON ({error.msg})", line=error.lineno) from None


def _nested(keys: Sequence[str], item: object) -> object:
    return {keys[0]: _nested(keys[1:], item)} if keys else [item]


def _piece(keys: Sequence[str], item: object) -> str:
    return json.dumps(_nested(keys, item))[1:-1]


def _pruned(value: Any, keys: Sequence[str], item: object) -> Any:
    if not keys:
        return [other for other in value if other != item]
    value[keys[0]] = _pruned(value[keys[0]], keys[1:], item)
    return {key: inner for key, inner in value.items() if inner or key != keys[0]}


def _value_start(text: str, start: int, key: str) -> int | None:
    """Where the value of `key` begins in the valid JSON object that begins at `start`."""
    read, found = json.JSONDecoder().raw_decode, None
    while text[start] != "}" and text[start := _skip(text, start + 1)] != "}":
        name, end = read(text, start)
        value = _skip(text, _skip(text, end) + 1)
        found = value if name == key else found
        start = _skip(text, read(text, value)[1])
    return found


def _skip(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _marked(text: str, block: str) -> tuple[int, int] | None:
    first, *_, last = block.split("\n")
    start, end = text.find(first), text.find(last)
    if start == end == -1:
        return None
    if not 0 <= start < end or text.count(first) > 1:
        raise InvalidDocument(
            f"the marks `{first}` and `{last}` do not make one pair",
            "Take what is left of bd's block out by hand, and try again.",
        )
    return start, end + len(last)
