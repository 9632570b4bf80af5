"""Listening on a port, and syncing on a timer, until the process is told to stop."""

from __future__ import annotations

import errno
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import uvicorn

from bd import BdError, Observer, Tracker
from bd.errors import Refused
from bd.model.text import quoted
from bd.tracker.forge.news import withheld
from bd.web.guard import is_loopback
from bd.web.routes import make_app
from bd.web.site import Site


def listen(host: str, port: int, *, allow_remote: bool) -> socket.socket:
    if not (allow_remote or is_loopback(host)):
        raise Refused(
            f"{quoted(host)} is not a loopback address, so other machines could reach the board",
            "Add --allow-remote to let them. They still need the token.",
            code="not_loopback",
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise BdError(
                f"Port {port} is in use",
                "Choose another with --port, or any free one with --port 0.",
                code="port_in_use",
            ) from None
        raise BdError(
            f"Cannot listen on {quoted(host)}, port {port}: {error}",
            "Give an address of this machine with --host, and a port above 1023 with --port.",
            code="cannot_listen",
        ) from None


def address_of(listener: socket.socket, access_token: str) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    query = urlencode({"token": access_token})
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?{query}"


def run(site: Site, listener: socket.socket, sync_every: float | None, observer: Observer) -> None:
    stopped = threading.Event()
    if sync_every:
        arguments = (site, sync_every, stopped, observer)
        threading.Thread(target=_keep_syncing, args=arguments, daemon=True).start()
    config = uvicorn.Config(
        make_app(site),
        lifespan="off",
        ws="none",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        stopped.set()


def _keep_syncing(site: Site, seconds: float, stopped: threading.Event, observer: Observer) -> None:
    said: list[str] = []
    forge_due_at = 0.0
    while not stopped.is_set():
        news: list[str] = []
        try:
            news += [notice.text for notice in site.write(site.sync) if notice.kind != "done"]
            if not site.read_only and time.monotonic() >= forge_due_at:
                told = site.write(partial(_sync_forge_issues, observer))
                news += [it.text for it in told if it.kind != "done"]
        except Exception as error:  # whatever went wrong, the next round may work
            news.append(f"Could not sync: {error}")
            forge_due_at = time.monotonic() + min(getattr(error, "seconds", 0), 3600)
        for message in news:
            if message not in said:
                observer.warn(message)
        said = news
        stopped.wait(seconds)


def _sync_forge_issues(observer: Observer, tracker: Tracker) -> str:
    changes = tracker.sync_forge_issues() if tracker.forge_label() else []
    for change in changes:
        if change["event"] in ("gone", "ignored", "refused"):  # no later pass says these again
            observer.warn(f"{change['id']}: {change['message']}")
    if refusal := withheld(changes):
        raise refusal
    return ""
