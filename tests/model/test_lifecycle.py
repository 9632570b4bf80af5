"""What follows from a change of status."""

import pytest

from bd.errors import ClaimHeld, Refused
from bd.model import lifecycle

from support.issues import act, claimed, issue


def settled(before, by=None, config=None, **changes):
    after = {**before, **changes}
    lifecycle.settle(before, after, by or act(), config or {})
    return after


def test_a_close_ends_the_claim_and_a_reopening_drops_what_the_close_set():
    closed = settled(claimed(), status="closed")
    assert ("claim" in closed, closed["close_reason"]) == (False, "Closed")
    assert not settled(closed, status="open").keys() & {"closed_at", "close_reason", "assignee"}


def test_only_force_ends_the_claim_of_another_and_it_is_recorded():
    with pytest.raises(ClaimHeld):
        settled(claimed(), act("bob"), status="closed")
    assert (
        settled(claimed(), act("bob", force=True), status="closed")["events"][-1]["type"]
        == "forced"
    )


@pytest.mark.parametrize(
    ("before", "status", "code"),
    [(issue(), "in_progress", "needs_claim"), (issue(gated=True), "closed", "cannot_close")],
)
def test_refusals(before, status, code):
    with pytest.raises(Refused) as refusal:
        settled(before, status=status)
    assert refusal.value.code == code
