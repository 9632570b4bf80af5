"""The waiters of a clone share one poll, which slows down while nothing changes."""

from types import SimpleNamespace

from bd.store.remote import poll


def test_one_poll_for_all_that_slows_down_until_a_change(ana, monkeypatch):
    now, waiters = [1e9], [ana.tracker()._ledger.branch for _ in range(5)]
    monkeypatch.setattr(poll, "time", SimpleNamespace(time=lambda: now[0]))

    def polls_in(seconds):
        count = 0
        for _ in range(seconds):
            now[0] += 1
            count += sum(map(poll.is_my_turn, waiters))
        return count

    assert 5 <= polls_in(60) <= 13
    polls_in(300)
    assert polls_in(60) <= 2
    ana.add("x")
    assert polls_in(2) >= 1
