"""Finding how much of a stack passes the check."""

import math

from hypothesis import given
from hypothesis import strategies as st

from bd.work.splitting import split

counts, widths = st.integers(1, 200), st.integers(1, 3)


def run(count, width, verdict):
    """The result, and each round of checks as the verdicts by length."""
    rounds = []

    def passes(lengths):
        assert len(set(lengths)) == len(lengths) <= width
        assert all(1 <= length <= count for length in lengths)
        rounds.append({length: verdict(length) for length in lengths})
        return list(rounds[-1].values())

    return split(count, passes, lambda: width), rounds


@given(counts, widths)
def test_a_good_stack_is_checked_once(count, width):
    assert run(count, width, lambda _: True) == ((count, 0), [{count: True}])


@given(counts, widths, st.data())
def test_the_first_bad_change_is_found_in_logarithmic_time(count, width, data):
    bad = data.draw(st.integers(1, count))
    result, rounds = run(count, width, lambda length: length < bad)
    assert result == (bad - 1, 0)
    assert len(rounds) <= 2 + math.ceil(math.log(count, width + 1))


@given(counts, widths, st.randoms(use_true_random=False))
def test_whatever_the_check_says_only_what_passed_is_merged_and_blame_takes_two_failures(
    count, width, random
):
    (good, _), rounds = run(count, width, lambda _: random.random() < 0.5)
    verdicts = [verdict for each in rounds for verdict in each.items()]
    assert good == 0 or (good, True) in verdicts
    assert good == count or verdicts.count((good + 1, False)) >= 2


@given(counts, widths)
def test_a_failure_that_does_not_repeat_is_a_flake_and_blames_nobody(count, width):
    verdicts = iter([False])
    assert run(count, width, lambda _: next(verdicts, True))[0] == (count, 1)
