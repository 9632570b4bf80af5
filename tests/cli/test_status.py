from bd.model.needs import NOTICE_KINDS


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_status_says_what_needs_a_person(ana, bob):
    assert "Needs you nothing" in rows(bob.bd("status").out)
    ana.add("asked", "planned", "lapsed")
    ana.load([{"id": "bd-torn", "conflicts": [{"field": "title", "value": "Other"}]}])
    ana.api.escalate("asked", "Which one?")
    ana.api.claim("planned")
    ana.api.submit_plan("planned", "Text")
    ana.tracker(clock=lambda: 1e9).claim("lapsed")
    kinds = ("escalations", "plans", "expired", "conflicts")
    none = dict.fromkeys(("cycles", "exhausted", "pools", "proposals", "returning", "reverted"), 0)
    none |= dict.fromkeys(("reviews", "staged", "stranded", *NOTICE_KINDS), 0)
    assert ana.json("status")["needs_you"] == {**dict.fromkeys(kinds, 1), **none}
    assert sorted(rows(ana.bd("list", "--needs-you").out))[::3] == [
        "bd-asked P1 open task asked Which one?",
        "bd-torn P2 open task bd-torn a conflict",
    ]
    assert (
        "Needs you 1 escalation (`bd list -l needs-human`), "
        "1 plan to approve (`bd list --awaiting-approval`), "
        "1 expired lease (`bd stale --expired`), 1 conflict (`bd conflicts`)"
    ) in rows(ana.bd("status").out)


def test_stats_account_for_every_open_issue(solo):
    kinds = {
        "ready": {},
        "waiting": {"blockedBy": ["bd-ready"]},
        "marked": {"status": "blocked"},
        "epic": {"issue_type": "epic"},
        "later": {"defer_until": "2999-01-01"},
        "wisp": {"ephemeral": True},
    }
    solo.load({"id": f"bd-{name}", **fields} for name, fields in kinds.items())
    assert solo.json("stats")["not_ready"] == {
        "epics": 1,
        "deferred": 1,
        "not_work": 1,
        "needs_human": 0,
    }
    assert rows(solo.bd("stats").out)[:3] == [
        "Issues 6: 1 marked blocked, 5 open",
        "Work 1 ready, 2 blocked",
        "Also open 1 epic, 1 deferred by a date or a parent, "
        "1 not work (ephemeral, pinned and the like)",
    ]


def test_status_and_lists_show_each_worker(solo):
    solo.add("a", "b")
    for line in ("claim a", "stage a old", "release a --failed", "claim a --branch bd/{id}"):
        solo.bd(*line.split(), "--worker", "w1")
    assert solo.api.workers()[0]["stage"] is None
    solo.bd("stage", "a", "testing", "--worker", "w1")
    solo.bd("next", "--lease", "3h", "--worker", "w2")
    solo.bd("escalate", "b", "-r", "Which?", "--worker", "w2")
    assert rows(solo.bd("status").out)[-3:] == [
        "Workers",
        "solo (w1) bd-a 24 hours left testing bd/bd-a attempt 2 a",
        "solo (w2) bd-b 3 hours left awaits the answer attempt 1 b",
    ]
    assert solo.json("status")["workers"] == solo.api.workers()
    assert "@solo (worker w2)" in solo.bd("list").out


def test_the_questions_that_a_sync_prints_can_be_answered(ana, world):
    ana.add("a")
    long = "Which way? " + "There is much to say. " * 20 + "Up or down?"
    ana.bd("escalate", "a", long)
    ana.bd("escalate", "a", "And", "when?")
    ana.api.sync()
    fresh = world.clone("fresh")
    said = fresh.bd("sync").out
    assert (said.count(long), said.count("And when?")) == (1, 1)
    fresh.bd("answer", "a", "Down, and now")
    assert "questions" not in fresh.api.get("a")


def test_nothing_ready_gives_the_count_of_blocked_issues_that_status_has(solo):
    solo.add("first")
    solo.add("epic", issue_type="epic", blocked_by=["bd-first"])
    solo.add("child", parent="bd-epic")
    solo.api.claim("first")
    assert "1 blocked (2 with epics)" in solo.api.why_nothing_ready()["message"]
    assert "Work 0 ready, 2 blocked" in rows(solo.bd("status").out)
