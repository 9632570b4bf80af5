"""What hooks and `verify` found."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bd.cli.render.style import paint
from bd.model.checks import CheckResult
from bd.model.text import one_line


def lines(faults: Iterable[CheckResult], stream: object = None) -> Iterator[str]:
    for fault in faults:
        label, colour = ("Error:", "red") if fault["level"] == "error" else ("Note:", "yellow")
        place = ""
        if "subject" in fault:
            place = f'{fault["commit"][:10]} "{one_line(fault["subject"], 60)}": '
        yield f"{paint(label, colour, stream)} {place}{one_line(fault['message'])}"
        yield f"{paint('Hint:', 'cyan', stream)} {one_line(fault['hint'])}"
