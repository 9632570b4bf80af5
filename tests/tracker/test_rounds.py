from support.world import ids


def test_a_round_closes_what_is_still_held_and_hands_out_what_that_frees(ana, bob):
    ana.add("a", "b")
    ana.add("freed", blocked_by=["a"], priority=0)
    first = ana.api.hand_out(["one", "two", "three"], lease="5m")
    assert [(it["id"], it["claim"]["worker"]) for it in first] == [("bd-a", "one"), ("bd-b", "two")]
    bob.api.sync()
    bob.api.claim("b", force=True)

    second = ana.api.hand_out(["three"], finished={"bd-a": "one", "bd-b": "two"}, reason="Done")
    assert ids(second) == ["freed"]
    assert ids(ana.api.as_worker("three").held()) == ["freed"]
    bob.api.sync()
    assert bob.api.get("a")["close_reason"] == "Done"
    assert ids(bob.api.held()) == ["b"]
    assert ana.api.hand_out(["one"]) == []


def test_a_job_can_close_its_issue_only_with_a_reason_and_no_work_on_its_branch(solo, monkeypatch):
    solo.add("a", "b")
    solo.api.claim("a", "b", branch="bd/{id}")
    monkeypatch.setenv("BD_JOB", "mark")
    monkeypatch.setenv("BD_ISSUE", "bd-a")
    solo.git("switch", "-qc", "bd/bd-a")
    assert "gives no reason" in solo.bd("close", "a", code=1).err
    solo.commit("Work", {"a": ""})
    for command in (["close", "a", "--reason", "Done"], ["update", "a", "--status", "closed"]):
        assert "has not merged its branch" in solo.bd(*command, code=1).err
    solo.bd("close", "b")
    solo.bd("close", "a", "--force")
    assert solo.api.list() == []
