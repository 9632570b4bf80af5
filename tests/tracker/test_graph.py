import shutil
import subprocess
import time

import pytest

from bd import Filter
from bd.errors import InvalidInput, Refused

from support.world import Clock, ids, need, real_ledger, sized

PLAN = """\
title: Launch
labels: [launch]
children:
  - {name: schema, title: Design the schema, estimate: 60}
  - {name: api, title: Build the API, blocked_by: schema, estimate: 30}
  - {name: ui, title: Build the UI, blocked_by: [schema], estimate: 240}
  - {name: ship, title: Ship it, blocked_by: [api, ui]}
"""


def waits(name, *blockers, **fields):
    edges = [{"depends_on_id": f"bd-{blocker}", "type": "blocks"} for blocker in blockers]
    return {"id": f"bd-{name}", "dependencies": edges, **fields}


@pytest.fixture
def diamond(solo):
    solo.add("one", "two", "three", "schema")
    solo.add("api", "ui", blocked_by=["schema"])
    solo.add("ship", blocked_by=["api", "ui"])
    return solo


def test_the_diamond(diamond):
    rows = diamond.json("order", "--scores")
    assert {row["title"]: (row["score"], row["wave"]) for row in rows} == {
        "schema": (3, 1),
        **dict.fromkeys(["api", "ui"], (1, 2)),
        "ship": (0, 3),
        **dict.fromkeys(["one", "two", "three"], (0, 1)),
    }
    assert ids(diamond.json("next")) == ["schema"]
    assert ids(diamond.json("close", "schema", "--suggest-next")["unblocked"]) == ["api", "ui"]
    diamond.add("new")
    assert ids(diamond.json("ready", "--limit", "2")) == ["api", "ui"]
    assert ids(diamond.json("order"))[-1] == "ship"
    assert ids([diamond.json("close", "api", "--claim-next")["claimed"]]) == ["ui"]


def test_a_blocker_takes_the_priority_of_what_waits_on_it(solo):
    solo.add("plain", priority=1)
    solo.add("chore", priority=4)
    solo.add("fire", priority=0, blocked_by=["chore"])
    assert [(row["title"], row["effective_priority"]) for row in solo.api.ready()] == [
        ("chore", 0),
        ("plain", 1),
    ]


def test_next_lifts_work_that_has_waited_but_never_past_a_p0(solo):
    then = solo.tracker(clock=Clock(time.time() - 22 * 86400))
    for name, priority in (("older", 4), ("old", 3)):
        then.create(name, issue_id=f"bd-{name}", priority=priority)
    solo.add("new", priority=1)
    solo.add("fire", priority=0)
    assert ids(solo.api.ready()) == ["fire", "new", "old", "older"]
    assert ids(solo.api.next(count=4)) == ["fire", "old", "older", "new"]


def test_a_cut_list_keeps_its_totals_and_statuses_come_in_the_order_typed(diamond):
    diamond.api.claim("two")
    assert ids(diamond.json("ready", "--status", "in_progress,open")) == [
        "two",
        "schema",
        "one",
        "three",
    ]
    cut = diamond.json("list", "--status", "open,in_progress", "-n", "2", "--summary")
    assert cut["summary"] == {"shown": 2, "total": 7, "by_status": {"in_progress": 1, "open": 6}}
    assert "Showing 1 of 3" in diamond.bd("ready", "-n", "1", "--json").err
    assert (
        ids(diamond.json("list", "--sort", "desc"))[0]
        == ids(diamond.json("list", "--sort", "asc"))[-1]
        == "two"
    )


def test_filters(solo):
    solo.add("epic", issue_type="epic")
    solo.add("child", parent="epic", labels=["a", "b"], issue_type="bug")
    solo.add("grandchild", parent="child", priority=0)
    solo.add("loose", labels=["b"], assignee="mira")
    for options, expected in {
        "--tag a,b": ["grandchild", "child"],
        "--label-any a,z -t bug": ["child"],
        "--project epic -p P0": ["grandchild"],
        "-a mira": ["loose"],
        "--type epic": ["epic"],
    }.items():
        assert ids(solo.json("ready", *options.split())) == expected
    assert ids(solo.json("list", "--parent", "epic")) == ["child"]
    assert ids(solo.api.list(Filter(no_project=True))) == ["loose"]
    assert "not a status" in solo.bd("list", "--status", "opne", code=1).err


