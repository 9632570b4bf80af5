"""The board in a browser."""

from __future__ import annotations

import sys
from functools import partial
from importlib.util import find_spec

import click

from bd.cli import options
from bd.cli.app import App
from bd.cli.command import command
from bd.errors import BdError
from bd.model import times

_EXTRA = ("jinja2", "starlette", "uvicorn")


@command()
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option(
    "--port",
    cls=options.Number,
    type=click.IntRange(0, 65535),
    default=8337,
    metavar="N",
    help="Default: 8337. With 0, any free port.",
)
@click.option("--open", "open_browser", is_flag=True, help="Open the board in your browser.")
@click.option("--sync-every", metavar="TIME", help="Sync this often, as in 30s or 5m.")
@click.option("--read-only", is_flag=True, help="Allow no change, and never push.")
@click.option(
    "--allow-remote", is_flag=True, help="Allow any --host, and requests under any host name."
)
@click.option("--new-token", is_flag=True, help="Replace the token, which signs every browser out.")
def serve(
    app: App,
    host: str,
    port: int,
    open_browser: bool,
    sync_every: str | None,
    read_only: bool,
    allow_remote: bool,
    new_token: bool,
) -> None:
    """Show the ledger as a live board in a browser

    It shows what is blocked, ready and claimed, the graph, and what waits for your decision.
    Changes are made as you, under the same rules as commands. It runs until Ctrl-C.

    The address that it prints signs a browser in. The token in that address stays the same across
    restarts. Set BD_SERVE_TOKEN to choose your own.

    Example:
      bd serve --open --sync-every 1m
    """
    if not all(map(find_spec, _EXTRA)):
        raise BdError(
            "The board needs the `web` extra",
            "Run `pip install 'bd-ledger[web]'`.",
            code="missing_extra",
        )
    import threading
    import webbrowser

    from bd.web import server, tokens
    from bd.web.site import Site

    seconds = None if sync_every is None else times.parse_seconds(sync_every)
    # Nobody watches this terminal, so git must not ask it for a password.
    # The site keeps to --readonly itself, as it does to --read-only, and so may still fetch.
    open_tracker = partial(app.open_tracker, interactive=False, readonly=False)
    with server.listen(host, port, allow_remote=allow_remote) as listener:
        site = Site(
            open_tracker,
            read_only=read_only or app.readonly,
            allow_remote=allow_remote,
            new_token=new_token,
        )
        url = server.address_of(listener, site.access_token)
        app.emit(
            {"url": url, "read_only": site.read_only},
            lambda: [f"The board is at {url}", "Press Ctrl-C to stop."],
        )
        sys.stdout.flush()
        app.release_notes()
        if open_browser:
            page = tokens.opening_page(site.key, url)
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
        with site.reader:
            server.run(site, listener, seconds, app)
