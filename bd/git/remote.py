"""One branch of one remote, reached by whichever transport behaves as `git push` would."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from bd.git.database import Database
from bd.git.http_settings import settings_for
from bd.git.network import Limits, NeedsGit, Silent, Unreachable
from bd.git.process import text_of
from bd.git.transport_git import GitTransport
from bd.model import addresses

if TYPE_CHECKING:
    from bd.git.transport_dulwich import DulwichTransport


# dulwich sends no deltas, which a large push needs.
_MOST_COMMITS_UNDELTIFIED = 100
_MOST_BYTES_UNDELTIFIED = 1 << 20
# A remote that exists only for one push. It has no tracking refs for the push to move.
_STAND_IN = "bd-push"
_PLAIN_SSH = r"([\w/]*/)?ssh( [\w./=:@,+-]+)*"
_ONLY_GIT_KNOWS = r"core\.gitproxy|ssh\.variant|protocol\..*allow|push\.(gpgsign|pushoption)"
_ONLY_GIT_KNOWS_VARIABLES = (
    "GIT_SSH",
    "GIT_SSH_VARIANT",
    "GIT_PROXY_COMMAND",
    "GIT_ALLOW_PROTOCOL",
)
_ONLY_GIT_KNOWS_OF_REMOTE = ("vcs", "proxy", "proxyauthmethod", "uploadpack", "receivepack")


class Remote:
    """dulwich carries the usual set-ups. The git binary carries the rest."""

    def __init__(self, git: Database, name: str, ref: str, limits: Limits) -> None:
        self._git = git
        self._repository = git.repository
        self._ref = ref
        self._limits = limits
        self.name = name
        self.needs_deltas = False  # set after a refusal, which may have been for size
        self._left_to_git: set[str] = set()
        self._fetch_url, self._push_urls = self._urls()

    @property
    def folder(self) -> str | None:
        """Where pushes go, if that is on this machine."""
        address, repository = addresses.parse(self._push_urls[0]), self._repository
        is_here = address.scheme in ("", "file")
        start = repository.work_tree or repository.git_dir
        return os.path.join(start, address.path) if is_here else None

    def fetch(self, have: Sequence[str], *, deepen: bool = False) -> str | None:
        """The commit at the remote's branch, with its objects stored here; None if it has none."""
        # The push URL decides who wins a claim, so ask it first. The fetch URL may lag behind it.
        try:
            return self._fetch(self._push_urls[0], have, deepen)
        except Unreachable as error:
            if self._fetch_url == self._push_urls[0] or isinstance(error, Silent):
                raise
            return self._fetch(self._fetch_url, have, deepen)

    def is_at(self, tip: str) -> bool:
        """Whether the branch is at `tip`, if that can be learnt with less than a fetch costs."""
        url = self._push_urls[0]
        if url.startswith("http") and (dulwich := self._dulwich(url)):
            with suppress(NeedsGit):
                return dulwich.is_at(self._ref, tip)
        return False

    def push(self, base: str | None, tip: str) -> None:
        """Move the branch from exactly `base` to `tip`, or raise."""
        commits = self._git.commits.since(base, tip)
        # The first push URL decides who wins a claim. Any others are mirrors.
        lock = self._push_urls[0]
        shas = self._objects_if_small(commits)
        if shas is not None and (dulwich := self._dulwich(lock)):
            try:
                return dulwich.push(self._ref, base, tip, shas)
            except NeedsGit:
                self._left_to_git.add(lock)
        return self._stand_in().push(self._ref, base, tip)

    def update_mirrors(self, tip: str, *, replace: bool = False) -> list[str]:
        """Send a confirmed tip to the other push URLs. Returns the cause of each failure."""
        failures = []
        for url in self._push_urls[1:]:
            try:
                self._by_git(url).copy(self._ref, f"+{tip}" if replace else tip)
            except Unreachable as error:
                failures.append(str(error))
        return failures

    def fill_in(self, tip: str) -> None:
        """Fetch what a partial clone left out of the history of `tip`."""
        if self._repository.is_partial_clone:
            listing = self._repository.output("rev-list", "--objects", "--missing=print", tip)
            if missing := re.findall(r"(?m)^\?(\w+)", listing):
                self._by_git(self.name).fetch_objects(missing)

    def _fetch(self, url: str, have: Sequence[str], deepen: bool) -> str | None:
        if not deepen and (dulwich := self._dulwich(url)):
            try:
                return dulwich.fetch(self._ref, have)
            except NeedsGit:
                self._left_to_git.add(url)
        target = self.name if url == self._fetch_url else url  # the name brings its settings
        tip = self._by_git(target).fetch(self._ref, have, deepen=deepen)
        self._git.commits.reread_shallow()
        return tip

    def _objects_if_small(self, commits: list[str]) -> list[str] | None:
        """What these commits add, unless it is so much that git should send it as deltas."""
        if len(commits) > (1 if self.needs_deltas else _MOST_COMMITS_UNDELTIFIED):
            return None
        shas = self._git.objects_of(commits)
        most = _MOST_BYTES_UNDELTIFIED // (16 if self.needs_deltas else 1)
        return shas if self._git.objects.size(shas) <= most else None

    def _stand_in(self) -> GitTransport:
        """The first push URL with the remote's own settings, under another name."""
        settings = {key: self._setting(key)[-1:] for key in _ONLY_GIT_KNOWS_OF_REMOTE}
        settings |= {key: self._setting(key)[:1] for key in ("url", "pushurl")}
        pairs = [(f"remote.{_STAND_IN}.{key}", it) for key in settings for it in settings[key]]
        return GitTransport(self._git, _STAND_IN, self._limits, pairs)

    def _by_git(self, target: str) -> GitTransport:
        return GitTransport(self._git, target, self._limits)

    def _dulwich(self, url: str) -> DulwichTransport | None:
        if url in self._left_to_git or self._needs_git():
            return None
        from bd.git.transport_dulwich import DulwichTransport, can_serve, login_and_path

        address = addresses.parse(url)
        ssh = (
            self._repository.environment.get("GIT_SSH_COMMAND")
            or self._repository.config("core.sshcommand")
            or "ssh"
        )
        # Git for Windows brings an ssh of its own, which is not on bd's PATH.
        is_plain_ssh = sys.platform != "win32" and re.fullmatch(_PLAIN_SSH, ssh)
        if not can_serve(address) or (address.scheme == "ssh" and not is_plain_ssh):
            return None
        if address.scheme in ("http", "https"):
            if (settings := settings_for(self._repository, url)) is None:
                return None
            from bd.git.http import HttpClient  # imports urllib3

            client = HttpClient(self._repository, url, settings, self._limits)
            return DulwichTransport(self._git, address, ssh, self._limits, client)
        if address.scheme in ("", "file") and os.path.isfile(login_and_path(address)[1]):
            return None  # a bundle
        return DulwichTransport(self._git, address, ssh, self._limits)

    def _needs_git(self) -> bool:
        repository = self._repository
        return (
            repository.hash_name != "sha1"
            or any(name in repository.environment for name in _ONLY_GIT_KNOWS_VARIABLES)
            or any(re.fullmatch(_ONLY_GIT_KNOWS, key) for key in repository.config_keys())
            or any(self._setting(key) for key in _ONLY_GIT_KNOWS_OF_REMOTE)
        )

    def _setting(self, key: str) -> list[str]:
        return self._repository.config_values(f"remote.{self.name}.{key}")

    def _urls(self) -> tuple[str, list[str]]:
        fetch_url = self._repository.url_of(self.name)
        if not any(key.startswith("url.") for key in self._repository.config_keys()):
            return fetch_url, self._setting("pushurl") or self._setting("url")
        done = self._repository.run("remote", "get-url", "--push", "--all", "--", self.name)
        if done.returncode:  # the remote is not in the repository's own config, as a peer's is not
            return fetch_url, self._setting("pushurl") or [fetch_url]
        return fetch_url, text_of(done.stdout).split("\n")
