"""What a range of code commits ships."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from bd.errors import InvalidInput
from bd.git.code_history import CodeHistory
from bd.git.repository import is_ref_name
from bd.model import commit_messages, ids, reverts
from bd.model.commit_messages import Commit
from bd.model.issue import Key, key_of
from bd.model.reviews import is_dropped
from bd.model.text import counted, quoted
from bd.store.code.link_cache import code_of
from bd.store.code.undoing import copies, earlier_targets, undone_in
from bd.store.index import code_commits
from bd.store.index.view import View
from bd.store.ledger import Ledger
from bd.tracker.code.verify import WHOLE_HISTORY, commits_of
from bd.tracker.rows import Changelog, ChangelogEntry, ChangelogGroup

_FIRST_TYPES = ("epic", "feature", "story", "bug")
_PRERELEASE = r"(?i)alpha|beta|rc|pre|dev|snapshot|nightly|canary|\d[ab]\d"


def changelog(ledger: Ledger, view: View, span: str | None) -> Changelog:
    code = code_of(ledger)
    span = _unreleased(ledger, code) if span is None else _range_for(ledger, code, span)
    commits = commits_of(code, span)
    if not set(code.shallow_boundary().split()).isdisjoint(commit.sha for commit in commits):
        ledger.session.warn_once(f"This clone's history ends within the range. {WHOLE_HISTORY}")
    earlier = earlier_targets(code, commits)
    undone, undone_before = undone_in(code, [*commits, *earlier]), undone_in(code, earlier)
    left_out = undone.keys() | _picked_before(code, span, commits)
    links = _links(code, view, [*commits, *earlier])
    own = [commit for commit in commits if commit.sha not in left_out]
    restored = [it for it in earlier if it.sha in undone_before and it.sha not in left_out]
    ages = {commit.sha: age for age, commit in enumerate([*commits, *earlier])}
    shipped = _shipped([*own, *restored], links, undone, ages)
    for issue in filter(is_dropped, view.issues(list(shipped))):
        del shipped[key_of(issue)]
    # Work from before the range that stood until the range reverted it.
    stood = {it.sha for it in earlier} - undone_before.keys()
    taken_back: dict[Key, list[str]] = defaultdict(list)
    for sha in filter(stood.__contains__, undone):
        for key in links[sha]:
            if key not in shipped:
                taken_back[key].append(undone[sha].sha)
    return {
        "range": span,
        "groups": _grouped(_entries(view, shipped)),
        "reverted": _entries(view, taken_back),
        "commit_count": len(commits),
        "unlinked": [it.sha for it in own if not links[it.sha] and _is_work(it)],
    }


def _shipped(
    commits: list[Commit],
    links: dict[str, dict[Key, str]],
    undone: dict[str, Commit],
    ages: dict[str, int],
) -> dict[Key, list[str]]:
    """Each issue's commits, oldest first. `ages` numbers the commits from the newest."""
    shipped: dict[Key, list[str]] = defaultdict(list)
    for commit in reversed(commits):
        for key in links[commit.sha]:
            shipped[key].append(commit.sha)
    # An issue whose closing commit was reverted has not shipped, unless it has later work.
    for sha, revert in undone.items():
        for key, kind in links.get(sha, {}).items():
            is_redone = any(ages[it] < ages[revert.sha] for it in shipped.get(key, ()))
            if kind == commit_messages.CLOSES and not is_redone:
                shipped.pop(key, None)
    return shipped


def _unreleased(ledger: Ledger, code: CodeHistory) -> str:
    """The range from the latest tags to HEAD."""
    head = ledger.repository.head()
    span = _since(code.latest_of(code.tags_in(head, own=True)) if head else [], "HEAD")
    _warn_if_behind(ledger, code)
    return span


