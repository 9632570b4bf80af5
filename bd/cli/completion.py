"""What the shell offers for a parameter: ids, labels, statuses, types and files."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

from bd import BdError, Filter, Observer, Tracker
from bd.model import config
from bd.model.issue import BEADS_STATUSES, PLUMBING_TYPES
from bd.model.text import one_line

# Yields each candidate with a description, given the command's name and what has been typed.
Source = Callable[[Tracker, str, str], Iterable[tuple[str, str]]]


class _Silent(Observer):
    def warn(self, message: str) -> None:
        """A warning would land in the middle of the line that is being typed."""


def _ids(tracker: Tracker, command: str, typed: str) -> Iterable[tuple[str, str]]:
    where = Filter(statuses=["closed", "deleted"] if command == "reopen" else [])
    found = tracker.titles(typed, where)
    if typed and not found:
        found = tracker.titles(typed, Filter(statuses=["all"]))
    return found.items()


def _words(known: Callable[[Tracker], Iterable[str]]) -> Source:
    return lambda tracker, command, typed: (
        (word, "") for word in known(tracker) if word.lower().startswith(typed.lower())
    )


def _vocabulary(known: Callable[[dict[str, object]], list[str]]) -> Source:
    hidden = (*BEADS_STATUSES, *PLUMBING_TYPES)
    return _words(lambda tracker: (w for w in known(tracker.settings()) if w not in hidden))


_labels = _words(lambda tracker: (entry["label"] for entry in tracker.labels()))
_BY_PARAMETER: dict[str, Source] = {
    **dict.fromkeys(
        ("ids", "blocked_by", "blocks", "depends_on", "duplicate_of", "superseded_by"), _ids
    ),
    **dict.fromkeys(
        ("labels", "labels_any", "without_labels", "add_labels", "remove_labels"), _labels
    ),
    **dict.fromkeys(("status", "statuses"), _vocabulary(config.known_statuses)),
    **dict.fromkeys(("issue_type", "types"), _vocabulary(config.known_types)),
    **dict.fromkeys(("reference", "references", "parent", "under"), _ids),
    "view": _words(Tracker.views),
}


class _FromLedger(click.types.StringParamType):
    def __init__(self, *sources: Source) -> None:
        self._sources = sources

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        earlier, comma, typed = incomplete.rpartition(",")
        try:
            with Tracker(offline=True, observer=_Silent()) as tracker:
                name = ctx.command.name or ""
                found = [pair for source in self._sources for pair in source(tracker, name, typed)]
        except BdError:
            return []
        # bash puts a candidate on the command line as it is, and others wrote these words.
        quote = shlex.quote if os.environ.get("_BD_COMPLETE", "").startswith("bash") else str
        return [
            CompletionItem(quote(earlier + comma + word), help=one_line(meaning, 60) or None)
            for word, meaning in found
            if word.isprintable()
        ]


def attach(context: click.Context) -> None:
    """Teach the parameters of the context's command to complete themselves."""
    group = context.parent.command.name if context.parent else None
    for parameter in context.command.params:
        name = parameter.name or ""
        if not isinstance(parameter.type, click.types.StringParamType):
            continue
        if parameter.metavar in ("FILE", "PLAN", "DIR") or name == "file":
            parameter.type = click.Path(file_okay=parameter.metavar != "DIR")
        elif group == "label" and name in ("references", "name"):
            parameter.type = _FromLedger(_ids, _labels)  # the shell cannot tell where the ids end
        elif name == "key" and group == "config":
            parameter.type = _FromLedger(_words(lambda _: config.SETTINGS))
        elif name == "key" and context.command.name not in ("create", "q"):
            parameter.type = _FromLedger(_words(Tracker.memories))
        elif name in _BY_PARAMETER:
            parameter.type = _FromLedger(_BY_PARAMETER[name])
