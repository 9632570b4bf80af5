"""Writing the stored YAML form.

The bytes are part of the format: equal content must give equal blobs in every clone and release.
No emitter promises that, and libyaml's turns prose with an emoji into one escaped line.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection

from bd.model.values import Document

# What YAML forbids in a file, or reads as a line break or a byte-order mark.
SPECIAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NOT_PLAIN = re.compile(r"[\t\n#]|:\s")
_TYPED_WORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))


def dump(document: Document, prose: Collection[str] = ()) -> str:
    """Block-style YAML. Values under the keys in `prose` are literal blocks even on one line."""
    lines: list[str] = []
    _write_mapping(document, "", lines, prose)
    return "\n".join(lines) + "\n"


def _write_mapping(
    mapping: Document, indent: str, lines: list[str], prose: Collection[str]
) -> None:
    for key, value in mapping.items():
        _write_entry(f"{indent}{_inline(key)}:", value, indent + "  ", lines, key in prose)


def _write_entry(lead: str, value: object, indent: str, lines: list[str], is_prose: bool) -> None:
    if isinstance(value, str) and (is_prose or "\n" in value) and _fits_literal(value):
        body = value.removesuffix("\n")
        chomp = "-" if body == value else "+" if body.endswith("\n") else ""
        lines.append(f"{lead} |{chomp}")
        lines.extend(indent + line if line else "" for line in body.split("\n"))
    elif isinstance(value, dict) and value:
        first = len(lines)
        _write_mapping(value, indent, lines, ())
        if lead.endswith("-"):
            lines[first] = f"{lead} {lines[first][len(indent) :]}"
        else:
            lines.insert(first, lead)
    elif isinstance(value, list) and value:
        lines.append(lead)
        for item in value:
            _write_entry(f"{indent}-", item, indent + "  ", lines, False)
    else:
        lines.append(f"{lead} {_inline(value)}")


def _fits_literal(text: str) -> bool:
    # Editors strip the spaces at the ends of lines, which would then look like an edit.
    ends_in_space = " \n" in text or "\t\n" in text or text.endswith((" ", "\t"))
    return bool(text) and not (text[0].isspace() or ends_in_space or SPECIAL.search(text))


def _fits_plain(text: str) -> bool:
    # It begins with a letter, so that no reader takes it for a number, a date or an indicator.
    return (
        text[:1].isascii()
        and text[:1].isalpha()
        and not (text[-1] == ":" or text[-1].isspace() or text[:6].lower() in _TYPED_WORDS)
        and not (_NOT_PLAIN.search(text) or SPECIAL.search(text))
    )


def _inline(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if _fits_plain(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return SPECIAL.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
