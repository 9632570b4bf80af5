"""Errors as programs see them."""

from bd.errors import RemoteError


def test_the_text_of_an_error_has_what_was_added_to_its_message():
    error = RemoteError("Cannot reach origin")
    error.message += "\n2 changes not pushed"
    assert str(error) == "Cannot reach origin\n2 changes not pushed"
