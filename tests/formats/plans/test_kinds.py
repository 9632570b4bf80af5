"""The plans of other tools, read as tasks."""

import json

import pytest

from bd.errors import InvalidDocument, InvalidInput
from bd.formats.interchange import as_utf8
from bd.formats.plan_file import PlanText
from bd.formats.plans import kinds
from bd.formats.plans.tasks import walk

from support.plans import BACKLOG, FILES, KIRO, RALPH, SPEC_KIT, TASK_MASTER, TODO


def read(text, name="plan", kind=None):
    data = text if isinstance(text, bytes) else text.encode()
    return kinds.read(as_utf8(data, None), name, kind)


def tasks(reading):
    return {task.title: task for plan in reading.plans for task in walk(plan.tasks)}


def outline(reading):
    return [
        (title, task.status, [it.title for it in task.children], [it.title for it in task.blockers])
        for title, task in tasks(reading).items()
    ]


def blockers(text):
    found = tasks(read(text)).values()
    return {it.number or it.title: sorted({b.number for b in it.blockers}) for it in found}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n").replace("  ", "\t"),
        lambda text: text.replace("- [", "* [").rstrip(),
        lambda text: text.replace("- [ ] ", "-[]\xa0"),
    ],
    ids=["windows", "utf-16", "tabs", "stars", "typed"],
)
def test_a_plan_is_known_by_its_content_however_it_was_saved(kind, save):
    reading = read(save(FILES[kind]), "plan.md" if kind in ("spec-kit", "checklist") else "plan")
    assert (reading.kind, outline(reading)) == (kind, outline(read(FILES[kind])))


def test_spec_kit_has_its_groups_and_no_prose():
    reading = read(SPEC_KIT)
    found = tasks(reading)
    assert [task.number for task in found.values() if task.number] == [
        f"T00{n + 1}" for n in range(9)
    ]
    assert [task.fields.get("priority") for task in reading.plans[0].tasks] == [None, 1, 2, 4, None]
    assert found["Bake the bread"].fields["labels"] == ["US1"]
    assert reading.remarks == ["line 46: skipped a box in a code block or a comment"]


def test_a_task_of_spec_kit_may_name_its_dependencies():
    text = "".join(f"- [ ] T00{n} [P] Step {n}\n" for n in (1, 2, 3))
    assert blockers(text + "- [ ] T004 [P] Last (depends on T001-T002)")["T004"] == ["T001", "T002"]


@pytest.mark.parametrize(
    "line",
    ["[T002] [P] Sow", "[P] T002 Sow", "`T002` [P] Sow", "T002：[P] Sow", "T002 - [P] Sow"],
)
def test_a_number_of_spec_kit_as_people_write_it(line):
    sow = tasks(read(f"- [ ] {line}\n"))["Sow"]
    assert (sow.number, sow.is_parallel) == ("T002", True)


def test_a_title_keeps_all_that_follows_the_number():
    found = tasks(read("- [ ] T1 --force it\n- [ ] T2種まき\n- [ ] ~~T3~~ Weed\n"))
    assert [(it.number, title, it.status) for title, it in found.items()] == [
        ("T1", "--force it", "open"),
        ("T2", "種まき", "open"),
        ("T3", "Weed", "dropped"),
    ]


@pytest.mark.parametrize("words", ["after", "depends:", "deps:"])
def test_a_dependency_in_brief(words):
    assert blockers(f"- [ ] T1 [P] Dig\n- [ ] T2 [P] Sow ({words} T1)\n")["T2"] == ["T1"]


def test_a_number_of_kiro_may_begin_with_a_letter():
    assert blockers("- [ ] A1. Dig\n- [ ] B1. Sow\n") == {"A1": [], "B1": ["A1"]}


def test_a_task_that_is_ticked_out_of_turn_lets_nothing_go_early():
    assert blockers("- [ ] T1 A\n- [x] T2 B\n- [ ] T3 C\n")["T3"] == ["T1", "T2"]


