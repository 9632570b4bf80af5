"""What pages hold, on large, odd and real ledgers."""

import re
import shutil
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bd.store.index.database import Index
from bd.tracker.pools.pools import Pools
from bd.web import graph_layout, markdown

from support.world import real_ledger

PAGES = ("/", "/issues", "/issues?status=all", "/graph", "/fleet", "/needs-you", "/new")


def assert_all_served(board, issues):
    paths = [*PAGES]
    for issue in issues:
        paths += [f"/issues/{issue['id']}{end}" for end in ("", "/edit")]
        paths += [f"/graph?of={issue['id']}"]
    assert {path: status for path in paths if (status := board.request(path).status) != 200} == {}


def test_columns_are_paged_and_show_each_issue_once(solo, serve):
    waiting = {"dependencies": [{"depends_on_id": "bd-root", "type": "blocks"}]}
    solo.load(
        [{"id": "bd-root"}]
        + [{"id": f"bd-marked{n}", "status": "blocked"} for n in range(30)]
        + [{"id": f"bd-waiting{n}", **waiting} for n in range(30)]
    )
    board = serve(solo)
    pages = [board.cards("blocked", f"blocked={number}") for number in (1, 2, 3)]
    assert [len(page) for page in pages] == [25, 25, 10]
    assert len({name for page in pages for name in page}) == 60
    assert board.cards("blocked", "blocked=99") == pages[2]
    assert board.cards("ready", "blocked=2") == ["root"]
    second = board.request("/?blocked=2&type=task").text
    assert "26–50 of 60" in second
    assert 'href="/?blocked=3&amp;type=task#blocked"' in second


def test_bad_addresses_and_forms_get_an_answer_in_words(solo, serve):
    solo.add("a")
    board = serve(solo)
    for path, status, words in (
        ("/nowhere", 404, "no such page"),
        ("/issues/bd-zzz", 404, "No issue has the id"),
        ("/issues/%00%ff/edit", 404, "No issue has the id"),
        ("/graph?of=zzz", 404, "No issue has the id"),
        ("/?project=zzz", 404, "No issue has the id"),
        ("/fleet?since=ever", 400, "not a date"),
        ("/fleet?since=2999-01-01", 400, "Cannot look back"),
        ("/fleet?show=all", 400, "cannot show"),
        ("/issues?happened=luck", 400, "cannot happen"),
        ("/?view=zzz", 404, "No view"),
        ("/?sort=zzz", 400, "Cannot sort"),
        ("/suggestions?q=%00%25%ff", 200, "{}"),
        ("/?type=nonsense", 400, "not an issue type"),
        ("/issues?status=nonsense", 400, "not a status"),
        ("/?ready=-1&closed=%C2%B2&blocked=" + "9" * 5000, 200, "card:bd-a"),
        ("/?q=%22%27%25*&label=%00&assignee=%ff&path=x&self=x", 200, "Nothing matches"),
        ("/issues?q=+", 200, "row:bd-a"),
    ):
        reply = board.request(path)
        assert (reply.status, words in reply.text) == (status, True), path
    tip = solo.tip()
    for action in (
        "",
        "nonsense",
        "answer",
        "comment",
        "link",
        "unlink",
        "approve",
        "reject",
        "resolve",
    ):
        reply = board.post("/issues/bd-a", action=action, id="bd-a")
        assert (reply.status in (400, 404), 'role="alert"' in reply.text) == (True, True), action
    assert board.post("/new").status == 400
    assert solo.tip() == tip


def test_text_is_shown_again_when_its_form_is_gone(solo, serve):
    solo.add("a")
    board = serve(solo)
    reply = board.post("/needs-you", action="reject", form="decide", id="bd-a", text="Long thought")
    assert (reply.status, reply.text.count("Long thought")) == (400, 1)


def form_in(reply, name):
    """The fields of the form whose id begins with `name`, without its textareas."""
    html = reply.text.partition(f'<form id="{name}')[2].partition("</form>")[0]
    return dict(re.findall(r'<input [^>]*name="(\w+)" value="([^"]*)"', html))


