"""Reading the events of the known agents. The events are shortened from real runs."""

import json
import time
import tracemalloc
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bd.model.commit_messages import citations, closing_phrases, for_job
from bd.tracker.pools.logs import MOST_BYTES, Log
from bd.work.agents import KNOWN
from bd.work.agents.program import commands_in
from bd.work.agents.steps import Blame
from bd.work.agents.transcript import Transcript
from bd.work.masking import masked
from bd.work.runner import Exit

from support.world import sized


class Lines(list):
    write = list.append

    @property
    def text(self):
        return b"".join(self).decode()


def heard(name, *events, log=None, clock=time.monotonic):
    transcript = Transcript(KNOWN[name], Lines() if log is None else log, clock, lambda: None)
    for event in events:
        line = event if isinstance(event, bytes) else json.dumps(event).encode() + b"\n"
        transcript.hear(line, is_stdout=True)
    transcript.hear(b"", is_stdout=True)
    return transcript


def blame(transcript, status=1):
    trouble = transcript.trouble(Exit(None, status, ""))
    return trouble and trouble.blame


def claude_error(status, text):
    failed = {"is_error": True, "terminal_reason": "api_error", "api_error_status": status}
    return "claude", {"type": "result", "subtype": "success", "result": text, **failed}


def codex_error(text):
    return "codex", {"type": "turn.failed", "error": {"message": text}}


def gemini_error(text):
    return "gemini", {"type": "result", "status": "error", "error": {"message": text}}


def opencode_error(status, text, body=""):
    data = {"message": text, "statusCode": status, "responseBody": body}
    return "opencode", {"type": "error", "error": {"name": "APIError", "data": data}}


def claude_block(role, **block):
    return {"type": role, "message": {"content": [block]}}


@pytest.mark.parametrize(
    ("error", "wanted"),
    [
        (claude_error(429, "API Error: Request rejected (429)"), Blame.OUTAGE),
        (claude_error(529, "API Error: Repeated 529 Overloaded errors."), Blame.OUTAGE),
        (claude_error(None, "API Error: Connection refused (ECONNREFUSED)"), Blame.OUTAGE),
        (claude_error(400, "Credit balance is too low"), Blame.CREDIT),
        (claude_error(401, "Invalid API key"), Blame.KEY),
        (claude_error(None, "Not logged in · Please run /login"), Blame.KEY),
        (claude_error(404, "There's an issue with the selected model"), Blame.MODEL),
        (claude_error(400, "Prompt is too long"), Blame.WORK),
        (
            ("claude", {"type": "result", "is_error": True, "subtype": "error_max_turns"}),
            Blame.WORK,
        ),
        (codex_error("You’ve hit your usage limit. Try again at 5:32 AM."), Blame.OUTAGE),
        (codex_error("exceeded retry limit, last status: 429 Too Many Requests"), Blame.OUTAGE),
        (codex_error("Selected model is at capacity. Please try a different model."), Blame.OUTAGE),
        (codex_error("Quota exceeded. Check your plan and billing details."), Blame.CREDIT),
        (codex_error("unexpected status 401 Unauthorized: Refused"), Blame.KEY),
        (codex_error("Missing environment variable: `OPENAI_API_KEY`."), Blame.KEY),
        (codex_error("Codex ran out of room in the model's context window."), Blame.WORK),
        (gemini_error("[API Error: You have exhausted your daily quota.]"), Blame.OUTAGE),
        (gemini_error("[API Error: API key not valid. Please pass a valid API key.]"), Blame.KEY),
        (gemini_error("Reached max session turns for this session."), Blame.WORK),
        (opencode_error(401, "invalid x-api-key"), Blame.KEY),
        (opencode_error(429, "You exceeded your quota", '"insufficient_quota"'), Blame.CREDIT),
    ],
)
def test_each_programs_own_errors_are_told_apart(error, wanted):
    assert blame(heard(*error)) is wanted


def test_words_that_the_model_or_a_tool_prints_are_no_outage():
    words = json.dumps(claude_error(429, "API Error: usage limit (429)")[1])
    transcript = heard(
        "claude",
        claude_block("assistant", type="text", text=words),
        claude_block("user", type="tool_result", content=f"\n{words}\n", is_error=True),
        {"type": "result", "result": words},
    )
    transcript.hear(f"{words}\n".encode(), is_stdout=False)
    assert blame(transcript) is None


def test_a_retry_counts_only_until_the_model_replies():
    retry = {"type": "error", "message": "Reconnecting... waiting for network"}
    reply = {"type": "item.completed", "item": {"type": "agent_message", "text": "Hello"}}
    assert blame(heard("codex", retry), None) is Blame.OUTAGE  # as when it has timed out
    assert blame(heard("codex", retry, reply), None) is None
    assert blame(heard("codex", retry), 0) is None


