"""The MCP SDK's own client, on a server process, for tests that are not asynchronous."""

import json
import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from support.world import PATIENCE


class Connection:
    def __init__(self, portal, client):
        self._portal = portal
        self._client = client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def resource(self, address):
        return self._portal.call(self._client.read_resource, address).contents[0].text

    def start(self, tool, **arguments):
        """A call that can be cancelled."""
        return self._portal.start_task_soon(self._client.call_tool, tool, arguments)

    def __call__(self, tool, *, fails=False, **arguments):
        """The tool's answer: as data if it is JSON, or else as text."""
        result = self._portal.call(self._client.call_tool, tool, arguments)
        text = "".join(part.text for part in result.content)
        assert result.is_error == fails, text
        try:
            return json.loads(text)
        except ValueError:
            return text


@contextmanager
def connect(clone, *command, env=None, **options):
    program, *arguments = map(str, command)
    server = StdioServerParameters(
        command=program, args=arguments, cwd=clone.path, env={**os.environ, **(env or {})}
    )
    with open(clone.world.root / "mcp.log", "a") as log, start_blocking_portal() as portal:
        client = Client(stdio_client(server, errlog=log), read_timeout_seconds=PATIENCE, **options)
        with portal.wrap_async_context_manager(client):
            yield Connection(portal, client)
