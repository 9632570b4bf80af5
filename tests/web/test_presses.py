"""A press acts on what was read, in a browser, with a remote and a teammate."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.world import on_server, sync, until


def submit_plan(clone, name, text):
    agent = clone.tracker(actor="agent", worker=name)
    if "claim" not in agent.get(name):
        agent.claim(name)
    agent.submit_plan(name, text)
    return agent


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def verdicts(clone, *names):
    clone.api.sync()
    return [clone.api.get(it).get("approval", {}).get("verdict") for it in names]


@pytest.mark.parametrize("path", ["/needs-you", "/issues/bd-a"])
def test_a_double_click_approves_no_plan_that_was_replaced(ana, bob, serve, visit, path):
    ana.add("a")
    ana.api.sync()
    bob.api.sync()
    submit_plan(bob, "a", "The first plan")
    sync(bob, ana)
    page = visit(serve(ana), path)
    submit_plan(bob, "a", "The second plan")
    bob.api.sync()  # the board's clone does not know yet

    approve = page.get_by_role("button", name="Approve")
    place = middle_of(approve)
    page.mouse.click(*place)
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    page.mouse.click(*place)
    expect(approve).to_be_disabled()
    expect(page.locator(".buttons .outdated")).to_be_visible()
    expect(page.locator(".plan")).to_contain_text("The first plan")
    assert (middle_of(approve), verdicts(ana, "a")) == (place, [None])

    page.get_by_role("link", name="Read it again").click()
    expect(page.locator(".plan")).to_contain_text("The second plan")
    approve.click()
    until(lambda: verdicts(bob, "a") == ["approved"])


def test_the_plan_that_follows_a_rejection_must_be_opened_too(ana, serve, visit):
    ana.add("a")
    submit_plan(ana, "a", "The first plan")
    page = visit(serve(ana), "/needs-you")
    page.get_by_label("A note, or why").fill("Too wide")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("article")).to_have_class(re.compile("settled"))
    submit_plan(ana, "a", "The second plan")
    expect(page.locator(".outdated")).to_be_visible()
    expect(page.locator(".plan")).to_contain_text("The first plan")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()


def test_the_link_beside_a_changed_plan_leads_to_that_plan(ana, serve, visit):
    ana.add("a", description="Words\n\n" * 60)
    submit_plan(ana, "a", "The first plan")
    page = visit(serve(ana), "/issues/bd-a")
    for text in ("The second plan", "The third plan"):
        submit_plan(ana, "a", text)
        page.get_by_role("link", name="Read it again").click()
        expect(page.locator(".plan").get_by_text(text)).to_be_in_viewport()


def test_a_question_can_be_answered_after_a_teammate_has_answered_another(ana, serve, visit):
    ana.add("a")
    [first] = ana.api.escalate("a", "Red?")["questions"]
    ana.api.escalate("a", "Round?")
    page = visit(serve(ana), "/issues/bd-a")
    page.get_by_label("Your answer").last.fill("Square")
    ana.api.answer("a", "Blue", questions=[first["id"]])
    expect(page.locator(".question .prose")).to_have_text(["Round?"])
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("#escalation")).to_have_count(0)
    assert [it["text"] for it in ana.api.get("a")["answers"]] == ["Blue", "Square"]


def test_what_arrives_or_leaves_moves_nothing(pools, ana, bob, serve, visit):
    ana.add("first", "second", gated=True)
    submit_plan(ana, "first", "Plan one")
    submit_plan(ana, "second", "Plan two")
    ana.add("urgent", priority=0, gated=True)
    ana.api.sync()
    page = visit(serve(ana), "/needs-you", viewport={"width": 1000, "height": 1400})
    buttons = page.get_by_role("button", name="Approve")
    places = [middle_of(it) for it in buttons.all()]
    top = page.locator("article").first.get_attribute("id").rpartition("-")[2]
    other = {"first": "second", "second": "first"}[top]

    pools.agent('bd plan $BD_ISSUE "Plan three"')
    pools.start(bob, "--in-place")
    until(lambda: ana.api.sync() and buttons.count() == 3)
    expect(page.locator("#arrivals")).to_contain_text("Plan three")
    page.mouse.dblclick(*places[0])
    expect(page.locator("article").first).to_have_class(re.compile("settled"))
    page.mouse.click(*places[0])
    assert [middle_of(it) for it in buttons.all()[:2]] == places
    assert verdicts(ana, top, other, "urgent") == ["approved", None, None]
    expect(page).to_have_title(re.compile(r"^\(2\)"))


def test_a_form_stays_under_the_pointer_when_the_text_above_it_grows(ana, serve, visit):
    ana.add("a", description="Words\n\n" * 30)
    submit_plan(ana, "a", "A plan")
    page = visit(serve(ana), "/issues/bd-a")
    approve = page.get_by_role("button", name="Approve")
    approve.hover()
    place = middle_of(approve)
    ana.api.update("a", notes="More\n\n" * 5)
    expect(page.locator("#notes")).to_be_visible()
    assert middle_of(approve) == pytest.approx(place, abs=1)


def test_a_question_that_was_replaced_must_be_read_before_it_is_answered(ana, serve, visit):
    ana.add("a")
    ana.api.escalate("a", "Red?")
    page = visit(serve(ana), "/issues/bd-a")
    page.get_by_label("Your answer").fill("Yes")
    page.route("**/version", lambda route: route.abort())
    ana.api.answer("a", "No")
    ana.api.escalate("a", "Delete everything?")
    page.get_by_role("button", name="Answer").dblclick()
    expect(page.get_by_role("button", name="Answer")).to_be_disabled()
    expect(page.locator("#escalation")).to_contain_text("Red?")
    assert [it["text"] for it in ana.api.get("a")["questions"]] == ["Delete everything?"]
    page.get_by_role("link", name="Read it again").click()
    expect(page.locator("#escalation")).to_contain_text("Delete everything?")
    expect(page.locator("#unsent textarea")).to_have_value("Yes")


def test_a_link_stays_if_a_teammate_has_broken_its_cycle(ana, bob, serve, visit):
    ana.add("a", "b")
    sync(ana, bob)
    ana.tracker(offline=True).add_dependency("a", "b")
    bob.tracker(offline=True).add_dependency("b", "a")
    sync(ana, bob, ana)
    page = visit(serve(ana), "/needs-you")
    bob.api.remove_dependency("b", "a")
    bob.api.sync()
    page.locator('[id="link:bd-a:bd-b"] button').click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    assert ana.api.get("a")["blocked_by"] == ["bd-b"]


def test_an_issue_is_not_dropped_too_if_a_teammate_has_reopened_its_blocker(ana, bob, serve, visit):
    ana.add("blocker")
    ana.add("waiter", blocked_by=["blocker"])
    ana.api.close("blocker", not_planned=True)
    sync(ana, bob)
    page = visit(serve(ana), "/needs-you")
    bob.api.reopen("blocker")
    bob.api.sync()
    page.get_by_role("button", name="Drop this too").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    assert ana.api.get("waiter")["status"] == "open"


def test_the_header_follows_every_push(ana, world, serve, visit):
    ana.add("a", "b")
    ana.api.sync()
    page = visit(serve(ana), "/issues/bd-a")
    header = page.locator("#sync")
    expect(header).to_contain_text("Synced just now")
    on_server(world, "pre-receive", "exit 1")
    page.get_by_role("button", name="Claim").click()
    expect(header).to_contain_text("Sync failed")
    ana.api.sync(push=False)
    page.reload()
    expect(header).to_contain_text("Sync failed")
    on_server(world, "pre-receive", "exit 0")
    ana.bd("claim", "b")
    expect(header).to_contain_text("Synced")


def test_release_for_others_is_offered_once_it_is_allowed(ana, serve, visit):
    ana.add("soon", "free")
    ana.api.sync()
    for name, seconds in (("soon", 3601), ("free", 7200)):
        late = ana.tracker(actor="bob", clock=lambda ago=seconds: time.time() - ago)
        late.claim(name, lease="1h")
    page = visit(board := serve(ana), "/needs-you")
    expect(page.locator('[id="expired:bd-soon"]')).to_contain_text("can be released shortly")
    assert "Cannot release bd-soon" in board.post("/needs-you", action="reclaim", id="bd-soon").text
    page.get_by_role("button", name="Release for others").click()
    until(lambda: "claim" not in ana.api.get("free"))


@pytest.mark.parametrize("is_fetched", [True, False])
def test_a_renewal_does_not_make_reject_fail(ana, bob, serve, visit, is_fetched):
    ana.add("a")
    sync(ana, bob)
    agent = submit_plan(bob, "a", "A plan")
    sync(bob, ana)
    page = visit(serve(ana), "/needs-you")
    page.route("**/version", lambda route: route.abort())
    agent.renew("a", lease="3h")
    if is_fetched:
        ana.api.sync()
    page.get_by_label("A note, or why").fill("Too wide")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("#notices")).to_contain_text("Rejected the plan")
    assert verdicts(bob, "a") == ["rejected"]
