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


def test_a_handover_and_a_priority_that_a_question_raises_have_words(solo):
    solo.add("x", priority=3)
    solo.api.claim("x")
    solo.api.release("x", to="Mira")
    solo.api.escalate("x", "Which?")
    solo.api.answer("x", "This")
    solo.api.escalate("x", "And now?")
    solo.api.update("x", priority=1)
    deeds = [it.get("deed") for it in timeline.of(solo.api.get("x"), solo.api.history("x"))]
    assert {
        "handed it to Mira",
        "raised the priority to P2 for the question",
        "put the priority back to P3",
        "chose a priority that stays after the answer",
        "set the priority to P1",
    } <= set(deeds)
