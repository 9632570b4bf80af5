"""Saving a form that others have overtaken."""

import pytest

from bd.errors import RevisionChanged

from support.world import sync


def test_what_others_changed_meanwhile_is_merged_even_from_the_remote(ana, bob):
    ana.add("epic", issue_type="epic")
    ana.add("x", notes="One", labels=["old", "kept"], description="a\nb\nc")
    sync(ana, bob)
    bob.api.update("x", append_notes="Theirs", add_labels=["theirs"], description="A\nb\nc")
    bob.api.claim("x")
    changes = {
        "notes": ("One", "One\nMine"),
        "labels": ("kept, old", "kept, mine"),
        "description": ("a\nb\nc", "a\nb\nC"),
        "estimated_minutes": ("", "2h"),
        "parent": ("", "epic"),
    }
    saved = ana.api.revise("x", changes)
    assert {name: saved[name] for name in changes} == {
        "notes": "One\nTheirs\nMine",
        "labels": ["kept", "theirs", "mine"],
        "description": "A\nb\nC",
        "estimated_minutes": 120,
        "parent": "bd-epic",
    }
    assert saved["claim"]["actor"] == "bob"
    cleared = ana.api.revise("x", {"parent": ("bd-epic", ""), "notes": (saved["notes"], "")})
    assert not {"parent", "notes"} & cleared.keys()


def test_a_clash_names_its_fields_and_saves_nothing(solo):
    lost = [{"field": "title", "value": "Mine"}]
    solo.load([{"id": "bd-x", "conflicts": lost}, {"id": "bd-p"}, {"id": "bd-q"}])
    solo.api.update("x", title="Theirs", assignee="robin", parent="p", priority=0)
    tip = solo.tip()
    changes = {"title": ("bd-x", "Mine"), "assignee": ("", "sam"), "parent": ("", "q")}
    with pytest.raises(RevisionChanged) as refusal:
        solo.api.revise("x", changes | {"priority": ("2", "0"), "notes": ("", "New")})
    assert (sorted(refusal.value.fields), solo.tip()) == (["assignee", "parent", "title"], tip)
    assert solo.api.revise("x", {"title": ("Theirs", "Agreed")})["conflicts"] == lost
