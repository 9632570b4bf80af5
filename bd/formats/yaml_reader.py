"""Reading YAML as plain data: no aliases, no tags, no repeated keys, and no guessed types."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator
from typing import Any

from ruamel.yaml import events
from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
from ruamel.yaml.error import YAMLError

from bd.errors import InvalidDocument
from bd.model import values
from bd.model.text import quoted

_MOST_REPAIRS = 100
_NO_KEY = object()
# libyaml rejects valid YAML such as [12:30], [why?] and a literal block that begins with a tab.
# Those characters are hidden from it as Unicode's noncharacters, which are meant for such use.
_MISJUDGED = re.compile(r"""(?<!["'\]}]):(?=\S)|(?<=[^\s-])\?|(?<=\w )\?|: [|>][+-]?\n+ +\t""")
_HIDE = str.maketrans(":?\t", "\ufdd0\ufdd1\ufdd2")
_REVEAL = {hidden: plain for plain, hidden in _HIDE.items()}


def load(text: str) -> Any:
    """Parse one document. Unquoted scalars that look typed come back as `Bare` strings."""
    try:
        return _build(_fast_events(text), None)
    except YAMLError as error:
        raise _syntax_error(error) from None


def load_typed_by_hand(text: str) -> Any:
    """Like `load`, but `title: fix: login` and `title: see #12` mean what their author meant."""
    # Text pasted from a web page may have a no-break space after a key at the margin.
    lines = re.sub("(?m)^(\\w+:)\u00a0", r"\1 ", text).split("\n")
    try:
        return _with_repairs(lines, _fast_events)
    except YAMLError:
        try:
            return _with_repairs(lines, _lenient_events)
        except YAMLError as error:
            raise _syntax_error(error) from None


def _with_repairs(lines: list[str], parse: Callable[[str], Iterator[Any]]) -> Any:
    for _ in range(_MOST_REPAIRS):
        try:
            return _build(parse("\n".join(lines)), lines)
        except YAMLError as error:
            if not _quote_colon(lines, error):
                raise
    return _build(parse("\n".join(lines)), lines)


def _lenient_events(text: str) -> Iterator[Any]:
    for event in _fast_events(_MISJUDGED.sub(lambda match: _hide_last(match[0]), text)):
        if type(event) is events.ScalarEvent:
            event.value = event.value.translate(_REVEAL)
        yield event


def _hide_last(text: str) -> str:
    return text[:-1] + text[-1].translate(_HIDE)


def _fast_events(text: str) -> Iterator[Any]:
    return iter(CParser(text).get_event, None)


def _build(stream: Iterator[Any], lines: list[str] | None) -> Any:
    documents: list[Any] = []
    container: Any = documents
    key: Any = _NO_KEY
    outer: list[Any] = []
    for event in stream:
        kind = type(event)
        value: Any
        if kind is events.ScalarEvent:
            is_key = key is _NO_KEY and type(container) is dict
            value = event.value if is_key or event.style else _plain_scalar(event, lines)
        elif kind is events.MappingStartEvent:
            value = {}
        elif kind is events.SequenceStartEvent:
            value = []
        elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
            container = outer.pop()
            continue
        elif kind is events.AliasEvent:
            raise _fault(event, "YAML aliases are not allowed", "Quote text that begins with *.")
        else:
            continue
        if event.anchor or event.ctag:
            raise _fault(
                event,
                "YAML anchors and tags are not allowed",
                "Quote text that begins with & or !.",
            )

        if type(container) is list:
            container.append(value)
        elif key is not _NO_KEY:
            container[key] = value
            key = _NO_KEY
        else:
            key = _new_key(event, container)

        if kind is not events.ScalarEvent:
            outer.append(container)
            container = value
            if len(outer) > values.MAX_DEPTH:
                raise _fault(event, values.too_deep().message, values.too_deep().hint)
    return _only_one(documents)


def _new_key(event: Any, mapping: Container[str]) -> str:
    if type(event) is not events.ScalarEvent:
        raise _fault(event, "a key must be text", "Quote text that begins with [ or {.")
    key: str = event.value
    if key in mapping:
        raise _fault(event, f"the key {quoted(key)} is repeated", "Keep one of the two.")
    return key


def _only_one(documents: list[object]) -> object:
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise InvalidDocument("the file holds several YAML documents", "Remove the `---` lines.")
    return documents[0] if documents else None


def _plain_scalar(event: Any, lines: list[str] | None) -> str | None:
    text: str = event.value
    if lines is not None and event.end_mark.line < len(lines):
        rest: str = lines[event.end_mark.line][event.end_mark.column :]
        if text and re.match(r"[ \t]+#\w", rest):
            return text + rest.rstrip()
    return values.as_unquoted(text) if text else None


def _quote_colon(lines: list[str], error: Any) -> bool:
    if "mapping values are not allowed" not in (getattr(error, "problem", None) or ""):
        return False
    number = error.problem_mark.line
    line = lines[number] if number < len(lines) else ""
    match = re.fullmatch(r"(\s*(?:- +)?\w+: +)([^\s'\"\[{|>&*!].*:.*)", line)
    if not match:
        return False
    text = match[2].rstrip().replace("'", "''")
    lines[number] = f"{match[1]}'{text}'"
    return True


def _fault(event: Any, message: str, hint: str) -> InvalidDocument:
    return InvalidDocument(message, hint, line=event.start_mark.line + 1)


def _syntax_error(error: Exception) -> InvalidDocument:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    return InvalidDocument(
        f"this is not valid YAML ({problem})",
        "Indent with spaces, and put quotes around text that begins with a symbol.",
        line=mark.line + 1 if mark else None,
    )
