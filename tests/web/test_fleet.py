"""The fleet's page in a browser, with real pools and a remote."""

import os
import re
import time

import psutil
import pytest
from playwright.sync_api import expect

from bd import Filter

from support.pools import ctrl_c
from support.world import finish, until

HOUR = 3600


def listed_by(page, link):
    """The ids in the list that a link of the fleet's page opens."""
    other = page.context.new_page()
    other.goto(link.get_attribute("href"))
    rows = other.locator("#rows .row").evaluate_all("rows => rows.map((it) => it.id.slice(7))")
    other.close()
    return sorted(rows)


def test_pools_show_their_state_and_workers_their_step_and_log(pools, ana, bob, serve, visit):
    ana.add("a", "b")
    ana.api.sync()
    here, there = visit(serve(ana), "/fleet"), visit(serve(bob), "/fleet")
    expect(here.locator("h1")).to_have_text("No pool is running")

    pools.agent(
        'echo "Thinking about $name"; [ $name = a ] || { await more; echo Later; hang; }; commit'
    )
    check = pools.script("check", "echo Testing; await checked")
    pool = pools.start(ana, "--merge", "--jobs", 2, "--check", check, "--watch")
    a, b = (here.locator(f'[id="worker:bd-{name}"]') for name in "ab")
    expect(a).to_contain_text(re.compile("Checking.*Testing", re.DOTALL))
    expect(b).to_contain_text(re.compile("Agent at work.*Thinking about b", re.DOTALL))
    for words in (os.uname().nodename, "Working", "agent", "2 jobs", "Last sign of life just now"):
        expect(here.locator(".pool")).to_contain_text(words)

    until(lambda: bob.api.sync() and [it["step"] for it in bob.api.workers()].count("check"))
    expect(there.locator('[id="worker:bd-a"]')).to_contain_text("Checking")
    expect(there.locator(".tail")).to_have_count(0)
    there.goto("/issues/bd-a/log")
    expect(there.locator("main")).to_contain_text("This clone does not have that log")
    assert serve(ana, read_only=True).request("/issues/bd-b/log").status == 403
    assert "Thinking" not in serve(ana, read_only=True).request("/fleet").text

    b.locator(".tail").click()
    pools.signal("more")
    expect(here.locator("#log")).to_contain_text("Later")
    pools.signal("checked")
    until(lambda: ana.api.get("a")["status"] == "closed")

    # With its guard gone too, nothing tells the ledger.
    everything = psutil.Process(pool.pid).children(recursive=True)
    for process in [*(it for it in everything if "bd.work.processes" in it.cmdline()), pool]:
        process.kill()
    for process in pools.survivors():
        process.kill()
    here.goto("/fleet")
    expect(here.locator("h1")).to_have_text("1 pool in trouble")
    expect(here.locator(".pool")).to_contain_text("It was killed")
    expect(b).to_contain_text("Not running: its pool has ended")


def test_an_idle_pool_is_shown_and_one_that_gave_up_says_why(pools, ana, bob, serve, visit):
    page = visit(serve(bob), "/fleet")
    pools.known('say "No database here"; echo "Output of $name"; exit 1')
    pools.agent("commit")
    idle = pools.start(ana, "--watch")
    until(lambda: bob.api.sync() and "Waiting for work" in page.locator("#pools").inner_text())
    ctrl_c(idle)
    finish(idle)

    ana.add(*"abcde")
    pools.work(ana, "--agent", "claude", code=1)
    bob.api.sync()
    expect(page.locator("h1")).to_have_text("1 pool in trouble")
    expect(page.locator(".pool .trouble")).to_contain_text("failed")
    failure = page.locator("#failures li").first
    for words in ("In the agent’s run", "No database here", f"The log is on {os.uname().nodename}"):
        expect(failure).to_contain_text(words)
    expect(failure).not_to_contain_text("Output of")

    at_home = visit(serve(ana), "/fleet")
    expect(at_home.locator("#failures li").first).to_contain_text("Output of")
    at_home.get_by_role("link", name="Open the log").first.click()
    expect(at_home.locator("#log")).to_contain_text("exited with status 1")