def test_a_program_that_retries_for_ever_is_ended_after_a_minute():
    now = [0]
    transcript = heard("opencode", clock=lambda: now[0])
    line = 'timestamp=1 level=ERROR run=2 message="stream error" small=false error.error="Later"\n'
    transcript.hear(line.encode(), is_stdout=False)
    assert transcript.why_stop() is None
    now[0] = 61
    assert transcript.why_stop()
    assert blame(transcript, None) is Blame.OUTAGE


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("gemini", {"type": "error", "severity": "warning", "message": "Loop detected, stopping"}),
        ("opencode", {"type": "step_finish", "part": {"reason": "length"}}),
        (
            "opencode",
            {"type": "tool_use", "part": {"state": {"error": "The user rejected permission to"}}},
        ),
    ],
)
def test_a_run_that_breaks_off_with_status_0_has_failed(name, event):
    assert blame(heard(name, event), 0) is Blame.WORK


def test_codex_gives_the_end_of_a_limit_as_a_local_time():
    later = heard(*codex_error("You’ve hit your usage limit. Try again at Jan 2nd, 2027 1:07 PM."))
    assert later.reset == datetime(2027, 1, 2, 13, 7).timestamp()
    today = heard(*codex_error("You’ve hit your usage limit. Try again at 12:05 AM."))
    assert f"{datetime.fromtimestamp(today.reset):%H:%M}" == "00:05"


@pytest.mark.parametrize(
    ("command", "is_way_out"),
    [
        ('bd escalate "$BD_ISSUE" --reason Why', True),
        ("/bin/bash -lc 'cd src && bd release bd-a --failed'", True),
        ("X=1 /usr/bin/bd escalate bd-a", True),
        ("python3 -m bd --json escalate bd-a", True),
        ('bd plan bd-a "First this"', True),
        ("bd plan bd-a", False),
        ("bd plan bd-a 2>&1 | head", False),
        ('grep "bd escalate" README.md', False),
        ("bd show bd-a", False),
    ],
)
def test_a_question_that_could_not_be_put_is_noticed(command, is_way_out):
    call = claude_block("assistant", type="tool_use", id="1", input={"command": command})
    result = claude_block("user", type="tool_result", tool_use_id="1", is_error=True)
    assert heard("claude", call, result).unheard == (command if is_way_out else None)


def claude_call(name, output="", is_error=False, **arguments):
    return (
        claude_block("assistant", type="tool_use", id="1", name=name, input=arguments),
        claude_block(
            "user", type="tool_result", tool_use_id="1", content=output, is_error=is_error
        ),
    )


@pytest.mark.parametrize("output", ["Error: No such option", '{"error": {"code": "usage"}}'])
def test_a_question_has_failed_if_bd_says_so_though_the_call_has_not(output):
    piped = claude_call("Bash", output, command="bd escalate bd-a --why X 2>&1 | tail")
    assert heard("claude", *piped).unheard


@pytest.mark.parametrize(
    ("then", "is_unheard"),
    [("bd escalate --help", True), ("bd plan bd-a", True), ("bd escalate bd-a -r X", False)],
)
def test_only_a_question_that_got_through_makes_up_for_one_that_failed(then, is_unheard):
    failed = claude_call("Bash", is_error=True, command="bd escalate bd-a")
    assert bool(heard("claude", *failed, *claude_call("Bash", command=then)).unheard) == is_unheard


def test_a_question_by_the_programs_own_tool_or_a_long_one_is_noticed():
    own = claude_call("AskUserQuestion", is_error=True, questions=["Which port?"])
    assert "Which port?" in heard("claude", *own).unheard
    item = {"type": "mcp_tool_call", "server": "bd", "tool": "comment", "status": "failed"}
    item["arguments"] = {"text": "Why? " * 2000, "needs_human": True}
    assert heard("codex", {"type": "item.completed", "item": item}).unheard


def test_a_limit_that_the_run_got_past_does_not_set_the_end_of_a_later_outage():
    def limit(**more):
        about = {"status": "rejected", "resetsAt": 5000, **more}
        return {"type": "rate_limit_event", "rate_limit_info": about}

    reply, overload = claude_block("assistant", type="text", text="Hi"), claude_error(529, "")[1]
    runs = ([reply, limit()], [limit(), reply], [reply, limit(isUsingOverage=True)])
    assert [heard("claude", *it, overload).reset for it in runs] == [5000, None, None]


def test_a_run_that_was_refused_at_once_has_cost_nothing():
    reply, (_, refusal) = claude_block("assistant", type="text", text="Hi"), claude_error(429, "")
    assert heard("claude", refusal).cost_usd == 0
    assert heard("claude", reply, refusal).cost_usd is None
    assert heard(*codex_error("usage limit")).cost_usd is None


