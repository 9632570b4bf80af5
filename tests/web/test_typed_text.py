"""Nobody's words are lost: neither by a save, nor before they are sent. In both browsers."""

import os

import pytest
from selenium.webdriver import Keys
from web import tabs

from bd.web import tokens

SAVE, NOTES, THEIRS = "#editor .primary", "#field-notes", "#was-notes"
COMMENT, REASON = "#timeline [name=text]", "#ask-close [name=text]"
FORCE = "#ask-close [name=force]"


@pytest.fixture(scope="module", params=[tabs.chromium, tabs.firefox])
def tab(request, tmp_path_factory):
    with request.param({**os.environ, "HOME": str(tmp_path_factory.mktemp("browser"))}) as driver:
        driver.set_window_size(1200, 700)
        yield tabs.Tab(driver)
        driver.get("about:blank")


def test_a_save_keeps_what_others_wrote_and_refuses_only_a_clash(solo, serve, tab):
    solo.add("a", notes="First", labels=["old"], design="\n kept\r\nas it is \x1b[0m")
    design, agent = solo.api.get("a")["design"], solo.tracker(actor="robin")
    editor = serve(solo).signing_in("/issues/bd-a/edit")

    tab.open(editor)
    tab.type(NOTES, "\nMine")
    tab.click(SAVE)
    tab.shows(".notice.done", "Saved")
    agent.note("a", "Robin's")
    tab.back()
    tab.type("#field-priority", "P0")
    tab.holds(NOTES, "First\nMine\nRobin's")
    tab.click(SAVE)
    tab.shows(".notice.done", "Saved")

    # A draft keeps the version that it began from, through a live update, a reload and Back.
    tab.open(editor)
    tab.type(NOTES, "\nMine again")
    tab.type("#field-labels", ", mine")
    agent.update("a", append_notes="Robin's again", add_labels=["robins"], title="Retitled")
    tab.holds("#field-title", "Retitled")
    tab.reload()
    tab.click("#editor h1 a")
    tab.shows("h1", "Retitled")
    tab.back()
    tab.holds(NOTES, "First\nMine\nRobin's\nMine again")
    tab.click(SAVE)
    tab.shows(".notice.done", "Saved")
    issue = solo.api.get("a")
    assert issue["notes"] == "First\nMine\nRobin's\nRobin's again\nMine again"
    assert (issue["labels"], issue["priority"]) == (["old", "robins", "mine"], 0)
    assert issue["design"] == design

    tab.open(editor)
    tab.type(NOTES, " and again")
    agent.update("a", notes="All <b>new</b>")
    tip = solo.tip()
    tab.click(SAVE)
    tab.shows("[role=alert]", "has changed Notes")
    tab.expect(NOTES, "it === document.activeElement")
    tab.expect(THEIRS, "it.getBoundingClientRect().bottom <= innerHeight")
    tab.type("#field-estimated_minutes", "soon")
    tab.click(SAVE)
    tab.shows("[role=alert]", "soon")
    tab.press("b")
    tab.holds(THEIRS, "All <b>new</b>")
    tab.reload()
    tab.holds(THEIRS, "All <b>new</b>")
    assert (solo.tip(), tab.driver.current_url) == (tip, editor.partition("?")[0])
    tab.type("#field-estimated_minutes", Keys.BACKSPACE * 4)
    tab.click(SAVE)
    tab.shows(".notice.done", "Saved")
    assert solo.api.get("a")["notes"] == f"{issue['notes']} and again"

    tab.back()
    tab.lacks(THEIRS)
    tab.type("#field-title", " for nothing")
    tab.click("#editor button[data-discard]")
    tab.reload()
    tab.holds("#field-title", "Retitled")


