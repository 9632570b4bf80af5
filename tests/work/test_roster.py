"""Which agent gets an issue, and how long an outage pauses one."""

import pytest

from bd.errors import InvalidInput
from bd.model import times
from bd.model.filters import Filter
from bd.work.options import Options, read_agent, read_until
from bd.work.roster import Availability, Roster

SECOND = times.SECOND


def roster_of(*agents, fallback=None, max_attempts=3):
    fallback = fallback and read_agent(fallback)
    return Roster(Options(list(map(read_agent, agents)), ".", fallback=fallback), 30, max_attempts)


def issue(name, priority=2, failures=0):
    return {"id": name, "effective_priority": priority, "attempts": {"failures": [{}] * failures}}


def assigned(roster, ready, slots, busy=(), now=0):
    found = roster.assign(dict(zip(roster.agents, ready, strict=True)), busy, slots, now)
    return {name: agent.name for name, agent in found.items()}


def test_a_pause_doubles_up_to_a_quarter_of_an_hour_and_then_starts_afresh():
    state, pauses = Availability(30), []
    for _ in range(7):
        now = state.paused_until
        state.pause(now, None)
        state.pause(now + SECOND, None)  # another job meets the same outage
        pauses.append((state.paused_until - now) // SECOND)
    assert pauses == [30, 60, 120, 240, 480, 900, 900]
    state.got_through(now := state.paused_until, has_ended=True)
    assert (state.pause(now, None), state.paused_until - now) == (True, 30 * SECOND)


@pytest.mark.parametrize(("reset", "until"), [(5000, 5000), (110, 110), (50, 130), (10**9, 130)])
def test_a_stated_reset_decides_unless_it_is_past_or_absurd(reset, until):
    state = Availability(30)
    state.pause(100 * SECOND, reset * SECOND)
    assert state.paused_until == until * SECOND


def test_after_a_pause_one_job_tries_and_the_rest_follow():
    roster = roster_of("claude --jobs 3")
    [agent] = roster.agents
    state = roster.availability(agent)
    state.pause(0, None)
    state.got_through(SECOND)  # a reply that was on its way does not end the pause
    end = state.paused_until
    assert [
        roster.room(agent, busy, now) for busy, now in (([], SECOND), ([], end), ([agent], end))
    ] == [0, 1, 0]
    state.got_through(end)
    assert roster.room(agent, [agent], end) == 2


def test_an_agent_that_has_worked_may_fail_to_start_twice_in_a_row():
    assert not Availability(30).excuse_bad_start(0)
    state, excused = Availability(30), []
    state.got_through(0)
    for _ in range(3):
        excused.append(state.excuse_bad_start(now := state.paused_until))
        state.pause(now, None)
        excused.append(state.excuse_bad_start(now))  # another job, at the same time
    assert excused == [True] * 4 + [False] * 2


def test_agents_share_the_slots_within_their_own_limits_and_the_urgent_go_first():
    roster = roster_of("claude --jobs 1", "codex")
    both = list(map(issue, "abcd"))
    assert assigned(roster, [both, both], 3) == {"a": "claude", "b": "codex", "c": "codex"}
    assert assigned(roster, [[issue("a")], [issue("b", 0)]], 1) == {"b": "codex"}


def test_the_fallback_gets_last_attempts_and_all_during_an_outage():
    roster = roster_of("claude -m haiku", fallback="claude -m opus -j 1")
    ready = [[issue("a", failures=2), issue("b", failures=2), issue("c", failures=1)]]
    assert assigned(roster, ready, 3) == {"a": "claude opus", "c": "claude haiku"}
    roster.availability(roster.agents[0]).pause(0, None)
    assert assigned(roster, [[issue("d")]], 3) == {"d": "claude opus"}
    roster.availability(roster.fallback).pause(0, times.HOUR)
    assert assigned(roster, ready, 3) == {}
    assert assigned(roster, ready, 3, now=times.MINUTE) == {"a": "claude haiku"}


@pytest.mark.parametrize("max_attempts", [0, 1])
def test_a_first_attempt_is_never_the_fallbacks(max_attempts):
    roster = roster_of("claude", fallback="codex", max_attempts=max_attempts)
    assert assigned(roster, [[issue("a")]], 1) == {"a": "claude"}


def test_an_agent_is_written_like_the_pool():
    agent = read_agent("codex --model o5 -j 2 --label 'a b' --view v -- --oss", ["--more"])
    assert (agent.name, agent.jobs, agent.where) == (
        "codex o5",
        2,
        Filter(labels=["a b"], view="v"),
    )
    assert agent.command == ["codex", "--model", "o5", "--oss", "--more"]
    assert read_agent("./mine -- -x").program is None


@pytest.mark.parametrize(
    "text", ["", "claude --max-turns 3", "claude -j 0", "claude -j", "claude '"]
)
def test_an_agent_that_cannot_be_read_is_refused_with_its_grammar(text):
    with pytest.raises(InvalidInput, match="Cannot read the agent") as refusal:
        read_agent(text)
    assert "after `--`" in refusal.value.hint


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("07:00", "2027-01-02T07:00:00Z"),
        ("23:30", "2027-01-01T23:30:00Z"),
        ("90m", "2027-01-01T23:30:00Z"),
        ("2027-01-03 06:00", "2027-01-03T06:00:00Z"),
    ],
)
def test_until_is_the_next_such_time(text, stamp):
    assert read_until(text, times.to_instant("2027-01-01T22:00:00Z")) == times.to_instant(stamp)


@pytest.mark.parametrize("text", ["25:00", "", "2020-01-01", "soon"])
def test_until_refuses_what_is_past_or_no_time(text):
    with pytest.raises(InvalidInput, match="--until"):
        read_until(text, times.to_instant("2027-01-01T22:00:00Z"))
