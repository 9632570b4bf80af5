"""What a pass over the pull requests has changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bd.cli.render.style import aligned
from bd.model.text import one_line

if TYPE_CHECKING:
    from bd.tracker.forge.news import ForgeChange


def changes(made: Sequence[ForgeChange]) -> list[str]:
    return aligned(
        [(it["event"], ""), (it["id"], "cyan"), (one_line(it["message"], 300), "")] for it in made
    )
