"""Whether a change still stands, or a later commit has taken it back."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from bd.model import commit_messages
from bd.model.commit_messages import Commit

_MERGE_REVERT = r"This reverts commit ([0-9a-f]{7,64}), reversing\s+changes made to ([0-9a-f]+)"
# How `git merge --squash` (newest first) and the forges (oldest first) join messages.
_GIT_JOINT = r"(?m)^commit [0-9a-f]{40,64}\n(?:\w+:.*\n)+"
_FORGE_JOINT = r"(?m)^\* "

IsAncestor = Callable[[str, str], bool]


def stands(commit: Commit, later: Sequence[Commit], is_ancestor: IsAncestor) -> bool:
    """`later` holds the reverts that follow the commit, oldest first. They may be reverted too."""
    standing: list[Commit] = []
    for revert in reversed(later):
        if not any(_reverts(other, revert, is_ancestor) for other in standing):
            standing.append(revert)
    return not any(_reverts(other, commit, is_ancestor) for other in standing)


def closed_keys(commit: Commit) -> set[str]:
    """The ids that a commit closes, less those that were reverted before it was squashed."""
    messages = [commit.message]
    if commit_messages.reverted_shas(commit.message):
        messages = re.split(_GIT_JOINT, commit.message)[::-1]
        if len(messages) == 1:
            messages = re.split(_FORGE_JOINT, commit.message)
    parts = [commit._replace(sha="", message=message) for message in messages]
    return {
        key
        for place, part in enumerate(parts, 1)
        for key, kind in commit_messages.kinds_by_key(part.message).items()
        if kind == commit_messages.CLOSES and stands(part, parts[place:], lambda *_: False)
    }


def _reverts(revert: Commit, commit: Commit, is_ancestor: IsAncestor) -> bool:
    if commit.sha.startswith(tuple(commit_messages.reverted_shas(revert.message))):
        return True
    # A rebase or a squash outdates the SHA, but git also quotes the subject.
    subject = commit.subject
    reapplied = f"Reapply{subject[6:]}" if subject.startswith('Revert "') else None
    if revert.subject in (f'Revert "{subject}"', reapplied):
        return True
    return any(
        is_ancestor(commit.sha, merge) and not is_ancestor(commit.sha, mainline)
        for merge, mainline in re.findall(_MERGE_REVERT, revert.message)
    )
