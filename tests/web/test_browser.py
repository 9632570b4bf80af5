"""The board as people use it, in Chromium."""

import re
import time

from playwright.sync_api import expect

from support.world import sync

OVERVIEWS = ("/", "/issues", "/graph", "/fleet", "/needs-you")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def ask(page, action, text):
    page.locator(f"#ask-{action} summary").click()
    page.locator(f"#ask-{action} [name=text]").fill(text)
    page.locator(f"#ask-{action} button").click()


def titles(page, column):
    return page.locator(f"#{column} .card .title")


def done(page, words):
    expect(page.locator(".notice.done")).to_contain_text(words)


def refused(page, words):
    expect(page.get_by_role("alert")).to_contain_text(words)


def long_ago(clone, actor):
    return clone.tracker(actor=actor, clock=lambda: time.time() - 7200)


def test_cards_stand_in_their_columns_and_follow_the_command_line(solo, serve, visit):
    solo.add("schema", priority=1, labels=["db"])
    solo.add("api", blocked_by=["bd-schema"])
    solo.add("docs", "landed", "old")
    solo.api.update("bd-landed", status="in_review")
    solo.api.close("bd-old")
    page = visit(serve(solo))
    for column, expected in {
        "blocked": ["api"],
        "ready": ["schema", "docs"],
        "claimed": [],
        "in_review": ["landed"],
        "closed": ["old"],
    }.items():
        expect(titles(page, column)).to_have_text(expected)
    expect(page.locator("#ready .card").first).to_contain_text(
        re.compile(r"unblocks 1\s+P1\s+schema\s+db")
    )
    expect(page.locator("#blocked .blocker")).to_have_text("schema")

    titles(page, "ready").last.focus()
    solo.bd("claim", "schema", "--actor", "robin", "--lease", "3h")
    expect(page.locator("#claimed .holder")).to_contain_text(re.compile(r"robin\s+3h left"))
    expect(titles(page, "ready")).to_be_focused()
    titles(page, "claimed").focus()
    solo.bd("close", "schema", "--actor", "robin")
    expect(titles(page, "closed").first).to_be_focused()
    expect(titles(page, "ready")).to_have_text(["api", "docs"])
    expect(titles(page, "closed")).to_have_text(["schema", "old"])


def test_search_and_filters_live_in_the_address(solo, serve, visit):
    solo.add("shop", issue_type="epic")
    solo.add(
        "cart",
        parent="bd-shop",
        labels=["a&b"],
        description="zebra",
        assignee="robin",
        metadata={"team": "api"},
    )
    solo.add("crash", issue_type="bug", description="zebra")
    solo.add("other")
    page = visit(serve(solo))
    page.get_by_label("Search").press_sequentially("zebra")
    expect(titles(page, "ready")).to_have_text(["cart", "crash"])
    expect(page.get_by_label("Search")).to_be_focused()
    page.get_by_label("Label").select_option("a&b")
    expect(titles(page, "ready")).to_have_text(["cart"])
    assert page.url.endswith("/?q=zebra&label=a%26b")
    press(page, "More")
    page.get_by_label("Metadata").fill("team=web")
    expect(titles(page, "ready")).to_have_count(0)
    page.get_by_label("Metadata").fill("team=api")
    expect(titles(page, "ready")).to_have_text(["cart"])
    page.get_by_role("link", name="List", exact=True).click()
    expect(page.locator("#rows .title")).to_have_text(["cart"])
    for name, value, title in (
        ("project", "bd-shop", "cart"),
        ("type", "bug", "crash"),
        ("assignee", "robin", "cart"),
    ):
        page.goto(f"/?{name}={value}")
        expect(titles(page, "ready")).to_have_text([title])
        expect(page.locator(f"select[name={name}]")).to_have_value(value)


