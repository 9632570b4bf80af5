"""Requests to a forge: pages, kept replies, rate limits and refusals."""

from __future__ import annotations

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from itertools import count
from typing import NamedTuple
from urllib.parse import urlencode

from bd.errors import RemoteError
from bd.model import credentials, times
from bd.model.loose import Fields
from bd.model.text import one_line
from bd.model.values import sha256_of
from bd.store.local.state import StateFolder

TIMEOUT_SECONDS = 30
_MOST_PAGES = 200
_SECONDS_KEPT = 14 * 24 * 3600
_KEPT_HEADERS = ("etag", "link", "x-total-count", "x-oauth-scopes")
# A refusal with the status 403 that is about one issue, and not about the token.
_ABOUT_ONE_ISSUE = "(?i)issue is locked|user is blocked|commenting is disabled"


class Place(NamedTuple):
    """Where a repository is on a forge."""

    kind: str
    site: str  # as in https://example.com:3000/git
    host: str  # without the port
    repository: str  # as in acme/api
    authorities: str | None = None  # a file of trusted certificates

    @property
    def is_hosted_by_github(self) -> bool:
        return self.host == "github.com" or self.host.endswith(".ghe.com")


class Token(NamedTuple):
    secret: str
    source: str  # in words
    authorization: str = ""  # the whole header, if a credential helper gave a name too

    def __repr__(self) -> str:
        return f"Token(from {self.source})"


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # with names in lower case
    text: str

    @property
    def sent_at(self) -> int:
        """By the forge's own clock."""
        date = parsedate_tz(self.headers.get("date"))
        return int(mktime_tz(date) if date else time.time()) * times.SECOND

    @property
    def fields(self) -> Fields:
        try:
            return Fields(json.loads(self.text or "null"))
        except ValueError:
            raise ForgePaused("The forge's reply is cut off", "Try again later.") from None


class ForgePaused(RemoteError):
    """The forge says to try later, or gives no answer. A write may have arrived."""

    code = "remote_busy"
    seconds: float = 0  # that it has asked for


class ForgeRefusal(RemoteError):
    code = "forge_refused"


class TooManyPages(ForgeRefusal):
    pass


