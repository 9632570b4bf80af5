"""The plans of other tools: what is ready after an import, and after the next."""

import json

import pytest

from support.plans import BACKLOG, FILES, KIRO, RALPH, SPEC_KIT, TASK_MASTER
from support.world import sync


def bring(clone, text, name="tasks.md", **options):
    return clone.api.import_data(text.encode(), source=str(clone.path / name), **options)


def issues(clone):
    return {row["title"]: row for row in map(json.loads, clone.api.export())}


def ready(clone):
    return [row["title"] for row in clone.api.ready()]


def rounds(clone):
    """What is ready each time that all of it has been done."""
    found = []
    while rows := clone.api.ready():
        found.append([row["title"] for row in rows])
        for row in rows:
            clone.api.close(row["id"])
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            SPEC_KIT,
            [
                *(["Buy an oven", "Buy flour"], ["Light the oven"]),
                *(["Taste the dough", "Brew the coffee"], ["Bake the bread"]),
                *(["Slice and fill"], ["Sweep the floor"]),
            ],
        ),
        (KIRO, [["Buy an oven"], ["Light the oven"], ["Open the doors"]]),
        (TASK_MASTER, [["Buy an oven", "Plant herbs"], ["Light the oven"], ["Open the doors"]]),
        (RALPH, [["Fit the café"], ["Open the doors"]]),
    ],
    ids=["spec-kit", "kiro", "task-master", "ralph"],
)
def test_the_work_comes_in_the_tools_order_without_closing_an_epic(solo, text, expected):
    bring(solo, text, "plan")
    assert rounds(solo) == expected
    tip = solo.tip()
    assert (bring(solo, text, "a copy")["ids"], solo.tip()) == ([], tip)


def test_a_folder_of_backlog(solo):
    solo.commit("Plan", {f"backlog/{name}": text for name, text in BACKLOG.items()})
    assert "backlog (backlog): 6 created" in solo.bd("import", ".").out
    assert rounds(solo) == [["Buy an oven"], ["Open the doors"]]
    path = solo.path / "backlog/drafts/shop-4 - Cake.md"
    path.write_text(path.read_text().replace("Sell cake", "Offer pastries"))
    report = solo.json("import", "backlog/tasks")
    assert (report["created"], report["ids"]) == (0, [issues(solo)["Offer pastries"]["id"]])


def test_a_renumbered_and_reworded_plan_keeps_the_work(solo):
    bring(solo, KIRO)
    before = issues(solo)
    solo.api.close(before["Buy an oven"]["id"], reason="Bought")
    solo.api.update(before["Buy an oven"]["id"], title="Buy a gas oven")
    solo.api.update(before["Open the doors"]["id"], title="Open up", priority=0)
    solo.api.claim(before["Light the oven"]["id"])
    text = KIRO.replace(" 3.", " 4.").replace(" 2.", " 3.").replace("Buy an oven", "Buy a gas oven")
    report = bring(solo, text.replace("- [ ] 3. ", "- [ ] 2. Get a permit\n- [ ] 3. "))
    after = issues(solo)
    assert (report["created"], report["conflicted"], ready(solo)) == (1, [], ["Get a permit"])
    assert [it["was"] for it in report["plan"]["reworded"]] == ["Buy an oven"]
    assert after["Buy a gas oven"]["close_reason"] == "Bought"
    assert after["Light the oven"]["status"] == "in_progress"
    assert (after["Open up"]["priority"], after["Open up"]["metadata"]) == (0, {"plan_task": "4"})


def test_reordered_tasks_swap_their_edges(solo):
    bring(solo, "- [ ] 1. Dig\n- [ ] 2. Sow\n")
    assert bring(solo, "- [ ] 1. Sow\n- [ ] 2. Dig\n")["created"] == 0
    assert rounds(solo) == [["Sow"], ["Dig"]]


def test_tasks_with_one_title_keep_their_places(solo):
    text = "- [ ] {}. Dig\n- [ ] {}. Check\n- [ ] {}. Sow\n- [ ] {}. Check\n"
    first = bring(solo, text.format(1, 2, 3, 4))["plan"]["tree"]
    again = bring(solo, "- [ ] 1. Plan\n- [ ] 2. Buy\n" + text.format(3, 4, 5, 6))["plan"]["tree"]
    assert [row["id"] for row in again[2:]] == [row["id"] for row in first]


def test_copies_of_a_task_of_backlog_keep_their_issues(solo):
    text = "---\nid: a-1\ntitle: Dig\nstatus: To Do\ncreated_date: 2026-01-0{}\n---\n"
    folders = enumerate(("drafts", "completed", "tasks"), 1)
    solo.commit("Plan", {f"backlog/{name}/a.md": text.format(day) for day, name in folders})
    assert [len(solo.json("import", "backlog")["ids"]) for _ in "12"] == [3, 0]


