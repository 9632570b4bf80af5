"""The table of fields, and the types that mirror it."""

from bd.model.edits import IssueFields
from bd.model.fields import FIELDS, SETTABLE
from bd.model.issue import Issue


def test_the_types_name_the_fields_of_the_table():
    assert Issue.__annotations__.keys() - {"peer"} == FIELDS.keys()  # `peer` is never stored
    assert {"title", *IssueFields.__annotations__} == set(SETTABLE)
