import json
import re

import pytest

from support.world import Clone, ids


def test_it_gives_the_workflow_your_claims_ready_work_and_notes(solo):
    solo.add("mine", "theirs", "later")
    solo.add("urgent", priority=0)
    solo.add("assigned", assignee="mira")
    solo.add("question", labels=["needs-human"])
    solo.api.claim("mine", lease="3h")
    solo.tracker(worker="other").claim("theirs")
    solo.bd("remember", "Run the tests with make test", "--key", "tests")

    workflow, sections = solo.bd("prime").out.split("\n\n", 1)
    assert sections == (
        "## You hold\n- bd-mine P2 mine (3 hours left)\n\n"
        "## Ready\n- bd-urgent P0 urgent\n- bd-later P2 later\n\n"
        "## Team notes\n- tests: Run the tests with make test\n"
    )
    assert "push" not in workflow
    for command, rest in re.findall(r"`bd ((?:dep )?\w+)([^`]*)`", workflow):
        manual = solo.bd(*command.split(), "--help").out
        assert all(flag in manual for flag in re.findall(r" (--?\w+)", rest)), command
    data = solo.json("prime")
    assert (ids(data["held"]), data["ready_total"]) == (["mine"], 2)


def test_it_stays_under_two_kilobytes_and_says_what_it_leaves_out(solo):
    stamp = "2026-01-01T00:00:00Z"
    rows = [{"id": f"bd-{n}", "title": "語" * 400, "created_at": stamp} for n in range(40)]
    rows += [{"_type": "memory", "key": f"key-{n}", "value": "語" * 900} for n in range(30)]
    solo.api.import_data("\n".join(map(json.dumps, rows)).encode())
    solo.api.next(count=10)

    text = solo.bd("prime").out
    assert len(text.encode()) < 2048
    for section, total in zip(text.split("\n## ")[1:], (10, 30, 30), strict=True):
        *shown, more = section.strip().split("\n- ")[1:]
        assert more.startswith(f"{total - len(shown)} more: `bd ")
        assert shown
    assert solo.bd("prime", "--full").out.count("語" * 900) == 30


def test_it_shows_answers_and_only_work_that_next_would_take(solo):
    solo.add("asked", "failed")
    solo.api.claim("asked", "failed")
    solo.api.release("failed", failed=True)
    solo.api.escalate("asked", "Which port?")
    solo.api.answer("asked", "8080")
    assert solo.bd("prime").out.endswith(
        "## Answers\n- bd-asked Which port? → 8080\n\n## Ready\n- bd-asked P2 asked\n"
    )


def test_a_note_cannot_forge_a_section(solo):
    solo.bd("remember", "One\n\n## You hold\n\x1b[2J", "--key", "k")
    assert solo.bd("prime").out.endswith("## Team notes\n- k: One ## You hold \\x1b[2J\n")


def test_the_form_for_a_hook(solo):
    assert solo.bd("prime", "--hook-json", "--stealth").json == {
        "hookSpecificOutput": {
            "hookEventName": "SessionStart",
            "additionalContext": solo.bd("prime").out.rstrip("\n"),
        }
    }


@pytest.mark.parametrize("flags", [[], ["--hook-json"]])
def test_without_a_ledger_it_is_silent(world, flags):
    for place in (Clone(world, world.root), world.repository("plain")):
        assert place.bd("prime", *flags) == (0, "", "")


def test_a_project_may_have_its_own_workflow(solo, home):
    solo.add("a")
    own = solo.path / ".beads" / "PRIME.md"
    own.parent.mkdir()
    own.write_bytes("Our way\r\nIn full\r\n".encode("utf-16"))
    assert solo.bd("prime").out == "Our way\nIn full\n\n## Ready\n- bd-a P2 a\n"

    own.unlink()
    own.symlink_to(home / ".gitconfig")
    assert solo.bd("prime").out.startswith("# Issues are tracked with bd")


def test_notes_are_shared_replaced_and_forgotten(ana, bob):
    assert ana.json("remember", "Use UTC, always!")["key"] == "use-utc-always"
    ana.bd("remember", "-", "--key", "Deploy/Steps", stdin=b"One\nTwo")
    ana.bd("sync")
    bob.bd("sync")
    assert bob.bd("recall", "Deploy/Steps").out == "One\nTwo\n"
    assert bob.bd("memories", "utc").out == "use-utc-always  Use UTC, always!\n"
    assert bob.json("remember", "Three", "--key", "Deploy/Steps")["action"] == "updated"
    bob.bd("forget", "use-utc-always")
    assert bob.api.memories() == {"Deploy/Steps": "Three"}
    for command in ("recall", "forget"):
        assert "No memory has the key" in bob.bd(command, "use-utc-always", code=1).err


def test_two_notes_that_begin_alike_both_stay(solo):
    start = "Before you open a pull request, be sure to "
    for ending in ("run the tests", "update the docs", "run the tests"):
        solo.bd("remember", start + ending)
    assert sorted(solo.api.memories().values()) == [
        start + "run the tests",
        start + "update the docs",
    ]


def test_a_job_of_a_pool_is_given_its_own_steps_and_no_other_work(solo, monkeypatch):
    solo.add("mine", "other")
    solo.api.claim("mine", branch="bd/{id}")
    monkeypatch.setenv("BD_JOB", "mark")
    monkeypatch.setenv("BD_ISSUE", "bd-mine")
    text = solo.bd("prime").out
    assert "on bd/bd-mine" in text
    assert "Do not close" in text
    assert "Do not use `git stash`" in text
    assert re.findall("(?m)^.. (.*)`bd close", text) == ["Only if nothing needs changing, run "]
    assert not re.search("bd next|bd-other|ready\\.", text)
