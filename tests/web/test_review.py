"""Reading a change on the board, and deciding on it."""

import html
import re

from playwright.sync_api import expect

from bd.git.offered import Offered
from bd.web import actions

from support.world import sync

PAGE = "/issues/bd-x/review"
POLL = {"X-Script": "poll"}


def words(reply):
    main = reply.text.partition("</header>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def decide(board, action, commit, **fields):
    version = actions.version(board.site.reader.get("bd-x"))
    shown = {"form": "review", "id": "bd-x", "commit": commit, "version": version}
    return board.post(PAGE, action=action, **shown, **fields)


def add_commit(clone, files):
    clone.git("switch", "-q", "bd/bd-x")
    commit = clone.commit("More\n\nRefs: bd-x", files)
    clone.git("push", "-q", "origin", "bd/bd-x")
    return commit


def test_opening_fetches_the_change_and_a_live_update_does_not(ana, bob, offer, serve, monkeypatch):
    commit = offer(ana, "x", {"x.py": "import os\n"}, note="It **works**")
    sync(ana, bob)
    board = serve(bob)
    fetches, fetch = [], Offered.fetch
    monkeypatch.setattr(Offered, "fetch", lambda it: fetches.append(fetch(it)))
    assert "is not in this clone" in words(board.request(PAGE, headers=POLL))
    opened = board.request(PAGE)
    for part in ("<strong>works</strong>", '<span class="keyword">import</span>', "Do x", commit):
        assert part in opened.text
    update = board.request(PAGE, headers=POLL).text
    assert (f'data-pin="{commit}"' in update, 'class="lines"' in update) == (True, False)
    assert len(fetches) == 1
    for path in ("/", "/issues/bd-x"):
        assert f'href="{PAGE}"' in board.request(path).text


def test_a_diff_is_text_and_what_cannot_be_drawn_is_named(solo, offer, serve):
    files = {
        '"><img src=x>\u202e\n.html': "<script>alert(1)</script>\x1b[2J\u202e\r\n",
        "logo.png": "\0secret",
        "huge.txt": "filler\n" * 10_001,
        "empty": "",
    }
    offer(solo, "x", files, push=False)
    reply = serve(solo).request(PAGE)
    shown = re.sub(r'data-path="[^"]*"', "", reply.text)
    assert not re.search("<img src=x|<script>|[\x1b\u202e\r]|secret|filler", shown)
    for part in (
        '"><img src=x> \\u202e \\n .html',
        "\\x1b [2J \\u202e \\r",
        "logo.png added This file is binary",
        "huge.txt added +10,001 −0 This is too large to show",
        "empty added No lines have changed",
    ):
        assert part in words(reply)


def test_a_change_that_cannot_be_had_says_why_and_can_be_sent_back(ana, bob, offer, serve):
    offer(ana, "x", {"x": "x\n"}, push=False)
    ana.add("other")
    sync(ana, bob)
    board = serve(bob)
    reply = board.request(PAGE)
    assert "could not be fetched Where it was made, run git push origin bd/bd-x" in words(reply)
    assert 'value="accept"' not in reply.text
    assert decide(board, "accept", "").status == 404
    assert decide(board, "send_back", "", text="Push it").status == 303
    assert bob.api.get("x")["status"] == "open"
    assert "has no change in review" in words(board.request("/issues/bd-other/review"))
    assert board.request("/issues/bd-none/review").status == 404


def test_a_verdict_is_for_the_commit_that_was_shown(ana, bob, offer, serve):
    shown = offer(ana, "x", {"x": "x\n"})
    sync(ana, bob)
    board = serve(bob)
    later, tip = add_commit(ana, {"y": "y\n"}), bob.tip()
    for action, commit in (("accept", shown), ("send_back", shown), ("accept", "")):
        refused = decide(board, action, commit, text="My words")
        assert "has changed since you saw it" in words(refused)
        assert "My words</textarea>" in refused.text
    assert bob.tip() == tip
    assert decide(board, "accept", later, text="Good", **{"note:k:new:1:y": "Nice"}).status == 303
    verdict = bob.api.get("x")["events"][-1]
    assert (verdict["commit"], verdict["note"]) == (later, "Good\n\ny:1: Nice")
    assert "Accepted by bob" in words(board.request("/"))
    assert "bob accepted the change: Good" in words(board.request("/issues/bd-x"))
    add_commit(ana, {"z": "z\n"})
    assert "Changed since it was accepted" in words(board.request(PAGE))


def test_notes_on_lines_reach_the_next_attempt(solo, offer, serve):
    commit = offer(solo, "x", {"x": "x\n"}, push=False)
    board = serve(solo)
    unusable = {"note:k:new:1:x": " ", "note:k:new:one:x": "Not a line"}
    assert "needs a reason" in words(decide(board, "send_back", commit, **unusable))
    notes = {"note:k:new:12:a:b.py": "Name it", "note:k:old:3:c.py": "Keep it"}
    assert decide(board, "send_back", commit, text="Nearly", **notes).status == 303
    [claimed] = solo.api.claim("x")
    assert claimed["handoff"]["text"] == (
        "Nearly\n\na:b.py:12: Name it\n\nc.py:3 (before the change): Keep it"
    )


def test_a_refused_close_offers_review_and_drop(solo, offer, serve):
    offer(solo, "x", {"x": "x\n"}, push=False)
    board = serve(solo)
    refused = words(board.post("/issues/bd-x", action="close", form="close", id="bd-x"))
    assert "Accept it under “Review the change”, or drop it with “Drop…”." in refused
    assert "--" not in refused
    assert board.post("/issues/bd-x", action="drop", id="bd-x", text="Too dear").status == 303
    assert solo.api.get("x")["is_dropped"]
    page = words(board.request("/issues/bd-x"))
    assert "Status Dropped" in page
    assert re.findall(r"(?:dropped|closed) it\S* \w+ \w+", page) == ["dropped it: Too dear"]
    for path in ("/", "/issues?status=all"):
        assert re.search('[>"]Dropped[<"]', board.request(path).text), path


def test_a_read_only_board_shows_the_diff_and_no_buttons(solo, offer, serve):
    commit = offer(solo, "x", {"x": "the line\n"}, push=False)
    board = serve(solo, read_only=True)
    main = board.request(PAGE).text.partition("<main")[2].partition("</main>")[0]
    assert "the line" in main
    assert not re.search("<form|<button", main)
    assert decide(board, "accept", commit).status == 403


def test_reading_noting_sending_back_and_accepting(ana, bob, offer, serve, visit):
    ana.commit("Base", {"a.py": "one = 1\ntwo = 2\n"})
    ana.git("push", "-q")
    offer(
        ana, "x", {"a.py": "one = 1\ntwo = 22\n", "b.py": "b = 1\n", "z_pb2.py": "pinned = '<b>'"}
    )
    sync(ana, bob)
    page = visit(serve(bob), "/")
    page.get_by_role("link", name="Review the change").click()
    expect(page.get_by_text("pinned")).to_be_hidden()
    page.locator("summary", has_text="z_pb2.py").press("Enter")
    expect(page.locator("[data-plain] .string")).to_have_text("'<b>'", use_inner_text=True)

    page.locator("summary", has_text="a.py").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Keep this")
    for key in ("Escape", "ArrowDown", "Enter", "Escape"):  # an empty note goes away
        page.keyboard.press(key)
    page.locator(".added", has_text="b = 1").click()
    page.keyboard.type("Name ")
    bob.api.comment("x", "Meanwhile")
    expect(page.locator("body")).to_have_attribute("data-version", re.compile(bob.tip()))
    page.keyboard.type("it")
    expect(page.locator("#noted")).to_have_text("2 notes on lines")
    expect(page.locator(".line-note")).to_have_count(2)

    # The branch moves. Accept is refused, and then off until the page is read again.
    add_commit(ana, {"b.py": "unread = 1\n"})
    accept = page.get_by_role("button", name="Accept")
    accept.dblclick()
    expect(accept).to_be_disabled()
    expect(page.locator("#diff")).not_to_contain_text("unread")
    expect(page.get_by_label("Note on b.py:1")).to_have_value("Name it")
    page.get_by_role("link", name="Read the change again").click()
    expect(page.locator("#diff")).to_contain_text("unread")
    expect(page.locator(".removed + .line-note textarea")).to_have_value("Keep this")
    expect(page.locator("#strays textarea")).to_have_value("Name it")

    page.get_by_label("A note, or why you send it back").fill("Nearly")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator(".notice.done")).to_contain_text("Sent bd-x back, with 2 notes")
    [claimed] = ana.api.claim("x")
    assert claimed["handoff"]["text"] == (
        "Nearly\n\na.py:2 (before the change): Keep this\n\nb.py:1: Name it"
    )

    fixed = add_commit(ana, {"b.py": "named = 1\n"})
    ana.api.checkpoint("x")
    ana.api.land("x")
    sync(ana, bob)
    page.goto(PAGE)
    expect(page.locator("#noted")).to_contain_text("Click a line")
    accept.click()
    expect(page.locator(".notice.done")).to_contain_text("Accepted bd-x")
    assert bob.api.get("x")["events"][-1]["commit"] == fixed


def test_a_change_that_moves_on_stays_on_screen_and_its_notes_are_kept(solo, offer, serve, visit):
    offer(solo, "x", {"x.txt": "long " * 80 + "\n"}, push=False)
    page = visit(serve(solo), PAGE, viewport={"width": 360, "height": 900})
    page.locator(".added").click()
    page.keyboard.type("Too long")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    button = page.get_by_role("button", name="Accept")
    place = button.bounding_box()
    solo.api.reject("x", "Someone was quicker")
    expect(page.locator(".outdated")).to_be_visible()
    assert button.bounding_box() == place
    page.reload()
    expect(page.locator("#unsent")).to_contain_text("Note on x.txt:1")
    expect(page.locator("#unsent textarea")).to_have_value("Too long")
