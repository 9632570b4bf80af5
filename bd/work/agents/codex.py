"""Codex. Its sandbox keeps git's folder read-only, so it reaches bd through the MCP server."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

from bd.model.loose import Fields
from bd.model.prompts import SANDBOXED
from bd.work.agents import steps
from bd.work.agents.program import BD, Launch, Permissions
from bd.work.agents.steps import AgentStep

_TOOLS = [
    *("prime", "show", "search", "create", "comment", "link"),
    *("submit_plan", "checkpoint", "land", "release", "close"),
]
_OF_THE_JOB = ("BD_ACTOR", "BD_WORKER", "BD_JOB", "BD_ISSUE", SANDBOXED)
_OWN_SANDBOX = ("-s", "--sandbox", "--dangerously-bypass", "--approve-for-me")
_RESET = r"(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)"


def launch(permissions: Permissions, added: Sequence[str]) -> Launch:
    server = {
        "command": BD[0],
        "args": [*BD[1:], "mcp"],
        # Codex passes a server only the variables that are named, and git may need any of them.
        "env_vars": sorted({*filter(str.isidentifier, os.environ), *_OF_THE_JOB}),
        "enabled_tools": _TOOLS,
        "default_tools_approval_mode": "approve",
        "required": True,
        "startup_timeout_sec": 60,
    }
    table = ",".join(f"{key}={json.dumps(it, ensure_ascii=False)}" for key, it in server.items())
    arguments = ["exec", "--json", "-c", f"mcp_servers.bd={{{table}}}"]
    if not any(word.startswith(_OWN_SANDBOX) for word in added):  # it refuses to be told twice
        arguments += ["--sandbox", "workspace-write" if permissions.may_edit else "read-only"]
        arguments += ["-c", 'approval_policy="never"']  # nobody is there to be asked
    return Launch(arguments, {SANDBOXED: "1"})


def read(event: Fields) -> Iterator[AgentStep]:
    item = event["item"]
    match event["type"].text:
        case "thread.started":
            yield steps.Aside(f"in the thread {event['thread_id'].text}")
        case "item.started" | "item.completed" if item["type"].text == "agent_message":
            yield steps.Said(item["text"].text)
        case "item.started" if what := _call(item):
            yield steps.Called(item["id"].text, what)
        case "item.completed" if what := _call(item):
            texts = [item["aggregated_output"], *(it["text"] for it in item["result"]["content"])]
            output = "".join(it.text for it in [*texts, item["error"]["message"]])
            status = item["status"].text
            yield steps.Called(item["id"].text, what)
            yield steps.Returned(
                item["id"].text, output, status != "completed", status == "declined"
            )
        case "turn.completed":
            usage = event["usage"]
            yield steps.Used(usage["input_tokens"].number, usage["output_tokens"].number)
            yield steps.Said("")  # any trouble before this has passed
        case "error":
            yield steps.trouble(event["message"].text, is_retried=True)
        case "turn.failed":
            yield steps.trouble(message := event["error"]["message"].text)
            yield from _reset(message)


def _call(item: Fields) -> str | None:
    match item["type"].text:
        case "command_execution":
            return item["command"].text
        case "mcp_tool_call":
            return f"{item['server'].text} {item['tool'].text} {item['arguments'].json}"
        case "file_change":
            return ", ".join(f"{it['kind'].text} {it['path'].text}" for it in item["changes"])
    return None


def _reset(message: str) -> Iterator[AgentStep]:
    """The message gives a local time, with its date unless that is today."""
    if found := re.search(_RESET, message):
        day = f"{found[1]}{found[2]}" if found[1] else f"{date.today():%b %d, %Y}"
        with suppress(ValueError):
            moment = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p")
            yield steps.Reset(moment.timestamp())
