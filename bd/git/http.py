"""dulwich's client over HTTP(S), for the set-ups that it can treat just as git would."""

from __future__ import annotations

import os
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from dulwich.client import AbstractHttpGitClient
from dulwich.protocol import pkt_line

from bd.git.http_settings import Settings
from bd.git.network import Limits, NeedsGit, Unreachable, run_watched, silence
from bd.git.process import text_of
from bd.git.repository import Repository

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# Connections and credentials last as long as the process, whichever Tracker made them.
_POOLS: dict[tuple[int, Settings], urllib3.PoolManager] = {}
_AUTHORIZATIONS: dict[tuple[str, str], str] = {}


class HttpClient(AbstractHttpGitClient):
    """It raises NeedsGit for a redirect, a refusal or a certificate that it does not accept."""

    def __init__(
        self, repository: Repository, url: str, settings: Settings, limits: Limits
    ) -> None:
        parts = urlsplit(url)
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/")
        self._repository = repository
        self._url = url
        self._settings = settings
        self._limits = limits
        self._account = (repository.common_dir, url)
        if parts.username and parts.password:
            _AUTHORIZATIONS[self._account] = _basic(
                unquote(parts.username), unquote(parts.password)
            )

    def list_refs(self, prefix: str) -> bytes:
        """The server's answer to one request. A fetch first asks what the server can do."""
        lines = (pkt_line(b"command=ls-refs\n"), b"0001", pkt_line(f"ref-prefix {prefix}".encode()))
        headers = {
            "Content-Type": "application/x-git-upload-pack-request",
            "Git-Protocol": "version=2",
        }
        if self._account not in _AUTHORIZATIONS:  # or a private repository would need two requests
            self._ask(self._limits._replace(may_prompt=False))
        url = f"{self._base_url}{urlsplit(self._url).path.strip('/')}/git-upload-pack"
        return self._http_request(url, headers, b"".join([*lines, b"0000"]))[1](1 << 20)

    def _http_request(
        self,
        url: str,
        headers: dict[str, str] | None = None,
        data: bytes | Iterator[bytes] | None = None,
        raise_for_status: bool = True,
    ) -> tuple[Any, Callable[[int], bytes]]:
        body = data if data is None or isinstance(data, bytes) else b"".join(data)
        credential = None
        # A push needs an account, so asking the helper first saves a round trip.
        if url.endswith("=git-receive-pack") and self._account not in _AUTHORIZATIONS:
            credential = self._ask(self._limits._replace(may_prompt=False))
        reply = self._send(url, headers or {}, body)
        if reply.status == 401 and not credential and (credential := self._ask(self._limits)):
            reply = self._send(url, headers or {}, body)
            if reply.status == 200:
                self._credential("approve", credential, self._limits)
        if reply.status in _PASSING_STATUSES:
            raise _passing_fault(reply)
        content_type = reply.headers.get("Content-Type", "")
        if reply.status != 200 or not content_type.startswith("application/x-git-"):
            _AUTHORIZATIONS.pop(self._account, None)
            # Once a push is sent, nothing else may be tried before bd knows whether it landed.
            kind = Unreachable if url.endswith("/git-receive-pack") else NeedsGit
            raise kind(f"HTTP {reply.status}")
        about = SimpleNamespace(content_type=content_type, redirect_location="", close=lambda: None)
        return about, BytesIO(reply.data).read

    def _send(
        self, url: str, headers: dict[str, str], body: bytes | None
    ) -> urllib3.BaseHTTPResponse:
        # Forges serve git only to clients that call themselves git.
        headers = {**headers, "User-Agent": "git/2 (bd)", "Pragma": "no-cache"}
        if authorization := _AUTHORIZATIONS.get(self._account):
            headers["Authorization"] = authorization
        name, _, value = self._settings.extra_header.partition(":")
        if name:
            headers[name.strip().title()] = value.strip()
        try:
            return _pool(self._settings).request(
                "GET" if body is None else "POST",
                url,
                body=body,
                headers=headers,
                timeout=self._limits.silence,
                retries=False,
                redirect=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if url.endswith("/git-receive-pack"):
                raise Unreachable(f"the connection broke: {error}") from None
            is_refused = isinstance(error, urllib3.exceptions.NewConnectionError)
            if isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused:
                raise silence(self._limits) from None
            raise NeedsGit(str(error)) from None

    def _ask(self, limits: Limits) -> bytes | None:
        """Get a name and password as git would, and use them from now on."""
        if self._settings.extra_header.lower().startswith("authorization"):
            return None
        answer = self._credential("fill", f"url={self._url}\n".encode(), limits)
        fields = dict(line.partition("=")[::2] for line in text_of(answer).splitlines())
        if "password" not in fields:
            return None
        _AUTHORIZATIONS[self._account] = _basic(fields.get("username", ""), fields["password"])
        return answer

    def _credential(self, action: str, description: bytes, limits: Limits) -> bytes:
        return run_watched(self._repository, limits, ["credential", action], description).stdout


def _pool(settings: Settings) -> urllib3.PoolManager:
    key = (os.getpid(), settings)  # a forked child must not use its parent's connections
    if key not in _POOLS:
        _POOLS[key] = urllib3.PoolManager(
            maxsize=4, ca_certs=settings.authorities, cert_reqs=ssl.CERT_REQUIRED
        )
    return _POOLS[key]


def _basic(name: str, password: str) -> str:
    return "Basic " + b64encode(f"{name}:{password}".encode()).decode()


def _passing_fault(reply: urllib3.BaseHTTPResponse) -> Unreachable:
    error = Unreachable(f"HTTP {reply.status}")
    with suppress(urllib3.exceptions.InvalidHeader):
        error.retry_after = urllib3.Retry().get_retry_after(reply) or 0.0
    return error
