"""Fetch and push with dulwich, over a path, SSH, git:// or HTTP(S)."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import unquote

from dulwich.client import GitClient, SSHGitClient, SSHVendor, SubprocessWrapper, TCPGitClient
from dulwich.errors import GitProtocolError, SendPackError
from dulwich.objects import ObjectID
from dulwich.refs import Ref

from bd.git.database import Database
from bd.git.network import (
    Declined,
    Limits,
    NeedsGit,
    Silent,
    Stale,
    Unconfirmed,
    Unreachable,
    Watchdog,
)
from bd.git.process import text_of, words_of
from bd.model.addresses import Address

if TYPE_CHECKING:
    from bd.git.http import HttpClient


# dulwich meets a cut or garbled stream with any of these.
_BROKEN = (GitProtocolError, OSError, ValueError, AssertionError, EOFError, TypeError)
# ssh exits with this when it could not connect or sign in.
_SSH_FAILED = 255
# A remote helper, an IPv6 host, a Windows path, a line break, or a URL with a query or fragment.
_LEFT_TO_GIT = r"::|\[|\\|^.?:|\n|://.*[?#]"


def can_serve(address: Address) -> bool:
    """Whether the address is of a plain kind. Any other is left to git."""
    return (
        address.scheme in ("", "file", "ssh", "git", "http", "https")
        and not re.search(_LEFT_TO_GIT, address.url)
        and ("://" in address.url) == ("://" in address.start)
        and (":" not in address.host or 0 < (address.port or 0) < 2**16)
        and not any(word.startswith("-") for word in login_and_path(address))
    )


def login_and_path(address: Address) -> tuple[str, str]:
    """As git passes them on: it decodes a URL, and reads `/~me` there as a home folder."""
    if "://" not in address.start:
        return address.login, address.path
    return unquote(address.login), re.sub("^/~", "~", unquote(address.path))


class DulwichTransport:
    def __init__(
        self,
        git: Database,
        address: Address,
        ssh_command: str,
        limits: Limits,
        http: HttpClient | None = None,
    ) -> None:
        self._git = git
        self._address = address
        self._login, self._path = login_and_path(address)
        self._ssh_command = ssh_command
        self._http = http
        self._limits = limits

    def fetch(self, ref: str, have: Sequence[str]) -> str | None:
        """Bring in the remote's `ref` and return its commit. `have` are complete local commits."""
        name = Ref(ref.encode())
        pack, messages = BytesIO(), bytearray()

        def wanted(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
            is_new = name in refs and refs[name].decode() not in have
            return [refs[name]] if is_new else []

        with self._client("upload-pack", messages) as client:
            result = client.fetch_pack(
                self._path,
                wanted,
                _Haves(have),
                pack.write,
                messages.extend,
                ref_prefix=[name],
            )
        if pack.tell():
            self._git.objects.store_pack(pack.getvalue())
        tip = result.refs.get(name)
        return tip.decode() if tip else None

    def is_at(self, ref: str, tip: str) -> bool:
        return self._http is not None and f"{tip} {ref}\n".encode() in self._http.list_refs(ref)

    def push(self, ref: str, base: str | None, tip: str, shas: list[str]) -> None:
        """Send these objects and move the remote's `ref` from exactly `base` to `tip`, or raise."""
        name = Ref(ref.encode())
        messages = bytearray()
        sent = False

        def update(advertised: dict[Ref, ObjectID]) -> dict[Ref, ObjectID]:
            nonlocal sent
            # dulwich would force. This check and the server's make the push a compare-and-swap.
            check_base(text_of(advertised.get(name, b"")) or None, base)
            sent = True
            return {name: ObjectID(tip.encode())}

        def objects(*_: Any, **__: Any) -> tuple[int, Iterator[Any]]:
            return len(shas), iter(self._git.objects.records(shas))

        try:
            with self._client("receive-pack", messages) as client:
                result = client.send_pack(self._path.encode(), update, objects, messages.extend)
        except Unreachable as error:
            if isinstance(error.__cause__, SendPackError):
                raise Declined(str(error)) from None
            if sent:
                raise Unconfirmed(str(error)) from error
            raise
        statuses = result.ref_status or {}
        if name not in statuses:
            raise Unconfirmed("the remote did not say whether it took the push")
        if statuses[name] is not None:
            raise Declined(f"{words_of(bytes(messages))}\n{statuses[name]}".strip())

    @contextmanager
    def _client(self, service: str, messages: bytearray) -> Iterator[GitClient]:
        address, child = self._address, None
        if self._http:
            client = self._http.git_client()
        elif address.scheme == "git":
            client = TCPGitClient(self._login, address.port, timeout=self._limits.silence)
        else:
            child = _Child(lambda: self._start(service), self._limits)
            client = SSHGitClient(self._login, vendor=child)
        try:
            yield client
        except _BROKEN as error:
            if child and (watchdog := child.watchdog):
                child.close()
                watchdog.wait()
                if watchdog.expired:
                    raise watchdog.timeout() from None
                messages += watchdog.stderr
            # Let git try: a wrapper around it, or its build, may have an ssh that works.
            if child and address.scheme == "ssh" and child.never_connected():
                raise NeedsGit(words_of(bytes(messages))) from None
            kind = Silent if isinstance(error.__cause__ or error, TimeoutError) else Unreachable
            raise kind(words_of(bytes(messages)) or str(error) or "the connection broke") from error
        finally:
            if child and child.watchdog:
                child.close()
                if service == "upload-pack":
                    # Its end takes another round trip, in which a rival could win the next push.
                    threading.Thread(target=child.watchdog.wait, daemon=True).start()
                else:
                    child.watchdog.wait()

    def _start(self, service: str) -> subprocess.Popen[bytes]:
        address, repository = self._address, self._git.repository
        command = ["git", service, self._path]
        if address.scheme == "ssh":
            port = ["-p", str(address.port)] if address.port else []
            quoted_path = "'" + self._path.replace("'", "'\\''") + "'"
            command = [
                *shlex.split(self._ssh_command),
                *("-o", "SendEnv=GIT_PROTOCOL", *port, self._login),
                f"git-{service} {quoted_path}",
            ]
        # As git does, keep this repository's `git -c` settings away from the other one.
        environment = {
            key: value
            for key, value in repository.environment.items()
            if key not in ("GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT")
        }
        environment |= self._limits.environment()
        if address.scheme == "ssh":
            # Git looks for ssh among its own programs first.
            folders = [repository.output("--exec-path"), environment.get("PATH", os.defpath)]
            environment["PATH"] = os.pathsep.join(folders)
        if service == "upload-pack":
            environment["GIT_PROTOCOL"] = "version=2"
            # Or glibc gives zlib's buffers back after each object: a third of the time to pack.
            environment.setdefault("MALLOC_TOP_PAD_", str(4 << 20))
        return subprocess.Popen(
            command,
            cwd=repository.work_tree or repository.git_dir,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=self._limits.own_session,
        )


def check_base(advertised: str | None, base: str | None) -> None:
    if advertised != base:
        raise Stale("the branch has moved")


class _Haves:
    """Offers the server only commits of the ledger, never the code history."""

    def __init__(self, commits: Sequence[str]) -> None:
        self._commits = (ObjectID(sha.encode()) for sha in commits)

    def __next__(self) -> ObjectID | None:
        return next(self._commits, None)

    def ack(self, sha: ObjectID) -> None:
        pass

    def nak(self) -> None:
        pass


class _Child(SSHVendor):
    """The connection to ssh, or to git for a path.

    bd starts the process itself, to set its environment and deadline. dulwich lets a program
    supply a connection only as an SSH vendor.
    """

    def __init__(self, start: Callable[[], subprocess.Popen[bytes]], limits: Limits) -> None:
        self._start = start
        self._limits = limits
        self._was_answered = False
        self.watchdog: Watchdog | None = None

    def run_command(self, *_: object, **__: object) -> SubprocessWrapper:
        self._process = process = self._start()
        assert process.stdin and process.stdout
        self._to_server, self._from_server = process.stdin, process.stdout
        self.watchdog = Watchdog(process, self._limits)
        self._heard = self.watchdog.heard
        return cast(SubprocessWrapper, self)

    def never_connected(self) -> bool:
        """Whether ssh could not be started, or gave up before the server said anything."""
        if self.watchdog is None:
            return True
        return not self._was_answered and self._process.returncode == _SSH_FAILED

    def can_read(self) -> bool:
        return False

    def read(self, size: int) -> bytes:
        self._to_server.flush()
        self._heard()
        data = self._from_server.read(size)
        self._was_answered |= bool(data)
        return data

    def write(self, data: bytes) -> int:
        self._heard()
        return self._to_server.write(data)

    def close(self) -> None:
        for pipe in (self._to_server, self._from_server):
            with suppress(OSError):
                pipe.close()
