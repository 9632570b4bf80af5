"""A pool's record: when it needs a person, and whose turn it is to merge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bd.errors import InvalidDocument
from bd.model import pools, times

from support.issues import NOW


def minute(number):
    return NOW + number * times.MINUTE


def record(name="p", *, started=0, updated=0, **fields):
    """A record that lasts for ten minutes after its update."""
    return {
        "name": name,
        "run": "r",
        "actor": "ana",
        "machine": "box",
        "started_at": times.to_stamp(minute(started)),
        "updated_at": times.to_stamp(minute(updated)),
        "expires_at": times.to_stamp(minute(updated + 10)),
        **fields,
    }


def test_a_pool_needs_a_person_if_it_has_stopped_gone_silent_or_cannot_deliver():
    records = [
        record("well", updated=5),
        pools.stopped(record("stopped", updated=5), "The disk is full.", minute(5)),
        record("silent"),
        record("held", updated=5, cause="main fails."),
    ]
    assert {it["name"]: it["message"] for it in pools.in_trouble(records, minute(10))} == {
        "stopped": "ana on box stopped 5 minutes ago. The disk is full.",
        "silent": "ana on box was last heard from 10 minutes ago. It was killed or cut off.",
        "held": "ana on box cannot deliver. main fails.",
    }


def test_only_a_pool_that_began_after_the_trouble_clears_it():
    stopped = pools.stopped(record(), "Why", minute(5))
    assert pools.is_outdated_by(stopped, record(started=6), minute(7))
    assert not pools.is_outdated_by(stopped, record(started=4), minute(7))
    assert not pools.is_outdated_by(record(), record(started=6), minute(7))
    assert pools.is_outdated_by(record(), record(started=6), minute(10))


def test_rivals_are_the_other_running_pools_with_the_same_target():
    own, rival = record("own", target="main"), record("rival", target="main")
    others = [
        record("elsewhere", target="next"),
        record("reviews"),
        record("silent", updated=-10, target="main"),
        pools.stopped(record("stopped", target="main", place=1), "Why", NOW),
    ]
    assert pools.rivals_of(own, [own, rival, *others], NOW) == [rival]
    assert "place" not in others[-1]


@given(st.lists(st.integers(1, 3), min_size=1, max_size=5))
def test_exactly_one_pool_in_line_has_the_turn_even_if_places_are_equal(places):
    line = [record(f"p{n}", place=place) for n, place in enumerate(places)]
    everyone = [*line, record("not-in-line")]
    turns = [it for it in line if pools.has_turn(it, pools.rivals_of(it, everyone, NOW))]
    assert [it["place"] for it in turns] == [min(places)]


def test_the_later_version_of_a_record_stands_whole():
    old, new = record(cause="Why", place=1), record(updated=1)
    for sides in ((old, new), (new, old)):
        assert pools.merge_pool({}, *sides) == {**new, "conflicts": []}


@pytest.mark.parametrize("odd", [{"expires_at": "soon"}, {"place": "first"}, {"run": None}])
def test_a_record_that_the_rules_could_not_read_is_refused(odd):
    assert pools.normalize_pool(record(place=2)).items() >= record(place=2).items()
    with pytest.raises(InvalidDocument):
        pools.normalize_pool(record(**odd))