def test_an_issue_from_creation_to_close(solo, serve, visit):
    solo.add("first")
    page = visit(serve(solo), "/new")
    page.get_by_label("Title").fill("Mend the café’s 门")
    page.get_by_label("Priority").select_option("0")
    page.get_by_label("Labels").fill("doors, urgent")
    page.get_by_label("Estimate").fill("soon")
    page.get_by_label("Description").fill("It is **stuck**.\n\n- oil it")
    press(page, "Create issue")
    refused(page, "soon")
    page.get_by_label("Estimate").fill("90")
    press(page, "Create issue")
    expect(page.locator("#description strong")).to_have_text("stuck")
    name = page.url.rpartition("/")[2]
    issue = solo.api.get(name)
    assert (issue["title"], issue["priority"]) == ("Mend the café’s 门", 0)
    assert (issue["labels"], issue["estimated_minutes"]) == (["doors", "urgent"], 90)
    assert issue["description"] == "It is **stuck**.\n\n- oil it"

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Labels").fill("")
    page.get_by_label("Estimate").fill("")
    press(page, "Save")
    done(page, "Saved")
    assert not {"labels", "estimated_minutes"} & solo.api.get(name).keys()

    page.locator("#ask-link summary").click()
    page.get_by_label("The issue to wait for").fill("irs")
    expect(page.locator("#suggestions option")).to_have_text(["bd-first first"])
    page.get_by_label("The issue to wait for").fill("bd-first")
    press(page, "Wait for it")
    expect(page.locator("#blockers .title")).to_have_text("first")
    expect(page.locator("#status")).to_have_text("Blocked")
    press(page, "Stop waiting for bd-first")
    press(page, "Claim")
    done(page, "Claimed")
    assert solo.api.get(name)["claim"]["actor"] == "solo"
    ask(page, "release", "Needs a ladder")
    expect(page.locator("#status")).to_have_text("Ready")

    solo.commit(f"Oil the hinge ({name})")
    page.get_by_label("Write a comment").fill("Oiled")
    press(page, "Comment")
    expect(page.locator("#commits")).to_contain_text("Oil the hinge")
    ask(page, "close", "It opens")
    expect(page.locator("#outcome")).to_contain_text("It opens")
    assert solo.api.get(name)["close_reason"] == "It opens"
    story = ["created it", "removed the label doors", "added the blocker bd-first"]
    story += ["removed the blocker", "claimed it", "Needs a ladder", "Oiled", "closed it: It opens"]
    expect(page.locator("#timeline li")).to_contain_text(story)
    press(page, "Reopen")
    expect(page.locator("#status")).to_have_text("Ready")


def test_only_the_plan_that_was_read_can_be_approved(solo, serve, visit):
    solo.add("a", gated=True)
    agent = solo.tracker(actor="robin")
    agent.claim("a")
    agent.submit_plan("a", "Touch **little**", scope=["src/**"])
    page = visit(serve(solo), "/needs-you")
    expect(page.locator("#plans")).to_contain_text("src/**")
    page.get_by_label("why you reject").fill("Too vague")
    press(page, "Reject")
    expect(page.locator("article.settled")).to_have_count(1)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    assert solo.api.get("a")["approval"]["note"] == "Too vague"

    agent.submit_plan("a", "Touch one file")
    expect(page.locator(".plan .prose")).to_have_text("Touch one file")
    agent.submit_plan("a", "Touch everything")
    expect(page.get_by_text("This plan has changed")).to_be_visible()
    expect(page.locator(".plan .prose")).to_have_text("Touch one file")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    page.get_by_role("link", name="Read it again").click()
    expect(page.locator(".plan .prose")).to_have_text("Touch everything")
    press(page, "Approve")
    done(page, "Approved")
    issue = solo.api.get("a")
    assert issue["approval"]["verdict"] == "approved"
    assert issue["approval"]["plan_hash"] == issue["plan"]["hash"]


