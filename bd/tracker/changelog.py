"""What a range of code commits ships."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from bd.git.code_history import CodeHistory
from bd.model import commit_messages, ids, reverts, times
from bd.model.commit_messages import Commit
from bd.model.issue import Key
from bd.model.text import counted
from bd.store.code.link_cache import code_of
from bd.store.code.undoing import copies, earlier_targets, undone_in
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker.verify import WHOLE_HISTORY, commits_of

if TYPE_CHECKING:
    from bd.tracker.rows import Changelog, ChangelogEntry, ChangelogGroup

_FIRST_TYPES = ("epic", "feature", "story", "bug")
# A commit that `close` recorded is looked for under a new SHA for this long.
_LONGEST_REVIEW = 90 * times.DAY


def changelog(ledger: Ledger, view: View, span: str | None) -> Changelog:
    code = code_of(ledger)
    if span is None:
        span = f"{tag}..HEAD" if (tag := code.last_tag()) else "HEAD"
        _warn_if_behind(ledger, code)
    commits = commits_of(code, span)
    if not set(code.shallow_boundary().split()).isdisjoint(commit.sha for commit in commits):
        ledger.session.warn_once(f"This clone's history ends within the range. {WHOLE_HISTORY}")
    earlier = earlier_targets(code, commits)
    undone, undone_before = undone_in(code, [*commits, *earlier]), undone_in(code, earlier)
    left_out = undone.keys() | _picked_before(code, span, commits)
    links = _links(code, view, [*commits, *earlier])
    new = [*commits, *(commit for commit in earlier if commit.sha in undone_before)]

    shipped: dict[Key, list[str]] = defaultdict(list)
    for commit in reversed(new):
        for key in links[commit.sha] if commit.sha not in left_out else ():
            shipped[key].append(commit.sha)
    places = {commit.sha: place for place, commit in enumerate([*commits, *earlier])}
    taken_back: dict[Key, list[str]] = defaultdict(list)
    for sha, revert in undone.items():
        for key, kind in links.get(sha, {}).items():
            # The rest of an issue's commits are no news once the one that closed it is gone.
            is_redone = any(places[it] < places[revert.sha] for it in shipped.get(key, ()))
            if kind == commit_messages.CLOSES and not is_redone:
                shipped.pop(key, None)
            if places[sha] >= len(commits) and sha not in undone_before:
                taken_back[key].append(revert.sha)
    unlinked = [it for it in commits if it.sha not in left_out and not links[it.sha]]
    return {
        "range": span,
        "groups": _grouped(_entries(view, shipped)),
        "reverted": _entries(view, {k: v for k, v in taken_back.items() if k not in shipped}),
        "commit_count": len(commits),
        "unlinked": [it.sha for it in unlinked if _is_work(it)],
    }


def _warn_if_behind(ledger: Ledger, code: CodeHistory) -> None:
    """Pools merge on the remote, which leaves the local branch behind."""
    remote = ledger.branch.remote_name
    name, tip = code.default_branch(remote) or ("", "")
    if name == f"{remote}/{code.branch_name()}" and (missing := code.shas([tip, "^HEAD"])):
        ledger.session.warn_once(
            f"This leaves out {counted(len(missing), 'commit')} of {name}. Run `git pull` first."
        )


def _links(code: CodeHistory, view: View, commits: list[Commit]) -> dict[str, dict[Key, str]]:
    """By SHA: the issues that a commit names, and those that name it."""
    links = {
        commit.sha: {
            key: kind
            for word, kind in reverts.standing_links(commit).items()
            if view.find(key := view.key_for(word)) and view.status_of(key) != "deleted"
        }
        for commit in commits
    }
    unlinked = [commit for commit in commits if not links[commit.sha]]
    since = min((it.seconds * times.SECOND for it in unlinked), default=times.FOREVER)
    recorded = [(sha, view.recording([sha])) for sha in links]
    lately = code.existing(view.recorded_since(since - _LONGEST_REVIEW))
    for sha, original in copies(code, unlinked, code.read(lately)) if lately else ():
        recorded.append((sha, view.recording([original])))
    for sha, keys in recorded:
        links[sha] |= dict.fromkeys(keys, commit_messages.CLOSES)
    return links


def _picked_before(code: CodeHistory, span: str, commits: list[Commit]) -> set[str]:
    """The commits of `A..B` that A has already, through a cherry-pick."""
    ends = re.fullmatch(r"(\S*[^.\s])\.\.([^.\s]\S*)?", span.strip())
    base = code.commits([ends[1], f"^{ends[2] or 'HEAD'}"]) if ends else []
    undone = undone_in(code, base)
    return {sha for sha, _ in copies(code, commits, [it for it in base if it.sha not in undone])}


def _is_work(commit: Commit) -> bool:
    return len(commit.parents) < 2 and not reverts.is_revert(commit)


def _entries(view: View, commits: dict[Key, list[str]]) -> list[ChangelogEntry]:
    issues = sorted(view.issues(commits), key=lambda it: (it["priority"], ids.in_order(it["id"])))
    return [
        {
            "id": issue["id"],
            "title": issue["title"],
            "issue_type": issue["issue_type"],
            "status": issue["status"],
            "commits": list(dict.fromkeys(commits[issue["id"].lower()])),
        }
        for issue in issues
    ]


def _grouped(entries: list[ChangelogEntry]) -> list[ChangelogGroup]:
    types = dict.fromkeys([*_FIRST_TYPES, *sorted(entry["issue_type"] for entry in entries)])
    return [
        {"issue_type": name, "issues": issues}
        for name in types
        if (issues := [entry for entry in entries if entry["issue_type"] == name])
    ]
