"""The HTTP(S) requests of dulwich's client, for the set-ups that bd can treat just as git would."""

from __future__ import annotations

import os
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BytesIO
from typing import cast
from urllib.parse import unquote_to_bytes, urlsplit

import urllib3
from dulwich.client import GitClient, Urllib3HttpGitClient
from dulwich.protocol import pkt_line

from bd.git.credentials import Credential, basic
from bd.git.http_settings import HttpSettings
from bd.git.network import Declined, Limits, NeedsGit, Unreachable, silence
from bd.git.process import words_of
from bd.git.repository import Repository

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# Connections and credentials last as long as the process, whichever Tracker made them.
_POOLS: dict[tuple[int, HttpSettings], urllib3.PoolManager] = {}
_AUTHORIZATIONS: dict[tuple[str, str], str] = {}


class HttpClient:
    """Sends requests to one repository, in the place of the urllib3 pool that dulwich would use.

    Raises NeedsGit for a redirect, an unexpected reply or a certificate that it does not accept.
    """

    def __init__(
        self, repository: Repository, url: str, settings: HttpSettings, limits: Limits
    ) -> None:
        parts = urlsplit(url)
        self.headers: dict[str, str] = {}  # dulwich starts each request from its pool's headers
        self._origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._repository = repository
        self._url = url
        self._settings = settings
        self._limits = limits
        self._account = (repository.common_dir, url)
        if parts.username and parts.password:
            _AUTHORIZATIONS[self._account] = basic(
                unquote_to_bytes(parts.username), unquote_to_bytes(parts.password)
            )

    def git_client(self) -> GitClient:
        return Urllib3HttpGitClient(self._origin, pool_manager=cast(urllib3.PoolManager, self))

    def list_refs(self, prefix: str) -> bytes:
        """The server's answer to one request. A fetch first asks what the server can do."""
        lines = (pkt_line(b"command=ls-refs\n"), b"0001", pkt_line(f"ref-prefix {prefix}".encode()))
        headers = {
            "Content-Type": "application/x-git-upload-pack-request",
            "Git-Protocol": "version=2",
        }
        url = f"{self._origin}{urlsplit(self._url).path.rstrip('/')}/git-upload-pack"
        return self.request("POST", url, headers, b"".join([*lines, b"0000"])).read()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | Iterable[bytes] | None = None,
        **_: object,
    ) -> urllib3.HTTPResponse:
        """A successful reply of git's protocol, with the signature of `PoolManager.request`."""
        body = body if body is None or isinstance(body, bytes) else b"".join(body)
        reply = self._send(method, url, headers, body)
        if reply.status == 401 and not self._settings.has_authorization:
            # A credential from an earlier request is not rejected: a helper may have renewed it.
            _AUTHORIZATIONS.pop(self._account, None)
            credential = self._ask(url, reply)
            reply = self._send(method, url, headers, body, credential)
            self._report(credential, url, reply)
        if reply.status in _PASSING_STATUSES:
            raise _passing_fault(reply)
        content_type = reply.headers.get("Content-Type", "")
        if reply.status != 200 or not content_type.startswith("application/x-git-"):
            _AUTHORIZATIONS.pop(self._account, None)
            # Once a push is sent, nothing else may be tried before bd knows whether it arrived.
            raise (Unreachable if _is_push(url) else NeedsGit)(f"HTTP {reply.status}")
        return urllib3.HTTPResponse(
            BytesIO(reply.data),
            {"Content-Type": content_type},
            reply.status,
            preload_content=False,
            request_url=url,
        )

    def _ask(self, url: str, refusal: urllib3.BaseHTTPResponse) -> Credential:
        challenges = refusal.headers.getlist("WWW-Authenticate")
        try:
            return Credential(self._repository, self._limits, self._url, challenges)
        except Unreachable as error:
            raise _denied(str(error)) if _is_push(url) else error from None

    def _report(self, credential: Credential, url: str, reply: urllib3.BaseHTTPResponse) -> None:
        """Tell the helpers how the server took their credential, and keep one that worked.

        A refusal is final, because falling back to git would make the user sign in a second time.
        """
        if reply.status == 200:
            credential.approve()
            _AUTHORIZATIONS[self._account] = credential.authorization
        elif reply.status in (401, 403, 404):
            cause = f"HTTP {reply.status}"
            if reply.status == 401:
                credential.reject()
                cause = "Authentication failed"
            is_text = reply.headers.get("Content-Type", "").startswith("text/plain")
            said = words_of(reply.data) if is_text else ""
            words = f"{said}\n{cause} for {self._origin}{urlsplit(self._url).path}".strip()
            raise _denied(words) if _is_push(url) else Unreachable(words)

    def _send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        credential: Credential | None = None,
    ) -> urllib3.BaseHTTPResponse:
        # Forges serve git only to clients that call themselves git.
        headers = {**headers, "User-Agent": "git/2 (bd)", "Pragma": "no-cache"}
        known = _AUTHORIZATIONS.get(self._account)
        if authorization := credential.authorization if credential else known:
            headers["Authorization"] = authorization
        name, _, value = self._settings.extra_header.partition(":")
        if name:
            headers[name.strip().title()] = value.strip()
        try:
            return _pool(self._settings).request(
                method,
                url,
                body=body,
                headers=headers,
                timeout=self._limits.silence,
                retries=False,
                redirect=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if _is_push(url):
                raise Unreachable(f"the connection broke: {error}") from None
            is_refused = isinstance(error, urllib3.exceptions.NewConnectionError)
            if isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused:
                raise silence(self._limits) from None
            raise NeedsGit(str(error)) from None


def _pool(settings: HttpSettings) -> urllib3.PoolManager:
    key = (os.getpid(), settings)  # a forked child must not use its parent's connections
    if key not in _POOLS:
        _POOLS[key] = urllib3.PoolManager(
            maxsize=4, ca_certs=settings.authorities, cert_reqs=ssl.CERT_REQUIRED
        )
    return _POOLS[key]


def _is_push(url: str) -> bool:
    """Whether this request carries a push's objects. The one before it only lists refs."""
    return url.endswith("/git-receive-pack")


def _denied(cause: str) -> Declined:
    """The error for a push that was sent, and is known to have been turned away."""
    return Declined(f"access was denied: {cause}")


def _passing_fault(reply: urllib3.BaseHTTPResponse) -> Unreachable:
    error = Unreachable(f"HTTP {reply.status}")
    with suppress(urllib3.exceptions.InvalidHeader):
        error.retry_after = urllib3.Retry().get_retry_after(reply) or 0.0
    return error
