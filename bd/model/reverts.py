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
        subject = _plain(commit.subject)
        if subject in by_subject and commit.sha not in found:
            found[commit.sha] = by_subject.pop(subject)
        if commit.sha in found or not is_revert(commit):
            continue
        named = commit_messages.reverted_shas(commit.message)
        known = [sha for it in named if (sha := by_start.get(it[:_SHORT], "")).startswith(it)]
        for merge, mainline in re.findall(_MERGE_REVERT, commit.message):
            known += brought(merge, mainline)
        found = dict.fromkeys(known, commit) | found
        # A rebase or a squash outdates the SHA, but git also quotes the subject.
        if not known and (quoted := reverted_subject(commit)):
            by_subject[quoted] = commit
    return found


def is_revert(commit: Commit) -> bool:
    return bool(commit_messages.reverted_shas(commit.message) or reverted_subject(commit))


def reverted_subject(commit: Commit) -> str | None:
    if not (match := re.fullmatch(_QUOTING, commit.subject)):
        return None
    return _plain(match[2] if match[1] == "Revert" else f'Revert "{match[2]}"')


def standing_links(commit: Commit) -> dict[str, str]:
    """How a commit links each key, less what was reverted before it was squashed."""
    messages = [commit.message]
    if commit_messages.reverted_shas(commit.message):
        messages = re.split(_GIT_JOINT, commit.message)
        if len(messages) == 1:
            messages = re.split(_FORGE_JOINT, commit.message)[::-1]
    parts = [commit._replace(sha=f"#{at}", message=text) for at, text in enumerate(messages)]
    gone = undone(parts, lambda *_: ())
    links = [
        (key, kind)
        for part in parts
        if part.sha not in gone
        for key, kind in commit_messages.kinds_by_key(part.message).items()
        # A revert's subject only quotes another's.
        if kind != commit_messages.MENTION
        and not (kind == commit_messages.SUBJECT and reverted_subject(part))
    ]
    return dict(sorted(links, key=lambda link: commit_messages.KINDS.index(link[1])))


def closed_keys(commit: Commit) -> set[str]:
    return {key for key, kind in standing_links(commit).items() if kind == commit_messages.CLOSES}


def _plain(subject: str) -> str:
    """A subject without the number that a forge adds when it squashes."""
    return re.sub(r" \([#!]\d+\)$", "", subject)