def test_deferral_and_blocking_pass_down_to_children(solo):
    solo.add("blocker")
    solo.add("epic", issue_type="epic")
    solo.add("child", parent="epic")
    solo.api.claim("blocker")
    solo.bd("defer", "epic", "--until", "+1d")
    assert "1 claimed, 1 deferred" in solo.bd("ready").out
    assert "along with its ancestor bd-epic" in solo.bd("deps", "child").out
    assert ids(solo.tracker(clock=Clock(time.time() + 2 * 86400)).ready()) == ["child"]
    solo.bd("undefer", "epic")
    solo.api.add_dependency("epic", "blocker")
    assert solo.api.get("child")["blocked_by"] == ["bd-epic"]
    assert ids(solo.api.close("blocker").unblocked) == ["child"]
    with pytest.raises(Refused, match="bd-epic → bd-child → bd-epic"):
        solo.api.add_dependency("epic", "child")


def test_deps_goes_down_to_the_root_causes(diamond):
    diamond.api.claim("schema")
    diamond.api.close("ui", force=True)
    answer = diamond.json("deps", "ship")
    found = [ids(answer[key]) for key in ("unmet_blockers", "met_blockers", "root_causes")]
    assert (answer["is_blocked"], found) == (True, [["api"], ["ui"], ["schema"]])
    assert "bd-schema is claimed: solo holds it" in answer["reasons"][-1]
    assert diamond.json("deps", "one")["is_ready"]


def test_trees_and_bottlenecks(diamond):
    down = diamond.json("dep", "tree", "ship")
    assert [(row["title"], row["depth"], row["repeated"]) for row in down] == [
        *[("ship", 0, False), ("api", 1, False), ("schema", 2, False)],
        *[("ui", 1, False), ("schema", 2, True)],
    ]
    up = diamond.json("dep", "tree", "schema", "--direction", "up", "-d", "1")
    assert [(row["title"], row["truncated"]) for row in up] == [
        ("schema", False),
        ("api", True),
        ("ui", True),
    ]
    assert [(row["title"], row["frees"]) for row in diamond.json("bottlenecks")] == [
        ("schema", 2),
        ("api", 0),
        ("ui", 0),
    ]


def test_a_plan_is_one_commit_and_its_critical_path_goes_by_estimates(solo):
    (solo.path / "plan.yaml").write_text(PLAN)
    start = solo.tip()
    assert "Would create 5 issues" in solo.bd("create", "--file", "plan.yaml", "--dry-run").out
    assert solo.tip() == start
    epic, *children = solo.json("create", "--file", "plan.yaml")
    assert solo.git("rev-parse", "ledger~1") == start
    assert epic["issue_type"] == "epic"
    assert {(child["parent"], *child["labels"]) for child in children} == {(epic["id"], "launch")}
    titles = [row["title"] for row in solo.json("critical-path", epic["id"])]
    assert titles == ["Design the schema", "Build the UI", "Ship it"]
    assert solo.json("order")[-1]["id"] == epic["id"]

    solo.bd("close", epic["id"], code=1)
    solo.api.close(*(child["id"] for child in reversed(children)))
    [progress] = solo.json("epic", "status")
    assert (progress["closed_children"], progress["eligible_for_close"]) == (4, True)
    assert solo.json("epic", "close-eligible")[0]["status"] == "closed"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("[api, ui]", "[api, iu]"), '"ship": its edge to "iu"'),
        (("estimate: 60", "blocked_by: ship"), "ship → (api|ui) → schema → ship"),
        (("estimate: 60", "priority: 9"), '"schema": priority'),
        (("estimate: 60", "estmate: 60"), "not a key"),
    ],
)
def test_a_bad_plan_writes_nothing_and_names_the_fault(solo, change, cause):
    with pytest.raises(InvalidInput, match=cause):
        solo.api.create_plan(PLAN.replace(*change))
    assert solo.api.count() == {"count": 0}


def test_with_a_cycle_the_rest_is_ordered(solo):
    solo.load(
        [
            waits("a", "b"),
            waits("b", "a"),
            waits("after", "a"),
            waits("free"),
            waits("then", "free"),
        ]
    )
    result = solo.bd("order", "--json")
    assert ids(result.json) == ["free", "then"]
    assert "bd-a → bd-b → bd-a" in result.err
    assert solo.api.order().stuck == ["bd-a", "bd-b", "bd-after"]
    assert [ids(cycle) for cycle in solo.json("dep", "cycles")] == [["a", "b"]]
    assert "in a cycle" in solo.bd("deps", "after").out
    solo.bd("dep", "remove", "a", "b")
    assert len(solo.api.order()) == 5


