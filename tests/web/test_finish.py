"""Drafts, focus, scrolling, conflicts and small screens, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from support.world import sync, until

PHONE = {"width": 390, "height": 800}


def test_each_new_issue_has_a_draft_of_its_own(ana, serve, visit):
    ana.add("epic", issue_type="epic")
    one = visit(serve(ana), "/issues/bd-epic")
    one.get_by_role("link", name="Add a child").click()
    expect(one).to_have_url(re.compile("draft="))  # the page's script has run
    one.get_by_label("Title").fill("The child")
    two, three = (one.context.new_page() for _ in range(2))
    for page, title in ((two, "Another"), (three, "Never mind")):
        page.goto("/new")
        page.get_by_label("Title").fill(title)
    three.get_by_role("link", name="Cancel").click()
    two.reload()
    two.get_by_role("button", name="Create issue").click()
    expect(two.locator("h1")).to_have_text("Another")
    expect(one.get_by_label("Title")).to_have_value("The child")

    one.close()
    two.goto("/new")
    expect(two.get_by_label("Title")).to_have_value("")
    expect(two.locator("#other-drafts a")).to_have_text(["Go on with “The child”"])
    two.locator("#other-drafts a").click()
    expect(two.get_by_label("Title")).to_have_value("The child")
    two.get_by_role("button", name="Create issue").click()
    expect(two.locator("h1")).to_have_text("The child")
    assert [it["title"] for it in ana.api.list() if it.get("parent") == "bd-epic"] == ["The child"]


def test_the_caret_stays_outside_what_an_agent_adds(pools, ana, serve, visit):
    ana.add("a", notes="Mine")
    page = visit(serve(ana), "/issues/bd-a/edit")
    notes = page.get_by_label("Notes", exact=True)
    notes.click()
    page.keyboard.press("Control+End")
    pools.run(ana, 'bd note $BD_ISSUE "From the agent"', "--in-place")
    expect(notes).to_have_value(re.compile("From the agent"))
    page.keyboard.type(" and more")
    expect(notes).to_have_value(re.compile(r"^Mine\s+From the agent and more$"))


@pytest.mark.parametrize(
    ("key", "typed", "left"),
    [
        ("End", " The sec", "The second."),
        ("Control+a", "See: The first. Sec", "See: The first. Second."),
    ],
)
def test_typing_on_after_sending_leaves_only_the_new_words(ana, serve, visit, key, typed, left):
    ana.add("a")
    page, held = visit(serve(ana), "/issues/bd-a"), []
    page.route(
        "**/issues/bd-a", lambda it: held.append(it) if it.request.post_data else it.fallback()
    )
    box = page.get_by_label("Write a comment")
    box.fill("The first.")
    box.press("Control+Enter")
    page.keyboard.press(key)
    page.keyboard.type(typed)
    until(lambda: held or page.wait_for_timeout(10))[0].fallback()
    expect(page.locator(".said")).to_contain_text("The first.")
    page.keyboard.type("ond.")
    expect(box).to_have_value(left)
    assert [it["text"] for it in ana.api.comments("a")] == ["The first."]


def test_focus_stays_where_the_action_was(ana, serve, visit):
    ana.add("a", "b")
    page = visit(serve(ana), "/issues/bd-a")
    page.get_by_label("Write a comment").fill("Hello")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".said")).to_be_visible()
    expect(page.get_by_label("Write a comment")).to_be_focused()
    page.get_by_role("button", name="Claim").press("Enter")
    expect(page.locator("#status")).to_have_text("In progress")
    expect(page.locator("#actions")).to_be_focused()
    page.get_by_text("Add a blocker…").click()
    page.get_by_label("The issue to wait for").fill("bd-b")
    page.keyboard.press("Enter")
    expect(page.locator("#blockers")).to_be_visible()
    expect(page.locator("#ask-link summary")).to_be_focused()
    expect(page.locator("#unsent")).to_be_empty()


def test_a_blocker_is_found_by_a_part_of_its_title(ana, serve):
    ana.add("a")
    for name, title in (("x", "Fix the Login page"), ("y", "Fix the cart"), ("cart9z", "Tidy")):
        ana.api.create(title, issue_id=f"bd-{name}")
    board = serve(ana)

    def link(text):
        return board.post("/issues/bd-a", action="link", id="bd-a", text=text)

    assert "fits several issues" in link("fix the").text
    assert "fits several issues" in link("cart").text
    assert "in its title" in link("nothing like it").text
    assert "in its title" in link(" ").text
    assert (link("login PAGE").status, ana.api.get("a")["blocked_by"]) == (303, ["bd-x"])
    ana.api.create("Follow up on bd-y")
    assert (link("bd-y").status, link("cart9").status) == (303, 303)
    assert sorted(ana.api.get("a")["blocked_by"]) == ["bd-cart9z", "bd-x", "bd-y"]


def test_conflicts_over_a_claim_and_a_deletion_are_in_words(ana, bob, serve, visit):
    ana.add("held", "gone")
    sync(ana, bob)
    away = bob.tracker(offline=True)
    away.claim("held")
    away.update("gone", title="Edited")
    ana.api.claim("held")
    ana.api.delete("gone")
    ana.api.sync()
    bob.bd("sync", code=3)
    ana.api.sync()
    page = visit(serve(ana), "/needs-you")

    held, gone = (page.locator(f'[id="conflicts:bd-{it}:status"]') for it in ("held", "gone"))
    expect(held.locator(".side > p")).to_have_text(["Claimed by ana", "Claimed by bob"])
    expect(held).to_contain_text("cannot be given back")
    held.get_by_role("button").click()
    expect(held).to_have_class(re.compile("settled"))
    expect(gone.locator(".side .person > span:last-child")).to_have_text(["ana", "bob"])
    gone.get_by_role("button", name="Bring it back").click()
    until(lambda: ana.api.conflicts() == [])
    assert (ana.api.get("gone")["status"], ana.api.get("gone")["title"]) == ("open", "Edited")


def test_a_phone_opens_on_cards_and_shows_every_total(ana, serve, visit):
    ana.add("one", "two")
    ana.add("epic", issue_type="epic")
    ana.api.close("two")
    page = visit(serve(ana), viewport=PHONE)
    expect(page.locator('[id="card:bd-one"]')).to_be_in_viewport(ratio=1)
    totals = ["0Blocked", "1Ready", "0In progress", "0In review", "1Closed"]
    expect(page.locator(".jumps a")).to_have_text(totals)
    page.get_by_label("Search").fill("two")
    expect(page.locator('[id="card:bd-two"]')).to_be_in_viewport(ratio=1)
    page.get_by_label("Search").fill("epic")
    expect(page.get_by_role("link", name="1 in the list")).to_be_in_viewport()
    expect(page.get_by_text("Nothing matches")).to_have_count(0)


def test_a_column_keeps_its_place_after_back(ana, serve, visit):
    ana.load({"id": f"bd-n{it:02}", "title": f"Issue {it}"} for it in range(25))
    page = visit(serve(ana))
    last = page.locator("#ready .card").last
    last.scroll_into_view_if_needed()
    place = last.bounding_box()
    last.locator(".title").click()
    expect(page.locator("#issue")).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()
    assert last.bounding_box() == place


def test_the_graph_fits_both_ways_and_counts_what_it_draws(ana, serve, visit):
    ana.add("epic", issue_type="epic")
    ana.add("root", parent="epic")
    ana.add(*(f"n{it}" for it in range(20)), parent="epic", blocked_by=["bd-root"])
    page = visit(serve(ana), "/graph?of=bd-epic")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator("#drawing")).to_be_in_viewport(ratio=1)
    expect(page.locator(".node")).to_have_count(21)
    expect(page.locator("#filters .hint")).to_have_text("21 issues")
