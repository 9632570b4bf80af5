"""Questions, answers and waits, between clones."""

import pytest

from bd.errors import ClaimLost, Contention, NothingReady

from support.world import PATIENCE, Clock, finish, ids


def texts(row):
    return [question["text"] for question in row.get("questions", ())]


def arrival(clone, field):
    """Wait until another process has published something for a person."""
    while field not in clone.api.get("a"):
        assert clone.api.wait_for_change(60)


@pytest.fixture
def held(ana, bob):
    ana.add("a")
    ana.api.claim("a")
    bob.api.sync()


def test_an_answer_is_pushed_and_hands_the_issue_back(held, ana, bob):
    assert ana.api.escalate("a", "Which provider?")["published"]
    assert "no open question" in bob.bd("answer", "a", "Unseen", code=1).err
    bob.api.sync()
    assert "cannot be empty" in bob.bd("answer", "a", " ", code=1).err
    bob.bd("show", "a")
    assert "handed back" in bob.bd("answer", "a", "-", stdin=b"The cheap one").out
    with pytest.raises(ClaimLost):
        ana.api.renew("a")
    [answer] = ana.api.next()[0]["answers"]
    assert (answer["text"], answer["actor"]) == ("The cheap one", "bob")
    assert texts(answer) == ["Which provider?"]


def test_a_question_that_was_not_seen_stays_open(held, ana, bob):
    ana.api.escalate("a", "One?")
    bob.api.sync()
    bob.api.get("a")
    ana.api.escalate("a", "Two?")
    row = bob.api.answer("a", "Yes")
    assert (texts(row), row["published"], "claim" in row) == (["Two?"], True, True)
    assert '"Two?"' in bob.heard.text
    ana.api.sync()
    bob.bd("answer", "a", "No", "--question", row["questions"][0]["id"], "--keep-claim")
    with pytest.raises(Contention, match="no longer open"):
        ana.api.answer("a", "Too late")
    assert ids(ana.api.held()) == ["a"]


def test_an_answer_that_is_not_published_says_so(held, ana):
    assert "claim" not in ana.json("escalate", "a", "-r", "Why?", "--release")[0]
    out = ana.bd("answer", "a", "So", "--offline").out
    assert "not published" in out
    assert "attempts" not in ana.api.get("a")


def test_a_waiting_agent_gets_the_answer_and_keeps_its_claim(held, ana, bob):
    agent = ana.start("escalate", "a", "--reason", "Which provider?", "--wait", PATIENCE)
    arrival(bob, "questions")
    assert "claim" in bob.api.answer("a", "The cheap one")
    result = finish(agent)
    assert (result.code, "The cheap one" in result.out) == (0, True)
    assert ids(ana.api.held()) == ["a"]


def test_a_wait_keeps_the_lease_and_publishes_what_was_not(held, ana, bob):
    clock = Clock()
    agent = ana.tracker(clock=clock)
    [before] = agent.renew("a", lease="10m")
    assert not ana.tracker(offline=True).escalate("a", "Why?")["published"]
    clock.seconds += 400
    with pytest.raises(NothingReady) as timeout:
        agent.wait_for_answer("a", 0)
    assert timeout.value.code == "no_answer"
    bob.api.sync()
    assert bob.api.get("a")["claim"]["expires_at"] > before["claim"]["expires_at"]
    assert texts(bob.api.get("a")) == ["Why?"]


def test_a_waiter_that_was_killed_soon_stops_counting_as_one(held, ana, bob):
    with ana.start("escalate", "a", "--reason", "Why?", "--wait") as agent:
        try:
            arrival(bob, "questions")
        finally:
            agent.kill()
    later = bob.tracker(clock=Clock(bob.api.now() / 1e6 + 600))
    later.get("a")
    assert "claim" not in later.answer("a", "So")


def test_a_long_wait_is_recorded_again(solo, monkeypatch):
    solo.add("a")
    solo.api.claim("a")
    outcomes = iter([None, None, {"id": "bd-a"}])  # two spans pass without an answer
    monkeypatch.setattr(solo.api, "_wait_on", lambda *_: next(outcomes))
    solo.api.escalate("a", "Why?", wait=1000)
    assert [event["type"] for event in solo.api.get("a")["events"]].count("wait") == 3


def test_a_plan_is_pushed_at_once_and_its_wait_ends_with_the_verdict(held, ana, bob):
    assert "has no plan" in ana.bd("plan", "a", "--wait", code=1).err
    agent = ana.start("plan", "a", "Rewrite it all", "--wait", PATIENCE)
    arrival(bob, "plan")
    bob.api.reject("a", "Too much")
    result = finish(agent)
    assert (result.code, "rejected: Too much" in result.err) == (1, True)

    assert "Nobody has decided" in ana.bd("plan", "a", "One line", "--wait", "0.1", code=4).err
    bob.api.sync()
    bob.api.get("a")
    bob.api.approve("a")
    assert "approved by bob" in ana.bd("plan", "a", "--wait").out


def test_wrong_uses_of_escalate(solo):
    solo.add("a")
    for words in ([], ["--release"], ["-r", "Why?", "--release", "--wait"]):
        solo.bd("escalate", "a", *words, code=2)
    assert "cannot be empty" in solo.bd("escalate", "a", "-r", "", code=1).err
    assert "labels" not in solo.api.get("a")
