"""Other programs' files: reading a setting, putting a piece in, and taking it out again.

A file that does not exist is None, before and after.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from bd.errors import InvalidDocument

_STRING_OR_COMMENT = r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/'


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


def with_block_first(text: str | None, block: str) -> str:
    """`block` at the start, after any byte-order mark. An old one is taken out."""
    rest = without_block(text, block) or ""
    mark = "\ufeff" if rest.startswith("\ufeff") else ""
    return mark + f"{block}\n".replace("\n", _newline(rest)) + rest.removeprefix(mark)


def without_block(text: str | None, block: str) -> str | None:
    if text is None or not (span := _marked(text, block)):
        return text
    newline = _newline(text)
    before, after = text[: span[0]], text[span[1] :]
    if not before and after in ("", newline):
        return None
    if not after:
        return before.removesuffix(newline).removesuffix(newline)
    if before == newline or before.endswith(f"\n{newline}"):
        before = before.removesuffix(newline)
    return before + after.removeprefix(newline)


def with_item(text: str | None, keys: Sequence[str], item: object) -> str:
    """JSON text with `item` first in the array at `keys`. The rest keeps its values and order."""
    text = text or "{}"
    items = [item, *items_at(text, keys)]
    return _dump(_replaced(_parse(text), keys, items), like=text)


def without_item(text: str | None, keys: Sequence[str], item: object) -> str | None:
    """The reverse of `with_item`. Whatever that leaves empty goes too, even the file."""
    if text is None or item not in items_at(text, keys):
        return text
    items = [other for other in items_at(text, keys) if other != item]
    rest = _replaced(_parse(text), keys, items)
    return _dump(rest, like=text) if rest else None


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


def json_value(text: str, keys: Sequence[str]) -> object:
    """The value at `keys`, or None, in JSON text that may have comments."""
    # A comment leaves its line ends, so that an error names the right line.
    bare = re.sub(_STRING_OR_COMMENT, lambda it: it[1] or "\n" * it[0].count("\n"), text)
    return _value_at(_parse(bare), keys) if bare.strip() else None


def toml_value(text: str, keys: Sequence[str]) -> object:
    """The value at `keys`, or None. Also None for TOML 1.1, which Python cannot read."""
    import tomllib  # kept off the start-up path

    try:
        return _value_at(tomllib.loads(text), keys)
    except tomllib.TOMLDecodeError:
        return None


def _value_at(value: object, keys: Sequence[str]) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _parse(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise InvalidDocument(f"it is not valid JSON ({error.msg})", line=error.lineno) from None


def _dump(value: object, like: str) -> str:
    # Escapes stay escapes in an ASCII file, where they may spell what UTF-8 cannot.
    text = json.dumps(value, indent=2, ensure_ascii=like.isascii()) + "\n"
    return text.replace("\n", _newline(like))


def _replaced(value: Any, keys: Sequence[str], items: list[object]) -> object:
    if not keys:
        return items
    inner = _replaced(value.get(keys[0], {}), keys[1:], items)
    return {key: it for key, it in {**value, keys[0]: inner}.items() if inner or key != keys[0]}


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
