"""From dispatch to landing."""

import json
import os
import re
import subprocess
import sys

import pytest

from bd.model.scopes import in_scope

from support.hooks import ONE, TWO, accepted, add_issues, refused, stage
from support.world import BD, ids, sync


@pytest.fixture
def repo(solo):
    add_issues(solo, gated=True, description="It loops.")
    return solo


def events(clone):
    return [event for entry in clone.json("history", ONE) for event in entry["events"]]


def error(clone, *arguments, code=1):
    return json.loads(clone.bd(*arguments, "--json", code=code).err)


def test_a_gated_issue_across_two_clones(ana, bob):
    add_issues(ana, gated=True)
    ana.bd("dep", "add", TWO, ONE)
    ticket = ana.json("dispatch", ONE, "--to", "bob")["ticket"]
    ana.bd("sync")
    bob.bd("hooks", "install")
    bob.git("switch", "-q", "-c", "work")
    base = bob.git("rev-parse", "HEAD")
    bob.bd("take", ONE, "--ticket", ticket)

    stage(bob, {"src/login.py": "1\n"})
    linked = ("-m", f"Fix the loop\n\nRefs: {ONE}")
    assert "is gated and has no plan" in refused(bob, *linked)
    bob.bd("plan", ONE, "Check the token", "--scope", "src/login.py")
    assert "is not approved yet" in refused(bob, *linked)
    sync(bob, ana)
    assert [issue["id"] for issue in ana.json("list", "--awaiting-approval")] == [ONE]
    ana.bd("approve", ONE)
    assert ana.json("list", "--awaiting-approval") == []
    bob.git("fetch", "-q")
    accepted(bob, *linked)

    bob.bd("sync")
    bob.bd("plan", ONE, "Check the token first", "--scope", "src/**")
    stage(bob, {"src/token.py": "1\n"})
    assert "has changed since it was approved" in refused(bob, *linked)
    sync(bob, ana)
    ana.bd("plan", ONE)
    ana.bd("approve", ONE, "--note", "Go on")
    bob.bd("sync")

    stage(bob, {"README.md": "1\n"})
    assert "changes README.md, outside the scope" in refused(bob, *linked)
    bob.git("rm", "-qf", "README.md")
    accepted(bob, "--no-verify", "-m", "Add the token")
    bob.bd("stage", ONE, "testing")
    said = bob.bd("land", ONE, code=1).err
    assert "2 unmet conditions" in said and f"`bd checkpoint {ONE}`" in said
    assert f'"Add the token" does not link {ONE}' in said
    subprocess.run(re.search("`(git log .*)`", said)[1], shell=True, cwd=bob.path, check=True)
    bob.bd("checkpoint", ONE)
    assert bob.json("land", ONE)["status"] == "in_review"
    bob.git("push", "-q", "origin", "work")

    ana.git("fetch", "-q")
    ana.bd("sync")
    assert ana.json("ready") == []
    assert error(ana, "claim", TWO)["code"] == "blocked"
    ana.git("merge", "-q", "--squash", "origin/work")
    ana.commit("Fix login (#7)")
    ana.git("push", "-q")
    said = ana.bd("sync").out
    assert f"Closed {ONE}" in said and f"Now ready:\n  {TWO}" in said
    bob.bd("sync")
    assert [issue["id"] for issue in bob.json("ready")] == [TWO]

    assert [f"{event['actor']} {event['type']}" for event in events(bob)] == [
        *("ana dispatch", "bob claim", "bob take", "bob plan", "ana approve", "bob plan"),
        *("ana approve", "bob stage", "bob checkpoint", "bob land", "ana merged"),
    ]
    story = bob.bd("history", ONE).out
    for words in ("to bob", "dispatched by ana", f"base commit {base[:10]}", "stage: testing"):
        assert words in story
    assert "approved by ana: Go on" in bob.bd("show", ONE).out


def test_dispatch_prints_a_ticket_and_a_prompt_and_claims_nothing(repo):
    said = repo.bd("dispatch", ONE).out
    [event] = events(repo)
    assert "It loops." in said and f"bd take {ONE} --ticket {event['ticket']}" in said
    assert ONE in [issue["id"] for issue in repo.api.ready()]


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (["no-such-agent"], "could not start"),
        ([""], "could not start"),
        ([sys.executable, "-c", "exit(9)"], "exited with status 9"),
    ],
)
def test_a_failed_launch_leaves_the_issue_ready_and_is_on_record(repo, program, cause):
    assert cause in repo.bd("dispatch", ONE, "--", *program, code=1).err
    assert ONE in [issue["id"] for issue in repo.api.ready()]
    dispatch, failure = events(repo)
    assert (failure["type"], failure["ticket"]) == ("launch_failed", dispatch["ticket"])
    assert cause in failure["note"]


