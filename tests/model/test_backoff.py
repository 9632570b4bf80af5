from bd.model.backoff import Backoff


def test_a_pause_starts_at_the_shortest_and_grows_to_the_longest():
    assert [Backoff(1, 30).after(pause) for pause in (0, 1, 2, 16, 30)] == [1, 2, 4, 30, 30]
    assert Backoff(1, 30, growth=1.5).after(2) == 3
