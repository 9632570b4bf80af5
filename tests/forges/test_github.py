"""What only GitHub has: check runs, rate limits, and Apps."""

import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bd import Tracker
from bd.forges import transport
from bd.forges.client import Place
from bd.tracker.forge.watching import ForgeWatch

from support.pools import failures, outcomes, story
from support.world import git

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(github, pools, ana):
    ana.add("a")
    pools.run(ana, "commit", "--pr")
    return github.pulls()[0]["head"]


def run(number, commit, conclusion, steps=("Test",), suite=1):
    facts = {"id": number, "name": "test", "head_sha": commit, "conclusion": conclusion}
    return {**facts, "steps": steps, "check_suite": {"id": suite}}


def make_good(github, commit):
    github.set_status(commit, "ci", "success")
    github.review(1, "mira", True)


def events(changes):
    return [it["event"] for it in changes]


def test_a_job_of_the_same_name_in_another_workflow_hides_no_failure(opened, github, ana):
    make_good(github, opened)
    github.runs += [run(1, opened, "failure"), run(2, opened, "success", suite=2)]
    assert events(ana.api.forge_sync(merge=True)) == ["sent back"]


def test_it_waits_a_while_for_a_check_that_main_has(opened, github, ana):
    make_good(github, opened)
    github.set_status(ana.git("rev-parse", "origin/main"), "slow tests", "success")
    ana.api.forge_sync(merge=True)
    assert ana.api.get("a")["pull_request"]["checks"] == "pending"
    later = Tracker(ana.path, clock=lambda: time.time() + 61)
    assert events(later.forge_sync(merge=True)) == ["merged"]


def test_it_says_why_the_forge_holds_one_back(opened, github, ana):
    make_good(github, opened)
    github.at_best = "behind"
    ana.api.forge_sync(merge=True)
    assert "brought up to date" in ana.api.get("a")["pull_request"]["trouble"]


def test_trouble_with_one_does_not_keep_bd_from_the_next(github, pools, ana):
    ana.add("a", "b")
    pools.run(ana, "commit", "--pr")
    github.squash(2)
    github.interrupt = lambda _, path: (404, {}, False) if path.endswith("/1/reviews") else None
    told = {it["pull_request"]["number"]: it for it in ana.api.forge_sync()}
    assert (told[2]["event"], "HTTP 404" in told[1]["pull_request"]["trouble"]) == ("merged", True)


@pytest.mark.parametrize("options", [(), ("--merge",), ("--in-place",)])
def test_only_a_pool_with_pr_goes_on_with_one(opened, github, pools, ana, options):
    github.review(1, "mira", False, "Again")
    ana.api.forge_sync()
    assert outcomes(pools.run(ana, "commit", *options, code=4)) == {}
    assert pools.runs() == ["a"]


def test_a_proxy_may_be_named_without_a_scheme(github, monkeypatch):
    """The stand-in plays the proxy too."""
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", github.url.removeprefix("http://"))
    url = f"{github.url}/signed/1"
    reply = transport.send(
        Place("gitea", github.url, "127.0.0.1", "acme/shop"), "GET", url, {}, None
    )
    assert (reply.status, github.requests[-1][1]) == (200, url)


def test_a_pull_request_cannot_go_without_a_push(github, ana):
    assert "Leave out --no-push" in ana.bd("work", "--pr", "--no-push", "--", "true", code=2).err


def test_the_agent_gets_the_end_of_a_failing_jobs_log_and_the_ledger_does_not(
    opened, github, pools, ana
):
    github.runs += [run(1, opened, "success"), run(2, opened, "failure")]
    pools.run(ana, 'cp "$BD_PROMPT_FILE" "$TRACE/prompt"; commit', "--pr")
    prompt = "\n".join(pools.lines("prompt"))
    assert "the check test\n\n```\nassert 1 == 2\n##[error]Exit 1\n```" in prompt
    assert "1 == 2" not in ana.git("log", "-p", "ledger")