def test_an_answer_is_to_the_question_shown_and_says_what_came_of_it(ana, world, serve, visit):
    ana.add("ask", "hard", "dull")
    ana.api.configure("claims.max_attempts", "2")
    agent = ana.tracker(actor="robin")
    agent.claim("ask")
    agent.escalate("ask", "Which bucket?")
    agent.comment("ask", "Still here")
    page = visit(serve(ana), "/needs-you")
    expect(page.locator("#escalations .prose")).to_have_text(["Which bucket?"])
    page.get_by_label("Your answer").fill(" ")
    press(page, "Answer")
    refused(page, "cannot be empty")
    page.get_by_label("Your answer").fill("The red one")
    agent.escalate("ask", "May I empty it?")
    expect(page.locator(".question")).to_have_count(2)
    press(page.locator(".question").first, "Answer")
    done(page, "Answered bd-ask, which robin still holds")
    expect(page.locator("article:not(.settled) .prose")).to_have_text(["May I empty it?"])
    page.reload()

    away = world.remote.rename(world.root / "away.git")
    page.get_by_label("Your answer").fill("No")
    press(page, "Answer")
    expect(page.locator(".notice.note").first).to_contain_text("saved here, but not pushed")
    expect(page.locator(".notice.done")).to_have_count(0)
    away.rename(world.remote)
    answers = [(it["questions"][0]["text"], it["text"]) for it in ana.api.get("ask")["answers"]]
    assert answers == [("Which bucket?", "The red one"), ("May I empty it?", "No")]

    for note in ("It times out", "<b>Again</b>"):
        agent.claim("hard")
        agent.release("hard", failed=True, note=note)
    for _ in range(3):
        agent.claim("dull")
        agent.release("dull")
    expect(page).to_have_title("(2) Needs you · ana")
    expect(page.locator("[id^='exhausted:'] .cause")).to_have_text(["It times out", "<b>Again</b>"])
    for kind, name in (("exhausted", "hard"), ("returning", "dull")):
        page.locator(f"[id^='{kind}:'] textarea").fill("Split it")
        press(page.locator(f"[id^='{kind}:']"), "Answer")
        done(page, f"Answered bd-{name}, and handed it back")
    expect(page).to_have_title("Needs you · ana")


def test_leases_reverts_conflicts_and_cycles_are_settled_in_place(world, ana, bob, serve, visit):
    ana.add("idle", "clash", "x", "y", "z", "undone")
    long_ago(ana, "robin").claim("idle", lease="1h")
    ana.api.close("undone", commit=ana.commit("Do it (bd-undone)", {"done.txt": "Done"}))
    ana.git("revert", "--no-edit", "HEAD")
    ana.git("push", "-q")
    cat = world.clone("cat")
    sync(ana, bob, cat)
    for clone, edges in ((ana, ["xy", "xz"]), (bob, ["yx"]), (cat, ["zx"])):
        clone.api.update("clash", title=f"By {clone.path.name}")
        for edge in edges:
            clone.tracker(offline=True).add_dependency(*edge)
    sync(ana, bob, cat)
    page = visit(serve(ana), "/needs-you")

    press(page, "Release for others")
    done(page, "Released bd-idle")
    press(page, "Leave it closed")
    done(page, "bd-undone stays closed")
    expect(page.locator(".side pre")).to_have_text(["By ana", "By bob", "By cat"])
    expect(page.locator(".side .person")).to_contain_text(["ana", "bob", "cat"])
    expect(page.locator(".side time")).to_have_count(3)
    press(page.locator(".side", has_text="By bob"), "Take this")
    done(page, "Resolved bd-clash")
    for words in ("At least 2 links must go", "Remove a link of this cycle"):
        expect(page.locator("article:not(.settled) h3")).to_contain_text(words)
        press(page.locator("article:not(.settled) .edge").first, "Remove link")
    expect(page.locator("article:not(.settled)")).to_have_count(0)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    assert {issue["title"] for issue in ana.api.ready()} == {"idle", "By bob", "x"}


def test_the_fleet_shows_workers_that_are_in_no_pool(solo, serve, visit):
    solo.add("shop", issue_type="epic")
    solo.add("cart", "pay", "ship", parent="bd-shop")
    page = visit(serve(solo), "/fleet")
    expect(page.locator("#workers")).to_contain_text("Nobody holds a claim")
    agent = solo.tracker(actor="robin", worker="w1")
    agent.close("ship")
    agent.claim("cart")
    agent.release("cart", failed=True, note="The tests time out")
    agent.claim("cart", lease="3h", branch="bd/{id}")
    agent.stage("cart", "testing")
    agent.escalate("cart", "Which database?")
    expect(page).to_have_title("(1) Fleet · solo")
    parts = ["robin", "w1", "cart", "Waits for your answer", "testing", "bd/bd-cart", "3h left"]
    whole = re.compile(".*".join([*parts, "Attempt 2"]), re.DOTALL)
    expect(page.locator("#workers .row")).to_have_text(whole)


