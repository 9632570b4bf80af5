"""The message of a ledger commit: a subject, and trailers that say who acted."""

from __future__ import annotations

import re

from bd.model.text import one_line


def commit_message(subject: str, trailers: dict[str, str]) -> str:
    # One line each, so that no title or name can forge a trailer.
    lines = (f"{name}: {one_line(value)}" for name, value in trailers.items())
    return "\n".join([one_line(subject), "", "[skip ci]", "", *lines, ""])


def trailers_of(message: str) -> dict[str, str]:
    last_paragraph = message.rstrip().rpartition("\n\n")[2] if "\n\n" in message else ""
    return dict(re.findall(r"(?m)^([\w-]+): (.*)$", last_paragraph))
