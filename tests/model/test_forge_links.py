"""The rules for an issue that is linked to one on a forge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bd.model.events import Act, Identity
from bd.model.fields import normalize, with_defaults
from bd.model.forge_incoming import IssueSighting, take_in
from bd.model.forge_links import (
    Deed,
    ForgeComment,
    ForgeIssue,
    ForgeLink,
    link_of,
    set_link,
)
from bd.model.forge_outgoing import owed_by, published
from bd.model.proposals import is_held_by_forge

ACT = Act(Identity("ana", "here"), 10**15, "operation")
THERE = ForgeIssue(1, "https://x/a/b/issues/1", "eve", False, "T", "B", ("agent",), "open", 1, 50)
LINK = ForgeLink("x 1", 1, THERE.url, "agent", "L1", labels=("agent",), text=THERE.text, text_at=50)


def issue(**fields):
    return normalize(with_defaults({"id": "bd-a", "title": "T", **fields}, ACT.stamp))


def taken_in(here, there=THERE, link=LINK, **seen):
    sighting = IssueSighting(link, there, writers=frozenset({"mira"}), **seen)
    take_in(here, sighting, ACT, lambda: None)
    return normalize(here)


@pytest.mark.parametrize("was_open", [True, False])
@pytest.mark.parametrize("is_open_here", [True, False])
@pytest.mark.parametrize("is_open_there", [True, False])
def test_the_side_that_has_changed_decides_the_state(was_open, is_open_here, is_open_there):
    here = taken_in(
        issue(status="open" if is_open_here else "closed"),
        THERE._replace(state="open" if is_open_there else "completed"),
        LINK._replace(is_open=was_open),
    )
    sent = owed_by(here, link_of(here)).state
    wanted = is_open_here if is_open_there == was_open else is_open_there
    assert (here["status"] == "open") == wanted
    assert sent == (None if is_open_there == wanted else "open" if wanted else "completed")


@pytest.mark.parametrize(
    ("deeds", "is_held"),
    [
        ([], True),  # the history lags, and the author is an outsider
        ([Deed("edited", "mira", 60)], False),
        ([Deed("edited", "eve", 50)], True),
        ([Deed("edited", "", 60)], True),  # an account that was deleted
        ([Deed("edited", "eve", 40), Deed("edited", "mira", 60)], False),
        ([Deed("edited", "eve", 55), Deed("edited", "mira", 60)], True),
        ([Deed("edited", "eve", 55), Deed("labelled", "mira", 60, "Agent", "L2")], False),
        ([Deed("edited", "eve", 55), Deed("labelled", "eve", 60, "agent", "L2")], True),
        ([Deed("labelled", "mira", 55, "agent", "L2"), Deed("edited", "eve", 60)], True),
    ],
)
def test_new_text_waits_unless_someone_with_write_access_stands_behind_it(deeds, is_held):
    deeds = [Deed("labelled", "mira", 10, "agent", "L1"), *deeds]
    here = taken_in(issue(), THERE._replace(body="New", updated=60), deeds=deeds)
    assert (here["description"], is_held_by_forge(here)) == ("New", is_held)


def test_an_outsiders_edit_of_a_closed_issue_waits_once_it_is_reopened():
    edited = THERE._replace(body="New", state="completed", updated=60)
    deeds = [Deed("labelled", "mira", 10, "agent", "L1"), Deed("edited", "eve", 60)]
    closed = issue(status="closed", description="B")
    here = taken_in(closed, edited, LINK._replace(is_open=False), deeds=deeds)
    assert here["description"] == "B"
    deeds.append(Deed("reopened", "mira", 70))
    here = taken_in(here, edited._replace(state="open"), link_of(here), deeds=deeds)
    assert (here["description"], is_held_by_forge(here)) == ("New", True)


@pytest.mark.parametrize(("labelled_at", "is_held"), [(55, True), (65, False)])
def test_only_a_later_labelling_approves_an_outsiders_reopening(labelled_at, is_held):
    deeds = [Deed("labelled", "mira", labelled_at, "agent", "L2"), Deed("reopened", "eve", 60)]
    here = taken_in(issue(status="closed"), link=LINK._replace(is_open=False), deeds=deeds)
    assert is_held_by_forge(here) == is_held


@pytest.mark.parametrize(
    "body",
    [
        "a <!-- hidden --> b",
        "\\`<!-- hidden -->`",
        "<div>\n```\n<!-- hidden -->\n```\n</div>",
        "- item\n\n    <!-- hidden -->",
    ],
)
def test_what_the_labeller_could_not_see_is_removed(body):
    assert "hidden" not in taken_in(issue(), THERE._replace(body=body))["description"]


def test_a_published_issue_comes_back_without_invisible_characters():
    here = issue(title="Tell @mira", description="Install @types/node")
    title, body = published(here)
    there = THERE._replace(author="mira", title=title, body=f"{body} now")
    here = taken_in(here, there, LINK._replace(label=""))
    assert (here["title"], here["description"]) == ("Tell @mira", "Install @types/node now")


@pytest.mark.parametrize("kind", ["duplicates", "supersedes"])
def test_an_issue_that_another_replaces_is_not_closed_as_completed(kind):
    here = issue(status="closed", dependencies=[{"depends_on_id": "bd-b", "type": kind}])
    assert owed_by(here, LINK).state == "not_planned"


def test_outsiders_cannot_fill_the_file_or_crowd_out_a_writer():
    flood = [ForgeComment(it, 1, "eve", False, "x" * 65_000, it) for it in range(1, 300)]
    here = taken_in(issue(), comments=[*flood, ForgeComment(300, 1, "mira", False, "Go", 300)])
    assert (len(here["comments"]), here["comments"][-1]["text"]) == (101, "Go")
    assert len(here["comments"][0]["text"]) < 5100


def test_what_was_redacted_here_does_not_come_back():
    comments = [ForgeComment(1, 1, "mira", False, "The password is hunter2", 1)]
    here = taken_in(issue(description="[redacted]"), comments=comments)
    here["comments"][0]["text"] = "[redacted]"
    again = taken_in(here, link=link_of(here), comments=comments)
    assert (again["description"], again["comments"][0]["text"]) == ("[redacted]", "[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "@mira",
        "(@acme/team)",
        "&#64;mira",
        "_@mira_",
        "- item\n\n    @mira in a list",
        "\\`@mira`",
        "<div>\n```\n@mira\n```\n</div>",
    ],
)
def test_a_published_issue_mentions_nobody(text):
    body = published(issue(description=text))[1]
    assert body.count("\u2060") == 1
    assert body.replace("\u2060", "").endswith(text)


@pytest.mark.parametrize("text", ["me@example.com", "`@x`", "```\n@x\n```", "a @ b", "    @x"])
def test_code_and_addresses_are_published_as_they_are(text):
    assert published(issue(description=text))[1].endswith(f"\n\n{text}")


JUNK = st.recursive(st.none() | st.booleans() | st.integers(0, 9) | st.text("a 1"), st.lists)


@given(st.dictionaries(st.sampled_from(ForgeLink._fields), JUNK))
def test_any_stored_link_is_read_and_written_back_alike(stored):
    here = issue(forge_link={**stored, "repository": "x 1"})
    link = link_of(here)
    owed_by(here, link).in_words()
    set_link(here, link)
    assert link_of(normalize(here)) == link