def test_the_worker_gets_its_issue_without_a_shell(repo):
    worker = (
        "import os, subprocess, sys\n"
        "assert sys.stdin.read() == open(os.environ['BD_PROMPT_FILE']).read()\n"
        "print(sys.argv[2:], os.environ['BD_PROMPT_FILE'], sep='\\n', flush=True)\n"
        "subprocess.check_call([sys.argv[1], 'take', os.environ['BD_ISSUE']])"
    )
    program = [sys.executable, "-c", worker, BD, "$BD_ISSUE; *", "--", "--help"]
    result = repo.run("dispatch", ONE, "--json", "--to", "agent", "--pipe-prompt", "--", *program)
    arguments, prompt_file = result.err.splitlines()[:2]
    assert arguments == "['$BD_ISSUE; *', '--', '--help']" and not os.path.exists(prompt_file)
    assert result.json["claim"]["actor"] == "agent"
    assert [event["type"] for event in events(repo)] == [
        "dispatch",
        "claim",
        "take",
        "launch_ended",
    ]


def test_what_cannot_be_dispatched_or_taken(repo):
    repo.bd("dispatch", ONE, TWO, code=2)
    repo.bd("dep", "add", TWO, ONE)
    assert error(repo, "dispatch", TWO)["code"] == "blocked"
    ticket = repo.json("dispatch", ONE)["ticket"]
    assert error(repo, "take", ONE, "--ticket", "t0")["code"] == "unknown_ticket"
    repo.bd("take", ONE, "--ticket", ticket)
    repo.bd("dispatch", ONE, "--actor", "mira", code=3)
    repo.bd("release", ONE)
    assert error(repo, "take", ONE, "--ticket", ticket, code=3)["code"] == "ticket_used"
    assert repo.api.get(ONE)["status"] == "open"


def test_only_the_holder_reports_and_only_others_approve(repo):
    assert error(repo, "plan", ONE, "Text")["code"] == "not_claimed"
    assert error(repo, "plan", ONE)["code"] == error(repo, "approve", ONE)["code"] == "no_plan"
    repo.bd("take", ONE)
    for words in (["plan", ONE, "Text"], ["stage", ONE, "x"], ["checkpoint", ONE], ["land", ONE]):
        repo.bd(*words, "--actor", "mira", code=3)
    repo.bd("plan", ONE, "Text")
    assert error(repo, "approve", ONE)["code"] == "self_approval"
    repo.api.configure("gates.forbid_self", True)
    assert "forbid_self" in error(repo, "approve", ONE, "--self")["hint"]
    repo.api.configure("gates.forbid_self", False)
    assert repo.json("approve", ONE, "--self")["approval"]["self"] is True
    repo.bd("reject", ONE, "--reason", "Too broad", "--actor", "mira")
    assert "rejected by mira: Too broad" in repo.bd("plan", ONE).out
    assert "was rejected: Too broad" in repo.bd("land", ONE, code=1).err


def test_a_plan_as_it_is_saved_on_windows_is_the_same_plan(repo):
    repo.bd("take", ONE)
    clean = repo.json("plan", ONE, "One\nTwo", "--scope", "src/auth,docs")["plan"]
    (repo.path / "plan.md").write_bytes("\ufeffOne\r\nTwo\r\n".encode())
    scope = ("--scope", "./docs/", "--scope", "src\\auth")
    assert repo.json("plan", ONE, "--file", "plan.md", *scope)["plan"] == clean
    for bad in (["  "], ["Text", "--scope", "../up"], ["Text", "--scope", "*.{c,h}"]):
        assert error(repo, "plan", ONE, *bad)["code"] == "invalid_input"
    repo.bd("plan", ONE, "--scope", "src", code=2)


def test_nobody_approves_a_plan_that_changed_behind_their_back(ana, bob):
    add_issues(ana, gated=True)
    ana.api.claim(ONE)
    ana.api.submit_plan(ONE, "Small")
    sync(ana, bob)
    for text in ("Large", "Larger"):  # the second time, bob last saw an approved plan
        ana.api.submit_plan(ONE, text)
        ana.api.sync()
        assert error(bob, "approve", ONE, code=3)["code"] == "plan_changed"
        assert text in bob.bd("plan", ONE).out
        bob.bd("approve", ONE)


def test_a_refused_landing_lists_every_condition(repo):
    repo.git("switch", "-q", "-c", "work")
    repo.bd("take", ONE)
    assert "Nothing is committed" in repo.bd("land", ONE, code=1).err
    repo.bd("plan", ONE, "Text", "--scope", "src", "--verdict", "fixed,wontfix")
    repo.commit("Stray", {"docs/a.md": "1"})
    refusal = error(repo, "land", ONE, "--verdict", "done")
    conditions = refusal["conditions"]
    assert [condition["code"] for condition in conditions] == [
        *("plan_not_approved", "verdict", "unlinked", "out_of_scope", "no_checkpoint")
    ]
    assert all(f"{c['message']}\n    {c['hint']}" in refusal["error"] for c in conditions)
    assert all("`bd " in c["hint"] or "`git " in c["hint"] for c in conditions)
    assert error(repo, "close", ONE)["code"] == "cannot_close"


