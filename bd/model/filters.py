"""Which issues a question is about."""

from collections.abc import Sequence
from typing import NamedTuple


class Filter(NamedTuple):
    """Conditions that must all hold. Give them by keyword; more may be added.

    Statuses, types, priorities, ids and dates take every spelling that the command line takes.
    """

    statuses: Sequence[str] = ()
    types: Sequence[str] = ()
    priority: int | str | Sequence[int | str] | None = None  # one, or any of several
    priority_min: int | str | None = None
    priority_max: int | str | None = None
    assignee: str | None = None
    unassigned: bool = False
    labels: Sequence[str] = ()  # all of them
    labels_any: Sequence[str] = ()
    without_labels: Sequence[str] = ()
    title: str | None = None  # a part of it, in any letter case
    text: str | None = None  # words anywhere in the issue, as `search` finds them
    ids: Sequence[str] = ()
    parent: str | None = None  # its children
    under: str | None = None  # its descendants, to any depth
    no_project: bool = False
    blocked: bool | None = None
    claimed: bool | None = None
    awaiting_approval: bool = False
    needs_you: bool = False  # it waits for a person, for any reason but a cycle
    created_after: str | None = None  # in these six, `3d` means three days ago
    created_before: str | None = None
    updated_after: str | None = None
    updated_before: str | None = None
    closed_after: str | None = None
    closed_before: str | None = None


EVERYTHING = Filter()


def many(words: Sequence[str]) -> list[str]:
    """Wherever a filter takes several words, it also takes one on its own."""
    return [words] if isinstance(words, str) else list(words)
