"""Finding a secret in the forms that bd gives it."""

import pytest

from bd.model.secrets import Scrubber, replacements


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("a s3cret-t0ken b", "a X b"),
        ("close bd-a: Use s3cret-t…", "close bd-a: Use X…"),
        ("s3cret-t is not it", "s3cret-t is not it"),
    ],
)
def test_whole_and_cut_short(text, clean):
    assert Scrubber({"s3cret-t0ken": "X"}).text(text) == clean


def test_a_secret_of_several_lines_is_found_on_one():
    assert Scrubber({"BEGIN KEY\nabcdef": "\\1"}).text("BEGIN KEY abcdef.") == "\\1."


def test_what_a_rewrite_replaced():
    assert replacements("KEY=s3cret-t0ken. Go", "KEY=[redacted]. Go") == {
        "s3cret-t0ken": "[redacted]"
    }
    assert replacements("use s3cret-t0ken now", "use GONE now") == {"s3cret-t0ken": "GONE"}
    assert replacements("a simple plan", "a better plan") == {}
    assert replacements({"closed_at": "2026-01-01"}, {"closed_at": "2027-01-01"}) == {}
