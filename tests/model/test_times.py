import pytest

from bd.errors import InvalidInput
from bd.model import times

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
        ("2027-03-01T09:00:00.123456789-07:00", "2027-03-01T16:00:00.123456Z"),
    ],
)
def test_dates_as_people_type_them(text, stamp):
    assert times.to_stamp(times.parse_when(text, FRIDAY)) == stamp


@pytest.mark.parametrize("text", ["", "soon", "01/02/2027", "2027-13-01", "+999999y", "٢٠٢٧-٠١-٠١"])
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
