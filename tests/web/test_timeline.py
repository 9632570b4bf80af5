from bd.web import timeline


def test_a_stage_is_told_by_its_name(solo):
    solo.add("x")
    solo.api.claim("x")
    solo.api.stage("x", "testing")
    entries = timeline.of(solo.api.get("x"), solo.api.history("x"))
    assert entries[-1]["deed"] == "reached a stage: testing"
