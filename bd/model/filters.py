"""Which issues a question is about."""

from collections.abc import Sequence
from typing import NamedTuple

from bd.errors import InvalidInput

ME = "me"  # as an assignee or a creator: whoever runs the command


class Filter(NamedTuple):
    """Conditions that must all hold. Give them by keyword; more may be added.

    Statuses, types, priorities, ids and dates take every spelling that the command line takes.
    An empty text is refused, since it is mostly a variable that was not set.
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
    needs_you: bool = False  # it waits for a person
    created_after: str | None = None  # in these six, `3d` means three days ago
    created_before: str | None = None
    updated_after: str | None = None
    updated_before: str | None = None
    closed_after: str | None = None
    closed_before: str | None = None
    due_after: str | None = None  # in these two, `3d` lies ahead
    due_before: str | None = None
    overdue: bool = False
    metadata: Sequence[str] = ()  # `KEY=VALUE`, or `KEY` for any value; all of them
    without_types: Sequence[str] = ()
    view: str | None = None  # the name of a view, whose filters must hold too
    also: Sequence["Filter"] = ()  # more filters that must hold too
    unblocked: Sequence[str] = ()  # keys of issues that count as ready although they are blocked
    for_pool: bool = False  # no decision, unless `types` names it, and no claim but a pool's
    created_by: str | None = None
    no_labels: bool = False
    happened: Sequence[str] = ()  # any of these, such as `merged` or `failed`, between these two:
    happened_after: str | None = None
    happened_before: str | None = None


EVERYTHING = Filter()


class Flag(NamedTuple):
    """How a filter is written, on the command line and in a view."""

    spellings: str
    value: str  # what it takes. It is empty for a switch, and has a comma for a list.
    meaning: str

    @property
    def name(self) -> str:
        return next(word for word in self.spellings.split() if word.startswith("--"))


FLAGS = {
    "statuses": Flag("-s --status", "A,B", "Statuses, grouped in this order."),
    "priority": Flag("-p --priority", "N,M", "Only these priorities."),
    "types": Flag("-t --type", "A,B", "Only these types."),
    "without_types": Flag("--exclude-type", "A,B", "None of these types."),
    "assignee": Flag("-a --assignee", "NAME", f"Only this assignee; `{ME}` is you."),
    "unassigned": Flag("-u --unassigned", "", "Only issues with no assignee."),
    "labels": Flag("-l --label --tag", "A,B", "With all of these labels."),
    "labels_any": Flag("--label-any", "A,B", "With any of these labels."),
    "without_labels": Flag("--exclude-label", "A,B", "With none of these labels."),
    "no_labels": Flag("--no-labels", "", "Only issues with no label."),
    "created_by": Flag("--created-by", "NAME", f"Only issues that NAME created; `{ME}` is you."),
    "overdue": Flag("--overdue", "", "Only unclosed issues that are past their due date."),
    "due_after": Flag("--due-after", "DATE", "Only if due on or after DATE."),
    "due_before": Flag("--due-before", "DATE", "Only if due before DATE."),
    "metadata": Flag("--metadata", "KEY[=VALUE]", "With this metadata. It may be repeated."),
    "view": Flag("--view", "NAME", "Apply the filters saved in the setting views.NAME."),
    "parent": Flag("--parent", "ID", "Only the children of ID."),
    "under": Flag("--project", "ID", "Only what is below ID, to any depth."),
    "title": Flag("--title", "TEXT", "Only titles that hold TEXT."),
    "ids": Flag("--id", "A,B", "Only these issues."),
    "priority_min": Flag("--priority-min", "N", "Only priority N or a higher number."),
    "priority_max": Flag("--priority-max", "N", "Only priority N or a lower number."),
    **{
        f"{event}_{side}": Flag(f"--{event}-{side}", "DATE", f"Only if {event} {side} DATE.")
        for event in ("created", "updated", "closed")
        for side in ("after", "before")
    },
    "awaiting_approval": Flag("--awaiting-approval", "", "Only plans that need a decision."),
    "needs_you": Flag("--needs-you", "", "Only what needs you, or any person."),
}


def value_of(field: str, typed: Sequence[str]) -> str | list[str]:
    """A filter's value, from what was typed each time that its flag was given."""
    if "," in FLAGS[field].value:
        return [word.strip() for words in typed for word in words.split(",")]
    return list(typed) if field == "metadata" else typed[-1]


def refuse_empty(wanted: Filter) -> None:
    for field, flag in FLAGS.items():
        given = getattr(wanted, field)
        for word in given if isinstance(given, list | tuple) else [given]:
            if isinstance(word, str) and not word.strip():
                other = ", or use --unassigned" if field == "assignee" else ""
                raise InvalidInput(
                    f"The filter {flag.name} has an empty value",
                    f"Give it one, or leave it out{other}.",
                    code="empty_filter",
                )


def many(words: Sequence[str]) -> list[str]:
    """Wherever a filter takes several words, it also takes one on its own."""
    return [words] if isinstance(words, str) else list(words)
