"""Reading the user's code history. It changes nothing, and needs no dulwich."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from bd.git.process import NO_FETCHING, Completed, lines_of
from bd.git.repository import Repository, checked, content_of, is_ref_name
from bd.model.commit_messages import Commit

_USUAL_DEFAULTS = ("main", "master", "trunk")
_MOST_ARGUMENTS = 500
_FORMAT = "--format=%x00%P%x00%an%x00%ct%x00%B%x00"
# Without context lines, a change keeps its patch id when the code around it moves on.
_PATCH = ("-r", "-p", "-U0", "--root", "--no-renames", "--full-index", "--no-ext-diff")


class CodeHistory:
    """Revisions are given as `git rev-list` takes them: `TIP`, and `^TIP` to leave out."""

    def __init__(
        self,
        repository: Repository,
        ledger_branch: str,
        environment: Mapping[str, str] | None = None,
        run_fetching: Callable[[Sequence[str], bytes | None], Completed] | None = None,
    ) -> None:
        """`run_fetching` runs git with a deadline, where a partial clone may go to its remote."""
        self._run_fetching = run_fetching
        self._repository = repository
        self._ledger_branch = ledger_branch
        self._environment = dict(environment or {})

    def branches(self) -> dict[str, str]:
        """The tip of each local and fetched branch, apart from the ledger's."""
        listing = self._output(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes"
        )
        pairs = (line.split(" ", 1) for line in _text(listing).split("\n") if line)
        return {ref: sha for sha, ref in pairs if self._is_code(ref)}

    def tips(self) -> set[str]:
        """Where code history ends: at the branches, and at each worktree's detached HEAD."""
        return {*self.branches().values(), *self._detached_heads()}

    def tips_mark(self) -> str | None:
        """A text that changes with `tips`, read without running git. None if that cannot be."""
        common = self._repository.common_dir
        if not self._repository.refs_are_files:
            return None
        marks = self._detached_heads()
        for kind in ("heads", "remotes"):
            for folder, _, names in os.walk(os.path.join(common, "refs", kind)):
                start = folder[len(common) + 1 :].replace(os.sep, "/")
                refs = filter(self._is_code, (f"{start}/{name}" for name in names))
                marks += (f"{ref} {_text(content_of(common, ref))}" for ref in refs)
        # Last, because git packs a ref before it removes the loose one.
        with suppress(OSError):
            packed = os.stat(os.path.join(common, "packed-refs"))
            marks.append(f"{packed.st_ino} {packed.st_size} {packed.st_mtime_ns}")
        return "\n".join(marks)

    def tags_mark(self) -> str:
        """A text that, together with `tips_mark`, changes whenever a tag does."""
        folders = os.walk(os.path.join(self._repository.common_dir, "refs", "tags"))
        return " ".join(f"{len(names)}:{os.stat(it).st_mtime_ns}" for it, _, names in folders)

    def tags_in(self, commit: str, *, own: bool) -> list[str]:
        """The tags in a commit's history, highest version first. `own` includes those on it."""
        options = [f"--merged={commit}", *([] if own else [f"--no-contains={commit}"])]
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", "--sort=-version:refname")
        return _text(self._output(*listing, *options, "refs/tags")).split()

    def latest_of(self, tags: Sequence[str]) -> list[str]:
        """The tags that are in no other tag's history, newest first, and one for each commit."""
        if not tags:
            return []
        names = lines_of(f"refs/tags/{tag}^{{commit}}" for tag in tags)
        shas = _text(self._output("cat-file", "--batch-check=%(objectname)", stdin=names)).split()
        # `SHA^!` asks for a commit and excludes its ancestors.
        return [tags[shas.index(sha)] for sha in self.shas(f"{sha}^!" for sha in shas)]

    def holders(self, shas: Sequence[str]) -> dict[str, str]:
        """The nearest tag that holds each commit, as `tags/NAME`; failing that, a branch."""
        ledger = self._ledger_branch
        wanted = [f"--refs=refs/{kind}/*" for kind in ("tags", "heads", "remotes")]
        unwanted = (f"heads/{ledger}", f"remotes/*/{ledger}", "remotes/*/HEAD")
        options = [*wanted, *(f"--exclude=refs/{name}" for name in unwanted)]
        found = {}
        for start in range(0, len(shas), _MOST_ARGUMENTS):
            batch = shas[start : start + _MOST_ARGUMENTS]
            for line in _text(self._output("name-rev", *options, *batch)).splitlines():
                sha, _, name = line.partition(" ")
                if name != "undefined":
                    found[sha] = re.split("[~^]", name)[0].removeprefix("remotes/")
        return found

    def branch_name(self) -> str:
        """The branch that is checked out here, or nothing."""
        return self._symbolic_ref("HEAD", self._repository.git_dir).removeprefix("refs/heads/")

    def has_folder(self, name: str, commits: Sequence[str]) -> bool:
        """Whether a folder of this name is in the index or HEAD, or is changed by the commits."""
        pattern = f":(top,icase,glob)**/{name}/**"
        listings = (
            self._repository.run(*arguments, "--", pattern, stdin=lines_of(commits)).stdout
            for arguments in (
                ("ls-files",),
                ("ls-files", "--with-tree=HEAD"),
                ("diff-tree", "--stdin", "-r", "--root", "--no-commit-id", "--name-only"),
            )
        )
        return any(listings)

    def default_branch(self, remote: str | None) -> tuple[str, str] | None:
        """The name and tip of the remote's default branch as last fetched, or of the local one."""
        repository = self._repository
        folder = f"refs/remotes/{remote}/" if remote else "refs/heads/"
        label = f"{remote}/" if remote else ""
        if chosen := repository.config("bd.defaultbranch"):
            names = [chosen]
        else:
            head = self._symbolic_ref(f"{folder}HEAD").removeprefix(folder) if remote else ""
            usual = (head, *_USUAL_DEFAULTS, repository.config("init.defaultbranch"))
            names = [name for name in usual if name and name != self._ledger_branch]
        if is_ref_name(names[0]) and (tip := repository.read_ref(folder + names[0])):
            return label + names[0], tip
        tips = {
            ref.removeprefix(folder): sha
            for ref, sha in self.branches().items()
            if ref.startswith(folder)
        }
        # The one branch that a clone has fetched need not be the remote's default.
        names += tips if len(tips) == 1 and not (remote or chosen) else ()
        return next(((label + name, tips[name]) for name in names if name in tips), None)

    def is_on_ledger_branch(self) -> bool:
        return self.branch_name() == self._ledger_branch

    def is_under_way(self, *markers: str) -> bool:
        """Whether git has left one of these in this worktree, as MERGE_HEAD during a merge."""
        return any(os.path.exists(os.path.join(self._repository.git_dir, m)) for m in markers)

    def shallow_boundary(self) -> str:
        """The commits at which a shallow clone's history is cut, or nothing."""
        return _text(content_of(self._repository.common_dir, "shallow"))

    def commits(
        self, revisions: Iterable[str], *, merges: bool = True, grep: str = "", since: int = 0
    ) -> list[Commit]:
        """Newest first, and never a parent before its child.

        `grep` is an extended regular expression in any letter case, and `since` is in seconds.
        """
        searching = ("--extended-regexp", "-i", f"--grep={grep}") if grep else ()
        return self._commits(revisions, *_bounds(merges, since), *searching)

    def read(self, shas: Iterable[str]) -> list[Commit]:
        """These commits alone, newest first."""
        return self._commits(shas, "--no-walk")

    def roots(self, tip: str) -> list[Commit]:
        return self._commits([tip], "--max-parents=0")

    def shas(self, revisions: Iterable[str], *, merges: bool = True, since: int = 0) -> list[str]:
        return _text(self._walk(revisions, *_bounds(merges, since))).split()

    def existing(self, shas: Sequence[str]) -> set[str]:
        """Those of the SHAs, whole or shortened, that name a commit in this repository."""
        sound = [sha for sha in shas if re.fullmatch("[0-9a-fA-F]{4,64}", sha)]
        if not sound:
            return set()
        answers = self._repository.output(
            "cat-file",
            "--batch-check=%(objecttype)",
            stdin=lines_of(sound),
            environment=NO_FETCHING,
        )
        pairs = zip(sound, answers.splitlines(), strict=True)
        return {sha for sha, answer in pairs if answer == "commit"}

    def reached(self, shas: Sequence[str], tip: str) -> set[str]:
        """Those of the SHAs, whole or shortened, that `tip` holds."""
        present = self.existing(shas)
        ahead = self.shas([*present, f"^{tip}"]) if present else []
        starts = {sha[:length] for length in set(map(len, present)) for sha in ahead}
        return {sha for sha in present if sha.lower() not in starts}

    def brought_by(self, merge: str, mainline: str) -> list[str]:
        """What a merge added to its mainline parent. Nothing, if this repository lacks either."""
        is_known = len(self.existing([merge, mainline])) == 2
        return self.shas([merge, f"^{mainline}"]) if is_known else []

    def is_ancestor(self, commit: str, tip: str) -> bool:
        return self._repository.is_ancestor(commit, tip)

    def merge_base(self, one: str, other: str) -> str | None:
        return _text(self._repository.run("merge-base", one, other).stdout).strip() or None

    def paths(self, sha: str) -> list[str]:
        """The files that a commit changes. A merge changes none."""
        arguments = ("-r", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only")
        return _text(self._output("diff-tree", *arguments, sha)).split("\0")[:-1]

    def staged(self, since: str | None = None) -> dict[str, str]:
        """Each path that the index changes since HEAD or another commit, with git's letter."""
        options = ("--cached", "-z", "--no-renames", "--no-relative", "--name-status")
        fields = _text(self._output("diff", *options, *filter(None, [since]), "--")).split("\0")
        return dict(zip(fields[1::2], fields[::2], strict=False))

    def patch_ids(self, shas: Iterable[str]) -> dict[str, str]:
        """A name for each commit's change that survives a rebase. Empty changes have none."""
        requests = lines_of(shas)
        return self._patch_ids(requests) if requests else {}

    def combined_patch_id(self, base: str, tip: str) -> str | None:
        """The patch id that `base..tip` would have if it were squashed."""
        return self._patch_ids(lines_of([f"{tip} {base}"])).get(tip)

    def with_trailer(self, message: str, trailer: str) -> str:
        command = ("interpret-trailers", "--no-divider", "--trailer", trailer)
        typed = message.encode("utf-8", "surrogateescape")
        return self._output(*command, stdin=typed).decode("utf-8", "surrogateescape")

    def _commits(self, revisions: Iterable[str], *options: str) -> list[Commit]:
        listing = self._walk(revisions, "--date-order", "--encoding=UTF-8", _FORMAT, *options)
        fields = iter(_text(listing).split("\0"))
        return [
            Commit(header.split()[-1], parents.split(), author, int(seconds or 0), message)
            for header, parents, author, seconds, message in zip(*[fields] * 5, strict=False)
        ]

    def _output(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        if self._run_fetching and arguments[0] == "diff-tree":
            return checked(self._run_fetching(arguments, stdin))
        return checked(self._repository.run(*arguments, stdin=stdin, environment=self._environment))

    def _patch_ids(self, requests: bytes) -> dict[str, str]:
        patches = self._output("diff-tree", "--stdin", *_PATCH, stdin=requests)
        words = _text(self._output("patch-id", "--stable", stdin=patches)).split()
        return dict(zip(words[1::2], words[::2], strict=True))

    def _walk(self, revisions: Iterable[str], *options: str) -> bytes:
        return self._output("rev-list", *options, "--stdin", stdin=lines_of(revisions))

    def _symbolic_ref(self, name: str, folder: str | None = None) -> str:
        repository = self._repository
        if not repository.refs_are_files:
            return _text(repository.run("symbolic-ref", "-q", name).stdout).strip()
        return _text(content_of(folder or repository.common_dir, name)).partition("ref: ")[2]

    def _detached_heads(self) -> list[str]:
        # The HEAD of a worktree that git is still making is all zeros.
        return [it for it in self._repository.head_files() if it.isalnum() and it.strip("0")]

    def _is_code(self, ref: str) -> bool:
        name = ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
        return name not in (self._ledger_branch, "HEAD")


def without_fetching(repository: Repository, ledger_branch: str, *kept: str) -> CodeHistory:
    """A CodeHistory for hooks, which uses no network and passes on git's `kept` variables."""
    inherited = {name: os.environ[name] for name in kept if name in os.environ}
    return CodeHistory(repository, ledger_branch, NO_FETCHING | inherited)


def _bounds(merges: bool, since: int) -> list[str]:
    return [*([] if merges else ["--no-merges"]), *([f"--max-age={since}"] if since > 0 else [])]


def _text(output: bytes) -> str:
    return output.decode("utf-8", "replace")