def test_others_work_is_not_judged_and_a_review_can_be_answered(repo):
    repo.git("switch", "-q", "-c", "work")
    repo.bd("take", TWO)
    first = repo.commit(f"Add it ({TWO})", {"a": "1"})
    repo.git("switch", "-q", "main")
    repo.commit("Unlinked, by someone else", {"b": "1"})
    repo.git("switch", "-q", "work")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.bd("checkpoint", TWO)
    repo.bd("land", TWO)

    second = repo.commit(f"Answer the review ({TWO})", {"a": "2"})
    repo.bd("checkpoint", TWO, "--actor", "mira", code=1)
    repo.bd("checkpoint", TWO)
    assert repo.json("land", TWO)["landing"]["commits"][::2] == [first, second]
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--squash", "work")
    repo.commit("Squashed")
    assert ids(repo.api.sync()["closed"]) == [TWO.removeprefix("bd-")]


def test_a_reviewer_is_given_the_hash_and_told_what_was_decided(repo):
    repo.bd("take", ONE)
    repo.bd("plan", ONE, "Small")
    [read] = re.findall(r"bd (approve .*)", repo.bd("plan", ONE).out)
    digest = repo.json("plan", ONE, "Large", "--scope", "src")["plan"]["hash"][:12]
    assert error(repo, *read.split(), "--actor", "mira", code=3)["code"] == "plan_changed"
    for verb, flag in (("approve", "-r"), ("reject", "--note")):
        said = repo.bd(verb, ONE, flag, "Why", "--actor", "mira").out
        assert f"Hash {digest} Scope src Plan Large" in " ".join(said.split())
        assert repo.api.get(ONE)["approval"]["note"] == "Why"


def test_the_gate_of_claimed_work_comes_off_only_by_force(repo):
    assert error(repo, "update", ONE, "--claim", "--no-gate")["code"] == "gated"
    repo.bd("take", ONE)
    assert error(repo, "update", ONE, "--no-gate")["code"] == "gated"
    file = repo.file(ONE)
    text = file.read_text()
    file.write_text(text.replace("gated: true\n", ""))
    shown = repo.bd("show", ONE, "--json")
    assert shown.json[0]["gated"] and "Cannot remove the gate" in shown.err
    file.write_text(text)
    repo.bd("update", ONE, "--no-gate", "--force")
    assert events(repo)[-1]["note"] == "removed the gate although it has not been in review"


@pytest.mark.parametrize("name", [ONE, TWO], ids=["planned", "unplanned"])
def test_rejected_work_goes_back_to_its_author(repo, name):
    mira = repo.tracker(actor="mira")

    def land():
        if name == ONE:
            repo.api.submit_plan(name, "Text")
            mira.approve(name)
        work = repo.commit(f"Work ({name})")
        repo.api.checkpoint(name)
        return work, repo.api.land(name)["landing"]["commits"]

    repo.git("switch", "-q", "-c", "work")
    repo.api.take(name)
    first, _ = land()
    back = mira.reject(name, "It still loops")
    assert (back["status"], back["assignee"], "landing" in back) == ("open", "solo", False)
    assert name in [issue["id"] for issue in repo.api.ready()]
    assert repo.api.take(name)["handoff"]["text"] == "It still loops"
    second, landed = land()
    assert landed == [first, second]


def test_no_ticket_is_issued_that_its_worker_could_not_take(repo):
    repo.api.update(ONE, assignee="bob")
    refusal = error(repo, "dispatch", ONE, "--to", "carol", code=3)
    assert refusal["error"] == f"Cannot dispatch {ONE}: it is assigned to bob"
    assert [it["type"] for it in events(repo)] == ["assign"]
    repo.bd("dispatch", ONE, "--to", "bob")
    repo.bd("dispatch", ONE)
    repo.api.close(TWO)
    assert error(repo, "dispatch", TWO)["code"] == "not_open"


def test_scope_globs():
    covered = {
        "src": (["src", "src/a/b.py"], ["src2/a", "x/src/a"]),
        "src/*.py": (["src/a.py"], ["src/a/b.py", "a.py"]),
        "**/*.md": (["a.md", "x/y/a.md"], ["a.mdx"]),
        "app/[id]/**": (["app/[id]/page.ts"], ["app/other/page.ts"]),
    }
    for glob, (inside, outside) in covered.items():
        assert [path for path in inside + outside if in_scope(path, [glob])] == inside