def test_a_heading_can_be_a_task_with_criteria():
    text = "## Shop\n### Task 1.1: Rent ✅\n### Task 1.2: Fit\nWith gas\n- [ ] It is warm\n"
    assert outline(read(text))[1:] == [("Rent", "closed", [], []), ("Fit", "open", [], ["Rent"])]
    assert tasks(read(text))["Fit"].fields["acceptance_criteria"] == "- [ ] It is warm"


def test_boxes_beside_the_numbered_tasks_are_named():
    reading = read(SPEC_KIT + "## Before you ship\n- [ ] All tests pass\n")
    assert "All tests pass" not in tasks(reading)
    assert "line 49: skipped a box in a section that has no numbered task" in reading.remarks


def test_a_numbered_task_with_an_odd_box_is_not_lost():
    reading = read("## Phase 1\n- [ ] T001 A\n- [SKIP] T002 B\n- T003 C\n")
    assert tasks(reading)["B"].status == "dropped"
    assert reading.remarks == ["below line 3: skipped a numbered line that has no box"]


def test_kiros_numbers_give_the_parents_and_an_optional_task_holds_nothing_up():
    assert outline(read(KIRO)) == [
        ("Rent the shop", "closed", [], []),
        (
            "Fit the café",
            "open",
            ["Buy an oven", "Test the oven", "Light the oven"],
            ["Rent the shop"],
        ),
        ("Buy an oven", "open", [], []),
        ("Test the oven", "deferred", [], ["Buy an oven"]),
        ("Light the oven", "open", [], ["Buy an oven"]),
        ("Open the doors", "open", [], ["Light the oven"]),
    ]
    description = tasks(read(KIRO))["Buy an oven"].fields["description"]
    assert description == "- Gas, not electric\n\n- _Requirements: 3.1_"


def test_the_bullets_of_a_numbered_task_need_no_indentation():
    found = tasks(read("- [ ] 1. Dig\n- Deep\n\n- _Requirements: 1.1_\n- [ ] 2. Sow\n"))
    assert found["Dig"].fields["description"] == "- Deep\n\n- _Requirements: 1.1_"


def test_kiros_waves_replace_the_order_of_the_file():
    waves = {"waves": [{"id": 0, "tasks": ["1", "2.3"]}, {"id": 1, "tasks": ["2.1", "2.2"]}]}
    found = blockers(f"{KIRO}## Task Dependency Graph\n```json\n{json.dumps(waves)}\n```\n")
    assert (found["2.3"], found["2.1"], found["3"]) == ([], ["1", "2.3"], ["1", "2.1", "2.3"])


def test_a_todo_list():
    assert [row[:3] for row in outline(read(TODO))] == [
        ("Paint the café", "open", ["Buy paint", "Buy brushes"]),
        ("Buy paint", "closed", []),
        ("Buy brushes", "open", []),
        ("Order two chairs and a table", "open", []),
        ("Hang the sign", "in_progress", []),
        ("Garden", "open", ["Mow the lawn", "Plant herbs"]),
        ("Mow the lawn", "closed", []),
        ("Plant herbs", "open", []),
    ]
    fields = tasks(read(TODO))["Paint the café"].fields
    names = ("estimated_minutes", "labels", "assignee", "due_at")
    assert [fields[name] for name in names] == [3 * 8 * 60, ["bug"], "mira", "2027-03-20"]