def test_work_on_a_task_that_moved_to_another_tag_is_named(solo):
    dig, sow = {"id": 1, "title": "Dig"}, {"id": 2, "title": "Sow"}
    _, done = bring(solo, json.dumps({"master": [dig, sow]}), "tasks.json")["ids"]
    solo.api.close(done)
    report = bring(solo, json.dumps({"master": [dig], "later": [sow]}), "tasks.json")
    assert report["plan"]["unmatched"] == [{"id": done, "title": "Sow", "is_closed": True}]


def test_a_renamed_group_is_known_by_its_tasks(solo):
    text = "## {}\n- [ ] Dig\n- [ ] Test\n## Shed\n- [ ] Paint\n- [ ] Test\n"
    bring(solo, text.format("Garden"))
    report = bring(solo, text.format("Outdoors"))
    assert (report["created"], report["updated"]) == (0, 1)


def test_new_work_does_not_take_over_a_task_that_was_done_here(solo):
    text = "- [ ] 1. Dig\n- [ ] 2. Sow\n- [ ] 3. Water\n- [ ] 4. Weed\n"
    dig, *_, weed = bring(solo, text)["ids"]
    solo.api.close(dig)
    (solo.path / "tasks.md").write_text(text.replace("Dig", "Fence").replace("- [ ] 4. Weed\n", ""))
    said = solo.bd("import", "tasks.md").out
    assert f'--not-planned`:\n    {weed}: "Weed"\n  closed here' in said
    assert f'--duplicate-of ID`:\n    {dig}: "Dig"\n' in said
    assert ready(solo) == ["Fence"]


STEPS = "  - Add validation, serialization and a migration, and cover them with tests\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("- [ ] Add tests for the {} page\n", "closed"),
        ("- [ ] Add tests for the {} page\n", "in_progress"),
        ("- [ ] Add tests for the {} page\n", "in_review"),
        ("- [ ] Add tests for the {} page\n", "deleted"),
        ("- [ ] T008 Create {0} model in src/models/{0}.py\n", "closed"),
        ("- [ ] 1. {}\n" + STEPS, "closed"),
    ],
)
def test_the_next_task_of_a_kind_does_not_take_over_a_finished_or_begun_issue(solo, text, status):
    [old] = bring(solo, text.format("login"))["ids"]
    if status == "deleted":
        solo.bd("delete", old, "--force")
    else:
        solo.bd("update", old, "--status", status)
    before = solo.api.get(old)["title"]
    [new] = bring(solo, text.format("signup"))["ids"]
    assert (solo.api.get(old)["title"], solo.api.get(old)["status"]) == (before, status)
    assert [(it["id"], "signup" in it["title"]) for it in solo.api.ready()] == [(new, True)]
    assert bring(solo, text.format("signup"))["ids"] == []


def test_a_task_that_nobody_has_begun_is_reworded(solo):
    first = bring(solo, "- [ ] Add tests for the login page\n")["ids"]
    assert bring(solo, "- [ ] Add tests for the signup page\n")["ids"] == first


def test_epics_close_at_once_and_a_new_task_opens_those_above_it(solo):
    text = "# Tasks: Farm\n## Garden\n### Beds\n- [ ] T1 Dig\n{}## Shed\n- [ ] T3 Paint\n"
    bring(solo, text.format(""))
    rounds(solo)
    solo.api.update(issues(solo)["Garden"]["id"], priority=0)
    assert len(solo.api.close_eligible_epics(dry_run=True)) == 4
    assert (len(solo.api.close_eligible_epics()), solo.api.list()) == (4, [])
    report = bring(solo, text.format("- [ ] T2 Sow\n"))
    assert sorted(it["title"] for it in solo.api.list()) == ["Beds", "Garden", "Sow", "Tasks: Farm"]
    assert (report["repaired"], report["conflicted"]) == (3, [])
    assert bring(solo, text.format("- [ ] T2 Sow\n"))["ids"] == []
    assert issues(solo)["Garden"]["priority"] == 0


def test_a_tick_on_both_sides_is_no_conflict_and_is_remembered(solo):
    [dig] = bring(solo, "- [ ] Dig\n")["ids"]
    solo.api.close(dig, reason="Deep")
    assert bring(solo, "- [x] Dig\n")["conflicted"] == []
    assert solo.api.get(dig)["close_reason"] == "Deep"
    solo.api.reopen(dig)
    bring(solo, "- [x] Dig\n")
    assert ready(solo) == ["Dig"]


