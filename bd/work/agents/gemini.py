"""Gemini CLI."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from bd.model.loose import Fields
from bd.work.agents import steps
from bd.work.agents.program import Launch, Permissions
from bd.work.agents.steps import AgentStep, Blame, Trouble

# After a failed request it exits with HTTP's status, of which the system keeps the lowest byte.
EXITS = {
    41: Trouble(Blame.KEY),
    **{status % 256: steps.trouble("", status) for status in (401, 403, 404, 429, 500, 502, 503)},
}
_POLICY = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = {commands}
decision = "allow"
priority = 1

[[rule]]
toolName = "web_fetch"
decision = "deny"
priority = 1
"""


def launch(permissions: Permissions, added: Sequence[str]) -> Launch:
    arguments = ["--skip-trust", "--output-format", "stream-json"]
    if permissions.commands:
        policy = permissions.folder / "gemini.toml"
        commands = json.dumps(permissions.commands, ensure_ascii=False)
        policy.write_text(_POLICY.format(commands=commands), "utf-8")
        # With --policy it no longer reads the user's own rules, unless they are named too.
        own = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "policies")
        arguments += [f"--policy={path}" for path in (policy, own) if path.exists()]
    if not any(word.startswith(("--approval-mode", "-y", "--yolo")) for word in added):
        arguments += ["--approval-mode", "auto_edit" if permissions.may_edit else "default"]
    return Launch(arguments)


def read(event: Fields) -> Iterator[AgentStep]:
    match event["type"].text:
        case "init":
            yield steps.Aside(f"{event['model'].text}, in the session {event['session_id'].text}")
        case "message" if event["role"].text == "assistant":
            yield steps.Said(event["content"].text, is_part=bool(event["delta"]))
        case "tool_use":
            what = steps.call(event["tool_name"].text, event["parameters"])
            yield steps.Called(event["tool_id"].text, what)
        case "tool_result":
            is_denied = event["error"]["type"].text == "policy_violation"
            is_error = event["status"].text == "error"
            yield steps.Returned(event["tool_id"].text, event["output"].text, is_error, is_denied)
        case "error" if event["severity"].text == "error" or "stopping" in event["message"].text:
            yield Trouble(Blame.WORK, event["message"].text)  # it then reports success
        case "result":
            stats = event["stats"]
            yield steps.Used(stats["input_tokens"].number, stats["output_tokens"].number)
            message = event["error"]["message"].text
            if message.startswith("[API Error"):
                yield steps.trouble(message)
            elif event["status"].text == "error":
                yield Trouble(Blame.WORK, message)
