"""Which requests are let in at all, and the headers that keep a page to itself."""

from __future__ import annotations

import hmac
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bd.web.accounts import account_of

MOST_BODY_BYTES = 8 * 2**20
_SIGNED_IN_SECONDS = 365 * 24 * 3600
_SIGNED_OUT = (
    "This browser is not signed in. Open the whole address that `bd serve` printed, with its "
    "token, or start the board with `bd serve --open`. Your drafts are kept."
)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache, private",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def derived_secret(token: str, purpose: str) -> str:
    """A secret that lasts as long as `token`, and does not reveal it."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def local_address(address: str) -> str:
    """`address` as a path on this site, which no browser can take for another host."""
    return "/" + "".join(filter(str.isprintable, address)).lstrip("/\\ ")


class Guard:
    """ASGI middleware. The token that each form carries is checked where forms are read."""

    def __init__(self, app: ASGIApp, access_token: str, allow_remote: bool) -> None:
        self._app = app
        self._access_token = access_token
        self._allow_remote = allow_remote

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        answer = (
            _check_origin(request)
            or (None if self._allow_remote else _check_host(request))
            or _check_access(request, self._access_token)
            or _check_size(request)
        )
        await (answer or self._app)(scope, receive, send_with_headers)


def _check_host(request: Request) -> Response | None:
    """Another site can point a name of its own at 127.0.0.1, so only our names are answered."""
    try:
        name = urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        name = ""
    if is_loopback(name):
        return None
    return PlainTextResponse(
        "This board answers only to localhost. For other names, run `bd serve --allow-remote`.", 403
    )


def _check_origin(request: Request) -> Response | None:
    headers = request.headers
    host = headers.get("host", "")
    is_foreign = headers.get("origin", f"http://{host}").partition("://")[2] != host
    is_followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    is_embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_foreign or (is_embedded and not is_followed_link):
        return PlainTextResponse("This board does not answer other web pages.", 403)
    return None


def _check_access(request: Request, token: str) -> Response | None:
    """Let a signed-in browser through, and sign in one that brings the token in its address."""
    # A browser sends a host's cookies to all of its ports. So each board's cookie has a name of
    # its own, and holds only for the account that signed in: another's server cannot replay it.
    name = "bd-access-" + derived_secret(token, "cookie name")[:8]
    account = account_of(request.scope["client"], request.scope["server"])
    cookie = derived_secret(token, f"cookie of account {account}")
    is_signed_in = same_secret(request.cookies.get(name, ""), cookie)
    given = request.query_params.get("token") if request.method in ("GET", "HEAD") else None
    if given is not None and (is_signed_in or same_secret(given, token)):
        url = request.url.remove_query_params("token")
        response = RedirectResponse(local_address(f"{url.path}?{url.query}".rstrip("?")), 303)
        response.set_cookie(name, cookie, _SIGNED_IN_SECONDS, httponly=True, samesite="lax")
        return response
    return None if is_signed_in else PlainTextResponse(_SIGNED_OUT, 403)


def _check_size(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("A request must state its length.", 411)
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        limit = MOST_BODY_BYTES // 2**20
        return PlainTextResponse(f"The form is over {limit} MiB. Go back and shorten it.", 413)
    return None