def test_a_cancelled_task_is_dropped_until_it_is_done(solo):
    bring(solo, TASK_MASTER, "tasks.json")
    assert solo.api.get(issues(solo)["Sell online"]["id"])["is_dropped"]
    bring(solo, TASK_MASTER.replace("cancelled", "done"), "tasks.json")
    assert "Pack parcels" in ready(solo)


def test_two_plans_stay_apart(solo):
    bring(solo, RALPH, "prd.json")
    other = {"branchName": "next", "userStories": [{"id": "US-1", "title": "Open the doors late"}]}
    report = bring(solo, json.dumps(other), "prd.json")
    assert (report["created"], len(report["plan"]["unmatched"])) == (2, 3)
    bring(solo, KIRO, "a/tasks.md")
    assert bring(solo, KIRO, "b/tasks.md")["plan"]["known_as"] == ["a/tasks.md"]
    assert [bring(solo, KIRO, "b/tasks.md", plan="b")["created"] for _ in "12"] == [7, 0]


def test_features_with_the_same_tasks_stay_apart_while_both_have_their_folder(solo):
    solo.commit("Plans", {f"specs/{name}/tasks.md": KIRO for name in "ab"})
    assert [solo.json("import", f"specs/{name}/tasks.md")["created"] for name in "aba"] == [7, 7, 0]


@pytest.mark.parametrize("kind", FILES)
def test_a_plan_that_was_undone_can_be_imported_again(solo, kind):
    first = bring(solo, FILES[kind], "plan")
    offered = ready(solo)
    solo.api.undo()
    assert ready(solo) == []
    assert bring(solo, FILES[kind], "plan")["ids"] == first["ids"]
    assert (ready(solo), bring(solo, FILES[kind], "plan")["ids"]) == (offered, [])


def test_two_clones_that_import_a_plan_apart_agree(ana, bob):
    bring(ana, KIRO)
    bring(bob, KIRO + "\n## Tasks\n- [ ] 4. Sweep\n")
    sync(ana, bob)
    assert (len(issues(ana)), ana.api.conflicts()) == (8, [])
    assert bring(ana, KIRO.replace("[ ] 2.1", "[x] 2.1"))["created"] == 0
    assert ready(ana) == ["Light the oven"]


def test_a_list_of_task_master_that_came_in_as_plain_json_is_not_doubled(solo):
    text = '[{"id": 1, "title": "Dig", "subtasks": [{"id": 1, "title": "Mark"}]}]'
    bring(solo, text, "tasks.json", format="beads")
    assert [bring(solo, text, "tasks.json")["created"] for _ in "12"] == [1, 0]
    assert issues(solo)["Mark"]["parent"] == "1"


def test_a_dry_run_shows_the_tree(solo):
    (solo.path / "a.md").write_text("- [x] 1. Dig\n- [ ] 2. Sow\n- [ ] 2.1 Beans\n")
    tip, lines = solo.tip(), solo.bd("import", "a.md", "--dry-run").out.splitlines()
    assert solo.tip() == tip
    dig, sow, beans = solo.json("import", "a.md")["ids"]
    assert lines == [
        "Would import a.md (kiro): 3 created, 0 updated, 0 skipped, 0 repaired",
        f"  + {dig}  [x] 1 Dig",
        f"  + {sow}  [ ] 2 Sow  (after 1)",
        f"  + {beans}    [ ] 2.1 Beans",
        "  the plan has 3 tasks (1 closed) and 0 groups",
    ]


def test_a_bad_value_stops_the_whole_plan(solo):
    tip = solo.tip()
    (solo.path / "a.md").write_text("- [ ] Dig\n- [ ] Sow #garden 2027-02-31\n")
    assert "a.md:2: due_at" in solo.bd("import", "a.md", code=1).err
    assert "`bd import a.md`" in solo.bd("create", "--file", "a.md", code=1).err
    assert solo.tip() == tip


def test_create_sends_a_to_do_list_of_bullets_to_import(solo):
    text = "# Todo app\n\n## Garden\n\n- Dig\n- Sow\n"
    for name in ("TODO.md", "plan.md"):
        (solo.path / name).write_text(text)
    assert "`bd import TODO.md`" in solo.bd("create", "--file", "TODO.md", code=1).err
    solo.bd("create", "--file", "plan.md")
    assert "Garden" in [it["title"] for it in solo.api.list()]


def test_a_new_order_of_edges_is_no_change(solo):
    text = "- [ ] T1 [P] Dig\n- [ ] T2 Sow\n"
    bring(solo, text)
    assert bring(solo, f"- [ ] T0 [P] Fence\n{text}")["created"] == 1
    again = bring(solo, f"- [ ] T0 [P] Fence\n{text}")
    assert (again["updated"], again["kept"]) == (0, [])
