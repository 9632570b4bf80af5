"""The real agent programs under `bd work --agent`, against a scripted model."""

import pytest

from support.agents import NAMES, RealAgent
from support.pools import failures, files_on_main, on_main, outcomes, story, troubles
from support.scripted_model import TOKENS_IN, TOKENS_OUT
from support.world import git

pytestmark = pytest.mark.slow


@pytest.fixture(params=NAMES)
def agent(request, ana):
    return RealAgent(request.param, ana)


def on_remote(world, file):
    return git(world.remote, "show", f"main:{file}")


def test_it_finishes_an_issue_and_bd_commits_what_it_left(world, ana, agent):
    ana.api.create("Write the notes", issue_id="bd-a")
    check = "test -s notes && git log -1 --oneline"
    steps = [("write", "notes", "one\n"), ("sh", check), ("say", "Wrote them with made-up-key.")]

    reports = agent.work({"# bd-a:": steps}, "--merge", "--check", check)

    assert story(reports, "a") == ["started", "merged"]
    message = git(world.remote, "log", "-1", "--format=%B", "main")
    assert message.startswith("Write the notes\n\nWrote them with [$")
    assert message.endswith("_API_KEY].\n\nRefs: bd-a")
    assert on_remote(world, "notes") == "one"
    assert (
        git(world.remote, "log", "-1", "--format=%s", "main~")
        in agent.requests("# bd-a:")[-1]["heard"]
    )
    [run] = ana.api.get("a")["runs"]
    assert (run["input_tokens"], run["output_tokens"]) == (3 * TOKENS_IN, 3 * TOKENS_OUT)
    assert ("cost_usd" in run) == (agent.name in ("claude", "opencode"))
    assert "denied" not in run
    log = ana.bd("logs", "a").out
    assert "test -s notes" in log.partition("\n> ")[2]
    assert '{"type"' not in log
    assert "ask a human for approval" not in log


def test_it_may_run_a_check_that_needs_a_shell_but_not_write_elsewhere(world, ana, agent):
    ana.add("a")
    outside = world.root / "outside"
    check = 'echo "checked-$((6 * 7))"'
    ana.git("config", "bd.work.check", check)
    script = ana.path / ".git/bd-work/scripts" / f"{ana.api.identity.worker}-pool/bd-check"
    is_sandboxed = agent.name == "codex"
    steps = [
        ("sh", f"python3 -c \"open('{outside}', 'w')\""),
        ("write", "notes", "one\n"),
        ("sh", check if is_sandboxed else str(script)),
    ]

    assert outcomes(agent.work({"# bd-a:": steps})) == {"a": "landed"}

    last = agent.requests("# bd-a:")[-1]
    assert "checked-42" in last["heard"]
    assert (check if is_sandboxed else str(script)) in last["text"].partition("Run it first")[2]
    assert not outside.exists()
    assert ("It was not allowed: python3" in ana.bd("show", "a").out) != is_sandboxed


def test_it_asks_a_question_instead_of_merging_half(world, ana, agent):
    ana.add("a", "b", "c", "d")
    ask = ("sh", 'bd escalate bd-a --reason "Which port?" --release')
    close = ("sh", 'bd close bd-c --reason "Done already"')
    if agent.name == "codex":
        ask = ("tool", "comment", {"id": "bd-a", "text": "Which port?", "needs_human": True})
        close = ("tool", "close", {"id": "bd-c", "reason": "Done already"})
    # Claude Code denies a variable, and Codex cannot write to the ledger from its shell.
    in_vain = ("sh", 'bd escalate "$BD_ISSUE" --reason "Which host?" --release')
    half = ("write", "half", "one\n")
    scenes = {"# bd-a:": [half, ask], "# bd-b:": [half, in_vain], "# bd-c:": [close]}
    scenes["# bd-d:"] = [half, ("sh", "bd escalate bd-d --why Port"), ("sh", "bd escalate --help")]

    reports = agent.work(scenes, "--merge", "--jobs", "3")

    assert outcomes(reports) == {"c": "closed", **dict.fromkeys("abd", "escalated")}
    assert on_main(world) == []
    assert ana.api.get("a")["questions"][0]["text"] == "Which port?"
    assert "Which host?" in ana.api.get("b")["questions"][0]["text"]
    assert failures(ana, "a") == failures(ana, "b") == []


def test_claude_code_reports_the_cost_of_a_run_that_times_out(ana, one_attempt):
    ana.add("a")
    options = ("--allow", "sleep", "--timeout", "10s")
    RealAgent("claude", ana).work({"# bd-a:": [("sh", "sleep 100")]}, *options, code=1)
    assert failures(ana, "a")[0].startswith("claude timed out after 10 seconds. ")
    assert ana.api.get("a")["runs"][0]["cost_usd"] > 0


def test_it_resolves_a_conflict(world, ana, agent):
    ana.add("a", "b")
    resolve = [("sh", "git rebase origin/main"), ("sh", "git rm -qf notes")]
    resolve += [("write", "notes", "a and b\n"), ("sh", "git add notes && git rebase --continue")]
    if agent.name == "codex":
        resolve = [("sh", "grep -c '<<<<<<<' notes && echo a and b > notes")]
    scenes = {
        "conflicts with": resolve,
        **{f"# bd-{it}:": [("write", "notes", f"{it}\n")] for it in "ab"},
    }

    reports = agent.work(scenes, "--merge", "--jobs", "2")

    assert outcomes(reports) == {"a": "merged", "b": "merged"}
    assert [it["event"] for it in reports].count("failed") == 1
    assert on_remote(world, "notes") == "a and b"
    assert sorted(on_main(world)) == ["a", "b"]


def test_it_goes_on_after_a_usage_limit_with_no_attempt_counted(world, ana, agent):
    ana.api.configure("claims.retry_after", "2s")
    ana.api.configure("claims.max_attempts", 1)
    ana.add("a", priority=1)
    ana.add("b")
    # As with a subscription, which is when Claude Code says when the limit ends.
    if agent.name == "claude":
        agent.variables["CLAUDE_CODE_OAUTH_TOKEN"] = agent.variables.pop("ANTHROPIC_API_KEY")
    scenes = {
        "left unfinished work": [("write", "rest", "two\n")],
        "# bd-a:": [("write", "half", "one\n"), ("refuse", "limit", 3)],
        "# bd-b:": [("write", "other", "three\n")],
    }

    reports = agent.work(scenes, "--merge")

    assert story(reports, "a") == ["started", "paused", "started", "merged"]
    assert {"half", "rest", "other"} <= set(files_on_main(world))
    assert "attempts" not in ana.api.get("a")
    if agent.name == "claude":
        _, _, reset = agent.requests("# bd-a:")[-1]["step"]
        assert agent.requests("left unfinished work")[0]["at"] >= reset


def test_a_wrong_key_is_said_once_before_any_claim(ana, bob, agent):
    ana.add("a")

    reports = agent.work({"": [("refuse", "key", 600)]}, code=1)

    [summary] = reports
    assert summary["message"].startswith(f"{agent.name} cannot work: its key or login is refused")
    assert "events" not in ana.api.get("a")
    [trouble] = troubles(bob)
    assert trouble.endswith("its key or login is refused. Log in, or set its key.")


def test_arguments_that_it_refuses_cost_no_attempt(ana, agent):
    ana.add("a")
    [summary] = agent.work({}, "--", "--no-such-flag", code=1)
    assert summary["message"].startswith(f"{agent.name} cannot work: it does not start")
    assert "events" not in ana.api.get("a")
