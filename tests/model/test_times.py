import time

import pytest

from bd.errors import InvalidInput
from bd.model import times
from bd.model.readers import as_stamp

FRIDAY = times.to_instant("2027-01-29T10:00:00Z")


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("+6h", "2027-01-29T16:00:00Z"),
        ("-1d", "2027-01-28T10:00:00Z"),
        ("+1m", "2027-02-28T10:00:00Z"),
        ("1y", "2028-01-29T10:00:00Z"),
        ("Tomorrow", "2027-01-30T00:00:00Z"),
        ("next  friday", "2027-02-05T00:00:00Z"),
        ("2027-03-01", "2027-03-01T00:00:00Z"),
        ("25 Mar 2027", "2027-03-25T00:00:00Z"),
        ("March 5, 2027 2:30 PM", "2027-03-05T14:30:00Z"),
        ("2027/03/05", "2027-03-05T00:00:00Z"),
        ("2027-3-5", "2027-03-05T00:00:00Z"),
        ("25.03.2027", "2027-03-25T00:00:00Z"),
        ("3/25/2027 10:00 EST", "2027-03-25T15:00:00Z"),
        ("2027-03-01T09:00:00.123456789-07:00", "2027-03-01T16:00:00.123456Z"),
    ],
)
def test_dates_as_people_type_them(text, stamp):
    assert times.to_stamp(times.parse_when(text, FRIDAY)) == stamp


@pytest.mark.parametrize(
    "text",
    ["", "soon", "2027-13-01", "+999999y", "٢٠٢٧-٠١-٠١", "Mar 2027", "25 Mar", "27-03-25", "2027"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InvalidInput, match="not a date"):
        times.parse_when(text, FRIDAY)


def test_looking_back_a_bare_span_or_weekday_lies_behind():
    for text, stamp in {
        "1d": "2027-01-28T10:00:00Z",
        "-1d": "2027-01-28T10:00:00Z",
        "+1d": "2027-01-30T10:00:00Z",
        "monday": "2027-01-25T00:00:00Z",
        "next monday": "2027-02-01T00:00:00Z",
    }.items():
        assert times.to_stamp(times.parse_when(text, FRIDAY, looking_back=True)) == stamp


def test_a_due_day_lasts_until_it_is_over():
    dues = ("2027-01-28T00:00:00Z", "2027-01-29T00:00:00Z", "2027-01-29T09:00:00Z")
    assert [times.is_overdue(due, FRIDAY) for due in dues] == [True, False, True]


def test_in_a_length_of_time_m_means_minutes():
    assert times.parse_duration("1h 30m") == 90 * times.MINUTE
    for text in ("30", "0s", "-1h", "99999w"):
        with pytest.raises(InvalidInput):
            times.parse_duration(text)


@pytest.mark.parametrize("text", ["01/02/2027", "1.2.2027", "1 2 2027"])
def test_a_date_with_two_meanings_is_refused(text):
    with pytest.raises(InvalidInput, match="the day or the month could be first"):
        times.parse_when(text, FRIDAY)


# POSIX spells the zones 8 hours west of UTC, and 5.5 and 14 hours east of it, like this.
ZONES = ("UTC", "AAA8", "BBB-5:30", "CCC-14")


@pytest.fixture
def move_to(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    move("UTC")


@pytest.mark.parametrize("writer", ZONES)
@pytest.mark.parametrize("reader", ZONES)
def test_a_day_is_the_same_day_in_every_zone(move_to, writer, reader):
    move_to(writer)
    day = times.parse_date("25 Mar 2027", FRIDAY)
    assert times.to_instant(day) == times.parse_when("2027-03-25", FRIDAY)
    move_to(reader)
    start, end = (times.parse_when(text, FRIDAY) for text in ("2027-03-25", "2027-03-26"))
    assert (times.shown(day), times.begins(day)) == ("2027-03-25", start)
    assert (times.is_overdue(day, end - 1), times.is_overdue(day, end)) == (False, True)
    assert times.parse_date(day, FRIDAY) == as_stamp(day) == day


def test_a_time_that_falls_on_midnight_in_utc_is_no_day(move_to):
    move_to("AAA8")
    due = times.parse_date("2027-03-24 16:00", FRIDAY)
    assert (times.shown(due), as_stamp(due)) == ("2027-03-24 16:00", due)
    assert times.is_overdue(due, times.parse_when("2027-03-24 16:01", FRIDAY))


def test_a_day_stored_by_the_first_release_lasts_in_its_own_zone(move_to):
    move_to("AAA8")
    assert not times.is_overdue("2027-01-29T08:00:00Z", FRIDAY)


def test_work_is_spoken_exactly():
    assert [times.spoken_exactly(minutes) for minutes in (0, 1, 60, 270, 3000)] == [
        *("0 minutes", "1 minute", "1 hour", "4 hours 30 minutes", "50 hours")
    ]