def test_a_button_is_refused_once_what_it_showed_has_changed(ana, bob, serve):
    rivals = [{"field": "title", "value": "Other"}]
    ana.load([{"id": "bd-a"}, {"id": "bd-c", "conflicts": rivals}, *cycle_of("x", "y")])
    ana.tracker(actor="robin").claim("a")
    board = serve(ana)
    issue, needs = board.request("/issues/bd-a"), board.request("/needs-you")

    def is_refused(form):
        reply = board.post("/needs-you", **form)
        return reply.status == 409 and "has changed since you saw it" in reply.text

    # Only the remote knows that the claim to be overridden is now another.
    bob.api.sync()
    bob.api.claim("a", force=True)
    assert is_refused(form_in(issue, "close"))
    ana.api.update("c", title="Newer")
    ana.api.remove_dependency("y", "x")
    tip = ana.tip()
    assert is_refused(form_in(issue, "release") | {"force": ""})
    assert is_refused(form_in(needs, "resolve"))
    assert is_refused(form_in(needs, "untie:bd-y"))
    assert (ana.tip(), ana.api.get("a")["claim"]["actor"]) == (tip, "bob")


def test_a_button_is_refused_if_only_the_remote_knows_of_the_change(ana, bob, serve):
    ana.add("a", "b", "c", gated=True)
    ana.api.close("a", force=True)
    robin = ana.tracker(actor="robin")
    robin.claim("b")
    robin.submit_plan("b", "Touch little")
    bob.api.sync()
    board = serve(ana)
    for name, form, action in (
        ("a", "reopen", "reopen"),
        ("b", "decide", "reject"),
        ("c", "close", "close"),
    ):
        fields = form_in(board.request(f"/issues/bd-{name}"), form)
        bob.api.update(name, title="Another matter", force=True)
        bob.api.sync()
        reply = board.post("/needs-you", **fields | {"action": action, "text": "No", "force": ""})
        assert (reply.status, "has changed since you saw it" in reply.text) == (409, True), action


def test_closing_needs_no_remote_unless_it_is_forced(ana, world, serve):
    ana.add("a")
    world.remote.rename(world.root / "away.git")
    board, path = serve(ana), "/issues/bd-a"
    form = form_in(board.request(path), "close")
    assert "run <code>bd serve --offline</code>" in board.post(path, **form).text
    assert board.post(path, **form | {"force": ""}).status == 303
    assert ana.api.get("a")["status"] == "closed"


def test_a_pool_in_trouble_is_shown_under_needs_you(solo, serve):
    board = serve(solo)
    assert "Nothing needs you" in board.request("/needs-you").text
    stamps = dict.fromkeys(("started_at", "updated_at", "expires_at"), "2026-01-01T00:00:00Z")
    Pools.of(solo.api).save({"name": "p", "run": "r", "actor": "ana", "machine": "<b>", **stamps})
    assert "ana on &lt;b&gt; was last heard from" in board.request("/needs-you").text


def cycle_of(*names):
    return [
        {"id": f"bd-{name}", "dependencies": [{"depends_on_id": f"bd-{other}", "type": "blocks"}]}
        for name, other in zip(names, [*names[1:], names[0]], strict=True)
    ]


def test_the_list_and_the_board_take_the_same_filters(solo, serve):
    solo.add("late", due_at="2001-01-01", priority=3)
    solo.add("soon", due_at="3d", assignee="solo", metadata={"team": "api"})
    solo.add("bug", issue_type="bug", priority=0)
    solo.add("waiting", blocked_by=["bug"])
    solo.api.configure("views.triage", "--unassigned --type bug")
    board = serve(solo)

    def rows(query):
        return re.findall(r'id="row:bd-(.*?)"', board.request(f"/issues?{query}").text)

    for query, expected in {
        "overdue=on": ["late"],
        "due_before=2002-01-01": ["late"],
        "due_after=1d": ["soon"],
        "metadata=team%3Dapi": ["soon"],
        "assignee=me": ["soon"],
        "view=triage": ["bug"],
        "sort=due": ["late", "soon", "bug"],
    }.items():
        assert board.cards("ready", query) == rows(f"status=ready&{query}") == expected, query
    assert rows("status=blocked") == board.cards("blocked") == ["waiting"]
    assert rows("sort=due") == ["late", "soon", "bug", "waiting"]
    assert '<option value="triage">' in board.request("/").text
    assert "<dt>Due</dt><dd>2001-01-01 " in board.request("/issues/bd-late").text


