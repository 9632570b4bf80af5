"""Asking where a remote's branch is, without fetching or pushing anything."""

from __future__ import annotations

from bd.git.network import Limits, Unreachable, run_watched
from bd.git.process import text_of, words_of
from bd.git.repository import Repository


def has_ref(repository: Repository, limits: Limits, remote: str, ref: str) -> bool:
    done = run_watched(repository, limits, ("ls-remote", "--", remote, ref), None)
    if done.returncode:
        raise Unreachable(words_of(done.stderr))
    return ref in text_of(done.stdout).split()


def takes_pushes_at(
    repository: Repository, limits: Limits, remote: str, ref: str, base: str | None, tip: str
) -> bool:
    """Whether a push of `tip` would find the branch at `base`. Pushes never go to a replica."""
    arguments = (
        *("-c", f"remote.{remote}.mirror=false", "push", "--dry-run", "--porcelain"),
        *("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"),
        *(f"--force-with-lease={ref}:{base or ''}", "--", remote, f"{tip}:{ref}"),
    )
    done = run_watched(repository, limits, arguments, None)
    # Git reports a line for each push URL, and only the first decides.
    answers = [line for line in done.stdout.splitlines() if f":{ref}\t".encode() in line]
    if not answers:
        raise Unreachable(words_of(done.stderr))
    return answers[0][:1] in (b" ", b"+", b"*")