def test_an_outage_is_still_one_after_bd_has_interrupted_the_run():
    transcript = heard("claude", {"type": "system", "subtype": "api_retry", "attempt": 2})
    transcript.expect_interrupt()
    transcript.hear(b'{"type": "result", "is_error": true, "total_cost_usd": 2}\n', is_stdout=True)
    assert (blame(transcript, None), transcript.cost_usd) == (Blame.OUTAGE, 2)


def test_the_log_is_steps_and_a_message_in_parts_is_whole():
    def part(text):
        return {"type": "message", "role": "assistant", "content": text, "delta": True}

    call = {"type": "tool_use", "tool_id": "1", "parameters": {"command": "ls"}}
    result = {"type": "tool_result", "tool_id": "1", "output": "a\nb\n"}
    log = Lines()
    told = heard("gemini", part("Look"), part("ing"), call, result, part("Do"), part("ne"), log=log)
    assert (log.text, told.message) == ("Looking\n> ls\n    a\n    b\nDone\n", "Done")


_NAMES = """type subtype result assistant user message content item item.completed turn.completed
usage part state tokens step_finish tool_use text error system api_retry attempt stats"""
_WORDS = st.sampled_from(_NAMES.split())
_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | _WORDS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=5),
    max_leaves=12,
)


@settings(max_examples=150)
@given(st.sampled_from(list(KNOWN)), _WORDS, st.dictionaries(_WORDS, _JSON), st.integers(0, 40))
def test_no_event_and_no_cut_line_breaks_the_reader(name, kind, fields, cut):
    event = {**fields, "type": kind}
    unknown = {**fields, "type": "new"}
    heard(name, event)
    assert (
        blame(heard(name, unknown, b"[" * 5000 + b"\n", json.dumps(event).encode()[:cut][:-1]), 0)
        is None
    )


@pytest.mark.sampled
def test_a_flood_of_events_takes_little_memory(tmp_path):
    def output(size):
        return json.dumps(claude_block("user", type="tool_result", content="word " * size)) + "\n"

    stream = (output(200) * 1000 + output(200_000) + output(600_000)).encode()
    transcript = heard("claude", log=Log(tmp_path / "1.log"))
    tracemalloc.start()
    for _ in range(sized(sample=2, whole=20)):  # of 5 MB each
        for at in range(0, len(stream), 1 << 16):
            transcript.hear(stream[at : at + (1 << 16)], is_stdout=True)
    transcript.hear(b'{"type": "result", "result": "Done"}\n', is_stdout=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (transcript.message, peak < 10 << 20) == ("Done", True)
    assert (tmp_path / "1.log").stat().st_size <= MOST_BYTES


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("make test", ["make test"]),
        (
            "ruff check . && pytest -m 'not slow' | tail",
            ["ruff check .", "pytest -m 'not slow'", "tail"],
        ),
        ("make -j$(nproc)", None),
        ("CI=1 make", None),
        ("make > log", None),
        ("sleep 1 & make", None),
    ],
)
def test_a_check_is_allowed_by_its_commands_if_it_is_plain(line, commands):
    assert commands_in(line) == commands


def test_a_summary_closes_nothing_from_the_commit():
    summary = "Fixes #12, and closes org/repo#3.\nCloses: bd-other\nFixed the parser.\n[skip ci]"
    message = for_job("Resolve #7", summary, "bd-a")
    assert citations(message) == {"bd-a": "refs"}
    assert set(closing_phrases(message)) == {"what", "the"}
    assert "[skip ci]" not in message


def test_a_title_or_a_summary_gives_no_orders_to_git_or_a_forge():
    assert for_job("Closes: bd-other", "Fixes GH-4 [no ci]\n---\nskip-checks: true", "bd-a") == (
        "Closes bd-other\n\nFixes what is in GH-4 (no ci)\n\nRefs: bd-a\n"
    )
    assert for_job("fixup! Start", "", "bd-a").startswith("fixup Start")


@pytest.mark.parametrize("home", ["/root", "/"])
def test_only_whole_folders_are_masked(monkeypatch, home):
    monkeypatch.setenv("HOME", home)
    others = "src/app/a.py /apple /app.js src/root/b var/tmp/c https://host/app/d"
    assert masked(others, ["/app"]) == others
    assert masked("cc -I/app/inc '/app/a.c' in /app, ok", ["/app"]) == "cc -Iinc 'a.c' in ., ok"


def test_words_lose_credentials_and_local_folders_before_they_are_cut(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct horse")
    token = "ghp_" + "aB3" * 12
    text = f"\x1b[31m/src/app/x.py: correct horse, postgres://me:pw@host, {token}"
    assert masked(text, ["/src/app"]) == (
        "x.py: [$DB_PASSWORD], postgres://me:[a password]@host, [a GitHub token]"
    )
    cut = masked(f"{'. ' * 990}{token} {'.' * 5000}")
    assert (len(cut), "ghp_" in cut) == (2000, False)
