"""Reading back what `yaml_writer` wrote, three times faster than a YAML parser does.

Nearly every committed file is in that form. A file that strays from it is left to `yaml_reader`.
"""

from __future__ import annotations

import json
import re
from typing import Any

from bd.formats.yaml_writer import SPECIAL
from bd.model.values import MAX_DEPTH, Record, as_unquoted

_ENTRY = re.compile(
    r"""(?x)
    ((?:\ \ )*+) (-\ )? (?: ([A-Za-z][\w.-]{0,127}+): (?=[ \n]) \ ? | (?<=-\ ) )
    (?:
        ( [A-Za-z0-9][^\t\n#:]*+ (?: :[^\s#:][^\t\n#:]*+ )*+ (?<!\ ) | -\d[\d.]* ) \n  # unquoted
      | ( " [^"\\\n\t]*+ (?: \\ (?: ["\\nrt] | u[0-2f][0-9a-f]{3} ) [^"\\\n\t]*+ )*+ " ) \n
      | ( \|[-+]? ) \n ( \1(?(2)\ \ )\ \ \S.*\n (?: \1(?(2)\ \ )\ \ .*\n | \n )*+ )  # literal text
      | ( \[\] | \{\} ) \n
      | \n (?= \1(?(2)\ \ )\ \ ( -\ | [A-Za-z] ) )  # a list or a mapping follows
    )
    | ( [\s\S]+ )  # anything else
    """
)


def load(text: str) -> Record | None:
    """What `yaml_reader.load` gives, or None if the text is not in the stored form."""
    document: Record = {}
    nested: list[Any] = [document]  # the open containers, one for each two columns of indentation
    for indent, dash, key, unquoted, quoted, header, block, empty, first, _ in _ENTRY.findall(text):
        value: object
        if unquoted:
            value = as_unquoted(unquoted)
        elif quoted:
            value = json.loads(quoted, strict=False) if "\\" in quoted else quoted[1:-1]
        elif key and block:
            value = _literal(header, block, len(indent) + len(dash) + 2)
        elif empty or (key and first):
            value = [] if empty == "[]" or first == "- " else {}
        else:
            return None
        depth = len(indent) // 2
        del nested[depth + 1 :]
        container: Any = nested[depth] if depth < len(nested) <= MAX_DEPTH // 2 else None
        if container is None or (type(container) is list) != bool(dash):
            return None
        if dash and key:
            nested.append({})
            container.append(nested[-1])
            container = nested[-1]
        if not key:
            container.append(value)
        elif key in container:
            return None
        else:
            container[key] = value
        if first:
            nested.append(value)
    return document if document and not SPECIAL.search(text) else None


def _literal(header: str, block: str, indent: int) -> str:
    text = block[indent:].replace("\n" + " " * indent, "\n")
    return text if header == "|+" else text.rstrip("\n") + "\n" * (header == "|")