def test_a_draft_survives_all_but_sending_and_discarding(ana, serve, tab):
    ana.add("first", labels=["m"])
    ana.add("a", blocked_by=["first"], labels=["p"])
    agent, board = ana.tracker(actor="robin"), serve(ana)

    tab.open(board.signing_in("/issues/bd-a"))
    tab.type(COMMENT, "Half a thought")
    for button, words in (("#blockers button", "no longer depends"), ("#sync button", "Synced")):
        tab.click(button)
        tab.shows(".notice.done", words)
    tab.click("#actions > form .primary")
    tab.shows(".notice.done", "Claimed")
    tab.click("#ask-release summary")
    tab.expect("#ask-release textarea", "it === document.activeElement")

    # The form goes while its field is still empty, and the keys that follow are no shortcuts.
    ana.api.release("a")
    tab.shows("#unsent", "Release note for bd-a")
    tab.press("big")
    tab.reload()
    tab.holds("#unsent textarea", "big")
    tab.click("#unsent button")
    tab.lacks("#unsent")

    tab.click("#ask-close summary")
    tab.type(REASON, "Not ")
    agent.close("a")
    tab.shows("#unsent", "Reason to close bd-a")
    tab.press("being ")
    agent.reopen("a")
    agent.claim("a")
    tab.shows("#status", "In progress")
    tab.press("built")
    tab.click("#ask-close button")
    tab.shows("[role=alert]", "or tick “Force it”")
    tab.click(FORCE)
    agent.comment("a", "Nearly there")
    tab.has_heard_of(ana)
    tab.expect(FORCE, "it.checked")
    # The tick was about robin's claim.
    agent.release("a")
    ana.tracker(actor="sam").claim("a")
    tab.has_heard_of(ana)
    tab.expect(FORCE, "!it.checked")
    tab.click(FORCE)
    tab.click("#ask-close button")
    tab.shows("#outcome", "Not being built")

    tab.click(".brand")
    tab.type("#filter-label", "p")
    tab.lacks("[id='card:bd-first']")
    ana.add("b", labels=["a-label", "n"])
    tab.has_heard_of(ana)
    tab.type("[name=q]", "thought")
    tab.expect("body", "location.search === '?q=thought&label=p'")
    tab.holds("#filter-label", "p")
    tab.back()
    tab.holds(COMMENT, "Half a thought")
    tab.click("#timeline form button")
    tab.shows("#timeline ol", "Half a thought")
    tab.reload()
    tab.holds(COMMENT, "")

    for name in ("first", "b"):
        agent.escalate(name, f"What of {name}?")
    tab.open(board.signing_in("/needs-you"))
    first, second = (f"[id^='escalations:bd-{name}:']" for name in ("first", "b"))
    tab.type(f"{first} textarea", "Let me think")
    tab.type(f"{second} textarea", "Drop it")
    tab.click(f"{second} button")
    tab.expect(second, "it.matches('.settled')")
    tab.holds(f"{first} textarea", "Let me think")
    board.stop()
    tab.click(f"{first} button")
    tab.shows("[role=alert]", "not answering")
    tab.holds(f"{first} textarea", "Let me think")


def test_a_draft_outlasts_a_restart_and_a_sign_out(solo, serve, tab):
    solo.add("a")
    board = serve(solo)
    tab.open(tokens.opening_page(board.site.key, board.signing_in("/issues/bd-a")))
    tab.type(COMMENT, "Half a thought")
    tab.expect("#timeline form.drafted", "it")
    assert tab.driver.current_url == f"{board.url}/issues/bd-a"
    board.stop()
    board = serve(solo, port=board.port)
    tab.reload()
    tab.holds(COMMENT, "Half a thought")

    board.stop()
    board = serve(solo, port=board.port, new_token=True)
    tab.shows("#offline", "not signed in")
    tab.click("#timeline form .primary")
    tab.shows(".notice.error", "bd serve --open")
    tab.reload()
    tab.shows("body", "not signed in")
    tab.open(board.signing_in("/issues/bd-a"))
    tab.holds(COMMENT, "Half a thought")