def test_each_figure_opens_the_issues_that_it_counts(pools, ana, serve, visit):
    merged = [f"m{number:02}" for number in range(31)]
    ana.api.configure("claims.max_attempts", 1)
    ana.add("epic", issue_type="epic")
    ana.add(*merged, labels=["night"])
    ana.add("f1", "f2", "f3", "f4", labels=["night"], parent="epic", priority=4)
    ana.add("look", labels=["night", "needs-review"])
    ana.add("free", "old", "older", "dropped")
    ana.add("taken", assignee="bob")
    ana.api.close("dropped", not_planned=True)
    for name, hours in (("old", 23.95), ("older", 24.05)):
        ana.tracker(clock=lambda ago=hours: time.time() - ago * HOUR).close(name)
    pools.known("case $name in f?) say No 0.5; exit 1;; esac; commit; say Done 0.25")
    pools.work(ana, "--agent", "claude", "--merge", "--jobs", 4, "--label", "night", code=1)
    page = visit(serve(ana), "/fleet")

    failed, status = ["f1", "f2", "f3", "f4"], ana.json("status")
    waiting = sorted(it["id"][3:] for it in ana.json("list", "--needs-you"))
    for name, wanted in {
        "merged": merged,
        "closed": ["old"],
        "failed": failed,
        "review": ["look"],
        "waiting": waiting,
        "claimable": ["free"],
    }.items():
        figure = page.locator(f"#count-{name}")
        expect(figure.locator("b")).to_have_text(str(len(wanted)))
        assert listed_by(page, figure) == wanted
    assert status["spent_last_24_hours"]["total"]["cost_usd"] == 10
    expect(page.locator("#count-cost b")).to_have_text("$10.00")
    assert listed_by(page, page.locator("#count-cost")) == sorted([*merged, *failed, "look"])
    bars = [listed_by(page, it) for it in page.locator("#chart-closed a").all()]
    assert bars == [["old"], merged]
    assert listed_by(page, page.locator("#chart-failed a")) == failed
    unclosed = ana.api.list(Filter(without_types=["epic"]))
    for name, count in (("all", len(unclosed)), ("bd-epic", 4), ("none", len(unclosed) - 4)):
        left = page.locator(f'[id="project:{name}"] .left')
        assert (left.locator("b").inner_text(), len(listed_by(page, left))) == (str(count), count)

    rows = page.locator("#feed li")
    expect(page.locator("#feed .pager")).to_contain_text("1–25 of 42")
    seen = rows.locator(".id").all_inner_texts()
    page.get_by_label("Pages of the feed").get_by_label("Next page").click()
    expect(rows).to_have_count(17)
    assert {f"bd-{it}" for it in merged} <= {*seen, *rows.locator(".id").all_inner_texts()}
    page.locator("#feed nav").get_by_text("Failed").click()
    expect(rows).to_have_count(4)
    page.get_by_role("link", name="Hour", exact=True).click()
    expect(page.locator("#count-closed b")).to_have_text("0")
    page.get_by_role("button", name="Since…").click()
    page.get_by_label("local time").fill("2020-01-01T18:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#count-closed b")).to_have_text("2")


def test_the_feed_says_who_did_what(ana, serve, offer):
    offer(ana, "change", {"a.txt": "A"}, push=False)
    ana.api.reject("change", "Too slow")
    ana.add("theirs", assignee="bob")
    ana.api.close("theirs", reason="Merged into the other issue", not_planned=True)
    ana.add("planned")
    agent = ana.tracker(actor="agent", worker="one")
    agent.claim("planned")
    agent.submit_plan("planned", "A plan")
    ana.api.approve("planned")
    feed = serve(ana).request("/fleet").text.partition('<section id="feed">')[2]
    rows = re.findall(r"<p><b>(.*?)</li>", feed, re.DOTALL)
    assert [" ".join(re.sub("<time.*</time>|<.*?>", " ", it).split()) for it in rows] == [
        "Asked · agent Submitted a plan.",
        "Dropped Merged into the other issue",
        "Sent back · ana Too slow",
        "Put in review · ana",
    ]


def test_a_read_only_board_lists_what_can_be_taken_without_a_name(ana, serve):
    ana.add("a")
    for key in ("user.name", "user.email"):
        ana.git("config", key, "")
    board = serve(ana, read_only=True)
    assert "<b>1</b>more to take" in board.request("/fleet").text
    assert "row:bd-a" in board.request("/issues?status=claimable").text


def test_the_merge_queue_is_counted_and_listed(pools, ana, serve, visit):
    ana.add("a", "b")
    page = visit(serve(ana), "/fleet")
    pools.agent("[ $name = a ] || hang; commit")
    pools.script(ana.path / ".git/hooks/pre-push", 'case "$(cat)" in *heads/main*) await go;; esac')
    pools.start(ana, "--merge", "--jobs", 2)
    expect(page.locator("#count-queue b")).to_have_text("1")
    page.locator("#count-queue").click()
    expect(page.locator("#workers .row .what .id")).to_have_text(["bd-a"])
    pools.signal("go")
    expect(page.locator("#count-merged b")).to_have_text("1")


@pytest.mark.parametrize(("minutes", "words"), [(7, "Late to report"), (11, "Killed or cut off")])
def test_a_pool_that_is_not_heard_from_is_not_shown_as_healthy(
    pools, ana, bob, serve, minutes, words
):
    ana.add("a")
    pools.agent("hang")
    pools.start(ana, "--in-place")
    until(lambda: bob.api.sync() and "Working" in serve(bob).request("/fleet").text)
    board = serve(bob)
    board.site.reader._session._clock = lambda: time.time() + 60 * minutes
    assert words in board.request("/fleet").text
