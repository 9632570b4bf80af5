"""Getting an HTTP credential from git's helpers, and telling them whether it worked."""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress

from bd.git.network import Limits, NeedsGit, Silent, Unreachable, run_watched
from bd.git.process import Completed, words_of
from bd.git.repository import Repository

# These take several steps or Kerberos, which git's HTTP library handles.
_ONLY_GIT_KNOWS_SCHEMES = {"negotiate", "ntlm", "digest"}


class Credential:
    """The answer of `git credential fill` to a 401 with these WWW-Authenticate headers.

    Raises Unreachable if neither a helper nor the user gives one.
    """

    def __init__(
        self, repository: Repository, limits: Limits, url: str, challenges: Sequence[str]
    ) -> None:
        self._repository = repository
        self._limits = limits
        schemes = {word.lower() for it in challenges for word in it.replace(",", " ").split()}
        if schemes & _ONLY_GIT_KNOWS_SCHEMES:
            raise NeedsGit("the server offers a scheme that only git speaks")
        lines = [
            f"url={url}",  # first, because git forgets what it read before a URL
            "capability[]=authtype",
            "capability[]=state",
            *(f"wwwauth[]={' '.join(challenge.split())}" for challenge in challenges),
        ]
        done = self._run("fill", os.fsencode("\n".join([*lines, ""])))
        if done.returncode:
            raise Unreachable(words_of(done.stderr) or "git gave no credential")
        self._description = done.stdout
        fields = dict(line.partition(b"=")[::2] for line in done.stdout.split(b"\n"))
        if b"continue" in fields:
            raise NeedsGit("the helper signs in over several requests")
        self.secret = (fields.get(b"credential") or fields.get(b"password", b"")).decode("latin-1")
        self.authorization = (
            (b"%s %s" % (fields[b"authtype"], fields[b"credential"])).decode("latin-1")
            if b"authtype" in fields and b"credential" in fields
            else basic(fields.get(b"username", b""), fields.get(b"password", b""))
        )

    def approve(self) -> None:
        """Let the helpers store the credential."""
        with suppress(Silent):
            self._run("approve", self._description)

    def reject(self) -> None:
        """Let the helpers erase the credential."""
        with suppress(Silent):
            self._run("reject", self._description)

    def _run(self, action: str, description: bytes) -> Completed:
        return run_watched(self._repository, self._limits, ["credential", action], description)


def basic(name: bytes, password: bytes) -> str:
    return "Basic " + b64encode(name + b":" + password).decode()