@pytest.mark.parametrize(
    "how", [("failure", ()), ("action_required", ()), ("cancelled", ("Test",))]
)
def test_a_job_that_never_ran_is_not_the_agents_fault(opened, github, ana, how):
    github.runs.append(run(1, opened, *how))
    ana.api.forge_sync(merge=True)
    assert failures(ana, "a") == []
    assert "No result will come from test" in ana.bd("show", "a").out


@pytest.mark.parametrize(
    "fault",
    [(502, {}, True), (403, {"retry-after": "1"}, False), (429, {"retry-after": "1"}, False)],
)
def test_a_failure_pauses_the_forge_but_no_agent_and_doubles_nothing(github, pools, ana, fault):
    ana.add("a", "b")
    faults = [fault]
    github.interrupt = lambda method, _: faults.pop() if method == "POST" and faults else None
    reports = pools.run(ana, "commit", "--pr")
    assert outcomes(reports) == {"a": "landed", "b": "landed"}
    assert [story(reports, it).count("pull_request") > 0 for it in "ab"] == [True, True]
    assert sum("The forge waits" in it["message"] for it in reports) == 1
    assert sorted(it["title"] for it in github.pulls()) == ["a", "b"]
    assert sum(method == "POST" for method, _, _ in github.requests) == 3 - fault[2]


def test_a_missing_scope_is_named_and_doctor_only_reads(github, ana):
    assert "1 check" in ana.bd("doctor").out
    github.scopes = "gist, read:org"
    assert "lacks the scope repo" in ana.bd("doctor", code=1).out
    github.interrupt = lambda *_: (403, {"x-accepted-github-permissions": "metadata=read"}, False)
    assert "It needs metadata=read" in ana.bd("doctor", code=1).out
    assert {method for method, _, _ in github.requests} == {"GET"}


def test_check_runs_that_cannot_be_read_are_not_taken_for_none(opened, github, ana):
    make_good(github, opened)
    github.interrupt = lambda _, path: (403, {}, False) if path.endswith("check-runs") else None
    ana.api.forge_sync(merge=True)
    assert "this token cannot read" in ana.api.get("a")["pull_request"]["trouble"]
    github.interrupt = lambda *_: None
    assert [it["event"] for it in ana.api.forge_sync(merge=True)] == ["merged"]


def test_an_app_signs_in_with_its_key(github, ana, monkeypatch, tmp_path):
    monkeypatch.delenv("BD_FORGE_TOKEN_127_0_0_1")
    ana.git("config", "bd.github.appId", "12")
    assert "cannot be read" in ana.bd("doctor", code=1).out
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "app.pem").write_bytes(key)
    ana.git("config", "bd.github.appKey", tmp_path / "app.pem")
    assert "The token from the GitHub App" in ana.bd("doctor").out


def test_following_200_pull_requests_takes_under_a_fifth_of_the_hourly_limit(github, ana, world):
    """Each starts unknown to this clone, and its CI gives two results within the hour."""
    head, rows = git(world.remote, "rev-parse", "main"), []
    for number in range(1, 201):
        github.add_unchanging_pull(f"bd/{number}", f"{number:040x}")
        events = [{"id": "1", "type": "land", "commit": head}, {"id": "2", "type": "pull_request"}]
        events[1] |= {"number": number, "branch": f"bd/{number}"}
        rows.append(
            {
                "id": f"bd-{number}",
                "status": "in_review",
                "landing": {"commit": head},
                "events": events,
            }
        )
    ana.load(rows)
    now = [0]
    watch = ForgeWatch(ana.api, merge=True, clock=lambda: now[0])
    for now[0] in range(0, 3600, 60):
        for number in range(1, 201) if now[0] in (1200, 2400) else ():
            github.set_status(f"{number:040x}", f"at {now[0]}", "success")
        watch.follow()
    assert sum(status != 304 for _, _, status in github.requests) < 1000
    assert all("checks" in it["pull_request"] for it in ana.api.list())
