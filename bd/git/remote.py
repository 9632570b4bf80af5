"""One branch of one remote, reached by whichever transport behaves as `git push` would."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bd.git.database import Database
from bd.git.network import Limits, Silent, Unreachable
from bd.git.transport_git import GitTransport

if TYPE_CHECKING:
    from bd.git.transport_dulwich import DulwichTransport


# dulwich sends no deltas, which a long run of commits needs.
_MOST_COMMITS_UNDELTIFIED = 100
_ONLY_GIT_KNOWS = r"core\.gitproxy|ssh\.variant|protocol\..*allow|push\.(gpgsign|pushoption)"
_ONLY_GIT_KNOWS_VARIABLES = (
    "GIT_SSH",
    "GIT_SSH_VARIANT",
    "GIT_PROXY_COMMAND",
    "GIT_ALLOW_PROTOCOL",
)
_ONLY_GIT_KNOWS_OF_REMOTE = ("vcs", "proxy", "uploadpack", "receivepack")


class Remote:
    """dulwich speaks to paths, SSH and git://. Git carries HTTP, whose credentials, proxies and
    certificates only git resolves as the user expects, and every unusual set-up."""

    def __init__(self, git: Database, name: str, ref: str, limits: Limits) -> None:
        self._git = git
        self._repository = git.repository
        self._ref = ref
        self._limits = limits
        self.name = name
        self._fetch_url, self._push_urls = self._urls()

    @property
    def destination(self) -> str:
        """A name for the remote's branch that other clones of it are likely to share."""
        url = self._push_urls[0]
        path = os.path.join(self._repository.work_tree or self._repository.git_dir, url)
        return f"{os.path.realpath(path) if os.path.isdir(path) else url} {self._ref}"

    def fetch(self, have: Sequence[str], *, deepen: bool = False) -> str | None:
        """The commit at the remote's branch, with its objects stored here; None if it has none."""
        # The lock is where pushes go, so look there first: the fetch URL may be a lagging mirror.
        try:
            return self._fetch(self._push_urls[0], have, deepen)
        except Unreachable as error:
            if self._fetch_url == self._push_urls[0] or isinstance(error, Silent):
                raise
            return self._fetch(self._fetch_url, have, deepen)

    def peek(self) -> str | None:
        """The commit at the remote's branch, without its objects."""
        url = self._push_urls[0]
        return (self._wire(url) or self._binary_for(url)).peek(self._ref)

    def push(self, base: str | None, tip: str) -> None:
        """Move the branch from exactly `base` to its descendant `tip`, or raise."""
        commits = self._git.commits.since(base, tip)
        # Of several push URLs the first is the lock. By name, git would push to all of them.
        lock, *mirrors = self._push_urls
        wire = self._wire(lock) if len(commits) <= _MOST_COMMITS_UNDELTIFIED else None
        (wire or self._binary(lock if mirrors else self.name)).push(self._ref, base, tip, commits)

    def update_mirrors(self, tip: str) -> list[str]:
        """Send a confirmed tip to the other push URLs. Returns the cause of each failure."""
        failures = []
        for url in self._push_urls[1:]:
            try:
                self._binary(url).copy(self._ref, tip)
            except Unreachable as error:
                failures.append(str(error))
        return failures

    def fill_in(self, tip: str) -> None:
        """Fetch what a partial clone left out of the history of `tip`."""
        if self._repository.is_partial_clone:
            listing = self._repository.output("rev-list", "--objects", "--missing=print", tip)
            if missing := re.findall(r"(?m)^\?(\w+)", listing):
                self._binary(self.name).fetch_objects(missing)

    def _fetch(self, url: str, have: Sequence[str], deepen: bool) -> str | None:
        if not deepen and (wire := self._wire(url)):
            return wire.fetch(self._ref, have)
        tip = self._binary_for(url).fetch(self._ref, have, deepen=deepen)
        self._git.commits.reread_shallow()
        return tip

    def _binary_for(self, url: str) -> GitTransport:
        """By the remote's name where that leads to the URL, so that its settings apply."""
        return self._binary(self.name if url == self._fetch_url else url)

    def _binary(self, target: str) -> GitTransport:
        return GitTransport(self._git, target, self._limits)

    def _wire(self, url: str) -> DulwichTransport | None:
        if url.startswith("http") or self._needs_git():
            return None
        from bd.git.transport_dulwich import DulwichTransport, parse_address

        address = parse_address(url)
        ssh = (
            self._repository.environment.get("GIT_SSH_COMMAND")
            or self._repository.config("core.sshcommand")
            or "ssh"
        )
        is_plain_ssh = re.fullmatch(r"([\w/]*/)?ssh( [\w./=:@,+-]+)*", ssh)
        if address is None or (address.scheme == "ssh" and not is_plain_ssh):
            return None
        if address.scheme == "file" and os.path.isfile(address.path):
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
        if not any(key.startswith("url.") for key in self._repository.config_keys()):
            return self._setting("url")[0], self._setting("pushurl") or self._setting("url")
        get_url = ("remote", "get-url")
        return (
            self._repository.output(*get_url, "--", self.name),
            self._repository.output(*get_url, "--push", "--all", "--", self.name).split("\n"),
        )