def test_the_board_searches_once_for_all_its_columns(solo, serve, monkeypatch):
    solo.add("zebra", "horse")
    board, searches, real = serve(solo), [], Index.column

    def counting(index, sql, parameters=()):
        searches.extend([sql] * ("zebr" in parameters))
        return real(index, sql, parameters)

    monkeypatch.setattr(Index, "column", counting)
    assert (board.cards("ready", "q=zebr"), len(searches)) == (["zebra"], 1)


def test_pages_offer_only_what_can_be_done_and_say_what_they_leave_out(solo, serve):
    solo.add("wisp", ephemeral=True)
    solo.add("taken", assignee="robin")
    solo.add("gone", blocked_by=["taken"], issue_type="epic")
    solo.api.delete("gone")
    board = serve(solo)
    gone = board.request("/issues/bd-gone").text
    assert re.findall(r'name="action" value="(\w+)"', gone) == ["reopen"]
    assert ("Add a child" in gone, board.request("/issues/bd-gone/edit").status) == (False, 404)
    refusal = board.post("/issues/bd-taken", action="claim", id="bd-taken").text
    assert ("assigned to robin" in refusal, "--force" in refusal) == (True, False)
    assert "Left out: 1 ephemeral" in board.request("/graph").text


def test_an_edit_survives_a_remote_that_is_away_and_saves_offline(ana, world, serve):
    ana.add("a")
    world.remote.rename(world.root / "away.git")
    board, path = serve(ana), "/issues/bd-a/edit"
    refusal = board.post(path, title="Mine", was_title="a")
    assert (refusal.status, 'value="Mine"' in refusal.text) == (502, True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BD_OFFLINE", "1")
        assert board.post(path, title="Mine", was_title="a").status == 303
    assert ana.api.get("a")["title"] == "Mine"


def test_free_form_fields_may_hold_anything(solo, serve):
    odd = {"text": 7, "scope": {"a": 1}, "verdicts": 3, "submitted_by": [1], "submitted_at": []}
    solo.load(
        [
            {"id": "bd-a", "plan": odd, "events": [{"id": "1", "type": "novel"}]},
            {"id": "bd-b", "plan": {"hash": 1}, "approval": {"plan_hash": 1, "verdict": 5}},
            {"id": "bd-c", "status": "odd", "issue_type": "odd", "due_at": "9999-12-31T00:00:00Z"},
            {"id": "bd-d", "dependencies": [{"depends_on_id": "bd-gone", "type": "blocks"}]},
            {"id": "bd-e", "status": "tombstone"},
        ]
    )
    assert solo.api.get("a")["plan"] == odd
    assert_all_served(serve(solo), [{"id": f"bd-{name}"} for name in "abcd"])


def test_an_empty_ledger_and_the_example(world, serve):
    clone = world.repository("shop")
    clone.api.init("shop")
    board = serve(clone)
    assert_all_served(board, [])
    example = Path(__file__).parents[2] / ".ledger-example" / "issues"
    shutil.copytree(example, clone.path / ".ledger" / "issues", dirs_exist_ok=True)
    issues = clone.api.list(include_closed=True)
    assert len(issues) == len(list(example.glob("*/*.yaml"))) > 10
    assert_all_served(board, issues)


@pytest.mark.parametrize("name", ["gastown.jsonl", "beads-cycle.jsonl"])
def test_real_ledgers(solo, serve, name):
    solo.api.import_data(real_ledger(name).read_bytes())
    issues = solo.api.list(include_closed=True)
    assert_all_served(serve(solo), issues[:: len(issues) // 8])


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("# Top", "<h3>Top</h3>"),
        ("- [x] done", "<li>☑ done</li>"),
        (
            "See https://example.com/a.",
            '<a href="https://example.com/a">https://example.com/a</a>.',
        ),
        ("(https://example.com/A_(b))", 'A_(b)">https://example.com/A_(b)</a>)'),
        ("(https://example.com/a)", 'a">https://example.com/a</a>)'),
        ("`https://example.com`", "<code>https://example.com</code>"),
        ("![](javascript:x)", "<p>![](javascript:x)</p>"),
        ("|a|\n|-:|\n|1|", '<td class="align-right">1</td>'),
        ("<b>" * 40_000, "<pre>&lt;b&gt;"),
    ],
    ids=lambda value: value[:20],
)
def test_markdown(text, html):
    assert html in markdown.render(text)


def graph_of(count, pairs, critical=()):
    nodes = [{"id": str(n), "critical": n in critical} for n in range(count)]
    edges = [{"depends_on_id": str(a), "issue_id": str(b), "type": "blocks"} for a, b in pairs]
    return nodes, edges


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=25), st.booleans())
def test_boxes_never_overlap_and_without_cycles_arrows_lead_one_way(pairs, may_cycle):
    pairs = {(a, b) for a, b in pairs if a < b or (may_cycle and a != b)}
    drawing = graph_layout.draw(*graph_of(12, pairs), None)
    assert (len(drawing.boxes) + len(drawing.loose), len(drawing.arrows)) == (12, len(pairs))
    for one, other in combinations(drawing.boxes, 2):
        assert (
            abs(one.x - other.x) >= graph_layout.WIDTH
            or abs(one.y - other.y) >= graph_layout.HEIGHT
        )
    for box in drawing.boxes:
        assert 0 <= box.x <= drawing.width - graph_layout.WIDTH
        assert 0 <= box.y <= drawing.height - graph_layout.HEIGHT
    at = {int(box.node["id"]): box for box in drawing.boxes}
    is_rightward = all(at[a].x < at[b].x for a, b in pairs)
    assert may_cycle or is_rightward or all(at[a].y < at[b].y for a, b in pairs)


