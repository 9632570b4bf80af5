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
    assert ana.json("status")["needs_you"] == {**dict.fromkeys(kinds, 1), "cycles": 0}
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
    assert solo.json("stats")["not_ready"] == {"epics": 1, "deferred": 1, "not_work": 1}
    assert rows(solo.bd("stats").out)[:3] == [
        "Issues 6: 1 marked blocked, 5 open",
        "Work 1 ready, 1 blocked by other issues",
        "Also open 1 epic, 1 deferred by a date or a parent, "
        "1 not work (ephemeral, pinned and the like)",
    ]
