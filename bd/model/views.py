"""Views: filters that are kept under a name in the ledger's settings.

Anyone who can push may write one, so its text is read as filters and as nothing else.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bd.errors import InvalidInput, NotFound
from bd.model.config import VIEWS
from bd.model.filters import FLAGS, Filter, refuse_empty, value_of
from bd.model.text import listed, one_line, quoted
from bd.model.values import Record

_LONGEST = 2000
_FIELDS = {
    spelling: field
    for field, flag in FLAGS.items()
    for spelling in flag.spellings.split()
    if field != "view"
}


def texts(config: Record) -> dict[str, str]:
    """Each view as it is written, by name."""
    start = f"{VIEWS}."
    return {
        key.removeprefix(start): text if isinstance(text, str) else ""
        for key, text in sorted(config.items())
        if key.startswith(start)
    }


def named(config: Record, name: str) -> Filter:
    known = texts(config)
    if name not in known:
        raise NotFound(
            f"No view is named {quoted(name)}",
            f"Use one of {one_line(listed(list(known), 10))}."
            if known
            else f'Make one with `bd config set {VIEWS}.NAME "--unassigned --type bug"`.',
            code="unknown_view",
        )
    return read(known[name])


def with_label(config: Record, label: str) -> Iterator[str]:
    """The names of the views that filter by this label."""
    for name, text in texts(config).items():
        with suppress(InvalidInput):
            view = read(text)
            if label in (*view.labels, *view.labels_any, *view.without_labels):
                yield name


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,59}", name):
        raise InvalidInput(
            f"{quoted(name)} cannot name a view", "Use up to 60 letters, digits and hyphens."
        )


def read(text: str) -> Filter:
    """The Filter that these flags of `bd list` describe."""
    typed: dict[str, list[str]] = {}
    words = iter(_words(text))
    for word in words:
        flag, has_value, value = word.partition("=")
        if word[:2] in _FIELDS and len(word) > 2 and word[2] != "=":  # as in -p1
            flag, has_value, value = word[:2], "=", word[2:]
        field = _FIELDS.get(flag)
        if field is None or (has_value and not FLAGS[field].value):
            raise InvalidInput(
                f"{quoted(word)} is not a filter that a view can hold",
                "Use the filters of `bd list`, other than --view, as in --unassigned --type bug.",
            )
        needs_next = FLAGS[field].value and not has_value
        typed.setdefault(field, []).append(next(words, "") if needs_next else value)
    fields: dict[str, Any] = {
        field: value_of(field, given) if FLAGS[field].value else True
        for field, given in typed.items()
    }
    refuse_empty(wanted := Filter(**fields))
    return wanted


def _words(text: str) -> list[str]:
    if not text.strip() or len(text) > _LONGEST:
        raise InvalidInput(
            f"A view is one text of 1 to {_LONGEST:,} characters",
            'Write its filters as in "--unassigned --type bug".',
        )
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InvalidInput(str(error), "Close each quote, and double each backslash.") from None