def test_sync_and_a_verdict_through_a_forge_whose_token_expires(world, ana, gitea, serve, visit):
    bob = world.clone("bob", url=gitea.host(ana))
    bob.add("a", gated=True)
    bob.api.claim("a")
    bob.api.submit_plan("a", "Touch little")
    bob.api.sync()
    page = visit(serve(ana), "/needs-you")
    press(page, "Sync")
    page.get_by_label("A note").fill("Go on")
    gitea.expire_token()
    press(page, "Approve")
    refused(page, "Authentication failed")
    press(page, "Sync")
    expect(page.locator(".sync-state")).to_contain_text("Sync failed")
    assert "approval" not in ana.api.get("a")
    gitea.sign_in()
    press(page, "Approve")
    done(page, "Approved")
    bob.api.sync()
    assert bob.api.get("a")["approval"]["note"] == "Go on"
    press(page, "Sync")
    expect(page.locator(".sync-state")).to_contain_text("Synced")


def test_the_graph_is_layered_marks_the_critical_path_and_links(solo, serve, visit):
    solo.add("shop", issue_type="epic")
    solo.add("base", parent="bd-shop", estimated_minutes=10)
    for name, minutes in (("slow", 500), ("quick", 5)):
        solo.add(name, parent="bd-shop", blocked_by=["base"], estimated_minutes=minutes)
    solo.add("ship", parent="bd-shop", blocked_by=["slow", "quick"], estimated_minutes=10)
    solo.add("apart", estimated_minutes=1)
    page = visit(serve(solo), "/graph")
    expect(page.locator("#loose .title")).to_have_text(["apart"])
    page.get_by_role("combobox").select_option("bd-shop")
    expect(page.locator("#loose")).to_have_count(0)
    expect(page.locator(".node.critical .title")).to_have_text(["base", "slow", "ship"])
    expect(page.locator("#drawing .arrow.critical")).to_have_count(2)
    base, slow, quick, ship = (
        page.locator(f"[data-node=bd-{name}]") for name in ("base", "slow", "quick", "ship")
    )
    lefts = [node.bounding_box()["x"] for node in (base, slow, quick, ship)]
    assert lefts[0] < lefts[1] == lefts[2] < lefts[3]
    width = slow.bounding_box()["width"]
    press(page, "Zoom out")
    assert slow.bounding_box()["width"] < width
    slow.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("slow")


def test_sync_state_and_button(ana, bob, world, serve, visit):
    ana.add("mine")
    bob.add("theirs")
    bob.api.sync()
    board = serve(ana)
    page = visit(board)
    state = page.locator(".sync-state")
    expect(state).to_contain_text("1 unpushed")
    away = world.remote.rename(world.root / "away.git")
    press(page, "Sync")
    refused(page, "origin")
    expect(state).to_have_text("Sync failed · 1 unpushed")
    away.rename(world.remote)
    press(page, "Sync")
    done(page, "pulled 1 change, pushed 1 change")
    expect(state).to_have_text(re.compile(r"^\s*Synced"))
    expect(titles(page, "ready")).to_have_text(["mine", "theirs"])
    board.stop()
    expect(page.locator("#offline")).to_contain_text("The board is not answering")


HOSTILE = "\"'></textarea></title></option><img class=planted src=x onerror=alert(1)>{{ 7*7 }}"
HOSTILE_PROSE = f"""{HOSTILE}

<script class=planted>alert(1)</script>

[a](javascript:alert(1)) [b](JaVa&#x53;cript:alert(1)) <javascript:alert(1)> [c](data:text/html,x)
[d](/sync) ![e](https://example.com/e.png) [f](https://example.com/ "\\" onclick=\\"x")

```"><b class=planted>
code
```

| left | right |
|:-|-:|
| 1 | 2 |
"""


