"""The back-off after a lost race."""

from concurrent.futures import ThreadPoolExecutor, wait

from bd.store.remote.pace import PushPace, turn_at


def test_losses_widen_the_pause_but_long_waits_and_wins_narrow_it(ana):
    pace = PushPace(ana.api._ledger.branch)
    assert pace.delay() <= 0
    for _ in range(12):
        pace.note_loss(1, waited=0)
    assert pace.delay() > 3 and pace.expects_rivals()
    pace.note_loss(1, waited=100)
    assert pace.delay() < 2.1
    pace.note_win(1, was_alone=False)
    assert pace.delay() > 3
    pace.note_win(1, was_alone=True)
    assert pace.delay() <= 0 and not pace.expects_rivals()


def test_after_a_slow_try_even_a_long_wait_pauses_long(ana):
    pace = PushPace(ana.api._ledger.branch)
    pace.note_loss(6, waited=100)
    assert pace.delay() > 3


def test_a_quick_try_ends_a_long_pause(ana):
    pace = PushPace(ana.api._ledger.branch)
    for _ in range(12):
        pace.note_loss(2, waited=0)
    pace.note_loss(0.05, waited=0)
    assert pace.delay() < 0.3
    pace.note_loss(6, waited=0)
    pace.note_win(0.05, was_alone=False)
    assert pace.delay() <= 0 and pace.expects_rivals()


def test_a_clone_that_must_fetch_waits_in_line_at_a_remote_on_this_machine(ana, bob, monkeypatch):
    ana.add("x")
    ana.api.sync()
    bob.api.sync()
    ana.api.comment("x", "Now the guess of the other clone is wrong")
    ana.api.sync()
    monkeypatch.setattr("bd.store.remote.pace._LONGEST_IN_LINE", 600)
    with ThreadPoolExecutor() as pool:
        with turn_at(str(ana.world.remote)):
            claim = pool.submit(bob.api.claim, "x")
            assert wait([claim], timeout=1).not_done
        assert claim.result()[0]["claim"]["lock"] == "remote"


def test_a_line_that_stalls_or_cannot_be_joined_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr("bd.store.remote.pace._LONGEST_IN_LINE", 0.05)
    with turn_at(str(tmp_path)), turn_at(str(tmp_path)), turn_at(str(tmp_path / "missing")):
        assert list(tmp_path.iterdir()) == []
