"""What an edge means."""

import pytest

from bd.model.edges import waits_for_any_child


@pytest.mark.parametrize(
    ("edge", "is_any"),
    [
        ({"depends_on_id": "bd-how-many-children"}, False),
        ({"created_by": "any-children"}, False),
        ({"metadata": '{"gate": "all-children", "note": "not any-children"}'}, False),
        ({"metadata": '{"gate":"any-children"}'}, True),
        ({"metadata": {"gate": "any-children"}}, True),
        ({"metadata": {"gate": "any-children"}, "type": "blocks"}, False),
    ],
)
def test_only_the_gate_in_the_metadata_makes_one_child_enough(edge, is_any):
    assert waits_for_any_child({"depends_on_id": "bd-a", "type": "waits-for", **edge}) is is_any