def test_a_long_chain_runs_down_the_page():
    drawing = graph_layout.draw(*graph_of(9, [(n, n + 1) for n in range(8)]), None)
    assert len({box.x for box in drawing.boxes}) == 1


def test_a_cut_graph_keeps_the_critical_path_and_its_neighbours():
    nodes, edges = graph_of(10, [(0, 1), (7, 8), (8, 9), (5, 8), (4, 5)], critical=(7, 8, 9))
    kept, links = graph_layout.nearest(nodes, edges, None, 4)
    assert ([node["id"] for node in kept], len(links)) == (["5", "7", "8", "9"], 3)


def test_a_cut_graph_keeps_groups_whole():
    kept, links = graph_layout.nearest(*graph_of(9, [(0, 5), (1, 6), (2, 7), (7, 8)]), None, 5)
    assert ([node["id"] for node in kept], len(links)) == (["0", "2", "5", "7", "8"], 3)


def test_a_peers_issue_is_explained_and_offers_no_form(world, ana, serve):
    api = world.neighbour("api")
    api.api.create("Build the endpoint", issue_id="api-one")
    api.api.claim("one")
    ana.add("x")
    ana.api.add_peer("api", "../api.git")
    ana.api.add_dependencies("x", ["api-one", "external:api:api-none"])
    board, theirs = serve(ana), "/issues/external:api:api-one"
    assert_all_served(board, ana.api.list())
    for path in ("/", "/issues/bd-x", "/graph", theirs):
        page = board.request(path).text
        assert "Build the endpoint" in page and "held by api, as of" in page, path
    assert 'name="action" value="comment"' not in board.request(theirs).text
    assert 'name="action" value="comment"' in board.request("/issues/bd-x").text
