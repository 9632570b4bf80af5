"""Claude Code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bd.model.loose import Fields
from bd.work.agents import steps
from bd.work.agents.program import Launch, Permissions
from bd.work.agents.steps import AgentStep, Blame

_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def launch(permissions: Permissions, _: Sequence[str]) -> Launch:
    mode = "acceptEdits" if permissions.may_edit else "dontAsk"
    rules = [f"Bash({command}:*)" for command in permissions.commands]
    allowed = ["--allowedTools", *rules] if rules else []
    events = ["--output-format", "stream-json", "--verbose"]
    return Launch(["--print", *allowed, "--permission-mode", mode, *events])


def read(event: Fields) -> Iterator[AgentStep]:
    match event["type"].text, event["subtype"].text:
        case "system", "init":
            yield steps.Aside(f"{event['model'].text}, in the session {event['session_id'].text}")
        case "system", "api_retry":
            # It renews a login after the first refusal, so only later ones tell of a wrong key.
            if event["attempt"].number > 1:
                status = event["error_status"].number
                yield steps.trouble(event["error"].text, status or 503, is_retried=True)
        case "system", "permission_denied":
            yield steps.Returned(event["tool_use_id"].text, "", is_error=True, is_denied=True)
        case "rate_limit_event", _:
            limit = event["rate_limit_info"]
            if limit["status"].text == "rejected" and not limit["isUsingOverage"]:
                yield steps.Reset(limit["resetsAt"].number)
        case "assistant" | "user", _ if not event["error"]:
            yield from _blocks(event)
        case "result", _:
            yield from _result(event)


def _blocks(event: Fields) -> Iterator[AgentStep]:
    for block in event["message"]["content"]:
        match event["type"].text, block["type"].text:
            case "assistant", "text":
                yield steps.Said(block["text"].text)
            case "assistant", "tool_use":
                yield steps.Called(block["id"].text, steps.call(block["name"].text, block["input"]))
            case "user", "tool_result":
                content = block["content"]
                output = content.text or "\n".join(part["text"].text for part in content)
                yield steps.Returned(block["tool_use_id"].text, output, bool(block["is_error"]))


def _result(event: Fields) -> Iterator[AgentStep]:
    text, models, usage = event["result"].text, event["modelUsage"], event["usage"]
    yield steps.Used(
        sum(it[name].number for it in models for name in _INPUT) or usage["input_tokens"].number,
        sum(it["outputTokens"].number for it in models) or usage["output_tokens"].number,
        event["total_cost_usd"].number,
        is_total=True,
    )
    status = event["api_error_status"].number
    if not event["is_error"]:
        yield steps.Said(text)
    elif status or event["api_error"] or event["terminal_reason"].text == "api_error":
        yield steps.trouble(text, status)
    else:
        yield steps.Trouble(Blame.WORK, text or event["subtype"].text)
