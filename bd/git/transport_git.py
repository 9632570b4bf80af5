"""Fetch and push through the git binary, for whatever only git gets right."""

from __future__ import annotations

import os
from collections.abc import Sequence

from bd.git.database import Database
from bd.git.network import Declined, Limits, Silent, Stale, Unconfirmed, Unreachable, run_watched
from bd.git.process import (
    FLUSHING_OBJECTS,
    Completed,
    config_variables,
    despite_races,
    lines_of,
    text_of,
    words_of,
)
from bd.git.repository import INCOMING

# `--unshallow` would deepen the user's code history too; a depth applies to the fetched ref alone.
_WHOLE_HISTORY = f"--depth={2**31 - 2}"
_FETCH = (
    *(*FLUSHING_OBJECTS, "-c", "fetch.writeCommitGraph=false"),
    *("fetch", "--progress", "--no-tags", "--no-prune", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-gc", "--refmap="),
)
# The user's pre-push hook guards their code, and may run a whole test suite.
_PUSH = ("push", "--porcelain", "--progress", "--no-verify", "--no-follow-tags")


class GitTransport:
    """`target` is a remote's name, a URL, or the path of a bundle."""

    def __init__(
        self, git: Database, target: str, limits: Limits, settings: Sequence[tuple[str, str]] = ()
    ) -> None:
        """`settings` are git config for these commands alone."""
        self._git = git
        self._target = target
        self._limits = limits
        self._settings = settings

    def fetch(self, ref: str, have: Sequence[str], *, deepen: bool = False) -> str | None:
        repository = self._git.repository
        landing = INCOMING + os.urandom(6).hex()
        options = [f"--negotiation-tip={sha}" for sha in have]
        if deepen:
            options.append(_WHOLE_HISTORY)
        if repository.is_partial_clone:
            options.append("--no-filter")
        status, _, stderr = self._run(*_FETCH, *options, "--", self._target, f"+{ref}:{landing}")
        if status and b"couldn't find remote ref" in stderr:
            return None
        tip = repository.read_ref(landing)
        if status or tip is None:
            raise Unreachable(words_of(stderr))
        repository.delete_ref(landing)
        return tip

    def fetch_objects(self, shas: Sequence[str]) -> None:
        """Bring in objects that a partial clone left out."""
        status, _, stderr = self._run(
            *("-c", "fetch.negotiationAlgorithm=noop", *_FETCH),
            *("--no-filter", "--stdin", "--", self._target),
            stdin=lines_of(shas),
        )
        if status:
            raise Unreachable(words_of(stderr))

    def push(self, ref: str, base: str | None, tip: str) -> None:
        """Move the remote's `ref` from exactly `base` to `tip`, or raise."""
        self._git.objects.flush()
        # --force-with-lease makes the push a compare-and-swap.
        options = (f"--force-with-lease={ref}:{base or ''}", "--recurse-submodules=no")
        try:
            _, stdout, stderr = self._run(*_PUSH, *options, "--", self._target, f"{tip}:{ref}")
        except Silent as error:
            if _was_sent(error.said):
                raise Unconfirmed(str(error)) from None
            raise
        answer = next((line for line in text_of(stdout).split("\n") if f":{ref}\t" in line), "")
        reason = answer.rpartition("\t")[2]
        if answer[:1] in (" ", "*"):
            return
        if answer[:1] == "=" or "stale info" in reason or "fetch first" in reason:
            raise Stale("the branch has moved")
        if "rejected]" in reason:
            raise Declined(f"{words_of(stderr)}\n{reason}".strip())
        raise (Unconfirmed if _was_sent(stderr) else Unreachable)(words_of(stderr))

    def copy(self, ref: str, tip: str) -> None:
        """Move a mirror's `ref` forward to `tip`, unless someone has moved it further."""
        self._git.objects.flush()
        options = ("--recurse-submodules=no", "--", self._target, f"{tip}:{ref}")
        status, stdout, stderr = self._run(*_PUSH, *options)
        if status and b"fetch first" not in stdout:
            raise Unreachable(words_of(stderr + stdout.rpartition(b"\t")[2].partition(b"\n")[0]))

    def _run(self, *arguments: str, stdin: bytes | None = None) -> Completed:
        repository = self._git.repository
        variables = config_variables(repository.environment, self._settings)
        return despite_races(
            lambda: run_watched(repository, self._limits, arguments, stdin, variables)
        )


def _was_sent(stderr: bytes) -> bool:
    # Git packs objects only once the remote has answered and the update is on its way.
    return b"Total " in stderr or b"Writing objects" in stderr
