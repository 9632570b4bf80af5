"""A model that follows a script, for the real agent programs.

    unshare --map-root-user --net python scripted_model.py FOLDER COMMAND...

It serves the streaming APIs of Anthropic, OpenAI and Google on loopback while COMMAND runs.
FOLDER/scenes.json is a list of `[cue, steps]`. A conversation plays the first scene whose cue is in
its text, one step for each turn. Each request is added to FOLDER/requests.jsonl.

    ["sh", COMMAND]   ["write", PATH, TEXT]   ["tool", NAME, ARGUMENTS]   ["say", TEXT]
    ["refuse", KIND, SECONDS]    an error, until SECONDS after the step was first reached
"""

import itertools
import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8411
TOKENS_IN, TOKENS_OUT = 12_000, 300  # of each reply

_numbers = itertools.count()


def _new(prefix):
    return f"{prefix}_{next(_numbers):024}"


def _texts(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


class Anthropic:
    """Claude Code, and opencode, which spells its tools differently."""

    def __init__(self, request):
        self.model, self.said = request["model"], request["messages"]
        self.tools = {tool["name"] for tool in request.get("tools", ())}
        blocks = [it for turn in self.said for it in turn["content"] if isinstance(it, dict)]
        self.results = [it for it in blocks if it["type"] == "tool_result"]

    def refusal(self, kind, reset):
        status, name, message = {
            "limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
            "overload": (529, "overloaded_error", "Overloaded"),
            "key": (401, "authentication_error", "invalid x-api-key"),
            "credit": (400, "invalid_request_error", "Your credit balance is too low to go on."),
        }[kind]
        limit = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": reset,
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "retry-after": 3600,
        }
        body = {"type": "error", "error": {"type": name, "message": message}}
        return status, limit if kind == "limit" else {}, body

    def _call(self, verb, first, second=None):
        is_opencode = "bash" in self.tools
        if verb == "sh":
            return "bash" if is_opencode else "Bash", {"command": first, "description": "Run it"}
        if is_opencode:
            return "write", {"filePath": first, "content": second}
        return "Write", {"file_path": first, "content": second}

    def events(self, verb, *given):
        if verb == "say":
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": given[0]}
        else:
            name, arguments = self._call(verb, *given)
            block = {"type": "tool_use", "id": _new("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        message = {"id": _new("msg"), "type": "message", "role": "assistant", "content": []}
        message |= {"model": self.model, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 0}}
        end = {"stop_reason": "end_turn" if verb == "say" else "tool_use"}
        yield {"type": "message_start", "message": message}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": TOKENS_OUT}}
        yield {"type": "message_stop"}


class OpenAI:
    """Codex, whose one tool runs JavaScript that calls the others."""

    tools = ("exec",)

    def __init__(self, request):
        self.model, self.said = request["model"], request["input"]
        self.results = [it for it in self.said if it.get("type", "").endswith("call_output")]

    def refusal(self, kind, reset):
        status, error = {
            "limit": (429, {"type": "usage_limit_reached", "resets_at": reset}),
            "overload": (503, {"type": "server_error", "code": "server_is_overloaded"}),
            "key": (401, {"type": "invalid_request_error", "code": "invalid_api_key"}),
            "credit": (429, {"type": "insufficient_quota", "code": "insufficient_quota"}),
        }[kind]
        return status, {}, {"error": {"message": "Refused", **error}}

    def events(self, verb, first, second=None):
        if verb == "write":
            verb, first = "sh", f"cat > {first} <<'END'\n{second.rstrip()}\nEND"
        if verb == "say":
            item = {"type": "message", "role": "assistant", "id": _new("msg")}
            item["content"] = [{"type": "output_text", "text": first}]
        else:
            shell = "exec_command", {"cmd": first, "yield_time_ms": 30_000}
            name, arguments = shell if verb == "sh" else (f"mcp__bd__{first}", second)
            code = f"text(await tools.{name}({json.dumps(arguments)}))"
            item = {"type": "custom_tool_call", "name": "exec", "call_id": _new("call")}
            item["input"] = f'// @exec: {{"yield_time_ms": 60000}}\n{code}'
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        response = {"id": _new("resp"), "usage": {**usage, "total_tokens": sum(usage.values())}}
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": response}


class Google:
    """Gemini CLI."""

    model = ""

    def __init__(self, request):
        self.said, self.tools = request["contents"], request.get("tools")
        self.results = [
            it for turn in self.said for it in turn["parts"] if "functionResponse" in it
        ]

    def refusal(self, kind, reset):
        status, name, message = {
            "limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
            "overload": (503, "UNAVAILABLE", "The model is overloaded."),
            "key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        }[kind]
        error = {"code": status, "status": name, "message": message}
        if kind == "limit":
            daily = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
            about = "type.googleapis.com/google.rpc.QuotaFailure"
            error["details"] = [{"@type": about, "violations": [daily]}]
        return status, {}, {"error": error}

    def events(self, verb, first, second=None):
        calls = {
            "sh": {"name": "run_shell_command", "args": {"command": first}},
            "write": {"name": "write_file", "args": {"file_path": first, "content": second}},
        }
        part = {"text": first} if verb == "say" else {"functionCall": calls[verb]}
        usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())},
        }


class Script:
    def __init__(self, folder):
        self._folder = folder
        self._resets = {}

    def next_step(self, talk):
        text = "\n".join(_texts(talk.said))
        scenes = json.loads((self._folder / "scenes.json").read_text())
        cue, steps = next((it for it in scenes if it[0] in text), ("", []))
        step = self._step(cue, steps, len(talk.results))
        if step[0] != "refuse" and not talk.tools:  # the program asks for a title, or the like
            step = ["say", "OK"]
        heard = "\n".join(_texts(talk.results[-1:]))
        entry = {"cue": cue, "model": talk.model, "step": step, "heard": heard, "at": time.time()}
        with open(self._folder / "requests.jsonl", "a") as log:
            log.write(json.dumps({**entry, "text": text}) + "\n")
        return step

    def _step(self, cue, steps, turn):
        for step in steps:
            if step[0] != "refuse":
                if not turn:
                    return step
                turn -= 1
            elif not turn:
                reset = self._resets.setdefault(cue, round(time.time() + step[2]))
                if time.time() < reset:
                    return ["refuse", step[1], reset]
        return ["say", "Done."]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, status, kind, text, headers=()):
        self.send_response(status)
        for name, value in {"content-type": kind, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            return self._reply(200, "application/json", '{"input_tokens": 100}')
        api = Google if "contents" in request else Anthropic if "messages" in request else OpenAI
        talk = api(request)
        verb, *given = self.server.script.next_step(talk)
        if verb == "refuse":
            status, headers, body = talk.refusal(*given)
            return self._reply(status, "application/json", json.dumps(body), headers)
        events = list(talk.events(verb, *given))
        if ":generateContent" in self.path:
            return self._reply(200, "application/json", json.dumps(events[0]))
        names = [f"event: {it['type']}\n" if "type" in it else "" for it in events]
        stream = (
            f"{name}data: {json.dumps(it)}\n\n" for name, it in zip(names, events, strict=True)
        )
        return self._reply(200, "text/event-stream", "".join(stream))


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.script = Script(Path(sys.argv[1]))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
