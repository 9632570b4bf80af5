"""What a pass over the pull requests and the forge's issues has changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bd.cli.render.style import aligned
from bd.model.text import one_line

if TYPE_CHECKING:
    from bd.tracker.forge.news import ForgeChange


def changes(made: Sequence[ForgeChange]) -> list[str]:
    return aligned(
        [(it["event"], ""), (it["id"], "cyan"), (one_line(_with_number(it), 300), "")]
        for it in made
    )


def _with_number(change: ForgeChange) -> str:
    is_unsaid = "number" in change and not change["id"].startswith("#")
    return f"#{change['number']}: {change['message']}" if is_unsaid else change["message"]