@pytest.mark.parametrize(
    ("text", "children"),
    [
        ("- [ ] A\n - [ ] B\n", {"A": ["B"], "B": []}),
        ("Garden\n\n    - [ ] B\n", {"Garden": ["B"], "B": []}),
        ("- Garden\n  - [ ] B\n- Just a remark\n", {"Garden": ["B"], "B": []}),
        ("<details>\n- [ ] A\n</details>\n\n<!--\n- [ ] B\n-->\n", {"A": []}),
        ("---\ntitle: x\n---\n1. [ ] A\n- [a link](x)\n- [x](y)\n", {"A": []}),
        ("- A\n  - its detail\n- B\n", {"A": [], "B": []}),
    ],
)
def test_lists_as_people_write_them(text, children):
    assert {row[0]: row[2] for row in outline(read(text, "TODO.md"))} == children


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("- [\u0445] Dig\n", "closed"),
        ("- [DONE] Dig\n", "closed"),
        ("- [o] Dig\n", "open"),
        ("- ✅ Dig\n", "closed"),
        ("- Dig ✔️\n", "closed"),
        ("Done\n----\n\nAll of this is in the shops.\n\n- [ ] Dig\n", "closed"),
        ("## Won't do\n- [ ] Dig\n", "dropped"),
        ("## Active tasks\n- [ ] Dig\n", "open"),
    ],
)
def test_statuses_as_people_write_them(text, status):
    assert tasks(read(text, "TODO.md"))["Dig"].status == status


def test_a_lone_name_stays_in_the_title():
    reading = read("- [ ] Remove @deprecated\n")
    assert (list(tasks(reading)), len(reading.remarks)) == (["Remove @deprecated"], 1)


def test_a_section_of_bullets_beside_the_boxes_is_named():
    reading = read("## Garden\n- Dig\n## Checks\n- [ ] It is deep\n")
    assert reading.remarks == ["line 1: the bullets without a box below it are no tasks"]


def test_task_master():
    reading = read(TASK_MASTER)
    found = tasks(reading)
    assert [plan.title for plan in reading.plans] == ["", "garden"]
    assert [it.title for it in found["Light the oven"].blockers] == ["Buy an oven"]
    assert found["Fit the café"].fields["design"] == "Gas"
    assert reading.remarks == [
        f"line {found['Read the lease'].line}: deferred an unfinished subtask of a closed task",
        f'line {found["Open the doors"].line}: left out a dependency on "9", which the plan lacks',
    ]


DIG, SOW = {"id": 1, "title": "Dig"}, {"id": 1, "title": "Sow"}


@pytest.mark.parametrize(
    ("document", "plans"),
    [
        ({"master": [DIG], "garden": [SOW]}, {"": "Dig", "garden": "Sow"}),
        ({"master": {"tasks": [DIG]}, "tasks": [SOW]}, {"": "Dig", "tasks": "Sow"}),
        ({"tasks": [DIG], "garden": {"tasks": [SOW]}}, {"": "Dig", "garden": "Sow"}),
    ],
)
def test_no_tag_of_task_master_is_lost(document, plans):
    assert {it.title: it.tasks[0].title for it in read(json.dumps(document)).plans} == plans


def test_a_blocked_task_offers_no_subtask():
    document = {"tasks": [DIG | {"status": "blocked", "subtasks": [{"title": "Mark"}]}]}
    mark = tasks(read(json.dumps(document)))["Mark"]
    assert (mark.status, mark.number) == ("deferred", "")


def test_a_flag_may_stand_for_the_status():
    document = {"tasks": [DIG | {"done": True}, SOW | {"completed": False}]}
    assert [it.status for it in tasks(read(json.dumps(document))).values()] == ["closed", "open"]


@pytest.mark.parametrize("key", [None, "tasks", "features", "items"])
@pytest.mark.parametrize(("title", "criteria"), [("story", "acceptance"), ("description", "steps")])
def test_ralphs_stories_are_known_by_passes(key, title, criteria):
    stories = [{title: "Dig", "passes": True}, {title: "Sow", criteria: ["Deep"], "passes": False}]
    reading = read(json.dumps({key: stories} if key else stories, indent=1))
    assert outline(reading) == [("Dig", "closed", [], []), ("Sow", "open", [], ["Dig"])]
    assert tasks(reading)["Sow"].fields["acceptance_criteria"] == "- Deep"


def test_whole_numbers_may_have_a_point():
    assert blockers(TASK_MASTER.replace(" 1,", " 1.0,")) == blockers(TASK_MASTER)


