"""The back-off after a lost race."""

from bd.store.remote.pace import PushPace


def test_losses_widen_the_pause_but_long_waits_and_wins_narrow_it(ana):
    pace = PushPace(ana.api._ledger.branch)
    assert pace.delay() <= 0
    for _ in range(12):
        pace.note_loss(0.5, waited=0)
    assert pace.delay() > 3 and pace.expects_rivals()
    pace.note_loss(0.5, waited=100)
    assert pace.delay() < 2.1
    pace.note_win(was_alone=False)
    assert pace.delay() > 3
    pace.note_win(was_alone=True)
    assert pace.delay() <= 0 and not pace.expects_rivals()


def test_after_a_slow_try_even_a_long_wait_pauses_long(ana):
    pace = PushPace(ana.api._ledger.branch)
    pace.note_loss(6, waited=100)
    assert pace.delay() > 3
