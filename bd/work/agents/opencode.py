"""opencode."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence

from bd.model.loose import Fields
from bd.work.agents import steps
from bd.work.agents.program import Launch, Permissions
from bd.work.agents.steps import AgentStep, Blame, Trouble

_RULES = "OPENCODE_PERMISSION"


def launch(permissions: Permissions, _: Sequence[str]) -> Launch:
    rules = {
        "bash": {"*": "deny", **{f"{command} *": "allow" for command in permissions.commands}},
        **dict.fromkeys(("webfetch", "websearch", "external_directory"), "deny"),
        **({} if permissions.may_edit else {"edit": "deny"}),
    }
    arguments = ["run", "--format", "json", "--print-logs", "--log-level", "ERROR"]
    return Launch(arguments, {_RULES: os.environ.get(_RULES) or json.dumps(rules)})


def read(event: Fields) -> Iterator[AgentStep]:
    part = event["part"]
    match event["type"].text:
        case "step_start":
            yield steps.Said("")  # the model has begun to reply
        case "text":
            yield steps.Said(part["text"].text)
        case "tool_use":
            yield from _tool(part["callID"].text, part["tool"].text, part["state"])
        case "step_finish":
            tokens = part["tokens"]
            read_in = tokens["input"].number + sum(it.number for it in tokens["cache"])
            written = tokens["output"].number + tokens["reasoning"].number
            yield steps.Used(read_in, written, part["cost"].number)
            if (reason := part["reason"].text) in ("length", "content-filter", "error"):
                yield Trouble(Blame.WORK, f"The reply was cut short: {reason}")
        case "error":
            data = event["error"]["data"]
            found = steps.trouble(
                f"{data['message'].text} {data['responseBody'].text}", data["statusCode"].number
            )
            yield found._replace(message=data["message"].text or event["error"]["name"].text)


def _tool(call_id: str, name: str, state: Fields) -> Iterator[AgentStep]:
    error = state["error"].text
    is_rejected = error.startswith("The user rejected permission")
    is_denied = is_rejected or error.startswith("The user has specified a rule")
    is_error = bool(error or state["metadata"]["exit"])
    yield steps.Called(call_id, steps.call(name, state["input"]))
    yield steps.Returned(
        call_id, "" if is_denied else error or state["output"].text, is_error, is_denied
    )
    if is_rejected:  # it ends there, with status 0
        yield Trouble(Blame.WORK, error)


def read_stderr(line: str) -> Iterator[AgentStep]:
    """It retries a request without any event, and only its own log tells of that."""
    pattern = r'timestamp=\S+ level=ERROR \S+ message="stream error" .*small=false .*error="(.*)"'
    if found := re.match(pattern, line):
        yield Trouble(Blame.OUTAGE, found[1], is_retried=True)
