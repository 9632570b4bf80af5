"""The label by which a clone brings in the forge's issues. Git's config holds it."""

from __future__ import annotations

from bd.errors import InvalidInput
from bd.git.repository import Repository
from bd.model.text import quoted

KEY = "bd.forgeLabel"


def chosen(repository: Repository) -> str | None:
    return (repository.config(KEY.lower()) or "").strip() or None


def choose(repository: Repository, label: str) -> None:
    if label != chosen(repository):
        repository.set_config(KEY.lower(), label)


def checked(label: str) -> str:
    """The label without spaces around it. A forge would read a comma as between two labels."""
    if not label.strip() or "," in label or not label.isprintable():
        hint = f"Give one label, without a comma. `git config --unset {KEY}` forgets it."
        raise InvalidInput(f"{quoted(label)} cannot be the label", hint)
    return label.strip()