def test_an_order_past_the_limit_is_refused():
    stories = [{"title": "A", "priority": 1 + number % 2} for number in range(1000)]
    with pytest.raises(InvalidDocument, match="limit of 200,000"):
        read(json.dumps({"userStories": stories}))


def test_ralphs_dependencies_replace_its_order():
    assert blockers(RALPH) == {"US-2": [], "US-3": ["US-2"], "US-1": ["US-3"]}
    linked = RALPH.replace('"priority": 12', '"dependsOn": ["US-2"], "priority": 12')
    assert blockers(linked) == {"US-2": [], "US-3": [], "US-1": ["US-2"]}


def test_backlog():
    reading = kinds.read_backlog({name: text.encode() for name, text in BACKLOG.items()})
    assert outline(reading) == [
        ("Rent the shop", "closed", [], []),
        ("Fit the café", "open", ["Buy an oven"], []),
        ("Buy an oven", "open", [], ["Rent the shop"]),
        ("Open the doors", "open", [], ["Fit the café"]),
        ("Sell online", "dropped", [], []),
        ("Sell cake", "deferred", [], []),
    ]
    fields = tasks(reading)["Buy an oven"].fields
    assert (fields["assignee"], fields["acceptance_criteria"]) == ("mira", "- [ ] #1 It is warm")
    assert len(reading.remarks) == 2


def test_a_heading_may_follow_the_front_matter_on_its_line():
    text = b"---\nid: a-1\ntitle: Dig\n---## Description\nDeep\n\n---\n"
    dig = tasks(kinds.read_backlog({"tasks/a.md": text}))["Dig"]
    assert dig.fields["description"] == "Deep\n\n---"


def test_a_broken_task_of_backlog_is_named():
    with pytest.raises(InvalidInput, match=r"tasks/a\.md:3: this is not valid YAML"):
        kinds.read_backlog({"tasks/a.md": b"---\nid: a-1\n\ttitle: A\n---\n"})
    with pytest.raises(InvalidInput, match=r"tasks/a\.md:1: the front matter is never closed"):
        kinds.read_backlog({"tasks/a.md": b"---\nid: a-1\ntitle: A\n"})


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("- [ ] A\n<<<<<<< HEAD\n- [x] B\n", "conflict marker", 2),
        ("- [ ] A\n\n```\n- [ ] B\n", "never closed", 3),
        ("".join(f"{'  ' * n}- [ ] A\n" for n in range(99)), "too deeply", 31),
        (KIRO + '## Graph\n```\n{"waves": [1]}\n```', "dependency graph", 21),
        (RALPH.replace('"title": "Rent the shop",', ""), "US-2 has no title", 11),
        (RALPH.replace("true", '"maybe"'), "neither true nor false", 11),
        (RALPH[:200], "not valid JSON", 12),
        ("## Dig\n### Acceptance Criteria\n- [ ] Deep\n", "plan file", None),
    ],
)
def test_a_broken_plan_is_refused_with_its_line(text, cause, line):
    with pytest.raises(InvalidDocument, match=cause) as refusal:
        read(text)
    assert refusal.value.line == line


@pytest.mark.parametrize(
    "text",
    [
        'title,body\nA,"Steps:\n- [ ] One"\n',
        '{"id": "bd-1", "title": "A", "subtasks": []}',
        '{"id": 1, "title": "A", "subtasks": []}\n{"id": 2, "title": "B"}\n',
    ],
)
def test_a_trackers_export_is_no_plan(text):
    assert read(text) is None


@pytest.mark.parametrize(
    "text",
    [
        *FILES.values(),
        BACKLOG["tasks/shop-2 - Fit.md"],
        "# Plan\nIn two steps: dig, then sow\n- [ ] 1. Dig\n  - title: as on the sign\n",
        '{"tasks": [{"id": 1, "title": "Dig", "status": "done", "dependencies": []}]}',
    ],
)
def test_create_sends_a_plan_to_import(text):
    with pytest.raises(InvalidDocument) as refusal:
        kinds.refuse_as_plan_file(PlanText(text), "a/b")
    assert "`bd import a" in refusal.value.hint
