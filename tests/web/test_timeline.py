from bd.web import timeline


def test_a_stage_is_told_by_its_name(solo):
    solo.add("x")
    solo.api.claim("x")
    solo.api.stage("x", "testing")
    entries = timeline.of(solo.api.get("x"), solo.api.history("x"))
    assert entries[-1]["deed"] == "reached a stage: testing"


def test_questions_and_failures_have_words_and_a_reason_is_whole(solo):
    solo.add("x", priority=0)
    solo.api.claim("x")
    solo.api.release("x", failed=True)
    solo.api.escalate("x", "Which?")
    solo.api.answer("x", "This")
    solo.api.close("x", reason="why " * 500 + "end")
    entries = timeline.of(solo.api.get("x"), solo.api.history("x"))
    assert [entry["deed"] for entry in entries if "deed" in entry][2:] == [
        "recorded a failed attempt",
        "asked a question",
        "answered",
        f"closed it: {'why ' * 500}end",
    ]
