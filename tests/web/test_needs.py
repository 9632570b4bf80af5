"""The kinds of Needs you that concern changes and people."""

import re

from support.world import sync


def listed(board):
    return re.findall(r'<article id="(\w+):bd-(\w+)"', board.request("/needs-you").text)


def test_changes_notices_and_stranded_work_have_their_sections(ana, bob, offer, serve):
    offer(bob, "back", {"back": "b\n"})
    offer(ana, "new", {"new": "n\n"})
    sync(bob, ana)
    ana.api.reject("back", "Not <b>yet</b>")
    ana.add("yours", assignee="bob")
    ana.add("talk", description="Ask @bob")
    ana.add("gone")
    ana.add("left", blocked_by=["bd-gone"])
    ana.api.close("gone", not_planned=True)
    sync(ana, bob)
    board = serve(bob)
    assert listed(board) == [
        ("reviews", "new"),
        ("sent_back", "back"),
        ("assigned", "yours"),
        ("mentions", "talk"),
        ("stranded", "left"),
    ]
    page = board.request("/needs-you").text
    for part in (
        "<title>(5)",
        "/issues/bd-new/review",
        "Not &lt;b&gt;yet",
        "Ask @bob",
        "Drop this",
    ):
        assert part in page
    assert "Go on without it" in board.request("/issues/bd-left").text
    assert "Go on without it</" not in serve(bob, read_only=True).request("/needs-you").text


def test_opening_an_issue_is_a_look_at_it_and_a_live_update_is_not(solo, serve):
    solo.add("a")
    solo.tracker(actor="robin").comment("a", f"Look, @{solo.api.identity.actor}")
    board = serve(solo)
    board.request("/issues/bd-a", headers={"X-Script": "poll"})
    serve(solo, read_only=True).request("/issues/bd-a")
    assert listed(board) == [("mentions", "a")]
    assert "<title>bd-a" in board.request("/issues/bd-a").text
    assert (listed(board), solo.api.needs_you()["mentions"]) == ([], [])
