"""What agents start with: a briefing, or a server."""

from __future__ import annotations

import json
import os
import sys

import click

from bd.cli.app import App
from bd.cli.command import command
from bd.errors import BdError, NoLedger


@command()
@click.option("--full", is_flag=True, help="Every memory in full, and more ready work.")
@click.option("--hook-json", is_flag=True, help="Wrap the text for a SessionStart hook.")
def prime(app: App, full: bool, hook_json: bool) -> None:
    """Brief an agent: the workflow, its claims, ready work, memories

    It prints under 2 KB. Without a ledger it prints nothing, so a hook can run it anywhere.

    Example:
      bd prime
    """
    try:
        briefing = app.tracker.prime(full=full)
    except NoLedger:
        if app.json and not hook_json:
            raise
        return
    if hook_json:
        context = {"hookEventName": "SessionStart", "additionalContext": briefing["text"]}
        sys.stdout.write(json.dumps({"hookSpecificOutput": context}) + "\n")
    else:
        app.emit(briefing, lambda: [briefing["text"]])


@command()
def mcp(app: App) -> None:
    """Serve the ledger to an MCP client over stdio

    Each running server is a worker of its own, unless --worker or BD_WORKER names one.

    Example:
      claude mcp add bd -- bd mcp
    """
    try:
        from bd.mcp import stdio
        from bd.mcp.server import build_server
    except ImportError as error:
        raise BdError(
            f"The MCP server needs the package mcp, version 2 ({error})",
            "Install it with `pip install 'bd-ledger[mcp]'`.",
            code="missing_extra",
        ) from None

    worker = app.worker or os.environ.get("BD_WORKER") or f"mcp-{os.urandom(4).hex()}"
    server = build_server(
        lambda observer: app.open_tracker(worker=worker, observer=observer, interactive=False)
    )
    with stdio.checked_stdin():
        server.run("stdio")