def _range_for(ledger: Ledger, code: CodeHistory, typed: str) -> str:
    """A range stays as it is. One tag, branch or commit stands for what it adds to earlier tags."""
    words = typed.split()
    if not words or not typed.isprintable() or re.search(r"\.\.|(^| )[-^]|\^[!@-]", typed):
        return typed
    if len(words) > 1:
        raise InvalidInput(
            f"{quoted(typed)} is not a range", f"Write it as {words[0]}..{words[-1]}"
        )
    if (commit := ledger.repository.resolve(words[0])) is None:
        return typed
    earlier = code.tags_in(commit, own=False)
    name = words[0].removeprefix("refs/").removeprefix("tags/")
    if is_ref_name(name) and ledger.repository.read_ref(f"refs/tags/{name}"):
        earlier = _releases_before(name, earlier)
    return _since(code.latest_of(earlier), words[0])


def _releases_before(name: str, tags: list[str]) -> list[str]:
    """The earlier tags whose work is no part of the release `name`.

    A version passes over release candidates and tags such as `nightly`, and over other series, as
    `web-1.0` is to `api-2.0`, if its own has an earlier release.
    """
    if (series := _series(name)) is None:
        return tags
    releases = [tag for tag in tags if _series(tag) is not None]
    return [tag for tag in releases if _series(tag) == series] or releases


def _series(tag: str) -> str | None:
    """What stands before the version in the name of a release. None for any other tag."""
    # Look for a dotted number first: the name of a series may hold a digit, as in `s3-1.0`.
    version = re.search(r"[vV]?\d+\.\d.*", tag) or re.search(r"[vV]?\d.*", tag)
    return tag[: version.start()] if version and not re.search(_PRERELEASE, version[0]) else None


def _since(tags: list[str], end: str) -> str:
    """A merged maintenance branch can leave several last tags, none of which holds the others."""
    return " ".join([f"{tags[0]}..{end}", *(f"^{tag}" for tag in tags[1:])]) if tags else end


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
    recorded = [(sha, code_commits.recording(view, [sha])) for sha in links]
    if (
        originals := code.read(code.existing(code_commits.recorded_commits(view)))
        if commits
        else []
    ):
        pairs = [*copies(code, unlinked, originals), *_squashes(code, commits, originals)]
        recorded += [(sha, code_commits.recording(view, [original])) for sha, original in pairs]
    for sha, keys in recorded:
        links[sha] |= dict.fromkeys(keys, commit_messages.CLOSES)
    return links


def _squashes(
    code: CodeHistory, commits: list[Commit], originals: list[Commit]
) -> Iterator[tuple[str, str]]:
    """Pairs of SHAs: a commit that squashes a branch, and one of the originals on that branch."""
    tip, latest = commits[0].sha, max(it.seconds for it in commits)
    wanted = {it.sha for it in originals}
    # A branch ends at its tip or, once it is deleted, perhaps at an original.
    ends = wanted | code.tips()
    holders: dict[str, int] = {}  # the unmerged commits that hold an original, with their times
    for commit in reversed(code.commits([*ends, f"^{tip}"])):
        is_holder = commit.sha in wanted or not holders.keys().isdisjoint(commit.parents)
        if is_holder and commit.seconds <= latest:
            holders[commit.sha] = commit.seconds
    if not holders:
        return
    earliest = min(holders.values())
    patches = code.patch_ids(it.sha for it in commits if it.seconds >= earliest)
    by_patch = {patch: sha for sha, patch in patches.items()}
    for end in sorted(holders.keys() & ends):
        fork = code.merge_base(tip, end)
        if fork and (squash := by_patch.get(code.combined_patch_id(fork, end) or "")):
            branch = code.commits([end, f"^{fork}"])
            kept = {it.sha for it in branch} - undone_in(code, branch).keys()
            yield from ((squash, original) for original in sorted(kept & wanted))


def _picked_before(code: CodeHistory, span: str, commits: list[Commit]) -> set[str]:
    """The commits of `A..B` that A has already, through a cherry-pick."""
    ends = re.fullmatch(r"(\S*[^.\s])\.\.([^.\s]\S*)?", span.split()[0])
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
