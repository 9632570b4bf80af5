"""Turning what git hands a hook into a question for the Tracker."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from bd.errors import InvalidDocument, InvalidInput, UsageError
from bd.formats.decoding import read_limited
from bd.model.checks import CheckResult
from bd.tracker.code.commit_checks import CommitChecks, RefUpdate

BEADS_SIGN = "BD_GIT_HOOK"
# A hook would rather read a little more itself than wait for another bd.
LOCK_TIMEOUT = 0.2
# `git commit --verbose` puts the whole diff in the message file, and a push may name many refs.
_MOST_INPUT_BYTES = 64 << 20


class TooMuchInput(InvalidInput):
    """The hook refuses. If it skipped its checks, as after other faults, size would evade them."""


def is_handled(name: str) -> bool:
    """Scripts that beads left behind run every hook, and say so. That is no request for ours."""
    return name in HOOKS and not os.environ.get(BEADS_SIGN)


def _commit_msg(tracker: CommitChecks, arguments: Sequence[str]) -> list[CheckResult]:
    return tracker.check_message(_read_message(arguments))


def _pre_commit(tracker: CommitChecks, arguments: Sequence[str]) -> list[CheckResult]:
    return tracker.check_staged()


def _prepare_commit_msg(tracker: CommitChecks, arguments: Sequence[str]) -> list[CheckResult]:
    source = arguments[1] if arguments[1:] else os.environ.get("PRE_COMMIT_COMMIT_MSG_SOURCE")
    if source not in ("merge", "squash", "commit"):  # those messages come from other commits
        draft = _read_message(arguments)
        if (linked := tracker.with_trailer(draft)) != draft:
            with open(arguments[0], "wb") as file:
                file.write(linked.encode("utf-8", "surrogateescape"))
    return []


def _pre_push(tracker: CommitChecks, arguments: Sequence[str]) -> list[CheckResult]:
    updates: list[RefUpdate] = [(ref, _sha(old), _sha(new)) for _, new, ref, old in _rows(4)]
    # The pre-commit framework reads stdin itself, and passes one branch on.
    variables = os.environ
    if not updates and (ref := variables.get("PRE_COMMIT_REMOTE_BRANCH")):
        new = variables.get("PRE_COMMIT_TO_REF") or variables.get("PRE_COMMIT_LOCAL_BRANCH")
        updates = [(ref, variables.get("PRE_COMMIT_FROM_REF"), new)]
    return tracker.check_outgoing(updates)


def _pre_receive(tracker: CommitChecks, arguments: Sequence[str]) -> list[CheckResult]:
    return tracker.check_incoming([(ref, _sha(old), _sha(new)) for old, new, ref in _rows(3)])


HOOKS: dict[str, Callable[[CommitChecks, Sequence[str]], list[CheckResult]]] = {
    "commit-msg": _commit_msg,
    "pre-commit": _pre_commit,
    "prepare-commit-msg": _prepare_commit_msg,
    "pre-push": _pre_push,
    "pre-receive": _pre_receive,
}


def _read_message(arguments: Sequence[str]) -> str:
    if not arguments:
        raise UsageError("The message file is not named", 'Pass on git\'s arguments with "$@".')
    with open(arguments[0], "rb") as file:
        return _read(file, arguments[0], "Shorten the message, or commit without --verbose.")


def _read(file: BinaryIO, name: str, hint: str) -> str:
    """What git hands over. Git allows any bytes there, so they are kept as they are."""
    try:
        return read_limited(file, _MOST_INPUT_BYTES, hint).decode("utf-8", "surrogateescape")
    except InvalidDocument as error:
        raise TooMuchInput(error.located(name).message, hint) from None


def _rows(width: int) -> Iterator[list[str]]:
    if sys.stdin and not sys.stdin.isatty():
        for line in _read(sys.stdin.buffer, "stdin", "Push fewer refs at a time.").split("\n"):
            # The first field of a push is as it was typed, and may hold spaces.
            if len(fields := line.strip().rsplit(" ", width - 1)) == width:
                yield fields


def _sha(field: str) -> str | None:
    return field if field.strip("0") else None
