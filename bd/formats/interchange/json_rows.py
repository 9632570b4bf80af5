"""The objects in a JSON file, each with its line: one a line, in arrays, or in pages of arrays."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from bd.errors import InvalidDocument, InvalidInput
from bd.formats import decoding
from bd.formats.interchange.batch import OnProgress, at_line
from bd.model import values
from bd.model.text import quoted
from bd.model.values import Record

NumberedRow = tuple[int, Record]
# Called with a line, and with what was repaired on it.
Note = Callable[[int, str], None]

_MARKER = re.compile(r"(<{7}|={7}|>{7}|\|{7})[^\r\n]*")
# Windows tools leave a byte-order mark at each joint of joined files, and Ctrl-Z at the end.
_GAP = re.compile(r"[\s\ufeff\x1a]*")
_LONGEST_INTEGER = 78
_ROWS_PER_REPORT = 500
_HINT = "Mend or remove that line. Each issue is one JSON object."


def rows(data: bytes, note: Note, progress: OnProgress | None = None) -> Iterator[NumberedRow]:
    """Each object of UTF-8 `data` with its first line. Conflict markers are skipped and noted."""
    # Taking JSON Lines one at a time spares a decoded copy of the whole file.
    pieces = io.BytesIO(data) if _is_json_lines(data) else [data]
    done = count = 0
    for first_line, piece in enumerate(pieces, 1):
        try:
            text = decoding.decode(piece, "utf-8", hint=decoding.NAME_THE_ENCODING)
        except InvalidDocument as error:
            error.line = first_line + (error.line or 1) - 1
            raise
        for line, end, record in _scan(text, first_line, note):
            for row in _unwrapped(record, line):
                yield line, row
            count += 1
            if progress and count % _ROWS_PER_REPORT == 0:
                progress(done + len(piece) * end // len(text), len(data))
        done += len(piece)
    if progress:
        progress(len(data), len(data))


def parse(text: str) -> Any:
    """One JSON value, under the same rules as a row."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{quoted(text)} is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise values.too_deep() from None


class Located(dict[str, Any]):
    """A JSON object that knows the line on which it begins."""

    line = 1


def located(text: str) -> object:
    """A whole file as one value whose objects are `Located`."""
    starts, opened = [], []
    line, counted_to = 1, 0
    for brace in re.finditer(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|([{}])', text):
        if brace[1] == "{":
            line += text.count("\n", counted_to, brace.start())
            counted_to = brace.start()
            opened.append(line)
        elif brace[1] and opened:
            starts.append(opened.pop())
    lines = iter(starts)  # in the order in which the objects end, as the decoder meets them

    def locate(pairs: list[tuple[str, Any]]) -> Located:
        line = next(lines)
        with at_line(line):
            found = Located(_object(pairs))
        found.line = line
        return found

    try:
        return json.loads(text, object_pairs_hook=locate, **_NUMBERS)
    except json.JSONDecodeError as error:
        raise InvalidDocument(
            f"this is not valid JSON ({error.msg} at column {error.colno})",
            "Mend that line.",
            line=error.lineno,
        ) from None


def _is_json_lines(data: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*(<{7}.*\s+)?\{.*\}[ \t\r]*\n", data))


def _scan(text: str, line: int, note: Note) -> Iterator[tuple[int, int, Record]]:
    position = counted_to = depth = 0
    while True:
        gap = _GAP.match(text, position)
        position = gap.end() if gap else position
        if position == len(text):
            break
        line += text.count("\n", counted_to, position)
        counted_to = position
        symbol = text[position]
        if symbol == "{":
            record, position = _read_object(text, position, line)
            yield line, position, record
        elif symbol == "[" or (depth and symbol in ",]"):
            depth += {"[": 1, ",": 0, "]": -1}[symbol]
            position += 1
            if depth > values.MAX_DEPTH:
                raise InvalidDocument(values.too_deep().message, _HINT, line=line)
        elif marker := _MARKER.match(text, position):
            note(line, f"skipped the conflict marker {marker[1]}")
            position = marker.end()
        else:
            found = quoted(text[position : position + 80].partition("\n")[0])
            raise InvalidDocument(f"expected a JSON object, not {found}", _HINT, line=line)
    if depth:
        raise InvalidDocument(
            "the JSON array is never closed", "The file may be cut off. Export it again.", line=line
        )


def _read_object(text: str, start: int, line: int) -> tuple[Record, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        line += text.count("\n", start, min(error.pos, len(text.rstrip())))
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        problem = InvalidInput(f"this is not valid JSON ({cause} at column {error.colno})", _HINT)
        if error.pos >= len(text.rstrip()):
            problem = InvalidInput("this is not valid JSON (the object is cut off)", _HINT)
    except RecursionError:
        problem = values.too_deep()
    except InvalidInput as error:
        problem = error
    raise InvalidDocument(problem.message, problem.hint, line=line)


def _unwrapped(record: Record, line: int) -> list[Record]:
    """The rows of a GitHub search result or of `bd list --summary`; else the record itself."""
    inner = None if "title" in record else record.get("items", record.get("issues"))
    if not isinstance(inner, list):
        return [record]
    if not all(isinstance(row, dict) for row in inner):
        raise InvalidDocument("the list holds something that is no issue", _HINT, line=line)
    return inner


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise InvalidInput(f"the key {quoted(key)} is repeated", "Keep one of the two.")
            seen.add(key)
    return record


def _integer(text: str) -> int:
    if len(text.lstrip("-")) > _LONGEST_INTEGER:
        raise InvalidInput(f"the number {quoted(text)} is too long", "Write it as text.")
    return int(text)


def _real(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise InvalidInput(f"{quoted(text)} is not a finite number", "Write it as text, or null.")
    return number


_NUMBERS: dict[str, Any] = {"parse_int": _integer, "parse_float": _real, "parse_constant": _real}
_DECODER = json.JSONDecoder(object_pairs_hook=_object, **_NUMBERS)
