"""Who may act on a claim."""

import pytest

from bd.errors import ClaimHeld
from bd.model import claims, times

from support.issues import act, claimed, issue


@pytest.mark.parametrize(
    ("holder", "other", "may"),
    [
        (act(), act(), True),
        (act(), act(worker="wt-2"), False),
        (act(), act(worker="wt-2", minutes=61), True),
        (act(), act("bob"), False),
        (act(worker="one", named=True), act(worker="two", named=True), False),
        (act(worker="one", named=True), act(), False),
    ],
)
def test_the_holders_name_is_enough_only_once_the_lease_is_over(holder, other, may):
    assert claims.may_act(claimed(holder), other) is may


def test_a_person_may_commit_for_an_agent_of_their_name():
    held = claimed(act(worker="one", named=True))
    assert claims.may_commit(held, act().who)
    assert not claims.may_commit(held, act(worker="two", named=True).who)


def test_a_takeover_waits_for_slow_clocks_and_displaces_the_holder():
    held = claimed()
    with pytest.raises(ClaimHeld):
        claims.take(held, act(worker="wt-2", minutes=60.5), times.HOUR, None)
    claims.take(held, act(worker="wt-2", minutes=61), times.HOUR, None)
    assert (held["claim"]["token"], claims.may_act(held, act())) == (2, False)


def test_only_a_named_worker_may_ask_twice():
    named = act(worker="one", named=True)
    held = claimed(named)
    claims.take(held, named, times.HOUR, None)
    assert held["claim"]["token"] == 1
    with pytest.raises(ClaimHeld):
        claims.take(claimed(), act(), times.HOUR, None)


def test_an_inherited_claim_is_held_but_claiming_it_again_is_a_takeover():
    held = claimed()
    first, second = act(worker="wt-2", minutes=70), act(worker="wt-3", minutes=70)
    first.who.inherited = second.who.inherited = {held["claim"]["id"]: "wt-1"}
    assert claims.is_holder(held["claim"], first.who)
    claims.take(held, first, times.HOUR, None)
    assert (held["claim"]["token"], claims.may_act(held, second)) == (2, False)


def test_the_steps_of_the_work_belong_to_the_holder_or_to_whoever_landed_it():
    assert claims.not_holder(claimed(), act()) is None
    assert claims.not_holder(claimed(), act("bob"))["code"] == "claim_held"
    landed = issue(status="in_review", landing={"actor": "ana"})
    assert claims.not_holder(landed, act()) is None
    assert claims.not_holder(landed, act("bob"))["code"] == "not_claimed"
