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
    """Whether a push of `tip` would find the branch at `base`. No replica answers a push."""
    arguments = (
        *("-c", f"remote.{remote}.mirror=false", "push", "--dry-run", "--porcelain"),
        *("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"),
        *(f"--force-with-lease={ref}:{base or ''}", "--", remote, f"{tip}:{ref}"),
    )
    done = run_watched(repository, limits, arguments, None)
    # Of several push URLs the first is the lock.
    verdicts = [line for line in done.stdout.splitlines() if f":{ref}\t".encode() in line]
    if not verdicts:
        raise Unreachable(words_of(done.stderr))
    return verdicts[0][:1] in (b" ", b"+", b"*")