def test_stats(solo):
    clock = Clock(time.time() - 10 * 3600)
    tracker = solo.tracker(clock=clock)
    tracker.create("A", issue_id="bd-a")
    tracker.create("B", blocked_by=["a"], labels=["x"])
    clock.seconds += 4 * 3600
    tracker.close("a")
    stats = solo.json("stats")
    assert (stats["summary"]["average_lead_time_hours"], stats["summary"]["ready_issues"]) == (4, 1)
    assert stats["throughput"]["closed_last_7_days"] == 1
    assert solo.json("count", "--by-label")["groups"] == [
        {"group": "(no label)", "count": 1},
        {"group": "x", "count": 1},
    ]


def test_the_drawing(diamond):
    diamond.api.claim("one")
    assert diamond.bd("graph").out.splitlines()[:11] == [
        "●    bd-schema ◆ P2 schema",
        "│",
        "├─○  bd-api    ◆ P2 api",
        "│ │",
        "○ │  bd-ui       P2 ui",
        "│ │",
        "○─╯  bd-ship   ◆ P2 ship",
        "",
        "◐  bd-one     P2 one  @solo",
        "●  bd-two     P2 two",
        "●  bd-three   P2 three",
    ]
    assert ids(diamond.json("graph", "api")["nodes"]) == ["schema", "api", "ship"]


def test_a_title_cannot_forge_a_node(diamond):
    diamond.api.update("api", title='x"]; evil -> b; "\\\n"] --> evil["<b>&lt;')
    mermaid = diamond.bd("graph", "--format", "mermaid").out
    assert (mermaid.count('"'), mermaid.count("-->") + mermaid.count("==>")) == (14, 4)
    dot = need(shutil.which("dot"), "Graphviz")
    source = diamond.bd("graph", "--format", "dot").out
    plain = subprocess.run(
        [dot, "-Tplain"], input=source, capture_output=True, text=True, check=True
    ).stdout
    assert [plain.count(f"\n{kind} ") for kind in ("node", "edge")] == [7, 4]


def ladder(diamonds):
    yield waits("n0")
    for number in range(0, 3 * diamonds, 3):
        yield from (waits(f"n{number + side}", f"n{number}") for side in (1, 2))
        yield waits(f"n{number + 3}", f"n{number + 1}", f"n{number + 2}")


SIZE = sized(sample=1_500, whole=10_000)  # deeper than Python's stack
LARGE = {
    "chain": lambda: [waits("n0"), *(waits(f"n{n}", f"n{n - 1}") for n in range(1, SIZE))],
    "fan": lambda: [waits("n0"), *(waits(f"n{n}", "n0") for n in range(1, SIZE))],
    "ladder": lambda: list(ladder(500)),
}


def ask_everything(clone, first, last):
    for command in (
        *("ready", "blocked", "order", "critical-path", "bottlenecks", "stats", "dep cycles"),
        *("graph", f"graph {last} --format dot", f"deps {last}", f"show {first}"),
        *(f"dep tree {last} -d 20000", f"dep tree {first} --direction up -d 20000"),
    ):
        assert len(clone.bd(*command.split()).out) < 3_000_000


@pytest.mark.sampled
@pytest.mark.parametrize("shape", LARGE)
@pytest.mark.slow_after(1)
def test_large_shapes_neither_recurse_nor_explode(solo, shape):
    rows = LARGE[shape]()
    solo.load(rows)
    last = rows[-1]["id"]
    ask_everything(solo, "n0", last)
    assert solo.api.get("n0")["score"] == len(rows) - 1
    assert len(solo.api.critical_path()) == {"chain": SIZE, "fan": 2, "ladder": 1001}[shape]
    assert len(solo.bd("dep", "add", "n0", last, code=1).err) < 400
    assert len(solo.api.close("n0").unblocked) == {"chain": 1, "fan": SIZE - 1, "ladder": 2}[shape]


def test_a_real_cycle(solo):
    solo.api.import_data(real_ledger("beads-cycle.jsonl").read_bytes())
    solo.api.reopen("4h3", "e92", "ge7", "m0w", "t3b")
    ask_everything(solo, "4h3", "t3b")
    [cycle] = solo.api.cycles()
    assert set(ids(cycle)) <= {"4h3", "e92", "ge7", "m0w", "t3b"}