class Client(ABC):
    """No request is ever sent twice. A caller that must be sure looks before it tries again."""

    page_size: tuple[str, int]  # the parameter's name and its largest value
    scopes: str  # what a token needs, in words

    def __init__(self, place: Place, token: Token, cache: StateFolder) -> None:
        self.place = place
        self.token = token
        self.charged = 0  # requests that count towards a rate limit
        self._cache = cache
        self._repository = f"/repos/{place.repository}"

    @abstractmethod
    def _send(self, method: str, path: str, headers: dict[str, str], body: object) -> Reply:
        """Raises OSError if no reply comes."""

    def get(self, path: str, **query: object) -> Fields:
        return self.request("GET", path, query).fields

    def pages(self, path: str, within: str = "", **query: object) -> Iterator[Fields]:
        """Every item of a list, which each page has at its top or under the key `within`."""
        name, size = self.page_size
        so_far = 0
        for page in count(1):
            reply = self.request("GET", path, {**query, name: size, "page": page})
            items = list(reply.fields[within] if within else reply.fields)
            yield from items
            so_far += len(items)
            total = reply.headers.get("x-total-count", "")
            has_more = 'rel="next"' in reply.headers.get("link", "") or len(items) >= size
            if not items or not (has_more or (total.isdecimal() and so_far < int(total))):
                return
            if page == _MOST_PAGES:
                raise TooManyPages(f"{self.place.host} has too many pages of {path}", "")

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: object = None,
        *,
        expected: tuple[int, ...] = (),
    ) -> Reply:
        """A request about the repository. It raises for a status that is no success or `expected`.

        A reply with an ETag is kept: GitHub does not count a request that it answers with 304.
        """
        target = f"{self._repository}{path}" + (f"?{urlencode(query)}" if query else "")
        name = sha256_of(f"{self.place.site}{target}")[:32]
        kept = self._cache.recall(name) if method == "GET" else {}
        headers = {"If-None-Match": kept["headers"]["etag"]} if kept else {}
        reply = self._exchange(method, target, headers, body, (*expected, 304))
        if reply.status == 304 and kept:
            return Reply(200, {**kept["headers"], **reply.headers}, kept["text"])
        if reply.status == 200 and method == "GET" and "etag" in reply.headers:
            own = {key: reply.headers[key] for key in _KEPT_HEADERS if key in reply.headers}
            self._cache.remember(name, {"headers": own, "text": reply.text})
            if name.endswith("00"):  # now and then
                self._cache.remove_older("", _SECONDS_KEPT)
        return reply

    def _exchange(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: object,
        expected: tuple[int, ...] = (),
    ) -> Reply:
        try:
            reply = self._send(method, target, headers, body)
        except OSError as error:
            message = f"{self.place.host} does not answer: {self._cleaned(str(error))}"
            raise ForgePaused(message, "Try again later.") from None
        self.charged += reply.status != 304
        self._raise_if_paused(reply)
        path = target.partition("?")[0]
        if reply.status >= 300 and reply.status not in expected:
            raise self._refusal(reply, f"{method} {path}")
        is_json = reply.text.lstrip()[:1] in "[{" or reply.text.strip() == "null"
        if reply.status < 300 and not (is_json or path.endswith("/logs")):
            message = f"{self.place.site} does not answer as {self.place.kind} does"
            raise ForgeRefusal(message, "Check `git config bd.forge`.", code="forge_denied")
        return reply

    def _raise_if_paused(self, reply: Reply) -> None:
        headers = reply.headers
        is_used_up = headers.get("x-ratelimit-remaining") == "0"
        says_so = "retry-after" in headers or "rate limit" in reply.text[:500].lower()
        is_limit = is_used_up or says_so
        if reply.status >= 500 or reply.status == 429 or (reply.status == 403 and is_limit):
            what = "has failed" if reply.status >= 500 else "has reached a rate limit"
            message = f"{self.place.host} {what} (HTTP {reply.status})"
            pause = ForgePaused(message, "Try again later.")
            if (seconds := headers.get("retry-after", "")).isdecimal():
                pause.seconds = int(seconds)
            elif is_used_up and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
                pause.seconds = int(reset) - time.time()
            elif reply.status < 500:
                pause.seconds = 60  # as GitHub asks
            raise pause

    def _refusal(self, reply: Reply, request: str) -> ForgeRefusal:
        message = f"{self.place.host} refuses {request} (HTTP {reply.status}): {self._words(reply)}"
        wanted = reply.headers.get("x-accepted-github-permissions")
        if re.search(_ABOUT_ONE_ISSUE, message):
            return ForgeRefusal(message, "")
        if reply.status == 401:
            hint = f"Replace the token from {self.token.source}."
        elif reply.status in (403, 404):
            hint = f"Check the token from {self.token.source}. "
            hint += f"It needs {one_line(wanted)}." if wanted else self.scopes
        else:
            hint = (
                "Check the remote's address, and `git config bd.forge`."
                if reply.status < 400
                else ""
            )
        is_denied = reply.status in (401, 403, 404) or reply.status < 400
        return ForgeRefusal(message, hint, code="forge_denied" if is_denied else None)

    def _words(self, reply: Reply) -> str:
        """Why the forge has refused, as it says."""
        try:
            details = (it["message"].text for it in reply.fields["errors"])
            said = " ".join([reply.fields["message"].text, *details])
        except ForgePaused:  # it is not JSON
            said = re.sub("<[^>]*>", " ", reply.text[:2000])
        return self._cleaned(said)

    def _cleaned(self, text: str) -> str:
        text = text.replace(self.token.secret or "\0", "[the token]")
        return one_line(credentials.masked(text), 300)