def test_hostile_text_stays_text_on_every_page(solo, serve, visit):
    solo.api.create(HOSTILE, issue_id="bd-top", issue_type="epic")
    solo.api.create(
        HOSTILE, issue_id="bd-a", parent="top", labels=[HOSTILE], description=HOSTILE_PROSE
    )
    solo.api.create("gnp\u202e.exe", issue_id="bd-b", blocked_by=["a"])
    agent = solo.tracker(actor=HOSTILE)
    agent.claim("a")
    agent.submit_plan("a", HOSTILE_PROSE, scope=["<img class=planted>"], tradeoffs=HOSTILE_PROSE)
    agent.escalate("a", HOSTILE_PROSE)
    solo.commit(f"{HOSTILE} (bd-a)")
    page = visit(serve(solo))
    expect(titles(page, "blocked")).to_have_text(["gnp\\u202e.exe"])
    for path in (*OVERVIEWS, "/issues/bd-a/edit", "/issues/bd-a"):
        assert page.goto(path).ok
        assert HOSTILE in page.locator("main").text_content()
        assert page.locator(".planted, main img, main script, [onclick], [onerror]").count() == 0
    links = page.locator(".prose a").evaluate_all("links => links.map(link => link.href)")
    assert set(links) == {"https://example.com/e.png", "https://example.com/"}
    page.goto("/issues?" + "q=%22%3E%3Cb+class%3Dplanted%3E&label=%22%3E%3Cb+class%3Dplanted%3E")
    expect(page.get_by_label("Search")).to_have_value('"><b class=planted>')
    assert page.locator(".planted").count() == 0


def test_the_keyboard_reaches_and_works_everything(solo, serve, visit):
    solo.add("a", "b")
    solo.add("c", blocked_by=["b"])
    page = visit(serve(solo))
    for key, title in (("j", "c"), ("l", "b"), ("ArrowDown", "a"), ("k", "b")):
        page.keyboard.press(key)
        expect(page.locator(":focus")).to_have_text(title)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.type("cby keys")
    page.keyboard.press("Escape")
    page.keyboard.press("g")  # would leave for the graph, if nothing had been typed
    page.keyboard.press("c")
    page.keyboard.press("Control+Enter")
    done(page, "Commented")
    assert [comment["text"] for comment in solo.api.comments("b")] == ["by keys"]
    page.keyboard.press("Escape")
    with page.expect_navigation():
        page.keyboard.press("b")
    page.keyboard.press("/")
    expect(page.get_by_label("Search")).to_be_focused()


def test_dark_and_phone_width(solo, serve, visit):
    solo.api.create("W" * 300, issue_id="bd-a", labels=["x" * 150], description=f"    {'y' * 300}")
    solo.add("b", blocked_by=["a"], assignee="z" * 150)
    agent = solo.tracker(actor="v" * 150, worker="u" * 100)
    agent.claim("a", branch="t" * 150)
    agent.stage("a", "s" * 150)
    agent.escalate("a", "w" * 300)
    page = visit(serve(solo), viewport={"width": 360, "height": 740}, color_scheme="dark")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness() < 50
    for key in "jllh":
        page.keyboard.press(key)
        expect(page.locator(":focus")).to_be_in_viewport(ratio=1)
    press(page, "Switch between light and dark")
    for path in (*OVERVIEWS, "/issues/bd-a", "/issues/bd-b", "/new"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert brightness() > 200


def test_it_works_without_scripts(solo, serve, visit):
    solo.add("apple", "pear")
    page = visit(serve(solo), java_script_enabled=False)
    page.get_by_label("Search").fill("pear")
    page.get_by_label("Search").press("Enter")
    expect(titles(page, "ready")).to_have_count(1)
    titles(page, "ready").click()
    press(page, "Claim")
    done(page, "Claimed bd-pear")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Title").fill("Mine")
    solo.api.update("pear", title="Theirs")
    press(page, "Save")
    expect(page.get_by_label("Title")).to_be_focused()
    expect(page.locator("#was-title")).to_have_value("Theirs")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Mine")
