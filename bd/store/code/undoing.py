"""Reverts and copies among code commits, where the messages alone cannot tell."""

from __future__ import annotations

from collections.abc import Sequence

from bd.git.code_history import CodeHistory
from bd.model import commit_messages, reverts
from bd.model.commit_messages import Commit


def undone_in(code: CodeHistory, history: Sequence[Commit]) -> dict[str, Commit]:
    """`reverts.undone`, and with each undone commit the earlier copies that were merged too."""
    found = reverts.undone(history, code.brought_by)
    places = {commit.sha: place for place, commit in enumerate(history)}
    gone = [commit for commit in history if commit.sha in found]
    for sha, original in copies(code, [it for it in history if it.sha not in found], gone):
        if places[sha] > places[found[original].sha]:
            found[sha] = found[original]
    return found


def earlier_targets(code: CodeHistory, history: Sequence[Commit]) -> list[Commit]:
    """The commits before `history` that its reverts name, and in turn those that they name."""
    commits, known = list(history), {commit.sha for commit in history}
    for commit in commits:  # it grows
        named = commit_messages.reverted_shas(commit.message)
        named += reverts.merged_targets(commit, code.brought_by)
        if earlier := code.reached(sorted(set(named) - known), commit.sha):
            commits += (it for it in code.read(earlier) if it.sha not in known)
            known.update(it.sha for it in commits[len(known) :])
    return commits[len(history) :]


def copies(
    code: CodeHistory, these: Sequence[Commit], those: Sequence[Commit]
) -> list[tuple[str, str]]:
    """Pairs of SHAs, one from each, that make one change, as after a rebase or a cherry-pick."""
    by_subject: dict[str, list[Commit]] = {}
    for commit in those:
        by_subject.setdefault(reverts.plain(commit.subject), []).append(commit)
    pairs = [(one, it) for one in these for it in by_subject.get(reverts.plain(one.subject), ())]
    patches = code.patch_ids({commit.sha for pair in pairs for commit in pair})
    return [
        (one.sha, other.sha)
        for one, other in pairs
        if patches.get(one.sha, one.sha) == patches.get(other.sha, other.sha)
        or any(
            f"cherry picked from commit {a.sha}" in b.message
            for a, b in ((one, other), (other, one))
        )
    ]
