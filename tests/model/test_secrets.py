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


def test_a_number_can_be_a_secret():
    assert Scrubber({"8675309": "X"}).data({"pin": 8675309, "n": 1}) == {"pin": "X", "n": 1}


def test_only_a_key_that_was_cut_short_may_end_in_part_of_it():
    scrubber = Scrubber({"production_Xy12": "X"})
    assert scrubber.key("deploy-to-production") == "deploy-to-production"
    assert scrubber.key("a-b-c-d-e-f-g-production") == "a-b-c-d-e-f-g-redacted"


def test_what_a_redaction_replaced_is_known_exactly():
    old, new = "a p@(ss);x, [redacted] or b c d e", "a [redacted], [redacted] or [redacted]"
    assert set(replacements(old, new)) == {"p@(ss);x", "b c d e"}
    assert set(replacements(["label-1", "s3cret"], ["[redacted]", "label-1"])) == {"s3cret"}


def test_what_a_rewrite_replaced():
    assert replacements("KEY=s3cret-t0ken. Go", "KEY=[redacted]. Go") == {
        "s3cret-t0ken": "[redacted]"
    }
    assert replacements("use s3cret-t0ken now", "use GONE now") == {"s3cret-t0ken": "GONE"}
    assert replacements("a simple plan", "a better plan") == {}
    assert replacements({"closed_at": "2026-01-01"}, {"closed_at": "2027-01-01"}) == {}
