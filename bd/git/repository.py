"""The user's repository: where it is, its config and its refs. None of this needs dulwich."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from io import BytesIO

from bd.errors import NoLedger, StorageError
from bd.git.files import flush
from bd.git.process import (
    NO_FETCHING,
    Completed,
    config_variables,
    despite_races,
    finish,
    git_environment,
    lines_of,
    start_git,
    text_of,
    words_of,
)

# Where the git binary puts a fetched tip, until bd has read it.
INCOMING = "refs/bd/incoming/"

# Git holds a ref's lock for milliseconds. One this old was left by a process that died.
_STALE_LOCK_SECONDS = 5
# On macOS, git's default method stops at the drive's cache.
_DURABLY = ("-c", "core.fsync=reference", "-c", "core.fsyncMethod=fsync")
_DISCOVERY = (
    ("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel"),
    ("config", "-z", "--list"),
)


class Repository:
    """The repository that holds `path`, as git itself finds and configures it."""

    def __init__(self, path: str | None = None, *, is_bare: bool = False) -> None:
        self.environment = git_environment(os.environ)
        # Without a path, an inherited GIT_DIR (as in a hook) says which repository is meant.
        environment = self.environment if path else {**os.environ, **self.environment}
        start = os.path.abspath(path or _working_directory())
        if is_bare:  # git may be told not to discover a bare repository by itself
            environment = {**environment, "GIT_DIR": start}
        children = [start_git(question, start, environment) for question in _DISCOVERY]
        location, settings = map(finish, children)
        self._config = _parse_config(settings.stdout)
        folders = [os.path.normpath(os.fsdecode(line)) for line in location.stdout.splitlines()]
        if len(folders) < 2 or not os.path.isabs(folders[0]):
            raise _not_found(start, location)
        self.git_dir, self.common_dir = folders[:2]
        self.work_tree = folders[2] if len(folders) > 2 else None
        self.hash_name = self.config("extensions.objectformat") or "sha1"
        self.refs_are_files = self.config("extensions.refstorage") in (None, "files")
        self._config_stamp = self._stamp_of_config()

    def follow_config(self) -> None:
        """Read the config again if the repository's own has changed, as a new remote does."""
        stamp = self._stamp_of_config()
        if stamp != self._config_stamp and not (listing := self.run(*_DISCOVERY[1])).returncode:
            self._config, self._config_stamp = _parse_config(listing.stdout), stamp

    def bare_beside(self, folder: str) -> Repository:
        """The bare repository in that folder. A new one is like this one, and has no hooks."""
        if not os.path.exists(os.path.join(folder, "objects")):
            shared = f"--shared=0{self.shared_mode:o}" if self.shared_mode else "--shared=umask"
            kind = ("--bare", "--template=", f"--object-format={self.hash_name}", shared)
            done = finish(start_git(("init", *kind, folder), self.common_dir, self.environment))
            # `git init` may fail only because another process created the repository meanwhile.
            if done.returncode and not os.path.exists(os.path.join(folder, "HEAD")):
                raise git_failure(done)
        return Repository(folder, is_bare=True)

    def lend(self, settings: Sequence[tuple[str, str]]) -> None:
        """Add config for this process and its children alone, so that no secret is stored."""
        self.environment |= config_variables(self.environment, settings)
        for key, value in settings:
            self._config.setdefault(key, []).append(value)

    def config(self, key: str) -> str | None:
        """The value in force. Section and name are in lower case, as git lists them."""
        return self._config[key][-1] if key in self._config else None

    def config_values(self, key: str) -> list[str]:
        return self._config.get(key, [])

    def config_keys(self) -> list[str]:
        return list(self._config)

    def config_flag(self, key: str) -> bool:
        return (self.config(key) or "false").lower() not in ("false", "no", "off", "0")

    @property
    def is_partial_clone(self) -> bool:
        keys = self._config
        return any(key.endswith(".promisor") or key == "extensions.partialclone" for key in keys)

    @property
    def remotes(self) -> dict[str, str]:
        """The URL of each remote, by its name."""
        keys = (key for key in self._config if key.startswith("remote.") and key.endswith(".url"))
        return {key[len("remote.") : -len(".url")]: self._config[key][0] for key in keys}

    def url_of(self, remote: str) -> str:
        """The URL that git fetches from, after any rewriting."""
        if any(key.startswith("url.") for key in self._config):
            return self.output("ls-remote", "--get-url", "--", remote)
        return self.remotes[remote]

    @cached_property
    def shared_mode(self) -> int | None:
        """The mode that core.sharedRepository gives new files. None leaves it to the umask."""
        setting = (self.config("core.sharedrepository") or "0").lower()
        if re.fullmatch(r"0[0-7]{3}", setting):
            return int(setting, 8) & 0o666 or None
        if setting in ("all", "world", "everybody", "2"):
            return 0o664
        if setting in ("group", "true", "yes", "on", "1"):
            return 0o660 | os.stat(self.common_dir).st_mode & 0o004
        return None

    def set_config(self, key: str, value: str | None) -> None:
        if value is None:
            self.run("config", "--local", "--unset-all", key)
            self._config.pop(key, None)
        else:
            self.output("config", "--local", "--replace-all", "--", key, value)
            self._config[key] = [value]

    def add_config(self, key: str, value: str) -> None:
        self.output("config", "--local", "--add", "--", key, value)
        self._config.setdefault(key, []).append(value)

    @property
    def main_work_tree(self) -> str | None:
        """The worktree that owns the git directory. A bare repository has none."""
        if self.git_dir == self.common_dir and self.work_tree:
            return self.work_tree
        if self.config_flag("core.bare"):
            return None
        if configured := self.config("core.worktree"):
            return os.path.normpath(os.path.join(self.common_dir, configured))
        parent, name = os.path.split(self.common_dir)
        return parent if name == ".git" else None

    def start(
        self, *arguments: str, environment: Mapping[str, str] | None = None, **options: object
    ) -> subprocess.Popen[bytes]:
        work_tree = [f"--work-tree={self.work_tree}"] if self.work_tree else []
        return start_git(
            [f"--git-dir={self.git_dir}", *work_tree, *arguments],
            self.work_tree or self.git_dir,
            {**self.environment, **(environment or {})},
            **options,
        )

    def run(
        self,
        *arguments: str,
        stdin: bytes | None = None,
        environment: Mapping[str, str] | None = None,
        outlive: bool = False,
    ) -> Completed:
        """Run git. With `outlive` it finishes even if bd's process group is killed."""
        source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
        start = partial(
            self.start, *arguments, environment=environment, stdin=source, start_new_session=outlive
        )
        return despite_races(lambda: finish(start(), stdin))

    def output(
        self,
        *arguments: str,
        stdin: bytes | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> str:
        """Run git and return what it printed. A failure is a StorageError."""
        return text_of(checked(self.run(*arguments, stdin=stdin, environment=environment)))

    def resolve(self, revision: str) -> str | None:
        """The commit that a revision names, if any."""
        done = self.run("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return None if done.returncode else text_of(done.stdout)

    def is_ancestor(
        self, commit: str, tip: str, environment: Mapping[str, str] = NO_FETCHING
    ) -> bool:
        """Whether `commit` is in the history of `tip`. False if either is missing."""
        arguments = ("merge-base", "--is-ancestor", "--end-of-options", commit, tip)
        return not self.run(*arguments, environment=environment).returncode

    def read_objects(
        self, names: Collection[str], environment: Mapping[str, str] = NO_FETCHING
    ) -> Iterator[tuple[str, bytes, bytes]]:
        """(name, type, content) for those of the objects that git can read."""
        command = ("--no-replace-objects", "cat-file", "--batch", "--buffer")
        done = self.run(*command, stdin=lines_of(names), environment=environment)
        answer = BytesIO(b"" if done.returncode else done.stdout)
        for name, header in zip(names, answer, strict=False):
            _, kind, *size = header.split()
            if size:
                yield name, kind, answer.read(int(size[0]) + 1)[:-1]

    def hooks_folder(self) -> str:
        located = ("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        return os.path.normpath(self.output(*located))

    def refs_below(self, prefix: str) -> list[str]:
        return self.output("for-each-ref", "--format=%(refname)", prefix).split()

    def delete_ref(self, name: str) -> None:
        self.run("update-ref", "-d", name, outlive=True)

    def tracks(self, folder: str) -> bool:
        """Whether the main worktree's index holds anything below the folder."""
        main = self.main_work_tree
        place = (f"--git-dir={self.common_dir}", f"--work-tree={main}", "-C", str(main))
        return bool(main and self.run(*place, "ls-files", "--", folder).stdout)

    def has_stashed(self, folder: str) -> bool:
        """Whether a stash holds the folder among its untracked files."""
        if self.read_ref("refs/stash") is None:
            return False
        stashes = text_of(self.run("rev-list", "--walk-reflogs", "refs/stash").stdout).split()
        return any(self.read_objects([f"{stash}^3:{folder}" for stash in stashes]))

    def was_logged(self, ref: str, reason: str) -> bool:
        """Whether the ref's log has an entry that begins with `reason`."""
        entries = text_of(self.run("log", "--walk-reflogs", "--format=%gs", ref, "--").stdout)
        return any(entry.startswith(reason) for entry in entries.splitlines())

    def head(self) -> str | None:
        """The commit that this worktree has checked out."""
        content = os.fsdecode(content_of(self.git_dir, "HEAD"))
        if self.refs_are_files and content.startswith("ref: refs/heads/"):
            return self.read_ref(content.removeprefix("ref: "))
        return self.resolve("HEAD")

    def read_ref(self, name: str) -> str | None:
        if self.refs_are_files:
            # Reading the files saves a process. Anything unusual in them is left to git.
            with suppress(OSError):
                target = self._stored_ref(name)
                if target is None or (len(target) in (40, 64) and target.isalnum()):
                    return target.decode() if target else None
        done = self.run("rev-parse", "-q", "--verify", name)
        return None if done.returncode else text_of(done.stdout)

    def move_refs(self, moves: Mapping[str, tuple[str | None, str]], reason: str) -> bool:
        """Move each ref from its old value to its new one, durably. False if one had moved."""
        script = "".join(
            f"update {name} {new} {old}\n" if old else f"create {name} {new}\n"
            for name, (old, new) in moves.items()
        )
        # Not every locale can pass every title as an argument.
        reason = os.fsdecode(reason.replace("\0", " ").encode("utf-8", "replace"))
        command = (*_DURABLY, "update-ref", "-m", reason, "--stdin")
        deadline = time.monotonic() + 3 * _STALE_LOCK_SECONDS
        while (done := self.run(*command, stdin=script.encode(), outlive=True)).returncode:
            if any(self.read_ref(name) != old for name, (old, _) in moves.items()):
                return False
            if b"exists; cannot create" in done.stderr:
                raise StorageError(
                    f"git cannot make the ledger's branch: {words_of(done.stderr)}",
                    "Choose another name with `git config bd.branch NAME` in every clone.",
                )
            locked = b"File exists" in done.stderr or b"cannot lock references" in done.stderr
            if not locked or time.monotonic() > deadline:
                raise git_failure(done)
            for name in moves:
                self._clear_stale_lock(name)
            time.sleep(0.05)
        for name in moves:
            if self.refs_are_files:  # git before 2.36 does not flush it
                flush(os.path.join(self.common_dir, name))
            folder = os.path.dirname(name) if self.refs_are_files else "reftable"
            flush(os.path.join(self.common_dir, folder))
        return True

    def is_checked_out(self, ref: str) -> bool:
        """Whether any worktree has the branch as its HEAD."""
        if not self.refs_are_files:
            return f"branch {ref}" in self.output("worktree", "list", "--porcelain").splitlines()
        main, *linked = self.head_files()
        return f"ref: {ref}" in (linked if self.config_flag("core.bare") else [main, *linked])

    def head_files(self) -> list[str]:
        """The content of each worktree's HEAD, the main one's first."""
        folders = [self.common_dir]
        with suppress(OSError), os.scandir(os.path.join(self.common_dir, "worktrees")) as entries:
            folders += [entry.path for entry in entries]
        return [os.fsdecode(content_of(folder, "HEAD")) for folder in folders]

    def _stamp_of_config(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.stat(os.path.join(self.common_dir, "config"))
            return status.st_ino, status.st_mtime_ns
        return None

    def _stored_ref(self, name: str) -> bytes | None:
        # In this order, because git packs a ref before it removes the loose file.
        with suppress(FileNotFoundError), open(os.path.join(self.common_dir, name), "rb") as file:
            return file.read(80).strip()
        packed = os.path.join(self.common_dir, "packed-refs")
        with suppress(FileNotFoundError), open(packed, "rb") as file:
            before, found, _ = file.read().partition(b" %s\n" % os.fsencode(name))
            return before[-65:].rpartition(b"\n")[2] if found else None
        return None

    def _clear_stale_lock(self, name: str) -> None:
        lock = os.path.join(self.common_dir, f"{name}.lock")
        with suppress(OSError):
            if time.time() - os.stat(lock).st_mtime > _STALE_LOCK_SECONDS:
                os.unlink(lock)


def content_of(folder: str, name: str) -> bytes:
    """One of git's own small files. Nothing, if it cannot be read."""
    with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
        return file.read().strip()
    return b""


def is_ref_name(name: str) -> bool:
    return not re.search(
        r"[\x00-\x20~^:?*\[\\\x7f]|\.\.|@\{|//|/\.|\.lock(/|$)|^[-./]|[./]$|^$", name
    )


def checked(done: Completed) -> bytes:
    if done.returncode:
        raise git_failure(done)
    return done.stdout


def git_failure(done: Completed) -> StorageError:
    return StorageError(
        f"git failed: {words_of(done.stderr) or f'exit status {done.returncode}'}",
        "Check the free space and permissions of the repository, then try again.",
    )


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise NoLedger("The current folder no longer exists", "Change to another.") from None


def _parse_config(listing: bytes) -> dict[str, list[str]]:
    config: dict[str, list[str]] = {}
    for entry in listing.decode("utf-8", "replace").split("\0")[:-1]:
        key, has_value, value = entry.partition("\n")
        config.setdefault(key, []).append(value if has_value else "true")
    return config


def _not_found(start: str, location: Completed) -> NoLedger:
    if location.stdout.startswith(b"--path-format"):
        return NoLedger("bd needs git 2.31 or later", "Upgrade git.", code="no_repository")
    if b"not a git repository" not in location.stderr:
        said = words_of(location.stderr)
        return NoLedger(
            f"git cannot open {start}: {said}", "Mend that first.", code="no_repository"
        )
    return NoLedger(
        f"{start} is not in a git repository",
        "Change to one, or run `git init` and then `bd init`.",
        code="no_repository",
    )
