"""The values that a ledger can hold, their limits, and their one canonical spelling."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from bd.errors import InvalidInput
from bd.model.text import quoted

# JSON whose keys are not fixed: metadata, config, and a file before it is checked.
Record = dict[str, Any]
# Any file of the ledger, read by code that treats issues, memories and config alike.
Document = Mapping[str, Any]

M = TypeVar("M", bound=Document)

MAX_TEXT_BYTES = 1 << 20
MAX_FILE_BYTES = 8 << 20
MAX_DEPTH = 32
MAX_KEY_LENGTH = 128

_WORDS = {"true": True, "false": False, "null": None, "~": None}
_NUMBER = r"(?a)-?(0|[1-9]\d{0,77})(\.\d{1,40})?([eE][+-]\d{1,3})?"
_TYPED_INITIALS = frozenset("-0123456789tTfFnN~")


class Bare(str):
    """Unquoted YAML that looks like a number, a boolean or null. The field decides what it is."""

    __slots__ = ()


def as_unquoted(text: str) -> str:
    """The text of an unquoted YAML scalar: `Bare` if it looks typed."""
    if text[0] in _TYPED_INITIALS and (text.lower() in _WORDS or re.fullmatch(_NUMBER, text)):
        return Bare(text)
    return text


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Bare) and value.lower() in ("null", "~"))


def as_text(value: object) -> str:
    if type(value) is str and value.isascii() and len(value) <= MAX_TEXT_BYTES:
        return value  # nearly all are, and a fresh clone checks a dozen for each issue
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput(f"expected text, not {_kind_of(value)}", "Put quotes around the text.")
    text = value if type(value) is str else "".join(str(value))
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode", "Convert it to UTF-8.") from None
    if size > MAX_TEXT_BYTES:
        raise InvalidInput(
            f"the text is {size:,} bytes long, and the limit is 1 MiB",
            "Keep long material in the repository and refer to it.",
        )
    return text


def as_count(value: object) -> int:
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
    if not re.fullmatch(r"(?a)\d{1,15}", text.strip()):
        raise InvalidInput(f"{quoted(value)} is not a whole number", "Use 0 or more, as in 30.")
    return int(text)


def as_flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise InvalidInput(f"{quoted(value)} is neither true nor false", "Use true or false.")


def as_list(value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise InvalidInput(f"expected a list, not {_kind_of(value)}", "Write it as [one, two].")
    return list(value)


def as_mapping(value: object) -> Record:
    if not isinstance(value, dict):
        raise InvalidInput(
            f"expected keys with values, not {_kind_of(value)}", "Write it as {key: value}."
        )
    return value


def as_data(value: object, depth: int = 2) -> Any:
    """A checked copy of any JSON value. `depth` is how deep the value itself sits in its file."""
    if isinstance(value, Bare):
        value = _WORDS[value.lower()] if value.lower() in _WORDS else json.loads(value)
    if isinstance(value, str):
        return as_text(value)
    if value is None or (isinstance(value, int) and abs(value) < 10**78):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, dict | list | tuple):
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(value, dict):
            return {as_key(key): as_data(inner, depth + 1) for key, inner in value.items()}
        return [as_data(inner, depth + 1) for inner in value]
    raise InvalidInput(f"{_kind_of(value)} like that cannot be stored", "Write it as text.")


def as_key(key: object) -> str:
    text = as_text(key)
    if len(text) > MAX_KEY_LENGTH:
        raise InvalidInput(
            f"the key {quoted(text)} is longer than {MAX_KEY_LENGTH} characters", "Shorten it."
        )
    return text


def without_none(mapping: M) -> M:
    return cast(M, {key: value for key, value in mapping.items() if value is not None})


def too_deep() -> InvalidInput:
    return InvalidInput(f"the data is nested more than {MAX_DEPTH} levels deep", "Flatten it.")


def canonical(value: object) -> str:
    """JSON with sorted keys and no spaces. Unlike `==`, it tells 1, 1.0 and true apart."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def is_same(one: object, other: object) -> bool:
    """Whether the two would be stored alike."""
    if isinstance(one, str) and isinstance(other, str):
        return one == other
    return one is other or canonical(one) == canonical(other)


def content_hash(value: object) -> str:
    return sha256_of(canonical(value))


def sha256_of(text: str) -> str:
    import hashlib  # it loads OpenSSL, which a list of issues does not need

    return hashlib.sha256(text.encode()).hexdigest()


def _kind_of(value: object) -> str:
    if isinstance(value, dict):
        return "keys with values"
    if isinstance(value, list | tuple):
        return "a list"
    if value is None:
        return "nothing"
    if isinstance(value, bool):
        return "true or false"
    return "a number" if isinstance(value, int | float) else "text"
