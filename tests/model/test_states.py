"""An issue has one state."""

import pytest

from bd.model.states import Situation, state_of


@pytest.mark.parametrize(
    ("situation", "state"),
    [
        (Situation("open"), "ready"),
        (Situation("open", is_blocked=True), "blocked"),
        (Situation("open", is_hidden=True), "deferred"),
        (Situation("open", is_epic=True), "open"),
        (Situation("open", is_workable=False), "open"),
        (Situation("deferred", is_hidden=True, is_blocked=True), "deferred"),
        (Situation("deferred"), "ready"),
        (Situation("blocked", is_hidden=True), "blocked"),
        (Situation("hooked"), "claimed"),
        (Situation("in_progress", is_blocked=True), "claimed"),
        (Situation("in_review"), "in_review"),
        (Situation("deleted"), "closed"),
        (Situation("triage"), "open"),
    ],
)
def test_the_state_follows_from_the_situation(situation, state):
    assert state_of(situation) == state
