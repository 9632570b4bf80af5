"""Which requests are let in at all, and the headers that keep a page to itself."""

from __future__ import annotations

import hashlib
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 8 * 2**20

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


def local_address(address: str) -> str:
    """`address` as a path on this site, which no browser can take for another host."""
    return "/" + "".join(filter(str.isprintable, address)).lstrip("/\\ ")


class Guard:
    """ASGI middleware. The token that each form carries is checked where forms are read."""

    def __init__(self, app: ASGIApp, access_token: str | None) -> None:
        self._app = app
        self._access_token = access_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        # Cookies belong to a host name, so where one is needed a borrowed name gains nothing.
        token = self._access_token
        answer = _check_origin(request) or (
            _check_access(request, token) if token else _check_host(request)
        )
        await (answer or _check_size(request) or self._app)(scope, receive, send_with_headers)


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
    # Cookies ignore ports, so each board on a host needs a name of its own.
    cookie = "bd-access-" + hashlib.sha256(request.headers.get("host", "").encode()).hexdigest()[:8]
    if request.method == "GET" and same_secret(request.query_params.get("token", ""), token):
        url = request.url.remove_query_params("token")
        response = RedirectResponse(local_address(f"{url.path}?{url.query}".rstrip("?")), 303)
        response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response
    if same_secret(request.cookies.get(cookie, ""), token):
        return None
    return PlainTextResponse(
        "This board needs its token. Open the whole address that `bd serve` printed.", 403
    )


def _check_size(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("A request must state its length.", 411)
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        limit = MOST_BODY_BYTES // 2**20
        return PlainTextResponse(f"The form is over {limit} MiB. Go back and shorten it.", 413)
    return None
