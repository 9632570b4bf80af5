"""Input that never ends, and input that is not Unicode."""

import json
import os
import subprocess

import pytest

from support.world import finish

ENDLESS = "/dev/zero"
needs_a_device = pytest.mark.skipif(os.name == "nt", reason="Windows has no endless device")


@needs_a_device
@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("close -", 8),
        ("comment a -", 8),
        (f"update a --body-file {ENDLESS}", 8),
        (f"update a --metadata @{ENDLESS}", 8),
        ("create --file -", 8),
        ("redact", 8),
        ("import", 256),
        (f"merge out {ENDLESS} {ENDLESS} {ENDLESS}", 256),
        ("hooks run pre-receive", 64),
        (f"hooks run commit-msg {ENDLESS}", 64),
        ("mcp", 8),
    ],
)
def test_endless_input_is_refused_at_its_limit(solo, line, limit):
    solo.add("a")
    tip = solo.tip()
    with open(ENDLESS, "rb") as endless:
        result = solo.run(*line.split(), stdin=endless, code=1)
    assert f"larger than the limit of {limit} MiB" in result.err
    assert solo.tip() == tip


@needs_a_device
def test_an_editor_that_leaves_an_endless_file_changes_nothing(solo, tmp_path):
    solo.add("a")
    editor = {"GIT_EDITOR": f"ln -sf {ENDLESS}", "TMPDIR": str(tmp_path)}
    assert "limit of 8 MiB" in solo.run("edit", "a", env=editor, code=1).err


@pytest.mark.parametrize("line", ["close -", "comment a -", "update a --stdin", "create --file -"])
def test_text_that_is_not_unicode_gets_a_step_that_its_command_has(solo, line):
    solo.add("a")
    tip = solo.tip()
    error = solo.bd(*line.split(), stdin=b"bd-a\ncaf\xe9", code=1).err
    assert "stdin:2: the text is not valid UTF-8" in error
    assert ("iconv" in error, "--encoding" in error, solo.tip()) == (True, False, tip)


def test_the_mcp_server_refuses_a_call_that_is_not_unicode(solo):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    server = solo.start("mcp", stdin=subprocess.PIPE)

    def ask(method, params, encoding="utf-8"):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        server.stdin.write(json.dumps(message, ensure_ascii=False).encode(encoding) + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())

    ask("initialize", hello)
    call = {"name": "create", "arguments": {"title": "Café"}}
    assert "error" in ask("tools/call", call, "cp1252")
    assert "result" in ask("tools/call", call)
    assert finish(server).code == 0
    assert [issue["title"] for issue in solo.api.list()] == ["Café"]
