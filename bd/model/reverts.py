"""Whether a change still stands, or a later commit has taken it back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from bd.model import commit_messages
from bd.model.commit_messages import Commit

# Finds every revert, as an extended regular expression. GitHub's button names no SHA.
PATTERN = f'{commit_messages.REVERT_WORDS}|^Revert "'

_MERGE_REVERT = r"This reverts commit ([0-9a-f]{7,64}), reversing\s+changes made to ([0-9a-f]+)"
_QUOTING = r'(Revert|Reapply) "(.*)"( \([#!]\d+\))?'
# How `git merge --squash` (newest first) and the forges (oldest first) join messages.
_GIT_JOINT = r"(?m)^commit [0-9a-f]{40,64}\n(?:\w+:.*\n)+"
_FORGE_JOINT = r"(?m)^\* "
_SHORT = 7

# The SHAs that a merge brought in, given it and its mainline parent.
Brought = Callable[[str, str], Iterable[str]]


def undone(history: Sequence[Commit], brought: Brought) -> dict[str, Commit]:
    """The revert that stands against each commit, by SHA. `history` is newest first."""
    by_start = {commit.sha[:_SHORT]: commit.sha for commit in history}
    found: dict[str, Commit] = {}
    by_subject: dict[str, Commit] = {}
    for commit in history:
        subject = plain(commit.subject)
        if subject in by_subject and commit.sha not in found:
            found[commit.sha] = by_subject.pop(subject)
        if commit.sha in found or not is_revert(commit):
            continue
        named = commit_messages.reverted_shas(commit.message)
        known = [sha for it in named if (sha := by_start.get(it[:_SHORT], "")).startswith(it)]
        known += merged_targets(commit, brought)
        found = dict.fromkeys(known, commit) | found
        # A rebase or a squash outdates the SHA, but git also quotes the subject.
        if not known and (quoted := reverted_subject(commit)):
            by_subject[quoted] = commit
    return found


def merged_targets(commit: Commit, brought: Brought) -> list[str]:
    """What the revert of a merge takes out."""
    return [sha for pair in re.findall(_MERGE_REVERT, commit.message) for sha in brought(*pair)]


def is_revert(commit: Commit) -> bool:
    return bool(commit_messages.reverted_shas(commit.message) or reverted_subject(commit))


def reverted_subject(commit: Commit) -> str | None:
    if not (match := re.fullmatch(_QUOTING, commit.subject)):
        return None
    return plain(match[2] if match[1] == "Revert" else f'Revert "{match[2]}"')


def standing_links(commit: Commit) -> dict[str, str]:
    """How a commit links each key, less what was reverted before it was squashed.

    A mere mention counts in a subject, also in that of a squashed commit.
    """
    parts = [commit._replace(sha=f"#{at}", message=it) for at, it in enumerate(_squashed(commit))]
    gone = undone(parts, lambda *_: ())
    links: list[tuple[str, str]] = []
    for part in (part for part in parts if part.sha not in gone):
        # A revert's subject only quotes another's, and a merge's names branches.
        is_quoting = reverted_subject(part) or part.subject.startswith("Merge ")
        links += (
            (key, kind)
            for key, kind in commit_messages.kinds_by_key(part.message).items()
            if kind in commit_messages.TRAILERS
            or (not is_quoting and commit_messages.is_link(key, kind, part.subject))
        )
    return dict(sorted(links, key=lambda link: commit_messages.KINDS.index(link[1])))


def closed_keys(commit: Commit) -> set[str]:
    return {key for key, kind in standing_links(commit).items() if kind == commit_messages.CLOSES}


def plain(subject: str) -> str:
    """A subject without the number that a forge adds when it squashes."""
    return re.sub(r" \([#!]\d+\)$", "", subject)


def _squashed(commit: Commit) -> list[str]:
    """The messages that a squash joined, newest first."""
    messages = re.split(_GIT_JOINT, commit.message)
    is_from_forge = plain(commit.subject) != commit.subject
    if len(messages) == 1 and (is_from_forge or commit_messages.reverted_shas(commit.message)):
        return re.split(_FORGE_JOINT, commit.message)[::-1]
    return messages
